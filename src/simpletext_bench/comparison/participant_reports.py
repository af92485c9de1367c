"""The outputs of a comparison that participants may see: the Results page, and a report for each team.

They reveal no more than the server does when references are secret. The comparison must therefore be one whose
options do not have `depends_on_coverage`.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from simpletext_bench.comparison.results import Comparison, ComparisonEntry, ListedRun
from simpletext_bench.comparison.run_listing import build_excluded_tables
from simpletext_bench.comparison.subtask_marker import format_page_header
from simpletext_bench.comparison.table_model import (
    INTERVAL_KEY,
    RANK_COLUMN,
    TEAM_COLUMN,
    ComparisonTable,
    format_markdown_table,
)
from simpletext_bench.comparison.tables import (
    build_mark_legend,
    build_results_table,
    build_score_columns,
    describe_scored_items,
    describe_unofficial_runs,
    format_comparison_title,
    list_required_keys,
    sort_keys_by_priority,
)
from simpletext_bench.comparison.teams import normalize_team_name
from simpletext_bench.errors import format_count
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.addresses import mask_addresses
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.reports.html import render_template
from simpletext_bench.reports.tables import escape_markdown
from simpletext_bench.scoring.diagnostics import RunDiagnostics
from simpletext_bench.scoring.group_scores import MIN_SECRET_DOCUMENTS
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.scoring.scorer import COVERAGE_SPEC

_MAX_SCORE_COLUMN_COUNT = 8
_SECRET_REASON = "It failed a check against the references. The organisers have the details."

_PORTABLE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,59}")  # Windows reserves these


class _ReportSection(NamedTuple):
    """One team's part of a redacted `comparison`."""

    comparison: Comparison
    table: ComparisonTable  # the anchors and the team's runs
    runs: list[ComparisonEntry]
    unofficial: list[ComparisonEntry]
    excluded: list[tuple[str, str | None]]  # each run's name and reason
    # The remaining fields are the same for all teams, and computing them reads every run.
    max_score: float
    score_specs: list[ScoreSpec]
    signature: str


def redact_comparison(comparison: Comparison) -> Comparison:
    """Return `comparison` without the scores, warnings, anchors and diagnostics that could reveal references."""
    public_keys = {spec.key for spec in comparison.subset_specs if DetailLevel.SCORES.includes_score(spec)}
    overall_keys = {key for key in public_keys if not comparison.scorer.groups.get_spec(key)}
    has_intervals = comparison.document_count >= MIN_SECRET_DOCUMENTS

    def redact_entry(entry: ComparisonEntry) -> ComparisonEntry:
        keys = public_keys if entry.diagnostics.group_coverage >= comparison.min_group_coverage else overall_keys
        scores = {key: score for key, score in entry.result.scores.items() if key in keys}
        result = replace(entry.result, scores=scores, published={}, warnings=list(entry.validation_warnings))
        return replace(
            entry,
            result=result,
            diagnostics=RunDiagnostics(),
            seeds=list(map(redact_entry, entry.seeds)),
            interval=entry.interval if has_intervals else None,
            intervals={key: bounds for key, bounds in entry.intervals.items() if has_intervals and key in scores},
        )

    return replace(
        comparison,
        runs=list(map(redact_entry, comparison.runs)),
        unofficial=list(map(redact_entry, comparison.unofficial)),
        trivial=list(map(redact_entry, comparison.trivial)),
        rejected=[
            rejected._replace(reason=_SECRET_REASON) if rejected.is_secret else rejected
            for rejected in comparison.rejected
        ],
        source=None,
        reference=None,
        reference_flags=None,
    )


def render_results_page(comparison: Comparison, columns: Sequence[str]) -> bytes:
    """Render a redacted `comparison` as a Markdown page, with the keys `columns` or else the main columns."""
    table = (
        _build_public_table(comparison, columns) if columns and comparison.entries else _build_main_table(comparison)
    )
    collection = comparison.scorer.collection  # Only a comparison under a subtask's settings has `options.title`.
    subtask_name = collection.subtask if comparison.options.title else collection.setup.subtask
    parts = [format_page_header(subtask_name), f"## {_escape_text(table.title)}"]
    if comparison.entries:
        signature = f"Signature: {comparison.signature.replace('|', ' | ')}"
        parts += [_format_markdown_table(table), *map(_escape_text, [*table.printed_notes, signature])]
    else:
        parts += map(_escape_text, _describe_withheld_runs(comparison) or ["No run is ranked."])
    for excluded_table in build_excluded_tables(comparison, is_public=True):
        parts += [f"### {_escape_text(excluded_table.title)}", _format_markdown_table(excluded_table)]
    return ("\n\n".join(parts) + "\n").encode()


def render_team_reports(comparison: Comparison) -> FileContents:
    """Render an HTML report for each team in a redacted `comparison`, by file name."""
    teams = {run.team.casefold(): run.team for run in reversed(comparison.list_runs()) if run.team}
    return {
        build_report_file_name(teams[team]): render_template(
            "team.html", heading=f"{section.table.title}: {teams[team]}", sections=[section], has_section_headings=False
        )
        for team, section in _build_report_sections(comparison, str.casefold).items()
    }


