"""The workflows on the runs and participants of every recorded subtask."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.codabench.lab import get_official_phase, get_submissions_directory
from simpletext_bench.codabench.remote.client import CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.lab_client import (
    Outcome,
    RecordedCompetition,
    list_recorded_competitions,
    map_competitions,
)
from simpletext_bench.codabench.remote.run_download import collect_submissions
from simpletext_bench.codabench.submission_log import SubmissionLog


@dataclass(frozen=True)
class CollectedPhase:
    directory: Path
    log: SubmissionLog


def collect_lab(
    client: CodabenchClient,
    settings: CompetitionSettings,
    subtask_names: Sequence[str] = (),
    phase_name: str | None = None,
    output_directory: Path | None = None,
) -> list[Outcome[CollectedPhase]]:
    """Collect `phase_name`, by default the official phase, of each selected competition into its default directory.

    `output_directory` replaces that directory, if only one competition is selected.
    """

    def collect_phase(competition: RecordedCompetition) -> CollectedPhase:
        phase = get_official_phase(settings, settings.get_subtask(competition.subtasks[0]), phase_name)
        directory = output_directory or get_submissions_directory(settings, competition.id, phase.name)
        return CollectedPhase(directory, collect_submissions(client, competition.id, phase.name, directory))

    return list(map_competitions(client, list_recorded_competitions(settings, subtask_names), collect_phase))


@wrap_response_errors()
def fetch_participant_addresses(client: CodabenchClient, competition_id: int) -> dict[str, str]:
    """Return the e-mail address of each participant by account, without deleted accounts. Requires an organiser."""
    participants = client.get_list(f"participants/?competition={competition_id}")
    return {
        participant["username"]: participant["email"]
        for participant in participants
        if participant["email"] and not participant.get("is_deleted")
    }
