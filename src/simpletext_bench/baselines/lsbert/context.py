"""A complex word within its sentence."""

import re
import unicodedata
from typing import NamedTuple

from simpletext_bench.scalars import normalize_whitespace

_MAX_WORD_LENGTH = 40  # characters; this also bounds the window in a text without spaces


class WordContext(NamedTuple):
    """A sentence, split around `word`."""

    before: str
    word: str
    after: str

    def replace_word(self, replacement: str) -> str:
        """Return the sentence with `replacement` instead of `word`."""
        return self.before + replacement + self.after

    def crop_to_window(self, word_count: int) -> "WordContext":
        """Return a copy with at most `word_count` words on each side."""
        before = " ".join(self.before.split(" ")[-word_count - 1 :])[-_MAX_WORD_LENGTH * word_count :]
        after = " ".join(self.after.split(" ")[: word_count + 1])[: _MAX_WORD_LENGTH * word_count]
        return WordContext(before, self.word[:_MAX_WORD_LENGTH], after)


def locate_word(sentence: str, word: str) -> WordContext:
    """Split `sentence` at the first occurrence of `word`, preferring a whole word in the same case.

    If `sentence` does not contain `word`, the context is only a full stop.
    """
    sentence, word = (normalize_whitespace(unicodedata.normalize("NFC", text)) for text in (sentence, word))
    whole_word = rf"(?<!\w){re.escape(word)}(?!\w)"
    for pattern in (whole_word, f"(?i){whole_word}", f"(?i){re.escape(word)}"):
        if match := re.search(pattern, sentence):
            return WordContext(sentence[: match.start()], word, sentence[match.end() :])
    return WordContext("", word, ".")
