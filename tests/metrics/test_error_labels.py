import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simpletext_bench import load_collection, score
from simpletext_bench.metrics.items import ERROR_LABELS, ERROR_LABELS_BY_CODE
from tests.metrics.labels import compute_macro_f1, enumerate_present


def score_error_labels(expected, predicted):
    sources = [
        {"simp_id": index, "source sentence": "So.", "simplified sentence": "So."} for index in range(len(expected))
    ]
    references, run = (
        [{"simp_id": index, **labels} for index, labels in enumerate_present(values)]
        for values in (expected, predicted)
    )
    return score(run, load_collection(task="error-types", sources=sources, references=references))


@pytest.mark.full
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 30), st.floats(0, 1))
def test_error_labels_match_scikit_learn(sklearn_metrics, seed, row_count, prevalence):
    expected, predicted = np.random.default_rng(seed).random((2, row_count, len(ERROR_LABELS))) < prevalence
    expected[0] = True
    scores = score_error_labels(
        *([dict(zip(ERROR_LABELS, row, strict=True)) for row in matrix.tolist()] for matrix in (expected, predicted))
    ).scores
    f1 = sklearn_metrics.f1_score(expected, predicted, average=None, zero_division=0)
    auc = sklearn_metrics.average_precision_score(expected, predicted, average=None)
    expected_scores = {
        "macro_f1": f1[1:].mean(),
        "no_error_f1": compute_macro_f1(sklearn_metrics, expected[:, 0], predicted[:, 0]),
        "no_error_auc": auc[0],
    }
    for group, labels in {"a": slice(1, 6), "b": slice(6, 8), "c": slice(8, 11), "d": slice(11, 15)}.items():
        expected_scores |= {f"{group}_f1": f1[labels].mean(), f"{group}_auc": auc[labels].mean()}
    expected_scores |= {
        f"{code.lower().replace('.', '_')}_f1": value for code, value in zip(ERROR_LABELS_BY_CODE, f1[1:], strict=True)
    }
    assert scores == pytest.approx(expected_scores | {"coverage": 1})


def test_all_negative_run_reproduces_2025_task_2_2_scores():
    """From the organisers' slides. With no positive predictions, an AUC is the mean prevalence of its labels."""
    positive_counts = {"N": 322, "A": 44, "B": 26, "C": 64, "D": 136}
    expected = [{label: index < positive_counts[label[0]] for label in ERROR_LABELS} for index in range(1000)]
    published = score_error_labels(expected, [{"A1": False}] * 1000).published
    keys = ["no_error_f1", "no_error_auc", "a_auc", "b_auc", "c_auc", "d_auc"]
    assert [round(published[key], 3) for key in keys] == [0.404, 0.322, 0.044, 0.026, 0.064, 0.136]


def test_only_labels_in_references_are_scored_and_missing_row_is_wrong_on_each():
    expected = [{"D1.1": True, "D2.1": False}, {"D1.1": True, "D2.1": True}, {"D1.1": False}]
    result = score_error_labels(expected, [{"D1.1": True, "A1": True}, {"D2.1": True}, None])
    assert list(result.scores) == ["macro_f1", "d_f1", "d_auc", "d1_1_f1", "d2_1_f1", "coverage"]
    assert (result.scores["d1_1_f1"], result.scores["d2_1_f1"]) == pytest.approx((1 / 2, 2 / 3))
    assert (result.scores["macro_f1"], result.published["macro_f1"]) == pytest.approx((7 / 12, 5 / 6))


def test_label_that_is_false_in_every_reference_gives_warning():
    result = score_error_labels([{"A1": True, "B2": False}], [{"A1": True}])
    assert result.scores["macro_f1"] == 0.5
    assert "No reference has B2, so every run gets an F1 of 0 on each such label." in result.warnings
