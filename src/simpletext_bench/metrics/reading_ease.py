"""Flesch reading ease, with the coefficients fitted for six languages other than English."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero, select_or_zero
from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.text.hyphenation import create_hyphenation_counter, get_hyphenation_libraries, remove_punctuation
from simpletext_bench.text.languages import Language
from simpletext_bench.text.sentences import split_sentences


class FleschFormula(NamedTuple):
    author: str
    intercept: float
    sentence_length_weight: float  # per word in a sentence
    word_length_weight: float  # per syllable in a word

    def compute_ease(self, sentence_count: Array, word_count: Array, syllable_count: Array) -> Array:
        """Return the reading ease, or 0 where `word_count` is 0."""
        ease = (
            self.intercept
            - self.sentence_length_weight * divide_or_zero(word_count, sentence_count)
            - self.word_length_weight * divide_or_zero(syllable_count, word_count)
        )
        return select_or_zero(word_count > 0, ease)


_FORMULAS = {
    "de": FleschFormula("amstad", 180, 1, 58.5),
    "es": FleschFormula("fernandez-huerta", 206.84, 1.02, 60),
    "fr": FleschFormula("kandel-moles", 207, 1.015, 73.6),
    "it": FleschFormula("franchina-vacca", 217, 1.3, 60),
    "nl": FleschFormula("douma", 206.835, 0.93, 77),
    "pt": FleschFormula("martins", 248.835, 1.015, 84.6),
}
_GERMAN_ORDINAL = re.compile(r"(?<![\d.,])(\d{1,2})\.(?=\s)")  # as in "am 3. Mai"


class ReadingEase(Metric[TextItem, str]):
    """`a - b * words / sentences - c * syllables / words`, from totals over the corpus. Higher is easier, and a corpus
    without words scores 0.

    | Language | Credited to | a | b | c |
    | --- | --- | --: | --: | --: |
    | de | Amstad | 180 | 1 | 58.5 |
    | es | Fernández Huerta | 206.84 | 1.02 | 60 |
    | fr | Kandel and Moles | 207 | 1.015 | 73.6 |
    | it | Franchina and Vacca | 217 | 1.3 | 60 |
    | nl | Douma | 206.835 | 0.93 | 77 |
    | pt | Martins and others | 248.835 | 1.015 | 84.6 |

    - A word's syllable count is its number of hyphenation points in pyphen, plus one. This undercounts, so use the
      score to compare runs, not languages.
    - The coefficients are those of public implementations, and were not checked against the original publications.
    - On single German and Spanish sentences the score equals that of textstat 0.7.13, which EASSE-DE calls. Sentence
      counts differ: textstat also splits inside `2.5` and `z. B.`, and ignores sentences of under three words.
    """

    name = "reading_ease"
    summary = "Readability of the prediction, from its sentence and word lengths"
    needs_references = False
    item_type = TextItem
    score_specs = (
        ScoreSpec(
            "reading_ease",
            "Reading ease",
            "Flesch reading ease of the predictions, by their language's formula",
            higher_is_better=True,
        ),
    )
    languages = tuple(_FORMULAS)
    usage_notes = (
        "Reading ease counts syllables by hyphenation, which undercounts: use it to compare runs, not languages.",
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        return [compute_reading_ease_statistics(batch.values, self.items.language)]

    @override
    def get_signature(self) -> dict[str, str]:
        return {"ease": _FORMULAS[self.items.language.base_code].author}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return get_hyphenation_libraries(self.items.language)


def compute_reading_ease_statistics(texts: Sequence[str], language: Language) -> SufficientStatistics:
    """Return the sentence, word and syllable counts of each of `texts`, with the formula for `language`."""
    formula = _FORMULAS[language.base_code]
    count_syllables = create_hyphenation_counter(language.base_code)
    counts = []
    for text in texts:
        words = remove_punctuation(text).lower().split()
        counts.append((_count_sentences(text, language), len(words), sum(map(count_syllables, words))))
    return SufficientStatistics(np.array(counts).reshape(-1, 3), partial(_compute_reading_ease, formula))


def _count_sentences(text: str, language: Language) -> int:
    if language.base_code == "de":
        text = _GERMAN_ORDINAL.sub(r"\1", text)
    return sum(any(map(str.isalnum, sentence)) for sentence in split_sentences(text))


def _compute_reading_ease(formula: FleschFormula, sums: Array) -> dict[str, Array]:
    return {"reading_ease": formula.compute_ease(*np.moveaxis(sums, -1, 0))}
