import subprocess
import sys

import pytest

import simpletext_bench as stb
from simpletext_bench.metrics.sari import Sari
from simpletext_bench.plugin import ScoreSpec, item_metric
from simpletext_bench.scoring.metric_names import resolve_metric_names
from simpletext_bench.tasks.metric_selection import parse_metric_names
from simpletext_bench.tasks.registry import TASKS
from tests.grouped_data import create_grouped_collection
from tests.helpers import DEMO_DATA, copy_project, edit_yaml, run_cli

DOCUMENTS = stb.load_collection(DEMO_DATA / "simplification/dev")
MULTILINGUAL = stb.load_collection(DEMO_DATA / "multilingual/dev")


def declare_sari_subclass(name, key):
    attributes = {"name": name, "score_specs": (ScoreSpec(key, "Title", "Meaning"),), "__module__": __name__}
    return parse_metric_names(type("Custom", (Sari,), attributes))[0]


@pytest.mark.parametrize("directory", [*TASKS, "multilingual"])
def test_keys_of_result_select_its_metrics(directory):
    scorer = stb.Scorer(DEMO_DATA / directory / "dev")
    keys = [spec.key for spec in scorer.columns]
    assert sorted(spec.key for spec in stb.Scorer(scorer.collection, keys).columns) == sorted(keys)


@pytest.mark.parametrize(
    ("collection", "key", "expected"),
    [
        (DOCUMENTS, "sari_add", "sari"),
        (DOCUMENTS, "compression", "edits"),
        (DOCUMENTS, "bertscore_f", "bertscore"),
        (DOCUMENTS, "original_bleu", "bleu"),
        (MULTILINGUAL, "es_sari_keep", "sari"),
        (MULTILINGUAL, "original_es_sari", "sari"),
        (create_grouped_collection(["A2", "B1"]), "b1_fkgl", "fkgl"),
        (stb.load_collection(task="classification"), "accuracy", "accuracy"),
        (stb.load_collection(task="spurious-sentences"), "accuracy", "spurious_labels"),
    ],
)
def test_score_key_resolves_to_its_metric(collection, key, expected):
    assert resolve_metric_names(collection, ["default", key]) == ("default", expected)


@pytest.mark.parametrize("key", ["self_bleu", "corpus_sari", "es_sari", "original_fkgl", "b1_sari", "macro_f1"])
def test_key_that_collection_lacks_is_rejected(key):
    with pytest.raises(stb.InputError, match=f'has no metric "{key}"'):
        stb.Scorer(DOCUMENTS, [key])


def test_coverage_alone_is_rejected():
    with pytest.raises(stb.InputError, match="Name at least one metric"):
        stb.Scorer(DOCUMENTS, "coverage")


def test_shared_key_prefers_named_then_default_then_builtin_metric():
    first, second = declare_sari_subclass("first", "sari_add"), declare_sari_subclass("second", "bertscore_f")
    assert resolve_metric_names(DOCUMENTS, ["sari_add", "bertscore_f"]) == ("sari", "bertscore")
    assert resolve_metric_names(DOCUMENTS, ["sari_add", first]) == (first, first)
    assert resolve_metric_names(DOCUMENTS, [second, "bertscore_f"]) == (second, second)


def test_key_of_one_plugin_resolves_and_key_of_two_is_rejected():
    declare_sari_subclass("first", "shared")
    assert resolve_metric_names(DOCUMENTS, ["shared"]) == ("first",)
    declare_sari_subclass("second", "shared")
    with pytest.raises(stb.InputError, match="score key of the metrics first and second"):
        resolve_metric_names(DOCUMENTS, ["shared"])


def test_key_of_default_metric_imports_no_other_metric():
    code = (
        "import sys, simpletext_bench as stb; stb.TextScorer(['A.'], ['B.'], ['bleu', 'sari_add']); "
        "assert 'simpletext_bench.metrics.bertscore' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_collection_settings_accept_score_keys(tmp_path):
    directory = copy_project(tmp_path) / "reference_data/simplification/dev"
    edit_yaml(directory / "collection.yaml", lambda settings: settings.update(metrics=["sari_add", "original_bleu"]))
    assert [selected.metric.name for selected in stb.Scorer(directory).selected_metrics] == ["sari", "bleu"]


def test_subtask_settings_accept_score_keys(tmp_path):
    project = copy_project(tmp_path)
    subtask = {"task": "simplification", "metrics": ["sari_add", "copies"], "options": {"sari.variant": "huggingface"}}
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(subtasks={"a": subtask}))
    run = tmp_path / "run.zip"
    arguments = ["--subtask", "a", "--settings", project / "competition.yaml"]
    run_cli("baseline", "copy", "--data", project / "reference_data/simplification/test", "-o", run)
    output = run_cli("score", run, *arguments).stdout
    assert ("sari_keep" in output, "compression" in output, "bleu" in output) == (True, True, False)


def test_metrics_command_accepts_score_key():
    assert run_cli("metrics", "compression").stdout == run_cli("metrics", "edits").stdout


def test_score_takes_metrics_and_options():
    run = stb.baseline("first-half", DOCUMENTS)
    for metrics, options in [("sari", None), (["sari_add"], {"sari": {"variant": "huggingface"}}), (["bleu"], {})]:
        expected = stb.Scorer(DOCUMENTS, metrics, options).score(run)
        assert stb.score(run, DOCUMENTS, metrics=metrics, options=options) == expected


def test_score_uses_latest_definition_of_plugin_metric():
    run = stb.baseline("copy", DOCUMENTS)
    for value in (1, 2):

        @item_metric(name="constant")
        def get_constant(prediction, value=value):
            return value

        assert stb.score(run, DOCUMENTS, [get_constant]).scores["constant"] == value


@pytest.mark.parametrize(("name", "key"), [("rouge1", "rouge_1"), ("rougeLsum", "rouge_lsum")])
def test_key_without_underscore_suggests_score_key(name, key):
    with pytest.raises(stb.InputError, match=f"Did you mean {key}, a score of rouge"):
        stb.score_lines(["a"], ["a"], [["a"]], metrics=name)
