"""The columns of SimpleText 2024 Task 4, implemented from the task's description, under its scorer's keys."""

import json
import re
from collections import Counter
from difflib import SequenceMatcher

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.assignment import solve_assignment
from simpletext_bench.metrics.result_extraction.items import NAME_ELEMENTS, Results, ResultTuple, is_missing_value
from simpletext_bench.metrics.result_extraction.matching import MIN_PARTIAL_SIMILARITY
from simpletext_bench.metrics.result_extraction.pooling import ELEMENT_COUNTS_SHAPE, compute_element_measures

MIN_CANDIDATE_COUNT = 50
_ELEMENT_KEYS = (*NAME_ELEMENTS, "Score", "overall")
_MEASURE_KEYS = {"recall": "recalls", "precision": "precisions", "f1": "f1s"}
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MIN_AUTOJUNK_LENGTH = 200  # from this length of its second text, difflib ignores frequent characters


def count_element_matches(references: Results, predictions: Results) -> Array:
    """Return one paper's counts, of shape `ELEMENT_COUNTS_SHAPE`."""
    expected, actual = (
        [[text.lower() for text in result[:4]] for result in side] for side in (references, predictions)
    )
    pairs = [(expected[row], actual[column]) for row, column in pair_tuples(references, predictions)]
    exact, partial = [], []
    for index in range(len(NAME_ELEMENTS) + 1):
        totals = [sum(not is_missing_value(texts[index]) for texts in side) for side in (actual, expected)]
        values = [(left[index], right[index]) for left, right in pairs]
        values = [pair for pair in values if not any(map(is_missing_value, pair))]
        exact.append([sum(left == right for left, right in values), *totals])
        if index < len(NAME_ELEMENTS):
            partial.append([sum(compute_similarity(*pair) >= MIN_PARTIAL_SIMILARITY for pair in values), *totals])
        else:
            shared_count = sum((_count_numbers(left) & _count_numbers(right)).total() for left, right in values)
            totals = [sum(len(_NUMBER.findall(texts[index])) for texts in side) for side in (actual, expected)]
            partial.append([shared_count, *totals])
    return np.array([exact, partial])


def compute_published_scores(accuracy: Array, counts: Array) -> dict[str, Array]:
    """Return the 2024 columns as percentages, given the flattened sums of `count_element_matches`."""
    measures = compute_element_measures(counts.reshape(*counts.shape[:-1], *ELEMENT_COUNTS_SHAPE))
    scores = {"general_accuracy": accuracy} | {
        f"{mode}_{measure_key}_{element}": measures[measure][..., mode_index, element_index]
        for measure, measure_key in _MEASURE_KEYS.items()
        for mode_index, mode in enumerate(("exact", "partial"))
        for element_index, element in enumerate(_ELEMENT_KEYS)
    }
    return {key: np.round(100 * score, 2) for key, score in scores.items()}


def pair_tuples(references: Results, predictions: Results) -> list[tuple[int, int]]:
    """Return the `(reference index, prediction index)` pairs with the maximum total `compute_similarity`.

    That similarity is slow, so each cell starts at a fast upper bound, from the longest common subsequence. Only the
    cells that an optimal assignment uses are then computed, until it uses no bound.
    """
    if min(len(references), len(predictions)) == 0 or len(references) == len(predictions) == 1:
        return [(0, 0)] if references and predictions else []
    from rapidfuzz import fuzz, process

    expected, actual = list(map(serialize_tuple, references)), list(map(serialize_tuple, predictions))
    bounds = process.cdist(expected, actual, scorer=fuzz.ratio, dtype=np.float64)
    similarities = np.floor(bounds + 0.500001).astype(np.int64)
    is_final = is_identical = bounds == 100
    # Limit the time for a flood of predictions. The other cells count as 0.
    is_excluded = (-bounds).argsort(axis=1, kind="stable").argsort(axis=1) >= max(MIN_CANDIDATE_COUNT, len(expected))
    similarities[is_excluded], is_final = 0, is_final | is_excluded
    while True:
        # Rounding makes "91.5" as similar to "91.55" as to itself, so identical tuples break ties.
        rows, columns = solve_assignment(similarities * (len(expected) + 1) + is_identical)
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        if is_final[rows, columns].all():
            return pairs
        for row, column in pairs:
            # Also compute the row's cells that would replace this one, which saves most iterations.
            for candidate in [column, *(-similarities[row]).argsort().tolist()]:
                if similarities[row, candidate] < similarities[row, column]:
                    break
                if not is_final[row, candidate]:
                    similarities[row, candidate] = compute_similarity(expected[row], actual[candidate])
                    is_final[row, candidate] = True


def serialize_tuple(result: ResultTuple) -> str:
    return json.dumps(dict(zip(_ELEMENT_KEYS, result[:4], strict=False))).lower()


def compute_similarity(left: str, right: str) -> int:
    """Return fuzzywuzzy's `ratio` without the Levenshtein package: difflib's ratio as a rounded percentage."""
    if left == right:
        return 100
    if len(right) >= _MIN_AUTOJUNK_LENGTH:
        return round(100 * SequenceMatcher(None, left, right).ratio())
    return round(100 * (2 * _count_matching_characters(left, right) / (len(left) + len(right))))


def _count_matching_characters(left: str, right: str) -> int:
    """Return the total length of difflib's matching blocks. Substring search finds them several times faster."""
    if left == right or not left or not right:
        return min(len(left), len(right))
    start = best_start = length = 0
    while start + length < len(left):
        if left[start : start + length + 1] in right:
            best_start, length = start, length + 1
        else:
            start += 1
    if not length:
        return 0
    right_start = right.find(left[best_start : best_start + length])
    before = _count_matching_characters(left[:best_start], right[:right_start])
    return before + length + _count_matching_characters(left[best_start + length :], right[right_start + length :])


def _count_numbers(text: str) -> Counter[str]:
    return Counter(_NUMBER.findall(text))
