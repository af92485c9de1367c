"""The label set of a collection. It is stored in collection.yaml, so that validation needs no references."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.values import coerce_label
from simpletext_bench.formats.yaml import read_yaml
from simpletext_bench.tasks.base import AnyTask, RecordsByTable
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import Sources
from simpletext_bench.text.labels import MAX_LABEL_COUNT, MAX_LABEL_LENGTH, LabelMatcher, format_labels, infer_labels

_POSITIVE_LABEL_OPTION = "classes.positive_label"

logger = logging.getLogger(__name__)


def resolve_labels(
    task: AnyTask, sources: Sources, tables: RecordsByTable, config: CollectionConfig
) -> CollectionConfig:
    """Return `config` with the labels that `task` declares, else with its own, else with those of the references.

    Raises:
        InputError: The labels in `config` are invalid for `task`, or there are too many.
    """
    if sources.labels is None:
        if config.labels:
            raise InputError(
                f"The task {task.name} has no label set. Remove `labels=`, or `labels` in collection.yaml."
            )
        return config
    labels = _parse_labels(config.labels)
    if sources.labels:
        if labels and set(map(LabelMatcher(sources.labels).find_label, labels)) != set(sources.labels):
            raise InputError(
                f"The labels of {task.name} must be {format_labels(sources.labels)}, got {format_labels(labels)}."
            )
        labels = tuple(sources.labels)
    elif not labels and "reference" in tables:
        labels = infer_labels(tables["reference"][task.get_row_schema("reference").required[1]])
    if len(labels) > MAX_LABEL_COUNT or any(len(label) > MAX_LABEL_LENGTH for label in labels):
        raise InputError(
            f"A collection must have at most {MAX_LABEL_COUNT:,} labels of at most {MAX_LABEL_LENGTH} characters, got "
            f"{len(labels):,} of up to {max(map(len, labels)):,}. Check that the labels' column holds classes."
        )
    defaults = {_POSITIVE_LABEL_OPTION: sources.positive_label} if sources.positive_label else {}
    return replace(config, labels=labels, metric_options={**defaults, **config.metric_options})


def select_import_labels(directory: Path, task: AnyTask, inferred_labels: Sequence[str]) -> Sequence[str]:
    """Return the label set of a new collection in `directory`, whose references have `inferred_labels`.

    The splits of a task need one label set, although a split may lack a rare label or have no references yet. So the
    labels of a collection in the same parent directory are adopted, if they include `inferred_labels`.
    """
    siblings = dict(_iter_sibling_labels(directory, task))
    shared_counts = {
        path: len(set(map(LabelMatcher(labels).find_label, inferred_labels)) - {None})
        for path, labels in siblings.items()
    }
    supersets = {labels for path, labels in siblings.items() if shared_counts[path] == len(inferred_labels)}
    if len(supersets) == 1:
        return supersets.pop()
    if incomplete_paths := [path for path, count in shared_counts.items() if 0 < count < len(inferred_labels)]:
        logger.warning(
            "%s lacks some labels of %s (%s). If both are splits of one task, import them with the same `labels=`.",
            incomplete_paths[0],
            directory,
            format_labels(inferred_labels),
        )
    return inferred_labels


def _parse_labels(raw_labels: Sequence[Any]) -> tuple[str, ...]:
    labels = tuple(map(coerce_label, raw_labels))
    for raw_label, label in zip(raw_labels, labels, strict=True):
        if not isinstance(label, str):
            raise InputError(f"Each of `labels` must be a non-empty string or a number, got {format_value(raw_label)}.")
    if duplicates := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"`labels` must be distinct, got {format_value(duplicates[0])} more than once.")
    return labels


def _iter_sibling_labels(directory: Path, task: AnyTask) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Yield each other collection of `task` in the parent of `directory` that has labels, with those labels."""
    for path in sorted(directory.parent.glob("*/collection.yaml")):
        with suppress(InputError):  # The user did not request this collection, so its errors must not fail an import.
            settings = read_yaml(path)
            is_sibling = isinstance(settings, dict) and settings.get("task") == task.name and path.parent != directory
            if is_sibling and isinstance(labels := settings.get("labels"), list) and labels:
                yield path.parent, _parse_labels(labels)
