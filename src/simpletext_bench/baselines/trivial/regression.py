"""The trivial baselines of `regression` and of its subclasses."""

from collections.abc import Iterable
from statistics import fmean, median
from typing import cast

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import create_constant_baseline
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.regression import RegressionTask


def predict_word_count(sources: list[Row]) -> list[Row]:
    return [{"id": row["id"], "value": len(row["text"].split())} for row in sources]


def predict_token_length(sources: list[Row]) -> list[Row]:
    return [{"id": row["id"], "complexity": min(len(row["token"].strip()) / 20, 1)} for row in sources]


def build_value_run(collection: Collection, values: Iterable[float]) -> list[Row]:
    """Return the run that gives `values` to the items of `collection`, in the order of its sources."""
    task = cast(RegressionTask, collection.task)
    return [
        {task.id_fields[0]: item_id, task.prediction_field: value}
        for item_id, value in zip(collection.source_texts, values, strict=True)
    ]


def _build_constant_run(collection: Collection, value: float) -> list[Row]:
    task = cast(RegressionTask, collection.task)
    return build_value_run(
        collection, [round(value) if task.prediction_type is int else value] * len(collection.source_texts)
    )


def _propose_values(train: Collection) -> list[float]:
    """Return the mean and the median of the references, which minimise the squared and the absolute error."""
    values = train.references.values.values()
    return [fmean(values), median(values)]


def _get_range_midpoint(collection: Collection) -> float:
    task = cast(RegressionTask, collection.task)
    return fmean(task.expected_range or task.value_range or [0])


WORD_COUNT_BASELINE = create_trivial_baseline(
    "word-count", ["regression"], "The number of words in the text", predict_word_count
)
TOKEN_LENGTH_BASELINE = create_trivial_baseline(
    "token-length",
    ["lexical-complexity"],
    "The token's length in characters divided by 20, at most 1",
    predict_token_length,
)
CONSTANT_BASELINE = create_constant_baseline(
    ["regression", "lexical-complexity"], _build_constant_run, _propose_values, _get_range_midpoint
)
