"""The scoring program's verdict on the floor, and its scores on a column with `lower_is_better`."""

from dataclasses import replace

import pytest

from simpletext_bench import baseline, compare, load_collection
from simpletext_bench.codabench.bundle.builder import build_phase_files
from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
from simpletext_bench.codabench.programs.scoring import score
from simpletext_bench.filesystem import write_files
from simpletext_bench.metrics.edits import EditStatistics
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, write_json

FLOOR_MESSAGES = {True: "shows that this run beats it", False: "does not beat the floor", None: "too few"}


@pytest.mark.parametrize(
    "task", [task for task in TASKS if TASKS[task].prediction_target == "labels"] + ["simplification"]
)
def test_server_and_compare_agree_on_floor(organiser, tmp_path, task):
    phase = {"name": "Test", "split": "test", "references": "uploaded", "start": "2027-05-01"}
    organiser.update_settings(subtasks={task: None}, phases=[phase])
    (competition,) = organiser.plan()
    parts = build_phase_files(competition, competition.settings.phases[0])
    write_files(tmp_path / "input/ref", parts.pop("reference_data"))
    assert not any(b'"opponents"' in content for files in parts.values() for content in files.values())
    collection = load_collection(organiser.data / task / "test")
    runs = {"perfect": collection.references.to_run_rows(), "constant": baseline("constant", collection)}
    beats_floor = {row["run_id"]: row["beats_floor"] for row in compare(runs, collection)}
    assert beats_floor["constant"] is False
    assert beats_floor["perfect"] is not False
    for name, rows in runs.items():
        write_json(tmp_path / "input/res/run.json", rows)
        assert score(tmp_path / "input", tmp_path / name) == 0
        assert FLOOR_MESSAGES[beats_floor[name]] in (tmp_path / name / "detailed_results.html").read_text(
            encoding="utf-8"
        )


@pytest.mark.parametrize("is_combined", [False, True])
def test_build_leaderboard_scores_supports_primary_score_whose_best_value_is_zero(monkeypatch, is_combined):
    monkeypatch.setattr(
        EditStatistics,
        "score_specs",
        [replace(spec, lower_is_better=True, best_value=0) for spec in EditStatistics.score_specs],
    )
    first, second = (
        load_collection(DEMO_DATA / "passage-simplification/dev").with_config(subtask=name, metrics=["edits"])
        for name in "ab"
    )
    phase_config = PhaseConfig(ReferenceVisibility.PUBLIC, dict.fromkeys("ab", "compression"), is_combined)
    scores = dict.fromkeys((spec.key for spec in phase_config.list_leaderboard_scores(first)), 0.25)
    if is_combined:
        assert phase_config.build_leaderboard_scores({first: scores, second: None})["overall"] == 40
    else:
        assert phase_config.build_leaderboard_scores({first: scores}) == scores
