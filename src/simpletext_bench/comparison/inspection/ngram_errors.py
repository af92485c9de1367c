"""The n-grams that runs most often keep, delete or add against the references, with the items where they do.

An n-gram's *code* is an integer that is equal for equal n-grams of one order. Its *key* in an item is
`code * item_count + item index`, so sorted keys list each n-gram's items consecutively.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.text.tokenization import TokenizedTexts

SOURCE_SLOT, REFERENCE_SLOT, FIRST_RUN_SLOT = range(3)
ERROR_TYPES = ("kept", "deleted", "added", "missed")
MAX_ORDER = 4
TOP_NGRAM_COUNT = 12  # for each run, and for the difference of each pair of runs
_CANDIDATE_COUNT = 2000  # of each run's most frequent errors, among which the pairs' differences are ranked
_MAX_KEY = np.iinfo(np.int64).max


class SlottedTexts(NamedTuple):
    """The sources, references and predictions of all items, in one vocabulary."""

    tokens: TokenizedTexts
    item_indices: Array  # [text]
    slot_indices: Array  # [text]: `SOURCE_SLOT`, `REFERENCE_SLOT`, or `FIRST_RUN_SLOT` plus the run's index


class NgramError(NamedTuple):
    tokens: list[str]
    item_indices: list[Array]  # for each run, the sorted items in which it has this error


class _Counts(NamedTuple):
    keys: Array  # sorted and distinct
    counts: Array

    @classmethod
    def from_keys(cls, keys: Array) -> Self:
        return cls(*np.unique(keys, return_counts=True))

    def get_counts(self, keys: Array) -> Array:
        """Return the count of each of `keys`, or 0 if it is absent."""
        if not len(self.keys):
            return np.zeros(len(keys), dtype=np.intp)
        indices = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, self.counts[indices], 0)


def find_ngram_errors(texts: SlottedTexts, run_count: int) -> dict[str, list[list[NgramError]]]:
    """Return the most frequent errors, by type and then by n-gram order minus 1. Frequency is the number of items.

    An n-gram of the source is wrongly *kept* or *deleted* if the prediction keeps over half an occurrence more or less
    than the references' mean. Any other n-gram is wrongly *added* if no reference has it, and *missed* if the
    prediction lacks it and the references' mean is over half an occurrence. With one reference, these are the errors
    that SARI counts.
    """
    tokens, vocabulary_size = texts.tokens, len(texts.tokens.vocabulary)
    reference_counts = np.bincount(texts.item_indices[texts.slot_indices == REFERENCE_SLOT])
    item_count = len(reference_counts)
    token_items = texts.item_indices.astype(np.int32).repeat(tokens.lengths)
    token_slots = texts.slot_indices.astype(np.int16).repeat(tokens.lengths)
    in_bounds = np.ones(len(tokens.ids), dtype=bool)  # whether the n-gram that starts at a token ends within its text
    codes, code_count = np.zeros(len(tokens.ids), dtype=np.int64), 1
    errors: dict[str, list[list[NgramError]]] = {error_type: [] for error_type in ERROR_TYPES}
    for order in range(1, MAX_ORDER + 1):
        if code_count * vocabulary_size * item_count > _MAX_KEY:
            distinct_codes, codes = np.unique(codes, return_inverse=True)
            code_count = len(distinct_codes)
        last_token_ids = tokens.ids[order - 1 :]
        codes *= vocabulary_size
        codes[: len(last_token_ids)] += last_token_ids
        code_count *= vocabulary_size
        masks = (in_bounds & (token_slots == slot) for slot in range(FIRST_RUN_SLOT + run_count))
        counts = [_Counts.from_keys(codes[mask] * item_count + token_items[mask]) for mask in masks]
        for error_type, run_keys in _find_error_keys(counts, reference_counts).items():
            items_by_code = _select_top_ngrams(run_keys, item_count)
            is_example = np.zeros(item_count, dtype=bool)  # one item for each n-gram, in which to look up its tokens
            is_example[[max(run_items, key=len)[0] for run_items in items_by_code.values()]] = True
            offsets = np.flatnonzero(is_example[token_items] & in_bounds)
            offsets_by_code = dict(zip(codes[offsets].tolist(), offsets.tolist(), strict=True))
            errors[error_type].append(
                [
                    NgramError(
                        [tokens.vocabulary[index] for index in tokens.ids[offsets_by_code[code] :][:order]], items
                    )
                    for code, items in items_by_code.items()
                ]
            )
        in_bounds[tokens.end_offsets[tokens.lengths >= order] - order] = False
    return errors


def _find_error_keys(counts: Sequence[_Counts], reference_counts: Array) -> dict[str, list[Array]]:
    """Return each run's sorted keys, by error type. `counts` has one element for each slot."""
    source, references, *predictions = counts
    reference_means = _Counts(
        references.keys, references.counts / reference_counts[references.keys % len(reference_counts)]
    )
    expected_kept = np.minimum(source.counts, reference_means.get_counts(source.keys))
    expected_additions = references.keys[(reference_means.counts > 0.5) & (source.get_counts(references.keys) == 0)]
    keys: dict[str, list[Array]] = {error_type: [] for error_type in ERROR_TYPES}
    for prediction in predictions:
        excess = np.minimum(source.counts, prediction.get_counts(source.keys)) - expected_kept
        additions = prediction.keys[source.get_counts(prediction.keys) == 0]
        keys["kept"].append(source.keys[excess > 0.5])
        keys["deleted"].append(source.keys[excess < -0.5])
        keys["added"].append(additions[references.get_counts(additions) == 0])
        keys["missed"].append(expected_additions[prediction.get_counts(expected_additions) == 0])
    return keys


def _select_top_ngrams(run_keys: Sequence[Array], item_count: int) -> dict[int, list[Array]]:
    """Return each run's items by code, for the n-grams that are most frequent in a run, or in one over another."""
    frequencies = [_Counts.from_keys(keys // item_count) for keys in run_keys]
    codes = np.unique(np.concatenate([run.keys[_find_largest(run.counts, _CANDIDATE_COUNT)] for run in frequencies]))
    run_counts = [run.get_counts(codes) for run in frequencies]
    rankings = [*run_counts, *(first - second for first, second in permutations(run_counts, 2))]
    top_codes = codes[np.unique(np.concatenate([_find_largest(ranking, TOP_NGRAM_COUNT) for ranking in rankings]))]
    return {
        code: [
            keys[slice(*keys.searchsorted([code * item_count, (code + 1) * item_count]))] % item_count
            for keys in run_keys
        ]
        for code in top_codes.tolist()
    }


def _find_largest(values: Array, count: int) -> Array:
    """Return the indices of the `count` largest positive `values`. Of equal values, the first ones are selected."""
    indices = np.argsort(-values, kind="stable")[:count]
    positive_indices: Array = indices[values[indices] > 0]
    return positive_indices
