"""The floor and the flag rates in reports and comparisons."""

import json
import re

import pytest

from simpletext_bench import Scorer, load_collection, validate
from simpletext_bench.baselines.runner import compute_floor, generate_trivial_runs, score_trivial_baselines
from simpletext_bench.reports.html import render_run_report
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring.floor import Floor
from simpletext_bench.scoring.result import DetailLevel
from tests.comparison.runs import (
    JUDGED_IDS,
    REFERENCES,
    SOURCES,
    build_run,
    build_truncated_run,
    read_csv_by_key,
    write_passage_collection,
    write_runs,
)
from tests.helpers import run_cli

# A third of these references have a number that their sources lack.
REFERENCES_WITH_NUMBERS = REFERENCES | {name: f"{REFERENCES[name]} 9000" for name in JUDGED_IDS[:7]}


@pytest.fixture
def data(tmp_path):
    return write_passage_collection(tmp_path / "data", REFERENCES_WITH_NUMBERS)


@pytest.fixture
def collection(data):
    return load_collection(task=data[1], sources=data[3], references=data[5])


@pytest.mark.parametrize("key", ["sari", "bleu"])
def test_floor_is_best_trivial_score_on_primary_column(tmp_path, data, collection, key):
    scores = {
        name: baseline_scores[key] for name, baseline_scores in score_trivial_baselines(Scorer(collection)).items()
    }
    best_baseline = max(scores, key=scores.get)
    floor_run = [row | {"run_id": "equal_t_x"} for row in generate_trivial_runs(collection)[best_baseline]]
    files = write_runs(
        tmp_path, build_run(REFERENCES_WITH_NUMBERS, "good_t_x"), floor_run, build_run({"s0": "x"}, "poor_t_x")
    )
    arguments = ["compare", *files, *data, "--primary", key]
    comparison = json.loads(run_cli(*arguments, "--json").stdout)
    assert comparison["floor"] == {"name": best_baseline, "score": scores[best_baseline]}
    beats_floor = {run["run_id"]: run["beats_floor"] for run in comparison["runs"]}
    assert beats_floor == {"good_t_x": True, "equal_t_x": False, "poor_t_x": False}
    stdout = run_cli(*arguments, "-o", tmp_path / "out").stdout
    assert set(re.findall(r"(\S+) †?‡ ", stdout)) == {"equal_t_x", "poor_t_x"}
    assert (
        float(read_csv_by_key(tmp_path / "out/results.csv")[f"Floor ({best_baseline})"][key]) == scores[best_baseline]
    )
    plot = (tmp_path / "out/details/sari-against-compression.svg").read_text(encoding="utf-8")
    assert plot.count("<circle") == 3
    assert all(f">{name}</text>" in plot for name in scores)


@pytest.mark.parametrize("detail", DetailLevel)
def test_report_shows_floor_always_and_reference_flags_only_if_public(collection, detail):
    scorer = Scorer(collection)
    stored_floor = Floor.from_json(json.loads(json.dumps(compute_floor(scorer).to_json())))

    def render_report(run):
        return render_run_report(
            [build_scored_section(validate(run, collection), scorer, stored_floor, detail)]
        ).decode()

    floor = max(scores["sari"] for scores in stored_floor.trivial_scores.values())
    assert f"The floor is {floor:.2f}" in render_report(build_run(REFERENCES))
    copy_report = render_report(build_run(SOURCES | {name: f"{SOURCES[name]} 7000" for name in JUDGED_IDS[:6]}))
    assert f"does not beat the floor of {floor:.2f}" in copy_report
    assert "<td>25.0%</td>" in copy_report
    assert ("In the references" in copy_report) == ("33.3%" in copy_report) == (detail > DetailLevel.SCORES)


def test_flag_rates_cover_only_judged_items(tmp_path, data):
    numbered = {name: f"{SOURCES[name]} 7000" for name in ["s0", "s23"]}  # the second is not judged
    files = write_runs(tmp_path, build_run(SOURCES | numbered, "a_t_x"), build_truncated_run("b_t_x"))
    run_cli("compare", *files, *data, "-o", tmp_path / "out")
    rates = {
        name: float(row["new numbers"]) for name, row in read_csv_by_key(tmp_path / "out/details/flags.csv").items()
    }
    assert rates == {"Reference": 7 / 21, "a_t_x": 1 / 21, "b_t_x": 0}


@pytest.mark.parametrize(
    ("task", "baseline", "unit"), [("retrieval", "first-ids", "topics"), ("simplification", "copy", "documents")]
)
def test_interval_notes_name_resampling_unit(tmp_path, task, baseline, unit):
    run, data = tmp_path / "run.json", ["--task", task]
    run_cli("baseline", baseline, *data, "-o", run)
    stdout = run_cli("compare", run, *data).stdout
    assert f"Intervals resample the {unit}.\nWith fewer than 20 of them, the intervals are unreliable." in stdout
    run_cli("score", run, *data, "--report", tmp_path / "report.html")
    assert f"resampling {unit}." in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_prediction_has_same_colour_in_all_histograms(collection):
    verdict = validate(build_run(REFERENCES, "good_t_x"), collection)
    page = render_run_report([build_scored_section(verdict, Scorer(collection), None, DetailLevel.SCORES)]).decode()
    assert '<i class="c0"></i>prediction' in page
    assert set(re.findall(r'<i class="(\w+)" style="height', page)) == {"grey", "c0"}
