"""A plugin's tasks and baselines."""

import json

import pytest

import simpletext_bench as stb
from simpletext_bench.plugin import Baseline, PluginError, RowTask, TaskMetadata, load_plugin
from tests.helpers import read_json, run_cli, write_json
from tests.plugins.sources import HARDNESS_SOURCES, HARDNESS_TASK, TASK, build_hardness_rows, write_plugin

REFERENCES = build_hardness_rows("easy", "hard", "hard", "hard")


def test_plugin_task_works_in_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json(tmp_path / "sources.json", HARDNESS_SOURCES)
    write_json(tmp_path / "references.json", REFERENCES)
    baseline = 'register_baseline("hard", [HardnessTask])(lambda job: [r | {"level": "h"} for r in job.target.sources])'
    write_plugin(tmp_path / "hardness.py", HARDNESS_TASK + baseline)
    assert "--plugin FILE" in run_cli("baseline", "hard", exit_code=2).stderr
    for command in [
        "import files --task hardness --sources sources.json --references references.json -o data",
        "baseline hard --help",
        "baseline hard --data data -o run.json",
        "validate run.json --data data",
        "tasks hardness",
        "score run.json --data data --json --report report.html",
    ]:
        output = run_cli(*command.split(), "--plugin", "hardness.py").stdout
    result = json.loads(output)
    assert result["scores"] == {"initial": 0.75, "coverage": 1}
    assert f"plugins:{load_plugin('hardness.py').fingerprint}" in result["signature"]


def test_task_schema_file_belongs_to_plugin(tmp_path):
    load_plugin(path := write_plugin(tmp_path / "hardness.py", HARDNESS_TASK))
    schema_text = stb.load_collection(task="hardness", sources=HARDNESS_SOURCES).task.schema_text
    (tmp_path / "hardness.schema.json").write_text(schema_text)
    assert list(load_plugin(write_plugin(path, HARDNESS_TASK + "\n")).files) == ["hardness.py", "hardness.schema.json"]


@pytest.mark.parametrize(
    ("raised_type", "expected_type"), [(KeyError, PluginError), (stb.InputError, stb.InvalidRunError)]
)
def test_task_object_rejects_run_only_with_input_error(raised_type, expected_type):
    class FailingTask(RowTask):
        name, prediction_field, default_metrics = "failing", "level", ("accuracy",)
        metadata = TaskMetadata(title="Failing", summary="Fails.")

        def get_run_warnings(self, run, values):
            raise raised_type("level")

    collection = stb.load_collection(task=FailingTask, sources=HARDNESS_SOURCES)
    with pytest.raises(expected_type, match="level"):
        stb.validate(REFERENCES, collection)


def test_baseline_accepts_object_for_its_task():
    baseline = Baseline("short", [TASK], "", lambda job: [row | {"simplified_snt": "A"} for row in job.target.sources])
    assert {row["simplified_snt"] for row in stb.baseline(baseline, stb.load_collection(task=TASK))} == {"A"}
    with pytest.raises(stb.InputError, match="the task is retrieval"):
        stb.baseline(baseline, stb.load_collection(task="retrieval"))


@pytest.mark.parametrize(
    ("expression", "message"),
    [("1 / 0", "line 2: the baseline mine raised ZeroDivisionError"), ("['text']", "one dict per row")],
)
def test_baseline_error_names_file(tmp_path, expression, message):
    path = write_plugin(tmp_path / "mine.py", f'\nregister_baseline("mine", ["{TASK}"])(lambda job: {expression})')
    error = run_cli(
        "--plugin", path, "baseline", "mine", "--task", TASK, "-o", tmp_path / "run.json", exit_code=2
    ).stderr
    assert error.startswith(f"Error: {path}")
    assert message in error


def test_baseline_command_finds_baseline_of_settings_plugin(project, monkeypatch):
    monkeypatch.chdir(project)
    predict = 'lambda job: [row | {"simplified_snt": job.options["text"]} for row in job.target.sources]'
    write_plugin(
        project / "mine.py",
        f'\nregister_baseline("mine", ["{TASK}"], options=[Option("text", "", "Text.")])({predict})',
    )
    with (project / "competition.yaml").open("a") as file:
        file.write("plugins: [mine.py]\n")
    run_cli("baseline", "mine", "--text", "Short.", "--subtask", TASK, "-o", "run.json")
    assert {row["simplified_snt"] for row in read_json(project / "run.json")} == {"Short."}
