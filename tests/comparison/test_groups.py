"""Comparisons with scores by group."""

import pytest

from simpletext_bench import Scorer, compare, load_collection
from simpletext_bench.api.comparison import run_comparison
from simpletext_bench.baselines.runner import compute_floor, generate_sample_run
from simpletext_bench.codabench.eligibility import EligibilityCriteria
from simpletext_bench.comparison.output import build_comparison_files
from simpletext_bench.datasets.storage import create_collection
from tests.grouped_data import create_grouped_collection, create_truncating_run, repeat_values


def build_files(collection, runs, **options):
    criteria = EligibilityCriteria.parse([], None, None)
    comparison, public = run_comparison(runs, Scorer(collection), criteria, with_details=True, **options)
    return comparison, {
        name: data.decode() for name, data in build_comparison_files(comparison, public, [], {}).items()
    }


@pytest.mark.parametrize("view", ["scores", "published"])
def test_ranking_on_group_equals_ranking_on_its_collection(view):
    collection, separate = (create_grouped_collection(values) for values in (repeat_values(a=8, b=5), ["a"] * 8))
    runs = {f"cut{count}": create_truncating_run(collection, count, range(1, 13)) for count in (4, 7)}
    actual, expected = compare(runs, collection, primary="a_sari", view=view), compare(runs, separate, view=view)
    for row, expected_row in zip([*actual, *actual.anchors], [*expected, *expected.anchors], strict=True):
        for key in ("sari", "sari_low", "sari_high"):
            assert row[f"a_{key}"] == pytest.approx(expected_row[key])
        assert (row["run_id"], row["beats_floor"]) == (expected_row["run_id"], expected_row["beats_floor"])
    assert actual.pairs == expected.pairs


def test_ranking_on_group_and_second_reference_set():
    collection = load_collection(task="simplification")
    runs = {"copy": generate_sample_run(collection), "reference": collection.references.to_run_rows()}
    ranking = compare(runs, collection, ["sari"], group_by="pair_id", primary="demo013_original_sari")
    for row in ranking:
        item = Scorer(collection, ["sari"]).score(runs[row["run_id"]]).items[0]
        assert row["demo013_original_sari"] == row["demo013_sari"] == item["original_sari"]


def test_guessing_floor_is_optimised_for_primary_group():
    demo = load_collection(task="spurious-sentences")
    sources = [row | {"band": "ab"[index >= 6]} for index, row in enumerate(demo.sources)]
    references = demo.records["reference"].to_rows()
    floors = [
        compute_floor(Scorer(create_collection(demo.task.name, tables, source_fields=["band"], **settings)), None)
        for tables, settings in [
            ({"source": sources, "reference": references}, {"group_by": "band", "primary": "a_macro_f1"}),
            ({"source": sources[:6], "reference": references[:6]}, {"primary": "macro_f1"}),
        ]
    ]
    assert floors[0].trivial_scores["guessing"]["a_macro_f1"] == floors[1].trivial_scores["guessing"]["macro_f1"]
    assert [baseline.threshold for baseline in floors[0].baselines] == [
        baseline.threshold for baseline in floors[1].baselines
    ]


def test_outputs_have_table_per_group_and_keep_values_as_text():
    collection = create_grouped_collection([r"<b>\x&_"] * 20 + ["健康"] * 20)
    _, files = build_files(collection, {"team_task_a": create_truncating_run(collection)})
    assert {"details/results-b-x.tex", "details/results-健康.csv"} <= files.keys()
    assert r"SARI (\textless{}b\textgreater{}\textbackslash{}x\&\_)" in files["results.tex"]
    assert "SARI (健康)" in files["results.md"]
    assert not [name for name, text in files.items() if "<b>\\x" in text and not name.endswith(".csv")]


def test_files_for_participants_omit_secret_groups():
    collection = create_grouped_collection(repeat_values(large=25, zebra=20, yak=2), "reference")
    comparison, files = build_files(collection, {"team_task_a": create_truncating_run(collection)}, primary="yak_sari")
    public_text = files["results.md"] + files["team-reports/team.html"]
    assert [word for word in ("large", "zebra", "yak") if word in public_text] == ["large"]
    assert "rank on sari: yak_sari would reveal items" in comparison.notices[0]


def test_files_for_participants_omit_groups_that_are_small_in_subset():
    collection = create_grouped_collection(repeat_values(large=25, zebra=25))
    subset = create_grouped_collection(["x"] * 26)
    _, files = build_files(collection, {"team_task_a": create_truncating_run(collection)}, within=subset)
    assert "(zebra)" in files["results.html"]
    assert "(zebra)" not in files["results.md"]
    assert "(large)" not in files["results.md"]


def test_files_for_participants_omit_groups_of_run_that_barely_covers_one():
    collection = create_grouped_collection(repeat_values(a=25, b=20))
    runs = {
        "one_task_a": create_truncating_run(collection),
        "two_task_a": create_truncating_run(collection, 4, range(26)),
    }
    comparison, files = build_files(collection, runs)
    group_scores = {entry.name: f"{entry.result.scores['b_sari']:.2f}" for entry in comparison.runs}
    assert group_scores["one_task_a"] in files["results.md"]
    assert group_scores["two_task_a"] not in files["results.md"] + files["team-reports/two.html"]
    _, files = build_files(collection, runs, primary="a_sari")
    assert "omits 1 run" in files["results.md"]
