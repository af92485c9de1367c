"""Rehearsal: running a bundle's programs on a submission locally, as both versions of Codabench's worker would."""

import errno
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.codabench.bundle.wheels import DEFAULT_IMAGE_ABI
from simpletext_bench.codabench.docker_images import (
    CODABENCH_DEFAULT_IMAGE,
    PACKAGE_INIT_FILE,
    find_image_error,
    find_image_notice,
)
from simpletext_bench.codabench.held_phases import get_held_data_path
from simpletext_bench.codabench.programs.phase_config import MAX_PUBLIC_QUEUE_SECONDS, SCORES_FILE
from simpletext_bench.codabench.worker import (
    WORKER_STATUS_FILE,
    ProgramResult,
    WorkerSimulation,
    WorkerVersion,
    has_metadata_file,
)
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import InputError, InvalidBundleError, SimpleTextError, format_choices, format_value
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.archives import is_archive, open_archive, open_zip
from simpletext_bench.formats.text import read_text
from simpletext_bench.formats.yaml import parse_yaml

_DEFAULT_TIME_LIMIT_SECONDS = 600
_MAX_REPEATED_SCORING_SECONDS = 5  # a scoring program that takes longer is not run twice on equivalent input
_INSPECTION_SCRIPT = "import sys, sysconfig; print(sys.executable); print(sysconfig.get_config_var('SOABI'))"
# The directory under /app at which the worker mounts each part of a task.
_INGESTION_MOUNTS = {"ingestion_program": "program", "input_data": "input_data"}
_SCORING_MOUNTS = {"scoring_program": "program", "reference_data": "input/ref"}
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFullError(SimpleTextError):
    """The temporary directory has no space left. Neither the bundle nor the run is invalid."""


@dataclass
class RehearsalResult:
    """The outcome of a rehearsal. Results and files are the older worker's, unless only the newer one failed."""

    phase: str
    time_limit_seconds: int  # for each program
    notices: list[str] = field(default_factory=list)
    program_results: list[ProgramResult] = field(default_factory=list)
    files: FileContents = field(default_factory=dict)
    failure: str | None = None


class _BundlePhase(NamedTuple):
    """The parts of a bundle's manifest that apply to one phase."""

    name: str
    task: dict[str, Any]
    time_limit_seconds: int
    docker_image: str


def rehearse_submission(bundle: Path, run: Path, phase_name: str | None, python: str) -> RehearsalResult:
    """Run the programs of `bundle` on `run` with the interpreter `python`. `phase_name` defaults to the first phase."""
    executable, abi = _inspect_interpreter(python)
    with tempfile.TemporaryDirectory(prefix="rehearsal-") as temporary_directory:
        root = Path(temporary_directory)
        phase = _select_phase(_extract_bundle(bundle, root / "bundle"), phase_name)
        result = RehearsalResult(phase.name, phase.time_limit_seconds)
        if abi != DEFAULT_IMAGE_ABI:
            result.notices.append(
                f"{python} is not the default Codabench image's CPython 3.12 on x86-64 Linux, so the zip's copy of "
                "the package uses the installed libraries, not the bundled wheels."
            )
        if get_held_data_path(bundle).is_file():
            _extract_zip(get_held_data_path(bundle), root / "bundle" / "held")
        held_paths = {key: f"held/{phase.task.get(key)}" for key in ("input_data", "reference_data")}
        if all((root / "bundle" / path).is_dir() for path in held_paths.values()):
            phase = phase._replace(task=phase.task | held_paths)
            result.notices.append("The phase's sources are held, so it is rehearsed as it will be once it opens.")
        older, newer = (
            WorkerSimulation(version, root / version.name, executable, phase.time_limit_seconds)
            for version in WorkerVersion
        )
        for simulation in (older, newer):
            _mount_parts(root / "bundle", phase.task, _INGESTION_MOUNTS, simulation.ingestion_directory)
            _mount_parts(root / "bundle", phase.task, _SCORING_MOUNTS, simulation.scoring_directory)
        if (older.scoring_directory / "program" / PACKAGE_INIT_FILE).exists():  # other programs have other requirements
            if image_error := find_image_error(phase.docker_image):
                raise InvalidBundleError(f"docker_image: {image_error}")
            if image_notice := find_image_notice(phase.docker_image):
                result.notices.append(f"A rehearsal does not use the Docker image. {image_notice}")
        _extract_submission(run, root / "submission", result)
        if result.failure is None:
            _run_workers(older, newer, root / "submission", result)
        return result


def _run_workers(older: WorkerSimulation, newer: WorkerSimulation, submission: Path, result: RehearsalResult) -> None:
    """Process `submission` on both workers, and record the outcome in `result`."""
    if has_metadata_file(submission):
        result.notices.append(
            "The submission has a metadata file. Codabench 1.25 would run its command; a rehearsal does not."
        )
    older.run_ingestion(submission)
    newer.run_ingestion(submission)
    is_equivalent = not older.failure and not newer.failure and _have_equivalent_input(older, newer, submission)
    if not older.failure:
        older.run_scoring()
    if is_equivalent and older.program_results[-1].elapsed_seconds > _MAX_REPEATED_SCORING_SECONDS:
        result.notices.append("Both workers pass the same ingested files to the scoring program, so it ran once.")
        newer = older
    elif not newer.failure:
        newer.run_scoring()
    reported = newer if newer.failure and not older.failure else older
    for program in reported.program_results:
        if program.exit_status and any(os.strerror(code) in program.stderr for code in _DISK_FULL_ERRNOS):
            raise _build_disk_full_error(f"the {program.name} program could not write its files")
    result.program_results, result.files = reported.program_results, reported.files
    result.failure = _describe_failure(older, newer)
    if result.failure:
        result.files.pop(SCORES_FILE, None)


