"""Tests of `collect`, and of the commands that read its output."""

import pytest

from tests.codabench.remote.conftest import parametrize_server_versions
from tests.codabench.remote.fake_platform import COLLABORATOR, ORGANIZER
from tests.helpers import read_json, run_cli, write_json


@pytest.fixture
def submission_ids(lab):
    """Submit five valid runs of three teams, and return their ids."""
    lab.upload_competition().set_server_time("2027-05-02")
    teams = ["alpha", "alpha", "b_PhaseId7_ü", "gamma", "gamma"]
    return [lab.submit_directly(team, lab.write_run(f"run{index}", index)) for index, team in enumerate(teams)]


def count_downloads(lab):
    return len(lab.server.list_requests("GET storage"))


@pytest.mark.parametrize("version", ["1.25"])
def test_collect_saves_late_failed_and_deleted_runs_that_compare_excludes(lab, submission_ids):
    failed_id = lab.submit_directly("gamma", write_json(lab.directory / "broken.json", [{"nothing": 1}]))
    lab.set_server_time("2027-05-15 23:59:59.5")
    lab.submit_directly("alpha", lab.write_run("just_in_time", 5))
    lab.set_server_time("2027-05-16")
    late_id = lab.submit_directly("alpha", lab.write_run("late", 6))
    assert "Finished, late" in lab.collect(user=COLLABORATOR).stdout
    del lab.platform.submissions[submission_ids[0]]
    lab.collect()
    assert len(list((lab.directory / "Test").glob("*.zip"))) == 8

    ranked, stderr = lab.compare("--phase", "test")
    assert sorted(ranked) == ["just_in_time", "run1", "run2", "run3", "run4"]
    assert ranked["run2"]["team"] == "b_PhaseId7_ü"
    reasons = {int(line.split("/")[-1].split("_")[0]): line for line in stderr.splitlines() if "Excluded" in line}
    assert "2027-05-16 00:00:00 UTC, after the deadline" in reasons.pop(late_id)
    assert "is Failed" in reasons.pop(failed_id)
    assert "is Deleted" in reasons.pop(submission_ids[0])
    assert reasons == {}
    assert "late" in lab.compare("--deadline", "2027-05-16")[0]
    result = run_cli("compare", *(lab.directory / "Test").iterdir(), "--data", lab.data / "test")
    assert result.stderr.count("Excluded") == 3

    lab.get_phase("Test")["end"] = "2027-05-17T00:00:00Z"
    lab.collect()
    assert "late" in lab.compare()[0]


@parametrize_server_versions
def test_collect_groups_rerun_with_original_and_keeps_upload_time(lab, submission_ids):
    lab.collect()
    before = [(run["owner"], run["uploaded"], run["fact_sheet"], run["late"]) for run in lab.read_collected_runs()]
    lab.set_server_time("2027-06-01")
    for submission_id in submission_ids:
        lab.platform.rerun(ORGANIZER, {}, submission_id)
    lab.platform.finish_all()
    lab.run_command("collect", "--phase", "test", "-o", lab.directory / "Fresh")
    for submission_id in submission_ids:
        del lab.platform.submissions[submission_id]
    lab.collect()
    for directory in ("Test", "Fresh"):
        runs = lab.read_collected_runs(directory)
        assert [(run["owner"], run["uploaded"], run["fact_sheet"], run["late"]) for run in runs] == before
        assert {(run["status"], len(run["submissions"])) for run in runs} == {("Finished", 2)}


def test_collect_downloads_only_missing_zips_after_failure(lab, submission_ids):
    path = lab.platform.datasets[lab.platform.submissions[submission_ids[2]]["data"]]["path"]
    lab.server.choose_fault = lambda request: "lost response" if path in request.method_and_path else None
    assert "1 run not saved" in lab.collect(exit_code=2).stderr
    ranked, stderr = lab.compare()
    assert len(ranked) == 4
    assert "Its zip is not in the directory" in stderr

    lab.server.choose_fault, before = lambda request: None, count_downloads(lab)
    lab.collect()
    lab.collect()
    assert count_downloads(lab) == before + 1
    assert len(lab.compare()[0]) == 5


@pytest.mark.parametrize("change", ["deleted", "added"])
def test_collect_lists_each_run_once_when_pages_shift(lab, submission_ids, change):
    run, expected = lab.write_run("another"), list(submission_ids)

    def shift_pages_once(request):
        if "&page=2" in request.url_and_headers and expected == submission_ids:
            if change == "deleted":
                del lab.platform.submissions[expected.pop()]
            else:
                expected.append(lab.submit_directly("alpha", run))

    lab.server.choose_fault = shift_pages_once
    lab.collect()
    assert expected != submission_ids
    assert [submission["id"] for run in lab.read_collected_runs() for submission in run["submissions"]] == expected


def test_collect_skips_submission_without_zip(lab, submission_ids):
    lab.platform.submissions[submission_ids[0]] |= {"data": None, "filename": "Deleted File"}
    lab.collect()
    assert len(lab.read_collected_runs()) == 4


def test_collect_rejects_output_directory_with_other_phase_or_unrelated_collected_json(lab, submission_ids):
    lab.collect()
    options = ["--phase", "Development", "-o", lab.directory / "Test"]
    assert 'contains phase "Test"' in lab.run_command("collect", *options, exit_code=2).stderr
    users_file = write_json(lab.directory / "Test/collected.json", {"my": "notes"})
    assert "collect into a new directory" in lab.collect(exit_code=2).stderr
    assert users_file.read_text() == '{"my": "notes"}'


def test_collect_rejects_participant_token(lab, submission_ids):
    lab.competition["published"] = True
    assert "does not belong to an organiser" in lab.collect(user="alpha", exit_code=2).stderr


@pytest.mark.parametrize(("version", "subtask"), [("1.25", "term-spotting")])
def test_pool_excludes_late_collected_run(lab):
    lab.upload_competition()
    rows = [
        {"snt_id": submission["snt_id"], "run_id": "run"} for submission in read_json(lab.data / "test/sources.json")
    ]
    for date, term in {"2027-05-02": "punctual", "2027-06-01": "tardy"}.items():
        lab.set_server_time(date)
        lab.submit_directly(
            "alpha",
            write_json(
                lab.directory / "run.json", [row | {"term": term, "term_rank_snt": 1, "difficulty": 1} for row in rows]
            ),
        )
    lab.collect()
    run_cli("pool", lab.directory / "Test", "--data", lab.data / "test", "-o", lab.directory / "sheet.csv")
    sheet = (lab.directory / "sheet.csv").read_text()
    assert "punctual" in sheet
    assert "tardy" not in sheet


@pytest.mark.parametrize("has_organizer", [True, False])
def test_compare_excludes_submitted_baselines_from_teams(lab, has_organizer):
    lab.upload_competition().set_server_time("2027-05-02")
    lab.run_command("submit", lab.bundle, "--baselines")
    lab.submit_directly("alpha", lab.write_run("baseline_copy"))
    lab.collect()
    submission_log = read_json(lab.directory / "Test/collected.json")
    assert submission_log.pop("organiser") == ORGANIZER
    if not has_organizer:
        write_json(lab.directory / "Test/collected.json", submission_log)
    ranked, _ = lab.compare("-o", lab.directory / "out")
    assert [run["team"] for run in ranked.values()] == ["alpha"]
    assert [path.name for path in (lab.directory / "out/team-reports").iterdir()] == ["alpha.html"]
