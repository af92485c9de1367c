"""The tables that count each team's runs, for one comparison and across the output directories of several."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.comparison.output_signatures import COUNTED_RUNS_FILE, DETAILS_DIRECTORY, is_comparison_output
from simpletext_bench.comparison.results import Comparison
from simpletext_bench.comparison.table_model import TEAM_COLUMN, TOTAL_LABEL, ComparisonTable, TableColumn
from simpletext_bench.comparison.teams import normalize_team_name
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.spreadsheets import unescape_cell
from simpletext_bench.formats.text import read_text
from simpletext_bench.formats.writers import serialize_json

_TABLE_NAME = "counts-by-team"


class CountedRun(NamedTuple):
    subtask: str  # with the level, if the task has levels
    team: str
    identity: str | None  # equal for the same run in two comparisons; None in a directory without COUNTED_RUNS_FILE


type RunsByDirectory = Mapping[str, list[CountedRun]]


def build_count_tables(comparison: Comparison, other_comparisons: RunsByDirectory) -> list[ComparisonTable]:
    runs = _list_counted_runs(comparison)
    get_team_key = normalize_team_name if comparison.options.has_rules else str.casefold
    tables = [_build_table(runs, _TABLE_NAME, get_team_key)]
    if other_comparisons:
        tables.append(_build_table(_merge_runs(runs, other_comparisons), f"{_TABLE_NAME}-all-subtasks", get_team_key))
    return tables


def serialize_counted_runs(comparison: Comparison) -> bytes:
    return serialize_json({"counted_runs": [run._asdict() for run in _list_counted_runs(comparison)]})


def read_counted_runs(output_directories: Iterable[Path]) -> RunsByDirectory:
    distinct_directories = {directory.resolve(): directory for directory in output_directories}.values()
    return {str(directory): _read_directory(directory) for directory in distinct_directories}


def _read_directory(output_directory: Path) -> list[CountedRun]:
    """Read a comparison's counted runs from COUNTED_RUNS_FILE or, failing that, from its table of counts."""
    runs_path, table_path = (
        output_directory / DETAILS_DIRECTORY / name for name in (COUNTED_RUNS_FILE, f"{_TABLE_NAME}.csv")
    )
    error = InputError(
        f"`with_counts=` must name a directory that `compare -o` wrote, but {table_path} is not a table of run counts."
    )
    try:
        if is_comparison_output(runs_path):
            return [CountedRun(**run) for run in json.loads(read_text(runs_path))["counted_runs"]]
        if is_comparison_output(table_path):
            (_, *subtasks, _), *rows, _ = csv.reader(io.StringIO(read_text(table_path)))
            return [
                CountedRun(subtask, unescape_cell(row[0]), None)
                for column, subtask in enumerate(subtasks, start=1)
                for row in rows
                for _ in range(int(row[column] or 0))
            ]
    except (ValueError, TypeError, LookupError, csv.Error):
        raise error from None
    raise error


def _list_counted_runs(comparison: Comparison) -> list[CountedRun]:
    subtask, levels = comparison.scorer.collection.subtask, [*comparison.scorer.task.levels, None]
    runs, occurrences = [], Counter[str | None]()
    for team, level, digest in sorted(comparison.valid_runs, key=lambda run: levels.index(run.level)):
        occurrences[digest] += 1  # Duplicates within one comparison are separate runs.
        runs.append(CountedRun(f"{subtask} ({level})" if level else subtask, team, f"{digest}-{occurrences[digest]}"))
    return runs


def _merge_runs(runs: list[CountedRun], other_comparisons: RunsByDirectory) -> list[CountedRun]:
    """Skip the runs that a subtask already has. A subtask that still occurs twice gets its directory's name."""
    seen = {(run.subtask, run.identity) for run in runs}
    directory_counts = Counter(
        subtask for group in [runs, *other_comparisons.values()] for subtask in {run.subtask for run in group}
    )
    merged = []
    for directory, other_runs in other_comparisons.items():
        for run in other_runs:
            is_repeated = directory_counts[run.subtask] > 1
            if run.identity is None and is_repeated:
                raise InputError(
                    f"`with_counts=`: {directory} does not identify its runs for {format_value(run.subtask)}, so they "
                    f"could be counted twice. Run `compare -o {directory}` again."
                )
            if run.identity is None or (run.subtask, run.identity) not in seen:
                merged.append(run._replace(subtask=f"{run.subtask}, {directory}") if is_repeated else run)
            seen.add((run.subtask, run.identity))
    return merged + runs


def _build_table(runs: list[CountedRun], name: str, get_team_key: Callable[[str], str]) -> ComparisonTable:
    spellings: dict[str, str] = {}
    team_by_run: dict[str | int, str] = {}
    counts: dict[str, Counter[str]] = {}
    for index, run in enumerate(runs):
        team = team_by_run.setdefault(run.identity or index, spellings.setdefault(get_team_key(run.team), run.team))
        counts.setdefault(team, Counter())[run.subtask] += 1
    team_totals, subtask_totals = Counter(team_by_run.values()), Counter(run.subtask for run in runs)
    rows = [
        {TEAM_COLUMN.key: team, **counts[team], "total": team_totals[team]} for team in sorted(counts, key=str.casefold)
    ]
    columns = [
        TEAM_COLUMN,
        *(TableColumn.for_score(subtask, subtask) for subtask in subtask_totals),
        TableColumn.for_score("total", TOTAL_LABEL),
    ]
    total_row = {TEAM_COLUMN.key: TOTAL_LABEL, **subtask_totals, "total": len(team_by_run)}
    notes = ["Every valid run counts, whether or not the main table has it."]
    if len(team_by_run) < len(runs):
        notes.append("A run that is scored in several subtasks counts once in the total.")
    return ComparisonTable(name, "Runs for each team and subtask", columns, [rows, [total_row]], notes)
