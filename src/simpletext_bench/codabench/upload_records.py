"""Codabench's record of each run file, merged from submission logs, submission lists and bulk download names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from simpletext_bench.codabench.run_discovery import BulkDownloadName, find_collected_runs, parse_bulk_download_name
from simpletext_bench.codabench.submission_lists import ListedSubmission, check_no_page_missing, read_submission_lists
from simpletext_bench.codabench.submission_log import FINISHED, CollectedRun, SubmissionLog
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.comparison.run_origin import RunOrigin
from simpletext_bench.formats.addresses import remove_addresses

type PhaseLabels = frozenset[str]  # a phase's id, its name or both


@dataclass(frozen=True)
class UploadRecord:
    """The upload of one run file. The defaults describe a local file, of which Codabench has no record."""

    file_name: str | None = None  # as uploaded
    owner: str | None = None
    created: datetime | None = None
    is_date_only: bool = False  # whether `created` is the start of the day, because the time is unknown
    status: str | None = None
    phase_labels: PhaseLabels = frozenset()
    submission_log: SubmissionLog | None = None  # the log that lists the file
    submission_ids: tuple[int, ...] = ()  # the original, then the re-runs
    fact_sheet: Mapping[str, Any] | None = None  # only a submission log has it

    @property
    def origin(self) -> RunOrigin:
        """The fields that a comparison may show, without the e-mail addresses in the fact sheet."""
        uploaded = None if self.is_date_only else self.created
        return RunOrigin(self.owner, self.submission_ids, uploaded, remove_addresses(self.fact_sheet))

    @property
    def is_from_organizer(self) -> bool | None:
        """Whether the organiser's account uploaded the file, or None if that account is unknown."""
        if self.submission_log and self.submission_log.organiser:
            return self.owner == self.submission_log.organiser
        return None

    @property
    def phase_end(self) -> datetime | None:
        """The end of the phase on Codabench, if the submission log has it."""
        if self.submission_log and self.submission_log.end:
            return datetime.fromisoformat(self.submission_log.end)
        return None


def build_upload_records(
    files: Sequence[RunFile], list_paths: Sequence[Path], phase: str | None, requires_status: bool
) -> list[UploadRecord]:
    """Return an `UploadRecord` for each of `files`, using the submission lists at `list_paths`.

    `phase` decides between submissions that share a file name. `requires_status` is as in `read_submission_lists`.
    """
    submissions = read_submission_lists(list_paths, requires_status)
    collected_runs = find_collected_runs(file.path for file in files if file.rows is None)
    uploads = [
        _build_record_from_log(*collected_runs[file.path])
        if file.path in collected_runs
        else _build_record_from_file(file, submissions, phase)
        for file in files
    ]
    if any(upload.status is None for upload in uploads):
        check_no_page_missing(list_paths, submissions)
    return _complete_phase_labels(uploads)


def matches_phase(labels: PhaseLabels, phase: str) -> bool:
    """Return whether `phase`, an id or a name, is among `labels`, ignoring case."""
    return phase.strip().casefold() in map(str.casefold, labels)


def _build_record_from_log(log: SubmissionLog, run: CollectedRun) -> UploadRecord:
    return UploadRecord(
        file_name=run.file.rpartition(f"_PhaseId{log.phase_id}_")[2],
        owner=run.owner,
        created=datetime.fromisoformat(run.uploaded),
        status=run.status if run.has_failed else FINISHED,  # A run that is still queued counts.
        phase_labels=frozenset([log.phase, str(log.phase_id)]),
        submission_log=log,
        submission_ids=tuple(submission.id for submission in run.submissions),
        fact_sheet=run.fact_sheet,
    )


def _build_record_from_file(file: RunFile, submissions: Sequence[ListedSubmission], phase: str | None) -> UploadRecord:
    """Combine the fields in the name of `file` with its entry in `submissions`, if it has either."""
    upload = UploadRecord()
    if file.rows is not None:  # The run is in memory.
        return upload
    if bulk_name := parse_bulk_download_name(file.name) or parse_bulk_download_name(file.path.name):
        upload = UploadRecord(
            bulk_name.file_name,
            bulk_name.owner,
            bulk_name.date,
            is_date_only=True,
            phase_labels=frozenset([bulk_name.phase_id]),
            submission_ids=(int(bulk_name.submission_id),),
        )
    if submission := _find_submission(file, bulk_name, submissions, phase):
        return UploadRecord(
            file_name=submission.file_name or upload.file_name,
            owner=upload.owner or submission.owner,
            created=submission.created,
            status=FINISHED if submission.is_finished else submission.status,
            phase_labels=upload.phase_labels | submission.phase_labels,
            submission_ids=(int(submission.id),) if submission.id and submission.id.isdecimal() else (),
        )
    return upload


def _find_submission(
    file: RunFile, bulk_name: BulkDownloadName | None, submissions: Sequence[ListedSubmission], phase: str | None
) -> ListedSubmission | None:
    """Match by the id in `bulk_name`, or else by the name of `file`. Prefer a match in `phase`, then the latest."""
    if bulk_name:
        matches = [submission for submission in submissions if submission.id == bulk_name.submission_id]
    else:
        matches = [
            submission
            for submission in submissions
            if submission.file_name == file.path.name and not submission.parent_id
        ]
    matches_in_phase = [submission for submission in matches if phase and matches_phase(submission.phase_labels, phase)]
    return max(matches_in_phase or matches, key=lambda submission: submission.created, default=None)


def _complete_phase_labels(uploads: Sequence[UploadRecord]) -> list[UploadRecord]:
    """Give each of `uploads` that has only its phase's id or name the other label too, if another upload has both."""
    label_sets = sorted({upload.phase_labels for upload in uploads}, key=lambda labels: (-len(labels), sorted(labels)))
    return [
        replace(upload, phase_labels=next(labels for labels in label_sets if upload.phase_labels <= labels))
        if upload.phase_labels
        else upload
        for upload in uploads
    ]
