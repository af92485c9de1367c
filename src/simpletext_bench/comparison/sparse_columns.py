"""Ranking on columns with gaps: which runs have enough values, and paired tests on the items that two runs share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from simpletext_bench.baselines.anchors import AnchorStatistics
from simpletext_bench.scoring.floor import FloorBaseline, compare_with_floor
from simpletext_bench.scoring.item_columns import (
    ItemValue,
    drop_columns,
    drop_imputed_values,
    pair_column_values,
    read_column_values,
)
from simpletext_bench.scoring.resampling import DocumentStatistics, group_by_document
from simpletext_bench.scoring.statistics import ItemStatistics, StatisticsByView
from simpletext_bench.scoring.subset import ItemSubset
from simpletext_bench.tasks.data import ItemKey


class SparseColumns:
    """The item columns of `subset.scorer`, for the runs with `run_views`.

    A run has a score in a column if it has values on at least `min_proportion` as many items as the most observed run.
    That run's optional items do not count, so no run raises the threshold by predicting more than is required.
    """

    def __init__(self, subset: ItemSubset, run_views: Sequence[StatisticsByView], min_proportion: float) -> None:
        self._subset, self._scorer = subset, subset.scorer
        self._run_views, self._min_proportion = run_views, min_proportion
        self._min_counts: dict[str, float] = {}

    def has_enough_values(self, score_key: str, views: StatisticsByView) -> bool:
        if score_key not in self._min_counts:
            counts = (self._count_required_items(score_key, run) for run in self._run_views)
            self._min_counts[score_key] = self._min_proportion * max(counts, default=0)
        weight = sum(min(item.weight, 1) for item in self._read_values(score_key, views).values())
        return weight > 0 and round(weight, 6) >= self._min_counts[score_key]

    def drop_sparse_scores(self, views: StatisticsByView, primary_key: str) -> StatisticsByView:
        """Return `views` without the columns in which they have too few values.

        If `primary_key` is a group's score, the values in that group decide for its column.
        """
        keys = {spec.key: spec.key for columns in self._scorer.item_columns for spec in columns.specs}
        if (group_spec := self._scorer.groups.get_spec(primary_key)) and group_spec.overall.key in keys:
            keys[group_spec.overall.key] = primary_key
        sparse_keys = {key for key, counted_key in keys.items() if not self.has_enough_values(counted_key, views)}
        return replace(views, scores=drop_columns(views.scores, sparse_keys))

    def filter_anchors(self, anchors: Sequence[AnchorStatistics], primary_key: str) -> list[AnchorStatistics]:
        """Return `anchors` with only their observed values, and only in the columns where those are enough."""
        filtered = []
        for anchor in anchors:
            views = replace(anchor.views, scores=list(map(drop_imputed_values, anchor.views.scores)))
            filtered.append(anchor._replace(views=self.drop_sparse_scores(views, primary_key)))
        return filtered

    def _count_required_items(self, score_key: str, views: StatisticsByView) -> int:
        """Count the items that every run must predict, and on which `views` have an observed value."""
        group_spec = self._scorer.groups.get_spec(score_key)
        column_key = group_spec.overall.key if group_spec else score_key
        optional_items = {
            item_key for columns in self._scorer.item_columns for item_key in columns.optional_items.get(column_key, ())
        }
        values = self._read_values(score_key, views)
        return sum(values[item_key].observation_count > 0 for item_key in values.keys() - optional_items)

    def _read_values(self, score_key: str, views: StatisticsByView) -> Mapping[ItemKey, ItemValue]:
        return read_subset_values(self._subset, score_key, views.scores)


def read_subset_values(subset: ItemSubset, score_key: str, view: Sequence[ItemStatistics]) -> dict[ItemKey, ItemValue]:
    selected = subset.filter_statistics([statistics for statistics in view if statistics.has_gaps])
    return read_column_values(score_key, subset.scorer.groups.select_statistics(score_key, selected))


def pair_runs(
    subset: ItemSubset, score_key: str, views: Sequence[Sequence[ItemStatistics]]
) -> list[DocumentStatistics]:
    """Return each run's statistics on the items that all `views` have, or an empty list if there is none."""
    paired = pair_column_values(score_key, *(read_subset_values(subset, score_key, view) for view in views))
    return group_by_document(paired, subset.scorer.collection.indexed_sources.documents)


def compare_column_with_floor(
    subset: ItemSubset, score_key: str, direction: int, run: StatisticsByView, floor: StatisticsByView
) -> bool | None:
    """Return whether `run` beats `floor` on their common items, or None if that cannot be tested."""
    if not (tables := pair_runs(subset, score_key, [run.scores, floor.scores])):
        return None
    baseline = FloorBaseline(tables[1].documents, tables[1].statistics)
    return compare_with_floor(score_key, direction, tables[:1], [baseline])[0]
