"""The values of a source or reference field by item, however many rows an item has."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from simpletext_bench.errors import InputError, UnknownFieldError, format_choices, format_value
from simpletext_bench.formats.field_mapping import FieldMapping, get_table_field_mapping
from simpletext_bench.formats.reader import TableInput, detach_field_mapping
from simpletext_bench.formats.records import Records, merge_row_values, normalize_field_name
from simpletext_bench.formats.schema import RowSchema, get_schema_types
from simpletext_bench.tasks.base import AnyTask, TableKind, get_table_name
from simpletext_bench.tasks.data import ItemKey, Sources
from simpletext_bench.tasks.ids import format_key

FIELD_TABLES: Sequence[TableKind] = ("source", "reference")  # the tables that may have further fields
# Pages show a field's name as code, and messages quote it.
FIELD_NAME_PATTERN = r'^[^\x00-\x1f`$<>",\\]+$'
_ANSWER_TABLES: Sequence[TableKind] = ("reference", "alignment", "run")


def parse_field_name(name: str) -> tuple[Sequence[TableKind], str]:
    """Split "FIELD", "sources.FIELD" or "references.FIELD" into the tables that it allows and the normalised field."""
    table_name, _, field = normalize_field_name(name).partition(".")
    kinds = [kind for kind in FIELD_TABLES if field and table_name == get_table_name(kind)]
    return (kinds, field) if kinds else (FIELD_TABLES, normalize_field_name(name))


def find_field(records: Mapping[TableKind, Records], name: str) -> tuple[TableKind, str] | None:
    """Return the first table in which the field `name` has a value, with the field's spelling there."""
    kinds, normalized_name = parse_field_name(name)
    for kind in kinds:
        for field, column in records[kind].columns.items() if kind in records else ():
            if normalize_field_name(field) == normalized_name and any(value is not None for value in column):
                return kind, field
    return None


def require_field(records: Mapping[TableKind, Records], name: str) -> tuple[TableKind, str]:
    """Return the result of `find_field`. Raise an `UnknownFieldError` that lists the fields if there is none."""
    if location := find_field(records, name):
        return location
    fields = {field: None for kind in FIELD_TABLES if kind in records for field in records[kind].columns}
    if not (choices := [field for field in fields if find_field(records, field)]):
        raise UnknownFieldError(f"Unknown field {format_value(name)}. Plain texts have no fields; use a collection.")
    raise UnknownFieldError(
        f"Unknown field {format_value(name)}. Expected {format_choices(name, choices)}. "
        f'To add a column of your files, load or import them with `keep="{normalize_field_name(name)}"`.'
    )


def resolve_declared_field(task: AnyTask, kind: TableKind, table: TableInput, name: str) -> str | None:
    """Return the declared field that the column `name` of `table` is read as, or None. References may be alignments."""
    field_mapping = detach_field_mapping(table)[1]
    schema = _get_mapped_schema(task, kind, field_mapping)
    if (field := schema.resolve_field(name)) in schema.fields:
        return field
    if kind == "reference" and "alignment" in task.schema_definitions:
        schema = _get_mapped_schema(task, "alignment", field_mapping, "references")
        return field if (field := schema.resolve_field(name)) in schema.required else None
    return None


def list_answer_fields(task: AnyTask, kind: TableKind = "reference") -> list[str]:
    """Return the declared fields of the table `kind` that are neither in the sources nor only a group's name."""
    other_fields = {*task.get_row_schema("source").fields, task.default_group_by}
    fields = task.get_row_schema(kind).fields if kind in task.schema_definitions else ()
    return [field for field in fields if field not in other_fields]


def check_source_field_names(task: AnyTask, names: Sequence[str], field_mapping: FieldMapping | None = None) -> None:
    """Raise `InputError` if one of the source fields `names` is an answer, by any alias or mapped column."""
    field_mapping = field_mapping or {}
    column_names = get_table_field_mapping(field_mapping, "sources", names)
    for name in names:
        column_name = column_names.get(name, name)
        for kind in (kind for kind in _ANSWER_TABLES if kind in task.schema_definitions):
            schema = _get_mapped_schema(task, kind, field_mapping, "run" if kind == "run" else "references")
            answer_fields = list_answer_fields(task, kind)
            field = schema.resolve_field(column_name)
            if field in answer_fields and (kind == "reference" or field in schema.required):
                raise InputError(
                    f"{format_value(column_name)} cannot be a source field: it is the answer's field `{field}`, and "
                    "participants get the sources."
                )
            if (field := schema.resolve_field(name)) in answer_fields:
                raise InputError(
                    f"{format_value(name)} cannot be a source field: `{field}` is a field of the task's "
                    f"{get_table_name(kind)}. If the column is no answer, keep it under another name, with "
                    f'`columns={{"NAME": "{name}"}}` and `keep="NAME"`.'
                )


