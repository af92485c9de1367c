"""Reading and writing a collection as a directory of collection.yaml and one JSON file for each table."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simpletext_bench.datasets.collection import (
    SECRET_TABLES,
    TABLE_FILES,
    Collection,
    CollectionMetadata,
    build_collection,
)
from simpletext_bench.datasets.field_values import FIELD_NAME_PATTERN
from simpletext_bench.datasets.template import DEMO_DATA_DIRECTORY, get_template_directory
from simpletext_bench.errors import InputError, format_choices, format_examples, format_value
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.formats.records import Records, Row, normalize_field_name
from simpletext_bench.formats.writers import serialize_json, serialize_json_rows
from simpletext_bench.formats.yaml import read_yaml, serialize_yaml, validate_settings
from simpletext_bench.tasks.base import AnyTask, TableKind
from simpletext_bench.tasks.config import BLANK_AS_IS, DEFAULT_METRICS_KEYWORD, CollectionConfig
from simpletext_bench.tasks.metric_selection import flatten_options, parse_metric_names, parse_metric_options
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.text.languages import LANGUAGE_CODE_PATTERN, TOKENIZERS

COLLECTION_CONFIG_FILE = "collection.yaml"
COLLECTION_FILES = (COLLECTION_CONFIG_FILE, *TABLE_FILES.values())
_SCHEMA = json.loads(Path(__file__).with_name("collection.schema.json").read_bytes())
_SCHEMA["properties"]["language"]["pattern"] = LANGUAGE_CODE_PATTERN
_SCHEMA["properties"]["tokenize"]["enum"] = list(TOKENIZERS)
for _key in ("source_fields", "reference_fields"):
    _SCHEMA["properties"][_key]["items"]["pattern"] = FIELD_NAME_PATTERN
_FORMAT_VERSION = _SCHEMA["properties"]["format"]["const"]
_NO_OPTIONS_SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
# The importers of ASSET and TurkCorpus end `credit` with these URLs.
_LINE_TEST_SET_URLS = ("https://github.com/facebookresearch/asset", "https://github.com/feralvam/easse")


def is_collection_directory(directory: Path) -> bool:
    path = directory / COLLECTION_CONFIG_FILE
    settings = read_yaml(path) if path.is_file() else None
    return isinstance(settings, dict) and "format" in settings and isinstance(settings.get("task"), str)


def get_demo_directory(task: AnyTask) -> Path:
    directory = get_template_directory() / DEMO_DATA_DIRECTORY / task.name / "dev"
    if not directory.is_dir():
        raise InputError(f"The task {task.name} has no demo data. Pass `data=`, or `sources=` and `references=`.")
    return directory


def open_collection(directory: Path, with_references: bool = True) -> Collection:
    """Read and validate the collection in `directory`. Without `with_references`, no secret table is opened."""
    path = directory / COLLECTION_CONFIG_FILE
    if not path.is_file():
        nested_paths = [*directory.glob(f"*/{path.name}"), *directory.glob(f"*/*/{path.name}")]
        examples = format_examples(sorted(str(nested_path.parent) for nested_path in nested_paths))
        hint = f"such as {examples}" if examples else "which `simpletext import` creates"
        raise InputError(f"{directory}: has no {path.name}. Expected the directory of one collection, {hint}.")
    tables: dict[TableKind, TableInput] = {
        kind: directory / name
        for kind, name in TABLE_FILES.items()
        if kind == "source" or ((directory / name).exists() and (with_references or kind not in SECRET_TABLES))
    }
    return _build_from_settings(tables, read_yaml(path), directory)


def create_collection(task: str, tables: dict[TableKind, TableInput], **settings: Any) -> Collection:
    """Build a collection in memory from its `tables`. `settings` are further keys of collection.yaml."""
    return _build_from_settings(tables, {"format": _FORMAT_VERSION, "task": task, **settings})


def serialize_collection(collection: Collection) -> FileContents:
    """Return the files of the directory that stores `collection`."""
    config = collection.setup
    settings = {
        "format": _FORMAT_VERSION,
        "task": collection.task.name,
        **asdict(collection.about),
        "language": None if collection.indexed_sources.languages else config.language,
        "tokenize": config.tokenize,
        "lowercase": config.lowercase,
        "blank_outputs": config.blank_outputs,
        "labels": list(config.labels),
        "min_coverage": config.min_coverage,
        "min_scored_coverage": config.min_scored_coverage,
        "subtask": config.subtask,
        "level": config.level,
        "metrics": None if tuple(config.metrics) == (DEFAULT_METRICS_KEYWORD,) else list(config.metrics),
        "primary": config.primary,
        "group_by": config.group_by,
        "source_fields": list(config.source_fields),
        "reference_fields": list(config.reference_fields),
        "judging": dict(config.annotation_settings),
        "options": {**config.options, **config.metric_options},
    }
    files = {COLLECTION_CONFIG_FILE: serialize_yaml({key: value for key, value in settings.items() if value})}
    for kind, records in collection.records.items():
        rows = build_stored_rows(collection.task, kind, records)
        table = collection.references.to_storage_format(rows) if kind == "reference" else rows
        files[TABLE_FILES[kind]] = serialize_json_rows(table) if isinstance(table, list) else serialize_json(table)
    return files


def build_stored_rows(task: AnyTask, kind: TableKind, records: Records) -> list[Row]:
    """Return the rows of `records` as they are stored: with null where a required or further field has no value."""
    null_row = dict.fromkeys(task.get_row_schema(kind).required)
    further_fields = records.further_fields
    return [null_row | row | {field: row.get(field) for field in further_fields} for row in records.to_rows()]


def infer_blank_outputs(settings: dict[str, Any]) -> dict[str, Any]:
    """Add `blank_outputs` to the `settings` of an ASSET or TurkCorpus collection that was stored without that key.

    Settings that list `metrics` are returned unchanged: those of every bundle and starting kit do.
    """
    if str(settings.get("credit")).endswith(_LINE_TEST_SET_URLS) and "metrics" not in settings:
        return {"blank_outputs": BLANK_AS_IS} | settings
    return settings


def check_level(task: AnyTask, level: str | None) -> None:
    """Raise `InputError` unless `level` is None or one of the levels of `task`."""
    if level is not None and level not in task.levels:
        hint = f"Expected {format_choices(level, task.levels)}" if task.levels else f"{task.name} has no levels"
        raise InputError(f"Unknown level {format_value(level)}. {hint}.")


def _build_from_settings(
    tables: dict[TableKind, TableInput], raw_settings: Any, directory: Path | None = None
) -> Collection:
    origin = str(directory / COLLECTION_CONFIG_FILE) if directory else "The collection"
    settings = infer_blank_outputs(validate_settings(origin, raw_settings, _SCHEMA))
    if "plugins" in settings:
        from simpletext_bench.bundled_plugins import check_plugin_fingerprints

        check_plugin_fingerprints(origin, settings["plugins"])
    task = TASKS.load(settings["task"])
    metadata = CollectionMetadata(str(settings["title"]), settings["credit"], settings["licence"], settings["demo"])
    return build_collection(task, tables, metadata, _parse_config(origin, settings, task, directory))


def _parse_config(origin: str, settings: dict[str, Any], task: AnyTask, directory: Path | None) -> CollectionConfig:
    options = flatten_options(settings["options"])
    metric_options = {name: value for name, value in options.items() if "." in name}
    task_options = {name: value for name, value in options.items() if name not in metric_options}
    try:
        check_level(task, settings.get("level"))
        parse_metric_options(task, metric_options)
    except InputError as error:
        raise InputError(*(f"{origin}: {reason}" for reason in error.reasons)) from None
    options_schema = task.schema_definitions.get("options", _NO_OPTIONS_SCHEMA)
    return CollectionConfig(
        language=settings["language"],
        options=validate_settings(f"{origin}, options", task_options, options_schema),
        labels=tuple(settings["labels"]),
        min_coverage=settings["min_coverage"],
        min_scored_coverage=settings["min_scored_coverage"],
        level=settings.get("level"),
        subtask=settings.get("subtask"),
        metrics=parse_metric_names(settings.get("metrics", DEFAULT_METRICS_KEYWORD)),
        metric_options=metric_options,
        primary=settings.get("primary"),
        group_by=settings.get("group_by"),
        source_fields=tuple(map(normalize_field_name, settings["source_fields"])),
        reference_fields=tuple(map(normalize_field_name, settings["reference_fields"])),
        annotation_settings=settings.get("judging", {}),
        tokenize=settings.get("tokenize"),
        lowercase=settings.get("lowercase", False),
        blank_outputs=settings.get("blank_outputs"),
        directory=directory,
    )
