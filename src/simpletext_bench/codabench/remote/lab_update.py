"""The workflows that compare a lab's live competitions with its settings: `update`, `status` and `publish`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from simpletext_bench.codabench.config import Project
from simpletext_bench.codabench.held_phases import get_held_splits
from simpletext_bench.codabench.programs.phase_config import DEMO_TITLE_SUFFIX
from simpletext_bench.codabench.remote.bundle_archive import BundleArchive, open_bundle_archive
from simpletext_bench.codabench.remote.client import CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.held_sources import is_phase_held
from simpletext_bench.codabench.remote.lab_bundles import build_current_bundle
from simpletext_bench.codabench.remote.lab_checks import ReleaseChecker
from simpletext_bench.codabench.remote.lab_client import (
    Outcome,
    RecordedCompetition,
    capture_outcome,
    list_recorded_competitions,
    map_competitions,
)
from simpletext_bench.codabench.remote.live_competition import fetch_competition_as_organizer, patch_competition
from simpletext_bench.codabench.remote.submissions import list_submissions
from simpletext_bench.codabench.remote.update import UpdatePlan, apply_update, plan_update
from simpletext_bench.codabench.remote.update_checks import list_reference_releases
from simpletext_bench.errors import InputError


@dataclass(frozen=True)
class PhaseStatus:
    """The field names are keys of `status --json`, as are those of `CompetitionStatus`."""

    name: str
    status: str  # Codabench's: Previous, Current or Next
    start: str
    end: str | None
    submissions: dict[str, int]  # the number with each status
    sources_due: str | None  # when `update` can add the held sources; None if the competition has them


@dataclass(frozen=True)
class CompetitionStatus:
    url: str
    title: str
    published: bool
    current_phase: str | None
    phases: list[PhaseStatus]
    differences: list[str] | None  # None if the competition could not be compared with the settings
    errors: list[str]  # why it could not be compared, or why `update` would reject the differences


def plan_checked_update(checker: ReleaseChecker, competition_id: int, bundle: BundleArchive) -> UpdatePlan:
    """Return the plan of `plan_update`, with the releases of other subtasks' data among its errors and releases."""
    plan = plan_update(checker.client, competition_id, bundle)
    if plan.changes_data:
        releases = list_reference_releases(plan.live_phases, bundle)
        findings = checker.check_bundle(
            bundle, {phase.record["name"].casefold(): visibility for phase, visibility in releases}
        )
        plan.errors += findings.errors
        plan.reference_releases += findings.releases
    return plan


@contextmanager
def plan_lab_update(
    client: CodabenchClient, project: Project, subtask_names: Sequence[str] = ()
) -> Iterator[list[Outcome[UpdatePlan]]]:
    """Yield the plan of each selected competition, without changing any. Plans expire when the context exits."""
    checker = ReleaseChecker(client, project)
    with ExitStack() as stack:

        def plan_competition(competition: RecordedCompetition) -> UpdatePlan:
            return stack.enter_context(_open_plan(checker, competition))

        competitions = list_recorded_competitions(project.settings, subtask_names)
        yield list(map_competitions(client, competitions, plan_competition))


def apply_lab_update(
    client: CodabenchClient, plans: Sequence[Outcome[UpdatePlan]], release_references: bool
) -> Iterator[Outcome[UpdatePlan]]:
    """Apply each of `plans` that has changes, whether or not an earlier one failed. Yield the outcome of every plan."""

    def apply_plan(plan: UpdatePlan) -> UpdatePlan:
        if plan.summary_lines or plan.errors:
            apply_update(client, plan, release_references)
        return plan

    for outcome in plans:
        yield capture_outcome(outcome.subtasks, partial(apply_plan, outcome.value)) if outcome.value else outcome


def fetch_lab_status(
    client: CodabenchClient, project: Project, subtask_names: Sequence[str] = ()
) -> list[Outcome[CompetitionStatus]]:
    """Return the status of each selected competition. No request changes anything."""
    competitions = list_recorded_competitions(project.settings, subtask_names)
    return list(map_competitions(client, competitions, partial(_fetch_status, ReleaseChecker(client, project))))


def publish_lab(
    client: CodabenchClient, project: Project, subtask_names: Sequence[str] = (), demo: bool = False
) -> Iterator[Outcome[str]]:
    """Publish each selected competition that matches the settings, and yield its URL.

    A competition with demo data is published only if `demo` is true.
    """
    checker = ReleaseChecker(client, project)

    @wrap_response_errors()
    def publish_competition(recorded: RecordedCompetition) -> str:
        if not fetch_competition_as_organizer(client, recorded.id)["published"]:
            with _open_plan(checker, recorded) as plan:
                _check_publishable(plan, demo)
            # Unlike the endpoint toggle_publish, this request can be repeated.
            competition = fetch_competition_as_organizer(client, recorded.id)
            patch_competition(client, competition, {"published": True}, idempotent=True)
        return recorded.record.url

    return map_competitions(client, list_recorded_competitions(project.settings, subtask_names), publish_competition)


@contextmanager
def _open_plan(checker: ReleaseChecker, competition: RecordedCompetition) -> Iterator[UpdatePlan]:
    with (
        build_current_bundle(checker.client, checker.project, competition) as path,
        open_bundle_archive(path) as bundle,
    ):
        yield plan_checked_update(checker, competition.id, bundle)


def _check_publishable(plan: UpdatePlan, demo: bool) -> None:
    if plan.summary_lines or plan.errors:
        raise InputError(
            "Not published, because the competition differs from the settings. "
            "`simpletext update` shows how, and `apply=True` changes it."
        )
    if plan.bundle.manifest["title"].endswith(DEMO_TITLE_SUFFIX) and not demo:
        raise InputError(
            "Not published, because the competition has demo data. Set `data` in the settings and upload it again, "
            "or confirm with `demo=True`."
        )


def _fetch_status(checker: ReleaseChecker, recorded: RecordedCompetition) -> CompetitionStatus:
    client = checker.client

    def compare_with_settings() -> UpdatePlan:
        with _open_plan(checker, recorded) as plan:
            return plan

    with wrap_response_errors():
        competition = fetch_competition_as_organizer(client, recorded.id)
    comparison = capture_outcome(recorded.subtasks, compare_with_settings)
    plan = comparison.value
    due_dates = _get_source_due_dates(checker.project, recorded, plan, client.server_time) if plan else {}
    with wrap_response_errors():
        phases = [
            PhaseStatus(
                phase["name"],
                phase["status"],
                phase["start"],
                phase["end"],
                dict(Counter(record["status"] for record in list_submissions(client, phase["id"])).most_common()),
                due_dates.get(phase["name"].casefold()),
            )
            for phase in sorted(competition["phases"], key=lambda phase: phase["index"])
        ]
        return CompetitionStatus(
            recorded.record.url,
            competition["title"],
            competition["published"],
            next((phase.name for phase in phases if phase.status == "Current"), None),
            phases,
            plan.summary_lines if plan else None,
            comparison.error.reasons if comparison.error else plan.errors if plan else [],
        )


def _get_source_due_dates(
    project: Project, recorded: RecordedCompetition, plan: UpdatePlan, now: datetime
) -> dict[str, str]:
    """Map the case-folded name of each phase whose sources Codabench lacks to the time of their release."""
    phases = project.settings.get_subtask(recorded.subtasks[0]).phases
    held_splits = get_held_splits(phases, now)
    return {
        name: held_splits.get(phase.split, phase).start.isoformat()
        for phase in phases
        if (live_phase := plan.live_phases.get(name := phase.name.casefold()))
        and (is_phase_held(live_phase) or phase.split in held_splits)
    }
