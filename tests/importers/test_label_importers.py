from itertools import combinations, product

import pytest

from simpletext_bench.datasets.storage import serialize_collection
from simpletext_bench.importers.base import DIVIDED_SPLIT, SPLITS, ImportOptions, iter_sentence_spans
from simpletext_bench.importers.registry import IMPORTERS, import_public_dataset


def import_collections(shared, name):
    collections, _ = import_public_dataset(IMPORTERS[name], shared / "data" / name, ImportOptions(split=DIVIDED_SPLIT))
    return collections


@pytest.mark.parametrize(
    ("span", "expected"),
    [((1, 3), ["Notes:"]), ((14, 24), ["It rose.", "It rose."]), ((15, 17), []), ((18, 19), ["It rose."])],
)
def test_overlaps_any_requires_covered_letter_or_digit(span, expected):
    sentences = list(iter_sentence_spans(" Notes:\nIt rose. It rose."))
    assert [sentence.start for sentence in sentences] == [1, 8, 17]
    assert [sentence.text for sentence in sentences if sentence.overlaps_any([span])] == expected


def test_faithbench_importer_keeps_labels_and_puts_no_similar_passages_in_different_splits(shared):
    collections = import_collections(shared, "faithbench")
    documents = [
        labels for split in SPLITS for labels in collections[f"overgeneration/{split}"].references.values.values()
    ]
    assert (len(documents), sum("Overgeneration" in labels for labels in documents)) == (750, 439)
    sentence_collections = [collections[f"spurious-sentences/{split}"] for split in SPLITS]
    spurious_count = sum(sum(collection.references.values.values()) for collection in sentence_collections)
    assert spurious_count == sum(labels.count("Overgeneration") for labels in documents)
    for first, second in combinations(sentence_collections, 2):
        word_sets = (
            [set(text.split()) for text in collection.records["corpus"]["abstract"]] for collection in (first, second)
        )
        assert max(len(left & right) / len(left | right) for left, right in product(*word_sets)) < 0.5
    for name, collection in collections.items():
        assert not any(b"annotator_" in content for content in serialize_collection(collection).values())
        assert bool(collection.indexed_sources.originals) != name.endswith("posthoc")


def test_infolossqa_importer_writes_only_labels_d1_1_and_d2_1(shared):
    collections = import_collections(shared, "infolossqa")
    assert len({row["abs_id"] for collection in collections.values() for row in collection.sources}) == 104
    references = [row for collection in collections.values() for row in collection.references.to_run_rows()]
    assert len(references) == 1181
    assert {field[:4] for row in references for field in row} == {"simp", "D1.1", "D2.1"}
