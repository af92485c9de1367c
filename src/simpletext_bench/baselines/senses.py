"""Word sense disambiguation for the baselines that look explanations up, and the rows of their runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import hypot, log
from typing import NamedTuple

from simpletext_bench.baselines.phrases import WORD_PATTERN, tokenize_lowercase
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.text.terms import normalize_term

_PRIOR_WEIGHT = 0.1  # of a sense's relative frequency, which is added to its cosine similarity


class TermUsage(NamedTuple):
    term: str
    explanation: str
    context: str = ""  # the sentence that the term occurred in


class SenseIndex:
    """The senses of each term. A sense is the list of the term's `usages` that have the same explanation."""

    def __init__(self, usages: Iterable[TermUsage]) -> None:
        self._senses_by_term: defaultdict[str, defaultdict[str, list[TermUsage]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._document_frequencies: Counter[str] = Counter()
        self._usage_count = 0
        self._sense_vectors: dict[TermUsage, dict[str, float]] = {}  # a cache, keyed by the sense's first usage
        for usage in usages:
            self._senses_by_term[normalize_term(usage.term)][normalize_term(usage.explanation)].append(usage)
            self._document_frequencies.update(set(_tokenize_usage(usage)))
            self._usage_count += 1

    @property
    def terms(self) -> list[str]:
        """The normalised terms."""
        return list(self._senses_by_term)

    def find_explanation(self, term: str, sentence: str) -> str | None:
        """Return the explanation of `term` whose usages are most similar to `sentence`, or None if it has none."""
        senses = list(self._senses_by_term.get(normalize_term(term), {}).values())
        if len(senses) < 2:
            return senses[0][0].explanation if senses else None
        sentence_vector = self._compute_tfidf_vector(tokenize_lowercase(sentence))
        term_usage_count = sum(map(len, senses))

        def score_sense(sense: list[TermUsage]) -> float:
            sense_vector = self._get_sense_vector(sense)
            cosine = sum(weight * sense_vector.get(word, 0) for word, weight in sentence_vector.items())
            return cosine + _PRIOR_WEIGHT * len(sense) / term_usage_count

        return max(senses, key=score_sense)[0].explanation

    def _get_sense_vector(self, sense: list[TermUsage]) -> dict[str, float]:
        if sense[0] not in self._sense_vectors:
            words = (word for usage in sense for word in _tokenize_usage(usage))
            self._sense_vectors[sense[0]] = self._compute_tfidf_vector(words)
        return self._sense_vectors[sense[0]]

    def _compute_tfidf_vector(self, words: Iterable[str]) -> dict[str, float]:
        """Return the TF-IDF weights of `words`, normalised to unit length."""
        weights = {
            word: (1 + log(count)) * log((self._usage_count + 2) / (self._document_frequencies[word] + 1))
            for word, count in Counter(words).items()
        }
        norm = hypot(*weights.values())
        return {word: weight / norm for word, weight in weights.items()}


def iter_term_usages(train: Collection | None) -> Iterator[TermUsage]:
    """Yield a usage for each reference of `train` that has a definition."""
    if train:
        sentences = train.source_texts
        for row in train.records["reference"].to_rows():
            if definition := row["definition"].strip():
                yield TermUsage(row["term"], definition, sentences.get(row.get("snt_id", ""), ""))


def build_explanation_rows(source: Row, explained_terms: Iterable[tuple[str, str | None]]) -> list[Row]:
    """Return a run row per (term, explanation). A missing explanation becomes the term, to keep the run valid."""
    return [
        {"snt_id": source["snt_id"], "term": term, "definition": explanation or term}
        for term, explanation in explained_terms
    ]


def select_longest_word(sentence: str) -> list[str]:
    """Return the fallback term for a `sentence` without known terms, in a list that is empty if it has no words."""
    return sorted(WORD_PATTERN.findall(sentence), key=len)[-1:]


def _tokenize_usage(usage: TermUsage) -> list[str]:
    return tokenize_lowercase(f"{usage.explanation} {usage.context}")
