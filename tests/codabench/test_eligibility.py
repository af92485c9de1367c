"""Tests of which runs are eligible, through `compare` as a command and in Python."""

import json
import shutil

import pytest

import simpletext_bench as stb
from simpletext_bench.baselines.runner import generate_trivial_runs
from tests.helpers import DEMO_DATA, PROJECT_ROOT, edit_yaml, run_cli, write_json, write_zip

TASK = "passage-simplification"
DATA = DEMO_DATA / TASK / "test"


def create_run(word_count, run_id=None):
    return [
        {
            "snt_id": row["snt_id"],
            "simplified_snt": " ".join(row["source_snt"].split()[:word_count]),
            "run_id": run_id or f"team_task_{word_count}",
        }
        for row in stb.load_collection(DATA).sources
    ]


def run_compare(*arguments, status=0):
    """Return the ranked run ids, and the reasons for the excluded files."""
    result = json.loads(run_cli("compare", *arguments, "--json", exit_code=status).stdout)
    return {run["run_id"] for run in result["runs"]}, [run["reason"] for run in result["rejected"]]


def write_collected(directory, uploads, score_key="coverage", **log_fields):
    """Write a directory as `collect` does. Each upload is an owner, a file name and the zip's members."""
    directory.mkdir()
    runs = []
    for index, (owner, name, members) in enumerate(uploads):
        file = write_zip(directory / f"{index}_{owner}_PhaseId2_{name}.zip", members).name
        created = "2027-05-10T10:00:00+00:00"
        submission = {"id": index, "created": created, "status": "Finished", "scores": {score_key: 1}}
        run = {"owner": owner, "uploaded": created, "status": "Finished", "late": False, "fact_sheet": {}}
        runs.append(run | {"file": file, "stored_as": file, "submissions": [submission | {"on_leaderboard": True}]})
    defaults = {"format": 1, "competition": "", "phase": "Test", "phase_id": 2, "end": None}
    write_json(directory / "collected.json", defaults | {"runs": runs} | log_fields)
    return directory


@pytest.fixture
def subtasks(project, monkeypatch):
    monkeypatch.chdir(project)
    subtask_settings = {"first": {"task": TASK}, "second": {"task": TASK}}
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(subtasks=subtask_settings))
    return project


def test_compare_takes_default_deadline_from_phase_of_subtask(project, monkeypatch):
    monkeypatch.chdir(project)
    shutil.copy(PROJECT_ROOT / "tests/cases/late-run-ranked/list.csv", project)
    run_cli("baseline", "first-ids", "--data", "reference_data/retrieval/test", "-o", "runs/b.json")
    arguments = ["runs", "--subtask", "retrieval", "--submissions", "list.csv"]
    ranked, (reason,) = run_compare(*arguments, status=1)
    assert not ranked
    assert "2027-06-30 10:00:00 UTC, after the deadline of 2027-05-15 23:59:59 UTC" in reason
    assert run_compare(*arguments, "--deadline", "2027-06-30")[0]


@pytest.mark.parametrize(
    ("phase", "created", "is_ranked"),
    [
        ("Test", "2027-05-15T23:59:59.9Z", True),
        ("Test", "2027-05-16T00:00:00Z", False),
        ("", "2027-07-01T00:00:00Z", False),
        ("Later", "2027-07-01T00:00:00Z", True),
    ],
)
def test_deadline_follows_phase_of_submission(subtasks, phase, created, is_ranked):
    later_phase = {"name": "Later", "split": "test", "references": "uploaded", "start": "2027-06-01"}
    edit_yaml(subtasks / "competition.yaml", lambda settings: settings["phases"].append(later_phase))
    write_json(subtasks / "runs/a.json", create_run(5))
    (subtasks / "list.csv").write_text(f"file_name,created_when,phase\na.json,{created},{phase}\n")
    ranked, _ = run_compare("runs", "--subtask", "first", "--submissions", "list.csv", status=int(not is_ranked))
    assert bool(ranked) == is_ranked


def test_phase_option_selects_split_of_subtask(subtasks):
    run_cli("baseline", "copy", "--data", f"reference_data/{TASK}/dev", "-o", "runs/a.json")
    (subtasks / "list.csv").write_text("file_name,created_when,phase\na.json,2027-02-01,Development\n")
    assert run_compare("runs", "--subtask", "first", "--submissions", "list.csv", "--phase", "development")[0]


