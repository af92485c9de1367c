"""The formulas of SARI's variants, which share their n-gram counts.

An n-gram's count in the references is summed over them. To match, its counts in the source and in the prediction are
multiplied by the number of references.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np

from simpletext_bench.arrays import Array, compute_f_score, divide_or_zero
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics

MAX_ORDER = 4
OPERATIONS = ("add", "keep", "delete")


class SariVariant(ABC):
    """A way to compute SARI from n-gram counts.

    Attributes:
        averages_items: Whether the corpus score is the mean of the items' scores.
        counts_empty_text_as_token: Whether an empty text has the single token "".
        uses_deletion_f1: Whether the score of deletion is an F1, and not a precision.
    """

    averages_items: ClassVar[bool] = False
    counts_empty_text_as_token: ClassVar[bool] = False
    uses_deletion_f1: bool = False

    @abstractmethod
    def compute_item_counts(self, source: Array, references: Array) -> list[Array]:
        """Return the values to sum over an item's n-grams, given each n-gram's counts."""

    @abstractmethod
    def compute_prediction_counts(self, prediction: Array, source: Array, references: Array) -> list[Array]:
        """Return the values to sum over a prediction's n-grams, given each n-gram's counts."""

    @abstractmethod
    def build_statistics(self, item_sums: Array, prediction_sums: Array) -> SufficientStatistics:
        """Return the statistics of those two sums, each of shape `[value, prediction, order]`."""


@dataclass(frozen=True)
class CorpusVariant(SariVariant):
    """EASSE's SARI, whose precisions and recalls are ratios of counts summed over the corpus.

    Attributes:
        averages_orders_first: Whether precisions and recalls are averaged over n before each F1 is taken.
    """

    uses_deletion_f1: bool
    averages_orders_first: bool = False

    @override
    def compute_item_counts(self, source: Array, references: Array) -> list[Array]:
        return [source, *_count_expected_edits(source, references)]

    @override
    def compute_prediction_counts(self, prediction: Array, source: Array, references: Array) -> list[Array]:
        return _count_predicted_edits(prediction, source, references)

    @override
    def build_statistics(self, item_sums: Array, prediction_sums: Array) -> SufficientStatistics:
        source_total, expected_added, expected_kept = item_sums
        correctly_added, added, correctly_kept, kept = prediction_sums
        deleted, expected_deleted = source_total - kept, source_total - expected_kept
        correctly_deleted = deleted - expected_kept + correctly_kept  # kept by neither prediction nor references
        counts = [
            *(correctly_added, added, expected_added),
            *(correctly_kept, kept, expected_kept),
            *(correctly_deleted, deleted, expected_deleted),
        ]
        matrix = np.array(counts).transpose(1, 2, 0)  # [prediction, order, count]
        return SufficientStatistics(matrix.reshape(len(matrix), MAX_ORDER * len(counts)), self._compute_scores)

    def _compute_scores(self, sums: Array) -> dict[str, Array]:
        correct, predicted, expected = _unpack_counts(sums)
        if self.averages_orders_first:
            scores = compute_f_score(_average_ratios(correct, predicted), _average_ratios(correct, expected))
        else:
            scores = _average_ratios(2 * correct, predicted + expected)
        if not self.uses_deletion_f1:
            scores[..., -1] = _average_ratios(correct, predicted)[..., -1]
        return name_scores("sari", scores)


@dataclass(frozen=True)
class ItemVariant(SariVariant):
    """The SARI of Xu's script and its descendants, whose precisions are means over an item's distinct n-grams.

    Attributes:
        zero_division: The value of a precision or a recall of 0 / 0.
        uses_macro_keep_recall: Whether the recall of keeping is also such a mean, and not a ratio of summed counts.
    """

    averages_items = True
    counts_empty_text_as_token = True

    zero_division: int
    uses_macro_keep_recall: bool

    @override
    def compute_item_counts(self, source: Array, references: Array) -> list[Array]:
        """Return the recalls' denominators, and the deletion values of a prediction that deletes the whole source."""
        expected_added, expected_kept = _count_expected_edits(source, references)
        max_recall_credit = expected_kept > 0 if self.uses_macro_keep_recall else expected_kept
        return [expected_added, max_recall_credit, _compute_deletion_credit(source, references), source > 0]

    @override
    def compute_prediction_counts(self, prediction: Array, source: Array, references: Array) -> list[Array]:
        """Return the add and keep values, and the amounts by which kept n-grams reduce the item's deletion values."""
        correctly_added, added, correctly_kept, kept = _count_predicted_edits(prediction, source, references)
        precision_credit, recall_credit = divide_or_zero(correctly_kept, kept), correctly_kept
        if self.uses_macro_keep_recall:
            recall_credit = divide_or_zero(correctly_kept, np.minimum(source, references))
        lost_credit = _compute_deletion_credit(source, references) - _compute_deletion_credit(source - kept, references)
        is_fully_kept = (kept > 0) & (kept == source)
        return [correctly_added, added, recall_credit, precision_credit, kept > 0, lost_credit, is_fully_kept]

    @override
    def build_statistics(self, item_sums: Array, prediction_sums: Array) -> SufficientStatistics:
        expected_added, max_recall_credit, max_deletion_credit, distinct_in_source = item_sums
        correct, added, recall_credit, precision_credit, distinct_kept, lost_credit, fully_kept = prediction_sums
        scores_by_order = [
            compute_f_score(self._divide(correct, added), self._divide(correct, expected_added)),
            compute_f_score(
                self._divide(precision_credit, distinct_kept), self._divide(recall_credit, max_recall_credit)
            ),
            self._divide(np.maximum(0, max_deletion_credit - lost_credit), distinct_in_source - fully_kept),
        ]
        return build_mean_statistics(name_scores("sari", 100 * np.mean(scores_by_order, axis=-1).T))

    def _divide(self, numerator: Array, denominator: Array) -> Array:
        return np.where(denominator > 0, divide_or_zero(numerator, denominator), self.zero_division)


