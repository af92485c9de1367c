"""Tests of `submit` with a combined competition, a fact sheet and --baselines."""

import json
import zipfile

import pandas as pd
import pytest

from tests.codabench.remote.lab import SUBTASKS
from tests.helpers import read_json, read_zip_recursively, write_zip


@pytest.fixture
def combined_bundle(lab):
    """Upload and publish a combined competition, and return the directory of its extracted bundle."""
    lab.bundle, lab.build_options = lab.bundle.with_stem("combined"), ["--combined"]
    lab.upload_competition(lambda settings: settings.update(subtasks=SUBTASKS)).competition["published"] = True
    with zipfile.ZipFile(lab.bundle) as archive:
        archive.extractall(lab.directory / "unzipped")
    return lab.directory / "unzipped"


def test_submit_validates_every_run_of_combined_zip(lab, combined_bundle):
    lab.set_server_time("2027-02-01")
    sample, data = (
        combined_bundle / "starting_kit/sample_submission.zip",
        combined_bundle / "starting_kit/sentences/data/dev",
    )
    runs = read_zip_recursively(sample.read_bytes())
    assert (
        "Valid for documents, sentences, spanish"
        in lab.run_command("submit", sample, "--data", data, user="alpha").stderr
    )
    single_run = write_zip(lab.directory / "alone.zip", {"spanish.json": runs["spanish.json"]})
    assert "Valid for spanish\n" in lab.run_command("submit", single_run, "--data", data, user="alpha").stderr

    broken = write_zip(lab.directory / "broken.zip", runs | {"spanish.json": "[{}]"})
    misspelt = write_zip(
        lab.directory / "misspelt.zip", {"sentences.json": runs["sentences.json"], "spansh.json": "[]"}
    )
    for run, directory, reason in [
        (broken, data, "spanish: "),
        (misspelt, data, "spansh.json"),
        (sample, combined_bundle / "public_data/phase_2/sentences", "documents: "),  # The runs are for the other phase.
    ]:
        result, writes = lab.record_writes(
            lab.run_command, "submit", run, "--data", directory, user="alpha", exit_code=1
        )
        assert reason in result.stderr
        assert writes == []


def test_submit_baselines_uploads_each_once_and_rescore_verifies_them(lab, combined_bundle):
    lab.set_server_time("2027-02-01")
    assert "baseline_1" in lab.run_command("submit", lab.bundle, "--baselines").stdout
    first_submission = next(iter(lab.platform.submissions.values()))
    assert set(read_zip_recursively(lab.platform.read_dataset(first_submission["data"]))) == {
        f"{name}.json" for name in SUBTASKS
    }
    assert lab.record_writes(lab.run_command, "submit", lab.bundle, "--baselines")[1] == []
    assert lab.record_writes(lab.rescore, "--replace-rows", phase="Development")[1] == []
    assert len(lab.read_collected_runs("Development")) == len(lab.get_leaderboard("Development")) > 1


def test_submit_baselines_does_not_open_phase_of_published_competition(lab):
    lab.upload_competition().competition["published"] = True
    result, writes = lab.record_writes(lab.run_command, "submit", lab.bundle, "--baselines", exit_code=2)
    assert "not open" in result.stderr
    assert "PATCH phases/#/" not in writes


def test_submit_validates_fact_sheet_answers_before_upload(lab):
    lab.upload_competition().set_server_time("2027-02-01")
    question = {"title": "", "is_required": "false"}
    lab.competition["fact_sheet"] |= {
        "kind": question | {"type": "select", "selection": ["manual", "automatic"]},
        "extra": question | {"type": "checkbox", "selection": [True, False]},
    }
    run = lab.write_run("mine", split="dev")
    result, writes = lab.record_writes(
        lab.run_command, "submit", run, "--answer", "kind=auto", "--answer", "extra=maybe", exit_code=2
    )
    assert writes == []
    assert '"manual", "automatic"' in result.stderr
    assert '--answer extra must be yes or no, got "maybe"' in result.stderr
    lab.run_command("submit", run, "--answer", "kind=manual", "--answer", "extra=Yes")
    (submission,) = lab.platform.submissions.values()
    assert submission["fact_sheet_answers"] == {"run_id": "mine", "kind": "manual", "extra": True}


def test_submit_converts_zip_with_only_run_of_selected_subtask(lab, combined_bundle):
    lab.set_server_time("2027-02-01")
    rows = read_json(lab.write_run("mine", split="dev"))
    renamed_rows = [{"output" if key == "prediction" else key: value for key, value in row.items()} for row in rows]
    run = write_zip(lab.directory / "run.zip", {"sentences.json": renamed_rows})
    options = ["--data", combined_bundle / "starting_kit/sentences/data/dev", "--column", "prediction=output"]
    lab.run_command("submit", run, *options, user="alpha")
    (submission,) = lab.platform.submissions.values()
    uploaded_files = read_zip_recursively(lab.platform.read_dataset(submission["data"]))
    uploaded_rows = json.loads(uploaded_files["sentences.json"])
    assert [row["prediction"] for row in uploaded_rows] == [row["prediction"] for row in rows]


@pytest.mark.parametrize("stems", [["documents"], ["sentences", "documents"]])
def test_submit_does_not_convert_run_of_other_subtask(lab, combined_bundle, stems):
    lab.set_server_time("2027-02-01")
    runs = read_zip_recursively((combined_bundle / "starting_kit/sample_submission.zip").read_bytes())
    files = {f"{stem}.parquet": pd.DataFrame(json.loads(runs[f"{stem}.json"])).to_parquet() for stem in stems}
    run, data = write_zip(lab.directory / "run.zip", files), combined_bundle / "starting_kit/sentences/data/dev"
    result, writes = lab.record_writes(lab.run_command, "submit", run, "--data", data, user="alpha", exit_code=1)
    assert 'converted only if its one run is for "sentences"' in result.stderr
    assert writes == []


@pytest.mark.parametrize("options", [["--answer", "extra"], ["--answer", "extra=yes", "--answer", "extra=no"]])
def test_submit_rejects_answer_option_without_value_or_repeated_for_one_key(lab, options):
    lab.upload_competition().set_server_time("2027-02-01")
    lab.competition["fact_sheet"]["extra"] = {"title": "", "is_required": "false", "type": "checkbox", "selection": []}
    run = lab.write_run("mine", split="dev")
    result, writes = lab.record_writes(lab.run_command, "submit", run, *options, exit_code=2)
    assert "Invalid value for '--answer'" in result.stderr
    assert writes == []
