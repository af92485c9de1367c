"""Detection and parsing of plain-text runs, which have no ids and one line per source, in the order of the sources."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from simpletext_bench.errors import InputError, format_count
from simpletext_bench.formats.csv import has_header
from simpletext_bench.formats.dataframes import is_dataframe
from simpletext_bench.formats.json import is_valid_json
from simpletext_bench.formats.lines import LineFile, is_missing, read_lines
from simpletext_bench.formats.reader import DATA_SUFFIXES, DecodedFile, is_documentation_or_code
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import check_row_count, normalize_nfc, split_lines
from simpletext_bench.tasks.base import ParsedRun
from simpletext_bench.tasks.simplification.line_alignment import (
    MAX_NEAR_OFFSET,
    compute_alignment_similarity,
    find_line_shift,
    find_misordered_line,
)
from simpletext_bench.tasks.simplification.predictions import LineLayout

_SAMPLE_SIZE = 200  # non-empty lines from which the format is detected
_MAX_SAMPLED_LINE_LENGTH = 10_000
_MAX_TITLE_LINE_COUNT = 4  # lines that may precede a table's header
_MIN_TABULAR_LINE_PROPORTION = 0.8
_DELIMITER_PATTERN = re.compile(r"[\t,;|]")
_JSON_LINE_PATTERN = re.compile(r"""[\[\]{}\s,]+|[\[{\s]*["'][^"']*["']\s*:.*|[\[{]*".*",|[\d.]+,""")


def detect_plain_text_run(table: Any, schema: RowSchema, ids: Iterable[str]) -> LineFile | None:
    """Return the lines of `table` if it is a plain-text file or a list of strings.

    The result is None if `table` has rows with fields, even invalid ones. The source `ids` help to recognise a table
    without a header.
    """
    if isinstance(table, DecodedFile):
        return _detect_plain_text_file(table, schema, set(ids))
    if isinstance(table, str | os.PathLike | Mapping) or is_dataframe(table) or not isinstance(table, Iterable):
        return None
    has_text = any(isinstance(entry, str) for entry in table)
    if has_text and all(isinstance(entry, str) or is_missing(entry) for entry in table):
        return read_lines(table, "run")
    return None


def parse_plain_text_run(file: LineFile, layouts: Sequence[LineLayout], schema: RowSchema) -> ParsedRun:
    """Convert the lines of `file` to rows, with the ids of the matching one of `layouts`.

    Raises:
        InputError: The line count matches no layout, a line is too long, or the lines are in the wrong order.
    """
    file.check_plain_text("a table or JSON with the fields " + " and ".join(schema.required))
    layout = select_layout(file, layouts)
    if layout is None:
        shift_warnings, _ = detect_shift(file, layouts[0].sources, "line")
        raise InputError(
            f"{file.name}: a plain-text run must have {format_expected_counts(layouts, 'line')}, "
            f"got {format_count(file.line_count, 'line')}. Empty lines count, and the order is that of the sources. "
            f"Alternatively, submit JSON, or a table whose header names {' and '.join(schema.required)}.",
            *shift_warnings,
        )
    texts, text_field = file.texts[: len(layout.ids)], schema.required[-1]
    max_length = schema.fields[text_field]["maxLength"]
    for line_number, text in enumerate(texts, start=1):
        if len(text) > max_length:
            raise InputError(
                f"{file.name}, line {line_number}: a line must have at most {max_length:,} characters, "
                f"got {len(text):,}."
            )
    shift_warnings = check_text_order(file, layout, "line")
    columns = {name: [row.get(name) for row in layout.ids] for name in schema.fields} | {text_field: list(texts)}
    return ParsedRun(Records(file.name, "line", range(1, len(texts) + 1), columns), file.run_name, shift_warnings)


def select_layout(file: LineFile, layouts: Sequence[LineLayout]) -> LineLayout | None:
    """Return the layout with the line count of `file`, if any. Among several, the one with the most similar sources."""
    candidates = [layout for layout in layouts if file.matches_source_count(len(layout.ids))]
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda layout: compute_alignment_similarity(file.texts, layout.sources), default=None)


def format_expected_counts(layouts: Sequence[LineLayout], unit: str) -> str:
    """Return the number of texts that each of `layouts` requires. `unit` is "line" or "row"."""
    counts = (f"{format_count(len(layout.ids), unit)} (one for each {layout.noun})" for layout in layouts)
    return " or ".join(dict.fromkeys(counts))


def check_text_order(file: LineFile, layout: LineLayout, unit: str) -> list[str]:
    """Return a warning if `file` is shifted against `layout`, and raise `InputError` if it is in another order."""
    shift_warnings, is_near_shift = detect_shift(file, layout.sources, unit)
    if not is_near_shift and (misordered_line := find_misordered_line(file.texts[: len(layout.ids)], layout.sources)):
        line_number, offset = misordered_line
        raise InputError(
            f"{file.name}: the {unit}s are not in the order of the sources: {unit} {line_number} matches source "
            f"{line_number + offset}. Reorder them, or submit rows with ids.",
            *shift_warnings,
        )
    return shift_warnings


def detect_shift(file: LineFile, sources: Sequence[str], unit: str) -> tuple[list[str], bool]:
    """Return a warning if `file` is shifted against `sources`, and whether the offset is at most `MAX_NEAR_OFFSET`."""
    if file.line_count > 2 * len(sources):  # searching an oversized file would be slow
        return [], False
    shift = find_line_shift(file.texts[: file.line_count], sources)
    if shift is None:
        return [], False
    return [f"{file.name}: {shift.format_warning(unit)}"], abs(shift.offset) <= MAX_NEAR_OFFSET


def _detect_plain_text_file(file: DecodedFile, schema: RowSchema, source_ids: set[str]) -> LineFile | None:
    """Return the lines of `file`, unless it is as a whole JSON or a table, even an invalid one."""
    if file.name.lower().endswith(DATA_SUFFIXES) or is_documentation_or_code(file.name):
        return None
    check_row_count(file.name, file.text.count("\n"))
    lines = split_lines(normalize_nfc(file.text))
    sample = [
        line.strip()[:_MAX_SAMPLED_LINE_LENGTH].replace("\r", " ")
        for line in islice(filter(str.strip, lines), _SAMPLE_SIZE)
    ]
    resembles_json = 2 * sum(bool(_JSON_LINE_PATTERN.fullmatch(line)) for line in sample) > len(sample)
    if not sample or resembles_json or is_valid_json(file.text):
        return None
    if _starts_with_header(sample, schema) or _is_table(sample, source_ids):
        return None
    return LineFile(file.name, lines)


def _starts_with_header(lines: list[str], schema: RowSchema) -> bool:
    """Return whether `lines` start with a header of `schema`.

    A sentence may have the word "prediction" between commas, so a header must name the id field, or only fields.
    """
    fields = {schema.resolve_field(cell.strip('" ')) for cell in _DELIMITER_PATTERN.split(lines[0])}
    is_header = fields <= schema.fields.keys() or bool(fields & {schema.id_field, *schema.field_mapping})
    return is_header or has_header("\n".join(lines[: _MAX_TITLE_LINE_COUNT + 1]), schema)


def _is_table(lines: list[str], source_ids: set[str]) -> bool:
    """Return whether most `lines` have a source id, tabs, equal cell counts or CSV quoting."""
    rows = [_DELIMITER_PATTERN.split(line.replace('"', "")) for line in lines]
    id_row_count = sum(
        cells[0].strip() in source_ids or cells[-1].strip() in source_ids for cells in rows if len(cells) > 1
    )
    if 2 * id_row_count > len(lines) or 2 * sum("\t" in line for line in lines) > len(lines):
        return True
    comma_lines = [line for line in lines if "," in line]
    if len(comma_lines) > 1 and all(line[0] == line[-1] == '"' for line in comma_lines):
        return True
    return len(lines) > 1 and any(_has_regular_cells(lines, delimiter) for delimiter in ",;|")


def _has_regular_cells(lines: list[str], delimiter: str) -> bool:
    """Return whether nearly all `lines` have the same number of cells, or start with an integer cell.

    Prose has a space after its punctuation, so a line with a space after the first `delimiter` has no cell count.
    """
    rows = [cells for line in lines if len(cells := next(csv.reader([line], delimiter=delimiter))) > 1]
    row_counts_by_width = Counter(len(cells) for cells in rows if not cells[1].startswith(" "))
    numbered_row_count = sum(cells[0].isdigit() for cells in rows)
    return max([numbered_row_count, *row_counts_by_width.values()]) > _MIN_TABULAR_LINE_PROPORTION * len(lines)
