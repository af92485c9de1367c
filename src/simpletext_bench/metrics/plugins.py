"""The registration of a plugin's metric class, and the checks of what it returns."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.metrics.base import AnyMetric, Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.metrics.statistics import ScoreFormula, SufficientStatistics
from simpletext_bench.plugin_loading import find_caller_origin, find_object_origin
from simpletext_bench.plugin_origins import PluginOrigin, get_class_origin, is_builtin_class

_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_-]*")
# "default" is a keyword in lists of metrics. The others are parts of the signature, where a metric's name is a key too.
_RESERVED_NAMES = ("default", "task", "languages", "references", "plugins", "version")
_DIVISION_HINT = "For a ratio whose denominator can be 0, use divide_or_zero."


def register_metric[MetricClass: type[AnyMetric]](metric_class: MetricClass) -> MetricClass:
    """Declare a `Metric` subclass, so that its `name` selects it. This is a class decorator.

    Args:
        metric_class: The class. It sets `name`, `summary`, `item_type` and `score_specs`.

    Returns:
        `metric_class`.

    Raises:
        PluginError: If the class is incomplete, or its name is taken.
    """
    _declare_metric(metric_class, find_caller_origin())
    return metric_class


def resolve_metric_object(metric: object) -> type[AnyMetric]:
    """Return the class of `metric`, a `Metric` subclass or the result of `item_metric`, and make its name select it."""
    metric_class = metric if isinstance(metric, type) else getattr(metric, "metric_class", None)
    if not isinstance(metric_class, type) or not issubclass(metric_class, Metric):
        raise InputError(
            "`metrics=` takes names, Metric subclasses and functions that are decorated with @item_metric(...), "
            f"got {getattr(metric, '__name__', None) or format_value(metric)}."
        )
    if not is_builtin_class(metric_class):
        _declare_metric(metric_class, get_class_origin(metric_class) or find_object_origin(metric_class))
    return metric_class


def _declare_metric(metric_class: type[AnyMetric], origin: PluginOrigin) -> None:
    origin.check_class(metric_class, Metric, ["name", "summary", "item_type", "score_specs"])
    name, specs = metric_class.name, metric_class.score_specs
    if not isinstance(name, str) or not _NAME_PATTERN.fullmatch(name) or name in _RESERVED_NAMES:
        raise origin.create_error(
            "a metric's `name` must be a lower-case letter followed by lower-case letters, digits, _ or -, and none of "
            f"{', '.join(_RESERVED_NAMES)}; got {format_value(name)}."
        )
    if not isinstance(specs, list | tuple) or not specs or not all(isinstance(spec, ScoreSpec) for spec in specs):
        raise origin.create_error(f"`score_specs` of the metric {name} must be a non-empty list of ScoreSpec.")
    if get_class_origin(metric_class) is None:
        origin.guard_class(metric_class, f"the metric {name}")
        compute_statistics = inspect.getattr_static(metric_class, "compute_statistics")
        metric_class.compute_statistics = _add_result_checks(compute_statistics, metric_class, origin)  # type: ignore[method-assign]
    METRICS.declare(name, metric_class, origin)


def _add_result_checks(
    compute_statistics: Callable[..., Any], metric_class: type[AnyMetric], origin: PluginOrigin
) -> Callable[..., Any]:
    @functools.wraps(compute_statistics)
    def compute_checked_statistics(metric: AnyMetric, batch: PredictionBatch[Any, Any]) -> Any:
        with origin.convert_errors(f"the metric {metric.name}"):
            blocks = compute_statistics(metric, batch)
            if type(metric) is not metric_class:  # A subclass called `super()`, and checks its own result.
                return blocks
            _check_statistics(blocks, metric, len(batch.values), origin)
        return [
            replace(block, formula=functools.partial(_apply_formula, block.formula, metric.name, origin))
            for block in blocks
        ]

    return compute_checked_statistics


def _check_statistics(blocks: Any, metric: AnyMetric, row_count: int, origin: PluginOrigin) -> None:
    prefix = f"the metric {metric.name}"
    if not isinstance(blocks, Sequence) or not all(isinstance(block, SufficientStatistics) for block in blocks):
        raise origin.create_error(f"{prefix} must return a list of SufficientStatistics, got {type(blocks).__name__}.")
    scores: dict[str, float] = {}
    for block in blocks:
        if block.matrix.ndim != 2 or len(block.matrix) != row_count or block.matrix.dtype.kind not in "biuf":
            raise origin.create_error(
                f"{prefix} must return a matrix of numbers with one row per prediction, got the shape "
                f"{block.matrix.shape} and the type {block.matrix.dtype} for {row_count:,} predictions."
            )
        if not np.isfinite(block.matrix).all():
            raise origin.create_error(f"{prefix} returned NaN or infinity in its statistics. {_DIVISION_HINT}")
        with np.errstate(all="ignore"):
            scores |= block.compute_corpus_scores()
    declared_keys = {spec.key for spec in metric.score_specs}
    if missing_keys := [spec.key for spec in metric.get_supported_score_specs() if spec.key not in scores]:
        raise origin.create_error(
            f"{prefix} declares the score {format_value(missing_keys[0])}, but does not return it."
        )
    if undeclared_keys := sorted(scores.keys() - declared_keys):  # It could overwrite another metric's score.
        raise origin.create_error(
            f"{prefix} returns the score {format_value(undeclared_keys[0])}, which is not in its `score_specs`."
        )
    if row_count and (invalid_keys := [key for key, score in scores.items() if not np.isfinite(score)]):
        raise origin.create_error(f"{prefix} returned NaN or infinity for {invalid_keys[0]}. {_DIVISION_HINT}")


def _apply_formula(formula: ScoreFormula, metric_name: str, origin: PluginOrigin, sums: Array) -> dict[str, Array]:
    """Return `formula(sums)`, which must be finite for any item, subset or resample. All-zero sums give 0 instead."""
    with origin.convert_errors(f"the metric {metric_name}"), np.errstate(all="ignore"):
        scores = dict(formula(sums))
        for key, values in scores.items():
            if not (is_finite := np.isfinite(values)).all():
                if sums[~is_finite].any():
                    raise origin.create_error(
                        f"the metric {metric_name} returned NaN or infinity for {key} on some items. {_DIVISION_HINT}"
                    )
                scores[key] = np.where(is_finite, values, 0)
    return scores
