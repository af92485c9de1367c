"""The rarity of a text's words, by their rank in wordfreq's lists."""

from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import format_value
from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.corpora import (
    get_lowercased_predictions,
)
from simpletext_bench.metrics.items import AlignedSentence, PredictionBatch, TextItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.text.languages import Language
from simpletext_bench.text.tokenization import TokenizedTexts
from simpletext_bench.text.word_frequencies import (
    MAX_RANKED_WORDS,
    find_word_list,
    get_word_list_libraries,
    load_word_ranks,
)

_MIN_RANK = 100  # more frequent words are ignored


class LexicalComplexity(Metric[TextItem, str]):
    """The mean over items of the third quartile of `ln(1 + rank)`, over the lower-cased tokens whose frequency rank in
    wordfreq 3.1.1 is 100 to 49,999. A text without such a token scores `ln(50001)`. Lower is simpler.

    - It is not comparable with EASSE's score of this name, which takes its frequency ranks from another word list.
    - In the report's sentence-level table, deleted sentences (no letter or digit) are excluded from the mean.
    - It is omitted if wordfreq has no list for the language, or if the tokens are not that list's words: for Chinese,
      Khmer, Lao, Myanmar and Thai, and for Japanese and Korean unless the tokeniser is `ja-mecab` or `ko-mecab`.

    It ignores meaning, and a constant text of common words scores best, so it cannot be the primary score.
    """

    name = "lexical_complexity"
    summary = "Rarity of the prediction's words, in the languages that wordfreq covers"
    needs_references = False
    is_language_dependent = True
    item_type = TextItem
    score_specs = (
        ScoreSpec(
            "lexical_complexity",
            "Lexical complexity",
            "Third quartile of the words' log frequency rank, from wordfreq; not comparable with EASSE's",
            lower_is_better=True,
        ),
    )
    implementation_notes = ("Lexical complexity takes its word frequency ranks from wordfreq.",)

    @classmethod
    @override
    def supports_language(cls, language: Language) -> bool:
        """Return whether the tokens are the units of wordfreq's list. For Korean, those are MeCab's morphemes."""
        return language.has_word_tokens and (language.base_code != "ko" or language.tokenizer == "ko-mecab")

    @cached_property
    def _word_list(self) -> Path | None:
        return find_word_list(self.items.language.code)

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        if self._word_list is None:
            return []
        quartiles = _compute_third_quartiles(
            batch.get_cached(get_lowercased_predictions), load_word_ranks(self._word_list)
        )
        statistics = build_mean_statistics({"lexical_complexity": quartiles})
        # A deleted sentence has no words, even if punctuation remains, so exclude it from both the sum and the count.
        is_deleted = [
            isinstance(item, AlignedSentence) and not any(map(str.isalnum, text))
            for item, text in batch.pair_with_items()
        ]
        statistics.matrix[is_deleted] = 0
        return [statistics] if statistics.matrix.any() or not len(quartiles) else []

    @override
    def get_supported_score_specs(self) -> tuple[ScoreSpec, ...]:
        return self.score_specs if self._word_list else ()

    @override
    def get_signature(self) -> dict[str, str]:
        ranks = f"wordfreq-{self.items.language.code}" if self._word_list else "none"
        return self.items.language.get_signature() | {"ranks": ranks}

    @override
    def get_warnings(self, batch: PredictionBatch[TextItem, str]) -> list[str]:
        if self._word_list:
            return []
        return [f"Skipped lexical_complexity: wordfreq has no list for {format_value(self.items.language.code)}."]

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return get_word_list_libraries(self.items.language.code)


def _compute_third_quartiles(lowercased_tokens: TokenizedTexts, ranks_by_word: dict[str, int]) -> Array:
    """Return each text's third quartile of ln(1 + rank), interpolated linearly as by `np.quantile`."""
    word_ranks = np.fromiter(map(ranks_by_word.get, lowercased_tokens.vocabulary, repeat(-1)), dtype=np.int32)
    token_ranks = word_ranks.take(lowercased_tokens.ids)
    ranked_indices = np.flatnonzero(token_ranks >= _MIN_RANK)
    text_indices = lowercased_tokens.text_indices.take(ranked_indices)
    # Sort by text and then by rank, with both packed into one integer.
    sorted_keys = np.sort(text_indices * MAX_RANKED_WORDS + token_ranks.take(ranked_indices))
    ranked_counts = np.bincount(text_indices, minlength=len(lowercased_tokens.lengths))
    start_offsets = np.cumsum(ranked_counts) - ranked_counts
    positions = (start_offsets + 0.75 * (ranked_counts - 1))[ranked_counts > 0]
    neighbor_indices = np.array([np.floor(positions), np.ceil(positions)], dtype=np.intp)
    lower, upper = np.log1p(sorted_keys[neighbor_indices] % MAX_RANKED_WORDS)
    quartiles = np.full(len(ranked_counts), np.log1p(MAX_RANKED_WORDS))
    quartiles[ranked_counts > 0] = lower + (positions % 1) * (upper - lower)
    return quartiles
