"""Tests of how the outputs of `compare --subtask` list runs and fact-sheet answers under the `results` setting."""

import csv
import html
import json
import re
from dataclasses import replace

import pytest

from simpletext_bench.metrics.edits import EditStatistics
from tests.codabench.result_lab import FACT_SHEET, SUBTASK, Lab, Upload, build_invalid_run, build_sparse_run
from tests.comparison.runs import build_truncated_run, read_csv_by_key, write_runs
from tests.helpers import run_cli, write_json

RULES = {"max_runs": 1, "exclude": {"oracle": "Used the test references"}, "unofficial": ["extra"]}
STATUSES = {
    **{"kept": "ranked", "sparse": "ranked", "extra": "unofficial"},
    **dict.fromkeys(["older", "oracle", "tardy", "crashed", "broken", "copied"], "excluded"),
}


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.write_uploads(
        Upload("alpha", "older"),
        Upload("alpha", "kept", 9, {"team": "Uni A", "method": "=1+1 <b>|\\x", "notes": "private remark"}),
        Upload("beta", "oracle"),
        Upload("beta", "extra", 11, is_late=True),
        Upload("beta", "tardy", is_late=True),
        Upload("beta", "crashed", status="Failed"),
        Upload("beta", "", rows=build_invalid_run("broken")),
        Upload("gamma", "", rows=build_sparse_run("sparse")),
        Upload("organiser", "copied", file_name="baseline_copy"),
    )
    lab.write_rules(RULES | {"teams": {"Uni A": ["alpha"]}})
    return lab


def list_first_cells(text, row_pattern):
    return sorted(name for name in re.findall(row_pattern, text, re.MULTILINE) if name in STATUSES)


def test_every_output_lists_every_run_once(lab, tmp_path):
    output, names = tmp_path / "out", sorted(STATUSES)
    result = lab.run_compare("-o", output)
    assert list_first_cells(result.stdout, r"^[ \d]*(\w+)") == names
    assert "Excluded " not in result.stderr
    assert list_first_cells((output / "results.tex").read_text(), r"^(?:\d* & )?(\w+)") == names
    assert list_first_cells((output / "results.md").read_text(), r"^\| (?:\d* \| )?(\w+)") == names
    html_tables = re.findall(
        r"<h2>(?:Results|Excluded runs)</h2>.*?</table>", (output / "results.html").read_text(), re.DOTALL
    )
    assert list_first_cells("".join(html_tables), r'<td class="name">(\w+)') == names
    with (output / "results.csv").open() as file:
        rows = [(row["run_id"], row["status"]) for row in csv.DictReader(file) if row["status"]]
    assert sorted(rows) == sorted(STATUSES.items())
    document = json.loads(lab.run_compare("--json").stdout)
    runs = [run for key in ("runs", "unranked", "unofficial", "rejected") for run in document[key]]
    assert sorted((run["run_id"], run["status"]) for run in runs) == sorted(STATUSES.items())
    assert sorted(run["submission_id"] for run in runs) == list(range(101, 110))


def test_public_outputs_have_titles_and_reasons_but_no_validation_message(lab, tmp_path):
    lab.run_compare("-o", tmp_path / "out")
    assert "unknown-item" in (tmp_path / "out/results.html").read_text()
    for name in ("results.md", "results.tex"):
        text = html.unescape((tmp_path / "out" / name).read_text())
        assert "Plain Lab: Task 1.1" in text
        assert "Used the test references" in text
        assert "unknown" not in text
        assert "%" not in text.partition("Excluded runs")[2]  # the coverage of the withheld run


def test_answers_are_columns_only_if_listed_and_stay_text(lab, tmp_path):
    output = tmp_path / "out"
    lab.write_rules(RULES | {"fact_sheet_columns": ["method"]})
    lab.run_compare("-o", output)
    assert read_csv_by_key(output / "results.csv")["kept"]["method"] == "'=1+1 <b>|\\x"
    assert r"=1+1 \textless{}b\textgreater{}\textbar{}\textbackslash{}x" in (output / "results.tex").read_text()
    for name in ("results.md", "results.html"):
        assert "Method" in (output / name).read_text()
        assert "1 <b>" not in (output / name).read_text()
    assert not any(b"private remark" in path.read_bytes() for path in output.rglob("*.*"))
    assert "private remark" in lab.run_compare("--columns", "sari,notes", "-o", output).stdout
    assert "private remark" in (output / "results.md").read_text()


def test_question_with_key_of_score_gets_prefix(lab):
    lab.write_uploads(Upload("alpha", "kept", fact_sheet={"sari": "claimed"}))
    lab.write_rules({}, fact_sheet=FACT_SHEET | {"sari": {"title": "Your own SARI"}})
    assert "claimed" not in lab.run_compare("--columns", "sari").stdout
    assert "claimed" in lab.run_compare("--columns", "fact_sheet_sari").stdout


