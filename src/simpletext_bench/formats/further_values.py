"""The types of further fields, which no schema declares. A column gets the same values from every file format."""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from simpletext_bench.formats.values import create_value_parser, parse_list_literal

# No leading zero, as in a code, and no more integer digits than a float holds.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,3})?")
_BOOLEANS = {"true": True, "false": False}
_normalize_string = create_value_parser({"type": "string"})


def parse_further_column(raw_values: Sequence[Any], has_decimal_commas: bool = False) -> list[Any]:
    """Return `raw_values` as numbers, booleans, or lists and objects if all of them are, and otherwise as strings.

    Each value is first converted to the text of a CSV cell, so 1 equals "1". A blank value or NaN becomes None.
    """
    texts = list(map(format_cell, raw_values))
    distinct_texts = {text for text in texts if text}
    parsers: list[Callable[[str], Any]] = [
        lambda text: _parse_number(text.replace(",", ".") if has_decimal_commas else text),
        lambda text: _BOOLEANS[text.lower()],
        _parse_container,
    ]
    for parse in parsers:
        with suppress(KeyError, ValueError, RecursionError):
            values = {text: parse(text) for text in distinct_texts}
            if not _merges_decimals(values):
                return list(map(values.get, texts))
    return [text or None for text in texts]


def format_cell(value: Any) -> str:
    """Return `value` as the stripped text of a cell. Equal values of different types, such as 1 and 1.0, are equal."""
    if not isinstance(value, str):
        value = value.tolist() if hasattr(value, "tolist") else value
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        if isinstance(value, bool | list | tuple | dict):
            value = json.dumps(value, ensure_ascii=False, default=str)
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
    return str(_normalize_string(str(value))).strip()


def _parse_number(text: str) -> int | float:
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        raise ValueError(text)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _parse_container(text: str) -> Any:
    if isinstance(strings := parse_list_literal(text), list):
        return strings
    if not text.startswith(("[", "{")):
        raise ValueError(text)
    value = json.loads(text)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # raises ValueError unless it can be stored
    return value


def _merges_decimals(values: dict[str, Any]) -> bool:
    """Return whether two texts, such as the section numbers 1.1 and 1.10, would become one float."""
    floats = [value for value in values.values() if isinstance(value, float)]
    return len(set(floats)) < len(floats)
