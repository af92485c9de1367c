"""Rule-based sentence splitting of raw text, and EASSE-compatible sentence counting of tokenised text.

The two use different sets of punctuation marks on purpose: published scores depend on each set.
"""

import re
from itertools import pairwise

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.text.languages import Language
from simpletext_bench.text.tokenization import TokenizedTexts

# For splitting.
_CLOSING_MARKS_PATTERN = r"""["'”’»)\]」』）]*"""
# ASCII marks must be followed by white space, so that decimals are not split. Those of other scripts need not.
# The pattern starts with a character class and then looks behind, which is several times faster than an alternation.
_BOUNDARY_CANDIDATE = re.compile(
    rf"[.?!。！？؟।](?:(?<=[.?!]){_CLOSING_MARKS_PATTERN}\s+"
    rf"|(?<![.?!])(?P<unambiguous>[。！？؟।]*{_CLOSING_MARKS_PATTERN})\s*)"
)
_ABBREVIATION = re.compile(
    r"""(?<![\w.-])(?:
        (?i: vs | et\ al | cf | approx | viz | incl | bzw | vgl | z\.\ b | d\.\ h | p\.\ ej )
        | Dr | Dra | Mr | Mrs | Ms | Prof | Sr | Sra | St | z
        | (?: [^\W\d_]\. )+ [^\W\d_]  # e.g., i.e., U.S.
    )\.$""",
    re.VERBOSE,
)
_ABBREVIATION_BEFORE_NUMBER = re.compile(r"(?<![\w.-])(?:no|nos|nr|figs?|eq|refs?|vol|pp?|ca)\.$", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"\s*\d{1,2}\.")
_MAX_ABBREVIATION_LENGTH = 12  # in characters

# For counting: the marks of English, Chinese and Japanese, Arabic, Urdu, Indic scripts, Myanmar and Khmer.
_TOKEN_TERMINATORS = frozenset(".?!。！？؟۔।။។")
_TOKEN_CLOSING_MARKS = "\"')]}’”»」』）"


def split_sentences(text: str) -> list[str]:
    """Return the stripped sentences of `text`, in order. A blank text has none."""
    has_capitals = not text.islower()
    sentences, start = [], 0
    for candidate in _BOUNDARY_CANDIDATE.finditer(text):
        if candidate["unambiguous"] is not None or _is_sentence_boundary(text, start, candidate, has_capitals):
            sentences.append(text[start : candidate.end()].strip())
            start = candidate.end()
    sentences.append(text[start:].strip())
    return [sentence for sentence in sentences if sentence]


def split_at_terminators(text: str) -> list[str]:
    """Split `text` after every terminator, even that of an abbreviation. The pieces are unstripped and may be empty."""
    offsets = [0, *map(re.Match.end, _BOUNDARY_CANDIDATE.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(offsets)]


def count_sentences(tokens: TokenizedTexts, language: Language) -> Array:
    """Return the sentence count of each text: one per terminator token, plus one for any tokens after the last.

    A single closing quote or bracket after the last terminator is not a further sentence. This reproduces Punkt,
    which EASSE uses, on 13a tokens.
    """
    # 13a leaves the marks of other scripts attached to the preceding word.
    word_is_terminator = [word.rstrip(_TOKEN_CLOSING_MARKS)[-1:] in _TOKEN_TERMINATORS for word in tokens.vocabulary]
    is_terminator = np.array(word_is_terminator, dtype=bool).take(tokens.ids)
    if language.tokenizer == "char":
        is_terminator[1:-1] &= ~_find_decimal_points(tokens)

    has_tokens = tokens.lengths > 0
    last_indices = tokens.end_offsets[has_tokens] - 1
    last_words = map(tokens.vocabulary.__getitem__, tokens.ids[last_indices].tolist())
    ends_in_closing_mark = np.array([not word.strip(_TOKEN_CLOSING_MARKS) for word in last_words], dtype=bool)
    follows_terminator = is_terminator[last_indices - 1] & (tokens.lengths[has_tokens] > 1)
    has_unterminated_sentence = np.zeros_like(has_tokens)
    has_unterminated_sentence[has_tokens] = ~(is_terminator[last_indices] | (ends_in_closing_mark & follows_terminator))
    sentence_counts: Array = tokens.sum_by_text(is_terminator) + has_unterminated_sentence
    return sentence_counts


def _is_sentence_boundary(text: str, start: int, candidate: re.Match[str], has_capitals: bool) -> bool:
    """Return whether `candidate` ends the sentence of `text` that begins at the offset `start`."""
    next_character = text[candidate.end() : candidate.end() + 1]
    if has_capitals and next_character.islower():
        return False
    mark_end = candidate.start() + 1
    search_range = max(mark_end - _MAX_ABBREVIATION_LENGTH, 0), mark_end
    if next_character.isdigit() and _ABBREVIATION_BEFORE_NUMBER.search(text, *search_range):
        return False
    return not _ABBREVIATION.search(text, *search_range) and not _LIST_NUMBER.fullmatch(text, start, mark_end)


def _find_decimal_points(characters: TokenizedTexts) -> Array:
    """Return, for each token except the first and the last, whether it is a "." between two digits of one text."""
    is_digit = np.array([word.isdigit() for word in characters.vocabulary], dtype=bool)[characters.ids]
    is_point = np.array([word == "." for word in characters.vocabulary], dtype=bool)[characters.ids]
    text_indices = characters.text_indices
    is_decimal_point: Array = is_point[1:-1] & is_digit[:-2] & is_digit[2:] & (text_indices[:-2] == text_indices[2:])
    return is_decimal_point
