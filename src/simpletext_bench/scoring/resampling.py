"""Confidence intervals and paired tests. Both resample documents by weighting precomputed statistics."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Any, Self, override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.statistics import RelativeStatistics, ResamplingFormulas, ScoreFormula, WeightedFormula
from simpletext_bench.scoring.statistics import ItemStatistics

RESAMPLING_SEED = 2025
SIGNIFICANCE_LEVEL = 0.05
_BOOTSTRAP_SAMPLE_COUNT = 5000  # with 1,000 samples, an interval's width is occasionally off by 10%
_LARGE_DOCUMENT_COUNT = 1000  # above it, intervals are narrow and a fifth of the samples suffices
_MIN_SHUFFLE_COUNT = 10_000
_MAX_DRAWS_PER_BATCH = 2**22  # bounds the memory for any number of documents
_MAX_SUMS_PER_BATCH = 2**23  # bounds the memory for any number of runs
_MAX_WEIGHTS_PER_CHUNK = 2**16  # so that a weighted formula works within the CPU cache
_MIN_RESAMPLES_PER_CHUNK = 8
_MAX_FLOAT32_SUM = 2**23  # float32 represents every integer up to this, and the difference of any two
_TIE_TOLERANCE = 1e-9  # differences this close, relative to scores above 1, count as equal, so equal runs get p = 1


@dataclass(frozen=True)
class DocumentStatistics:
    """The sufficient statistics of one formula, summed per document."""

    documents: list[str]
    statistics: Array  # shape (documents, statistics)
    formula: ScoreFormula
    formula_keys: Mapping[str, str]  # from each score key to the formula's name for that score

    def compute_scores(self, sums: Array) -> dict[str, Array]:
        return self._rename_scores(self.formula(sums))

    def compute_corpus_scores(self) -> dict[str, float]:
        return {key: float(score) for key, score in self.compute_scores(self.statistics.sum(axis=0)).items()}

    def move_documents(self, documents: list[str], indices: Array) -> Self:
        """Return these statistics on `documents`, among which the present ones have `indices`. The others add 0."""
        statistics = np.zeros((len(documents), self.statistics.shape[1]))
        statistics[indices] = self.statistics
        return replace(self, documents=documents, statistics=statistics)

    def _rename_scores(self, scores: Mapping[str, Array]) -> dict[str, Array]:
        return {key: scores[name] for key, name in self.formula_keys.items()}


@dataclass(frozen=True)
class UnsummedStatistics(DocumentStatistics):
    """Statistics that are resampled by weighted formulas, and therefore keep one row per item.

    The last column of `statistics` is the index of the item's document, so that a floor stores both in one array.
    """

    resampling_formulas: ResamplingFormulas

    @override
    def compute_scores(self, sums: Array) -> dict[str, Array]:
        return super().compute_scores(sums[..., :-1])

    @override
    def move_documents(self, documents: list[str], indices: Array) -> Self:
        statistics = np.column_stack([self.statistics[:, :-1], indices[self.document_indices]])
        return replace(self, documents=documents, statistics=statistics)

    @property
    def document_indices(self) -> Array:
        return self.statistics[:, -1].astype(np.intp)

    def create_weighted_scorer(self, formula: WeightedFormula) -> Callable[[Array], dict[str, Array]]:
        """Return a function from integer weights of shape (samples, documents) to `formula` of each sample."""
        compute_scores, document_indices = formula(self.statistics[:, :-1]), self.document_indices
        chunk_size = max(_MIN_RESAMPLES_PER_CHUNK, _MAX_WEIGHTS_PER_CHUNK // len(document_indices))

        def score_samples(weights: Array) -> dict[str, Array]:
            chunks = (weights[start : start + chunk_size].T for start in range(0, len(weights), chunk_size))
            item_weights = (chunk.astype(np.int32, order="C").take(document_indices, axis=0) for chunk in chunks)
            return self._rename_scores(_concatenate_scores(map(compute_scores, item_weights)))

        return score_samples


def group_by_document(view: Iterable[ItemStatistics], document_of: Mapping[str, str]) -> list[DocumentStatistics]:
    """Sum the rows of `view` per document. An item whose id is not in `document_of` is a document of its own."""
    return list(iterate_document_statistics(view, document_of))


def iterate_document_statistics(
    view: Iterable[ItemStatistics], document_of: Mapping[str, str]
) -> Iterator[DocumentStatistics]:
    """Like `group_by_document`, but lazy, for a caller that needs only one score."""
    for item_statistics in view:
        if not item_statistics.ids:
            continue
        item_documents = [document_of.get(item_id, item_id) for item_id in item_statistics.ids]
        documents, document_indices = np.unique(item_documents, return_inverse=True)
        score_keys = item_statistics.score_keys
        for block in item_statistics.statistics:
            formula_keys = {score_keys[name]: name for name in block.compute_corpus_scores() if name in score_keys}
            if not formula_keys:
                continue
            rows = block.get_additive_rows()
            if isinstance(block, RelativeStatistics) and (formulas := block.resampling_formulas):
                rows = np.column_stack([rows, document_indices])
                yield UnsummedStatistics(documents.tolist(), rows, block.formula, formula_keys, formulas)
            else:
                sums = np.zeros((len(documents), rows.shape[1]))
                np.add.at(sums, document_indices, rows.astype(np.float64, copy=False))  # slow on mixed types
                yield DocumentStatistics(documents.tolist(), sums, block.formula, formula_keys)


def find_statistics_for_score(score_key: str, document_statistics: Iterable[DocumentStatistics]) -> DocumentStatistics:
    return next(table for table in document_statistics if score_key in table.formula_keys)


def pad_documents(documents: list[str], table: DocumentStatistics) -> DocumentStatistics:
    """Return `table` with a row of zeros for each of `documents` that it lacks, so that runs can be paired."""
    if table.documents == documents:
        return table
    row_by_document = {document: row for row, document in enumerate(documents)}
    return table.move_documents(documents, np.array([row_by_document[name] for name in table.documents], dtype=np.intp))


def compute_bootstrap_intervals(tables: Sequence[DocumentStatistics]) -> dict[str, tuple[float, float]]:
    """Return a 95% percentile bootstrap interval for each score key in `tables` that has at least two documents."""
    intervals = {}
    for document_count in {len(table.documents) for table in tables} - {1}:
        group = [table for table in tables if len(table.documents) == document_count]
        tail = _compute_tail_probability(document_count)
        for key, scores in _score_bootstrap_samples(group, document_count).items():
            low, high = np.quantile(scores, [tail, 1 - tail]).tolist()
            intervals[key] = low, high
    return intervals


def compute_bootstrap_scores(score_key: str, table: DocumentStatistics) -> Array:
    """Return the score of each bootstrap sample. Tables with equal document counts get the same samples."""
    return _score_bootstrap_samples([table], len(table.documents))[score_key]


def get_shuffle_count(pair_count: int) -> int:
    """Return enough shuffles for the strictest step of Holm's correction to reject at half the significance level."""
    return max(_MIN_SHUFFLE_COUNT, math.ceil(2 * pair_count / SIGNIFICANCE_LEVEL))


