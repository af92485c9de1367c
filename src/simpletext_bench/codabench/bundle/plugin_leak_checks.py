"""Checks that a plugin's files, which every starting kit publishes, contain no secret references."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.filesystem import FileContents

_SAMPLE_SIZE = 200  # evenly spaced reference rows, which are enough to detect a majority
_MIN_DISTINCTIVE_WORD_COUNT = 5  # a shorter text counts only beside its item's id
_MAX_KEY_OCCURRENCES = 50
_WORD = re.compile(r"[^\W_]+")
_STRING_ESCAPE = re.compile(r"(?:\\(?:u[0-9a-fA-F]{4}|[nrt]))+")


class _SecretRow(NamedTuple):
    """A reference row's values, each normalised by `_normalize_text`."""

    key: str  # the value of the first field that the row shares with the sources, normally the id
    answers: list[str]
    distinctive_texts: list[str]  # long values that no public data contains
    length: int  # with the field names, in characters


def check_plugin_leaks(plugin_files: FileContents, subtasks: Sequence[Subtask]) -> list[str]:
    """Raise InputError if one of `plugin_files` is part of a collection, or has most of a phase's secret references.

    Return a notice for each file that has some of them.
    """
    for name in plugin_files:
        if name.rpartition("/")[2] == COLLECTION_CONFIG_FILE:
            raise InputError(
                f"The plugin directory {name.rpartition('/')[0]} is a collection, and every starting kit would "
                "publish it. Move the data out of the plugin, or the plugin into a directory of its own."
            )
    texts = {name: _normalize_text(extract_text(content)) for name, content in plugin_files.items()}
    notices: list[str] = []
    for subtask in subtasks:
        phases = {phase.split: phase for phase in subtask.phases if phase.references is not ReferenceVisibility.PUBLIC}
        for split, phase in phases.items():
            if subtask.splits[split].has_references:
                location = f"{subtask.name}, phase {format_value(phase.name)}"
                notices += _check_files(location, texts, _sample_secret_rows(subtask, subtask.splits[split]))
    return notices


def extract_text(content: bytes) -> str:
    """Return the text in `content`, which may be binary, a gzip file, or a zip such as a workbook."""
    with suppress(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        elif content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                content = b"\n".join(map(archive.read, archive.namelist()))
    return content.replace(b"\0", b"").decode(errors="replace")  # without null bytes, ASCII in UTF-16 is found too


def _check_files(location: str, texts: Mapping[str, str], rows: Sequence[_SecretRow]) -> Iterator[str]:
    for name, text in texts.items():
        matches = [row for row in rows if _contains_row(text, row)]
        # Rows of numbers alone also occur by chance, as in a table of word frequencies.
        certain_count = sum(any(map(str.isalpha, "".join([row.key, *row.answers]))) for row in matches)
        if certain_count > len(rows) / 2:
            raise InputError(
                f"{location}: its references are secret, but the plugin file {name} contains them, and every starting "
                "kit would publish it. Remove them from the plugin. A metric gets the references as an argument."
            )
        if matches:
            yield (
                f"{location}: the plugin file {name}, which becomes public, seems to contain secret references "
                f"({len(matches)} of {len(rows)} sampled rows)."
            )


def _sample_secret_rows(subtask: Subtask, collection: Collection) -> list[_SecretRow]:
    public_rows = [collection.sources]
    for split in (subtask.splits[name] for name in subtask.public_splits):
        public_rows += [records.to_rows() for kind, records in split.records.items() if kind != "corpus"]
    public_text = _normalize_text(json.dumps(public_rows, ensure_ascii=False, default=str))
    source_fields = collection.task.get_row_schema("source").fields
    required_fields = set(collection.task.get_row_schema("reference").required).difference(source_fields)
    rows, secret_rows = collection.records["reference"].to_rows(), []
    for row in rows[:: 1 + len(rows) // _SAMPLE_SIZE]:
        values = {field: list(_normalize_values(value)) for field, value in row.items()}
        keys = [text for field in values if field in source_fields for text in values[field]]
        answer_fields = [field for field in values if field not in source_fields]
        answers = [text for field in required_fields or answer_fields for text in values.get(field, [])]
        distinctive_texts = [
            text
            for field in answer_fields
            for text in values[field]
            if len(text.split()) >= _MIN_DISTINCTIVE_WORD_COUNT and text not in public_text
        ]
        if answers or distinctive_texts:
            secret_rows.append(_SecretRow(next(iter(keys), ""), answers, distinctive_texts, len(str(row))))
    return secret_rows


def _contains_row(text: str, row: _SecretRow) -> bool:
    """Return whether `text` has a distinctive text of `row`, or all its answers near its key."""
    if any(distinctive_text in text for distinctive_text in row.distinctive_texts):
        return True
    if not row.key or not row.answers:
        return False
    occurrences = islice(re.finditer(re.escape(row.key), text), _MAX_KEY_OCCURRENCES)
    windows = (text[max(match.start() - row.length, 0) : match.end() + row.length] for match in occurrences)
    return any(all(answer in window for answer in row.answers) for window in windows)


def _normalize_values(value: Any) -> Iterator[str]:
    """Yield each non-empty scalar in `value`, normalised."""
    if isinstance(value, Mapping | list | tuple):
        for element in value.values() if isinstance(value, Mapping) else value:
            yield from _normalize_values(element)
    elif value is not None and (text := _normalize_text(str(value))).strip():
        yield text


def _normalize_text(text: str) -> str:
    """Return the case-folded words of `text`, each between spaces, so that the file format does not matter."""
    return f" {' '.join(_WORD.findall(decode_escapes(text).casefold()))} "


def decode_escapes(text: str) -> str:
    """Replace the escapes of JSON and Python strings for whitespace and code points in `text`."""
    return _STRING_ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"'), text)
