"""The workflow of `simpletext results`: the official results of all subtasks of a lab."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.api.comparison import compare_subtask
from simpletext_bench.codabench.config import CompetitionSettings, Phase, Project
from simpletext_bench.codabench.dates import format_utc
from simpletext_bench.codabench.lab import (
    COMPETITIONS_FILE,
    CompetitionRecord,
    get_official_phase,
    get_submissions_directory,
    group_subtask_names,
    read_competition_records,
    select_competition_records,
)
from simpletext_bench.codabench.remote.client import CodabenchClient
from simpletext_bench.codabench.remote.lab_client import capture_outcome, list_recorded_competitions, map_competitions
from simpletext_bench.codabench.remote.lab_runs import collect_lab, fetch_participant_addresses
from simpletext_bench.codabench.run_discovery import enters_subtask
from simpletext_bench.codabench.submission_log import (
    SUBMISSION_LOG_FILE,
    TERMINAL_STATUSES,
    SubmissionLog,
    load_submission_log,
)
from simpletext_bench.comparison.batch import RejectedRun
from simpletext_bench.comparison.lab_tables import SubtaskResults
from simpletext_bench.comparison.results import Comparison
from simpletext_bench.errors import InputError, SimpleTextError, format_count, format_value

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabResults:
    subtasks: list[SubtaskResults]  # those that did not fail, in the order of the settings
    failures: dict[str, SimpleTextError]  # by subtask name
    notices: list[str]


class LabDownload(NamedTuple):
    addresses: dict[str, str]  # by account
    errors: dict[str, SimpleTextError]  # by subtask name


def download_lab(client: CodabenchClient, settings: CompetitionSettings, phase: str | None = None) -> LabDownload:
    """Collect the runs of every recorded subtask, and fetch the participants' addresses, which are not stored."""
    errors = {
        name: outcome.error
        for outcome in collect_lab(client, settings, phase_name=phase)
        if outcome.error
        for name in outcome.subtasks
    }
    competitions = [item for item in list_recorded_competitions(settings) if item.subtasks[0] not in errors]
    addresses: dict[str, str] = {}
    for outcome in map_competitions(client, competitions, lambda item: fetch_participant_addresses(client, item.id)):
        addresses |= outcome.value or {}
        if outcome.error:
            errors |= dict.fromkeys(outcome.subtasks, outcome.error)
    return LabDownload(addresses, errors)


def compute_lab_results(
    project: Project,
    phase: str | None = None,
    *,
    subtask_names: Sequence[str] = (),
    collection_errors: Mapping[str, SimpleTextError] | None = None,
    is_parallel: bool = True,
) -> LabResults:
    """Compare the collected runs of each recorded subtask under the settings' `results`. Nothing is written or sent.

    Args:
        project: The organiser's settings and data.
        phase: The name of the phase, in place of each subtask's official one.
        subtask_names: The subtasks to compare, by default all. Only with all are the names under `results` checked.
        collection_errors: The error of each subtask whose runs could not be collected. Such a subtask fails.
        is_parallel: Whether to use worker processes.

    Raises:
        InputError: No competition is recorded, or a name under `results` matches no run in any subtask.
    """
    settings = project.settings
    records = select_competition_records(settings, subtask_names)
    subtasks, failures = [], dict(collection_errors or {})
    notices = [
        f"{name}: the results omit this subtask, because {COMPETITIONS_FILE} has no competition for it."
        for name in subtask_names or settings.subtasks
        if name not in records
    ]
    for name in dict.fromkeys([*settings.subtasks, *sorted(records)]):
        if name in records and name not in failures:
            logger.info("Comparing the runs of %s", name)
            outcome = capture_outcome(
                [name], partial(_compute_subtask_results, project, name, records[name], phase, is_parallel)
            )
            if outcome.value:
                subtask, subtask_notices = outcome.value
                subtasks.append(subtask)
                notices += [f"{name}: {notice}" for notice in subtask_notices]
            elif outcome.error:
                failures[name] = outcome.error
    if not subtask_names and (messages := _describe_unmatched_names(settings, subtasks)):
        if not failures:
            raise InputError(*messages)
        notices += [f"{message} It may belong to a subtask that failed." for message in messages]
    return LabResults(subtasks, failures, notices)


