"""The workflows that have Codabench score runs for every recorded subtask: `rescore` and `submit --baselines`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from simpletext_bench.codabench.bundle.subtask import find_split_directory, load_subtask_collection
from simpletext_bench.codabench.config import Phase, Project
from simpletext_bench.codabench.lab import get_official_phase, get_submissions_directory
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.codabench.remote.baseline_upload import submit_trivial_baselines
from simpletext_bench.codabench.remote.bundle_archive import open_bundle_archive
from simpletext_bench.codabench.remote.client import CodabenchClient
from simpletext_bench.codabench.remote.lab_bundles import build_current_bundle
from simpletext_bench.codabench.remote.lab_client import (
    Outcome,
    RecordedCompetition,
    list_recorded_competitions,
    map_competitions,
)
from simpletext_bench.codabench.remote.reruns import RescoreRequest, RescoreResult, RunDecisions, rescore_phase
from simpletext_bench.codabench.run_selection import match_collected_runs
from simpletext_bench.codabench.submission_log import SubmissionLog
from simpletext_bench.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabRescoreOptions:
    phase: str | None = None  # None for each subtask's official phase
    bundle: Path | None = None  # None to build each competition's bundle from the settings
    output_directory: Path | None = None  # None for each phase's default
    include_failed: bool = False
    replace_rows: bool = False


def rescore_lab(
    client: CodabenchClient, project: Project, subtask_names: Sequence[str], options: LabRescoreOptions
) -> Iterator[Outcome[RescoreResult]]:
    """Rescore one phase of each selected competition, under the settings' `results`.

    Without `subtask_names`, the competitions whose phase stays sealed are skipped, unless all of them are sealed.
    """
    settings = project.settings

    def get_phase(competition: RecordedCompetition) -> Phase:
        return get_official_phase(settings, settings.get_subtask(competition.subtasks[0]), options.phase)

    def is_sealed(competition: RecordedCompetition) -> bool:
        with suppress(InputError):  # An unknown phase is reported as that competition's failure.
            return get_phase(competition).references is ReferenceVisibility.SEALED
        return False

    def rescore_competition(competition: RecordedCompetition) -> RescoreResult:
        phase = get_phase(competition)
        directory = options.output_directory or get_submissions_directory(settings, competition.id, phase.name)
        with _select_bundle(client, project, competition, options.bundle) as bundle_path:
            request = RescoreRequest(
                competition.id,
                phase.name,
                [bundle_path],
                directory,
                options.include_failed,
                options.replace_rows,
                partial(decide_runs, project, competition.subtasks),
            )
            return rescore_phase(client, request)

    competitions = list_recorded_competitions(settings, subtask_names)
    if not subtask_names and not all(map(is_sealed, competitions)):
        for competition in filter(is_sealed, competitions):
            logger.info("%s: skipped, because the phase is sealed", ", ".join(competition.subtasks))
        competitions = [competition for competition in competitions if not is_sealed(competition)]
    return map_competitions(client, competitions, rescore_competition)


def submit_lab_baselines(
    client: CodabenchClient,
    project: Project,
    subtask_names: Sequence[str],
    phase_name: str | None,
    answers: Mapping[str, str],
    bundle: Path | None = None,
) -> Iterator[Outcome[dict[str, dict[str, float]]]]:
    """Submit the trivial baselines that each selected competition lacks, and yield the scores of all by run id."""

    def submit_baselines(competition: RecordedCompetition) -> dict[str, dict[str, float]]:
        with _select_bundle(client, project, competition, bundle) as path, open_bundle_archive(path) as archive:
            return submit_trivial_baselines(client, archive, competition.id, phase_name, answers)

    return map_competitions(client, list_recorded_competitions(project.settings, subtask_names), submit_baselines)


def decide_runs(project: Project, subtask_names: Sequence[str], log: SubmissionLog, directory: Path) -> RunDecisions:
    """Return what the settings' `results` decide about the runs of `log`, in any of the competition's subtasks."""
    settings, decisions = project.settings, RunDecisions()
    if not (settings.results.exclude or settings.results.accept_late):
        return decisions
    for subtask in map(settings.get_subtask, subtask_names):
        split_directory, _ = find_split_directory(subtask, project.data_directory, log.phase)
        collection, _ = load_subtask_collection(subtask, split_directory, with_references=False)
        for run_id, match in match_collected_runs(settings, subtask.name, log, directory, collection).items():
            if match.exclusion_reason is not None:
                decisions.exclusion_reasons[run_id] = match.exclusion_reason
            if match.is_accepted_late:
                decisions.accepted_late_ids.add(run_id)
    return decisions


def _select_bundle(
    client: CodabenchClient, project: Project, competition: RecordedCompetition, bundle: Path | None
) -> AbstractContextManager[Path]:
    return nullcontext(bundle) if bundle else build_current_bundle(client, project, competition)
