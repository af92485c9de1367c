"""The scoring program shows neither a plugin's output nor the text of its exceptions."""

import subprocess
import sys

import pytest

from simpletext_bench import baseline, load_collection
from simpletext_bench.codabench.bundle.builder import build_phase_files
from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.bundle.package import build_runtime_files, read_package_files
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.filesystem import prefix_paths, write_files
from simpletext_bench.plugin_loading import isolate_plugins
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.codabench.plugin_examples import add_plugin, build_metric_source
from tests.helpers import PROJECT_ROOT, copy_project, edit_yaml, read_json, write_json

# The plugin executes a prediction that starts with "#!", so that one program serves every test.
HEADER = "import atexit, logging, os, sys, warnings\nfrom simpletext_bench.errors import InvalidRunError"
BODY = """text = references[0].split()[-1]
    if prediction.startswith("undefined"):
        return float("nan")
    if prediction.startswith("huge"):
        return 1e12
    if prediction.startswith("#!"):
        exec(prediction[2:])"""


@pytest.fixture(scope="module")
def server_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    project = copy_project(directory)
    add_reference_marker(project / "reference_data/simplification/test")
    add_plugin(project, {"gap.py": build_metric_source(BODY, HEADER)})
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(references="uploaded"))
    with isolate_plugins():
        settings = read_settings(project / "competition.yaml")
        (competition,), _ = plan_competitions(settings, project / "reference_data")
        files = build_runtime_files(read_package_files()) | competition.plugins.build_package_files()
        files |= prefix_paths("ref", build_phase_files(competition, settings.phases[1])["reference_data"])
    write_files(directory, files | {"score.py": (PROJECT_ROOT / "scoring_program/score.py").read_bytes()})
    return directory


def score_prediction(directory, output_directory, prediction):
    """Run the scoring program on a run that has `prediction` for every item, and check that nothing leaks."""
    rows = baseline("copy", load_collection(PROJECT_ROOT / "reference_data/simplification/test").with_level("sentence"))
    write_json(directory / "res/run.json", [row | {"prediction": prediction} for row in rows])
    command = [sys.executable, directory / "score.py", directory, output_directory]
    process = subprocess.run(command, capture_output=True, text=True)
    published_texts = [
        process.stdout,
        process.stderr,
        *(path.read_text("utf-8") for path in output_directory.iterdir()),
    ]
    assert not any(REFERENCE_MARKER in text for text in published_texts)
    return process


def test_scoring_program_discards_plugin_output(server_directory, tmp_path):
    statements = [
        *("print(text)", "print(text, file=sys.__stderr__)", "os.write(1, text.encode())"),
        *("logging.error(text)", "warnings.warn(text)", "atexit.register(print, text)"),
    ]
    process = score_prediction(server_directory, tmp_path, "#!" + ";".join(statements))
    assert process.returncode == 0, process.stderr
    assert "gap" in process.stdout
    assert read_json(tmp_path / "scores.json")["gap"] > 0


@pytest.mark.parametrize(
    ("prediction", "cause"),
    [
        ("#!raise ImportError(text)", "ImportError"),
        ("#!raise InvalidRunError(text)", "InvalidRunError"),
        ("#!sys.exit(text)", "SystemExit"),
        ("undefined", "an invalid score or declaration"),
    ],
)
def test_scoring_program_reports_only_file_and_type_of_plugin_error(server_directory, tmp_path, prediction, cause):
    process = score_prediction(server_directory, tmp_path, prediction)
    assert process.returncode == 2
    assert f"({cause} in the plugin gap.py). This is not an error in the run." in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["detailed_results.html"]


def test_scoring_program_with_plugins_still_explains_invalid_run(server_directory, tmp_path):
    process = score_prediction(server_directory, tmp_path, 5)
    assert process.returncode == 1
    assert "`prediction` must be a string or null, got 5" in process.stderr


def test_scoring_program_limits_score_to_what_codabench_stores(server_directory, tmp_path):
    assert score_prediction(server_directory, tmp_path, "huge").returncode == 0
    assert read_json(tmp_path / "scores.json")["gap"] == 9_999_999_999
