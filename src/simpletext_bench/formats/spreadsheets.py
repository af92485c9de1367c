"""The writer of xlsx, CSV and TSV files, escaped so that a spreadsheet neither evaluates nor converts any text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from simpletext_bench.errors import InputError
from simpletext_bench.formats.writers import CONTROL_CHARACTER

type SheetRows = Sequence[Sequence[object]]

MAX_XLSX_CELL_LENGTH = 32_767
_MAX_XLSX_ROW_COUNT = 1_048_576
_MAX_XLSX_PROMPT_LENGTH = 255  # also the limit for the joined choices of a drop-down list
_MAX_XLSX_COLUMN_WIDTH = 255
_MAX_LINES_PER_ROW, _LINE_HEIGHT = 27, 15  # a row is at most 409 points high
_TEXT_COLUMN_WIDTH, _INPUT_COLUMN_WIDTH = 55, 12  # two text columns and the input columns then fit on a screen
_WORD_WRAP_FACTOR = 1.15  # lines break between words, before the full width
_HEADER_COLOR, _INPUT_COLOR = "D9D9D9", "FFF2CC"  # grey, yellow
# Text that a spreadsheet would run as a formula, or convert to a number or a date.
_FORMULA_OR_NUMBER = re.compile(r"\s*[=+@-]|[\t\r]|[\d.][\d.,:/%eE +-]*$")
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,10}")  # a spreadsheet saves it unchanged, so it needs no apostrophe
# Further conversions, which matter only in a form, because a form is read back.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE_OR_AMOUNT = re.compile(
    rf"(?:{_MONTH}[ /-]?\d[\d ,/-]*|\d+[ /-]?{_MONTH}[\d ,/-]*|[\d:]+ ?[ap]m|[($€£] ?[\d.,]+\)?|[\d.,]+ ?€)$",
    re.IGNORECASE,
)
_ERROR_OR_MISSING = re.compile(r"(?:#[^\n]{1,12}[!?]|Err:\d+|#?N/?A|<NA>|n/a|NaN|nan|NULL|null|None)$")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_NOT_IN_TEXT_FILE = re.compile(rf"{CONTROL_CHARACTER.pattern}|[\ufeff\ufffe\uffff]")
_ESCAPE_SEQUENCE = re.compile(r"_x(00(?:0[0-8B-F]|[189][0-9A-F]|7F)|FEFF|FFF[EF])_")
# Text that itself has the form of an escape sequence gets an apostrophe after `_x`.
_LITERAL_ESCAPE = re.compile(r"_x(?='*[0-9a-fA-F]{4})")
_QUOTED_LITERAL_ESCAPE = re.compile(r"_x'(?='*[0-9a-fA-F]{4})")


class InputColumn(NamedTuple):
    """A column that a judge fills in."""

    prompt: str
    choices: Sequence[str]  # for its drop-down list
    is_strict: bool  # whether other values are rejected


class WorkbookForm(NamedTuple):
    """The instructions sheet and the input validation of a workbook. CSV cannot store either."""

    instructions: SheetRows  # rows of a heading and a text
    input_columns: Mapping[str, InputColumn]  # by column name


def serialize_sheet(name: str, rows: SheetRows, form: WorkbookForm | None = None) -> bytes:
    """Return `rows`, of which the first is the header, in the format that the suffix of `name` selects."""
    match name.lower().rpartition(".")[2]:
        case "xlsx":
            return _serialize_xlsx(name, rows, form)
        case "csv" | "tsv" as suffix:
            separator = "," if suffix == "csv" else "\t"
            return serialize_csv(rows, separator, "utf-8-sig", is_form=bool(form))  # Excel needs the BOM to read UTF-8
    raise InputError(f"{name}: the file name must end in .xlsx, .csv or .tsv.")


def serialize_csv(
    rows: Iterable[Sequence[object]], separator: str = ",", encoding: str = "utf-8", is_form: bool = False
) -> bytes:
    """Return `rows` as escaped CSV. `is_form` also escapes dates, amounts and missing-value markers."""
    buffer = io.StringIO()
    escaped_rows = (
        [_escape_csv_cell(cell, is_form) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    csv.writer(buffer, delimiter=separator).writerows(escaped_rows)
    return buffer.getvalue().encode(encoding)


def unescape_cell(text: str) -> str:
    """Return the original text of a cell that this module wrote."""
    if "_x" in text:
        text = _QUOTED_LITERAL_ESCAPE.sub("_x", _ESCAPE_SEQUENCE.sub(lambda match: chr(int(match[1], 16)), text))
    return text[1:] if _has_apostrophe_prefix(text) else text


def get_xlsx_cell_length(text: str) -> int:
    """Return the length of the escaped `text` in UTF-16 code units, as Excel counts it."""
    return len(_escape_xlsx_cell(text).encode("utf-16-le")) // 2


def _escape_csv_cell(text: str, is_form: bool) -> str:
    is_converted = _FORMULA_OR_NUMBER.match(text) and not _PLAIN_INTEGER.fullmatch(text)
    is_converted_in_form = is_form and (_DATE_OR_AMOUNT.match(text) or _ERROR_OR_MISSING.match(text))
    prefix = "'" if is_converted or is_converted_in_form or _has_apostrophe_prefix(text) else ""
    return prefix + _escape_characters(text, _NOT_IN_TEXT_FILE)


def _escape_xlsx_cell(text: str) -> str:
    # A string cell is never converted, but a reader cannot always distinguish an error value from the same text.
    prefix = "'" if _ERROR_OR_MISSING.match(text) or _has_apostrophe_prefix(text) else ""
    return prefix + _escape_characters(text, _NOT_IN_XML)


def _has_apostrophe_prefix(text: str) -> bool:
    """Return whether `unescape_cell` would strip an apostrophe from `text`, which then needs a second one."""
    patterns = (_FORMULA_OR_NUMBER, _DATE_OR_AMOUNT, _ERROR_OR_MISSING)
    return text.startswith("'") and any(pattern.match(text.lstrip("'")) for pattern in patterns)


def _escape_characters(text: str, characters: re.Pattern[str]) -> str:
    """Replace each match of `characters` with the escape sequence of workbooks, such as `_x001B_`."""
    return characters.sub(lambda match: f"_x{ord(match[0]):04X}_", _LITERAL_ESCAPE.sub("_x'", text))


def _serialize_xlsx(name: str, rows: SheetRows, form: WorkbookForm | None) -> bytes:
    from openpyxl import Workbook

    if len(rows) > _MAX_XLSX_ROW_COUNT or any(len(str(cell)) > MAX_XLSX_CELL_LENGTH for row in rows for cell in row):
        raise InputError(
            f"{name}: a workbook holds at most {_MAX_XLSX_ROW_COUNT:,} rows and {MAX_XLSX_CELL_LENGTH:,} characters "
            "per cell. Write a .csv file."
        )
    workbook = Workbook(write_only=True)
    _write_table(workbook.create_sheet("Rows"), rows, form.input_columns if form else {})
    if form:
        _write_instructions(workbook.create_sheet("Instructions"), form.instructions)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def _write_table(sheet: Any, rows: SheetRows, input_columns: Mapping[str, InputColumn]) -> None:
    from openpyxl.utils import get_column_letter

    header, *body = rows
    sheet.freeze_panes = "A2"
    sheet.print_title_rows = "1:1"
    widths = [_compute_column_width(column) for column in zip(*rows[:200], strict=True)]
    header_style = _register_style(sheet, _HEADER_COLOR, is_bold=True)
    text_style, input_style = _register_style(sheet), _register_style(sheet, _INPUT_COLOR)
    for column_number, (name, width) in enumerate(zip(header, widths, strict=True), start=1):
        letter = get_column_letter(column_number)
        column = sheet.column_dimensions[letter]
        column.width = width
        if body and (input_column := input_columns.get(str(name))):
            sheet.data_validations.append(_create_data_validation(input_column, f"{letter}2:{letter}{len(rows)}"))
            column.width = max(_INPUT_COLUMN_WIDTH, width)
            # Style the whole column, so that its empty cells need not be written.
            column.fill, column.border, column.alignment = input_style.fill, input_style.border, input_style.alignment
            column.font, column.number_format = input_style.font, input_style.number_format
    sheet.append([_create_text_cell(sheet, str(name), header_style) for name in header])
    for row_number, row in enumerate(body, start=2):
        _set_row_height(sheet, row_number, row, widths)
        sheet.append([_create_text_cell(sheet, cell, text_style) if isinstance(cell, str) else cell for cell in row])


def _write_instructions(sheet: Any, rows: SheetRows) -> None:
    widths = [18, 100]
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = widths
    styles = _register_style(sheet, is_bold=True), _register_style(sheet)
    for row_number, row in enumerate(rows, start=1):
        _set_row_height(sheet, row_number, row, widths)
        sheet.append([_create_text_cell(sheet, str(cell), style) for cell, style in zip(row, styles, strict=True)])


def _compute_column_width(column: Sequence[object]) -> int:
    """Return a width at which short cells fit on one line, and 90% of all cells fit in a row of maximum height."""
    lengths = sorted(len(str(cell or "")) for cell in column)
    long_text_width = math.ceil(lengths[len(lengths) * 9 // 10] / _MAX_LINES_PER_ROW)
    return min(max(min(3 + lengths[-1], _TEXT_COLUMN_WIDTH), long_text_width), _MAX_XLSX_COLUMN_WIDTH)


def _set_row_height(sheet: Any, row_number: int, row: Sequence[object], widths: Sequence[int]) -> None:
    """Fit the height to the wrapped texts of `row`, which LibreOffice does not do when it opens a workbook."""
    line_counts = (
        sum(_estimate_line_count(paragraph, width) for paragraph in cell.split("\n"))
        for cell, width in zip(row, widths, strict=True)
        if isinstance(cell, str)
    )
    if (line_count := max(line_counts, default=1)) > 1:
        sheet.row_dimensions[row_number].height = _LINE_HEIGHT * min(line_count, _MAX_LINES_PER_ROW) + 4


def _estimate_line_count(text: str, width: int) -> int:
    length = len(text) + (0 if text.isascii() else sum(east_asian_width(character) in "WF" for character in text))
    return 1 if length < width - 2 else math.ceil(length * _WORD_WRAP_FACTOR / width)


def _create_data_validation(column: InputColumn, cell_range: str) -> Any:
    """Return the prompt for `cell_range`, with a drop-down list if the choices are within Excel's limit."""
    from openpyxl.worksheet.datavalidation import DataValidation

    prompt = _escape_characters(column.prompt, _NOT_IN_XML)[:_MAX_XLSX_PROMPT_LENGTH]
    validation = DataValidation(sqref=cell_range, allow_blank=True, showInputMessage=True, prompt=prompt, error=prompt)
    choices = _escape_characters(",".join(column.choices), _NOT_IN_XML).replace('"', '""')
    if 0 < len(choices) <= _MAX_XLSX_PROMPT_LENGTH:
        validation.type, validation.formula1, validation.showErrorMessage = "list", f'"{choices}"', column.is_strict
    return validation


def _register_style(sheet: Any, color: str | None = None, is_bold: bool = False) -> Any:
    """Add and return a named style for wrapped text. Assigning one is much faster than assigning its attributes."""
    from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side

    style = NamedStyle(f"{sheet.title} {color or 'plain'}{' bold' if is_bold else ''}", number_format="@")
    style.font, style.alignment = Font("Calibri", 11, bold=is_bold), Alignment(wrap_text=True, vertical="top")
    if color:
        side = Side("thin", color="BFBFBF")  # a fill hides the grid lines
        style.fill, style.border = PatternFill("solid", fgColor=color), Border(side, side, side, side)
    sheet.parent.add_named_style(style)
    return style


def _create_text_cell(sheet: Any, text: str, style: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, _escape_xlsx_cell(text))
    cell.style, cell.data_type = style.name, "s"  # otherwise openpyxl writes "=1+1" as a formula
    return cell
