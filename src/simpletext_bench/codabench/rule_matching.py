"""Identification of each run's id, team and validity, and of what the `results` setting says about it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simpletext_bench.codabench.result_rules import ResultRules
from simpletext_bench.codabench.run_names import RunNameIndex
from simpletext_bench.codabench.team_assignment import assign_rule_teams
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.comparison.teams import normalize_team_name
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InvalidRunError
from simpletext_bench.scoring.validation import read_run_id, validate_run


class RuleMatch(NamedTuple):
    """The entries of `exclude`, `unofficial` and `accept_late` that name one run."""

    exclusion_reason: str | None
    is_unofficial: bool
    is_accepted_late: bool


class MatchedRuns(NamedTuple):
    files: list[RunFile]  # with their teams
    matches: list[RuleMatch]  # one for each file
    matched_names: frozenset[str]  # normalised
    notices: list[str]


def inspect_run(file: RunFile, collection: Collection) -> RunFile:
    """Return `file` with its `submitted_id`, if that can be read, and with `is_valid` and `level`."""
    if not file.path.exists():
        return file
    try:
        verdict = validate_run(file.path, collection)
        if collection.has_references:
            collection.task.check_run_locally(verdict.run, collection.references)
    except InvalidRunError:
        return file._replace(submitted_id=read_run_id(file.path, collection))
    return file._replace(submitted_id=verdict.run_id, is_valid=True, level=verdict.level)


def match_rules(
    files: Sequence[RunFile],
    late_indices: set[int],
    rules: ResultRules,
    collection: Collection,
    teams_by_alias: Mapping[str, str],
) -> MatchedRuns:
    """Match `rules` with `files`, which `inspect_run` returned. Their `exclusion_reason` must not be lateness.

    Raises:
        InputError: A name matches runs of several teams, on each of which it would have an effect.
    """
    name_index = RunNameIndex(files)
    teams, notices = assign_rule_teams(files, rules, name_index, collection.task, teams_by_alias)

    def get_owner(index: int) -> str | None:
        team, file = teams[index], files[index]
        return normalize_team_name(team) if team and file.is_valid and not file.exclusion_reason else None

    def get_late_owner(index: int) -> str | None:
        return get_owner(index) if index in late_indices else None

    excluded = name_index.find_runs("exclude", rules.exclude, get_owner)
    unofficial = name_index.find_runs("unofficial", rules.unofficial, get_owner)
    accepted = name_index.find_runs("accept_late", rules.accept_late, get_late_owner)
    return MatchedRuns(
        [file._replace(team=team) for file, team in zip(files, teams, strict=True)],
        [
            RuleMatch(
                rules.exclude[excluded[index]] if index in excluded else None, index in unofficial, index in accepted
            )
            for index in range(len(files))
        ],
        frozenset(name_index.matched_names),
        notices,
    )
