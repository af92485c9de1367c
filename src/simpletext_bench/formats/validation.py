"""Validation of raw rows against their schema. Rows are transposed first, and each column is checked as a whole."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, repeat
from typing import Any

from simpletext_bench.errors import InputError, ValidationIssue, format_examples, format_value, raise_for_issues
from simpletext_bench.formats.further_values import parse_further_column
from simpletext_bench.formats.records import RawRows, Records, normalize_field_name
from simpletext_bench.formats.schema import (
    MissingFieldsError,
    RowSchema,
    Schema,
    create_validator,
    describe_type,
    get_schema_types,
    iter_schema_issues,
)
from simpletext_bench.formats.values import NonJsonValue, create_value_parser, parse_list_literal, parse_string_column
from simpletext_bench.formats.wrappers import LIST_WRAPPER, QUOTE_WRAPPER, find_wrapper

_MAX_ISSUES_PER_FIELD = 10_000  # more would only delay the rejection
_BATCH_SIZE = 500  # rows that fit in the CPU cache while each column is extracted from them

type _Columns = dict[Any, list[Any]]  # by column name, which need not be a string in a DataFrame


class _ConversionCache(dict[Any, Any]):
    """A memo of `convert`, whose hits run entirely in C."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self._convert = convert

    def __missing__(self, raw_value: Any) -> Any:
        return self.setdefault(raw_value, self._convert(raw_value))


def validate_records(table: RawRows, schema: RowSchema) -> Records:
    """Return the non-empty rows of `table`, with the fields of `schema` coerced to their types.

    Raises:
        InputError: Values are invalid. There is one message for each violated constraint.
        MissingFieldsError: No row has one of the required fields.
    """
    table = drop_empty_rows(table)
    names_by_field = _group_column_names(table, schema)
    retained_fields = [field for field in names_by_field if field in schema.fields or "x-keep-ignored" in schema.schema]
    raw_columns = _transpose_rows(table.rows, [name for field in retained_fields for name in names_by_field[field]])
    ignored_names = [str(names[0]) for field, names in names_by_field.items() if field not in schema.fields]
    columns: dict[str, list[Any]] = {}
    issues: list[ValidationIssue] = []
    for field, field_schema in schema.fields.items():
        if field in schema.further_fields and field not in names_by_field:
            continue
        alias_columns = {name: raw_columns.pop(name) for name in names_by_field.setdefault(field, [])}
        for name in _find_unrelated_columns(field, alias_columns, schema):
            ignored_names.append(str(name))
            del alias_columns[name]
        raw_values, conflicts = _merge_columns(table, field, list(alias_columns.values()))
        if field in schema.further_fields:
            column, is_valid = parse_further_column(raw_values, table.has_decimal_commas), True
        else:
            column, is_valid = _parse_column(_unwrap_column(table, field, raw_values, schema), field_schema)
        invalid_values = () if is_valid else _iter_invalid_values(table, field, column, field_schema)
        missing_values = _iter_missing_values(table, field, column, names_by_field[field], schema)
        columns[field] = column
        issues += [*conflicts, *islice(invalid_values, _MAX_ISSUES_PER_FIELD)]
        issues += islice(missing_values, _MAX_ISSUES_PER_FIELD)
    raise_for_issues(table.file_name, issues)
    mapped_fields = columns if schema.field_mapping else ()
    mapped_names = [normalize_field_name([*names_by_field[field], field][0]) for field in mapped_fields]
    ignored_columns = {str(name): column for name, column in raw_columns.items()}
    location = (table.file_name, table.position_unit, table.positions)
    further_fields = tuple(field for field in schema.further_fields if field in columns)
    return Records(
        *location,
        columns,
        ignored_names,
        mapped_names,
        ignored_columns,
        further_fields,
        is_delimited=table.is_delimited,
    )


def drop_empty_rows(table: RawRows) -> RawRows:
    """Return `table` without the rows whose cells are all blank."""
    with suppress(TypeError, LookupError, StopIteration):  # fast path: every row has a text in the first column
        first_cells: Iterator[Any] = map(dict.get, table.rows, repeat(next(iter(table.rows[0]))))
        if all(map(str.strip, first_cells)):
            return table
    indices = [index for index, row in enumerate(table.rows) if not _is_empty_row(row)]
    if len(indices) == len(table):
        return table
    positions = [table.positions[index] for index in indices]
    return replace(table, positions=positions, rows=[table.rows[index] for index in indices])


