import numpy as np
import pytest
import sacrebleu

from simpletext_bench import load_collection, validate
from simpletext_bench.comparison.significance import apply_holm_correction, compute_kendall_tau
from simpletext_bench.metrics.statistics import build_mean_statistics
from simpletext_bench.scoring.resampling import (
    DocumentStatistics,
    compute_bootstrap_intervals,
    compute_bootstrap_scores,
    compute_paired_p_values,
    find_statistics_for_score,
    group_by_document,
)
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import ItemStatistics


@pytest.fixture(scope="module")
def real_runs(shared, cochrane):
    """Return the collection, and the verdicts and statistics of two real runs on its 117 documents."""
    collection = load_collection(cochrane / "simplification/test")
    verdicts = [validate(shared / "expected/simplification" / name, collection) for name in ("llm.json", "cut.json")]
    return (
        collection,
        verdicts,
        [group_by_document(Scorer(collection).compute_statistics(verdict).scores, {}) for verdict in verdicts],
    )


def replace_statistics(table, statistics):
    return DocumentStatistics([""] * len(statistics), statistics, table.formula, table.formula_keys)


def test_paired_test_has_false_positive_rate_of_5_percent(real_runs):
    """On each of 37 documents, both systems take the prediction of one of two real runs at random."""
    first, second = (find_statistics_for_score("sari", tables) for tables in real_runs[2])
    generator, stacked_statistics = np.random.default_rng(0), np.stack([first.statistics, second.statistics])
    tables = []
    for _ in range(500):
        documents = generator.integers(117, size=37)
        tables += [
            replace_statistics(first, stacked_statistics[generator.integers(2, size=37), documents]) for _ in "ab"
        ]
    p_values = [
        compute_paired_p_values("sari", tables[start : start + 2], [(0, 1)], seed=start)[0]
        for start in range(0, 1000, 2)
    ]
    assert 0.03 <= np.mean(np.array(p_values) < 0.05) <= 0.07
    assert compute_paired_p_values("sari", [first, second, first], [(0, 1), (0, 2)]) == [
        pytest.approx(1e-4, rel=0.01),
        1,
    ]


def test_bootstrap_intervals_have_95_percent_coverage(real_runs):
    """The 117 documents are the population, and each test set draws 37 of them."""
    table, generator = find_statistics_for_score("sari", real_runs[2][1]), np.random.default_rng(0)
    population_score = table.compute_scores(table.statistics.sum(axis=0))["sari"]
    bounds = [
        compute_bootstrap_intervals([replace_statistics(table, table.statistics[generator.integers(117, size=37)])])[
            "sari"
        ]
        for _ in range(1000)
    ]
    assert 0.93 <= np.mean([low <= population_score <= high for low, high in bounds]) <= 0.97


def test_bleu_interval_matches_sacrebleu(real_runs):
    collection, verdicts, tables = real_runs
    references = {pair_id: item.references for pair_id, item in collection.references.item_sets[0].pair_with_ids()}
    outputs = [verdicts[0].run.text_predictions[pair_id].imputed for pair_id in references]
    expected = sacrebleu.BLEU().corpus_score(outputs, [[texts[0] for texts in references.values()]], n_bootstrap=5000)
    low, high = compute_bootstrap_intervals(tables[0])["bleu"]
    assert (high - low) / 2 == pytest.approx(expected._ci, rel=0.06)
    assert (high + low) / 2 == pytest.approx(expected._mean, abs=0.2)


def test_bootstrap_resamples_items_of_document_together():
    """Ten documents of twenty identical items each are no more evidence than ten items."""
    values, ids = np.repeat(np.arange(10.0), 20), [f"{document}_{item}" for document in range(10) for item in range(20)]
    grouped = compute_bootstrap_intervals(
        group_by_document(
            [ItemStatistics(ids, [build_mean_statistics({"x": values})], {"x": "x"})], {item: item[0] for item in ids}
        )
    )
    assert grouped == compute_bootstrap_intervals(
        group_by_document(
            [ItemStatistics(list("0123456789"), [build_mean_statistics({"x": np.arange(10.0)})], {"x": "x"})], {}
        )
    )


def test_paired_test_can_reject_after_holm_correction_of_many_pairs():
    better, worse = (
        group_by_document(
            [ItemStatistics(list(map(str, range(40))), [build_mean_statistics({"x": np.full(40, x)})], {"x": "x"})], {}
        )[0]
        for x in (1, 0)
    )
    assert max(apply_holm_correction(compute_paired_p_values("x", [better, worse], [(0, 1)] * 600))) < 0.05


def test_holm_correction_and_kendall_tau_match_worked_examples():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
    assert compute_kendall_tau([1, 2, 3, 4], [1, 3, 2, 4]) == pytest.approx(4 / 6)
    assert compute_kendall_tau([1, 2], [5, 5]) is None


@pytest.mark.parametrize("value", [3.0, 2.0**23 // 7, 2.0**23 + 1, -(2.0**23 + 1), 1 + 2.0**-30])
def test_bootstrap_sums_are_exact_on_both_sides_of_float32_limit(value):
    table = DocumentStatistics(
        list("abcdefg"), np.full((7, 1), value), lambda sums: {"sum": sums[..., 0]}, {"sum": "sum"}
    )
    sums = compute_bootstrap_scores("sum", table)
    assert sums.dtype == np.float64
    assert set(sums.tolist()) == {7 * value}
