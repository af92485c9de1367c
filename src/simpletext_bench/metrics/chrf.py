"""Corpus chrF and chrF++, with sacrebleu's defaults."""

import string
from collections.abc import Sequence
from functools import cached_property
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, compute_f_score, divide_or_zero
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.reference_pairs import NgramCounts, ReferenceNgrams, ReferencePairs
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.options import Option
from simpletext_bench.text.tokenization import TokenizedTexts

_CHARACTER_ORDER = 6
_BETA = 2  # the weight of recall relative to precision


class Chrf(Metric[TextItem, str]):
    """Equals sacrebleu's corpus chrF with its defaults. Precision and recall of character n-grams, without white space,
    are each averaged over n = 1 to 6, and combined into an F-score with β = 2. Each item contributes the counts of the
    reference against which it scores best.

    - `chrf.word_order=2` adds word unigrams and bigrams, which gives chrF++.
    - It uses no tokeniser, so `--tokenize` has no effect. It is case-sensitive unless `--lowercase` is given.
    - It favours recall, so copying the source scores nearly as well as a good simplification, and it cannot rank.
    """

    name = "chrf"
    summary = "Character n-gram overlap between the prediction and a reference"
    item_type = TextItem
    score_specs = (ScoreSpec("chrf", "chrF", "Corpus chrF, 0 to 100, as sacrebleu computes it", higher_is_better=True),)
    options = (Option("word_order", 0, "The length of the longest word n-grams; 2 for chrF++.", minimum=0, maximum=6),)

    @override
    def get_signature(self) -> dict[str, str]:
        case = "lower" if self.items.language.lowercase else "mixed"
        return {"chrf": f"corpus-nc{_CHARACTER_ORDER}-nw{self.option_values['word_order']}-{case}"}

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        pairs = batch.get_cached(ReferencePairs.from_batch)
        counts_by_unit = [
            ngrams.count_ngrams(predictions, pairs)
            for ngrams, predictions in zip(self._reference_ngrams, self._tokenize_texts(batch.values), strict=True)
        ]
        counts = NgramCounts(*np.concatenate(counts_by_unit, axis=-1))
        # As in sacrebleu, a prediction's n-grams do not count if the reference is too short to have any.
        matrix = np.hstack([counts.prediction * (counts.reference > 0), counts.reference, counts.matches])
        return [SufficientStatistics(matrix[pairs.find_best_pairs(_compute_chrf(matrix)["chrf"])], _compute_chrf)]

    @cached_property
    def _reference_ngrams(self) -> list[ReferenceNgrams]:
        references = self._tokenize_texts([text for item in self.items.values for text in item.references])
        return list(map(ReferenceNgrams, references, [_CHARACTER_ORDER, self.option_values["word_order"]]))

    def _tokenize_texts(self, texts: Sequence[str]) -> list[TokenizedTexts]:
        """Return the characters of `texts`, followed by their words if `word_order` is positive."""
        if self.items.language.lowercase:
            texts = list(map(str.lower, texts))
        words = [TokenizedTexts.from_token_lists(map(_split_words, texts))] if self.option_values["word_order"] else []
        return [_tokenize_characters(texts), *words]


def _tokenize_characters(texts: Sequence[str]) -> TokenizedTexts:
    """Return each character of `texts` as a token, except for white space."""
    unspaced_texts = ["".join(text.split()) for text in texts]
    code_points = np.frombuffer("".join(unspaced_texts).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    is_used = np.bincount(code_points) > 0
    vocabulary = list(map(chr, np.flatnonzero(is_used).tolist()))
    ids = (is_used.cumsum(dtype=np.int32) - 1)[code_points]
    return TokenizedTexts(vocabulary, ids, np.fromiter(map(len, unspaced_texts), dtype=np.intp))


def _split_words(text: str) -> list[str]:
    """Split `text` at white space, and detach one punctuation mark from each word: its last, or else its first."""
    words: list[str] = []
    for word in text.split():
        if len(word) > 1 and word[-1] in string.punctuation:
            words += word[:-1], word[-1]
        elif len(word) > 1 and word[0] in string.punctuation:
            words += word[0], word[1:]
        else:
            words.append(word)
    return words


def _compute_chrf(sums: Array) -> dict[str, Array]:
    prediction_counts, reference_counts, match_counts = np.split(sums, 3, axis=-1)
    order_count = ((prediction_counts > 0) & (reference_counts > 0)).sum(axis=-1)
    # `cumsum` adds in sacrebleu's order, so that rounding selects the same reference among equally good ones.
    precision, recall = (
        divide_or_zero(divide_or_zero(match_counts, counts).cumsum(axis=-1)[..., -1], order_count)
        for counts in (prediction_counts, reference_counts)
    )
    return {"chrf": 100 * compute_f_score(precision, recall, _BETA)}
