"""The submission log, collected.json, in which `collect` records each run's owner, upload time and status.

The fields of `SubmissionLog`, `CollectedRun` and `Submission` are the keys of that file.
"""

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.filesystem import write_file
from simpletext_bench.formats.text import read_bytes
from simpletext_bench.formats.writers import serialize_json

SUBMISSION_LOG_FILE = "collected.json"
_FORMAT_VERSION = 1

FINISHED, FAILED, CANCELLED = "Finished", "Failed", "Cancelled"
DELETED = "Deleted"  # Not a status of Codabench: it marks a submission that Codabench no longer lists.
TERMINAL_STATUSES = (FINISHED, FAILED, CANCELLED, DELETED)


@dataclass(frozen=True)
class Submission:
    """One evaluation of an uploaded zip on Codabench."""

    id: int
    created: str
    status: str
    scores: dict[str, float]
    on_leaderboard: bool


@dataclass(frozen=True)
class CollectedRun:
    """One uploaded zip. Codabench lists each re-run of it as a separate submission, with a later date."""

    owner: str
    uploaded: str  # the creation time of the first submission
    status: str
    late: bool
    fact_sheet: dict[str, Any]
    file: str  # the zip's name, in the directory of the log
    stored_as: str  # the zip's path in Codabench's storage, which its re-runs share
    submissions: list[Submission]  # the original, then the re-runs

    @property
    def id(self) -> int:
        return self.submissions[0].id

    @property
    def latest_submission_id(self) -> int:
        """The id of the latest submission that still exists on Codabench."""
        return max(submission.id for submission in self.submissions if submission.status != DELETED)

    @property
    def has_failed(self) -> bool:
        """Whether the run has a terminal status other than Finished. A queued run has not failed."""
        return self.status in (FAILED, CANCELLED, DELETED)

    @property
    def is_accepted(self) -> bool:
        return not self.late and not self.has_failed


@dataclass(frozen=True)
class SubmissionLog:
    """The runs of one phase."""

    competition: str  # the competition's URL
    phase: str
    phase_id: int
    end: str | None
    runs: list[CollectedRun]
    organiser: str | None = None  # the account that created the competition; absent from older logs

    @cached_property
    def _score_keys(self) -> set[str]:
        return {key for run in self.runs for submission in run.submissions for key in submission.scores}

    def has_score(self, key: str) -> bool:
        """Return whether any submission has a score under `key`."""
        return key in self._score_keys

    def save(self, directory: Path) -> None:
        write_file(directory / SUBMISSION_LOG_FILE, serialize_json({"format": _FORMAT_VERSION, **asdict(self)}))


def load_submission_log(directory: Path) -> SubmissionLog | None:
    """Return the log in `directory`, or None if there is none. Raise `InputError` if it is malformed."""
    path = directory / SUBMISSION_LOG_FILE
    if not path.is_file():
        return None
    try:
        fields = json.loads(read_bytes(path))
        if (format_version := fields.pop("format")) != _FORMAT_VERSION:
            raise InputError(
                f"{path}: `format` must be {_FORMAT_VERSION}, got {format_value(format_version)}. "
                "A later version of simpletext-bench wrote the file; upgrade to read it."
            )
        if fields["end"]:
            datetime.fromisoformat(fields["end"])  # Validate the timestamp.
        return SubmissionLog(**fields | {"runs": [_parse_run(run_fields) for run_fields in fields["runs"]]})
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{path}: not a submission log that `simpletext collect` wrote. "
            "Restore the file, or collect into a new directory."
        ) from None


def _parse_run(fields: dict[str, Any]) -> CollectedRun:
    submissions = [Submission(**submission_fields) for submission_fields in fields["submissions"]]
    run_fields: dict[str, Any] = {**fields, "submissions": submissions}
    run = CollectedRun(**run_fields)
    datetime.fromisoformat(run.uploaded)  # Validate the timestamp.
    if Path(run.file).name != run.file or not run.submissions:
        raise ValueError("`file` must have no directory, and `submissions` must be non-empty.")
    return run
