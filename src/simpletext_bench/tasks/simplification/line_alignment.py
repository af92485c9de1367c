"""Checks of line-aligned input: shifted or reordered lines, transposed references and swapped arguments."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby, pairwise, permutations
from typing import NamedTuple

from simpletext_bench.errors import format_count
from simpletext_bench.metrics.items import SimplificationItem
from simpletext_bench.text.words import split_words

type Bigrams = set[tuple[str, str]]

MAX_NEAR_OFFSET = 2  # offsets up to this are tested for every line; larger ones are found by a search
SWAPPED_ARGUMENTS_MESSAGE = (
    "the outputs and the sources are swapped. The references were rewritten from the texts given as outputs, "
    "which are also more complex than the texts given as sources."
)

# Similarity of a line and a source
_COMPARED_PREFIX_LENGTH = 300  # characters, so that comparing documents costs little more than comparing sentences
_MIN_SIMILARITY = 0.3  # unrelated texts have a lower Dice coefficient
_MAX_MEAN_WORD_LENGTH = 12  # characters; a text with longer "words" is in a script without spaces
_SAMPLE_SIZE = 20  # items from which the layout of a batch is inferred

# Shifts
_NEAR_OFFSETS = (1, -1, 2, -2)
_MIN_SHIFTED_LINE_COUNT = 3  # consecutive lines; fewer are sentences that the system reordered
_MIN_PROPORTION_OF_MEDIAN_SIMILARITY = 0.6  # a line below this may be shifted
_MAX_SEARCHED_RANGES = 3
_MAX_SEARCH_TERMS = 8
_MAX_SHORT_FILE_LINE_COUNT = 1000

# Swapped arguments
_MIN_SWAP_ITEM_COUNT = 4  # with fewer, the sign test in `_are_references_derived_from_predictions` cannot pass
_MAX_SWAP_SAMPLE_SIZE = 100
_WORD_LENGTH_PREFIX_LENGTH = 200  # characters per text from which word lengths are measured
# Translating bytes is several times faster than a regular expression. Word lengths are only compared with each other.
_NON_LETTERS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalpha() else ord(" ") for byte in range(256))
_TEXT_LENGTH_WEIGHT = 0.1  # relative to the word length, as in readability formulas
_MIN_COMPLEXITY_MARGIN = 0.01
_MIN_PRECISION = 0.15
_MIN_PRECISION_RATIO = 2
_MIN_MATCHED_BIGRAM_COUNT = 15  # distinct bigrams; fewer may match by chance
_MAX_REFERENCE_RECALL = 0.9  # above it, the prediction contains the reference


class LineShift(NamedTuple):
    """A line that matches another source than the one at its own position."""

    line_number: int  # counted from 1
    offset: int  # the number of the matching source minus `line_number`

    def format_warning(self, unit: str = "line") -> str:
        cause = "missing" if self.offset > 0 else "added"
        return (
            f"The text appears to be shifted by {format_count(abs(self.offset), unit)} from {unit} {self.line_number} "
            f"on, which matches source {self.line_number + self.offset} better than its own. "
            f"Look for {cause} {unit}s there or just before."
        )


def find_line_shift(lines: Sequence[str], sources: Sequence[str], probe_count: int | None = None) -> LineShift | None:
    """Return the start of the first range of `lines` that all match `sources` at the same non-zero offset, or None.

    With `probe_count`, only about that many lines are tested at first, which is faster but may miss a short range.
    """

    @cache
    def get_source_tokens(index: int) -> set[str]:
        return _extract_tokens(sources[index]) if 0 <= index < len(sources) else set()

    @cache
    def get_line_tokens(index: int) -> set[str]:
        return _extract_tokens(lines[index])

    def find_offset(index: int) -> int | None:
        """Return the offset of the source that line `index` matches: 0 for its own, and None if it matches none."""
        tokens, aligned_tokens = get_line_tokens(index), get_source_tokens(index)
        if tokens and tokens <= aligned_tokens:
            return 0
        similarities_by_offset: dict[int, float] = {}
        for offset in candidate_offsets:
            shifted_tokens = get_source_tokens(index + offset)
            if (similarity := _compute_dice_coefficient(tokens, shifted_tokens)) >= _MIN_SIMILARITY:
                only_in_shifted = (tokens & shifted_tokens) - aligned_tokens
                only_in_aligned = (tokens & aligned_tokens) - shifted_tokens
                if len(only_in_shifted) > 2 * len(only_in_aligned):
                    similarities_by_offset[offset] = similarity
        if similarities_by_offset:
            return max(similarities_by_offset, key=similarities_by_offset.__getitem__)
        return 0 if _compute_dice_coefficient(tokens, aligned_tokens) >= _MIN_SIMILARITY else None

    def is_shifted_with_neighbor(index: int) -> bool:
        offset = find_offset(index)
        window = range(max(index - _MIN_SHIFTED_LINE_COUNT, 0), min(index + _MIN_SHIFTED_LINE_COUNT + 1, len(lines)))
        return bool(offset) and any(find_offset(neighbor) == offset for neighbor in window if neighbor != index)

    is_very_short = len(lines) < 2 * _MIN_SHIFTED_LINE_COUNT
    min_line_count = 2 if is_very_short else _MIN_SHIFTED_LINE_COUNT
    step = max(min_line_count, len(lines) // probe_count) if probe_count else min_line_count
    probed_indices = range(len(lines) - 1, -1, -step)
    similarities = {
        index: _compute_dice_coefficient(get_line_tokens(index), get_source_tokens(index))
        for index in probed_indices
        if get_line_tokens(index)
    }
    far_offsets = _search_far_offsets(lines, sources, similarities, min_range_length=2 if probe_count else 1)
    candidate_offsets = [*_NEAR_OFFSETS, *far_offsets]
    if not any(map(is_shifted_with_neighbor, probed_indices)):
        return None
    matches = [
        LineShift(index + 1, offset) for index in range(len(lines)) if (offset := find_offset(index)) is not None
    ]
    for offset, group in groupby(matches, key=lambda match: match.offset):
        shifted_lines = list(group)
        if offset and len(shifted_lines) >= min_line_count:
            return shifted_lines[0]
    return None


def find_misordered_line(lines: Sequence[str], sources: Sequence[str]) -> LineShift | None:
    """Return a line that matches another source, at any distance, if most of a sample of `lines` clearly do."""
    sampled_indices = range(0, len(lines), len(lines) // _SAMPLE_SIZE + 1)
    sample = {index: tokens for index in sampled_indices if (tokens := _extract_tokens(lines[index]))}
    aligned_similarities = {
        index: _compute_dice_coefficient(tokens, _extract_tokens(sources[index])) for index, tokens in sample.items()
    }
    dissimilar_indices = [index for index in sample if aligned_similarities[index] < _MIN_SIMILARITY]
    if 2 * len(dissimilar_indices) <= len(sample):
        return None
    source_tokens = list(map(_extract_tokens, sources))
    misordered_lines = []
    for index in dissimilar_indices:
        best_similarity, best_index = max(
            (_compute_dice_coefficient(sample[index], tokens), source_index)
            for source_index, tokens in enumerate(source_tokens)
        )
        if best_similarity >= aligned_similarities[index] + _MIN_SIMILARITY:
            misordered_lines.append(LineShift(index + 1, best_index - index))
    # Count distinct sources, because a constant prediction matches the same source on every line.
    matched_sources = {line.line_number + line.offset for line in misordered_lines}
    return misordered_lines[0] if 2 * len(matched_sources) > len(sample) else None


def compute_alignment_similarity(lines: Sequence[str], sources: Sequence[str]) -> float:
    """Return the sum of the Dice coefficients of each line and the source at the same position."""
    return sum(
        _compute_dice_coefficient(_extract_tokens(line), _extract_tokens(source))
        for line, source in zip(lines, sources, strict=False)
    )


def are_references_transposed(references: Sequence[Sequence[str]], sources: Sequence[str]) -> bool:
    """Return whether the square matrix `references` clearly has one list per source, not one per reference set."""
    source_trigrams = [_extract_trigrams(source) for source in sources[:_SAMPLE_SIZE]]
    expected_similarity = transposed_similarity = 0.0
    for outer, inner in permutations(range(len(source_trigrams)), 2):  # the diagonal is the same in both layouts
        trigrams = _extract_trigrams(references[outer][inner])
        expected_similarity += _compute_dice_coefficient(trigrams, source_trigrams[inner])
        transposed_similarity += _compute_dice_coefficient(trigrams, source_trigrams[outer])
    pair_count = len(source_trigrams) * (len(source_trigrams) - 1)
    # Require a margin of 20%, plus the similarity that unrelated texts have by chance.
    return transposed_similarity > 1.2 * expected_similarity + 0.05 * pair_count


def are_sources_and_predictions_swapped(items: Sequence[SimplificationItem], outputs: Sequence[str]) -> bool:
    """Return whether `outputs` are clearly the real sources of `items`.

    EASSE takes the sources first and `score_lines` takes the outputs first, and swapping them usually raises SARI.

    Two conditions must hold. The references were rewritten from `outputs` rather than from the items' sources, which
    is also true of a very good system. And `outputs` are more complex than both the sources and the references, which
    is not. A copy of the sources meets neither.
    """
    if len(items) < _MIN_SWAP_ITEM_COUNT:
        return False
    step = math.ceil(len(items) / _MAX_SWAP_SAMPLE_SIZE)
    items, outputs = items[::step], outputs[::step]
    max_complexity = _compute_complexity(outputs) - _MIN_COMPLEXITY_MARGIN
    return (
        _compute_complexity([item.source for item in items]) < max_complexity
        and _compute_complexity([text for item in items for text in item.references]) < max_complexity
        and _are_references_derived_from_predictions(items, outputs)
    )


def _search_far_offsets(
    lines: Sequence[str], sources: Sequence[str], similarities: dict[int, float], min_range_length: int
) -> list[int]:
    """Return candidate offsets above `MAX_NEAR_OFFSET`, from the longest ranges of lines unlike their own sources.

    `similarities` maps the indices of sampled lines to the Dice coefficient with their own source.
    """
    # In a file that is shifted throughout, even the median is low, so the threshold has a minimum.
    median_similarity = _compute_median(similarities.values() or [0])
    threshold = max(_MIN_SIMILARITY, _MIN_PROPORTION_OF_MEDIAN_SIMILARITY * median_similarity)
    groups = groupby(similarities, key=lambda index: similarities[index] < threshold)
    dissimilar_ranges = sorted((list(group) for is_dissimilar, group in groups if is_dissimilar), key=len, reverse=True)
    line_indices = {
        indices[position]
        for indices in dissimilar_ranges[:_MAX_SEARCHED_RANGES]
        if len(indices) >= min_range_length
        for position in (0, len(indices) // 2, -1)
    }
    # Sources made from one template are all similar, so a short file's least similar line is always searched for.
    if similarities and len(sources) <= _MAX_SHORT_FILE_LINE_COUNT:
        line_indices.add(min(similarities, key=similarities.__getitem__))
    if not line_indices:
        return []
    prefixes = [source[:_COMPARED_PREFIX_LENGTH].lower() for source in sources]
    max_match_count = max(_SAMPLE_SIZE, len(prefixes) // _SAMPLE_SIZE)  # a more frequent token identifies no source
    offsets = []
    for line_index in sorted(line_indices):
        weights: Counter[int] = Counter()  # by offset; a token adds its inverse document frequency
        longest_tokens = sorted(_extract_tokens(lines[line_index]), key=lambda token: (-len(token), token))
        for token in longest_tokens[:_MAX_SEARCH_TERMS]:
            matching_offsets = [index - line_index for index, prefix in enumerate(prefixes) if token in prefix]
            if 0 < len(matching_offsets) <= max_match_count:
                weights.update(dict.fromkeys(matching_offsets, len(prefixes) // len(matching_offsets)))
        if weights:
            offsets.append(min(weights, key=lambda offset: (-weights[offset], abs(offset))))
    return [offset for offset in dict.fromkeys(offsets) if abs(offset) > MAX_NEAR_OFFSET]


def _compute_median(values: Iterable[float]) -> float:
    """Return the median of the non-empty `values`. `statistics` and `numpy.median` take milliseconds to import."""
    sorted_values = sorted(values)
    return (sorted_values[(len(sorted_values) - 1) // 2] + sorted_values[len(sorted_values) // 2]) / 2


def _extract_tokens(text: str) -> set[str]:
    """Return the lower-cased words at the start of `text`, or character trigrams if its script has no spaces."""
    prefix = text[:_COMPARED_PREFIX_LENGTH]
    words = prefix.lower().replace(".", " ").replace(",", " ").split()
    is_unspaced = not prefix.isascii() and len(prefix) > _MAX_MEAN_WORD_LENGTH * len(words)
    return _extract_trigrams(prefix) if is_unspaced else set(words)


def _extract_trigrams(text: str) -> set[str]:
    """Return the lower-cased character trigrams of `text`, which also work for short texts and unspaced scripts."""
    text = text.lower()
    return {text[start : start + 3] for start in range(len(text) - 2)}


def _compute_dice_coefficient(first: set[str], second: set[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def _compute_complexity(texts: Sequence[str]) -> float:
    """Return a weighted sum of the logarithms of the mean word length and text length, or NaN without any word."""
    prefixes = " ".join([text[:_WORD_LENGTH_PREFIX_LENGTH] for text in texts])
    words = prefixes.encode(errors="replace").translate(_NON_LETTERS_TO_SPACES).split()
    if not words:
        return math.nan
    mean_word_length = len(b"".join(words)) / len(words)
    mean_text_length = sum(map(len, texts)) / len(texts)
    return math.log(mean_word_length) + _TEXT_LENGTH_WEIGHT * math.log(mean_text_length)


def _are_references_derived_from_predictions(items: Sequence[SimplificationItem], predictions: Sequence[str]) -> bool:
    """Compare how often references have the bigrams that only the prediction has, and those that only the source has.

    References retain much of what a system deletes from the real source, and share little of what it adds. A
    reference that one side reproduces is skipped, because a reference may itself be scored as the prediction.
    """
    matched_bigrams: Bigrams = set()  # exclusive to a prediction, and in one of its references
    prediction_precisions, source_precisions = [], []  # per item, of the bigrams exclusive to that side
    for item, prediction in zip(items, predictions, strict=True):
        source_bigrams, prediction_bigrams = _extract_word_bigrams(item.source), _extract_word_bigrams(prediction)
        references = [
            bigrams
            for bigrams in map(_extract_word_bigrams, item.references)
            if bigrams != source_bigrams and len(bigrams & prediction_bigrams) < _MAX_REFERENCE_RECALL * len(bigrams)
        ]
        if references and source_bigrams != prediction_bigrams:
            only_in_prediction = prediction_bigrams - source_bigrams
            prediction_precisions.append(_compute_precision(only_in_prediction, references))
            source_precisions.append(_compute_precision(source_bigrams - prediction_bigrams, references))
            matched_bigrams |= only_in_prediction & set().union(*references)
    signs = [
        1 if prediction_precision > source_precision else -1
        for prediction_precision, source_precision in zip(prediction_precisions, source_precisions, strict=True)
        if prediction_precision != source_precision
    ]
    is_significant = bool(signs) and sum(signs) >= 2 * math.sqrt(len(signs))  # a sign test at two standard deviations
    if not is_significant or len(matched_bigrams) < _MIN_MATCHED_BIGRAM_COUNT:
        return False
    mean_prediction_precision = sum(prediction_precisions) / len(prediction_precisions)
    mean_source_precision = sum(source_precisions) / len(source_precisions)
    return mean_prediction_precision > max(_MIN_PRECISION, _MIN_PRECISION_RATIO * mean_source_precision)


def _extract_word_bigrams(text: str) -> Bigrams:
    return set(pairwise(split_words(text)))


def _compute_precision(bigrams: Bigrams, references: Sequence[Bigrams]) -> float:
    """Return the mean proportion of `bigrams` that a reference contains."""
    return sum(len(bigrams & reference) for reference in references) / (len(bigrams) * len(references) or 1)
