"""Simplified texts as predictions: the rule for missing and blank ones, and warnings that need only the sources."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from simpletext_bench.errors import format_count, format_examples, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.config import BLANK_AS_IS, CollectionConfig
from simpletext_bench.tasks.ids import format_key
from simpletext_bench.text.sentences import split_sentences

# Each item's source and prediction, before white space is normalised, by a key that identifies it in messages.
type SourcePredictionPairs = Mapping[str, tuple[str, str]]

MISSING_PREDICTION_NOTE = (
    "is scored as unchanged. Scoring it as empty would reward omissions, "
    "because an empty run gets a higher SARI than a copy of the sources."
)

_LETTER_OR_DIGIT_PATTERN = re.compile(r"[^\W_]")
_SAMPLE_SIZE = 100  # predictions from which the formatting of a whole run is inferred

_FINAL_PUNCTUATION_PATTERN = re.compile(r"""[.?!。？！।؟]["'”’»)\]*_]*$""")
_LIST_MARKER_PATTERN = re.compile(r"(?:[-*•–]|#+|\d+[.)])\s")
_INLINE_BULLET_PATTERN = re.compile(r" (?<![.?!] )[-*•] [A-Z]")  # a bullet that follows an unterminated one
_MAX_PROSE_DASH_COUNT = 3  # terminated prose may have this many dashes before capitals, as in titles
_MAX_HEADING_LENGTH = 60  # characters; a longer unterminated line is assumed to be wrapped prose
_HEADING_MARKUP_CHARACTERS = "#*_:•–- "

# A "stop" is a . ? or ! that the 13a tokeniser makes a token, which is every one except a decimal point.
_STOP_PATTERN = re.compile(r"[.?!](?!(?<=\d\.)\d)")
_MAX_SAMPLED_LENGTH = 500  # characters of each sampled prediction
_MAX_ADDED_STOPS_PER_SENTENCE = 0.05  # lowers FKGL by about 0.4 at 20 words per sentence


class TextPrediction(NamedTuple):
    """A run's prediction for one source text."""

    source: str
    imputed: str  # the text that is scored, after the rule for missing and blank predictions
    submitted: str | None  # the submitted text, or None if the run has no row for the source

    @classmethod
    def from_submitted(
        cls, source: str, submitted: str | None, completed: str | None = None, keep_blank: bool = False
    ) -> "TextPrediction":
        """Replace a missing prediction with `source`, and a blank one too unless `keep_blank` is true.

        If `submitted` lacks some parts of the source, `completed` is the text with those parts taken from the source.
        """
        text = completed or submitted
        if text is None or (not keep_blank and is_blank(text) and not is_blank(source)):
            return cls(source, source, submitted)
        return cls(source, text, submitted)

    @property
    def is_blank_prediction(self) -> bool:
        """Whether a blank text is scored for a source that is not blank."""
        return is_blank(self.imputed) and not is_blank(self.source)


@dataclass(frozen=True)
class SimplificationRun:
    text_predictions: Mapping[str, TextPrediction]  # by item id, for every source


class LineLayout(NamedTuple):
    """One possible correspondence between the lines of a plain-text run and the sources."""

    noun: str  # what one line corresponds to, for messages
    ids: Sequence[Row]  # the id fields of each line
    sources: Sequence[str]  # the source text of each line


def is_blank(text: str) -> bool:
    """Return whether `text` has no letter or digit."""
    return not _LETTER_OR_DIGIT_PATTERN.search(text)


def is_truncated(source: str, prediction: str) -> bool:
    """Return whether `prediction` has under a tenth of the characters of `source`."""
    return len(prediction) < len(source) / 10


def drop_empty_references(references: Sequence[str]) -> tuple[str, ...]:
    """Return the non-empty `references`, or all if every one is empty, which means that the source is deleted."""
    return tuple(filter(None, references)) or tuple(references)


def join_normalized(texts: Iterable[str]) -> str:
    """Join `texts` with spaces, and normalise the white space of the result."""
    return normalize_whitespace(" ".join(texts))


def get_blank_rule_signature(config: CollectionConfig) -> dict[str, str]:
    """Return the signature part that names the rule for blank predictions."""
    return {"blank": BLANK_AS_IS} if config.keeps_blank_outputs else {"absent": "unchanged"}


