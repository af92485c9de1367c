"""An external table of ratings or metric values, with arbitrary column names."""

import logging
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simpletext_bench.annotation.flattening import flatten_rows
from simpletext_bench.annotation.rating_values import is_missing_value, parse_rating_values
from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_choices,
    format_count,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.dataframes import is_dataframe
from simpletext_bench.formats.field_mapping import check_mapped_fields, get_table_field_mapping
from simpletext_bench.formats.reader import DecodedFile, TableInput, open_table, read_raw_rows, read_records
from simpletext_bench.formats.records import Row, normalize_field_name
from simpletext_bench.formats.schema import MissingFieldsError, RowSchema
from simpletext_bench.formats.spreadsheets import unescape_cell
from simpletext_bench.formats.text import normalize_nfc
from simpletext_bench.formats.values import create_value_parser
from simpletext_bench.tasks.annotation_spec import ID_SCHEMA, TEXT_SCHEMA
from simpletext_bench.tasks.registry import TASKS

logger = logging.getLogger(__name__)

# Each field, with the aliases that can only mean it.
FIELD_ALIASES = {
    "item": ["id", "item_id", "line", *sorted({task.id_fields[0] for task in TASKS.values()})],
    "run": ["run_id", "system", "system_name", "sys_name"],
    "judge": ["judge_id", "annotator", "annotator_id", "rater", "rater_id", "worker", "worker_id"],
    "source": [],
    "output": [],
    "aspect": [],
    "rating": [],
}
_INPUT_PREFIXES, _RESPONSE_PREFIXES = ("input.", "input:"), ("answer.", "output:")  # Mechanical Turk, Toloka
# The names in annotation tools' exports. They apply only if no column has the field's name or an alias.
_TOOL_ALIASES = {
    name: [prefix + alias for prefix in _INPUT_PREFIXES for alias in [name, *FIELD_ALIASES[name]]]
    for name in ("item", "run")
} | {
    "judge": [
        "workerid",
        "assignment:worker_id",
        "_worker_id",
        "_annotator_id",
        "completed_by",
        "completed_by.id",
        "user_id",
        "username",
    ]
}
_MAX_HEADER_LENGTH = 20_000
_ID_FIELDS = ("item", "run", "judge")
_METADATA_COLUMN = re.compile(
    r"^_|(^|[_.:(])(time|timestamp|duration|seconds|secs?|ms|elapsed)($|[_.:)])|(inseconds|_at)$"
    r"|^(agreement|ground_truth|was_cancelled|project|task|updated_by|bulk_created)$"  # Label Studio
    r"|^(total|cancelled)_(annotations|predictions)$|(result|comment)_count$|^(completed|updated)_by\."
)
_EXCLUDED_STATUSES = {"rejected", "returned", "timed-out", "expired", "skipped", "discarded", "draft", "cancelled"}
# Label Studio, Appen and Prodigy mark excluded rows in other columns.
_EXCLUDED_VALUES_BY_COLUMN = {"was_cancelled": {"true", "1"}, "_tainted": {"true", "1"}, "answer": {"ignore"}}


