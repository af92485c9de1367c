"""Scores by group, as selections of the per-item statistics, and which of them are public if references are secret."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.evaluators import ItemSetEvaluator, MultilingualEvaluator
from simpletext_bench.scoring.groups import Group, Grouping
from simpletext_bench.scoring.statistics import ItemStatistics, Scores, aggregate_scores
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemSet

MIN_SECRET_DOCUMENTS = 20  # with fewer documents, a score or an interval's bounds approach the scores of single items

type Evaluator = ItemSetEvaluator | MultilingualEvaluator


@dataclass(frozen=True)
class GroupScoreSpec(ScoreSpec):
    """The declaration of one group's score. Its title and meaning contain untrusted text."""

    group: Group = field(kw_only=True)
    overall: ScoreSpec = field(kw_only=True)  # the same score over all items


def get_overall_spec(spec: ScoreSpec) -> ScoreSpec:
    """Return the counterpart of `spec` over all items, which is `spec` itself unless it is a group's."""
    return spec.overall if isinstance(spec, GroupScoreSpec) else spec


class GroupScores:
    """Derives each group's scores from a run's statistics on all items. Without groups, it derives none.

    Args:
        grouping: The groups.
        collection: The collection that `grouping` divides.
        evaluators: The evaluator of each item set.
        create_evaluator: Creates the evaluator of a part of an item set, which only lists its supported scores.

    Attributes:
        score_specs: The scores that the groups' items support, group by group.

    Raises:
        InputError: If a group's score key equals another score key.
    """

    def __init__(
        self,
        grouping: Grouping,
        collection: Collection,
        evaluators: Sequence[Evaluator],
        create_evaluator: Callable[[ItemSet], Evaluator],
    ) -> None:
        self.grouping, self._collection = grouping, collection
        self._overall_keys = {spec.key for evaluator in evaluators for spec in evaluator.score_specs}
        self._check_key_collisions(self._overall_keys)
        self._last_partition: tuple[Sequence[str], dict[Group, list[int]]] | None = None
        specs = [spec for evaluator in evaluators for spec in self._derive_score_specs(evaluator, create_evaluator)]
        self.score_specs = sorted(specs, key=lambda spec: grouping.groups.index(spec.group))
        self._specs_by_key = {spec.key: spec for spec in specs}

    def with_specs(self, overall_specs: Sequence[ScoreSpec], item_ids: Sequence[str]) -> "GroupScores":
        """Return a copy that also derives `overall_specs`, which have values on a sample of `item_ids`.

        A group's part of the sample may be a single item, so these scores are never public.
        """
        extended = copy(self)
        extended._overall_keys = self._overall_keys | {spec.key for spec in overall_specs}
        self._check_key_collisions(extended._overall_keys)
        groups = [group for group, rows in self._partition_rows(item_ids).items() if rows]
        specs = [self._derive_spec(spec, group, False, True) for group in groups for spec in overall_specs]
        extended.score_specs = [*self.score_specs, *specs]
        extended._specs_by_key = {spec.key: spec for spec in extended.score_specs}
        return extended

    def get_spec(self, score_key: str) -> GroupScoreSpec | None:
        """Return the declaration of `score_key` if it is a group's score."""
        return self._specs_by_key.get(score_key)

    def compute_scores(self, view: Sequence[ItemStatistics]) -> Scores:
        """Return the overall scores of `view`, followed by each group's."""
        scores = aggregate_scores(view)
        self._check_key_collisions(scores)  # The published view has counts that no `ScoreSpec` declares.
        for statistics in self._select_groups(view, self.grouping.groups):
            scores |= aggregate_scores(statistics)
        return scores

    def select_statistics(self, score_key: str, view: Sequence[ItemStatistics]) -> Sequence[ItemStatistics]:
        """Return the statistics that `score_key` is computed from: `view`, or its rows of one group."""
        if any(score_key in statistics.score_keys.values() for statistics in view):
            return view
        groups = [
            group
            for group in self.grouping.groups
            if any(group.prefix + key == score_key for statistics in view for key in statistics.score_keys.values())
        ]
        return next(self._select_groups(view, groups), view)

    def compute_min_coverage(self, verdict: Verdict) -> float:
        """Return the run's lowest non-empty coverage in a public group, or in the items that are in none.

        Items count whether or not they are judged. The result is 1 if the task has no prediction texts.
        """
        if not self.public_groups:
            return 1
        sources, report_spec = self._collection.indexed_sources, self._collection.task.report_spec
        texts = report_spec.get_prediction_texts(verdict.run, sources, sources.texts)
        predicted_ids = {text.item_id for text in texts if text.text.strip()}
        if not predicted_ids:
            return 1
        item_counts = Counter(map(self._get_public_group, sources.texts))
        predicted_counts = Counter(map(self._get_public_group, predicted_ids))
        # If fewer items than `MIN_SECRET_DOCUMENTS` are in no public group, none of them is judged.
        coverages = [
            predicted_counts[key] / count for key, count in item_counts.items() if count >= MIN_SECRET_DOCUMENTS
        ]
        # Convert to the task's own measure of coverage, which may count terms in place of items.
        scale = verdict.nonempty_coverage / (len(predicted_ids) / len(sources.texts))
        return min(coverages) * scale

    def list_withheld_keys(self, verdict: Verdict) -> list[str]:
        """Return the keys that the server withholds: those of all groups, if the run covers too little of one.

        The other groups' keys are included, because subtracting their scores would give that group's.
        """
        min_coverage = self._collection.setup.min_scored_coverage
        return list(self._specs_by_key) if min_coverage and self.compute_min_coverage(verdict) < min_coverage else []

    def remove_withheld_scores(self, scores: Scores, verdict: Verdict, primary_key: str) -> Scores:
        """Return `scores` without `list_withheld_keys`. If that has `primary_key`, only the coverage remains."""
        withheld_keys = set(self.list_withheld_keys(verdict))
        if primary_key in withheld_keys:
            withheld_keys |= self._overall_keys
        return {key: score for key, score in scores.items() if key not in withheld_keys}

    @cached_property
    def public_groups(self) -> set[Group]:
        """The groups with a score that may be shown if the references are secret."""
        return {spec.group for spec in self.score_specs if not spec.reveals_judged_items}

    def _get_public_group(self, item_id: str) -> Group | None:
        group = self.grouping.get_group(item_id)
        return group if group in self.public_groups else None

    def _partition_rows(self, ids: Sequence[str]) -> dict[Group, list[int]]:
        """Call `Grouping.partition_rows`, unless `ids` are those of the last call, as for most views and runs."""
        partition = self._last_partition
        if partition is None or partition[0] != ids:
            partition = self._last_partition = ids, self.grouping.partition_rows(ids)
        return partition[1]

    def _select_groups(self, view: Sequence[ItemStatistics], groups: Sequence[Group]) -> Iterator[list[ItemStatistics]]:
        """Yield the rows of `view` for each of `groups`, under the keys of the scores that the group supports."""
        partitions = [self._partition_rows(statistics.ids) for statistics in view] if groups else []
        for group in groups:
            unsupported_keys = {key for key in self._overall_keys if group.prefix + key not in self._specs_by_key}
            selections = []
            for statistics, rows_by_group in zip(view, partitions, strict=True):
                declared_keys = self._overall_keys.intersection(statistics.score_keys.values())
                if declared_keys and declared_keys <= unsupported_keys:
                    continue  # such as a language in which the group has no items
                keys = {
                    name: group.prefix + key
                    for name, key in statistics.score_keys.items()
                    if key not in unsupported_keys
                }
                selections.append(replace(statistics.select(rows_by_group[group]), score_keys=keys))
            yield selections

    def _derive_score_specs(
        self, evaluator: Evaluator, create_evaluator: Callable[[ItemSet], Evaluator]
    ) -> Iterator[GroupScoreSpec]:
        """Yield the groups' scores on the item set of `evaluator`.

        A leaderboard shows the main rankable ones or, if the task itself defines the groups, all main ones.
        """
        if not self.grouping.groups:
            return
        has_references, item_set = self._collection.has_references, evaluator.item_set
        item_ids = item_set.ids if has_references else list(self._collection.source_texts)
        public_groups = _find_public_groups(self.grouping, self._collection, item_ids)
        is_task_field = self.grouping.field_name == self._collection.task.default_group_by
        # These keys have neither a variant's nor a language's prefix.
        main_keys = {spec.key for spec in evaluator.supported_specs if spec.rankable or is_task_field}
        for group, rows in self._partition_rows(item_ids).items():
            if not rows:
                continue
            group_evaluator = create_evaluator(item_set.select(rows)) if has_references else evaluator
            supported_keys = {spec.key for spec in group_evaluator.score_specs}
            for spec in evaluator.score_specs:
                if spec.key in supported_keys:
                    yield self._derive_spec(spec, group, spec.key in main_keys, group not in public_groups)

    def _derive_spec(self, spec: ScoreSpec, group: Group, is_main: bool, is_secret: bool) -> GroupScoreSpec:
        changes: dict[str, Any] = {
            "key": group.prefix + spec.key,
            "title": f"{spec.title} ({group.label})",
            "meaning": f"{spec.title} on the items whose {self.grouping.field_name} is {group.label}",
            "on_leaderboard": spec.on_leaderboard and is_main,
            "reveals_judged_items": spec.reveals_judged_items or is_secret,
        }
        return GroupScoreSpec(**vars(spec) | changes, group=group, overall=spec)

    def _check_key_collisions(self, overall_keys: Iterable[str]) -> None:
        owners = dict.fromkeys(overall_keys, "another score")
        for key in sorted(owners):
            for group in self.grouping.groups:
                if (group_key := group.prefix + key) in owners:
                    raise InputError(
                        f"Cannot group the items by {format_value(self.grouping.field_name)}: the value "
                        f"{format_value(group.label)} gives the score key {group_key}, which is the key of "
                        f"{owners[group_key]}. Rename the value, or choose another field for `group_by=`."
                    )
                owners[group_key] = f"a score of the value {format_value(group.label)}"


