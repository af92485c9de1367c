"""The Python function `compare`, and the published view."""

import json
import re

import pytest

import simpletext_bench as stb
from tests.comparison.runs import (
    JUDGED_IDS,
    REFERENCES,
    SOURCES,
    build_run,
    build_truncated_run,
    write_passage_collection,
    write_runs,
)
from tests.helpers import PROJECT_ROOT, run_cli, write_json, write_zip


@pytest.fixture
def data(tmp_path):
    return write_passage_collection(tmp_path / "data")


@pytest.fixture
def collection(data):
    return stb.load_collection(task=data[1], sources=data[3], references=data[5])


@pytest.mark.full
def test_compare_matches_command_for_paths_rows_and_dataframes(tmp_path, data, collection):
    pandas = pytest.importorskip("pandas")
    files = write_runs(
        tmp_path,
        build_truncated_run("a", 12),
        build_truncated_run("b", 9),
        build_truncated_run("c", 5),
        build_truncated_run("d", 3),
    )
    command_output = json.loads(run_cli("compare", *files, *data, "--json").stdout)
    named_runs = {
        "a": files[0],
        "b": build_truncated_run(None, 9),
        "c": pandas.DataFrame(build_truncated_run("other", 5)),
        "d": iter(build_truncated_run(None, 3)),
    }
    for runs in (files, tmp_path / "runs", named_runs):
        ranking = stb.compare(runs, collection)
        assert ranking.pairs == command_output["pairs"]
        assert [(row["run_id"], row["sari"], [row["sari_low"], row["sari_high"]]) for row in ranking] == [
            (run["run_id"], run["scores"]["sari"], run["interval"]) for run in command_output["runs"]
        ]
    assert ranking.results["b"].warnings == []
    assert list(pandas.DataFrame(ranking)["run_id"]) == list(ranking.to_pandas().index) == ["a", "b", "c", "d"]
    assert str(ranking) + "\n" == run_cli("compare", *files, *data).stdout
    assert "BLEU" not in ranking.to_latex(["sari"])


@pytest.mark.full
def test_documented_example_runs(capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (PROJECT_ROOT / "docs/guides/results.md").read_text(encoding="utf-8"), re.S
    )
    exec(example, {})
    assert "first-half" in capsys.readouterr().out


def test_compare_excludes_invalid_run_with_warning(collection):
    with pytest.warns(UserWarning, match="Excluded bad"):
        assert len(stb.compare({"good": build_truncated_run(None), "bad": [{"id": 1}]}, collection)) == 1
    with pytest.raises(stb.InvalidRunError, match="bad"):
        stb.compare({"bad": []}, collection)


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (build_truncated_run("a"), {}, "mapping from names to runs"),
        (["absent.json"], {}, "no file named"),
        ({"a": build_truncated_run("a")}, {"submissions": [{"id": 1}]}, "^submissions must be paths"),
        ({"a": None}, {}, "must be a path"),
        ({"a": build_truncated_run("a")}, {"view": "paper"}, "scores or published"),
        ({"a": build_truncated_run("a")}, {"max_runs": 0}, "at least 1"),
        ({"a": build_truncated_run("a")}, {"level": "sentence"}, "no levels"),
    ],
)
def test_compare_rejects_invalid_arguments(collection, runs, options, message):
    with pytest.raises(stb.InputError, match=message):
        stb.compare(runs, collection, **options)


def test_published_view_equals_score_lines_with_blank_output(collection):
    outputs = {name: "" if name == "s3" else SOURCES[name][:70] for name in JUDGED_IDS}
    expected = stb.score_lines(
        list(outputs.values()), [SOURCES[name] for name in JUDGED_IDS], [list(REFERENCES.values())]
    )
    (row,) = stb.compare({"a": build_run(outputs)}, collection, view="published")
    assert {key: row[key] for key in expected.scores} == expected.scores


def test_published_view_computes_intervals_and_p_values_on_predicted_items_only(data, collection):
    reference_subset = {name: REFERENCES[name] for name in JUDGED_IDS[:14]}
    runs = {
        "long": build_truncated_run(None, 12, reference_subset),
        "short": build_truncated_run(None, 10, reference_subset),
    }
    reduced_collection = stb.load_collection(task=data[1], sources=data[3], references=build_run(reference_subset))
    actual, expected = stb.compare(runs, collection, view="published"), stb.compare(runs, reduced_collection)
    for key in ("sari", "sari_low", "sari_high"):
        assert [row[key] for row in actual] == [row[key] for row in expected]
    assert actual.pairs == [pair | {"p": pytest.approx(pair["p"], abs=0.01)} for pair in expected.pairs]


def test_compare_published_view_computes_p_value_for_runs_that_predict_different_items(collection):
    runs = {
        "first": build_run({name: REFERENCES[name] for name in JUDGED_IDS[:15]}),
        "last": build_truncated_run(None, 20, JUDGED_IDS[6:]),
    }
    ranking = stb.compare(runs, collection, view="published")
    assert (ranking[0]["sari_low"], ranking[0]["sari_high"]) == (100, 100)
    assert ranking.pairs[0]["p"] < 0.01


def test_confidence_interval_of_evaluated_limits_count_resamples_all_judged_items():
    collection = stb.load_collection(task="term-spotting")
    reference_rows = collection.references.to_run_rows()
    item_ids = collection.judged_ids[::2]
    rows = list({row["snt_id"]: row for row in reference_rows if row["snt_id"] in item_ids}.values())
    (row,) = stb.compare({"a": rows}, collection, view="published", min_answered=0)
    assert row["evaluated_limits_low"] < row["evaluated_limits"] == len(rows) < row["evaluated_limits_high"]


def test_run_excluded_by_max_runs_does_not_shrink_common_items(collection):
    retained_runs = {"a_t_good": build_truncated_run(None), "b_t_x": build_truncated_run(None, 9)}
    excluded_runs = {"a_t_partial": build_truncated_run(None, 19, JUDGED_IDS[:12])}
    ranking = stb.compare(retained_runs | excluded_runs, collection, common=True, max_runs=1)
    assert list(ranking) == list(stb.compare(retained_runs, collection, common=True))
    assert [rejected["file"] for rejected in ranking.rejected] == ["a_t_partial"]


def test_bulk_download_without_statuses_gives_notice(tmp_path, data):
    run = write_zip(tmp_path / "run.zip", {"r.json": build_truncated_run("a_t_x")})
    bulk = write_zip(tmp_path / "bulk.zip", {"1_ana_PhaseId2_2027-05-15_run.zip": run.read_bytes()})
    submission_list = write_json(
        tmp_path / "list.json", [{"id": 1, "created_when": "2027-05-15", "status": "Finished"}]
    )
    assert "--submissions" in run_cli("compare", bulk, *data).stderr
    assert "--submissions" not in run_cli("compare", bulk, *data, "--submissions", submission_list).stderr
    assert "--submissions" not in run_cli("compare", run, *data).stderr
