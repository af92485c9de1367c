"""Delimited tables without a header whose columns have a fixed layout, such as the runs of SemEval and MLSP."""

import csv
from collections.abc import Sequence
from typing import NamedTuple

from simpletext_bench.formats.schema import RowSchema, get_schema_types
from simpletext_bench.scalars import parse_decimal

_SAMPLE_LINE_COUNT = 200
_MAX_SAMPLE_LINE_LENGTH = 10_000
_DELIMITERS = "\t;|,"  # the comma is last, because it may be a decimal separator


class Layout(NamedTuple):
    """How to read a table without a header."""

    line_number: int  # of the first row, below any title
    delimiter: str
    column_names: list[str]


def detect_layout(lines: Sequence[str], schema: RowSchema) -> Layout | None:
    """Return the one of `schema.headerless_layouts` that at least half of the first `lines` have, or None.

    Only lines with a single cell that is not a source id count as a title, so that no invalid row is skipped.
    """
    sample = [line[:_MAX_SAMPLE_LINE_LENGTH].replace("\r", " ").strip(" ") for line in lines[:_SAMPLE_LINE_COUNT]]
    for delimiter in _DELIMITERS if schema.headerless_layouts else "":
        rows = {index: _split_line(line, delimiter) for index, line in enumerate(sample, start=1)}
        rows = {index: cells for index, cells in rows.items() if any(cells[1:])}
        text_line_count = sum(bool(line.strip(f"{_DELIMITERS} ")) for line in sample)
        for column_names in schema.headerless_layouts:
            match_count = sum(_matches_layout(cells, column_names, schema) for cells in rows.values())
            if match_count and 2 * match_count >= text_line_count:
                title_lines = enumerate(sample[: min(rows) - 1], start=1)
                id_lines = (index for index, line in title_lines if line.strip(f'{delimiter}" ') in schema.source_ids)
                return Layout(next(id_lines, min(rows)), delimiter, column_names)
    return None


def _split_line(line: str, delimiter: str) -> list[str]:
    """Return the stripped cells of `line`, without the trailing empty ones."""
    cells = line.split("\t") if delimiter == "\t" else next(csv.reader([line], delimiter=delimiter), [])
    cells = [cell.strip('" ') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _matches_layout(cells: list[str], column_names: list[str], schema: RowSchema) -> bool:
    return len(cells) == len(column_names) and all(
        parse_decimal(cell) is not None
        for name, cell in zip(column_names, cells, strict=True)
        if get_schema_types(schema.fields.get(name, {})) == ["number"]
    )
