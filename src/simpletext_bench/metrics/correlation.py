"""Pearson's and Spearman's correlation as statistics, so that they have subsets, intervals and paired tests."""

from collections.abc import Callable
from functools import partial

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero, select_or_zero
from simpletext_bench.metrics.statistics import RelativeStatistics, ResamplingFormulas

# A sum of squared deviations below this proportion of the sum of squares is the rounding error of a constant resample.
_MIN_RELATIVE_VARIANCE = 1e-12


def build_pearson_statistics(key: str, x: Array, y: Array) -> RelativeStatistics:
    """Return statistics whose score `key` is Pearson's r of `x` and `y`, or 0 if either is constant."""
    return RelativeStatistics(np.column_stack([x, y]), partial(_compute_pearson, key), _compute_standardized_moments)


def build_spearman_statistics(key: str, x: Array, y: Array) -> RelativeStatistics:
    """Return statistics whose score `key` is Spearman's rho, with mean ranks for ties, or 0 if either is constant."""
    return RelativeStatistics(
        np.column_stack([x, y]),
        partial(_compute_pearson, key),
        _compute_rank_moments,
        ResamplingFormulas(partial(_create_bootstrap_spearman, key), partial(_create_permutation_spearman, key)),
    )


def standardize_values(values: Array) -> tuple[Array, float]:
    """Return `values` minus their median and divided by their standard deviation, and that deviation.

    The median is within one deviation of the mean, so sums of the result lose no precision. Unlike the mean, it is
    exact for constant values, and stays near the other values in a resample that omits an outlier.
    """
    middle = len(values) // 2
    offsets = values - np.partition(values, middle)[middle]
    if not (max_offset := float(abs(offsets).max())):
        return offsets, 0.0
    offsets /= max_offset  # so that no square overflows, and the largest does not underflow
    deviation = float(offsets.std())
    return offsets / deviation, deviation * max_offset


def compute_squared_deviations(count: Array, total: Array, square_total: Array) -> Array:
    """Return the sum of squared deviations from the mean, given the sums of standardised values and their squares."""
    deviations = square_total - total * divide_or_zero(total, count)
    return select_or_zero(deviations > _MIN_RELATIVE_VARIANCE * abs(square_total), deviations)


def _compute_moments(x: Array, y: Array) -> Array:
    """Return the columns 1, x, y, x², y² and xy, in column-major order, in which numpy sums them pairwise."""
    return np.array([np.ones(len(x)), x, y, x * x, y * y, x * y]).T


def _compute_standardized_moments(pairs: Array) -> Array:
    return _compute_moments(*(standardize_values(column)[0] for column in pairs.T))


def _compute_rank_moments(pairs: Array) -> Array:
    def compute_centered_ranks(values: Array) -> Array:
        _, tie_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks: Array = (counts.cumsum() - (counts + len(values)) / 2)[tie_indices]
        return ranks

    return _compute_moments(*map(compute_centered_ranks, pairs.T))


def _compute_pearson(key: str, sums: Array) -> dict[str, Array]:
    count, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
    deviations = compute_squared_deviations(count, x, xx), compute_squared_deviations(count, y, yy)
    return {key: _normalize_covariance(xy - x * divide_or_zero(y, count), *deviations)}


def _normalize_covariance(covariance: Array, x_deviations: Array, y_deviations: Array) -> Array:
    correlation: Array = np.clip(divide_or_zero(covariance, np.sqrt(x_deviations) * np.sqrt(y_deviations)), -1, 1)
    return correlation


class _WeightedRanker:
    """Ranks resamples of `values`, which it sorts once. A rank is then a cumulative sum of weights."""

    def __init__(self, values: Array) -> None:
        self._order = values.argsort()
        _, self.tie_indices, tie_sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._tie_bounds = np.concatenate([[0], tie_sizes.cumsum()])

    def compute_tie_ranks(self, weights: Array) -> tuple[Array, Array]:
        """Return each distinct value's centred, doubled rank and total weight, given `weights[item, resample]`."""
        cumulative = np.zeros((len(weights) + 1, weights.shape[1]), dtype=weights.dtype)
        np.cumsum(weights.take(self._order, axis=0), axis=0, dtype=weights.dtype, out=cumulative[1:])
        bounds = cumulative.take(self._tie_bounds, axis=0)
        return (bounds[:-1] + bounds[1:] - bounds[-1]).astype(np.float64), bounds[1:] - bounds[:-1]


def _sum_weighted_products(first: Array, second: Array, weights: Array) -> Array:
    sums: Array = np.einsum("ij,ij->j", first * weights, second)
    return sums


def _create_bootstrap_spearman(key: str, moments: Array) -> Callable[[Array], dict[str, Array]]:
    rankers = _WeightedRanker(moments[:, 1]), _WeightedRanker(moments[:, 2])

    def compute_scores(weights: Array) -> dict[str, Array]:
        item_ranks, deviations = [], []
        for ranker in rankers:
            ranks, tie_weights = ranker.compute_tie_ranks(weights)
            item_ranks.append(ranks.take(ranker.tie_indices, axis=0))
            deviations.append(_sum_weighted_products(ranks, ranks, tie_weights))
        return {key: _normalize_covariance(_sum_weighted_products(item_ranks[0], item_ranks[1], weights), *deviations)}

    return compute_scores


def _create_permutation_spearman(key: str, moments: Array) -> Callable[[Array], dict[str, Array]]:
    """Rank only once per shuffle: y keeps its ranks, and the two sides' ranks of x add up to those among all rows."""
    ranker, y = _WeightedRanker(moments[:, 1]), moments[:, 2].copy()
    union_ranks, union_weights = ranker.compute_tie_ranks(np.ones((len(y), 1), dtype=np.int32))
    y_deviations, y_by_tie = np.array(y @ y / 2), np.bincount(ranker.tie_indices, y)
    union_products = y * union_ranks[ranker.tie_indices, 0]

    def compute_differences(is_selected: Array) -> dict[str, Array]:
        ranks, weights = ranker.compute_tie_ranks(is_selected)
        other_ranks, selection = union_ranks - ranks, is_selected.astype(np.float64)
        covariance = y @ (ranks.take(ranker.tie_indices, axis=0) * selection)
        # The sum over all rows of y times `other_ranks`, minus that over the selected rows.
        other_covariance = y_by_tie @ other_ranks - (union_products @ selection - covariance)
        score = _normalize_covariance(covariance, _sum_weighted_products(ranks, ranks, weights), y_deviations)
        other_deviations = _sum_weighted_products(other_ranks, other_ranks, union_weights - weights)
        return {key: score - _normalize_covariance(other_covariance, other_deviations, y_deviations)}

    return compute_differences
