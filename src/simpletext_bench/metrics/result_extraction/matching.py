"""The comparison of a paper's predicted results with its reference results, with scores compared as numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.assignment import solve_assignment
from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS, ResultTuple, is_missing_value
from simpletext_bench.scalars import parse_decimal
from simpletext_bench.text.terms import normalize_term

type ValueKey = str | tuple[float, bool]  # a normalised text, or a number and whether it has a percent sign

MIN_PARTIAL_SIMILARITY = 80
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")  # with thousands separators
_FIRST_NUMBER = re.compile(r"(?<![\w.])[-\N{MINUS SIGN}]?[0-9]*[.,]?[0-9]+(?: ?\\?%)?")
_CACHE_SIZE = 2**14


class TupleOutcomes(NamedTuple):
    """A paper's results, divided by a maximum matching of whole tuples."""

    matched: list[ResultTuple]  # predictions
    missed: list[ResultTuple]  # references
    spurious: list[ResultTuple]  # predictions


def match_tuples(references: Sequence[ResultTuple], predictions: Sequence[ResultTuple]) -> TupleOutcomes:
    """Match as many `predictions` as possible with one of `references` each, in all of `TUPLE_ELEMENTS`."""
    is_equal = np.all([compare_exactly(element, references, predictions) for element in TUPLE_ELEMENTS], axis=0)
    rows, columns = find_maximum_matching(is_equal)
    matched_rows, matched_columns = set(rows.tolist()), set(columns.tolist())
    return TupleOutcomes(
        [result for index, result in enumerate(predictions) if index in matched_columns],
        [result for index, result in enumerate(references) if index not in matched_rows],
        [result for index, result in enumerate(predictions) if index not in matched_columns],
    )


def find_maximum_matching(is_equal: Array) -> tuple[Array, Array]:
    """Return the rows and columns of as many true cells of `is_equal` as possible, with none of either twice.

    A greedy matching would not do: "20.4%" equals both "20.4" and "0.204", which differ from each other.
    """
    rows, columns = solve_assignment(is_equal)
    is_match = is_equal[rows, columns]
    return rows[is_match], columns[is_match]


def compare_exactly(element: str, references: Sequence[ResultTuple], predictions: Sequence[ResultTuple]) -> Array:
    """Return whether `element` is equal, as a `[reference, prediction]` matrix. Two missing values are equal."""
    get_keys = parse_score if element == "score" else _get_name_keys
    return _compare_keys(get_keys, _get_values(references, element), _get_values(predictions, element))


def compare_partially(element: str, references: Sequence[ResultTuple], predictions: Sequence[ResultTuple]) -> Array:
    """Return whether `element` is similar, as a `[reference, prediction]` matrix."""
    from rapidfuzz import fuzz, process

    values = _get_values(references, element), _get_values(predictions, element)
    if element == "score":
        return _compare_keys(_parse_first_number, *values)
    expected, actual = (list(map(normalize_name, names)) for names in values)
    is_similar: Array = process.cdist(expected, actual, scorer=fuzz.ratio, score_cutoff=MIN_PARTIAL_SIMILARITY) > 0
    return is_similar


@lru_cache(_CACHE_SIZE)
def normalize_name(text: str) -> str:
    return "" if is_missing_value(text) else normalize_term(text)


@lru_cache(_CACHE_SIZE)
def parse_score(text: str) -> tuple[ValueKey, ...]:
    """Return the readings of the score `text`: one number, two for a form such as "1,234", or else the text itself."""
    compact_text = "".join(normalize_name(text).split()).replace("\\%", "%")
    digits = compact_text.removesuffix("%")
    numbers = [parse_decimal(digits), float(digits.replace(",", "")) if _GROUPED_NUMBER.fullmatch(digits) else None]
    has_percent_sign = digits != compact_text
    keys = [(_round(number), has_percent_sign) for number in numbers if number is not None and math.isfinite(number)]
    return tuple(keys) or (compact_text,)


def _get_values(results: Sequence[ResultTuple], element: str) -> list[str]:
    return [getattr(result, element) for result in results]


def _get_name_keys(text: str) -> tuple[ValueKey, ...]:
    return (normalize_name(text),)


def _parse_first_number(text: str) -> tuple[ValueKey, ...]:
    """Return the readings of `text` if it is a number, or else those of its first number, as in "0.81 ± 0.02"."""
    keys = parse_score(text)
    return parse_score(match[0]) if isinstance(keys[0], str) and (match := _FIRST_NUMBER.search(text)) else keys


def _compare_keys(get_keys: Callable[[str], Sequence[ValueKey]], expected: list[str], actual: list[str]) -> Array:
    rows_by_key: defaultdict[ValueKey, list[int]] = defaultdict(list)
    for row, text in enumerate(expected):
        for key in get_keys(text):
            for equal_key in _list_equal_keys(key):
                rows_by_key[equal_key].append(row)
    columns_by_key: defaultdict[ValueKey, list[int]] = defaultdict(list)
    for column, text in enumerate(actual):
        for key in get_keys(text):
            columns_by_key[key].append(column)
    is_equal = np.zeros((len(expected), len(actual)), dtype=bool)
    for key in rows_by_key.keys() & columns_by_key.keys():
        is_equal[np.array(rows_by_key[key])[:, None], columns_by_key[key]] = True
    return is_equal


def _list_equal_keys(key: ValueKey) -> list[ValueKey]:
    """Return the keys that match `key`. If only one of two numbers has a percent sign, it is tried both ways."""
    if isinstance(key, str):
        return [key]
    number, has_percent_sign = key
    rescaled = _round(number / 100 if has_percent_sign else number * 100)
    return [key, (number, not has_percent_sign), (rescaled, not has_percent_sign)]


def _round(number: float) -> float:
    """Round to the 15 significant digits that a spreadsheet stores. This removes the error of a division by 100."""
    return float(f"{number:.15g}")
