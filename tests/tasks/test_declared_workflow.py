"""The commands on tasks that a plugin declares, and the guide that describes them."""

import re
from pathlib import Path

import pytest

from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.bundle.pages import render_page
from simpletext_bench.codabench.config import load_project
from tests.helpers import PROJECT_ROOT, build_rows, edit_yaml, read_json, read_zip_recursively, run_cli, write_json

GUIDE = (PROJECT_ROOT / "docs/guides/new-task.md").read_text(encoding="utf-8")
PLUGIN = """
from simpletext_bench.plugin import *

@item_metric(name="length_gap", rankable=True, lower_is_better=True)
def compute_length_gap(prediction, references):
    return min(abs(len(prediction) - len(text)) for text in references)

@register_task
class DeclaredTask({base}):
    name = "declared"
    metadata = TaskMetadata(title="Declared", summary="Predict.")
    {attributes}
"""
SECRET = "zzsecret"
FIELDS = 'id_fields = ("snt_id",); source_field = "source_snt"; prediction_field = "simplified_snt"; '
TEXTS = [f"A {SECRET} text.", f"Another {SECRET} one."]
SHAPES = {
    "label": ("RowTask", FIELDS + 'default_metrics = ("accuracy",)', [SECRET, f"{SECRET}2"]),
    "number": ("RowTask", FIELDS + 'prediction_type = float; default_metrics = ("accuracy",)', [0.123456, 0.654321]),
    "text": ("TextTask", FIELDS + 'default_metrics = ("length_gap", "sari")', TEXTS),
    "classes": (
        "ClassificationTask",
        FIELDS + 'labels = ("It helped.", "Adults did well.")',
        ["It helped.", "Adults did well."],
    ),
    "regression": ("RegressionTask", FIELDS, [0.123456, 0.654321]),
    "subclass": ("PassageSimplificationTask", 'default_metrics = ("bleu",); primary_key = "bleu"', TEXTS),
}


def run_declared(*arguments, **keywords):
    return run_cli(*arguments, "--plugin", "declared.py", **keywords)


def import_split(split, topic, references):
    sources = [f"Trial {index} of {topic} found that {topic} helped {index} adults." for index in range(6)]
    rows = build_rows("snt_id source_snt simplified_snt", *zip(range(6), sources, references * 3, strict=True))
    path = write_json(Path(f"{split}.json"), rows)
    tables = ["--sources", path, "--references", path]
    run_declared("import", "files", "--task", "declared", *tables, "-o", f"data/declared/{split}", "--force")


@pytest.fixture(params=SHAPES)
def references(request, project, monkeypatch):
    """Declare and import a task in `project`, and return the references of its sealed split."""
    base, attributes, secret_references = SHAPES[request.param]
    monkeypatch.chdir(project)
    Path("declared.py").write_text(PLUGIN.format(base=base, attributes=attributes), encoding="utf-8")
    import_split(
        "dev",
        "aspirin",
        [0.25, 0.5] if request.param in ("number", "regression") else ["It helped.", "Adults did well."],
    )
    import_split("test", "daily swimming in cold water", secret_references)
    return secret_references


def test_local_commands_accept_declared_task(references):
    data = ["--data", "data/declared/test"]
    assert "constant" in run_declared("tasks", "declared").stdout
    run_declared("baseline", "constant", *data, "-o", "constant.json")
    run_declared("validate", "constant.json", *data)
    run_declared("score", "test.json", *data, "--report", "report.html")
    report = Path("report.html").read_text(encoding="utf-8")
    assert str(references[0]) in re.sub(r"<del>.*?</del>|</?ins>", "", report)  # without the marks of differences
    run_declared("compare", "constant.json", "test.json", *data, "-o", "tables")
    assert "Floor" in Path("tables/results.md").read_text(encoding="utf-8")
    assert "Reference" in Path("tables/results.html").read_text(encoding="utf-8")


@pytest.mark.full
@pytest.mark.parametrize("references", ["label", "text", "regression"], indirect=True)
def test_bundle_of_declared_task_keeps_references_secret(references):
    edit_yaml(Path("competition.yaml"), lambda settings: settings.update(data="data", plugins=["declared.py"]))
    run_cli("bundle", "--task", "declared")
    files = read_zip_recursively(Path("dist/declared.zip").read_bytes())
    own_files = {name: content for name, content in files.items() if "simpletext_bench/" not in name}
    assert [name for name, content in own_files.items() if str(references[0]).encode() in content] == []
    assert any(b"The floor is" in content for content in own_files.values())
    edit_yaml(Path("competition.yaml"), lambda settings: settings.update(training_splits=["test"]))
    assert "would publish all of them" in run_cli("bundle", exit_code=2).stderr


@pytest.mark.parametrize(("task", "expected"), [("regression", "100% of the source items"), ("classification", "none")])
def test_submitting_page_states_coverage_that_task_requires(project, task, expected):
    settings, data_directory, _ = load_project(project / "competition.yaml")
    (competition,), _ = plan_competitions(settings, data_directory, [task], [], False, False)
    assert f"| Test | 5 | 10 | {expected} |" in render_page(project / "pages/submitting.md", competition).decode()
    assert (b"at least 100%" in render_page(project / "pages/evaluation.md", competition)) == (task == "regression")


def test_guide_declarations_are_short_and_valid(tmp_path):
    for index, source in enumerate(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)):
        assert source.count("\n") <= 15
        (path := tmp_path / f"task_{index}.py").write_text(source, encoding="utf-8")
        assert re.search(r'name = "(.*)"', source)[1] in run_cli("tasks", "--plugin", path).stdout


@pytest.mark.full
def test_guide_builds_and_rehearses(project, monkeypatch):
    monkeypatch.chdir(project)
    for action, name, content in re.findall(
        r"(Write|Add to the end of) `(.+?)`:\n\n```\w+\n(.*?)```", GUIDE, re.DOTALL
    ):
        Path(name).parent.mkdir(exist_ok=True)
        with Path(name).open("w" if action == "Write" else "a", encoding="utf-8") as file:
            file.write(content)
    for command in "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines():
        run_cli(*command.split()[1:])
    assert read_json("rehearsal/scores.json") == pytest.approx({"accuracy": 2 / 3, "coverage": 1})
