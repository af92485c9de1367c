"""Precision, recall and F1 from counts pooled over papers. The last axis is (matched, predicted, reference)."""

import numpy as np

from simpletext_bench.arrays import Array, compute_f_score, divide_or_zero
from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS

ELEMENT_COUNTS_SHAPE = (2, len(TUPLE_ELEMENTS), 3)  # [exact or partial, element, count]


def compute_measures(counts: Array) -> dict[str, Array]:
    matched, predicted, expected = np.moveaxis(counts, -1, 0)
    return {
        "f1": divide_or_zero(2 * matched, predicted + expected),
        "precision": divide_or_zero(matched, predicted),
        "recall": divide_or_zero(matched, expected),
    }


def compute_element_measures(counts: Array) -> dict[str, Array]:
    """Return the measures of each element of `counts[..., element, count]`, followed by the overall measure.

    Overall precision and recall are the means over `TUPLE_ELEMENTS`, which come first. F1 is their harmonic mean.
    """
    measures = compute_measures(counts)
    precision, recall = (
        measures[name][..., : len(TUPLE_ELEMENTS)].mean(axis=-1, keepdims=True) for name in ("precision", "recall")
    )
    overall = {"f1": compute_f_score(precision, recall), "precision": precision, "recall": recall}
    return {name: np.concatenate([values, overall[name]], axis=-1) for name, values in measures.items()}