def test_options_override_teams_and_max_runs(lab, tmp_path):
    result = lab.run_compare("--max-runs", 2, "--json")
    assert {run["run_id"] for run in json.loads(result.stdout)["runs"]} == {"kept", "older", "sparse"}
    assert "--max-runs 2 overrides `results.max_runs`" in result.stderr
    teams = write_json(tmp_path / "teams.json", [{"run_id": "older", "team": "Guests"}])
    runs = json.loads(lab.run_compare("--teams", teams, "--json").stdout)["runs"]
    assert {run["run_id"]: run["team"] for run in runs} == {"kept": "Uni A", "older": "Guests", "sparse": "gamma"}


def test_settings_without_results_give_official_teams_and_unchanged_json_keys(lab):
    lab.write_rules(None)
    document = json.loads(lab.run_compare("--json").stdout)
    assert list(document) == ["runs", "unranked", "rejected", "pairs", "floor"]
    teams = {run["run_id"]: run["team"] for run in document["runs"]}
    assert teams == {"older": "alpha", "kept": "Uni A", "oracle": "beta", "sparse": "gamma"}
    assert teams == {run.name: run.team for run in lab.compare_runs(None, with_details=False).comparison.runs}
    assert all(list(run) == ["file", "reason"] for run in document["rejected"])


@pytest.mark.parametrize("options", [[], ["--view", "published"]])
def test_comparison_of_only_unofficial_runs_writes_files(lab, tmp_path, options):
    lab.write_uploads(Upload("beta", "extra"))
    assert "extra (unofficial)" in lab.run_compare("-o", tmp_path / "out", *options).stdout
    assert "extra" in (tmp_path / "out/team-reports/beta.html").read_text()


@pytest.mark.parametrize(("select", "message"), [("last", "the upload time"), ("official", "the fact sheet")])
def test_selection_that_local_files_cannot_support_is_rejected(lab, tmp_path, select, message):
    files = write_runs(tmp_path, build_truncated_run("a_t_1", 4), build_truncated_run("a_t_2"))
    lab.write_rules({"max_runs": 1, "select": select})
    assert (
        message in run_cli("compare", *files, "--subtask", SUBTASK, "--settings", lab.settings_path, exit_code=2).stderr
    )


def test_best_is_lowest_score_if_lower_is_better(lab, monkeypatch):
    specs = [
        replace(spec, rankable=spec.key == "compression", lower_is_better=True, best_value=0)
        for spec in EditStatistics.score_specs
    ]
    monkeypatch.setattr(EditStatistics, "score_specs", specs)
    lab.write_uploads(Upload("alpha", "short", 4), Upload("alpha", "long", 12))
    lab.write_rules({"max_runs": 1, "select": "best", "primary": {SUBTASK: "compression"}})
    runs = json.loads(lab.run_compare("--metrics", "sari,edits", "--json").stdout)["runs"]
    assert [run["run_id"] for run in runs] == ["short"]


@pytest.mark.parametrize(("unofficial", "status"), [(["extra"], "ranked"), (["extra", "short", "long"], "unofficial")])
def test_official_primary_score_may_be_judged_aspect(lab, tmp_path, unofficial, status):
    word_counts, ratings = {"short": 4, "long": 12, "extra": 6, "unjudged": 8}, {"short": 5, "long": 2, "extra": 3}
    lab.write_uploads(*(Upload("alpha", name, word_count) for name, word_count in word_counts.items()))
    judgements = [  # model-labelled
        {"snt_id": row["snt_id"], "output": row["simplified_snt"], "judge": "one", "meaning": rating}
        for name, rating in ratings.items()
        for row in build_truncated_run(name, word_counts[name])
    ]
    write_json(lab.directory / "data/passage-simplification/test/judgements.json", judgements)
    lab.write_rules({"max_runs": 1, "select": "best", "primary": {SUBTASK: "meaning"}, "unofficial": unofficial})
    lab.run_compare("-o", tmp_path / "out")
    rows = read_csv_by_key(tmp_path / "out/results.csv")
    assert [rows[name]["status"] for name in ("short", "extra", "unjudged")] == [status, "unofficial", "excluded"]
    assert [float(rows[name]["meaning"]) for name in ("short", "extra")] == [5, 3]
    assert float(rows["extra"]["meaning_low"]) == 3


def test_default_latex_table_fits_answers_and_keeps_whole_reason(lab, tmp_path):
    reason = " ".join(f"word{index}" for index in range(40))
    lab.write_rules({"exclude": {"oracle": reason}, "fact_sheet_columns": ["method", "official", "notes"]})
    lab.run_compare("-o", tmp_path / "out")
    latex = (tmp_path / "out/results.tex").read_text()
    assert "Team & Official & Method & Notes & SARI" in latex
    assert "(continued)" not in latex
    assert reason in latex
