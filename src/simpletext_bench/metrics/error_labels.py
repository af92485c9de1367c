"""Multi-label classification scores for the error types of a simplified sentence."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import format_examples
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.confusion import ConfusionCounts, compute_masked_mean, encode_outcomes
from simpletext_bench.metrics.items import (
    ERROR_GROUPS,
    ERROR_LABELS,
    ERROR_LABELS_BY_CODE,
    ErrorTypesItem,
    PredictionBatch,
)
from simpletext_bench.metrics.statistics import SufficientStatistics

type ErrorLabelValues = tuple[bool | None, ...]

_LABEL_CODES = ("", *ERROR_LABELS_BY_CODE)  # in the order of ERROR_LABELS; "No error" has no code
_IS_ERROR_LABEL = np.array([bool(code) for code in _LABEL_CODES])


def _build_label_masks() -> dict[ScoreSpec, Array]:
    """Return each score's spec, with a mask over `ERROR_LABELS` of the labels that the score averages."""
    create_spec = partial(ScoreSpec, decimals=4, higher_is_better=True)
    masks = {
        create_spec("macro_f1", "Macro F1", "Mean F1 of the judged error labels", rankable=True): _IS_ERROR_LABEL,
        create_spec(
            "no_error_f1", "No error F1", "Mean F1 of both classes of No error", rankable=True
        ): ~_IS_ERROR_LABEL,
        create_spec("no_error_auc", "No error AUC", "Average precision of No error"): ~_IS_ERROR_LABEL,
    }
    for group, group_name in ERROR_GROUPS.items():
        for measure, measure_name in [("f1", "F1"), ("auc", "average precision")]:
            meaning = f"Mean {measure_name} of the {group_name.lower()} errors"
            spec = create_spec(f"{group.lower()}_{measure}", f"{group} {measure.upper()}", meaning)
            masks[spec] = np.array([code.startswith(group) for code in _LABEL_CODES])
    for code, label in ERROR_LABELS_BY_CODE.items():
        spec = create_spec(f"{code.lower().replace('.', '_')}_f1", f"{code} F1", f"F1 of {label}", on_leaderboard=False)
        masks[spec] = np.array(_LABEL_CODES) == code
    return masks


_LABEL_MASKS = _build_label_masks()


class ErrorLabels(Metric[ErrorTypesItem, ErrorLabelValues | None]):
    """Scores each of the 14 error labels and `No error` as a binary classification, and averages over labels.

    - Only labels that are fields of the references are scored. The columns of the others are omitted.
    - A group's score is the mean over its judged labels. `no_error_f1` is the mean over both classes of `No error`.
    - AUC is the average precision of the true-or-false predictions: `P * R + (1 - R) * prevalence`.
    - A missing row is wrong on every label. The `published` view excludes it.
    - A judged label that occurs in no reference has an F1 of 0 for every run, and causes a warning.

    No official scorer is public; the values equal scikit-learn's. SimpleText 2025 ordered its results by `no_error_f1`,
    which ignores the error types, so the primary score here is `macro_f1`. For the order of 2025, use
    `--primary no_error_f1`.
    """

    name = "error_labels"
    summary = "Classification scores for each error type, and for the absence of errors"
    item_type = ErrorTypesItem
    score_specs = tuple(_LABEL_MASKS)
    usage_notes = (
        "Only labels that are fields of the references are scored. The columns of other labels are omitted.",
        "SimpleText 2025 ordered its results by No error F1, which ignores the error types, so the default primary "
        "score is Macro F1.",
    )
    implementation_notes = (
        "AUC is the average precision of the true-or-false predictions: P·R + (1 − R)·prevalence.",
        "No error F1 is the mean over both classes, and a group's score is the mean over its judged labels.",
        "A ratio of 0 to 0 is 0.",
    )

    @override
    def compute_statistics(
        self, batch: PredictionBatch[ErrorTypesItem, ErrorLabelValues | None]
    ) -> list[SufficientStatistics]:
        outcomes = encode_error_outcomes(batch.aligned_items, batch.values) * self._is_judged[:, None]
        matrix = outcomes.reshape(len(outcomes), len(ERROR_LABELS) * len(ConfusionCounts._fields))
        return [SufficientStatistics(matrix, _compute_scores)]

    @override
    def get_supported_score_specs(self) -> list[ScoreSpec]:
        return [spec for spec, mask in _LABEL_MASKS.items() if (mask & self._is_judged).any()]

    @override
    def get_warnings(self, batch: PredictionBatch[ErrorTypesItem, ErrorLabelValues | None]) -> list[str]:
        occurs = _build_label_matrix([item.labels for item in set(self.items.values)]).any(axis=0)
        unseen_codes = np.array(_LABEL_CODES)[self._is_judged & _IS_ERROR_LABEL & ~occurs].tolist()
        if not unseen_codes:
            return []
        return [f"No reference has {format_examples(unseen_codes)}, so every run gets an F1 of 0 on each such label."]

    @override
    def get_signature(self) -> dict[str, str]:
        return {"absent": "wrong", "areas": "hard-labels", "groups": "mean"}

    @cached_property
    def _is_judged(self) -> Array:
        """Whether the collection judges each of `ERROR_LABELS`. Without items, all count as judged."""
        labels = self.items.values[0].labels if self.items.values else [False] * len(ERROR_LABELS)
        return np.array([label is not None for label in labels])


def encode_error_outcomes(items: Sequence[ErrorTypesItem], predictions: Sequence[ErrorLabelValues | None]) -> Array:
    """Return one-hot outcomes of shape `[item, label, outcome]`. A prediction of None is wrong on every label."""
    expected = _build_label_matrix([item.labels for item in items])
    is_missing = np.array([prediction is None for prediction in predictions], dtype=bool)
    predicted = _build_label_matrix([prediction or (False,) * len(ERROR_LABELS) for prediction in predictions])
    return encode_outcomes(expected, np.where(is_missing[:, None], ~expected, predicted))


def _build_label_matrix(rows: Sequence[ErrorLabelValues]) -> Array:
    """Convert `rows` to a boolean array `[row, label]`. Few rows are distinct, so only those are converted."""
    indices_by_row = {row: index for index, row in enumerate(dict.fromkeys(rows))}
    distinct_rows: Array = np.array(list(indices_by_row), dtype=bool).reshape(-1, len(ERROR_LABELS))
    return distinct_rows.take(list(map(indices_by_row.__getitem__, rows)), axis=0)


def _compute_scores(sums: Array) -> dict[str, Array]:
    confusion = ConfusionCounts.from_multilabel_sums(sums)
    f1, auc = np.where(_IS_ERROR_LABEL, confusion.f1, confusion.macro_f1), confusion.auprc
    is_judged = confusion.total > 0
    return {
        spec.key: compute_masked_mean((f1 if spec.key.endswith("_f1") else auc)[..., mask], is_judged[..., mask])
        for spec, mask in _LABEL_MASKS.items()
    }
