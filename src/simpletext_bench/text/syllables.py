"""Counts the syllables of English words, as EASSE does."""

import re
from itertools import repeat

import numpy as np

from simpletext_bench.arrays import Array

# These match newline-separated words whose trailing e's are stripped. A pattern counts at most once per word.
# Each starts with a literal, if necessary followed by a lookbehind, which is many times faster than a leading class.
_ADD_SYLLABLE_PATTERNS = [
    *["ia", "riet", "dien", "iu", "io", "ii", "llien(?<=[^l\n]llien)"],
    *["bl\n(?<=[aeiouym]bl\n)", "ism\n", "dnt\n", "mc(?<=\nmc)", "coa(?<=\ncoa)[dglx]."],
    r"l\n(?<=([aeiouy])l\n)(?<=.\1\1l\n)(?<!\1\1\1l\n)",  # exactly two equal vowels, not at the start, and a final l
    r"ua(?<=.[gq]ua)(?<!ggua|qqua)(?=(.)(?!\1)[aeiou])",
]
_SUBTRACT_SYLLABLE_PATTERNS = ["cial", "tia", "cius", "cious", "gui", "ion", "iou", "sia\n", "ely\n(?<=.ely\n)"]
_IS_VOWEL = np.array([byte in b"aeiouy" for byte in range(128)])
_SYLLABLE_COUNT_OVERRIDES = {
    **dict.fromkeys(["the", "ms", "st", "lb"], 1),
    **dict.fromkeys(["mr", "mrs", "dr", "sr", "jr", "60"], 2),
    "etc": 4,
}


def count_syllables(words: list[str]) -> Array:
    """Return the syllable count of each of the lower-case `words`. Each pattern scans all the words in one pass."""
    lines = "\n".join(["", *map(str.rstrip, words, repeat("e")), ""])
    codes = np.frombuffer(lines.encode("ascii", "replace"), dtype=np.uint8)
    word_ends = np.flatnonzero(codes == ord("\n"))[1:]
    is_vowel = _IS_VOWEL.take(codes)
    vowel_group_ends = np.flatnonzero(is_vowel[:-1] & ~is_vowel[1:])
    syllable_counts = np.bincount(word_ends.searchsorted(vowel_group_ends), minlength=len(words))

    # Three consecutive vowels other than y add a syllable too.
    is_vowel &= codes != ord("y")
    syllable_counts[word_ends.searchsorted(np.flatnonzero(is_vowel[:-2] & is_vowel[1:-1] & is_vowel[2:]))] += 1
    for patterns, increment in [(_ADD_SYLLABLE_PATTERNS, 1), (_SUBTRACT_SYLLABLE_PATTERNS, -1)]:
        for pattern in patterns:
            if offsets := list(map(re.Match.start, re.finditer(pattern, lines))):
                syllable_counts[word_ends.searchsorted(offsets)] += increment  # once for a repeated index
    return np.fromiter(map(_SYLLABLE_COUNT_OVERRIDES.get, words, syllable_counts.tolist()), np.int64, len(words))
