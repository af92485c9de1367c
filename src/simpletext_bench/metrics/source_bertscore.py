"""BERTScore between the prediction and its source."""

from collections.abc import Sequence
from typing import override

from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.bertscore import BertScore
from simpletext_bench.metrics.items import SimplificationItem, TextItem


class SourceBertScore(BertScore):
    """`bertscore` with the source in place of the references, as a measure of meaning preservation. It has the same
    models and options, which are set separately, and needs no references.

    P falls when the prediction adds content, and R when it omits some. A copy of the source scores 1, so none of the
    scores can be the primary score. If `bertscore` is selected too, with the same `model`, `layer`, `cut` and
    `pretokenize`, each prediction is embedded only once.
    """

    name = "source_bertscore"
    summary = "Token similarity between the prediction and its source, in a language model's embeddings"
    item_type = SimplificationItem
    needs_references = False
    score_specs = tuple(
        ScoreSpec(
            f"source_bertscore_{letter.lower()}",
            f"Source BERTScore {letter}",
            meaning,
            decimals=4,
            higher_is_better=True,
        )
        for letter, meaning in [
            ("P", "Similarity of the prediction's tokens to the source"),
            ("R", "Similarity of the source's tokens to the prediction"),
            ("F", "Harmonic mean of P and R against the source; 1 for a copy"),
        ]
    )
    usage_notes = ("BERTScore against the source is highest for a copy, and barely detects a negation.",)

    @staticmethod
    @override
    def get_targets(item: TextItem) -> Sequence[str]:
        return [item.source]