def compute_paired_p_values(
    key: str,
    tables: Sequence[DocumentStatistics],
    pairs: Sequence[tuple[int, int]],
    seed: int = RESAMPLING_SEED,
    *,
    shuffle_count: int | None = None,
) -> list[float]:
    """Return a two-sided p-value on the score `key` for each of `pairs`, which are indices into `tables`.

    The test is approximate randomisation: each shuffle swaps the two runs' statistics on a random set of documents.
    """
    shuffle_count = shuffle_count or get_shuffle_count(len(pairs))
    document_count, generator = len(tables[0].documents), np.random.default_rng(seed)
    scores = [table.compute_corpus_scores()[key] for table in tables]
    unsummed_tables = [table for table in tables if isinstance(table, UnsummedStatistics)]
    extreme_counts = np.zeros(len(pairs), dtype=np.int64)
    for batch_size in _list_batch_sizes(shuffle_count, document_count):
        draws = generator.integers(2, size=(batch_size, document_count), dtype=bool)
        shuffles = (
            _shuffle_items(key, unsummed_tables, pairs, draws)
            if unsummed_tables
            else _shuffle_sums(key, tables, pairs, draws)
        )
        for pair_index, differences in shuffles:
            score_a, score_b = (scores[index] for index in pairs[pair_index])
            tolerance = _TIE_TOLERANCE * max(1, abs(score_a), abs(score_b))
            extreme_counts[pair_index] += np.count_nonzero(abs(differences) >= abs(score_a - score_b) - tolerance)
    return list(map(float, (extreme_counts + 1) / (shuffle_count + 1)))


