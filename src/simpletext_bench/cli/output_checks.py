"""Prevents commands from overwriting users' files. Each command checks its output paths before it does any work.

Also defines the types of file that commands write, and how a previous output of each type is recognised.
"""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from simpletext_bench.api.overwrite_protection import OutputType, check_replaceable
from simpletext_bench.datasets.storage import COLLECTION_FILES, is_collection_directory
from simpletext_bench.errors import InputError
from simpletext_bench.formats.archives import open_zip
from simpletext_bench.formats.text import MAX_BYTES, read_bytes
from simpletext_bench.formats.writers import ZIP_TIMESTAMP, serialize_json_rows
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.reports.item_scores import read_item_columns
from simpletext_bench.scoring.result import GROUP_COLUMN
from simpletext_bench.tasks.metric_selection import ITEM_DETAIL_COLUMNS
from simpletext_bench.tasks.registry import TASKS

_PREFIX_BYTES = 2**16
_GENERATED_PAGE_MARKER = (
    b"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_COMPARISON_PAGE_MARKER = b'<body class="wide'
_REHEARSAL_MARKER = b"\n<!-- From a rehearsal with simpletext -->\n"


def check_output_path(path: Path, output_type: OutputType, other_inputs: Iterable[Path] = ()) -> None:
    """Raise `InputError` unless `path` is new, or a previous output of `output_type` that is not an input.

    The inputs are `other_inputs` and those path arguments of the current command that must exist.
    """
    if not path.exists() and path.name in COLLECTION_FILES and is_collection_directory(path.parent):
        raise InputError(f"{path} would be read as a table of the collection in its directory. Choose another name.")
    check_replaceable(path, output_type, [*_iterate_input_paths(), *other_inputs])


def check_output_directory(directory: Path, output_types: Mapping[str, OutputType]) -> None:
    """Apply `check_output_path` to each file in `directory` that `output_types` names."""
    for file_name, output_type in output_types.items():
        check_output_path(directory / file_name, output_type)


def mark_rehearsal_report(report: bytes) -> bytes:
    """Append a marker to the `report` of a third-party scoring program, so that the next rehearsal may replace it."""
    return report if _GENERATED_PAGE_MARKER in report else report + _REHEARSAL_MARKER


def _iterate_input_paths() -> Iterator[Path]:
    context = click.get_current_context()
    for parameter in context.command.params:
        if isinstance(parameter.type, click.Path) and parameter.type.exists:
            value = context.params.get(parameter.name or "") or ()
            yield from map(Path, value if isinstance(value, tuple) else [value])


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_PREFIX_BYTES)


def _parse_json_or_none(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _list_generated_zip_entries(path: Path) -> list[zipfile.ZipInfo]:
    """Return the entries of the zip at `path` if `serialize_zip` wrote it, otherwise []."""
    try:
        with open_zip(path) as archive:
            entries = archive.infolist()
    except InputError:
        return []
    return entries if all(entry.date_time == ZIP_TIMESTAMP for entry in entries) else []


def _is_run_report(path: Path) -> bool:
    prefix = _read_prefix(path)
    return _GENERATED_PAGE_MARKER in prefix and _COMPARISON_PAGE_MARKER not in prefix


def _is_rehearsal_report(path: Path) -> bool:
    return _is_run_report(path) or read_bytes(path).endswith(_REHEARSAL_MARKER)


def _is_scores_file(path: Path) -> bool:
    scores = _parse_json_or_none(_read_prefix(path))
    return isinstance(scores, dict) and all(isinstance(score, int | float) for score in scores.values())


def _is_baseline_run(path: Path) -> bool:
    """Return whether `path` has exactly the formatting of `serialize_json_rows`, unlike a participant's own run."""
    entries = _list_generated_zip_entries(path)
    if len(entries) == 1 and entries[0].file_size <= MAX_BYTES:
        with open_zip(path) as archive:
            content = archive.read(entries[0])
    else:
        content = read_bytes(path)
    rows = _parse_json_or_none(content)
    if not isinstance(rows, list) or not all(isinstance(row, dict) and "run_id" in row for row in rows):
        return False
    try:
        return serialize_json_rows(rows) == content
    except ValueError:  # The rows contain NaN or a lone surrogate, which no baseline writes.
        return False


def _is_item_scores_table(path: Path) -> bool:
    """Return whether the table at `path` has only ids, the group, scores, and all or none of the text columns."""
    score_keys = {spec.key for metric in METRICS.values() for spec in metric.score_specs}
    id_fields = {"line", "language", *(field for task in TASKS.values() for field in task.id_fields)}
    columns = set(read_item_columns(path)) - id_fields - {GROUP_COLUMN}
    if columns >= set(ITEM_DETAIL_COLUMNS) - {"context"}:
        columns = {column for column in columns - set(ITEM_DETAIL_COLUMNS) if not column.endswith("_references")}
    # A key may have the prefix of a second reference set, followed by that of a language.
    prefixes = {
        variant.prefix
        for task in TASKS.values()
        for item_set in task.declared_item_sets
        for variant in item_set.variants
    }
    keys = {min((column.removeprefix(prefix) for prefix in prefixes), key=len) for column in columns}
    return bool(keys) and all(key in score_keys or key.partition("_")[2] in score_keys for key in keys)


def _is_bundle(path: Path) -> bool:
    entries = _list_generated_zip_entries(path)
    return any(entry.filename.startswith("scoring_program/simpletext_bench/") for entry in entries)


RUN_REPORT_OUTPUT = OutputType("a report", _is_run_report)
REHEARSAL_REPORT_OUTPUT = OutputType("a report", _is_rehearsal_report)
REHEARSAL_SCORES_OUTPUT = OutputType("a set of scores", _is_scores_file)
BASELINE_RUN_OUTPUT = OutputType("a run", _is_baseline_run, is_input_in_directories=True)
ITEM_SCORES_OUTPUT = OutputType("a table of items' scores", _is_item_scores_table)
BUNDLE_OUTPUT = OutputType("a bundle", _is_bundle)
