"""Indexing rows by id, and the checks for duplicate and unknown ids that all tasks share."""

import re
from collections.abc import Container, Hashable, Sequence
from typing import Any

from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_count,
    format_examples,
    format_issues,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.records import Records, normalize_field_name
from simpletext_bench.tasks.spreadsheet_ids import get_merged_id_hints

_ID_LIKE_NAME = re.compile(r"(?:.*_)?(?:g?u{0,2}id|idx|key)")


def index_by_key[Key: Hashable](
    records: Records, keys: Sequence[Key], field: str, column: Sequence[Any] | None = None
) -> dict[Key, Any]:
    """Map each row's key to its value. Duplicate rows with equal values count once.

    Args:
        records: The rows.
        keys: One key per row: an id, or a tuple that starts with one.
        field: The field to index.
        column: One value per row, to index instead of `records[field]`. `field` then only labels the error.

    Raises:
        InputError: Two rows have the same key and different values.
    """
    column = records[field] if column is None else column
    values_by_key = dict(zip(keys, column, strict=True))
    if len(values_by_key) < len(keys):
        _check_duplicates_agree(records, keys, field, column)
    return values_by_key


def check_run_ids[Key: Hashable](
    run: Records, keys: Sequence[Key], source_keys: Container[Key], example_key: Key
) -> list[str]:
    """Return a warning if some of the run's `keys` are not in `source_keys`.

    Raises:
        InputError: None of `keys` is in `source_keys`. The message shows `example_key` as a valid one. Or
            `keys` are row numbers that start at 0 where the sources start at 1, or the reverse.
    """
    if keys and all(map(source_keys.__contains__, keys)):  # the common case, and faster than listing unknown keys
        return []
    unknown_rows = [row_index for row_index, key in enumerate(keys) if key not in source_keys]
    examples = format_examples(
        unknown_rows, formatter=lambda row_index: f"{format_key(keys[row_index])} in {run.format_location(row_index)}"
    )
    if len(unknown_rows) == len(keys):
        raise InputError(
            f"{run.file_name}: no id matches the sources. Expected ids such as {format_key(example_key)}, "
            f"got {examples}. Is the run for another split or phase?"
        )
    _check_numbering_base(run, keys, source_keys)
    return [f"Ignored {format_count(len(unknown_rows), 'row')} with ids outside the sources: {examples}."]


def check_reference_ids[Key: Hashable](records: Records, keys: Sequence[Key], sources: Container[Key]) -> None:
    """Raise `InputError` if any of the references' `keys` is not in `sources`, since no run could predict it."""
    issues = [
        ValidationIssue(records.format_location(row_index), "", format_key(key), "an id of the sources")
        for row_index, key in enumerate(keys)
        if key not in sources
    ]
    raise_for_issues(records.file_name, issues)


def format_key(key: Hashable) -> str:
    """Format an id, or a tuple of an id and its parts, for a message: `"CD001"/3`."""
    return "/".join(format_value(part) for part in _split_key(key) if part is not None)


def _check_numbering_base(run: Records, keys: Sequence[Hashable], source_keys: Container[Any]) -> None:
    """Raise `InputError` if `keys` are the sources' row numbers off by one, which would misalign every row."""
    ids = set(keys)
    for run_start, source_start in [(0, 1), (1, 0)]:
        source_end = source_start + len(ids)
        if (
            str(source_start - 1) not in source_keys
            and str(source_end) not in source_keys
            and all(str(number) in source_keys for number in range(source_start, source_end))
            and ids == set(map(str, range(run_start, run_start + len(ids))))
        ):
            raise InputError(
                f"{run.file_name}: the ids are numbered from {run_start}, but those of the sources from "
                f"{source_start}, so every row may be off by one. Copy the ids from the sources."
            )


def _check_duplicates_agree(records: Records, keys: Sequence[Hashable], field: str, column: Sequence[Any]) -> None:
    first_row_by_key: dict[Hashable, int] = {}
    expected = "the same in all rows with one id"
    issues, conflicting_ids = [], []
    for row_index, key in enumerate(keys):
        first_row = first_row_by_key.setdefault(key, row_index)
        if first_row != row_index and _normalize_value(column[first_row]) != _normalize_value(column[row_index]):
            actual = f"a second value for {format_key(key)} (after {records.format_location(first_row)})"
            issues.append(ValidationIssue(records.format_location(row_index), field, actual, expected))
            conflicting_ids.append(_split_key(key)[0])
    if issues:
        raise InputError(*format_issues(records.file_name, issues), *get_merged_id_hints(conflicting_ids))


def _normalize_value(value: object) -> object:
    """Return `value` in a form for comparison, in which None equals "" and differences in white space vanish."""
    return (value or "").split() if isinstance(value, str | None) else value


def _split_key(key: Hashable) -> tuple[object, ...]:
    return key if isinstance(key, tuple) else (key,)


def has_id_like_name(column_name: str) -> bool:
    """Return whether `column_name` suggests ids, as `text_id`, `uuid` and `idx` do."""
    return bool(_ID_LIKE_NAME.fullmatch(normalize_field_name(column_name)))
