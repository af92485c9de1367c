"""A plugin's metrics, as objects and in files, through every interface."""

import json
import multiprocessing
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

import simpletext_bench as stb
from simpletext_bench.comparison import batch
from simpletext_bench.metrics.sari import Sari
from simpletext_bench.plugin import (
    Metric,
    Option,
    PluginError,
    ScoreSpec,
    SufficientStatistics,
    TextItem,
    build_mean_statistics,
    item_metric,
    load_plugin,
)
from tests.helpers import run_cli, write_json
from tests.plugins.sources import (
    HARDNESS_SOURCES,
    HARDNESS_TASK,
    LENGTH_GAP,
    TASK,
    build_hardness_rows,
    build_metric_source,
    score_texts,
    write_plugin,
)


def create_metric_class(compute_blocks, key="ratio"):
    class Ratio(Metric):
        name, summary, item_type = "ratio", "A ratio", TextItem
        score_specs = (ScoreSpec(key, "Ratio", "A ratio", rankable=True),)

        def compute_statistics(self, batch):
            return compute_blocks(len(batch.values))

    return Ratio


def divide_columns(sums):
    return {"ratio": sums[..., 0] / sums[..., 1]}


@pytest.fixture
def runs():
    collection = stb.load_collection(task=TASK)
    return {name: stb.baseline(name, collection) for name in ("copy", "first-half", "fixed-text", "constant")}


@pytest.fixture
def force_pool(monkeypatch):
    monkeypatch.setattr(batch, "count_usable_cpus", lambda: 2)
    monkeypatch.setattr(batch, "_POOL_STARTUP_SECONDS", 0)


def test_item_metric_is_mean_in_every_interface(tmp_path):
    @item_metric(name="word_count", options=[Option("scale", 1, "A factor.")])
    def count_words(prediction, scale):
        return scale * len(prediction.split())

    assert count_words("Pain fell.", 2) == 4
    assert score_texts(count_words, {"word_count.scale": "2"}).scores == {"word_count": 7}
    assert stb.score_lines(["Pain fell."], ["Pain abated."], metrics=[count_words]).scores == {"word_count": 2}
    scorer = stb.TextScorer(["Pain abated.", "It rose."], ["Pain fell.", "Up."], metrics=[count_words, Sari, "bleu"])
    assert scorer.each(["a b c", "a", "a b"], items=[1, 0, 1])["word_count"].tolist() == [3, 1, 2]
    assert {"sari", "bleu"} < scorer.corpus(["Pain fell.", "It rose."]).keys()


def test_text_scorer_with_file_plugin_can_be_pickled(tmp_path):
    load_plugin(write_plugin(tmp_path / "gap.py", LENGTH_GAP))
    scorer = pickle.loads(pickle.dumps(stb.TextScorer(["Pain abated."], ["The pain fell."], metrics="length_gap")))
    assert scorer.corpus(["Less."]) == {"length_gap": 2}


@pytest.mark.parametrize("position", [0, 1, 2, 4])
def test_plugin_option_stands_anywhere(tmp_path, position):
    (path := tmp_path / "text.txt").write_text("Pain fell.\n")
    arguments = ["lines", path, "--sources", path, "--metrics", "first,second", "--json"]
    arguments[position:position] = ["--plugin", write_plugin(tmp_path / "a.py", LENGTH_GAP.replace("length_gap", "x"))]
    source = '\nitem_metric("first")(lambda prediction: 1)\nitem_metric("second")(lambda prediction: 2)'
    result = run_cli(*arguments, f"--plugin={write_plugin(tmp_path / 'b.py', source)}")
    assert json.loads(result.stdout)["scores"] == {"first": 1, "second": 2}


def test_redefined_metric_replaces_name_and_keeps_earlier_object():
    def create_metric(value):
        return item_metric(name="value")(lambda prediction: value)

    first, second = create_metric(1), create_metric(2)
    results = [score_texts(metrics) for metrics in ("value", [first], [second])]
    assert [result.scores["value"] for result in results] == [2, 1, 2]
    assert results[0].signature == results[2].signature != results[1].signature
    with pytest.raises(stb.InputError, match='two metrics with the name "value"'):
        score_texts([first, second])


def test_notebook_signature_follows_code_and_constants():
    cell = "from simpletext_bench.plugin import item_metric\ndef get_value(): return {}\n"
    cell += "metric = item_metric(name='value')(lambda prediction: get_value())"

    def run_cell(expression, limit):
        namespace = {"__name__": "__main__", "LIMITS": {"word": {limit}}}
        exec(cell.format(expression), namespace)
        return score_texts([namespace["metric"]]).signature

    signatures = [run_cell(*values) for values in [("max(LIMITS['word'])", 1), ("max(LIMITS['word'])", 2), ("1", 1)]]
    assert len(set(signatures)) == 3
    assert run_cell("max(LIMITS['word'])", 1) == signatures[0]


