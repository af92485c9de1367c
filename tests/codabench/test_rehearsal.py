import json
import shutil
import sys
import zipfile

import pytest
import yaml

from simpletext_bench import baseline, score
from simpletext_bench.codabench import programs
from simpletext_bench.codabench.rehearsal import rehearse_submission
from tests.codabench.conftest import REFERENCE_MARKER, build_bundle
from tests.helpers import DEMO_DATA, PROJECT_ROOT, read_json, run_cli, write_json, write_zip

DEV = DEMO_DATA / "simplification/dev"
RUN = baseline("copy", DEV)
TEST_RUN = baseline("copy", DEMO_DATA / "simplification/test")


def rehearse_files(bundle, directory, files, phase=None):
    return rehearse_submission(bundle, write_zip(directory / "submission.zip", files), phase, sys.executable)


def join_all_output(rehearsal):
    logs = [program.stdout + program.stderr for program in rehearsal.program_results]
    return "".join([*logs, *(content.decode() for content in rehearsal.files.values())])


def write_minimal_bundle(directory, ingestion="", scoring="", limit=600):
    """Write a bundle whose programs run the `ingestion` and `scoring` code, and whose data parts are nested zips."""
    parts = ["ingestion_program", "scoring_program", "input_data", "reference_data"]
    task = {"index": 0} | {part: f"{part}/" if "program" in part else "data.zip" for part in parts}
    manifest = {"tasks": [task], "phases": [{"name": "Only", "tasks": [0], "execution_time_limit": limit}]}
    files = {"competition.yaml": manifest, "data.zip": write_zip(directory / "data.zip", {"data": ""}).read_bytes()}
    for part, script in [("ingestion_program", ingestion), ("scoring_program", scoring)]:
        files[f"{part}/metadata.yaml"] = "command: python3 /app/program/main.py /app/output"
        files[f"{part}/main.py"] = f"import os, sys, pathlib\nout = pathlib.Path(sys.argv[1])\n{script}"
    return write_zip(directory / "tiny.zip", files)


def test_rehearsal_writes_local_scores_under_leaderboard_keys(bundle, tmp_path):
    run = write_zip(tmp_path / "run.zip", {"out/mine.json": RUN})
    result = run_cli("rehearse", bundle, run, "-o", tmp_path)
    with zipfile.ZipFile(bundle) as archive:
        columns = yaml.safe_load(archive.read("competition.yaml"))["leaderboards"][0]["columns"]
    assert read_json(tmp_path / "scores.json") == score(run, DEV).scores
    assert list(read_json(tmp_path / "scores.json")) == [column["key"] for column in columns]
    assert "Sentence level" in (tmp_path / "detailed_results.html").read_text(encoding="utf-8")
    assert "s of 600 s" in result.stdout


@pytest.mark.full
def test_invalid_run_fails_ingestion_and_scoring_and_removes_old_scores_json(bundle, tmp_path):
    write_json(tmp_path / "scores.json", {"sari": 41.5})  # from an earlier rehearsal
    run = write_json(tmp_path / "run.json", [RUN[0] | {"prediction": 5}])
    result = run_cli("rehearse", bundle, run, "-o", tmp_path, exit_code=1)
    expected = "run.json, row 1: `prediction` must be a string or null, got 5."
    assert result.stderr.count(expected) == 2
    assert expected in (tmp_path / "detailed_results.html").read_text(encoding="utf-8")
    assert not (tmp_path / "scores.json").exists()


@pytest.mark.full
def test_sealed_phase_writes_only_coverage(bundle, tmp_path):
    rehearsal = rehearse_files(bundle, tmp_path, {"run.json": TEST_RUN[1:]}, "Test")
    assert json.loads(rehearsal.files["scores.json"]) == {"coverage": pytest.approx(1 - 1 / len(TEST_RUN))}
    assert "sari" not in join_all_output(rehearsal).lower()


def test_uploaded_references_phase_outputs_scores_but_no_references_or_analyses(live_bundle, marked_data, tmp_path):
    rehearsal = rehearse_files(live_bundle, tmp_path, {"run.json": TEST_RUN}, "test")
    assert json.loads(rehearsal.files["scores.json"]) == score(TEST_RUN, marked_data / "simplification/test").scores
    assert not [
        word
        for word in (REFERENCE_MARKER, "published", ">count<", "\ncount", "Sentence level")
        if word in join_all_output(rehearsal)
    ]


