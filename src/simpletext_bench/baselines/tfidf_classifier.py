"""The baseline `tfidf` of the classification tasks: logistic regression on TF-IDF vectors of words and word pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.baselines.logistic_regression import fit_logistic_regression
from simpletext_bench.baselines.trivial.classification import (
    CLASSIFICATION_TASKS,
    build_class_run,
    match_training_labels,
)
from simpletext_bench.baselines.trivial.constant import tokenize_with_punctuation
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.text.labels import format_labels

_MAX_FEATURES = 100_000  # per text field
_MAX_WEIGHTS = 2_000_000  # features times labels, which bounds the optimiser's memory


def _predict(job: BaselineJob) -> list[Row]:
    from scipy.sparse import hstack

    assert job.train is not None
    references = match_training_labels(job)
    labels, label_indices, label_counts = np.unique(list(references.values()), return_inverse=True, return_counts=True)
    if len(labels) < 2:
        raise InputError(
            f"`train=` must have references for at least two of the target's labels, got {len(labels)}. "
            f"Its own labels are {format_labels(job.train.setup.labels)}."
        )
    train, target = job.train.indexed_sources, job.target.indexed_sources
    max_features = min(_MAX_FEATURES, _MAX_WEIGHTS // len(labels))
    blocks = [
        _vectorize_texts(train_texts, [target_field.get(item_id, "") for item_id in target.texts], max_features)
        for train_field, target_field in [(train.texts, target.texts), (train.originals, target.originals)]
        if any(map(str.strip, train_texts := [train_field.get(item_id, "") for item_id in references]))
    ]
    if not blocks:
        raise InputError("`train=` must have texts to learn from, but all of its sources are blank.")
    train_features, target_features = (hstack(matrices, format="csr") for matrices in zip(*blocks, strict=True))
    probabilities = fit_logistic_regression(train_features, label_indices.tolist()).predict_proba(target_features)
    # Macro F1 weights the labels equally, so divide out their frequencies.
    return build_class_run(job.target, labels[np.argmax(probabilities / label_counts, axis=1)].tolist())


def _vectorize_texts(train_texts: Sequence[str], target_texts: Sequence[str], max_features: int) -> tuple[Any, Any]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(
        tokenizer=tokenize_with_punctuation,
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, 2),
        max_features=max_features,
        sublinear_tf=True,
    )
    return vectorizer.fit_transform(train_texts), vectorizer.transform(target_texts)


TFIDF_BASELINE = Baseline(
    "tfidf",
    CLASSIFICATION_TASKS,
    "Logistic regression on the TF-IDF of words and word pairs, with the labels weighted equally",
    _predict,
    training="required",
    extra=RequiredExtra("classic", ["sklearn", "threadpoolctl"]),
)
