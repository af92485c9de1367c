import json
import subprocess
import sys
import zipfile

import pytest
import yaml

from simpletext_bench import load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from tests.codabench.test_default_image import rehearse_offline
from tests.codabench.test_rehearsal import rehearse_files
from tests.helpers import DEMO_DATA, PROJECT_ROOT, read_json, run_cli, write_zip

TASK_NAMES = ["simplification", "term-spotting", "lexical-simplification"]
DEV_COLLECTIONS = {name: load_collection(task=name) for name in TASK_NAMES}
RUNS = {f"{name}.json": generate_sample_run(collection) for name, collection in DEV_COLLECTIONS.items()}


@pytest.fixture(scope="module")
def combined_bundle(tmp_path_factory):
    directory = tmp_path_factory.mktemp("combined")
    tasks = [f"--task={name}" for name in TASK_NAMES]
    options = ["--settings", PROJECT_ROOT / "competition.yaml", "--data", DEMO_DATA, "-o", directory]
    assert run_cli("bundle", "--combined", *tasks, *options).stderr == ""
    return directory / "combined.zip"


def test_overall_score_is_mean_of_tasks_with_zero_for_missing_task(combined_bundle, stock_python, tmp_path):
    run = write_zip(
        tmp_path / "run.zip",
        {"out/Simplification.json": RUNS["simplification.json"], "term_spotting.json": RUNS["term-spotting.json"]},
    )
    process = rehearse_offline(stock_python, combined_bundle, run, tmp_path)
    assert process.returncode == 0, process.stderr
    with zipfile.ZipFile(combined_bundle) as archive:
        manifest = yaml.safe_load(archive.read("competition.yaml"))
    scores = read_json(tmp_path / "scores.json")
    sari, f1 = (
        score(run, DEV_COLLECTIONS["simplification"]).scores["sari"],
        score(run, DEV_COLLECTIONS["term-spotting"]).scores["graded_f1"],
    )
    assert f1 > 0
    assert scores["overall"] == pytest.approx((sari + 100 * f1 + 0) / 3)
    assert (scores["simp_sari"], scores["tspot_graded_f1"], scores["lex_acc_at_1"], scores["lex_coverage"]) == (
        sari,
        f1,
        0,
        0,
    )
    keys = [column["key"] for column in manifest["leaderboards"][0]["columns"]]
    assert (keys[0], set(keys)) == ("overall", set(scores))
    assert [phase["tasks"] for phase in manifest["phases"]] == [[0], [1]]


def test_sealed_phase_writes_coverage_of_each_task(combined_bundle, tmp_path):
    run = {"simplification.json": generate_sample_run(load_collection(DEMO_DATA / "simplification/test"))}
    assert json.loads(rehearse_files(combined_bundle, tmp_path, run, "Test").files["scores.json"]) == {
        "simp_coverage": 1,
        "tspot_coverage": 0,
        "lex_coverage": 0,
    }


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"run.json": RUNS["simplification.json"]}, "a file named after its task"),
        ({"simplification.json": RUNS["simplification.json"], "term-spoting.json": []}, 'got "term-spoting.json"'),
        (
            RUNS | {"term-spotting.json": [{"snt_id": 1}]},
            "term-spotting: term-spotting.json: the rows must have `term`",
        ),
        (RUNS | {"metadata": ""}, "a file named metadata"),
    ],
)
def test_invalid_submission_is_rejected_by_ingestion_and_scoring_programs(combined_bundle, tmp_path, files, expected):
    rehearsal = rehearse_files(combined_bundle, tmp_path, files)
    assert rehearsal.failure
    assert all(expected in program.stderr for program in rehearsal.program_results)


def test_kit_scripts_write_one_combined_submission(combined_bundle, tmp_path):
    with zipfile.ZipFile(combined_bundle) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("starting_kit/")])
    kit = tmp_path / "starting_kit"
    for name in TASK_NAMES:
        subprocess.run([sys.executable, f"{name}/baseline.py"], cwd=kit, check=True)
    for name in TASK_NAMES:
        baseline_result, sample_result = (
            score(kit / file, kit / name / "data/dev") for file in ("submission.zip", "sample_submission.zip")
        )
        assert baseline_result.scores == sample_result.scores