def get_imputation_warnings(keys: Sequence[Hashable], noun: str) -> list[str]:
    """Return a warning that the items `keys`, each a `noun` such as "missing document", are scored as their source."""
    if not keys:
        return []
    return [f"Scored {format_count(len(keys), noun)} as unchanged: {format_examples(keys, formatter=format_key)}."]


def get_blank_prediction_warnings(predictions: Mapping[str, TextPrediction], noun: str) -> list[str]:
    """Return a warning that lists the blank `predictions` that are scored as submitted, if there are any."""
    blank_ids = [item_id for item_id, prediction in predictions.items() if prediction.is_blank_prediction]
    if not blank_ids:
        return []
    return [
        f"Scored {format_count(len(blank_ids), f'blank {noun}')} without substituting the source: "
        f"{format_examples(blank_ids, formatter=format_value)}."
    ]


def get_truncation_warnings(predictions: Mapping[str, TextPrediction], noun: str) -> list[str]:
    """Return a warning that lists the non-blank `predictions` that are far shorter than their source, if any."""
    truncated_ids = [
        item_id
        for item_id, (source, imputed, _) in predictions.items()
        if is_truncated(source, imputed) and not is_blank(imputed)
    ]
    if not truncated_ids:
        return []
    return [
        f"The run has {format_count(len(truncated_ids), noun)} under a tenth of the source's length: "
        f"{format_examples(truncated_ids, formatter=format_value)}. "
        "SARI rewards deletion, so read it together with compression."
    ]


def get_formatting_warnings(
    pairs: SourcePredictionPairs, noun: str, formatter: Callable[[str], str] = str
) -> list[str]:
    """Return warnings about formatting that distorts the scores of `pairs`.

    `noun` names an item, as in "passage", and `formatter` formats a key of `pairs` for a message.
    """
    return [
        *_get_preprocessing_warnings(pairs),
        *_get_unterminated_line_warnings(pairs, noun, formatter),
        *_get_added_stop_warnings(pairs, noun, formatter),
    ]


def _get_preprocessing_warnings(pairs: SourcePredictionPairs) -> list[str]:
    """Return a warning if most predictions are tokenised or lower-cased although their sources are not."""
    nonempty_pairs = ((source, prediction) for source, prediction in pairs.values() if prediction.strip())
    sample = list(islice(nonempty_pairs, _SAMPLE_SIZE))
    counts = {
        "tokenised": sum(_is_tokenized(prediction) and not _is_tokenized(source) for source, prediction in sample),
        "lower-cased": sum(prediction.islower() and not source.islower() for source, prediction in sample),
    }
    detected_steps = [step for step, count in counts.items() if count > len(sample) / 2]
    if not detected_steps:
        return []
    return [
        f"The predictions are {' and '.join(detected_steps)}, and the sources are not. They are scored as submitted, "
        "which can lower BLEU and change the other scores. Submit text with normal spacing and capitalisation."
    ]


def _is_tokenized(text: str) -> bool:
    return text.rstrip().endswith(" .") or " , " in text


def _get_unterminated_line_warnings(
    pairs: SourcePredictionPairs, noun: str, formatter: Callable[[str], str]
) -> list[str]:
    """Return a warning if predictions add headings or bullets that merge with the next sentence when scored."""
    item_names = [
        name
        for name, (source, prediction) in pairs.items()
        if _has_unterminated_lines(prediction)  # the cheapest test, which most predictions fail
        and not _has_unterminated_lines(source)
        and _has_unterminated_lines(prediction, source)
    ]
    if not item_names:
        return []
    return [
        f"Headings or bullets have no final punctuation in {format_count(len(item_names), noun)}: "
        f"{format_examples(item_names, formatter=formatter)}. "
        "Only . ? and ! end a sentence, so FKGL is too high and splits too low. "
        "End each heading and bullet with a full stop."
    ]


