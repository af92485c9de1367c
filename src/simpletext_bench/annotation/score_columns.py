"""A collection's judgements as scores, on which runs can be ranked."""

from collections.abc import Iterable
from typing import override

from simpletext_bench.annotation.aspects import list_aspects
from simpletext_bench.annotation.ratings import JudgeScores
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.item_columns import ItemColumns, ItemValue
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import SCORE_DECIMALS
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemKey, compute_fingerprint


class JudgementColumns(ItemColumns):
    """A column for each judged aspect. One whose name is among `metric_keys` gets the key judges_ASPECT."""

    def __init__(self, judge_scores: JudgeScores, metric_keys: set[str]) -> None:
        self.judge_scores = judge_scores
        judged_names = {name for scores in judge_scores.scores_by_key.values() for name in scores}
        aspects = [aspect for aspect in judge_scores.aspects if aspect.name in judged_names]
        self._keys = {
            aspect.name: f"judges_{aspect.name}" if aspect.name in metric_keys else aspect.name for aspect in aspects
        }
        self.specs = [
            ScoreSpec(
                self._keys[aspect.name],
                self._keys[aspect.name].replace("_", " ").capitalize(),
                f"The judges' mean rating of {aspect.name}",
                rankable=aspect.rates_prediction,
                lower_is_better=aspect.lower_is_better,
                best_value=aspect.best_value,
            )
            for aspect in aspects
        ]
        self.item_ids = judge_scores.item_ids
        self.optional_items = {key: judge_scores.list_optional_items(name) for name, key in self._keys.items()}
        # Neither the judges' names nor the order of merging enters the hash, so an archive reproduces it.
        ratings = sorted(
            (key, name, round(value, SCORE_DECIMALS))
            for key, scores in judge_scores.scores_by_key.items()
            for name, value in scores.items()
        )
        scales = sorted((aspect.name, aspect.worst_value) for aspect in aspects)
        unit = judge_scores.spec.level
        self.signature = {"judgements": (f"{unit}-" if unit else "") + compute_fingerprint([ratings, scales])}
        self.note = (
            f"The judges' ratings are means over each run's judged {unit or 'prediction'}s, and a missing or blank one "
            "gets the worst rating. Tests on them pair the items on which both runs are judged."
        )

    @override
    def get_values(self, verdict: Verdict) -> dict[str, dict[ItemKey, ItemValue]]:
        values = self.judge_scores.compute_item_values(verdict.run)
        return {key: values.get(name, {}) for name, key in self._keys.items()}


def add_judgement_columns(scorer: Scorer, requested_keys: Iterable[str | None], level: str | None = None) -> Scorer:
    """Return `scorer` with the judged aspects as scores if one of `requested_keys` needs them, and else unchanged.

    `level` is that of the compared runs, and defaults to the collection's.

    Raises:
        InputError: If a requested key is an aspect that nobody has judged.
    """
    metric_keys = {spec.key for spec in scorer.columns}
    missing_keys = {key for key in requested_keys if key} - metric_keys
    spec = scorer.task.annotation_spec
    if not missing_keys or spec is None or spec.creates_references:
        return scorer
    extended = scorer
    has_columns = any(isinstance(columns, JudgementColumns) for columns in scorer.item_columns)
    if not has_columns and (judge_scores := JudgeScores.from_collection(scorer.collection, level)):
        extended = scorer.with_item_columns(JudgementColumns(judge_scores, metric_keys))
    unknown_keys = missing_keys - {spec.key for spec in extended.columns}
    for aspect in list_aspects(scorer.collection):
        if aspect.name in unknown_keys and aspect.kind != "text":
            raise InputError(
                f"The collection has no judgements of {format_value(aspect.name)}. Write sheets with "
                "`simpletext pool`, and merge the filled ones."
            )
    return scorer if unknown_keys == missing_keys else extended
