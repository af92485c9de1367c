"""Delimited tables whose header is optional, such as TSAR's files and glossaries.

The schema's `positional_fields` give the column order. A list field spans the trailing cells of a row.
"""

import csv
import re
from itertools import takewhile

from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats.records import Row, normalize_field_name
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import normalize_nfc
from simpletext_bench.scalars import normalize_whitespace

type RowsByLine = dict[int, list[str]]  # the cells of each row, by the number of its first line

_SAMPLE_LINE_COUNT = 200
_MIN_ROWS_PER_LABEL = 4
_COLUMN_NAME = re.compile(r"\W*(\w+\W+){0,3}\w+[):]?")  # up to four words, without a full stop
_NUMBERING = re.compile(r"^unnamed|((?<=\w)s)?[\W\d_]*$")  # pandas writes an empty column name as "Unnamed: 3"


def contains_word(cells: list[str]) -> bool:
    """Return whether the second of `cells` occurs in the first."""
    sentence, word = (normalize_whitespace(normalize_nfc(cell).casefold()).strip('"') for cell in [*cells, "", ""][:2])
    return bool(word) and word in sentence


def detect_delimiter(lines: list[str], schema: RowSchema) -> str | None:
    """Return the delimiter that splits the most `lines` into rows, or None if those are under half of them."""
    sample = [line[:10_000].replace("\r", " ") for line in lines[:_SAMPLE_LINE_COUNT] if line.strip()]

    def count_rows(delimiter: str) -> int:
        quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        rows = (next(csv.reader([line], delimiter=delimiter, quoting=quoting)) for line in sample)  # type: ignore[arg-type]
        return sum(contains_word(row) if schema.starts_with_sentence else any(row[1:]) for row in rows)

    delimiter = max("\t;,|", key=count_rows)
    return delimiter if 2 * count_rows(delimiter) >= len(sample) else None


def infer_column_names(file_name: str, rows: RowsByLine, schema: RowSchema) -> list[str]:
    """Return the column names for `rows`, which have no complete header, and delete their title and header rows."""
    preamble = list(takewhile(lambda cells: _is_title_or_header(cells, schema), rows.values()))
    preamble = preamble if len(preamble) < len(rows) else []
    for line_number in [line_number for line_number, cells in rows.items() if cells in preamble]:
        del rows[line_number]
    if schema.starts_with_sentence:
        _check_words_in_sentences(file_name, rows, schema)
    first_row = set(map(normalize_field_name, next(iter(rows.values()), [])))
    mapped_names = {field: name for field, name in schema.field_mapping.items() if name in first_row}
    leading_names = [mapped_names.get(field, field) for field in schema.positional_fields[:2]]
    trailing_names = next((cells[2:] for cells in reversed(preamble) if any(cells[2:])), [])
    return [*leading_names, *map(normalize_field_name, trailing_names)]


def parse_positional_rows(file_name: str, rows: RowsByLine, column_names: list[str], schema: RowSchema) -> list[Row]:
    """Convert `rows` to dicts of the schema's columns, collecting the trailing cells into the list field."""
    names_by_field = {field: names[0] for field, names in schema.group_columns_by_field(column_names).items()}
    indices = {name: column_names.index(name) for field, name in names_by_field.items() if field in schema.fields}
    records: list[Row] = [
        {name: cells[index] or None for name, index in indices.items() if index < len(cells)} for cells in rows.values()
    ]
    list_indices: list[int] = []
    if list_field := schema.trailing_list_field:
        list_name = names_by_field.get(list_field, list_field)
        list_indices = _find_list_columns(file_name, rows, column_names, list_name, schema)
        lists = [[row[index] for index in list_indices if index < len(row) and row[index]] for row in rows.values()]
        if not any(name.startswith(list_name[:-1]) for name in column_names):  # neither the plural nor the singular
            _check_no_label_column(file_name, rows, lists, list_field)
        for record, entries in zip(records, lists, strict=True):
            record[list_name] = entries[0] if len(entries) == 1 else entries  # a single cell may be a list literal
    if records and schema.kind in ("source", "reference"):  # the keys alone, so that an import can name what it drops
        other_names = [name for index, name in enumerate(column_names) if name and index not in list_indices]
        records[0] |= dict.fromkeys(name for name in other_names if schema.resolve_field(name) not in schema.fields)
    return records


def _is_title_or_header(cells: list[str], schema: RowSchema) -> bool:
    if not any(cells[1:]) or normalize_field_name(cells[1]) == schema.positional_fields[1]:
        return True
    return schema.starts_with_sentence and not contains_word(cells) and bool(_COLUMN_NAME.fullmatch(cells[0].strip()))


def _check_words_in_sentences(file_name: str, rows: RowsByLine, schema: RowSchema) -> None:
    """Reject a file in which most words are not in their sentence, or in which a delimiter splits a sentence."""
    mismatches = {line_number: cells for line_number, cells in rows.items() if not contains_word(cells)}
    for line_number, cells in mismatches.items():
        is_split = len(cells) > 2 and contains_word([" ".join(cells[:2]), cells[2]])
        if 2 * len(mismatches) > len(rows) or (is_split and (" " in cells[1].strip() or contains_word(cells[1:]))):
            raise InputError(
                f"{file_name}, line {line_number}: expected a sentence in the first cell and one of its words in the "
                f"second, got {format_examples(cells, formatter=format_value)}. For other columns, add a header that "
                f"names {', '.join(schema.positional_fields)}."
            )


def _find_list_columns(
    file_name: str, rows: RowsByLine, column_names: list[str], list_name: str, schema: RowSchema
) -> list[int]:
    """Return the indices of the columns whose names differ only by a number, and of the unnamed ones after them."""
    width = max((index + 1 for cells in rows.values() for index, cell in enumerate(cells) if cell), default=0)
    names = [name for index, name in enumerate(column_names + [""] * width) if name or index < width]
    fields = list(map(schema.resolve_field, names))
    start = max(map(fields.index, schema.positional_fields[:-1])) + 1
    stems = {
        index: _NUMBERING.sub("", name)
        for index, name in enumerate(names)
        if name == list_name or (index >= start and fields[index] not in schema.fields)
    }
    list_stem = _NUMBERING.sub("", list_name)
    candidates = {list_stem} if list_stem in stems.values() else set(stems.values()) - {""}
    indices = [index for index, stem in stems.items() if stem in candidates or not stem]
    is_partly_named = candidates and "" in stems.values()
    if len(candidates) > 1 or (is_partly_named and (not stems[indices[0]] or indices[-1] - indices[0] >= len(indices))):
        raise InputError(
            f"{file_name}: cannot determine which of the columns {format_examples(names[start:], 8, format_value)} "
            f"hold the {list_name}. Name those {list_stem}_1, {list_stem}_2 and so on, or remove the others."
        )
    return indices


def _check_no_label_column(file_name: str, rows: RowsByLine, lists: list[list[str]], field: str) -> None:
    """Reject `lists` that all start or end with one of a few values: different words have different substitutes."""
    lists = list({cells[1]: entries for cells, entries in zip(rows.values(), lists, strict=True) if entries}.values())
    if all(entries == lists[0] or len(entries) == 1 for entries in lists):  # a constant baseline
        return
    for index in (0, -1):
        labels = sorted({entries[index] for entries in lists})
        if len(labels) <= max(1, len(lists) // _MIN_ROWS_PER_LABEL):
            raise InputError(
                f"{file_name}: expected only {field} after the word, got {format_examples(labels, 3, format_value)} in "
                f"every row from line {min(rows)} on. Remove that column, or add a header that names the {field}."
            )
