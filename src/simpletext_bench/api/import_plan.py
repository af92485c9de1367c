"""Plans an import into a directory that may already hold a collection, so that none of its data is lost."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from simpletext_bench.annotation.merge import is_similar_text
from simpletext_bench.annotation.store import REFERENCES_FILE, JudgedReferences, JudgementStore
from simpletext_bench.datasets.collection import (
    JUDGEMENTS_FILE,
    TABLE_FILES,
    Collection,
    CollectionMetadata,
)
from simpletext_bench.datasets.kept_fields import Tables, create_collection_with_fields
from simpletext_bench.datasets.label_sets import select_import_labels
from simpletext_bench.datasets.storage import (
    COLLECTION_CONFIG_FILE,
    infer_blank_outputs,
    is_collection_directory,
    open_collection,
    serialize_collection,
)
from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.reader import TableInput, detach_field_mapping, read_records
from simpletext_bench.formats.records import normalize_field_name
from simpletext_bench.formats.yaml import parse_yaml, read_yaml
from simpletext_bench.tasks.base import AnyTask, TableKind
from simpletext_bench.tasks.registry import TASKS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportPlan:
    collection: Collection  # as it will be after the import
    changed_files: FileContents  # only the files that are new or differ


def plan_import(
    directory: Path,
    task: str,
    tables: Tables,
    settings: Mapping[str, Any],
    blank_outputs: str | None = None,
    kept_names: Sequence[str] = (),
) -> ImportPlan:
    """Plan to replace `tables` and the non-None `settings` in the collection at `directory`, retaining the rest.

    `blank_outputs` applies unless the stored collection states its own value. `kept_names` add to its further fields.

    Raises:
        InputError: The tables are invalid, or the import would invalidate stored references or judgements.
    """
    new_settings = {key: value for key, value in settings.items() if value is not None}
    if not is_collection_directory(directory):
        if "source" not in tables:
            raise InputError(f"{directory} is not a collection yet, so `sources=` is required.")
        new_settings = {"blank_outputs": blank_outputs} | new_settings
        collection = create_collection_with_fields(task, tables, new_settings, kept_names)
        if "labels" not in new_settings:  # Adopt the label set of the other splits, if it includes this one's.
            labels = select_import_labels(directory, collection.task, collection.setup.labels)
            if tuple(labels) != tuple(collection.setup.labels):
                new_settings["labels"] = list(labels)
                collection = create_collection_with_fields(task, tables, new_settings, kept_names)
        return _build_plan(directory, collection)

    stored_settings = infer_blank_outputs(read_yaml(directory / COLLECTION_CONFIG_FILE))
    retained_tables: dict[TableKind, TableInput] = {
        kind: directory / name
        for kind, name in TABLE_FILES.items()
        if (directory / name).exists() and (kind not in tables or _is_stored_table(tables[kind], directory / name))
    }
    if "source" not in tables and "source" not in retained_tables:
        raise InputError(f"{directory} has no {TABLE_FILES['source']}, so `sources=` is required.")
    retained_settings = _select_retained_settings(stored_settings, task, retains_tables=bool(retained_tables))
    merged_settings = {"blank_outputs": blank_outputs} | retained_settings | new_settings
    replaces_references = "reference" in tables and "reference" not in retained_tables
    try:
        if (
            "alignment" in retained_tables
            and replaces_references
            and _references_imply_alignments(task, {**tables, **retained_tables})
        ):
            del retained_tables["alignment"]
        collection = create_collection_with_fields(task, {**tables, **retained_tables}, merged_settings, kept_names)
        if "reference" in retained_tables and "source" not in retained_tables:
            _check_references_match_sources(directory, collection)
        _check_judgements_match_sources(directory, collection)
        if "reference" not in retained_tables:
            _check_judged_references_retained(directory, collection, TASKS.load(stored_settings["task"]))
    except InputError as error:
        raise InputError(*error.reasons, _format_failure_hint(directory, retained_tables)) from None

    _log_lost_fields(stored_settings, collection)
    plan = _build_plan(directory, collection)
    for kind in retained_tables:
        plan.changed_files.pop(TABLE_FILES[kind], None)
    new_config = plan.changed_files.get(COLLECTION_CONFIG_FILE)
    if new_config and _is_equivalent_config(new_config, stored_settings):
        del plan.changed_files[COLLECTION_CONFIG_FILE]  # Preserve the file's comments.
    return plan


def plan_dataset_import(directory: Path, collection: Collection) -> ImportPlan:
    """Plan to store `collection` in `directory`, with the checks of `plan_import` if a collection exists there."""
    if not is_collection_directory(directory):
        return _build_plan(directory, collection)
    files = serialize_collection(collection)
    tables = {kind: json.loads(files[TABLE_FILES[kind]]) for kind in collection.records}
    config = collection.setup
    settings = asdict(collection.about) | {"language": config.language, "group_by": config.group_by}
    kept_names = [f"sources.{name}" for name in config.source_fields]
    kept_names += [f"references.{name}" for name in config.reference_fields]
    return plan_import(directory, collection.task.name, tables, settings, config.blank_outputs, kept_names)


def _log_lost_fields(stored_settings: dict[str, Any], collection: Collection) -> None:
    for kind, records in collection.records.items():
        stored_names = map(normalize_field_name, stored_settings.get(f"{kind}_fields") or ())
        if lost_names := [name for name in stored_names if name not in records.columns]:
            examples = format_examples(lost_names, formatter=format_value)
            logger.warning("%s lacks the fields %s, so the collection no longer has them.", records.file_name, examples)


def _build_plan(directory: Path, collection: Collection) -> ImportPlan:
    changed_files = {
        name: content
        for name, content in serialize_collection(collection).items()
        if not (directory / name).is_file() or (directory / name).read_bytes() != content
    }
    return ImportPlan(collection, changed_files)


def _references_imply_alignments(task: str, tables: Tables) -> bool:
    """Return whether the task derives alignments from the other `tables`, as it does from sentence-level references."""
    other_tables: dict[TableKind, TableInput] = {kind: table for kind, table in tables.items() if kind != "alignment"}
    return "alignment" in TASKS.load(task).read_tables(other_tables)


def _is_stored_table(table: TableInput, stored_path: Path) -> bool:
    """Return whether `table` is the file at `stored_path`, or the directory that contains it."""
    table, _ = detach_field_mapping(table)
    return isinstance(table, Path) and (table.samefile(stored_path) or table.samefile(stored_path.parent))


def _select_retained_settings(stored_settings: dict[str, Any], task: str, retains_tables: bool) -> dict[str, Any]:
    dropped_keys = {"task"}
    if stored_settings["task"] != task:
        dropped_keys.update(["options", "judging", "labels"])
    if stored_settings.get("demo") and not retains_tables:  # The demo's title and credit do not describe other data.
        dropped_keys.update(asdict(CollectionMetadata()), ["labels"])
    return {key: value for key, value in stored_settings.items() if key not in dropped_keys}


def _is_equivalent_config(new_config: bytes, stored_settings: dict[str, Any]) -> bool:
    """Return whether the YAML in `new_config` equals `stored_settings`, apart from empty and default values."""
    new_settings = parse_yaml(COLLECTION_CONFIG_FILE, new_config.decode()).value
    return bool(new_settings == {"language": "en"} | {key: value for key, value in stored_settings.items() if value})


def _format_failure_hint(directory: Path, retained_tables: Tables) -> str:
    if not retained_tables:
        return f"Nothing in {directory} was changed."
    file_names = " and ".join(TABLE_FILES[kind] for kind in retained_tables)
    return (
        f"Nothing in {directory} was changed. An import keeps {file_names} there, unless it is given new ones. "
        "To start a new collection, choose another directory."
    )


def _list_replaced_ids(item_ids: list[str], old_collection: Collection, new_collection: Collection) -> list[str]:
    """Return the `item_ids` whose source is missing from `new_collection`, or differs by more than a correction."""
    old_texts, new_texts = old_collection.source_texts, new_collection.source_texts
    return [
        item_id
        for item_id in item_ids
        if item_id in old_texts
        and (item_id not in new_texts or not is_similar_text(old_texts[item_id], new_texts[item_id]))
    ]


def _check_references_match_sources(directory: Path, new_collection: Collection) -> None:
    """Raise `InputError` if the stored references are for other texts, even where the ids still match."""
    try:
        old_collection = open_collection(directory)
    except InputError:  # The stored collection is broken, and the import repairs it.
        return
    if replaced_ids := _list_replaced_ids(old_collection.judged_ids, old_collection, new_collection):
        raise InputError(
            f"{directory / TABLE_FILES['reference']} has references for "
            f"{format_examples(replaced_ids, formatter=format_value)}, which the new sources lack or have another "
            "text for. Pass matching references with `references=`."
        )


def _check_judgements_match_sources(directory: Path, new_collection: Collection) -> None:
    """Raise `InputError` if a stored judgement is of an item that `new_collection` lacks or replaces."""
    path = directory / JUDGEMENTS_FILE
    if not path.exists():
        return
    if new_collection.task.annotation_spec is None:
        raise InputError(
            f"{path} has judgements from `simpletext pool`, but the new task, {new_collection.task.name}, does not "
            "support judging. Move that file out of the directory first."
        )
    judged_ids = sorted({key[0] for key in JudgementStore(new_collection, path).subjects})
    replaced_ids = [item_id for item_id in judged_ids if item_id not in new_collection.source_texts]
    if not replaced_ids:
        with suppress(InputError):
            old_collection = open_collection(directory, with_references=False)
            replaced_ids = _list_replaced_ids(judged_ids, old_collection, new_collection)
    if replaced_ids:
        raise InputError(
            f"{path} has judgements of {format_examples(replaced_ids, formatter=format_value)}, which the new sources "
            "lack or have another text for. Keep those sources, or move that file out of the directory first."
        )


def _check_judged_references_retained(directory: Path, new_collection: Collection, old_task: AnyTask) -> None:
    """Raise `InputError` if `new_collection` lacks a stored reference that was created from judgements."""
    old_spec, new_spec = old_task.annotation_spec, new_collection.task.annotation_spec
    path = directory / REFERENCES_FILE
    if old_spec is None or not old_spec.creates_references or not path.exists():
        return
    stored_rows = read_records(path, old_task.get_row_schema("reference"), path.name).to_rows()
    lost_rows = old_spec.select_merged_references(stored_rows)
    if new_spec is not None and new_spec.subject_fields == old_spec.subject_fields:
        store = JudgementStore(new_collection, directory / JUDGEMENTS_FILE)
        judged_keys = store.subjects.keys() | map(old_spec.get_key, lost_rows)
        judged_rows = (row for row in stored_rows if old_spec.get_key(row) in judged_keys)
        lost_rows = JudgedReferences(store).list_missing_rows(judged_rows)
    if lost_rows:
        last_field = list(old_spec.subject_fields)[-1]
        raise InputError(
            f"{path} has {format_count(len(lost_rows), 'judgement')} that the new references lack, of "
            f"{format_examples([row[last_field] for row in lost_rows], formatter=format_value)}. Add them there, "
            f"or first move this file and any {JUDGEMENTS_FILE} out of the directory."
        )
