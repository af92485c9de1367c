"""The reader of sources and references that have no ids, as training files often have none."""

from dataclasses import replace
from typing import override

from simpletext_bench.formats.reader import MemberFilter, TableInput, open_table, read_records, replace_table
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.schema import MissingFieldsError, RowSchema
from simpletext_bench.tasks.base import TableKind, get_table_name
from simpletext_bench.tasks.ids import has_id_like_name
from simpletext_bench.tasks.row_task import RowTask


class NumberedRowTask(RowTask):
    """A `RowTask` whose sources and references may lack ids."""

    @override
    def read_table(
        self, kind: TableKind, table: TableInput, member_filter: MemberFilter = list, sources: Records | None = None
    ) -> Records:
        """Read `table`. Sources and references without ids get their row numbers."""
        if kind == "run":
            return super().read_table(kind, table, member_filter, sources)
        schema, name = self.get_row_schema(kind), get_table_name(kind)
        table = replace_table(table, open_table(table, schema, name, member_filter)[0])  # it may be read twice
        try:
            return super().read_table(kind, table, member_filter, sources)
        except MissingFieldsError:
            if records := _read_rows_without_ids(table, schema, name, self.get_row_schema("source"), sources):
                return records
            raise


def _read_rows_without_ids(
    table: TableInput, schema: RowSchema, name: str, source_schema: RowSchema, sources: Records | None
) -> Records | None:
    """Read `table` without its id field, and add the ids. Return None if that could misalign any row.

    Sources are numbered from 1. References take the ids of `sources`, provided that they repeat their texts row by row,
    as when one file serves as both tables. A table whose ids may be in a column with another name is never numbered.
    """
    id_field, *text_fields = source_schema.required
    fields = {field: source_schema.fields[field] for field in text_fields} | schema.fields
    required = list(dict.fromkeys([*text_fields, *schema.required[1:]]))
    definition = schema.schema | {"required": required, "properties": fields}
    try:
        records = read_records(table, replace(schema, schema=definition, source_ids=()), name)
    except MissingFieldsError:
        return None
    if any(map(has_id_like_name, records.ignored_column_names)):
        return None
    if sources is None:
        return replace(records, columns=records.columns | {id_field: list(map(str, range(1, len(records) + 1)))})
    if any(records[field] != sources[field] for field in text_fields):
        return None
    columns = {field: column for field, column in records.columns.items() if field not in text_fields}
    return replace(records, columns=columns | {id_field: list(sources[id_field])})
