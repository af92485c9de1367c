"""The rules of mteval-v13a for punctuation, as a lookup table over each UTF-8 byte and its two neighbours."""

import re
import string
from itertools import product

import numpy as np

from simpletext_bench.arrays import Array

# The classes of bytes. A separator is a full stop or a comma. Every non-ASCII byte is a letter.
_SPACE, _LETTER, _DIGIT, _HYPHEN, _SEPARATOR, _SYMBOL = _CLASSES = range(6)
_CLASS_BY_CHARACTER = {
    **dict.fromkeys(string.punctuation, _SYMBOL),
    **dict.fromkeys(string.digits, _DIGIT),
    **dict.fromkeys(string.whitespace + "\x1c\x1d\x1e\x1f", _SPACE),
    **{"'": _LETTER, "-": _HYPHEN, ".": _SEPARATOR, ",": _SEPARATOR},
}
_CLASS_BY_BYTE = bytes(_CLASS_BY_CHARACTER.get(chr(byte), _LETTER) for byte in range(256))
_CLASS_COUNT = np.array(len(_CLASSES), dtype=np.uint8)
_NON_ASCII_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# The pattern starts with a literal and then looks behind, which is many times faster than a leading lookbehind.
_SEPARATORS_BEFORE_DIGIT = re.compile("{0}{0}(?<!{0}{0}{0}){0}*+(?={1})".format(chr(_SEPARATOR), chr(_DIGIT)).encode())

# The roles of bytes. `pad_punctuation` writes each around its byte, and then deletes 0xFF, which is never in UTF-8.
_WHOLE_TOKEN, _PART_OF_TOKEN, _BETWEEN_TOKENS = b" \xff\t"


def _get_role(previous: int, current: int, following: int) -> int:
    """Return the role of a byte of the class `current`, given the classes of its neighbours."""
    if current == _SPACE:
        return _BETWEEN_TOKENS
    is_whole_token = (
        current == _SYMBOL
        or (current == _HYPHEN and previous == _DIGIT)
        or (current == _SEPARATOR and not previous == following == _DIGIT)
    )
    return _WHOLE_TOKEN if is_whole_token else _PART_OF_TOKEN


_ROLE_BY_CONTEXT = bytes(_get_role(*context) for context in product(_CLASSES, repeat=3)).ljust(256)


def pad_punctuation(lines: list[str]) -> list[str]:
    """Return each of `lines`, which contain no newline, with white space between its tokens."""
    data = "\n".join([*lines, ""]).encode(errors="surrogatepass")
    padded = bytearray(3 * len(data))
    padded[1::3] = data
    padded[0::3] = padded[2::3] = _assign_roles(data)
    return padded.translate(None, b"\xff").decode(errors="surrogatepass").split("\n")[:-1]


def find_token_offsets(data: bytes) -> tuple[Array, Array]:
    """Return the start and the exclusive end of each token in `data`, which consists of texts from `encode_text`."""
    roles = np.frombuffer(_assign_roles(data), dtype=np.uint8)
    is_in_token, is_part = roles != _BETWEEN_TOKENS, roles == _PART_OF_TOKEN
    is_joined = np.zeros(len(data) + 1, dtype=bool)  # whether a byte continues the token of the previous byte
    is_joined[1:-1] = is_part[:-1] & is_part[1:]
    return np.flatnonzero(is_in_token ^ is_joined[:-1]), np.flatnonzero(is_in_token ^ is_joined[1:]) + 1


def encode_text(text: str) -> bytes:
    """Return `text` in UTF-8, with a space for each non-ASCII character at which `str.split` splits."""
    if not text.isascii():
        for space in filter(text.__contains__, _NON_ASCII_SPACES):  # many times faster than a regex
            text = text.replace(space, " ")
    return text.encode(errors="surrogatepass")


def _assign_roles(data: bytes) -> bytes:
    """Return the role of each byte of `data`."""
    class_bytes = _SEPARATORS_BEFORE_DIGIT.sub(_reclassify_separators, (b" %b " % data).translate(_CLASS_BY_BYTE))
    classes = np.frombuffer(class_bytes, dtype=np.uint8)
    contexts: Array = (classes[:-2] * _CLASS_COUNT + classes[1:-1]) * _CLASS_COUNT + classes[2:]
    return contexts.tobytes().translate(_ROLE_BY_CONTEXT)


def _reclassify_separators(match: re.Match[bytes]) -> bytes:
    """Return the classes for a sequence of separators before a digit.

    The matches of mteval-v13a's patterns do not overlap, so they skip every second separator. If they skip the last
    one, it is part of the number: "a..5" becomes "a . .5".
    """
    follows_digit, separator_count = match.string[match.start() - 1] == _DIGIT, len(match[0])
    is_last_skipped = follows_digit == (separator_count % 2 == 1)
    return bytes([_SYMBOL] * (separator_count - 1) + [_LETTER if is_last_skipped else _SYMBOL])
