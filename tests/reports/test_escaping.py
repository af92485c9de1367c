"""Escaping of text and messages in Markdown and HTML."""

import pytest

from simpletext_bench import InputError
from simpletext_bench.reports.html import render_rejection_report
from simpletext_bench.reports.tables import escape_markdown, format_markdown_table


@pytest.mark.parametrize(
    ("strict", "expected"),
    [(False, "&#42;é&#42; www.a.org/b {{"), (True, "&#42;é&#42; www&#46;a.org&#47;b &#123;&#123;")],
)
def test_escape_markdown_escapes_links_and_jinja_only_if_strict(strict, expected):
    assert escape_markdown("*é*\n www.a.org/b {{", strict=strict) == expected


def test_markdown_table_escapes_pipe_in_cell():
    assert format_markdown_table([["Key", "Meaning"], ["a", "b|c"]]).endswith(r"| `a` | b\|c |")


def test_rejection_report_names_options_in_place_of_parameters():
    assert b"Pass --language es." in render_rejection_report(InputError('Pass `language="es"`.'))
