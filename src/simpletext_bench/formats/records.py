"""Tables before and after validation, with the location of each row in its file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

type Row = dict[str, Any]

INDEX_COLUMN = "(index)"  # the column name for the unnamed index of a DataFrame


@dataclass(frozen=True)
class _LocatedRows:
    file_name: str
    position_unit: str  # "row" or "line"
    positions: Sequence[int]  # the row or line number of each row, from 1
    is_delimited: bool = field(default=False, kw_only=True)  # CSV, TSV or xlsx, which a spreadsheet may have altered

    def __len__(self) -> int:
        return len(self.positions)

    def format_location(self, row_index: int) -> str:
        """Return the location of a row for messages, such as "line 7"."""
        return f"{self.position_unit} {self.positions[row_index]}"


@dataclass(frozen=True)
class RawRows(_LocatedRows):
    """Parsed rows that have not been validated. A row can be any JSON value."""

    rows: list[Any]
    has_decimal_commas: bool = False  # whether "0,5" is a number, as in a file that semicolons delimit
    blank_positions: Sequence[int] = ()  # of the blank rows that the parser skipped

    @classmethod
    def from_rows(cls, file_name: str, rows: list[Any]) -> "RawRows":
        return cls(file_name, "row", range(1, len(rows) + 1), rows)


@dataclass(frozen=True)
class Records(_LocatedRows):
    """Validated rows, stored as one column for each field of their schema. None marks a missing value."""

    columns: dict[str, list[Any]]
    ignored_column_names: Sequence[str] = ()  # the columns that are not fields of the schema
    mapped_column_names: Sequence[str] = ()  # the column name of each field; empty without a field mapping
    ignored_columns: Mapping[str, list[Any]] = field(default_factory=dict)  # raw values; only with `x-keep-ignored`
    further_fields: tuple[str, ...] = ()  # the keys of `columns` that the task's schema does not declare

    def __getitem__(self, field: str) -> list[Any]:
        return self.columns[field]

    def select(self, row_indices: Sequence[int]) -> "Records":
        columns = {name: [column[index] for index in row_indices] for name, column in self.columns.items()}
        positions = [self.positions[index] for index in row_indices]
        return Records(self.file_name, self.position_unit, positions, columns, further_fields=self.further_fields)

    def to_rows(self) -> list[Row]:
        """Return a dict for each row, without its missing values."""
        return [
            {field: value for field, value in zip(self.columns, values, strict=True) if value is not None}
            for values in zip(*self.columns.values(), strict=True)
        ]


def merge_row_values(column: Sequence[Any], index_groups: Sequence[Sequence[int]]) -> list[Any]:
    """Return the value that each group of rows has in `column`. If any group has several, return each group's list."""
    value_groups = [[column[index] for index in indices] for indices in index_groups]
    present_groups = [[value for value in values if value is not None] or [None] for values in value_groups]
    is_constant = all(values.count(values[0]) == len(values) for values in present_groups)
    return [values[0] for values in present_groups] if is_constant else value_groups


def normalize_field_name(column_name: object) -> str:
    """Return `column_name` in snake case: " Pair ID" gives "pair_id"."""
    return re.sub(r"[\s-]+", "_", str(column_name).strip().lower())
