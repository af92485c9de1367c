"""The reader of delimited text. The header determines the delimiter, and lines above the header are skipped."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from simpletext_bench.errors import InputError, format_count, format_value
from simpletext_bench.formats import positional
from simpletext_bench.formats.layouts import Layout, detect_layout
from simpletext_bench.formats.positional import RowsByLine, contains_word, detect_delimiter
from simpletext_bench.formats.records import RawRows, normalize_field_name
from simpletext_bench.formats.schema import MissingFieldsError, RowSchema, get_schema_types
from simpletext_bench.formats.text import MAX_BYTES, check_cell_count, check_row_count, count_occurrences

# Both markers are lone surrogates, which decoded text cannot contain.
FORMULA_PREFIX = "\ud801"  # marks a workbook's formula cell, and is followed by its coordinate
_CR_PLACEHOLDER = "\ud800"
_DELIMITERS = "\t,;|"
_HEADER_SEARCH_LENGTH = 20_000
_CR_TERMINATED_LINE = re.compile(r"[^\r\n]*+\r++(?!\n)")
_INNER_CR = re.compile(r"(?<!\r)\r++(?!$)")
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n]) *+"((?:[^"]++|"")*+)"\r*+(?![^\t\n])')
_QUOTING_HINT = "Save the file as JSON, or with every cell in quotes (quoting=csv.QUOTE_ALL)."
_SPREADSHEET_ERROR = re.compile(
    r"#(?:NAME\?|NOM ?\?|NOME\?|¿NOMBRE\?|N/A|(?:VALUE|VALEUR|WERT|REF|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)|Err:5\d\d"
)
_MISSING_VALUES = ("NA", "nan", "NaN")  # how R and numpy write an empty cell


class _Header(NamedTuple):
    line_number: int = 1
    delimiter: str = "\t"
    column_fields: tuple[str, ...] = ()  # `RowSchema.resolve_field` of each column name
    known_fields: frozenset[str] = frozenset()  # those that the schema declares


def has_header(text: str, schema: RowSchema) -> bool:
    """Return whether a line near the start of `text` names the required fields of `schema`."""
    return _is_complete(_find_header(text, schema), schema)


def looks_like_table(text: str, schema: RowSchema) -> bool:
    """Return whether `text` is a table for `schema`, even an invalid one, rather than prose or code."""
    if schema.positional_fields:
        lines = [line.strip() for line in _split_at_lf(text[:_HEADER_SEARCH_LENGTH]) if line.strip()]
        tabbed_count = sum(line.count("\t") >= len(schema.positional_fields) - 1 for line in lines)
        if 2 * tabbed_count > len(lines) or detect_delimiter(lines, schema) in (",", ";"):
            return True
    header = _find_header(text, schema)
    return _is_complete(header, schema) or bool(
        _find_layout(_split_at_lf(text[:_HEADER_SEARCH_LENGTH]), header, schema)
    )


def parse_delimited(file_name: str, text: str, schema: RowSchema) -> RawRows:
    """Parse `text` as CSV or TSV. Empty cells become None, and blank rows are skipped."""
    check_row_count(file_name, max(count_occurrences(text, "\n"), count_occurrences(text, "\r")))
    check_cell_count(file_name, text, _DELIMITERS, min_cell_length=1)
    header, lines = _find_header(text, schema), _split_at_lf(text)
    if layout := _find_layout(lines, header, schema):
        fields = tuple(layout.column_names)
        header = _Header(layout.line_number, layout.delimiter, fields, frozenset(fields))
    elif schema.positional_fields and text.strip() and not _is_complete(header, schema):
        header = _Header(delimiter=detect_delimiter(lines, schema) or "\t")
    elif not header.known_fields:
        first_line = text.lstrip()[:100].splitlines()[:1]
        actual = f"{format_value(first_line[0])} at the start" if first_line else "an empty file"
        expected = f"JSON with nothing around it, or a table whose header names {' and '.join(schema.required)}"
        expected += "".join(f", or lines of {' '.join(layout)}" for layout in schema.trec_layouts)
        expected += "".join(f", or rows of only {', '.join(names)}" for names in schema.headerless_layouts)
        raise MissingFieldsError(f"{file_name}: expected {expected}, got {actual}.", partial(looks_like_table, text))

    rows = _parse_rows(file_name, lines[header.line_number - 1 :], header, schema)
    if layout:
        column_names = layout.column_names
    else:
        column_names = _pop_headers(file_name, rows, header, schema) if header.known_fields else []
    row_positions = rows.keys() - {len(lines)} if not lines[-1] else rows.keys()  # a final line break starts no row
    rows = {line_number: cells for line_number, cells in rows.items() if any(map(str.strip, cells))}
    if not column_names or schema.starts_with_sentence or schema.trailing_list_field:
        column_names = column_names or positional.infer_column_names(file_name, rows, schema)
        records = positional.parse_positional_rows(file_name, rows, column_names, schema)
    else:
        _fix_row_lengths(file_name, rows, column_names, header.delimiter, schema)
        records = [dict(zip(column_names, [cell or None for cell in row], strict=False)) for row in rows.values()]
    table = RawRows(
        file_name,
        "line",
        list(rows),
        records,
        has_decimal_commas=header.delimiter == ";",
        blank_positions=sorted(row_positions - rows.keys()),
        is_delimited=True,
    )
    if records and any(marker in text for marker in ("#", "Err:", FORMULA_PREFIX, *_MISSING_VALUES)):
        _check_lost_cells(table, schema)
    return table


def _find_header(text: str, schema: RowSchema) -> _Header:
    """Return the first line that names the required fields, or else the line that names the most fields."""
    header = _Header()
    for line_number, line in enumerate(_split_at_lf(text[:_HEADER_SEARCH_LENGTH]), start=1):
        for delimiter in _DELIMITERS:
            fields = tuple(map(schema.resolve_field, line.replace('"', "").split(delimiter)))
            if len(known_fields := frozenset(schema.fields.keys() & fields)) > len(header.known_fields):
                header = _Header(line_number, delimiter, fields, known_fields)
        if _is_complete(header, schema):
            break
    return header


def _find_layout(lines: list[str], header: _Header, schema: RowSchema) -> Layout | None:
    """Return the layout of a table without a header. A cell of its rows may equal a field's name, such as "token"."""
    layout = None if _is_complete(header, schema) else detect_layout(lines, schema)
    if layout is None:
        return None
    first_cell = lines[layout.line_number - 1].partition(layout.delimiter)[0].strip('"')
    names_number_field = header.line_number == layout.line_number and any(
        field == name and get_schema_types(schema.fields.get(field, {})) == ["number"]
        for field, name in zip(header.column_fields, layout.column_names, strict=False)
    )
    is_incomplete_header = names_number_field or schema.resolve_field(first_cell) in schema.fields
    return None if is_incomplete_header else layout