def _is_empty_row(row: Any) -> bool:
    cells = row.values() if isinstance(row, dict) else [False]
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def _group_column_names(table: RawRows, schema: RowSchema) -> dict[str, list[Any]]:
    """Return the column names of `table` by field. Raise a single error if it is not a table of the required fields."""
    expected = f"rows with the fields {' and '.join(schema.required)}"
    if not table.rows:
        raise InputError(f"{table.file_name}: expected {expected}, got no rows.")
    if not all(map(isinstance, table.rows, repeat(dict))):
        issues = (
            ValidationIssue(table.format_location(index), "", format_value(row), expected)
            for index, row in enumerate(table.rows)
            if not isinstance(row, dict)
        )
        raise_for_issues(table.file_name, islice(issues, _MAX_ISSUES_PER_FIELD))
    names_by_field = schema.group_columns_by_field(sorted(set().union(*table.rows), key=str))
    missing_fields = [field for field in schema.required if field not in names_by_field]
    if not all(_is_optional_in_row(field, row, schema) for field in missing_fields for row in table.rows):
        required = " and ".join(f"`{field}`" for field in missing_fields)
        actual = format_examples([names[0] for names in names_by_field.values()], 12, format_value)
        raise MissingFieldsError(
            f"{table.file_name}: the rows must have {required}, got only the fields {actual}.",
            lambda other_schema: set(map(other_schema.resolve_field, names_by_field)) >= set(other_schema.required),
        )
    return names_by_field


def _transpose_rows(rows: list[Any], column_names: list[Any]) -> _Columns:
    columns: _Columns = {name: [] for name in column_names}
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = rows[start : start + _BATCH_SIZE]
        for name, column in columns.items():
            column += map(dict.get, batch, repeat(name))
    return columns


def _find_unrelated_columns(field: str, columns: _Columns, schema: RowSchema) -> list[Any]:
    """Return the names of the `columns` that match the `x-names` of `field` but hold other data, such as `A1_reason`.

    Such a column has values in the same rows as the field's primary column, or is a label without any boolean.
    """
    field_schema = schema.fields[field]
    if "x-names" not in field_schema:
        return []
    field_name, names = normalize_field_name(field), {name: normalize_field_name(name) for name in columns}
    if is_label := get_schema_types(field_schema) == ["boolean"]:  # a label's name may be abbreviated, as in "A1"
        label = re.sub(r"[\W_]", "", field_name)
        primary_names = [name for name in names.values() if label.startswith(re.sub(r"[\W_]", "", name))]
    else:  # `x-names` is in order of precedence: PyTerrier's `docid` beside `docno` is an internal index
        primary_names = [name for name in [field_name, *field_schema["x-names"].split("|")] if name in names.values()]
        del primary_names[1:]
    primary_keys = [key for key, name in names.items() if name in (*primary_names, schema.field_mapping.get(field))]

    def is_unrelated(key: Any) -> bool:
        if is_label and bool not in map(type, map(create_value_parser(field_schema), columns[key])):
            return True
        if ". " in str(key) and not names[key].startswith(field_name):  # "A1. Nonsense" is the label, reworded
            return False
        return any(
            None not in pair for other in primary_keys for pair in zip(columns[other], columns[key], strict=True)
        )

    return [key for key in columns if key not in primary_keys and is_unrelated(key)]


def _merge_columns(table: RawRows, field: str, columns: list[list[Any]]) -> tuple[list[Any], list[ValidationIssue]]:
    """Merge the `columns` that spell the name of `field` differently. Also return the rows in which they conflict."""
    merged, *other_columns = columns or [[None] * len(table)]
    conflicts = []
    for column in other_columns:
        for index, value in enumerate(column):
            if merged[index] is None:
                merged[index] = value
            elif value is not None and value != merged[index]:
                actual = "different values under two spellings of its name"
                conflicts.append(ValidationIssue(table.format_location(index), field, actual, "given once"))
    return merged, conflicts


def _unwrap_column(table: RawRows, field: str, values: list[Any], schema: RowSchema) -> list[Any]:
    """Parse a column of list literals, and reject one whose texts all have another wrapper."""
    field_schema = schema.fields[field]
    types = get_schema_types(field_schema)
    if schema.kind is None or "string" not in types:
        return values
    wrapper = find_wrapper(values, min_count=min(2, len(values)) if field_schema.get("x-sentences") else 2)
    if wrapper == LIST_WRAPPER:
        return list(map(parse_list_literal, values))
    if wrapper == QUOTE_WRAPPER and field_schema.get("x-may-be-quoted"):  # such as phrase queries
        return values
    if wrapper and len(values) > 1 and "integer" not in types and not schema.starts_with_sentence:
        index = next(index for index, value in enumerate(values) if find_wrapper([value], min_count=1) == wrapper)
        raise InputError(
            f"{table.file_name}, {table.format_location(index)}: `{field}` must be the text alone, but the rows wrap "
            f"it in {wrapper}, as in {format_value(values[index])}. Remove the wrapper."
        )
    return values


