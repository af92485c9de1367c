"""Detection of ids that a spreadsheet converted to numbers or dates, so that they name another item or none."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal

from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats.records import Records

_FIX_HINT = "Create the file again, and open or import the id column as text."
_CORRUPTION_HINT = f"A spreadsheet changes ids that look like numbers or dates. {_FIX_HINT}"

_NUMBER_PATTERN = re.compile(r"[0-9]{1,40}(?:[.,][0-9]{1,40})?(?:[eE][+-]?[0-9]{1,3})?")
_ZERO_PADDED_PATTERN = re.compile(r"0[0-9][0-9.]*|[0-9]+\.[0-9]+0")  # 007 and 12.10, whose zeros a spreadsheet drops
_ROUNDED_NUMBER_PATTERN = re.compile(r"\d[.,]\d+E\+\d\d")  # how a spreadsheet displays a long number
_DATE_LIKE_ID_PATTERN = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,4}")
_SAVED_DATE_PATTERN = re.compile(
    r"[0-9]{1,2}(?:-|\. ?)[^\W\d_]{3}|[^\W\d_]{3}[- ][0-9]{2}"  # 2-Jan and Dec-10
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T]00:00:00)?|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{4}"
)
# Matches each line that is an id which a spreadsheet may change.
_CORRUPTIBLE_ID_PATTERN = re.compile(
    r"^(?:0[0-9.]+|[0-9]+[.,][0-9]*0|[0-9.]{12,}|[0-9.]+[eE][+-]?[0-9]+|[0-9]{1,4}[-/.][0-9]{1,4})$", re.M
)
_WORD_PATTERN = re.compile(r"\w+")

_MIN_ROUNDED_LENGTH = 12  # characters from which a spreadsheet displays a number in scientific notation
_STORED_DIGIT_COUNT = 15  # significant digits in a cell
_DISPLAYED_DIGIT_COUNTS = (3, 6)  # as in 1.23E+17 and 1.23457E+17


def check_spreadsheet_id_corruption(
    records: Records, id_field: str, text_fields: list[str], sources: Mapping[str, str]
) -> None:
    """Raise `InputError` if a spreadsheet changed a source id in `records`, for example from 12.10 to 12.1.

    If the changed id equals another source's id, the row's `text_fields` decide which of the two texts in `sources`
    the row belongs to. Without `text_fields`, a delimited file is ambiguous and is rejected.
    """
    actual_ids = set(records[id_field]) - {None}
    missing_ids = sorted(sources.keys() - actual_ids)
    if not missing_ids or _has_intact_corruptible_id(actual_ids):
        return
    originals_by_id = _match_numbers(actual_ids, missing_ids, _compute_stored_values)
    if unknown_ids := actual_ids - sources.keys():
        originals_by_id |= _match_numbers(unknown_ids, missing_ids, _compute_displayed_values)
        originals_by_id |= _match_dates(unknown_ids, missing_ids)
    if not originals_by_id:
        return
    is_ambiguous = records.is_delimited and not text_fields
    changes = []
    for row_index, actual_id in enumerate(records[id_field]):
        for original_id in originals_by_id.get(actual_id, []):
            text = " ".join(str(records[field][row_index] or "") for field in text_fields)
            if (
                actual_id not in sources
                or is_ambiguous
                or _matches_source_better(text, sources[original_id], other_source=sources[actual_id])
            ):
                location = records.format_location(row_index)
                changes.append(f"{format_value(actual_id)} instead of {format_value(original_id)} in {location}")
                break
    if changes:
        json_hint = " If the ids are correct, save the file as JSON." if is_ambiguous else ""
        raise InputError(
            f"{records.file_name}: `{id_field}` must be spelled as in the sources, got {format_examples(changes)}. "
            f"{_CORRUPTION_HINT}{json_hint}"
        )


def check_unknown_id_corruption(
    records: Records, id_field: str, known_ids: Collection[str], table_name: str, other_ids: Container[str] = ()
) -> None:
    """Raise `InputError` for an id outside `known_ids` and `other_ids` that is a known id as a spreadsheet saves it.

    `table_name` names the origin of `known_ids` in the message.
    """
    joined_ids = "\n" + "\n".join(known_ids)
    max_length = max(map(len, known_ids), default=0)
    # Substring tests rule out most corpora much faster than the regular expression.
    may_be_corruptible = max_length >= _MIN_ROUNDED_LENGTH or any(map(joined_ids.__contains__, ("\n0", *".,-/eE")))
    if not may_be_corruptible or not (corruptible_ids := _CORRUPTIBLE_ID_PATTERN.findall(joined_ids)):
        return
    actual_ids = set(records[id_field])
    unknown_ids = {item_id for item_id in actual_ids if item_id not in known_ids and item_id not in other_ids}
    if not unknown_ids or _has_intact_corruptible_id(actual_ids):
        return
    missing_ids = sorted(set(corruptible_ids) - actual_ids)
    originals_by_id = _match_numbers(unknown_ids, missing_ids, _compute_stored_values)
    originals_by_id |= _match_dates(unknown_ids, missing_ids)
    if not originals_by_id:
        return
    for row_index, actual_id in enumerate(records[id_field]):
        if original_ids := originals_by_id.get(actual_id):
            raise InputError(
                f"{records.file_name}, {records.format_location(row_index)}: `{id_field}` is "
                f"{format_value(actual_id)}, but that id is spelled {format_value(original_ids[0])} in the "
                f"{table_name}. {_CORRUPTION_HINT}"
            )


def check_rounded_ids(records: Records, id_field: str) -> None:
    """Raise `InputError` if `id_field` has a number that a spreadsheet rounded, such as 1.23E+17."""
    ids = records[id_field]
    if "E+" not in "".join(ids):
        return
    examples = [
        f"{format_value(item_id)} in {records.format_location(row_index)}"
        for row_index, item_id in enumerate(ids)
        if _ROUNDED_NUMBER_PATTERN.fullmatch(item_id)
    ]
    if examples:
        raise InputError(
            f"{records.file_name}: `{id_field}` must be the id in full, got {format_examples(examples)}. "
            "A spreadsheet rounds long numbers, so open or import that column as text."
        )


def get_merged_id_hints(duplicate_ids: Iterable[object]) -> list[str]:
    """Return a hint if any of `duplicate_ids` is a decimal, which a spreadsheet may have merged with another id."""
    has_decimal_id = any(
        isinstance(item_id, str) and _NUMBER_PATTERN.fullmatch(item_id) and not item_id.isdigit()
        for item_id in duplicate_ids
    )
    if not has_decimal_id:
        return []
    return [f"A spreadsheet merges ids such as 12.1 and 12.10. If one saved this file: {_FIX_HINT}"]


def _has_intact_corruptible_id(ids: Iterable[str]) -> bool:
    """Return whether `ids` has one that a spreadsheet would have changed, which shows that none saved the file."""
    return any(
        _ZERO_PADDED_PATTERN.fullmatch(numeric_id)
        or _parse_number(numeric_id) not in _compute_stored_values(numeric_id)
        for numeric_id in filter(_NUMBER_PATTERN.fullmatch, ids)
    )


def _match_numbers(
    actual_ids: set[str], missing_ids: list[str], compute_saved_values: Callable[[str], set[Decimal]]
) -> dict[str, list[str]]:
    """Map each of `actual_ids` to the `missing_ids` that a spreadsheet would save as the same number."""
    missing_ids_by_value: defaultdict[Decimal, list[str]] = defaultdict(list)
    for missing_id in filter(_NUMBER_PATTERN.fullmatch, missing_ids):
        for value in compute_saved_values(missing_id):
            missing_ids_by_value[value].append(missing_id)
    if not missing_ids_by_value:
        return {}
    return {
        actual_id: missing_ids_by_value[value]
        for actual_id in filter(_NUMBER_PATTERN.fullmatch, actual_ids)
        if (value := _parse_number(actual_id)) in missing_ids_by_value
    }


def _parse_number(numeric_id: str) -> Decimal:
    """Parse `numeric_id` exactly. A float would round the long ids that this module has to distinguish."""
    return Decimal(numeric_id.replace(",", "."))


def _compute_stored_values(numeric_id: str) -> set[Decimal]:
    """Return the values that a spreadsheet or pandas may store for `numeric_id`."""
    value = _parse_number(numeric_id)
    if len(numeric_id) <= _STORED_DIGIT_COUNT:
        return {value}
    rounded_values = [Context(_STORED_DIGIT_COUNT, rounding).plus(value) for rounding in (ROUND_HALF_UP, ROUND_DOWN)]
    return {*rounded_values, Decimal(float(value)), Decimal(repr(float(value)))}


def _compute_displayed_values(numeric_id: str) -> set[Decimal]:
    """Return the rounded values that a spreadsheet may display for `numeric_id`, and therefore write to CSV."""
    if len(numeric_id) < _MIN_ROUNDED_LENGTH:
        return set()
    value = _parse_number(numeric_id)
    return {Context(digit_count, ROUND_HALF_UP).plus(value) for digit_count in _DISPLAYED_DIGIT_COUNTS}


def _match_dates(unknown_ids: set[str], missing_ids: list[str]) -> dict[str, list[str]]:
    """Map each date among `unknown_ids` to the date-like `missing_ids` that have an integer in common with it."""
    dates = list(filter(_SAVED_DATE_PATTERN.fullmatch, unknown_ids))
    if not dates:
        return {}
    integers_by_id = {
        missing_id: _extract_integers(missing_id) for missing_id in filter(_DATE_LIKE_ID_PATTERN.fullmatch, missing_ids)
    }
    return {
        date: [missing_id for missing_id, integers in integers_by_id.items() if integers & _extract_integers(date)]
        for date in dates
    }


def _extract_integers(text: str) -> set[int]:
    return set(map(int, re.findall(r"[0-9]+", text)))


def _matches_source_better(text: str, source: str, other_source: str) -> bool:
    """Return whether `source` contains clearly more of the words of `text` than `other_source` does."""
    words = _extract_words(text)
    match_count = len(words & _extract_words(source))
    other_match_count = len(words & _extract_words(other_source))
    if match_count == len(words):
        return match_count > other_match_count
    return match_count >= len(words) / 2 and match_count >= 2 * other_match_count


def _extract_words(text: str) -> set[str]:
    return set(_WORD_PATTERN.findall(text.casefold()))
