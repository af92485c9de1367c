"""The reader of JSON: an array of rows, JSON Lines, an object keyed by id, or the layouts of pandas."""

import gc
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import INDEX_COLUMN, RawRows
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import check_cell_count, check_row_count, count_occurrences

# The parser's own limit depends on the Python version. This one is lower, so local and server verdicts agree.
_MAX_DEPTH = 500
_NON_BLANK = re.compile(r"[^\s\ufeff]")  # concatenated files repeat the BOM
_COLON_AFTER_SPACED_KEY = re.compile(r':(?<=["\s]\s:)(?<![^\\]\\"\s:)')
_COLON_AFTER_ESCAPED_QUOTE = re.compile(r'\\":(?<!\\\\":)')
# A string that starts with a colon. At most one of these two colons follows a key.
_COLON_AT_STRING_START = re.compile(r'": ":(?<!\\": ":)')
# Plain text may start with a bracket too, as in "[1] Smith et al."
_JSON_START = re.compile(r"""\s*(\{\s*(["'}]|\w+\s*:|$)|\[\s*([\[{]|\]\s*$|null|$|["'](?![^\n]*\t)))""")


def looks_like_json(text: str) -> bool:
    """Return whether `text` starts like a JSON array or object, even an invalid one."""
    return bool(_JSON_START.match(text))


def is_valid_json(text: str) -> bool:
    """Return whether all of `text` is JSON or JSON Lines that starts with an array or an object."""
    try:
        return looks_like_json(text) and not _exceeds_max_depth([value for _, value in _iter_json_values(text)])
    except (RecursionError, ValueError):
        return False


def parse_json(file_name: str, text: str, schema: RowSchema) -> RawRows:
    """Parse `text` as JSON or JSON Lines. Reject an object that has different values for one key."""
    bracket_count = count_occurrences(text, "{") + count_occurrences(text, "[")
    check_row_count(file_name, bracket_count)
    check_cell_count(file_name, text, ",", min_cell_length=2)
    try:
        line_numbers, values = zip(*_iter_json_values(text), strict=True)
        rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        key_counts = [len(row) for row in rows if type(row) is dict]
        # Each level below a row needs a bracket, so flat rows are not traversed.
        if bracket_count - len(key_counts) >= _MAX_DEPTH and _exceeds_max_depth(values):
            raise RecursionError
        _check_duplicate_keys(file_name, text, sum(key_counts))
    except json.JSONDecodeError as error:
        location = f"{file_name}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{location}: {_describe_syntax_error(error)}. Write the file with json.dump.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{file_name}: the JSON is nested too deeply, or a number is too long.") from None
    if len(values) > 1:
        return RawRows(file_name, "line", line_numbers, list(values))
    return RawRows.from_rows(file_name, extract_json_rows(file_name, values[0], schema))


