"""Checks of a run without ids against its other columns, which may repeat the sources or hold ids by another name."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import INDEX_COLUMN, Records, normalize_field_name
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import normalize_nfc
from simpletext_bench.tasks.ids import has_id_like_name
from simpletext_bench.tasks.simplification.line_alignment import compute_alignment_similarity
from simpletext_bench.tasks.simplification.predictions import LineLayout

_SOURCE_COLUMN_NAME = re.compile(r"(?:source|src|complex|original|orig)(?:_(?:text|snt|sent|sentence))?")
_UNNAMED_COLUMN_NAME = re.compile(rf"|unnamed:_0|{re.escape(INDEX_COLUMN)}")  # a DataFrame's index
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_NUMBERED_ID = re.compile(r"(?:\D*|\S*[^\d.,\s-]-?)(\d{1,18})")  # "7" or "test-7", but not "0.7"
_MIN_SOURCE_SIMILARITY = 0.6  # Dice coefficient; admits another edition of a source, such as one with -LRB-
_MIN_DISTINCT_ID_PROPORTION = 0.8  # below 1, because a faulty run may repeat an id


def check_row_order(records: Records, layout: LineLayout, schema: RowSchema, sources: Records) -> None:
    """Raise `InputError` if a column of `records` shows that a row is not for the item of `layout` at its position."""
    source_keys = list(map(_to_comparison_key, layout.sources))
    source_columns = {
        name: column for name, column in records.ignored_columns.items() if _is_source_column(name, column, source_keys)
    }
    for name in source_columns:
        _check_source_column(records, name, layout, source_keys, schema.required[-1])

    source_fields = sources.columns if len(sources) == len(records) else {}
    for name in layout.ids[0]:
        _check_field_values(records, name, records[name], [row[name] for row in layout.ids])
    for name, column in records.ignored_columns.items():
        if (field := normalize_field_name(name)) in sources.further_fields and name not in source_columns:
            labels = [value if isinstance(value, str) else None for value in source_fields.get(field, ())]
            _check_field_values(records, name, column, labels)

    if len(set(source_keys)) == len(source_keys) and any(map(all, source_columns.values())):
        return  # The source texts identify every row.
    source_ids = [row[schema.id_field] for row in layout.ids]
    aligned_columns = [source_ids, *(list(map(_to_id_text, column)) for column in source_fields.values())]
    for name, column in records.ignored_columns.items():
        values = list(map(_to_id_text, column))
        if values not in aligned_columns and _is_misaligned_id_column(name, values, source_ids):
            index = next(index for index, value in enumerate(values) if value != source_ids[index])
            hint = (
                f"move it into a column `{schema.id_field}`"
                if _UNNAMED_COLUMN_NAME.fullmatch(normalize_field_name(name))
                else f'name it `{schema.id_field}` or pass `columns={{"{schema.id_field}": "HEADER"}}`'
            )
            raise InputError(
                f"{records.file_name}, {records.format_location(index)}: the rows must have `{schema.id_field}`, or "
                f"be in the order of the sources, but the column {format_value(name)} has "
                f"{format_value(values[index])} where the sources have the id {format_value(source_ids[index])}. "
                f"If that column has the ids, {hint}. Otherwise remove it."
            )


def _to_comparison_key(value: Any) -> str:
    """Return the case-folded letters and digits of a text, which tokenisation preserves. Other values give ""."""
    return _NON_ALPHANUMERIC.sub("", normalize_nfc(value).casefold()) if isinstance(value, str) else ""


def _to_id_text(value: Any) -> str:
    """Return `value` as an id is stored. A missing value, a boolean and a container give ""."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    return str(value).strip().removesuffix(".0")  # pandas converts integers beside a missing value to floats


def _is_source_column(name: str, column: Sequence[Any], source_keys: Sequence[str]) -> bool:
    """Return whether most of `column` are sources, or are distinct texts under a name such as `source`.

    Such a name may also head the origin of each text, which is a repeated label or a URL.
    """
    texts = [value for value in column if isinstance(value, str)]
    if _has_source_name(name) and 2 * len({text for text in texts if " " in text.strip()}) > len(set(source_keys)):
        return True
    known_keys = set(source_keys) - {""}
    return 2 * sum(_to_comparison_key(text) in known_keys for text in texts) > len(column)


