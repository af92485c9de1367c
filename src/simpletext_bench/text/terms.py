"""Normalises terms for comparison, and finds them in a text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.text.words import UNSPACED_SCRIPT_RANGES, get_combining_marks

TERM_MATCHING_NOTE = (
    "Terms match after Unicode NFC, case folding, collapsing white space, "
    "and replacing typographic apostrophes, quotes and hyphens with ASCII ones. "
    "In scripts without spaces between words, spaces are ignored."
)
TERM_SIGNATURE = "nfc-casefold-plain"
_ASCII_TOKEN = re.compile(r"\w+|\S")
_HANGUL = "\uac00-\ud7a3"  # tokenised by syllable, because Korean attaches particles to a term
_ASCII_EQUIVALENTS = str.maketrans(
    dict.fromkeys("‘’‚‛‹›ʼ′´＇", "'")
    | dict.fromkeys("“”„‟«»″＂", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63\uff0d", "-")  # hyphens, dashes and minus
    | {"\N{SOFT HYPHEN}": "", "\N{ZERO WIDTH SPACE}": ""}
    | {
        chr(code_point): chr(code_point - 0xFEE0) for code_point in range(0xFF01, 0xFF5F)
    }  # the full-width forms of ASCII
)


def normalize_cased_term(term: str | None) -> str:
    """Return `term` in NFC, with ASCII punctuation and normalised white space. Case is preserved."""
    term = term or ""
    if term.isascii():
        return normalize_whitespace(term)
    term = unicodedata.normalize("NFC", term).translate(_ASCII_EQUIVALENTS)
    return _compile_unspaced_script_space_pattern().sub("", normalize_whitespace(term))


def normalize_term(term: str | None) -> str:
    """Return the comparison key of `term`: two terms match if their keys are equal."""
    return normalize_cased_term(term).casefold()


def extract_cased_tokens(text: str) -> set[str]:
    return set(_split_tokens(normalize_cased_term(text)))


def extract_abbreviations(term: str) -> set[str]:
    """Return the words of `term` that have a capital after their first letter, such as WHO and mRNA."""
    return {token for token in extract_cased_tokens(term) if any(map(str.isupper, token[1:]))}


class TermFinder:
    """Searches texts for normalised `terms`: as whole words, or as substrings in a script without spaces."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._terms_by_first_token: defaultdict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for term in terms:
            if tokens := _split_tokens(term):
                self._terms_by_first_token[tokens[0]].append((term, tokens))

    def find_terms(self, text: str) -> list[str]:
        """Return the distinct terms that occur in `text`, in order of first occurrence."""
        text = normalize_term(text)
        tokens = _split_tokens(text)
        matches = (
            term
            for start, token in enumerate(tokens)
            if token in self._terms_by_first_token
            for term, term_tokens in self._terms_by_first_token[token]
            if tokens[start : start + len(term_tokens)] == term_tokens and term in text
        )
        return list(dict.fromkeys(matches))


def _split_tokens(text: str) -> list[str]:
    return (_ASCII_TOKEN if text.isascii() else _compile_token_pattern()).findall(text)


# These patterns take milliseconds to compile, so they are compiled only when a text is not ASCII.
@cache
def _compile_token_pattern() -> re.Pattern[str]:
    letters, marks = rf"[^\W{UNSPACED_SCRIPT_RANGES}{_HANGUL}]", f"[{get_combining_marks()}]"
    return re.compile(rf"{letters}+(?:{marks}+{letters}*)*|\S{marks}*")


@cache
def _compile_unspaced_script_space_pattern() -> re.Pattern[str]:
    return re.compile(f" (?:(?=[{UNSPACED_SCRIPT_RANGES}])|(?<=[{UNSPACED_SCRIPT_RANGES}] ))")
