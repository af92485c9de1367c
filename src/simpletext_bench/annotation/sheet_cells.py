"""Lossless encoding of texts in the cells of a judging sheet."""

import re
from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any

from simpletext_bench.formats.records import Row
from simpletext_bench.formats.spreadsheets import MAX_XLSX_CELL_LENGTH, SheetRows, get_xlsx_cell_length, unescape_cell

_CONTINUATION_SUFFIX = re.compile(r"_continued_\d+$")
_MAX_UNESCAPED_LENGTH = MAX_XLSX_CELL_LENGTH // 8  # an escape sequence has 7 characters


def split_long_cells(header: Sequence[str], rows: SheetRows) -> SheetRows:
    """Return the table with its header. Text beyond a workbook's cell limit goes into continuation columns."""
    split_rows = [[_split_cell(cell) for cell in row] for row in rows]
    part_counts = [max((len(row[index]) for row in split_rows), default=1) for index in range(len(header))]
    header_parts = [
        [name, *(_get_continuation_column(name, part_index) for part_index in range(1, part_count))]
        for name, part_count in zip(header, part_counts, strict=True)
    ]
    return [
        [
            cell
            for parts, part_count in zip(row, part_counts, strict=True)
            for cell in [*parts, *[None] * (part_count - len(parts))]
        ]
        for row in [header_parts, *split_rows]
    ]


def decode_row(row: Row) -> Row:
    """Return `row` without escapes, and with the continuation columns appended to their base column."""
    decoded = {name: unescape_cell(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
    for name in [name for name in row if _get_continuation_column(name, 1) in row and row[name]]:
        continuations = (decoded.get(_get_continuation_column(name, part_index)) for part_index in count(1))
        decoded[name] = "".join(map(str, [decoded[name], *takewhile(bool, continuations)]))
    return decoded


def get_base_column(column_name: str) -> str:
    return _CONTINUATION_SUFFIX.sub("", column_name)


def _get_continuation_column(column_name: str, part_index: int) -> str:
    return f"{column_name}_continued_{part_index}"


def _split_cell(cell: Any) -> list[Any]:
    if not isinstance(cell, str) or len(cell) <= _MAX_UNESCAPED_LENGTH:
        return [cell]
    parts = []
    while cell:
        end = min(len(cell), MAX_XLSX_CELL_LENGTH)
        while get_xlsx_cell_length(cell[:end]) > MAX_XLSX_CELL_LENGTH:
            end = end * 9 // 10
        if end < len(cell):  # readers may strip leading white space, so the next part must not start with it
            end = len(cell[: end + 1].rstrip()[:-1]) or end
        parts.append(cell[:end])
        cell = cell[end:]
    return parts
