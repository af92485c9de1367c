"""The HTML comment with which a results page names its subtask, so that no other competition publishes the page."""

import re
from urllib.parse import quote, unquote

from simpletext_bench.comparison.output_signatures import GENERATED_MARKER

_SUBTASK_MARKER = re.compile(r"<!--\s*subtask:\s*(\S+?)\s*-->")


def format_subtask_marker(subtask: str) -> str:
    return f"<!-- subtask: {quote(subtask)} -->"


def format_page_header(subtask: str | None) -> str:
    """Return the invisible first line of a results page. `subtask` is None if the comparison belongs to no subtask."""
    return GENERATED_MARKER + (format_subtask_marker(subtask) if subtask else "")


def read_subtask_markers(page: str) -> list[str]:
    """Return the subtask name of each marker in `page`."""
    return list(map(unquote, _SUBTASK_MARKER.findall(page)))
