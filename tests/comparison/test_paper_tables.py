import json
import shutil
from statistics import fmean, stdev

import numpy as np
import pytest

import simpletext_bench as stb
from simpletext_bench.comparison.latex import render_latex_table
from simpletext_bench.comparison.seed_statistics import SeedMean, compute_t_critical_value, compute_t_p_value
from simpletext_bench.comparison.table_model import RANK_COLUMN, RUN_COLUMN, ComparisonTable, TableColumn
from simpletext_bench.reports.html import render_template
from tests.comparison.runs import build_truncated_run, write_passage_collection, write_runs
from tests.helpers import DEMO_DATA, build_rows, run_cli

WORD_COUNTS = {"ours_1": 10, "ours_2": 11, "ours_3": 13, "short": 4, "long": 18}
RUNS = {name: build_truncated_run(name, word_count) for name, word_count in WORD_COUNTS.items()}


@pytest.fixture
def data(tmp_path):
    return write_passage_collection(tmp_path)


@pytest.fixture
def collection(data):
    return stb.load_collection(task=data[1], sources=data[3], references=data[5])


def test_best_values_follow_direction_and_printed_precision():
    rows = build_rows(
        "rank run_id high low plain",
        (None, "Reference", 99.0, 0.0, 9.0),
        (1, "a", 40.004, 9.0, 1.0),
        (2, "b", 39.996, 7.0, 2.0),
        (3, "c", 39.99, None, 3.0),
    )
    columns = [
        TableColumn.for_score(key, key, 2, direction) for key, direction in [("high", 1), ("low", -1), ("plain", 0)]
    ]
    table = ComparisonTable("results", "Results", [RANK_COLUMN, RUN_COLUMN, *columns], [rows]).mark_best_values()
    best = [[column.key for column in columns if table.is_best(row, column)] for row in table.rows]
    assert best == [[], ["high"], ["high", "low"], []]
    assert rb"2 & b & \textbf{40.00} & \textbf{7.00} & 2.00" in render_latex_table(table)


def test_ranking_renders_bold_and_escapes_names(collection):
    ranking = stb.compare({"<i>a</i>": RUNS["ours_3"], "b": RUNS["short"]}, collection, "sari")
    best = f"{ranking[0]['sari']:.2f}"
    assert f"<b>{best}</b>" in ranking._repr_html_()
    assert f"| **{best}** |" in ranking.to_markdown(["sari"])
    assert "<i>" not in ranking._repr_html_() + ranking.to_markdown()


def test_seeds_give_mean_and_deviation(collection):
    separate = stb.compare(RUNS, collection, "sari")
    ranking = stb.compare(RUNS, collection, "sari", seeds={"ours": "ours_*"})
    scores = [separate.results[f"ours_{seed}"].scores["sari"] for seed in (1, 2, 3)]
    rows = {row["run_id"]: row for row in ranking}
    assert rows.keys() == {"ours", "short", "long"}
    assert [rows["ours"][key] for key in ("sari", "sari_sd", "runs")] == pytest.approx(
        [fmean(scores), stdev(scores), 3]
    )
    assert rows["ours"]["sari_high"] - rows["ours"]["sari"] > 1.96 * stdev(scores) / 3**0.5
    assert rows["long"]["sari_low"] == next(row["sari_low"] for row in separate if row["run_id"] == "long")
    assert rf"{fmean(scores):.2f} $\pm$ {stdev(scores):.2f}" in ranking.to_latex()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": {"ours": "our_*"}}, "matches the id or file name of no scored run"),
        ({"seeds": {"a": "ours_*", "b": ["ours_1", "long"]}}, "must be of one system"),
        ({"seeds": {"long": "ours_*"}}, "also the name of a run"),
        ({"seeds": ["ours_1"]}, "Expected a system and its runs"),
        ({"seeds": {"ours": "ours_*"}, "max_runs": 1}, "cannot be combined"),
        ({"tests": "sary"}, "did you mean sari"),
        ({"tests": "coverage"}, "must name scores of items"),
        ({"tests": "sary", "view": "published"}, "did you mean sari"),
    ],
)
def test_invalid_options_are_rejected(collection, options, message):
    with pytest.raises(stb.InputError, match=message):
        stb.compare(RUNS, collection, "sari", **options)


@pytest.mark.parametrize("degrees_of_freedom", [1, 1.3, 2, 7.5, 300, 5000])
def test_t_distribution_equals_scipy(degrees_of_freedom):
    distribution = pytest.importorskip("scipy.stats").t(degrees_of_freedom)
    for statistic in (0.1, -2, 5):
        assert compute_t_p_value(statistic, degrees_of_freedom) == pytest.approx(
            2 * distribution.sf(abs(statistic)), rel=1e-3
        )
    assert compute_t_critical_value(degrees_of_freedom) == pytest.approx(distribution.ppf(0.975), rel=1e-4)


