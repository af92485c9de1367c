"""Tests of the commands that act on every recorded subtask."""

import json

import pytest
from click.testing import CliRunner

from simpletext_bench import cli
from simpletext_bench.codabench.remote.client import TOKEN_VARIABLE
from tests.codabench.remote.fake_platform import COLLABORATOR, ORGANIZER
from tests.codabench.remote.fake_server import FAULTS, get_user_token
from tests.codabench.remote.lab import SUBTASKS, invoke_remote_command, mock_libraries
from tests.helpers import edit_yaml, read_json


@pytest.fixture
def run_command(lab, monkeypatch):
    """Return a function that runs a command in the directory of `lab`."""
    monkeypatch.chdir(lab.directory)
    monkeypatch.delenv("CODABENCH_URL", raising=False)

    def run_command(*arguments, exit_code=0):
        result = invoke_remote_command(lab.server, *arguments)
        assert result.exit_code == exit_code, result.output
        return result

    with mock_libraries():
        yield run_command


def set_subtasks(lab, *names):
    edit_yaml(lab.settings, lambda settings: settings.update(subtasks={name: dict(SUBTASKS[name]) for name in names}))


def edit_test_phase(lab, **values):
    edit_yaml(lab.settings, lambda settings: settings["phases"][1].update(values))


def read_ids(lab):
    records = read_json(lab.directory / "competitions.json")["subtasks"]
    return {name: record["competition_id"] for name, record in records.items()}


def get_live_test_phase(lab, name):
    return lab.platform.competitions[read_ids(lab)[name]]["phases"][1]


def test_upload_creates_only_missing_competitions_and_requires_new_to_replace_one(lab, run_command):
    set_subtasks(lab, "sentences", "spanish")
    run_command("upload", "--subtask", "spanish")
    run_command("upload")
    ids = read_ids(lab)
    assert sorted(ids.values()) == list(lab.platform.competitions)
    assert "add --new" in run_command("upload", exit_code=2).stderr
    assert "one competition at a time" in run_command("upload", "--new", exit_code=2).stderr
    run_command("upload", "--new", "--subtask", "spanish")
    assert read_ids(lab) == ids | {"spanish": max(lab.platform.competitions)}
    assert len(lab.platform.competitions) == 3


@pytest.mark.parametrize("subtask", ["spanish"])
@pytest.mark.parametrize("fault", FAULTS)
def test_upload_creates_one_competition_if_completion_request_fails(lab, run_command, fault):
    lab.server.choose_fault = lambda request: fault if "completed" in request.endpoint else None
    assert "Run `upload` again" in run_command("upload", exit_code=2).stderr
    lab.server.choose_fault = lambda request: None
    run_command("upload")
    assert list(read_ids(lab).values()) == list(lab.platform.competitions)


@pytest.mark.parametrize("subtask", ["spanish"])
def test_token_goes_only_to_recorded_server_that_its_owner_chose(lab, run_command):
    def collect_runs(user, *options):
        return CliRunner(env={TOKEN_VARIABLE: get_user_token(user)}).invoke(cli.simpletext, ["collect", *options])

    run_command("upload")
    request_count = len(lab.server.requests)
    assert "recorded with another token" in collect_runs(COLLABORATOR).stderr
    assert "No request was sent" in collect_runs(ORGANIZER, "--server", f"{lab.server.url}/other").stderr
    assert len(lab.server.requests) == request_count
    assert collect_runs(ORGANIZER).exit_code == 0
    assert collect_runs(COLLABORATOR, "--server", f"{lab.server.url}/api/").exit_code == 0
    assert (lab.directory / f"submissions/{read_ids(lab)['spanish']}-test/collected.json").exists()


def test_link_finds_combined_competition_by_title_or_id(lab, run_command):
    set_subtasks(lab, "sentences", "spanish")
    run_command("upload", "--combined")
    ids = read_ids(lab)
    assert len(set(ids.values())) == 1
    for options in ([], ["--competition", ids["spanish"]]):
        (lab.directory / "competitions.json").unlink()
        run_command("link", *options)
        assert read_ids(lab) == ids
    assert "No differences" in run_command("update", "--subtask", "spanish").stdout


@pytest.mark.parametrize("subtask", ["spanish"])
def test_status_and_publish_compare_with_settings_and_not_with_dist(lab, run_command):
    lab.upload_competition().set_server_time("2027-05-02")
    lab.submit_directly("alpha", lab.write_run("first"))
    edit_test_phase(lab, max_submissions=7)
    result, writes = lab.record_writes(run_command, "status", "--json")
    status = json.loads(result.stdout)["subtasks"]["spanish"]
    assert writes == []
    assert (status["published"], status["current_phase"]) == (False, "Test")
    assert [phase["submissions"] for phase in status["phases"]] == [{}, {"Finished": 1}]
    assert 'Phase "Test", max_submissions_per_person: 10 -> 7' in status["differences"]
    assert "differs from the settings" in run_command("publish", "--demo", exit_code=2).stderr
    run_command("update", "--apply")
    assert "has demo data" in run_command("publish", exit_code=2).stderr
    assert not lab.competition["published"]
    for _ in range(2):
        run_command("publish", "--demo")
        assert lab.competition["published"]
    assert lab.competition["whitelist_emails"] == ["guest@example.org"]


