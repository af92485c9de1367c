"""Corpus BLEU with sacrebleu's defaults, against the references or against the source."""

from functools import cached_property, partial
from itertools import islice
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.corpora import (
    build_prediction_corpus,
    build_reference_corpus,
    build_source_corpus,
    count_references,
)
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.text.ngrams import NgramIndex, count_clipped_matches
from simpletext_bench.text.tokenization import TokenizedTexts

_MAX_ORDER = 4


class Bleu(Metric[TextItem, str]):
    """Equals sacrebleu's corpus BLEU with its defaults: the geometric mean of the clipped n-gram precisions for n = 1
    to 4, with exponential smoothing, times the brevity penalty. All of an item's references are used. The reference
    length is the one closest to the prediction's, and the shorter on a tie.

    - It is case-sensitive unless `--lowercase` is given, so tokenised or lower-cased predictions can lose points.
      EASSE's command line always lower-cases; its Python function does not.
    - It is 0 if all predictions are shorter than four tokens, as long forms of abbreviations often are.
    - Scores under different tokenisers are not comparable: the same quality scores higher on characters than on words.
    """

    name = "bleu"
    summary = "N-gram precision of the prediction against the references"
    item_type = TextItem
    score_specs = (
        ScoreSpec("bleu", "BLEU", "Corpus BLEU, 0 to 100, as sacrebleu computes it", rankable=True, best_value=100),
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        predictions = batch.get_cached(build_prediction_corpus).cased_tokens
        (match_counts,) = self._index.sum_over_prediction_ngrams(predictions, batch.item_indices, count_clipped_matches)
        ngram_counts = np.maximum(0, predictions.lengths[:, None] - np.arange(_MAX_ORDER))
        reference_lengths = [
            _find_closest_length(length, self._sorted_reference_lengths[item_index])
            for item_index, length in zip(batch.item_indices.tolist(), predictions.lengths.tolist(), strict=True)
        ]
        matrix = np.column_stack([match_counts, ngram_counts, reference_lengths])
        return [SufficientStatistics(matrix, partial(_compute_bleu, self.name))]

    @override
    def get_signature(self) -> dict[str, str]:
        case = "lower" if self.items.language.lowercase else "mixed"
        return self.items.language.get_signature() | {self.name: f"corpus-exp-{case}"}

    @cached_property
    def _references(self) -> TokenizedTexts:
        return self.items.get_cached(build_reference_corpus).cased_tokens

    def _count_references(self) -> Array:
        return count_references(self.items)

    @cached_property
    def _index(self) -> NgramIndex:
        """Each n-gram's highest count in any single reference."""
        item_indices = np.arange(len(self.items.values)).repeat(self._count_references())
        indices_within_item = np.arange(len(item_indices)) - item_indices.searchsorted(item_indices)
        return NgramIndex(
            self._references,
            item_indices,
            slot_indices=indices_within_item,
            reduce_counts=lambda counts: counts.max(axis=0, keepdims=True),
            max_order=_MAX_ORDER,
        )

    @cached_property
    def _sorted_reference_lengths(self) -> list[list[int]]:
        lengths = iter(self._references.lengths.tolist())
        return [sorted(islice(lengths, reference_count)) for reference_count in self._count_references().tolist()]


class SourceBleu(Bleu):
    """`bleu` with the source as the only reference, which some papers call self-BLEU. It needs no references.

    It measures how little a run changes, and not how good the changes are: copying scores 100. So it cannot rank.
    """

    name = "source_bleu"
    summary = "N-gram precision of the prediction against the source"
    score_specs = (ScoreSpec("source_bleu", "Source BLEU", "Corpus BLEU against the source, 0 to 100; a copy has 100"),)
    needs_references = False

    @cached_property
    @override
    def _references(self) -> TokenizedTexts:
        return self.items.get_cached(build_source_corpus).cased_tokens

    @override
    def _count_references(self) -> Array:
        return np.ones(len(self.items.values), dtype=np.int32)


def _find_closest_length(prediction_length: int, sorted_lengths: list[int]) -> int:
    """Return the element of `sorted_lengths` closest to `prediction_length`, and the shorter one on a tie."""
    return min(sorted_lengths, key=lambda length: abs(length - prediction_length))


def _compute_bleu(score_key: str, sums: Array) -> dict[str, Array]:
    match_counts, ngram_counts, reference_length = sums[..., :_MAX_ORDER], sums[..., _MAX_ORDER:-1], sums[..., -1]
    # Exponential smoothing: the k-th order without a match counts as 1 / 2**k matches.
    smoothed_counts = np.where(match_counts > 0, match_counts, 0.5 ** np.cumsum(match_counts == 0, axis=-1))
    precision = divide_or_zero(smoothed_counts, ngram_counts).prod(axis=-1) ** (1 / _MAX_ORDER)
    brevity_penalty = np.exp(np.minimum(0, 1 - divide_or_zero(reference_length, ngram_counts[..., 0])))
    return {score_key: 100 * brevity_penalty * precision * match_counts.any(axis=-1)}