def test_metrics_parameter_rejects_undecorated_function():
    with pytest.raises(stb.InputError, match=r"@item_metric.*got len"):
        score_texts([len])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("float('nan')", "must return a finite number, got nan"),
        ("-float('inf')", "must return a finite number, got -inf"),
        ("None", "must return a finite number, got None"),
        ("references[0]", "got a value of type str"),
        ("1e308", "NaN or infinity for custom"),
        ("{}[prediction]", "line 4: the metric custom raised KeyError"),
        ("__import__('sys').exit()", "line 4: the metric custom raised SystemExit"),
    ],
)
@pytest.mark.parametrize("command", ["score", "compare"])
def test_invalid_score_is_error_that_names_file(tmp_path, runs, command, expression, message):
    path = write_plugin(tmp_path / "custom.py", build_metric_source(expression))
    arguments = [write_json(tmp_path / "run.json", runs["copy"]), "--task", TASK, "--metrics", "sari,custom"]
    error = run_cli(command, *arguments, "--plugin", path, exit_code=2).stderr
    assert f"Error: {path}" in error
    assert message in error


def test_plugin_error_keeps_file_and_exception_type_apart_from_text(tmp_path):
    load_plugin(write_plugin(tmp_path / "custom.py", build_metric_source("int(references[0])")))
    with pytest.raises(PluginError, match="The pain fell") as error_info:
        score_texts("custom")
    error = pickle.loads(pickle.dumps(error_info.value))
    assert (error.file_name, error.exception_type) == ("custom.py", "ValueError")


@pytest.mark.parametrize("key", ["sari_add", "rouge_l", "coverage", "count", "length_gap"])
def test_score_key_clash_is_error(tmp_path, key):
    load_plugin(write_plugin(tmp_path / "gap.py", LENGTH_GAP))
    with pytest.raises(PluginError, match=rf'test_metrics\.py: the score key "{key}"'):
        score_texts(["length_gap", create_metric_class(None, key)])


@pytest.mark.parametrize("key", ["group", "level", "beats_floor", "sari_low"])
def test_score_key_of_output_column_is_error(key):
    with pytest.raises(PluginError, match=f'the score key "{key}"'):
        stb.Scorer(stb.load_collection(task="simplification"), ["sari", create_metric_class(None, key)])


@pytest.mark.parametrize(
    ("compute_blocks", "message"),
    [
        (lambda count: 0.5, "must return a list of SufficientStatistics, got float"),
        (lambda count: [build_mean_statistics({"ratio": np.ones(count + 1)})], "one row per prediction"),
        (lambda count: [build_mean_statistics({"ratio": np.full(count, np.nan)})], "NaN or infinity"),
        (lambda count: [build_mean_statistics({"other": np.ones(count)})], "does not return it"),
        (lambda count: [build_mean_statistics(dict.fromkeys(["ratio", "sari"], np.ones(count)))], "not in its"),
        (lambda count: [SufficientStatistics(np.zeros((count, 2)), divide_columns)], "NaN or infinity for ratio"),
        (lambda count: [SufficientStatistics(np.ones((count, 1)), divide_columns)], "raised IndexError"),
    ],
)
def test_invalid_statistics_are_error(compute_blocks, message):
    with pytest.raises(PluginError, match=rf"test_metrics\.py.*{message}"):
        score_texts([create_metric_class(compute_blocks)])


def test_formula_must_be_finite_for_each_item():
    result = score_texts([create_metric_class(lambda count: [SufficientStatistics(np.eye(2), divide_columns)])])
    assert result.scores == {"ratio": 1}
    with pytest.raises(PluginError, match="on some items"):
        list(result.items)


def test_subclass_of_builtin_metric_scores_as_its_parent():
    class OwnSari(Sari):
        name = "own_sari"

    assert score_texts([OwnSari]).scores == score_texts("sari").scores
    with pytest.raises(PluginError, match="already a column of the metric sari"):
        score_texts([OwnSari, "sari"])


def test_item_metric_receives_fields_by_name(tmp_path):
    sources = [{"snt_id": name, "source_snt": f"Text {name}.", "weight": weight} for name, weight in ("a2", "b4")]
    rows = [{"snt_id": name, "simplified_snt": "Text."} for name in "ba"]
    files = {
        "--sources": write_json(tmp_path / "s.json", sources),
        "--references": write_json(tmp_path / "r.json", rows),
    }
    run_cli("import", "files", "--task", TASK, *sum(files.items(), ()), "--keep", "weight", "-o", tmp_path / "data")
    metric = item_metric(name="weighted")(lambda prediction, weight, offset=10: int(weight) + offset)
    assert [item["weighted"] for item in stb.Scorer(tmp_path / "data", [metric]).score(rows).items] == [12, 14]
    with pytest.raises(PluginError, match=r"parameter `height`.*weight"):
        stb.Scorer(tmp_path / "data", [item_metric(name="tall")(lambda prediction, height: 1)]).score(rows)