def test_update_continues_after_failure_and_then_applies_only_remaining_changes(lab, run_command):
    set_subtasks(lab, "sentences", "spanish")
    run_command("upload")
    edit_test_phase(lab, max_submissions=7)
    failing_request = f"PATCH competitions/{read_ids(lab)['sentences']}/"
    lab.server.choose_fault = lambda request: "500 before" if request.method_and_path == failing_request else None
    assert "sentences: PATCH" in run_command("update", "--apply", exit_code=2).stderr
    assert get_live_test_phase(lab, "spanish")["max_submissions_per_person"] == 7
    lab.server.choose_fault = lambda request: None
    assert lab.record_writes(run_command, "update", "--apply")[1] == ["PATCH competitions/#/"]
    assert get_live_test_phase(lab, "sentences")["max_submissions_per_person"] == 7


def test_update_rejects_release_while_subtask_with_same_references_is_open_or_unreadable(lab, run_command):
    set_subtasks(lab, "sentences", "documents")
    run_command("upload")
    lab.set_server_time("2027-05-20")
    edit_test_phase(lab, references="uploaded")
    lab.build_bundle()
    ids, options = read_ids(lab), ["--apply", "--release-references"]
    get_live_test_phase(lab, "documents")["end"] = "2027-05-30T00:00:00Z"
    for selection in ([], ["--subtask", "sentences"], [lab.bundle, "--competition", ids["sentences"]]):
        result, writes = lab.record_writes(run_command, "update", *selection, *options, exit_code=2)
        assert 'subtask documents, phase "Test", which has not ended' in result.stderr
        assert writes == []
    get_live_test_phase(lab, "documents")["end"] = "2027-05-15T23:59:59Z"
    failing_request = f"GET competitions/{ids['documents']}/"
    lab.server.choose_fault = lambda request: "500 before" if request.method_and_path == failing_request else None
    assert "could not be read" in run_command("update", *options, exit_code=2).stderr
    lab.check_requests()
    lab.server.choose_fault, lab.may_release_references = lambda request: None, True
    assert run_command("update", *options).stdout.count("sealed -> uploaded") == 2


def test_update_adds_held_sources_once_due_in_every_subtask_that_shares_them(lab, run_command):
    set_subtasks(lab, "sentences", "documents")
    edit_test_phase(lab, hold_sources=True)
    run_command("upload")
    assert "Held sources are due at 2027-05-01 00:00:00 UTC" in run_command("status", "--subtask", "documents").stdout
    lab.set_server_time("2027-05-02")
    get_live_test_phase(lab, "documents")["start"] = "2027-05-10T00:00:00Z"
    result, writes = lab.record_writes(run_command, "update", "--subtask", "sentences", "--apply", exit_code=2)
    assert "secret data of subtask documents" in result.stderr
    assert writes == []
    get_live_test_phase(lab, "documents")["start"] = "2027-05-01T00:00:00Z"
    assert run_command("update", "--apply").stdout.count("the held sources become public") == 2
    assert "Held sources" not in run_command("status", "--subtask", "documents").stdout


def test_later_phase_on_held_split_does_not_block_release_in_other_subtask(lab, run_command):
    set_subtasks(lab, "sentences", "documents")
    edit_test_phase(lab, hold_sources=True)
    later_phase = {"name": "Later", "split": "test", "start": "2027-06-01"}
    edit_yaml(lab.settings, lambda settings: settings.update(phases=[*settings["phases"][:2], later_phase]))
    run_command("upload")
    lab.set_server_time("2027-05-02")
    assert run_command("update", "--apply").stdout.count("the held sources become public") == 4


@pytest.mark.parametrize("changes", [{"hold_sources": False}, {"start": "2027-04-10"}])
def test_subtasks_that_share_held_sources_release_them_early_if_confirmed(lab, run_command, changes):
    set_subtasks(lab, "sentences", "documents")
    edit_yaml(lab.settings, lambda settings: settings["phases"][0].update(end="2027-04-01"))
    edit_test_phase(lab, hold_sources=True)
    run_command("upload")
    lab.set_server_time("2027-04-15")
    edit_test_phase(lab, **changes)
    result, writes = lab.record_writes(run_command, "update", "--apply", exit_code=2)
    assert "add --release-references" in result.stderr
    assert writes == []
    assert run_command("update", "--apply", "--release-references").stdout.count("held sources become public") == 2


@pytest.mark.parametrize("subtask", ["spanish"])
@pytest.mark.parametrize("version", ["1.25"])  # It accepts late runs.
def test_rescore_applies_exclusions_and_accepted_late_runs(lab, run_command):
    run_command("upload")
    lab.competition_id = read_ids(lab)["spanish"]
    for date, name in [("05-02", "valid"), ("05-03", "oracle"), ("05-17", "excused"), ("05-18", "late")]:
        lab.set_server_time(f"2027-{date}")
        lab.submit_directly(name, lab.write_run(name))
    rules = {"exclude": {"oracle": "Used the references"}, "accept_late": ["excused"]}
    edit_yaml(lab.settings, lambda settings: settings.update(results=rules))
    edit_test_phase(lab, references="uploaded")
    lab.may_release_references = True
    run_command("update", "--apply", "--release-references")
    assert "Used the references" in run_command("rescore", "--replace-rows").stderr
    assert [run_id for run_id, _ in lab.get_leaderboard()] == ["excused", "valid"]
