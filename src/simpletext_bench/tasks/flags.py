"""Flag rules for any prediction that is free text."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from simpletext_bench.tasks.report_spec import FlagRule, ItemText
from simpletext_bench.text.languages import Language
from simpletext_bench.text.words import split_words

ENGLISH_ONLY = ("en",)

# These are separate patterns because `re` finds a literal prefix many times faster than an alternation.
_PROMPT_PATTERNS = [
    r"here(?<!\where)(?: is|'s|’s| are) (?:the|a|an|my|your) (?:\w+ ){0,2}(?:simpl|plain|rewrit|summary|version|defin)",
    *[r"as an ai\b", "i hope this helps", "let me know if", r"\A(?:sure|certainly)[,!]"],
    *(rf"{verb} (?:the following|this) (?:text|sentence|abstract|passage)" for verb in ("simplify", "rewrite")),
    *(rf"{adjective} (?:text|version|sentence|abstract)\s*\**:" for adjective in ("simplified", "rewritten")),
    *[r"</?think>", r"\[/?inst\]", r"<\|\w+\|>"],
]

_WORD_NGRAM_LENGTH = 6
_CHARACTER_NGRAM_LENGTH = 12  # for languages without spaces between words
_MIN_NGRAM_OCCURRENCES = 3  # from which an n-gram counts as repeated
_MAX_EXTRA_REPEATED_PROPORTION = 0.2  # of a prediction's n-grams, above the proportion in its source
_MIN_DUPLICATE_INPUT_COUNT = 3

_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Co")  # Unicode's control, format and private-use characters
_INVISIBLE_LETTERS = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"  # in other categories, but also invisible
_VARIATION_SELECTORS = "\ufe00-\ufe0d\U000e0100-\U000e01ef"  # excludes the two that follow emoji
_PRINTABLE_INVISIBLE_PATTERN = re.compile(f"[{_INVISIBLE_LETTERS}{_VARIATION_SELECTORS}]")
# Invisible characters that are part of the orthography of some languages.
_LANGUAGES_BY_INVISIBLE_CHARACTERS = {
    "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}": "ar bn fa gu hi kn ml mr ne ps si ta te ur",
    "\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}": "ar fa he ps ur",
    "\N{ZERO WIDTH SPACE}": "km lo my th",
}


def create_per_text_rule(
    name: str, meaning: str, check: Callable[[ItemText], bool], languages: Sequence[str] = ()
) -> FlagRule:
    """Return a rule that flags each text for which `check` is true."""
    return FlagRule(name, meaning, partial(_find_matching_ids, check), languages)


def _find_matching_ids(check: Callable[[ItemText], bool], texts: Sequence[ItemText]) -> list[str]:
    return [text.item_id for text in texts if check(text)]


def _has_prompt_text(prediction: ItemText) -> bool:
    text = prediction.text.lower()
    return any(
        re.search(pattern, text) and not re.search(pattern, prediction.source.lower()) for pattern in _PROMPT_PATTERNS
    )


def _has_repetition(prediction: ItemText) -> bool:
    """Return whether `prediction` repeats clearly more n-grams than its source. Abstracts repeat phrases too."""
    has_word_spaces = Language(prediction.language).has_word_spaces
    proportion = _compute_repeated_proportion(prediction.text, has_word_spaces)
    if proportion <= _MAX_EXTRA_REPEATED_PROPORTION:
        return False
    source_proportion = _compute_repeated_proportion(prediction.source, has_word_spaces)
    return proportion > _MAX_EXTRA_REPEATED_PROPORTION + source_proportion


def _compute_repeated_proportion(text: str, has_word_spaces: bool) -> float:
    """Return the proportion of the n-grams of `text` that occur at least `_MIN_NGRAM_OCCURRENCES` times."""
    tokens = text.lower().split() if has_word_spaces else split_words(text)
    ngram_length = _WORD_NGRAM_LENGTH if has_word_spaces else _CHARACTER_NGRAM_LENGTH
    ngram_counts = Counter(zip(*(tokens[start:] for start in range(ngram_length)), strict=False))
    repeated_count = sum(count for count in ngram_counts.values() if count >= _MIN_NGRAM_OCCURRENCES)
    return repeated_count / max(1, ngram_counts.total())


def _has_invisible_characters(prediction: ItemText) -> bool:
    """Return whether `prediction` adds invisible characters, which change its tokens and therefore its scores."""
    text = prediction.text
    if text.isprintable() and (text.isascii() or not _PRINTABLE_INVISIBLE_PATTERN.search(text)):
        return False
    language_code = Language(prediction.language).base_code
    allowed_characters = "".join(
        characters for characters, codes in _LANGUAGES_BY_INVISIBLE_CHARACTERS.items() if language_code in codes.split()
    )
    return any(map(_is_invisible, set(text).difference(prediction.source, allowed_characters)))


def _is_invisible(character: str) -> bool:
    if character.isspace():
        return False
    has_invisible_category = unicodedata.category(character) in _INVISIBLE_CATEGORIES
    return has_invisible_category or bool(_PRINTABLE_INVISIBLE_PATTERN.match(character))


def _find_duplicate_prediction_ids(predictions: Sequence[ItemText]) -> list[str]:
    inputs_by_text: defaultdict[str, set[str]] = defaultdict(set)
    for prediction in predictions:
        inputs_by_text[prediction.text].add(prediction.term or prediction.source)
    return [
        prediction.item_id
        for prediction in predictions
        if prediction.text and len(inputs_by_text[prediction.text]) >= _MIN_DUPLICATE_INPUT_COUNT
    ]


PROMPT_TEXT_RULE = create_per_text_rule(
    "prompt text", 'Prompt or chat text, such as "Here is the simplified text"', _has_prompt_text, ENGLISH_ONLY
)
INVISIBLE_CHARACTERS_RULE = create_per_text_rule(
    "invisible characters", "Invisible characters that are not in the source", _has_invisible_characters
)
REPETITION_RULE = create_per_text_rule("repetition", "The same word sequence, repeated many times", _has_repetition)
DUPLICATE_PREDICTION_RULE = FlagRule(
    "same output",
    f"The same text for {_MIN_DUPLICATE_INPUT_COUNT} or more different inputs",
    _find_duplicate_prediction_ids,
)
