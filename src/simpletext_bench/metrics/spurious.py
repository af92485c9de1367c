"""The proportion of predictions whose last sentence has no counterpart in the source."""

from typing import override

import numpy as np

from simpletext_bench.metrics.base import Metric, ReportTable, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, SimplificationItem
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.text.sentences import split_sentences
from simpletext_bench.text.words import compute_unsupported_proportion, extract_content_stems

_MAX_UNSUPPORTED_PROPORTION = 2 / 3


class SpuriousEndings(Metric[SimplificationItem, str]):
    """The proportion of predictions whose last sentence is spurious: the source lacks over two thirds of its words of
    five or more letters, compared by their first five letters. For a sentence-level run, a prediction is the whole
    document. The threshold was chosen on Cochrane-auto's validation split. The local report lists the spurious endings.

    Task 2.3 of SimpleText 2025 takes two runs, one of them grounded in the source. To compare them, score both with
    `--metrics default,spurious`. The organisers' detector is not public, so this score is not comparable with their
    figures.

    It cannot be the primary score: a copy has no spurious ending, and a faithful paraphrase may count as one.
    """

    name = "spurious"
    summary = "Predictions whose last sentence has no counterpart in the source, by word overlap"
    item_type = SimplificationItem
    needs_references = False
    score_specs = (
        ScoreSpec(
            "spurious",
            "Spurious",
            "Proportion of predictions whose last sentence is unsupported; not comparable with SimpleText 2025's",
            lower_is_better=True,
            decimals=4,
        ),
    )
    languages = ("en",)
    usage_notes = ("A copy has no spurious ending, and a faithful paraphrase may count as one.",)
    implementation_notes = (
        "A last sentence is spurious if the source lacks over two thirds of its words of five or more "
        "letters, compared by their first five. The organisers' detector is not public, so the figures of Task 2.3 "
        "cannot be compared with this column.",
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[SimplificationItem, str]) -> list[SufficientStatistics]:
        is_spurious = np.array([bool(ending) for ending in batch.get_cached(_find_spurious_endings)])
        return [build_mean_statistics({"spurious": is_spurious})]

    @override
    def build_report_tables(self, batch: PredictionBatch[SimplificationItem, str]) -> list[ReportTable]:
        endings = zip(batch.item_indices.tolist(), batch.get_cached(_find_spurious_endings), strict=True)
        rows = [(item_index, [ending]) for item_index, ending in endings if ending]
        return [ReportTable("Spurious endings", ["Last sentence of the prediction"], rows)] if rows else []

    @override
    def get_signature(self) -> dict[str, str]:
        return {self.name: f"last-sentence-{_MAX_UNSUPPORTED_PROPORTION:.2f}"}


def find_spurious_ending(source: str, prediction: str) -> str:
    """Return the last sentence of `prediction` if `source` does not support it, and otherwise an empty string."""
    last_line = prediction.strip().rpartition("\n")[2]
    sentences = split_sentences(last_line)
    if not sentences:
        return ""
    source_stems = set(extract_content_stems(source))
    unsupported_proportion = compute_unsupported_proportion(extract_content_stems(sentences[-1]), source_stems)
    return sentences[-1] if unsupported_proportion > _MAX_UNSUPPORTED_PROPORTION else ""


def _find_spurious_endings(batch: PredictionBatch[SimplificationItem, str]) -> list[str]:
    return [find_spurious_ending(item.source, prediction) for item, prediction in batch.pair_with_items()]
