"""The user's mapping from fields to column names: `columns=` in Python, --column on the command line."""

from collections.abc import Collection, Iterable, Mapping

from simpletext_bench.errors import InputError, format_choices, format_examples, format_value
from simpletext_bench.formats.records import Records, normalize_field_name

type FieldMapping = Mapping[str, str]  # column names by FIELD, or by TABLE.FIELD for a single table

FIELD_MAPPING_HINT = 'If the columns have other names, rename them or pass `columns={"FIELD": "HEADER"}`.'


def check_mapped_fields(mapped_fields: Iterable[str], known_fields: Collection[str]) -> None:
    """Raise `InputError` if one of `mapped_fields` is not in `known_fields`."""
    for name in mapped_fields:
        if name not in known_fields:
            choices = [field for field in known_fields if ("." in field) == ("." in name)] or known_fields
            expected = format_choices(name, choices)
            raise InputError(f"`columns=`: unknown field {format_value(name)}. Expected {expected}.")


def get_table_field_mapping(field_mapping: FieldMapping, table: str, fields: Collection[str]) -> dict[str, str]:
    """Return the normalised column name of each of `fields` that `field_mapping` maps for `table`."""
    column_names = {field: field_mapping.get(f"{table}.{field}", field_mapping.get(field)) for field in fields}
    return {field: normalize_field_name(name) for field, name in column_names.items() if name is not None}


def check_mapped_columns_exist(column_names: Iterable[str], tables: Iterable[Records]) -> None:
    """Raise `InputError` if one of `column_names` is in none of `tables`.

    A table without a mapped column is read by the field's own name, so a misspelling would otherwise go unnoticed.
    """
    tables = list(tables)
    unused_names = list(dict.fromkeys(name for table in tables for name in table.ignored_column_names))
    used_names = [name for table in tables for name in table.mapped_column_names]
    for name in column_names:
        if normalize_field_name(name) not in map(normalize_field_name, used_names + unused_names):
            file_names = " or ".join(dict.fromkeys(table.file_name for table in tables))
            hint = f" Unused columns: {format_examples(unused_names, 12, format_value)}." if unused_names else ""
            raise InputError(f"`columns=`: there is no column {format_value(name)} in {file_names}.{hint}")