def _is_complete(header: _Header, schema: RowSchema) -> bool:
    """Return whether `header` names the required fields. A trailing list needs no column name."""
    return bool(header.known_fields) and header.known_fields.issuperset(schema.positional_fields[:2] or schema.required)


def _split_at_lf(text: str) -> list[str]:
    """Split `text` at LF and keep each CR, which may belong to a quoted cell."""
    if _CR_TERMINATED_LINE.match(text):  # classic Mac OS
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Concatenated files repeat the BOM, and Windows' `copy` appends Ctrl-Z.
    return text.replace("\n\ufeff", "\n").removesuffix("\x1a").split("\n")


def _parse_rows(file_name: str, lines: list[str], header: _Header, schema: RowSchema) -> RowsByLine:
    """Parse `lines` as standard CSV, unless they are tab-separated and their quotes are text."""
    read_rows = partial(_read_csv, file_name, lines, header)
    if all(cell[:1] == cell[-1:] == '"' for cell in lines[0].rstrip("\r").split(header.delimiter) if cell):
        return read_rows(csv.QUOTE_MINIMAL)  # a writer quoted the header, so every quote is syntax
    if header.delimiter == "\t" and _has_literal_quotes(file_name, "\n".join(lines), header.line_number):
        return read_rows(csv.QUOTE_NONE)
    rows = read_rows(csv.QUOTE_MINIMAL)
    row_bounds = pairwise([*rows, header.line_number + len(lines)])
    multiline_spans = [range(start, end) for start, end in row_bounds if end - start > 1]
    if not multiline_spans:
        return rows
    unquoted_rows = read_rows(csv.QUOTE_NONE)
    span = next(_find_spans_enclosing_rows(multiline_spans, rows, unquoted_rows, header, schema), None)
    if span is None:
        return rows
    are_all_rows = all(len(row) >= max(2, len(header.known_fields)) for row in unquoted_rows.values() if any(row))
    if header.delimiter == "\t" and are_all_rows and not any('""' in line for line in lines):
        return unquoted_rows
    raise InputError(
        f"{file_name}, line {span[0]}: a quoted cell extends to line {span[-1]} and encloses rows that the file "
        f"otherwise lacks, so its quotes may be text. {_QUOTING_HINT}"
    )


