"""Matches variants of a term that differ only in case, hyphenation or grammatical number."""

import re
from itertools import filterfalse

from simpletext_bench.text.languages import Language
from simpletext_bench.text.terms import normalize_cased_term

# A hyphen or space is significant between two digits, or at the end as in "CD4-".
_INSIGNIFICANT_SEPARATOR = re.compile(r"(?<=\w)[- ](?=[^\W\d])|(?<=[^\W\d])[- ](?=\w)")
_PLURAL_RULES = [  # (pattern of the singular suffix, plural suffix)
    (r"(?<=[a-z]{2}[^sxz])", "s"),
    (r"(?:(?<=ss|us|ch|sh)|(?<=[xzo]))", "es"),
    (r"(?<=[^aeiou])y", "ies"),
    (r"(?<=[a-z]{3})sis", "ses"),
    (r"(?<=[a-z]{4})us", "i"),
    (r"(?<=[a-z]{4})(?:um|on)", "a"),
    (r"(?<=[a-z]{4})a", "ae"),
]
_PLURAL_ABBREVIATION = re.compile(r"[A-Z][A-Z\d]s$")
# These look like plurals, but their meaning differs from that of the singular.
_FALSE_PLURALS = frozenset({"aids", "hives", "means", "news", "odds", "piles", "sars", "shingles"})


class TermVariantIndex:
    """An index of glossary `entries` by their variants. Singulars match plurals only if `language` is English."""

    def __init__(self, entries: list[str], language: str) -> None:
        self._matches_plurals = Language(language).base_code == "en"
        # Iterate in reverse, so that the first of several equivalent entries takes precedence.
        self._entry_by_spelling = {normalize_spelling(entry): entry for entry in reversed(entries)}
        self._entry_by_plural: dict[str, str] = {}
        self._entry_by_singular: dict[str, str] = {}
        for entry in reversed(entries):
            if _PLURAL_ABBREVIATION.search(entry):
                self._entry_by_singular[normalize_spelling(entry[:-1])] = entry
            elif not _ends_in_capitals(entry):
                self._entry_by_plural |= dict.fromkeys(list_plural_forms(entry), entry)

    def find_entry(self, term: str) -> str | None:
        """Return the entry that `term` is a variant of, or None."""
        term = normalize_cased_term(term)
        spelling = normalize_spelling(term)
        if entry := self._entry_by_spelling.get(spelling):
            return entry
        if not self._matches_plurals:
            return None
        if _PLURAL_ABBREVIATION.search(term):
            return self._entry_by_spelling.get(normalize_spelling(term[:-1]))
        if _ends_in_capitals(term):
            return self._entry_by_singular.get(spelling)
        plural_entries = [
            self._entry_by_spelling[plural] for plural in list_plural_forms(term) if plural in self._entry_by_spelling
        ]
        return self._entry_by_plural.get(spelling) or next(filterfalse(_ends_in_capitals, plural_entries), None)


def normalize_spelling(term: str) -> str:
    """Return a key that is equal for terms that differ only in case, hyphens and spaces."""
    return _INSIGNIFICANT_SEPARATOR.sub("", normalize_cased_term(term).casefold())


def list_plural_forms(term: str) -> list[str]:
    """Return the normalised spellings that the English plural of `term` may have."""
    *leading_words, last_word = normalize_cased_term(term).replace("-", "- ").split() or [""]
    last_word = last_word.casefold()
    plurals = [
        re.sub(f"{singular_suffix}$", plural_suffix, last_word)
        for singular_suffix, plural_suffix in _PLURAL_RULES
        if re.search(f"{singular_suffix}$", last_word)
    ]
    return [
        normalize_spelling(" ".join([*leading_words, plural]).replace("- ", "-"))
        for plural in plurals
        if plural not in _FALSE_PLURALS
    ]


def _ends_in_capitals(term: str) -> bool:
    """Return whether `term` ends like an abbreviation, whose plural has a lower-case s: ARDS is no plural of ARD."""
    return term[-2:].isupper()
