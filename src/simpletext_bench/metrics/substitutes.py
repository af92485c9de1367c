"""Measures of ranked substitutes for a complex word: those of TSAR-2022 and of the ALEXSIS poster."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, override
from zlib import crc32

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.errors import format_count, format_examples, format_value
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, SubstitutionItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option

CUTOFFS = range(1, 11)
GENERATION_CUTOFF = 50  # the number of candidates that the generation measures consider


class _CutoffMeasure(NamedTuple):
    """A measure that is computed at each of `CUTOFFS`. Its strings are templates with the placeholder `{k}`."""

    key: str
    title: str
    meaning: str
    rankable: bool = True
    official_cutoffs: tuple[int, ...] = ()  # those in TSAR's official table, which the leaderboard shows


_CUTOFF_MEASURES = (
    _CutoffMeasure(
        "acc_at_{k}_top1",
        "ACC@{k}@Top1",
        "A most frequent gold substitute is among the first {k}",
        official_cutoffs=(1, 2, 3),
    ),
    _CutoffMeasure(
        "map_at_{k}",
        "MAP@{k}",
        "Sum of the precisions at the hits among the first {k}, divided by {k}",
        official_cutoffs=(3, 5, 10),
    ),
    _CutoffMeasure(
        "potential_at_{k}", "Potential@{k}", "A gold substitute is among the first {k}", official_cutoffs=(3, 5, 10)
    ),
    _CutoffMeasure(
        "precision_at_{k}",
        "Precision@{k}",
        "Proportion of the first {k} candidates, or fewer, that are gold",
        rankable=False,
    ),
    _CutoffMeasure("recall_at_{k}", "Recall@{k}", "Proportion of the gold substitutes that are among the first {k}"),
)


def _build_score_specs() -> Iterator[ScoreSpec]:
    yield ScoreSpec("acc_at_1", "ACC@1", "The first candidate is a gold substitute", rankable=True, decimals=4)
    for measure in _CUTOFF_MEASURES:
        for k in CUTOFFS:
            key, title, meaning = (text.format(k=k) for text in (measure.key, measure.title, measure.meaning))
            is_official = k in measure.official_cutoffs
            yield ScoreSpec(
                key, title, meaning, measure.rankable, decimals=4, on_leaderboard=is_official, higher_is_better=True
            )

    create_spec = partial(ScoreSpec, decimals=4, on_leaderboard=False)
    candidates = f"the first {GENERATION_CUTOFF} candidates"
    yield create_spec("sg_potential", "Generation potential", f"A gold substitute is among {candidates}", rankable=True)
    yield create_spec(
        "sg_precision", "Generation precision", f"Micro-averaged precision of {candidates}", higher_is_better=True
    )
    yield create_spec("sg_recall", "Generation recall", f"Micro-averaged recall of {candidates}", rankable=True)
    yield create_spec("sg_f1", "Generation F1", f"Micro-averaged F1 of {candidates}", rankable=True)
    yield create_spec(
        "pipeline_precision",
        "Pipeline precision",
        "The first candidate is gold, or is the word itself",
        higher_is_better=True,
    )
    yield create_spec(
        "pipeline_accuracy", "Pipeline accuracy", "The word is changed to a gold substitute", rankable=True
    )
    yield create_spec("pipeline_changed", "Pipeline changed", "The first candidate is not the word itself")


class SubstitutionMeasures(Metric[SubstitutionItem, Sequence[str]]):
    """The 51 measures of the TSAR-2022 shared task, and the generation (`sg_`) and pipeline measures of the poster on
    the ALEXSIS data set. The TSAR measures equal that task's published tables, which are truncated to four decimals.
    The leaderboard and the server's `scores.json` have TSAR's ten official measures, and the report has all.

    - Matching is case-sensitive, as in TSAR. A warning is given if case alone makes a tenth of the first candidates
      wrong.
    - The complex word is removed from both the gold substitutes and the candidates, and duplicates from the candidates.
    - With `keep_complex_word`, it stays in the gold substitutes, as in MLSP 2024. No run can then score on
      `acc_at_k_top1` where it alone is the most frequent one, and recall falls. MAP and potential do not change.
    - The pipeline measures use the first candidate as submitted. Without one, the word counts as unchanged.
    - MAP divides by the cut-off, as TSAR does, so even the gold lists score below 1.
    - The `scores` view is over all gold items. TSAR's script averages over the submitted lines, as the `published` view
      does.
    """

    name = "substitutes"
    summary = "TSAR-2022's measures of ranked substitutes, and the generation and pipeline measures of ALEXSIS"
    item_type = SubstitutionItem
    score_specs = tuple(_build_score_specs())
    options = (Option("keep_complex_word", False, "Keep the complex word in the gold substitutes, as MLSP 2024 does."),)
    usage_notes = (
        "Matching is case-sensitive. The complex word and duplicates are removed from the run. The complex word is "
        "also removed from the gold list, unless the option `keep_complex_word` is set.",
        "The report's pipeline measures use the first candidate as submitted; without one, the word is unchanged.",
        "MAP divides by the cut-off, as TSAR does, so even the gold lists score below 1.",
    )
    implementation_notes = ("The report's generation measures are micro-averaged over the candidates of all items.",)

    @override
    def compute_statistics(self, batch: PredictionBatch[SubstitutionItem, Sequence[str]]) -> list[SufficientStatistics]:
        pairs = batch.pair_with_items()
        votes = np.zeros((len(pairs), GENERATION_CUTOFF), dtype=np.int64)  # [prediction, candidate]; 0 if not gold
        candidate_counts = np.zeros(len(pairs), dtype=np.int64)
        for index, (item, words) in enumerate(pairs):
            candidates = [word for word in dict.fromkeys(words) if word != item.word][:GENERATION_CUTOFF]
            candidate_counts[index] = len(candidates)
            votes[index, : len(candidates)] = [item.votes.get(candidate, 0) for candidate in candidates]
        gold_counts = np.array([len(item.votes) for item, _ in pairs])
        max_votes = np.array([max(item.votes.values(), default=1) for item, _ in pairs])
        if self.option_values["keep_complex_word"]:
            word_votes = np.array([item.word_vote_count for item, _ in pairs])
            gold_counts, max_votes = gold_counts + (word_votes > 0), np.maximum(max_votes, word_votes)
        tsar_scores = _compute_tsar_scores(votes[:, : CUTOFFS[-1]], candidate_counts, gold_counts, max_votes)

        hit_counts = (votes > 0).sum(axis=1)
        is_changed = np.array([bool(words) and words[0] != item.word for item, words in pairs])
        is_accurate = is_changed & (votes[:, 0] > 0)
        pipeline_scores = {
            "pipeline_precision": is_accurate | ~is_changed,
            "pipeline_accuracy": is_accurate,
            "pipeline_changed": is_changed,
        }
        return [
            build_mean_statistics(tsar_scores | {"sg_potential": hit_counts > 0}),
            SufficientStatistics(
                np.column_stack([hit_counts, candidate_counts, gold_counts]), _compute_generation_scores
            ),
            build_mean_statistics(pipeline_scores),
        ]

    @override
    def get_signature(self) -> dict[str, str]:
        signature = {"sg": f"micro-{GENERATION_CUTOFF}"}
        if self.option_values["keep_complex_word"]:  # The hash of the references omits these votes.
            votes = sorted((item.word, item.word_vote_count, sorted(item.votes.items())) for item in self.items.values)
            signature["keep_complex_word"] = f"{crc32(ascii(votes).encode()):08x}"
        return signature

    @override
    def get_warnings(self, batch: PredictionBatch[SubstitutionItem, Sequence[str]]) -> list[str]:
        """Warn if at least a tenth of the first candidates differ from a gold substitute only in case."""
        first_candidates = [(words[0], item.votes) for item, words in batch.pair_with_items() if words]
        case_mismatches = [
            word for word, gold in first_candidates if word not in gold and word.casefold() in map(str.casefold, gold)
        ]
        if not case_mismatches or 10 * len(case_mismatches) < len(first_candidates):
            return []
        return [
            f"Letter case alone makes the first candidate wrong for {format_count(len(case_mismatches), 'item')}: "
            f"{format_examples(case_mismatches, formatter=format_value)}. Matching is case-sensitive, as in TSAR."
        ]


def _compute_tsar_scores(
    votes: Array, candidate_counts: Array, gold_counts: Array, max_votes: Array
) -> dict[str, Array]:
    """Return each prediction's TSAR-2022 scores. `votes` is `[prediction, candidate]`; the rest are `[prediction]`."""
    cutoffs, is_hit = np.array(CUTOFFS), votes > 0
    hit_counts = is_hit.cumsum(axis=1)
    scores_by_template = {
        "acc_at_{k}_top1": (votes == max_votes[:, None]).cumsum(axis=1) > 0,
        "map_at_{k}": (is_hit * hit_counts / cutoffs).cumsum(axis=1) / cutoffs,
        "potential_at_{k}": hit_counts > 0,
        "precision_at_{k}": divide_or_zero(hit_counts, np.minimum(cutoffs, candidate_counts[:, None])),
        "recall_at_{k}": divide_or_zero(hit_counts, gold_counts[:, None]),
    }
    return {"acc_at_1": is_hit[:, 0]} | {
        template.format(k=k): scores[:, k - 1] for template, scores in scores_by_template.items() for k in CUTOFFS
    }


def _compute_generation_scores(sums: Array) -> dict[str, Array]:
    hit_count, candidate_count, gold_count = np.moveaxis(sums, -1, 0)
    return {
        "sg_precision": divide_or_zero(hit_count, candidate_count),
        "sg_recall": divide_or_zero(hit_count, gold_count),
        "sg_f1": divide_or_zero(2 * hit_count, candidate_count + gold_count),
    }
