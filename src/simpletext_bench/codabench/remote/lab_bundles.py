"""Builds the bundle that the settings describe now, so that no workflow depends on an outdated zip in dist/."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from simpletext_bench.codabench.bundle.builder import WrittenBundle, write_bundles
from simpletext_bench.codabench.bundle.competition import Competition, plan_competitions
from simpletext_bench.codabench.config import Project
from simpletext_bench.codabench.programs.phase_config import OVERALL_SCORE
from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.lab_client import RecordedCompetition
from simpletext_bench.codabench.remote.live_competition import fetch_competition_as_organizer
from simpletext_bench.errors import InputError


@contextmanager
def write_temporary_bundle(competition: Competition) -> Iterator[WrittenBundle]:
    with tempfile.TemporaryDirectory() as directory:
        (bundle,) = write_bundles([competition], Path(directory))
        yield bundle


@contextmanager
def build_current_bundle(client: CodabenchClient, project: Project, competition: RecordedCompetition) -> Iterator[Path]:
    """Yield a temporary zip with the bundle of `competition`, as of the server's time."""
    with wrap_response_errors():
        live_keys = _get_column_keys(fetch_competition_as_organizer(client, competition.id))
    with write_temporary_bundle(
        _plan_competition(project, competition.subtasks, live_keys, client.server_time)
    ) as bundle:
        yield bundle.path


def _get_column_keys(competition: ApiRecord) -> set[str]:
    return {column["key"] for column in competition["leaderboards"][0]["columns"]}


def _plan_competition(
    project: Project, subtask_names: Sequence[str], live_keys: set[str], now: datetime
) -> Competition:
    """Plan the subtasks' competition with the build options that gave its leaderboard the columns `live_keys`."""

    def plan_with_options(with_models: bool) -> Competition:
        (competition,), _ = plan_competitions(
            project.settings,
            project.data_directory,
            subtasks=subtask_names,
            with_models=with_models,
            combined=len(subtask_names) > 1 or OVERALL_SCORE.key in live_keys,
            now=now,
        )
        return competition

    competition = plan_with_options(with_models=False)
    missing_keys = live_keys - {spec.key for spec in competition.score_specs} - set(project.settings.dropped_columns)
    if missing_keys:
        with suppress(InputError):  # Without the models' libraries, `update` rejects the loss of those columns.
            with_models = plan_with_options(with_models=True)
            if any(spec.key in missing_keys for spec in with_models.score_specs):
                return with_models
    return competition