def _read_csv(file_name: str, lines: list[str], header: _Header, quoting: int) -> RowsByLine:
    csv.field_size_limit(MAX_BYTES)
    # No writer puts a space between a delimiter and a column name or an opening quote.
    padded_quote = re.compile(re.escape(header.delimiter) + r' +"\w')
    is_padded = f"{header.delimiter} " in lines[0] or any(map(padded_quote.search, lines))
    if has_inner_cr := any("\r" in line[:-1] for line in lines):  # `csv.reader` would end the row there
        lines = [_INNER_CR.sub(lambda match: _CR_PLACEHOLDER * len(match[0]), line) for line in lines]
    options = {"delimiter": header.delimiter, "quoting": quoting, "skipinitialspace": is_padded, "strict": True}
    reader = csv.reader((line + "\n" for line in lines), **options)  # type: ignore[arg-type]
    rows, line_number = {}, header.line_number
    try:
        for cells in reader:
            rows[line_number] = [cell.replace(_CR_PLACEHOLDER, "\r") for cell in cells] if has_inner_cr else cells
            line_number = header.line_number + reader.line_num
    except csv.Error:
        raise InputError(
            f"{file_name}, line {line_number}: a cell opens with a quote and does not end with one. Check that the "
            f"file is not truncated. {_QUOTING_HINT}"
        ) from None
    return rows


def _has_literal_quotes(file_name: str, text: str, first_line_number: int) -> bool:
    """Return whether tab-separated `text` has quotes that neither `csv.writer` nor a spreadsheet would write."""
    if '"' not in text:
        return False
    quoted_cells = _QUOTED_TSV_CELL.findall(text)
    remainder = _QUOTED_TSV_CELL.sub(lambda match: "\n" * match[0].count("\n"), text)
    if '"' in remainder:
        if any('"' in cell and "\n" not in cell for cell in quoted_cells):
            line_number = first_line_number + remainder.count("\n", 0, remainder.index('"'))
            location = f"{file_name}, line {line_number}"
            raise InputError(
                f"{location}: a bare quote, although other cells escape their quotes by doubling them. {_QUOTING_HINT}"
            )
        return True
    if len(quoted_cells) >= text.rstrip().count("\n") or any(re.search(r'["\t\r\n]', cell) for cell in quoted_cells):
        return False
    # Excel quotes every cell with a comma or a semicolon, so these explain the quotes unless they occur unquoted too.
    triggers = [character for character in ",;" if character not in remainder]
    return any(cell and cell == cell.strip() and not any(map(cell.__contains__, triggers)) for cell in quoted_cells)


def _find_spans_enclosing_rows(
    spans: list[range], rows: RowsByLine, unquoted_rows: RowsByLine, header: _Header, schema: RowSchema
) -> Iterator[range]:
    """Yield each of the line `spans` in which a line, read without quoting, is a row whose source id `rows` lack."""
    if schema.starts_with_sentence:
        sentence_lines = {line for line, cells in unquoted_rows.items() if contains_word(cells) and " " in cells[0]}
        yield from (span for span in spans if len(sentence_lines.intersection(span)) > 1)
        return
    fields = header.column_fields
    if schema.kind is None or schema.id_field not in fields:
        return
    id_fields = [schema.id_field, *(field for field in schema.fields if field.endswith("_id") and field != "run_id")]
    id_indices = [fields.index(field) for field in id_fields if field in fields]
    source_ids = set(schema.source_ids)

    def get_ids(cells: list[str]) -> tuple[str, ...]:
        return tuple(cells[index].strip('" ') for index in id_indices)

    def get_id_patterns(ids: tuple[str, ...]) -> tuple[object, ...]:
        """Ids that cannot be looked up in `source_ids`, such as `sent_id`, are compared with their digits masked."""
        patterns = tuple(re.sub(r"\d+", "0", value) for value in ids)
        return (ids[0] in source_ids, *patterns[1:]) if source_ids else patterns

    present_ids = {get_ids(cells) for cells in rows.values() if len(cells) >= len(fields)}
    valid_ids = (ids for ids in present_ids if (ids[0] in source_ids if source_ids else re.search(r"\d", ids[0])))
    valid_patterns = set(map(get_id_patterns, valid_ids))
    for span in spans:
        enclosed_ids = {get_ids(cells) for cells in map(unquoted_rows.__getitem__, span) if len(cells) == len(fields)}
        if not valid_patterns.isdisjoint(map(get_id_patterns, enclosed_ids - present_ids)):
            yield span