class ExternalTable:
    """The flattened rows of `table`, without those that an annotation tool marks as rejected.

    `columns` maps fields to column names. `where` selects the rows that have the given value in each column. Messages
    call a table in memory `name`.
    """

    def __init__(
        self, table: TableInput, columns: Mapping[str, str], where: Mapping[str, str], name: str = "table"
    ) -> None:
        check_mapped_fields(columns, FIELD_ALIASES)
        self.file = Path(table).name if isinstance(table, str | os.PathLike) else name
        self._user_field_mapping = get_table_field_mapping(columns, "ratings", FIELD_ALIASES)
        self._rows = self._read_rows(table)
        self.column_names = _get_column_names([row for _, row in self._rows])
        self.field_mapping = {
            name: column for name in FIELD_ALIASES if (column := self._find_column(name, self.column_names))
        }
        self._cell_cache: dict[str, list[str]] = {}
        filters = {normalize_field_name(column): value.strip() for column, value in where.items()}
        for column_name in filter(self.column_names.__contains__, filters):
            self._filter_rows(column_name, filters[column_name])
        for column_name in self.list_unmapped_columns():
            if column_name not in filters:
                self._exclude_rejected_rows(column_name)

    def __len__(self) -> int:
        return len(self._rows)

    def format_location(self, row_index: int) -> str:
        return self._rows[row_index][0]

    def get_column(self, column_name: str) -> list[str]:
        """Return the column's cells as stripped strings."""
        if column_name not in self._cell_cache:
            values = [row.get(column_name) for _, row in self._rows]
            if column_name in map(self.field_mapping.get, _ID_FIELDS):
                values = list(map(create_value_parser(ID_SCHEMA), values))
            self._cell_cache[column_name] = list(map(_format_cell, values))
        return self._cell_cache[column_name]

    def find_original_name(self, column_name: str) -> str:
        """Return `column_name` as the table spells it, before normalisation."""
        pattern = r"[ _-]+".join(map(re.escape, column_name.split("_")))
        match = re.search(rf'(?:^|["\t,;|]) *({pattern}) *(?:["\t,;|\r]|$)', self._header_text, re.I | re.M)
        return match[1] if match else column_name

    def get_field(self, name: str) -> list[str]:
        """Return the field's cells, or empty strings if the table has no such field."""
        return self.get_column(self.field_mapping[name]) if name in self.field_mapping else [""] * len(self)

    def list_unmapped_columns(self) -> list[str]:
        return [name for name in self.column_names if name not in self.field_mapping.values()]

    def get_value_columns(self) -> list[str]:
        """Return the columns other than fields and ids."""
        return [
            name
            for name in self.list_unmapped_columns()
            if name not in FIELD_ALIASES["item"] and not name.endswith("_id") and not name.startswith("unnamed:")
        ]

    def is_metadata(self, column_name: str) -> bool:
        """Return whether an annotation tool rather than a judge filled the column."""
        has_prefixes = all(
            any(name.startswith(prefixes) for name in self.column_names)
            for prefixes in (_INPUT_PREFIXES, _RESPONSE_PREFIXES)
        )
        is_response = column_name.startswith(_RESPONSE_PREFIXES)
        return (has_prefixes and not is_response) or bool(_METADATA_COLUMN.search(column_name))

    def list_numeric_columns(self) -> list[str]:
        """Return the value columns in which most cells are numbers, so that a typo in one is reported."""
        numeric_columns = []
        for name in self.get_value_columns():
            cells = [cell for cell in self.get_column(name) if not is_missing_value(cell)]
            if 2 * sum(map(parse_rating_values(cells).__contains__, cells)) > len(cells):
                numeric_columns.append(name)
        return numeric_columns

    def select_columns(self, names: Sequence[str], parameter: str) -> list[str]:
        """Return `names` normalised. If one is not an unmapped column, raise an InputError that names `parameter`."""
        column_names = list(dict.fromkeys(map(normalize_field_name, names)))
        for name in column_names:
            if name not in self.list_unmapped_columns():
                expected = format_choices(name, self.list_unmapped_columns())
                raise InputError(
                    f"{self.file}: no column {format_value(name)} for `{parameter}=`; expected {expected}."
                )
        return column_names

    def parse_numeric_column(
        self, column_name: str, row_indexes: Sequence[int], expected: str = "a number"
    ) -> dict[int, float]:
        """Return the numbers by row index, without missing values. `expected` describes a valid cell in the error."""
        cells = self.get_column(column_name)
        values_by_cell = parse_rating_values(cells[index] for index in row_indexes)
        return self.convert_cells(column_name, row_indexes, values_by_cell, expected)

    def convert_cells(
        self, column_name: str, row_indexes: Sequence[int], values_by_cell: Mapping[str, float], expected: str
    ) -> dict[int, float]:
        """Look up each filled cell in `values_by_cell`, and return the results by row index. Reject other cells."""
        cells = self.get_column(column_name)
        filled_indexes = [index for index in row_indexes if not is_missing_value(cells[index])]
        issues = (
            ValidationIssue(self.format_location(index), column_name, format_value(cells[index]), expected)
            for index in filled_indexes
            if cells[index] not in values_by_cell
        )
        raise_for_issues(self.file, issues)
        return {index: values_by_cell[cells[index]] for index in filled_indexes}

    def find_list_row(self, column_name: str) -> int | None:
        """Return the index of the first row whose cell is a list of several numbers or objects."""
        for index, (_, row) in enumerate(self._rows):
            value = row.get(column_name)
            if isinstance(value, list) and not all(isinstance(entry, str) and not entry.isdigit() for entry in value):
                return index
        return None

    def unpivot_judge_columns(self, names: Sequence[str]) -> None:
        """Replace each row with one for each judge in `names`, which are the columns of their ratings."""
        if judge_column := self.field_mapping.get("judge"):
            raise InputError(
                f"{self.file}: `judge_columns=` requires a table without a judge column, got {judge_column}."
            )
        self.field_mapping.pop("rating", None)
        judge_columns = self.select_columns(names, "judge_columns")
        self._set_rows(
            [
                (f"{location}, column {name}", row | {"judge": name, "rating": row.get(name)})
                for location, row in self._rows
                for name in judge_columns
            ]
        )
        self.field_mapping |= {"judge": "judge", "rating": "rating"}

    def build_duplicate_error(self, first_index: int, second_index: int, description: str, hint: str) -> InputError:
        """Return the error for two rows with the same key and different values, which `description` names.

        It lists the text columns in which the rows differ, because one of those may be an unmapped part of the key.
        """
        numeric_columns = self.list_numeric_columns()
        differing_columns = [
            name
            for name in self.list_unmapped_columns()
            if name not in numeric_columns and self.get_column(name)[first_index] != self.get_column(name)[second_index]
        ]
        difference = f" They differ in {format_examples(differing_columns)}." if differing_columns else ""
        return InputError(
            f"{self.file}: {self.format_location(first_index)} and {self.format_location(second_index)} have two "
            f'{description}.{difference} {hint}, or select rows with `where={{"HEADER": "VALUE"}}`.'
        )

    def _read_rows(self, table: TableInput) -> list[tuple[str, Row]]:
        """Return the flattened rows, each with its location in the file."""
        names_by_field = {
            name: [self._user_field_mapping.get(name, name), name, *aliases, *_TOOL_ALIASES.get(name, [])]
            for name, aliases in FIELD_ALIASES.items()
        }
        properties: dict[str, Any] = {name: {} for names in names_by_field.values() for name in names}
        item_column = self._user_field_mapping.get("item", "item")
        hint = 'Name the column of item ids with `columns={"item": "HEADER"}`.'
        try:
            schema = RowSchema({"required": [item_column], "properties": properties, "x-any-text": True})
            table, _ = open_table(table, schema, self.file)
            if is_dataframe(table):
                self._check_unique_columns(table)
            raw_rows = [row for row in read_raw_rows(table, schema, self.file) if isinstance(row, dict)]
        except MissingFieldsError:
            raise InputError(f"{self.file}: no column {item_column}, nor any other known column. {hint}") from None
        rows = [{normalize_field_name(key): row[key] for key in row} for row in raw_rows]
        self._header_text = (
            table.text[:_MAX_HEADER_LENGTH]
            if isinstance(table, DecodedFile)
            else "\n".join(map(str, _get_column_names(raw_rows)))
        )
        if not (column_names := _get_column_names(rows)):
            raise InputError(f"{self.file}: expected a table with a header, got no rows.")
        if not (actual_item_column := self._find_column("item", column_names)):
            actual = format_examples(column_names, max_count=12, formatter=format_value)
            raise InputError(f"{self.file}: no column {item_column}, only {actual}. {hint}")

        # Validation rejects duplicate columns and missing ids, and gives the locations. It cannot take nested values.
        properties = {
            name: TEXT_SCHEMA for name in column_names if all(isinstance(row.get(name), str | None) for row in rows)
        }
        schema = RowSchema(
            {
                "required": [actual_item_column],
                "properties": properties | {actual_item_column: ID_SCHEMA},
                "x-any-text": True,
            }
        )
        records = read_records(table, schema, self.file)
        verbatim_columns = {name for field in ("source", "output") for name in names_by_field[field]}
        flat_rows = flatten_rows(rows, verbatim_columns, names_by_field["judge"])
        return [(records.format_location(index), row) for index, row in flat_rows]

    def _check_unique_columns(self, frame: Any) -> None:
        names = list(map(normalize_field_name, frame.columns))
        RowSchema({"properties": {name: {} for name in names}}).check_unique_columns(self.file, names)

    def _find_column(self, name: str, column_names: Sequence[str]) -> str | None:
        """Return the column of the field `name`, or None.

        The user's mapping applies to both the ratings and the scores table, so the default names are tried after it.
        """
        if self._user_field_mapping.get(name) in column_names:
            return self._user_field_mapping[name]
        unmapped_columns = [column for column in column_names if column not in self._user_field_mapping.values()]
        for aliases in ([name], FIELD_ALIASES[name], _TOOL_ALIASES.get(name, [])):
            matches = [column for column in unmapped_columns if column in aliases]
            if len(matches) > 1:
                raise InputError(
                    f"{self.file}: {' and '.join(matches)} can each be the {name}. "
                    f'Select one with `columns={{"{name}": "HEADER"}}`.'
                )
            if matches:
                return matches[0]
        return None

    def _filter_rows(self, column_name: str, value: str) -> None:
        cells = self.get_column(column_name)
        rows = [row for row, cell in zip(self._rows, cells, strict=True) if cell.casefold() == value.casefold()]
        if not rows:
            actual = format_examples(sorted(set(cells)), max_count=8, formatter=format_value)
            raise InputError(f"{self.file}: no row whose {column_name} is {format_value(value)}, only {actual}.")
        self._set_rows(rows)

    def _exclude_rejected_rows(self, column_name: str) -> None:
        """Exclude the rows that `column_name` marks as rejected or unfinished work."""
        excluded_values = (
            _EXCLUDED_STATUSES if column_name.endswith("status") else _EXCLUDED_VALUES_BY_COLUMN.get(column_name)
        )
        if not excluded_values:
            return
        cells = self.get_column(column_name)
        if counts := Counter(cell for cell in cells if cell.casefold() in excluded_values):
            logger.warning(
                "%s: excluded %s whose %s is %s.",
                self.file,
                format_count(counts.total(), "row"),
                column_name,
                " or ".join(map(format_value, counts)),
            )
            self._set_rows([row for row, cell in zip(self._rows, cells, strict=True) if cell not in counts])

    def _set_rows(self, rows: list[tuple[str, Row]]) -> None:
        self._rows = rows
        self._cell_cache.clear()


def check_columns_exist(names: Sequence[str], tables: Sequence[ExternalTable], parameter: str) -> None:
    """Raise an InputError that names `parameter` unless each of `names` is a column of at least one of `tables`."""
    column_names = list(dict.fromkeys(name for table in tables for name in table.column_names))
    for name in map(normalize_field_name, names):
        if name not in column_names:
            raise InputError(
                f"No column {format_value(name)} for `{parameter}=`; expected {format_choices(name, column_names)}."
            )


def _get_column_names(rows: Sequence[Row]) -> list[str]:
    return list(filter(None, dict.fromkeys(name for row in rows for name in row)))


def _format_cell(value: Any) -> str:
    """Convert `value` to a string. A list of strings, such as an output's sentences, is joined with spaces."""
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        value = " ".join(value)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else normalize_nfc(unescape_cell(str(value))).strip()
