"""Bundles of real data, on Python 3.12 with only the default Codabench image's packages and without a network."""

import json
import subprocess
import sys

import pytest

from tests.codabench.conftest import build_bundle
from tests.helpers import PROJECT_ROOT, copy_project, edit_yaml, read_json, run_cli, write_zip

OFFLINE_COMMAND_PREFIX = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def real_bundle(cochrane, tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("real"))
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(references="uploaded"))
    return build_bundle(project, "--settings", project / "competition.yaml", "--data", cochrane)


def rehearse_offline(python, bundle, run, output, *options):
    command = [sys.executable, "-m", "simpletext_bench", "rehearse", bundle, run, "--python", python, "-o", output]
    return subprocess.run([*OFFLINE_COMMAND_PREFIX, *command, *options], capture_output=True, text=True)


def test_environment_matches_default_image(stock_python):
    installed_packages = subprocess.check_output([stock_python, "-m", "pip", "freeze"], text=True).lower().split()
    pinned = (PROJECT_ROOT / ".ci/stock-image.txt").read_text().splitlines()
    assert {line for line in pinned if "==" in line} <= set(installed_packages)
    bundled = (PROJECT_ROOT / "src/simpletext_bench/codabench/bundle/wheels.txt").read_text().splitlines()
    names = {line.partition("==")[0].replace("_", "-") for line in installed_packages}
    assert not names & {"simpletext-bench", *(line.partition("==")[0] for line in bundled)}
    script = (
        "import socket, sys; print(sys.version_info[:2], [name for _, name in socket.if_nameindex() if name != 'lo'])"
    )
    assert (
        subprocess.check_output([*OFFLINE_COMMAND_PREFIX, stock_python, "-c", script], text=True).strip()
        == "(3, 12) []"
    )


def test_every_module_compiles_on_the_default_image(stock_python, tmp_path):
    directories = [PROJECT_ROOT / name for name in ("src", "ingestion_program", "scoring_program")]
    command = [stock_python, "-X", f"pycache_prefix={tmp_path}", "-m", "compileall", "-q", *directories]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "")


def test_llm_run_on_default_image_gets_local_scores(stock_python, real_bundle, shared, cochrane, tmp_path):
    run = write_zip(tmp_path / "run.zip", {"llm.json": (shared / "expected/simplification/llm.json").read_bytes()})
    process = rehearse_offline(stock_python, real_bundle, run, tmp_path, "--phase", "Test")
    assert process.returncode == 0, process.stderr
    assert "installed libraries" not in process.stderr
    local_result = json.loads(run_cli("score", run, "--data", cochrane / "simplification/test", "--json").stdout)
    assert read_json(tmp_path / "scores.json") == local_result["scores"]
    assert local_result["scores"]["sari"] == pytest.approx(23.64642401)


def test_default_competition_yaml_scores_development_phase_and_seals_test_phase(stock_python, cochrane, tmp_path):
    bundle = build_bundle(tmp_path, "--settings", PROJECT_ROOT / "competition.yaml", "--data", cochrane)
    for phase, split in [("Development", "dev"), ("Test", "test")]:
        data, run = cochrane / "simplification" / split, tmp_path / f"{split}.zip"
        run_cli("baseline", "copy", "--data", data, "-o", run)
        process = rehearse_offline(stock_python, bundle, run, tmp_path, "--phase", phase)
        assert process.returncode == 0, process.stderr
        local_result = json.loads(run_cli("score", run, "--data", data, "--json").stdout)["scores"]
        assert read_json(tmp_path / "scores.json") == (local_result if split == "dev" else {"coverage": 1})


def test_truncated_run_fails_with_cause(stock_python, real_bundle, shared, tmp_path):
    run = write_zip(
        tmp_path / "run.zip", {"llm.json": (shared / "expected/simplification/llm.json").read_bytes()[:5000]}
    )
    process = rehearse_offline(stock_python, real_bundle, run, tmp_path, "--phase", "Test")
    assert process.returncode == 1
    assert process.stderr.count("the JSON is truncated") == 2
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "scores.json").exists()
