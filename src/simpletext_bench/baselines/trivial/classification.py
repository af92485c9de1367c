"""The trivial baselines of `classification` and of the tasks that subclass it."""

import random
from collections import Counter
from collections.abc import Iterable
from typing import cast

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.row_task import RowTask
from simpletext_bench.text.labels import LabelMatcher

CLASSIFICATION_TASKS = ["classification"]


def build_class_run(target: Collection, labels: Iterable[str]) -> list[Row]:
    """Return the run that gives `labels` to the items of `target`, in order."""
    task = cast(RowTask, target.task)
    label_by_id = dict(zip(target.source_texts, labels, strict=True))
    id_field = task.id_fields[0]
    return [
        {id_field: item_id, task.prediction_field: label_by_id[item_id]}
        for item_id in target.records["source"][id_field]
    ]


def match_training_labels(job: BaselineJob) -> dict[str, str]:
    """Return the training references by id, as the target spells them. Those that it does not allow are omitted."""
    if job.train is None:
        return {}
    matcher = LabelMatcher(job.target.setup.labels or job.train.setup.labels)
    target_labels = {label: matcher.find_label(label) for label in job.train.setup.labels}
    references = job.train.references.values
    return {item_id: match for item_id, label in references.items() if (match := target_labels[label])}


def _count_labels(job: BaselineJob) -> Counter[str]:
    """Return the labels' frequencies in the training data, or else equal counts."""
    if counts := Counter(sorted(match_training_labels(job).values()) or job.target.setup.labels):
        return counts
    raise InputError("The collection has no labels to predict. Import it with `labels=`, or pass `train=`.")


def _predict_most_frequent(job: BaselineJob) -> list[Row]:
    ((label, _),) = _count_labels(job).most_common(1)
    return build_class_run(job.target, [label] * len(job.target.source_texts))


def _sample_labels(job: BaselineJob) -> list[Row]:
    counts = _count_labels(job)
    labels = random.Random("chance").choices(list(counts), list(counts.values()), k=len(job.target.source_texts))
    return build_class_run(job.target, labels)


CONSTANT_BASELINE = Baseline(
    "constant",
    CLASSIFICATION_TASKS,
    "One label for every item: the most frequent in the training split, or else the first",
    _predict_most_frequent,
    training="optional",
    is_trivial=True,
)
CHANCE_BASELINE = Baseline(
    "chance",
    CLASSIFICATION_TASKS,
    "Samples each label at random, with its frequency in the training split",
    _sample_labels,
    training="optional",
    is_trivial=True,
    is_random=True,
)
