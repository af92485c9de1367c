"""The interval and the test of a mean over seeds, which varies with both the documents and the seeds.

Its variance is the sum of two parts: that of the mean over bootstrap samples of the documents, and the squared
standard error over the seeds. The degrees of freedom are Welch and Satterthwaite's. Both parts contain the seeds'
noise on single documents, so the method is conservative.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.scoring.resampling import SIGNIFICANCE_LEVEL, DocumentStatistics, compute_bootstrap_scores
from simpletext_bench.scoring.statistics import SCORE_DECIMALS

_INTEGRATION_POINT_COUNT = 4000
_BISECTION_STEP_COUNT = 40
_MAX_CRITICAL_VALUE = 13.0  # above that of one degree of freedom


class SeedMean(NamedTuple):
    """One score of a system's runs."""

    scores: Array  # one for each seed
    bootstrap_means: Array  # the mean over the seeds in each bootstrap sample
    document_count: int

    @classmethod
    def from_tables(cls, score_key: str, tables: Sequence[DocumentStatistics]) -> Self:
        """Resample `tables`, which have one run each, on the same documents."""
        scores = np.array([table.compute_corpus_scores()[score_key] for table in tables])
        samples = np.mean([compute_bootstrap_scores(score_key, table) for table in tables], axis=0)
        return cls(scores, samples, len(tables[0].documents))

    def compute_interval(self) -> tuple[float, float] | None:
        """Return the 95% interval of the mean, or None if there is a single document."""
        if self.document_count < 2:
            return None
        standard_error, degrees_of_freedom = _estimate_error(self.bootstrap_means, [self])
        mean, margin = float(self.scores.mean()), standard_error * compute_t_critical_value(degrees_of_freedom)
        return mean - margin, mean + margin

    def compute_p_value(self, other: "SeedMean") -> float:
        """Return the two-sided p-value of the difference from `other`. Documents are paired, and seeds are not."""
        if self.document_count < 2 or not (
            difference := round(self.scores.mean() - other.scores.mean(), SCORE_DECIMALS)
        ):
            return 1.0
        standard_error, degrees_of_freedom = _estimate_error(
            self.bootstrap_means - other.bootstrap_means, [self, other]
        )
        p_value = compute_t_p_value(difference / standard_error, degrees_of_freedom) if standard_error else 0.0
        return max(p_value, 2.0 ** (1 - self.document_count))  # the limit of an exact test on so many documents


def compute_t_p_value(statistic: float, degrees_of_freedom: float) -> float:
    """Return the two-sided tail probability of Student's t, by integration: the base install has no SciPy."""
    step = math.atan2(math.sqrt(degrees_of_freedom), abs(statistic)) / _INTEGRATION_POINT_COUNT
    angles = (np.arange(_INTEGRATION_POINT_COUNT) + 0.5) * step
    log_ratio = math.lgamma((degrees_of_freedom + 1) / 2) - math.lgamma(degrees_of_freedom / 2)
    integral = float((np.sin(angles) ** (degrees_of_freedom - 1)).sum()) * step
    return min(1.0, 2 * math.exp(log_ratio) / math.sqrt(math.pi) * integral)


def compute_t_critical_value(degrees_of_freedom: float) -> float:
    low, high = 0.0, _MAX_CRITICAL_VALUE
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (low + high) / 2
        is_significant = compute_t_p_value(middle, degrees_of_freedom) < SIGNIFICANCE_LEVEL
        low, high = (low, middle) if is_significant else (middle, high)
    return high


def _estimate_error(bootstrap_values: Array, systems: Sequence[SeedMean]) -> tuple[float, float]:
    """Return the standard error and the degrees of freedom of a mean of `systems`, or of their difference."""
    document_count = systems[0].document_count
    parts = [(float(bootstrap_values.var()) * document_count / (document_count - 1), document_count - 1)]
    parts += [(float(scores.var(ddof=1)) / len(scores), len(scores) - 1) for scores, *_ in systems if len(scores) > 1]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0, 1.0
    return math.sqrt(variance), 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
