"""Builds the run of a label task from per-sentence features, with the thresholds that are best on the training data."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, compress, islice
from typing import NamedTuple, cast

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.baselines.base import BaselineJob
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.confusion import ConfusionCounts, encode_outcomes
from simpletext_bench.metrics.items import (
    ERROR_LABELS,
    ERROR_LABELS_BY_CODE,
    NO_ERROR_LABEL,
    NO_OVERGENERATION_LABEL,
    OVERGENERATION_TYPES,
    UNTYPED_OVERGENERATION_LABEL,
)
from simpletext_bench.tasks.label_data import LabelSources
from simpletext_bench.tasks.labels import LabelTask

# Returns one row for each sentence of the items with the given ids.
type FeatureExtractor = Callable[[LabelSources, Sequence[str]], Array]
# Takes features and binary labels, and returns a function from features to scores.
type FitFunction = Callable[[Array, Array], Callable[[Array], Array]]

_MAX_THRESHOLD_CANDIDATES = 100
_KEY_FIELDS = ("gen_id", "sentence", "simp_id", "id")  # These identify a row in one of the label tasks.


class SentenceClassifier(NamedTuple):
    """The features of the training and target sentences, to which any binary label can be fitted."""

    fit: FitFunction | None  # None if the features are already scores, so that only a threshold is learnt
    train_features: Array
    target_features: Array

    def compute_scores(self, train_labels: Array) -> tuple[Array, Array]:
        """Fit `train_labels`, and return the scores of the training sentences and of the target sentences."""
        if self.fit is None:
            return self.train_features, self.target_features
        score_features = self.fit(self.train_features, train_labels)
        return score_features(self.train_features), score_features(self.target_features)

    def predict_labels(self, train_labels: Array, measure: str) -> list[bool]:
        """Label the target sentences, with the threshold that maximises `measure` on `train_labels`."""
        train_scores, target_scores = self.compute_scores(train_labels)
        return list(map(bool, target_scores > find_best_threshold(train_scores, train_labels, measure)))


def build_label_run(extract_features: FeatureExtractor, fit: FitFunction | None, job: BaselineJob) -> list[Row]:
    """Train a `SentenceClassifier` on `job.train`, and return its run on `job.target`."""
    assert job.train is not None
    target_sources, train_sources = job.target.indexed_sources, job.train.indexed_sources
    if has_source_texts(target_sources) != has_source_texts(train_sources):
        expected, actual = ("with", "without") if has_source_texts(target_sources) else ("without", "with")
        raise InputError(
            f"`train=` must be a collection {expected} source texts, like the target collection, "
            f"got one {actual} source texts."
        )
    (train_items,) = job.train.references.item_sets
    target_ids = list(target_sources.texts)
    classifier = SentenceClassifier(
        fit, extract_features(train_sources, train_items.ids), extract_features(target_sources, target_ids)
    )
    references = [labels for (labels,) in train_items.items]
    predictions = _PREDICTORS_BY_TASK[job.target.task.lineage[-1]](classifier, references, target_sources)
    prediction_by_id = dict(zip(target_ids, predictions, strict=True))
    row_ids = cast(LabelTask, job.target.task).extract_ids(job.target.records["source"], target_sources)
    return [
        {field: row[field] for field in _KEY_FIELDS if field in row} | prediction_by_id[item_id]
        for item_id, row in zip(row_ids, job.target.sources, strict=True)
    ]


def has_source_texts(sources: LabelSources) -> bool:
    """Return whether any item in `sources` has the original text that it was generated from."""
    return any(map(sources.get_original, sources.texts))


def find_best_threshold(scores: Array, labels: Array, measure: str) -> float:
    """Return the highest threshold at which `scores > threshold` best predicts `labels`.

    `measure` names the attribute of `ConfusionCounts` to maximise, such as "f1".
    """
    distinct_scores = np.unique(scores)
    midpoints = (distinct_scores[1:] + distinct_scores[:-1]) / 2
    stride = len(midpoints) // _MAX_THRESHOLD_CANDIDATES + 1
    thresholds = [math.inf, *midpoints[::stride][::-1].tolist(), -math.inf]
    outcome_sums = np.array([encode_outcomes(labels, scores > threshold).sum(axis=0) for threshold in thresholds])
    return float(thresholds[np.argmax(getattr(ConfusionCounts.from_sums(outcome_sums), measure))])


def _predict_spurious(classifier: SentenceClassifier, references: list[bool], sources: LabelSources) -> list[Row]:
    return [{"is_spurious": label} for label in classifier.predict_labels(np.array(references), "macro_f1")]


def _predict_error_types(
    classifier: SentenceClassifier, references: list[tuple[bool | None, ...]], sources: LabelSources
) -> list[Row]:
    train_labels = dict(zip(ERROR_LABELS, np.array(references, dtype=bool).T, strict=True))
    columns = [classifier.predict_labels(train_labels[label], "f1") for label in ERROR_LABELS_BY_CODE.values()]
    return [
        {NO_ERROR_LABEL: not any(labels), **dict(zip(ERROR_LABELS_BY_CODE.values(), labels, strict=True))}
        for labels in zip(*columns, strict=True)
    ]


def _predict_overgeneration(
    classifier: SentenceClassifier, references: list[tuple[str, ...]], sources: LabelSources
) -> list[Row]:
    """Label each sentence, with the threshold that is best for documents, scored by their highest sentence score."""
    train_labels = np.array(list(chain.from_iterable(references)))
    is_overgenerated = train_labels != NO_OVERGENERATION_LABEL
    train_scores, target_scores = classifier.compute_scores(is_overgenerated)
    document_offsets = np.cumsum([0, *map(len, references[:-1])])
    threshold = find_best_threshold(
        np.maximum.reduceat(train_scores, document_offsets),
        np.maximum.reduceat(is_overgenerated, document_offsets),
        "macro_f1",
    )
    type_classifier = classifier._replace(train_features=classifier.train_features[is_overgenerated])
    types = _predict_overgeneration_types(type_classifier, train_labels[is_overgenerated])
    labels = iter(np.where(target_scores > threshold, types, NO_OVERGENERATION_LABEL).tolist())
    return [{"labels": list(islice(labels, len(sources.get_sentences(item_id))))} for item_id in sources.texts]


def _predict_overgeneration_types(classifier: SentenceClassifier, train_labels: Array) -> Array:
    """Return the most probable type of each target sentence, given that it is overgenerated (one-versus-rest)."""
    seen_types = list(compress(OVERGENERATION_TYPES, np.isin(OVERGENERATION_TYPES, train_labels)))
    if not seen_types or classifier.fit is None:
        return np.full(len(classifier.target_features), UNTYPED_OVERGENERATION_LABEL)
    target_scores = [classifier.compute_scores(train_labels == type_name)[1] for type_name in seen_types]
    return np.array([seen_types[index] for index in np.argmax(target_scores, axis=0)])


_PREDICTORS_BY_TASK: dict[str, Callable[..., list[Row]]] = {
    "spurious-sentences": _predict_spurious,
    "error-types": _predict_error_types,
    "overgeneration": _predict_overgeneration,
}
