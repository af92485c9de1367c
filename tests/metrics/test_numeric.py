"""The correlations and errors, with SciPy, scikit-learn and exact arithmetic as oracles."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from simpletext_bench.metrics.items import MAX_MAGNITUDE, ItemBatch, NumberItem, PredictionBatch
from simpletext_bench.metrics.numeric import NumericMeasures
from simpletext_bench.scoring import resampling
from simpletext_bench.scoring.resampling import (
    compute_bootstrap_intervals,
    compute_paired_p_values,
    find_statistics_for_score,
    group_by_document,
    pad_documents,
)
from simpletext_bench.scoring.statistics import ItemStatistics
from simpletext_bench.text.languages import Language

pytestmark = pytest.mark.filterwarnings("error")
KEYS = ["pearson", "spearman", "mae", "mse", "r2"]


def create_metric(references):
    return NumericMeasures(ItemBatch([NumberItem("", value) for value in references], Language()), {})


def compute_statistics(predictions, references):
    metric = create_metric(references)
    blocks = metric.compute_statistics(PredictionBatch(metric.items, np.arange(len(references)), list(predictions)))
    return ItemStatistics([f"{index:04}" for index in range(len(references))], blocks, {key: key for key in KEYS})


def correlate(function, x, y):
    return function(x, y).statistic if np.ptp(x) and np.ptp(y) else 0


def compute_oracle_scores(predictions, references):
    return {
        "pearson": correlate(stats.pearsonr, predictions, references),
        "spearman": correlate(stats.spearmanr, predictions, references),
        "mae": metrics.mean_absolute_error(references, predictions),
        "mse": metrics.mean_squared_error(references, predictions),
        "r2": metrics.r2_score(references, predictions),
    }


def compute_exact_scores(predictions, references):
    x, y = (np.array(list(map(Fraction, values))) for values in (predictions, references))
    dx, dy = x - x.sum() / len(x), y - y.sum() / len(y)
    pearson = math.sqrt((dx @ dy) ** 2 / (dx @ dx) / (dy @ dy)) * (1 if dx @ dy > 0 else -1)
    return {"pearson": pearson, "r2": float(max(1 - (x - y) @ (x - y) / (dy @ dy), -1e200))}


def generate_values(seed, count):
    """Return predictions and references, rounded so that some seeds have many ties."""
    generator = np.random.default_rng(seed)
    references = generator.normal(size=count)
    predictions = generator.normal() * references + generator.normal(size=count)
    return predictions.round(seed % 3), references.round(seed % 4)


@pytest.mark.parametrize("seed", range(40))
def test_scores_of_set_and_subset_equal_scipy_and_sklearn(seed):
    predictions, references = generate_values(seed, 4 + seed**2 // 4)
    statistics = pickle.loads(pickle.dumps(compute_statistics(predictions, references)))
    for rows in (list(range(len(references))), list(range(0, len(references), 2))):
        expected = compute_oracle_scores(predictions[rows], references[rows])
        assert statistics.select(rows).compute_corpus_scores() == pytest.approx(expected, abs=1e-12)


NOISE, SIGNAL = np.random.default_rng(0).normal(size=(2, 50))
ILL_CONDITIONED_CASES = {
    "large offset": (1e9 + 1e-4 * (SIGNAL + NOISE), 1e9 + 1e-4 * SIGNAL),
    "one unit in the last place": (np.where(SIGNAL + NOISE > 0, 0.1 + 0.2, 0.3), SIGNAL),
    "huge run": (MAX_MAGNITUDE * np.tanh(SIGNAL + NOISE), SIGNAL),
    "huge outlier": (np.append(SIGNAL[1:], MAX_MAGNITUDE), SIGNAL),
    "subnormal run": (1e-320 * (SIGNAL + NOISE), SIGNAL),
    "tiny values": (1e-200 * (SIGNAL + NOISE), 1e-200 * SIGNAL),
    "huge run on tiny references": (MAX_MAGNITUDE * np.tanh(NOISE), 1e-300 * SIGNAL),
}


@pytest.mark.parametrize("case", ILL_CONDITIONED_CASES)
def test_ill_conditioned_values_get_exact_scores_and_finite_resamples(case):
    predictions, references = ILL_CONDITIONED_CASES[case]
    statistics = compute_statistics(predictions, references)
    scores, expected = statistics.compute_corpus_scores(), compute_exact_scores(predictions, references)
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-11)
    assert scores["spearman"] == pytest.approx(stats.spearmanr(predictions, references).statistic)
    tables = group_by_document([statistics], {})
    assert np.isfinite([*scores.values(), *itertools.chain(*compute_bootstrap_intervals(tables).values())]).all()
    perfect_tables = group_by_document([compute_statistics(references, references)], {})
    for key in KEYS:
        pair = [find_statistics_for_score(key, run) for run in (tables, perfect_tables)]
        p_value, identical_p_value = compute_paired_p_values(key, pair, [(0, 1), (0, 0)], shuffle_count=200)
        assert 0 < p_value <= identical_p_value == 1


def test_subset_is_exact_beside_items_of_another_magnitude():
    predictions, references = np.append(SIGNAL + NOISE, [1e18] * 60), np.append(SIGNAL, 1e15 + np.arange(60))
    statistics = compute_statistics(predictions, references)
    expected = compute_oracle_scores(predictions[:50], references[:50])
    assert statistics.select(list(range(50))).compute_corpus_scores() == pytest.approx(expected, abs=1e-12)
    assert statistics.select(list(range(50, 110))).compute_corpus_scores()["pearson"] == 0


def test_constant_run_has_zero_correlations_and_intervals():
    statistics = compute_statistics([0.1] * 50, SIGNAL)
    scores, intervals = (
        statistics.compute_corpus_scores(),
        compute_bootstrap_intervals(group_by_document([statistics], {})),
    )
    assert (scores["pearson"], scores["spearman"]) == intervals["pearson"] == intervals["spearman"] == (0, 0)


def test_item_scores_are_only_the_errors():
    scores = compute_statistics([1, 5], [2, 2.5]).compute_item_scores()
    assert {key: values.tolist() for key, values in scores.items()} == {"mae": [1, 2.5], "mse": [1, 6.25]}


def test_constant_references_support_only_the_errors():
    assert [spec.key for spec in create_metric([3, 3]).get_supported_score_specs()] == ["mae", "mse"]
    assert [spec.key for spec in create_metric([]).get_supported_score_specs()] == KEYS


def test_empty_set_has_finite_scores():
    assert np.isfinite(list(compute_statistics([1, 2], [1, 2]).select([]).compute_corpus_scores().values())).all()


@pytest.mark.parametrize("outlier", [0, 1e30])
def test_bootstrap_intervals_equal_those_of_oracle_on_same_samples(outlier, monkeypatch):
    monkeypatch.setattr(resampling, "_BOOTSTRAP_SAMPLE_COUNT", 60)
    predictions, references = generate_values(1, 30)
    predictions[0] = outlier
    statistics, document_indices = compute_statistics(predictions, references), np.arange(30) % 9
    tables = group_by_document([statistics], dict(zip(statistics.ids, map(str, document_indices), strict=True)))
    samples = [
        np.repeat(np.arange(30), weights.astype(int)[document_indices])
        for weights in resampling._draw_bootstrap_weights(0, 60, 9, np.dtype(np.float64))
    ]
    scores = [compute_oracle_scores(predictions[rows], references[rows]) for rows in samples]
    tail = resampling._compute_tail_probability(9)
    assert compute_bootstrap_intervals(tables) == {
        key: pytest.approx(np.quantile([sample[key] for sample in scores], [tail, 1 - tail])) for key in KEYS
    }


@pytest.mark.parametrize("seed", range(3))
def test_paired_spearman_test_equals_exhaustive_permutation_of_ranks(seed):
    (first, references), (second, _) = generate_values(seed, 14), generate_values(seed + 9, 14)
    runs, document_indices = [compute_statistics(values, references) for values in (first, second)], np.arange(14) % 6
    documents = dict(zip(runs[0].ids, map(str, document_indices), strict=True))
    tables = [find_statistics_for_score("spearman", group_by_document([run], documents)) for run in runs]
    ranks, differences = stats.rankdata([first, second], axis=1), []
    for mask in itertools.product([False, True], repeat=6):
        a, b = np.where(np.array(mask)[document_indices], ranks[::-1], ranks)
        differences.append(abs(correlate(stats.spearmanr, a, references) - correlate(stats.spearmanr, b, references)))
    expected = np.mean(np.array(differences) >= differences[0] - 1e-9)
    assert compute_paired_p_values("spearman", tables, [(0, 1)]) == pytest.approx([expected], abs=0.015)


@pytest.mark.parametrize("seed", range(6))
def test_permutation_formula_equals_scipy_on_swapped_ranks(seed):
    (first, references), (second, _) = generate_values(seed, 25), generate_values(seed + 9, 25)
    blocks = [compute_statistics(values, references).statistics[1] for values in (first, second * (seed > 0))]
    ranks, masks = (
        stats.rankdata([first, second * (seed > 0)], axis=1),
        np.random.default_rng(seed).random((25, 5)) < 0.5,
    )
    formula = blocks[0].resampling_formulas.permutation(np.vstack([block.get_additive_rows() for block in blocks]))
    shuffled = [np.where(mask, ranks[::-1], ranks) for mask in masks.T]
    expected = [np.subtract(*(correlate(stats.spearmanr, run, references) for run in runs)) for runs in shuffled]
    assert formula(np.vstack([~masks, masks]).astype(np.int32))["spearman"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("key", ["pearson", "spearman"])
def test_paired_test_of_correlation_is_independent_of_run_scale(key):
    runs = [SIGNAL + NOISE / 2, NOISE, 1000 * NOISE + 1e6]
    tables = [find_statistics_for_score(key, group_by_document([compute_statistics(run, SIGNAL)], {})) for run in runs]
    p_values = compute_paired_p_values(key, tables, [(0, 1), (0, 2), (1, 2)], shuffle_count=1000)
    assert p_values[0] == p_values[1] < 0.01
    assert p_values[2] == 1


def test_padding_documents_keeps_spearman_and_its_resamples():
    table = find_statistics_for_score("spearman", group_by_document([compute_statistics(NOISE, SIGNAL)], {}))
    padded = pad_documents(["other", *table.documents], table)
    weights = np.random.default_rng(0).integers(3, size=(5, 51))
    assert padded.compute_corpus_scores() == table.compute_corpus_scores()
    formula = table.resampling_formulas.bootstrap
    actual, expected = (
        padded.create_weighted_scorer(formula)(weights),
        table.create_weighted_scorer(formula)(weights[:, 1:]),
    )
    assert actual["spearman"].tolist() == expected["spearman"].tolist()
