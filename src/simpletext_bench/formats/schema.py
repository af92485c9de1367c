"""The JSON Schema of a table's rows, and the conversion of schema violations to `ValidationIssue`s.

Row schemas may use these extension keywords:

    x-headerless      The fields, in order, of a delimited file without a header.
    x-layouts         The column names of each fixed layout that a delimited file without a header may have.
    x-spaced          The layouts of whitespace-separated files, such as TREC runs.
    x-nested          The three fields of the JSON layout `{outer: {inner: value}}`.
    x-keep-ignored    Retain the raw values of undeclared columns.
    x-optional-id     Rows without the id field are matched by position, so a DataFrame's index becomes a column.
    x-any-text        Accept "NA" and spreadsheet error values as text (also on a field).

Their fields may use these:

    x-names           A regular expression for other column names of the field, in order of precedence.
    x-required-with   The field is required only in rows where this other field has a value.
    x-sentences       A list of strings is joined with spaces.
    x-may-be-quoted   All values may be enclosed in quotes.
    x-label           The value is a class label: a number or a boolean is converted to a string.
    x-may-be-grouped  A number may be 1,000 or more, so that a separator before its last three digits is ambiguous.
    x-if-list         The hint for a list in place of a single value.
    x-sparse          The table must have this required field, but any row may omit it.
    x-percentage      A workbook's number that is formatted as a percentage is read with its sign, as in "20.4%".
    x-directory-file  On the id field: the stem of each item's file, in the layout with one directory per id.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from simpletext_bench.errors import (
    UNKNOWN_KEY_KEYWORD,
    InputError,
    ValidationIssue,
    find_closest_names,
    format_choices,
    format_value,
)
from simpletext_bench.formats.records import normalize_field_name
from simpletext_bench.formats.text import MAX_BYTES

if TYPE_CHECKING:
    from jsonschema_rs import Draft202012Validator

type Schema = dict[str, Any]

_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "an integer",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}
_FURTHER_FIELD_SCHEMA: Schema = {"type": ["string", "integer", "number", "boolean", "array", "object"]}


@dataclass(frozen=True)
class RowSchema:
    """The schema of one row, with the context that is needed to read a table of such rows.

    Attributes:
        schema: A JSON Schema that uses only `properties` and `required`, so that each column is validated separately.
        field_mapping: The user's column name for each remapped field. A table need not have these columns.
        kind: "run", "source" and so on, if the table belongs to a task.
        source_ids: The ids of the sources, if known. They decide between two ways to parse an ambiguous file.
        further_fields: The fields that the user added to `schema`. Their types are inferred, and each may be absent.
        max_bytes: The maximum decompressed size of the table's file.
    """

    schema: Schema
    field_mapping: Mapping[str, str] = field(default_factory=dict)
    kind: str | None = None
    source_ids: Sequence[str] = ()
    further_fields: Sequence[str] = ()
    max_bytes: int = MAX_BYTES

    @property
    def fields(self) -> dict[str, Schema]:
        fields: dict[str, Schema] = self.schema["properties"]
        return fields

    @property
    def required(self) -> list[str]:
        return list(self.schema["required"])

    @property
    def id_field(self) -> str:
        """The field that identifies a row, and that the keys of a JSON object stand for."""
        return self.required[0]

    @property
    def positional_fields(self) -> list[str]:
        """The fields of a table without a header, in column order. Empty if the table requires a header."""
        return list(self.schema.get("x-headerless", []))

    @property
    def headerless_layouts(self) -> list[list[str]]:
        """The column names of each fixed layout of a delimited table without a header."""
        return list(self.schema.get("x-layouts", []))

    @property
    def starts_with_sentence(self) -> bool:
        """Whether a row without a header starts with a sentence and one of its words."""
        return self.positional_fields[:1] == ["sentence"]

    @property
    def trailing_list_field(self) -> str | None:
        """The list field, if any, whose entries fill the remaining cells of a delimited row."""
        last_fields = self.positional_fields[-1:]
        return next((name for name in last_fields if "array" in get_schema_types(self.fields[name])), None)

    @property
    def trec_layouts(self) -> list[list[str]]:
        """The column names of each whitespace-separated layout without a header."""
        return list(self.schema.get("x-spaced", []))

    def with_further_fields(self, names: Iterable[str]) -> "RowSchema":
        """Return a copy that also has the fields `names`, except those that already resolve to a field."""
        new_names = [name for name in dict.fromkeys(names) if self.resolve_field(name) not in self.fields]
        properties = self.fields | dict.fromkeys(new_names, _FURTHER_FIELD_SCHEMA)
        schema = self.schema | {"properties": properties}
        return replace(self, schema=schema, further_fields=[*self.further_fields, *new_names])

    def resolve_field(self, column_name: object) -> str:
        """Return the field that `column_name` matches by `field_mapping`, by name or by `x-names`.

        If it matches none, return the normalised `column_name`.
        """
        name = normalize_field_name(column_name)
        if name in self._fields_by_name:
            return self._fields_by_name[name]
        return next((field for field, pattern in self._alias_patterns.items() if pattern.fullmatch(name)), name)

    def is_matched_by_position(self, column_names: Iterable[Any]) -> bool:
        """Return whether ids are optional, and none of `column_names` is the id field."""
        return "x-optional-id" in self.schema and self.id_field not in map(self.resolve_field, column_names)

    def group_columns_by_field(self, column_names: Iterable[Any]) -> dict[str, list[Any]]:
        """Group `column_names` by field. Where a mapped column exists, the field's other columns count as unknown."""
        normalized_names = {column_name: normalize_field_name(column_name) for column_name in column_names}
        mapped_names = {field: name for field, name in self.field_mapping.items() if name in normalized_names.values()}
        assigned_names = {field: normalize_field_name(field) for field in self.required} | mapped_names
        for mapped_name in mapped_names.values():
            if len(fields := [field for field, name in assigned_names.items() if name == mapped_name]) > 1:
                raise InputError(
                    f"`columns=`: {' and '.join(fields)} need different columns, got {format_value(mapped_name)}."
                )
        groups: dict[str, list[Any]] = {}
        for column_name, name in normalized_names.items():
            field = self.resolve_field(column_name)
            is_displaced = mapped_names.get(field, name) != name
            groups.setdefault(f"{name} (unused)" if is_displaced else field, []).append(column_name)
        return groups

    def check_unique_columns(self, location: str, column_names: list[Any]) -> None:
        """Raise `InputError` if `column_names` repeats the name of a field, other than the trailing list."""
        for name, count in Counter(column_names).items():
            if count > 1 and self.resolve_field(name) in self.fields.keys() - {self.trailing_list_field}:
                raise InputError(f"{location}: `{name}` must be one column, got two columns of this name.")

    @cached_property
    def _fields_by_name(self) -> dict[str, str]:
        mapped_fields = {column_name: field for field, column_name in self.field_mapping.items()}
        return {normalize_field_name(field): field for field in self.fields} | mapped_fields

    @cached_property
    def _alias_patterns(self) -> dict[str, re.Pattern[str]]:
        return {name: re.compile(schema["x-names"]) for name, schema in self.fields.items() if "x-names" in schema}


