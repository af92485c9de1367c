"""The trivial baselines for lexical simplification."""

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import (
    create_constant_baseline,
    find_most_common,
    find_most_common_words,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row

_MAX_SUBSTITUTES = 50


def predict_unchanged_word(sources: list[Row]) -> list[Row]:
    return [row | {"substitutes": [row["complex_word"]]} for row in sources]


def _build_constant_run(collection: Collection, substitutes: list[str]) -> list[Row]:
    return [row | {"substitutes": substitutes} for row in collection.sources]


def _propose_substitute_lists(train: Collection) -> list[list[str]]:
    """Return two lists: the substitutes that occur in the most items, and those that most often have the most votes."""
    votes_by_item = [
        [word.strip() for word in row.get("substitutes", []) if word.strip()]
        for row in train.records["reference"].to_rows()
    ]
    top_voted_by_item = (find_most_common(([word] for word in votes), 1) for votes in votes_by_item)
    return [find_most_common(votes_by_item, _MAX_SUBSTITUTES), find_most_common(top_voted_by_item, _MAX_SUBSTITUTES)]


UNCHANGED_BASELINE = create_trivial_baseline(
    "unchanged", ["lexical-simplification"], "The complex word itself", predict_unchanged_word
)
CONSTANT_BASELINE = create_constant_baseline(
    ["lexical-simplification"],
    _build_constant_run,
    _propose_substitute_lists,
    create_default=lambda target: find_most_common_words(target, _MAX_SUBSTITUTES),
)
