"""The workflows that write a collection's directory: importing tables, and saving merged judgements."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from simpletext_bench.annotation.merge import SheetMerge
from simpletext_bench.annotation.store import REFERENCES_FILE
from simpletext_bench.api.import_plan import ImportPlan, plan_dataset_import, plan_import
from simpletext_bench.api.overwrite_protection import OutputType, check_replaceable
from simpletext_bench.datasets.collection import JUDGEMENTS_FILE, TABLE_FILES, Collection
from simpletext_bench.datasets.kept_fields import KeptNames, format_dropped_fields, list_bare_names, parse_kept_names
from simpletext_bench.datasets.storage import is_collection_directory
from simpletext_bench.errors import InputError, format_examples
from simpletext_bench.filesystem import copy_permissions, write_files
from simpletext_bench.formats.field_mapping import FieldMapping, check_mapped_columns_exist
from simpletext_bench.formats.lines import LinesInput
from simpletext_bench.formats.reader import attach_field_mapping
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.writers import serialize_json_rows
from simpletext_bench.importers.base import Importer, ImportOptions
from simpletext_bench.importers.line_files import LINES_TASK, read_line_tables
from simpletext_bench.importers.registry import import_public_dataset
from simpletext_bench.scoring.groups import find_groups
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.tasks.config import BLANK_AS_IS
from simpletext_bench.tasks.field_mapping import check_field_mapping
from simpletext_bench.tasks.registry import TASKS

_LOCK_FILE = ".lock"
_LOCK_TIMEOUT_SECONDS = 120
_COLLECTION_FILE_OUTPUT = OutputType("a part of a collection", lambda path: is_collection_directory(path.parent))

logger = logging.getLogger(__name__)


def import_files(
    output_directory: Path,
    task: str,
    table_paths: Mapping[TableKind, Path],
    columns: FieldMapping,
    settings: Mapping[str, Any],
    force: bool = False,
    keep: KeptNames = None,
) -> Collection:
    """Validate a user's tables, and store them as the collection in `output_directory`.

    Args:
        output_directory: A new directory, or a collection, whose other tables and settings are retained.
        task: The task's name.
        table_paths: The file of each table to import.
        columns: The column name of each field that the files name differently.
        settings: The title, language, credit, licence, labels and `group_by`. None retains the stored value.
        force: Whether existing files may be replaced.
        keep: Further fields to store, as in `load_collection`. They add to those that the collection has.

    Returns:
        The collection as stored.

    Raises:
        InputError: A table is invalid, stored data would be lost, or a file would be replaced without `force`.
    """
    has_references = "reference" in table_paths or (output_directory / TABLE_FILES["reference"]).exists()
    if "alignment" in table_paths and not has_references:
        raise InputError("`alignments=` requires `references=`.")
    kept_names = parse_kept_names(keep)
    check_field_mapping(columns, TASKS.load(task), list_bare_names(kept_names))
    with _lock_existing_collections([output_directory]):
        tables = {kind: attach_field_mapping(path, columns) for kind, path in table_paths.items()}
        plan = plan_import(output_directory, task, tables, settings, kept_names=kept_names)
        check_mapped_columns_exist(columns.values(), plan.collection.records.values())
        find_groups(plan.collection)  # Reject a `group_by` with which the collection could not be scored.
        _apply_plans({output_directory: plan}, table_paths.values(), force)
    _log_ignored_columns(plan.collection, table_paths)
    return plan.collection


def import_lines(
    output_directory: Path,
    sources: LinesInput,
    references: Sequence[LinesInput],
    settings: Mapping[str, str | None],
    force: bool = False,
) -> tuple[Collection, list[str]]:
    """Store line-aligned `sources` and `references` as a collection, with line numbers as ids.

    Return the collection and the warnings about the files. The other parameters are those of `import_files`.
    """
    tables, warnings = read_line_tables(sources, references or None)
    with _lock_existing_collections([output_directory]):
        plan = plan_import(output_directory, LINES_TASK, tables, settings, BLANK_AS_IS)
        input_paths = [lines for lines in (sources, *references) if isinstance(lines, Path)]
        _apply_plans({output_directory: plan}, input_paths, force)
    return plan.collection, list(warnings)


def import_dataset(
    output_directory: Path,
    importer: Importer,
    options: ImportOptions,
    download_directory: Path | None = None,
    force: bool = False,
) -> dict[Path, Collection]:
    """Store the public data set of `importer` in `output_directory`/TASK/SPLIT, and return the collections by path.

    The authors' files are read from `download_directory`, or else downloaded. `force` is as in `import_files`.
    """
    collections, notices = import_public_dataset(importer, download_directory, options)
    for notice in notices:
        logger.warning(notice)
    with _lock_existing_collections(output_directory / name for name in collections):
        plans = {
            output_directory / name: plan_dataset_import(output_directory / name, collection)
            for name, collection in collections.items()
        }
        _apply_plans(plans, [], force)
    return {directory: plan.collection for directory, plan in plans.items()}


@contextmanager
def lock_collection(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on the collection in `directory`. The lock file exists only until the context exits."""
    from filelock import SoftFileLock, Timeout

    lock_path = directory / _LOCK_FILE
    try:
        with SoftFileLock(lock_path, timeout=_LOCK_TIMEOUT_SECONDS):
            yield
    except Timeout:
        raise InputError(
            f"{directory}: another command is changing this collection. If none is running, remove {lock_path}."
        ) from None


