"""The floor of a label task: random guessing, at the positive rate that maximises the expected score.

A guesser is a mixture of constant runs: each item independently takes its prediction from one of them. The expected
statistics of an item are therefore the weighted mean of its statistics in those runs.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.scoring.resampling import (
    RESAMPLING_SEED,
    SIGNIFICANCE_LEVEL,
    DocumentStatistics,
    find_statistics_for_score,
    group_by_document,
)
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, ItemStatistics, StatisticsByView
from simpletext_bench.tasks.base import Guesser
from simpletext_bench.tasks.data import ItemKey, ItemSet

_SAMPLE_COUNT = 999
_GRID_SIZE = 101
_GRID_REFINEMENTS = 4  # Each is 50 times finer, so the optimum's score is exact to `SCORE_DECIMALS`.
_MAX_BATCH_VALUES = 2**22


class RandomGuessStatistics(NamedTuple):
    views: StatisticsByView  # the expected statistics of each item
    threshold: float  # Fewer than `SIGNIFICANCE_LEVEL` / 2 of the seeded samples score better.


def compute_random_guess_statistics(
    scorer: Scorer, score_key: str, direction: int, view: str = "scores", subset: set[ItemKey] | None = None
) -> RandomGuessStatistics | None:
    """Optimise the task's guesser for `score_key` on the items in `subset`. Return None if the task has no guesser.

    For a group's score, it is optimised on that group's items. `direction` is 1 if higher is better and -1
    otherwise. `view` names a field of `StatisticsByView`.
    """
    items = scorer.collection.references.item_sets[0]
    if subset is not None:
        items = items.select([index for index, key in enumerate(items.item_keys) if key in subset])
    target_rows: Sequence[int] = range(len(items.ids))
    if spec := scorer.groups.get_spec(score_key):
        target_rows, score_key = scorer.groups.grouping.partition_rows(items.ids)[spec.group], spec.overall.key
    guesser = scorer.task.create_guesser(items, score_key) if target_rows else None
    if guesser is None:
        return None
    constant_runs = [scorer.compute_item_set_statistics(items, predictions) for predictions in guesser.constant_runs]
    groups = _ItemGroups(
        items, target_rows, guesser, [getattr(run, view) for run in constant_runs], score_key, direction
    )
    rate, trial_counts = max(
        ((groups.find_best_rate(counts), counts) for counts in map(np.array, guesser.trial_count_options)),
        key=lambda candidate: groups.compute_expected_values(np.array([candidate[0]]), candidate[1]).item(),
    )
    probabilities = _compute_probabilities(np.array(rate), trial_counts, guesser)

    def mix_view(statistics_by_run: list[Sequence[ItemStatistics]]) -> list[ItemStatistics]:
        return [_mix_statistics(components, probabilities) for components in zip(*statistics_by_run, strict=True)]

    views = StatisticsByView(
        mix_view([run.scores for run in constant_runs]), mix_view([run.published for run in constant_runs])
    )
    return RandomGuessStatistics(views, groups.sample_threshold(probabilities))


class _ItemGroups:
    """Groups of equal items. These have equal statistics, so the search and the sampling handle a group at once."""

    def __init__(
        self,
        items: ItemSet,
        rows: Sequence[int],
        guesser: Guesser,
        statistics_by_run: Sequence[Sequence[ItemStatistics]],
        score_key: str,
        direction: int,
    ) -> None:
        self._guesser, self._score_key, self._direction = guesser, score_key, direction
        group_sizes = Counter(map(items.items.__getitem__, rows))
        index_by_item = {items.items[index]: index for index in rows}
        # One representative item per group, in the order of `group_by_document`.
        self._indices = sorted(index_by_item.values(), key=items.ids.__getitem__)
        self._sizes = np.array([group_sizes[items.items[index]] for index in self._indices])
        tables = [
            find_statistics_for_score(score_key, group_by_document([part.select(self._indices) for part in run], {}))
            for run in statistics_by_run
        ]
        self._table: DocumentStatistics = tables[0]
        self._statistics = np.stack([table.statistics for table in tables], axis=1)  # [group, constant run, statistic]

    def compute_expected_values(self, rates: Array, trial_counts: Array) -> Array:
        """Return the score of the expected statistics at each of `rates`, signed so that higher is better."""
        probabilities = _compute_probabilities(rates, trial_counts[self._indices], self._guesser)
        return self._compute_signed_scores(probabilities * self._sizes[:, None])

    def find_best_rate(self, trial_counts: Array) -> float:
        """Return the positive rate with the best expected score, by a grid search with repeated refinement."""
        low, high, best_rate = 0.0, 1.0, 0.5
        for _ in range(_GRID_REFINEMENTS):
            rates = np.linspace(low, high, _GRID_SIZE)
            values = self.compute_expected_values(rates, trial_counts)
            # Break ties, as between all rates for AUROC, towards 0.5, whose samples have the highest variance.
            best_rate = float(rates[np.lexsort((abs(rates - 0.5), -values))[0]])
            step = rates[1] - rates[0]
            low, high = max(best_rate - step, 0), min(best_rate + step, 1)
        return best_rate

    def sample_threshold(self, probabilities: Array) -> float:
        """Sample random runs with `probabilities`, and return the critical score at `SIGNIFICANCE_LEVEL` / 2."""
        generator = np.random.default_rng(RESAMPLING_SEED)
        group_probabilities = probabilities[self._indices]
        batch_size = max(1, _MAX_BATCH_VALUES // group_probabilities.size)
        batch_scores = []
        for start in range(0, _SAMPLE_COUNT, batch_size):
            shape = (min(batch_size, _SAMPLE_COUNT - start), len(self._sizes))
            counts = generator.multinomial(self._sizes, group_probabilities, shape)
            batch_scores.append(self._compute_signed_scores(counts))
        tail_count = round((_SAMPLE_COUNT + 1) * SIGNIFICANCE_LEVEL / 2)
        return float(self._direction * np.sort(np.concatenate(batch_scores))[-tail_count])

    def _compute_signed_scores(self, counts: Array) -> Array:
        """Return one score per sample, times the direction. `counts` has the axes [sample, group, constant run]."""
        scores = self._table.compute_scores(np.tensordot(counts, self._statistics, axes=2))[self._score_key]
        signed_scores: Array = np.round(self._direction * scores, SCORE_DECIMALS + 2)
        return signed_scores


def _compute_probabilities(rates: Array, trial_counts: Array, guesser: Guesser) -> Array:
    """Return each constant run's probability, with the axes [*axes of `rates`, item, constant run]."""
    negative_probability = (1 - rates[..., None, None]) ** trial_counts[:, None]
    weights = np.array(guesser.positive_weights)
    return np.concatenate([negative_probability, (1 - negative_probability) * weights / weights.sum()], axis=-1)


def _mix_statistics(components: Sequence[ItemStatistics], probabilities: Array) -> ItemStatistics:
    """Return the expected statistics of items that take their row from `components` with `probabilities`."""
    expected_statistics = []
    for alternatives in zip(*(component.statistics for component in components), strict=True):
        first = alternatives[0]
        if all(np.array_equal(alternative.matrix, first.matrix) for alternative in alternatives):
            expected_statistics.append(first)  # Counts stay integers.
            continue
        weighted = (alternative.matrix * probabilities[:, [index]] for index, alternative in enumerate(alternatives))
        expected_statistics.append(SufficientStatistics(sum(weighted, np.zeros(first.matrix.shape)), first.formula))
    return replace(components[0], statistics=expected_statistics)
