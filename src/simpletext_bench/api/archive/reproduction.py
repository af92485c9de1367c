"""The workflow of `simpletext reproduce`: check an archive's files, and recompute its official scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simpletext_bench.api.archive.layout import (
    CHECKSUMS_FILE,
    MANIFEST_FILE,
    list_changed_files,
    read_checksums,
)
from simpletext_bench.api.archive.manifest import ArchiveManifest, SubtaskManifest, read_manifest
from simpletext_bench.api.archive.scores import (
    FLOOR_KEYS,
    RANKING_KEYS,
    build_score_record,
    get_tolerance,
    list_differences,
)
from simpletext_bench.api.lab_output import MANIFEST_FILE as OUTPUT_MANIFEST_FILE
from simpletext_bench.api.lab_output import build_lab_files
from simpletext_bench.api.lab_results import compute_lab_results
from simpletext_bench.api.output_manifest import replace_output_files
from simpletext_bench.codabench.config import load_project
from simpletext_bench.comparison.lab_tables import SubtaskResults
from simpletext_bench.comparison.output_signatures import is_comparison_output
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import InputError, SimpleTextError, format_examples
from simpletext_bench.formats.archives import open_archive
from simpletext_bench.formats.records import Row
from simpletext_bench.version import __version__


class ChangedArchiveError(SimpleTextError):
    """A file of an archive is missing, or differs from its checksum."""

    heading = "The archive has changed"
    exit_status = 1


@dataclass(frozen=True)
class SubtaskReproduction:
    name: str
    run_count: int  # of the runs with official scores
    checked_count: int = 0
    differences: list[str] = field(default_factory=list)
    limitations: list[str] = field(default_factory=list)  # what could not be checked, and why


def reproduce_archive(directory: Path, output_directory: Path | None = None) -> list[SubtaskReproduction]:
    """Score the runs of the archive in `directory`, and compare each subtask's figures with the official ones.

    This executes the archive's plugins, after the checksums have been checked. `output_directory` gets the tables.

    Raises:
        ChangedArchiveError: A file is missing or has changed.
        InputError: `directory` is not an archive, or a subtask cannot be scored.
    """
    manifest = _check_archive(directory)
    if manifest.version != __version__:
        raise InputError(
            f"The archive requires simpletext-bench {manifest.version}, got {__version__}. Install the archive's wheel."
        )
    if output_directory and (name := _find_archive_entry(directory, output_directory)):
        raise InputError(f"`output_directory=` must not be in the archive's {name}. Choose a new directory.")
    missing_data = {name: _list_missing(directory, subtask.omitted_data) for name, subtask in manifest.subtasks.items()}
    results_by_name = {}
    if names := [name for name, paths in missing_data.items() if not paths]:
        lab = compute_lab_results(load_project(directory / SETTINGS_FILE), subtask_names=names)
        if lab.failures:
            raise InputError(*(f"{name}: {reason}" for name, error in lab.failures.items() for reason in error.reasons))
        if output_directory:
            replace_output_files(
                output_directory / OUTPUT_MANIFEST_FILE, build_lab_files(lab), (), is_comparison_output
            )
        results_by_name = {results.name: results for results in lab.subtasks}
    return [
        _compare_subtask(directory, subtask, results_by_name[name])
        if name in results_by_name
        else SubtaskReproduction(
            name, len(subtask.scores["runs"]), limitations=[f"Scoring requires {', '.join(missing_data[name])}."]
        )
        for name, subtask in manifest.subtasks.items()
    ]


def _check_archive(directory: Path) -> ArchiveManifest:
    """Check the checksums, and return the manifest. The placeholder of an omitted run may have been replaced."""
    if not (directory / CHECKSUMS_FILE).is_file():
        raise InputError(f"{directory} has no {CHECKSUMS_FILE}. Expected a directory that `simpletext archive` wrote.")
    with open_archive(directory, enforce_limits=False) as members:
        if not (checksums := read_checksums(members)):
            raise ChangedArchiveError(f"{CHECKSUMS_FILE} does not list {MANIFEST_FILE}. Download the archive again.")
        changed_paths = list_changed_files(members, checksums)
    if MANIFEST_FILE not in changed_paths:
        manifest = read_manifest(directory)
        if not (changed_paths := [path for path in changed_paths if path not in manifest.omissions]):
            return manifest
    raise ChangedArchiveError(
        f"missing, or different from {CHECKSUMS_FILE}: {format_examples(changed_paths, max_count=10)}. "
        "Download the archive again."
    )


def _find_archive_entry(directory: Path, path: Path) -> str | None:
    """Return the archive's top-level directory that is or contains `path`, or "root" if `path` is `directory`."""
    if not path.resolve().is_relative_to(directory.resolve()):
        return None
    parts = path.resolve().relative_to(directory.resolve()).parts
    checksums = (directory / CHECKSUMS_FILE).read_text(encoding="utf-8", errors="replace")
    return "root" if not parts else f"{parts[0]}/" if f"  {parts[0]}/" in checksums else None


def _list_missing(directory: Path, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if not (directory / path).exists()]


def _compare_subtask(directory: Path, subtask: SubtaskManifest, results: SubtaskResults) -> SubtaskReproduction:
    expected, actual = subtask.scores, build_score_record(results, subtask.is_public)
    ignored_keys: list[str] = []
    limitations = []
    if missing_runs := {key: path for key, path in subtask.omitted_runs.items() if key not in actual["runs"]}:
        expected = expected | {"runs": {key: run for key, run in expected["runs"].items() if key not in missing_runs}}
        ignored_keys += [*RANKING_KEYS, "p_values", *([] if expected["runs"] else ["signature", "anchors"])]
        limitations.append(
            f"The other runs, the ranks and the tests require {format_examples([*missing_runs.values()])}."
        )
    if missing_paths := _list_missing(directory, subtask.omitted_training_data):
        ignored_keys += [*FLOOR_KEYS, "anchors"]
        limitations.append(f"The floor requires {', '.join(missing_paths)}.")
    expected, actual = _drop_keys(expected, ignored_keys), _drop_keys(actual, ignored_keys)
    differences = list(list_differences(expected, actual, get_tolerance(results), results.name))
    return SubtaskReproduction(
        results.name, len(subtask.scores["runs"]), len(expected["runs"]), differences, limitations
    )


def _drop_keys(record: Row, keys: Sequence[str]) -> Row:
    """Return the score `record` without `keys`, at its top level and in each run."""
    runs = {name: {key: value for key, value in run.items() if key not in keys} for name, run in record["runs"].items()}
    return {key: value for key, value in record.items() if key not in keys} | {"runs": runs}
