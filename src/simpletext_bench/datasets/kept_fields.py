"""The selection of further fields by `keep=`: which table keeps each, and the notices about those that none keeps."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.datasets.collection import Collection, CollectionMetadata, build_collection
from simpletext_bench.datasets.field_leaks import check_no_answer_copies
from simpletext_bench.datasets.field_values import (
    FIELD_NAME_PATTERN,
    FIELD_TABLES,
    check_source_field_names,
    list_answer_fields,
    parse_field_name,
    resolve_declared_field,
)
from simpletext_bench.datasets.storage import create_collection
from simpletext_bench.errors import InputError, format_choices, format_examples, format_value
from simpletext_bench.formats.reader import TableInput, attach_further_fields, detach_field_mapping, replace_table
from simpletext_bench.formats.records import Records, normalize_field_name
from simpletext_bench.tasks.base import AnyTask, TableKind, get_table_name
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.registry import TASKS

type Tables = Mapping[TableKind, TableInput]
type KeptNames = str | Iterable[str] | None  # a string separates the names by commas

_MAX_LISTED_FIELDS = 10

logger = logging.getLogger(__name__)


class KeptFields(NamedTuple):
    """The further fields of each table. The field names are keys of collection.yaml."""

    source_fields: list[str]
    reference_fields: list[str]


def parse_kept_names(keep: KeptNames) -> list[str]:
    """Return the distinct, normalised names in `keep`, each with its table if it has one."""
    entries = [keep] if isinstance(keep, str) else keep or ()
    names = (normalize_field_name(name) for entry in entries for name in str(entry).split(","))
    return list(dict.fromkeys(filter(None, names)))


def list_bare_names(names: Iterable[str]) -> list[str]:
    """Return `names` without their tables."""
    return [parse_field_name(name)[1] for name in names]


def create_collection_with_fields(
    task: str, tables: Tables, settings: Mapping[str, Any], names: Sequence[str]
) -> Collection:
    """Call `create_collection`, with `names`, from `parse_kept_names`, added to the further fields in `settings`.

    Raises:
        InputError: The tables are invalid or lack one of `names`, or a source field is the answer or a copy of it.
    """
    if names:
        tables = _make_tables_rereadable(tables)
        kept_fields = _select_kept_fields(TASKS.load(task), tables, names)._asdict()
        settings = {**settings, **{key: [*(settings.get(key) or ()), *fields] for key, fields in kept_fields.items()}}
    collection = create_collection(task, dict(tables), **settings)
    check_no_answer_copies(collection)
    return collection


def format_dropped_fields(task: AnyTask, records: Mapping[TableKind, Records]) -> str | None:
    """Return a notice of the columns that none of `records`, the tables of one file, has read, and how to keep them."""
    first, *others = records.values()
    names = [name for name in first.ignored_column_names if all(name in table.ignored_column_names for table in others)]
    if not names:
        return None
    notice = f"{first.file_name}: dropped the fields {format_examples(names, _MAX_LISTED_FIELDS, format_value)}."
    kinds = [kind for kind in FIELD_TABLES if kind in records]
    fields = [field for field in map(normalize_field_name, names) if re.match(FIELD_NAME_PATTERN, field)]
    if kinds == ["source"]:
        fields = [field for field in fields if _is_valid_source_field(task, field)]
    del fields[_MAX_LISTED_FIELDS:]
    if not kinds or not fields:
        return notice
    prefix = f"{get_table_name(kinds[-1])}." if len(kinds) == 1 else ""
    notice += f' To keep them, import with `keep="{",".join(prefix + field for field in fields)}"`.'
    return notice + (" Write sources.FIELD for one that participants should see." if len(kinds) > 1 else "")


def list_dropped_field_notices(collection: Collection) -> list[str]:
    """Return a notice for each stored table of `collection` with fields that its collection.yaml does not list."""
    notices = []
    for kind, records in collection.records.items():
        if names := records.ignored_column_names:
            examples = format_examples(names, _MAX_LISTED_FIELDS, format_value)
            hint = f" To keep them, list them under `{kind}_fields` in collection.yaml." if kind in FIELD_TABLES else ""
            notices.append(f"{records.file_name} has the fields {examples}, which the bundle omits.{hint}")
    return notices


def _make_tables_rereadable(tables: Tables) -> dict[TableKind, TableInput]:
    """Return `tables` with each iterator read into a list. An iterator that supplies two tables is read once."""
    bare_tables = {kind: detach_field_mapping(table)[0] for kind, table in tables.items()}
    iterators = {id(table): table for table in bare_tables.values() if isinstance(table, Iterator)}
    lists = {key: list(iterator) for key, iterator in iterators.items()}
    return {kind: replace_table(tables[kind], lists.get(id(table), table)) for kind, table in bare_tables.items()}


def _select_kept_fields(task: AnyTask, tables: Tables, names: Sequence[str]) -> KeptFields:
    """Assign each of `names`, from `parse_kept_names`, to the sources or the references.

    A bare name goes to the sources if they have that column, unless their file holds the references too.

    Raises:
        InputError: No permitted table has the column, or it would be a source field and is the answer.
    """
    kept = KeptFields([], [])
    records = task.read_tables(
        {
            kind: attach_further_fields(table, _list_undeclared_fields(task, kind, table, names))
            for kind, table in tables.items()
            if kind in FIELD_TABLES
        }
    )
    sources_hold_answers = _holds_answers(task, tables["source"], records["source"].further_fields)
    is_one_file = "reference" in tables and (sources_hold_answers or _is_same_table(tables))
    for name in names:
        allowed_kinds, field = parse_field_name(name)
        kinds = [
            kind
            for kind in allowed_kinds
            if kind in records
            and (field in records[kind].further_fields or resolve_declared_field(task, kind, tables[kind], field))
        ]
        if not kinds:
            raise _create_missing_column_error(name, {kind: records[kind] for kind in allowed_kinds if kind in records})
        if is_one_file and len(kinds) > 1 and field in records["source"].further_fields:
            del kinds[0]
            if field in records["reference"].further_fields:
                logger.warning(
                    "%s holds the references too, so `%s` is a reference field, which is as secret as they are. For "
                    'participants to see it, pass `keep="sources.%s"`.',
                    records["source"].file_name,
                    field,
                    field,
                )
        if field in records[kinds[0]].further_fields:
            (kept.source_fields if kinds[0] == "source" else kept.reference_fields).append(field)
    check_source_field_names(task, kept.source_fields, detach_field_mapping(tables["source"])[1])
    if sources_hold_answers and kept.source_fields:
        _check_against_own_answers(task, tables["source"], kept.source_fields)
    return kept


def _list_undeclared_fields(task: AnyTask, kind: TableKind, table: TableInput, names: Iterable[str]) -> list[str]:
    fields = (field for kinds, field in map(parse_field_name, names) if kind in kinds)
    return [field for field in fields if not resolve_declared_field(task, kind, table, field)]


def _is_valid_source_field(task: AnyTask, field: str) -> bool:
    try:
        check_source_field_names(task, [field])
    except InputError:
        return False
    return True


def _is_same_table(tables: Tables) -> bool:
    sources, references = (detach_field_mapping(tables[kind])[0] for kind in FIELD_TABLES)
    if isinstance(sources, str | os.PathLike) and isinstance(references, str | os.PathLike):
        return Path(sources).is_file() and Path(sources).samefile(references)
    return sources is references


def _holds_answers(task: AnyTask, sources: TableInput, further_fields: Sequence[str]) -> bool:
    """Return whether the table `sources` can also be read as references, as a copy of the references' file can."""
    with suppress(InputError):
        references = attach_further_fields(sources, further_fields)  # A lone further column is no list of substitutes.
        records = task.read_tables({"source": sources, "reference": references})["reference"]
        return any(value not in (None, []) for field in list_answer_fields(task) for value in records[field])
    return False


def _check_against_own_answers(task: AnyTask, sources: TableInput, source_fields: Sequence[str]) -> None:
    """Reject a copy of the answers that the table `sources` holds, even if they are not imported as references."""
    config = CollectionConfig(source_fields=tuple(source_fields))
    try:
        collection = build_collection(task, {"source": sources, "reference": sources}, CollectionMetadata(), config)
    except InputError:  # not valid references
        return
    check_no_answer_copies(collection)


def _create_missing_column_error(name: str, records: Mapping[TableKind, Records]) -> InputError:
    if not records:
        return InputError(f"`keep=`: {format_value(name)} requires `references=`.")
    field = parse_field_name(name)[1]
    file_names = " or ".join(dict.fromkeys(table.file_name for table in records.values()))
    columns = [column for table in records.values() for column in [*table.ignored_column_names, *table.further_fields]]
    choices = dict.fromkeys(map(normalize_field_name, columns))
    hint = f" Expected {format_choices(field, choices)}." if choices else ""
    return InputError(f"`keep=`: there is no column {format_value(field)} in {file_names}.{hint}")
