"""The reader of whitespace-separated files without a header: TREC's runs and qrels, and MS MARCO's runs.

A schema lists their layouts in `x-spaced`. A column whose name is not a field is skipped.
"""

import math
import sys
from contextlib import suppress
from operator import itemgetter
from typing import Any

from simpletext_bench.errors import InputError, format_count
from simpletext_bench.formats.csv import has_header
from simpletext_bench.formats.records import RawRows, Records, Row, normalize_field_name
from simpletext_bench.formats.schema import RowSchema, Schema, get_schema_types
from simpletext_bench.formats.text import check_row_count, count_occurrences, normalize_nfc, split_lines
from simpletext_bench.formats.validation import validate_records
from simpletext_bench.scalars import parse_decimal

_SAMPLE_LENGTH, _SAMPLE_LINE_COUNT = 2000, 6
_BLOCK_LENGTH = 15_000  # characters whose cells fit in the CPU cache
_RANKS_BY_TEXT = {str(rank): rank for rank in range(1001)}  # a lookup is faster than parsing


def detect_trec_layout(text: str, schema: RowSchema) -> list[str] | None:
    """Return the layout that the first lines of `text` match, or None if none does or they have a table's header."""
    lines = list(filter(str.strip, split_lines(text[:_SAMPLE_LENGTH])))[:_SAMPLE_LINE_COUNT]
    for layout in schema.trec_layouts:
        match_count = sum(_matches_layout(line.split(), layout, schema) for line in lines)
        # Prose can match a layout without a constant column, so that requires half of the lines.
        if match_count >= (1 if "Q0" in layout else max(1, len(lines) / 2)):
            return layout if "\tQ0\t" in lines[0] or not has_header("\n".join(lines), schema) else None
    return None


def parse_trec(file_name: str, text: str, layout: list[str], schema: RowSchema) -> Records:
    """Parse and validate `text`, whose columns are named by `layout`."""
    check_row_count(file_name, count_occurrences(text, "\n"))
    text = normalize_nfc(text).replace("\ufeff", "")
    fields = {name: schema.fields[name] for name in layout if name in schema.fields}
    if columns := _parse_regular_lines(text.rstrip(), layout, fields):
        row_count = len(columns[schema.id_field])
        missing_columns = {name: [None] * row_count for name in schema.fields if name not in columns}
        records = Records(file_name, "line", range(1, row_count + 1), columns | missing_columns)
    else:
        records = validate_records(_parse_any_lines(file_name, text, layout, schema), schema)
    if layout[-1] == "rank":
        _check_ranks(records, records[schema.id_field])
    return records


def _parse_regular_lines(text: str, layout: list[str], fields: dict[str, Schema]) -> dict[str, list[Any]] | None:
    """Parse blocks of lines at once, five times as fast. Return None unless every line is a plain row."""
    if "#" in text or "\0" in text:
        return None
    columns: dict[str, list[Any]] = {name: [] for name in fields}
    start, stride = 0, len(layout) + 1
    while start < len(text):
        end = text.find("\n", start + _BLOCK_LENGTH)
        block = text[start : len(text) if end < 0 else end]
        start += len(block) + 1
        # NUL marks the line ends, so that one split yields the cells and verifies the length of every row.
        newline_count, cells = block.count("\n"), block.replace("\n", " \0 ").split()
        if len(cells) + 1 != (newline_count + 1) * stride or cells[stride - 1 :: stride].count("\0") != newline_count:
            return None
        for name, field in fields.items():
            if (values := _convert_plain_cells(cells[layout.index(name) :: stride], name, field)) is None:
                return None
            columns[name] += values
    return columns


def _convert_plain_cells(cells: list[str], name: str, field: Schema) -> list[Any] | None:
    """Return the values of `cells`, or None if one needs `create_value_parser`, which is ten times as slow."""
    if len(cells) > 1 and cells[0] == cells[-1] and cells.count(cells[0]) == len(cells):  # such as the run id
        first_value = _convert_plain_cells(cells[:1], name, field)
        return first_value and first_value * len(cells)
    if name == "rank" and len(cells) > 1:
        with suppress(KeyError):
            return list(itemgetter(*cells)(_RANKS_BY_TEXT))
    joined = " ".join(cells) + " "
    if not _is_numeric(field):
        # An id such as "12.0" needs normalising. Searching for one character first is faster.
        if ("." in joined and ".0 " in joined) or ("," in joined and ",0 " in joined):
            return None
        return list(map(sys.intern, cells)) if cells[:1] == cells[1:2] else cells
    try:
        numbers = list(map(int if get_schema_types(field) == ["integer"] else float, cells))
        return numbers if "_" not in joined and math.isfinite(sum(numbers)) else None
    except (ValueError, OverflowError):
        return None


def _parse_any_lines(file_name: str, text: str, layout: list[str], schema: RowSchema) -> RawRows:
    """Parse line by line. Titles, headers, comments and blank lines are skipped."""
    rows: dict[int, Row] = {}
    for line_number, cells in enumerate(map(str.split, split_lines(text)), start=1):
        if not cells or cells[0].startswith("#"):
            continue
        is_header = normalize_field_name(cells[0]) in ("qid", "query", "topic", schema.id_field)
        if rows or _matches_layout(cells, layout, schema) or (cells[1:2] in (["Q0"], ["0"]) and not is_header):
            if not _has_layout_length(cells, layout):
                actual = format_count(len(cells), "cell")
                raise InputError(f"{file_name}, line {line_number}: expected {' '.join(layout)}, got {actual}.")
            rows[line_number] = row = {name: cell for name, cell in zip(layout, cells, strict=False) if name != "Q0"}
            if "rel_score" in row and not row["rank"].isdecimal():  # trec_eval accepts any text as a rank
                del row["rank"]
    return RawRows(file_name, "line", list(rows), list(rows.values()))


def _check_ranks(records: Records, query_ids: list[str]) -> None:
    """Reject an unnamed last column that may hold scores or grades: a query's ranks ascend or have no gaps."""
    ranks_by_query: dict[str, list[float]] = {}
    for query_id, rank in zip(query_ids, records["rank"], strict=True):
        ranks_by_query.setdefault(query_id, []).append(rank)
    for query_id, ranks in ranks_by_query.items():
        distinct_ranks = sorted(set(ranks))
        is_permutation = min(ranks) in (0, 1) and max(ranks) - min(ranks) + 1 == len(distinct_ranks) == len(ranks)
        if any(rank % 1 for rank in distinct_ranks) or not (is_permutation or ranks == distinct_ranks):
            raise InputError(
                f"{records.file_name}, {records.format_location(query_ids.index(query_id))}: the third column must "
                "hold ranks, 1, 2, 3 and so on. Or add a header, with tabs or commas, of query_id, doc_id, and "
                "rel_score or rank."
            )


def _matches_layout(cells: list[str], layout: list[str], schema: RowSchema) -> bool:
    number_index = max(index for index, name in enumerate(layout) if _is_numeric(schema.fields.get(name, {})))
    number = parse_decimal(cells[number_index]) if _has_layout_length(cells, layout) else None
    return number is not None and math.isfinite(number)


def _has_layout_length(cells: list[str], layout: list[str]) -> bool:
    """Return whether `cells` fill `layout`. A trailing run id may contain spaces, and so span several cells."""
    return len(cells) == len(layout) or (len(cells) > len(layout) and layout[-1] == "run_id")


def _is_numeric(field: Schema) -> bool:
    return get_schema_types(field) in (["integer"], ["number"])
