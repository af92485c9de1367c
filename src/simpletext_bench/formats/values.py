"""Coercion of raw values to the type of their field.

A value is converted only if its meaning is unambiguous. Any other is returned as it is, for the schema to reject.
"""

import ast
import json
import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from simpletext_bench.formats.schema import Schema, get_schema_types
from simpletext_bench.formats.text import normalize_nfc
from simpletext_bench.scalars import parse_boolean, parse_decimal

_VISIBLE_ASCII = bytes(range(ord("!"), ord("~") + 1))
_INTEGER = re.compile(r"(-?[0-9]{1,18})(?:[.,]0+)?(?:[eE]\+?0+)?")  # numpy writes 2 as 2.000e+00
_FLOAT_ID = re.compile(r"([0-9]+)[.,]0")  # a numeric id that a spreadsheet or pandas converted to a float
_STRING_LITERAL = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+" """, re.VERBOSE)
_LIST_LITERAL = re.compile(rf"\s*+\[\s*+(?:(?:{_STRING_LITERAL.pattern})\s*+,?\s*+)*+\]\s*+", re.VERBOSE)


@dataclass(frozen=True)
class NonJsonValue:
    """Marks an invalid value that must not reach the schema validator, which would treat NaN as null."""

    value: Any


def create_value_parser(field_schema: Schema) -> Callable[[Any], Any]:
    """Return a function that coerces one raw value to the type in `field_schema`."""
    types = set(get_schema_types(field_schema))
    if "array" in types:
        return partial(_coerce_list, allows_string="string" in types)
    coercers = [  # in order of precedence
        ({"boolean"}, _coerce_boolean),
        ({"string", "integer"}, _coerce_id),
        ({"string", "number"}, _coerce_term),
        ({"integer"}, _coerce_integer),
        ({"number"}, _coerce_number),
    ]
    coerce = next((coercer for required_types, coercer in coercers if required_types <= types), _normalize_scalar)
    coerce = coerce_label if field_schema.get("x-label") else coerce
    empty_value = "" if "string" in types and "integer" not in types else None

    def parse_value(value: Any) -> Any:
        if type(value) is str or type(value := _convert_sequence(value)) is not list:
            return coerce(value)
        if len(value) <= 1:
            return coerce(value[0] if value else empty_value)
        if field_schema.get("x-sentences") and all(isinstance(entry, str) for entry in value):
            return coerce(" ".join(value))
        return NonJsonValue(value)

    return parse_value


def parse_string_column(field_schema: Schema, texts: list[Any]) -> list[Any]:
    """Apply `create_value_parser(field_schema)` to `texts`, several times faster where most need no change."""
    parse_value, types = create_value_parser(field_schema), set(get_schema_types(field_schema))
    with suppress(TypeError):  # a value is not a string
        if types == {"string"}:
            return [text if str.isascii(text) else parse_value(text) for text in texts]
        if types == {"string", "integer"} and _are_normalized_ids(texts):
            return texts
    return list(map(parse_value, texts))


def coerce_label(value: Any) -> Any:
    """Return a class label as a string, even if a program wrote it as a number or a boolean, and a blank as None."""
    value = _normalize_scalar(value)
    return json.dumps(value) if isinstance(value, bool) else _coerce_id(_coerce_term(value))


def parse_list_literal(value: Any) -> Any:
    """Return the list of strings that `value` spells in Python, numpy or JSON syntax, or else `value`."""
    if isinstance(value, str) and "[" in value and _LIST_LITERAL.fullmatch(value):
        with suppress(SyntaxError, ValueError):
            return list(map(_parse_string_literal, _STRING_LITERAL.findall(value)))
    return value


def _parse_string_literal(literal: str) -> Any:
    try:
        return json.loads(literal)
    except ValueError:
        return ast.literal_eval(literal)


def _are_normalized_ids(texts: list[str]) -> bool:
    """Return whether `_coerce_id` would leave all `texts` unchanged."""
    joined = "|".join(texts) + "|"
    if not joined.isascii() or joined.encode().translate(None, _VISIBLE_ASCII) or not all(texts):
        return False
    # Searching for one character first is faster.
    return not any(suffix[0] in joined and suffix in joined for suffix in (".0|", ",0|"))


def _convert_sequence(value: Any) -> Any:
    """Return a tuple or a one-dimensional array as a list, and any other value unchanged."""
    return value.tolist() if getattr(value, "ndim", None) == 1 else list(value) if isinstance(value, tuple) else value


def _normalize_scalar(value: Any) -> Any:
    """Return `value` as a built-in JSON scalar, with strings in NFC, or else as a `NonJsonValue`."""
    if isinstance(value, str):
        if value.isascii():
            return str(value)
        # JSON can encode half of a surrogate pair, as in truncated model output, but UTF-8 cannot.
        text = value if value.isprintable() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return normalize_nfc(str(text))
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    is_numpy_scalar = hasattr(value, "item") and getattr(value, "ndim", None) == 0
    return _normalize_scalar(value.item()) if is_numpy_scalar else NonJsonValue(value)


def _coerce_list(value: Any, allows_string: bool) -> Any:
    """Return a list or a list literal as a list. A single string becomes a list unless `allows_string`."""
    value = _convert_sequence(parse_list_literal(value))
    if not isinstance(value, list):
        return [_normalize_scalar(value)] if isinstance(value, str) and not allows_string else _normalize_scalar(value)
    with suppress(TypeError):  # an entry is not a string
        if all(map(str.isascii, value)):
            return value
    entries = list(map(_normalize_scalar, value))
    return NonJsonValue(value) if NonJsonValue in map(type, entries) else entries


def _coerce_term(value: Any) -> Any:
    """Return a term such as 2019 or 1.5 as a string, even if a program wrote it as a number."""
    value = _normalize_scalar(value)
    return str(_coerce_integer(value)) if type(value) in (int, float) else value


def _coerce_boolean(value: Any) -> Any:
    value = _coerce_integer(value)
    boolean = parse_boolean(str(value)) if type(value) in (str, int) else None
    return value if boolean is None else boolean


def _coerce_integer(value: Any) -> Any:
    value = _normalize_scalar(value)
    if isinstance(value, str):
        match = _INTEGER.fullmatch(value.strip())
        return int(match[1]) if match else value.strip() or None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _coerce_number(value: Any) -> Any:
    value = _normalize_scalar(value)
    if isinstance(value, str):
        number = parse_decimal(value)
        return (value.strip() or None) if number is None else _normalize_scalar(number)
    return NonJsonValue(value) if type(value) is int and abs(value) > sys.float_info.max else value


def _coerce_id(value: Any) -> Any:
    """Return an id as a string, so that 12, 12.0 and "12" are equal and "007" keeps its zeros."""
    if not isinstance(value, str):
        number = _coerce_integer(value)
        return str(number) if type(number) is int else number
    text = _normalize_scalar(value).strip()
    return (match[1] if (match := _FLOAT_ID.fullmatch(text)) else text) or None
