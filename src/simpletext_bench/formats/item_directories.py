"""The layout that stores a table as one directory for each id, such as ID/annotations.json."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from simpletext_bench.formats.archives import is_hidden_path
from simpletext_bench.formats.schema import RowSchema


def find_item_files(names: Iterable[str], schema: RowSchema) -> dict[str, str]:
    """Map each of the relative paths `names` that is an item's file to the name of its directory, which is the id.

    The result is empty unless the id field of `schema` names the file's stem in `x-directory-file`.
    """
    if not (stem := schema.fields[schema.id_field].get("x-directory-file")):
        return {}
    pattern = re.compile(rf"(?:^|[/\\])([^/\\]+)[/\\]{re.escape(stem)}\.(?:json|txt)(?:\.gz)?\Z", re.IGNORECASE)
    return {name: match[1] for name in names if (match := pattern.search(name)) and not is_hidden_path(name)}


def collapse_item_directories(names: Sequence[str], schema: RowSchema) -> list[str]:
    """Replace the POSIX paths `names` of each table in this layout by the path of its root. It has a source's id."""
    directories = {PurePosixPath(name).parent for name in find_item_files(names, schema)}
    source_ids = set(schema.source_ids)
    roots = {directory.parent for directory in directories if directory.name in source_ids}
    item_directories = {directory for directory in directories if directory.parent in roots}

    def find_table_path(name: str) -> str:
        parents = PurePosixPath(name).parents
        return next((str(parent.parent) for parent in parents if parent in item_directories), name)

    return list(dict.fromkeys(map(find_table_path, names)))
