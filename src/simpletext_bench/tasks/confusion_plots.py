"""Confusion matrices and per-label tables for the reports of the label tasks.

Outcome counts are ordered as true positives, false positives, false negatives, true negatives.
"""

from collections.abc import Sequence

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.confusion import ConfusionCounts
from simpletext_bench.tasks.report_spec import Plot

_MISSING_ROWS_NOTE = "Missing predictions count as wrong."
_MATRIX_CAPTION = f"Rows are reference labels, and columns are predicted labels. {_MISSING_ROWS_NOTE}"


def build_binary_confusion_plot(unit: str, labels: Sequence[str], outcome_counts: Array) -> Plot:
    """Return the confusion matrix of `unit`, such as "sentences". `labels` are the positive and the negative label."""
    positive_label, negative_label = labels
    true_positives, false_positives, false_negatives, true_negatives = outcome_counts.tolist()
    rows = {positive_label: [true_positives, false_negatives], negative_label: [false_positives, true_negatives]}
    return Plot("grid", f"Confusion matrix: {unit}", _MATRIX_CAPTION, labels, rows)


def build_type_confusion_plot(labels: Sequence[str], expected: Array, predicted: Array) -> Plot:
    """Return the confusion matrix of indices into `labels`. The index `len(labels)` is a prediction without a type."""
    counts = np.zeros((len(labels), len(labels) + 1), dtype=int)
    np.add.at(counts, (expected, predicted), 1)
    rows = {f"{index}. {label}": counts[index].tolist() for index, label in enumerate(labels)}
    column_titles = [*map(str, range(len(labels))), "No type"]
    return Plot("grid", "Confusion matrix: types", _MATRIX_CAPTION, column_titles, rows)


def build_class_confusion_plot(labels: Sequence[str], counts: Array, max_label_count: int) -> Plot:
    """Return the confusion matrix of the `max_label_count` most frequent reference labels.

    `counts` has a row and a column for each of `labels`, and a last column for missing predictions.
    """
    indices = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:max_label_count])
    titles, columns, caption = [labels[index] for index in indices], [counts[:, indices]], _MATRIX_CAPTION
    extra_titles = ["(missing)"]
    if len(indices) < len(labels):
        columns.append(np.delete(counts[:, :-1], indices, axis=1).sum(axis=1))
        extra_titles.insert(0, "(other)")
        caption += f" These are the {len(indices)} most frequent of the {len(labels):,} labels."
    rows = np.column_stack([*columns, counts[:, -1]])[indices].tolist()
    return Plot("grid", "Confusion matrix", caption, titles + extra_titles, dict(zip(titles, rows, strict=True)))


def build_per_label_plots(labels: Sequence[str], counts_by_label: Array) -> list[Plot]:
    """Return tables of scores and of counts. `counts_by_label` has one row of outcome counts for each of `labels`."""
    confusion = ConfusionCounts.from_sums(counts_by_label)
    score_rows = np.column_stack([confusion.precision, confusion.recall, confusion.f1]).round(2)
    scores = dict(zip(labels, score_rows.tolist(), strict=True))
    counts = dict(zip(labels, counts_by_label[:, :3].tolist(), strict=True))
    count_titles = ["True positives", "False positives", "False negatives"]
    return [
        Plot("grid", "Scores by label", "Each label is scored one-versus-rest.", ["Precision", "Recall", "F1"], scores),
        Plot("grid", "Counts by label", _MISSING_ROWS_NOTE, count_titles, counts),
    ]
