"""An organiser's plugins, from an installed wheel to the default image's Python and to a participant's starting kit."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.codabench.test_default_image import OFFLINE_COMMAND_PREFIX
from tests.helpers import PROJECT_ROOT, build_rows, edit_yaml, read_json, write_json, write_zip

REQUIREMENT = "inflection==0.5.1"
METRIC_SOURCE = '''\
from inflection import singularize
from simpletext_bench.plugin import declare_data_file, item_metric

IGNORED = declare_data_file("ignored.txt").read_text().split()

@item_metric(name="missed_words", rankable=True, lower_is_better=True)
def count_missed_words(prediction, references):
    """Number of the reference's words that the prediction lacks, in the singular."""
    return len({*map(singularize, references[0].split())} - {*map(singularize, prediction.split()), *IGNORED})
'''
TASK_SOURCE = """\
from simpletext_bench.plugin import TaskMetadata, TextTask, register_task


@register_task
class HeadlineTask(TextTask):
    name = "headlines"
    metadata = TaskMetadata(title="Headlines", summary="Write a plain headline for each finding.")
    prediction_field = "headline"
    default_metrics = ("missed_words",)
"""
ROWS_BY_SPLIT = {
    "dev": [
        ("d1", "Analgesics attenuated nociception.", "the drugs ease pain"),
        ("d2", "Somnolence rose.", "more naps"),
    ],
    "test": [("t1", "Mortality declined.", "fewer deaths"), ("t2", "Emesis abated.", "less vomiting")],
}
RUN = build_rows("id headline", ("d1", "drug"), ("d2", "more nap"))  # It lacks "the", "ease" and "pain".


class Environment:
    """A virtual environment with this interpreter's libraries, but without this package and `REQUIREMENT`.

    The libraries are linked, because installing them takes most of a minute.
    """

    def __init__(self, directory):
        venv.create(directory, symlinks=True)
        self.bin_directory = directory / "bin"
        (site_packages,) = directory.glob("lib/*/site-packages")
        for path in Path(sysconfig.get_path("purelib")).iterdir():
            if not re.search(r"simpletext|inflection|\.pth$|__pycache__", path.name):
                (site_packages / path.name).symlink_to(path)

    def run_command(self, command, directory, exit_status=0, is_offline=False):
        executable, *arguments = shlex.split(command)
        variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        command_line = [*(OFFLINE_COMMAND_PREFIX if is_offline else []), self.bin_directory / executable, *arguments]
        process = subprocess.run(command_line, cwd=directory, env=variables, capture_output=True, text=True)
        assert process.returncode == exit_status, process.stdout + process.stderr
        return process

    def install_kit(self, kit_directory):
        """Run the first command in the kit's README."""
        command = re.search(r"python -m pip install .*", (kit_directory / "README.md").read_text())[0]
        self.run_command(f"{command} --no-compile", kit_directory)


def create_lab(organiser, directory):
    organiser.run_command("simpletext init lab", directory)
    lab = directory / "lab"
    (lab / "plugins").mkdir(exist_ok=True)
    for name, text in {"missed_words.py": METRIC_SOURCE, "headlines.py": TASK_SOURCE, "ignored.txt": "a"}.items():
        (lab / "plugins" / name).write_text(text)
    plugin_paths = ["plugins/missed_words.py", "plugins/headlines.py"]
    settings = {"plugins": plugin_paths, "plugin_requirements": [REQUIREMENT], "subtasks": {"headlines": {}}}
    edit_yaml(lab / "competition.yaml", lambda values: values.update(settings, data="data"))
    plugin_options = " ".join(f"--plugin {path}" for path in plugin_paths)
    for split, rows in ROWS_BY_SPLIT.items():
        write_json(lab / "rows.json", build_rows("id text headline", *rows))
        options = f"--task headlines --sources rows.json --references rows.json -o data/headlines/{split}"
        organiser.run_command(f"simpletext import files {plugin_options} {options}", lab)
    return lab


def extract_kit(lab, directory):
    with zipfile.ZipFile(lab / "dist/headlines.zip") as bundle:
        bundle.extractall(directory, [name for name in bundle.namelist() if name.startswith("starting_kit/")])
    return directory / "starting_kit"


def test_plugins_score_equally_on_default_image_and_in_kit_installed_over_another(stock_python, tmp_path):
    assert len(METRIC_SOURCE.splitlines()) <= 10 and len(TASK_SOURCE.splitlines()) <= 30
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, PROJECT_ROOT], check=True)
    (release_wheel,) = tmp_path.glob("*.whl")
    organiser, participant = Environment(tmp_path / "organiser"), Environment(tmp_path / "participant")
    organiser.run_command(f"python -m pip install --no-compile {release_wheel.name} {REQUIREMENT}", tmp_path)
    lab = create_lab(organiser, tmp_path)
    notices = organiser.run_command("simpletext bundle", lab).stderr  # The first build downloads the wheels.
    assert re.search(r"become public.*missed_words\.py, ignored\.txt, headlines\.py", notices)
    old_kit = extract_kit(lab, tmp_path / "old")

    (lab / "plugins/ignored.txt").write_text("a the")
    organiser.run_command("simpletext bundle", lab, is_offline=True)
    kit, run = extract_kit(lab, tmp_path / "new"), write_zip(tmp_path / "run.zip", {"run.json": RUN})
    rehearsal = organiser.run_command(
        f"simpletext rehearse dist/headlines.zip {run} --python {stock_python} -o out", lab, is_offline=True
    )
    assert "installed libraries" not in rehearsal.stderr
    server_scores = read_json(lab / "out/scores.json")
    assert server_scores == {"missed_words": pytest.approx(1), "coverage": 1}
    with zipfile.ZipFile(lab / "dist/headlines.zip") as bundle:
        assert b"## inflection 0.5.1\n\nLicence: MIT" in bundle.read("scoring_program/LICENCES.md")

    score_command = f"simpletext score {run} --data data/dev --json"
    participant.install_kit(old_kit)
    assert "another version of it is loaded" in participant.run_command(score_command, kit, exit_status=2).stderr
    participant.install_kit(kit)
    result = json.loads(participant.run_command(score_command, kit).stdout)
    assert result["scores"] == server_scores
    assert result["signature"] in rehearsal.stderr
    assert "headlines" in participant.run_command("simpletext tasks", kit).stdout
    participant.run_command("python baseline.py", kit)
    participant.run_command("simpletext validate submission.zip --data data/dev", kit)

    participant.run_command(f"python -m pip install --no-compile {release_wheel.name}", tmp_path)  # as a kit with none
    assert "it is not installed" in participant.run_command(score_command, kit, exit_status=2).stderr
