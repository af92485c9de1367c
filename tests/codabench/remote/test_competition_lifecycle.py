"""An end-to-end test from upload to a post-competition phase, in which every endpoint fails once in every command."""

import json
from collections import Counter

import pytest

from tests.codabench.remote.fake_platform import ORGANIZER, PHASE_PART_TYPES, TASK_PART_TYPES, HttpError
from tests.codabench.remote.fake_server import FAULTS
from tests.codabench.remote.lab import SUBTASKS
from tests.helpers import run_cli, write_json

CASES = [(version, fault) for version in ("1.25", "1.31", "1.39") for fault in FAULTS]


@pytest.mark.parametrize(
    ("version", "fault", "subtask"), [(*case, list(SUBTASKS)[index % 3]) for index, case in enumerate(CASES)]
)
def test_competition_lifecycle_recovers_from_injected_faults(lab, version, fault):
    lab.fault = fault
    baselines = upload_with_baselines(lab)
    run_development_phase_with_correction(lab, baselines)
    run_test_phase(lab, version)
    publish_results_page(lab)
    publish_test_scores(lab)
    run_post_competition_phase(lab)

    assert lab.update("--apply").stdout == "No differences.\n"
    submission_counts = Counter(
        submission["fact_sheet_answers"]["run_id"] for submission in lab.platform.submissions.values()
    )
    scored_once = ["broken", "afterwards", *(["late"] if version == "1.25" else [])]
    rescored = ["alpha_dev", "alpha_1", "alpha_2", "beta_1"]
    assert {name: submission_counts.pop(name) for name in scored_once + rescored} == dict.fromkeys(
        scored_once, 1
    ) | dict.fromkeys(rescored, 2)
    assert set(submission_counts) == baselines
    assert max(submission_counts.values()) <= 2
    for phase in lab.competition["phases"]:
        (task,) = [task for task in lab.platform.tasks.values() if task["key"] in phase["tasks"]]
        assert all(lab.platform.read_dataset(task[part_type]) for part_type in TASK_PART_TYPES)
        assert all(
            lab.platform.read_dataset(phase[part_type])
            for part_type in PHASE_PART_TYPES[: 1 if phase["index"] == 0 else 2]
        )
    assert lab.competition["whitelist_emails"] == ["guest@example.org"]


def upload_with_baselines(lab):
    lab.upload_competition()
    start = lab.get_phase("Development")["start"]
    lab.run_command("submit", lab.bundle, "--baselines")
    assert lab.get_phase("Development")["start"] == start
    assert {submission["owner"] for submission in lab.platform.submissions.values()} == {ORGANIZER}
    names = {name for name, _ in lab.get_leaderboard("Development")}
    assert len(names) == len(lab.platform.submissions) > 0
    lab.competition["published"] = True
    return names


def run_development_phase_with_correction(lab, baselines):
    lab.set_server_time("2027-02-01")
    lab.run_command("submit", lab.write_run("alpha_dev", split="dev"), user="alpha")
    before = dict(lab.get_leaderboard("Development"))
    lab.correct_reference("dev")
    lab.build_bundle()
    lab.update("--apply")
    lab.rescore("--replace-rows", phase="Development")
    assert dict(lab.get_leaderboard("Development"))["alpha_dev"] != before["alpha_dev"]
    assert_leaderboard_matches_compare(lab, "Development", "dev", {"alpha_dev"}, baselines)


def run_test_phase(lab, version):
    lab.set_server_time("2027-05-02")
    lab.run_command("submit", lab.write_run("alpha_1", 1), user="alpha")
    lab.run_command("submit", lab.write_run("beta_1", 2), user="beta")
    lab.run_command("submit", write_json(lab.directory / "broken.json", [{"nothing": 1}]), user="gamma", exit_code=1)
    lab.set_phase(1, end="2027-05-17")
    lab.update("--apply")
    lab.set_server_time("2027-05-17 23:00")
    lab.run_command("submit", lab.write_run("alpha_2", 3), user="alpha")

    lab.set_server_time("2027-05-18 00:01")
    late = lab.write_run("late", 4)
    assert "No phase is open" in lab.run_command("submit", late, user="gamma", exit_code=2).stderr
    if version != "1.25":
        with pytest.raises(HttpError):
            lab.submit_directly("gamma", late)
    else:
        lab.submit_directly("gamma", late)


def publish_results_page(lab):
    lab.collect()
    ranked, _ = lab.compare("-o", lab.directory / "results")
    assert set(ranked) == {"alpha_1", "alpha_2", "beta_1"}
    lab.build_bundle(lambda settings: settings["pages"].append({"title": "Results", "file": "results/results.md"}))
    lab.update("--apply")
    (page,) = [page for page in lab.competition["pages"] if page["title"] == "Results"]
    assert "beta" in page["content"]
    assert "gamma" not in page["content"]


def publish_test_scores(lab):
    upload_times = [run["uploaded"] for run in lab.read_collected_runs()]
    lab.set_phase(1, references="uploaded")
    assert "--release-references" in lab.update("--apply", exit_code=2).stderr
    lab.check_requests()  # No request so far may contain a sealed reference.
    lab.unseal_test_phase()
    lab.rescore("--replace-rows")
    assert [run["uploaded"] for run in lab.read_collected_runs()] == upload_times
    assert_leaderboard_matches_compare(lab, "Test", "test", {"alpha_1", "alpha_2", "beta_1"})


def run_post_competition_phase(lab):
    new_phase = {"name": "Afterwards", "split": "test", "references": "uploaded", "start": "2027-06-01"}
    lab.build_bundle(lambda settings: settings["phases"].append(new_phase))
    lab.update("--apply")
    assert [phase["name"] for phase in lab.competition["phases"]] == ["Development", "Test", "Afterwards"]
    lab.set_server_time("2027-06-02")
    lab.run_command("submit", lab.write_run("afterwards", 1), user="gamma")
    lab.collect("Afterwards")
    assert_leaderboard_matches_compare(lab, "Afterwards", "test", {"afterwards"})


def assert_leaderboard_matches_compare(lab, phase, split, names, baselines=()):
    leaderboard = lab.get_leaderboard(phase)
    assert [name for name, _ in leaderboard] == sorted([*names, *baselines])
    ranked, _ = lab.compare(phase=phase, split=split)
    assert ranked.keys() == set(names)  # The organiser's baselines are on the leaderboard, but are not ranked.
    for path in (lab.directory / phase).rglob("*.zip") if baselines else ():
        result = json.loads(run_cli("score", path, "--data", lab.data / split, "--json").stdout)
        ranked.setdefault(result["run_id"], result)
    for name, scores in leaderboard:
        assert scores[0][0] == lab.competition["leaderboards"][0]["columns"][0]["key"] != "coverage"
        assert dict(scores) == pytest.approx({key: ranked[name]["scores"][key] for key, _ in scores}, abs=1e-10, rel=0)