def extract_json_rows(file_name: str, value: Any, schema: RowSchema) -> list[Any]:
    """Return the rows of the decoded JSON `value`, in whichever supported layout it has."""
    if not isinstance(value, dict):
        return list(value)
    members = list(value.values())
    arrays = [member for member in members if isinstance(member, list)]
    are_all_objects = all(isinstance(member, dict) for member in members)

    # {"run_id": "...", "predictions": [row, ...]}
    tables = [array for array in arrays if array and isinstance(array[0], dict)]
    row_field = schema.required[-1] if "x-optional-id" in schema.schema else schema.id_field
    if len(tables) == 1 and not {schema.id_field, row_field}.isdisjoint(map(schema.resolve_field, tables[0][0])):
        shared_values = {key: member for key, member in value.items() if isinstance(member, str)}
        return [shared_values | row if isinstance(row, dict) else row for row in tables[0]]

    if any(schema.resolve_field(key) in schema.fields for key in value):
        if are_all_objects:  # {field: {index: cell}}, from DataFrame.to_json()
            indices = dict.fromkeys(index for column in members for index in column)
            if schema.is_matched_by_position(value):
                value = value | {INDEX_COLUMN: dict(zip(indices, indices, strict=True))}
            return [{key: column[index] for key, column in value.items() if index in column} for index in indices]
        if len(arrays) == len(members) and len(set(map(len, arrays))) == 1:  # {field: [cell, ...]}
            return [dict(zip(value, cells, strict=True)) for cells in zip(*members, strict=True)]
        return [value]

    if are_all_objects:
        outer, inner, leaf = schema.schema.get("x-nested", [None] * 3)
        # {query_id: {doc_id: score}}, as in pytrec_eval and BEIR
        if inner and inner not in map(schema.resolve_field, next(filter(None, members), ())):
            check_row_count(file_name, sum(map(len, members)))
            return [{outer: key, inner: name, leaf: cell} for key, row in value.items() for name, cell in row.items()]
        return [  # {id: row}
            row if schema.id_field in map(schema.resolve_field, row) else {schema.id_field: key, **row}
            for key, row in value.items()
        ]

    is_label = schema.fields[schema.required[-1]].get("x-label")
    value_type = str | int | float | None if is_label else str | None
    if len(schema.required) == 2 and all(isinstance(member, value_type) for member in members):  # {id: text}
        return [dict(zip(schema.required, pair, strict=True)) for pair in value.items()]
    if {"columns", "data"} <= value.keys() and len(arrays) == len(members):  # DataFrame.to_json(orient="split")
        schema.check_unique_columns(file_name, names := list(map(str, value["columns"])))
        rows = [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in value["data"]]
        for row, index in zip(rows, value.get("index", ()), strict=False):
            if isinstance(row, dict) and schema.is_matched_by_position(row):
                row[INDEX_COLUMN] = index
        return rows
    return arrays[0] if len(arrays) == 1 else [value]  # {"predictions": [text, ...]}


def _iter_json_values(text: str, object_pairs_hook: Any = None) -> Iterator[tuple[int, Any]]:
    """Yield the line number and the value of each top-level value of `text`."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=object_pairs_hook)
    line_number, start, end = 1, 0, 0
    while match := _NON_BLANK.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        value, end = decoder.raw_decode(text, start)
        yield line_number, value
        end += text.startswith(",", end)  # rows with commas and no brackets, as the 2022 paper prints them


def _exceeds_max_depth(values: Sequence[Any]) -> bool:
    for _ in range(_MAX_DEPTH + 2):
        values = gc.get_referents(*values)  # the members of all lists and dicts on one level, collected in C
    return bool(values)


def _describe_syntax_error(error: json.JSONDecodeError) -> str:
    remainder = error.doc[error.pos :].lstrip()
    if error.msg.startswith("Unterminated") or not remainder:
        return "the JSON is truncated"
    if "trailing comma" in error.msg or (remainder[0] in "]}" and error.doc[: error.pos].rstrip().endswith(",")):
        return "JSON allows no comma after the last entry"
    return f"invalid JSON at {format_value(remainder[:20])} ({error.msg})"


def _check_duplicate_keys(file_name: str, text: str, parsed_key_count: int) -> None:
    """Reject an object in `text` that has a key twice with different values: the parser retains only the last."""
    # Every key is followed by a colon. If the parsed rows account for all such colons, skip the slow second parse.
    if text.isascii() and parsed_key_count == count_occurrences(text, ":"):  # counting is slow in non-ASCII text
        return
    max_key_count = count_occurrences(text, '":') - len(_COLON_AFTER_ESCAPED_QUOTE.findall(text))
    excess_count = max_key_count + len(_COLON_AFTER_SPACED_KEY.findall(text)) - parsed_key_count
    if excess_count == 0 or excess_count == len(_COLON_AT_STRING_START.findall(text)):
        return

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        for key, value in pairs if len(members) < len(pairs) else []:
            if members[key] != value:
                raise InputError(
                    f"{file_name}: the object that starts with {': '.join(map(format_value, pairs[0]))} has the key "
                    f"{format_value(key)} twice, with {format_value(value)} and {format_value(members[key])}. Keep one."
                )
        return members

    for _ in _iter_json_values(text, build_object):
        pass
