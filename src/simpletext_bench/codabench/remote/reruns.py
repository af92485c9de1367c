"""The `rescore` workflow: re-run a phase's submissions on Codabench, and verify the new scores against local ones.

The workflow is stateless. A run is re-run only if none of its submissions has the locally computed scores, so an
interrupted call resumes where it stopped, and a correction costs only the necessary re-runs.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.codabench.remote.bundle_archive import BundleArchive, open_bundle_archive
from simpletext_bench.codabench.remote.client import (
    ApiRecord,
    CodabenchClient,
    NotFoundError,
    UnknownOutcomeError,
    wrap_response_errors,
)
from simpletext_bench.codabench.remote.differences import find_primary_score_key
from simpletext_bench.codabench.remote.expected_scores import ExpectedScores, open_local_scorer
from simpletext_bench.codabench.remote.leaderboard import (
    LeaderboardChanges,
    apply_leaderboard_changes,
    compute_leaderboard_changes,
)
from simpletext_bench.codabench.remote.live_competition import (
    LivePhase,
    fetch_competition_as_organizer,
    fetch_live_phases,
    fetch_queues,
    get_phase,
)
from simpletext_bench.codabench.remote.run_download import collect_submissions
from simpletext_bench.codabench.remote.submissions import fetch_scoring_errors, find_created_submission, wait_for_scores
from simpletext_bench.codabench.submission_log import (
    DELETED,
    FAILED,
    FINISHED,
    TERMINAL_STATUSES,
    CollectedRun,
    Submission,
    SubmissionLog,
)
from simpletext_bench.errors import (
    InputError,
    InvalidRunError,
    SimpleTextError,
    format_count,
    format_examples,
    format_value,
)

# Codabench enforces this only when a whole phase is re-run in one request, but it is its policy for the shared workers.
_MAX_SHARED_QUEUE_RERUNS = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunDecisions:
    """The organiser's decisions about single runs, by run id."""

    exclusion_reasons: dict[int, str] = field(default_factory=dict)
    accepted_late_ids: set[int] = field(default_factory=set)

    def is_eligible(self, run: CollectedRun) -> bool:
        return run.id not in self.exclusion_reasons and (not run.late or run.id in self.accepted_late_ids)


@dataclass(frozen=True)
class RescoreRequest:
    competition_id: int
    phase: str
    bundles: Sequence[Path]  # candidates, one of which must be the bundle that the phase uses on Codabench
    output_directory: Path  # for the downloaded runs
    include_failed: bool  # whether to re-run failed runs that are now valid
    replace_rows: bool  # whether to apply the leaderboard changes
    decide_runs: Callable[[SubmissionLog, Path], RunDecisions] | None = None  # given the log and its directory


@dataclass(frozen=True)
class RescoreResult:
    directory: Path  # of the downloaded runs
    runs: list[CollectedRun]
    verified_submissions: dict[int, Submission]  # by run id: the submission whose scores match the local ones
    rejection_reasons: dict[int, str]  # by run id: why the run is excluded, or invalid on the phase's current data
    primary_key: str | None
    rerun_count: int
    leaderboard_changes: LeaderboardChanges  # applied if the request has `replace_rows`, otherwise pending


@wrap_response_errors()
def rescore_phase(client: CodabenchClient, request: RescoreRequest) -> RescoreResult:
    """Re-run the runs of `request.phase` whose scores are out of date, and verify the new scores.

    Raises:
        InputError: The phase is sealed, no bundle matches it, the re-runs would exceed a limit, or the server's new
            scores differ from the local ones.
    """

    def collect_log() -> SubmissionLog:
        return collect_submissions(client, request.competition_id, request.phase, request.output_directory)

    competition = fetch_competition_as_organizer(client, request.competition_id)
    phase = get_phase(competition["phases"], request.phase)
    live_phase = fetch_live_phases(client, competition)[phase["name"].casefold()]
    if live_phase.references is ReferenceVisibility.SEALED:
        raise InputError(
            f"Phase {format_value(phase['name'])} is sealed, so Codabench has no references to score with. Set "
            "`references: uploaded`, then run `update`. Or keep it sealed and use `collect` and `compare`."
        )
    with open_bundle_archive(_find_deployed_bundle(request.bundles, competition, live_phase)) as bundle:
        log = collect_log()
        if pending_ids := _list_pending_submission_ids(log.runs):
            # They may be re-runs from an interrupted call, which must not be started twice.
            logger.info(
                "Waiting for %s. If one is stuck, cancel it on Codabench.", format_count(len(pending_ids), "submission")
            )
            for submission_id in pending_ids:
                _wait_for_submission(client, submission_id)
            log = collect_log()
        runs = log.runs
        decisions = request.decide_runs(log, request.output_directory) if request.decide_runs else RunDecisions()
        eligible_runs = list(filter(decisions.is_eligible, runs))
        expected_scores, rejection_reasons = _score_runs_locally(bundle, request, eligible_runs)
        rejection_reasons |= decisions.exclusion_reasons
        leaderboard = bundle.leaderboard

    stale_runs = [
        run for run in runs if run.id in expected_scores and not _find_matching_submission(run, expected_scores[run.id])
    ]
    _check_queue_limit(client, competition, len(stale_runs))
    _check_submission_quotas(phase, runs, stale_runs)
    if stale_runs:
        rerun_ids = {run.id: _start_rerun(client, run, phase["id"]) for run in stale_runs}
        for run_id, submission_id in rerun_ids.items():
            _wait_for_submission(client, submission_id, expected_scores[run_id].scores)
        runs = collect_log().runs

    verified_submissions = _verify_scores(client, runs, expected_scores, request.output_directory)
    new_submissions = _find_new_submissions(runs, {*expected_scores, *rejection_reasons})
    changes = compute_leaderboard_changes(runs, verified_submissions | new_submissions, leaderboard)
    if request.replace_rows:
        apply_leaderboard_changes(client, request.competition_id, changes, leaderboard["submission_rule"])
        runs = collect_log().runs
    primary_key = find_primary_score_key(leaderboard)
    return RescoreResult(
        request.output_directory, runs, verified_submissions, rejection_reasons, primary_key, len(stale_runs), changes
    )


