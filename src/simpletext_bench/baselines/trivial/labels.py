"""The trivial baselines for spurious sentences, error types and overgeneration."""

import random
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from simpletext_bench.baselines.base import Baseline, BaselineJob, create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import create_constant_baseline
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.items import (
    ERROR_LABELS,
    ERROR_LABELS_BY_CODE,
    NO_ERROR_LABEL,
    NO_OVERGENERATION_LABEL,
    OVERGENERATION_TYPES,
)

# A label's F1 is 0 unless it is predicted, so no subset of the error labels scores better than all of them.
_ALL_ERROR_LABELS = list(ERROR_LABELS_BY_CODE.values())
_DEFAULT_OVERGENERATION_POPULATION = [*[NO_OVERGENERATION_LABEL] * 20, *OVERGENERATION_TYPES]


def predict_all_spurious(sources: list[Row]) -> list[Row]:
    return [row | {"is_spurious": True} for row in sources]


def predict_none_spurious(sources: list[Row]) -> list[Row]:
    return [row | {"is_spurious": False} for row in sources]


def predict_no_error(sources: list[Row]) -> list[Row]:
    error_labels = [  # Listed here because this function is also the starting kit's standalone script.
        "A1. Random generation",
        "A2. Syntax error",
        "A3. Contradiction",
        "A4. Simple punctuation / grammar errors",
        "A5. Redundancy",
        "B1. Format misalignment",
        "B2. Prompt misalignment",
        "C1. Factuality hallucination",
        "C2. Faithfulness hallucination",
        "C3. Topic shift",
        "D1.1. Overgeneralization",
        "D1.2. Overspecification of Concepts",
        "D2.1. Loss of Informative Content",
        "D2.2. Out-of-Scope Generation",
    ]
    return [{"simp_id": row["simp_id"], "No error": True} | dict.fromkeys(error_labels, False) for row in sources]


def predict_no_overgeneration(sources: list[Row]) -> list[Row]:
    return [{"id": row["id"], "labels": ["None"] * len(row["sentences"])} for row in sources]


def predict_last_sentence_overgenerated(sources: list[Row]) -> list[Row]:
    return [{"id": row["id"], "labels": ["None"] * len(row["sentences"][1:]) + ["Overgeneration"]} for row in sources]


def _build_constant_spurious_run(collection: Collection, is_spurious: bool) -> list[Row]:
    return [row | {"is_spurious": is_spurious} for row in collection.sources]


def _build_constant_error_run(collection: Collection, positive_labels: list[str]) -> list[Row]:
    labels = {label: label in positive_labels for label in ERROR_LABELS}
    return [{"simp_id": item_id} | labels for item_id in collection.source_texts]


def _build_constant_overgeneration_run(collection: Collection, label: str) -> list[Row]:
    return [{"id": row["id"], "labels": [label] * len(row["sentences"])} for row in collection.sources]


def _sample_spurious_labels(job: BaselineJob) -> list[Row]:
    population = _list_training_labels(job) or [True, False]
    generator = random.Random(0)
    sources = job.target.sources
    # Rows that repeat an item must have the same label, so labels are stored by item.
    item_keys = [(row["gen_id"], *row["sentence"].split()) for row in sources]
    label_by_key = {key: generator.choice(population) for key in item_keys}
    return [row | {"is_spurious": label_by_key[key]} for row, key in zip(sources, item_keys, strict=True)]


def _sample_overgeneration_labels(job: BaselineJob) -> list[Row]:
    population = list(chain.from_iterable(_list_training_labels(job))) or _DEFAULT_OVERGENERATION_POPULATION
    generator = random.Random(0)
    return [
        {"id": item_id, "labels": generator.choices(population, k=len(sentences))}
        for item_id, sentences in job.target.indexed_sources.sentences.items()
    ]


def _list_training_labels(job: BaselineJob) -> Sequence[Any]:
    """Return the reference of each training item: a boolean, or one label per sentence."""
    return list(job.train.references.values.values()) if job.train else []


def _create_chance_baseline(task_name: str, predict: Callable[[BaselineJob], list[Row]]) -> Baseline:
    summary = "Samples each label at random, with its frequency in the training split"
    return Baseline("chance", [task_name], summary, predict, training="optional", is_trivial=True, is_random=True)


ALL_SPURIOUS_BASELINE = create_trivial_baseline(
    "all-spurious", ["spurious-sentences"], "Labels every sentence as spurious", predict_all_spurious
)
NONE_SPURIOUS_BASELINE = create_trivial_baseline(
    "none-spurious", ["spurious-sentences"], "Labels no sentence as spurious", predict_none_spurious
)
CONSTANT_SPURIOUS_BASELINE = create_constant_baseline(
    ["spurious-sentences"],
    _build_constant_spurious_run,
    propose_candidates=lambda train: [True, False],
    create_default=lambda target: True,
)
CHANCE_SPURIOUS_BASELINE = _create_chance_baseline("spurious-sentences", _sample_spurious_labels)

NO_ERROR_BASELINE = create_trivial_baseline(
    "no-error", ["error-types"], "Predicts no error for any item", predict_no_error
)
CONSTANT_ERRORS_BASELINE = create_constant_baseline(
    ["error-types"],
    _build_constant_error_run,
    propose_candidates=lambda train: [_ALL_ERROR_LABELS, [NO_ERROR_LABEL]],
    create_default=lambda target: _ALL_ERROR_LABELS,
)

ALL_NONE_BASELINE = create_trivial_baseline(
    "all-none", ["overgeneration"], "Labels no sentence as overgenerated", predict_no_overgeneration
)
LAST_SENTENCE_BASELINE = create_trivial_baseline(
    "last-sentence",
    ["overgeneration"],
    "Labels each document's last sentence as overgenerated",
    predict_last_sentence_overgenerated,
)
CONSTANT_OVERGENERATION_BASELINE = create_constant_baseline(
    ["overgeneration"],
    _build_constant_overgeneration_run,
    propose_candidates=lambda train: [NO_OVERGENERATION_LABEL, *OVERGENERATION_TYPES],
    create_default=lambda target: OVERGENERATION_TYPES[0],
)
CHANCE_OVERGENERATION_BASELINE = _create_chance_baseline("overgeneration", _sample_overgeneration_labels)
