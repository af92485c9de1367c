"""The reader of xlsx workbooks. A sheet is converted to TSV, so that it shares the parser of delimited text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats.archives import check_compression
from simpletext_bench.formats.csv import FORMULA_PREFIX, has_header
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import MAX_WORKBOOK_CELLS, check_size

_LITERAL_FORMAT_TEXT = re.compile(r'"[^"]*"|\\.')  # in a number format
_ESCAPE_SEQUENCE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")  # a character that XML cannot hold


def convert_workbook_to_text(name: str, content: bytes, schema: RowSchema) -> str:
    """Return as TSV the one sheet that has a header for `schema`, or else the only non-empty sheet."""
    keeps_percent_signs = any(field.get("x-percentage") for field in schema.fields.values())
    try:
        sheets = {
            title: text for title, text in _read_sheets(name, content, keeps_percent_signs) if text.strip('"\t\n ')
        }
    except InputError:
        raise
    except Exception:  # openpyxl has no exception type for a damaged file
        raise InputError(f"{name}: expected JSON, CSV, TSV or xlsx, got a nested zip or a damaged workbook.") from None
    titles = [title for title, text in sheets.items() if has_header(text, schema)] or list(sheets)
    if len(titles) > 1:
        actual = format_examples(titles, formatter=format_value)
        raise InputError(f"{name}: expected one sheet with {', '.join(schema.required)}, got the sheets {actual}.")
    return sheets[titles[0]] if titles else ""


def _read_sheets(name: str, content: bytes, keeps_percent_signs: bool) -> Iterator[tuple[str, str]]:
    """Yield the title and the TSV text of each sheet."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_compression(name, archive)
        check_size(f"{name}, unpacked", sum(entry.file_size for entry in archive.infolist()))
    cell_count = 0
    for sheet in load_workbook(io.BytesIO(content), read_only=True).worksheets:
        sheet.reset_dimensions()  # the stored dimensions may be wrong
        rows, width = [], 0
        for row in sheet.iter_rows():
            rows.append([_get_cell_value(cell, keeps_percent_signs) for cell in row])
            width = max(width, len(row))
            if cell_count + len(rows) * (width + 1) > MAX_WORKBOOK_CELLS:
                raise InputError(f"{name}: a workbook must have at most {MAX_WORKBOOK_CELLS:,} cells. Use JSON or CSV.")
        cell_count += len(rows) * (width + 1)
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(row + [None] * (width - len(row)) for row in rows)
        yield sheet.title, buffer.getvalue()


def _get_cell_value(cell: Any, keeps_percent_signs: bool) -> Any:
    if cell.data_type == "f":  # its cached value is unreliable: XlsxWriter stores 0 for a text that starts with "="
        return FORMULA_PREFIX + cell.coordinate
    value = cell.value
    if keeps_percent_signs and type(value) in (int, float) and "%" in cell.number_format:
        is_scaled = "%" in _LITERAL_FORMAT_TEXT.sub("", cell.number_format)  # 20.4% is stored as 0.204
        return f"{value * 100 if is_scaled else value:.15g}%"
    return _ESCAPE_SEQUENCE.sub(lambda match: chr(int(match[1], 16)), value) if isinstance(value, str) else value
