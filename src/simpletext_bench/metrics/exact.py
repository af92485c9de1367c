"""Exact and near matches of the long form of an abbreviation."""

from collections.abc import Sequence
from typing import override

import numpy as np

from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.items import ExplanationItem, PredictionBatch
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics, build_sum_statistics
from simpletext_bench.text.terms import TERM_SIGNATURE, normalize_term

_MAX_PARTIAL_DISTANCE = 3  # in Levenshtein edits


class ExactMatch(Metric[ExplanationItem, str]):
    """`exact` is the proportion of predictions that equal a reference. `partial` is the proportion whose Levenshtein
    distance to the nearest reference is 1 to 3, so it excludes exact matches. Both texts are first normalised as terms
    are (see `terms`). An empty prediction matches nothing.

    The `published` view gives both as counts over the items that have a prediction, as the SimpleText 2023 overview
    paper does.
    """

    name = "exact"
    summary = "Whether the prediction equals a reference, or nearly does"
    item_type = ExplanationItem
    score_specs = (
        ScoreSpec(
            "exact",
            "Exact match",
            "Proportion of long forms that equal a reference, after term normalisation",
            rankable=True,
            decimals=4,
        ),
        ScoreSpec(
            "partial",
            "Partial match",
            f"Proportion that are not equal, but within {_MAX_PARTIAL_DISTANCE} character edits",
            decimals=4,
        ),
    )

    @override
    def get_signature(self) -> dict[str, str]:
        return {"terms": TERM_SIGNATURE}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return {"rapidfuzz": ["*"]}

    @override
    def compute_statistics(self, batch: PredictionBatch[ExplanationItem, str]) -> list[SufficientStatistics]:
        distances = np.array(
            [_compute_min_distance(normalize_term(text), item.references) for item, text in batch.pair_with_items()]
        )
        is_partial = (distances > 0) & (distances <= _MAX_PARTIAL_DISTANCE)
        return [build_mean_statistics({"exact": distances == 0, "partial": is_partial})]

    @override
    def get_published_statistics(self, statistics: Sequence[SufficientStatistics]) -> list[SufficientStatistics]:
        """Return counts in place of proportions, as the paper reports them."""
        return [build_sum_statistics(statistics[0].compute_item_scores())]


def _compute_min_distance(prediction: str, references: Sequence[str]) -> int:
    """Return the edit distance to the nearest of `references`, capped at `_MAX_PARTIAL_DISTANCE + 1`."""
    from rapidfuzz.distance import Levenshtein

    if not prediction:
        return _MAX_PARTIAL_DISTANCE + 1
    return min(
        Levenshtein.distance(prediction, normalize_term(text), score_cutoff=_MAX_PARTIAL_DISTANCE)
        for text in references
    )
