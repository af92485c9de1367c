"""D-SARI, which is Xu's SARI with penalties for a document's length and number of sentences."""

from functools import cached_property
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
from simpletext_bench.metrics.items import PredictionBatch, SimplificationItem
from simpletext_bench.metrics.sari import SariIndex, get_sari_index
from simpletext_bench.metrics.sari_variants import name_scores
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.text.sentences import count_sentences
from simpletext_bench.text.tokenization import Corpus


class DocumentSari(Metric[SimplificationItem, str]):
    """The three parts of `sari` in its variant `xu`, multiplied by penalties. Each score is a mean over documents.

    I and O are the token counts of the source and the prediction, and R is the references' mean count, rounded down.
    a is the prediction's number of sentences, and b the references' mean, rounded down.

    | Penalty | Factor | Multiplies |
    | --- | --- | --- |
    | Too short | `exp((O - R) / O)` if O < R, else 1 | add |
    | Too long | `exp((R - O) / max(I - R, 1))` if O > R, else 1 | keep and delete |
    | Sentences | `exp(-abs(a - b) / max(a, b))`, or 1 if both are 0 | keep |

    It equals the authors' `D_SARI.py` on lower-cased, tokenised text. The script only splits at spaces, so the scores
    of papers that gave it untokenised text differ slightly. Sentences are counted as for `fkgl`.

    Shortness never lowers the delete part, so a prediction of one word can outscore a real system. D-SARI therefore
    cannot be the primary score: use it to compare with papers, and read it together with `compression`.
    """

    name = "d_sari"
    summary = "SARI for documents, with penalties for a length or a number of sentences unlike the references'"
    item_type = SimplificationItem
    score_specs = tuple(
        ScoreSpec(key, title, meaning, higher_is_better=True)
        for key, title, meaning in [
            ("d_sari", "D-SARI", "Mean of the penalised add, keep and delete scores, 0 to 100"),
            ("d_sari_add", "D-SARI add", "F1 of the n-grams added, penalised if too short"),
            ("d_sari_keep", "D-SARI keep", "F1 of the n-grams kept, penalised if too long and by the sentence count"),
            ("d_sari_delete", "D-SARI delete", "Precision of the n-grams deleted, penalised if too long"),
        ]
    )
    usage_notes = ("D-SARI rewards very short predictions: read it together with the compression.",)

    @override
    def compute_statistics(self, batch: PredictionBatch[SimplificationItem, str]) -> list[SufficientStatistics]:
        length, sentence_count = self._count_tokens_and_sentences(batch.get_cached(build_prediction_corpus))
        source_length = self._source_lengths[batch.item_indices]
        expected_length, expected_sentence_count = self._reference_means[:, batch.item_indices]
        brevity_penalty = _compute_penalty(expected_length - length, length)
        excess_penalty = _compute_penalty(length - expected_length, np.maximum(source_length - expected_length, 1))
        sentence_penalty = _compute_penalty(
            np.abs(sentence_count - expected_sentence_count), np.maximum(sentence_count, expected_sentence_count)
        )
        scores = self._index.compute_statistics(batch).compute_item_scores()
        operation_scores = [
            scores["sari_add"] * brevity_penalty,
            scores["sari_keep"] * excess_penalty * sentence_penalty,
            scores["sari_delete"] * excess_penalty,
        ]
        return [build_mean_statistics(name_scores(self.name, np.column_stack(operation_scores)))]

    @override
    def get_signature(self) -> dict[str, str]:
        return self.items.language.get_signature() | {self.name: "xu-mean-lower"}

    @property
    def _index(self) -> SariIndex:
        return get_sari_index(self.items, "xu")

    @cached_property
    def _source_lengths(self) -> Array:
        return self._index.get_tokens(self.items.get_cached(build_source_corpus)).lengths

    @cached_property
    def _reference_means(self) -> Array:
        """`[2, item]`: the mean token count and the mean sentence count of the references, rounded down."""
        counts = self._count_tokens_and_sentences(self.items.get_cached(build_reference_corpus))
        reference_counts = count_references(self.items)
        start_indices = reference_counts.cumsum() - reference_counts
        means: Array = np.add.reduceat(counts, start_indices, axis=1) // reference_counts
        return means

    def _count_tokens_and_sentences(self, corpus: Corpus) -> Array:
        """Return both counts `[2, text]`. An empty text has one token and no sentence."""
        sentence_counts = count_sentences(corpus.lowercased_tokens, self.items.language)
        return np.array([self._index.get_tokens(corpus).lengths, sentence_counts])


def _compute_penalty(difference: Array, scale: Array) -> Array:
    """Return `exp(-difference / scale)` where `difference` is positive, and 1 elsewhere."""
    penalty: Array = np.exp(-divide_or_zero(np.maximum(difference, 0), scale))
    return penalty