def render_lab_reports(comparisons: Sequence[Comparison], teams: Mapping[str, str]) -> FileContents:
    """Render each team's report on the redacted `comparisons`, by file name. `teams` is by normalised name."""
    subtask_sections = [_build_report_sections(comparison, normalize_team_name) for comparison in comparisons]
    return {
        build_report_file_name(name): render_template(
            "team.html",
            heading=f"Results of {name}",
            sections=[sections[team] for sections in subtask_sections if team in sections],
            has_section_headings=True,
        )
        for team, name in teams.items()
    }


def _format_markdown_table(table: ComparisonTable) -> str:
    return format_markdown_table(table, lambda text: _escape_text(mask_addresses(text)))


def _build_main_table(comparison: Comparison) -> ComparisonTable:
    if not comparison.entries:
        return ComparisonTable("results", format_comparison_title(comparison), [], [], [])
    return _select_main_columns(_build_public_table(comparison, ()), comparison)


def _build_public_table(comparison: Comparison, columns: Sequence[str]) -> ComparisonTable:
    has_intervals = any(run.interval for run in comparison.runs)
    if columns:  # `select_columns` skips the keys that only the published view has.
        columns = [
            key for key in dict.fromkeys([*columns, comparison.ranking_key]) if key != INTERVAL_KEY or has_intervals
        ]
    (primary_column,) = build_score_columns([comparison.ranking_key], comparison.scorer)
    items = describe_scored_items(comparison) + (", within that group" if comparison.group_prefix else "")
    notes = [
        f"Runs are ranked on {primary_column.title}, over {items}.",
        *build_mark_legend(comparison),
        *describe_unofficial_runs(comparison),
    ]
    return replace(build_results_table(comparison, columns), notes=notes + _describe_withheld_runs(comparison))


def _describe_withheld_runs(comparison: Comparison) -> list[str]:
    runs = format_count(comparison.withheld_count, "run")
    note = f"The ranking omits {runs} with few predictions, whose scores would reveal references."
    return [note] if comparison.withheld_count else []


def _select_main_columns(table: ComparisonTable, comparison: Comparison) -> ComparisonTable:
    score_keys = [column.key for column in table.columns if not column.is_text and column is not RANK_COLUMN]
    retained_keys = {
        *sort_keys_by_priority(score_keys, comparison)[:_MAX_SCORE_COLUMN_COUNT],
        *list_required_keys(comparison),
        COVERAGE_SPEC.key,
    }
    return table.select_columns(
        column.key for column in table.columns if column.key in retained_keys or column.key not in score_keys
    )


def _build_report_sections(comparison: Comparison, get_team_key: Callable[[str], str]) -> dict[str, _ReportSection]:
    """Return the section of each team in `comparison`, by `get_team_key`, in time linear in the run count."""

    def group_by_team[T](items: Iterable[T], get_team: Callable[[T], str | None]) -> defaultdict[str | None, list[T]]:
        groups = defaultdict[str | None, list[T]](list)
        for item in items:
            team = get_team(item)
            groups[get_team_key(team) if team else None].append(item)  # Anchors and baselines have no team.
        return groups

    table = _build_main_table(comparison)
    table = table.select_columns(column.key for column in table.columns if column is not TEAM_COLUMN)
    row_groups = [group_by_team(group, lambda row: row[TEAM_COLUMN.key]) for group in table.row_groups]
    runs = group_by_team(comparison.runs, lambda run: run.team)
    unofficial = group_by_team(comparison.unofficial, lambda run: run.team)
    excluded = group_by_team(map(ListedRun.from_rejection, comparison.rejected), lambda run: run.team)
    score_keys, max_score = comparison.score_keys, comparison.max_score
    score_specs = [spec for spec in comparison.scorer.columns if spec.key in score_keys]
    signature = comparison.signature if comparison.entries else ""
    return {
        team: _ReportSection(
            comparison,
            replace(table, row_groups=[group[None] + group[team] for group in row_groups]),
            runs[team],
            unofficial[team],
            [(_describe_excluded_run(run), run.reason) for run in excluded[team]],
            max_score,
            score_specs,
            signature,
        )
        for team in [*runs, *unofficial, *excluded]
        if team is not None
    }


def _describe_excluded_run(run: ListedRun) -> str:
    return run.name if run.origin.submission_id is None else f"{run.name} (submission {run.origin.submission_id})"


def build_report_file_name(team: str) -> str:
    """Return a file name that is valid on every operating system and unique to `team`."""
    folded_name = team.casefold()
    if _PORTABLE_NAME.fullmatch(folded_name):
        return f"{folded_name}.html"
    slug = "-".join(re.findall("[a-z0-9]+", folded_name))[:40] or "team"
    return f"{slug}+{hashlib.sha256(folded_name.encode(errors='backslashreplace')).hexdigest()[:12]}.html"


def _escape_text(text: str) -> str:
    return escape_markdown(text, strict=True)
