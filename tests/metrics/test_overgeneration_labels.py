from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simpletext_bench import load_collection, score
from simpletext_bench.metrics.items import OVERGENERATION_TYPES
from tests.metrics.labels import compute_macro_f1, enumerate_present

LEAKED, INJECTED, FAILED, *_ = OVERGENERATION_TYPES
DOCUMENTS = [["None", LEAKED], [INJECTED, INJECTED, "None"], ["None"]]
LABEL_PAIRS = st.tuples(
    st.sampled_from(["None"] * 4 + [*OVERGENERATION_TYPES]),
    st.sampled_from(["None"] * 4 + [*OVERGENERATION_TYPES, "Overgeneration"]),
)


def score_overgeneration_labels(expected, predicted):
    sources = [{"id": index, "sentences": ["So."] * len(labels)} for index, labels in enumerate(expected)]
    references, run = (
        [{"id": index, "labels": labels} for index, labels in enumerate_present(values)]
        for values in (expected, predicted)
    )
    return score(run, load_collection(task="overgeneration", sources=sources, references=references))


@pytest.mark.full
@settings(max_examples=25)
@given(st.lists(st.lists(LABEL_PAIRS, min_size=1, max_size=4), max_size=10))
def test_overgeneration_labels_match_scikit_learn(sklearn_metrics, documents):
    documents = [[(LEAKED, LEAKED)], *documents]
    by_document = [[[pair[side] for pair in document] for document in documents] for side in (0, 1)]
    expected, predicted = (np.array(list(chain(*side))) for side in by_document)
    document_labels = [[set(labels) != {"None"} for labels in side] for side in by_document]
    is_overgenerated = expected != "None"
    f1_by_type = sklearn_metrics.f1_score(
        expected, predicted, labels=OVERGENERATION_TYPES, average=None, zero_division=0
    )
    assert score_overgeneration_labels(*by_document).scores == pytest.approx(
        {
            "doc_macro_f1": compute_macro_f1(sklearn_metrics, *document_labels),
            "doc_f1": sklearn_metrics.f1_score(*document_labels),
            "sentence_macro_f1": compute_macro_f1(sklearn_metrics, is_overgenerated, predicted != "None"),
            "sentence_f1": sklearn_metrics.f1_score(is_overgenerated, predicted != "None"),
            "type_macro_f1": compute_macro_f1(sklearn_metrics, expected, predicted, set(expected[is_overgenerated])),
            "type_accuracy": sklearn_metrics.accuracy_score(expected, predicted),
            "type_recall": sklearn_metrics.accuracy_score(expected[is_overgenerated], predicted[is_overgenerated]),
            **{f"{name.lower()}_f1": value for name, value in zip(OVERGENERATION_TYPES, f1_by_type, strict=True)},
            "coverage": 1,
        }
    )


def test_overgeneration_run_without_types_gets_binary_scores_but_zero_type_recall():
    typed = score_overgeneration_labels(DOCUMENTS, [["None", LEAKED], [INJECTED, FAILED, "None"], ["None"]]).scores
    untyped = score_overgeneration_labels(
        DOCUMENTS, [[None, "Overgeneration"], ["overgeneration"] * 2 + [None], [" NONE"]]
    )
    assert typed["doc_macro_f1"] == typed["sentence_f1"] == untyped.scores["sentence_macro_f1"] == 1
    keys = ["type_macro_f1", "type_accuracy", "type_recall"]
    assert [typed[key] for key in keys] == pytest.approx([5 / 6, 5 / 6, 2 / 3])
    assert [untyped.scores[key] for key in keys] == [0, 0.5, 0]
    assert any("subtask 2.1" in warning for warning in untyped.warnings)


def test_missing_document_is_wrong_at_document_and_sentence_level():
    scores = score_overgeneration_labels(DOCUMENTS, [None, DOCUMENTS[1], None]).scores
    assert (scores["doc_f1"], scores["doc_macro_f1"], scores["type_accuracy"]) == (0.5, 0.25, 0.5)


def test_type_scores_are_omitted_for_untyped_references():
    scores = score_overgeneration_labels([["Overgeneration"], ["None"]], [[LEAKED], ["None"]]).scores
    assert scores == dict.fromkeys(["doc_macro_f1", "doc_f1", "sentence_macro_f1", "sentence_f1", "coverage"], 1)
