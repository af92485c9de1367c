import numpy as np
import pytest

from simpletext_bench.annotation.coefficients import (
    compute_cohen_kappa,
    compute_item_correlation,
    compute_krippendorff_alpha,
    compute_run_correlation,
    compute_weighted_kappa,
)


@pytest.mark.parametrize("scale", ["nominal", "ordinal", "interval"])
def test_alpha_matches_krippendorff_package(scale):
    import krippendorff

    generator = np.random.default_rng(0)
    grades = generator.choice([1, 2, 5, 9], size=40) + generator.integers(2, size=(4, 40)).astype(float)
    grades[generator.random(grades.shape) < 0.4] = np.nan
    units = [unit[~np.isnan(unit)] for unit in grades.T]
    assert compute_krippendorff_alpha(units, scale) == pytest.approx(
        krippendorff.alpha(grades, level_of_measurement=scale)
    )


def test_kappa_matches_worked_example():
    first, second = np.array([1, 1, 2, 4]), np.array([1, 2, 2, 2])
    assert compute_cohen_kappa(first, second) == pytest.approx((2 / 4 - 5 / 16) / (1 - 5 / 16))
    assert compute_weighted_kappa(first, second) == pytest.approx(1 - (5 / 4) / (28 / 16))


def test_undefined_coefficients_are_none():
    constant_values = np.ones(6)
    assert (
        compute_krippendorff_alpha([[1, 1], [1, 1], [2]], "ordinal")
        is compute_cohen_kappa(constant_values, constant_values)
        is compute_weighted_kappa(constant_values, constant_values)
        is None
    )
    assert (
        compute_run_correlation(constant_values, np.arange(6))
        is compute_item_correlation(np.arange(2), np.arange(2), "ab")
        is None
    )


def test_item_correlation_interval_resamples_documents():
    generator = np.random.default_rng(0)
    x = generator.normal(size=200)
    y, documents = x + generator.normal(size=200), list(map(str, range(200)))
    correlation = compute_item_correlation(x, y, documents)
    assert compute_item_correlation(np.tile(x, 5), np.tile(y, 5), documents * 5).pearson_interval == pytest.approx(
        correlation.pearson_interval
    )
    assert correlation.pearson_interval == pytest.approx(compute_run_correlation(x, y).pearson_interval, abs=0.03)


@pytest.mark.full
def test_run_correlation_matches_scipy():
    from scipy import stats

    generator = np.random.default_rng(0)
    x = generator.integers(5, size=30).astype(float)
    y = x + generator.integers(4, size=30)
    actual, pearson = compute_run_correlation(x, y), stats.pearsonr(x, y)
    assert (actual.pearson, *actual.pearson_interval) == pytest.approx(
        (pearson.statistic, *pearson.confidence_interval())
    )
    assert actual.spearman == pytest.approx(stats.spearmanr(x, y).statistic)
