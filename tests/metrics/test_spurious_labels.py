import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simpletext_bench import load_collection, score
from tests.metrics.labels import compute_macro_f1, enumerate_present


def score_spurious_labels(expected, predicted):
    sources = [{"gen_id": index, "sentence": "So."} for index in range(len(expected))]
    references, run = (
        [{"gen_id": index, "is_spurious": label} for index, label in enumerate_present(values)]
        for values in (expected, predicted)
    )
    return score(run, load_collection(task="spurious-sentences", sources=sources, references=references))


@pytest.mark.full
@settings(max_examples=30)
@given(st.lists(st.tuples(st.booleans(), st.none() | st.booleans()), max_size=20), st.booleans(), st.booleans())
def test_spurious_labels_match_scikit_learn(sklearn_metrics, pairs, first, second):
    expected, predictions = zip((True, first), (False, second), *pairs, strict=True)
    predicted = [
        not label if prediction is None else prediction for label, prediction in zip(expected, predictions, strict=True)
    ]
    scores = score_spurious_labels(expected, predictions).scores
    del scores["coverage"]
    assert scores == pytest.approx(
        {
            "macro_f1": compute_macro_f1(sklearn_metrics, expected, predicted),
            "f1": sklearn_metrics.f1_score(expected, predicted),
            "accuracy": sklearn_metrics.accuracy_score(expected, predicted),
            "precision": sklearn_metrics.precision_score(expected, predicted, zero_division=0),
            "recall": sklearn_metrics.recall_score(expected, predicted),
            "auroc": sklearn_metrics.roc_auc_score(expected, predicted),
            "auprc": sklearn_metrics.average_precision_score(expected, predicted),
        }
    )


def test_constant_runs_reproduce_2025_task_2_1_scores():
    """From the organisers' slides, where nine sentences in ten are spurious."""
    expected = [True] * 90 + [False] * 10
    all_negative, all_positive = (
        score_spurious_labels(expected, [False] * 100),
        score_spurious_labels(expected, [True] * 100),
    )
    assert all_negative.published == {
        "count": 100, "accuracy": 0.1, "precision": 0, "recall": 0, "f1": 0, "auroc": 0.5, "auprc": 0.9
    }  # fmt: skip
    assert (round(all_positive.scores["f1"], 2), round(all_positive.scores["macro_f1"], 2)) == (0.95, 0.47)


def test_missing_prediction_counts_as_wrong_label_but_is_excluded_from_published_view():
    result = score_spurious_labels([True, True, True, False, False], [True, True, False, False, None])
    assert result.scores == pytest.approx(
        {"macro_f1": 7 / 12, "f1": 2 / 3, "accuracy": 0.6, "precision": 2 / 3, "recall": 2 / 3}
        | {"auroc": 7 / 12, "auprc": 4 / 9 + 0.2, "coverage": 0.8}
    )
    assert (result.published["count"], result.published["precision"]) == (4, 1)


def test_signature_depends_on_reference_labels_but_not_row_order():
    def compute_signature(labels, step=1):
        rows = [{"gen_id": index, "sentence": "So.", "is_spurious": label} for index, label in enumerate(labels)][
            ::step
        ]
        return score(rows, load_collection(task="spurious-sentences", sources=rows, references=rows)).signature

    assert (
        compute_signature([True, True, False])
        == compute_signature([True, True, False], -1)
        != compute_signature([True, False, True])
    )
