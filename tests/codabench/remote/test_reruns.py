"""Tests of `rescore`."""

import pytest

from simpletext_bench.codabench.remote.expected_scores import ExpectedScores
from tests.codabench.remote.conftest import parametrize_server_versions
from tests.codabench.remote.fake_platform import ORGANIZER, run_scoring_program
from tests.codabench.remote.fake_server import RERUN_ENDPOINTS
from tests.helpers import write_json

RERUN = RERUN_ENDPOINTS["1.39"]


def set_up_unsealed_phase(
    lab, rule="Force_Latest_Multiple", runs=(("alpha", 2), ("alpha", 5), ("alpha", 3), ("beta", 1))
):
    """Submit `runs`, each a team and a variant, then end and unseal the test phase. Return the submissions' ids."""

    def edit_settings(settings):
        settings["leaderboard"]["submission_rule"] = rule
        settings["phases"][1]["max_submissions"] = 100

    lab.upload_competition(edit_settings).set_server_time("2027-05-02")
    files = {variant: lab.write_run(f"run{variant}", variant) for variant in {variant for _, variant in runs}}
    submission_ids = [lab.submit_directly(team, files[variant]) for team, variant in runs]
    lab.set_server_time("2027-05-20")
    lab.unseal_test_phase()
    return submission_ids


def get_submission_rule(lab):
    return lab.competition["leaderboards"][0]["submission_rule"]


def test_rescore_keeps_old_leaderboard_rows_without_replace_rows_and_reruns_each_submission_once(lab):
    submission_ids = set_up_unsealed_phase(lab)
    result, writes = lab.record_writes(lab.rescore)
    assert writes == [RERUN] * 4
    assert "To have 4 rows removed and 0 rows added, run again with --replace-rows" in result.stderr
    assert len(lab.get_leaderboard()) == 8
    assert RERUN not in lab.record_writes(lab.rescore, "--replace-rows")[1]
    assert [scores[0][0] for _, scores in lab.get_leaderboard()] == ["sari"] * 4
    assert set(submission_ids) < set(lab.platform.submissions)
    assert lab.record_writes(lab.rescore, "--replace-rows")[1] == []


@parametrize_server_versions
@pytest.mark.parametrize("rule", ["Force_Last", "Force_Best", "Add"])
def test_rescore_replace_rows_fills_leaderboard_by_submission_rule_in_upload_order(lab, rule):
    submission_ids = set_up_unsealed_phase(lab, rule)
    if rule == "Add":
        lab.platform.submissions[submission_ids[1]]["on_leaderboard"] = True
    lab.rescore("--replace-rows")
    ranked, _ = lab.compare()
    best = max(["run2", "run5", "run3"], key=lambda name: ranked[name]["scores"]["sari"])
    expected = {"Force_Last": ["run1", "run3"], "Force_Best": ["run1", best], "Add": ["run5"]}[rule]
    assert [(name, scores[0]) for name, scores in lab.get_leaderboard()] == [
        (name, ("sari", pytest.approx(ranked[name]["scores"]["sari"], abs=1e-10))) for name in expected
    ]
    assert get_submission_rule(lab) == rule


def test_rescore_requires_own_queue_above_30_reruns(lab):
    submission_ids = set_up_unsealed_phase(lab, runs=[("alpha", 1)] * 31)
    lab.platform.queues.append({"id": 1, "name": "Other", "vhost": "other", "owner": "someone", "organizers": []})
    for queue in (None, *lab.platform.queues):
        lab.competition["queue"] = queue
        result, writes = lab.record_writes(lab.rescore, exit_code=2)
        assert writes == []
        assert all(
            alternative in result.stderr for alternative in ("queue of your own", "Ask Codabench", "results page")
        )
    assert len(lab.read_collected_runs()) == 31
    lab.server.choose_fault = lambda request: "500 before" if request.endpoint == RERUN else None
    lab.competition["queue"]["organizers"] = [{"username": ORGANIZER}]
    assert lab.record_writes(lab.rescore, exit_code=2)[1] == [RERUN]
    lab.competition["queue"] = None
    del lab.platform.submissions[submission_ids[0]]
    assert lab.record_writes(lab.rescore, exit_code=2)[1] == [RERUN]


