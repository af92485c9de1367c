"""Comparisons and reports on a column with `lower_is_better`."""

import json
import re
from dataclasses import replace

import pytest

import simpletext_bench as stb
from simpletext_bench.baselines.runner import score_trivial_baselines
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.edits import EditStatistics
from tests.comparison.runs import SOURCES, build_run, build_truncated_run, write_passage_collection, write_runs
from tests.helpers import run_cli


@pytest.fixture
def data(tmp_path, monkeypatch):
    specs = [
        replace(spec, rankable=spec.key == "compression", lower_is_better=True, best_value=0)
        for spec in EditStatistics.score_specs
    ]
    monkeypatch.setattr(EditStatistics, "score_specs", specs)
    return [*write_passage_collection(tmp_path / "data"), "--metrics", "edits"]


def create_short_run(run_id):
    return build_run(dict.fromkeys(SOURCES, "We go."), run_id)


def test_compare_ranks_lowest_score_first_if_lower_is_better(tmp_path, data):
    files = write_runs(
        tmp_path,
        build_truncated_run("a_t_long", 20),
        create_short_run("a_t_short"),
        build_truncated_run("b_t_long", 19),
    )
    result = json.loads(run_cli("compare", *files, *data, "--json", "-o", tmp_path / "out").stdout)
    assert [(run["run_id"], run["rank"], run["beats_floor"]) for run in result["runs"]] == [
        ("a_t_short", 1, True),
        ("b_t_long", 2, False),
        ("a_t_long", 3, False),
    ]
    collection = stb.load_collection(task=data[1], sources=data[3], references=data[5])
    floor_scores = [
        scores["compression"] for scores in score_trivial_baselines(stb.Scorer(collection, "edits")).values()
    ]
    assert result["floor"]["score"] == min(floor_scores) < max(floor_scores)
    assert result["pairs"][0]["a"] == "a_t_short"
    assert "lower is better" in (tmp_path / "out/results.md").read_text(encoding="utf-8")
    assert "rank 1 of 3" in (tmp_path / "out/team-reports/a.html").read_text(encoding="utf-8")
    limited = json.loads(run_cli("compare", *files, *data, "--json", "--max-runs", 1).stdout)
    assert [run["run_id"] for run in limited["runs"]] == ["a_t_short", "b_t_long"]


def test_report_orders_best_items_and_tests_floor_by_lowest_score_if_lower_is_better(tmp_path, data):
    short, mixed = write_runs(tmp_path, create_short_run("a_t_short"), build_run(SOURCES | {"s7": "We go."}))
    report = tmp_path / "report.html"
    run_cli("score", short, *data, "--report", report)
    assert "shows that this run beats it" in report.read_text(encoding="utf-8")
    run_cli("score", mixed, *data, "--report", report)
    html = report.read_text(encoding="utf-8")
    assert "does not beat the floor" in html
    assert re.search(r'Best items.*?class="aside">(\w+)<', html, re.DOTALL)[1] == "s7"


@pytest.mark.parametrize(
    ("declaration", "worst_to_best"),
    [
        ({}, [0, 0.5, 1]),
        ({"best_value": 100}, [0, 40, 100]),
        ({"lower_is_better": True}, [30, 0.5, 0]),
        ({"lower_is_better": True, "best_value": 0}, [30, 0.5, 0]),
        ({"lower_is_better": True, "best_value": 1}, [30, 2, 1]),
        ({"best_value": 0}, [-30, -0.5, 0]),
    ],
)
def test_normalize_score_increases_from_worst_value_to_100_at_best_value(declaration, worst_to_best):
    worst, middle, best = map(
        ScoreSpec("key", "Title", "Meaning", rankable=True, **declaration).normalize_score, worst_to_best
    )
    assert 0 <= worst < middle < best == 100
