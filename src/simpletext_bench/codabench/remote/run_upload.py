"""The `submit` workflow: validate a run, convert it if the server cannot read it, submit it, and wait for scores."""

import logging
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
from simpletext_bench.codabench.programs.submission_files import validate_submission
from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.live_competition import get_phase
from simpletext_bench.codabench.remote.submissions import create_submission, fetch_final_scores
from simpletext_bench.codabench.run_conversion import convert_run_to_json, find_conversion_reason
from simpletext_bench.codabench.run_discovery import find_subtask_directories, list_file_stems
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, InvalidRunError, format_choices, format_value
from simpletext_bench.formats.archives import get_run_file_stem, is_archive, list_visible_files, open_archive
from simpletext_bench.formats.text import read_bytes
from simpletext_bench.formats.writers import serialize_zip
from simpletext_bench.scalars import parse_boolean
from simpletext_bench.scoring.validation import Verdict, validate_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    """A run that is ready to submit."""

    run_id: str
    file_name: str
    zip_content: bytes
    warnings: list[str]  # from validation


def prepare_run(run_path: Path, collection: Collection | None) -> PreparedRun:
    """Validate the run at `run_path` on `collection`, and pack it into a zip that the server can read.

    Without `collection`, the run is packed as it is.

    Raises:
        InvalidRunError: The server would reject the run.
    """
    stem = run_path.resolve().stem
    if collection is None:
        logger.warning("Without `data=`, the run is submitted without validation.")
        return PreparedRun(stem, f"{stem}.zip", _pack_run(run_path), warnings=[])
    conversion_reason = find_conversion_reason(run_path, collection)
    verdicts = _validate_subtask_runs(run_path, collection, conversion_reason)
    logger.info("Valid for %s", ", ".join(verdicts))
    run_id = next(iter(verdicts.values())).run_id
    warnings = [
        f"{subtask}: {warning}" if len(verdicts) > 1 else warning
        for subtask, verdict in verdicts.items()
        for warning in verdict.warnings
    ]
    if conversion_reason is None:
        return PreparedRun(run_id, f"{stem}.zip", _pack_run(run_path), warnings)
    logger.warning("%s Sending the rows as JSON.", conversion_reason)
    json_name, json_content = convert_run_to_json(run_path, collection, run_id)
    return PreparedRun(run_id, f"{Path(json_name).stem}.zip", serialize_zip({json_name: json_content}), warnings)


@wrap_response_errors()
def submit_run(
    client: CodabenchClient, run: PreparedRun, competition_id: int, phase_name: str | None, answers: Mapping[str, str]
) -> dict[str, float]:
    """Submit `run` with the fact sheet `answers` to `phase_name`, or else to the open phase, and return its scores.

    Raises:
        InputError: The phase is not open, or `answers` do not match the fact sheet.
        InvalidRunError: The submission ended without scores.
    """
    competition = client.get(f"competitions/{competition_id}/")
    # Check the dates here, because older versions of Codabench silently accept a late run.
    phase = _get_open_phase(competition["phases"], phase_name)
    fact_sheet_answers = build_fact_sheet_answers(competition, answers, run.run_id)
    submission_id = create_submission(client, run.file_name, run.zip_content, competition_id, phase, fact_sheet_answers)
    logger.info("Submission %s, to %s", submission_id, phase["name"])
    return fetch_final_scores(client, submission_id)


def build_fact_sheet_answers(competition: ApiRecord, answers: Mapping[str, str], run_id: str) -> ApiRecord:
    """Validate `answers` against the fact sheet of `competition`, and return a value for every question.

    The question `run_id` defaults to `run_id`, a checkbox to false, and any other question to the empty string.
    """
    questions = competition.get("fact_sheet") or {}
    errors = [
        f"`answers=` has the unknown key {format_value(key)}. The fact sheet has: {', '.join(questions) or 'none'}."
        for key in answers
        if key not in questions
    ]
    values: ApiRecord = {}
    for key, question in questions.items():
        answer = values[key] = answers.get(key, run_id if key == "run_id" else "")
        if question["type"] == "checkbox":
            values[key] = parse_boolean(answer) if answer else False
            if values[key] is None:
                errors.append(f"`answers=` {key} must be yes or no, got {format_value(answer)}.")
        elif question["is_required"] == "true" and not answer:
            errors.append(
                f'The fact sheet requires {format_value(question["title"])}. Add `answers={{"{key}": "VALUE"}}`.'
            )
        elif question["selection"] and answer not in question["selection"]:
            choices = format_choices(answer, map(format_value, question["selection"]))
            errors.append(f"`answers=` {key} must be {choices}, got {format_value(answer)}.")
    if errors:
        raise InputError(*errors)
    return values


def _validate_subtask_runs(run_path: Path, collection: Collection, conversion_reason: str | None) -> dict[str, Verdict]:
    """Return the server's verdict for each subtask that `run_path` has a run for.

    If `collection` belongs to a combined competition, the other subtasks' collections are looked up beside it.
    A run with a `conversion_reason` must be for the subtask of `collection`, because conversion names it after that.
    """
    directories = find_subtask_directories(collection)
    stems = list_file_stems(run_path) if len(directories) > 1 and is_archive(run_path) else set()
    is_combined_archive = not stems.isdisjoint(map(get_run_file_stem, directories))
    if conversion_reason and is_combined_archive and stems != {get_run_file_stem(collection.subtask)}:
        raise InvalidRunError(
            conversion_reason,
            f"A zip is converted only if its one run is for {format_value(collection.subtask)}, the subtask of "
            "`data=`. Save each run as JSON or CSV, with the task's field names.",
        )
    if conversion_reason or not is_combined_archive:
        return {collection.subtask: validate_run(run_path, collection)}
    phase_config = PhaseConfig(ReferenceVisibility.SEALED, dict.fromkeys(directories, ""), combined=True)
    with tempfile.TemporaryDirectory() as data_directory:
        for subtask, directory in directories.items():  # Reproduce the server's layout.
            shutil.copytree(directory, Path(data_directory, subtask))
        verdicts = validate_submission(run_path, Path(data_directory), phase_config)
    return {subtask_collection.subtask: verdict for subtask_collection, verdict in verdicts.items() if verdict}


def _pack_run(run_path: Path) -> bytes:
    """Return a zip of the file at `run_path`, or of its visible files if it is a zip or a directory."""
    try:
        if not is_archive(run_path):
            return serialize_zip({run_path.name: read_bytes(run_path)})
        with open_archive(run_path) as members:
            return serialize_zip({name: members[name].read() for name in list_visible_files(run_path.name, members)})
    except InputError as error:
        raise InvalidRunError(*error.reasons) from None


def _get_open_phase(phases: list[ApiRecord], name: str | None) -> ApiRecord:
    """Return the phase called `name`, or else the first open one. Raise `InputError` if it is not open."""
    for phase in phases if name is None else [get_phase(phases, name)]:
        if phase["status"] == "Current":
            return phase
    schedule = [
        f"{format_value(phase['name'])} runs from {phase.get('start')} to {phase.get('end') or 'no end'}."
        for phase in phases
    ]
    raise InputError(f"Phase {format_value(name)} is not open." if name else "No phase is open.", *schedule)
