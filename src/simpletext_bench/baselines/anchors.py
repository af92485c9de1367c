"""Anchors: the rows that give a results table its scale. They score the trivial baselines and the references."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simpletext_bench.baselines.random_guess import compute_random_guess_statistics
from simpletext_bench.errors import InvalidRunError
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.scoring.diagnostics import ItemDiagnostics
from simpletext_bench.scoring.floor import Floor, FloorBaseline
from simpletext_bench.scoring.resampling import find_statistics_for_score, group_by_document
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import ItemStatistics, StatisticsByView
from simpletext_bench.scoring.validation import Verdict, validate_run
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.data import ItemKey, ItemSet

RANDOM_GUESS_NAME = "guessing"  # the guesser's name among the trivial baselines


class AnchorStatistics(NamedTuple):
    """The per-item statistics of one anchor. `verdict.run_id` is its name."""

    verdict: Verdict
    views: StatisticsByView
    diagnostics: ItemDiagnostics = ItemDiagnostics()
    is_leave_one_out: bool = False  # Each reference was scored against the item's other references.
    threshold: float | None = None  # only for the guesser: see `RandomGuessStatistics`


def compute_trivial_anchors(
    scorer: Scorer, runs: Mapping[str, list[Row]], with_analyses: bool
) -> dict[str, AnchorStatistics]:
    """Return the statistics of each of the trivial `runs`, by name. Runs that are invalid on this data are skipped."""
    anchors: dict[str, AnchorStatistics] = {}
    for name, rows in runs.items():
        # The "Source" run equals a trivial baseline's run, so reuse the statistics.
        if duplicate := next((anchor for other_name, anchor in anchors.items() if runs[other_name] == rows), None):
            anchors[name] = duplicate._replace(verdict=replace(duplicate.verdict, run_id=name))
            continue
        with suppress(InvalidRunError):
            verdict = _validate_anchor_run(name, rows, scorer)
            analyses = scorer.compute_analysis_statistics(verdict) if with_analyses else {}
            anchors[name] = AnchorStatistics(
                verdict, scorer.compute_statistics(verdict), ItemDiagnostics(analyses=analyses)
            )
    return anchors


def compute_random_guess_anchors(
    scorer: Scorer, score_key: str, direction: int, view: str = "scores", subset: set[ItemKey] | None = None
) -> list[AnchorStatistics]:
    """Return the expected statistics of the task's best guesser, or an empty list if the task has none."""
    statistics = compute_random_guess_statistics(scorer, score_key, direction, view, subset)
    if statistics is None:
        return []
    verdict = Verdict(scorer.task.name, RANDOM_GUESS_NAME, coverage=1.0, warnings=[], run=None)
    return [AnchorStatistics(verdict, statistics.views, threshold=statistics.threshold)]


def compute_reference_anchor(scorer: Scorer) -> AnchorStatistics | None:
    """Score the references as a run, or return None if they are not a valid run.

    If items have several references, each is scored against the others (leave-one-out).
    """
    try:
        return _score_references(scorer)
    except InvalidRunError:
        return None


def select_floor_anchors(best_first: Sequence[AnchorStatistics]) -> list[AnchorStatistics]:
    """Return the anchors that a run must beat: the first of `best_first`, and the guesser."""
    return [anchor for index, anchor in enumerate(best_first) if index == 0 or anchor.threshold is not None]


def build_floor(scorer: Scorer, runs: Mapping[str, list[Row]]) -> Floor:
    """Score the trivial `runs` and the guesser, for the report of a single run."""
    primary = scorer.primary
    anchors = list(compute_trivial_anchors(scorer, runs, with_analyses=False).values())
    if primary.rankable:
        anchors += compute_random_guess_anchors(scorer, primary.key, primary.direction)
    scores = {anchor.verdict.run_id: scorer.build_result(anchor.verdict, anchor.views).scores for anchor in anchors}
    if not primary.rankable:
        return Floor(scores)
    anchors.sort(key=lambda anchor: -primary.direction * scores[anchor.verdict.run_id][primary.key])
    documents = scorer.collection.indexed_sources.documents
    floor_baselines = []
    for anchor in select_floor_anchors(anchors):
        view = scorer.groups.select_statistics(primary.key, anchor.views.scores)
        table = find_statistics_for_score(primary.key, group_by_document(view, documents))
        floor_baselines.append(FloorBaseline(table.documents, table.statistics, anchor.threshold))
    return Floor(scores, floor_baselines)


def _validate_anchor_run(name: str, rows: list[Row], scorer: Scorer) -> Verdict:
    """Validate `rows` as the run `name`, without the collection's coverage and level requirements."""
    unrestricted_collection = scorer.collection.with_config(min_coverage=0, level=None)
    return replace(validate_run(rows, unrestricted_collection), run_id=name)


def _score_references(scorer: Scorer) -> AnchorStatistics:
    # Use only the first reference set. Its references do not apply to the other sets' columns, which stay empty.
    if reference_sets := scorer.collection.references.list_reference_sets():
        scorer = scorer.with_references(reference_sets[0].references)
    references = scorer.collection.references
    verdict = _validate_anchor_run("Reference", references.to_run_rows(), scorer)
    folds_by_item_set = [_build_leave_one_out_folds(items, scorer.task) for items in references.item_sets]
    fold_views = [
        scorer.compute_item_set_statistics(items, predictions)
        for items, predictions in folds_by_item_set
        if predictions
    ]
    if not fold_views:
        return AnchorStatistics(verdict, scorer.compute_statistics(verdict))
    scores = [_average_folds(statistics) for views in fold_views for statistics in views.scores]
    published = [_average_folds(statistics) for views in fold_views for statistics in views.published]
    return AnchorStatistics(verdict, StatisticsByView(scores, published), is_leave_one_out=True)


def _build_leave_one_out_folds(items: ItemSet, task: AnyTask) -> tuple[ItemSet, list[object]]:
    """Return a copy of each of `items` per held-out reference, and the held-out references as their predictions."""
    indices, fold_items, predictions = [], [], []
    for index, item in enumerate(items.items):
        for fold_item, held_out_reference in task.build_reference_folds(item):
            indices.append(index)
            fold_items.append(fold_item)
            predictions.append(held_out_reference)
    return replace(items.select(indices), items=fold_items), predictions


def _average_folds(folds: ItemStatistics) -> ItemStatistics:
    """Return each item's mean statistics over its `folds`, independent of the order and number of its references."""
    row_by_key = {key: row for row, key in enumerate(dict.fromkeys(folds.item_keys))}
    rows = [row_by_key[key] for key in folds.item_keys]
    mean_statistics = []
    for statistics in folds.statistics:
        sums = np.zeros((len(row_by_key), statistics.matrix.shape[1]))
        np.add.at(sums, rows, statistics.matrix)
        means = sums / np.bincount(rows)[:, None]
        if np.array_equal(means, means.round()):  # Counts stay integers.
            means = means.astype(statistics.matrix.dtype)
        mean_statistics.append(SufficientStatistics(means, statistics.formula))
    item_ids, part_ids = [item_id for item_id, _ in row_by_key], [part_id for _, part_id in row_by_key]
    return ItemStatistics(item_ids, mean_statistics, folds.score_keys, part_ids)
