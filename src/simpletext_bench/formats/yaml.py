"""Reading and writing YAML, and validating settings against a JSON Schema."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.errors import InputError, format_value, raise_for_issues
from simpletext_bench.formats.schema import Schema, create_validator, iter_schema_issues
from simpletext_bench.formats.text import read_text
from simpletext_bench.scalars import normalize_whitespace

_MAX_ALIAS_EXPANSION_LENGTH = 200_000  # characters


class YamlDocument(NamedTuple):
    value: Any  # plain JSON values; dates remain strings
    duplicate_key_messages: list[str]  # such as 'line 3: duplicate key "title"'; `value` has the key's last value


def read_yaml(path: Path) -> Any:
    """Return the value in `path`. Reject duplicate keys: the last one would win, and could silently unseal a phase."""
    document = parse_yaml(str(path), read_text(path))
    if document.duplicate_key_messages:
        raise InputError(*(f"{path}, {message}. Keep only one." for message in document.duplicate_key_messages))
    return document.value


def parse_yaml(origin: str, text: str, parse_unquoted_date: Callable[[str], str] = str) -> YamlDocument:
    """Parse `text`, which messages call `origin`. `parse_unquoted_date` converts the text of each YAML timestamp."""
    import yaml

    class Loader(yaml.SafeLoader):
        """A subclass, so that `add_constructor` does not change `yaml.SafeLoader`."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: parse_unquoted_date(node.value))
    try:
        loader = Loader(text)
        root = loader.get_single_node()
        if root is None:
            return YamlDocument(None, [])
        lengths_by_node: dict[Any, int] = {}
        _compute_expanded_length(root, lengths_by_node)
        max_length = 2 * len(text) + _MAX_ALIAS_EXPANSION_LENGTH
        if oversized_nodes := [node for node, length in lengths_by_node.items() if length > max_length]:
            raise InputError(
                f"{origin}, line {oversized_nodes[0].start_mark.line + 1}: aliases expand to more than "
                f"{_MAX_ALIAS_EXPANSION_LENGTH:,} characters. Use fewer nested aliases."
            )
        mappings = [node for node in lengths_by_node if node.id == "mapping"]
        messages = [message for mapping in mappings for message in _describe_duplicate_keys(mapping)]
        return YamlDocument(json.loads(json.dumps(loader.construct_document(root), allow_nan=False)), messages)
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{origin}: invalid YAML: {normalize_whitespace(str(error))}") from None


def validate_settings(origin: str, raw_settings: Any, schema: Schema) -> dict[str, Any]:
    """Return `raw_settings` without null values and with the defaults of `schema`, or raise `InputError`."""
    settings: dict[str, Any] = _apply_defaults(raw_settings, schema)
    raise_for_issues(origin, iter_schema_issues(create_validator(schema), schema, settings))
    return settings


def serialize_yaml(value: object) -> bytes:
    import yaml

    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=100).encode()


def _compute_expanded_length(node: Any, lengths_by_node: dict[Any, int]) -> int:
    """Return the length of `node` with its aliases expanded, memoising every node in `lengths_by_node`."""
    if node not in lengths_by_node:
        if node.id == "scalar":
            lengths_by_node[node] = 1 + len(node.value)
        else:
            children = chain.from_iterable(node.value) if node.id == "mapping" else node.value
            lengths_by_node[node] = 1 + sum(_compute_expanded_length(child, lengths_by_node) for child in children)
    return lengths_by_node[node]


def _describe_duplicate_keys(mapping: Any) -> Iterator[str]:
    seen_keys = set()
    for key in (key for key, _ in mapping.value if key.id == "scalar"):
        if key.value in seen_keys:
            yield f"line {key.start_mark.line + 1}: duplicate key {format_value(key.value)}"
        seen_keys.add(key.value)


def _apply_defaults(value: Any, schema: Schema) -> Any:
    if isinstance(value, list):
        return [_apply_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    defaults = {key: subschema["default"] for key, subschema in properties.items() if "default" in subschema}
    members = defaults | {key: member for key, member in value.items() if member is not None}
    return {key: _apply_defaults(member, properties.get(key, {})) for key, member in members.items()}
