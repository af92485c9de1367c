"""Counts syllables by hyphenation, and removes punctuation beforehand, both as textstat 0.7.13 does."""

import re
from collections.abc import Callable
from functools import cache

from simpletext_bench.text.languages import Language

# The pyphen dictionary that textstat selects for each base code. Its default locale is en_US.
_DICTIONARIES = {"de": "de_AT", "en": "en_US", "es": "es", "fr": "fr", "it": "it_IT", "nl": "nl_NL", "pt": "pt_BR"}
# An apostrophe that could be part of an English contraction is retained, which affects hyphenation.
_PUNCTUATION = re.compile(r"[^\w\s']|'(?![tsd]|ve|ll|re)")


def remove_punctuation(text: str) -> str:
    return _PUNCTUATION.sub("", text)


@cache
def create_hyphenation_counter(base_code: str) -> Callable[[str], int]:
    """Return a function from a word in the language `base_code` to its number of hyphenation points, plus one."""
    from pyphen import Pyphen

    find_hyphenation_points = Pyphen(lang=_DICTIONARIES[base_code]).positions
    return cache(lambda word: len(find_hyphenation_points(word)) + 1)


def get_hyphenation_libraries(language: Language) -> dict[str, list[str]]:
    """Return the file patterns, by library, that a bundle ships to hyphenate `language`."""
    dictionary_files = [f"*/hyph_{_DICTIONARIES[language.base_code]}.dic", f"*/README_hyph_{language.base_code}*"]
    return {"pyphen": ["*.py", "*.dist-info/*", *dictionary_files]}