def _has_source_name(name: str) -> bool:
    return bool(_SOURCE_COLUMN_NAME.fullmatch(normalize_field_name(name)))


def _check_source_column(
    records: Records, name: str, layout: LineLayout, source_keys: list[str], text_field: str
) -> None:
    """Raise `InputError` if the column `name` has the predictions, or a text other than its row's source.

    A column with an unknown name may have references that mostly equal the sources, so only another row's source
    contradicts it.
    """
    column = records.ignored_columns[name]
    keys = list(map(_to_comparison_key, column))
    differing_indices = [index for index, key in enumerate(keys) if key and key != source_keys[index]]
    indices_by_key = {key: index for index, key in enumerate(source_keys)}
    for index in differing_indices:
        if keys[index] in indices_by_key:
            raise InputError(
                f"{records.file_name}, {records.format_location(index)}: rows without ids must be in the order of the "
                f"sources, but {format_value(name)} has source {indices_by_key[keys[index]] + 1} instead of source "
                f"{index + 1}. Reorder the rows, or add ids."
            )
    if not _has_source_name(name):
        return
    rewritten_indices = [index for index in differing_indices if source_keys[index] not in keys[index]]  # not a prompt
    if rewritten_indices and list(map(_to_comparison_key, records[text_field])) == source_keys:
        raise InputError(
            f"{records.file_name}: the outputs and the sources are swapped. `{text_field}` has the source in every "
            f"row, and {format_value(name)} has other texts, as in {records.format_location(rewritten_indices[0])}."
        )
    for index in rewritten_indices:
        if compute_alignment_similarity([column[index]], [layout.sources[index]]) < _MIN_SOURCE_SIMILARITY:
            raise InputError(
                f"{records.file_name}, {records.format_location(index)}: {format_value(name)} must be source "
                f"{index + 1}, {format_value(layout.sources[index])}, got {format_value(column[index])}. Rows without "
                "ids are matched by position. Check that the run is for this collection, or add ids."
            )


def _check_field_values(records: Records, name: str, column: Sequence[Any], expected_values: Sequence[Any]) -> None:
    """Raise `InputError` if `column` differs from the sources' `expected_values` in a row where both have a value."""
    for index, (actual, expected) in enumerate(zip(column, expected_values, strict=False)):
        if None not in (actual, expected) and str(actual).strip().casefold() != str(expected).strip().casefold():
            raise InputError(
                f"{records.file_name}, {records.format_location(index)}: rows without ids must be in the order of the "
                f"sources, where {format_value(name)} is {format_value(expected)}, got {format_value(actual)}. "
                "Reorder the rows, or add ids."
            )


def _is_misaligned_id_column(name: str, values: Sequence[str], source_ids: Sequence[str]) -> bool:
    """Return whether `values`, which differ from `source_ids`, are ids or row numbers that imply another order."""
    distinct_values, known_ids, row_count = set(values) - {""}, set(source_ids), len(values)
    if len(distinct_values) < 2:
        return False
    known_values = [value for value in values if value in known_ids]
    has_source_ids = 2 * len(known_values) > row_count
    if len(distinct_values) < _MIN_DISTINCT_ID_PROPORTION * len(known_ids):  # small integers may be counts
        return has_source_ids and not all(map(str.isdigit, known_values))
    numbers = [int(match[1]) for value in values if (match := _NUMBERED_ID.fullmatch(value))]
    is_unnamed = bool(_UNNAMED_COLUMN_NAME.fullmatch(normalize_field_name(name)))
    if len(numbers) == row_count and all(first < second for first, second in pairwise(numbers)):
        is_row_number = numbers[0] in (0, 1) and numbers[-1] - numbers[0] == row_count - 1
        if distinct_values <= known_ids:  # the sources' own ids, but sorted
            return not (is_unnamed and is_row_number and numbers[0] == 0)
        return has_source_ids and not (is_unnamed or is_row_number)
    has_row_numbers = 2 * sum(number <= row_count for number in numbers) > row_count
    return has_source_ids or has_row_numbers or is_unnamed or has_id_like_name(name)
