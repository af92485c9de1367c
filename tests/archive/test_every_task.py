"""The conversion of each task's runs and collections into an archive keeps their scores."""

import shutil

import pytest

from simpletext_bench import load_collection
from simpletext_bench.api.archive import builder
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.tasks.registry import TASKS
from tests.archive.lab import PlantedLab, find_files_with
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.helpers import DEMO_DATA, read_json


@pytest.fixture
def create_lab(tmp_path, monkeypatch):
    """Return a function that creates a lab whose only recorded subtask is a task on its demo data."""
    monkeypatch.setattr(builder, "_run_reproduction", lambda files: "")  # `archive` compares the scores before this

    def create(task):
        lab = PlantedLab(tmp_path / "lab")
        split = shutil.copytree(DEMO_DATA / task / "test", lab.directory / "data/other/test")
        lab.edit_settings(lambda values: values.update(subtasks={task: {"data": "other"}}, results={}))
        lab.records = {task: 2}
        return lab, split

    return create


@pytest.mark.parametrize("task", list(TASKS))
def test_converted_runs_keep_scores_and_perfect_run_is_omitted(create_lab, tmp_path, task):
    lab, split = create_lab(task)
    collection = load_collection(split)
    lab.add_upload("sample", {"run.json": generate_sample_run(collection)}, competition_id=2)
    lab.add_upload("perfect", {"run.json": collection.references.to_run_rows()}, competition_id=2)
    lab.run_archive(tmp_path / "archive")
    manifest = read_json(tmp_path / "archive/archive.json")
    subtask = manifest["subtasks"][task]
    assert "201" in subtask["scores"]["runs"]
    assert "201" not in subtask["omitted_runs"]
    assert "submissions/2-test/202_perfect_PhaseId2_run.zip" in manifest["omissions"]


def test_plain_text_run_is_converted_and_copy_of_second_reference_set_is_omitted(create_lab, tmp_path):
    lab, split = create_lab("simplification")
    add_reference_marker(split)
    lines = [row["complex"] for row in read_json(split / "sources.json")]
    references = read_json(split / "references.json")
    rows = [
        {"pair_id": key, "prediction": references.get(key, {}).get("simple_original", text)}
        for key, text in load_collection(split).source_texts.items()
    ]
    lab.add_upload("lines", {"lines_t1_copy.txt": "\n".join(lines)}, competition_id=2)
    lab.add_upload("copier", {"run.json": rows}, competition_id=2)
    lab.run_archive(tmp_path / "archive")
    subtask = read_json(tmp_path / "archive/archive.json")["subtasks"]["simplification"]
    assert (sorted(subtask["scores"]["runs"]), list(subtask["omitted_runs"])) == (["201", "202"], ["202"])
    assert find_files_with(tmp_path / "archive", REFERENCE_MARKER) == []
