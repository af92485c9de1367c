"""Tests of the basic behaviour of the commands: data options, output streams and exit statuses."""

import json
import shutil
from dataclasses import asdict

import pandas as pd
import pytest

import simpletext_bench
from simpletext_bench.baselines import runner
from simpletext_bench.baselines.base import Baseline
from simpletext_bench.baselines.registry import get_task_baselines
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

DEV = DEMO_DATA / "simplification/dev"
FILE_OPTIONS = ["--task", "simplification", "--sources", DEV / "sources.json", "--references", DEV / "references.json"]


@pytest.fixture
def run(tmp_path):
    run_cli("baseline", "copy", "--data", DEV, "-o", tmp_path / "run.json")
    return tmp_path / "run.json"


@pytest.mark.parametrize("data", [["--data", DEV], ["--task", "simplification"], FILE_OPTIONS])
def test_score_matches_python_api_for_each_data_option(run, data):
    result = json.loads(run_cli("score", run, *data, "--json").stdout)
    for run_input in (run, str(run), read_json(run), pd.read_json(run), simpletext_bench.baseline("copy", DEV)):
        assert asdict(simpletext_bench.score(run_input, DEV)) == result
    assert result["scores"]["copies"] == 1


def test_validate_and_baseline_do_not_read_references(tmp_path):
    data = shutil.copytree(DEV, tmp_path / "dev")
    (data / "references.json").write_text("broken")
    run_cli("baseline", "copy", "--data", data, "-o", tmp_path / "run.zip")
    assert "is valid" in run_cli("validate", tmp_path / "run.zip", "--data", data).stdout
    assert "references.json" in run_cli("score", tmp_path / "run.zip", "--data", data, exit_code=2).stderr


def test_score_prints_results_to_stdout_and_warnings_to_stderr(run):
    result = run_cli("score", write_json(run, read_json(run)[1:]), "--data", DEV)
    assert "sari" in result.stdout
    assert "Warning" in result.stderr
    assert "Warning" not in result.stdout


@pytest.mark.parametrize("command", ["validate", "score"])
def test_rejected_run_exits_with_status_1(run, command):
    result = run_cli(command, write_json(run, [{"pair_id": "x"}]), "--data", DEV, exit_code=1)
    assert result.stdout == ""
    assert result.stderr.startswith("The run is rejected: run.json: the rows must have `prediction`")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ([], "one of three ways"),
        (["--data", DEV, *FILE_OPTIONS], "one of three ways"),
        (FILE_OPTIONS[:4], "Scoring requires references"),
        (["--data", DEMO_DATA], "Expected the directory of one collection, such as"),
        (["--task", "other"], "simplification"),
    ],
)
def test_invalid_data_options_exit_with_status_2(run, data, reason):
    assert reason in run_cli("score", run, *data, exit_code=2).stderr


def test_output_and_report_options_reject_path_of_input_file(tmp_path, run):
    data = shutil.copytree(DEV, tmp_path / "dev")
    run_cli("baseline", "copy", "--data", data, "-o", data / "references.json", exit_code=2)
    run_cli("score", run, "--data", data, "--report", run, exit_code=2)
    assert read_json(data / "references.json") == read_json(DEV / "references.json")
    assert read_json(run)


def test_unwritable_output_reports_error_without_traceback(run):
    assert run_cli("baseline", "copy", "--data", DEV, "-o", run / "x.json", exit_code=2).stderr.startswith("Error: ")


def test_score_escapes_run_id_in_terminal_and_report(run, tmp_path):
    write_json(run, [row | {"run_id": "<script>x</script>\x1b[2J"} for row in read_json(run)])
    result = run_cli("score", run, "--data", DEV, "--report", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout + report
    assert "&lt;script&gt;" in report
    assert "<script" not in report
    assert "Sentence level" in report


def test_validate_suggests_other_task_if_run_has_its_fields(tmp_path):
    for task, other_task in [("term-spotting", "simplification"), ("lexical-simplification", "definitions")]:
        rows = simpletext_bench.baseline(next(iter(get_task_baselines(TASKS[task]))), DEMO_DATA / task / "dev")
        pd.DataFrame(rows).to_csv(tmp_path / "run.csv")
        for run in (write_json(tmp_path / "run.json", rows), tmp_path / "run.csv"):
            assert (
                f"the fields of a run for {task}" in run_cli("validate", run, "--task", other_task, exit_code=1).stderr
            )


def test_baseline_rejects_missing_or_overlapping_training_data(monkeypatch):
    learner = Baseline(
        "learner", ["simplification"], "", lambda job: [{"pair_id": job.target.indexed_references}], training="required"
    )
    monkeypatch.setattr(runner, "load_baseline", lambda task, name: learner)
    (row,) = simpletext_bench.baseline(
        "learner", simpletext_bench.load_collection(DEV), DEMO_DATA / "simplification/train"
    )
    assert row["pair_id"] is None  # The baseline does not receive the target's references.
    renamed = [row | {"pair_id": "other" + row["pair_id"]} for row in read_json(DEV / "sources.json")]
    target = simpletext_bench.load_collection(task="simplification", sources=renamed)
    for train, reason in [(DEV, "shares 6 items with the target collection"), (None, "Pass one with `train=`")]:
        with pytest.raises(simpletext_bench.InputError, match=reason):
            simpletext_bench.baseline("learner", target, train)


def test_items_csv_quotes_only_ids_that_spreadsheets_would_change(tmp_path):
    ids = ["0", "7", "007", "12.10", "123456789012"]
    sources = write_json(
        tmp_path / "sources.json", [{"snt_id": item_id, "source_snt": "Pain abated."} for item_id in ids]
    )
    rows = [{"snt_id": item_id, "simplified_snt": "Pain fell."} for item_id in ids]
    run, references = write_json(tmp_path / "run.json", rows), write_json(tmp_path / "references.json", rows)
    data = ["--task", "passage-simplification", "--sources", sources, "--references", references]
    run_cli("score", run, *data, "--items", tmp_path / "items.csv")
    written_ids = pd.read_csv(tmp_path / "items.csv", dtype=str)["snt_id"]
    assert set(written_ids) == {"0", "7", "'007", "'12.10", "'123456789012"}


def test_agreement_passes_device_option_to_collection_config(monkeypatch):
    devices = []

    def record_device(collection, *arguments, **options):
        devices.append(collection.setup.inference.device)
        return []

    monkeypatch.setattr("simpletext_bench.api.agreement.evaluate_agreement", record_device)
    run_cli("agreement", "--task", "definitions", "--device", "cuda:1", "--json")
    assert devices == ["cuda:1"]
    assert "require a collection" in run_cli("agreement", "--device", "cpu", exit_code=2).stderr
