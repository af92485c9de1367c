"""The proportion of a run's sentences that their source contradicts."""

from functools import cached_property
from typing import TYPE_CHECKING, override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import ReportTable, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, SimplificationItem
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural_metric import NeuralMetric
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.options import Option

if TYPE_CHECKING:
    from simpletext_bench.metrics.neural.entailment import CheckedClaim, ContradictionDetector

_DEFAULT_MODEL = ModelSpec(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb", "labels"
)
_FAST_MODEL = ModelSpec("cross-encoder/nli-MiniLM2-L6-H768", "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d", "labels")
MODELS = {name: model for model in (_DEFAULT_MODEL, _FAST_MODEL) for name in (model.name, model.short_name)}


class Contradictions(NeuralMetric[SimplificationItem]):
    """The proportion of a run's sentences that their source contradicts.

    1. Each sentence is reduced to the set of its lower-cased words, truncated to six characters.
    2. Its premise is the source sentence that shares the most rare words with it. Each shared word adds
       `ln(1 + S / s)`, where `S` counts the source's sentences and `s` those with the word. The sum is divided by the
       fourth root of `1 + size`, where `size` is that of the source sentence's set.
    3. The sentence is contradicted if the model gives that label a probability over 0.5. A sentence copied from the
       source never is.

    The default model is 738 MB, and `nli-MiniLM2-L6-H768` is 329 MB. Entailment is not reported, because such models
    classify many faithful simplifications as neutral.

    This is the only metric that clearly detects a reversed claim or a wrong number, but it cannot be the primary score,
    because a copy of the source scores perfectly. It misses omissions, most unrelated text, and many errors in freely
    paraphrased sentences, and it flags some correct sentences. Read the flagged sentences and their premises in the
    report of `simpletext score --report`; reports from the server do not list them.
    """

    name = "contradictions"
    summary = "Predicted sentences that the source contradicts, according to a natural language inference model"
    needs_references = False
    is_language_dependent = True
    item_type = SimplificationItem
    score_specs = (
        ScoreSpec(
            "contradictions",
            "Contradictions",
            "Proportion of the predicted sentences that the source contradicts",
            lower_is_better=True,
            decimals=4,
        ),
    )
    options = (
        Option("model", _DEFAULT_MODEL.name, f"{_FAST_MODEL.short_name} is faster, and less accurate.", list(MODELS)),
    )
    languages = ("en",)
    usage_notes = ("A copy has no contradictions, and the model has both false negatives and false positives.",)
    implementation_notes = ("`contradictions` checks each sentence against the most similar source sentence.",)

    @property
    @override
    def model(self) -> ModelSpec:
        return MODELS[self.option_values["model"]]

    @override
    def compute_statistics(self, batch: PredictionBatch[SimplificationItem, str]) -> list[SufficientStatistics]:
        counts = [(sum(claim.is_contradicted for claim in claims), len(claims)) for claims in self._check_claims(batch)]
        return [SufficientStatistics(np.array(counts).reshape(-1, 2), _compute_proportion)]

    @override
    def build_report_tables(self, batch: PredictionBatch[SimplificationItem, str]) -> list[ReportTable]:
        rows = [
            (index, [checked.claim.sentence, checked.claim.premise, f"{checked.probability:.2f}"])
            for index, checked_claims in zip(batch.item_indices.tolist(), self._check_claims(batch), strict=True)
            for checked in checked_claims
            if checked.is_contradicted
        ]
        header = ["Predicted sentence", "Source sentence", "Probability"]
        return [ReportTable("Contradicted sentences", header, rows)] if rows else []

    @override
    def get_model_signature(self) -> dict[str, str]:
        return {self.name: self.model.signature}

    @override
    def estimate_runtime_seconds(self) -> float:
        return self._detector.estimate_server_seconds(item.source for item in self.items.values)

    def _check_claims(self, batch: PredictionBatch[SimplificationItem, str]) -> list[list["CheckedClaim"]]:
        return self._detector.check_predictions([item.source for item in batch.aligned_items], batch.values)

    @cached_property
    def _detector(self) -> "ContradictionDetector":
        from simpletext_bench.metrics.neural.entailment import ContradictionDetector

        return ContradictionDetector(self.load_network())


def _compute_proportion(sums: Array) -> dict[str, Array]:
    contradicted_count, sentence_count = np.moveaxis(sums, -1, 0)
    return {"contradictions": divide_or_zero(contradicted_count, sentence_count)}
