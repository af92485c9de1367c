"""The format-independent table of a comparison, and its CSV, Markdown and terminal forms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from simpletext_bench.errors import escape_control_characters
from simpletext_bench.formats.spreadsheets import serialize_csv
from simpletext_bench.reports.tables import format_score, format_text_table

type TableRow = Mapping[str, Any]  # values by column key
NOTE_KEY = "(note)"  # its value follows the row's label in every format but CSV
DEVIATIONS_KEY = "(deviations)"  # its value has the standard deviation to show after a cell, by column key
MARKS_KEY = "(marks)"  # its value has the mark to show before a cell, by column key, so that digits stay aligned
_BEST_KEY = "(best)"  # its value has the keys of the columns in which the row is the best
TOTAL_LABEL = "Total"
INTERVAL_KEY, RUN_COUNT_KEY = "interval", "runs"
# The keys of the results table and of results.csv that are not scores.
RESERVED_KEYS = (
    *("rank", "run_id", "team", "level", INTERVAL_KEY, RUN_COUNT_KEY),
    *("may_equal_best", "beats_floor", "status", "reason", "account", "submission_id"),
)
_BOLD_NOTE = "Bold marks the best ranked value of each column that has a direction."

# The widths of an HTML table in pixels, in a wide font, on a page of 1,280.
_PAGE_WIDTH, _CELL_PADDING, _CHARACTER_WIDTH, _TITLE_CHARACTER_WIDTH = 1230, 15, 8.7, 8
_MAX_UNWRAPPED_LENGTH = 32  # of a text cell


@dataclass(frozen=True)
class TableColumn:
    key: str
    title: str
    formatter: Callable[[Any], str] = escape_control_characters
    is_text: bool = False
    direction: int = 0  # 1 if higher values are better, -1 if lower ones are, and 0 if neither

    @classmethod
    def for_score(cls, key: str, title: str, decimals: int = 2, direction: int = 0) -> "TableColumn":
        return cls(key, title, partial(format_score, decimals=decimals), direction=direction)


RANK_COLUMN = TableColumn("rank", "", str)
RUN_COLUMN = TableColumn("run_id", "Run", is_text=True)
TEAM_COLUMN = TableColumn("team", "Team", is_text=True)
REASON_COLUMN = TableColumn("reason", "Reason", is_text=True)


@dataclass(frozen=True)
class ComparisonTable:
    name: str  # the stem of its files
    title: str
    columns: Sequence[TableColumn]
    row_groups: Sequence[Sequence[TableRow]]  # separated by horizontal rules
    notes: Sequence[str] = ()

    @property
    def rows(self) -> list[TableRow]:
        return [row for group in self.row_groups for row in group]

    @property
    def label_column(self) -> TableColumn:
        """The first text column, which labels the rows."""
        return next(column for column in self.columns if column.is_text)

    @property
    def printed_notes(self) -> list[str]:
        """The notes for a format that has bold type."""
        return [*self.notes, *([_BOLD_NOTE] if any(row.get(_BEST_KEY) for row in self.rows) else [])]

    def mark_best_values(self) -> "ComparisonTable":
        """Return a copy that knows each column's best cells among the ranked rows. Cells that print alike are tied."""
        ranked_rows, best_texts = [row for row in self.rows if row.get(RANK_COLUMN.key)], {}
        for column in self.columns:
            values = [row[column.key] for row in ranked_rows if row.get(column.key) is not None]
            if column.direction and len(values) > 1:
                best_texts[column] = column.formatter((max if column.direction > 0 else min)(values))

        def mark_row(row: TableRow) -> TableRow:
            columns = [column for column in best_texts if row.get(RANK_COLUMN.key) and row.get(column.key) is not None]
            keys = {column.key for column in columns if column.formatter(row[column.key]) == best_texts[column]}
            return {**row, _BEST_KEY: keys}

        return replace(self, row_groups=[list(map(mark_row, group)) for group in self.row_groups])

    def is_best(self, row: TableRow, column: TableColumn) -> bool:
        return column.key in row.get(_BEST_KEY, ())

    def format_cell(self, row: TableRow, column: TableColumn) -> str:
        value = row.get(column.key)
        text = "" if value is None else row.get(MARKS_KEY, {}).get(column.key, "") + column.formatter(value)
        deviation = row.get(DEVIATIONS_KEY, {}).get(column.key)
        if deviation is not None and text and (deviation or not isinstance(value, int)):  # A constant count has none.
            text += f" ± {column.formatter(deviation)}"
        return f"{text} {row[NOTE_KEY]}" if row.get(NOTE_KEY) and column is self.label_column else text

    def format_row(self, row: TableRow) -> list[str]:
        return [self.format_cell(row, column) for column in self.columns]

    def select_columns(self, keys: Iterable[str]) -> "ComparisonTable":
        """Return a copy with the columns `keys`, in that order. Unknown keys are skipped."""
        columns_by_key = {column.key: column for column in self.columns}
        return replace(self, columns=[columns_by_key[key] for key in dict.fromkeys(keys) if key in columns_by_key])

    def split_columns(self, get_width: Callable[[TableColumn], float], max_width: float) -> list["ComparisonTable"]:
        """Return parts that each have the rank and label columns, and other columns up to `max_width`."""
        label_keys = [column.key for column in self.columns if column in (RANK_COLUMN, self.label_column)]
        key_groups: list[list[str]] = [[]]
        total_width = 0.0
        for column in self.columns[len(label_keys) :]:
            width = get_width(column)
            if key_groups[-1] and total_width + width > max_width:
                key_groups.append([])
                total_width = 0
            key_groups[-1].append(column.key)
            total_width += width
        return [self.select_columns(label_keys + keys) for keys in key_groups]

    def split_for_html(self) -> list["ComparisonTable"]:
        """Return parts that fit the width of a page."""

        def get_width(column: TableColumn) -> float:
            cell_length = max((len(self.format_cell(row, column)) for row in self.rows), default=0)
            title_width = _TITLE_CHARACTER_WIDTH * max(map(len, column.title.split()), default=0)
            return max(_CHARACTER_WIDTH * min(cell_length, _MAX_UNWRAPPED_LENGTH), title_width) + _CELL_PADDING

        label_width = sum(get_width(column) for column in self.columns if column in (RANK_COLUMN, self.label_column))
        return self.split_columns(get_width, _PAGE_WIDTH - label_width)

    def is_wrapped(self, row: TableRow, column: TableColumn) -> bool:
        return column.is_text and len(self.format_cell(row, column)) > _MAX_UNWRAPPED_LENGTH


