"""The public functions, which mirror the commands. The submodules hold the other commands' workflows."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import get_demo_directory, open_collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.field_mapping import FieldMapping, check_mapped_columns_exist
from simpletext_bench.formats.reader import TableInput, attach_field_mapping
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.validation import Verdict, validate_run
from simpletext_bench.tasks.base import AnyTask, TableKind
from simpletext_bench.tasks.metric_selection import MetricChoices, flatten_options, parse_metric_names
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.usage_hints import add_signature_hint

if TYPE_CHECKING:
    from simpletext_bench.baselines.base import Baseline

type DirectoryPath = str | os.PathLike[str]


@add_signature_hint
def load_collection(
    data: DirectoryPath | None = None,
    *,
    task: str | type[AnyTask] | AnyTask | None = None,
    sources: TableInput | None = None,
    references: TableInput | None = None,
    language: str | None = None,
    corpus: TableInput | None = None,
    with_references: bool = True,
    columns: FieldMapping | None = None,
    keep: str | Iterable[str] | None = None,
    labels: Iterable[str | float] | None = None,
) -> Collection:
    """Read and validate a collection once, for any number of runs.

    Pass `data` for a collection directory; or `task` with `sources` and, to score, `references`; or `task` alone for
    its demo data. A table is the path of a file, zip or directory, a list of dicts, a DataFrame, or one split of a
    Hugging Face data set.

    Args:
        data: A collection directory, as `simpletext import` writes it.
        task: The task's name, or a plugin's task class. With `data`, it must be that collection's task.
        sources: The table of sources.
        references: The table of references.
        language: The language code of `sources`, such as "es". It selects the tokeniser and the readability formula.
        corpus: The table of documents, for a retrieval task.
        with_references: If false, the collection has no references, and they are read only for `keep`.
        columns: The tables' own column names, by field, as in `{"prediction": "output"}`. They also apply to the runs
            on this collection.
        keep: Further columns of `sources` or `references` to read, for metrics, baselines and groups, in a list or
            separated by commas. "sources.FIELD" or "references.FIELD" selects the table. The default is the sources,
            or the references if one table is both.
        labels: The classes that a run may predict, in a classification task. The default is those of `references`.

    Returns:
        The collection.

    Raises:
        InputError: If the arguments match none of the three forms, or the data is invalid.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> collection.has_references
        True
    """
    if task is not None and not isinstance(task, str):
        from simpletext_bench.tasks.plugins import resolve_task_name

        task = resolve_task_name(task)
    if sources is not None and data is None and task is not None:
        from simpletext_bench.datasets.kept_fields import (
            create_collection_with_fields,
            list_bare_names,
            parse_kept_names,
        )
        from simpletext_bench.tasks.field_mapping import check_field_mapping, list_collection_only_columns

        kept_names = parse_kept_names(keep)
        tables: dict[TableKind, TableInput] = {"source": sources}
        if references is not None and (with_references or kept_names):  # they decide which table keeps a field
            tables["reference"] = references
        if corpus is not None:
            tables["corpus"] = corpus
        check_field_mapping(columns or {}, TASKS.load(task), list_bare_names(kept_names))
        mapped_tables = {kind: attach_field_mapping(table, columns) for kind, table in tables.items()}
        settings = {"language": language, "labels": labels if isinstance(labels, str | None) else list(labels)}
        collection = create_collection_with_fields(task, mapped_tables, settings, kept_names)
        if columns and (with_references or references is None):
            check_mapped_columns_exist(
                list_collection_only_columns(columns, collection.task), collection.records.values()
            )
        collection = collection.with_field_mapping(columns)
        return collection if with_references else collection.without_references()
    if keep and sources is None:
        raise InputError("`keep=` requires `sources=`. A stored collection has the fields that its import kept.")
    if sources is None and references is None and language is None and corpus is None and labels is None:
        if data is not None:
            collection = open_collection(_resolve_directory(data), with_references)
            if task is not None and TASKS.load(task) is not collection.task:
                raise InputError(
                    f"{data}: the collection is for {collection.task.name}, but `task=` is {task}. Omit `task=`."
                )
            return collection.with_field_mapping(columns)
        if task is not None:
            return open_collection(get_demo_directory(TASKS.load(task)), with_references).with_field_mapping(columns)
    raise InputError(
        "Specify the data in one of three ways: `data=` for a collection directory; `task=` and `sources=`, with "
        "`references=` to score, for the track's files; or `task=` alone for the demo data."
    )


@add_signature_hint
def validate(
    run: TableInput, collection: Collection | DirectoryPath, *, columns: FieldMapping | None = None
) -> Verdict:
    """Check a run exactly as the server does. This needs no references.

    Args:
        run: The path of a file, zip or directory, a list of dicts, a DataFrame, or one split of a Hugging Face data
            set. For the simplification tasks, it may also be a list of texts in the order of the sources.
        collection: A `Collection`, or its directory.
        columns: The run's own column names, by field, as in `{"prediction": "output"}`.

    Returns:
        The run's id, coverage and warnings.

    Raises:
        InvalidRunError: If the run is rejected. Its `reasons` list what to fix.
        InputError: If the collection is invalid, or the path `run` does not exist.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> stb.validate(stb.baseline("copy", collection), collection).coverage
        1.0
    """
    return validate_run(run, resolve_collection(collection, with_references=False).with_field_mapping(columns))


@add_signature_hint
def score(
    run: TableInput,
    collection: Collection | DirectoryPath,
    metrics: MetricChoices | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    columns: FieldMapping | None = None,
    device: str | None = None,
    group_by: str | None = None,
) -> Result:
    """Validate and score a run. For lists of texts without a collection, use `score_lines`.

    Consecutive calls with the same `Collection` and settings prepare its references once.

    Args:
        run: The run, in any form that `validate` accepts.
        collection: A `Collection`, or its directory.
        metrics: Metric names, score keys or plugin objects in place of the collection's metrics, as for `Scorer`.
        options: Metric options, as `{"sari.variant": "huggingface"}`. They add to or override the collection's.
        columns: The run's own column names, by field, as in `{"prediction": "output"}`.
        device: Where models run: "cpu", "cuda", "cuda:N" or "mps". The default is a GPU, if there is one.
        group_by: A field of the sources or references. The scores of each of its values are added as `VALUE_KEY`.

    Returns:
        The run's scores, signature and warnings.

    Raises:
        InvalidRunError: If the run is rejected. Its `reasons` list what to fix.
        InputError: If the collection is invalid or has no references, a metric or option is invalid, or the path
            `run` does not exist.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> result = stb.score(stb.baseline("copy", collection), collection)
        >>> 0 < result.scores["sari"] < 100
        True
        >>> list(stb.score(stb.baseline("copy", collection), collection, metrics=["fkgl"]).scores)
        ['fkgl', 'coverage']
    """
    collection = resolve_collection(collection, with_references=True)
    flat_options = flatten_options(options or {})
    metric_names = None if metrics is None else parse_metric_names(metrics)
    arguments = _ScorerArguments(collection, metric_names, flat_options, repr(flat_options), device, group_by)
    scorer = _get_cached_scorer(arguments)
    if any(METRICS.get(metric.name) is not metric for metric, _ in scorer.selected_metrics):  # a redefined plugin
        _get_cached_scorer.cache_clear()
        scorer = _get_cached_scorer(arguments)
    return scorer.score(run, columns=columns)


def baseline(
    name: "str | Baseline",
    collection: Collection | DirectoryPath,
    train: Collection | DirectoryPath | None = None,
    run_id: str | None = None,
    *,
    columns: FieldMapping | None = None,
    **options: Any,
) -> list[Row]:
    """Run a baseline on the sources of a collection.

    Args:
        name: The baseline's name, as in `simpletext baseline NAME`, or a plugin's `Baseline`.
        collection: A `Collection`, or its directory.
        train: The collection from which the baseline learns, or its directory.
        run_id: The run's name, in place of the default.
        columns: The column names of a glossary, by field.
        **options: The options of `simpletext baseline NAME`, with underscores for hyphens.

    Returns:
        The run's rows, which `validate`, `score` and `compare` accept.

    Raises:
        InputError: If the baseline is unknown or does not support the task, or if an option is invalid.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> run = stb.baseline("copy", collection, run_id="team_task11_copy")
        >>> run[0]["run_id"]
        'team_task11_copy'
    """
    from simpletext_bench.baselines.runner import run_baseline

    training_collection = None if train is None else resolve_collection(train, with_references=True)
    target_collection = resolve_collection(collection, with_references=False).with_field_mapping(columns)
    return run_baseline(name, target_collection, training_collection, run_id, **options)


def resolve_collection(collection: Collection | DirectoryPath, with_references: bool) -> Collection:
    """Return `collection` itself, or the collection in that directory."""
    if isinstance(collection, Collection):
        return collection
    return load_collection(collection, with_references=with_references)


def _resolve_directory(data: object) -> Path:
    """Return `data` as a path. Raise InputError for texts, a table or a task's name in place of a directory."""
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"Expected a Collection or its directory, got an object of type {type(data).__name__}. For lists of texts, "
            "call score_lines(outputs, sources, [references]). For tables, call "
            "load_collection(task=, sources=, references=)."
        )
    if data in list(TASKS) and not Path(data).exists():
        raise InputError(
            f"There is no directory named {format_value(data)}. For that task's demo data, call "
            f'load_collection(task="{data}").'
        )
    return Path(data)


@dataclass(frozen=True)
class _ScorerArguments:
    """The arguments of a `Scorer`, as a cache key."""

    collection: Collection
    metric_names: tuple[str, ...] | None
    options: Mapping[str, Any] = field(compare=False)
    options_repr: str  # compared in place of `options`, whose values need not be hashable
    device: str | None
    group_by: str | None


@lru_cache(maxsize=1)  # A loop over runs then prepares the references once.
def _get_cached_scorer(arguments: _ScorerArguments) -> Scorer:
    return Scorer(
        arguments.collection,
        arguments.metric_names,
        arguments.options,
        device=arguments.device,
        group_by=arguments.group_by,
    )