def _pop_headers(file_name: str, rows: RowsByLine, header: _Header, schema: RowSchema) -> list[str]:
    """Remove the header from `rows`, with its repetitions in concatenated files, and return its column names."""
    cells = rows.pop(header.line_number)
    column_names = list(map(normalize_field_name, cells))
    schema.check_unique_columns(f"{file_name}, line {header.line_number}", column_names)
    known_names = {cell.casefold() for cell in cells if schema.resolve_field(cell) in header.known_fields}
    for line_number in [line for line, row in rows.items() if known_names.issubset(map(str.casefold, row))]:
        if list(map(normalize_field_name, rows.pop(line_number))) != column_names:
            raise InputError(
                f"{file_name}, line {line_number}: a second header must have the columns of the first. "
                "Give the concatenated tables the same columns, in the same order."
            )
    return column_names


def _fix_row_lengths(file_name: str, rows: RowsByLine, names: list[str], delimiter: str, schema: RowSchema) -> None:
    """Pad or join the `rows` whose length differs from that of `names`. Reject one whose cells may have shifted."""
    width, fields = len(names), list(map(schema.resolve_field, names))
    ragged_rows = {line: cells for line, cells in rows.items() if len(cells) < width or any(cells[width:])}
    if not ragged_rows:
        return
    id_index = next(fields.index(field) for field in schema.fields if field in fields)
    min_length = 1 + max(1, id_index, *(fields.index(field) for field in schema.required if field in fields))

    def classify_id(cells: list[str]) -> tuple[bool, ...] | None:
        """Return coarse features of the row's id, which a text that shifted into its column is unlikely to have."""
        if len(cells) < min_length:
            return None
        item_id = cells[id_index].strip()
        return (item_id[0].isdigit(), " " in item_id) if re.search(r"\d", item_id) else (bool(item_id),)

    full_rows = [cells for line, cells in rows.items() if line not in ragged_rows]
    id_classes = set(map(classify_id, full_rows or [rows[min(rows)]])) - {None}
    # Surplus tabs belong to the last column if it is the only text after the id. In most rows, they mean a column.
    *inner_types, last_types = (get_schema_types(schema.fields.get(field, {})) for field in fields[id_index:])
    ends_in_only_text = "string" in last_types and "integer" not in last_types
    ends_in_only_text &= all("integer" in types for types in inner_types[1:])
    can_join = delimiter == "\t" and ends_in_only_text and len(ragged_rows) <= len(full_rows)
    for line_number, cells in ragged_rows.items():
        is_short = len(cells) < width
        if classify_id(cells) not in id_classes or ("\t" in "".join(cells) if is_short else not can_join):
            hint = "" if is_short else f" Put quotes around text that contains {format_value(delimiter)}."
            actual, expected = format_count(len(cells), "cell"), format_count(width, "column")
            raise InputError(f"{file_name}, line {line_number}: got {actual}, but the table has {expected}.{hint}")
        rows[line_number] = cells + [""] * width if is_short else [*cells[: width - 1], "\t".join(cells[width - 1 :])]


def _check_lost_cells(table: RawRows, schema: RowSchema) -> None:
    """Reject a formula, a spreadsheet's error value, and `NA` where it may stand for an empty cell."""
    for field, column_names in schema.group_columns_by_field(table.rows[0]).items():
        if not (field_schema := schema.fields.get(field)):
            continue
        is_verbatim = schema.schema.get("x-any-text") or field_schema.get("x-any-text")
        column = [row.get(column_names[0]) for row in table.rows]
        is_optional_text = field not in schema.required and "string" in get_schema_types(field_schema) and all(column)
        # A single "NA" in a run is a prediction like any other.
        has_missing = is_optional_text and sum(map(column.count, _MISSING_VALUES)) > (schema.kind == "run")
        for index, value in enumerate(column):
            for cell in value if isinstance(value, list) else [value or ""]:
                if cell.startswith(FORMULA_PREFIX):
                    cause = f"a formula in cell {cell[1:]}. Paste it as a value, or save such text as CSV or JSON"
                elif not is_verbatim and _SPREADSHEET_ERROR.fullmatch(cell):
                    cause = f'the error value "{cell}": a spreadsheet took it for a formula. Import it as text'
                elif not is_verbatim and has_missing and cell in _MISSING_VALUES:
                    cause = f'"{cell}". Use an empty cell for no value, or JSON if that is the text'
                else:
                    continue
                raise InputError(f"{table.file_name}, {table.format_location(index)}: `{field}` is {cause}.")
