"""The parser of one paper's file in the 2024 layout: `unanswerable`, or a list of results in Python or JSON syntax.

Language models write these files, and often stop in mid-list. So each complete object is read on its own, by a regular
expression, which also means that no file is evaluated.
"""

import re
import warnings
from typing import NamedTuple

from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row, normalize_field_name
from simpletext_bench.formats.values import parse_list_literal
from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS

NO_RESULTS_KEYWORD = "unanswerable"
_MAX_DEPTH = 100
_STRING = r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
_MEMBER = re.compile(rf"""({_STRING})\s*+:\s*+({_STRING}|[^\s,:'"{{}}\[\]()]++)""")
# The bound on the number of members keeps the search linear in the length of the file.
_FLAT_OBJECT = re.compile(rf"\{{\s*+(?:{_MEMBER.pattern}\s*+(?:,\s*+|(?=\}}))){{1,32}}+\}}")
_NO_RESULTS = re.compile(rf"""[\s\["'`]*+(?:{NO_RESULTS_KEYWORD}\.?)?[\s\]"'`]*+""", re.IGNORECASE)
_WRAPPER_SYNTAX = re.compile(r"""(["'])leaderboard\1\s*+:|```(?:json|python)?|[\s,]++""", re.IGNORECASE)
_NULL_LITERALS = ("None", "null", "nan", "NaN")


class PaperFile(NamedTuple):
    rows: list[Row]
    is_malformed: bool  # whether the file has anything besides these rows, or is truncated


def parse_paper_file(name: str, text: str) -> PaperFile:
    """Return the results in `text`, with their values as text. Raise `InputError` if it is nested too deeply."""
    rows = []

    def extract_row(match: re.Match[str]) -> str:
        if (row := _parse_object(match[0])) is None:
            return "?"
        rows.append(row)
        return ""

    with warnings.catch_warnings(action="ignore"):  # Python warns of the unknown escape in '91.5 \pm 0.3'
        remainder = _WRAPPER_SYNTAX.sub("", _FLAT_OBJECT.sub(extract_row, text))
    brackets = re.sub(r"[^\[\]{}]++", "", remainder).replace("{", "[").replace("}", "]")
    if "[" * _MAX_DEPTH in brackets:
        raise InputError(f"{name}: the lists are nested too deeply. Expected one list of results.")
    is_complete = len(brackets) == len(remainder) == 2 * brackets.count("[")
    return PaperFile(rows, not (is_complete or (not rows and _NO_RESULTS.fullmatch(text) and brackets in ("", "[]"))))


def _parse_object(text: str) -> Row | None:
    """Return the members of the flat object `text`, or None if it has no element or has two values for one key."""
    row: Row = {}
    for raw_key, raw_value in _MEMBER.findall(text):
        value = _parse_literal(raw_value)
        if row.setdefault(normalize_field_name(raw_key[1:-1]), value) != value:
            return None
    return None if row.keys().isdisjoint(TUPLE_ELEMENTS) else row


def _parse_literal(literal: str) -> str | None:
    if literal[0] not in "'\"":
        return None if literal in _NULL_LITERALS else literal
    values = parse_list_literal(f"[{literal}]") if "\\" in literal else None
    return str(values[0]) if isinstance(values, list) else literal[1:-1]
