"""The setting `data`, and the directory that `init` writes."""

import re
import shutil

import pytest

from simpletext_bench.codabench.config import load_project
from tests.helpers import DEMO_DATA, copy_project, edit_yaml, read_json, run_cli, write_json

TASK = "passage-simplification"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(directory := copy_project(tmp_path))
    return directory


def set_data_root(project, data):
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(data=data))


def copy_as_imported(split, directory):
    shutil.copytree(DEMO_DATA / TASK / split, directory)
    edit_yaml(directory / "collection.yaml", lambda settings: settings.pop("demo"))


def test_init_refers_only_to_files_that_it_writes(tmp_path):
    output = run_cli("init", tmp_path).stdout
    assert "simpletext bundle" in output
    paths = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix not in (".png", ".json")]
    for text in [output, *(path.read_text(encoding="utf-8") for path in paths)]:
        assert (
            re.findall(r"Makefile|`make\b|\bmake (?:bundle|test|docs)|bundle\.py|\b(?:docs|src|scripts)/\S*", text)
            == []
        )
    settings_text = (tmp_path / "competition.yaml").read_text(encoding="utf-8")
    file_names = re.findall(r"[\w/{}]+\.(?:md|png)\b", settings_text)
    assert len(file_names) >= 6
    missing_names = [name for name in file_names if not (tmp_path / name).is_file()]
    assert missing_names == ["results/{subtask}/results.md"]  # `simpletext results` writes it, as its comment says


def test_data_root_is_relative_to_settings_and_overridden_by_argument(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_project(project / "competition.yaml").data_directory == project / "reference_data"
    set_data_root(project, "../corpora")
    (tmp_path / "corpora").mkdir()
    settings, data_directory, notices = load_project(project / "competition.yaml")
    assert (data_directory.resolve(), notices) == (tmp_path / "corpora", [])
    assert "data" not in settings.passed_on
    assert load_project(project / "competition.yaml", DEMO_DATA).data_directory == DEMO_DATA


def test_subtask_reads_data_root(project):
    set_data_root(project, "mine")
    copy_as_imported("train", project / "mine" / TASK / "test")
    run_cli("baseline", "copy", "--subtask", TASK, "-o", "run.json")
    assert len(read_json(project / "run.json")) == len(read_json(DEMO_DATA / TASK / "train/sources.json"))


def test_missing_data_root_is_rejected(project):
    set_data_root(project, "mine")
    assert "`data` must be a directory, but mine is none" in run_cli("bundle", exit_code=2).stderr


def test_default_data_root_names_imported_collections_elsewhere(project):
    copy_as_imported("dev", project / "kit/data/dev")
    assert load_project().notices == []
    copy_as_imported("dev", project / "corpora" / TASK / "dev")
    (notice,) = load_project().notices
    assert "`data: corpora`" in notice


def test_import_writes_to_data_root_and_spares_demo_data(project):
    sources = write_json(project / "mine.json", [{"snt_id": "1", "source_snt": "Pain fell."}])
    command = ["import", "files", "--task", TASK, "--sources", sources, "--split", "test"]
    assert "holds the demo data" in run_cli(*command, "--force", exit_code=2).stderr
    assert "holds the demo data" in run_cli("import", "asset", "--from", project, exit_code=2).stderr
    set_data_root(project, "data")
    run_cli(*command)
    write_json(sources, [{"snt_id": "2", "source_snt": "Sleep improved."}])
    assert "would replace" in run_cli(*command, exit_code=2).stderr
    assert read_json(project / "data" / TASK / "test/sources.json") == [{"snt_id": "1", "source_snt": "Pain fell."}]


@pytest.mark.parametrize("options", [[], ["--split", "dev", "-o", "dev"], ["--split", "../dev"]])
def test_import_requires_one_valid_destination(project, options):
    assert "--split" in run_cli("import", "files", "--task", TASK, *options, exit_code=2).stderr
