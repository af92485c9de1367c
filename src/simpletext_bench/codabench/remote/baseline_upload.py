"""The `submit --baselines` workflow: put the trivial baselines on a phase's leaderboard as points of reference."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from simpletext_bench.baselines.runner import generate_trivial_runs
from simpletext_bench.codabench.baseline_detection import BASELINE_PREFIX
from simpletext_bench.codabench.programs.phase_config import PhaseConfig
from simpletext_bench.codabench.remote.bundle_archive import BundleArchive, BundlePhase
from simpletext_bench.codabench.remote.bundle_plugins import use_bundled_plugins
from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.held_sources import attach_held_parts
from simpletext_bench.codabench.remote.leaderboard import add_leaderboard_row
from simpletext_bench.codabench.remote.live_competition import (
    fetch_competition_as_organizer,
    fetch_live_phases,
    get_phase,
)
from simpletext_bench.codabench.remote.run_upload import build_fact_sheet_answers
from simpletext_bench.codabench.remote.submissions import create_submission, fetch_final_scores, list_submissions
from simpletext_bench.codabench.remote.update_checks import check_same_competition
from simpletext_bench.codabench.submission_log import CANCELLED, FAILED
from simpletext_bench.datasets.collection import TABLE_FILES, Collection
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.errors import InputError, InvalidRunError, format_value
from simpletext_bench.filesystem import FileContents, write_files
from simpletext_bench.formats.writers import serialize_json_rows, serialize_zip
from simpletext_bench.scoring.validation import validate_run

_RULES_WITHOUT_AUTOMATIC_ROWS = ("Add", "Add_And_Delete", "Add_And_Delete_Multiple")

logger = logging.getLogger(__name__)


@wrap_response_errors()
def submit_trivial_baselines(
    client: CodabenchClient,
    bundle: BundleArchive,
    competition_id: int,
    phase_name: str | None,
    answers: Mapping[str, str],
) -> dict[str, dict[str, float]]:
    """Submit the trivial baselines of `bundle` that the phase lacks, and return the scores of all by run id.

    `phase_name` defaults to the first phase that has not ended. `answers` are for the fact sheet.
    """
    competition = fetch_competition_as_organizer(client, competition_id)
    live_phases = fetch_live_phases(client, competition)
    check_same_competition(competition, live_phases, bundle)
    phase = _get_current_or_future_phase(competition["phases"], phase_name)
    live_phase, bundle_phase = live_phases[phase["name"].casefold()], bundle.get_phase(phase["name"])
    zips = _build_baseline_zips(bundle_phase)
    fact_sheets = {run_id: build_fact_sheet_answers(competition, answers, run_id) for run_id in zips}
    submission_ids = {
        record["filename"].removesuffix(".zip"): record["id"]
        for record in list_submissions(client, phase["id"])
        if record["owner"] == competition["created_by"] and record["status"] not in (FAILED, CANCELLED)
    }
    with ExitStack() as until_scored:
        if missing_run_ids := [run_id for run_id in zips if run_id not in submission_ids]:
            until_scored.enter_context(attach_held_parts(client, competition, live_phase, bundle_phase))
            with _open_phase_temporarily(client, competition, phase):
                for run_id in missing_run_ids:
                    submission_ids[run_id] = create_submission(
                        client, f"{run_id}.zip", zips[run_id], competition_id, phase, fact_sheets[run_id]
                    )
                    logger.info("Submission %s, to %s: %s", submission_ids[run_id], phase["name"], run_id)
        scores = {run_id: fetch_final_scores(client, submission_ids[run_id]) for run_id in zips}
    if competition["leaderboards"][0]["submission_rule"] in _RULES_WITHOUT_AUTOMATIC_ROWS:
        for run_id in zips:
            add_leaderboard_row(client, submission_ids[run_id])
    return scores


def _get_current_or_future_phase(phases: list[ApiRecord], name: str | None) -> ApiRecord:
    """Return the phase called `name`, or else the first that has not ended. Raise `InputError` if it has ended."""
    for phase in phases if name is None else [get_phase(phases, name)]:
        if phase["status"] != "Previous":
            return phase
    raise InputError(f"Phase {format_value(name)} has ended." if name else "Every phase has ended.")


def _build_baseline_zips(phase: BundlePhase) -> dict[str, bytes]:
    """Return the zips to submit, by run id. In a combined competition, zip N has each subtask's Nth baseline."""
    files_by_run_id: defaultdict[str, FileContents] = defaultdict(dict)
    with use_bundled_plugins(phase), tempfile.TemporaryDirectory() as directory:
        data_directory, kit_directory = Path(directory, "data"), Path(directory, "kit")
        write_files(data_directory, phase.get_complete_part("input_data").read_files())
        write_files(kit_directory, phase.parts["starting_kit"].read_files())
        phase_config = PhaseConfig.load(data_directory)
        for subtask in phase_config.primary:
            subtask_directory = phase_config.get_subtask_directory(subtask)
            collection = open_collection(data_directory / subtask_directory)
            runs = generate_trivial_runs(collection, _open_training_split(kit_directory / subtask_directory / "data"))
            for position, (baseline_name, run) in enumerate(runs.items(), start=1):
                run_id = f"{BASELINE_PREFIX}{position if phase_config.combined else baseline_name}"
                rows = [row | {"run_id": run_id} for row in run]
                with suppress(InvalidRunError):  # On some data, a baseline's coverage is below the minimum.
                    validate_run(rows, collection)
                    files_by_run_id[run_id][f"{subtask}.json"] = serialize_json_rows(rows)
    return {run_id: serialize_zip(files) for run_id, files in files_by_run_id.items()}


def _open_training_split(kit_data_directory: Path) -> Collection | None:
    """Open a split with references, preferably train. Baselines train only on the data that participants have."""
    splits = [path.parent for path in kit_data_directory.glob(f"*/{TABLE_FILES['reference']}")]
    training_split = min(splits, key=lambda split: (not split.name.startswith("train"), split.name), default=None)
    return open_collection(training_split) if training_split else None


@contextmanager
def _open_phase_temporarily(client: CodabenchClient, competition: ApiRecord, phase: ApiRecord) -> Iterator[None]:
    """Move the start of a future `phase` into the past until the context exits, unless `competition` is published.

    Newer versions of Codabench reject a submission before the phase's start.
    """
    if phase["status"] == "Current" or competition["published"]:
        yield
        return
    api_path, temporary_start = f"phases/{phase['id']}/", client.server_time - timedelta(minutes=1)
    try:
        client.request("PATCH", api_path, {"start": temporary_start.isoformat()}, idempotent=True)
        yield
    finally:
        try:
            client.request("PATCH", api_path, {"start": phase["start"]}, idempotent=True)
        except InputError as error:
            hint = f"Phase {format_value(phase['name'])} may have been left open. Run `update --apply`."
            raise InputError(*error.reasons, hint) from None
