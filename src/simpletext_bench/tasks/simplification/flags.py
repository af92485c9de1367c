"""Flag rules for simplified text, which detect unsupported additions and truncation."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise
from operator import add

from simpletext_bench.tasks.flags import (
    DUPLICATE_PREDICTION_RULE,
    ENGLISH_ONLY,
    INVISIBLE_CHARACTERS_RULE,
    PROMPT_TEXT_RULE,
    REPETITION_RULE,
    create_per_text_rule,
)
from simpletext_bench.tasks.report_spec import FlagRule, ItemText
from simpletext_bench.tasks.simplification.predictions import is_truncated
from simpletext_bench.text.languages import Language
from simpletext_bench.text.words import extract_content_stems, split_words

# Padding as an unsupported span: a window of consecutive tokens of which almost none occurs in the source.
_STEM_WINDOW_LENGTH = 20
_CHARACTER_BIGRAM_WINDOW_LENGTH = 50
_MAX_SUPPORTED_TOKENS_PER_WINDOW = 1

# Padding as boilerplate: words that nearly every prediction of a run contains.
_MIN_BOILERPLATE_TEXT_PROPORTION = 0.9
_MIN_BOILERPLATE_TEXT_COUNT = 10
_MIN_BOILERPLATE_WORD_COUNT = 8
_BOILERPLATE_SAMPLE_SIZE = 200

_ENDING_WORD_COUNT = 30
_MIN_ENDING_STEM_COUNT = 8
_MIN_ENDING_SUPPORTED_PROPORTION = 0.15

_NUMBER_PATTERN = re.compile(r"[0-9][0-9]*(?:[.·][0-9]+)?")
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"([0-9])[, \xa0](?=[0-9]{3}\b)")
_NUMBER_WORDS = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"),
    *("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
    *("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety", "hundred"),
]
_VALUES_BY_NUMBER_WORD = dict(zip(_NUMBER_WORDS, [*range(20), *range(20, 101, 10)], strict=True))
_NON_NUMBER_VALUE = -1000  # makes every sum that includes it negative, so that it matches no number


def find_padded_items(texts: Sequence[ItemText]) -> list[str]:
    """Return the ids of the `texts` that have padding anywhere: added text that does not depend on the source."""
    boilerplate_by_language = {
        language: _find_boilerplate_words([text for text in texts if text.language == language])
        for language in {text.language for text in texts}
    }
    return [
        text.item_id
        for text in texts
        if _has_boilerplate(text, boilerplate_by_language[text.language]) or _has_unsupported_span(text)
    ]


def _find_boilerplate_words(predictions: Sequence[ItemText]) -> set[str]:
    """Return the words in nearly all `predictions`. Padding that raises SARI is on topic and the same in every item."""
    texts = list({prediction.source: prediction.text for prediction in predictions}.values())  # one per source
    if len(texts) < _MIN_BOILERPLATE_TEXT_COUNT:
        return set()
    sample = texts[:: len(texts) // _BOILERPLATE_SAMPLE_SIZE + 1]
    text_counts = Counter(chain.from_iterable(set(split_words(text)) for text in sample))
    return {word for word, count in text_counts.items() if count >= _MIN_BOILERPLATE_TEXT_PROPORTION * len(sample)}


def _has_boilerplate(prediction: ItemText, boilerplate_words: set[str]) -> bool:
    if len(boilerplate_words) < _MIN_BOILERPLATE_WORD_COUNT:
        return False
    added_words = boilerplate_words.intersection(split_words(prediction.text)).difference(
        split_words(prediction.source)
    )
    return len(added_words) >= _MIN_BOILERPLATE_WORD_COUNT


def _has_unsupported_span(prediction: ItemText) -> bool:
    """Return whether `prediction` has a long window of tokens of which almost none occurs in its source."""
    if _uses_character_bigrams(prediction.language):
        characters = "".join(split_words(prediction.text))
        tokens, window_length = list(map(add, characters, characters[1:])), _CHARACTER_BIGRAM_WINDOW_LENGTH
        source = "".join(split_words(prediction.source))
    else:
        tokens, window_length = extract_content_stems(prediction.text), _STEM_WINDOW_LENGTH
        source = prediction.source.lower()
    start = 0
    while start + window_length <= len(tokens):
        # Scan the window backwards, so that the next window can start just after the first excess supported token.
        window = reversed(range(start, start + window_length))
        supported_indices = (index for index in window if tokens[index] in source)
        excess_index = next(islice(supported_indices, _MAX_SUPPORTED_TOKENS_PER_WINDOW, None), None)
        if excess_index is None:
            return True
        start = excess_index + 1
    return False


def _uses_character_bigrams(language_code: str) -> bool:
    language = Language(language_code)
    return not language.has_word_spaces or language.base_code == "ko"  # Korean words have too few characters for stems


def _has_new_numbers(prediction: ItemText) -> bool:
    numbers = _extract_numbers(_remove_thousands_separators(prediction.text))
    return not numbers <= _extract_source_numbers(prediction.source)


@lru_cache(maxsize=2**12)  # every run of a comparison has the same sources
def _extract_source_numbers(source: str) -> set[float]:
    """Return the numbers in `source`, in digits or in words, with and without thousands separators joined."""
    word_values = [_VALUES_BY_NUMBER_WORD.get(word, _NON_NUMBER_VALUE) for word in split_words(source)]
    spelled_numbers = {*word_values, *map(sum, pairwise(word_values))}  # "twenty-eight" is 28
    return _extract_numbers(f"{source} {_remove_thousands_separators(source)}") | spelled_numbers


def _extract_numbers(text: str) -> set[float]:
    return {float(number.replace("·", ".")) for number in set(_NUMBER_PATTERN.findall(text))}


def _remove_thousands_separators(text: str) -> str:
    return _THOUSANDS_SEPARATOR_PATTERN.sub(r"\1", text)


def _has_unsupported_ending(prediction: ItemText) -> bool:
    """Return whether the last words of `prediction`, at most half of it, have few content stems of the source."""
    words = prediction.text.rsplit(maxsplit=2 * _ENDING_WORD_COUNT)
    ending_start = max(len(words) - _ENDING_WORD_COUNT, len(words) // 2)
    stems = extract_content_stems(" ".join(words[ending_start:]))
    if len(stems) < _MIN_ENDING_STEM_COUNT:
        return False
    source = prediction.source.lower()
    return sum(stem in source for stem in stems) < _MIN_ENDING_SUPPORTED_PROPORTION * len(stems)


def _is_truncated_prediction(prediction: ItemText) -> bool:
    return is_truncated(prediction.source, prediction.text)


SIMPLIFICATION_FLAG_RULES = (
    create_per_text_rule("new numbers", "A number that is not in the source", _has_new_numbers, ENGLISH_ONLY),
    PROMPT_TEXT_RULE,
    REPETITION_RULE,
    create_per_text_rule(
        "unsupported ending", "An ending whose words are not in the source", _has_unsupported_ending, ENGLISH_ONLY
    ),
    FlagRule(
        "padding", "A long span unrelated to the source, or words added to nearly every prediction", find_padded_items
    ),
    create_per_text_rule("cut short", "Under a tenth of the source's length", _is_truncated_prediction),
    DUPLICATE_PREDICTION_RULE,
    INVISIBLE_CHARACTERS_RULE,
)
