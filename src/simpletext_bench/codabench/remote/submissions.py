"""Requests on Codabench's submissions: creating and listing them, locating their zips, and waiting for scores."""

import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path
from urllib.parse import urlsplit

from simpletext_bench.codabench.remote.client import (
    ApiRecord,
    CodabenchClient,
    MethodNotAllowedError,
    UnknownOutcomeError,
)
from simpletext_bench.codabench.submission_log import FINISHED, TERMINAL_STATUSES
from simpletext_bench.errors import InputError, InvalidRunError, format_value

_MAX_SCORE_POLLS = 15  # A submission has the status Finished before its scores are posted.
_DOWNLOAD_URL_BATCH_SIZE = 100
_MAX_LOG_LINES = 25
# The file name of a submission whose zip was deleted. Requesting its download URL fails the whole batch.
_DELETED_FILE_NAME = "Deleted File"


def create_submission(
    client: CodabenchClient,
    file_name: str,
    zip_content: bytes,
    competition_id: int,
    phase: ApiRecord,
    fact_sheet_answers: ApiRecord,
) -> int:
    """Upload `zip_content` as `file_name`, submit it to `phase`, and return the submission's id."""
    permission = client.get(f"can_make_submission/{phase['id']}/")
    if not permission["can"]:
        raise InputError(f"Codabench allows no submission to {format_value(phase['name'])}: {permission['reason']}")
    with tempfile.TemporaryDirectory() as directory:
        zip_path = Path(directory, file_name)
        zip_path.write_bytes(zip_content)
        try:
            dataset = client.upload_dataset(zip_path, "submission", competition=competition_id)
        except UnknownOutcomeError as error:
            raise InputError(f"{error.failure_message} The run was not submitted. Try again.") from None
    body = {"data": dataset["key"], "phase": phase["id"]}
    if fact_sheet_answers:
        body["fact_sheet_answers"] = fact_sheet_answers
    try:
        submission_id: int = client.request("POST", "submissions/", body, idempotent=False)["id"]
    except UnknownOutcomeError:
        with suppress(InputError):
            if created_id := find_created_submission(client, phase["id"], get_storage_path(dataset["sassy_url"])):
                return created_id
        raise
    return submission_id


def list_submissions(client: CodabenchClient, phase_id: int) -> list[ApiRecord]:
    """Return the phase's top-level submissions that have a zip, oldest first. Participants see only their own."""
    return [
        record
        for record in client.get_list(f"submissions/?phase={phase_id}")
        if record["parent"] is None
        and not record["is_specific_task_re_run"]
        and record["filename"] != _DELETED_FILE_NAME
    ]


def fetch_download_urls(client: CodabenchClient, submission_ids: Sequence[int]) -> dict[int, str]:
    """Map each of `submission_ids` to the signed URL of its zip."""
    urls, path = {}, "submissions/download_many_submissions/"
    for batch in batched(submission_ids, _DOWNLOAD_URL_BATCH_SIZE):
        try:  # This POST request only reads, so it can be retried.
            files = client.request("POST", path, {"pks": batch}, idempotent=True)
        except MethodNotAllowedError:
            path = "submissions/download_many/"  # its name in older versions of Codabench
            files = client.request("POST", path, {"pks": batch}, idempotent=True)
        for file in files:
            urls[int(file["name"].removeprefix("sub_").partition("_")[0])] = file["url"]
    return urls


def get_storage_path(signed_url: str) -> str:
    """Return the path of `signed_url`, which identifies the file whatever the signature."""
    return urlsplit(signed_url).path


def find_created_submission(
    client: CodabenchClient, phase_id: int, storage_path: str, newer_than: int = 0
) -> int | None:
    """Return the id of the latest submission of the zip at `storage_path`, if it is greater than `newer_than`.

    This recovers the outcome of a request whose response was lost.
    """
    newer_ids = [record["id"] for record in list_submissions(client, phase_id) if record["id"] > newer_than]
    urls = fetch_download_urls(client, newer_ids)
    matching_ids = [submission_id for submission_id, url in urls.items() if get_storage_path(url) == storage_path]
    return max(matching_ids, default=None)


def parse_submission_scores(record: ApiRecord) -> dict[str, float]:
    return {score["column_key"]: float(score["score"]) for score in record["scores"]}


def wait_for_scores(
    client: CodabenchClient, submission_id: int, expected_keys: Collection[str] = (), log_prefix: str = ""
) -> ApiRecord:
    """Poll the submission until it has a terminal status and, if it finished, all its scores. Return its record.

    Codabench stores scores one at a time. Without `expected_keys`, they count as complete once their number is stable.
    """
    score_counts: list[int] = []  # at each poll since the status became Finished

    def is_done(record: ApiRecord) -> bool:
        if record["status"] != FINISHED:
            return record["status"] in TERMINAL_STATUSES
        score_counts.append(len(record["scores"]))
        if expected_keys:
            is_complete = set(expected_keys) <= set(parse_submission_scores(record))
        else:
            is_complete = len(score_counts) > 1 and score_counts[-2] == score_counts[-1] > 0
        return is_complete or bool(record.get("children")) or len(score_counts) > _MAX_SCORE_POLLS

    return client.poll_until(f"submissions/{submission_id}/", is_done, log_prefix)


def fetch_final_scores(client: CodabenchClient, submission_id: int) -> dict[str, float]:
    """Wait for the submission's scores, and return them. Raise `InvalidRunError` if it ends without any."""
    record = wait_for_scores(client, submission_id)
    if record.get("children"):  # There is one child for each task. The parent is Finished even if they all failed.
        return {
            f"{child_id}/{key}": score
            for child_id in record["children"]
            for key, score in fetch_final_scores(client, child_id).items()
        }
    if record["status"] != FINISHED or not record["scores"]:
        details = record.get("status_details") or "no reason given"
        message = f"Submission {submission_id} is {record['status']}, with no scores: {details}"
        raise InvalidRunError(message, *fetch_scoring_errors(client, submission_id))
    return parse_submission_scores(record)


def fetch_scoring_errors(client: CodabenchClient, submission_id: int) -> list[str]:
    """Return the last lines of the scoring program's standard error, or [] if the phase hides its logs."""
    with suppress(InputError):
        for log in client.get(f"submissions/{submission_id}/get_details/")["logs"]:
            if log["name"] == "scoring_stderr":
                lines = client.read_from_storage(log["data_file"]).decode(errors="replace").splitlines()
                return [line.removeprefix(f"{InvalidRunError.heading}: ") for line in lines[-_MAX_LOG_LINES:]]
    return []
