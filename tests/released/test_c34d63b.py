"""c34d63b.zip is the output of `simpletext init` in release 0.1.0, and c34d63b.json holds that release's scores."""

import zipfile
from pathlib import Path

import pytest

from simpletext_bench import score
from tests.helpers import read_json, run_cli, write_zip

RECORDED = read_json(Path(__file__).with_name("c34d63b.json"))
TASKS = ["simplification", *(pytest.param(task, marks=pytest.mark.full) for task in ("term-spotting", "definitions"))]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(Path(__file__).with_name("c34d63b.zip")) as archive:
        archive.extractall(directory)
    return directory


@pytest.mark.parametrize("task", RECORDED)
def test_score_matches_release(directory, task):
    result = score(RECORDED[task]["run"], directory / "reference_data" / task / "dev")
    for name, view in result.views.items():
        assert {key: view[key] for key in RECORDED[task][name]} == pytest.approx(RECORDED[task][name], abs=1e-9)


@pytest.mark.parametrize("task", TASKS)
def test_bundle_rehearses_with_release_scores(directory, task, tmp_path, monkeypatch):
    monkeypatch.chdir(directory)
    run_cli("bundle", "--task", task, "-o", tmp_path)
    run = write_zip(tmp_path / "run.zip", {"run.json": RECORDED[task]["run"]})
    run_cli("rehearse", tmp_path / f"{task}.zip", run, "-o", tmp_path / "rehearsal")
    (tmp_path / f"{task}.zip").unlink()
    actual, expected = read_json(tmp_path / "rehearsal/scores.json"), RECORDED[task]["scores"]
    common_keys = actual.keys() & expected.keys()
    assert len(common_keys) >= 3
    assert {key: actual[key] for key in common_keys} == pytest.approx(
        {key: expected[key] for key in common_keys}, abs=1e-9
    )
