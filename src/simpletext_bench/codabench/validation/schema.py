"""Validation of a manifest's keys and value types against bundle.schema.json."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simpletext_bench.codabench.validation.contents import PART_KEYS
from simpletext_bench.codabench.validation.findings import Finding, ManifestEntry
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import UNKNOWN_KEY_KEYWORD, ValidationIssue, format_value
from simpletext_bench.formats.schema import create_validator, describe_type, iter_schema_issues

_SCHEMA = json.loads(Path(__file__).with_name("bundle.schema.json").read_bytes())
# Codabench rejects null for any other key. It also rejects a null path, but `check_bundle_contents` reports that.
_NULLABLE_KEYS = {
    *["description", "reward", "contact_email", "queue", "fact_sheet", "solutions", "end", "execution_time_limit"],
    *["max_submissions", "max_submissions_per_day", "computation", "computation_indexes"],
    *(key for keys in PART_KEYS.values() for key in keys),
}
# The values of another type that Codabench's serializers convert, by the description of the expected type.
_CONVERTIBLE_VALUES = {
    describe_type({"type": "integer"}): re.compile(r'"\d+(\.0*)?"'),
    describe_type({"type": "boolean"}): re.compile(r'[01]|"([01tfyn]|true|false|yes|no|on|off)"', re.IGNORECASE),
    describe_type({"type": "array"}): re.compile(r'"\d+(,\d+)*"'),
}


def check_manifest_schema(raw_manifest: Any) -> Iterator[Finding]:
    """Yield a finding for each schema violation. Unknown keys and values that Codabench converts are only notices."""
    manifest = _drop_allowed_nulls(raw_manifest)
    for issue in iter_schema_issues(create_validator(_SCHEMA), _SCHEMA, manifest):
        location = _format_location(issue.field, manifest)
        if issue.keyword == UNKNOWN_KEY_KEYWORD:
            message = f"Codabench ignores the unknown key {issue.actual}. {issue.hint}".rstrip()
            yield Finding(location, message, is_error=False)
        else:
            yield Finding(
                location, f"must be {issue.expected}, got {issue.actual}.", is_error=not _is_convertible(issue)
            )
    if isinstance(manifest, dict):
        if str(manifest.get("version", 2)) != "2":
            yield Finding("version", f"must be 2, with no decimals, got {format_value(manifest['version'])}.")
        if "docker_image" not in manifest:
            message = "the key is missing, so the programs get Python 3.7; name an image."
            yield Finding("docker_image", message, is_error=False)


def _is_convertible(issue: ValidationIssue) -> bool:
    if issue.field.endswith("tasks"):  # Codabench does not convert a string to a list of tasks
        return False
    pattern = _CONVERTIBLE_VALUES.get(issue.expected)
    return bool(pattern and pattern.fullmatch(issue.actual))


def _drop_allowed_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _drop_allowed_nulls(member)
            for key, member in value.items()
            if member is not None or key not in _NULLABLE_KEYS
        }
    return list(map(_drop_allowed_nulls, value)) if isinstance(value, list) else value


def _format_location(path: str, manifest: ManifestEntry) -> str:
    """Return the dotted `path` with the name of the innermost list entry on it, as in `phases.2.end (of "Test")`."""
    value: Any = manifest
    entry_name = None
    for step in path.split("."):
        if isinstance(value, list) and step.isdigit():
            value = value[int(step) - 1]
            if isinstance(value, dict):
                entry_name = next((value[key] for key in ("name", "key", "title") if key in value), entry_name)
        elif isinstance(value, dict):
            value = value.get(step)
    return (path or SETTINGS_FILE) + (f" (of {format_value(entry_name)})" if entry_name else "")