SARI_VARIANTS: dict[str, SariVariant] = {
    "easse": CorpusVariant(uses_deletion_f1=True),
    "easse_deletion_precision": CorpusVariant(uses_deletion_f1=False),
    "easse_paper": CorpusVariant(uses_deletion_f1=False, averages_orders_first=True),
    "xu": ItemVariant(zero_division=0, uses_macro_keep_recall=True),
    "huggingface": ItemVariant(zero_division=1, uses_macro_keep_recall=False),
}


def name_scores(key: str, operation_scores: Array) -> dict[str, Array]:
    """Return the mean of `operation_scores`, of shape `[..., operation]`, as `key`, and each as `key_OPERATION`."""
    scores = {f"{key}_{operation}": operation_scores[..., index] for index, operation in enumerate(OPERATIONS)}
    return {key: operation_scores.sum(axis=-1) / len(OPERATIONS)} | scores


def compute_precision_and_recall(sums: Array) -> dict[str, Array]:
    """Return `OPERATION_precision` and `OPERATION_recall`, from the summed statistics of a `CorpusVariant`."""
    correct, predicted, expected = _unpack_counts(sums)
    ratios = {"precision": _average_ratios(correct, predicted), "recall": _average_ratios(correct, expected)}
    return {
        f"{operation}_{name}": values[..., index]
        for index, operation in enumerate(OPERATIONS)
        for name, values in ratios.items()
    }


def _count_expected_edits(source: Array, references: Array) -> list[Array]:
    """Return whether the `references` add each n-gram, and the count that they keep."""
    return [(source == 0) & (references > 0), np.minimum(source, references)]


def _count_predicted_edits(prediction: Array, source: Array, references: Array) -> list[Array]:
    added, kept = (prediction > 0) & (source == 0), np.minimum(source, prediction)
    correctly_added, correctly_kept = added & (references > 0), np.minimum(kept, references)
    return [correctly_added, added, correctly_kept, kept]


def _compute_deletion_credit(deleted: Array, references: Array) -> Array:
    """Return the proportion of each n-gram's `deleted` count that exceeds its count in the `references`."""
    return divide_or_zero(np.maximum(0, deleted - references), deleted)


def _unpack_counts(sums: Array) -> tuple[Array, Array, Array]:
    """Return the correct, predicted and expected counts in `sums`, each of shape `[..., order, operation]`."""
    counts = sums.reshape(*sums.shape[:-1], MAX_ORDER, len(OPERATIONS), 3)
    return counts[..., 0], counts[..., 1], counts[..., 2]


def _average_ratios(numerators: Array, denominators: Array) -> Array:
    """Return the mean percentage `[..., operation]` over the orders, given counts `[..., order, operation]`."""
    percentages: Array = divide_or_zero(numerators, denominators).sum(axis=-2) * (100 / MAX_ORDER)
    return percentages
