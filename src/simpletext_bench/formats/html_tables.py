"""HTML tables for `_repr_html_`, by which a notebook displays an object."""

from collections.abc import Iterable, Sequence

from simpletext_bench.errors import escape_control_characters

_NO_MATH_CLASSES = "tex2jax_ignore mathjax_ignore"  # Jupyter would typeset the text between two dollar signs.


def render_html_table(caption: str, rows: Sequence[Sequence[object]], notes: Iterable[str] = ()) -> str:
    """Return a table of `rows`, of which the first is the header, followed by `notes`. All text is escaped."""
    header, *body = rows
    lines = [f'<div class="{_NO_MATH_CLASSES}">', "<table>", f"<caption>{_format_cell(caption)}</caption>"]
    lines += [f"<thead>{_render_row(header, 'th')}</thead>", "<tbody>", *(_render_row(row, "td") for row in body)]
    lines += ["</tbody>", "</table>", *(f"<p><small>{_format_cell(note)}</small></p>" for note in notes), "</div>"]
    return "\n".join(lines)


def _render_row(cells: Sequence[object], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{_format_cell(cell)}</{tag}>" for cell in cells) + "</tr>"


def _format_cell(value: object) -> str:
    from html import escape

    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else escape(escape_control_characters(str(value)))
