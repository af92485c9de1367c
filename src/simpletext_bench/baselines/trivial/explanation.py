"""The trivial baselines for definitions and abbreviations."""

import re
from collections.abc import Sequence
from statistics import fmean

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import (
    create_constant_baseline,
    find_most_common,
    find_most_common_words,
    list_prefixes,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.text.words import split_words

_TASK_NAMES = ["definitions", "abbreviations"]
_CANDIDATE_WORD_COUNTS = (4, 7, 10, 14, 20, 28, 40, 56, 80)
_DEFAULT_WORD_COUNT = 7


def predict_term_as_definition(sources: list[Row]) -> list[Row]:
    run = []
    for row in sources:
        term = row.get("term") or max(re.findall(r"\w[\w-]*", row["source_snt"]), key=len, default="")
        run.append({"snt_id": row["snt_id"], "term": term, "definition": term})
    return run


def _build_constant_run(collection: Collection, definition: str) -> list[Row]:
    return [row | {"definition": definition} for row in predict_term_as_definition(collection.sources)]


def _propose_definitions(train: Collection) -> list[str]:
    """Return the most frequent explanations in `train`, and bags of the most frequent words in its explanations."""
    explanations = [row["definition"] for row in train.records["reference"].to_rows() if row["definition"].strip()]
    word_lists = list(map(split_words, explanations))
    bags = list_prefixes(find_most_common(word_lists, max(_CANDIDATE_WORD_COUNTS)), _CANDIDATE_WORD_COUNTS)
    frequent_explanations = find_most_common(([explanation] for explanation in explanations), 3)
    return [*frequent_explanations, *(_join_by_mean_position(bag, word_lists) for bag in bags)]


def _join_by_mean_position(bag: Sequence[str], word_lists: list[list[str]]) -> str:
    """Join the words of `bag` in the order of their mean index in `word_lists`, since ROUGE-L depends on order."""
    return " ".join(sorted(bag, key=lambda word: fmean(words.index(word) for words in word_lists if word in words)))


def _create_default_definition(target: Collection) -> str:
    return " ".join(find_most_common_words(target, _DEFAULT_WORD_COUNT))


ECHO_BASELINE = create_trivial_baseline(
    "echo", _TASK_NAMES, "The term as its own definition", predict_term_as_definition
)
CONSTANT_BASELINE = create_constant_baseline(
    _TASK_NAMES, _build_constant_run, _propose_definitions, _create_default_definition
)
