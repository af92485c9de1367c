"""The intervals, corrected p-values and rank correlation of a comparison."""

import bisect
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations, pairwise

import numpy as np

from simpletext_bench.scoring.resampling import (
    DocumentStatistics,
    compute_bootstrap_intervals,
    pad_documents,
)

_MAX_RUNS_FOR_ALL_PAIRS = 20


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)))


def compute_kendall_tau(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Return Kendall's tau-b, or None if all scores in `first` or in `second` are tied."""
    pairs = sorted(zip(first, second, strict=True))
    first_count, second_count, both_count = (_count_unequal_pairs(values) for values in (first, second, pairs))
    seen_scores: list[float] = []
    discordant_count = 0
    for _, score in pairs:
        discordant_count += len(seen_scores) - bisect.bisect_right(seen_scores, score)
        bisect.insort(seen_scores, score)
    norm = math.sqrt(first_count * second_count)
    return (first_count + second_count - both_count - 2 * discordant_count) / norm if norm else None


def _count_unequal_pairs(values: Sequence[Hashable]) -> int:
    return math.comb(len(values), 2) - sum(math.comb(count, 2) for count in Counter(values).values())


def compute_score_interval(
    score_key: str, table: DocumentStatistics, judged_documents: list[str], is_count: bool
) -> tuple[float, float] | None:
    """Return the bootstrap interval of one run's score, or None if it has a single document.

    A mean resamples the documents that the run predicts. A count resamples all `judged_documents`: the others add 0.
    """
    return compute_bootstrap_intervals([pad_documents(judged_documents, table) if is_count else table]).get(score_key)


def correct_p_values(
    pairs: Sequence[tuple[int, int]], uncorrected: Sequence[float], best_pair_count: int
) -> dict[tuple[int, int], float]:
    """Return the Holm-corrected p-value of each of `pairs`, whose first `best_pair_count` are those with the best run.

    These are corrected among themselves, because the † mark depends on them alone. The others are corrected over all.
    """
    corrected = (
        apply_holm_correction(uncorrected[:best_pair_count]) + apply_holm_correction(uncorrected)[best_pair_count:]
    )
    return dict(zip(pairs, corrected, strict=True))


def select_pairs(run_count: int) -> list[tuple[int, int]]:
    """Return the pairs with the best run, then all others or, for many runs, only the adjacent ones."""
    if run_count <= _MAX_RUNS_FOR_ALL_PAIRS:
        return list(combinations(range(run_count), 2))
    return sorted({*((0, other) for other in range(1, run_count)), *pairwise(range(run_count))})
