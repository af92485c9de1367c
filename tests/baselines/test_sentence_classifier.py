import numpy as np
import pytest

from simpletext_bench import InputError, baseline, load_collection
from simpletext_bench.baselines.logistic_regression import fit_log_odds
from simpletext_bench.baselines.runner import generate_trivial_runs, score_trivial_baselines
from simpletext_bench.baselines.sentence_classifier import find_best_threshold
from simpletext_bench.scoring.scorer import Scorer
from tests.helpers import DEMO_DATA

SPURIOUS_DATA = DEMO_DATA / "spurious-sentences"


@pytest.mark.parametrize(
    ("task", "key"),
    [("spurious-sentences", "macro_f1"), ("error-types", "macro_f1"), ("overgeneration", "type_macro_f1")],
)
def test_overlap_beats_trivial_baselines_on_demo_data(task, key):
    scorer = Scorer(load_collection(task=task))
    scores = scorer.score(baseline("overlap", scorer.collection, DEMO_DATA / task / "train")).scores
    assert scores["coverage"] == 1
    assert scores[key] > max(trivial_scores[key] for trivial_scores in score_trivial_baselines(scorer).values())


def test_classifiers_reject_missing_or_mismatched_source_texts():
    assert baseline("overlap", SPURIOUS_DATA / "dev-posthoc", SPURIOUS_DATA / "train-posthoc")
    with pytest.raises(InputError, match=r"must be a collection without source texts, .* got one with source"):
        baseline("overlap", SPURIOUS_DATA / "dev-posthoc", SPURIOUS_DATA / "train")
    with pytest.raises(InputError, match=r"requires source texts.*sourced collection"):
        baseline("entailment", SPURIOUS_DATA / "dev-posthoc", SPURIOUS_DATA / "train-posthoc")


@pytest.mark.full
def test_fit_log_odds_matches_scikit_learn():
    linear_model = pytest.importorskip("sklearn.linear_model")
    features = np.random.default_rng(0).normal(size=(300, 4))
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    labels = features[:, 0] + features[:, 1] ** 2 > 1.5
    expected = linear_model.LogisticRegression(C=1 / 30, tol=1e-8).fit(features, labels).decision_function(features)
    assert fit_log_odds(features, labels)(features) == pytest.approx(expected, abs=1e-3)


def test_best_threshold_separates_classes_or_is_infinite_without_positives():
    scores = np.array([1.0, 2, 3, 4])
    assert find_best_threshold(scores, scores > 3, "macro_f1") == 3.5
    assert find_best_threshold(scores, scores > 9, "f1") == np.inf


def test_chance_baseline_samples_training_label_proportion_and_beats_constant_on_macro_f1():
    def create_collection(start):
        rows = [
            {"gen_id": index, "sentence": "So.", "is_spurious": index % 10 > 0} for index in range(start, start + 2000)
        ]
        return load_collection(task="spurious-sentences", sources=rows, references=rows)

    scorer = Scorer(create_collection(0))
    trivial_scores = score_trivial_baselines(scorer, create_collection(2000))
    chance_scores = scorer.score(generate_trivial_runs(create_collection(0), create_collection(2000))["chance"]).scores
    assert chance_scores["recall"] == pytest.approx(0.9, abs=0.03)
    assert (
        chance_scores["macro_f1"] > trivial_scores["constant"]["macro_f1"] == trivial_scores["all-spurious"]["macro_f1"]
    )
