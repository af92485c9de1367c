"""Changes to a live competition's settings, such as unsealing a phase, change only what `update` can replace."""

import json

import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.codabench.validation import validate_bundle
from tests.helpers import DEMO_DATA, edit_yaml, read_json, write_json

TEST_COLLECTION = load_collection(DEMO_DATA / "simplification/test")
RUN = generate_sample_run(TEST_COLLECTION)
POST_COMPETITION_PHASE = {"name": "Post-competition", "split": "test", "references": "uploaded", "start": "2027-06-01"}


@pytest.fixture(autouse=True)
def select_one_subtask(organiser):
    organiser.update_settings(subtasks={"simplification": None})


@pytest.mark.parametrize("combined", [False, True])
@pytest.mark.parametrize("has_references", [False, True])
def test_unsealing_references_preserves_leaderboard_columns_and_libraries(organiser, combined, has_references):
    edit_yaml(organiser.settings, lambda settings: settings["phases"].pop(0))
    references = organiser.data / "simplification/test/references.json"
    reference_content = references.read_bytes()
    if not has_references:
        references.unlink()
    sealed = organiser.build(combined=combined)
    references.write_bytes(reference_content)
    organiser.update_phase(0, references="uploaded")
    unsealed = organiser.build(combined=combined)
    assert sealed.column_keys[0] == ("overall" if combined else "sari")
    assert sealed.columns == unsealed.columns
    assert set(unsealed.compute_server_scores(1, {"simplification.json": RUN})) == set(sealed.column_keys)
    assert "wordfreq" in sealed.libraries
    assert sealed.libraries == unsealed.libraries


def test_leaderboard_has_original_sari_column_if_only_sealed_split_supports_it(organiser):
    for split in ("train", "dev"):
        path = organiser.data / "simplification" / split / "references.json"
        write_json(path, {key: {"simple_auto": row["simple_auto"]} for key, row in read_json(path).items()})
    assert "original_sari" in organiser.build().column_keys


@pytest.mark.parametrize(("settings", "expected"), [({}, [True, True]), ({"min_coverage": 0.9}, [False, True])])
def test_changing_references_from_sealed_to_uploaded_accepts_same_runs(organiser, settings, expected):
    def is_accepted(bundle_files, rows):
        try:
            return bool(bundle_files.compute_server_scores(2, {"run.json": rows}))
        except InvalidRunError:
            return False

    for references in ("sealed", "uploaded"):
        organiser.update_phase(1, references=references, **settings)
        bundle_files = organiser.build()
        assert [is_accepted(bundle_files, rows) for rows in (RUN[: len(RUN) // 2], RUN[1:])] == expected


def test_post_competition_phase_requires_unsealed_test_phase(organiser):
    edit_yaml(organiser.settings, lambda settings: settings["phases"].append(POST_COMPETITION_PHASE))
    with pytest.raises(InputError, match="Once this phase has ended, you may instead set it to `uploaded`"):
        organiser.plan()
    organiser.update_phase(1, references="uploaded")
    bundle_files = organiser.build()
    assert validate_bundle(bundle_files) == []
    assert (
        bundle_files.compute_server_scores(3, {"run.json": RUN})["sari"] == score(RUN, TEST_COLLECTION).scores["sari"]
    )
    assert "starting_kit/data/test/references.json" not in bundle_files
    assert "| Post-competition | 2027-06-01 00:00 UTC | no end |" in bundle_files.get_page("overview")


def test_unselected_columns_are_hidden_and_keep_scores(organiser):
    original_files = organiser.build()
    organiser.update_settings(leaderboard={"columns": ["fkgl", "bleu"]})
    bundle_files = organiser.build()
    assert [column["key"] for column in bundle_files.columns if not column.get("hidden")] == [
        "sari",
        "fkgl",
        "bleu",
        "coverage",
    ]
    assert set(bundle_files.column_keys) == set(original_files.column_keys)
    assert [name for name in bundle_files if bundle_files[name] != original_files[name]] == [
        "competition.yaml",
        "pages/evaluation.md",
    ]
    assert "`copies`" not in bundle_files.get_page("evaluation")


def test_leaderboard_columns_setting_can_show_score_hidden_by_default(organiser):
    task = "lexical-simplification"
    organiser.update_settings(subtasks={task: None})
    (hidden_key, *_) = (spec.key for spec in organiser.plan()[0].subtasks[0].score_specs if not spec.on_leaderboard)
    organiser.update_settings(leaderboard={"columns": {task: [hidden_key]}})
    bundle_files, dev = organiser.build(), load_collection(task=task)
    run = [row | {"substitutes": row["substitutes"][:1]} for row in read_json(DEMO_DATA / task / "dev/references.json")]
    assert bundle_files.column_keys[1] == hidden_key
    assert (
        bundle_files.compute_server_scores(1, {"run.json": run})[hidden_key] == score(run, dev).scores[hidden_key] > 0
    )


def test_manifest_records_new_primary_and_dropped_columns_as_agreed_changes(organiser):
    assert "agreed_changes" not in organiser.build().manifest
    organiser.update_settings(leaderboard={"new_primary": "bleu", "dropped_columns": ["fkgl"]})
    organiser.plan()
    assert ["new_primary" in organiser.notices[0], "still have it" in organiser.notices[1]] == [True, True]
    organiser.update_settings(subtasks={"simplification": {"metrics": ["sari", "bleu"], "primary": "bleu"}})
    bundle_files = organiser.build()
    assert bundle_files.manifest["agreed_changes"] == {"dropped_columns": ["fkgl"], "new_primary": "bleu"}
    assert organiser.notices == validate_bundle(bundle_files) == []


def test_changed_deadline_preserves_data_and_programs(organiser):
    original_files = organiser.build()
    organiser.update_phase(1, end="2027-05-20")
    bundle_files = organiser.build()
    assert [name for name in bundle_files if bundle_files[name] != original_files[name]] == [
        "competition.yaml",
        "pages/overview.md",
    ]
    assert json.loads(bundle_files["reference_data/phase_2/phase.json"])["references"] == "sealed"


def test_time_limit_above_public_queue_limit_gets_notice(organiser):
    organiser.update_phase(1, execution_time_limit=3600)
    organiser.plan()
    assert "after 1,200 s" in organiser.notices[0]
    organiser.update_settings(queue="12345678-1234-1234-1234-123456789abc")
    assert (organiser.plan()[0].settings.phases[1].time_limit_seconds, organiser.notices) == (3600, [])
