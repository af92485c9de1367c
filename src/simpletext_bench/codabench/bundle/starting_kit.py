"""The starting kit: the data, sample system, notebook and scorer that participants download."""

import re

from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.codabench.bundle.competition import Competition
from simpletext_bench.codabench.bundle.data_files import build_participant_files, build_schema_text
from simpletext_bench.codabench.bundle.manifest import STARTING_KIT_DIRECTORY
from simpletext_bench.codabench.bundle.package import get_wheel_name, read_package_licence
from simpletext_bench.codabench.bundle.pages import render_kit_file
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE
from simpletext_bench.filesystem import FileContents, prefix_paths
from simpletext_bench.formats.writers import serialize_json, serialize_json_rows, serialize_zip
from simpletext_bench.formats.yaml import serialize_yaml

_PYTHON_BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
_MARKDOWN_CELL: dict[str, object] = {"cell_type": "markdown"}
_CODE_CELL: dict[str, object] = {"cell_type": "code", "outputs": [], "execution_count": None}


def build_starting_kit(competition: Competition, package_wheel: bytes) -> FileContents:
    """Return the files of the competition's starting kit, with `package_wheel` as its copy of this package."""
    first_phase = competition.settings.phases[0]
    sample_splits = {
        subtask.name: subtask.splits[competition.get_sample_split(subtask)] for subtask in competition.subtasks
    }
    sample_runs = {
        f"{name}.json": serialize_json_rows(generate_sample_run(split)) for name, split in sample_splits.items()
    }
    files = {
        "README.md": _render_template("README.md", competition, competition.subtasks[0]),
        "sample_submission.zip": serialize_zip(sample_runs),
        get_wheel_name(competition.plugins): package_wheel,
        "LICENSE.txt": read_package_licence().encode(),
    }
    phase_config = competition.build_phase_config(first_phase)
    for subtask in competition.subtasks:
        directory = phase_config.get_subtask_directory(subtask.name)
        files |= prefix_paths(directory, _build_subtask_files(competition, subtask))
    return files


def _build_subtask_files(competition: Competition, subtask: Subtask) -> FileContents:
    files = {
        "baseline.py": _render_template("baseline.py.jinja", competition, subtask),
        "notebook.ipynb": _convert_to_notebook(_render_template("notebook.md", competition, subtask).decode()),
        "run.schema.json": build_schema_text(subtask).encode(),
    }
    first_phase = competition.settings.phases[0]
    splits = {first_phase.split: subtask.get_collection(first_phase).without_references()}
    splits |= {split: subtask.splits[split] for split in subtask.public_splits}
    # Apply the coverage thresholds of each split's first public phase, so that the kit rejects what the server rejects.
    splits |= {
        phase.split: subtask.get_collection(phase)
        for phase in reversed(subtask.phases)
        if phase.references is ReferenceVisibility.PUBLIC
    }
    for split, collection in splits.items():
        if split in competition.held_splits:
            continue
        data_files = build_participant_files(collection)
        if fingerprints := competition.plugins.fingerprints:  # so that another kit's plugins never score this data
            data_files[COLLECTION_CONFIG_FILE] += serialize_yaml({"plugins": fingerprints})
        files |= prefix_paths(f"data/{split}", data_files)
    return files


def _render_template(file_name: str, competition: Competition, subtask: Subtask) -> bytes:
    return render_kit_file(competition.settings.directory / STARTING_KIT_DIRECTORY / file_name, competition, subtask)


def _convert_to_notebook(markdown: str) -> bytes:
    """Return a Jupyter notebook with a code cell for each Python block of `markdown`, and Markdown cells between."""
    # Splitting on a pattern with one group puts the code at the odd indexes.
    cells = [
        {**(_CODE_CELL if index % 2 else _MARKDOWN_CELL), "id": str(index), "metadata": {}, "source": text.strip()}
        for index, text in enumerate(_PYTHON_BLOCK.split(markdown))
        if text.strip()
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return serialize_json({"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells})
