"""549f46b.zip is an organiser's directory of release 0.2.0, and 549f46b.json holds that release's results on it.

Four of its `dev` collections have judgements by two judges, merged with `pool`. Their values are seeded random draws.
"""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from simpletext_bench import score
from tests.helpers import read_json, run_cli, write_json, write_zip

RECORDED = read_json(Path(__file__).with_name("549f46b.json"))
JUDGED_TASKS = [task for task in RECORDED if "agreement" in RECORDED[task]]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(Path(__file__).with_name("549f46b.zip")) as archive:
        archive.extractall(directory)
    return directory


def flatten_json(value, path=()):
    """Return the scalars of nested dicts and lists, keyed by their paths."""
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: scalar for name, child in children for key, scalar in flatten_json(child, (*path, name)).items()}


@pytest.mark.parametrize("task", RECORDED)
def test_score_matches_release(directory, task):
    result = score(RECORDED[task]["run"], directory / "reference_data" / task / "dev")
    assert result.scores == pytest.approx(RECORDED[task]["scores"], abs=1e-9)
    assert result.published == pytest.approx(RECORDED[task]["published"], abs=1e-9)


@pytest.mark.parametrize("task", JUDGED_TASKS)
def test_agreement_matches_release(directory, task):
    output = run_cli("agreement", "--data", directory / "reference_data" / task / "dev", "--json").stdout
    statistics = ("alpha", "alpha_by_label", "kappa", "aspects")
    actual, expected = json.loads(output), RECORDED[task]["agreement"]
    assert actual.keys() >= expected.keys()
    assert flatten_json([actual[key] for key in statistics]) == pytest.approx(
        flatten_json([expected[key] for key in statistics])
    )


@pytest.mark.parametrize("task", JUDGED_TASKS)
def test_pool_lists_disagreements_of_stored_judgements(directory, task, tmp_path):
    collection = shutil.copytree(directory / "reference_data" / task / "dev", tmp_path / "dev")
    stored_judgements = read_json(collection / "judgements.json")
    run_cli("pool", "--data", collection, "--disagreements", "-o", tmp_path / "disagreements.csv")
    sheet = (tmp_path / "disagreements.csv").read_text(encoding="utf-8")
    assert "first" in sheet
    assert "second" in sheet
    assert read_json(collection / "judgements.json") == stored_judgements


@pytest.mark.parametrize(
    "task", ["term-spotting", *(pytest.param(task, marks=pytest.mark.full) for task in ("simplification", "retrieval"))]
)
def test_bundle_rehearses_with_release_scores(directory, task, tmp_path, monkeypatch):
    monkeypatch.chdir(directory)
    run_cli("bundle", "--task", task, "-o", tmp_path)
    run = write_zip(tmp_path / "run.zip", {"run.json": RECORDED[task]["run"]})
    run_cli("rehearse", tmp_path / f"{task}.zip", run, "-o", tmp_path / "rehearsal")
    actual = read_json(tmp_path / "rehearsal/scores.json")
    assert len(actual) >= 3
    assert actual == pytest.approx({key: RECORDED[task]["scores"][key] for key in actual}, abs=1e-9)


def test_compare_reads_collected_runs_of_release(directory, tmp_path):
    def create_run_record(submission_id, owner, status, late):
        file_name = f"{owner}.zip"
        rows = [row | {"run_id": f"{owner}_task1_run"} for row in RECORDED["retrieval"]["run"]]
        write_zip(tmp_path / file_name, {"run.json": rows})
        uploaded = f"2027-05-{20 if late else 10}T12:00:00+00:00"
        submission = {"id": submission_id, "created": uploaded, "status": status, "scores": {}, "on_leaderboard": True}
        return {
            "owner": owner,
            "uploaded": uploaded,
            "status": status,
            "late": late,
            "fact_sheet": {},
            "file": file_name,
            "stored_as": f"dataset/{file_name}",
            "submissions": [submission],
        }

    records = [
        create_run_record(1, "alpha", "Finished", late=False),
        create_run_record(2, "beta", "Finished", late=True),
        create_run_record(3, "gamma", "Failed", late=False),
    ]
    phase = {"competition": "https://example.org/competitions/1/", "phase": "Test", "phase_id": 2}
    write_json(tmp_path / "collected.json", {"format": 1, **phase, "end": "2027-05-15T23:59:59+00:00", "runs": records})
    output = run_cli("compare", tmp_path, "--data", directory / "reference_data/retrieval/dev", "--json").stdout
    comparison = json.loads(output)
    assert [run["run_id"] for run in comparison["runs"]] == ["alpha_task1_run"]
    assert len(comparison["rejected"]) == 2
