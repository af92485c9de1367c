"""Validation of a user's field mapping against a task. One mapping applies to all the tables of a call."""

from collections.abc import Iterable, Mapping, Sequence

from simpletext_bench.formats.field_mapping import (
    FieldMapping,
    check_mapped_columns_exist,
    check_mapped_fields,
    get_table_field_mapping,
)
from simpletext_bench.formats.records import Records, normalize_field_name
from simpletext_bench.tasks.base import AnyTask, TableKind

_TASK_INDEPENDENT_TABLE_FIELDS = {
    "glossary": ["term", "definition", "complex_word", "substitutes"],
    "teams": ["run_id", "team"],
    "scores": ["item", "run", "metric", "score"],
}


def check_field_mapping(field_mapping: FieldMapping, task: AnyTask, further_fields: Sequence[str] = ()) -> None:
    """Raise `InputError` if `field_mapping` has a key that is no field of a table of `task`, nor a further field."""
    table_fields = task.table_fields | _TASK_INDEPENDENT_TABLE_FIELDS
    table_fields["sources"] = [*table_fields["sources"], *further_fields]
    # One file may supply both the references and the alignments.
    table_fields["references"] = [
        *table_fields.get("references", []),
        *table_fields.get("alignments", []),
        *further_fields,
    ]
    check_mapped_fields(field_mapping, dict.fromkeys(_list_mapping_keys(table_fields)))


def list_collection_only_columns(field_mapping: FieldMapping, task: AnyTask) -> list[str]:
    """Return the column names in `field_mapping` that can apply only to a collection's tables, and not to a run."""
    other_keys = set(_list_mapping_keys({"run": task.table_fields["run"], **_TASK_INDEPENDENT_TABLE_FIELDS}))
    return [column_name for key, column_name in field_mapping.items() if key not in other_keys]


def check_run_columns(
    field_mapping: FieldMapping, run: Records, task: AnyTask, data: Mapping[TableKind, Records]
) -> None:
    """Raise `InputError` if `run` lacks a mapped column and has an unknown one, which the user may have meant.

    A run with only standard field names passes, so it can be scored in the same call as runs that need the mapping.
    Column names that the collection's tables, `data`, were read with are not required.
    """
    standard_fields = {field for fields in task.table_fields.values() for field in fields}
    standard_fields.update(field for table in data.values() for field in table.further_fields)
    if standard_fields.issuperset(map(normalize_field_name, run.ignored_column_names)):
        return
    run_columns: Iterable[str] = get_table_field_mapping(field_mapping, "run", task.table_fields["run"]).values()
    collection_columns = {name for table in data.values() for name in table.mapped_column_names}
    check_mapped_columns_exist([name for name in run_columns if name not in collection_columns], [run])


def _list_mapping_keys(table_fields: Mapping[str, list[str]]) -> list[str]:
    """Return the valid keys of a field mapping: "FIELD" and "TABLE.FIELD" for each field in `table_fields`."""
    return [key for table, fields in table_fields.items() for field in fields for key in (field, f"{table}.{field}")]