def _has_unterminated_lines(text: str, source: str = "") -> bool:
    """Return whether `text` has headings or bullets without final punctuation, other than those in `source`.

    They may be on separate lines, or already joined into one.
    """
    if "\n" in text:
        # A repeated line is tested once, because a model may loop.
        line_pairs = set(pairwise(filter(None, map(str.strip, text.splitlines()))))
        lines = {line for line, next_line in line_pairs if _is_unterminated_line(line, next_line)}
        return not all(_is_source_heading(line, source) for line in lines)
    if not ("•" in text or "*" in text or "- " in text):  # much faster than the regular expression
        return False
    source_bullet_count = len(_INLINE_BULLET_PATTERN.findall(normalize_whitespace(source)))
    added_count = len(_INLINE_BULLET_PATTERN.findall(text)) - source_bullet_count
    if added_count > _MAX_PROSE_DASH_COUNT:
        return True
    return added_count > 1 and not _FINAL_PUNCTUATION_PATTERN.search(text.rstrip())


def _is_unterminated_line(line: str, next_line: str) -> bool:
    """Return whether `line` lacks final punctuation, and is a heading or precedes a list item."""
    if _FINAL_PUNCTUATION_PATTERN.search(line):
        return False
    is_heading = len(line) <= _MAX_HEADING_LENGTH and not next_line[0].islower()
    return is_heading or bool(_LIST_MARKER_PATTERN.match(next_line))


def _is_source_heading(line: str, source: str) -> bool:
    """Return whether `source` has the text of `line`, followed by neither a stop nor the rest of a sentence."""
    heading = normalize_whitespace(line.strip(_HEADING_MARKUP_CHARACTERS)).lower()
    if not source or not heading:
        return False
    pattern = rf"(?<!\w){re.escape(heading)}(?::| (?=(?P<next_character>\S)))"
    matches = re.finditer(pattern, normalize_whitespace(source), re.IGNORECASE)
    return any(not (match["next_character"] or "").islower() for match in matches)


def _get_added_stop_warnings(pairs: SourcePredictionPairs, noun: str, formatter: Callable[[str], str]) -> list[str]:
    """Return a warning if predictions add enough stops inside sentences, as in "et al.", to lower FKGL noticeably."""
    sample = [
        (source, prediction[:_MAX_SAMPLED_LENGTH])
        for source, prediction in islice(pairs.values(), 0, None, len(pairs) // _SAMPLE_SIZE + 1)
    ]
    stop_count = sum(len(_STOP_PATTERN.findall(prediction)) for _, prediction in sample)
    added_count = sum(_count_added_stops(source, prediction) for source, prediction in sample)
    if added_count <= _MAX_ADDED_STOPS_PER_SENTENCE * (stop_count - added_count):
        return []
    item_names = [name for name, (source, prediction) in pairs.items() if _count_added_stops(source, prediction)]
    return [
        f"Full stops that end no sentence were added in {format_count(len(item_names), noun)}: "
        f"{format_examples(item_names, formatter=formatter)}. "
        'Every . ? and ! counts as the end of a sentence, also in "Dr." or "et al.", '
        "so FKGL is too low and splits too high. Write abbreviations without full stops."
    ]


def _count_added_stops(source: str, prediction: str) -> int:
    """Return how many more stops inside sentences `prediction` has than `source`, or 0."""
    prediction_count = _count_internal_stops(prediction)
    return max(prediction_count - _count_source_stops(source), 0) if prediction_count else 0


@lru_cache(maxsize=2 * _SAMPLE_SIZE)  # every run of a comparison has the same sample of sources
def _count_source_stops(source: str) -> int:
    return _count_internal_stops(source)


def _count_internal_stops(text: str) -> int:
    """Return the number of stops in `text` that do not end a sentence."""
    # Most single sentences need no splitting, and blanks have their own warning.
    if not _count_nonfinal_stops(text) or is_blank(text):
        return 0
    return sum(map(_count_nonfinal_stops, split_sentences(text)))


def _count_nonfinal_stops(sentence: str) -> int:
    """Return the number of stops in `sentence`, without its final one. A title or a heading may have no final stop."""
    *terminated_spans, remainder = _STOP_PATTERN.split(sentence)
    has_final_stop = bool(terminated_spans) and not is_blank(sentence) and not any(map(str.isalpha, remainder))
    return len(terminated_spans) - has_final_stop