def _find_public_groups(grouping: Grouping, collection: Collection, item_ids: Sequence[str]) -> set[Group]:
    """Return the groups whose scores on `item_ids` reveal no item, neither directly nor by subtraction.

    In each language, such a group has no document or at least `MIN_SECRET_DOCUMENTS`. So have the remaining items,
    whose score follows from the overall score and the public groups' scores. If they have too few, the smallest group
    is added to them.
    """
    documents = collection.indexed_sources.documents
    public_groups, languages = set(grouping.groups), []
    for indices in collection.group_by_language(item_ids).values():
        ids = list(map(item_ids.__getitem__, indices))
        document_ids = list(map(documents.get, ids, ids)) if documents else ids
        rows_by_group: dict[Group | None, list[int]] = {
            None: [row for row, item_id in enumerate(ids) if item_id not in grouping.index_by_id]
        }
        rows_by_group.update(grouping.partition_rows(ids).items())
        documents_by_group = {
            group: set(map(document_ids.__getitem__, rows)) for group, rows in rows_by_group.items() if rows
        }
        languages.append(documents_by_group)
        public_groups -= {group for group, values in documents_by_group.items() if len(values) < MIN_SECRET_DOCUMENTS}

    def list_complementary_candidates() -> Iterator[tuple[int, Group]]:
        for documents_by_group in languages:
            remainder = set().union(*(values for key, values in documents_by_group.items() if key not in public_groups))
            if 0 < len(remainder) < MIN_SECRET_DOCUMENTS:
                yield from ((len(documents_by_group[key]), key) for key in public_groups if key in documents_by_group)

    while smallest := min(list_complementary_candidates(), default=None):
        public_groups.remove(smallest[1])
    return public_groups
