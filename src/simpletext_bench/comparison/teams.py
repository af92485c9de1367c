"""Assignment of runs to teams."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from simpletext_bench.comparison.batch import RunFile, RunStatistics
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.reader import TableInput, read_records
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.tasks.base import AnyTask

_WORD_SEPARATORS = re.compile(r"[\s._\u2010-\u2015\u200b-]+")
_NONEMPTY_STRING = {"type": "string", "minLength": 1}
_TEAMS_SCHEMA = RowSchema(
    {"required": ["run_id", "team"], "properties": {"run_id": _NONEMPTY_STRING, "team": _NONEMPTY_STRING}}
)


def read_teams(table: TableInput) -> dict[str, str]:
    """Return a mapping from each case-folded run id or file name in `table` to its team."""
    records = read_records(table, _TEAMS_SCHEMA, "teams")
    teams: dict[str, str] = {}
    for index, row in enumerate(records.to_rows()):
        team = row["team"].strip()
        earlier_team = teams.setdefault(row["run_id"].strip().casefold(), team)
        if earlier_team.casefold() != team.casefold():
            raise InputError(
                f"{records.file_name}, {records.format_location(index)}: {format_value(row['run_id'])} must have "
                f"one team, got {format_value(earlier_team)} and {format_value(team)}."
            )
    return teams


def normalize_team_name(name: str) -> str:
    """Return the key that the spellings of one team share under `results`, as "Uni Alpha" and "uni-alpha" do."""
    return _WORD_SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


def list_run_aliases(run: RunStatistics) -> list[str]:
    """Return the case-folded names under which a table of teams may list `run`, the most specific first."""
    return [name.casefold() for name in (run.file.name, run.file.path.name, run.run_id)]


def find_file_team(file: RunFile, teams_by_alias: Mapping[str, str]) -> str | None:
    """Return the team of a run that was not read, or None if it is unknown or the run is the organiser's baseline."""
    if file.is_baseline:
        return None
    return teams_by_alias.get(file.name.casefold()) or teams_by_alias.get(file.path.name.casefold()) or file.team


def assign_teams(runs: Sequence[RunStatistics], task: AnyTask, teams_by_alias: Mapping[str, str]) -> list[str]:
    """Return the team of each of `runs`. Names that differ only in case are one team, with the first spelling."""
    spellings: dict[str, str] = {}
    teams = []
    for run in runs:
        listed_team = next((teams_by_alias[name] for name in list_run_aliases(run) if name in teams_by_alias), None)
        team = listed_team or run.file.team or parse_team(run.run_id, task)
        teams.append(spellings.setdefault(team.casefold(), team))
    return teams


def parse_team(run_id: str, task: AnyTask) -> str:
    """Return the team in a `run_id` of the form team_task_method. A team name may contain underscores."""
    task_patterns = [
        r"[_ -](sub)?task[_ -]?\d",  # the most reliable pattern comes first
        r"_(sub)?task[a-z]?(_|$)",
        rf"_({task.name.replace('-', '[_-]?')}|{task.leaderboard_prefix or task.name})(_|$)",
        r"_t?[1-4]\.?[1-4]?_",  # a bare number, such as 1.1
        "_",
    ]
    for pattern in task_patterns:
        if match := re.match(f"(.+?){pattern}", run_id, re.IGNORECASE):
            return match[1]
    return run_id