def test_compare_excludes_run_whose_bulk_download_file_name_is_dated_after_deadline(subtasks):
    (subtasks / "runs").mkdir()
    for day in (15, 16):
        write_zip(subtasks / f"runs/{day}_ana_PhaseId2_2027-05-{day}_30-00_run.zip", {"run.json": create_run(day)})
    ranked, (reason,) = run_compare("runs", "--subtask", "first")
    assert ranked == {"team_task_15"}
    assert "on 2027-05-16, after the deadline" in reason


def test_compare_excludes_zip_whose_run_files_are_named_after_other_subtasks(subtasks):
    (subtasks / "runs").mkdir()
    write_zip(subtasks / "runs/a.zip", {"first.json": create_run(3), "README.md": "Notes"})
    write_zip(subtasks / "runs/b.zip", {"runs/First.json": create_run(4), "runs/second.json": create_run(5)})
    write_zip(subtasks / "runs/c.zip", {"run.json": create_run(6)})
    ranked, (reason,) = run_compare("runs", "--subtask", "second")
    assert ranked == {"team_task_5", "team_task_6"}
    assert 'for "first", but no file named after "second"' in reason
    assert run_compare("runs", "--subtask", "first") == ({"team_task_3", "team_task_4", "team_task_6"}, [])


@pytest.mark.parametrize(("score_key", "status"), [("coverage", 0), ("second_coverage", 1)])
def test_compare_accepts_any_run_file_name_unless_competition_is_combined(subtasks, score_key, status):
    write_collected(subtasks / "runs", [("ana", "run", {"first.json": create_run(3)})], score_key)
    assert len(run_compare("runs", "--subtask", "second", status=status)[1]) == status


def test_python_compare_excludes_run_file_named_after_other_task_with_same_fields(tmp_path):
    collection = stb.load_collection(task="abbreviations")
    rows = collection.references.to_run_rows()
    runs = {name: write_zip(tmp_path / f"{name}.zip", {f"{name}.json": rows}) for name in ("definitions", "other")}
    with pytest.warns(UserWarning, match='no file named after "abbreviations"'):
        assert [row["run_id"] for row in stb.compare(runs, collection)] == ["other"]


def test_python_compare_applies_submissions_and_deadline(tmp_path):
    paths = [write_json(tmp_path / f"{day}.json", create_run(day)) for day in (10, 20)]
    (tmp_path / "list.csv").write_text("file_name,created_when\n10.json,2027-05-10\n20.json,2027-05-20\n")
    with pytest.warns(UserWarning, match="after the deadline"):
        (row,) = stb.compare(paths, DATA, submissions=tmp_path / "list.csv", deadline="2027-05-15")
    assert row["run_id"] == "team_task_10"


@pytest.mark.parametrize("source", ["log", "log without organiser", "bulk download"])
def test_compare_excludes_trivial_baselines_only_if_organiser_submitted_them(tmp_path, source):
    baselines = generate_trivial_runs(stb.load_collection(DATA))
    uploads = [("host", f"baseline_{name}", {"run.json": rows}) for name, rows in baselines.items()]
    uploads += [
        ("host", "system", {"run.json": create_run(3)}),
        ("ana", "baseline_copy", {"run.json": create_run(4, "baseline_copy")}),
        ("ben", "baseline_copy", {"run.json": [row | {"run_id": "ben_task_copy"} for row in baselines["copy"]]}),
    ]
    directory = write_collected(tmp_path / "runs", uploads, **({"organiser": "host"} if source == "log" else {}))
    if source == "bulk download":
        (directory / "collected.json").unlink()
    ranked, reasons = run_compare(directory, "--data", DATA, "-o", tmp_path / "out")
    assert ranked == {"team_task_3", "baseline_copy", "ben_task_copy"}
    assert reasons == ["It is a trivial baseline that the organiser submitted."] * len(baselines)
    counts = (tmp_path / "out/details/counts-by-team.csv").read_text().splitlines()
    assert counts[1:] == ["ana,1,1", "ben,1,1", "host,1,1", "Total,3,3"]


def test_local_file_named_like_baseline_is_ranked(tmp_path):
    path = write_zip(tmp_path / "baseline_copy.zip", {"run.json": stb.baseline("copy", DATA, run_id="baseline_copy")})
    assert run_compare(path, "--data", DATA) == ({"baseline_copy"}, [])
