"""Computes and applies the changes to a phase's leaderboard rows after rescoring."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient
from simpletext_bench.codabench.remote.differences import find_primary_score_key
from simpletext_bench.codabench.remote.live_competition import fetch_competition_as_organizer, patch_competition
from simpletext_bench.codabench.submission_log import CollectedRun, Submission
from simpletext_bench.errors import InputError, format_examples

# The only submission rule under which single rows can be both added and removed.
_EDITABLE_RULE = "Add_And_Delete_Multiple"

logger = logging.getLogger(__name__)


class LeaderboardChanges(NamedTuple):
    """The ids of the submissions to add to the leaderboard, and of those to remove from it."""

    added: list[int]
    removed: list[int]


def compute_leaderboard_changes(
    runs: list[CollectedRun], current_submissions: Mapping[int, Submission], leaderboard: ApiRecord
) -> LeaderboardChanges:
    """Return the changes after which `leaderboard` has only rows from `current_submissions`.

    `current_submissions` maps the id of each eligible run to its submission with up-to-date scores.
    """
    runs_by_owner: defaultdict[str, list[CollectedRun]] = defaultdict(list)
    for run in runs:
        if run.id in current_submissions:
            runs_by_owner[run.owner].append(run)
    expected_ids = {
        current_submissions[run.id].id
        for team_runs in runs_by_owner.values()
        for run in _select_leaderboard_runs(team_runs, current_submissions, leaderboard)
    }
    actual_ids = {submission.id for run in runs for submission in run.submissions if submission.on_leaderboard}
    return LeaderboardChanges(sorted(expected_ids - actual_ids), sorted(actual_ids - expected_ids))


def apply_leaderboard_changes(
    client: CodabenchClient, competition_id: int, changes: LeaderboardChanges, submission_rule: str
) -> None:
    """Apply `changes` under a temporary submission rule, then set `submission_rule`.

    The rule is set even if `changes` is empty, because an interrupted call may have left the temporary one.
    """
    if not any(changes):
        _set_submission_rule(client, competition_id, submission_rule)
        return
    while any(changes):
        previously_scored = _fetch_leaderboard_membership(client, competition_id)
        try:
            _set_submission_rule(client, competition_id, _EDITABLE_RULE)
            # Add before removing, so that after an interruption the old rows still record each team's selection.
            for submission_id in changes.added:
                add_leaderboard_row(client, submission_id)
            for submission_id in changes.removed:
                client.request("DELETE", _get_row_path(submission_id), idempotent=True)
        finally:
            _restore_submission_rule(client, competition_id, submission_rule)
        # The rule applies to the whole competition, so a submission scored meanwhile, in any phase, got no row.
        missed_ids = [
            submission_id
            for submission_id, has_row in _fetch_leaderboard_membership(client, competition_id).items()
            if submission_id not in previously_scored and not has_row
        ]
        changes = LeaderboardChanges(missed_ids if submission_rule == "Force_Latest_Multiple" else [], [])
        if missed_ids and submission_rule in ("Force_Last", "Force_Best"):
            logger.warning(
                "Submissions scored during this rescoring have no leaderboard row yet: %s. Rescore their phase too.",
                format_examples(missed_ids, max_count=20),
            )


def add_leaderboard_row(client: CodabenchClient, submission_id: int) -> None:
    client.request("POST", _get_row_path(submission_id), idempotent=True)


def _get_row_path(submission_id: int) -> str:
    return f"submissions/{submission_id}/submission_leaderboard_connection/"


def _select_leaderboard_runs(
    team_runs: list[CollectedRun], current_submissions: Mapping[int, Submission], leaderboard: ApiRecord
) -> list[CollectedRun]:
    """Apply the submission rule of `leaderboard` to `team_runs`, which are in upload order.

    Codabench itself would apply the rule in the order of the re-runs.
    """
    primary_key = find_primary_score_key(leaderboard)
    columns = sorted(leaderboard["columns"], key=lambda column: column["key"] != primary_key)

    def get_sort_key(run: CollectedRun) -> list[float]:
        scores = current_submissions[run.id].scores
        return [
            scores[column["key"]] * (1 if column["sorting"] == "asc" else -1)
            for column in columns
            if column["key"] in scores
        ]

    match leaderboard["submission_rule"]:
        case "Force_Latest_Multiple":
            return team_runs
        case "Force_Last":
            return team_runs[-1:]
        case "Force_Best":
            return [min(team_runs, key=get_sort_key)]
        case _:  # The team selects its rows.
            return [run for run in team_runs if any(submission.on_leaderboard for submission in run.submissions)]


def _fetch_leaderboard_membership(client: CodabenchClient, competition_id: int) -> dict[int, bool]:
    """Map the id of each scored submission to whether it has a leaderboard row."""
    records = client.get_list(f"submissions/?phase__competition={competition_id}")
    return {record["id"]: record["on_leaderboard"] for record in records if record["scores"]}


def _set_submission_rule(client: CodabenchClient, competition_id: int, submission_rule: str) -> None:
    competition = fetch_competition_as_organizer(client, competition_id)
    leaderboard = competition["leaderboards"][0]
    if leaderboard["submission_rule"] != submission_rule:
        changes = {"leaderboards": [leaderboard | {"submission_rule": submission_rule}]}
        patch_competition(client, competition, changes, idempotent=True)


def _restore_submission_rule(client: CodabenchClient, competition_id: int, submission_rule: str) -> None:
    try:
        _set_submission_rule(client, competition_id, submission_rule)
    except InputError as error:
        raise InputError(
            *error.reasons,
            f"The leaderboard's submission rule may still be {_EDITABLE_RULE}, under which new runs get no row. "
            f"Run the same command again to restore {submission_rule}.",
        ) from None
