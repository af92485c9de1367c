"""The data files that participants get, and their descriptions for the pages."""

import json
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.datasets.collection import TABLE_FILES, Collection
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE, serialize_collection
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import Schema, describe_type
from simpletext_bench.formats.writers import serialize_json, serialize_json_rows
from simpletext_bench.reports.tables import build_field_table, format_markdown_table
from simpletext_bench.tasks.base import TableKind

_TABLE_DESCRIPTIONS: dict[TableKind, str] = {
    "source": "The items for which a run has predictions",
    "reference": "The references that runs are scored against",
    "alignment": "The reference for each part of a source, for training",
    "corpus": "The documents that the sources refer to",
}
_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
_FURTHER_FIELD_DESCRIPTION = "A further field that the organisers provide"
_CONFIG_DESCRIPTION = "The task, the language, and the validation and scoring settings for the `simpletext` commands"


class DataFile(NamedTuple):
    """The description of a data file. The field names are template variables."""

    name: str
    meaning: str
    splits: list[str]  # the splits that have the file
    fields: str  # a Markdown table; empty unless the file is one of the task's tables


def build_participant_files(collection: Collection) -> FileContents:
    """Return the files of `collection`, and its sources at coarser levels such as whole documents."""
    alternate_sources = _build_alternate_sources(collection)
    return serialize_collection(collection) | {
        name: serialize_json_rows(rows) for name, rows in alternate_sources.items()
    }


def list_data_files(subtask: Subtask) -> list[DataFile]:
    """Describe each file that participants get for any split of `subtask`."""
    published_splits = {
        split: collection if split in subtask.public_splits else collection.without_references()
        for split, collection in subtask.splits.items()
    }
    files = []
    for kind, name in TABLE_FILES.items():
        tables = {
            split: collection.records[kind]
            for split, collection in published_splits.items()
            if kind in collection.records
        }
        if tables:
            used_fields = {field for records in tables.values() for row in records.to_rows() for field in row}
            header, *field_rows = build_field_table(subtask.task, kind)
            field_rows = [row for row in field_rows if row[0] in used_fields]
            for field, schema in _build_further_field_schemas(tables.values()).items():
                field_rows.append([field, describe_type(schema), "no", _FURTHER_FIELD_DESCRIPTION])
            field_table = format_markdown_table([header, *field_rows])
            files.append(DataFile(name, _TABLE_DESCRIPTIONS[kind], list(tables), field_table))
    splits_by_file: dict[str, list[str]] = {}
    for split, collection in published_splits.items():
        for name in _build_alternate_sources(collection):
            splits_by_file.setdefault(name, []).append(split)
    for name, splits in splits_by_file.items():
        files.append(DataFile(name, f"The same sources, as whole {PurePath(name).stem}", splits, ""))
    return [*files, DataFile(COLLECTION_CONFIG_FILE, _CONFIG_DESCRIPTION, list(published_splits), "")]


def build_schema_text(subtask: Subtask) -> str:
    """Return the task's JSON Schema, with the further fields that participants get."""
    tables = {
        "source": [collection.records["source"] for collection in subtask.splits.values()],
        "reference": [
            collection.records["reference"]
            for split, collection in subtask.splits.items()
            if split in subtask.public_splits and collection.has_references
        ],
    }
    properties = {kind: _build_further_field_schemas(records) for kind, records in tables.items()}
    if not any(properties.values()):
        return subtask.task.schema_text
    schema = json.loads(subtask.task.schema_text)
    for kind, fields in properties.items():
        schema["$defs"][kind]["properties"] |= fields
    return serialize_json(schema).decode()


def _build_further_field_schemas(tables: Iterable[Records]) -> dict[str, Schema]:
    """Return the schema of each further field of `tables`, with the types of its values."""
    types: dict[str, set[type]] = {}
    for records in tables:
        for field in records.further_fields:
            types.setdefault(field, set()).update(map(type, records[field]))
    return {
        field: {
            "type": [name for value_type, name in _JSON_TYPES.items() if value_type in value_types],
            "description": _FURTHER_FIELD_DESCRIPTION,
        }
        for field, value_types in types.items()
    }


def _build_alternate_sources(collection: Collection) -> dict[str, list[Row]]:
    """Return the sources at other levels by file name, except where they equal the sources themselves."""
    rows_by_file: dict[str, list[Row]] = collection.indexed_sources.build_extra_files()
    rows_by_file = {name: collection.read_source_rows(rows).to_rows() for name, rows in rows_by_file.items()}
    return {name: rows for name, rows in rows_by_file.items() if rows != collection.sources}