@pytest.mark.parametrize("seed_deviation", [0, 0.2, 2])
def test_seed_test_keeps_its_level_between_equal_systems(seed_deviation):
    generator, document_count, trial_count = np.random.default_rng(0), 40, 600
    weights = generator.multinomial(document_count, np.full(document_count, 1 / document_count), 300) / document_count

    def draw_system():
        values = generator.normal(size=document_count) + generator.normal(size=(3, document_count))
        values += seed_deviation * generator.normal(size=(3, 1))
        return SeedMean(values.mean(axis=1), weights @ values.mean(axis=0), document_count)

    rejection_count = sum(draw_system().compute_p_value(draw_system()) < 0.05 for _ in range(trial_count))
    assert 0.01 < rejection_count / trial_count < 0.065


def test_further_test_equals_that_of_primary_score(collection):
    ranking = stb.compare(RUNS, collection, "sari,bleu,edits", tests="bleu,compression")
    expected = stb.compare(RUNS, collection, "sari,bleu,edits", primary="bleu")
    assert [pair for pair in ranking.pairs if pair["score"] == "bleu"] == [
        pair | {"score": "bleu"} for pair in expected.pairs
    ]
    assert {row["run_id"]: row["bleu_low"] for row in ranking} == {row["run_id"]: row["bleu_low"] for row in expected}
    assert [pair["score"] for pair in ranking.pairs] == ["sari"] * 10 + ["bleu"] * 10 + ["compression"] * 10


def test_further_test_marks_value_that_may_equal_best(collection):
    runs = {"a": RUNS["ours_3"], "b": RUNS["ours_3"], "c": RUNS["short"]}
    rows = stb.compare(runs, collection, "sari,bleu", tests=["bleu"]).to_markdown(["bleu"]).splitlines()[5:8]
    assert ["†" in row.split("|")[3] for row in rows] == [False, True, False]


def test_teams_appear_only_in_lab(tmp_path, data):
    arguments = ["compare", *write_runs(tmp_path, RUNS["long"], RUNS["short"]), *data, "--metrics", "sari"]
    assert "team" not in run_cli(*arguments, "-o", tmp_path / "out").output.lower()
    assert ">Team<" not in (tmp_path / "out/results.html").read_text(encoding="utf-8")
    assert json.loads(run_cli(*arguments, "--json").stdout)["runs"][0]["team"]
    lab_output = run_cli(*arguments, "--max-runs", 3).output
    assert "Team" in lab_output
    assert "team_task_method" in lab_output


@pytest.mark.parametrize("run_id", ["mine", None])
def test_run_name_advice_appears_only_on_lab_collection(collection, run_id):
    run = build_truncated_run(run_id)
    assert stb.validate(run, collection).warnings == []
    assert "team_task_method" in stb.validate(run, collection.with_config(metrics=("sari",))).warnings[0]


@pytest.mark.full
def test_wide_html_table_is_not_cut_off():
    playwright = pytest.importorskip("playwright.sync_api")
    columns = [TableColumn.for_score(f"key{index}", f"Levenshtein similarity {index}", 4, 1) for index in range(40)]
    scores = {column.key: 10.0 ** (index % 7) for index, column in enumerate(columns)}
    rows = [{"rank": 1, "run_id": "long_name" * 20, **scores}, {"rank": 2, "run_id": "b", **scores}]
    table = ComparisonTable("results", "Results", [RANK_COLUMN, RUN_COLUMN, *columns], [rows]).mark_best_values()
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_content(render_template("lab.html", heading="", subtasks=[], tables=[table]).decode())
        assert page.locator("td b").count() == 80
        assert page.locator(".scroll").evaluate_all("boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)")


@pytest.mark.parametrize(
    ("directory", "options"),
    [
        ("simplification", ["--tests", "original_sari,fkgl"]),
        ("simplification", ["--view", "published", "--tests", "count,bleu"]),
        ("simplification", ["--common", "--primary", "original_sari", "--tests", "sari"]),
        ("multilingual", ["--tests", "bleu"]),
    ],
)
def test_identical_seeds_keep_scores_in_every_output(tmp_path, directory, options):
    collection = stb.load_collection(data := DEMO_DATA / directory / "test")
    runs = write_runs(tmp_path, *(stb.baseline(name, collection) for name in ("copy", "copy", "first-half")))
    arguments = ["--data", data, "--seeds", "ours=0.json,1", *options, "-o", tmp_path / "out", "--json"]
    output = json.loads(run_cli("compare", *runs, *arguments).stdout)
    (system,) = (run for run in output["runs"] if run["run_id"] == "ours")
    assert [seed["scores"] for seed in system["seeds"]] == [system["scores"]] * 2
    assert set(system["sd"].values()) == {0}
    assert {pair["score"] for pair in output["pairs"]} >= set(options[-1].split(","))
    assert (tmp_path / "out/pairs.csv").read_text().startswith("a,b,difference,p,score")
