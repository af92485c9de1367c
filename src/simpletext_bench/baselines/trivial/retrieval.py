"""The trivial baselines for retrieval."""

from collections import Counter

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import create_constant_baseline
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row

_MAX_DOCUMENTS = 100


def predict_first_ids(sources: list[Row]) -> list[Row]:
    return [
        {"query_id": row["query_id"], "doc_id": rank, "rel_score": 1 / rank} for row in sources for rank in range(1, 11)
    ]


def _build_constant_run(collection: Collection, doc_ids: list[str]) -> list[Row]:
    return [
        {"query_id": query_id, "doc_id": doc_id, "rel_score": 1 / rank}
        for query_id in collection.source_texts
        for rank, doc_id in enumerate(doc_ids, start=1)
    ]


def _propose_rankings(train: Collection) -> list[list[str]]:
    """Rank the documents of `train` by their sum of grades, and by the number of queries they are relevant to."""
    grade_sums: Counter[str] = Counter()
    query_counts: Counter[str] = Counter()
    for item in train.references.item_sets[0].items:
        grade_sums.update(item.grades)
        query_counts.update(doc_id for doc_id, grade in item.grades.items() if grade)
    return [[doc_id for doc_id, _ in counts.most_common(_MAX_DOCUMENTS)] for counts in (grade_sums, query_counts)]


def _list_lowest_doc_ids(target: Collection) -> list[str]:
    """Return the first ids in sorted order. The corpus order is not used, because it may reveal relevance."""
    return sorted(target.indexed_sources.corpus)[:_MAX_DOCUMENTS] or ["1"]


FIRST_IDS_BASELINE = create_trivial_baseline(
    "first-ids", ["retrieval"], "The documents with ids 1 to 10, for every query", predict_first_ids
)
CONSTANT_BASELINE = create_constant_baseline(
    ["retrieval"], _build_constant_run, _propose_rankings, _list_lowest_doc_ids
)
