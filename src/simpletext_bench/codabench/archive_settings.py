"""The `archive` setting: how the lab's archive is cited, and under which licences it is distributed."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.yaml import validate_settings

_TEXT = {"type": "string", "pattern": r"\S", "title": "a non-empty string, in quotes if necessary"}
_SCHEMA = {
    "title": "settings such as `authors:` and `licence:`",
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "title": _TEXT,
        "authors": {"type": "array", "items": _TEXT, "default": []},
        "version": _TEXT,
        "released": {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d$", "title": "a date, such as 2027-09-21"},
        "doi": {
            "type": "string",
            "pattern": r"^10\.\d{4,9}(\.\d+)?/[A-Za-z0-9:/_;.()-]+$",
            "title": "a DOI without its URL, such as 10.5281/zenodo.1234",
        },
        "licence": _TEXT,
        "redistribute": {"type": "array", "items": _TEXT, "default": []},
    },
}


@dataclass(frozen=True)
class ArchiveSettings:
    """The field names are the keys of `archive`."""

    title: str | None = None
    authors: tuple[str, ...] = ()  # "Family, Given" for a person, and any name without a comma for an organisation
    version: str | None = None
    released: str | None = None
    doi: str | None = None
    licence: str | None = None  # of everything but the collections and the scorer
    redistribute: tuple[str, ...] = ()  # TASK/SPLIT of collections that may be passed on whatever their `licence`

    @classmethod
    def parse(cls, settings_location: str, raw_settings: Mapping[str, Any]) -> Self:
        location = f"{settings_location}, archive"
        values = validate_settings(location, raw_settings, _SCHEMA)
        if released := values.get("released"):
            try:
                date.fromisoformat(released)
            except ValueError:
                raise InputError(f"{location}: `released` must be a date, got {format_value(released)}.") from None
        values |= {key: tuple(values[key]) for key in ("authors", "redistribute")}
        return cls(**values)
