"""The interface for plugins: base classes and decorators for metrics, tasks, baselines and importers.

Each name is imported on first use. The server's copy of the package has no baselines and no importers, so there their
names are placeholders, and a plugin that declares one still loads.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from simpletext_bench.plugin_loading import is_runtime_only

if TYPE_CHECKING:
    from simpletext_bench.arrays import divide_or_zero
    from simpletext_bench.baselines.base import Baseline, BaselineJob, create_trivial_baseline
    from simpletext_bench.baselines.plugins import register_baseline
    from simpletext_bench.errors import InputError, PluginError
    from simpletext_bench.importers.base import ImportedDataset, Importer, ImportOptions
    from simpletext_bench.importers.plugins import register_importer
    from simpletext_bench.metrics.base import Metric, ReportTable, ScoreSpec
    from simpletext_bench.metrics.item_metric import item_metric
    from simpletext_bench.metrics.items import (
        ClassItem,
        ItemBatch,
        NumberItem,
        PredictionBatch,
        SimplificationItem,
        TextItem,
        ValueItem,
    )
    from simpletext_bench.metrics.plugins import register_metric
    from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
    from simpletext_bench.options import Option
    from simpletext_bench.plugin_loading import declare_data_file, load_plugin
    from simpletext_bench.tasks.base import Task
    from simpletext_bench.tasks.classification.task import ClassificationTask
    from simpletext_bench.tasks.metadata import TaskMetadata
    from simpletext_bench.tasks.plugins import register_task
    from simpletext_bench.tasks.regression import RegressionTask
    from simpletext_bench.tasks.row_task import RowTask
    from simpletext_bench.tasks.simplification.passage_task import PassageSimplificationTask
    from simpletext_bench.tasks.text_task import TextTask

__all__ = [
    "Baseline",
    "BaselineJob",
    "ClassItem",
    "ClassificationTask",
    "ImportOptions",
    "ImportedDataset",
    "Importer",
    "InputError",
    "ItemBatch",
    "Metric",
    "NumberItem",
    "Option",
    "PassageSimplificationTask",
    "PluginError",
    "PredictionBatch",
    "RegressionTask",
    "ReportTable",
    "RowTask",
    "ScoreSpec",
    "SimplificationItem",
    "SufficientStatistics",
    "Task",
    "TaskMetadata",
    "TextItem",
    "TextTask",
    "ValueItem",
    "build_mean_statistics",
    "create_trivial_baseline",
    "declare_data_file",
    "divide_or_zero",
    "item_metric",
    "load_plugin",
    "register_baseline",
    "register_importer",
    "register_metric",
    "register_task",
]

_NAMES_BY_MODULE = {
    "arrays": ("divide_or_zero",),
    "baselines.base": ("Baseline", "BaselineJob", "create_trivial_baseline"),
    "baselines.plugins": ("register_baseline",),
    "errors": ("InputError", "PluginError"),
    "importers.base": ("ImportedDataset", "Importer", "ImportOptions"),
    "importers.plugins": ("register_importer",),
    "metrics.base": ("Metric", "ReportTable", "ScoreSpec"),
    "metrics.item_metric": ("item_metric",),
    "metrics.items": (
        "ItemBatch",
        "PredictionBatch",
        "SimplificationItem",
        "TextItem",
        "ValueItem",
        "ClassItem",
        "NumberItem",
    ),
    "metrics.plugins": ("register_metric",),
    "metrics.statistics": ("SufficientStatistics", "build_mean_statistics"),
    "options": ("Option",),
    "plugin_loading": ("declare_data_file", "load_plugin"),
    "tasks.base": ("Task",),
    "tasks.classification.task": ("ClassificationTask",),
    "tasks.metadata": ("TaskMetadata",),
    "tasks.plugins": ("register_task",),
    "tasks.regression": ("RegressionTask",),
    "tasks.simplification.passage_task": ("PassageSimplificationTask",),
    "tasks.text_task": ("TextTask",),
    "tasks.row_task": ("RowTask",),
}
_LOCAL_ONLY_PACKAGES = ("baselines", "importers")


class _Placeholder:
    """Replaces a class or decorator of a package that the server lacks. It accepts any call, and does nothing."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(self, *arguments: Any, **keywords: Any) -> Self:
        return self


def __getattr__(name: str) -> object:
    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            if module_name.startswith(_LOCAL_ONLY_PACKAGES) and is_runtime_only():
                return _Placeholder
            return getattr(import_module(f"{__package__}.{module_name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
