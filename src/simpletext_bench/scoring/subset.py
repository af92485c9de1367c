"""Scores on a subset of the judged items, from statistics that were computed once on all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.resampling import (
    DocumentStatistics,
    find_statistics_for_score,
    iterate_document_statistics,
)
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import ItemStatistics, Scores, StatisticsByView
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemKey, compute_fingerprint


@dataclass(frozen=True)
class ItemSubset:
    """The items on which runs are scored."""

    scorer: Scorer
    item_keys: set[ItemKey] | None  # None selects all items

    def filter_statistics(self, statistics: Sequence[ItemStatistics]) -> list[ItemStatistics]:
        """Return the subset's rows of `statistics`, without the item sets that become empty."""
        if self.item_keys is not None:
            statistics = [
                item_statistics.filter_items(
                    self.has_source if item_statistics.has_gaps else self.item_keys.__contains__
                )
                for item_statistics in statistics
            ]
        return [item_statistics for item_statistics in statistics if item_statistics.ids]

    def build_result(self, verdict: Verdict, views: StatisticsByView) -> Result:
        """Return the result on the subset. Its signature ends with a fingerprint of the subset's items."""
        views = replace(
            views, scores=self.filter_statistics(views.scores), published=self.filter_statistics(views.published)
        )
        result = self.scorer.build_result(verdict, views)
        if self.item_keys is None:
            return result
        fingerprint = compute_fingerprint(
            [statistics.item_keys for statistics in views.scores if not statistics.has_gaps]
        )
        scores = filter_scores(result.scores, {spec.key for spec in self.score_specs})
        return replace(result, scores=scores, signature=f"{result.signature}|subset:{fingerprint}")

    @cached_property
    def score_specs(self) -> list[ScoreSpec]:
        """The scores that are defined on the subset."""
        if self.item_keys is None:
            return self.scorer.columns
        references, subset = self.scorer.collection.references, self.item_keys
        item_sets = [
            item_set.select([row for row, key in enumerate(item_set.item_keys) if key in subset])
            for item_set in references.item_sets
        ]
        return self.scorer.with_references(replace(references, item_sets=item_sets)).columns

    def get_document_statistics(self, score_key: str, statistics: Sequence[ItemStatistics]) -> DocumentStatistics:
        documents = self.scorer.collection.indexed_sources.documents
        statistics = self.scorer.groups.select_statistics(score_key, self.filter_statistics(statistics))
        return find_statistics_for_score(score_key, iterate_document_statistics(statistics, documents))

    def has_source(self, item_key: ItemKey) -> bool:
        """Return whether the subset has any item of the source of `item_key`."""
        return self.item_keys is None or item_key[0] in self._source_ids

    @cached_property
    def _source_ids(self) -> set[str]:
        return {item_id for item_id, _ in self.item_keys or ()}


def collect_item_keys(statistics: Iterable[ItemStatistics]) -> set[ItemKey]:
    return {item_key for item_statistics in statistics for item_key in item_statistics.item_keys}


def filter_items_by_collections(
    item_keys: set[ItemKey], collection: Collection, within: Sequence[Collection], without: Sequence[Collection]
) -> set[ItemKey]:
    """Return the `item_keys` whose source text is in a collection of `within`, if any, and in none of `without`."""
    if within:
        included_keys = {content_key for other in within for content_key in other.content_keys.values()}
        item_keys = {item_key for item_key in item_keys if collection.content_keys[item_key[0]] in included_keys}
    if without:
        excluded_keys = {content_key for other in without for content_key in other.content_keys.values()}
        item_keys = {item_key for item_key in item_keys if collection.content_keys[item_key[0]] not in excluded_keys}
    return item_keys


def filter_scores(scores: Scores, keys: set[str]) -> Scores:
    return {key: score for key, score in scores.items() if key in keys}
