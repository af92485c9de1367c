"""The `pages` setting: how a subtask's entries extend those of the top level."""

from collections.abc import Sequence

type PageEntry = dict[str, str]  # has the keys "title" and "file"

SUBTASK_PLACEHOLDER = "{subtask}"


def resolve_pages(shared_pages: Sequence[PageEntry], own_pages: Sequence[PageEntry], subtask: str) -> list[PageEntry]:
    """Return the pages of `subtask`, with its name substituted in their paths.

    An entry of `own_pages` replaces the entry of `shared_pages` that has its title. The others are appended.
    """
    pages = list(shared_pages)
    shared_indexes = {page["title"].strip().casefold(): index for index, page in enumerate(shared_pages)}
    for page in own_pages:
        if (index := shared_indexes.pop(page["title"].strip().casefold(), None)) is None:
            pages.append(page)
        else:
            pages[index] = page
    return [page | {"file": page["file"].replace(SUBTASK_PLACEHOLDER, subtask)} for page in pages]
