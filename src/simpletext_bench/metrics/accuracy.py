"""The proportion of predictions that equal their reference."""

from typing import Any, override

import numpy as np

from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, ValueItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics


class Accuracy(Metric[ValueItem, Any]):
    """The proportion of predictions that equal their item's reference value. It is meant for custom tasks with one
    value per item; no built-in task uses it.
    """

    name = "accuracy"
    summary = "Whether the prediction equals the reference"
    item_type = ValueItem
    score_specs = (ScoreSpec("accuracy", "Accuracy", "Proportion of correct predictions", rankable=True, decimals=4),)

    @override
    def compute_statistics(self, batch: PredictionBatch[ValueItem, Any]) -> list[SufficientStatistics]:
        is_correct = np.array([prediction == item.reference for item, prediction in batch.pair_with_items()])
        return [build_mean_statistics({"accuracy": is_correct})]
