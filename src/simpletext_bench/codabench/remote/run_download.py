"""The `collect` workflow: download a phase's runs into a directory, and update that directory's submission log."""

import logging
import re
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.live_competition import fetch_competition_as_organizer, get_phase
from simpletext_bench.codabench.remote.submissions import (
    fetch_download_urls,
    get_storage_path,
    list_submissions,
    parse_submission_scores,
)
from simpletext_bench.codabench.submission_log import (
    DELETED,
    FINISHED,
    CollectedRun,
    Submission,
    SubmissionLog,
    load_submission_log,
)
from simpletext_bench.errors import InputError, format_count, format_value
from simpletext_bench.formats.text import MAX_BYTES

logger = logging.getLogger(__name__)


@wrap_response_errors()
def collect_submissions(
    client: CodabenchClient, competition_id: int, phase_name: str, output_directory: Path
) -> SubmissionLog:
    """Download the phase's runs that `output_directory` lacks, and return its updated submission log.

    Raises:
        InputError: `output_directory` holds another phase, or the zip of an accepted run cannot be downloaded.
    """
    competition = fetch_competition_as_organizer(client, competition_id)
    phase = get_phase(competition["phases"], phase_name)
    competition_url = client.get_competition_url(competition_id)
    previous_log = load_submission_log(output_directory)
    if previous_log and (previous_log.competition, previous_log.phase_id) != (competition_url, phase["id"]):
        raise InputError(
            f"{output_directory} contains phase {format_value(previous_log.phase)} of {previous_log.competition}. "
            "Choose another output directory."
        )
    records_by_id = {record["id"]: record for record in list_submissions(client, phase["id"])}
    runs = _merge_new_submissions(client, previous_log.runs if previous_log else [], records_by_id, phase["id"])
    phase_end = phase["end"] and _normalize_timestamp(phase["end"])
    runs = [_refresh_run(run, records_by_id, phase_end) for run in runs]
    log = SubmissionLog(competition_url, phase["name"], phase["id"], phase_end, runs, competition["created_by"])
    log.save(output_directory)  # Save the log first, so that no zip ever exists without its upload time and status.
    _download_missing_zips(client, runs, output_directory)
    return log


def _merge_new_submissions(
    client: CodabenchClient, previous_runs: list[CollectedRun], records_by_id: dict[int, ApiRecord], phase_id: int
) -> list[CollectedRun]:
    """Return `previous_runs` plus the submissions of `records_by_id` that they lack.

    Codabench does not mark re-runs, but a re-run has the owner and storage path of the original submission.
    """
    runs = {(run.owner, run.stored_as): run for run in previous_runs}
    known_ids = {submission.id for run in previous_runs for submission in run.submissions}
    new_ids = [submission_id for submission_id in records_by_id if submission_id not in known_ids]
    download_urls = fetch_download_urls(client, new_ids)
    for submission_id in new_ids:
        record = records_by_id[submission_id]
        submission, storage_path = _parse_submission(record), get_storage_path(download_urls[submission_id])
        run_key = record["owner"], storage_path
        if run := runs.get(run_key):
            runs[run_key] = replace(run, submissions=[*run.submissions, submission])
        else:
            runs[run_key] = CollectedRun(
                owner=record["owner"],
                uploaded=submission.created,
                status=submission.status,
                late=False,
                fact_sheet={},
                file=_build_file_name(record, phase_id),
                stored_as=storage_path,
                submissions=[submission],
            )
    return list(runs.values())


def _refresh_run(run: CollectedRun, records_by_id: dict[int, ApiRecord], phase_end: str | None) -> CollectedRun:
    """Return `run` with its current statuses, fact sheet and lateness. Its upload time never changes."""
    submissions = [
        _parse_submission(records_by_id[submission.id])
        if submission.id in records_by_id
        else replace(submission, status=DELETED, on_leaderboard=False)
        for submission in run.submissions
    ]
    records = [records_by_id[submission.id] for submission in submissions if submission.id in records_by_id]
    statuses = [record["status"] for record in records] or [DELETED]
    return replace(
        run,
        submissions=submissions,
        status=FINISHED if FINISHED in statuses else statuses[-1],  # A failed re-run does not invalidate the run.
        late=phase_end is not None and datetime.fromisoformat(run.uploaded) > datetime.fromisoformat(phase_end),
        fact_sheet=(records[-1]["fact_sheet_answers"] or {}) if records else run.fact_sheet,
    )


def _parse_submission(record: ApiRecord) -> Submission:
    return Submission(
        id=record["id"],
        created=_normalize_timestamp(record["created_when"]),
        status=record["status"],
        scores=parse_submission_scores(record),
        on_leaderboard=record["on_leaderboard"],
    )


def _normalize_timestamp(timestamp: str) -> str:
    """Convert `timestamp` to UTC and truncate it to seconds, so that a deadline of 23:59:59 includes that second."""
    return datetime.fromisoformat(timestamp).astimezone(UTC).isoformat(timespec="seconds")


def _build_file_name(record: ApiRecord, phase_id: int) -> str:
    """Return a name in the format of Codabench's bulk download, restricted to portable characters."""
    stem = f"{record['id']}_{record['owner'][:40]}_PhaseId{phase_id}_{record['filename'].removesuffix('.zip')[:40]}"
    return re.sub(r"[^A-Za-z0-9_.@+-]", "-", stem) + ".zip"


def _download_missing_zips(client: CodabenchClient, runs: list[CollectedRun], output_directory: Path) -> None:
    missing_runs = {
        run.latest_submission_id: run
        for run in runs
        if run.status != DELETED and not (output_directory / run.file).exists()
    }
    failures = []
    for submission_id, url in fetch_download_urls(client, list(missing_runs)).items():
        run = missing_runs[submission_id]
        logger.info("Saving %s", run.file)
        with tempfile.TemporaryDirectory(dir=output_directory, prefix=".writing-") as temporary_directory:
            partial_path = Path(temporary_directory, "run.zip")
            try:
                client.download_file(url, partial_path, MAX_BYTES)
                partial_path.replace(output_directory / run.file)
            except InputError as error:  # One failed download must not prevent the others.
                logger.warning("%s was not saved. %s", run.file, error)
                if run.is_accepted:
                    failures.append(f"{run.file}: {error}")
    if failures:
        hint = f"{format_count(len(failures), 'run')} not saved. Run the command again to download only those."
        raise InputError(*failures, hint)
