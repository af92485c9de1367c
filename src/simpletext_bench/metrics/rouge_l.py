"""The unstemmed ROUGE-L F-measure, in any script."""

from collections.abc import Sequence
from typing import override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.text.words import split_words


class RougeL(Metric[TextItem, str]):
    """`2 * LCS / (prediction length + reference length)`, where `LCS` is the length of the longest common subsequence
    of words. An item scores against its best reference, and a run's score is the mean over items. An empty prediction
    scores 0.

    Words are lower-cased, unstemmed sequences of letters and digits with their combining marks, or single characters in
    scripts without spaces. On ASCII text the score equals rouge-score's F-measure; that library drops other letters.

    Stop words alone score well on it, so the primary score for definitions is `content_f1`.
    """

    name = "rouge_l"
    summary = "The longest common subsequence of words between the prediction and a reference"
    item_type = TextItem
    score_specs = (
        ScoreSpec(
            "rouge_l",
            "ROUGE-L",
            "Mean ROUGE-L F-measure, 0 to 1, against the best reference",
            rankable=True,
            decimals=4,
        ),
    )
    implementation_notes = (
        "ROUGE-L is unstemmed, and keeps non-ASCII letters. Scripts without spaces are split into characters.",
    )

    @override
    def get_signature(self) -> dict[str, str]:
        return {"rouge": "f-unstemmed-unicode"}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return {"rapidfuzz": ["*"]}

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        scores = compute_rouge_l(batch.values, [item.references for item in batch.aligned_items])
        return [build_mean_statistics({"rouge_l": scores})]


def compute_rouge_l(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Array:
    """Return the ROUGE-L F-measure of each of `predictions` against the best of its `references`."""
    from rapidfuzz.distance import LCSseq

    ids_by_word: dict[str, int] = {}
    word_ids_by_text = {
        text: [ids_by_word.setdefault(word, len(ids_by_word)) for word in split_words(text)]
        for text in {*predictions, *(text for texts in references for text in texts)}
    }

    def compute_f_measure(prediction: list[int], reference: list[int]) -> float:
        return 2 * LCSseq.similarity(prediction, reference) / (len(prediction) + len(reference)) if prediction else 0.0

    return np.array(
        [
            max(compute_f_measure(word_ids_by_text[prediction], word_ids_by_text[text]) for text in texts)
            for prediction, texts in zip(predictions, references, strict=True)
        ]
    )
