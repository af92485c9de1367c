"""Agreement among the judges on each aspect, and the correlation of each metric with their ratings.

The field names of the result types are keys in the output of `simpletext agreement --json`.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from simpletext_bench.annotation.coefficients import (
    Correlation,
    MeasurementLevel,
    compute_cohen_kappa,
    compute_item_correlation,
    compute_krippendorff_alpha,
    compute_run_correlation,
    compute_weighted_kappa,
)
from simpletext_bench.annotation.metric_values import MetricValues
from simpletext_bench.annotation.ratings import AspectRatings, Ratings, Votes
from simpletext_bench.arrays import Array
from simpletext_bench.scoring.statistics import SCORE_DECIMALS
from simpletext_bench.tasks.annotation_spec import AnnotationKey


class JudgePairAgreement(NamedTuple):
    judges: tuple[str, str]
    answers: int  # the number of predictions that both have judged
    kappa: float | None
    weighted_kappa: float | None  # always None on a nominal scale


class MetricAgreement(NamedTuple):
    by_item: Correlation | None
    by_run: Correlation | None


@dataclass(frozen=True)
class AspectAgreement:
    name: str
    scale: MeasurementLevel
    judges: int  # the number of judges
    answers: int  # the number of judged predictions
    shared_answers: int  # the number of predictions with several judges
    alpha: float | None
    alpha_by_label: dict[str, float | None]
    pairs: list[JudgePairAgreement]
    metrics: dict[str, MetricAgreement]  # by score key


def compute_agreement(
    ratings: Ratings,
    metrics: Mapping[str, MetricValues],
    documents: Mapping[str, str],
    scale: MeasurementLevel | None = None,
) -> list[AspectAgreement]:
    """Return the agreement on each aspect that has ratings.

    `documents` maps item ids to document ids, for resampling. `scale` overrides the scale of every aspect.
    """
    excluded_runs = list_sparsely_rated_runs(ratings)
    run_keys = [keys for run_id, keys in ratings.keys_by_run.items() if run_id not in excluded_runs]
    agreements = []
    for aspect in ratings.aspects:
        if not aspect.votes and not aspect.scores:
            continue
        aspect_scale = scale or aspect.scale
        agreements.append(
            AspectAgreement(
                name=aspect.name,
                scale=aspect_scale,
                judges=len(set().union(*aspect.votes.values())),
                answers=len(aspect.votes),
                shared_answers=sum(len(votes_by_judge) > 1 for votes_by_judge in aspect.votes.values()),
                alpha=_compute_alpha(aspect.votes, aspect_scale),
                alpha_by_label={
                    code: _compute_alpha(votes, "nominal") for code, votes in aspect.votes_by_label.items()
                },
                pairs=_compare_judge_pairs(aspect.votes, aspect_scale),
                metrics={
                    score_key: MetricAgreement(
                        _correlate_by_item(aspect, values, documents), _correlate_by_run(aspect, values, run_keys)
                    )
                    for score_key, values in metrics.items()
                    if aspect.scores
                },
            )
        )
    return agreements


def list_sparsely_rated_runs(ratings: Ratings) -> list[str]:
    """Return the ids of the runs with under half the median number of rated predictions.

    A run that was not sampled may share a few predictions with the sampled runs, but those do not represent it.
    """
    median_count = median([len(keys) for keys in ratings.keys_by_run.values() if keys] or [1])
    return [run_id for run_id, keys in ratings.keys_by_run.items() if 2 * len(keys) < median_count]


def _compute_alpha(votes: Votes, scale: MeasurementLevel) -> float | None:
    return compute_krippendorff_alpha([list(votes_by_judge.values()) for votes_by_judge in votes.values()], scale)


def _compare_judge_pairs(votes: Votes, scale: MeasurementLevel) -> list[JudgePairAgreement]:
    votes_by_pair: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for votes_by_judge in votes.values():
        for first_judge, second_judge in combinations(sorted(votes_by_judge), 2):
            votes_by_pair[first_judge, second_judge].append((votes_by_judge[first_judge], votes_by_judge[second_judge]))
    agreements = []
    for judges, paired_votes in sorted(votes_by_pair.items()):
        first_votes, second_votes = np.array(paired_votes).T
        kappa = compute_cohen_kappa(first_votes, second_votes)
        weighted_kappa = None if scale == "nominal" else compute_weighted_kappa(first_votes, second_votes)
        agreements.append(JudgePairAgreement(judges, len(paired_votes), kappa, weighted_kappa))
    return agreements


def _correlate_by_item(aspect: AspectRatings, values: MetricValues, documents: Mapping[str, str]) -> Correlation | None:
    keys = sorted(aspect.scores.keys() & values.item_scores.keys())
    metric_scores = np.array([values.item_scores[key] for key in keys])
    judge_scores = _round_scores([aspect.scores[key] for key in keys])
    return compute_item_correlation(metric_scores, judge_scores, [documents.get(key[0], key[0]) for key in keys])


def _correlate_by_run(
    aspect: AspectRatings, values: MetricValues, run_keys: list[set[AnnotationKey]]
) -> Correlation | None:
    """Correlate each run's corpus score with its mean rating, both over the predictions that have both values."""
    shared_keys = [sorted(keys & aspect.scores.keys() & values.item_scores.keys()) for keys in run_keys]
    metric_scores = _round_scores([values.compute_corpus_score(keys) for keys in shared_keys if keys])
    judge_scores = _round_scores([fmean(aspect.scores[key] for key in keys) for keys in shared_keys if keys])
    return compute_run_correlation(metric_scores, judge_scores)


def _round_scores(scores: list[float]) -> Array:
    """Round `scores`, so that equal means are ties regardless of the order of summation."""
    rounded_scores: Array = np.round(np.array(scores, dtype=float), SCORE_DECIMALS)
    return rounded_scores
