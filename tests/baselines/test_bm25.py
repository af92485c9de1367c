import pytest

from simpletext_bench import InputError, baseline, load_collection
from tests.helpers import build_rows

QUERIES = build_rows("query_id query_text", ("q1", "the Weeding robots"), ("q2", "nothing known"))
CORPUS = build_rows(
    "doc_id title abstract",
    ("a", "Robots", "Robots count the sheep."),
    ("b", "Weeding", "Weeding robots save the lettuce."),
    ("c", "Floods", "The river rose."),
)


def test_bm25_ranks_by_matching_query_words():
    run = baseline("bm25", load_collection(task="retrieval", sources=QUERIES, corpus=CORPUS))
    assert [(row["query_id"], row["doc_id"]) for row in run] == [("q1", "b"), ("q1", "a")]
    assert 1 == run[0]["rel_score"] > run[1]["rel_score"] > 0


def test_bm25_requires_corpus():
    with pytest.raises(InputError, match=r"requires a corpus.*`corpus=`"):
        baseline("bm25", load_collection(task="retrieval", sources=QUERIES))
