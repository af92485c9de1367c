"""Label sets: the classes that a run may predict, and the spellings that denote each."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import groupby

from simpletext_bench.errors import format_choices, format_examples, format_value
from simpletext_bench.scalars import normalize_whitespace

MAX_LABEL_COUNT = 1000
MAX_LABEL_LENGTH = 200  # characters
_MAX_LISTED_LABELS = 20  # in a message
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]+)?")
_ZERO_FRACTION = re.compile(r"^(-?[0-9]+)[.,]0+$")
# The signs that distinguish labels such as "-1", "A-" and "<=5", which a slug therefore spells out.
_SIGN = re.compile(r"\+|^[-\N{MINUS SIGN}](?=\.?[0-9])|(?<=[^\W_])[-\N{MINUS SIGN}]$|(?:[<>]=?|[≤≥])(?= ?\.?[0-9])")
_SIGN_NAMES = {"+": "plus", "<": "lt", ">": "gt", "<=": "le", "≤": "le", ">=": "ge", "≥": "ge"}
_SIGN_NAMES |= dict.fromkeys("-\N{MINUS SIGN}", "minus")
_WORD_SEPARATOR = re.compile(r"(?<=[^\W_])[ _-](?=[^\W\d_])")


class LabelMatcher:
    """Finds the one of `labels` that a spelling denotes.

    An exact match takes precedence. Otherwise letter case and white space are ignored, and then also the notation of a
    number and the separator between words. A spelling that matches two labels equally well denotes neither.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self._labels_by_key: defaultdict[tuple[int, object], list[str]] = defaultdict(list)
        for label in labels:
            for key in enumerate(_compute_match_keys(label)):
                self._labels_by_key[key].append(label)

    def find_label(self, spelling: str) -> str | None:
        matches = next(filter(None, map(self._labels_by_key.get, enumerate(_compute_match_keys(spelling)))), [])
        return matches[0] if len(matches) == 1 else None

    def format_choices(self, spelling: str) -> str:
        """Return the labels as a phrase that completes "must be", for a message about the unknown `spelling`."""
        if len(self.labels) <= _MAX_LISTED_LABELS:
            return format_choices(spelling[:MAX_LABEL_LENGTH], self.labels)
        return f"one of the `labels` in collection.yaml ({format_labels(self.labels)})"


def infer_labels(spellings: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct labels among `spellings`, each in its most frequent letter case and white space.

    They are sorted, because the label set is public, and its order must reveal nothing about the references.
    """
    labels_by_key: dict[str, str] = {}
    for spelling, _ in sorted(Counter(spellings).items(), key=lambda entry: (-entry[1], entry[0])):
        label = normalize_whitespace(spelling)
        labels_by_key.setdefault(_ZERO_FRACTION.sub(r"\1", label.casefold()), label)
    if all(map(_NUMBER.fullmatch, labels_by_key)):
        return tuple(sorted(labels_by_key.values(), key=lambda label: (_parse_number(label), label)))
    return tuple(labels_by_key[key] for key in sorted(labels_by_key))


def slugify_label(label: str) -> str:
    """Return the non-empty `label` as lower-case words of any script, joined by underscores. "A2+" gives a2_plus."""
    text = _SIGN.sub(lambda match: f" {_SIGN_NAMES[match[0]]} ", unicodedata.normalize("NFKC", label).lower())
    # Not `\w`, which excludes the combining marks that are the vowels of Indic scripts.
    spans = groupby(text, lambda character: unicodedata.category(character)[0] in "LMN")
    if words := ["".join(characters) for is_word, characters in spans if is_word]:
        return "_".join(words)
    return slugify_label(" ".join(unicodedata.name(symbol, f"u{ord(symbol):x}") for symbol in label))


def format_labels(labels: Sequence[str]) -> str:
    return format_examples(labels, _MAX_LISTED_LABELS, format_value)


def _compute_match_keys(spelling: str) -> tuple[object, ...]:
    """Return the forms in which `spelling` is compared with the labels, from the strictest to the most lenient."""
    folded = normalize_whitespace(spelling).casefold()
    return spelling, folded, _parse_number(folded) if _NUMBER.fullmatch(folded) else _WORD_SEPARATOR.sub(" ", folded)


def _parse_number(text: str) -> Decimal:
    return Decimal(text.replace(",", "."))
