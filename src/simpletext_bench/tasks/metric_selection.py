"""Resolution of a user's metric names and options into the metrics to compute for a task."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.errors import InputError, format_choices, format_install_hint, format_value
from simpletext_bench.metrics.base import AnyMetric
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.options import parse_options
from simpletext_bench.plugin_origins import get_class_origin
from simpletext_bench.registry import PLUGIN_HINT
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.config import DEFAULT_METRICS_KEYWORD

# A name or comma-separated names, a `Metric` subclass, or a function that is decorated with `item_metric`.
type MetricChoice = str | Callable[..., Any]
type MetricChoices = MetricChoice | Iterable[MetricChoice]

# The columns that results and tables have beside the metrics' scores.
_RESERVED_SCORE_KEYS = ("coverage", "count", "rank", "run_id", "team", "line", "group", "may_equal_best", "beats_floor")
# The columns that follow the scores in a table of items. "references" may have the prefix of a reference set.
ITEM_DETAIL_COLUMNS = ("flags", "source", "context", "prediction", "references")


class SelectedMetric(NamedTuple):
    metric: type[AnyMetric]
    option_values: Mapping[str, Any]  # includes the defaults


def select_metrics(
    task: AnyTask, names: Iterable[str], options: Mapping[str, Any], server_directory: Path | None
) -> tuple[list[SelectedMetric], list[str]]:
    """Return the metrics in `names` with their `options`, and a warning for each default metric not installed.

    Raises:
        InputError: A name or an option is invalid, or a metric that `names` lists explicitly is not installed.
    """
    requested_names = list(names)
    options_by_metric = parse_metric_options(task, options)
    selected_metrics, warnings = [], []
    for name in expand_default_metrics(task, requested_names):
        metric = get_metric(task, name)
        if missing_module := metric.find_missing_module(server_directory):
            hint = format_install_hint(metric.extra) if metric.extra else "Install it with pip."
            if name in requested_names:
                raise InputError(f"The metric {name} requires {missing_module}. {hint}")
            warnings.append(f"Skipped the metric {name}, which requires {missing_module}. {hint}")
        else:
            option_values = options_by_metric.get(name) or parse_options(name, metric.options, {})
            selected_metrics.append(SelectedMetric(metric, option_values))
    _check_plugin_score_keys(task, [selected.metric for selected in selected_metrics])
    return selected_metrics, warnings


def find_metric(task: AnyTask, name: str) -> type[AnyMetric] | None:
    """Return the metric called `name`, or None if there is none that supports `task`."""
    metric = METRICS.get(name)
    return metric if metric and _supports_task(metric, task) else None


def get_metric(task: AnyTask, name: str) -> type[AnyMetric]:
    """Return the metric called `name`, or raise `InputError` if there is none that supports `task`."""
    if metric := find_metric(task, name):
        return metric
    compatible_metrics = get_compatible_metrics(task)
    for metric_name, metric in compatible_metrics.items():
        if any(score_spec.key == name for score_spec in metric.score_specs):
            raise InputError(f"{format_value(name)} is a score key, not a metric. Use its metric, {metric_name}.")
        # Other libraries omit the underscore, as in rougeLsum, whose closest metric name has a different definition.
        if key := next((spec.key for spec in metric.score_specs if spec.key.replace("_", "") == name), None):
            raise InputError(f"There is no metric {format_value(name)}. Did you mean {key}, a score of {metric_name}?")
    hint = f" {PLUGIN_HINT}"
    if name in METRICS:
        item_types = ", ".join(dict.fromkeys(item_set.item_type.__name__ for item_set in task.declared_item_sets))
        origin = get_class_origin(METRICS[name])
        hint = (
            f" The metric of {origin.file_name} does not score its items, of type {item_types}. A function takes "
            "`references` for texts, and `reference` for a label or value."
            if origin
            else ""
        )
    raise InputError(
        f"The task {task.name} has no metric {format_value(name)}. "
        f"Expected {format_choices(name, compatible_metrics)}.{hint}"
    )


def load_metrics_by_name_or_key(name: str) -> list[type[AnyMetric]]:
    """Return the metric called `name`, or else the metrics of any task that have that score key."""
    metrics = [] if name in METRICS else METRICS.values()
    owners = [metric for metric in metrics if any(spec.key == name for spec in metric.score_specs)]
    return owners or [METRICS.load(name)]


def get_compatible_metrics(task: AnyTask) -> dict[str, type[AnyMetric]]:
    """Return the metrics that can score the items of `task`, by name. This imports every metric."""
    return {name: metric for name, metric in METRICS.items() if _supports_task(metric, task)}


def expand_default_metrics(task: AnyTask, names: Iterable[str]) -> list[str]:
    """Return `names` without duplicates, with "default" replaced by the default metrics of `task`."""
    name_groups = [task.default_metrics if name == DEFAULT_METRICS_KEYWORD else [name] for name in names]
    return list(dict.fromkeys(chain.from_iterable(name_groups)))


def parse_metric_names(raw_names: MetricChoices) -> tuple[str, ...]:
    """Return the lower-cased names in `raw_names`. An object is registered, so that its name selects it."""
    choices = [raw_names] if isinstance(raw_names, str) or not isinstance(raw_names, Iterable) else raw_names
    name_lists, classes_by_name = [], dict[str, type[AnyMetric]]()
    for choice in choices:
        if isinstance(choice, str):
            name_lists.append(choice)
            continue
        from simpletext_bench.metrics.plugins import resolve_metric_object

        metric = resolve_metric_object(choice)
        if classes_by_name.setdefault(metric.name, metric) is not metric:
            raise InputError(f"`metrics=` has two metrics with the name {format_value(metric.name)}. Rename one.")
        name_lists.append(metric.name)
    names = tuple(name.strip().lower() for text in name_lists for name in text.split(",") if name.strip())
    if not names:
        raise InputError(
            f'The list of metrics is empty. Name at least one metric, or "{DEFAULT_METRICS_KEYWORD}" for the '
            "task's default metrics."
        )
    return names


def flatten_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{METRIC: {KEY: value}}` to `{"METRIC.KEY": value}`. Entries that are already flat are unchanged."""
    if not isinstance(options, Mapping):
        raise InputError(f'options must be a dict, such as {{"sari.variant": "easse"}}, got {format_value(options)}.')
    flat_options: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            flat_options |= {f"{name}.{key}": nested_value for key, nested_value in value.items()}
        else:
            flat_options[name] = value
    return flat_options


