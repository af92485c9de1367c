"""A trial of a bundle's plugins in a separate process, which has only the files and modules that the server has."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.codabench.bundle import plugin_trial_script
from simpletext_bench.codabench.bundle.competition import Competition
from simpletext_bench.codabench.bundle.package import build_runtime_files, read_package_files
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import serialize_collection
from simpletext_bench.errors import InputError, InvalidRunError
from simpletext_bench.filesystem import prefix_paths, write_files
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.writers import serialize_json, serialize_json_rows
from simpletext_bench.plugin_manifest import BUNDLED_DIRECTORY
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.validation import validate_run

_SCORE_TOLERANCE = 1e-9
_HINT = (
    "The server has only a plugin's own files and `plugin_requirements`, and no network. To ship a data file, get its "
    "path from `declare_data_file`, or keep it inside the plugin's package directory."
)


def run_plugin_trial(competition: Competition, modules: Iterable[str]) -> None:
    """Raise InputError unless the bundled copies of the plugins give the sample runs the same scores as the originals.

    `modules` are the top-level modules that the scoring program can import, apart from the standard library.
    """
    collections = list(_list_trial_collections(competition))
    runs = list(map(generate_sample_run, collections))
    expected_scores = list(map(_compute_local_scores, collections, runs))
    files = build_runtime_files(read_package_files()) | competition.plugins.build_package_files()
    for index, (collection, run) in enumerate(zip(collections, runs, strict=True)):
        files |= prefix_paths(
            f"data/{index}", serialize_collection(collection) | {"run.json": serialize_json_rows(run)}
        )
    with tempfile.TemporaryDirectory(prefix="plugin-trial-") as directory_name:
        directory = Path(directory_name).resolve()
        job = {
            "modules": [*modules, "check_environment"],
            "collections": [str(directory / "data" / str(index)) for index in range(len(collections))],
        }
        script = Path(plugin_trial_script.__file__).read_bytes()
        write_files(directory, files | {"trial.py": script, "job.json": serialize_json(job)})
        outcome = _run_script(directory)
    subject = (
        f"{competition.name}: with only the bundle's files, the plugin {' or '.join(competition.plugins.fingerprints)}"
    )
    if "error" in outcome:
        raise InputError(f"{subject} failed. {outcome['error']}", _HINT)
    for expected, actual in zip(expected_scores, outcome["scores"], strict=True):
        for key, score in expected.items():
            if not math.isclose(actual.get(key, math.nan), score, abs_tol=_SCORE_TOLERANCE):
                raise InputError(
                    f"{subject} gave the sample run {actual.get(key)} for {key}, instead of {score}. A score must not "
                    "depend on other files, on chance or on the order of a set.",
                    _HINT,
                )


def _compute_local_scores(collection: Collection, run: list[Row]) -> dict[str, float]:
    """Return the scores of `run`. Raise PluginError if a plugin fails on it, or on a valid run that lacks a row."""
    if not collection.has_references:
        return {}
    scorer = Scorer(collection)
    with suppress(InvalidRunError):  # The task or the phase requires every row.
        scorer.score(validate_run(run[:-1], collection))
    return scorer.score(run).scores


def _list_trial_collections(competition: Competition) -> Iterator[Collection]:
    """Yield the collection of each phase, without the metrics that need a model, because they are slow."""
    for subtask in competition.subtasks:
        for phase in {(phase.split, phase.min_coverage): phase for phase in subtask.phases}.values():
            selected_metrics = subtask.get_scorer(phase).selected_metrics
            names = tuple(metric.name for metric, _ in selected_metrics if not metric.needs_model)
            collection = subtask.get_collection(phase)
            yield collection.with_config(metrics=names) if names else collection.without_references()


def _run_script(directory: Path) -> dict[str, Any]:
    """Run trial.py in `directory`, and return its job with "scores" or "error" added."""
    command = [sys.executable, "-B", str(directory / "trial.py"), "job.json"]
    process = subprocess.run(command, cwd=directory, input="", capture_output=True, text=True, errors="replace")
    outcome: dict[str, Any] = json.loads((directory / "job.json").read_bytes())
    if "error" in outcome:
        outcome["error"] = outcome["error"].replace(f"{directory / BUNDLED_DIRECTORY}/", "")
    elif "scores" not in outcome:
        outcome["error"] = f"The process exited with status {process.returncode}. {process.stderr[-300:].strip()}"
    return outcome
