"""An image that cannot run the programs is rejected, or else the programs report it."""

import ast
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from simpletext_bench.codabench.docker_images import PACKAGE_INIT_FILE, find_image_error
from simpletext_bench.codabench.validation import validate_bundle
from tests.codabench.test_validation import DELETE_KEY, build_bundle_members
from tests.helpers import PROJECT_ROOT, edit_yaml, run_cli, write_json, write_zip

PACKAGE_PROGRAM_FILES = {f"scoring/{PACKAGE_INIT_FILE}": b""}
GPU_IMAGE = "codalab/codalab-legacy:gpu310"


@pytest.mark.parametrize("suffix", [":py37", ":py39", ":py3", ":gpu", ":gpu310", ":py313", "", ":py39@sha256:0a"])
@pytest.mark.parametrize("registry", ["", "docker.io/"])
def test_official_image_with_another_python_is_rejected(registry, suffix):
    assert "require Python 3.12" in find_image_error(f"{registry}codalab/codalab-legacy{suffix}")


def test_bundle_rejects_official_image(project):
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(docker_image=GPU_IMAGE))
    result = run_cli("bundle", "--settings", project / "competition.yaml", "-o", project / "dist", exit_code=2)
    assert "has Python 3.10" in result.stderr
    assert not (project / "dist").exists()


@pytest.mark.parametrize(("image", "version"), [(GPU_IMAGE, "3.10"), (DELETE_KEY, "3.7")], ids=["gpu310", "default"])
def test_check_and_rehearse_reject_official_image_with_old_python(tmp_path, image, version):
    parts = ["ingestion_program", "input_data", "reference_data"]
    files = build_bundle_members(
        {"docker_image": image} | {f"tasks.0.{part}": "scoring/" for part in parts}, PACKAGE_PROGRAM_FILES
    )
    path, run = write_zip(tmp_path / "bundle.zip", files), write_json(tmp_path / "run.json", [])
    for arguments in (["check", path], ["rehearse", path, run]):
        assert f"has Python {version}, but" in run_cli(*arguments, exit_code=1).stderr


def test_validate_bundle_accepts_any_docker_image_for_third_party_programs():
    assert validate_bundle(build_bundle_members({"docker_image": GPU_IMAGE})) == []


def test_validate_bundle_states_required_python_for_unknown_docker_image():
    (notice,) = validate_bundle(build_bundle_members({"docker_image": "lab/gpu310:py39"}, PACKAGE_PROGRAM_FILES))
    assert "must provide CPython 3.12" in notice


@pytest.mark.parametrize("script", ["ingestion_program/ingest.py", "scoring_program/score.py"])
@pytest.mark.parametrize(
    ("preamble", "expected"), [("sys.version_info = (3, 10, 0)", "but its programs"), ("pass", "and lacks numpy, yaml")]
)
def test_released_entry_script_reports_wrong_python_or_missing_library(bundle, tmp_path, script, preamble, expected):
    directory = Path(script).parent.name
    first_files = [f"{directory}/check_environment.py", f"{directory}/{PACKAGE_INIT_FILE}"]
    with zipfile.ZipFile(bundle) as archive, zipfile.ZipFile(PROJECT_ROOT / "tests/released/c34d63b.zip") as released:
        archive.extractall(tmp_path, first_files)
        released.extract(script, tmp_path)
        for source in [*map(archive.read, [*first_files, script]), released.read(script)]:
            ast.parse(source, feature_version=(3, 7))
    code = f"import runpy, sys; {preamble}; runpy.run_path({Path(script).name!r}, run_name='__main__')"
    command = [sys.executable, "-E", "-S", "-c", code]
    result = subprocess.run(command, cwd=tmp_path / directory, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith("This competition's Docker image has Python")
    assert expected in result.stderr
