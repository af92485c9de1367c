"""The check for numbers such as "1,250", whose separator may mark either decimals or thousands."""

import re
from collections.abc import Callable, Sequence
from itertools import repeat

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import RawRows
from simpletext_bench.formats.schema import RowSchema

_AMBIGUOUS_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*")


def check_digit_groups(table: RawRows, schema: RowSchema) -> None:
    """Raise `InputError` for a number that may have a thousands separator, in a field with `x-may-be-grouped`.

    A comma marks decimals if another number in the column, such as "0,5", shows it. A point marks decimals unless the
    column has decimal commas and no other decimal point.
    """
    fields = [name for name, field_schema in schema.fields.items() if field_schema.get("x-may-be-grouped")]
    if not fields or set(map(type, table.rows)) != {dict}:  # validation rejects other rows
        return
    column_names = schema.group_columns_by_field(table.rows[0])
    fields_by_column = {name: field for field in fields for name in column_names.get(field, ())}
    for name, field in fields_by_column.items():
        cells = list(map(dict.get, table.rows, repeat(name)))
        check_column_digit_groups(table.file_name, field, cells, table.format_location)


def check_column_digit_groups(
    file_name: str, field: str, cells: Sequence[object], format_location: Callable[[int], str]
) -> None:
    """Apply the rule of `check_digit_groups` to the `cells` of one column."""
    texts = [cell for cell in cells if type(cell) is str]
    if "," not in "".join(texts):
        return
    unambiguous_text = "".join(text for text in texts if not _is_ambiguous(text))
    separator = "," if "," not in unambiguous_text else "." if "." not in unambiguous_text else None
    if text := next((text for text in texts if separator and separator in text and _is_ambiguous(text)), None):
        raise InputError(
            f"{file_name}, {format_location(cells.index(text))}: `{field}` is {format_value(text)}, "
            f"whose {format_value(separator)} may separate either thousands or decimals. Write the numbers with "
            "a decimal point, and without thousands separators."
        )


def _is_ambiguous(text: str) -> bool:
    return _AMBIGUOUS_NUMBER.fullmatch(text) is not None
