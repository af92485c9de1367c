"""The reader of another tool's per-item scores, from a wide or a long table."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.annotation.external_tables import FIELD_ALIASES, ExternalTable
from simpletext_bench.annotation.rating_values import is_missing_value, parse_rating_values
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.field_values import extract_item_keys
from simpletext_bench.errors import InputError, ValidationIssue, format_examples, format_value, raise_for_issues
from simpletext_bench.formats.digit_groups import check_column_digit_groups
from simpletext_bench.formats.field_mapping import get_table_field_mapping
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.data import ItemKey

LINE_COLUMN, SENTENCE_COLUMN = "line", "sent_id"
# The column names of each field, in order of precedence. The task's id fields precede those of `item`.
_COLUMN_NAMES = {
    "item": ["item", "item_id", "id", LINE_COLUMN],
    "run": ["run", *FIELD_ALIASES["run"], "run_name", "file", "file_name", "filename", "model"],
    "metric": ["metric", "metric_name", "score_name", "measure", "aspect", "variable", "name"],
    "score": ["score", "value", "rating"],
}
_NON_SCORE_COLUMN = re.compile(r".*_id|unnamed:.*|index|idx|level_\d|seed|group|source|output|reference|prediction")


class ScoreColumn(NamedTuple):
    """One run's values of one score."""

    title: str
    run_name: str  # from the table's run column, or else from its file name
    values: dict[ItemKey, float]


class ScoreFile(NamedTuple):
    name: str
    columns: list[ScoreColumn]
    has_run_column: bool
    ignored_column_names: list[str]  # those without numbers that are no field of the task


def read_score_file(table_input: TableInput, name: str, collection: Collection) -> ScoreFile:
    """Read the scores in `table_input`, which messages call `name` if it is in memory. Missing values are omitted.

    Raises:
        InputError: An id is unknown, a value is not a number, or one item has two different values.
    """
    task, field_mapping = collection.task, collection.setup.field_mapping
    mapping = get_table_field_mapping(field_mapping, "scores", [*_COLUMN_NAMES, task.id_fields[0]])
    item_names = [*filter(None, map(mapping.get, ["item", task.id_fields[0]])), task.id_fields[0]]
    table = _open_table(table_input, name, item_names, mapping.get("run", "run"))
    names = {
        field: next(filter(table.column_names.__contains__, [mapping.get(field), *aliases]), None)
        for field, aliases in _COLUMN_NAMES.items()
    }
    item_keys = _read_item_keys(table, table.field_mapping["item"], collection)
    if run_column := names["run"]:
        run_names = _get_filled_column(table, run_column, "a run's id or file name")
    else:
        run_names = [Path(table.file).stem if isinstance(table_input, str | os.PathLike) else name] * len(table)

    known_names = {run_column, table.field_mapping["item"], *_COLUMN_NAMES["item"], *task.id_fields}
    known_names |= {*collection.records["source"].columns, *task.table_fields["run"]} - {"score"}
    other_names = [
        name for name in table.column_names if name not in known_names and not _NON_SCORE_COLUMN.fullmatch(name)
    ]
    if names["metric"] and names["score"]:
        numeric_names, other_names = [names["score"]], []
        titles = {names["score"]: _get_filled_column(table, names["metric"], "a score's name")}
    else:
        numeric_names = [name for name in other_names if _is_numeric(table.get_column(name))]
        titles = {name: [table.find_original_name(name)] * len(table) for name in numeric_names}

    indices: defaultdict[tuple[str, str], dict[ItemKey, int]] = defaultdict(dict)
    columns: dict[tuple[str, str], ScoreColumn] = {}
    for column_name in numeric_names:
        check_column_digit_groups(table.file, column_name, table.get_column(column_name), table.format_location)
        for index, number in table.parse_numeric_column(column_name, range(len(table))).items():
            key, item_key = (titles[column_name][index], run_names[index]), item_keys[index]
            first_index = indices[key].setdefault(item_key, index)
            if key not in columns:
                columns[key] = ScoreColumn(*key, {})
            if columns[key].values.setdefault(item_key, number) != number:
                hint = (
                    "" if run_column else ' If they are of two runs, name that column with `columns={"run": "HEADER"}`.'
                )
                raise InputError(
                    f"{table.file}: {table.format_location(first_index)} and {table.format_location(index)} have two "
                    f"values of {format_value(key[0])} for one item and run. Keep one row.{hint}"
                )
    if not columns:
        actual = format_examples(table.column_names, 12, format_value)
        raise InputError(f"{table.file}: expected a column of numbers beside the ids, got only {actual}.")
    ignored_names = [name for name in other_names if name not in numeric_names]
    return ScoreFile(table.file, list(columns.values()), run_column is not None, ignored_names)


