"""Detects texts that are not in their declared language, by their script or by their most frequent words."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from simpletext_bench.text.languages import Language


class Script(NamedTuple):
    languages: str  # space-separated codes; error messages suggest the first
    weight: float = 1  # the approximate number of alphabetic letters that one character corresponds to


_LATIN = "Latin"
_SCRIPTS = {
    _LATIN: Script(
        "en af az bs ca cs cy da de es et eu fi fil fr ga gl hr hu id is it kk lt lv ms mt nb nl nn no pl pt ro sk sl "
        "sq sr sv sw tl tr uz vi"
    ),
    "Cyrillic": Script("ru be bg bs kk ky mk mn sr tg uk uz"),
    "Greek": Script("el"),
    "Arabic": Script("fa ar ps ur"),
    "Hebrew": Script("he yi"),
    "Armenian": Script("hy"),
    "Georgian": Script("ka"),
    "Ethiopic": Script("am ti"),
    "Devanagari": Script("hi mr ne"),
    "Bengali": Script("bn as"),
    "Gujarati": Script("gu"),
    "Tamil": Script("ta"),
    "Telugu": Script("te"),
    "Kannada": Script("kn"),
    "Malayalam": Script("ml"),
    "Sinhala": Script("si"),
    "Thai": Script("th"),
    "Lao": Script("lo"),
    "Khmer": Script("km"),
    "Myanmar": Script("my"),
    "Han": Script("zh ja ko yue", weight=3),
    "Kana": Script("ja", weight=3),  # so that Japanese is not classified as Chinese
    "Hangul": Script("ko", weight=3),
}
_SCRIPT_ALIASES = {"Cjk": "Han", "Ideographic": "Han", "Hiragana": "Kana", "Katakana": "Kana"}
_SCRIPT_SUBTAGS = {"latn", "cyrl", "arab"}
_SAMPLE_LENGTH = 500  # characters at the start of each text
# Latin letters count less in other scripts, because scientific text in any language has drug names and units.
_BORROWED_LATIN_WEIGHT = 1 / 3

# Frequent words of each language that are rare in the others.
_MARKER_WORDS = {
    "en": "the and with that were for this are from by to it they have",
    "de": "der die und das ist nicht mit von den ein eine zu auf wurde",
    "es": "el los las y con por del para una es fue más su",
    "fr": "les et est une dans pour du au sur qui pas ont été",
    "it": "il di che per della non sono gli nel è delle più",
    "nl": "het een van zijn niet voor op dat werd bij aan",
    "pt": "os não com uma em dos foi são na ao mais pelo",
}
_MAX_SAMPLED_TEXTS = 200
_MIN_MARKER_COUNT = 10
_MIN_RATIO_TO_ENGLISH = 10  # high, so that a collection that mixes languages is not reported


class ScriptMismatch(NamedTuple):
    script: str  # the dominant script among those that the language does not use
    likely_language: str | None


def find_script_mismatch(texts: Iterable[str], language: Language) -> ScriptMismatch | None:
    """Return a mismatch if most letters of `texts` are in scripts that `language` does not use.

    A language that is not in `_SCRIPTS`, or whose code has a script subtag such as hi-Latn, is not checked.
    """
    expected_scripts = {name for name, script in _SCRIPTS.items() if language.base_code in script.languages.split()}
    if not expected_scripts or _SCRIPT_SUBTAGS & set(language.code.lower().split("-")):
        return None
    sample = "".join(text[:_SAMPLE_LENGTH] for text in texts)
    if _LATIN in expected_scripts and len(sample.encode("ascii", "ignore")) > 0.9 * len(sample):
        return None  # fast path for mostly ASCII text
    weights = _compute_script_weights(sample)
    if _LATIN not in expected_scripts and _LATIN in weights:
        weights[_LATIN] *= _BORROWED_LATIN_WEIGHT
    unexpected_weights = {name: weight for name, weight in weights.items() if name not in expected_scripts}
    if sum(unexpected_weights.values()) <= sum(weights.values()) / 2:
        return None
    script_name = max(unexpected_weights, key=unexpected_weights.__getitem__)
    if script_name == "Han" and "Kana" in unexpected_weights:
        return ScriptMismatch(script_name, "ja")
    return ScriptMismatch(script_name, _SCRIPTS[script_name].languages.split()[0] if script_name in _SCRIPTS else None)


def detect_non_english_language(texts: Iterable[str]) -> str | None:
    """Return the code of the Latin-script language that `texts` are clearly in, or None if English or unclear.

    The script check cannot detect such texts under the default language `en`.
    """
    sample = " ".join(text[:_SAMPLE_LENGTH] for text in islice(texts, _MAX_SAMPLED_TEXTS))
    word_counts = Counter(sample.lower().split())
    marker_counts = {code: sum(word_counts[word] for word in words.split()) for code, words in _MARKER_WORDS.items()}
    best_code = max(marker_counts, key=marker_counts.__getitem__)
    threshold = max(_MIN_MARKER_COUNT, _MIN_RATIO_TO_ENGLISH * marker_counts["en"])
    return best_code if marker_counts[best_code] >= threshold else None


def _compute_script_weights(text: str) -> dict[str, float]:
    """Return the weighted letter count of each script in `text`."""
    weights: dict[str, float] = {}
    for character, count in Counter(text).items():
        if character.isalpha():
            # After NFKC removes compatibility forms such as full width, a letter's name starts with its script.
            base_character = unicodedata.normalize("NFKC", character)[0]
            name_prefix = unicodedata.name(base_character, "other").replace("-", " ").split()[0].title()
            script_name = _SCRIPT_ALIASES.get(name_prefix, name_prefix)
            weights[script_name] = weights.get(script_name, 0) + count * _SCRIPTS.get(script_name, Script("")).weight
    return weights