def list_optional_fields(task: AnyTask, kind: TableKind, records: Records) -> list[str]:
    """Return the fields of `records` that have a value, and that the table `kind` does not require."""
    required = task.get_row_schema(kind).required
    return [
        field for field, column in records.columns.items() if field not in required and column.count(None) < len(column)
    ]


def extract_item_keys(task: AnyTask, records: Records, sources: Sources) -> list[ItemKey]:
    """Return the item of each row of the source or reference `records`. A row that applies to any id has the id ""."""
    from simpletext_bench.tasks.row_task import RowTask

    if isinstance(task, RowTask):
        return [(item_id, "") for item_id in task.extract_ids(records, sources)]
    return sources.extract_item_keys(records, task.id_fields[0])


def index_field_values[Key: Hashable](records: Records, keys: Sequence[Key], field: str) -> dict[Key, Any]:
    """Map each of `keys`, one per row, to the value of `field`. Rows without a value are skipped.

    Raises:
        InputError: The rows with one key have different values.
    """
    values: dict[Key, Any] = {}
    for key, value in zip(keys, records[field], strict=True):
        if value is not None and values.setdefault(key, value) != value:
            item = format_key(tuple(filter(None, key)) if isinstance(key, tuple) else key)
            raise InputError(
                f"{records.file_name}: `{field}` must have one value for each item to be used in scoring, but the "
                f"rows of {item} have several."
            )
    return values


def get_item_value(values: Mapping[ItemKey, Any], item_key: ItemKey) -> Any:
    """Return the value for `item_key`, else that for its part under any id, else that for its whole id, else None."""
    item_id, part = item_key
    return next((values[key] for key in (item_key, ("", part), (item_id, "")) if key in values), None)


def copy_fields_to_level(task: AnyTask, sources: Sources, old_records: Records, new_records: Records) -> Records:
    """Return `new_records`, the sources at a coarser level, with the optional and further fields of `old_records`.

    A declared field is omitted if the joined rows differ in it, because its type allows no list.
    """
    schema = task.get_row_schema("source")
    part_fields = [field for field in schema.fields if get_schema_types(schema.fields[field]) == ["integer"]]
    key_fields = [field for field in part_fields if None not in new_records[field]]

    def list_row_keys(records: Records) -> list[tuple[Any, ...]]:
        return list(zip(extract_item_keys(task, records, sources), *map(records.__getitem__, key_fields), strict=True))

    old_keys, new_keys = list_row_keys(old_records), list_row_keys(new_records)
    indices_by_key: defaultdict[tuple[Any, ...], dict[tuple[int, ...], int]] = defaultdict(dict)
    for index, key in enumerate(old_keys):
        indices_by_key[key][tuple(old_records[field][index] or 0 for field in reversed(part_fields))] = index
    index_groups = [[index for _, index in sorted(indices_by_key[key].items())] for key in new_keys]
    columns = dict(new_records.columns)
    for field in old_records.columns:
        if field not in part_fields and all(value is None for value in columns.get(field, ())):
            values = merge_row_values(old_records[field], index_groups)
            if field in old_records.further_fields or list not in map(type, values):
                columns[field] = values
    return replace(
        new_records,
        columns=columns,
        ignored_column_names=old_records.ignored_column_names,
        further_fields=old_records.further_fields,
    )


def _get_mapped_schema(task: AnyTask, kind: TableKind, field_mapping: FieldMapping, table_name: str = "") -> RowSchema:
    schema = task.get_row_schema(kind)
    mapping = get_table_field_mapping(field_mapping, table_name or get_table_name(kind), schema.fields)
    return replace(schema, field_mapping=mapping)