class MissingFieldsError(InputError):
    """A file lacks required fields. `matches_schema` tests whether it has those of another schema."""

    def __init__(self, reason: str, matches_schema: Callable[[RowSchema], bool]) -> None:
        super().__init__(reason)
        self.matches_schema = matches_schema


def create_validator(schema: Schema) -> "Draft202012Validator":
    from jsonschema_rs import Draft202012Validator

    return Draft202012Validator(schema)


def get_schema_types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def describe_type(schema: Schema) -> str:
    """Return the types and the range of `schema` in words, as in "an integer from 0 to 2 or null"."""
    limits = f" from {schema['minimum']} to {schema['maximum']}" if {"minimum", "maximum"} <= schema.keys() else ""
    return " or ".join(
        _TYPE_NAMES[name] + (limits if name in ("integer", "number") else "") for name in get_schema_types(schema)
    )


def iter_schema_issues(validator: "Draft202012Validator", schema: Schema, value: Any) -> Iterator[ValidationIssue]:
    """Yield an issue for each violation of `schema` by `value`. `schema` must not contain `$ref`.

    An issue's `field` is a dotted path, with list indices counted from 1. For an unknown key, `field` is the path of
    the enclosing object, `actual` is the key, and `hint` suggests a declared key if one is similar.
    """
    for error in validator.iter_errors(value):
        *subschema_path, keyword = error.schema_path
        subschema = _resolve_path(schema, subschema_path)
        path = [str(step + 1 if isinstance(step, int) else step) for step in error.instance_path]
        issue = ValidationIssue("", ".".join(path), "no value", "", keyword=str(keyword))
        if keyword == "required":
            key = error.kind.as_dict()["property"]
            expected = _describe_constraint(subschema["properties"][key], "type", None)
            yield issue._replace(field=".".join([*path, key]), expected=expected)
        elif keyword == UNKNOWN_KEY_KEYWORD:
            known_keys = list(subschema["properties"])
            expected = f"one of {', '.join(known_keys)}" if known_keys else "no keys"
            for key in error.kind.as_dict()["unexpected"]:
                hint = "".join(f"Did you mean {match}?" for match in find_closest_names(key, known_keys))
                yield issue._replace(actual=format_value(key), expected=expected, hint=hint)
        else:
            actual = _resolve_path(value, error.instance_path)
            yield issue._replace(actual=format_value(actual), expected=_describe_constraint(subschema, keyword, actual))


def _resolve_path(value: Any, path: list[str | int]) -> Any:
    for step in path:
        value = value[str(step) if isinstance(value, dict) else step]
    return value


def _describe_constraint(schema: Schema, keyword: str | int, actual: object) -> str:
    """Return what `keyword` of `schema` requires, as a phrase that completes "must be"."""
    if "enum" in schema:
        return format_choices(str(actual), map(str, schema["enum"]))
    match keyword:
        case "minimum" | "maximum" if not {"minimum", "maximum"} <= schema.keys():
            return f"at {'least' if keyword == 'minimum' else 'most'} {schema[keyword]:,}"
        case "minLength" | "minItems" if schema[keyword] == 1:
            return "non-empty"
        case "minLength" | "minItems" | "maxLength" | "maxItems":
            bound = "at least" if keyword in ("minLength", "minItems") else "at most"
            unit = "characters" if keyword in ("minLength", "maxLength") else "entries"
            return f"{bound} {schema[keyword]:,} {unit} long"
    # A pattern cannot be put into words, so its schema has a `title` that describes it.
    return str(schema.get("title") or describe_type(schema))
