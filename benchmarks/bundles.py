"""Creates collections and bundles, and the commands that score a run on them."""

import json
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.timing import PYTHON, SIMPLETEXT, Command, run_command

type Rows = Sequence[Mapping[str, object]]

_API_SCRIPT = "import sys, simpletext_bench; simpletext_bench.score(*sys.argv[1:])"


def import_collection(task: str, sources: Rows, references: Rows, directory: Path, corpus: Rows = ()) -> Path:
    collection = directory / task / "test"
    directory.mkdir(parents=True, exist_ok=True)
    options: list[str | Path] = []
    for name, rows in [("sources", sources), ("references", references), *([("corpus", corpus)] if corpus else [])]:
        (directory / name).write_text(json.dumps(rows))
        options += [f"--{name}", directory / name]
    run_command([SIMPLETEXT, "import", "files", "--task", task, *options, "-o", collection])
    return collection


def build_scoring_commands(collection: Path, run_file: Path) -> dict[str, Command]:
    return {
        "score": [SIMPLETEXT, "score", run_file, "--data", collection],
        "Python API": [PYTHON, "-c", _API_SCRIPT, run_file, collection],
        "scoring program": _build_scoring_program_command(build_bundle(collection), run_file),
        "validate": [SIMPLETEXT, "validate", run_file, "--data", collection],
    }


def build_bundle(collection: Path) -> Path:
    """Build a one-phase bundle with uploaded references from `collection`, a path DATA/TASK/SPLIT."""
    data_directory, task = collection.parents[1], collection.parent.name
    (data_directory / "competition.yaml").unlink(missing_ok=True)
    run_command([SIMPLETEXT, "init", data_directory])
    phase = {"name": "Test", "split": collection.name, "references": "uploaded", "start": "2027-01-01"}
    settings = {"title": task, "image": "logo.png", "terms": "pages/terms.md", "pages": []}
    (data_directory / "competition.yaml").write_text(json.dumps(settings | {"phases": [phase]}))
    run_command(
        [
            SIMPLETEXT,
            "bundle",
            "--task",
            task,
            "--settings",
            data_directory / "competition.yaml",
            "--data",
            data_directory,
            "-o",
            data_directory,
        ]
    )
    return data_directory / f"{task}.zip"


def _build_scoring_program_command(bundle: Path, run_file: Path) -> Command:
    app = bundle.with_suffix(".app")
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(app)
    (app / "input" / "res").mkdir(parents=True)
    (app / "reference_data" / "phase_1").rename(app / "input" / "ref")
    shutil.copy(run_file, app / "input" / "res")
    # The Codabench image writes no bytecode, so the program is recompiled for every submission.
    return [PYTHON, "-B", app / "scoring_program" / "score.py", app / "input", app / "output"]
