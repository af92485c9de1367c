"""Tables as rows of strings, and their formatting as plain text and Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from simpletext_bench.formats.schema import describe_type
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import AnyTask, TableKind

_BAR_WIDTH = 20  # characters, at 100%

type TableCells = list[list[str]]  # the first row is the header

# The syntax of Markdown, HTML and Codabench's LaTeX.
_MARKUP_CHARACTER = re.compile(r"[\\`*_\[\]<>&|$#~]")
# Every ASCII character outside an allow list, and the dot that would turn "www." into a link.
# `re` takes milliseconds to compile so large a range, so that is left to the first use.
_UNSAFE_CHARACTER = r"[^a-zA-Z0-9 ,.'()+=;\x80-\U0010ffff-]|(?<=[wW]{3})\."


def build_field_table(task: AnyTask, kind: TableKind, level: str | None = None) -> TableCells:
    """Describe the fields of the task's table `kind`. With `level`, omit the fields of other levels."""
    schema, rows = task.get_row_schema(kind), [["Field", "Type", "Required", "Meaning"]]
    for name, field in schema.fields.items():
        levels = field.get("x-levels") if level else None
        if levels is None or level in levels:
            is_required = name in schema.required or levels == [level]
            rows.append([name, describe_type(field), "yes" if is_required else "no", field["description"]])
    return rows


def build_score_spec_table(columns: Sequence[ScoreSpec]) -> TableCells:
    return [["Key", "Column", "Can be primary", "Meaning"]] + [
        [spec.key, spec.title, "yes" if spec.rankable else "no", spec.meaning] for spec in columns
    ]


def build_score_table(views: Mapping[str, Mapping[str, float]]) -> TableCells:
    """Return one row per score key and one column per view. A score that a view lacks is an empty cell."""

    keys = dict.fromkeys(key for scores in views.values() for key in scores)
    return [["", *views]] + [[key, *(format_score(scores.get(key)) for scores in views.values())] for key in keys]


def format_score(score: float | None, decimals: int = 4) -> str:
    if score is None:
        return ""
    return f"{score:,}" if isinstance(score, int) else f"{score:.{decimals}f}"


def format_percentage(proportion: float | None) -> str:
    return "" if proportion is None else f"{proportion:.1%}"


def build_histogram_table(title: str, counts: Mapping[str, Counter[int]]) -> TableCells:
    """Return one row per counted value, with a count, a percentage and a bar for each series in `counts`."""
    values = sorted(set().union(*counts.values()))
    return [
        [title, *counts],
        *([str(value), *(_format_bar(counter, value) for counter in counts.values())] for value in values),
    ]


def format_text_table(cells: TableCells, right_align: bool = False, left_aligned_count: int = 1) -> str:
    """Pad `cells` into columns. `right_align` applies to all but the first `left_aligned_count` columns."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligners = [
        str.rjust if right_align and column >= left_aligned_count else str.ljust for column in range(len(widths))
    ]
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)).rstrip()
        for row in cells
    )


def format_bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def format_sections(sections: Mapping[str, str]) -> str:
    """Format each text in `sections` under its underlined title, for the terminal."""
    return "\n\n".join(f"{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items())


def escape_markdown(text: str, *, strict: bool = False) -> str:
    """Return `text` on one line, with the syntax of Markdown, HTML and Codabench's LaTeX as character references.

    URLs and email addresses still become links, unless `strict` is true. `strict` is for participants' text: it also
    escapes Jinja's syntax, so that the result can be part of a page template.
    """
    pattern = re.compile(_UNSAFE_CHARACTER) if strict else _MARKUP_CHARACTER
    return pattern.sub(lambda match: f"&#{ord(match[0])};", normalize_whitespace(text))


def format_markdown_table(cells: TableCells) -> str:
    """Format `cells`, which are Markdown, as a table whose first column is set as code."""
    header, *body = cells
    rows = [header, ["---"] * len(header), *([f"`{name}`", *rest] for name, *rest in body)]
    return "\n".join(_format_markdown_row(row) for row in rows)


def _format_markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _format_bar(counter: Counter[int], value: int) -> str:
    proportion = counter[value] / (counter.total() or 1)
    return f"{counter[value]:>5,} {proportion:>4.0%} {'#' * round(_BAR_WIDTH * proportion)}"
