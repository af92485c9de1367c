"""Extracts the candidate terms of a sentence, and measures how rare a word is in its language."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.text.languages import Language
from simpletext_bench.text.word_frequencies import find_word_list, load_word_ranks

type Phrase = tuple[str, ...]  # lower-case words

MAX_PHRASE_WORDS = 3
NO_WORDS_MESSAGE = "The sources contain no words. The field `source_snt` must hold sentences."
WORD_PATTERN = re.compile(r"\w{1,200}(?:[-'’]\w{1,200}){0,12}")  # Bounded, because a run limits the length of a term.
_TOKEN = re.compile(rf"{WORD_PATTERN.pattern}|\S")
_STOP_WORD_COUNT = 100  # Nearly all of a language's 100 most frequent words are function words.
_UNLISTED_WORD_RANK = 200_000


def tokenize_lowercase(text: str) -> list[str]:
    """Return the words of `text` in lower case."""
    return WORD_PATTERN.findall(text.lower())


def find_content_spans(text: str, language: str) -> list[Phrase]:
    """Return the maximal sequences of words in `text` between punctuation, numbers and stop words."""
    spans: list[list[str]] = [[]]
    for token in _TOKEN.findall(text.lower()):
        if len(token) > 1 and any(map(str.isalpha, token)) and token not in get_stop_words(language):
            spans[-1].append(token)
        else:
            spans.append([])
    return [tuple(span) for span in spans if span]


def iter_subphrases(span: Phrase) -> Iterator[Phrase]:
    """Yield the n-grams of `span` with up to `MAX_PHRASE_WORDS` words, shortest first."""
    for length in range(1, MAX_PHRASE_WORDS + 1):
        yield from (span[start : start + length] for start in range(len(span) - length + 1))


def compute_word_rarity(word: str, language: str) -> float:
    """Return the log frequency rank of `word`, scaled from 0 for the most frequent word to 1 for an unlisted one."""
    return math.log1p(_get_word_ranks(language).get(word, _UNLISTED_WORD_RANK)) / math.log1p(_UNLISTED_WORD_RANK)


def group_sentences_by_document(collection: Collection) -> list[dict[str, str]]:
    """Return each document's sentences by `snt_id`. A sentence without a `doc_id` forms its own document."""
    document_keys = {row["snt_id"]: ("doc", row["doc_id"]) for row in collection.sources if "doc_id" in row}
    documents: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for snt_id, text in collection.source_texts.items():
        documents[document_keys.get(snt_id, ("snt", snt_id))][snt_id] = text
    return list(documents.values())


@cache
def get_stop_words(language: str) -> frozenset[str]:
    """Return the most frequent words of `language`, and for English also scikit-learn's stop words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    frequent_words = frozenset(word for word, rank in _get_word_ranks(language).items() if rank < _STOP_WORD_COUNT)
    return frequent_words.union(ENGLISH_STOP_WORDS) if Language(language).base_code == "en" else frequent_words


@cache
def _get_word_ranks(language: str) -> dict[str, int]:
    word_list = find_word_list(language)
    return load_word_ranks(word_list) if word_list else {}
