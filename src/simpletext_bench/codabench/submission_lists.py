"""Reader for the list of submissions that Codabench exports, as CSV or as pages of JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from simpletext_bench.codabench.dates import parse_utc_datetime
from simpletext_bench.codabench.submission_log import FAILED, FINISHED
from simpletext_bench.errors import InputError
from simpletext_bench.formats.reader import read_records
from simpletext_bench.formats.schema import RowSchema

# The JSON and the CSV name their fields differently, and `phase` is an id in the JSON but a name in the CSV.
_OPTIONAL_FIELDS = ["id", "submission_id", "filename", "file_name", "owner", "status", "phase", "phase_name", "parent"]
_ROW_SCHEMA = RowSchema(
    {
        "required": ["created_when"],
        "properties": {
            "created_when": {"type": "string"},
            **{field: {"type": ["string", "integer"]} for field in _OPTIONAL_FIELDS},
        },
    }
)


@dataclass(frozen=True)
class ListedSubmission:
    id: str | None
    file_name: str | None
    owner: str | None
    created: datetime
    status: str
    phase_labels: frozenset[str]  # the phase's id, its name or both
    parent_id: str | None

    @property
    def is_finished(self) -> bool:
        return self.status.casefold() == FINISHED.casefold()


def read_submission_lists(paths: Sequence[Path], requires_status: bool) -> list[ListedSubmission]:
    """Return the submissions of all pages at `paths`.

    A page without any status raises `InputError` if `requires_status`. Otherwise its submissions count as finished.
    """
    submissions = [submission for path in paths for submission in _read_page(path, requires_status)]
    # In a phase with several tasks, Codabench reports the parent as finished even if every child failed.
    children = [submission for submission in submissions if submission.parent_id]
    failed_parent_ids = {child.parent_id for child in children} - {
        child.parent_id for child in children if child.is_finished
    }
    return [
        replace(submission, status=FAILED)
        if submission.id in failed_parent_ids and submission.is_finished
        else submission
        for submission in submissions
    ]


def check_no_page_missing(paths: Sequence[Path], submissions: Sequence[ListedSubmission]) -> None:
    """Raise `InputError` if the `count` of a JSON page at `paths` exceeds the number of distinct `submissions`."""
    actual_count = len(set(submissions))
    for path in paths:
        try:
            expected_count = int(json.loads(path.read_bytes())["count"])
        except (ValueError, TypeError, KeyError):
            continue  # The list is not paginated.
        if expected_count > actual_count:
            raise InputError(
                f"{path.name}: got only {actual_count:,} of the list's {expected_count:,} submissions. "
                "Save the list as CSV or with page_size=all, or pass every page as `submissions=`."
            )


def _read_page(path: Path, requires_status: bool) -> list[ListedSubmission]:
    records = read_records(path, _ROW_SCHEMA, "submissions")
    has_statuses = any(records["status"])
    if requires_status and not has_statuses:
        raise InputError(f"{records.file_name}: no submission has a status. Export the list with its Status column.")
    default_status = "" if has_statuses else FINISHED
    return [
        ListedSubmission(
            id=row.get("id") or row.get("submission_id"),
            file_name=row.get("filename") or row.get("file_name"),
            owner=row.get("owner"),
            created=parse_utc_datetime(
                f"{records.file_name}, {records.format_location(index)}", row["created_when"], is_end=False
            ),
            status=row.get("status", default_status).strip(),
            phase_labels=frozenset(row[field].strip() for field in ("phase", "phase_name") if row.get(field)),
            parent_id=row.get("parent"),
        )
        for index, row in enumerate(records.to_rows())
    ]
