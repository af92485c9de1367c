import json
import os
import re
import subprocess
import sys
import zipfile

from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.bundle.starting_kit import build_starting_kit
from simpletext_bench.codabench.config import read_settings
from tests.helpers import read_json, run_cli, write_json


def test_kit_works_without_checkout(bundle, tmp_path):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("starting_kit/")])
    kit, site = tmp_path / "starting_kit", tmp_path / "site"
    assert sorted(path.name for path in (kit / "data").iterdir()) == ["dev", "train"]
    install_command, write_command, score_command = re.search(
        r"```sh\n(.*?)\n```", (kit / "README.md").read_text(), re.S
    )[1].splitlines()

    def run_command(*arguments):
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=kit, env=os.environ | {"PYTHONPATH": str(site)}, text=True
        )

    run_command(*install_command.split()[1:], "--no-deps", "--target", site)
    run_command(*write_command.split()[1:])
    assert str(site) in run_command("-c", "import simpletext_bench; print(simpletext_bench.__file__)")
    score_output = run_command(site / "bin/simpletext", *score_command.split()[1:])
    sample_output = run_command(site / "bin/simpletext", "score", "sample_submission.zip", "--data", "data/dev")
    run_command("baseline.py", "data/dev/documents.json")
    assert "sari" in score_output
    assert score_output.splitlines()[1:] == sample_output.splitlines()[1:]
    assert run_command(site / "bin/simpletext", *score_command.split()[1:]) == score_output


def test_kit_notebook_runs(bundle, tmp_path):
    import nbclient
    import nbformat

    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("starting_kit/")])
    notebook = nbformat.read(tmp_path / "starting_kit/notebook.ipynb", as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=tmp_path / "starting_kit")
    assert "'sari': " in str(notebook.cells)
    assert (
        "is valid" in run_cli("validate", tmp_path / "starting_kit/submission.zip", "--task", "simplification").stdout
    )


def test_kit_contains_only_glossary_entries_of_its_splits(project):
    data = project / "reference_data"
    directories = [data / "definitions" / split for split in ("dev", "test")]
    glossary = {
        row["term"]: row["definition"] for directory in directories for row in read_json(directory / "references.json")
    }
    for directory in directories:
        write_json(
            directory / "references.json", [{"term": term, "definition": text} for term, text in glossary.items()]
        )
    sources = read_json(directories[1] / "sources.json")
    write_json(directories[1] / "sources.json", [*sources, sources[0] | {"term": next(iter(glossary))}])
    (competition,), notices = plan_competitions(read_settings(project / "competition.yaml"), data, ["definitions"])
    kit_references = json.loads(build_starting_kit(competition, package_wheel=b"")["data/dev/references.json"])
    assert {row["term"] for row in kit_references} == {
        row["term"] for row in read_json(directories[0] / "sources.json")
    }
    assert f'the same references for "{next(iter(glossary)).lower()}"' in notices[-1]
