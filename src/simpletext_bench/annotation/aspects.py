"""The aspects that a collection's judges rate, and the parsing and formatting of their values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.formats.schema import Schema
from simpletext_bench.formats.spreadsheets import unescape_cell
from simpletext_bench.metrics.items import MAX_MAGNITUDE
from simpletext_bench.tasks.annotation_spec import TEXT_SCHEMA, AnnotationSpec, Aspect
from simpletext_bench.text.labels import LabelMatcher

JUDGE_FIELD = "judge"
SHEET_FIELD = "sheet"  # in a stored judgement: the sheet that it was merged from
VOTES_FIELD = "judgements"  # in an adjudication sheet: the judges' votes
NO_LABEL = "none"

_LABEL_SEPARATOR = re.compile(r"[\s,;+]+")
_MAX_CHOICE_COUNT = 21


def get_annotation_spec(collection: Collection) -> AnnotationSpec:
    if collection.task.annotation_spec is None:
        raise InputError(f"The task {collection.task.name} does not support pooling or judging.")
    return collection.task.annotation_spec


def list_aspects(collection: Collection) -> list[Aspect]:
    """Return the aspects in the collection's `judging.aspects` setting, or else the task's default aspects."""
    spec, entries = get_annotation_spec(collection), collection.setup.annotation_settings.get("aspects")
    if entries is None:
        return list(spec.list_default_aspects(collection))
    location = f"{collection.setup.directory}, judging.aspects"
    if spec.creates_references:
        raise InputError(
            f"{location}: the aspects of {collection.task.name} are fixed, because they define its references. "
            "Remove this setting."
        )
    default_aspects = {aspect.name: aspect for aspect in spec.aspects}
    aspects = [
        _parse_aspect(location, {"name": entry} if isinstance(entry, str) else entry, default_aspects)
        for entry in entries
    ]
    column_names = [*spec.sheet_columns, JUDGE_FIELD, SHEET_FIELD, VOTES_FIELD]
    for aspect in aspects:
        if aspect.name in column_names:
            raise InputError(
                f"{location}: {format_value(aspect.name)} is already the name of a column. Choose another name."
            )
        column_names.append(aspect.name)
    return aspects


def build_aspect_schema(aspect: Aspect) -> Schema:
    if aspect.kind == "choice":
        return {"type": ["string", "number", "boolean"], "x-label": True, "x-any-text": True}
    if aspect.kind == "grade":
        return {"type": "integer", "minimum": aspect.grades[0], "maximum": aspect.grades[-1]}
    if aspect.kind == "number":
        low, high = aspect.bounds or (-MAX_MAGNITUDE, MAX_MAGNITUDE)
        return {"type": "number", "minimum": low, "maximum": high, "x-may-be-grouped": True}
    return {"type": "boolean"} if aspect.kind == "yes-no" else TEXT_SCHEMA


def list_aspect_choices(aspect: Aspect) -> list[str]:
    """Return the entries of the drop-down list for `aspect` in a workbook, or none if there would be too many."""
    match aspect.kind:
        case "yes-no":
            return ["yes", "no"]
        case "labels":
            return [NO_LABEL, *aspect.labels]
        case "choice":  # a workbook separates the entries with commas
            return [] if any("," in choice for choice in aspect.choices) else list(aspect.choices)
    return list(map(str, aspect.grades)) if len(aspect.grades) <= _MAX_CHOICE_COUNT else []


def format_scale(aspect: Aspect) -> str:
    match aspect.kind:
        case "yes-no":
            return "yes or no"
        case "labels":
            return f"{NO_LABEL}, or any of {', '.join(aspect.labels)}, separated by commas"
        case "choice":
            return LabelMatcher(aspect.choices).format_choices("")
        case "grade":
            return f"an integer from {aspect.grades[0]} to {aspect.grades[-1]}"
        case "number":
            return f"a number from {aspect.bounds[0]:g} to {aspect.bounds[1]:g}" if aspect.bounds else "a number"
    return "text"


def create_label_parser(aspect: Aspect) -> Callable[[str], str | None]:
    """Return a function that gives the canonical form of a cell of labels or of a choice, or None if it is invalid."""
    if aspect.kind == "labels":
        return partial(parse_labels, aspect)
    matcher = LabelMatcher(aspect.choices)
    return lambda text: matcher.find_label(text) or matcher.find_label(unescape_cell(text))


def parse_labels(aspect: Aspect, text: str) -> str | None:
    """Return the label codes in `text` in canonical form and order, or None if it is not a list of labels.

    Each code may be followed by its meaning, as the sheet's instructions show it.
    """
    text = text.casefold()
    for code, meaning in aspect.labels.items():
        text = re.sub(rf"{re.escape(code.casefold())}[.:]? {re.escape(meaning.casefold())}", code.casefold(), text)
    words = {word.rstrip(".") for word in _LABEL_SEPARATOR.split(text)} - {""}
    if words == {NO_LABEL}:
        return NO_LABEL
    codes = [code for code in aspect.labels if code.casefold().rstrip(".") in words]
    return join_labels(codes) if words and len(codes) == len(words) else None


def join_labels(codes: list[str]) -> str:
    return ", ".join(codes) or NO_LABEL


def split_labels(text: str) -> list[str]:
    return [] if text == NO_LABEL else text.split(", ")


def convert_to_number(aspect: Aspect, value: Any) -> float:
    """Return a grade or a number unchanged, a choice's index, 1 for yes or any label, and 0 for no or no label."""
    if aspect.kind == "choice":
        return aspect.choices.index(value)
    return float(value != NO_LABEL if aspect.kind == "labels" else value)