@pytest.mark.parametrize("fault", ["different score", "failed re-run"])
def test_rescore_keeps_leaderboard_rows_if_rerun_fails_or_differs_from_local_scores(lab, fault):
    submission_ids = set_up_unsealed_phase(lab)

    def score_incorrectly(*zips):
        scores, log = run_scoring_program(*zips)
        return (
            (scores | {"bleu": scores["bleu"] + 1e-9}, log) if fault == "different score" else (None, "Out of memory")
        )

    lab.platform.score_submission = score_incorrectly
    result, writes = lab.record_writes(lab.rescore, "--replace-rows", exit_code=2)
    assert ("bleu is" if fault == "different score" else "it is Failed; Out of memory") in result.stderr
    assert set(writes) == {RERUN}
    assert all(lab.platform.submissions[submission_id]["on_leaderboard"] for submission_id in submission_ids)
    assert len(lab.compare()[0]) == 4


def test_expected_scores_use_wider_tolerance_for_model_scores():
    expected = ExpectedScores({"sari": 1.0, "bertscore": 1.0}, model_score_keys={"bertscore"})
    assert expected.list_mismatches({"sari": 1.0000000001, "bertscore": 1.000009}) == []
    assert len(expected.list_mismatches({"sari": 1.000009, "bertscore": 1.00002})) == 2
    assert expected.list_mismatches({"sari": 1.0}) == ["bertscore is missing on Codabench and 1.0 locally"]


def test_rescore_waits_for_pending_reruns(lab):
    set_up_unsealed_phase(lab)
    lab.platform.is_worker_running = False
    assert "with the status Submitted" in lab.rescore("--timeout", 0, exit_code=2).stderr
    assert lab.record_writes(lab.rescore, "--timeout", 0, exit_code=2)[1] == []
    lab.platform.is_worker_running = True
    assert lab.record_writes(lab.rescore)[1] == []


def test_rescore_replace_rows_restores_leaderboard_submission_rule_after_request_failure(lab):
    set_up_unsealed_phase(lab)
    lab.server.choose_fault = lambda request: "500 before" if request.method_and_path.startswith("DELETE") else None
    lab.rescore("--replace-rows", exit_code=2)
    assert get_submission_rule(lab) == "Force_Latest_Multiple"
    lab.server.choose_fault = lambda request: "lost request" if len(lab.get_leaderboard()) == 4 else None
    assert "may still be Add_And_Delete_Multiple" in lab.rescore("--replace-rows", exit_code=2).stderr
    lab.server.choose_fault = lambda request: None
    lab.rescore("--replace-rows")
    assert get_submission_rule(lab) == "Force_Latest_Multiple"


def test_rescore_replace_rows_adds_concurrent_submission_to_leaderboard(lab):
    set_up_unsealed_phase(lab)
    run, submission_ids = lab.write_run("meanwhile", split="dev"), []
    lab.get_phase("Development")["end"] = None

    def submit_once(request):
        if request.method_and_path.startswith("DELETE") and not submission_ids:
            submission_ids.append(lab.submit_directly("gamma", run, "Development"))

    lab.server.choose_fault = submit_once
    lab.rescore("--replace-rows")
    assert [name for name, _ in lab.get_leaderboard("Development")] == ["meanwhile"]


def test_rescore_rejects_sealed_phase_and_undeployed_bundle(lab):
    lab.upload_competition()
    assert "is sealed" in lab.rescore(exit_code=2).stderr
    lab.correct_reference("dev")
    lab.build_bundle()
    assert "Run `update --apply` first" in lab.rescore(phase="Development", exit_code=2).stderr


def test_rescore_reruns_failed_runs_only_if_requested_and_now_valid(lab):
    lab.upload_competition().set_server_time("2027-02-01")
    lab.platform.score_submission = lambda *zips: (None, "A bug in the bundle")
    lab.submit_directly("alpha", lab.write_run("good", split="dev"), "Development")
    lab.submit_directly("alpha", write_json(lab.directory / "broken.json", [{}]), "Development")
    lab.platform.score_submission = run_scoring_program
    assert lab.record_writes(lab.rescore, phase="Development")[1] == []
    result, writes = lab.record_writes(lab.rescore, "--failed", phase="Development")
    assert writes == [RERUN]
    assert "broken.zip" in result.stderr
    assert list(lab.compare(phase="Development", split="dev")[0]) == ["good"]


def test_rescore_rejects_reruns_that_exhaust_submission_quota(lab):
    lab.upload_competition(lambda settings: settings["phases"][0].update(max_submissions=2)).set_server_time(
        "2027-02-01"
    )
    lab.submit_directly("alpha", lab.write_run("one", split="dev"), "Development")
    lab.correct_reference("dev")
    lab.build_bundle()
    lab.update("--apply")
    result, writes = lab.record_writes(lab.rescore, phase="Development", exit_code=2)
    assert "Raise its max_submissions to 3" in result.stderr
    assert writes == []
