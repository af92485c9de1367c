"""The `rare-idf` baseline: ranks phrases by their rarity and by their centrality in the document.

This is Amsterdam's system for SimpleText 2022 and 2023. The overview papers give no formula, so the weights are ours.
"""

import math
from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from simpletext_bench.baselines.phrases import Phrase, compute_word_rarity, find_content_spans, iter_subphrases
from simpletext_bench.baselines.term_selection import PhraseRankings, create_spotting_baseline

# Jargon is frequent in a collection on one subject, so rarity in the language has most of the weight.
_IDF_WEIGHT = 0.2
_CENTRALITY_WEIGHT = 0.2
_WHOLE_SPAN_BONUS = 0.2  # for a phrase that is not part of a longer span of content words


def rank_phrases(documents: list[dict[str, str]], language: str) -> PhraseRankings:
    spans_by_document = [
        {snt_id: find_content_spans(text, language) for snt_id, text in document.items()} for document in documents
    ]
    phrase_counts_by_document = [
        Counter(phrase for spans in spans_by_id.values() for span in spans for phrase in iter_subphrases(span))
        for spans_by_id in spans_by_document
    ]
    document_frequencies = Counter(
        phrase[0] for phrase_counts in phrase_counts_by_document for phrase in phrase_counts if len(phrase) == 1
    )
    rarities = {
        word: _IDF_WEIGHT * _compute_scaled_idf(frequency, len(documents))
        + (1 - _IDF_WEIGHT) * compute_word_rarity(word, language)
        for word, frequency in document_frequencies.items()
    }
    return {
        snt_id: _rank_sentence_phrases(spans, rarities, phrase_counts)
        for spans_by_id, phrase_counts in zip(spans_by_document, phrase_counts_by_document, strict=True)
        for snt_id, spans in spans_by_id.items()
    }


def _compute_scaled_idf(document_frequency: int, document_count: int) -> float:
    """Return the inverse document frequency, scaled to a maximum of 1."""
    return math.log((document_count + 1) / document_frequency) / math.log(document_count + 1)


def _rank_sentence_phrases(
    spans: list[Phrase], rarities: Mapping[str, float], phrase_counts: Counter[Phrase]
) -> list[Phrase]:
    """Return the phrases within `spans`, best first. `phrase_counts` holds their frequencies in the document."""

    def score_phrase(phrase: Phrase) -> float:
        rarity = fmean(rarities[word] for word in phrase)
        centrality = 1 - 1 / phrase_counts[phrase]
        return rarity + _CENTRALITY_WEIGHT * centrality + _WHOLE_SPAN_BONUS * (phrase in spans)

    phrases = dict.fromkeys(phrase for span in spans for phrase in iter_subphrases(span))
    return sorted(phrases, key=score_phrase, reverse=True)


RARE_IDF_BASELINE = create_spotting_baseline(
    "rare-idf", "Rare phrases that are central to their document", rank_phrases
)
