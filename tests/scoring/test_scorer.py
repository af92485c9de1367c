import json

import pandas as pd
import pytest

from simpletext_bench import InputError, InvalidRunError, Scorer, baseline, load_collection, score, score_lines
from simpletext_bench.metrics.bleu import Bleu
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, build_rows, copy_project, edit_yaml, read_json, run_cli, write_json

DEV = DEMO_DATA / "passage-simplification/dev"
RUN = baseline("first-half", DEV)


def test_scorer_computes_only_requested_metrics(monkeypatch):
    default_result = score(RUN, DEV)
    monkeypatch.setattr(Bleu, "compute_statistics", None)
    result = Scorer(DEV, metrics=["fkgl", "sari"]).score(RUN)
    assert list(result.scores) == ["fkgl", "sari", "sari_add", "sari_keep", "sari_delete", "coverage"]
    assert result.scores.items() <= default_result.scores.items()
    assert "bleu" not in result.signature


def test_default_keyword_expands_to_task_metrics():
    result = Scorer(DEV, metrics="default, rouge_l,sari").score(RUN)
    assert result.scores.keys() - score(RUN, DEV).scores.keys() == {"rouge_l"}


def test_metrics_argument_overrides_collection_metrics(tmp_path):
    directory = copy_project(tmp_path) / "reference_data/passage-simplification/dev"
    edit_yaml(directory / "collection.yaml", lambda settings: settings.update(metrics=["bleu"]))
    assert list(score(RUN, directory).scores) == ["bleu", "coverage"]
    assert Scorer(directory).primary.key == "bleu"
    assert list(Scorer(directory, metrics=["rouge_l"]).score(RUN).scores) == ["rouge_l", "coverage"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--metrics", "sarri"], "did you mean sari"),
        (["--metrics", "terms"], 'passage-simplification has no metric "terms". Expected one of'),
        (["--option", "compression.order=3"], "Use its metric, edits"),
        (["--metrics", ","], "The list of metrics is empty"),
        (["--option", "bleu"], "expected METRIC.KEY=VALUE"),
        (["--option", "order=3"], "must have the form METRIC.KEY,"),
        (["--option", "edits.order=3"], 'edits: unknown option "order". It has no options'),
        (["--items", "items.txt"], "must end in .csv"),
    ],
)
def test_score_command_rejects_invalid_options(tmp_path, options, reason):
    run = write_json(tmp_path / "run.json", RUN)
    assert reason in run_cli("score", run, "--data", DEV, *options, exit_code=2).stderr


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_result_items_have_id_fields_and_all_scores(task):
    scorer = Scorer(DEMO_DATA / task.name / "dev")
    result = scorer.score(scorer.collection.references.to_run_rows())
    assert list(result.items[0])[: len(task.id_fields)] == list(task.id_fields)
    overall_scores, _ = scorer.groups.grouping.split_scores(result.scores)
    expected_keys = {*task.id_fields, *overall_scores} - {"coverage", "pearson", "spearman", "r2"}
    if task.default_group_by:
        expected_keys.add("group")
    assert all(item.keys() == expected_keys for item in result.items)
    json.dumps(result.items, allow_nan=False)


def test_item_score_equals_corpus_score_of_single_item():
    collection = load_collection(DEV)
    for item in score(RUN, collection).items:
        snt_id = item.pop("snt_id")
        tables = [collection.sources, collection.records["reference"].to_rows(), RUN]
        sources, references, run = ([row for row in table if row["snt_id"] == snt_id] for table in tables)
        single_item_result = score(
            run, load_collection(task=collection.task.name, sources=sources, references=references)
        )
        assert item | {"coverage": 1} == pytest.approx(single_item_result.scores, abs=1e-9)


def test_item_has_none_for_sari_or_original_sari_if_it_lacks_that_reference():
    collection = load_collection(
        task="simplification",
        sources=build_rows("pair_id complex", ("A", "Pain was attenuated."), ("B", "Sleep was ameliorated.")),
        references={"A": {"simple_auto": "Pain fell."}, "B": {"simple_original": "Sleep got better."}},
    )
    first, second = score(baseline("copy", collection), collection).items
    assert (first["pair_id"], first["original_sari"], second["pair_id"], second["sari"]) == ("A", None, "B", None)
    assert first["sari"] > 0


@pytest.mark.parametrize(
    ("name", "read"), [("i.csv", pd.read_csv), ("i.xlsx", pd.read_excel), ("i.json", pd.read_json)]
)
def test_items_option_writes_and_overwrites_its_file(tmp_path, name, read):
    run = write_json(tmp_path / "run.json", RUN)
    for _ in range(2):
        run_cli("score", run, "--data", DEV, "--items", tmp_path / name)
    expected = score(RUN, DEV).to_pandas()
    actual = read(tmp_path / name)
    assert list(actual) == list(expected)
    list_columns = ["flags", "references"]  # test_item_details.py checks their cells
    pd.testing.assert_frame_equal(
        actual.drop(columns=list_columns), expected.drop(columns=list_columns), check_dtype=False
    )


def test_items_option_does_not_overwrite_run(tmp_path):
    run, other = write_json(tmp_path / "run.json", RUN), write_json(tmp_path / "other.json", RUN)
    run_cli("score", run, "--data", DEV, "--items", other, exit_code=2)
    assert read_json(other) == RUN


def test_score_lines_numbers_items_from_one():
    result = score_lines(["Pain fell.", "", "It rose."], ["Pain abated.", "", "It rose."], [["Pain fell.", "", "Up."]])
    assert [(item["line"], item["copies"]) for item in result.items] == [(1, 0), (3, 1)]


def test_with_level_document_keeps_scores_and_rejects_sentence_level_run():
    sentences = load_collection(DEMO_DATA / "simplification/dev")
    documents = sentences.with_level("document")
    assert score(baseline("copy", documents), documents).scores == score(baseline("copy", sentences), sentences).scores
    with pytest.raises(InvalidRunError, match=r"must be document-level .*, got a sentence-level run"):
        score(baseline("copy", sentences), documents)
    with pytest.raises(InputError, match="do not divide"):
        documents.with_level("sentence")


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_metrics_command_shows_metric_declaration(metric):
    assert f"{metric.name}: {metric.summary}" in run_cli("metrics").stdout
    stdout = run_cli("metrics", metric.name).stdout
    assert all(spec.key in stdout for spec in metric.score_specs)
    assert all(f"{metric.name}.{option.name}" in stdout for option in metric.options)
