"""A run's per-item sufficient statistics. Scores, subsets, intervals and tests are all computed from these."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.tasks.data import ItemKey

# The precision that Codabench stores. Beyond it, floats differ between processors and numpy releases.
SCORE_DECIMALS = 10

type Scores = dict[str, float]


@dataclass(frozen=True)
class ItemStatistics:
    """The sufficient statistics of a set of items in one view, with one row per item."""

    ids: Sequence[str]  # the source id of each row of `statistics`
    statistics: Sequence[SufficientStatistics]
    score_keys: Mapping[str, str]  # from a formula's score name to the reported key; other scores are omitted
    parts: Sequence[str] | None = None  # distinguish the rows that share a source id
    has_gaps: bool = False  # whether the items differ between runs, as in an `ItemColumns`

    @property
    def item_keys(self) -> list[ItemKey]:
        return list(zip(self.ids, self.parts or repeat(""), strict=False))

    def select(self, row_indices: list[int]) -> "ItemStatistics":
        parts = None if self.parts is None else [self.parts[row] for row in row_indices]
        return ItemStatistics(
            [self.ids[row] for row in row_indices],
            [block.select(row_indices) for block in self.statistics],
            self.score_keys,
            parts,
            self.has_gaps,
        )

    def filter_items(self, predicate: Callable[[ItemKey], bool]) -> "ItemStatistics":
        return self.select([row for row, item_key in enumerate(self.item_keys) if predicate(item_key)])

    def compute_corpus_scores(self) -> Scores:
        scores = merge_corpus_scores(self.statistics)
        return {key: scores[name] for name, key in self.score_keys.items()}

    def compute_item_scores(self) -> dict[str, Array]:
        """Return, for each score key, an array with the score of each item alone. A correlation is omitted."""
        scores = _merge_item_scores(self.statistics)
        return {key: scores[name] for name, key in self.score_keys.items() if name in scores}


@dataclass(frozen=True)
class StatisticsByView:
    """A run's statistics in the two views, `scores` and `published`."""

    scores: Sequence[ItemStatistics]  # over all judged items; this view ranks
    published: Sequence[ItemStatistics]  # over the predicted items, as the overview papers print them
    warnings: Sequence[str] = ()  # these depend on the references, and are as secret as `published`
    counts: Mapping[str, int] = field(default_factory=dict)  # of the whole run; part of the published view


class BatchStatistics(NamedTuple):
    """The statistics of a batch of predictions, in which an item may occur any number of times."""

    statistics: Sequence[SufficientStatistics]  # one row per prediction, sorted by item; none for an empty batch
    row_indices: Array  # the row of each prediction, in the caller's order
    score_keys: Sequence[str]

    def compute_corpus_scores(self) -> Scores:
        """Return the scores of all predictions together. The batch must not be empty."""
        scores = merge_corpus_scores(self.statistics)
        return {key: round(scores[key], SCORE_DECIMALS) for key in self.score_keys}

    def compute_item_scores(self) -> dict[str, Array]:
        """Return, for each score key, an array with the score of each prediction alone. A correlation is omitted."""
        if not self.statistics:
            return {key: np.zeros(0) for key in self.score_keys}
        scores = _merge_item_scores(self.statistics)
        return {key: scores[key][self.row_indices] for key in self.score_keys if key in scores}


def aggregate_scores(statistics: Iterable[ItemStatistics]) -> Scores:
    """Return the rounded corpus scores. For a set without items, counts are 0 and other scores are omitted."""
    return {
        key: round(score, SCORE_DECIMALS)
        for item_statistics in statistics
        for key, score in item_statistics.compute_corpus_scores().items()
        if item_statistics.ids or isinstance(score, int)
    }


def concatenate_views(parts: Sequence[StatisticsByView]) -> StatisticsByView:
    """Concatenate the statistics of `parts`, and keep each distinct warning once. `counts` is left empty."""
    return StatisticsByView(
        [statistics for part in parts for statistics in part.scores],
        [statistics for part in parts for statistics in part.published],
        list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )


def merge_corpus_scores(statistics: Iterable[SufficientStatistics]) -> Scores:
    """Return the unrounded corpus scores of every block in `statistics`, by the formula's score name."""
    return {name: score for block in statistics for name, score in block.compute_corpus_scores().items()}


def _merge_item_scores(statistics: Iterable[SufficientStatistics]) -> dict[str, Array]:
    return {name: scores for block in statistics for name, scores in block.compute_item_scores().items()}