def _have_equivalent_input(older: WorkerSimulation, newer: WorkerSimulation, submission: Path) -> bool:
    """Return whether ingestion wrote the same files on both workers, and `submission` overwrites none of them."""
    if any((older.scoring_input_directory / entry.name).exists() for entry in submission.iterdir()):
        return False
    return _read_ingestion_output(older) == _read_ingestion_output(newer)


def _read_ingestion_output(simulation: WorkerSimulation) -> FileContents:
    with open_archive(simulation.ingestion_directory / "output", enforce_limits=False) as members:
        return {name: member.read() for name, member in members.items() if name != WORKER_STATUS_FILE}


def _describe_failure(older: WorkerSimulation, newer: WorkerSimulation) -> str | None:
    """Return None if both workers succeeded with equal scores."""
    if older.failure or newer.failure:
        if older.failure == newer.failure:
            return older.failure
    elif json.loads(older.files[SCORES_FILE]) == json.loads(newer.files[SCORES_FILE]):
        return None
    return f"the workers differ. {_describe_outcome(older)}. {_describe_outcome(newer)}"


def _describe_outcome(simulation: WorkerSimulation) -> str:
    if simulation.failure:
        return f"On {simulation.worker}, {simulation.failure}"
    return f"On {simulation.worker}, the scores are {json.dumps(json.loads(simulation.files[SCORES_FILE]))}"


def _inspect_interpreter(python: str) -> tuple[str, str]:
    """Return the executable's path and the ABI tag of the interpreter `python`."""
    try:
        output = subprocess.run([python, "-c", _INSPECTION_SCRIPT], capture_output=True, text=True, check=True).stdout
        executable, abi = output.splitlines()
    except (OSError, subprocess.CalledProcessError, ValueError):
        raise InputError(f"`python=` must be the name or path of a working Python interpreter, got {python}.") from None
    return executable, abi


def _extract_bundle(bundle: Path, directory: Path) -> Any:
    """Extract `bundle` into `directory`, and return its parsed manifest."""
    try:
        _extract_zip(bundle, directory)
        if not (directory / SETTINGS_FILE).is_file():
            raise InputError(f"{bundle.name}: the zip has no {SETTINGS_FILE} at its top level.")
        return parse_yaml(SETTINGS_FILE, read_text(directory / SETTINGS_FILE)).value
    except InputError as error:
        raise InvalidBundleError(*error.reasons) from None


def _select_phase(manifest: Any, phase_name: str | None) -> _BundlePhase:
    """Return the phase named `phase_name` in any letter case, or the first phase if it is None."""
    try:
        phases = {phase["name"]: phase for phase in manifest["phases"]}
        matching_names = [name for name in phases if phase_name is None or name.casefold() == phase_name.casefold()]
        if phase_name is not None and not matching_names:
            raise InputError(
                f"Unknown phase {format_value(phase_name)}; expected {format_choices(phase_name, phases)}."
            )
        phase = phases[matching_names[0]]
        tasks_by_index = {task["index"]: task for task in manifest["tasks"]}
        task = tasks_by_index[phase["tasks"][0]]
        time_limit = int(phase.get("execution_time_limit", _DEFAULT_TIME_LIMIT_SECONDS))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InvalidBundleError(f"{SETTINGS_FILE}: `phases` must have a phase with a name and a task.") from None
    if not manifest.get("queue"):
        time_limit = min(time_limit, MAX_PUBLIC_QUEUE_SECONDS)
    return _BundlePhase(phase["name"], task, time_limit, str(manifest.get("docker_image", CODABENCH_DEFAULT_IMAGE)))


def _mount_parts(bundle_directory: Path, task: dict[str, Any], mounts: dict[str, str], app_directory: Path) -> None:
    """Copy or extract each part of `task` that `mounts` lists to its directory under `app_directory`."""
    (app_directory / "output").mkdir(parents=True)
    for key, mount_point in mounts.items():
        part = (bundle_directory / str(task.get(key))).resolve()
        if not part.is_relative_to(bundle_directory.resolve()) or not part.exists():
            raise InvalidBundleError(
                f"{SETTINGS_FILE}: `{key}` must be a path in the zip, got {format_value(task.get(key))}."
            )
        if part.is_dir():
            shutil.copytree(part, app_directory / mount_point)
        else:
            _extract_zip(part, app_directory / mount_point)


def _extract_submission(run: Path, directory: Path, result: RehearsalResult) -> None:
    """Extract or copy `run` into `directory`. If it is an invalid archive, set `result.failure`."""
    directory.mkdir()
    if not is_archive(run):
        shutil.copy(run, directory)
        result.notices.append(f"Codabench accepts only zips; {run.name} is rehearsed as if it were zipped.")
        return
    try:
        with open_archive(run):  # enforces the size limits, which the worker does not
            pass
        if run.is_dir():
            shutil.copytree(run, directory, dirs_exist_ok=True)
        else:
            _extract_zip(run, directory)
    except InputError as error:
        result.failure = str(error).removesuffix(".")


def _extract_zip(path: Path, directory: Path) -> None:
    with open_zip(path) as archive:  # reports any OSError in this block as a corrupt zip
        try:
            archive.extractall(directory)
        except OSError as error:
            if error.errno in _DISK_FULL_ERRNOS:
                raise _build_disk_full_error(error.strerror) from None
            raise


def _build_disk_full_error(cause: str | None) -> DiskFullError:
    return DiskFullError(
        f"{tempfile.gettempdir()}: not enough disk space for the rehearsal ({cause}). Free some space, or set TMPDIR "
        "to another directory."
    )