def format_aspect_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)


def _parse_aspect(location: str, entry: Mapping[str, Any], default_aspects: Mapping[str, Aspect]) -> Aspect:
    """By default, lower is better for labels, and for another scale of a built-in aspect for which it is."""
    aspect = _parse_scale(location, entry, default_aspects)
    default_aspect = default_aspects.get(aspect.name, aspect)
    lower_is_better = entry.get("lower_is_better", aspect.kind == "labels" or default_aspect.lower_is_better)
    return replace(aspect, lower_is_better=lower_is_better, rates_prediction=default_aspect.rates_prediction)


def _parse_scale(location: str, entry: Mapping[str, Any], default_aspects: Mapping[str, Aspect]) -> Aspect:
    name, scale = entry["name"], entry.get("scale")
    if scale is None:
        if name not in default_aspects:
            raise InputError(
                f"{location}: an aspect without a `scale` must be {format_choices(name, default_aspects)}, "
                f"got {format_value(name)}."
            )
        return replace(default_aspects[name], question=entry.get("question", default_aspects[name].question))
    question = entry.get("question", "")  # not the default question, which refers to the default scale
    if isinstance(scale, dict):
        labels = {str(code): meaning for code, meaning in scale.items()}
        for code in labels:
            if _LABEL_SEPARATOR.search(code) or code.lower() == NO_LABEL:
                raise InputError(
                    f"{location}: a label must be one word other than {NO_LABEL}, got {format_value(code)}."
                )
        return Aspect(name, question, "labels", labels=labels)
    if isinstance(scale, str):
        if scale not in ("yes-no", "text"):
            raise InputError(
                f"{location}: `scale` must be yes-no, text, [LOW, HIGH] or labels, got {format_value(scale)}."
            )
        return Aspect(name, question, "text" if scale == "text" else "yes-no")
    min_grade, max_grade = map(int, scale)
    if min_grade >= max_grade:
        raise InputError(
            f"{location}: `scale` must have the lowest grade and then the highest, got {format_value(scale)}."
        )
    return Aspect(name, question, "grade", range(min_grade, max_grade + 1))