@pytest.mark.full
def test_uploaded_phase_withholds_scores_of_single_row_run(live_bundle, tmp_path):
    rehearsal = rehearse_files(live_bundle, tmp_path, {"run.json": TEST_RUN[:1]}, "Test")
    assert all("withholds this run's scores" in program.stderr for program in rehearsal.program_results)
    assert {value for key, value in json.loads(rehearsal.files["scores.json"]).items() if key != "coverage"} == {-1}


@pytest.mark.full
def test_scoring_ignores_scores_json_and_other_output_files_in_submission(bundle, tmp_path):
    forged_files = {
        "scores.json": {"sari": 100},
        "submission/verdict.json": {"valid": True},
        "detailed_results.html": "<b>",
    }
    rehearsal = rehearse_files(bundle, tmp_path, {"run.json": RUN, **forged_files})
    assert json.loads(rehearsal.files["scores.json"]) == score(RUN, DEV).scores
    assert rehearse_files(bundle, tmp_path, forged_files).failure


@pytest.mark.full
def test_submission_with_metadata_file_is_rejected(bundle, tmp_path):
    rehearsal = rehearse_files(bundle, tmp_path, {"run.json": RUN, "metadata": "description: mine"})
    assert rehearsal.failure
    assert "a file named metadata at its root" in rehearsal.program_results[1].stderr


@pytest.fixture
def scoring_input(live_bundle, tmp_path):
    with zipfile.ZipFile(live_bundle) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("reference_data/")])
    shutil.copytree(tmp_path / "reference_data/phase_2", tmp_path / "input/ref")
    write_json(tmp_path / "input/res/run.json", TEST_RUN)
    return tmp_path / "input"


@pytest.mark.parametrize(("submitted_exit_code", "status"), [(None, 0), (0, 1)])
def test_scoring_works_without_ingestion_and_rejects_submitted_code(
    scoring_input, tmp_path, submitted_exit_code, status
):
    write_json(scoring_input / "res/metadata", {"exitCode": submitted_exit_code, "ingestionExitCode": 1})
    assert programs.score(scoring_input, tmp_path / "output") == status
    assert (tmp_path / "output/scores.json").exists() == (status == 0)


def test_scoring_error_does_not_quote_references(scoring_input, tmp_path, capsys):
    write_json(scoring_input / "ref/references.json", {"DEMO019": {"simple_auto": {"text": REFERENCE_MARKER}}})
    assert programs.score(scoring_input, tmp_path / "output") == 2
    all_output = "".join(capsys.readouterr()) + (tmp_path / "output/detailed_results.html").read_text(encoding="utf-8")
    assert "tell the organisers" in all_output
    assert REFERENCE_MARKER not in all_output


def test_rehearsal_does_not_import_installed_package(tmp_path):
    script = "import simpletext_bench\n(out / 'scores.json').write_text('{\"a\": 1}')"
    rehearsal = rehearse_files(write_minimal_bundle(tmp_path, scoring=script), tmp_path, {"run.json": RUN})
    assert rehearsal.failure
    assert "does not contain its own copy" in rehearsal.program_results[1].stderr


def test_worker_merges_directories_and_ignores_ingestion_exit_status(tmp_path):
    listing_code = "print(sorted(str(p.relative_to(out.parent)) for p in out.parent.rglob('*') if p.is_file()))\n"
    ingestion = listing_code + "(out / 'made').touch(); sys.exit(3)"
    scoring = listing_code + "(out / 'scores.json').write_text('{\"a\": 1}')"
    rehearsal = rehearse_files(write_minimal_bundle(tmp_path, ingestion, scoring), tmp_path, {"run": ""})
    program = ["program/main.py", "program/metadata.yaml"]
    assert rehearsal.failure is None
    assert [yaml.safe_load(program.stdout) for program in rehearsal.program_results] == [
        ["ingested_program/run", "input_data/data", "output/run", *program],
        ["input/ref/data", "input/res/made", "input/res/metadata", "input/res/run", *program],
    ]


