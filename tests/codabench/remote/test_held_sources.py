import sys
from datetime import UTC, datetime
from functools import partial

import pytest

from simpletext_bench import load_collection
from simpletext_bench.codabench import rehearsal
from simpletext_bench.codabench.bundle import competition
from simpletext_bench.codabench.programs.scoring import compute_submission_scores
from simpletext_bench.text.matching import normalize_for_matching
from tests.codabench.bundle.test_held_sources import read_all_text
from tests.codabench.remote.conftest import parametrize_server_versions


@pytest.fixture
def held_lab(lab, monkeypatch):
    plan_early = partial(competition.plan_competitions, now=datetime(2027, 2, 1, tzinfo=UTC))
    monkeypatch.setattr(competition, "plan_competitions", plan_early)
    monkeypatch.setattr("tests.codabench.remote.lab._BUNDLE_CACHE", {})  # It has no .held files.
    lab.set_server_time("2027-02-01")
    return lab.upload_competition(lambda settings: settings["phases"][1].update(hold_sources=True))


def has_test_sources(lab):
    """Return whether a data set of any phase or task on the server contains a source of the test split."""
    records = [*lab.competition["phases"], *lab.platform.tasks.values()]
    keys = {value for record in records for value in record.values() if isinstance(value, str)}
    text = read_all_text({key: lab.platform.read_dataset(key) for key in keys & lab.platform.datasets.keys()})
    sources = load_collection(lab.data / "test").source_texts.values()
    return any(normalize_for_matching(source)[:40] in text for source in sources)


def test_upload_sends_no_held_source(held_lab):
    text = read_all_text({key: held_lab.platform.read_dataset(key) for key in held_lab.platform.datasets})
    text += read_all_text({"bundle": held_lab.bundle.read_bytes()})
    sources = load_collection(held_lab.data / "test").source_texts.values()
    assert [source for source in sources if normalize_for_matching(source)[:40] in text] == []


def test_only_baselines_need_held_file(held_lab):
    held_lab.bundle.with_suffix(".held").unlink()
    assert held_lab.record_writes(held_lab.update, "--apply")[1] == []
    arguments = ("submit", held_lab.bundle, "--baselines", "--phase", "Test")
    result, writes = held_lab.record_writes(held_lab.run_command, *arguments, exit_code=2)
    assert "the .held file" in result.stderr
    assert writes == []


@parametrize_server_versions
def test_submit_baselines_scores_held_phase_and_detaches_sources(held_lab):
    assert not has_test_sources(held_lab)
    held_lab.run_command("submit", held_lab.bundle, "--baselines", "--phase", "Test")
    assert {record["status"] for record in held_lab.platform.submissions.values()} == {"Finished"}
    assert not has_test_sources(held_lab)
    assert held_lab.record_writes(held_lab.update, "--apply")[1] == []


def test_submit_baselines_does_not_attach_sources_to_published_competition(held_lab):
    held_lab.competition["published"] = True
    arguments = ("submit", held_lab.bundle, "--baselines", "--phase", "Test")
    result, writes = held_lab.record_writes(held_lab.run_command, *arguments, exit_code=2)
    assert "are held" in result.stderr
    assert writes == []


def test_rehearsal_mounts_complete_data_of_held_phase(held_lab, monkeypatch):
    run, scores = held_lab.write_run("mine"), {}

    def score_mounted_data(older, newer, submission, result):
        scores.update(compute_submission_scores(older.scoring_directory / "input/ref", submission))

    monkeypatch.setattr(rehearsal, "_run_workers", score_mounted_data)
    rehearsal.rehearse_submission(held_lab.bundle, run, "Test", sys.executable)
    assert scores == {"coverage": 1}
