"""The `results` setting: the organiser's rules on teams, and on which runs count."""

import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simpletext_bench.codabench.fact_sheet import FactSheetQuestion
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.formats.yaml import validate_settings
from simpletext_bench.scalars import normalize_whitespace

SELECT_LAST, SELECT_FIRST, SELECT_BEST = _BUILTIN_SELECTIONS = ("last", "first", "best")

_NAMES = {
    "type": "array",
    "items": {"type": ["string", "integer"], "pattern": r"\S", "title": "a name, in quotes if necessary, or an id"},
}
_SCHEMA = {
    "title": "settings such as `teams:` and `max_runs:`",
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "teams": {"type": "object", "additionalProperties": _NAMES | {"minItems": 1}, "default": {}},
        "max_runs": {"type": "integer", "minimum": 1},
        "select": {"type": "string"},
        "exclude": {
            "type": "object",
            "title": "a mapping from each run to the reason for excluding it",
            "additionalProperties": {"type": "string", "pattern": r"\S", "title": "the reason for excluding the run"},
            "default": {},
        },
        "unofficial": _NAMES | {"default": []},
        "accept_late": _NAMES | {"default": []},
        "primary": {"type": "object", "additionalProperties": {"type": "string"}, "default": {}},
        "phase": {"type": "string", "minLength": 1},
        "fact_sheet_columns": {"type": "array", "items": {"type": "string"}, "default": []},
    },
}


@dataclass(frozen=True)
class ResultRules:
    """The `results` setting. Apart from `is_configured`, the field names are its keys, and names are as written."""

    is_configured: bool = False  # whether the settings have the key
    teams: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each team's accounts, run ids or submission ids
    max_runs: int | None = None  # for each team and subtask
    select: str = SELECT_BEST  # one of `_BUILTIN_SELECTIONS`, or the key of a fact-sheet checkbox
    exclude: Mapping[str, str] = field(default_factory=dict)  # the reason, by run id or submission id
    unofficial: Sequence[str] = ()
    accept_late: Sequence[str] = ()
    primary: Mapping[str, str] = field(default_factory=dict)  # the key of the ranking score, by subtask or task
    phase: str | None = None  # the name of the official phase
    fact_sheet_columns: Sequence[str] = ()  # the keys of the questions whose answers the tables show

    @property
    def checkbox_key(self) -> str | None:
        """The fact-sheet checkbox with which teams mark the runs that count, if `select` names one."""
        return None if self.select in _BUILTIN_SELECTIONS else self.select

    def list_unmatched_names(self, matched_names: Container[str]) -> list[tuple[str, str]]:
        """Return each name that `matched_names` lacks, after its key. `matched_names` are normalised."""
        names_by_key = {
            "teams": [member for members in self.teams.values() for member in members],
            "exclude": self.exclude,
            "unofficial": self.unofficial,
            "accept_late": self.accept_late,
        }
        return [
            (key, name)
            for key, names in names_by_key.items()
            for name in names
            if normalize_name(name) not in matched_names
        ]


class RuleTargets(NamedTuple):
    """The parts of the other settings to which `results` may refer, over all subtasks."""

    questions: Sequence[FactSheetQuestion]
    phase_names: Sequence[str]
    subtask_names: Sequence[str]  # and their tasks' names


def normalize_name(name: str) -> str:
    """Return the form in which accounts, run ids and submission ids are compared."""
    return normalize_whitespace(unicodedata.normalize("NFC", name)).casefold()


def parse_result_rules(location: str, raw_rules: Any, targets: RuleTargets) -> ResultRules:
    """Validate `raw_rules`, the value of `results`, against `targets`. None gives the defaults."""
    if raw_rules is None:
        return ResultRules()
    values = validate_settings(location, _fill_empty_entries(raw_rules), _SCHEMA)
    values.setdefault("select", SELECT_LAST if "max_runs" in values else SELECT_BEST)
    values["teams"] = {team.strip(): _format_names(members) for team, members in values["teams"].items()}
    values["exclude"] = {name: normalize_whitespace(reason) for name, reason in values["exclude"].items()}
    values |= {key: _format_names(values[key]) for key in ("unofficial", "accept_late")}
    rules = ResultRules(is_configured=True, **values)
    if reasons := [*_list_team_errors(rules), *_list_name_errors(rules), *_list_reference_errors(rules, targets)]:
        raise InputError(*(f"{location}: {reason}" for reason in reasons))
    return rules


def _fill_empty_entries(raw_rules: Any) -> Any:
    """Replace each null reason or member list with an invalid value, because validation would drop the entry."""
    if not isinstance(raw_rules, dict):
        return raw_rules
    empty_values: dict[str, object] = {"exclude": "", "teams": []}
    return raw_rules | {
        key: {name: empty_value if value is None else value for name, value in raw_rules[key].items()}
        for key, empty_value in empty_values.items()
        if isinstance(raw_rules.get(key), dict)
    }


def _format_names(names: Sequence[str | int]) -> list[str]:
    return list(dict.fromkeys(map(str, names)))


def _list_team_errors(rules: ResultRules) -> list[str]:
    if not rules.teams:
        return []
    from simpletext_bench.comparison.teams import normalize_team_name

    errors = []
    team_by_key: dict[str, str] = {}
    team_by_member: dict[str, str] = {}
    for team, members in rules.teams.items():
        if not team:
            errors.append("each name in `teams` must be non-empty.")
        if (other_team := team_by_key.setdefault(normalize_team_name(team), team)) != team:
            errors.append(
                f"{format_value(other_team)} and {format_value(team)} in `teams` are spellings of one team. "
                "Merge them, or rename one."
            )
        errors += [
            f"{format_value(member)} must be in one of `teams`, got {format_value(other_team)} and "
            f"{format_value(team)}. To divide an account's runs, list their run ids."
            for member in members
            if (other_team := team_by_member.setdefault(normalize_name(member), team)) != team
        ]
    return errors


def _list_name_errors(rules: ResultRules) -> list[str]:
    excluded_names = set(map(normalize_name, rules.exclude))
    errors = [
        f"{format_value(name)} is in both `exclude` and `{key}`. Remove it from one."
        for key, names in [("unofficial", rules.unofficial), ("accept_late", rules.accept_late)]
        for name in names
        if normalize_name(name) in excluded_names
    ]
    if len(excluded_names) < len(rules.exclude):
        errors.append("the names in `exclude` must differ in more than letter case.")
    return errors


def _list_reference_errors(rules: ResultRules, targets: RuleTargets) -> list[str]:
    """Return an error for each question, phase or subtask that `rules` name and `targets` lack."""
    questions, phase_names, subtask_names = targets
    checkbox_keys = [question["key"] for question in questions if question["type"] == "checkbox"]
    is_phase_known = rules.phase is None or rules.phase.strip().casefold() in map(str.casefold, phase_names)
    references = [
        ("`select`", [rules.select], [*_BUILTIN_SELECTIONS, *checkbox_keys]),
        ("each of `fact_sheet_columns`", rules.fact_sheet_columns, [question["key"] for question in questions]),
        ("`phase`", [] if is_phase_known else [str(rules.phase)], phase_names),
        ("each key of `primary`", list(rules.primary), subtask_names),
    ]
    return [
        f"{subject} must be {format_choices(name, dict.fromkeys(choices))}, got {format_value(name)}."
        for subject, names, choices in references
        for name in names
        if name not in choices
    ]
