"""The `overlap` baseline: a logistic regression on each sentence's word overlap with its source, and on its flags."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.baselines.base import Baseline
from simpletext_bench.baselines.logistic_regression import fit_log_odds
from simpletext_bench.baselines.sentence_classifier import build_label_run
from simpletext_bench.tasks.label_data import LabelSources
from simpletext_bench.tasks.report_spec import ItemText
from simpletext_bench.tasks.simplification.flags import SIMPLIFICATION_FLAG_RULES
from simpletext_bench.text.words import compute_unsupported_proportion, extract_content_stems, split_words

# The flags that depend on one item only, and not on the rest of a run.
_FLAG_NAMES = ("new numbers", "prompt text", "repetition", "unsupported ending", "cut short")
_FLAG_RULES = [rule for rule in SIMPLIFICATION_FLAG_RULES if rule.name in _FLAG_NAMES]


class _TextUnits(NamedTuple):
    """The units of a text for which overlap is measured."""

    words: list[str]
    stems: list[str]
    bigrams: list[str]
    numbers: list[str]


def extract_overlap_features(sources: LabelSources, item_ids: Iterable[str]) -> Array:
    """Return one row of features for each sentence of the items `item_ids`."""
    rows: list[list[float]] = []
    for item_id in item_ids:
        rows += _iter_sentence_features(sources.get_original(item_id), sources.get_sentences(item_id))
    return np.array(rows)


def _iter_sentence_features(source: str, sentences: Sequence[str]) -> Iterator[list[float]]:
    source_units = _extract_units(source)
    earlier_stems: set[str] = set()
    for position, sentence in enumerate(sentences, start=1):
        units = _extract_units(sentence)
        novelty = compute_unsupported_proportion(units.stems, earlier_stems) if position > 1 else 0.0
        features = [math.log1p(len(units.words)), position / len(sentences), novelty]
        features += [bool(rule.find_flagged_ids([ItemText("", source, sentence)])) for rule in _FLAG_RULES]
        for sentence_values, source_values in zip(units, source_units, strict=True):
            features += _measure_difference(sentence_values, source_values)  # added units
            features += _measure_difference(source_values, sentence_values)  # deleted units
        earlier_stems.update(units.stems)
        yield features


def _extract_units(text: str) -> _TextUnits:
    words = split_words(text)
    bigrams = list(map(" ".join, pairwise(words)))
    return _TextUnits(words, extract_content_stems(text), bigrams, [word for word in words if word.isdigit()])


def _measure_difference(units: Sequence[str], other_units: Sequence[str]) -> tuple[float, float]:
    """Return the proportion of `units` that are not in `other_units`, and the logarithm of 1 plus their count."""
    proportion = compute_unsupported_proportion(units, set(other_units))
    return proportion, math.log1p(proportion * len(units))


OVERLAP_BASELINE = Baseline(
    "overlap",
    ["spurious-sentences", "error-types", "overgeneration"],
    "Learns the labels from each sentence's word overlap with its source, and from the flags",
    partial(build_label_run, extract_overlap_features, fit_log_odds),
    training="required",
)
