"""`item_metric`, which turns a function of one item into a `Metric`."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, override

import numpy as np

from simpletext_bench.errors import PluginError, UnknownFieldError
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem, ValueItem
from simpletext_bench.metrics.plugins import register_metric
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option
from simpletext_bench.plugin_loading import find_caller_origin
from simpletext_bench.plugin_origins import PluginOrigin

_ITEM_ATTRIBUTES = ("source", "references", "reference")
_MISSING_SCORE_HINT = "A missing prediction is None: handle that, or set `missing_score` in @item_metric."


def item_metric[Function: Callable[..., Any]](
    name: str,
    *,
    rankable: bool = False,
    lower_is_better: bool = False,
    title: str | None = None,
    decimals: int = 2,
    best_value: float = math.nan,
    options: Sequence[Option] = (),
    languages: Sequence[str] = (),
    item_type: type | None = None,
    missing_score: float | None = None,
) -> Callable[[Function], Function]:
    """Declare a metric whose score is the mean of a function over the items. This is a function decorator.

    The function returns a finite number, and its docstring describes the score. Its parameters are passed by name:
    `prediction`, `source`, `references` (a list of texts), `reference` (the expected label or value), `item` (the item
    object) and each of `options`. Any other parameter is the collection's field of that name; if it has a default, the
    collection may lack the field.

    Args:
        name: The metric's name and score key, in lower case.
        rankable: Whether runs may be ranked on the score.
        lower_is_better: Whether lower values are better.
        title: The column heading. The default is derived from `name`.
        decimals: The number of decimal places to display.
        best_value: The best possible score. The default is 1, or 0 if `lower_is_better`.
        options: The options that users may set, as `NAME.OPTION`.
        languages: The base codes of the supported languages. Empty means all.
        item_type: The item class to score. The default is `TextItem` if the function takes `references`, `ValueItem`
            if it takes `reference`, and otherwise both.
        missing_score: The score of a label or value that the run does not predict. By default the function receives
            None; if it cannot handle that, the item scores 0, provided that 0 is the worst score.

    Returns:
        A decorator. The decorated function is still callable, and can be passed in `metrics=[...]`.

    Raises:
        PluginError: If the name is invalid or taken, or the function has no parameter `prediction`.

    Example:
        >>> import simpletext_bench as stb
        >>> from simpletext_bench.plugin import item_metric
        >>> @item_metric(name="word_count")
        ... def count_words(prediction):
        ...     return len(prediction.split())
        >>> stb.TextScorer(["Pain was attenuated."], ["It fell."], metrics=[count_words]).corpus(["Pain fell."])
        {'word_count': 2.0}
    """
    origin = find_caller_origin()
    if not isinstance(name, str):
        raise origin.create_error('@item_metric requires a name, as in @item_metric(name="length_gap").')

    def decorate_function(function: Function) -> Function:
        parameters = inspect.signature(function).parameters
        _check_parameters(name, list(parameters.values()), options, origin)
        heading = title or name.replace("_", " ").capitalize()
        docstring = inspect.cleandoc(function.__doc__ or "") if inspect.isroutine(function) else ""
        summary = " ".join(docstring.partition("\n\n")[0].split()).rstrip(".") or heading

        # A wrapper, so that one function can be declared twice, under two names.
        @functools.wraps(function, updated=())
        def call_function(*arguments: Any, **keywords: Any) -> Any:
            return function(*arguments, **keywords)

        attributes = {
            "__module__": call_function.__module__,
            "__qualname__": f"{call_function.__qualname__}.metric_class",  # where pickle finds the class
            "__doc__": docstring,
            "name": name,
            "summary": summary,
            "item_type": item_type or _infer_item_type(list(parameters)),
            "score_specs": (ScoreSpec(name, heading, summary, rankable, lower_is_better, decimals, best_value),),
            "options": tuple(options),
            "languages": tuple(languages),
            "needs_references": not {"references", "reference", "item"}.isdisjoint(parameters),
            "function": staticmethod(function),
            "missing_score": missing_score,
        }
        vars(call_function)["metric_class"] = register_metric(type(name, (_FunctionMetric,), attributes))
        return call_function  # type: ignore[return-value]

    return decorate_function


class _FunctionMetric(Metric[Any, Any]):
    function: ClassVar[Callable[..., Any]]
    missing_score: ClassVar[float | None]
    _plugin_origin: ClassVar[PluginOrigin]

    @override
    def compute_statistics(self, batch: PredictionBatch[Any, Any]) -> list[SufficientStatistics]:
        scores = [
            self._score_item(index, prediction)
            for index, prediction in zip(batch.item_indices.tolist(), batch.values, strict=True)
        ]
        if None in scores and any(score is not None and score < 0 for score in scores):
            raise self._plugin_origin.create_error(
                f"the metric {self.name} has negative scores, so a missing prediction cannot score 0. "
                + _MISSING_SCORE_HINT
            )
        return [build_mean_statistics({self.name: np.array([score or 0 for score in scores], dtype=float)})]

    @functools.cached_property
    def _argument_columns(self) -> dict[str, Sequence[Any]]:
        """The value of each parameter for each item, except the prediction and the options."""
        items = self.items.values
        columns: dict[str, Sequence[Any]] = {}
        for name, parameter in inspect.signature(type(self).function).parameters.items():
            if name == "item":
                columns[name] = items
            elif name in _ITEM_ATTRIBUTES and hasattr(items[0], name):
                columns[name] = [getattr(item, name) for item in items]
            elif name != "prediction" and name not in self.option_values:
                try:
                    columns[name] = self.items.get_field(name)
                except UnknownFieldError as error:
                    if parameter.default is parameter.empty:
                        message = f"the metric {self.name} reads its parameter `{name}` from a field. {error}"
                        raise self._plugin_origin.create_error(message) from None
        return columns

    def _score_item(self, index: int, prediction: Any) -> float | None:
        """Return the score of one prediction, or None for a missing one that the function cannot handle."""
        if prediction is None and self.missing_score is not None:
            return self.missing_score
        arguments = {name: column[index] for name, column in self._argument_columns.items()}
        if "references" in arguments:
            arguments["references"] = list(arguments["references"])  # a copy, which the function may modify
        try:
            score = type(self).function(prediction=prediction, **arguments, **self.option_values)
        except PluginError:
            raise
        except Exception as error:
            if prediction is not None:
                raise
            if self.score_specs[0].lower_is_better:
                action = f"the metric {self.name}"
                raise self._plugin_origin.convert_exception(error, action, _MISSING_SCORE_HINT) from error
            return None
        if not isinstance(score, Real | np.bool_) or not math.isfinite(score):
            # Any other value is named by its type alone, because it could be a reference.
            actual = str(score) if isinstance(score, Real | None) else f"a value of type {type(score).__name__}"
            raise self._plugin_origin.create_error(
                f"the metric {self.name} must return a finite number, got {actual} for item {index + 1}."
            )
        return float(score)


def _check_parameters(
    name: str, parameters: list[inspect.Parameter], options: Sequence[Option], origin: PluginOrigin
) -> None:
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise origin.create_error(
                f"the metric {name} receives its arguments by name, so `{parameter.name}` cannot be "
                f"{parameter.kind.description}."
            )
    parameter_names = [parameter.name for parameter in parameters]
    for required_name in ["prediction", *(option.name for option in options)]:
        if required_name not in parameter_names:
            raise origin.create_error(
                f"the function of the metric {name} must have the parameter `{required_name}`, got "
                f"({', '.join(parameter_names)})."
            )


def _infer_item_type(parameter_names: list[str]) -> Any:
    if "references" in parameter_names:
        return TextItem
    return ValueItem if "reference" in parameter_names else TextItem | ValueItem
