"""Runs whose rows have no ids, and are therefore matched with the sources by position."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from simpletext_bench.errors import format_count
from simpletext_bench.formats.lines import LineFile
from simpletext_bench.formats.records import RawRows, Records
from simpletext_bench.formats.schema import MissingFieldsError, RowSchema
from simpletext_bench.formats.validation import validate_records
from simpletext_bench.tasks.base import ParsedRun
from simpletext_bench.tasks.simplification.order_evidence import check_row_order
from simpletext_bench.tasks.simplification.plain_text import (
    check_text_order,
    detect_shift,
    format_expected_counts,
    select_layout,
)
from simpletext_bench.tasks.simplification.predictions import LineLayout
from simpletext_bench.tasks.text_limits import TextLimit


def parse_ordered_rows(
    rows: RawRows, schema: RowSchema, layouts: Sequence[LineLayout], sources: Records, text_limit: TextLimit
) -> ParsedRun:
    """Validate `rows`, which lack the id field of `schema`, and add the ids of the matching one of `layouts`.

    Raises:
        MissingFieldsError: The rows lack the text field too, or their count matches no layout.
        InputError: A value is invalid, or the texts or another column contradict the order of the sources.
    """
    text_field = schema.required[-1]
    if all(isinstance(row, str | None) for row in rows.rows) and any(rows.rows):  # a JSON array of texts
        rows = replace(rows, rows=[{text_field: text} for text in rows.rows])
    column_names = set().union(*rows.rows) if all(isinstance(row, dict) for row in rows.rows) else set()
    if text_field not in map(schema.resolve_field, column_names):
        return ParsedRun(validate_records(rows, schema))  # raises the error that names both fields
    definition = schema.schema | {"required": [text_field], "x-keep-ignored": True}
    records = validate_records(rows, replace(schema, schema=definition))
    text_limit.check_texts(records.file_name, records[text_field], sources)  # before the rows are aligned

    if len(column_names) == 1:  # A blank row is a blank prediction if the count requires it, and else a separator.
        candidates, possible_layouts = [_restore_blank_rows(records, rows), records], layouts
    else:
        candidates, possible_layouts = [records], [layout for layout in layouts if len(layout.ids) == len(records)]
    for candidate in candidates:
        if layout := select_layout(_get_texts(candidate, text_field), possible_layouts):
            return _assign_ids(candidate, layout, schema, sources)

    shift_warnings, _ = detect_shift(_get_texts(records, text_field), layouts[0].sources, "row")
    reason = (
        f"{records.file_name}: the rows must have `{schema.id_field}`, unless there are "
        f"{format_expected_counts(layouts, 'row')}, in the order of the sources. "
        f"Got {format_count(len(records), 'row')} without it."
    )
    raise MissingFieldsError(
        " ".join([reason, *shift_warnings]),
        lambda other_schema: set(map(other_schema.resolve_field, column_names)) >= set(other_schema.required),
    )


def _get_texts(records: Records, text_field: str) -> LineFile:
    return LineFile(records.file_name, [text or "" for text in records[text_field]])


def _restore_blank_rows(records: Records, rows: RawRows) -> Records:
    """Return `records` with a row of None for each blank row that parsing or validation dropped from `rows`."""
    positions = sorted([*rows.positions, *rows.blank_positions])
    if len(positions) == len(records) or len(set(positions)) < len(positions):  # JSON rows may share a line
        return records
    indices = {position: index for index, position in enumerate(records.positions)}
    columns = {
        name: [column[indices[position]] if position in indices else None for position in positions]
        for name, column in records.columns.items()
    }
    return replace(records, positions=positions, columns=columns)


def _assign_ids(records: Records, layout: LineLayout, schema: RowSchema, sources: Records) -> ParsedRun:
    """Check that `records` are in the order of `layout`, and return them with its ids. Surplus rows are blank."""
    row_count, text_field = len(layout.ids), schema.required[-1]
    columns = {name: column[:row_count] for name, column in records.columns.items()}
    records = replace(records, positions=records.positions[:row_count], columns=columns)
    check_row_order(records, layout, schema, sources)
    warnings = check_text_order(_get_texts(records, text_field), layout, "row")
    id_columns = {name: [row.get(name) for row in layout.ids] for name in schema.fields if name in layout.ids[0]}
    columns |= {name: [None] * row_count for name, field in schema.fields.items() if "x-levels" in field}
    run_name = None if any(records["run_id"]) else PurePath(records.file_name).stem
    # The ids are those of the sources, so a spreadsheet cannot have altered them.
    records = replace(records, columns=columns | id_columns, ignored_columns={}, is_delimited=False)
    return ParsedRun(records, run_name, warnings)
