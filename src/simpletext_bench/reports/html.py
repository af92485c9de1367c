"""Rendering of reports as self-contained HTML files, without scripts or external resources."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from simpletext_bench.errors import SimpleTextError, escape_control_characters, format_examples, format_for_command_line
from simpletext_bench.formats.writers import CONTROL_CHARACTER
from simpletext_bench.reports.sections import ReportSection
from simpletext_bench.reports.tables import format_percentage, format_score

if TYPE_CHECKING:
    from jinja2 import Environment


def render_run_report(sections: Sequence[ReportSection]) -> bytes:
    return render_template(
        "run.html", heading=", ".join(dict.fromkeys(section.result.run_id for section in sections)), sections=sections
    )


def render_rejection_report(error: SimpleTextError) -> bytes:
    return render_template("rejection.html", heading=error.heading, reasons=error.reasons)


def render_template(template_name: str, **context: object) -> bytes:
    """Render a file of templates/ as UTF-8, with HTML and control characters escaped."""
    page = _get_environment().get_template(template_name).render(context)
    return CONTROL_CHARACTER.sub(lambda match: escape_control_characters(match[0]), page).encode(errors="replace")


@cache  # The environment compiles each template once.
def _get_environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "score": format_score,
        "percent": format_percentage,
        "format_examples": format_examples,
        "format_message": format_for_command_line,
    }
    return environment
