"""Tokenises texts into arrays of token ids.

The default tokeniser is that of mteval-v13a, on which BLEU and SARI are defined. It is reimplemented so that its rules
make one pass over many texts: those for markup here, and those for punctuation in `token_boundaries`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, count, pairwise

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.text.languages import DEFAULT_TOKENIZER, Language
from simpletext_bench.text.token_boundaries import encode_text, find_token_offsets, pad_punctuation
from simpletext_bench.text.token_cache import TokenCache

# Applied in order, so "&amp;lt;" becomes "<".
_MARKUP_REPLACEMENTS = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_CHARACTERS_PER_BATCH = 200_000  # few enough to fit in the CPU cache
_MIN_CHARACTERS_TO_CACHE = 15_000  # in less text, too few tokens repeat
_CHARACTERS_PER_CACHE_SLOT = 24


def apply_13a_rules(texts: Iterable[str]) -> Iterator[str]:
    """Yield each of `texts` with white space between its tokens."""
    return chain.from_iterable(map(pad_punctuation, _split_into_batches(map(_strip_markup, texts))))


def is_13a_case_sensitive(text: str) -> bool:
    """Return whether lower-casing `text` before and after tokenising may differ, as for "&AMP;" or a final sigma."""
    may_contain_markup = "&" in text or ("<" in text and ">" in text)
    return "Σ" in text or (may_contain_markup and _strip_markup(text.lower()) != _strip_markup(text).lower())


def _strip_markup(text: str) -> str:
    text = text.rstrip()  # as sacrebleu does, so that a trailing "-\n" keeps its hyphen
    if "&" in text or "<" in text or "\n" in text:  # searching for one character is many times faster
        for markup, replacement in _MARKUP_REPLACEMENTS.items():
            text = text.replace(markup, replacement)
    return text.replace("\n", " ")


@dataclass(frozen=True)
class TokenizedTexts:
    """The tokens of several texts, concatenated into one array.

    Attributes:
        vocabulary: The string of each token id.
        ids: The id of each token.
        lengths: The token count of each text.
    """

    vocabulary: list[str]
    ids: Array
    lengths: Array

    @classmethod
    def from_token_lists(cls, texts: Iterable[list[str]]) -> "TokenizedTexts":
        lengths: list[int] = []

        def record_length(words: list[str]) -> list[str]:
            lengths.append(len(words))
            return words

        words, ids = _factorize(chain.from_iterable(map(record_length, texts)))
        return cls(words, ids, np.array(lengths, dtype=np.intp))

    @property
    def end_offsets(self) -> Array:
        """The exclusive end of each text in `ids`."""
        return self.lengths.cumsum()

    @property
    def text_indices(self) -> Array:
        """The index of the text that each token belongs to."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def __add__(self, other: "TokenizedTexts") -> "TokenizedTexts":
        """Concatenate the texts of `self` and `other`, merging their vocabularies."""
        words, new_ids = _factorize(self.vocabulary + other.vocabulary)
        ids = np.concatenate([self.ids, new_ids[len(self.vocabulary) :].take(other.ids)])
        return TokenizedTexts(words, ids, np.concatenate([self.lengths, other.lengths]))

    def select(self, text_indices: Array) -> "TokenizedTexts":
        lengths = self.lengths[text_indices]
        token_indices = (self.end_offsets[text_indices] - lengths.cumsum()).repeat(lengths)
        token_indices += np.arange(len(token_indices))
        return TokenizedTexts(self.vocabulary, self.ids.take(token_indices), lengths)

    def lower(self) -> "TokenizedTexts":
        words, new_ids = _factorize(map(str.lower, self.vocabulary))
        return TokenizedTexts(words, new_ids.take(self.ids), self.lengths)

    def with_empty_tokens(self) -> "TokenizedTexts":
        """Return a copy in which each empty text has the single token "", as from `text.split(" ")`."""
        ids = np.insert(self.ids, self.end_offsets[self.lengths == 0], len(self.vocabulary))
        return TokenizedTexts([*self.vocabulary, ""], ids, np.maximum(1, self.lengths))

    def sum_by_text(self, token_values: Array) -> Array:
        sums = np.zeros(len(self.lengths))
        has_tokens = self.lengths > 0  # reduceat cannot sum an empty range
        sums[has_tokens] = np.add.reduceat(token_values, (self.end_offsets - self.lengths)[has_tokens], dtype=float)
        return sums

    def to_strings(self) -> list[str]:
        tokens = np.array(self.vocabulary, dtype=object).take(self.ids).tolist()
        return [" ".join(tokens[start:end]) for start, end in pairwise([0, *self.end_offsets.tolist()])]


