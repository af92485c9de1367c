"""The counts from which textstat 0.7.13 computes its readability formulas."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.text.english_lexicon import EnglishLexicon
from simpletext_bench.text.hyphenation import create_hyphenation_counter, remove_punctuation
from simpletext_bench.text.languages import Language
from simpletext_bench.text.tokenization import TokenizedTexts

# Matches an end mark and the next three words, if no end mark separates them. The possessive quantifiers never
# backtrack, so the time is linear in the text's length.
_SENTENCE_START = re.compile(r"[.!?](?:[^\w.!?]*+\w[^\s.!?]*+\s){2}[^\w.!?]*+\w")
_MIN_LONG_WORD_LENGTH = 7
_MIN_POLYSYLLABLE_COUNT = 3


class ReadabilityCounts:
    """Counts of shape `[text]`. Each distinct token is analysed once, and word lists are loaded on first use.

    A token is a sequence of characters between white space. Its word is the token without punctuation, if any remains.
    """

    def __init__(self, texts: Sequence[str], language: Language) -> None:
        self._texts, self._language = texts, language
        self._tokens = TokenizedTexts.from_token_lists(map(str.split, texts))
        words = [remove_punctuation(token) for token in self._tokens.vocabulary]
        self._is_word = np.array(list(map(bool, words)), dtype=bool)
        self._words = [word.lower() for word in words if word]
        self._word_lengths = np.array([len(word) - word.count("'") for word in words if word])

    @property
    def token_count(self) -> Array:
        return self._tokens.lengths

    @cached_property
    def character_count(self) -> Array:
        """All characters except white space."""
        return self._sum_token_values(np.array(list(map(len, self._tokens.vocabulary))))

    @cached_property
    def word_count(self) -> Array:
        return self._sum_token_values(self._is_word)

    @cached_property
    def sentence_count(self) -> Array:
        """The sentences of three or more words. It is at least 1, unless the text is the empty string."""
        return np.array([max(len(_SENTENCE_START.findall(f".{text}")), 1) if text else 0 for text in self._texts])

    @cached_property
    def letter_count(self) -> Array:
        """Word characters, which include digits and underscores."""
        return self._sum_word_values(self._word_lengths)

    @cached_property
    def long_word_count(self) -> Array:
        return self._sum_word_values(self._word_lengths >= _MIN_LONG_WORD_LENGTH)

    @cached_property
    def syllable_count(self) -> Array:
        return self._sum_word_values(self._word_syllables)

    @cached_property
    def monosyllable_count(self) -> Array:
        return self._sum_word_values(self._word_syllables == 1)

    @cached_property
    def polysyllable_count(self) -> Array:
        return self._sum_word_values(self._word_syllables >= _MIN_POLYSYLLABLE_COUNT)

    @cached_property
    def hard_word_count(self) -> Array:
        """The words that are not among the easy English words."""
        return self._sum_word_values(self._is_hard_word)

    @cached_property
    def hard_polysyllable_count(self) -> Array:
        # textstat removes punctuation again after lower-casing here, which deletes the combining dot of "İ".lower().
        word_syllables = self._count_word_syllables(map(remove_punctuation, self._words))
        return self._sum_word_values(self._is_hard_word & (word_syllables >= _MIN_POLYSYLLABLE_COUNT))

    @cached_property
    def _word_syllables(self) -> Array:
        return self._count_word_syllables(self._words)

    @cached_property
    def _is_hard_word(self) -> Array:
        return np.array(list(map(EnglishLexicon().is_hard_word, self._words)), dtype=bool)

    @cached_property
    def _syllable_counter(self) -> Callable[[str], int]:
        base_code = self._language.base_code
        return cache(EnglishLexicon().count_syllables) if base_code == "en" else create_hyphenation_counter(base_code)

    def _count_word_syllables(self, words: Iterable[str]) -> Array:
        return np.array(list(map(self._syllable_counter, words)))

    def _sum_word_values(self, word_values: Array) -> Array:
        token_values = np.zeros(len(self._is_word))
        token_values[self._is_word] = word_values
        return self._sum_token_values(token_values)

    def _sum_token_values(self, token_values: Array) -> Array:
        """Return the sum over each text of `token_values`, which has one value for each token of the vocabulary."""
        return self._tokens.sum_by_text(token_values[self._tokens.ids])