def _find_deployed_bundle(bundle_paths: Sequence[Path], competition: ApiRecord, live_phase: LivePhase) -> Path:
    """Return the first of `bundle_paths` that has the references, scoring program and columns of `live_phase`."""
    live_score_keys = {column["key"] for column in competition["leaderboards"][0]["columns"]}
    for bundle_path in bundle_paths:
        with suppress(SimpleTextError), open_bundle_archive(bundle_path) as bundle:
            parts = bundle.get_phase(live_phase.record["name"]).parts
            has_same_parts = all(
                live_phase.find_descriptor(part_type) == parts[part_type].descriptor
                for part_type in ("reference_data", "scoring_program")
            )
            if has_same_parts and live_score_keys == {column["key"] for column in bundle.leaderboard["columns"]}:
                return bundle_path
    raise InputError(
        f"Phase {format_value(live_phase.record['name'])} does not have the references, scoring program and columns of "
        f"{' or '.join(path.name for path in bundle_paths)}. Run `update --apply` first, "
        "or pass the phase's bundle as `bundles=`."
    )


def _list_pending_submission_ids(runs: list[CollectedRun]) -> list[int]:
    return [
        submission.id
        for run in runs
        for submission in run.submissions
        if submission.status not in TERMINAL_STATUSES or (submission.status == FINISHED and not submission.scores)
    ]


def _wait_for_submission(client: CodabenchClient, submission_id: int, expected_keys: Collection[str] = ()) -> None:
    wait_for_scores(client, submission_id, expected_keys, log_prefix=f"Submission {submission_id}: ")


def _score_runs_locally(
    bundle: BundleArchive, request: RescoreRequest, runs: list[CollectedRun]
) -> tuple[dict[int, ExpectedScores], dict[int, str]]:
    """Return the expected scores of the valid runs and the rejection reasons of the invalid ones, both by run id."""
    statuses = (FINISHED, FAILED) if request.include_failed else (FINISHED,)
    selected_runs = [run for run in runs if run.status in statuses and (request.output_directory / run.file).exists()]
    logger.info("Scoring %s locally", format_count(len(selected_runs), "run"))
    expected_scores, rejection_reasons = {}, {}
    with open_local_scorer(bundle.get_phase(request.phase)) as score_submission:
        for run in selected_runs:
            try:
                expected_scores[run.id] = score_submission(request.output_directory / run.file)
            except InvalidRunError as error:
                rejection_reasons[run.id] = " ".join(error.reasons)
    return expected_scores, rejection_reasons


def _find_matching_submission(run: CollectedRun, expected: ExpectedScores) -> Submission | None:
    """Return a submission of `run` with the `expected` scores, preferring one on the leaderboard, then the latest."""
    matches = [
        submission
        for submission in run.submissions
        if submission.status == FINISHED and not expected.list_mismatches(submission.scores)
    ]
    return max(matches, key=lambda submission: (submission.on_leaderboard, submission.id), default=None)


