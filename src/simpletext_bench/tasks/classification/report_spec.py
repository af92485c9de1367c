"""The examples and plots in the report of a classification run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import override

import numpy as np

from simpletext_bench.metrics.classes import encode_labels
from simpletext_bench.tasks.classification.sources import ClassSources
from simpletext_bench.tasks.confusion_plots import build_class_confusion_plot, build_per_label_plots
from simpletext_bench.tasks.report_spec import ExampleLines, ItemText, Plot, mark_label, mark_unchanged
from simpletext_bench.tasks.row_task import RowReferences, RowReportSpec, ValuesById
from simpletext_bench.text.languages import Language

_MAX_PLOTTED_LABELS = 20


class ClassReportSpec(RowReportSpec):
    """Each `ItemText` has the label as its `text`, and the item's context as its `term`."""

    summary_score_keys = ("precision", "recall", "f1")

    def __init__(self, text_field: str, context_field: str | None) -> None:
        self._text_title, self._context_title = text_field.capitalize(), (context_field or "").capitalize()
        self.resampling_unit = context_field or "item"  # type: ignore[misc]

    @override
    def get_prediction_texts(self, run: ValuesById, sources: ClassSources, ids: Iterable[str]) -> list[ItemText]:
        return [
            ItemText(item_id, sources.texts[item_id], run[item_id], sources.get_original(item_id))
            for item_id in ids
            if item_id in run
        ]

    @override
    def build_source_lines(self, source: str, references: Sequence[ItemText]) -> ExampleLines:
        if not (context := references[0].term):
            return super().build_source_lines(source, references)
        return [(self._context_title, [("", context)]), (self._text_title, [("", source)])]

    @override
    def build_reference_lines(self, references: Sequence[ItemText]) -> ExampleLines:
        return [("", [("", reference.text)]) for reference in references]

    @override
    def build_prediction_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        return [("", mark_label(prediction.text, references[0].text)) for prediction in predictions]

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        (prediction,), (reference,) = predictions, references
        lines = [
            (self._context_title, prediction.term),
            (self._text_title, prediction.source),
            ("Prediction", prediction.text),
            ("Reference", reference.text),
        ]
        return [(title, mark_unchanged(text)) for title, text in lines if text]

    @override
    def build_run_plots(self, run: ValuesById, sources: ClassSources, language: Language) -> list[Plot]:
        counts = Counter(dict.fromkeys(sources.labels or (), 0))
        counts.update(run.values())
        rows = {label: [count] for label, count in counts.most_common(_MAX_PLOTTED_LABELS)}
        scope = "each label" if len(rows) == len(counts) else f"its {len(rows)} most frequent labels"
        return [Plot("grid", "Predicted labels", f"How often the run predicts {scope}.", ["Items"], rows)]

    @override
    def build_reference_plots(self, run: ValuesById, sources: ClassSources, references: RowReferences) -> list[Plot]:
        labels = sources.labels or ()
        expected = encode_labels(labels, list(references.values.values()))
        predicted = encode_labels(labels, list(map(run.get, references.values)))
        counts = np.zeros((len(labels), len(labels) + 1), dtype=int)
        np.add.at(counts, (expected, predicted), 1)
        true_positives, expected_counts, predicted_counts = counts.diagonal(), counts.sum(1), counts.sum(0)[:-1]
        errors = [predicted_counts - true_positives, expected_counts - true_positives]
        outcome_counts = np.column_stack([true_positives, *errors, len(expected) - true_positives - sum(errors)])
        indices = np.flatnonzero(expected_counts + predicted_counts)
        return [
            build_class_confusion_plot(labels, counts, _MAX_PLOTTED_LABELS),
            *build_per_label_plots([labels[index] for index in indices], outcome_counts[indices]),
        ]
