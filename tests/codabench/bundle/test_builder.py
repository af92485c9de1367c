import os
import re
import shutil
import subprocess
import sys
import zipfile

import yaml

from simpletext_bench.formats.writers import serialize_zip
from tests.codabench.bundle.helpers import build_project_files, edit_phase
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.helpers import PROJECT_ROOT, read_json, read_zip_recursively, run_cli, write_json


def test_manifest_refers_only_to_files_in_zip(bundle):
    files = read_zip_recursively(bundle.read_bytes())
    manifest = yaml.safe_load(files["competition.yaml"])
    assert (manifest["version"], manifest["docker_image"]) == (2, "codalab/codalab-legacy:py312")
    assert manifest["title"].endswith("(demo data)")
    assert all(
        files[name] for name in [manifest["image"], manifest["terms"], *(page["file"] for page in manifest["pages"])]
    )
    directories = [
        value
        for part in manifest["tasks"] + manifest["phases"]
        for key, value in part.items()
        if re.search("_(data|program|kit)$", key)
    ]
    assert len(directories) == 11
    assert all(
        directory.endswith("/") and any(name.startswith(directory) for name in files) for directory in directories
    )
    assert not [name for name in files if "__pycache__" in name]
    assert manifest["leaderboards"][0]["columns"][0]["key"] == "sari"


def test_build_is_reproducible(bundle, marked_data, tmp_path):
    data = shutil.copytree(marked_data, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    command = [sys.executable, PROJECT_ROOT / "bundle.py", "--task", "simplification", "--data", data]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}, check=True)
    assert (tmp_path / "dist/simplification.zip").read_bytes() == bundle.read_bytes()


def test_bundle_has_no_sealed_references_and_uploaded_ones_only_in_reference_data(bundle, live_bundle):
    def list_marked_files(path):
        return [
            name
            for name, content in read_zip_recursively(path.read_bytes()).items()
            if REFERENCE_MARKER.encode() in content
        ]

    assert list_marked_files(bundle) == []
    assert list_marked_files(live_bundle) == [
        "reference_data/phase_2/alignments.json",
        "reference_data/phase_2/references.json",
    ]


def test_installed_wheel_builds_bundle_without_its_template_data(project, tmp_path):
    """The wheel contains reference_data/, where an organiser may have kept sealed references."""
    add_reference_marker(project / "reference_data/simplification/test")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT_ROOT / name, project)
    shutil.copytree(PROJECT_ROOT / "src", project / "src")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, project], check=True)
    shutil.rmtree(project)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "clean"], check=True)
    subprocess.run([tmp_path / "clean/bin/pip", "install", "-q", "--no-compile", *tmp_path.glob("*.whl")], check=True)

    def run_command(command, directory=tmp_path / "mine"):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        subprocess.run(
            [tmp_path / "clean/bin/simpletext", *command.split()], cwd=directory, env=environment, check=True
        )

    run_command("init mine", tmp_path)
    run_command("bundle --task simplification")
    run_command("baseline copy --task simplification -o run.zip")
    run_command("rehearse dist/simplification.zip run.zip -o out")
    assert read_json(tmp_path / "mine/out/scores.json")["copies"] == 1
    assert REFERENCE_MARKER in (tmp_path / "mine/reference_data/simplification/test/references.json").read_text()
    assert not any(
        REFERENCE_MARKER.encode() in content
        for content in read_zip_recursively((tmp_path / "mine/dist/simplification.zip").read_bytes()).values()
    )


def test_init_preserves_existing_settings(project):
    (project / "competition.yaml").write_text("title: mine")
    assert "would replace competition.yaml" in run_cli("init", project, exit_code=2).stderr
    assert (project / "competition.yaml").read_text() == "title: mine"


def test_manifest_has_quoted_utc_dates(project):
    text = build_project_files(project, edit_phase(1, end="2027-05-15 23:59:59-12:00"))["competition.yaml"].decode()
    assert re.findall(r"(?:start|end): (.*)", text) == [
        "'2027-01-01 00:00:00'",
        "'2027-04-30 23:59:59'",
        "'2027-05-01 00:00:00'",
        "'2027-05-16 11:59:59'",
    ]


def test_manifest_lists_configured_primary_column_first(project):
    files = build_project_files(
        project, lambda settings: settings["leaderboard"].update(primary={"simplification": "bleu"})
    )
    assert yaml.safe_load(files["competition.yaml"])["leaderboards"][0]["columns"][0]["key"] == "bleu"
    assert b"ranked on `bleu`" in files["pages/evaluation.md"]


def test_validate_on_bundle_public_data_warns_that_server_withholds_scores(live_bundle, tmp_path):
    with zipfile.ZipFile(live_bundle) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("public_data/")])
    data = tmp_path / "public_data/phase_2"
    run_command = write_json(tmp_path / "run.json", [read_json(data / "sources.json")[0] | {"prediction": "Short."}])
    assert "withholds this run's scores" in run_cli("validate", run_command, "--data", data).stderr


def test_bundle_command_validates_before_writing_and_prints_sizes(project):
    arguments = [
        "bundle",
        "--task",
        "term-spotting",
        "--settings",
        project / "competition.yaml",
        "-o",
        project / "dist",
    ]
    logo = (project / "logo.png").read_bytes()
    (project / "logo.png").write_text("<svg/>")
    assert "not a valid raster image" in run_cli(*arguments, exit_code=1).stderr
    assert not (project / "dist").exists()
    (project / "logo.png").write_bytes(logo)
    assert re.search(r"scoring_program +[\d,]+ kB", run_cli(*arguments).stdout)


def test_zip_with_repeated_content_has_valid_checksums():
    files = {"a/module.py": b"x = 1\n" * 1000, "b/modulé.py": b"x = 1\n" * 1000, "empty": b"", "array.npy": b"\0" * 9}
    assert read_zip_recursively(serialize_zip(files)) == files
    assert len(serialize_zip(files)) < 1000
