"""`simpletext results --offline` on collected runs."""

import csv
import html
import re
import shutil

import pytest
import yaml

from simpletext_bench import baseline, load_collection
from simpletext_bench.api.lab_output import MANIFEST_FILE, write_lab_results
from simpletext_bench.api.lab_results import compute_lab_results
from simpletext_bench.codabench.config import load_project
from simpletext_bench.codabench.lab import CompetitionRecord, CompetitionRegistry
from simpletext_bench.codabench.submission_log import CollectedRun, Submission, SubmissionLog
from simpletext_bench.formats.writers import serialize_json
from tests.annotation.sheets import read_sheet, save_as_csv
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.helpers import DEMO_DATA, edit_yaml, run_cli, write_zip

TASK = "passage-simplification"
TIME, END = "2025-05-02T00:00:00+00:00", "2025-05-15T23:59:59+00:00"


class CollectedLab:
    """An organiser's directory after `collect`. Competition 1 is the subtask `first`, and 2 is `second`."""

    def __init__(self, directory):
        self.directory, self.settings, self.output = directory, directory / "competition.yaml", directory / "out"
        shutil.copytree(DEMO_DATA / TASK / "test", directory / "data" / TASK / "test")
        add_reference_marker(directory / "data" / TASK / "test")
        self.rows = baseline("copy", load_collection(directory / "data" / TASK / "test"))
        phase = {"name": "Test", "split": "test", "references": "sealed", "start": "2025-05-01", "end": "2025-05-15"}
        subtasks = {name: {"task": TASK, "title": f"Task {index}"} for index, name in enumerate(["first", "second"], 1)}
        settings = {"title": "Lab", "image": "logo.png", "terms": "terms.md", "data": "data", "phases": [phase]}
        settings |= {"pages": [{"title": "Overview", "file": "overview.md"}], "subtasks": subtasks}
        self.settings.write_text(yaml.safe_dump(settings | {"fact_sheet": {"team": {"title": "Team"}}}))
        self.record_competitions(first=1, second=2)
        self.runs = {1: [], 2: []}

    def record_competitions(self, **ids):
        records = {name: CompetitionRecord("http://127.0.0.1", competition_id) for name, competition_id in ids.items()}
        CompetitionRegistry(self.directory, records, {}, {}).save()

    def add_run(self, competition_id, account, name, length=60, status="Finished", stem="run", **fact_sheet):
        submission = Submission(100 + sum(map(len, self.runs.values())), TIME, status, {}, on_leaderboard=True)
        file_name = f"{submission.id}_{account}_PhaseId1_run.zip"
        rows = [row | {"run_id": name, "simplified_snt": row["simplified_snt"][:length]} for row in self.rows]
        path = self.directory / f"submissions/{competition_id}-test" / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_zip(path, {f"{stem}.json": serialize_json(rows)})
        run = CollectedRun(account, TIME, status, False, fact_sheet, file_name, file_name, [submission])
        self.runs[competition_id].append(run)

    def save_logs(self, end=END):
        for competition_id, runs in self.runs.items():
            log = SubmissionLog("url", "Test", 1, end, runs, "organiser")
            log.save(self.directory / f"submissions/{competition_id}-test")

    def set_rules(self, **rules):
        edit_yaml(self.settings, lambda settings: settings.update(results=rules))

    def run_results(self, exit_code=0):
        return run_cli("results", "--offline", "--settings", self.settings, "-o", self.output, exit_code=exit_code)

    def read_files(self):
        paths = filter(lambda path: path.is_file(), self.output.rglob("*"))
        return {path.relative_to(self.output).as_posix(): path.read_text(encoding="utf-8") for path in paths}

    def read_table(self, name):
        return list(csv.DictReader(self.read_files()[name].splitlines()))


@pytest.fixture
def empty_lab(tmp_path):
    return CollectedLab(tmp_path / "lab")


@pytest.fixture
def lab(empty_lab):
    empty_lab.add_run(1, "alpha1", "alpha_long", 90)
    empty_lab.add_run(1, "alpha2", "alpha_short", 30)
    empty_lab.add_run(1, "gamma", "gamma_oracle", 70)
    empty_lab.add_run(2, "alpha2", "alpha_other")
    empty_lab.add_run(2, "delta", "delta_late", 40)
    empty_lab.set_rules(
        teams={"UniAlpha": ["alpha1", "alpha2"]},
        exclude={"gamma_oracle": "Saw the test set"},
        unofficial=["delta_late"],
    )
    empty_lab.save_logs()
    return empty_lab


