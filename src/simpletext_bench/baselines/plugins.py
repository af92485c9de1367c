"""The registration of a plugin's baseline."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.registry import BASELINES
from simpletext_bench.errors import SimpleTextError, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.plugin_loading import find_caller_origin, find_object_origin
from simpletext_bench.plugin_origins import PluginOrigin, is_builtin_module
from simpletext_bench.tasks.plugins import resolve_task_name


def register_baseline(name: str | Baseline, tasks: Sequence[Any] = (), **attributes: Any) -> Any:
    """Declare a baseline, so that `simpletext baseline NAME` runs it.

    As a decorator, it takes a function from a `BaselineJob` to the rows of a run, and replaces it by the `Baseline`.

    Args:
        name: The baseline's name. Alternatively, a complete `Baseline`, with no other argument.
        tasks: The tasks that it supports, as names or classes.
        **attributes: Further attributes of `Baseline`, such as `options` or `training`. The default `summary` is the
            first line of the function's docstring.

    Returns:
        A decorator, or the `Baseline` if one was passed.

    Raises:
        PluginError: If `tasks` is empty, or one of them already has a baseline of this name.
    """
    origin = find_caller_origin()
    if isinstance(name, Baseline):
        return _declare_baseline(name, origin)
    if not isinstance(name, str):
        raise origin.create_error('@register_baseline requires arguments, as in (name="mine", tasks=["TASK"]).')

    def decorate_function(predict: Callable[[BaselineJob], list[Row]]) -> Baseline:
        summary = (inspect.getdoc(predict) or name).partition("\n")[0].rstrip(".")
        return _declare_baseline(replace(Baseline(name, tasks, summary, predict), **attributes), origin)

    return decorate_function


def guard_baseline(baseline: Baseline, origin: PluginOrigin | None = None) -> Baseline:
    """Return `baseline` with its tasks as names, and with a `predict` whose errors name the plugin's file."""
    function = baseline.predict_from_sources or baseline.predict
    if origin is None and is_builtin_module(getattr(function, "__module__", "")):
        return baseline
    plugin_origin, action = origin or find_object_origin(function), f"the baseline {baseline.name}"

    def predict_checked(job: BaselineJob) -> list[Row]:
        with plugin_origin.convert_errors(action, SimpleTextError):
            rows = list(baseline.predict(job))
        if invalid_rows := [row for row in rows if not isinstance(row, Mapping)]:
            raise plugin_origin.create_error(
                f"{action} must return one dict per row, got {format_value(invalid_rows[0])}."
            )
        return rows

    tasks = baseline.tasks if isinstance(baseline.tasks, list | tuple) else [baseline.tasks]
    return replace(baseline, tasks=list(map(resolve_task_name, tasks)), predict=predict_checked)


def _declare_baseline(baseline: Baseline, origin: PluginOrigin) -> Baseline:
    guarded_baseline = guard_baseline(baseline, origin)
    if not guarded_baseline.tasks:
        raise origin.create_error(f"the baseline {baseline.name} must name at least one task in `tasks`.")
    for task_name in guarded_baseline.tasks:
        BASELINES.declare(f"{task_name}/{baseline.name}", guarded_baseline, origin)
    return baseline
