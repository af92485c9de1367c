"""Scores by group on the leaderboard, in every kind of phase."""

import json
import shutil

import pytest

from simpletext_bench import InputError, score
from simpletext_bench.codabench.programs import score as run_scoring_program
from simpletext_bench.datasets.storage import serialize_collection
from simpletext_bench.filesystem import write_files
from tests.grouped_data import create_grouped_collection, create_truncating_run, repeat_values
from tests.helpers import read_json, run_cli, write_json


def configure_subtask(organiser, test_values, references, table="source", dev_values=("A2", "B1"), **settings):
    """Write a grouped subtask with a public and a second phase, and return the second phase's collection."""
    shutil.rmtree(organiser.data)
    for split, values in [("dev", dev_values), ("test", test_values)]:
        collection = create_grouped_collection(values, table, seed=split, group_by=None)
        write_files(organiser.data / "own" / split, serialize_collection(collection))
    subtask = {"task": "passage-simplification", "data": "own", "group_by": "band", **settings}
    organiser.update_settings(subtasks={"own": subtask}, training_splits=[])
    organiser.update_phase(1, references=references)
    return collection


def score_on_server(bundle, run):
    """Return the scores.json and the report of phase 2, and check that `rescore` expects the same scores."""
    inputs = bundle.scratch_directory / f"inputs-{len(run)}"
    shutil.copytree(bundle.extract_part("reference_data/phase_2"), inputs / "ref")
    write_json(inputs / "res/run.json", run)
    assert run_scoring_program(inputs, inputs / "out") == 0
    scores = read_json(inputs / "out/scores.json")
    assert scores == bundle.compute_server_scores(2, {"run.json": run})
    return scores, (inputs / "out/detailed_results.html").read_text(encoding="utf-8")


def test_leaderboard_has_groups_of_every_phase(organiser):
    long_value = "<b>Cognitive | behavioural therapy for adults"
    collection = configure_subtask(organiser, ["a2"] * 20 + [long_value] * 20, "uploaded", primary="a2_sari")
    bundle, run = organiser.build("own"), create_truncating_run(collection)
    scores, _ = score_on_server(bundle, run)
    local_scores = score(run, collection, group_by="band").scores
    assert bundle.column_keys[0] == "a2_sari"
    assert set(bundle.column_keys) - scores.keys() == {"b1_sari", "b1_bleu"}
    assert scores.keys() <= set(bundle.column_keys)
    assert "a2_sari_add" not in scores
    assert scores["a2_sari"] == local_scores["a2_sari"]
    assert local_scores["b_cognitive_behavioural_therapy_for_adults_sari"] in scores.values()
    assert "<b>" not in bundle.get_page("evaluation")
    assert "each value of the field band" in bundle.get_page("evaluation")


def test_compare_with_subtask_ranks_on_its_group(organiser, tmp_path):
    collection = configure_subtask(organiser, repeat_values(A2=4, B1=3), "sealed", primary="b1_sari")
    runs = [create_truncating_run(collection, count, run_id=f"team_task_{count}") for count in (3, 6)]
    paths = [write_json(tmp_path / f"{index}.json", run) for index, run in enumerate(runs)]
    output = run_cli("compare", *paths, "--subtask", "own", "--settings", organiser.settings, "--json").stdout
    expected = sorted((score(run, collection, group_by="band").scores["b1_sari"] for run in runs), reverse=True)
    assert [run["scores"]["b1_sari"] for run in json.loads(output)["runs"]] == expected


@pytest.mark.parametrize(("references", "shown"), [("uploaded", ["large"]), ("sealed", [])])
def test_secret_groups_reach_no_public_file(organiser, references, shown):
    collection = configure_subtask(
        organiser, repeat_values(largeone=25, zebraone=20, yakone=1), references, "reference"
    )
    bundle = organiser.build("own")
    scores, report = score_on_server(bundle, create_truncating_run(collection))
    secret_prefixes = ("reference_data/",) if references == "uploaded" else ()
    public_files = [content for name, content in bundle.items() if not name.startswith(secret_prefixes)]
    public_text = b"".join([*public_files, repr(scores).encode(), report.encode()])
    assert [word for word in ("large", "zebra", "yak") if f"{word}one".encode() in public_text] == shown
    assert any('no scores for band "yakone", "zebraone"' in notice for notice in organiser.notices) == bool(shown)


def test_sealed_split_without_references_may_rank_on_group(organiser):
    configure_subtask(organiser, ["A2"], "sealed", "reference", primary="a2_sari", columns=["sari", "b1_sari_add"])
    (organiser.data / "own/test/references.json").unlink()
    columns = organiser.build("own").columns
    assert [column["key"] for column in columns if not column.get("hidden")] == [
        "a2_sari",
        "sari",
        "b1_sari_add",
        "coverage",
    ]


@pytest.mark.parametrize("primary", ["sari", "a2_sari"])
def test_server_withholds_groups_of_run_that_barely_covers_one(organiser, primary):
    collection = configure_subtask(organiser, repeat_values(A2=25, B1=20), "uploaded", primary=primary)
    scores, report = score_on_server(organiser.build("own"), create_truncating_run(collection, indices=range(26)))
    assert scores["a2_sari"] == scores["b1_sari"] == -1
    assert (scores["sari"] > 0) == (primary == "sari")
    assert "The scores by group are withheld" in report


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"primary": "b1_sari"}, "the primary score b1_sari would reveal items"),
        ({"group_by": "bands"}, 'own, `group_by`: Unknown field "bands"'),
    ],
)
def test_build_rejects_invalid_group_settings(organiser, settings, message):
    configure_subtask(organiser, repeat_values(A2=25, B1=2), "uploaded", **settings)
    with pytest.raises(InputError, match=message):
        organiser.plan("own")