def _score_bootstrap_samples(tables: Sequence[DocumentStatistics], document_count: int) -> dict[str, Array]:
    """Return the score of each sample, by key. `tables` share their samples, so that one matrix product serves all."""
    summed_tables = [table for table in tables if not isinstance(table, UnsummedStatistics)]
    scorers = [
        table.create_weighted_scorer(table.resampling_formulas.bootstrap)
        for table in tables
        if isinstance(table, UnsummedStatistics)
    ]
    statistics = _stack_statistics(summed_tables, document_count)
    sample_count = _BOOTSTRAP_SAMPLE_COUNT // (5 if document_count > _LARGE_DOCUMENT_COUNT else 1)
    batch_sums, batch_scores = [], []
    for batch_index, batch_size in enumerate(_list_batch_sizes(sample_count, document_count)):
        weights = _draw_bootstrap_weights(batch_index, batch_size, document_count, statistics.dtype)
        batch_sums.append(_compute_weighted_sums(weights, statistics))
        batch_scores.append({key: scores for scorer in scorers for key, scores in scorer(weights).items()})
    scores_by_key = _concatenate_scores(batch_scores)
    end_offsets = np.cumsum([table.statistics.shape[1] for table in summed_tables], dtype=np.intp)
    for table, sums in zip(
        summed_tables, np.split(np.vstack(batch_sums, dtype=np.float64), end_offsets, axis=1)[:-1], strict=True
    ):
        scores_by_key |= table.compute_scores(sums)
    return scores_by_key


def _shuffle_sums(
    key: str, tables: Sequence[DocumentStatistics], pairs: Sequence[tuple[int, int]], draws: Array
) -> Iterator[tuple[int, Array]]:
    """Yield the index of a pair with its score differences after swaps. `draws` has shape (shuffles, documents)."""
    sums = [table.statistics.sum(axis=0, dtype=np.float64) for table in tables]
    statistics = _stack_statistics(tables, draws.shape[1])
    for swap_mask in np.array_split(draws, math.ceil(len(draws) * statistics.shape[1] / _MAX_SUMS_PER_BATCH)):
        swapped_sums = np.hsplit(_compute_weighted_sums(swap_mask.astype(statistics.dtype), statistics), len(tables))
        for pair_index, (a, b) in enumerate(pairs):
            compute_scores, delta = tables[a].compute_scores, swapped_sums[b] - swapped_sums[a]
            yield pair_index, compute_scores(sums[a] + delta)[key] - compute_scores(sums[b] - delta)[key]


def _shuffle_items(
    key: str, tables: Sequence[UnsummedStatistics], pairs: Sequence[tuple[int, int]], draws: Array
) -> Iterator[tuple[int, Array]]:
    """Like `_shuffle_sums`. A shuffled run is the union of a pair's rows, with weight 1 on one run of each document."""
    document_count = draws.shape[1]
    documents, weights = tables[0].documents * 2, np.hstack([~draws, draws])
    for pair_index, (a, b) in enumerate(pairs):
        moved = tables[b].move_documents(documents, document_count + np.arange(document_count))
        union = replace(moved, statistics=np.vstack([tables[a].statistics, moved.statistics]))
        yield pair_index, union.create_weighted_scorer(union.resampling_formulas.permutation)(weights)[key]


def _concatenate_scores(parts: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
    parts = list(parts)
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _compute_tail_probability(document_count: int) -> float:
    """Return the tail that widens a percentile interval as Student's t would, because test sets are small."""
    normal, degrees_of_freedom = NormalDist(), document_count - 1
    z = normal.inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
    t = z * (1 + (z * z + 1) / (4 * degrees_of_freedom))
    return normal.cdf(-t * math.sqrt(document_count / degrees_of_freedom))


def _stack_statistics(tables: Sequence[DocumentStatistics], document_count: int) -> Array:
    """Return the columns of all `tables`, as float32, which halves the time of a product, if that loses no precision.

    That holds for small integers, because a resample's weights are integers whose sum is at most `document_count`.
    """
    statistics = np.hstack([np.zeros((document_count, 0)), *(table.statistics for table in tables)])
    is_small = np.abs(statistics).max(initial=0) <= _MAX_FLOAT32_SUM // document_count
    return statistics.astype(np.float32) if is_small and np.array_equal(statistics, statistics.round()) else statistics


def _compute_weighted_sums(weights: Array, statistics: Array) -> Array:
    """Return `weights @ statistics` in column-major order, on which formulas run several times faster."""
    sums: Array = (statistics.T @ weights.T).T
    return sums


def _list_batch_sizes(sample_count: int, document_count: int) -> list[int]:
    max_size = max(1, _MAX_DRAWS_PER_BATCH // document_count)
    return [min(max_size, sample_count - start) for start in range(0, sample_count, max_size)]


@lru_cache(maxsize=2)  # All runs of a comparison get the same draws.
def _draw_bootstrap_weights(batch_index: int, sample_count: int, document_count: int, dtype: np.dtype[Any]) -> Array:
    """Return how often each sample draws each document, with shape (samples, documents)."""
    shape = sample_count, document_count
    draws = np.random.default_rng([RESAMPLING_SEED, batch_index]).integers(document_count, size=shape)
    flat_indices = (draws + document_count * np.arange(sample_count)[:, None]).ravel()
    return np.bincount(flat_indices, minlength=flat_indices.size).reshape(shape).astype(dtype)
