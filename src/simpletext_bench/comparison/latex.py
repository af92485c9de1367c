"""Comparison tables as LaTeX, which does the layout.

A table that fits a page is a float, which adjustbox scales down if necessary. A longer one is a longtable, which breaks
across pages but cannot be scaled or used in two-column mode; xltabular gives its text columns the remaining width.
"""

import re
import textwrap
from collections.abc import Sequence
from functools import partial

from simpletext_bench.comparison.table_model import DEVIATIONS_KEY, REASON_COLUMN, ComparisonTable, TableColumn

_HEADER_COMMENT = r"% Needs \usepackage{booktabs,adjustbox,xltabular}."
_STYLE = r"\footnotesize\setlength{\tabcolsep}{0.3em}\renewcommand{\_}{\textunderscore\allowbreak}"
_RAGGED_RIGHT = r">{\raggedright\arraybackslash}"
_MAX_FLOAT_ROW_COUNT = 50

# The total width of the columns after the row labels, in characters, on a page of the article class.
_DEFAULT_WIDTH = 48  # fits a float at about its natural size
_MAX_LONGTABLE_WIDTH = 62  # leaves a fifth of the line for the labels
_MAX_FLOAT_WIDTH = 90  # a float remains legible when scaled down from this

_TEXT_COLUMN_WIDTH = 16  # nominal, because text wraps
_MAX_UNWRAPPED_LENGTH = 32  # of a text cell in a float
_MAX_WRAPPED_COLUMN_EMS, _MAX_WRAPPED_TOTAL_EMS = 18, 24  # in a float
_MAX_TEXT_LENGTH, _MAX_REASON_LENGTH = 150, 1000
_LONG_WORD = re.compile(r"[^ _-]{13,}")
_WORD_PIECE_LENGTH = 4
_UNSUPPORTED_CHARACTER = re.compile(r"[^\x20-\x7eà-ïñ-öø-ýÀ-ÏÑ-ÖØ-Ýß†‡±]")  # pdflatex fails on a missing glyph
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "†": r"\dag{}", "‡": r"\ddag{}", "±": r"$\pm$"},
}


def render_latex_table(table: ComparisonTable) -> bytes:
    """Render `table`. Columns that exceed the page's width continue in further tables, which repeat the row labels."""
    is_float = len(table.rows) <= _MAX_FLOAT_ROW_COUNT
    parts = table.split_columns(partial(_get_column_width, table), _get_max_width(table))
    lines = [_HEADER_COMMENT]
    for part in parts:
        caption = _escape_latex(table.title) + ("" if part is parts[0] else " (continued)")
        notes = _escape_latex(" ".join(table.printed_notes)) if part is parts[-1] else ""
        lines += (_render_float if is_float else _render_longtable)(part, caption, notes)
    return "\n".join([*lines, ""]).encode()


def select_fitting_keys(
    table: ComparisonTable, keys_by_priority: Sequence[str], required_keys: Sequence[str], text_column_count: int = 0
) -> list[str]:
    """Return the leading `keys_by_priority` that are required or fit a page's width, in the order of `table`.

    `text_column_count` further columns share that width, unless they alone exceed it and so split the table.
    """
    remaining_width = _get_max_width(table) - text_column_count * _TEXT_COLUMN_WIDTH
    has_deviations = any(row.get(DEVIATIONS_KEY) for row in table.rows)  # They double the width of a cell.
    default_width = _MAX_FLOAT_WIDTH if has_deviations else _DEFAULT_WIDTH
    max_width = remaining_width if 0 < remaining_width < default_width else default_width
    columns = {column.key: column for column in table.columns}
    selected_keys, total_width = set(), 0
    for key in keys_by_priority:
        total_width += _get_column_width(table, columns[key])
        if total_width > max_width and key not in required_keys:
            break
        selected_keys.add(key)
    return [key for key in columns if key in selected_keys]


def _get_max_width(table: ComparisonTable) -> int:
    return _MAX_FLOAT_WIDTH if len(table.rows) <= _MAX_FLOAT_ROW_COUNT else _MAX_LONGTABLE_WIDTH