def _check_queue_limit(client: CodabenchClient, competition: ApiRecord, rerun_count: int) -> None:
    if rerun_count > _MAX_SHARED_QUEUE_RERUNS and not _is_queue_owned_by_organizer(client, competition):
        raise InputError(
            f"{rerun_count} runs need new scores, but Codabench allows {_MAX_SHARED_QUEUE_RERUNS} re-runs on a queue "
            "that is not yours. None was started. Choose one of three alternatives.",
            "Use a queue of your own: set `queue` in the settings, then run `update` and `rescore`.",
            "Ask Codabench to re-run the phase. `rescore` then verifies the new scores and fixes the leaderboard.",
            "Publish a results page: `compare -o` on the saved runs writes results.md.",
        )


def _is_queue_owned_by_organizer(client: CodabenchClient, competition: ApiRecord) -> bool:
    queue = competition["queue"]
    if queue and "organizers" not in queue:
        queue = next((record for record in fetch_queues(client) if record["id"] == queue["id"]), None)
    if not queue:
        return False
    return competition["created_by"] in [queue.get("owner"), *(user["username"] for user in queue["organizers"])]


def _check_submission_quotas(phase: ApiRecord, runs: list[CollectedRun], stale_runs: list[CollectedRun]) -> None:
    """Raise `InputError` if re-running `stale_runs` would exhaust a team's submission quota before `phase` ends."""
    quota = phase["max_submissions_per_person"]
    if phase["status"] == "Previous" or not phase["has_max_submissions"] or not quota:
        return
    submission_counts = Counter(
        run.owner for run in runs for submission in run.submissions if submission.status not in (FAILED, DELETED)
    )
    rerun_counts = Counter(run.owner for run in stale_runs)
    blocked_owners = [
        owner
        for owner, rerun_count in rerun_counts.items()
        if submission_counts[owner] < quota <= submission_counts[owner] + rerun_count
    ]
    if blocked_owners:
        max_rerun_count = max(rerun_counts[owner] for owner in blocked_owners)
        raise InputError(
            f"Phase {format_value(phase['name'])} is open, and {format_count(max_rerun_count, 're-run')} would exhaust "
            f"the submission quota of {format_examples(blocked_owners)}. None was started. Raise its max_submissions "
            f"to {quota + max_rerun_count}, then run `update` and `rescore`."
        )


def _start_rerun(client: CodabenchClient, run: CollectedRun, phase_id: int) -> int:
    """Start a re-run of `run`, and return the new submission's id."""
    latest_id = run.latest_submission_id
    try:
        rerun_id = _resubmit(client, latest_id)
    except UnknownOutcomeError as error:
        created_id = find_created_submission(client, phase_id, run.stored_as, newer_than=latest_id)
        if created_id is None:
            hint = "Run `rescore` again: it starts only the missing re-runs."
            raise InputError(error.failure_message, hint) from None
        rerun_id = created_id
    logger.info("Submission %s re-runs %s", rerun_id, run.file)
    return rerun_id


def _resubmit(client: CodabenchClient, submission_id: int) -> int:
    """Create a submission with the zip of `submission_id`, and return its id.

    In the versions of Codabench that have resubmit_submission, re_run_submission overwrites the original instead.
    """
    try:
        record = client.request("POST", f"submissions/{submission_id}/resubmit_submission/", idempotent=False)
    except NotFoundError:
        record = client.request("POST", f"submissions/{submission_id}/re_run_submission/", idempotent=False)
    new_id: int = record["id"]
    return new_id


def _verify_scores(
    client: CodabenchClient, runs: list[CollectedRun], expected_scores: dict[int, ExpectedScores], run_directory: Path
) -> dict[int, Submission]:
    """Map each run id of `expected_scores` to a submission with those scores. Raise `InputError` if a run has none."""
    verified_submissions, errors = {}, []
    for run in runs:
        if run.id not in expected_scores or run.status == DELETED:
            continue
        if submission := _find_matching_submission(run, expected_scores[run.id]):
            verified_submissions[run.id] = submission
            continue
        latest = run.submissions[-1]
        if latest.status == FINISHED:
            causes = expected_scores[run.id].list_mismatches(latest.scores)[:3]
        else:
            causes = [f"it is {latest.status}", *fetch_scoring_errors(client, latest.id)[-1:]]
        errors.append(f"Submission {latest.id}, of {run_directory / run.file}: {'; '.join(causes)}.")
    if errors:
        raise InputError("Codabench's new scores differ from the local ones, so no row was removed.", *errors)
    return verified_submissions


def _find_new_submissions(runs: list[CollectedRun], processed_run_ids: set[int]) -> dict[int, Submission]:
    """Return, by run id, the scored submissions that an open phase received during rescoring.

    They were scored on the new data, so they keep their leaderboard rows.
    """
    return {
        run.id: run.submissions[-1]
        for run in runs
        if run.id not in processed_run_ids and run.is_accepted and run.submissions[-1].scores
    }
