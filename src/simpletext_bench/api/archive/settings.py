"""The settings and the plugins of an archive: only what its results depend on."""

import io
import posixpath
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from simpletext_bench.api.archive.layout import DATA_DIRECTORY, PLUGINS_DIRECTORY, TERMS_FILE
from simpletext_bench.api.archive.redaction import Redactor, contains_address, map_strings
from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents, prefix_paths
from simpletext_bench.formats.text import read_text
from simpletext_bench.formats.yaml import read_yaml, serialize_yaml
from simpletext_bench.plugin_origins import Plugin

_SHARED_KEYS = ("title", "training_splits", "phases", "fact_sheet")
_TOP_LEVEL_KEYS = (*_SHARED_KEYS, "description", "timezone", "leaderboard", "plugin_requirements")
_SUBTASK_KEYS = (
    *_SHARED_KEYS,
    *("summary", "task", "data", "corpus", "level", "tokenize", "lowercase"),
    *("metrics", "options", "primary", "columns", "group_by"),
)
_PROSE_KEYS = ("description", "summary")
_TEXT_TOKENS = (tokenize.COMMENT, tokenize.STRING, tokenize.FSTRING_MIDDLE)  # in code, `a@b.sum` is a product


def build_settings_files(settings: CompetitionSettings, settings_path: Path, redactor: Redactor) -> FileContents:
    """Return the archive's competition.yaml, which has no comments, the participants' terms, and the plugins."""
    raw_settings = read_yaml(settings_path)
    values = _select_keys(raw_settings, _TOP_LEVEL_KEYS, redactor)
    values |= {"image": "logo.png", "terms": TERMS_FILE, "pages": [], "data": DATA_DIRECTORY}
    values["plugins"] = [
        f"{PLUGINS_DIRECTORY}/{plugin.name}/{plugin.path.name}" for plugin in settings.plugins if plugin.path
    ]
    values["subtasks"] = {
        name: _select_keys(raw_subtask or {}, _SUBTASK_KEYS, redactor)
        for name, raw_subtask in (raw_settings.get("subtasks") or {}).items()
    }
    rules = raw_settings.get("results")
    if rules is not None or settings.results.phase:
        values["results"] = _redact_rules((rules or {}) | {"phase": settings.results.phase}, redactor)
    files = {SETTINGS_FILE: serialize_yaml(values)}
    if (terms_path := settings.directory / settings.terms).is_file():
        files[TERMS_FILE] = redactor.redact_prose(read_text(terms_path)).encode()
    for plugin in settings.plugins:
        if reasons := list(_list_address_errors(plugin)):
            raise InputError(*reasons)
        files |= prefix_paths(posixpath.join(PLUGINS_DIRECTORY, plugin.name), dict(plugin.files))
    return files


def _select_keys(raw_settings: dict[str, Any], keys: Sequence[str], redactor: Redactor) -> dict[str, Any]:
    values = {key: value for key, value in raw_settings.items() if key in keys and value is not None}
    return {
        key: redactor.redact_prose(value) if key in _PROSE_KEYS else redactor.redact_value(value)
        for key, value in values.items()
    }


def _redact_rules(raw_rules: dict[str, Any], redactor: Redactor) -> Any:
    rules = {key: value for key, value in raw_rules.items() if value is not None}
    if "exclude" in rules:
        rules["exclude"] = {name: redactor.redact_prose(text) or "-" for name, text in rules["exclude"].items()}
    return map_strings(rules, redactor.redact_name)


def _list_address_errors(plugin: Plugin) -> Iterator[str]:
    """Yield an error for each file of `plugin` with an address. Changing the file would change the signature."""
    for name, content in plugin.files.items():
        texts = list(enumerate(content.decode(errors="replace").splitlines(), start=1))
        if name.endswith(".py"):
            tokens = tokenize.tokenize(io.BytesIO(content).readline)
            texts = [(token.start[0], token.string) for token in tokens if token.type in _TEXT_TOKENS]
        elif b"\0" in content:  # random bytes resemble addresses
            continue
        if line_number := next((number for number, text in texts if contains_address(text)), None):
            yield (
                f"The plugin file {name}, line {line_number}, has an e-mail address, which no archive may contain. "
                "Remove it. That changes the plugin's hash in the signature, so run `simpletext results` again."
            )