def save_judgements(directory: Path, merge: SheetMerge) -> None:
    """Write the references and judgements of `merge` into `directory`: both or neither."""
    tables = {
        REFERENCES_FILE: merge.new_references,
        JUDGEMENTS_FILE: merge.store.rows if merge.has_new_judgements else None,
    }
    creates_judgements_file = merge.has_new_judgements and not (directory / JUDGEMENTS_FILE).exists()
    # Resolve the paths, so that a symbolic link is followed instead of replaced.
    if files := {str((directory / name).resolve()): serialize_json_rows(rows) for name, rows in tables.items() if rows}:
        write_files(directory, files)
    if creates_judgements_file and (directory / REFERENCES_FILE).exists():
        copy_permissions(directory / REFERENCES_FILE, directory / JUDGEMENTS_FILE)  # Both are equally confidential.


@contextmanager
def _lock_existing_collections(directories: Iterable[Path]) -> Iterator[None]:
    """Lock those of `directories` that are collections, in sorted order to prevent a deadlock."""
    with ExitStack() as locks:
        for directory in sorted({path.resolve() for path in directories if is_collection_directory(path)}):
            locks.enter_context(lock_collection(directory))
        yield


def _apply_plans(plans: Mapping[Path, ImportPlan], input_paths: Iterable[Path], force: bool) -> None:
    """Write the files of `plans`, which are keyed by directory, after checking that all of them may be written."""
    existing_paths = [
        directory / name
        for directory, plan in plans.items()
        for name in plan.changed_files
        if (directory / name).exists()
    ]
    input_paths = list(input_paths)
    for path in existing_paths:
        check_replaceable(path, _COLLECTION_FILE_OUTPUT, input_paths)
    if existing_paths and not force:
        raise InputError(
            f"This would replace {format_examples(existing_paths)}. Choose another directory, or add `force=True`."
        )
    for directory, plan in plans.items():
        write_files(directory, plan.changed_files)


def _log_ignored_columns(collection: Collection, table_paths: Mapping[TableKind, Path]) -> None:
    """Log the columns that were not imported. If one file holds several tables, those that none of them reads."""
    tables_by_file: defaultdict[tuple[Path, str], dict[TableKind, Records]] = defaultdict(dict)
    for kind, path in table_paths.items():
        records = collection.records[kind]
        tables_by_file[path.resolve(), records.file_name][kind] = records
    for tables in tables_by_file.values():
        if notice := format_dropped_fields(collection.task, tables):
            logger.warning(notice)