class Corpus:
    """Texts that are tokenised lazily. Token ids are not comparable between corpora."""

    def __init__(self, texts: Sequence[str], language: Language) -> None:
        self._texts, self._language = texts, language

    @cached_property
    def cased_tokens(self) -> TokenizedTexts:
        """The tokens in their original case, unless `Language.lowercase` is set."""
        texts = list(map(str.lower, self._texts)) if self._language.lowercase else self._texts
        return tokenize_texts(texts, self._language)

    @cached_property
    def lowercased_tokens(self) -> TokenizedTexts:
        """The tokens of the lower-cased texts."""
        if self._language.lowercase:
            return self.cased_tokens
        if self._language.tokenizer == DEFAULT_TOKENIZER and not any(map(is_13a_case_sensitive, self._texts)):
            return self.cased_tokens.lower()  # equivalent, and much faster than tokenising again
        return tokenize_texts(list(map(str.lower, self._texts)), self._language)


def tokenize_texts(texts: Sequence[str], language: Language) -> TokenizedTexts:
    """Tokenise `texts` with the tokeniser of `language`. Duplicate texts are tokenised only once."""
    distinct_texts, text_indices = _factorize(texts)
    if language.tokenizer == DEFAULT_TOKENIZER:
        tokens = _tokenize_13a(distinct_texts)
    else:
        tokens = TokenizedTexts.from_token_lists(map(str.split, map(language.apply_tokenizer, distinct_texts)))
    return tokens if len(distinct_texts) == len(texts) else tokens.select(text_indices)


def _tokenize_13a(texts: list[str]) -> TokenizedTexts:
    character_count = sum(map(len, texts))
    if character_count < _MIN_CHARACTERS_TO_CACHE:
        return TokenizedTexts.from_token_lists(map(str.split, apply_13a_rules(texts)))
    ids_by_word = _create_id_table()
    cache = TokenCache(ids_by_word, capacity=character_count // _CHARACTERS_PER_CACHE_SLOT)
    ids, lengths = [], []
    for batch in _split_into_batches(map(_strip_markup, texts)):
        encoded_texts = list(map(encode_text, batch))
        data = b" ".join(encoded_texts)
        starts, ends = find_token_offsets(data)
        ids.append(cache.look_up_ids(data, starts, ends))
        lengths.append(np.diff(starts.searchsorted([0, *accumulate(len(text) + 1 for text in encoded_texts)])))
    return TokenizedTexts(list(ids_by_word), np.concatenate(ids), np.concatenate(lengths))


def _split_into_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Yield lists of consecutive `texts`, each with about `_CHARACTERS_PER_BATCH` characters."""
    batch: list[str] = []
    character_count = 0
    for text in texts:
        if character_count >= _CHARACTERS_PER_BATCH:
            yield batch
            batch, character_count = [], 0
        batch.append(text)
        character_count += len(text)
    yield batch


def _factorize(strings: Iterable[str]) -> tuple[list[str], Array]:
    """Return the distinct `strings` in order of first occurrence, and the index of each string in that list."""
    indices_by_string = _create_id_table()
    indices = np.fromiter(map(indices_by_string.__getitem__, strings), dtype=np.int32)
    return list(indices_by_string), indices


def _create_id_table() -> defaultdict[str, int]:
    """Return an empty mapping that assigns consecutive ids to missing keys."""
    return defaultdict(count().__next__)