def test_results_writes_tables_across_subtasks(lab):
    result = lab.run_results()
    assert [line.split() for line in result.stdout.splitlines()[-2:]] == [
        ["first", "Test", "2", "0", "1"],
        ["second", "Test", "1", "1", "0"],
    ]
    assert "provisional" not in result.stderr
    assert [list(row.values()) for row in lab.read_table("combined/counts-by-team.csv")] == [
        ["delta", "", "1", "1"],
        ["UniAlpha", "2", "1", "3"],
        ["Total", "2", "2", "4"],
    ]
    runs = lab.read_table("combined/runs.csv")
    assert sorted((run["run_id"], run["team"], run["status"]) for run in runs) == [
        ("alpha_long", "UniAlpha", "ranked"),
        ("alpha_other", "UniAlpha", "ranked"),
        ("alpha_short", "UniAlpha", "ranked"),
        ("delta_late", "delta", "unofficial"),
        ("gamma_oracle", "gamma", "excluded"),
    ]
    assert ["Saw the test set" in run["reason"] for run in runs if run["reason"]] == [True]
    (best,) = lab.read_table("combined/best-by-team.csv")
    scores = [float(row["sari"]) for row in lab.read_table("first/results.csv") if row["rank"]]
    assert len(set(scores)) == 2
    assert (best["team"], float(best["first_score"]), best["first_rank"]) == ("UniAlpha", max(scores), "1")


def test_team_report_has_own_runs_of_all_subtasks_and_no_other_team(lab):
    lab.run_results()
    files = lab.read_files()
    reports = {row["team"]: files[f"private/{row['report']}"] for row in lab.read_table("private/contacts.csv")}
    assert {team: set(re.findall("alpha|gamma|delta", report.lower())) for team, report in reports.items()} == {
        "UniAlpha": {"alpha"},
        "gamma": {"gamma"},
        "delta": {"delta"},
    }
    assert all(text in reports["UniAlpha"] for text in ("Task 1", "Task 2", "alpha_short", "alpha_other"))
    assert "Saw the test set" in reports["gamma"] and "Task 2" not in reports["gamma"]
    assert "delta_late" in reports["delta"] and "unofficial" in reports["delta"]
    assert "Saw the test set" in html.unescape(files["first/results.md"])
    assert not any(REFERENCE_MARKER in text for text in files.values())


def test_addresses_are_only_in_contacts_and_survive_offline_call(lab):
    lab.add_run(2, "beta", "beta_run", team="typed@planted.example")
    lab.save_logs()
    addresses = {name: f"{name}@planted.example" for name in ("alpha1", "alpha2", "beta", "bystander")}
    write_lab_results(compute_lab_results(load_project(lab.settings)), lab.output, addresses)
    assert 'no address for "delta", "gamma"' in lab.run_results().stderr
    assert [name for name, text in lab.read_files().items() if "planted" in text] == ["private/contacts.csv"]
    assert [(row["team"], row["email"]) for row in lab.read_table("private/contacts.csv")] == [
        ("beta", "beta@planted.example"),
        ("delta", ""),
        ("gamma", ""),
        ("UniAlpha", "alpha1@planted.example"),
        ("UniAlpha", "alpha2@planted.example"),
    ]


def test_results_page_masks_addresses_in_names_and_reasons(lab):
    lab.add_run(1, "ann@planted.example", "ann@planted.example_t1_gpt", 50)
    lab.add_run(1, "bob@planted.example", "bob@planted.example", 40)
    lab.add_run(1, "eve@planted.example", "eve@planted.example_t1_extra", 20)
    lab.add_run(1, "joe@planted.example", "joe_failed", status="Failed")
    lab.set_rules(
        exclude={"bob@planted.example": "Reported by ann@planted.example"}, unofficial=["eve@planted.example_t1_extra"]
    )
    lab.save_logs()
    lab.run_results()
    page = html.unescape(lab.read_files()["first/results.md"]).replace("\\", "")
    assert "planted" not in page
    for text in ("ann@…_t1_gpt", "eve@…_t1_extra", "| bob@… | bob@… |", "Reported by ann@…", "joe@…"):
        assert text in page


def test_unknown_name_is_rejected_before_any_write(lab):
    lab.set_rules(exclude={"gamma_oracel": "Saw the test set"}, unofficial=["delta_late"])
    message = lab.run_results(exit_code=2).stderr
    assert 'Did you mean "gamma_oracle"?' in message and "delta_late" not in message
    assert not lab.output.exists()


def test_failed_subtask_removes_files_across_subtasks(lab):
    lab.run_results()
    complete_files = lab.read_files()
    zip_path = next((lab.directory / "submissions/2-test").glob("*.zip"))
    moved_path = zip_path.rename(lab.directory / "moved.zip")
    assert re.search("second: .* lacks the zip of 1 run", lab.run_results(exit_code=2).stderr)
    removed_names = complete_files.keys() - lab.read_files().keys()
    assert removed_names == {name for name in complete_files if name.startswith(("combined/", "private/team-reports/"))}
    moved_path.rename(zip_path)
    lab.run_results()
    assert lab.read_files() == complete_files


def test_second_call_removes_stale_files_and_preserves_others(lab):
    lab.run_results()
    reports = lab.output / "private/team-reports"
    shutil.copy(reports / "gamma.html", reports / "gamma-sent.html")
    lab.set_rules(teams={"Renamed": ["alpha1", "alpha2"]})
    lab.run_results()
    assert {path.stem for path in reports.iterdir()} == {"renamed", "gamma", "gamma-sent", "delta"}
    (lab.output / "first/results.md").write_text(lab.read_files()["first/results.md"] + "Our own remark.")
    edited_files = lab.read_files()
    lab.set_rules(max_runs=1)
    assert "results.md was changed" in lab.run_results(exit_code=2).stderr
    assert lab.read_files() == edited_files


