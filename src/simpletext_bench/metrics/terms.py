"""Measures of ranked, graded terms against the judged terms of each sentence."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, SpottedTerms, TermSpottingItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_sum_statistics

MAX_TERMS_PER_SENTENCE = 5  # lower-ranked terms are not scored
_DISCOUNTS = [1 / math.log2(rank + 2) for rank in range(MAX_TERMS_PER_SENTENCE)]


class TermMeasures(Metric[TermSpottingItem, SpottedTerms]):
    """Micro-averaged precision, recall and F1, and mean nDCG, of the first five distinct terms of each judged sentence.

    Terms match after NFC, case folding, collapsing white space, and replacing typographic apostrophes, quotes and
    hyphens and full-width letters with ASCII. Spaces are ignored in scripts that have none between words.

    - Gold terms are the well-delimited terms (`limits_ok`) and the corrections of the others (`corrected`); in
      complexity-spotting, only those with a `difficulty` above 0. A correction counts as judged too. An unjudged term
      is wrong.
    - A term that was judged and is also a correction keeps its own judgement. A term that is only a correction gets the
      hardest grade of the terms that it corrects. Of two judgements that differ only in typographic marks, the
      well-delimited one wins, and then the harder one.
    - An empty predicted grade is accepted, and is wrong. If a gold term has no grade, any grade is correct.
      `difficulty_accuracy` is omitted if no gold term has a grade.
    - nDCG's gain is the judged `difficulty`, plus 1 in term-spotting, or 1 for a term without a grade. A sentence with
      no gold term scores 0.
    - Removing a correct term never raises F1 or recall. It can raise nDCG, if the term was ranked above a harder one.
    - `judged` is withheld in phases whose references are secret.

    The `published` view has the counts of the SimpleText 2022 and 2023 overview papers, over all of a run's terms and
    not only five: `total` (distinct rows), `evaluated` (judged terms), and `score`, or `score_3` and `score_5` (correct
    grades). All but `total` also have a `_limits` variant, which counts only well-delimited terms.
    """

    name = "terms"
    summary = "Whether a sentence's top-ranked terms are the gold terms, in the correct order and with correct grades"
    item_type = TermSpottingItem
    score_specs = (
        ScoreSpec(
            "graded_f1",
            "Graded F1",
            "F1 where a term counts only if its grade is correct too",
            rankable=True,
            decimals=4,
        ),
        ScoreSpec(
            "f1",
            "F1",
            "F1 of the scored terms against the gold terms, over all judged sentences",
            rankable=True,
            decimals=4,
        ),
        ScoreSpec(
            "precision", "Precision", "Proportion of the scored terms that are gold", decimals=4, higher_is_better=True
        ),
        ScoreSpec("recall", "Recall", "Proportion of the gold terms that are found", rankable=True, decimals=4),
        ScoreSpec("ndcg_at_5", "nDCG@5", "Mean nDCG, with a higher gain for harder terms", rankable=True, decimals=4),
        ScoreSpec(
            "difficulty_accuracy",
            "Grade accuracy",
            "Proportion of correct grades among matched, graded terms",
            decimals=4,
            higher_is_better=True,
        ),
        ScoreSpec(
            "judged",
            "Judged",
            "Proportion of the scored terms that were judged, gold or not",
            decimals=4,
            reveals_judged_items=True,
        ),
    )
    usage_notes = (
        "Unjudged terms count as wrong. If a gold term has no grade, any grade is correct.",
        "`difficulty_accuracy` is omitted if no gold term has a grade.",
    )

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        grades = (gold.grade for item in self.items.values for gold in item.gold.values())
        if self.items.values and all(grade is None for grade in grades):
            return [spec for spec in self.score_specs if spec.key != "difficulty_accuracy"]
        return self.score_specs

    @override
    def get_signature(self) -> dict[str, str]:
        return {"top": str(MAX_TERMS_PER_SENTENCE)}

    @override
    def compute_statistics(self, batch: PredictionBatch[TermSpottingItem, SpottedTerms]) -> list[SufficientStatistics]:
        pairs = batch.pair_with_items()
        matrix = np.array([_compute_sentence_statistics(item, spotted) for item, spotted in pairs], dtype=np.float64)
        published_rows = [_compute_published_counts(item, spotted) for item, spotted in pairs]
        published_counts = {key: [row[key] for row in published_rows] for key in published_rows[0]}
        return [SufficientStatistics(matrix, _compute_scores), build_sum_statistics(published_counts)]

    @override
    def get_published_statistics(self, statistics: Sequence[SufficientStatistics]) -> Sequence[SufficientStatistics]:
        """Return only the counts, because the papers report nothing else."""
        return statistics[1:]


def _compute_sentence_statistics(item: TermSpottingItem, spotted: SpottedTerms) -> list[float]:
    """Return one sentence's row of statistics, in the order in which `_compute_scores` unpacks them."""
    gold, primary_grades = item.gold, next(iter(spotted.grades.values()))
    predicted = {term: primary_grades[row] for term, row in islice(spotted.rows.items(), MAX_TERMS_PER_SENTENCE)}
    matched_terms = [term for term in predicted if term in gold]
    graded_terms = [term for term in matched_terms if gold[term].grade is not None]
    misgraded_count = sum(predicted[term] != gold[term].grade for term in graded_terms)
    judged_count = len(item.judged.keys() & predicted.keys())
    dcg = _compute_dcg([gold[term].gain if term in gold else 0 for term in predicted])
    ideal_dcg = _compute_dcg(sorted((term.gain for term in gold.values()), reverse=True))
    ndcg = dcg / ideal_dcg if ideal_dcg else 0
    return [len(predicted), len(gold), len(matched_terms), len(graded_terms), misgraded_count, judged_count, ndcg, 1]


def _compute_published_counts(item: TermSpottingItem, spotted: SpottedTerms) -> dict[str, int]:
    """Return one sentence's contribution to the papers' counts, which cover all of a run's terms."""
    evaluated = [(spotted.rows[term], judged) for term, judged in item.judged.items() if term in spotted.rows]
    terms_by_key = {"evaluated": [judged for _, judged in evaluated]}
    for scale, grades in spotted.grades.items():
        terms_by_key[scale] = [
            judged for row, judged in evaluated if judged.grades and judged.grades[scale] == grades[row]
        ]
    counts = {}
    for key, terms in terms_by_key.items():
        counts[key] = len(terms)
        counts[f"{key}_limits"] = sum(judged.has_correct_boundaries for judged in terms)
    return counts


# Not shared with `ranking`, which divides by the discount as trec_eval does. The two differ in rounding.
def _compute_dcg(gains: list[int]) -> float:
    return sum(gain * discount for gain, discount in zip(gains, _DISCOUNTS, strict=False))


def _compute_scores(sums: Array) -> dict[str, Array]:
    predicted, gold, matched, graded, misgraded, judged, ndcg_sum, sentence_count = np.moveaxis(sums, -1, 0)
    return {
        "graded_f1": divide_or_zero(2 * (matched - misgraded), predicted + gold),
        "f1": divide_or_zero(2 * matched, predicted + gold),
        "precision": divide_or_zero(matched, predicted),
        "recall": divide_or_zero(matched, gold),
        "ndcg_at_5": divide_or_zero(ndcg_sum, sentence_count),
        "difficulty_accuracy": divide_or_zero(graded - misgraded, graded),
        "judged": divide_or_zero(judged, predicted),
    }
