"""Conversion of the `fact_sheet` setting to Codabench's fact sheet: the questions of the upload form."""

import re
from collections.abc import Mapping
from typing import Any

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.yaml import validate_settings

type FactSheetQuestion = dict[str, Any]  # in Codabench's format

_DEFAULT_QUESTIONS = {"run_id": {"title": "Run", "on_leaderboard": True}}  # distinguishes the runs of one team
_QUESTION_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*")  # it becomes the name of a form field
_QUESTION_SCHEMA = {
    "title": "settings such as `title:` and `choices:`, or false",
    "type": "object",
    "required": ["title"],
    "additionalProperties": False,
    "properties": {
        "title": {"type": "string", "minLength": 1},
        "type": {"enum": ["text", "select", "checkbox"]},
        "choices": {
            "type": "array",
            "minItems": 1,
            "items": {"type": "string", "title": "a string, in quotes if necessary"},
        },
        "required": {"type": "boolean", "default": False},
        "on_leaderboard": {"type": "boolean", "default": False},
    },
}


def parse_fact_sheet(location: str, raw_questions: Mapping[str, Any]) -> dict[str, FactSheetQuestion]:
    """Return the questions by key. `run_id` is first, unless `raw_questions` disables it with `run_id: false`."""
    return extend_fact_sheet(location, {}, {**_DEFAULT_QUESTIONS, **raw_questions})


def extend_fact_sheet(
    location: str, inherited_questions: Mapping[str, FactSheetQuestion], raw_questions: Mapping[str, Any]
) -> dict[str, FactSheetQuestion]:
    """Add `raw_questions` to `inherited_questions`. One with an inherited key replaces that, and false removes it."""
    questions = dict(inherited_questions)
    for key, raw_question in raw_questions.items():
        if isinstance(raw_question, dict):
            raw_question = _DEFAULT_QUESTIONS.get(key, {}) | raw_question
        if raw_question is False:
            questions.pop(key, None)
        else:
            questions[key] = _parse_question(f"{location}, fact_sheet {format_value(key)}", key, raw_question)
    return questions


def _parse_question(location: str, key: str, raw_question: Any) -> FactSheetQuestion:
    if not _QUESTION_KEY.fullmatch(key):
        raise InputError(
            f"{location}: the key must consist of letters, digits and underscores. `title` may be any text."
        )
    values = validate_settings(location, raw_question, _QUESTION_SCHEMA)
    question_type = values.get("type", "select" if "choices" in values else "text")
    if (question_type == "select") != ("choices" in values):
        raise InputError(
            f"{location}: `choices` is required for the type select and not allowed for any other, "
            f"got the type {question_type}."
        )
    empty_choice = [] if values["required"] else [""]
    selections = {"text": "", "checkbox": [True, False], "select": empty_choice + values.get("choices", [])}
    return {
        "key": key,
        "type": question_type,
        "title": values["title"],
        "selection": selections[question_type],
        "is_required": str(values["required"]).lower(),  # Codabench treats any boolean as false
        "is_on_leaderboard": str(values["on_leaderboard"]).lower(),
    }