def parse_metric_options(task: AnyTask, options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Validate the flat `options`, and return all option values of each metric that they mention."""
    raw_values_by_metric: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for option_name, value in options.items():
        metric_name, separator, key = str(option_name).partition(".")
        if not separator:
            raise InputError(
                f"A metric option must have the form METRIC.KEY, got {format_value(option_name)}. "
                "`simpletext metrics` lists the options."
            )
        raw_values_by_metric[metric_name][key] = value
    return {
        name: parse_options(name, get_metric(task, name).options, raw_values)
        for name, raw_values in raw_values_by_metric.items()
    }


def _check_plugin_score_keys(task: AnyTask, metrics: Sequence[type[AnyMetric]]) -> None:
    """Raise `PluginError` if a plugin among `metrics` has a score key that means something else in `task`."""
    origins = {metric: origin for metric in metrics if (origin := get_class_origin(metric))}
    if not origins:
        return
    builtin_metrics = [metric for metric in METRICS.get_builtin_entries().values() if _supports_task(metric, task)]
    prefixes = {"", *(variant.prefix for item_set in task.declared_item_sets for variant in item_set.variants)}
    owners = dict.fromkeys([*_RESERVED_SCORE_KEYS, *task.id_fields, task.published_count_key], "every result")
    ranking_keys = [spec.key for metric in metrics for spec in metric.score_specs if spec.rankable]
    interval_keys = [f"{key}_{bound}" for key in ranking_keys for bound in ("low", "high")]
    owners |= dict.fromkeys([*interval_keys, *(["level"] if task.levels else [])], "a comparison's results")
    detail_columns = [*ITEM_DETAIL_COLUMNS, *(f"{prefix}references" for prefix in prefixes)]
    owners |= dict.fromkeys(detail_columns, "the table of items")
    for metric in [*builtin_metrics, *origins]:
        if metric not in metrics and any(issubclass(plugin_metric, metric) for plugin_metric in origins):
            continue  # A plugin that extends a built-in metric may keep its keys, unless both are selected.
        for key in (prefix + spec.key for spec in metric.score_specs for prefix in sorted(prefixes)):
            if key in owners and metric in origins:
                raise origins[metric].create_error(
                    f"the score key {format_value(key)} of the metric {metric.name} is already a column of "
                    f"{owners[key]}. Choose another key."
                )
            owners[key] = f"the metric {metric.name}"


def _supports_task(metric: type[AnyMetric], task: AnyTask) -> bool:
    return any(issubclass(item_set.item_type, metric.item_type) for item_set in task.declared_item_sets)
