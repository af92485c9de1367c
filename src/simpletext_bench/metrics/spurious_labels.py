"""Binary classification scores for spurious sentences."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.confusion import ConfusionCounts, encode_outcomes
from simpletext_bench.metrics.items import PredictionBatch, SpuriousItem
from simpletext_bench.metrics.statistics import SufficientStatistics

_PUBLISHED_KEYS = ("accuracy", "precision", "recall", "f1", "auroc", "auprc")


class SpuriousLabels(Metric[SpuriousItem, bool | None]):
    """Binary classification scores, with spurious as the positive class.

    - AUROC and AUPRC come from the true-or-false predictions, not from probabilities. `auroc` is the mean recall of the
      two classes, and `auprc` is `P * R + (1 - R) * prevalence`.
    - A missing row is wrong. The `published` view excludes it, and has the scores of SimpleText 2025: all but
      `macro_f1`.

    No official scorer is public; the values equal scikit-learn's, and reproduce SimpleText 2025's figures for constant
    runs. `f1` cannot be the primary score: nine sentences in ten were spurious in 2025, so labelling all of them
    spurious scored 0.95, as the winner did. `compare --view published` orders by it.
    """

    name = "spurious_labels"
    summary = "Classification scores for spurious sentences"
    item_type = SpuriousItem
    score_specs = (
        ScoreSpec("macro_f1", "Macro F1", "Mean F1 of the spurious and the other sentences", rankable=True, decimals=4),
        ScoreSpec(
            "f1", "F1", "F1 of the spurious class, as SimpleText 2025 reports it", decimals=4, higher_is_better=True
        ),
        ScoreSpec("accuracy", "Accuracy", "Proportion of correct labels", decimals=4, higher_is_better=True),
        ScoreSpec("precision", "Precision", "Precision of the spurious class", decimals=4, higher_is_better=True),
        ScoreSpec("recall", "Recall", "Recall of the spurious class", decimals=4, higher_is_better=True),
        ScoreSpec("auroc", "AUROC", "Mean recall of the two classes", rankable=True, decimals=4),
        ScoreSpec("auprc", "AUPRC", "Average precision of the spurious class", decimals=4, higher_is_better=True),
    )
    usage_notes = (
        "F1 does not rank: if nine sentences in ten are spurious, as in 2025, labelling all spurious scores 0.95.",
    )
    implementation_notes = (
        "AUROC and AUPRC come from the true-or-false predictions, not from probabilities. "
        "AUPRC is P·R + (1 − R)·prevalence.",
        "A ratio of 0 to 0 is 0.",
    )

    @cached_property
    def _expected_labels(self) -> Array:
        return np.fromiter(map(attrgetter("is_spurious"), self.items.values), bool)

    @override
    def compute_statistics(self, batch: PredictionBatch[SpuriousItem, bool | None]) -> list[SufficientStatistics]:
        outcomes = encode_spurious_outcomes(self._expected_labels[batch.item_indices], batch.values)
        return [SufficientStatistics(outcomes, _compute_scores)]

    @override
    def get_published_statistics(self, statistics: Sequence[SufficientStatistics]) -> list[SufficientStatistics]:
        return [SufficientStatistics(statistics[0].matrix, _compute_published_scores)]

    @override
    def get_signature(self) -> dict[str, str]:
        return {"absent": "wrong", "areas": "hard-labels"}


def encode_spurious_outcomes(expected: Array, predictions: Sequence[bool | None]) -> Array:
    """Return one-hot outcomes of shape `[item, outcome]`. A prediction of None is wrong."""
    predicted = np.array(predictions, dtype=object)
    return encode_outcomes(expected, np.where(predicted == expected, expected, ~expected))


def _compute_scores(sums: Array) -> dict[str, Array]:
    return {"macro_f1": ConfusionCounts.from_sums(sums).macro_f1} | _compute_published_scores(sums)


def _compute_published_scores(sums: Array) -> dict[str, Array]:
    confusion = ConfusionCounts.from_sums(sums)
    return {key: getattr(confusion, key) for key in _PUBLISHED_KEYS}