@pytest.mark.parametrize(
    ("scripts", "failure"),
    [
        ({"scoring": "(out / 'scores.json').write_text('{\"a\": 1}'); sys.exit(1)"}, "exited with status 1"),
        ({"scoring": "(out / 'scores.json').write_text('{\"a\": NaN}')"}, "finite numbers"),
        ({}, "wrote no scores.json"),
        ({"ingestion": "(out / 'metadata').touch()"}, "output has a file named metadata"),
        ({"ingestion": "import time; time.sleep(60)", "limit": 1}, "exceeded the time limit of 1 s"),
    ],
)
def test_rehearsal_reports_scoring_program_behaviour_that_fails_on_codabench(tmp_path, scripts, failure):
    rehearsal = rehearse_files(write_minimal_bundle(tmp_path, **scripts), tmp_path, {"run": ""})
    assert failure in rehearsal.failure
    assert rehearsal.files == {}


def test_rehearsal_fails_if_older_and_newer_codabench_workers_give_different_scores(tmp_path):
    ingestion = "(out / 'run').write_text('1')"
    scoring = "(out / 'scores.json').write_text('{\"a\": %s}' % (out.parent / 'input/res/run').read_text())"
    minimal_bundle = write_minimal_bundle(tmp_path, ingestion, scoring)
    assert (
        'On the newer worker, the scores are {"a": 2}' in rehearse_files(minimal_bundle, tmp_path, {"run": "2"}).failure
    )
    assert (
        "On the newer worker, the scoring program wrote no"
        in rehearse_files(minimal_bundle, tmp_path, {"run": "x"}).failure
    )


def test_rehearsal_runs_slow_scoring_program_once_if_workers_give_it_same_input(tmp_path, monkeypatch):
    monkeypatch.setattr("simpletext_bench.codabench.rehearsal._MAX_REPEATED_SCORING_SECONDS", 0)
    scoring = f"open({str(tmp_path / 'calls')!r}, 'a').write('x'); (out / 'scores.json').write_text('{{\"a\": 1}}')"
    minimal_bundle = write_minimal_bundle(
        tmp_path, "(out / 'run').unlink(missing_ok=True); (out / 'made').touch()", scoring
    )
    rehearse_files(minimal_bundle, tmp_path, {"run": ""})
    assert (tmp_path / "calls").read_text() == "x"
    rehearse_files(minimal_bundle, tmp_path, {"made": ""})
    assert (tmp_path / "calls").read_text() == "xxx"


def test_rehearse_overwrites_previous_report_written_by_third_party_scoring_program(tmp_path):
    scoring = "(out / 'scores.json').write_text('{\"a\": 1}'); (out / 'detailed_results.html').write_text('Theirs')"
    arguments = ["rehearse", write_minimal_bundle(tmp_path, scoring=scoring), write_json(tmp_path / "run.json", RUN)]
    for _ in range(2):
        run_cli(*arguments, "-o", tmp_path)
    assert (tmp_path / "detailed_results.html").read_text().startswith("Theirs")


def test_rehearse_rejects_invalid_arguments(bundle, tmp_path):
    run = write_json(tmp_path / "run.json", RUN)
    assert "one of Development, Test" in run_cli("rehearse", bundle, run, "--phase", "Final", exit_code=2).stderr
    assert (
        "--python must be the name or path of a working Python"
        in run_cli("rehearse", bundle, run, "--python", tmp_path / "none", exit_code=2).stderr
    )
    wrapped = write_zip(tmp_path / "wrapped.zip", {"nested/competition.yaml": ""})
    assert "no competition.yaml at its top" in run_cli("rehearse", wrapped, run, exit_code=1).stderr


def test_run_of_2025_size_is_scored_within_time_limit(cochrane, tmp_path):
    """The training split, with 11,510 sentences, is larger than the track's 9,160."""
    for split, name in [("train", "dev"), ("test", "test")]:
        shutil.copytree(cochrane / "simplification" / split, tmp_path / "data/simplification" / name)
    bundle = build_bundle(tmp_path, "--settings", PROJECT_ROOT / "competition.yaml", "--data", tmp_path / "data")
    rehearsal = rehearse_files(
        bundle, tmp_path, {"run.json": baseline("first-half", cochrane / "simplification/train")}
    )
    assert (rehearsal.failure, rehearsal.time_limit_seconds) == (None, 600)
