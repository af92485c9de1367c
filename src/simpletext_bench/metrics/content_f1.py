"""The F1 of content words, which gives no credit for stop words or for repeating the term."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple, override

import numpy as np

from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.items import ExplanationItem, PredictionBatch
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.text.word_frequencies import find_word_list, get_word_list_libraries, read_most_frequent_words
from simpletext_bench.text.words import split_words

_STOP_WORD_COUNT = 100
# Negations among each language's most frequent words. They are not stop words: they change a definition's meaning.
_NEGATIONS = {
    "ar": "لا لم غير ليس",
    "de": "nicht keine",
    "en": "no not",
    "es": "no ni sin nada",
    "fa": "نه نیست",
    "fr": "ne n pas non sans rien",
    "hi": "नहीं नही न ना",
    "hr": "ne nije ni bez nema",
    "it": "non senza mai",
    "ja": "ない なく",
    "ko": "안 않 없 못 아니",
    "ms": "tak tidak bukan tiada jangan",
    "nl": "niet geen",
    "pt": "não sem nada",
    "ru": "не нет ни без",
    "zh": "不 没",
}


class _PreparedReference(NamedTuple):
    content_words: set[str]
    ignored_words: set[str]  # removed from a prediction before it is compared with this reference


class ContentF1(Metric[ExplanationItem, str]):
    """The F1 between the sets of content words of the prediction and a reference. An item scores against its best
    reference, and a run's score is the mean over items.

    - Words are those of `rouge_l`, case-folded. Content words exclude the term's own words and the language's 100 most
      frequent words in wordfreq. Negations are kept.
    - A reference without content words is compared on all its words, so an identical prediction still scores 1.
    - An empty prediction scores 0.

    SimpleText 2023 scored definitions with `bleu`, `rouge_l` and `semantic`, on which trivial baselines win: a few stop
    words get a higher `rouge_l` than many real systems. This metric is therefore the primary score for definitions. To
    use `rouge_l` anyway, set `primary: {definitions: rouge_l}` under `leaderboard` in the settings.
    """

    name = "content_f1"
    summary = "Overlap of content words between the explanation and a reference"
    item_type = ExplanationItem
    score_specs = (
        ScoreSpec(
            "content_f1",
            "Content F1",
            "Mean F1 of the content words, 0 to 1, against the best reference",
            rankable=True,
            decimals=4,
        ),
    )
    implementation_notes = (
        f"Content F1 compares sets of words, excluding the term's words and the language's {_STOP_WORD_COUNT} most "
        "frequent words other than negations. SimpleText 2023 used ROUGE-L instead, which rewards stop words.",
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[ExplanationItem, str]) -> list[SufficientStatistics]:
        scores = [
            max(_compute_f1(words - ignored, expected) for expected, ignored in self._references[item_index])
            for item_index, words in zip(batch.item_indices.tolist(), map(_extract_words, batch.values), strict=True)
        ]
        return [build_mean_statistics({"content_f1": np.array(scores)})]

    @override
    def get_signature(self) -> dict[str, str]:
        return {"stop": f"wordfreq-{self.items.language.base_code}-{_STOP_WORD_COUNT}" if self._word_list else "none"}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return get_word_list_libraries(self.items.language.code)

    @cached_property
    def _word_list(self) -> Path | None:
        return find_word_list(self.items.language.code)

    @cached_property
    def _stop_words(self) -> set[str]:
        if self._word_list is None:
            return set()
        negations = _NEGATIONS.get(self.items.language.base_code, "").split()
        return set(read_most_frequent_words(self._word_list, _STOP_WORD_COUNT)).difference(negations)

    @cached_property
    def _references(self) -> list[list[_PreparedReference]]:
        return [self._prepare_references(item) for item in self.items.values]

    def _prepare_references(self, item: ExplanationItem) -> list[_PreparedReference]:
        ignored = self._stop_words | _extract_words(item.term)
        # A reference with only ignored words is compared in full, so that a perfect prediction still scores 1.
        return [
            _PreparedReference(words, set()) if words <= ignored else _PreparedReference(words - ignored, ignored)
            for words in map(_extract_words, item.references)
        ]


def _extract_words(text: str) -> set[str]:
    """Return the words of `text`, case-folded like terms and like wordfreq's lists."""
    return set(split_words(text.casefold()))


def _compute_f1(predicted: set[str], expected: set[str]) -> float:
    return 2 * len(predicted & expected) / (len(predicted) + len(expected)) if predicted else 0.0
