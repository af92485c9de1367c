"""The F-measures of ROUGE-1, ROUGE-2 and ROUGE-Lsum."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import override

import numpy as np

from simpletext_bench.arrays import divide_or_zero
from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.reference_pairs import ReferenceNgrams, ReferencePairs
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option
from simpletext_bench.text.sentences import split_at_terminators
from simpletext_bench.text.stemming import STEMMER_LIBRARIES, stem_word
from simpletext_bench.text.summary_lcs import Sentences, count_summary_lcs_hits
from simpletext_bench.text.tokenization import TokenizedTexts
from simpletext_bench.text.words import split_words


class Rouge(Metric[TextItem, str]):
    """Each score is `2 * hits / (prediction length + reference length)`, with the lengths in words, or in bigrams for
    `rouge_2`. Each takes its own best reference, and a run's score is the mean over items. An empty prediction scores
    0, and so does a single word on `rouge_2`.

    - `rouge_1` and `rouge_2`: the hits are the n-grams that both texts have, each with the smaller of its two counts.
    - `rouge_lsum`: the hits are the reference words that are in their sentence's longest common subsequence with any
      sentence of the prediction. A word counts at most as often as the prediction contains it.

    Words are those of `rouge_l`. On ASCII text and the same sentences, the scores equal rouge-score's F-measures; that
    library drops other letters, so that `naïve` is two words there. Copying the source scores nearly as well as a good
    simplification, so none of the scores can rank.

    To compare with a paper, check these points:

    - `rouge.stem=true` is rouge-score's `use_stemmer`, which BioLaySumm sets. Words of four or more characters get
      NLTK's Porter stem, which differs from the algorithm of 1980 on some words. Its rules are English, whatever the
      language of the texts.
    - A sentence ends at `.`, `?` or `!`, with any closing quotes and brackets, before white space, and at the marks of
      other scripts, such as `。`. That approximates rouge-score's `split_summaries`, which uses Punkt; Punkt does not
      split after the abbreviations that it knows. By default that library splits only at line breaks, so its
      ROUGE-Lsum of one-line texts is plain ROUGE-L, which is much lower.
    - ROUGE-Lsum changes if prediction and reference swap roles. BioLaySumm's scripts swap them, and this does not.
    - Hugging Face's `evaluate` reports a resampled mean, which varies from call to call.
    """

    name = "rouge"
    summary = "Word, bigram and sentence-wise subsequence overlap between the prediction and a reference"
    item_type = TextItem
    score_specs = tuple(
        ScoreSpec(
            key, title, f"Mean {title} F-measure, 0 to 1, against the best reference", higher_is_better=True, decimals=4
        )
        for key, title in {"rouge_1": "ROUGE-1", "rouge_2": "ROUGE-2", "rouge_lsum": "ROUGE-Lsum"}.items()
    )
    options = (Option("stem", False, "Compare Porter stems, as rouge-score does with `use_stemmer`. For English."),)
    implementation_notes = (
        "ROUGE-1, ROUGE-2 and ROUGE-Lsum keep non-ASCII letters. ROUGE-Lsum splits sentences at their final "
        "punctuation, and not at line breaks.",
    )

    @override
    def get_signature(self) -> dict[str, str]:
        # `rouge_l` has the key "rouge".
        return {"rouge_n_lsum": f"f-{'porter' if self.option_values['stem'] else 'unstemmed'}-unicode"}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return STEMMER_LIBRARIES if self.option_values["stem"] else {}

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        pairs = batch.get_cached(ReferencePairs.from_batch)
        predictions = list(map(self._tokenize_sentences, batch.values))
        counts = self._reference_ngrams.count_ngrams(_join_sentences(predictions), pairs)
        lcs_hits = [
            count_summary_lcs_hits(predictions[prediction_index], self._references[reference_index])
            for prediction_index, reference_index in zip(pairs.prediction_indices, pairs.reference_indices, strict=True)
        ]
        lengths = counts.prediction + counts.reference
        f_measures = divide_or_zero(2 * np.vstack([counts.matches.T, lcs_hits]), np.vstack([lengths.T, lengths[:, 0]]))
        best_scores = {
            spec.key: scores[pairs.find_best_pairs(scores)]
            for spec, scores in zip(self.score_specs, f_measures, strict=True)
        }
        return [build_mean_statistics(best_scores)]

    @cached_property
    def _references(self) -> list[Sentences]:
        return [self._tokenize_sentences(text) for item in self.items.values for text in item.references]

    @cached_property
    def _reference_ngrams(self) -> ReferenceNgrams:
        return ReferenceNgrams(_join_sentences(self._references), max_order=2)

    def _tokenize_sentences(self, text: str) -> Sentences:
        sentences = [words for words in map(split_words, split_at_terminators(text)) if words]
        return [list(map(stem_word, words)) for words in sentences] if self.option_values["stem"] else sentences


def _join_sentences(texts: Iterable[Sentences]) -> TokenizedTexts:
    return TokenizedTexts.from_token_lists(list(chain.from_iterable(sentences)) for sentences in texts)
