"""Serialisation of each item's scores, flags and texts, for `--items`."""

import csv
import json
import logging
from pathlib import Path, PurePath

from simpletext_bench.errors import InputError, format_count
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.spreadsheets import MAX_XLSX_CELL_LENGTH, get_xlsx_cell_length, serialize_sheet
from simpletext_bench.formats.writers import serialize_json_rows

logger = logging.getLogger(__name__)

_TRUNCATION_MARKER = " [truncated]"


def check_item_scores_suffix(name: str) -> None:
    if PurePath(name).suffix.lower() not in (".csv", ".tsv", ".json", ".xlsx"):
        raise InputError(f"{name}: the file name must end in .csv, .tsv, .json or .xlsx.")


def serialize_item_scores(name: str, items: list[Row]) -> bytes:
    """Serialise `items` in the format that the suffix of the file `name` selects."""
    if name.lower().endswith(".json"):
        return serialize_json_rows(items)
    rows = [[_convert_to_cell(column, value) for column, value in item.items()] for item in items]
    if name.lower().endswith(".xlsx"):
        rows = _truncate_long_cells(name, rows)
    return serialize_sheet(name, [list(items[0]), *rows])


def read_item_columns(path: Path) -> list[str]:
    """Return the column names of a file in the layout of `serialize_item_scores`, or [] for another file.

    Only the first row is parsed, because the texts may exceed the limits, or fail the checks, that apply to a run.
    """
    suffix = path.suffix.lower()
    try:
        if suffix == ".xlsx":
            return _read_workbook_header(path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            if suffix != ".json":
                return next(csv.reader(file, delimiter="," if suffix == ".csv" else "\t"), [])
            row = json.loads(file.readline().rstrip(",\r\n")) if file.readline().rstrip() == "[" else None
            return list(row) if isinstance(row, dict) else []
    except (ValueError, RecursionError, csv.Error):
        return []


def _read_workbook_header(path: Path) -> list[str]:
    from openpyxl import load_workbook

    with path.open("rb") as file:
        try:
            (sheet,) = load_workbook(file, read_only=True).worksheets
            return list(map(str, next(sheet.values)))
        except Exception:
            return []


def _convert_to_cell(column: str, value: object) -> object:
    """Join a list into one cell: flags with commas, and references with line breaks. A single number stays a number."""
    if not isinstance(value, list):
        return value
    return value[0] if len(value) == 1 else (", " if column == "flags" else "\n").join(map(str, value)) or None


def _truncate_long_cells(name: str, rows: list[list[object]]) -> list[list[object]]:
    truncated_rows = [[_truncate_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    if row_count := sum(row != truncated for row, truncated in zip(rows, truncated_rows, strict=True)):
        logger.warning(
            f"{name}: truncated the texts of {format_count(row_count, 'item')} to the {MAX_XLSX_CELL_LENGTH:,} "
            "characters that a workbook's cell holds. A .csv or .json file has them whole."
        )
    return truncated_rows


def _truncate_text(text: str) -> str:
    cell, length = text, len(text)
    while (cell_length := get_xlsx_cell_length(cell)) > MAX_XLSX_CELL_LENGTH:
        length = min(length - 1, length * MAX_XLSX_CELL_LENGTH // cell_length)
        cell = text[:length] + _TRUNCATION_MARKER
    return cell
