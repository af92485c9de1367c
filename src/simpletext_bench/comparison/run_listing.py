"""The table of the runs that a comparison excludes, and the fields that identify a run in every output."""

from collections import Counter
from pathlib import PureWindowsPath

from simpletext_bench.comparison.results import Comparison, ListedRun
from simpletext_bench.comparison.table_model import REASON_COLUMN, RUN_COLUMN, TEAM_COLUMN, ComparisonTable, TableColumn
from simpletext_bench.errors import format_for_command_line
from simpletext_bench.formats.records import Row

_SUBMISSION_COLUMN = TableColumn("submission_id", "Submission", str, is_text=True)


def build_excluded_tables(comparison: Comparison, is_public: bool) -> list[ComparisonTable]:
    """Return the table of the excluded runs, or an empty list if there are none or `comparison` has no rules.

    With `is_public`, the reasons are those that every team may see.
    """
    if not comparison.options.has_rules or not comparison.rejected:
        return []
    runs = sorted(map(ListedRun.from_rejection, comparison.rejected), key=lambda run: (run.team or "").casefold())
    name_counts = Counter(run.name for run in comparison.list_runs())

    def format_name(run: ListedRun) -> str:
        is_identified = name_counts[run.name] == 1 or run.origin.submission_ids
        return run.name if is_identified else f"{run.name} ({PureWindowsPath(run.file).name})"

    rows = [
        {RUN_COLUMN.key: format_name(run), TEAM_COLUMN.key: run.team}
        | build_listing_cells(run._replace(reason=run.public_reason) if is_public else run)
        for run in runs
    ]
    columns = [
        column
        for column in (RUN_COLUMN, TEAM_COLUMN, _SUBMISSION_COLUMN, REASON_COLUMN)
        if any(row[column.key] is not None for row in rows)
    ]
    return [ComparisonTable("excluded", "Excluded runs", columns, [rows])]


def build_listing_cells(run: ListedRun) -> Row:
    return {
        "status": run.status,
        REASON_COLUMN.key: run.reason and format_for_command_line(run.reason),
        "account": run.origin.account,
        _SUBMISSION_COLUMN.key: run.origin.submission_id,
    }
