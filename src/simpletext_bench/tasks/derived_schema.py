"""The JSON Schema of a task that declares its fields in its class."""

import re
from collections.abc import Mapping, Sequence

from simpletext_bench.formats.records import normalize_field_name
from simpletext_bench.formats.schema import Schema, get_schema_types
from simpletext_bench.text.labels import MAX_LABEL_LENGTH

ID_SCHEMA: Schema = {"type": ["string", "integer"], "description": "The item's id"}
SOURCE_SCHEMA: Schema = {"type": "string", "x-sentences": True, "description": "The item's text"}
VALUE_SCHEMAS: Mapping[type, Schema] = {
    str: {"type": ["string", "integer"], "x-label": True, "maxLength": MAX_LABEL_LENGTH, "description": "The label"},
    bool: {"type": "boolean", "description": "The label"},
    int: {"type": "integer", "description": "The value"},
    float: {"type": "number", "description": "The value"},
}
_RUN_ID_SCHEMA = {"type": ["string", "integer"], "description": "The run's name, of the form team_task_method"}


def build_value_schema(value_type: type, labels: Sequence[str], value_range: tuple[float, float] | None) -> Schema:
    """Return the schema of a field of `value_type`, with its valid `labels` or its `value_range`."""
    schema = dict(VALUE_SCHEMAS[value_type])
    if labels:
        # An `enum` would be case-sensitive, so the task checks the labels. One of them may be "NA".
        schema |= {"examples": list(labels), "x-any-text": True}
    if value_range:
        schema["minimum"], schema["maximum"] = value_range
    return schema


def make_nullable(schema: Schema) -> Schema:
    return schema | {"type": [*get_schema_types(schema), "null"]}


def build_schema(
    task_name: str,
    table_fields: Mapping[str, Mapping[str, Schema]],
    descriptions: Mapping[str, str],
    aliases: Mapping[str, Sequence[str]],
) -> Schema:
    """Return a task's schema, given the required fields of each table. A run also gets the optional `run_id`."""
    definitions = {}
    for kind, fields in table_fields.items():
        properties = {
            name: _annotate_field(schema, descriptions.get(name), aliases.get(name, ()))
            for name, schema in fields.items()
        }
        if kind == "run":
            properties["run_id"] = _RUN_ID_SCHEMA
        definitions[kind] = {"type": "object", "required": list(fields), "properties": properties}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A run for the {task_name} task",
        "type": "array",
        "minItems": 1,
        "items": {"$ref": "#/$defs/run"},
        "$defs": definitions,
    }


def _annotate_field(schema: Schema, description: str | None, aliases: Sequence[str]) -> Schema:
    description = description or schema["description"]
    if labels := schema.get("examples"):
        description = f"{description.removesuffix('.')}: one of {', '.join(labels)}"
    schema = schema | {"description": description}
    if aliases:
        schema["x-names"] = "|".join(re.escape(normalize_field_name(alias)) for alias in aliases)
    return schema