def _compute_subtask_results(
    project: Project, name: str, record: CompetitionRecord, phase_name: str | None, is_parallel: bool
) -> tuple[SubtaskResults, list[str]]:
    """Return the results of the subtask `name`, and notices."""
    settings = project.settings
    subtask = settings.get_subtask(name)
    phase = get_official_phase(settings, subtask, phase_name)
    directory = get_submissions_directory(settings, record.competition_id, phase.name)
    log = load_submission_log(directory)
    if log is None:
        raise InputError(f"{directory} has no collected runs. Run `simpletext collect`, or omit `offline=True`.")
    if missing_runs := [run for run in log.runs if run.is_accepted and not (directory / run.file).exists()]:
        raise InputError(
            f"{directory} lacks the zip of {format_count(len(missing_runs), 'run')}, such as {missing_runs[0].file}. "
            "Run `simpletext collect`, or omit `offline=True`."
        )
    comparison, public_comparison = compare_subtask(
        settings, name, [directory], data_directory=project.data_directory, phase=phase.name, is_parallel=is_parallel
    )
    sibling_names = group_subtask_names(read_competition_records(settings))[record]
    comparisons = (_select_rejections(item, name, sibling_names) for item in (comparison, public_comparison))
    results = SubtaskResults(name, subtask.title, phase.name, directory, *comparisons)
    return results, [*_list_provisional_notices(log, phase, directory), *comparison.notices]


def _select_rejections(comparison: Comparison, name: str, sibling_names: Sequence[str]) -> Comparison:
    """Drop the rejections of zips that enter only other subtasks among `sibling_names`, which share a competition.

    The remaining ones lose their directory, so that the output does not depend on where the lab is.
    """

    def is_entered(run: RejectedRun) -> bool:
        if len(sibling_names) == 1 or run.run_file is None or not run.run_file.path.exists():
            return True
        return enters_subtask(run.run_file.path, name, sibling_names)

    rejected = [run._replace(file=Path(run.file).name) for run in filter(is_entered, comparison.rejected)]
    return replace(comparison, rejected=rejected)


def _list_provisional_notices(log: SubmissionLog, phase: Phase, directory: Path) -> list[str]:
    """Return a notice for each reason why the runs in `log` may still change."""
    notices = []
    end, name = datetime.fromisoformat(log.end) if log.end else None, format_value(log.phase)
    collection_time = datetime.fromtimestamp((directory / SUBMISSION_LOG_FILE).stat().st_mtime, UTC)
    if end is None or datetime.now(UTC) <= end:
        closing = f"ends at {format_utc(end)}" if end else "has no end"
        notices.append(f"The results are provisional: phase {name} is still open, and {closing}.")
    elif phase.start <= collection_time <= end:
        notices.append(f"The results are provisional: the runs were collected before phase {name} ended.")
    if pending_count := sum(run.status not in TERMINAL_STATUSES and not run.late for run in log.runs):
        notices.append(f"The results are provisional: they include {format_count(pending_count, 'run')} still pending.")
    return notices


def _describe_unmatched_names(settings: CompetitionSettings, subtasks: Sequence[SubtaskResults]) -> list[str]:
    """Return a message for each name under `results` that matches no run of `subtasks`."""
    from difflib import get_close_matches

    matched_names = {name for subtask in subtasks for name in subtask.comparison.matched_names}
    runs = [run for subtask in subtasks for run in subtask.comparison.list_runs()]
    run_names = {name for run in runs for name in (run.name, run.origin.run_name) if name}
    accounts = {run.origin.account for run in runs if run.origin.account}
    messages = []
    for key, name in settings.results.list_unmatched_names(matched_names):
        closest_names = get_close_matches(name, sorted(run_names | accounts if key == "teams" else run_names), n=1)
        hint = f" Did you mean {format_value(closest_names[0])}?" if closest_names else ""
        messages.append(f"`results.{key}` names {format_value(name)}, which matches no run in any subtask.{hint}")
    return messages
