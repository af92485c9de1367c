"""Finds and validates the training collection for a target, and matches the languages of the two."""

from contextlib import suppress
from dataclasses import replace

from simpletext_bench.datasets.collection import Collection, build_collection
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.text.languages import Language, normalize_language_code


def check_training_collection(target: Collection, train: Collection) -> None:
    """Raise InputError unless `train` has the task of `target`, has references, and shares no item with it."""
    if train.task is not target.task or not train.has_references:
        raise InputError(f"`train=` must be a collection for the task {target.task.name}, with references.")
    train_keys = set(train.content_keys.values())
    if shared_ids := sorted(item_id for item_id, key in target.content_keys.items() if key in train_keys):
        raise InputError(
            f"`train=` shares {format_count(len(shared_ids), 'item')} with the target collection, such as "
            f"{format_examples(shared_ids, formatter=format_value)}. Use training data that does not overlap it."
        )


def is_valid_training_collection(target: Collection, train: Collection) -> bool:
    """Return whether `train` passes `check_training_collection` and has a language in common with `target`."""
    try:
        check_training_collection(target, train)
    except InputError:
        return False
    return any(find_matching_language_code(train, code) for code in list_language_codes(target))


def find_sibling_training_collection(target: Collection) -> Collection | None:
    """Return the first valid training collection named "train" or "train-*" in the parent directory of `target`."""
    if target.setup.directory is None:
        return None
    parent_directory = target.setup.directory.resolve().parent
    for directory in [parent_directory / "train", *sorted(parent_directory.glob("train-*"))]:
        with suppress(InputError):  # The user did not request this collection, so its errors must not fail a report.
            if is_valid_training_collection(target, train := open_collection(directory)):
                return train
    return None


def list_language_codes(collection: Collection) -> list[str]:
    """Return the sorted language codes of the sources, or the collection's code if the sources have none."""
    return sorted(set(collection.indexed_sources.languages.values())) or [collection.language.code]


def find_matching_language_code(collection: Collection, code: str) -> str | None:
    """Return `code` if `collection` has it, or else a code of `collection` that differs only in region or script."""
    base_code = Language(code).base_code
    matches = [candidate for candidate in list_language_codes(collection) if Language(candidate).base_code == base_code]
    return code if code in matches else next(iter(matches), None)


def filter_by_language(collection: Collection, code: str) -> Collection:
    """Return the sources and references of `collection` in the language `code`, one of `list_language_codes`."""
    if list_language_codes(collection) == [code]:
        return collection
    id_field = collection.task.id_fields[0]
    sources = [row for row in collection.sources if normalize_language_code(row["language"]) == code]
    source_ids = {row[id_field] for row in sources}
    reference_codes = (code, Language(code).base_code)
    references = [
        row
        for row in (collection.records["reference"].to_rows() if collection.has_references else [])
        if row[id_field] in source_ids and normalize_language_code(row.get("language", code)) in reference_codes
    ]
    tables: dict[TableKind, list[Row]] = {"source": sources}
    if references:
        tables["reference"] = references
    return build_collection(collection.task, tables, collection.about, replace(collection.setup, language=code))
