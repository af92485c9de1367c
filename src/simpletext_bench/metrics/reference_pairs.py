"""Compares a prediction with each of its references separately, for metrics that keep the best reference."""

from typing import Any, NamedTuple, Self

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.corpora import count_references
from simpletext_bench.metrics.items import PredictionBatch
from simpletext_bench.text.ngrams import NgramIndex, count_clipped_matches
from simpletext_bench.text.tokenization import TokenizedTexts


class ReferencePairs(NamedTuple):
    """Every pair of a prediction and one of its item's references, ordered by prediction and then by reference."""

    prediction_indices: Array  # [pair]
    reference_indices: Array  # [pair]: indices into the references of all items, concatenated
    start_offsets: Array  # [prediction]: its first pair

    @classmethod
    def from_batch(cls, batch: PredictionBatch[Any, str]) -> Self:
        reference_counts = batch.items.get_cached(count_references)
        pair_counts = reference_counts[batch.item_indices]
        start_offsets = pair_counts.cumsum() - pair_counts
        first_references = reference_counts.cumsum()[batch.item_indices] - pair_counts
        reference_indices = (first_references - start_offsets).repeat(pair_counts) + np.arange(pair_counts.sum())
        return cls(np.arange(len(pair_counts)).repeat(pair_counts), reference_indices, start_offsets)

    def find_best_pairs(self, scores: Array) -> Array:
        """Return the index of each prediction's pair with the highest of `scores`, and of the first one on a tie."""
        pair_indices: Array = np.lexsort((-scores, self.prediction_indices))[self.start_offsets]
        return pair_indices


class NgramCounts(NamedTuple):
    """The numbers of n-grams, each of shape `[pair, order]`."""

    prediction: Array
    reference: Array
    matches: Array


class ReferenceNgrams:
    """The n-grams of each of `references`, for n = 1 to `max_order`."""

    def __init__(self, references: TokenizedTexts, max_order: int) -> None:
        self._lengths, self._max_order = references.lengths, max_order
        indices = np.arange(len(references.lengths))
        self._index = NgramIndex(references, indices, np.zeros_like(indices), lambda counts: counts, max_order)

    def count_ngrams(self, predictions: TokenizedTexts, pairs: ReferencePairs) -> NgramCounts:
        paired = predictions.select(pairs.prediction_indices)
        (match_counts,) = self._index.sum_over_prediction_ngrams(paired, pairs.reference_indices, count_clipped_matches)
        lengths = np.stack([paired.lengths, self._lengths[pairs.reference_indices]])
        prediction_counts, reference_counts = np.maximum(0, lengths[..., None] - np.arange(self._max_order))
        return NgramCounts(prediction_counts, reference_counts, match_counts)
