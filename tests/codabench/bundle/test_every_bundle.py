"""Each task's bundle, with marked secret references, on the default Codabench image's Python and without a network."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from simpletext_bench import Collection, load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.tasks.registry import TASKS
from tests.codabench.conftest import REFERENCE_MARKER, create_reference_canary
from tests.codabench.test_default_image import rehearse_offline
from tests.helpers import (
    copy_project,
    disable_model_export,
    edit_yaml,
    read_json,
    read_zip_recursively,
    requires_complete_run,
    run_cli,
    write_zip,
)

MODEL_TASKS = ("definitions", "abbreviations")  # their default metrics include `semantic`


class TaskBundle(NamedTuple):
    path: Path
    dev: Collection
    canaries: tuple[bytes, bytes]  # of the uploaded and the sealed references
    has_model: bool


@pytest.fixture(
    scope="module",
    params=[
        *(pytest.param((task, False), id=task) for task in TASKS),
        *(pytest.param((task, True), id=f"{task}-with-model", marks=pytest.mark.full) for task in MODEL_TASKS),
    ],
)
def task_bundle(request, tmp_path_factory):
    """A bundle whose development references are uploaded, and whose test references are sealed."""
    task, has_model = request.param
    project = copy_project(tmp_path_factory.mktemp("bundle"))
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][0].update(references="uploaded"))
    data = project / "reference_data" / task
    canaries = (
        create_reference_canary(data / "dev", REFERENCE_MARKER),
        create_reference_canary(data / "test", "sealed" + REFERENCE_MARKER),
    )
    with pytest.MonkeyPatch.context() as monkeypatch:
        if not has_model:
            disable_model_export(monkeypatch)
        run_cli("bundle", "--task", task, "--settings", project / "competition.yaml", "-o", project)
    yield TaskBundle(project / f"{task}.zip", load_collection(data / "dev"), canaries, has_model)
    (project / f"{task}.zip").unlink()


def test_check_reports_no_notices(task_bundle):
    assert run_cli("check", task_bundle.path).stderr == ""


def test_large_incompressible_files_are_stored_uncompressed(task_bundle):
    with zipfile.ZipFile(task_bundle.path) as archive:
        compressed_entries = [entry for entry in archive.infolist() if entry.compress_type != zipfile.ZIP_STORED]
    assert [
        entry.filename for entry in compressed_entries if entry.compress_size > max(1e6, 0.8 * entry.file_size)
    ] == []


def test_references_occur_only_in_uploaded_reference_data(task_bundle):
    bundle, _, (uploaded_canary, sealed_canary), has_model = task_bundle
    files = read_zip_recursively(bundle.read_bytes())
    assert {name.rpartition("/")[0] for name, content in files.items() if uploaded_canary in content} == {
        "reference_data/phase_1"
    }
    assert not any(sealed_canary in content for content in files.values())
    assert any(name.endswith(".onnx") for name in files) == has_model
    assert bundle.stat().st_size < 500e6  # so that two scored phases stay under 1 GB


def test_kit_baseline_run_gets_local_scores_on_server(task_bundle, stock_python, tmp_path):
    bundle, dev, _, _ = task_bundle
    with zipfile.ZipFile(bundle) as archive:
        columns = yaml.safe_load(archive.read("competition.yaml"))["leaderboards"][0]["columns"]
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("starting_kit/")])
    kit = tmp_path / "starting_kit"
    subprocess.run([sys.executable, "-S", "baseline.py", "data/dev/sources.json", "run.zip"], cwd=kit, check=True)
    process = rehearse_offline(stock_python, bundle, kit / "run.zip", tmp_path)
    assert process.returncode == 0, process.stderr
    local_scores = score(kit / "sample_submission.zip", dev).scores
    assert read_json(tmp_path / "scores.json") == pytest.approx(
        {column["key"]: local_scores[column["key"]] for column in columns}, abs=1e-6
    )
    assert "judged" not in read_json(tmp_path / "scores.json")
    assert REFERENCE_MARKER not in process.stdout + process.stderr + (tmp_path / "detailed_results.html").read_text(
        encoding="utf-8"
    )


def test_single_row_run_gets_no_score_and_no_reference(task_bundle, stock_python, tmp_path):
    bundle, dev, _, _ = task_bundle
    run = write_zip(tmp_path / "run.zip", {"run.json": json.dumps(generate_sample_run(dev)[:1])})
    process = rehearse_offline(stock_python, bundle, run, tmp_path)
    if requires_complete_run(dev.task):
        assert process.returncode == 1
        assert f"got none for {len(dev.sources) - 1} items" in process.stderr
        return
    assert process.returncode == 0, process.stderr
    assert {value for key, value in read_json(tmp_path / "scores.json").items() if key != "coverage"} == {-1}
    assert process.stderr.count("withholds this run's scores") == 2
    assert REFERENCE_MARKER not in process.stdout + process.stderr + (tmp_path / "detailed_results.html").read_text(
        encoding="utf-8"
    )
