"""Per-item statistics, from which any subset or resample is scored without processing text again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, override

import numpy as np
from numpy.typing import ArrayLike

from simpletext_bench.arrays import Array, divide_or_zero

# Maps summed statistics [..., statistic] to scores [...] by key. Leading axes, such as resamples, are preserved.
type ScoreFormula = Callable[[Array], dict[str, Array]]
# Given rows [item, statistic], returns a function from integer weights [item, resample] to scores [resample] by key.
type WeightedFormula = Callable[[Array], Callable[[Array], dict[str, Array]]]


class ResamplingFormulas(NamedTuple):
    """The formulas that resample a score which is no function of summed rows."""

    bootstrap: WeightedFormula  # gives the scores of the weighted rows
    # Takes two runs' rows for the same items. Gives the score of those with weight 1, minus that of those with 0.
    permutation: WeightedFormula


@dataclass(frozen=True)
class SufficientStatistics:
    """Per-item statistics, with the formula that computes scores from their sum over any set of items.

    Attributes:
        matrix: The statistics, of shape `[item, statistic]`.
        formula: A module-level function or a `partial` of one. A closure could not be pickled for worker processes.
    """

    matrix: Array
    formula: ScoreFormula

    def select(self, row_indices: list[int] | Array) -> Self:
        return replace(self, matrix=self.matrix[row_indices])

    def get_additive_rows(self) -> Array:
        """Return the rows whose sum over all of these items is the input of `formula`."""
        return self.matrix

    def compute_corpus_scores(self) -> dict[str, float]:
        return {key: score.item() for key, score in self.formula(self.get_additive_rows().sum(axis=0)).items()}

    def compute_item_scores(self) -> dict[str, Array]:
        """Return the scores of each item, as if it were the whole corpus."""
        return self.formula(self.matrix)


@dataclass(frozen=True)
class RelativeStatistics(SufficientStatistics):
    """Statistics of scores that relate each item to the others in its set, such as correlations.

    Every subset is normalised anew, so its scores are exact. One item alone has no score.

    Attributes:
        matrix: The raw values, of shape `[item, value]`.
        formula: Computes the scores from the sum of the normalised rows.
        normalize: Maps the `matrix` of a non-empty set of items to additive rows, for example by standardising or
            ranking it. Paired tests swap these rows between runs, so they must not depend on a run's scale.
        resampling_formulas: Required if `formula` cannot score a resample from the weighted sum of the normalised rows,
            as for ranks, which change with the resample.
    """

    normalize: Callable[[Array], Array]
    resampling_formulas: ResamplingFormulas | None = None

    @override
    def get_additive_rows(self) -> Array:
        if len(self.matrix):
            return self.normalize(self.matrix)
        return self.normalize(np.zeros((1, self.matrix.shape[1])))[:0]

    @override
    def compute_item_scores(self) -> dict[str, Array]:
        return {}


def build_mean_statistics(values: Mapping[str, Array]) -> SufficientStatistics:
    """Return statistics whose scores are the means over items of `values`, which has one array per score key."""
    columns = list(values.values())
    return SufficientStatistics(
        np.column_stack([*columns, np.ones(len(columns[0]))]), partial(_compute_means, list(values))
    )


def build_sum_statistics(values: Mapping[str, ArrayLike]) -> SufficientStatistics:
    """Return statistics whose scores are the sums over items of `values`, which has one integer array per score key."""
    return SufficientStatistics(
        np.column_stack(list(values.values())).astype(np.int64), partial(_name_columns, list(values))
    )


def build_count_statistics(item_count: int, key: str = "count") -> SufficientStatistics:
    """Return statistics whose only score, `key`, is the number of items."""
    return build_sum_statistics({key: np.ones(item_count)})


def _compute_means(keys: list[str], sums: Array) -> dict[str, Array]:
    return _name_columns(keys, divide_or_zero(sums[..., :-1], sums[..., -1:]))


def _name_columns(keys: list[str], sums: Array) -> dict[str, Array]:
    return {key: sums[..., index] for index, key in enumerate(keys)}
