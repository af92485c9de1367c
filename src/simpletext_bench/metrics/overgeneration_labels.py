"""Classification scores for overgeneration in documents and sentences, and for its types."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.confusion import ConfusionCounts, compute_masked_mean, encode_outcomes
from simpletext_bench.metrics.items import (
    NO_OVERGENERATION_LABEL,
    OVERGENERATION_LABELS,
    OVERGENERATION_TYPES,
    UNTYPED_OVERGENERATION_LABEL,
    OvergenerationItem,
    PredictionBatch,
)
from simpletext_bench.metrics.statistics import SufficientStatistics

type SentenceLabels = tuple[str, ...]

_LABEL_IDS = {label: index for index, label in enumerate(OVERGENERATION_LABELS)}
_NO_OVERGENERATION_ID = _LABEL_IDS[NO_OVERGENERATION_LABEL]

_DETECTION_SPECS = (
    ScoreSpec(
        "doc_macro_f1",
        "Document macro F1",
        "Mean F1 of the documents with and without overgeneration",
        rankable=True,
        decimals=4,
    ),
    ScoreSpec("doc_f1", "Document F1", "F1 of the documents with overgeneration", decimals=4, higher_is_better=True),
    ScoreSpec(
        "sentence_macro_f1",
        "Sentence macro F1",
        "Mean F1 of the overgenerated and the other sentences",
        rankable=True,
        decimals=4,
    ),
    ScoreSpec("sentence_f1", "Sentence F1", "F1 of the overgenerated sentences", decimals=4, higher_is_better=True),
)
_TYPE_SPECS = (
    ScoreSpec(
        "type_macro_f1", "Type macro F1", "Mean F1 of the types that occur in the references", rankable=True, decimals=4
    ),
    ScoreSpec(
        "type_accuracy",
        "Type accuracy",
        "Proportion of all sentences with the correct label",
        decimals=4,
        higher_is_better=True,
    ),
    ScoreSpec(
        "type_recall",
        "Type recall",
        "Type accuracy on the overgenerated sentences only",
        decimals=4,
        higher_is_better=True,
    ),
    *(
        ScoreSpec(
            f"{name.lower()}_f1", f"{name} F1", f"F1 of {name}", decimals=4, on_leaderboard=False, higher_is_better=True
        )
        for name in OVERGENERATION_TYPES
    ),
)


class OvergenerationLabels(Metric[OvergenerationItem, SentenceLabels | None]):
    """The primary score is `doc_macro_f1` in subtask 2.1 (detection), and `type_macro_f1` in 2.2 (classification).

    - For detection, every type counts as `Overgeneration`, so a run with types is scored on detection too. A document
      has overgeneration if any of its sentences has.
    - For the type scores, `Overgeneration` is a wrong type. A run with no other positive label gets a `type_macro_f1`
      of 0, with a warning.
    - `type_macro_f1` averages over the types that occur in the references, without `None`. `type_accuracy` cannot be
      the primary score, because `None` is nearly always correct.
    - The type scores are omitted unless the references give every overgenerated sentence a type.
    - A missing row is wrong on every label. The `published` view excludes it.

    No official scorer is public; the values equal scikit-learn's.
    """

    name = "overgeneration_labels"
    summary = "Classification scores for overgeneration in documents and sentences, and for its types"
    item_type = OvergenerationItem
    score_specs = (*_DETECTION_SPECS, *_TYPE_SPECS)
    usage_notes = (
        "The primary score is Document macro F1 in subtask 2.1, and Type macro F1 in subtask 2.2.",
        f"In the columns of 2.1, every type counts as `{UNTYPED_OVERGENERATION_LABEL}`. "
        f"In those of 2.2, `{UNTYPED_OVERGENERATION_LABEL}` is a wrong type.",
        "The columns of 2.2 are omitted unless the references give each overgenerated sentence a type.",
    )
    implementation_notes = (
        "A document has overgeneration if any of its sentences has.",
        f"Type macro F1 excludes `{NO_OVERGENERATION_LABEL}`. Accuracy cannot be the primary score, because "
        f"`{NO_OVERGENERATION_LABEL}` is nearly always correct.",
        "A ratio of 0 to 0 is 0.",
    )

    @cached_property
    def _has_types(self) -> bool:
        return not any(UNTYPED_OVERGENERATION_LABEL in item.labels for item in self.items.values)

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        return self.score_specs if self._has_types else _DETECTION_SPECS

    @override
    def compute_statistics(
        self, batch: PredictionBatch[OvergenerationItem, SentenceLabels | None]
    ) -> list[SufficientStatistics]:
        sentences = LabeledSentences(batch.aligned_items, batch.values)
        detection_outcomes = np.hstack([sentences.count_document_outcomes(), sentences.count_sentence_outcomes()])
        statistics = [SufficientStatistics(detection_outcomes, _compute_detection_scores)]
        if self._has_types:
            statistics.append(SufficientStatistics(sentences.count_label_outcomes(), _compute_type_scores))
        return statistics

    @override
    def get_signature(self) -> dict[str, str]:
        return {"absent": "wrong", "document": "any-sentence", "types": "occurring"}


class LabeledSentences:
    """The expected and predicted labels of all documents' sentences. A prediction of None is wrong on every label.

    The `count_` methods return one row of confusion counts per document.

    Attributes:
        expected: For each sentence, the index of its reference label in `OVERGENERATION_LABELS`.
        predicted: For each sentence, the index of its predicted label.
    """

    def __init__(self, items: Sequence[OvergenerationItem], predictions: Sequence[SentenceLabels | None]) -> None:
        expected_labels = [item.labels for item in items]
        predicted_labels = [
            _invert_labels(labels) if prediction is None else prediction
            for labels, prediction in zip(expected_labels, predictions, strict=True)
        ]
        self.expected, self.predicted = _encode_labels(expected_labels), _encode_labels(predicted_labels)
        self._document_indices = np.repeat(np.arange(len(items)), list(map(len, expected_labels)))
        self._is_missing = np.array([prediction is None for prediction in predictions], dtype=bool)

    def count_document_outcomes(self) -> Array:
        """Return the outcome of detecting overgeneration anywhere in the document."""
        expected = self._count_by_document(self.expected != _NO_OVERGENERATION_ID) > 0
        predicted = self._count_by_document(self.predicted != _NO_OVERGENERATION_ID) > 0
        return encode_outcomes(expected, np.where(self._is_missing, ~expected, predicted))

    def count_sentence_outcomes(self) -> Array:
        """Return the summed outcomes of detecting overgeneration in each sentence."""
        return self._sum_outcomes(self.expected != _NO_OVERGENERATION_ID, self.predicted != _NO_OVERGENERATION_ID)

    def count_label_outcomes(self) -> Array:
        """Return the summed one-against-rest outcomes of `NO_OVERGENERATION_LABEL` and of each type, concatenated."""
        label_ids = [_LABEL_IDS[label] for label in (NO_OVERGENERATION_LABEL, *OVERGENERATION_TYPES)]
        return np.hstack(
            [self._sum_outcomes(self.expected == label_id, self.predicted == label_id) for label_id in label_ids]
        )

    def _sum_outcomes(self, expected: Array, predicted: Array) -> Array:
        outcomes = encode_outcomes(expected, predicted)
        return np.column_stack([self._count_by_document(outcome > 0) for outcome in outcomes.T])

    def _count_by_document(self, sentence_mask: Array) -> Array:
        return np.bincount(self._document_indices[sentence_mask], minlength=len(self._is_missing))


def _invert_labels(labels: SentenceLabels) -> SentenceLabels:
    """Return labels that are wrong for every sentence of the reference `labels`."""
    return tuple(
        UNTYPED_OVERGENERATION_LABEL if label == NO_OVERGENERATION_LABEL else NO_OVERGENERATION_LABEL
        for label in labels
    )


def _encode_labels(documents: Sequence[SentenceLabels]) -> Array:
    return np.fromiter(map(_LABEL_IDS.__getitem__, chain.from_iterable(documents)), np.int8)


def _compute_detection_scores(sums: Array) -> dict[str, Array]:
    documents, sentences = map(ConfusionCounts.from_sums, np.split(sums, 2, axis=-1))
    return {
        "doc_macro_f1": documents.macro_f1,
        "doc_f1": documents.f1,
        "sentence_macro_f1": sentences.macro_f1,
        "sentence_f1": sentences.f1,
    }


def _compute_type_scores(sums: Array) -> dict[str, Array]:
    all_labels = ConfusionCounts.from_multilabel_sums(sums)
    types = ConfusionCounts.from_multilabel_sums(sums[..., len(ConfusionCounts._fields) :])  # without the first label
    f1 = types.f1
    return {
        "type_macro_f1": compute_masked_mean(f1, types.positives > 0),
        "type_accuracy": _compute_micro_recall(all_labels),
        "type_recall": _compute_micro_recall(types),
        **{f"{name.lower()}_f1": f1[..., index] for index, name in enumerate(OVERGENERATION_TYPES)},
    }


def _compute_micro_recall(confusion: ConfusionCounts) -> Array:
    return divide_or_zero(confusion.true_positives.sum(axis=-1), confusion.positives.sum(axis=-1))
