"""The Flesch-Kincaid grade level, as EASSE computes it."""

from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.corpora import (
    get_lowercased_predictions,
)
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.text.languages import Language
from simpletext_bench.text.sentences import count_sentences
from simpletext_bench.text.syllables import count_syllables
from simpletext_bench.text.tokenization import TokenizedTexts


class Fkgl(Metric[TextItem, str]):
    """`max(0, 0.39 * words / sentences + 11.8 * syllables / words - 15.59)`, from totals over the lower-cased corpus.
    Lower is easier. It equals EASSE's: every token is a word, punctuation included, and syllables follow EASSE's
    English rules. textstat and similar tools differ, because they ignore punctuation and split sentences differently;
    `readability` gives textstat's value.

    A sentence ends at each token `.`, `?` or `!`, or at the equivalent mark of another script, and includes one
    following closing quote or bracket. These are the counts of NLTK's Punkt sentence splitter on 13a tokens; older NLTK
    releases do not treat curly quotes as closing marks.

    FKGL ignores meaning and depends on punctuation, so it cannot be the primary score: read it together with `splits`.
    Two kinds of prediction distort it. They are scored as they are, with a warning unless the sources have the same
    form:

    - Headings and bullets without a full stop merge into one sentence, which raises FKGL.
    - A full stop inside a sentence, as in "Dr." or "et al.", ends a sentence, which lowers FKGL. The warning needs more
      than 5 added full stops per 100 sentences of a sample.
    """

    name = "fkgl"
    summary = "Reading difficulty of the prediction, from its sentence and word lengths"
    needs_references = False
    is_language_dependent = True
    item_type = TextItem
    score_specs = (ScoreSpec("fkgl", "FKGL", "Flesch-Kincaid grade level of the predictions", lower_is_better=True),)
    languages = ("en",)
    usage_notes = ("FKGL depends on punctuation: read it together with the sentence splits.",)

    @classmethod
    @override
    def supports_language(cls, language: Language) -> bool:
        return super().supports_language(language) and language.has_word_tokens

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        return [compute_fkgl_statistics(batch.get_cached(get_lowercased_predictions), self.items.language)]

    @override
    def get_signature(self) -> dict[str, str]:
        return self.items.language.get_signature()


def compute_fkgl_statistics(lowercased_tokens: TokenizedTexts, language: Language) -> SufficientStatistics:
    """Return the sentence, word and syllable counts of each text, with the FKGL formula."""
    token_syllables = count_syllables(lowercased_tokens.vocabulary).take(lowercased_tokens.ids)
    syllable_counts = lowercased_tokens.sum_by_text(token_syllables)
    matrix = np.column_stack([count_sentences(lowercased_tokens, language), lowercased_tokens.lengths, syllable_counts])
    return SufficientStatistics(matrix, _compute_fkgl)


def compute_flesch_kincaid_grade(sentence_count: Array, word_count: Array, syllable_count: Array) -> Array:
    """Return the grade level, which may be negative."""
    sentence_length, word_length = (
        divide_or_zero(word_count, sentence_count),
        divide_or_zero(syllable_count, word_count),
    )
    grade: Array = 0.39 * sentence_length + 11.8 * word_length - 15.59
    return grade


def _compute_fkgl(sums: Array) -> dict[str, Array]:
    return {"fkgl": np.maximum(0, compute_flesch_kincaid_grade(*np.moveaxis(sums, -1, 0)))}
