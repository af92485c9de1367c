"""`pool` selects the same submissions as `compare`."""

import json

import pytest

from simpletext_bench import load_collection
from simpletext_bench.api.annotation import write_pool_sheets
from simpletext_bench.baselines.runner import generate_trivial_runs
from simpletext_bench.codabench.config import load_project
from simpletext_bench.codabench.lab import (
    CompetitionRecord,
    CompetitionRegistry,
    get_official_phase,
    get_submissions_directory,
)
from simpletext_bench.errors import InputError
from tests.annotation.sheets import read_sheet, save_as_csv
from tests.codabench.test_eligibility import DATA, TASK, create_run, run_compare, write_collected
from tests.helpers import run_cli, write_json


def get_word_counts(sheet):
    """`create_run(n)` writes outputs of n words, so the counts identify the pooled runs."""
    return {len(row["output"].split()) for row in read_sheet(sheet)}


def test_organiser_baselines_are_not_pooled(tmp_path, caplog):
    collection, sheet = load_collection(DATA), tmp_path / "pool.csv"
    uploads = [
        ("host", f"baseline_{name}", {"run.json": rows}) for name, rows in generate_trivial_runs(collection).items()
    ]
    runs = write_collected(tmp_path / "runs", [*uploads, ("ana", "run", {"run.json": create_run(3)})], organiser="host")
    (written_sheet,) = write_pool_sheets([runs], collection, sheet)
    assert get_word_counts(sheet) == {3}
    assert written_sheet.row_count == len(collection.source_texts)
    assert caplog.text.count("baseline that the organiser submitted") == len(uploads)
    with pytest.raises(InputError, match="may contain judgements"):
        write_pool_sheets([runs], collection, sheet)


@pytest.mark.parametrize(("options", "expected"), [([], {3}), (["--deadline", "2027-06-30"], {3, 4})])
def test_pool_and_compare_exclude_late_and_failed_runs(project, monkeypatch, options, expected):
    monkeypatch.chdir(project)
    submissions = {3: "2027-05-10,Finished", 4: "2027-06-10,Finished", 5: "2027-05-10,Failed"}
    for word_count in submissions:
        write_json(project / f"runs/{word_count}.json", create_run(word_count))
    lines = [f"{word_count}.json,{cells}" for word_count, cells in submissions.items()]
    (project / "list.csv").write_text("\n".join(["file_name,created_when,status", *lines]))
    arguments = ["runs", "--subtask", TASK, "--submissions", "list.csv", *options]
    run_cli("pool", *arguments, "-o", "pool.csv")
    assert get_word_counts(project / "pool.csv") == expected
    assert run_compare(*arguments)[0] == {f"team_task_{word_count}" for word_count in expected}


def test_judging_by_subtask_needs_no_paths_and_follows_result_rules(project, monkeypatch):
    monkeypatch.chdir(project)
    assert "no collected runs" in run_cli("pool", "--subtask", TASK, "-o", "pool.csv", exit_code=2).stderr
    with (project / "competition.yaml").open("a") as file:
        file.write(f"\nresults:\n  exclude: {{team_task_5: Cheated}}\n  primary: {{{TASK}: meaning}}\n")
    settings, *_ = load_project(None, None)
    CompetitionRegistry(project, {TASK: CompetitionRecord("http://127.0.0.1", 7)}, {}, {}).save()
    runs = get_submissions_directory(settings, 7, get_official_phase(settings, settings.get_subtask(TASK)).name)
    for word_count in (3, 4, 5):
        write_json(runs / f"{word_count}.json", create_run(word_count))

    run_cli("pool", "--subtask", TASK, "-o", "pool.csv")
    assert get_word_counts(project / "pool.csv") == {3, 4}
    rows = [row | {"meaning": 7 - len(row["output"].split())} for row in read_sheet(project / "pool.csv")]
    for judge in ("ana", "ben"):
        run_cli("pool", "--subtask", TASK, "--merge", save_as_csv(project / f"{judge}.csv", rows), "--judge", judge)

    assert json.loads(run_cli("agreement", "--subtask", TASK, "--json").stdout)["alpha"]["meaning"] == 1
    comparison = json.loads(run_cli("compare", runs, "--subtask", TASK, "--json").stdout)
    assert [run["scores"]["meaning"] for run in comparison["runs"]] == [4, 3]
