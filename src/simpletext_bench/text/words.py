"""Splits text in any script into words, and measures word overlap.

Combining marks belong to their word. In scripts without spaces, each character is a word.
"""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cache
from itertools import chain

# For use inside a regex character class.
UNSPACED_SCRIPT_RANGES = (
    "\u0e00-\u0fff"  # Thai, Lao and Tibetan
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar and Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"  # kana, and the signs that repeat a character
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)
_ASCII_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_SEPARATORS_TO_SPACES = bytes.maketrans(_ASCII_SEPARATORS, b" " * len(_ASCII_SEPARATORS))
_FIRST_COMBINING_MARK = 0x300
_BLOCKS_WITH_MARKS = [
    range(_FIRST_COMBINING_MARK, 0x3100),
    range(0xA600, 0xAC00),
    range(0xFB00, 0xFE30),
    range(0x11000, 0x12000),
]
_STEM_LENGTH = 5  # in characters; shorter words do not count as content words


def split_words(text: str) -> list[str]:
    """Return the lower-cased words of `text`, in order. Punctuation and underscores are separators."""
    # Translating bytes is many times faster than the regex, which is applied only to non-ASCII pieces.
    encoded = unicodedata.normalize("NFC", text.lower()).encode(errors="replace")
    pieces = encoded.translate(_SEPARATORS_TO_SPACES).decode().split()
    if text.isascii():
        return pieces
    words = []
    words_by_piece: dict[str, list[str]] = {}  # a long text repeats its pieces
    for piece in pieces:
        if piece.isascii():
            words.append(piece)
        else:
            if piece not in words_by_piece:
                words_by_piece[piece] = _compile_word_pattern().findall(piece)
            words += words_by_piece[piece]
    return words


@cache
def get_combining_marks() -> str:
    """Return the combining marks for use inside a regex character class: `re` has no class that includes them."""
    characters = map(chr, chain(*_BLOCKS_WITH_MARKS))
    return "".join(character for character in characters if unicodedata.category(character)[0] == "M")


def extract_content_stems(text: str) -> list[str]:
    """Approximate the stems of the content words of `text` by the first `_STEM_LENGTH` characters of long words."""
    return [word[:_STEM_LENGTH] for word in split_words(text) if len(word) >= _STEM_LENGTH]


def compute_unsupported_proportion(pieces: Sequence[object], source: Container[object]) -> float:
    """Return the proportion of `pieces` (words, stems or n-grams) that are not in `source`, or 0 if there are none."""
    return sum(piece not in source for piece in pieces) / max(1, len(pieces))


@cache
def _compile_word_pattern() -> re.Pattern[str]:
    letters, marks = rf"[^\W_{UNSPACED_SCRIPT_RANGES}]", f"[{get_combining_marks()}]"
    return re.compile(rf"{letters}+(?:{marks}+{letters}*)*|[^\W_]{marks}*")
