"""Tests of the rule for blank predictions, `blank_outputs` in collection.yaml."""

import pytest

import simpletext_bench as stb
from simpletext_bench.codabench.bundle.subtask import load_subtask_collection
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.datasets.storage import serialize_collection
from simpletext_bench.filesystem import write_files
from simpletext_bench.importers.wikipedia import ASSET, TURKCORPUS
from tests.helpers import PROJECT_ROOT, build_rows, edit_yaml, read_json, run_cli

SOURCES = ["The analgesic attenuated the pain.", "Adverse events were infrequent.", "Certainty was low."]
REFERENCES = ["The drug eased the pain.", "Side effects were rare.", "We are unsure."]
OUTPUTS = ["The drug reduced the pain.", "", "..."]
AS_IS_SARI = stb.score_lines(OUTPUTS, SOURCES, [REFERENCES], metrics="sari").scores["sari"]
UNCHANGED_SARI = stb.score_lines([OUTPUTS[0], *SOURCES[1:]], SOURCES, [REFERENCES], metrics="sari").scores["sari"]


def import_lines(tmp_path, *options):
    for name, texts in [("sources.txt", SOURCES), ("references.txt", REFERENCES)]:
        (tmp_path / name).write_text("\n".join(texts), encoding="utf-8")
    inputs = ["--sources", tmp_path / "sources.txt", "--references", tmp_path / "references.txt"]
    run_cli("import", "lines", *inputs, "-o", tmp_path / "test", *options)
    return tmp_path / "test"


def remove_blank_rule(directory):
    edit_yaml(directory / "collection.yaml", lambda config: config.pop("blank_outputs"))


def test_collection_imported_from_line_files_scores_blank_outputs_as_empty_text(tmp_path):
    result = stb.score(OUTPUTS, import_lines(tmp_path))
    assert result.scores["sari"] == result.published["sari"] == AS_IS_SARI != UNCHANGED_SARI
    assert result.scores["coverage"] == pytest.approx(1 / 3)
    assert "|blank:as-is|" in result.signature
    assert result.warnings == ['Scored 2 blank passages without substituting the source: "2", "3".']


def test_collection_imported_from_line_files_scores_missing_rows_as_source_text(tmp_path):
    result = stb.score(build_rows("snt_id simplified_snt", ("1", OUTPUTS[0])), import_lines(tmp_path))
    assert result.scores["sari"] == UNCHANGED_SARI


def test_with_competition_rules_scores_blank_outputs_as_source_text(tmp_path):
    result = stb.score(OUTPUTS, stb.load_collection(import_lines(tmp_path)).with_competition_rules())
    assert result.scores["sari"] == UNCHANGED_SARI
    assert "|absent:unchanged|" in result.signature


def test_subtask_collection_and_its_kit_copy_score_blank_outputs_as_source_text(tmp_path):
    credit = f"https://github.com/{ASSET.repository}"
    settings = read_settings(PROJECT_ROOT / "competition.yaml").get_subtask("passage-simplification")
    collection, _ = load_subtask_collection(settings, import_lines(tmp_path, "--credit", credit), with_references=True)
    write_files(tmp_path / "kit", serialize_collection(collection))
    for loaded_collection in collection, stb.load_collection(tmp_path / "kit"):
        assert stb.score(OUTPUTS, loaded_collection).scores["sari"] == UNCHANGED_SARI


def test_forced_import_keeps_blank_outputs_setting_of_collection_yaml(tmp_path):
    directory = import_lines(tmp_path)
    edit_yaml(directory / "collection.yaml", lambda config: config.update(blank_outputs="unchanged"))
    assert stb.score(OUTPUTS, import_lines(tmp_path, "--title", "New", "--force")).scores["sari"] == UNCHANGED_SARI


def test_forced_import_adds_blank_outputs_as_is_if_collection_yaml_lacks_it(tmp_path):
    remove_blank_rule(import_lines(tmp_path))
    assert stb.score(OUTPUTS, tmp_path / "test").scores["sari"] == UNCHANGED_SARI
    assert stb.score(OUTPUTS, import_lines(tmp_path, "--force")).scores["sari"] == AS_IS_SARI


@pytest.mark.parametrize("data_set", [ASSET, TURKCORPUS], ids=lambda data_set: data_set.name)
def test_blank_outputs_defaults_to_as_is_for_asset_or_turkcorpus_credit_except_in_kit(tmp_path, data_set):
    directory = import_lines(tmp_path, "--credit", f"{data_set.credit} https://github.com/{data_set.repository}")
    remove_blank_rule(directory)
    assert stb.score(OUTPUTS, directory).scores["sari"] == AS_IS_SARI
    edit_yaml(directory / "collection.yaml", lambda config: config.update(metrics=["sari", "bleu"]))
    assert stb.score(OUTPUTS, directory).scores["sari"] == UNCHANGED_SARI


def test_blank_outputs_setting_applies_to_document_level_collection():
    collection = stb.load_collection(
        task="simplification",
        sources=build_rows("pair_id complex", *zip("abc", SOURCES, strict=True)),
        references=build_rows("pair_id simple_auto", *zip("abc", REFERENCES, strict=True)),
    )
    assert stb.score(OUTPUTS, collection).scores["sari"] == UNCHANGED_SARI
    result = stb.score(OUTPUTS, collection.with_config(blank_outputs="as-is"))
    assert result.scores["sari"] == AS_IS_SARI
    assert "|blank:as-is|" in result.signature


@pytest.mark.parametrize("test_set", ["turkcorpus", "asset"])
def test_public_test_sets_match_easse(shared, tmp_path, test_set):
    command = ["import", test_set, "--from", shared / "data" / test_set, "-o", tmp_path]
    run_cli(*command)
    directory = tmp_path / "passage-simplification/test"
    scorer = stb.Scorer(directory, "sari,bleu")
    case = read_json(shared / "expected/simplification/scores.json")["lines"][test_set]
    for path, expected in case["outputs"].items():
        scores = scorer.score(shared / "data" / path).scores
        assert (scores["sari"], scores["bleu"]) == pytest.approx((expected["sari"], expected["bleu"]))

    outputs = (shared / "data/turkcorpus/outputs/ACCESS").read_text(encoding="utf-8").splitlines()
    outputs[::10] = [""] * len(outputs[::10])
    references = [shared / "data" / name for name in case["references"]]
    expected_sari = stb.score_lines(outputs, shared / "data" / case["sources"], references, metrics="sari").scores[
        "sari"
    ]
    assert scorer.score(outputs).scores["sari"] == expected_sari

    remove_blank_rule(directory)
    run_cli(*command)  # succeeds without --force, because nothing changes
    assert stb.Scorer(directory, "sari").score(outputs).scores["sari"] == expected_sari