def list_sentence_keys(collection: Collection) -> list[ItemKey]:
    """Return the document and sentence id of each source row, or an empty list if the items have no sentences."""
    records = collection.records["source"]
    sentence_ids = records.columns.get(SENTENCE_COLUMN, [None])
    if not collection.task.levels or None in sentence_ids:
        return []
    keys = extract_item_keys(collection.task, records, collection.indexed_sources)
    return [(item_id, str(sentence_id)) for (item_id, _), sentence_id in zip(keys, sentence_ids, strict=True)]


def _open_table(table: TableInput, name: str, item_names: Sequence[str], run_name: str) -> ExternalTable:
    """Open `table` with the first of `item_names` that it has as its item column, or else with a generic one."""
    opened = ExternalTable(table, {"item": item_names[0], "run": run_name}, {}, name)
    item_name = next(filter(opened.column_names.__contains__, item_names), None)
    opened.field_mapping["item"] = item_name or opened.field_mapping["item"]
    return opened


def _is_numeric(cells: Sequence[str]) -> bool:
    """Return whether most filled `cells` are numbers, so that any other one is reported."""
    filled_cells = [cell for cell in cells if not is_missing_value(cell)]
    return 2 * sum(map(parse_rating_values(filled_cells).__contains__, filled_cells)) > len(filled_cells)


def _get_filled_column(table: ExternalTable, column_name: str, expected: str) -> list[str]:
    cells = table.get_column(column_name)
    raise_for_issues(
        table.file,
        (
            ValidationIssue(table.format_location(index), column_name, "no value", expected)
            for index, cell in enumerate(cells)
            if not cell
        ),
    )
    return cells


def _read_item_keys(table: ExternalTable, item_column: str, collection: Collection) -> list[ItemKey]:
    """Return the item of each row of `table`."""
    task, sentence_keys = collection.task, list_sentence_keys(collection)
    source_keys = list(dict.fromkeys(extract_item_keys(task, collection.records["source"], collection.indexed_sources)))
    if item_column == LINE_COLUMN:
        return _read_line_numbers(table, [source_keys, sentence_keys])
    judged_keys = collection.references.item_sets[0].item_keys
    judged_ids = {item_id for item_id, _ in judged_keys}
    keys = [*judged_keys, *(key for key in source_keys if key[1] or key[0] not in judged_ids)]
    if sentence_keys and SENTENCE_COLUMN in table.column_names:
        keys = sentence_keys
    fields_by_key = {key: task.get_id_fields(*key) for key in keys}
    id_field, *part_fields = fields_by_key[keys[0]]
    present_fields = [field for field in part_fields if field in table.column_names]
    keys_by_cells: dict[tuple[str, ...], ItemKey] = {}
    for key, fields in fields_by_key.items():
        cells = tuple(normalize_whitespace(str(fields[field])) for field in [id_field, *present_fields])
        if keys_by_cells.setdefault(cells, key) != key and present_fields != part_fields:
            raise InputError(f"{table.file}: the rows must have {' and '.join(fields)}, which identify an item.")
    columns = [map(normalize_whitespace, table.get_column(name)) for name in [item_column, *present_fields]]
    example = format_value(", ".join(next(iter(keys_by_cells))))
    expected = f"an item of the sources, such as {example}"
    hint = f"Line numbers belong in a column named {LINE_COLUMN}."
    return _look_up_keys(table, list(zip(*columns, strict=True)), keys_by_cells, expected, hint)


def _read_line_numbers(table: ExternalTable, layouts: Sequence[Sequence[ItemKey]]) -> list[ItemKey]:
    """Look up the line numbers in the one of `layouts`, the items in order or their sentences, that they refer to."""
    cells, (item_keys, sentence_keys) = table.get_column(LINE_COLUMN), layouts
    last_line = max((int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10), default=0)
    if len(sentence_keys) > len(item_keys) > last_line and "0" not in cells:
        raise InputError(
            f"{table.file}: the lines end at {last_line:,}, so they may count the {len(item_keys):,} documents or "
            f"their {len(sentence_keys):,} sentences. Give ids in place of line numbers."
        )
    keys = sentence_keys if sentence_keys and last_line > len(item_keys) else item_keys
    keys_by_cells: dict[tuple[str, ...], ItemKey] = {(str(line),): key for line, key in enumerate(keys, start=1)}
    return _look_up_keys(table, [(cell,) for cell in cells], keys_by_cells, f"a number from 1 to {len(keys):,}")


def _look_up_keys(
    table: ExternalTable,
    rows: Sequence[tuple[str, ...]],
    keys_by_cells: Mapping[tuple[str, ...], ItemKey],
    expected: str,
    hint: str = "",
) -> list[ItemKey]:
    field = table.field_mapping["item"]
    raise_for_issues(
        table.file,
        (
            ValidationIssue(
                table.format_location(index),
                field,
                format_value(", ".join(cells)),
                expected,
                hint * cells[0].isdecimal(),
            )
            for index, cells in enumerate(rows)
            if cells not in keys_by_cells
        ),
    )
    return [keys_by_cells[cells] for cells in rows]