def _render_float(table: ComparisonTable, caption: str, notes: str) -> list[str]:
    column_types = _format_float_column_types(table)
    return [
        r"\begin{table*}[tp]",
        rf"\caption{{{caption}}}",
        rf"\smallskip\centering{_STYLE}",
        r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.75\textheight}",
        rf"\begin{{tabular}}{{@{{}}{column_types}@{{}}}}",
        *_render_header(table),
        *_render_body(table),
        r"\end{tabular}",
        r"\end{adjustbox}",
        *([rf"\par\smallskip\raggedright {notes}\par"] if notes else []),
        r"\end{table*}",
    ]


def _render_longtable(table: ComparisonTable, caption: str, notes: str) -> list[str]:
    column_types = "".join(_RAGGED_RIGHT + "X" if column.is_text else "r" for column in table.columns)
    header = _render_header(table)
    return [
        rf"\begingroup{_STYLE}",
        rf"\begin{{xltabular}}{{\linewidth}}{{@{{}}{column_types}@{{}}}}",
        rf"\caption{{{caption}}} \\",
        *header,
        r"\endfirsthead",
        *header,
        r"\endhead",
        *_render_body(table),
        r"\end{xltabular}",
        *([rf"\noindent\raggedright {notes}\par"] if notes else []),
        r"\endgroup",
        r"\suppressfloats[t]",  # A later float would otherwise interrupt the table on its last page.
    ]


def _format_float_column_types(table: ComparisonTable) -> str:
    """Return the argument of `tabular`. Columns of long text wrap, and share `_MAX_WRAPPED_TOTAL_EMS`."""
    wrapped_columns = [
        column
        for column in table.columns
        if column.is_text and _get_max_cell_length(table, column) > _MAX_UNWRAPPED_LENGTH
    ]
    width = min(_MAX_WRAPPED_COLUMN_EMS, _MAX_WRAPPED_TOTAL_EMS // max(len(wrapped_columns), 1))
    return "".join(
        f"{_RAGGED_RIGHT}p{{{width}em}}" if column in wrapped_columns else "l" if column.is_text else "r"
        for column in table.columns
    )


def _render_header(table: ComparisonTable) -> list[str]:
    """Return the header row between its rules. A title that is longer than its column's scores is rotated."""
    titles = []
    for column in table.columns:
        title = _escape_latex(column.title)
        is_horizontal = column.is_text or len(column.title) <= _get_max_cell_length(table, column)
        titles.append(title if is_horizontal else rf"\rotatebox{{90}}{{{title}}}")
    return [r"\toprule", " & ".join(titles) + r" \\", r"\midrule"]


def _render_body(table: ComparisonTable) -> list[str]:
    lines = []
    for index, group in enumerate(table.row_groups):
        if index:
            lines.append(r"\midrule")
        for row in group:
            cells = zip(table.columns, map(_render_cell, table.format_row(row), table.columns), strict=True)
            texts = [rf"\textbf{{{text}}}" if table.is_best(row, column) else text for column, text in cells]
            lines.append(" & ".join(texts) + r" \\")
    return [*lines, r"\bottomrule"]


def _render_cell(text: str, column: TableColumn) -> str:
    """Escape `text`, shorten it if it is too long, and let TeX break a long word where it has no alternative."""
    text = _replace_unsupported_characters(text)
    if len(text) > (_MAX_REASON_LENGTH if column == REASON_COLUMN else _MAX_TEXT_LENGTH):
        text = f"{text[: _MAX_TEXT_LENGTH - 20]}...{text[-17:]}"
    pieces = _LONG_WORD.sub(lambda word: textwrap.fill(word[0], _WORD_PIECE_LENGTH), text).split("\n")
    return r"\nolinebreak[3]".join(map(_escape_latex, pieces))


def _get_column_width(table: ComparisonTable, column: TableColumn) -> int:
    """Return the width of `column` in characters, including the gap. A rotated title takes two characters."""
    return _TEXT_COLUMN_WIDTH if column.is_text else max(_get_max_cell_length(table, column), 2) + 1


def _get_max_cell_length(table: ComparisonTable, column: TableColumn) -> int:
    return max((len(_replace_unsupported_characters(table.format_cell(row, column))) for row in table.rows), default=0)


def _replace_unsupported_characters(text: str) -> str:
    return _UNSUPPORTED_CHARACTER.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


def _escape_latex(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in _replace_unsupported_characters(text))
