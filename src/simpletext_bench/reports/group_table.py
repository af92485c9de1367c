"""The table of a run's report that has a row for each group."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.group_scores import GroupScoreSpec, get_overall_spec
from simpletext_bench.scoring.groups import Group
from simpletext_bench.scoring.resampling import compute_bootstrap_intervals, group_by_document
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import Scores, StatisticsByView


class GroupRow(NamedTuple):
    group: Group
    item_count: int | None  # None if the references are secret
    interval: tuple[float, float] | None  # of the table's first score
    floor: float | None  # the trivial baselines' best value of that score in the group


class GroupTable(NamedTuple):
    field_name: str
    main_specs: Sequence[ScoreSpec]  # overall scores, with the primary one first
    all_specs: Sequence[ScoreSpec]
    rows: Sequence[GroupRow]


def build_group_table(
    scorer: Scorer,
    specs: Sequence[GroupScoreSpec],
    views: StatisticsByView,
    trivial_scores: Mapping[str, Scores],
    detail: DetailLevel,
) -> GroupTable | None:
    """Describe the groups' scores `specs`, which `detail` must allow. Return None if there are none."""
    if not specs:
        return None
    grouping, documents = scorer.groups.grouping, scorer.collection.indexed_sources.documents
    primary = get_overall_spec(scorer.primary)
    primary_specs = {spec.group: spec for spec in specs if spec.overall == primary}
    judged_rows = grouping.partition_rows(scorer.collection.judged_ids)
    rows = []
    for group in dict.fromkeys(spec.group for spec in specs):
        interval, floor = None, None
        if spec := primary_specs.get(group):
            tables = group_by_document(scorer.groups.select_statistics(spec.key, views.scores), documents)
            intervals = compute_bootstrap_intervals([table for table in tables if spec.key in table.formula_keys])
            floor_scores = [scores[spec.key] for scores in trivial_scores.values() if spec.key in scores]
            interval = intervals.get(spec.key)
            floor = (min if spec.lower_is_better else max)(floor_scores) if floor_scores and spec.rankable else None
        rows.append(GroupRow(group, len(judged_rows[group]) if detail > DetailLevel.SCORES else None, interval, floor))
    main_specs = dict.fromkeys([primary, *(spec.overall for spec in specs if spec.on_leaderboard)])
    return GroupTable(grouping.field_name, list(main_specs), list(dict.fromkeys(spec.overall for spec in specs)), rows)
