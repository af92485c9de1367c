"""Binary classification scores from confusion counts, for the label metrics. Division by zero gives 0."""

from typing import NamedTuple, Self

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero


def encode_outcomes(expected: Array, predicted: Array) -> Array:
    """One-hot encode each pair of booleans on a new last axis, in the order of the fields of `ConfusionCounts`."""
    return np.stack(
        [expected & predicted, ~expected & predicted, expected & ~predicted, ~expected & ~predicted], axis=-1
    ).astype(np.int8)


def compute_masked_mean(values: Array, mask: Array) -> Array:
    """Return the mean of `values` over the last axis, counting only the entries where `mask` is true."""
    return divide_or_zero((values * mask).sum(axis=-1), mask.sum(axis=-1))


class ConfusionCounts(NamedTuple):
    """A binary confusion matrix. The counts are arrays of one shape, with axes such as resamples or labels.

    The score properties are looked up by score key with `getattr`, so their names must match those keys.
    """

    true_positives: Array
    false_positives: Array
    false_negatives: Array
    true_negatives: Array

    @classmethod
    def from_sums(cls, sums: Array) -> Self:
        """Create the counts from `sums` of `encode_outcomes`, of shape `[..., 4]`."""
        return cls(*np.moveaxis(sums, -1, 0))

    @classmethod
    def from_multilabel_sums(cls, sums: Array) -> Self:
        """Create counts of shape `[..., label]` from `sums` of shape `[..., 4 * label_count]`."""
        return cls.from_sums(sums.reshape(*sums.shape[:-1], sums.shape[-1] // len(cls._fields), len(cls._fields)))

    @property
    def negated(self) -> "ConfusionCounts":
        """The counts with the positive and negative classes swapped."""
        return ConfusionCounts(*reversed(self))

    @property
    def positives(self) -> Array:
        positives: Array = self.true_positives + self.false_negatives
        return positives

    @property
    def total(self) -> Array:
        total: Array = self.positives + self.negated.positives
        return total

    @property
    def accuracy(self) -> Array:
        return divide_or_zero(self.true_positives + self.true_negatives, self.total)

    @property
    def precision(self) -> Array:
        return divide_or_zero(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> Array:
        return divide_or_zero(self.true_positives, self.positives)

    @property
    def f1(self) -> Array:
        return divide_or_zero(2 * self.true_positives, self.true_positives + self.false_positives + self.positives)

    @property
    def macro_f1(self) -> Array:
        return divide_or_zero(self.f1 + self.negated.f1, 2)

    @property
    def auroc(self) -> Array:
        """The area under the ROC curve, which has a single point for hard labels."""
        return divide_or_zero(self.recall + self.negated.recall, 2)

    @property
    def auprc(self) -> Array:
        """The average precision of hard labels."""
        area: Array = self.precision * self.recall + (1 - self.recall) * divide_or_zero(self.positives, self.total)
        return area
