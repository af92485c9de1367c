"""The floor, which is the best score of the trivial baselines, and the test of whether a run beats it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any, NamedTuple, Self

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.scoring.resampling import (
    SIGNIFICANCE_LEVEL,
    DocumentStatistics,
    compute_paired_p_values,
    pad_documents,
)
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, Scores

MIN_TEST_DOCUMENTS = 6  # The smallest two-sided p-value is 2 / 2**n, which is below SIGNIFICANCE_LEVEL from n = 6.
_MAX_SHUFFLE_COUNT, _MIN_SHUFFLE_COUNT = 10_000, 1000
_MAX_SWAP_COUNT = 10**7  # shuffles times documents
_MAX_RUNS_PER_BATCH = 150  # keeps the time linear in the number of runs; all batches get the same shuffles


class FloorBaseline(NamedTuple):
    """A trivial baseline against which runs are tested."""

    documents: list[str]
    statistics: Array  # one row per document
    threshold: float | None = None  # the score to exceed, from the seeded draws of a random-guess baseline


@dataclass(frozen=True)
class Floor:
    """The trivial baselines' scores and statistics. `baselines` is as secret as the references."""

    trivial_scores: Mapping[str, Scores] = field(default_factory=dict)  # by baseline name
    baselines: Sequence[FloorBaseline] = field(default=(), repr=False)  # on the primary score

    def to_json(self) -> dict[str, Any]:
        baselines = [baseline._asdict() | {"statistics": baseline.statistics.tolist()} for baseline in self.baselines]
        return {"trivial_scores": self.trivial_scores, "opponents": baselines}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        baselines = [
            FloorBaseline(**baseline | {"statistics": np.array(baseline["statistics"])})
            for baseline in stored["opponents"]
        ]
        return cls(stored["trivial_scores"], baselines)


def compare_with_floor(
    score_key: str, direction: int, run_statistics: Sequence[DocumentStatistics], baselines: Sequence[FloorBaseline]
) -> list[bool | None]:
    """Return whether each run in `run_statistics` beats all `baselines`.

    The value is None for a run with a better score on too few documents to test. Each run must have a row for every
    judged document. The p-values are not corrected, so that one run's outcome does not depend on the other runs.
    """

    def compute_directed_score(statistics: Array) -> float:
        return direction * round(
            float(run_statistics[0].compute_scores(statistics.sum(axis=0))[score_key]), SCORE_DECIMALS
        )

    run_scores = [compute_directed_score(run.statistics) for run in run_statistics]
    floor_score = max(compute_directed_score(baseline.statistics) for baseline in baselines)
    document_count = len(run_statistics[0].documents)
    if document_count < MIN_TEST_DOCUMENTS:
        return [None if score > floor_score else False for score in run_scores]
    thresholds = [
        round(direction * baseline.threshold, SCORE_DECIMALS)
        for baseline in baselines
        if baseline.threshold is not None
    ]
    winners = {index for index, score in enumerate(run_scores) if score > max([floor_score, *thresholds])}
    shuffle_count = min(_MAX_SHUFFLE_COUNT, max(_MIN_SHUFFLE_COUNT, _MAX_SWAP_COUNT // document_count))
    for baseline in baselines:
        if not winners:
            break
        baseline_statistics = pad_documents(
            run_statistics[0].documents,
            replace(run_statistics[0], documents=baseline.documents, statistics=baseline.statistics),
        )
        for indices in batched(sorted(winners), _MAX_RUNS_PER_BATCH):
            paired = [baseline_statistics, *(run_statistics[index] for index in indices)]
            pairs = [(0, index) for index in range(1, len(paired))]
            p_values = compute_paired_p_values(score_key, paired, pairs, shuffle_count=shuffle_count)
            winners -= {
                index for index, p_value in zip(indices, p_values, strict=True) if p_value >= SIGNIFICANCE_LEVEL
            }
    return [index in winners for index in range(len(run_statistics))]
