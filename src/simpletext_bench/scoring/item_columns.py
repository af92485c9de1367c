"""Scores whose per-item values are given and not computed by a metric, such as judgements or another tool's scores.

A run may have a value for only some items. Its score is the mean of those, so subsets, groups and intervals need no
special case. Only tests differ: they pair the items that both runs have.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.scoring.statistics import ItemStatistics
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemKey

_COUNT_SUFFIX = "_count"


class ItemValue(NamedTuple):
    """A run's value on one item."""

    value: float
    observation_count: int  # `value` is their mean; 0 if it is imputed for a missing prediction
    weight: float  # in the run's mean


class ItemColumns(ABC):
    """A source of per-item values, which `Scorer.with_item_columns` adds to the metrics' scores.

    Attributes:
        specs: One score for each column.
        item_ids: The sources for which any run can have a value.
        optional_items: By score key, the items that a run may omit without getting an imputed value.
        signature: The parts that identify the values in a result's signature.
        note: Explains the columns under a table.
    """

    specs: Sequence[ScoreSpec]
    item_ids: Sequence[str]
    optional_items: Mapping[str, Sequence[ItemKey]]
    signature: Mapping[str, str]
    note: str

    @abstractmethod
    def get_values(self, verdict: Verdict) -> dict[str, dict[ItemKey, ItemValue]]:
        """Return the values of a validated run, by score key and item."""

    def list_score_specs(self) -> list[ScoreSpec]:
        """Return `specs`, followed by the count of each one's observations, which participants do not see."""
        count_specs = [
            ScoreSpec(
                spec.key + _COUNT_SUFFIX,
                f"{spec.title} count",
                f"The number of the run's predictions that have a value for {spec.title}",
                decimals=0,
                on_leaderboard=False,
                reveals_judged_items=True,
            )
            for spec in self.specs
        ]
        return [*self.specs, *count_specs]

    def compute_statistics(self, verdict: Verdict) -> list[ItemStatistics]:
        """Return the statistics of each column in which the run has any value."""
        return [build_column_statistics(key, values) for key, values in self.get_values(verdict).items() if values]


def build_column_statistics(score_key: str, values: Mapping[ItemKey, ItemValue]) -> ItemStatistics:
    """Return the statistics of the weighted mean of `values`, which must not be empty."""
    item_keys = sorted(values)
    matrix = np.array(
        [(item.value * item.weight, item.weight, item.observation_count) for item in map(values.__getitem__, item_keys)]
    )
    return ItemStatistics(
        [item_id for item_id, _ in item_keys],
        [SufficientStatistics(matrix.astype(np.float64), _compute_mean_and_count)],
        {"mean": score_key, "count": score_key + _COUNT_SUFFIX},
        [part for _, part in item_keys],
        has_gaps=True,
    )


def read_column_values(score_key: str, view: Iterable[ItemStatistics]) -> dict[ItemKey, ItemValue]:
    """Return the values from which `build_column_statistics` built the rows of `score_key` in `view`, if any."""
    return {
        item_key: ItemValue(total / weight, round(count), weight)
        for statistics in view
        if statistics.has_gaps and statistics.score_keys.get("mean") == score_key
        for item_key, (total, weight, count) in zip(
            statistics.item_keys, statistics.statistics[0].matrix.tolist(), strict=True
        )
    }


def pair_column_values(score_key: str, *runs: Mapping[ItemKey, ItemValue]) -> list[ItemStatistics]:
    """Return the statistics of each of `runs` on the items that all have, or an empty list if there is none.

    An imputed value then has full weight, because the other run's observation selected its item.
    """
    common_keys = set(runs[0]).intersection(*runs[1:])
    return [
        build_column_statistics(
            score_key, {key: run[key]._replace(weight=run[key].observation_count or 1) for key in common_keys}
        )
        for run in (runs if common_keys else ())
    ]


def drop_imputed_values(statistics: ItemStatistics) -> ItemStatistics:
    if not statistics.has_gaps:
        return statistics
    return statistics.select(np.flatnonzero(statistics.statistics[0].matrix[:, 2]).tolist())


def drop_columns(view: Iterable[ItemStatistics], score_keys: set[str]) -> list[ItemStatistics]:
    """Return `view` without the means of the columns `score_keys`. Their counts remain."""
    return [
        replace(statistics, score_keys={"count": statistics.score_keys["count"]})
        if statistics.has_gaps and statistics.score_keys.get("mean") in score_keys
        else statistics
        for statistics in view
    ]


def _compute_mean_and_count(sums: Array) -> dict[str, Array]:
    return {"mean": divide_or_zero(sums[..., 0], sums[..., 1]), "count": sums[..., 2].round().astype(np.int64)}