def _parse_column(raw_values: list[Any], field_schema: Schema) -> tuple[list[Any], bool]:
    """Return the coerced `raw_values`, and whether all those that are not None satisfy `field_schema`."""
    column, distinct_values = _coerce_column(raw_values, field_schema)
    types = {str} if distinct_values is raw_values else set(map(type, distinct_values))  # unchanged ids are strings
    values = [value for value in distinct_values if value is not None] if type(None) in types else distinct_values
    return column, NonJsonValue not in types and create_validator({"items": field_schema}).is_valid(values)


def _coerce_column(raw_values: list[Any], field_schema: Schema) -> tuple[list[Any], list[Any]]:
    """Return the coerced `raw_values`, and the same with few duplicates. A repeated value is coerced only once."""
    sample = raw_values[:_BATCH_SIZE]
    if set(map(type, sample)) == {str} and len(set(sample)) >= 0.9 * len(sample):
        return (column := parse_string_column(field_schema, raw_values)), column
    if get_schema_types(field_schema) == ["number"] and _are_finite_numbers(raw_values):
        return raw_values, raw_values
    cache = _ConversionCache(parse_value := create_value_parser(field_schema))
    with suppress(TypeError):  # a list is not hashable
        column = list(map(cache.__getitem__, raw_values))
        # True equals 1, so the cache is wrong for a column that has both. Strings equal nothing else.
        types = set(map(type, raw_values)) if set(map(type, cache)) - {str, type(None)} else set()
        if types <= {str, int, float, type(None)} or types <= {bool, type(None)}:
            return column, list(cache.values())
    return (column := list(map(parse_value, raw_values))), column


def _are_finite_numbers(values: list[Any]) -> bool:
    with suppress(OverflowError):  # an integer exceeds the range of floats
        return set(map(type, values)) <= {int, float} and all(map(math.isfinite, values))
    return False


def _iter_invalid_values(table: RawRows, field: str, column: list[Any], schema: Schema) -> Iterator[ValidationIssue]:
    validator = create_validator(schema)
    for index, value in enumerate(column):
        if isinstance(value, NonJsonValue):
            actual, hint = format_value(value.value), _get_list_hint(value.value, schema)
            yield ValidationIssue(table.format_location(index), field, actual, describe_type(schema), hint)
        elif value is not None and not validator.is_valid(value):
            location, hint = table.format_location(index), _get_list_hint(value, schema)
            for issue in iter_schema_issues(validator, schema, value):
                yield ValidationIssue(location, field, issue.actual, issue.expected, hint)


def _get_list_hint(value: Any, field_schema: Schema) -> str:
    """Return the hint for a `value` that is a list where a single value is required, and "" for any other."""
    is_list = isinstance(value, list) or (isinstance(value, str) and value.startswith("[") and value.endswith("]"))
    if not is_list or "array" in get_schema_types(field_schema):
        return ""
    return f"{field_schema.get('x-if-list', 'Join its parts into one value, or keep one of them')}."


def _iter_missing_values(
    table: RawRows, field: str, column: list[Any], column_names: list[Any], schema: RowSchema
) -> Iterator[ValidationIssue]:
    """Yield an issue for each row without a value for a required `field`. A nullable field needs only its key."""
    if field not in schema.required or schema.fields[field].get("x-sparse") or None not in column:
        return
    is_nullable, expected = "null" in get_schema_types(schema.fields[field]), describe_type(schema.fields[field])
    for index, (row, value) in enumerate(zip(table.rows, column, strict=True)):
        is_missing = value is None and not (is_nullable and any(name in row for name in column_names))
        if is_missing and not _is_optional_in_row(field, row, schema):
            yield ValidationIssue(table.format_location(index), field, "no value", expected)


def _is_optional_in_row(field: str, row: Any, schema: RowSchema) -> bool:
    """Return whether `field` is required only with another field, which is blank in `row`."""
    if other_field := schema.fields[field].get("x-required-with"):
        return _is_empty_row({key: row[key] for key in row if schema.resolve_field(key) == other_field})
    return False