@pytest.mark.parametrize(
    ("function", "settings", "expected"),
    [
        (lambda prediction, reference: prediction[0] == reference[0], {}, 0.5),
        (lambda prediction: prediction is None, {}, 0.25),
        (lambda prediction: len(prediction), {"lower_is_better": True, "missing_score": 8}, 5),
        (lambda prediction: len(prediction), {"lower_is_better": True}, None),
        (lambda prediction: -len(prediction), {}, None),
    ],
)
def test_missing_label_never_improves_score(tmp_path, function, settings, expected):
    load_plugin(write_plugin(tmp_path / "hardness.py", HARDNESS_TASK))
    references = build_hardness_rows("easy", "hard", "hard", "easy")
    collection = stb.load_collection(task="hardness", sources=HARDNESS_SOURCES, references=references)
    scorer = stb.Scorer(collection, [item_metric(name="custom", **settings)(function)])
    if expected is None:
        with pytest.raises(PluginError, match="missing_score"):
            scorer.score(build_hardness_rows("easy", "hard", "easy"))
    else:
        assert scorer.score(build_hardness_rows("easy", "hard", "easy")).scores["custom"] == expected


def test_parallel_compare_loads_plugin_file_in_workers(tmp_path, runs, force_pool):
    source = LENGTH_GAP + "import multiprocessing\n" + build_metric_source("bool(multiprocessing.parent_process())")
    load_plugin(write_plugin(tmp_path / "gap.py", source))
    parallel, serial = (
        stb.compare(runs, stb.load_collection(task=TASK), "length_gap,custom", parallel=value)
        for value in (True, False)
    )
    assert [row["length_gap"] for row in parallel] == [row["length_gap"] for row in serial]
    assert sorted(row["custom"] for row in parallel) == [0, 0, 1, 1]


def test_parallel_compare_without_plugin_metric_ignores_deleted_plugin(tmp_path, runs, force_pool):
    load_plugin(write_plugin(tmp_path / "gap.py", LENGTH_GAP)).path.unlink()
    assert len(stb.compare(runs, stb.load_collection(task=TASK), "sari", parallel=True)) == 4


def test_parallel_compare_reports_plugin_error_of_worker(runs, force_pool):
    metric = item_metric(name="custom", rankable=True)(lambda prediction: 1 / (not multiprocessing.parent_process()))
    with pytest.raises(PluginError, match="ZeroDivisionError"):
        stb.compare(runs, stb.load_collection(task=TASK), [metric], parallel=True)


def test_parallel_compare_scores_unpicklable_metric_in_process(runs, force_pool):
    lock = threading.Lock()
    metric = item_metric(name="custom", rankable=True)(lambda prediction: len(prediction) + lock.locked())
    assert len(stb.compare(runs, stb.load_collection(task=TASK), [metric], parallel=True)) == 4


def test_parallel_compare_sends_interactive_task_and_metrics_to_spawned_workers():
    script = f"""
import multiprocessing, numpy as np, simpletext_bench as stb
from simpletext_bench.comparison import batch
from simpletext_bench.plugin import *
batch.count_usable_cpus, batch._POOL_STARTUP_SECONDS = lambda: 2, 0
multiprocessing.set_start_method("spawn")
{HARDNESS_TASK}
class InWorker(Metric):
    name, summary, item_type, score_specs = "worker", "", ValueItem, (ScoreSpec("worker", "", ""),)
    def compute_statistics(self, batch):
        matrix = np.full((len(batch.values), 1), bool(multiprocessing.parent_process()), float)
        return [SufficientStatistics(matrix, lambda sums: dict(worker=sums[..., 0]))]
references = {build_hardness_rows(*["hard"] * 4)}
collection = stb.load_collection(task=HardnessTask, sources={HARDNESS_SOURCES}, references=references)
runs = {{f"run{{count}}": references[:count] for count in range(1, 5)}}
ranking = stb.compare(runs, collection, [match_initial, InWorker], parallel=True)
print([(row["initial"], row["worker"]) for row in ranking])
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "[(1.0, 4.0), (0.75, 4.0), (0.5, 0.0), (0.25, 0.0)]"


def test_agreement_correlates_ratings_with_plugin_metric(tmp_path, runs):
    ratings = [
        {"item": row["snt_id"], "run": name, "text": row["simplified_snt"], "ease": len(row["simplified_snt"].split())}
        for name, rows in runs.items()
        for row in rows
    ]
    path = write_plugin(tmp_path / "custom.py", build_metric_source("len(prediction.split())"))
    arguments = ["--task", TASK, "--ratings", write_json(tmp_path / "ratings.json", ratings), "--column", "output=text"]
    output = run_cli("agreement", *arguments, "--plugin", path, "--metrics", "custom", "--json").stdout
    assert json.loads(output)["correlations"]["ease"]["custom"]["by_item"]["pearson"] == pytest.approx(1)