@pytest.mark.parametrize("name", ["combined/runs.csv", "private", MANIFEST_FILE])
def test_results_never_replaces_user_file(empty_lab, name):
    empty_lab.save_logs()
    (empty_lab.output / name).parent.mkdir(parents=True)
    (empty_lab.output / name).write_text("mine")
    empty_lab.run_results(exit_code=2)
    assert empty_lab.read_files() == {name: "mine"}


def test_output_is_equal_in_another_directory(lab, tmp_path):
    lab.run_results()
    files = lab.read_files()
    shutil.rmtree(lab.output)
    directory = lab.directory.rename(tmp_path / "elsewhere")
    lab.settings, lab.output = directory / "competition.yaml", directory / "out"
    lab.run_results()
    assert lab.read_files() == files


def test_report_file_names_are_portable_and_distinct(empty_lab):
    for index, team in enumerate(["../a/b", "NUL", "清华", "北大", "Uni Alpha"]):
        empty_lab.add_run(1, f"account{index}", f"run{index}", status="Failed", team=team)
    empty_lab.add_run(2, "account4", "run5", status="Failed", team="UNI ALPHA")
    empty_lab.save_logs()
    empty_lab.run_results()
    names = [row["report"] for row in empty_lab.read_table("private/contacts.csv")]
    assert len(set(names)) == len(names) == 5
    assert all(re.fullmatch(r"team-reports/[a-z0-9-]+\+[0-9a-f]+\.html", name) for name in names)
    assert all((empty_lab.output / "private" / name).is_file() for name in names)


def test_open_phase_pending_run_and_empty_subtask_are_no_errors(empty_lab):
    empty_lab.add_run(1, "beta", "beta_run", status="Submitted")
    empty_lab.save_logs(end="2999-01-01T00:00:00+00:00")
    notices = empty_lab.run_results().stderr
    assert "is still open" in notices and "1 run still pending" in notices
    assert "No run is ranked" in empty_lab.read_files()["second/results.md"]
    assert list(empty_lab.read_table("combined/counts-by-team.csv")[-1].values()) == ["Total", "1", "0", "1"]


def test_combined_competition_lists_run_only_in_its_subtask(empty_lab):
    empty_lab.record_competitions(first=1, second=1)
    empty_lab.add_run(1, "beta", "beta_run", stem="first")
    empty_lab.add_run(1, "gamma", "gamma_run", stem="second")
    empty_lab.save_logs()
    empty_lab.run_results()
    assert [(run["subtask"], run["run_id"], run["status"]) for run in empty_lab.read_table("combined/runs.csv")] == [
        ("first", "beta_run", "ranked"),
        ("second", "gamma_run", "ranked"),
    ]
    assert "Excluded" not in empty_lab.read_files()["private/team-reports/beta.html"]


def test_only_best_runs_are_tested_against_each_other(empty_lab, monkeypatch):
    monkeypatch.setattr("simpletext_bench.comparison.ranking.MAX_TESTED_RUN_COUNT", 2)
    for length in (30, 50, 70):
        empty_lab.add_run(1, f"account{length}", f"run{length}", length)
    empty_lab.save_logs()
    empty_lab.run_results()
    ranked_rows = [row for row in empty_lab.read_table("first/results.csv") if row["rank"]]
    assert [row["may_equal_best"] == "" for row in ranked_rows] == [False, False, True]
    assert len(empty_lab.read_table("first/pairs.csv")) == 1
    assert "Only the first 2 runs are tested" in empty_lab.read_files()["first/results.md"]


def test_lab_tables_and_reports_rank_on_judgements(empty_lab, monkeypatch):
    monkeypatch.chdir(empty_lab.directory)
    empty_lab.add_run(1, "beta", "beta_run", 30)
    empty_lab.add_run(1, "gamma", "gamma_run", 60)
    empty_lab.save_logs()
    run_cli("pool", "--subtask", "first", "-o", "pool.csv")
    rows = [
        row | {"meaning": 4 if len(row["output"]) <= 30 else 2} for row in read_sheet(empty_lab.directory / "pool.csv")
    ]
    run_cli("pool", "--subtask", "first", "--merge", save_as_csv(empty_lab.directory / "judge.csv", rows))
    empty_lab.set_rules(primary={"first": "meaning"})
    empty_lab.run_results()
    best_rows = empty_lab.read_table("combined/best-by-team.csv")
    assert [(row["team"], float(row["first_score"]), row["first_rank"]) for row in best_rows] == [
        ("beta", 4, "1"),
        ("gamma", 2, "2"),
    ]
    assert "<b>2.00</b>" in empty_lab.read_files()["private/team-reports/gamma.html"]
