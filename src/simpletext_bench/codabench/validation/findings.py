"""The result of a bundle check, and accessors for a manifest in which any value may have the wrong type."""

from collections.abc import Iterator
from typing import Any, NamedTuple, override

from simpletext_bench.formats.yaml import YamlDocument

type ManifestEntry = dict[str, Any]


class Finding(NamedTuple):
    location: str
    message: str  # the cause and the fix
    is_error: bool = True  # Codabench would reject the bundle or misbehave; otherwise the finding is a notice

    @override
    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


def check_duplicate_keys(location: str, document: YamlDocument) -> Iterator[Finding]:
    for message in document.duplicate_key_messages:
        yield Finding(location, f"{message}; Codabench uses the last value.", is_error=False)


def iter_entries(parent: ManifestEntry, key: str, location_prefix: str = "") -> Iterator[tuple[str, ManifestEntry]]:
    """Yield each mapping in the list `parent[key]` with its location. The schema check reports any other value."""
    for position, entry in enumerate(get_list(parent, key), start=1):
        if isinstance(entry, dict):
            yield f"{location_prefix}{key}.{position}", entry


def get_list(parent: ManifestEntry, key: str) -> list[Any]:
    """Return `parent[key]` if it is a list, and otherwise an empty list."""
    value = parent.get(key)
    return value if isinstance(value, list) else []
