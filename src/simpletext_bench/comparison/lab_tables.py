"""The tables across a lab's subtasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simpletext_bench.comparison.results import Comparison
from simpletext_bench.comparison.run_listing import build_listing_cells
from simpletext_bench.comparison.table_model import RUN_COLUMN, TEAM_COLUMN, TOTAL_LABEL, ComparisonTable, TableColumn
from simpletext_bench.comparison.tables import build_score_columns
from simpletext_bench.comparison.teams import normalize_team_name


@dataclass(frozen=True)
class SubtaskResults:
    name: str
    title: str
    phase: str
    runs_directory: Path
    comparison: Comparison
    public_comparison: Comparison  # the ranking of the results page


def list_teams(subtasks: Sequence[SubtaskResults]) -> dict[str, str]:
    """Return the first spelling of each team that has a run, by its normalised name and in that order."""
    teams: dict[str, str] = {}
    for subtask in subtasks:
        for run in subtask.comparison.list_runs():
            if run.team:
                teams.setdefault(normalize_team_name(run.team), run.team)
    return dict(sorted(teams.items()))


def build_lab_tables(subtasks: Sequence[SubtaskResults]) -> list[ComparisonTable]:
    teams = list_teams(subtasks)
    return [_build_count_table(subtasks, teams), _build_best_table(subtasks, teams), _build_run_table(subtasks, teams)]


def build_summary_table(subtasks: Sequence[SubtaskResults]) -> ComparisonTable:
    """Build a row for each subtask, with the number of its runs that have each status."""
    statuses = ("ranked", "unofficial", "excluded")
    rows = [
        {"subtask": subtask.name, "phase": subtask.phase, **dict.fromkeys(statuses, 0)}
        | dict(Counter[str](run.status for run in subtask.comparison.list_runs()))
        for subtask in subtasks
    ]
    columns = [TableColumn(key, key.capitalize(), is_text=True) for key in ("subtask", "phase")]
    columns += [TableColumn.for_score(status, status.capitalize()) for status in statuses]
    return ComparisonTable("summary", "Runs by status", columns, [rows])


def _build_count_table(subtasks: Sequence[SubtaskResults], teams: Mapping[str, str]) -> ComparisonTable:
    columns = [TableColumn.for_score(f"{subtask.name}_runs", subtask.title) for subtask in subtasks]
    counts_by_team = {team: Counter[str]() for team in teams}
    totals = Counter(dict.fromkeys((column.key for column in columns), 0))
    for subtask, column in zip(subtasks, columns, strict=True):
        for run in subtask.comparison.entries:
            counts_by_team[normalize_team_name(run.team)][column.key] += 1
            totals[column.key] += 1
    rows = [
        {TEAM_COLUMN.key: teams[team], **counts, "total": counts.total()}
        for team, counts in counts_by_team.items()
        if counts
    ]
    total_row = {TEAM_COLUMN.key: TOTAL_LABEL, **totals, "total": totals.total()}
    return ComparisonTable(
        "counts-by-team",
        "Runs for each team and subtask",
        [TEAM_COLUMN, *columns, TableColumn.for_score("total", TOTAL_LABEL)],
        list(filter(None, [rows, [total_row]])),
        ["Ranked and unofficial runs count. Excluded runs do not."],
    )


def _build_best_table(subtasks: Sequence[SubtaskResults], teams: Mapping[str, str]) -> ComparisonTable:
    columns = [TEAM_COLUMN]
    notes = ["A rank is that of the team's best run among all ranked runs, as on the subtask's results page."]
    cells_by_team: dict[str, dict[str, Any]] = {team: {} for team in teams}
    for subtask in subtasks:
        comparison, score_key, rank_key = subtask.public_comparison, f"{subtask.name}_score", f"{subtask.name}_rank"
        (primary,) = build_score_columns([comparison.ranking_key], comparison.scorer)
        columns += [
            TableColumn(score_key, f"{subtask.title}: {primary.title}", primary.formatter),
            TableColumn(rank_key, f"{subtask.title}: rank", str),
        ]
        if comparison.direction < 0:
            notes.append(f"In {subtask.title}, lower is better.")
        for run in reversed(comparison.runs):  # A better run overwrites the cells.
            cells = cells_by_team[normalize_team_name(run.team)]
            cells |= {score_key: comparison.get_primary_score(run), rank_key: run.rank}
    rows = [{TEAM_COLUMN.key: teams[team], **cells} for team, cells in cells_by_team.items() if cells]
    return ComparisonTable("best-by-team", "Each team's best official run", columns, [rows], notes)


def _build_run_table(subtasks: Sequence[SubtaskResults], teams: Mapping[str, str]) -> ComparisonTable:
    row_groups = [
        [
            {
                "subtask": subtask.name,
                RUN_COLUMN.key: run.name,
                TEAM_COLUMN.key: teams[normalize_team_name(run.team)] if run.team else None,
                "rank": run.rank,
                **build_listing_cells(run),
            }
            for run in subtask.comparison.list_runs()
        ]
        for subtask in subtasks
    ]
    titles = {subtask.name: subtask.title for subtask in subtasks}
    columns = [
        RUN_COLUMN,
        TableColumn("subtask", "Subtask", titles.__getitem__, is_text=True),
        TEAM_COLUMN,
        TableColumn("account", "Account", is_text=True),
        TableColumn("submission_id", "Submission", str),
        TableColumn("status", "Status", is_text=True),
        TableColumn("rank", "Rank", str),
        TableColumn("reason", "Reason", is_text=True),
    ]
    return ComparisonTable("runs", "All runs", columns, list(filter(None, row_groups)))
