"""The report spec of the simplification tasks: diffs against the source, and readability and length histograms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import BundleLibraries
from simpletext_bench.metrics.fkgl import Fkgl, compute_fkgl_statistics
from simpletext_bench.metrics.reading_ease import ReadingEase, compute_reading_ease_statistics
from simpletext_bench.tasks.data import References, Sources
from simpletext_bench.tasks.report_spec import (
    MAX_DISPLAYED_REFERENCES,
    ExampleLines,
    ItemText,
    Plot,
    ReportSpec,
    mark_differences,
)
from simpletext_bench.tasks.simplification.flags import SIMPLIFICATION_FLAG_RULES
from simpletext_bench.tasks.simplification.predictions import SimplificationRun
from simpletext_bench.text.hyphenation import get_hyphenation_libraries
from simpletext_bench.text.languages import Language
from simpletext_bench.text.tokenization import Corpus

_HISTOGRAM_SAMPLE_SIZE = 2000  # more texts do not visibly change a histogram
_FKGL_BIN_EDGES = range(6, 21, 2)
_READING_EASE_BIN_EDGES = range(15, 106, 15)
_LENGTH_PERCENT_BIN_EDGES = range(25, 151, 25)
_SARI_OPERATIONS = ["add", "keep", "delete"]


class SimplificationReportSpec(ReportSpec):
    flag_rules = SIMPLIFICATION_FLAG_RULES
    summary_score_keys = ("fkgl", "compression", "splits", "copies")
    trade_off_keys = ("sari", "compression")

    @override
    def get_prediction_texts(self, run: SimplificationRun, sources: Sources, ids: Iterable[str]) -> list[ItemText]:
        predictions = ((item_id, run.text_predictions[item_id]) for item_id in ids)
        return [
            ItemText(item_id, prediction.source, prediction.submitted, language=sources.get_language(item_id))
            for item_id, prediction in predictions
            if prediction.submitted is not None
        ]

    @override
    def get_reference_texts(self, references: References, sources: Sources) -> list[ItemText]:
        return [
            ItemText(item_id, item.source, text, language=sources.get_language(item_id))
            for item_id, item in references.item_sets[0].pair_with_ids()
            for text in item.references
        ]

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        source = predictions[0].source
        reference_lines = [
            ("Reference against source", mark_differences(source, reference.text))
            for reference in references[:MAX_DISPLAYED_REFERENCES]
        ]
        return [("Prediction against source", mark_differences(source, predictions[0].text)), *reference_lines]

    @override
    def build_score_plots(self, scores: Mapping[str, float]) -> list[Plot]:
        if "sari_add" not in scores:
            return []
        values = [scores[f"sari_{operation}"] for operation in _SARI_OPERATIONS]
        caption = "SARI is their mean. Deletion is the easiest operation to score on."
        return [Plot("bars", "SARI's three parts", caption, _SARI_OPERATIONS, {"F1": values})]

    @override
    def build_run_plots(self, run: SimplificationRun, sources: Sources, language: Language) -> list[Plot]:
        predictions = self.get_prediction_texts(run, sources, sources.texts)
        sample = predictions[:: len(predictions) // _HISTOGRAM_SAMPLE_SIZE + 1]
        plots = []
        for code in sorted({prediction.language for prediction in sample}):
            title = "Readability against the source" + ("" if code == language.code else f" ({code})")
            language_sample = [prediction for prediction in sample if prediction.language == code]
            plots += _build_readability_plots(language_sample, replace(language, code=code), title)
        return [*plots, _build_length_plot(sample)]

    @override
    def get_bundle_libraries(self, language: Language) -> BundleLibraries:
        return get_hyphenation_libraries(language) if ReadingEase.supports_language(language) else {}


def _build_readability_plots(predictions: Sequence[ItemText], language: Language, title: str) -> list[Plot]:
    """Return a histogram of FKGL or of reading ease, or no plot if `language` has neither formula."""
    texts_by_series = {
        "source": [prediction.source for prediction in predictions],
        "prediction": [prediction.text for prediction in predictions],
    }
    if Fkgl.supports_language(language):
        series = {name: _compute_item_fkgl(texts, language) for name, texts in texts_by_series.items()}
        return [_build_histogram(title, "Items by FKGL; lower is easier.", series, _FKGL_BIN_EDGES)]
    if ReadingEase.supports_language(language):
        series = {
            name: compute_reading_ease_statistics(texts, language).compute_item_scores()["reading_ease"]
            for name, texts in texts_by_series.items()
        }
        return [_build_histogram(title, "Items by reading ease; higher is easier.", series, _READING_EASE_BIN_EDGES)]
    return []


def _compute_item_fkgl(texts: list[str], language: Language) -> Array:
    return compute_fkgl_statistics(Corpus(texts, language).lowercased_tokens, language).compute_item_scores()["fkgl"]


def _build_length_plot(predictions: Sequence[ItemText]) -> Plot:
    lengths = [len(prediction.text) for prediction in predictions]
    source_lengths = [len(prediction.source) for prediction in predictions]
    series = {"prediction": 100 * divide_or_zero(lengths, source_lengths)}
    caption = "Items by their length, as a percentage of the source's."
    return _build_histogram("Length against the source", caption, series, _LENGTH_PERCENT_BIN_EDGES)


def _build_histogram(title: str, caption: str, series: Mapping[str, Array], bin_edges: range) -> Plot:
    labels = [f"<{bin_edges[0]}", *(f"{low}–{high}" for low, high in pairwise(bin_edges)), f"{bin_edges[-1]}+"]
    counts = {
        name: np.bincount(np.digitize(values, bin_edges), minlength=len(labels)).tolist()
        for name, values in series.items()
    }
    return Plot("columns", title, caption, labels, counts)