def format_key_as_title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def format_markdown_table(table: ComparisonTable, escape: Callable[[str], str]) -> str:
    """Format `table`, without its notes. `escape` turns a cell's text into Markdown."""

    def format_cell(row: TableRow, column: TableColumn) -> str:
        text = escape(table.format_cell(row, column))
        return f"**{text}**" if table.is_best(row, column) else text

    rows = [
        [escape(column.title) or "Rank" for column in table.columns],
        [":---" if column.is_text else "---:" for column in table.columns],
        *([format_cell(row, column) for column in table.columns] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def serialize_table_csv(table: ComparisonTable) -> bytes:
    """Serialise `table` with its column keys as the header, and unrounded values."""
    keys = [column.key for column in table.columns]
    return serialize_csv([keys, *([row.get(key) for key in keys] for row in table.rows)])


def format_terminal_table(table: ComparisonTable) -> str:
    """Format `table` as text. Scores are headed by their keys, which are short and which options take."""
    header = [
        column.title if column.is_text or column is RANK_COLUMN else escape_control_characters(column.key)
        for column in table.columns
    ]
    last_text_index = max(index for index, column in enumerate(table.columns) if column.is_text)
    text = format_text_table(
        [header, *map(table.format_row, table.rows)], right_align=True, left_aligned_count=last_text_index + 1
    )
    return "\n".join([text, "", *table.notes])
