"""Coefficients of agreement and correlation. Each is None where it is undefined for the data."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.scoring.resampling import SIGNIFICANCE_LEVEL, DocumentStatistics, compute_bootstrap_intervals

type MeasurementLevel = Literal["nominal", "ordinal", "interval"]
type Interval = tuple[float, float]

_MIN_PAIR_COUNT = 3  # two points always lie on a line
_MIN_DOCUMENT_COUNT = 5  # for a bootstrap
_MIN_VARIANCE = 1e-9  # of standardised values; anything lower is rounding error


class Correlation(NamedTuple):
    """The field document_ids are keys in the output of `simpletext agreement --json`."""

    n: int  # the number of pairs
    pearson: float
    pearson_interval: Interval | None
    spearman: float
    spearman_interval: Interval | None


def compute_krippendorff_alpha(units: Sequence[Sequence[float]], scale: MeasurementLevel) -> float | None:
    """Return Krippendorff's alpha. Each of `units` has the judges' values for one item; single values are ignored."""
    units = [unit for unit in units if len(unit) > 1]
    values = np.array([value for unit in units for value in unit], dtype=float)
    if len(set(values)) < 2:
        return None
    if scale == "ordinal":  # the ordinal distance between two grades is the difference of their mid-ranks
        values = compute_midranks(values)
    unit_ends = np.cumsum([len(unit) for unit in units])
    observed = sum(_sum_squared_distances(unit, scale) / (len(unit) - 1) for unit in np.split(values, unit_ends[:-1]))
    expected = _sum_squared_distances(values, scale) / (len(values) - 1)
    return 1 - observed / expected


def _sum_squared_distances(values: Array, scale: MeasurementLevel) -> float:
    """Return the sum of the squared distances over all ordered pairs of `values`."""
    if scale == "nominal":
        _, counts = np.unique(values, return_counts=True)
        return float(len(values) ** 2 - (counts**2).sum())
    return float(2 * len(values) ** 2 * values.var())


def compute_cohen_kappa(first: Array, second: Array) -> float | None:
    """Return Cohen's kappa for two judges' values of the same items."""
    categories = np.intersect1d(first, second)
    expected = sum(np.mean(first == category) * np.mean(second == category) for category in categories)
    return None if expected == 1 else float((np.mean(first == second) - expected) / (1 - expected))


def compute_weighted_kappa(first: Array, second: Array) -> float | None:
    """Return Cohen's kappa with quadratic weights."""
    if len({*first, *second}) < 2:
        return None
    expected = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    return float(1 - np.mean((first - second) ** 2) / expected)


def compute_midranks(values: Array) -> Array:
    """Return the rank of each of `values`, from 1. Tied values get the mean of their ranks."""
    _, unique_indexes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(counts) - (counts - 1) / 2)[unique_indexes]
    return ranks


def compute_item_correlation(x: Array, y: Array, documents: Sequence[str]) -> Correlation | None:
    """Correlate per-item values. The intervals resample `documents`, because one document's items are dependent."""
    if not _can_correlate(x, y):
        return None
    pearson, spearman = (
        _bootstrap_pearson(x, y, documents),
        _bootstrap_pearson(compute_midranks(x), compute_midranks(y), documents),
    )
    return Correlation(len(x), *pearson, *spearman)


def compute_run_correlation(x: Array, y: Array) -> Correlation | None:
    """Correlate per-run values.

    There are too few runs to resample, so the intervals are Fisher's, with Bonett and Wright's variance for ranks.
    """
    if not _can_correlate(x, y):
        return None
    pearson, spearman = _compute_pearson(x, y), _compute_pearson(compute_midranks(x), compute_midranks(y))
    return Correlation(
        len(x),
        pearson,
        _compute_fisher_interval(pearson, len(x), 1),
        spearman,
        _compute_fisher_interval(spearman, len(x), 1 + spearman**2 / 2),
    )


def _can_correlate(x: Array, y: Array) -> bool:
    return len(x) >= _MIN_PAIR_COUNT and len(set(x)) > 1 and len(set(y)) > 1


def _compute_pearson(x: Array, y: Array) -> float:
    return float(np.corrcoef(x, y)[0, 1])


def _compute_fisher_interval(r: float, pair_count: int, variance_factor: float) -> Interval | None:
    """Return the confidence interval of the correlation `r`, or None at 1 and -1, where it would have no width."""
    if pair_count <= _MIN_PAIR_COUNT or math.isclose(abs(r), 1):
        return None
    half_width = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2) * math.sqrt(variance_factor / (pair_count - 3))
    return math.tanh(math.atanh(r) - half_width), math.tanh(math.atanh(r) + half_width)


def _bootstrap_pearson(x: Array, y: Array, documents: Sequence[str]) -> tuple[float, Interval | None]:
    """Return Pearson's r, and its bootstrap interval if there are enough documents."""
    document_ids, document_indexes = np.unique(documents, return_inverse=True)
    if len(document_ids) < _MIN_DOCUMENT_COUNT:
        return _compute_pearson(x, y), None
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    sums = np.zeros((len(document_ids), 6))
    np.add.at(sums, document_indexes, np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y]))
    statistics = DocumentStatistics(document_ids.tolist(), sums, _compute_pearson_from_sums, {"r": "r"})
    return _compute_pearson(x, y), compute_bootstrap_intervals([statistics])["r"]


def _compute_pearson_from_sums(sums: Array) -> dict[str, Array]:
    """Return Pearson's r for each row of `sums`, which has the count and the sums of x, y, x * x, y * y and x * y."""
    n, x, y, xx, yy, xy = sums.T
    variances = (xx / n - (x / n) ** 2) * (yy / n - (y / n) ** 2)
    deviation_product = np.sqrt(np.where(variances > _MIN_VARIANCE, variances, 0))
    return {"r": np.clip(divide_or_zero(xy / n - x * y / n**2, deviation_product), -1, 1)}
