"""Accuracy, macro F1 and each label's scores, for items that have one label of a label set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, override
from zlib import crc32

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.values import coerce_label
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.confusion import ConfusionCounts, compute_masked_mean
from simpletext_bench.metrics.items import ClassItem, ItemBatch, PredictionBatch
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.options import Option
from simpletext_bench.text.labels import LabelMatcher, slugify_label

MAX_ITEMS_TIMES_LABELS = 20_000_000  # the statistics have three columns per label
_MAX_LEADERBOARD_LABELS = 10
_MAX_SLUG_LENGTH = 20  # leaves space for a prefix within Codabench's 36 characters
_MEASURE_TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_OVERALL_SPECS = (
    ScoreSpec("macro_f1", "Macro F1", "Mean F1 of the labels", rankable=True, decimals=4),
    ScoreSpec("accuracy", "Accuracy", "Proportion of correct labels", rankable=True, decimals=4),
)
_POSITIVE_SPECS = tuple(
    ScoreSpec(measure, title, f"{title} of the positive label", decimals=4, higher_is_better=True)
    for measure, title in _MEASURE_TITLES.items()
)


class LazyClassItems(Sequence[ClassItem]):
    """Items that are created on access. Scoring reads only `references`, and creating them would add a third to it."""

    def __init__(self, ids: Sequence[str], texts: Mapping[str, str], references: Sequence[str]) -> None:
        self._ids, self._texts, self.references = ids, texts, references

    @override
    def __len__(self) -> int:
        return len(self._ids)

    @override
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyClassItems(self._ids[index], self._texts, self.references[index])
        return ClassItem(self._texts[self._ids[index]], self.references[index])


class ClassScores(Metric[ClassItem, str | None]):
    """Classification scores, equal to scikit-learn's with `zero_division=0`.

    - `macro_f1` is the mean F1 of the labels that occur in the references or in the run's predictions for them. A
      label that occurs in neither does not count, so a perfect run scores 1 on every split and in every group.
    - Each label that some reference has gets `precision_LABEL`, `recall_LABEL` and `f1_LABEL`. `LABEL` is the label in
      lower-case words, joined by underscores. It ends in a checksum if it would be over 20 characters long, or the
      same for two labels. A leaderboard shows `f1_LABEL` if there are at most ten labels.
    - With `positive_label`, that label's `precision`, `recall` and `f1` replace those scores. They cannot rank, since
      a constant run maximises recall, and often F1.
    - A missing prediction is wrong: it lowers its reference's recall, and no label's precision. The `published` view
      excludes it.

    The number of judged items times the number of labels may be at most 20,000,000.
    """

    name = "classes"
    summary = "Accuracy, macro F1 and each label's precision, recall and F1"
    item_type = ClassItem
    score_specs = (*_OVERALL_SPECS, *_POSITIVE_SPECS)
    options = (
        Option("positive_label", None, "The one label whose precision, recall and F1 to report.", explicit_type=object),
    )
    implementation_notes = (
        "Macro F1 averages over the labels that occur in the references or in the predictions, as scikit-learn does.",
        "A ratio of 0 to 0 is 0.",
    )

    def __init__(self, items: ItemBatch[ClassItem], option_values: Mapping[str, Any]) -> None:
        super().__init__(items, option_values)
        if len(items.values) * len(items.labels) > MAX_ITEMS_TIMES_LABELS:
            raise InputError(
                f"A collection with {len(items.labels):,} labels can be scored on at most "
                f"{MAX_ITEMS_TIMES_LABELS // len(items.labels):,} references, got {len(items.values):,}. "
                "Score a sample of them, and keep the others for training."
            )

    @cached_property
    def _expected_indices(self) -> Array:
        return encode_labels(self.items.labels, list_reference_labels(self.items.values))

    @cached_property
    def _positive_label(self) -> str | None:
        if (raw_label := self.option_values["positive_label"]) is None:
            return None
        matcher, spelling = LabelMatcher(self.items.labels), str(coerce_label(raw_label))
        if (label := matcher.find_label(spelling)) is None and self.items.labels:
            expected = matcher.format_choices(spelling)
            raise InputError(f"{self.name}: `positive_label` must be {expected}, got {format_value(raw_label)}.")
        return label or spelling

    @cached_property
    def _key_suffixes(self) -> dict[int, str]:
        """The suffix of the score keys of each reported label, by its index. Sealed references may have any label."""
        labels = self.items.labels
        if self._positive_label:
            return {index: "" for index, label in enumerate(labels) if label == self._positive_label}
        slugs, counts = build_label_slugs(labels), np.bincount(self._expected_indices, minlength=len(labels))
        return {index: f"_{slug}" for index, slug in enumerate(slugs) if counts[index] or not self.items.values}

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        if self._positive_label:
            return self.score_specs
        # Titles have the slug instead of the label, because pages and LaTeX tables treat them as markup.
        label_specs = [
            ScoreSpec(
                measure + suffix,
                f"{title} ({suffix[1:].replace('_', ' ')})",
                f"{title} of the label {suffix[1:].replace('_', ' ')}",
                decimals=4,
                on_leaderboard=measure == "f1" and len(self.items.labels) <= _MAX_LEADERBOARD_LABELS,
                higher_is_better=True,
            )
            for suffix in self._key_suffixes.values()
            for measure, title in _MEASURE_TITLES.items()
        ]
        return [*_OVERALL_SPECS, *label_specs]

    @override
    def compute_statistics(self, batch: PredictionBatch[ClassItem, str | None]) -> list[SufficientStatistics]:
        """The columns are three one-hot vectors: of the reference, of the prediction, and of a correct prediction."""
        label_count, rows = len(self.items.labels), np.arange(len(batch.values))
        expected, predicted = self._expected_indices[batch.item_indices], encode_labels(self.items.labels, batch.values)
        matrix = np.zeros((len(rows), 3, label_count), np.int8)
        matrix[rows, 0, expected] = 1
        matrix[rows, 1, predicted % label_count] = predicted < label_count
        matrix[rows, 2, expected] = predicted == expected
        formula = partial(_compute_scores, self._key_suffixes)
        return [SufficientStatistics(matrix.reshape(len(rows), 3 * label_count), formula)]

    @override
    def get_signature(self) -> dict[str, str]:
        positive = {"positive": build_label_slugs([self._positive_label])[0]} if self._positive_label else {}
        return {"absent": "wrong", "macro": "occurring-labels", **positive}


def list_reference_labels(items: Sequence[ClassItem]) -> Sequence[str]:
    return items.references if isinstance(items, LazyClassItems) else [item.reference for item in items]


def encode_labels(labels: Sequence[str], values: Sequence[str | None]) -> Array:
    """Return the index of each of `values` in `labels`, and `len(labels)` for None."""
    index_by_label = {label: index for index, label in enumerate([*labels, None])}
    return np.fromiter(map(index_by_label.__getitem__, values), np.intp, len(values))


def build_label_slugs(labels: Sequence[str]) -> list[str]:
    """Return a distinct name for each of `labels` that is valid in a score key."""
    slugs = list(map(slugify_label, labels))
    counts = Counter(slugs)
    return [
        slug
        if len(slug) <= _MAX_SLUG_LENGTH and (counts[slug] == 1 or slug == label)
        else f"{slug[: _MAX_SLUG_LENGTH - 9].rstrip('_')}_{crc32(label.encode()):08x}"
        for label, slug in zip(labels, slugs, strict=True)
    ]


def _compute_scores(key_suffixes: Mapping[int, str], sums: Array) -> dict[str, Array]:
    expected, predicted, correct = np.split(sums, 3, axis=-1)
    confusion = ConfusionCounts(correct, predicted - correct, expected - correct, true_negatives=np.zeros(()))
    label_scores = {measure: getattr(confusion, measure) for measure in _MEASURE_TITLES}
    return {
        "macro_f1": compute_masked_mean(label_scores["f1"], expected + predicted > 0),
        "accuracy": divide_or_zero(correct.sum(axis=-1), expected.sum(axis=-1)),
        **{
            measure + suffix: scores[..., index]
            for index, suffix in key_suffixes.items()
            for measure, scores in label_scores.items()
        },
    }
