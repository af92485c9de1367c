"""Reference-free statistics of how a prediction differs from its source."""

from functools import cached_property, partial
from operator import mul
from typing import NamedTuple, override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.corpora import (
    build_prediction_corpus,
    build_source_corpus,
)
from simpletext_bench.metrics.items import PredictionBatch, SimplificationItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.parallelism import BackgroundCalls
from simpletext_bench.text.ngrams import NgramIndex, count_clipped_matches
from simpletext_bench.text.sentences import count_sentences
from simpletext_bench.text.tokenization import TokenizedTexts

_CHARACTER_PAIRS_PER_CALL = 300_000_000  # a few milliseconds, which is long enough to repay a thread


class _StringPairs(NamedTuple):
    """The tokenised predictions of a batch and their sources, with the calls that compute their similarities."""

    sources: list[str]
    predictions: list[str]
    similarity_calls: BackgroundCalls[Array]


class EditStatistics(Metric[SimplificationItem, str]):
    """EASSE's quality estimation features. Each is computed per item on the tokenised texts, and averaged over items.
    They describe a run, and none can be the primary score.

    - `levenshtein` is the normalised indel similarity: a substitution costs two edits.
    - `additions` and `deletions` compare the texts as multisets of tokens.
    - `splits` counts sentences as `fkgl` does. It is omitted for Thai and Lao, which have no sentence-ending mark.
    - All are case-sensitive unless `--lowercase` is given. EASSE's command line always lower-cases.
    """

    name = "edits"
    summary = "How the prediction differs from its source in length, sentences and words"
    needs_references = False
    item_type = SimplificationItem
    score_specs = (
        ScoreSpec("compression", "Compression", "Ratio of the prediction's character count to the source's"),
        ScoreSpec("splits", "Sentence splits", "Ratio of the prediction's sentence count to the source's"),
        ScoreSpec("levenshtein", "Levenshtein similarity", "Character similarity of prediction and source, 0 to 1"),
        ScoreSpec("copies", "Exact copies", "Proportion of predictions that equal their source"),
        ScoreSpec("additions", "Additions", "Tokens only in the prediction, as a proportion of the longer text"),
        ScoreSpec("deletions", "Deletions", "Tokens only in the source, as a proportion of the longer text"),
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[SimplificationItem, str]) -> list[SufficientStatistics]:
        tokens, item_indices = batch.get_cached(build_prediction_corpus).cased_tokens, batch.item_indices
        sources, predictions, similarity_calls = batch.get_cached(self._build_string_pairs)
        (match_counts,) = self._source_index.sum_over_prediction_ngrams(tokens, item_indices, count_clipped_matches)
        common_token_counts = match_counts[:, 0]
        source_lengths = self._source_tokens.lengths[item_indices]
        max_lengths = np.maximum(source_lengths, tokens.lengths)
        sentence_counts = count_sentences(tokens, self.items.language)
        values = {
            "compression": divide_or_zero(list(map(len, predictions)), list(map(len, sources))),
            "splits": divide_or_zero(sentence_counts, self._source_sentence_counts[item_indices]),
            "levenshtein": np.concatenate(similarity_calls.collect_results()),
            "copies": np.array(list(map(str.__eq__, sources, predictions))),
            "additions": divide_or_zero(tokens.lengths - common_token_counts, max_lengths),
            "deletions": divide_or_zero(source_lengths - common_token_counts, max_lengths),
        }
        return [build_mean_statistics(values)]

    @override
    def run_in_background(self, batch: PredictionBatch[SimplificationItem, str]) -> BackgroundCalls[Array]:
        return batch.get_cached(self._build_string_pairs).similarity_calls

    @override
    def get_supported_score_specs(self) -> list[ScoreSpec]:
        can_count_sentences = self.items.language.has_sentence_punctuation
        return [spec for spec in self.score_specs if spec.key != "splits" or can_count_sentences]

    @override
    def get_signature(self) -> dict[str, str]:
        return self.items.language.get_signature()

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return {"rapidfuzz": ["*"]}

    def _build_string_pairs(self, batch: PredictionBatch[SimplificationItem, str]) -> _StringPairs:
        from rapidfuzz.distance import Indel
        from rapidfuzz.process import cpdist

        sources = [self._source_strings[index] for index in batch.item_indices.tolist()]
        predictions = batch.get_cached(build_prediction_corpus).cased_tokens.to_strings()
        character_pair_count = sum(map(mul, map(len, sources), map(len, predictions)))
        step = len(sources) // (character_pair_count // _CHARACTER_PAIRS_PER_CALL + 1) + 1
        compute_similarities = partial(cpdist, scorer=Indel.normalized_similarity, dtype=np.float64)
        calls = [
            partial(compute_similarities, sources[start : start + step], predictions[start : start + step])
            for start in range(0, len(sources) or 1, step)
        ]
        return _StringPairs(sources, predictions, BackgroundCalls(calls))

    @cached_property
    def _source_tokens(self) -> TokenizedTexts:
        return self.items.get_cached(build_source_corpus).cased_tokens

    @cached_property
    def _source_strings(self) -> list[str]:
        return self._source_tokens.to_strings()

    @cached_property
    def _source_sentence_counts(self) -> Array:
        return count_sentences(self._source_tokens, self.items.language)

    @cached_property
    def _source_index(self) -> NgramIndex:
        """The count of each token in each source."""
        item_indices = np.arange(len(self.items.values))
        slot_indices = np.zeros_like(item_indices)
        return NgramIndex(self._source_tokens, item_indices, slot_indices, lambda counts: counts, max_order=1)
