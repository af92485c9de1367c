"""Selection of a competition's pages from the `pages` of its subtasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from os.path import relpath
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.codabench.config import SubtaskSettings
from simpletext_bench.errors import InputError, format_value

_RESULTS_PAGE_FILE = "results.md"
_MIN_MISSPELLING_SIMILARITY = 0.85


class BundlePage(NamedTuple):
    title: str
    file: str  # the template, relative to the settings file
    subtasks: tuple[str, ...]  # the names of the competition's subtasks that list the page


def select_pages(directory: Path, subtasks: Sequence[SubtaskSettings]) -> tuple[list[BundlePage], list[str]]:
    """Return the pages of the competition of `subtasks`, and a notice for each results page that does not exist yet.

    A page that several subtasks list occurs once. Different subtasks' pages with one title get their subtasks' titles.
    """
    owners_by_page: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    notices = []
    for subtask in subtasks:
        for page in subtask.pages:
            path = directory / page["file"]
            if path.parts[-2:] == (subtask.name, _RESULTS_PAGE_FILE) and not path.exists():
                notices.append(_describe_pending_page(directory, path, page["title"], subtask.name))
            else:
                owners_by_page[page["title"], page["file"]][subtask.name] = subtask.title
    title_counts = Counter(title for title, _ in owners_by_page)
    pages = []
    for (title, file), owners in owners_by_page.items():
        is_ambiguous = len(owners) < len(subtasks) and (title_counts[title] > 1 or file.endswith(_RESULTS_PAGE_FILE))
        full_title = f"{title}: {', '.join(owners.values())}" if is_ambiguous else title
        pages.append(BundlePage(full_title, file, tuple(owners)))
    return pages, notices


def _describe_pending_page(directory: Path, path: Path, title: str, subtask: str) -> str:
    """Return a notice about the missing results page `path`. Raise InputError if its directory seems misspelt."""
    output_directory = path.parent.parent
    existing_pages = [
        page for pattern in ("*", "*/*") for page in sorted(directory.glob(f"{pattern}/{subtask}/{_RESULTS_PAGE_FILE}"))
    ]
    pages_by_directory = {relpath(page.parent.parent, directory).casefold(): page for page in existing_pages}
    listed_directory = relpath(output_directory, directory).casefold()
    message = f"{subtask}: {path}, the page {format_value(title)}, does not exist"
    if matches := get_close_matches(listed_directory, pages_by_directory, 1, _MIN_MISSPELLING_SIMILARITY):
        raise InputError(f"{message}, but {pages_by_directory[matches[0]]} does. Correct its `file` in `pages`.")
    alternative = f" To publish {existing_pages[0]} instead, change its `file` in `pages`." if existing_pages else ""
    return f"{message} yet, so the bundle omits it. `simpletext results -o {output_directory}` writes it.{alternative}"
