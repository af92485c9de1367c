"""Simulation of a Codabench compute worker, which runs a task's two programs on a submission, without Docker."""

import json
import math
import os
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import REPORT_FILE, SCORES_FILE
from simpletext_bench.errors import InputError, InvalidBundleError
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.archives import RESERVED_NAMES
from simpletext_bench.formats.text import read_text
from simpletext_bench.formats.yaml import parse_yaml, serialize_yaml

WORKER_STATUS_FILE = "metadata"  # the worker adds this file to ingestion's output
# This module comes after the program's directory and before site-packages on the import path, so that an installed
# copy of the package cannot hide that the zip has none.
_IMPORT_GUARD_SOURCE = 'raise ImportError("the program does not contain its own copy of simpletext_bench")'


class WorkerVersion(StrEnum):
    OLDER = "the worker of Codabench 1.25"  # copies the submission into ingestion's output before ingestion runs
    NEWER = "the newer worker"  # copies it over that output afterwards, and also mounts it for the scoring program


@dataclass(frozen=True)
class ProgramResult:
    name: str
    exit_status: int | None  # None after a timeout
    elapsed_seconds: float
    stdout: str
    stderr: str


@dataclass
class WorkerSimulation:
    """The processing of one submission by one version of the worker, under `directory`."""

    worker: WorkerVersion
    directory: Path
    python: str
    time_limit_seconds: int  # for each program
    program_results: list[ProgramResult] = field(default_factory=list)
    files: FileContents = field(default_factory=dict)  # the scoring program's output files that Codabench stores
    failure: str | None = None  # why Codabench would mark the submission as failed

    @property
    def ingestion_directory(self) -> Path:
        """The directory that the ingestion program sees as /app."""
        return self.directory / "ingestion" / "app"

    @property
    def scoring_directory(self) -> Path:
        """The directory that the scoring program sees as /app."""
        return self.directory / "scoring" / "app"

    @property
    def scoring_input_directory(self) -> Path:
        return self.scoring_directory / "input" / "res"

    def run_ingestion(self, submission: Path) -> None:
        """Run the ingestion program, whose exit status is ignored, and prepare the scoring program's input."""
        output_directory = self.ingestion_directory / "output"
        shutil.copytree(submission, self.ingestion_directory / "ingested_program")
        if self.worker is WorkerVersion.OLDER and not has_metadata_file(submission):
            _copy_with_overwrite(submission, output_directory)
        result = self._run_program("ingestion", self.ingestion_directory)
        if (output_directory / WORKER_STATUS_FILE).exists():
            self.failure = f"the ingestion program's output has a file named {WORKER_STATUS_FILE}"
        if self.failure:
            return
        status = {
            "exitCode": None,
            "elapsedTime": result.elapsed_seconds,
            "ingestionExitCode": result.exit_status,
            "ingestionElapsedTime": result.elapsed_seconds,
        }
        (output_directory / WORKER_STATUS_FILE).write_bytes(serialize_yaml(status))
        shutil.copytree(output_directory, self.scoring_input_directory)
        if self.worker is WorkerVersion.NEWER:
            _copy_with_overwrite(submission, self.scoring_input_directory)
            shutil.copytree(submission, self.scoring_directory / "ingested_program")

    def run_scoring(self) -> None:
        """Run the scoring program, and set `files` and `failure` from its output."""
        result = self._run_program("scoring", self.scoring_directory)
        output_paths = [self.scoring_directory / "output" / name for name in (REPORT_FILE, SCORES_FILE)]
        self.files = {path.name: path.read_bytes() for path in output_paths if path.is_file()}
        if result.exit_status:
            self.failure = f"the scoring program exited with status {result.exit_status}"
        elif self.failure is None and not _has_finite_scores(self.files.get(SCORES_FILE, b"")):
            self.failure = f"the scoring program wrote no {SCORES_FILE} of finite numbers"
        if self.failure:
            self.files.pop(SCORES_FILE, None)

    def _run_program(self, name: str, app_directory: Path) -> ProgramResult:
        """Run the program's command, with /app replaced by `app_directory`, and record the result."""
        executable, *arguments = _read_command(name, app_directory / "program")
        command = [self.python if executable in ("python", "python3") else executable]
        command += [
            str(app_directory) + argument.removeprefix("/app") if argument.startswith("/app/") else argument
            for argument in arguments
        ]
        (self.directory / "simpletext_bench.py").write_text(_IMPORT_GUARD_SOURCE)
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
        environment |= {"PYTHONPATH": str(self.directory), "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
        start_time = time.perf_counter()
        try:
            process = subprocess.run(
                command,
                cwd=app_directory / "program",
                env=environment,
                input=b"",
                capture_output=True,
                timeout=self.time_limit_seconds,
            )
        except subprocess.TimeoutExpired as timeout:
            exit_status, streams = None, (timeout.stdout, timeout.stderr)
            self.failure = f"the {name} program exceeded the time limit of {self.time_limit_seconds} s"
        else:
            exit_status, streams = process.returncode, (process.stdout, process.stderr)
        stdout, stderr = ((stream or b"").decode(errors="replace") for stream in streams)
        result = ProgramResult(name, exit_status, time.perf_counter() - start_time, stdout, stderr)
        self.program_results.append(result)
        return result


def has_metadata_file(submission: Path) -> bool:
    """Return whether Codabench would treat the directory `submission` as a code submission."""
    return any((submission / name).is_file() for name in RESERVED_NAMES)


def _copy_with_overwrite(source: Path, target: Path) -> None:
    """Copy `source` to `target` recursively. Merge directories, and replace the target in any other name conflict."""
    if target.is_dir() and not source.is_dir():
        shutil.rmtree(target)
    elif target.is_file():
        target.unlink()
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _copy_with_overwrite(entry, target / entry.name)
    else:
        shutil.copyfile(source, target)


def _read_command(program_name: str, program_directory: Path) -> list[str]:
    try:
        path = next(filter(Path.is_file, (program_directory / name for name in RESERVED_NAMES)))
        command = shlex.split(parse_yaml(path.name, read_text(path)).value["command"])
    except (StopIteration, InputError, LookupError, TypeError, ValueError, AttributeError):
        command = []
    if not command:
        raise InvalidBundleError(f"The {program_name} program has no metadata.yaml with a command.")
    return command


def _has_finite_scores(content: bytes) -> bool:
    """Return whether `content` is a non-empty JSON object whose values are all finite numbers."""
    try:
        scores = json.loads(content)
        return bool(scores) and all(map(math.isfinite, scores.values()))
    except (ValueError, TypeError, AttributeError):
        return False
