"""The correlations and errors of predicted numbers."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.correlation import (
    build_pearson_statistics,
    build_spearman_statistics,
    compute_squared_deviations,
    standardize_values,
)
from simpletext_bench.metrics.items import MAX_MAGNITUDE, NumberItem, PredictionBatch
from simpletext_bench.metrics.statistics import RelativeStatistics, SufficientStatistics, build_mean_statistics

_MAX_ERROR_RATIO = MAX_MAGNITUDE**2  # bounds 1 - R², which overflows for references that barely differ

_create_spec = partial(ScoreSpec, rankable=True, decimals=4)
_ERROR_SPECS = (
    _create_spec("mae", "MAE", "Mean absolute error", lower_is_better=True),
    _create_spec("mse", "MSE", "Mean squared error", lower_is_better=True),
)


class NumericMeasures(Metric[NumberItem, float]):
    """The five measures of SemEval-2021 Task 1. They equal SciPy's `pearsonr` and `spearmanr`, and scikit-learn's
    `mean_absolute_error`, `mean_squared_error` and `r2_score`.

    - Both correlations of a constant run are 0, where SciPy gives NaN. Tied values get their mean rank.
    - A correlation ignores the scale of a run. Values that are 100 times too large show only in the other scores.
    - The correlations and `r2` are left out of an item's own scores, and of a set whose references are all equal.
    - Intervals and paired tests of `spearman` rank every resample anew. A paired test of a correlation swaps
      standardised values or ranks, so two runs need not share a scale.
    """

    name = "numeric"
    summary = "Correlations and errors of predicted numbers"
    item_type = NumberItem
    score_specs = (
        _create_spec("pearson", "Pearson", "Pearson's correlation of the predictions and the references"),
        _create_spec("spearman", "Spearman", "Spearman's rank correlation, with mean ranks for ties"),
        *_ERROR_SPECS,
        _create_spec("r2", "R²", "1 minus the squared error divided by the references' squared deviations"),
    )
    usage_notes = (
        "Both correlations of a constant run are 0.",
        "A correlation ignores the scale of a run. Values that are 100 times too large show only in the other scores.",
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[NumberItem, float]) -> list[SufficientStatistics]:
        predictions, references = np.array(batch.values, dtype=np.float64), self._references[batch.item_indices]
        errors = predictions - references
        return [
            build_pearson_statistics("pearson", predictions, references),
            build_spearman_statistics("spearman", predictions, references),
            build_mean_statistics({"mae": abs(errors), "mse": errors * errors}),
            RelativeStatistics(np.column_stack([errors, references]), _compute_r2, _standardize_errors),
        ]

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        are_constant = len(self._references) and self._references.min() == self._references.max()
        return _ERROR_SPECS if are_constant else self.score_specs

    @cached_property
    def _references(self) -> Array:
        return np.array([item.reference for item in self.items.values], dtype=np.float64)


def _standardize_errors(matrix: Array) -> Array:
    """Return the columns 1, reference, its square and the squared error, in units of the references' deviation."""
    errors, (references, deviation) = abs(matrix[:, 0]), standardize_values(matrix[:, 1])
    if deviation:
        errors = np.minimum(errors, MAX_MAGNITUDE * deviation) / deviation
    return np.array([np.ones(len(errors)), references, references * references, errors * errors]).T


def _compute_r2(sums: Array) -> dict[str, Array]:
    """Return R². On constant references, as in some resamples, it is 1 without errors and otherwise 0."""
    count, total, square_total, squared_error = np.moveaxis(sums, -1, 0)
    deviations = compute_squared_deviations(count, total, square_total)
    with np.errstate(all="ignore"):
        ratio = np.where(deviations > 0, squared_error / deviations, squared_error > 0)
    return {"r2": 1 - np.minimum(ratio, _MAX_ERROR_RATIO)}
