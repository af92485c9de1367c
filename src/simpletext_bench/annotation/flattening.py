"""Conversion of annotation tools' nested and one-hot exports to flat rows."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from simpletext_bench.formats.records import Row, normalize_field_name

_WRAPPER_KEYS = {"rating", "value", "number", "choices", "choice", "score", "label", "text"}
_JUDGE_KEY = re.compile(r"(judge|annotator|rater|worker)([\W_]\w+|\d+|[a-z])", re.IGNORECASE)
_ONE_HOT_COLUMN = re.compile(r"(answer\..+?)\.([^.]+)(\.on)?")  # Mechanical Turk has a column for each radio button
_MAX_DEPTH = 8


def flatten_rows(
    rows: Sequence[Row], verbatim_columns: Collection[str], judge_columns: Collection[str]
) -> list[tuple[int, Row]]:
    """Return flat rows, each with the index of its original in `rows`.

    Ratings that are nested by judge become one row for each judge. `judge_columns` are the keys that identify a judge.
    Other objects become columns with dotted names, except in `verbatim_columns`.
    """
    rows = [dict(row) for row in rows]
    for column_name in set().union(*rows).difference(verbatim_columns):
        _parse_serialized_column(rows, column_name)
    flat_rows = [
        (index, dict(_flatten_object(judge_row, "", verbatim_columns)))
        for index, row in enumerate(rows)
        for judge_row in _split_by_judge(row, judge_columns)
    ]
    _collapse_one_hot_columns([row for _, row in flat_rows])
    return flat_rows


def _parse_serialized_column(rows: list[Row], column_name: str) -> None:
    """Parse the column in place if most of its values are lists or objects in JSON or Python syntax."""
    texts = [text for row in rows if isinstance(text := row.get(column_name), str) and text.strip()]
    values = {text: value for text in set(texts) if isinstance(value := _parse_container(text.strip()), list | dict)}
    if 2 * sum(text in values for text in texts) > len(texts):
        for row in rows:
            if isinstance(text := row.get(column_name), str):
                row[column_name] = values.get(text, text)


def _parse_container(text: str) -> Any:
    if text[0] + text[-1] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),  # literal_eval warns of invalid escape sequences
            ):
                return parse(text)
    return None


def _split_by_judge(row: Row, judge_columns: Collection[str]) -> list[Row]:
    """Return one row for each judge whose ratings are nested in `row`, or `row` itself if there are none."""
    if not any(isinstance(value, list | dict) for value in row.values()) or any(map(row.get, judge_columns)):
        return [row]
    shared_fields: Row = {}
    listed_rows: list[Row] = []
    rows_by_judge: defaultdict[str, Row] = defaultdict(dict)
    for name, value in row.items():
        if _is_keyed_by_judge(value):
            for judge, ratings in value.items():
                rows_by_judge[judge] |= ratings if isinstance(ratings, dict) else {name: ratings}
        elif isinstance(value, dict) and value and all(map(_is_keyed_by_judge, value.values())):
            for aspect, ratings in value.items():
                for judge, rating in ratings.items():
                    rows_by_judge[judge][aspect] = rating
        elif isinstance(value, list) and value and all(_has_judge(entry, judge_columns) for entry in value):
            listed_rows += value
        else:
            shared_fields[name] = value
    judge_rows = [*listed_rows, *(ratings | {"judge": judge} for judge, ratings in rows_by_judge.items())]
    # The outer row has priority: an annotation's own `id` must not replace the item's.
    return [
        {normalize_field_name(key): value for key, value in judge_row.items()} | shared_fields
        for judge_row in judge_rows
    ] or [row]


def _is_keyed_by_judge(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(_JUDGE_KEY.fullmatch(str(key)) and not str(key).lower().endswith(("_id", "_name")) for key in value)


def _has_judge(value: Any, judge_columns: Collection[str]) -> bool:
    return isinstance(value, dict) and any(normalize_field_name(key) in judge_columns for key in value)


def _flatten_object(
    members: Row, prefix: str, verbatim_columns: Collection[str] = (), depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of each leaf of `members`."""
    for key, member in members.items():
        name = prefix + normalize_field_name(key)
        if name == "result" and _is_label_studio_result(member):
            yield from _flatten_object({entry["from_name"]: entry["value"] for entry in member}, "", depth=depth + 1)
            continue
        value = member if name in verbatim_columns else _unwrap_value(member)
        if isinstance(value, dict) and name not in verbatim_columns and depth < _MAX_DEPTH:
            yield from _flatten_object(value, f"{name}.", depth=depth + 1)
        else:
            yield name, value


def _is_label_studio_result(value: Any) -> bool:
    """Return whether `value` lists the values of distinct controls, each under `from_name`."""
    if not isinstance(value, list) or not all(isinstance(entry, dict) and "value" in entry for entry in value):
        return False
    return len({name for entry in value if isinstance(name := entry.get("from_name"), str)}) == len(value)


def _unwrap_value(value: Any) -> Any:
    """Remove the containers around a single value, as in `[{"rating": 5}]`."""
    while True:
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        elif isinstance(value, dict) and len(value) == 1 and normalize_field_name(*value) in _WRAPPER_KEYS:
            (value,) = value.values()
        else:
            return value


def _collapse_one_hot_columns(rows: list[Row]) -> None:
    """Replace each group of mutually exclusive Boolean columns, in place, with one column of the selected labels."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    column_names = dict.fromkeys(name for row in rows for name in row)
    for match in filter(None, map(_ONE_HOT_COLUMN.fullmatch, column_names)):
        groups[match[1]][match[0]] = match[2]
    for group_name, labels in groups.items():
        states = [{label: str(row.get(name)).lower() for name, label in labels.items()} for row in rows]
        selections = [[label for label, state in row_states.items() if state == "true"] for row_states in states]
        is_boolean = all(set(row_states.values()) <= {"true", "false", "none", ""} for row_states in states)
        if len(labels) > 1 and is_boolean and max(map(len, selections)) == 1:
            for row, selection in zip(rows, selections, strict=True):
                for name in labels:
                    row.pop(name, None)
                row[group_name] = selection[0] if selection else None
