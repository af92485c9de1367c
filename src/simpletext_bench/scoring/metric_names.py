"""Resolution of the score keys that users write in place of metric names."""

from collections.abc import Iterable, Iterator, Sequence

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.metrics.base import AnyMetric, ScoreSpec
from simpletext_bench.metrics.items import ItemBatch
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.options import parse_options
from simpletext_bench.plugin_origins import get_class_origin
from simpletext_bench.scoring.evaluators import derive_language_variant
from simpletext_bench.scoring.groups import find_groups
from simpletext_bench.tasks.config import DEFAULT_METRICS_KEYWORD
from simpletext_bench.tasks.metric_selection import find_metric, get_compatible_metrics, get_metric

COVERAGE_KEY = "coverage"  # Every result has this score, and no metric computes it.


def resolve_metric_names(collection: Collection, names: Sequence[str]) -> tuple[str, ...]:
    """Return `names` with each score key replaced by the name of its metric.

    A metric's name takes precedence over an equal key. A key may have the prefix of a reference set, or of a language
    or group of `collection`. Of several metrics with one key, the first is taken that is named in `names`, or else a
    default of the task, or else built in.

    Raises:
        InputError: A name is neither a metric nor a key of the task, or is a key of several other metrics.
    """
    task = collection.task
    metrics = {name: find_metric(task, name) for name in names if name not in (DEFAULT_METRICS_KEYWORD, COVERAGE_KEY)}
    named_metrics = [metric for metric in metrics.values() if metric]
    names_by_key = {
        key: _resolve_score_key(collection, key, named_metrics) for key, metric in metrics.items() if not metric
    }
    resolved_names = [names_by_key.get(name, name) for name in names if name != COVERAGE_KEY]
    if names and not resolved_names:
        raise InputError(f"Every result has {COVERAGE_KEY}, which is not a metric. Name at least one metric.")
    # In "accuracy,macro_f1", the first is a metric and also a key of the second's metric. It must be one column.
    builtin_owners = [owner for owner in map(METRICS.load, names_by_key.values()) if not get_class_origin(owner)]
    replacements = {
        spec.key: owner.name for owner in builtin_owners for spec in owner.score_specs if spec.key != owner.name
    }
    return tuple(replacements.get(name, name) for name in resolved_names)


def _resolve_score_key(collection: Collection, key: str, named_metrics: Sequence[type[AnyMetric]]) -> str:
    for prefix in _iter_group_prefixes(collection):
        if key.startswith(prefix) and (name := _find_key_owner(collection, key.removeprefix(prefix), named_metrics)):
            return name
    return get_metric(collection.task, key).name  # raises the error for an unknown name


def _iter_group_prefixes(collection: Collection) -> Iterator[str]:
    yield ""
    yield from (group.prefix for group in find_groups(collection).groups)


def _find_key_owner(collection: Collection, key: str, named_metrics: Sequence[type[AnyMetric]]) -> str | None:
    """Return the name of the metric with the score `key`, or None. Only the last resort imports every metric."""
    default_metrics = map(METRICS.load, collection.task.default_metrics)
    for metrics in (named_metrics, default_metrics):
        if owner := next(_filter_by_key(collection, metrics, key), None):
            return owner.name
    owners = list(_filter_by_key(collection, get_compatible_metrics(collection.task).values(), key))
    names = [metric.name for metric in [metric for metric in owners if not get_class_origin(metric)] or owners]
    if len(names) > 1:
        raise InputError(f"{format_value(key)} is a score key of the metrics {' and '.join(names)}. Name one of them.")
    return next(iter(names), None)


def _filter_by_key(collection: Collection, metrics: Iterable[type[AnyMetric]], key: str) -> Iterator[type[AnyMetric]]:
    """Yield the `metrics` that have the score `key`, on any reference set and in any language of `collection`."""
    variants = [variant for item_set in collection.task.declared_item_sets for variant in item_set.variants]
    codes = set(collection.indexed_sources.languages.values())
    if len(codes) > 1:
        variants += [derive_language_variant(variant, code) for variant in variants for code in codes]
    for metric in metrics:
        if any(
            variant.prefix + spec.key == key and variant.includes_score(spec.key)
            for spec in _list_score_specs(collection, metric)
            for variant in variants
        ):
            yield metric


def _list_score_specs(collection: Collection, metric: type[AnyMetric]) -> list[ScoreSpec]:
    """Return the declared scores of `metric`, and those that it has for each label of `collection`."""
    if not collection.setup.labels:
        return list(metric.score_specs)
    items = ItemBatch[object]((), collection.language, labels=collection.setup.labels)
    instance = metric(items, parse_options(metric.name, metric.options, {}))
    return [*metric.score_specs, *instance.get_supported_score_specs()]
