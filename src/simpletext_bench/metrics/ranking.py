"""Ranked retrieval measures, as trec_eval computes them."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress, count
from typing import override

import numpy as np

from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.items import TOP_DOCUMENT_COUNT, PredictionBatch, QueryItem, RetrievedDocuments
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option

type RankedGrade = tuple[int, int]  # a judged document's one-based rank, and its grade

_create_rankable_spec = partial(ScoreSpec, rankable=True, decimals=4)


class RankingMeasures(Metric[QueryItem, RetrievedDocuments]):
    """trec_eval's measures with `-c`: means over all judged queries, with 0 for a query that the run omits. The tests
    check them against trec_eval's expected outputs, and against ir_measures on runs with ties.

    - NDCG's gain is the grade. The other measures are binary, with the threshold `relevant_from`.
    - An unjudged document is not relevant, except in Bpref, which ignores it. A grade below 0 means unjudged.
    - As in trec_eval, the run's scores are compared as 32-bit floats, and ties are ordered by descending document id.
    - `options: {depth: 100}` in `collection.yaml` scores only the first 100 documents of each query.
    - `judged_at_10` is withheld in phases whose references are secret.
    """

    name = "ranking"
    summary = "How highly the relevant documents are ranked"
    item_type = QueryItem
    score_specs = (
        _create_rankable_spec("ndcg_at_10", "NDCG@10", "Normalised discounted cumulative gain of the first 10"),
        _create_rankable_spec("ndcg_at_5", "NDCG@5", "Normalised discounted cumulative gain of the first 5"),
        _create_rankable_spec("ndcg_at_20", "NDCG@20", "Normalised discounted cumulative gain of the first 20"),
        _create_rankable_spec("mrr", "MRR", "Reciprocal rank of the first relevant document"),
        _create_rankable_spec("precision_at_10", "P@10", "Relevant documents among the first 10, divided by 10"),
        _create_rankable_spec("precision_at_20", "P@20", "Relevant documents among the first 20, divided by 20"),
        _create_rankable_spec("bpref", "Bpref", "How rarely judged non-relevant documents precede relevant ones"),
        _create_rankable_spec("map", "MAP", "Mean precision at each relevant document, with 0 if it is not retrieved"),
        _create_rankable_spec("comb_ndcg_at_10", "NDCG@10 (combined)", "NDCG@10 of the ranking by comb_score"),
        ScoreSpec(
            "judged_at_10",
            "Judged@10",
            "Proportion of the first 10 that were judged",
            decimals=4,
            reveals_judged_items=True,
        ),
    )
    options = (
        Option("relevant_from", 1, "The lowest grade that counts as relevant. NDCG uses all grades.", minimum=1),
    )
    usage_notes = ("An unjudged document counts as not relevant, except in Bpref, which ignores it.",)
    implementation_notes = (
        "The measures are trec_eval's with `-c`: means over all judged queries, with 0 for a missing one. "
        "NDCG's gain is the grade.",
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[QueryItem, RetrievedDocuments]) -> list[SufficientStatistics]:
        min_relevant_grade = self.option_values["relevant_from"]
        rows = [_score_query(item, retrieved, min_relevant_grade) for item, retrieved in batch.pair_with_items()]
        values = {spec.key: np.array([row[spec.key] for row in rows]) for spec in self.score_specs}
        return [build_mean_statistics(values)]

    @override
    def get_signature(self) -> dict[str, str]:
        return {"ranking": f"trec_eval-c-l{self.option_values['relevant_from']}"}

    @override
    def get_warnings(self, batch: PredictionBatch[QueryItem, RetrievedDocuments]) -> list[str]:
        if all(item.grades.keys().isdisjoint(retrieved.by_relevance) for item, retrieved in batch.pair_with_items()):
            return ["None of the run's documents was judged for its query. Check that its ids are from this corpus."]
        return []


def _score_query(item: QueryItem, retrieved: RetrievedDocuments, min_relevant_grade: int) -> dict[str, float]:
    document_ids = retrieved.by_relevance[: item.depth]
    judged = _find_judged_documents(document_ids, item.grades)
    ideal_grades = sorted(item.grades.values(), reverse=True)
    relevant_ranks = [rank for rank, grade in judged if grade >= min_relevant_grade]
    relevant_count = sum(grade >= min_relevant_grade for grade in ideal_grades)
    precisions = [hit_count / rank for hit_count, rank in enumerate(relevant_ranks, start=1)]
    top_count = min(len(document_ids), TOP_DOCUMENT_COUNT)
    judged_top_count = sum(rank <= TOP_DOCUMENT_COUNT for rank, _ in judged[:TOP_DOCUMENT_COUNT])
    combined_top_ids = retrieved.by_combined_score[: item.depth][:TOP_DOCUMENT_COUNT]
    combined_judged = _find_judged_documents(combined_top_ids, item.grades)
    return {
        **{f"ndcg_at_{cutoff}": _compute_ndcg(judged, ideal_grades, cutoff) for cutoff in (5, 10, 20)},
        **{f"precision_at_{cutoff}": bisect(relevant_ranks, cutoff) / cutoff for cutoff in (10, 20)},
        "mrr": 1 / relevant_ranks[0] if relevant_ranks else 0,
        "map": sum(precisions) / relevant_count if relevant_count else 0,
        "bpref": _compute_bpref(judged, relevant_count, len(ideal_grades) - relevant_count, min_relevant_grade),
        "comb_ndcg_at_10": _compute_ndcg(combined_judged, ideal_grades, TOP_DOCUMENT_COUNT),
        "judged_at_10": judged_top_count / top_count if top_count else 0,
    }


def _find_judged_documents(document_ids: Sequence[str], grades: Mapping[str, int]) -> list[RankedGrade]:
    ranks = compress(count(1), map(grades.__contains__, document_ids))
    return [(rank, grades[document_ids[rank - 1]]) for rank in ranks]


def _compute_ndcg(judged: Sequence[RankedGrade], ideal_grades: Sequence[int], cutoff: int) -> float:
    ideal_dcg = _compute_dcg(list(enumerate(ideal_grades[:cutoff], start=1)))
    dcg = _compute_dcg([(rank, grade) for rank, grade in judged[:cutoff] if rank <= cutoff])
    return dcg / ideal_dcg if ideal_dcg else 0


def _compute_dcg(judged: Sequence[RankedGrade]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in judged)


def _compute_bpref(
    judged: Sequence[RankedGrade], relevant_count: int, nonrelevant_count: int, min_relevant_grade: int
) -> float:
    total, preceding_nonrelevant_count = 0.0, 0
    for _, grade in judged:
        if grade < min_relevant_grade:
            preceding_nonrelevant_count += 1
        elif preceding_nonrelevant_count:
            total += 1 - min(preceding_nonrelevant_count, relevant_count) / min(nonrelevant_count, relevant_count)
        else:
            total += 1
    return total / relevant_count if relevant_count else 0
