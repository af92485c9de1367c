"""The neural metrics in reports, bundles and the default Codabench image."""

import json

import pytest

from simpletext_bench.cache import get_cache_directory
from simpletext_bench.metrics.neural import hub, network
from tests.codabench.test_default_image import rehearse_offline
from tests.helpers import edit_yaml, read_json, run_cli, write_json

WHEEL_CACHE = get_cache_directory() / "wheels"  # in the real cache
METRICS = ["sari", "semantic", "bertscore", "contradictions"]
MODEL_SCORE_OPTIONS = {"model": "toy/regressor@" + "a" * 40, "input": "reference,prediction"}
NEGATED_SENTENCE = "Drugs do not help <b>cats</b>."  # the toy model classifies "not" as a contradiction


@pytest.fixture
def settings(exported_models, project):
    subtask = {"task": "passage-simplification", "metrics": METRICS}
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(subtasks={"passages": subtask}))
    return project / "competition.yaml"


@pytest.fixture
def data_directory(project):
    return project / "reference_data/passage-simplification/dev"


@pytest.fixture
def run_path(data_directory, tmp_path):
    texts = {row["snt_id"]: row["source_snt"] for row in read_json(data_directory / "sources.json")}
    texts[list(texts)[1]] = NEGATED_SENTENCE
    return write_json(
        tmp_path / "run.json", [{"snt_id": item_id, "simplified_snt": text} for item_id, text in texts.items()]
    )


def test_local_report_lists_contradicted_sentences_with_premises(exported_models, data_directory, run_path, tmp_path):
    run_cli(
        "score", run_path, "--data", data_directory, "--metrics", "contradictions", "--report", tmp_path / "report.html"
    )
    table_html = (tmp_path / "report.html").read_text(encoding="utf-8").partition("Contradicted sentences")[2]
    source = read_json(data_directory / "sources.json")[1]
    assert table_html.count("<tr><td") == 1
    for cell in (source["snt_id"], "Drugs do not help &lt;b&gt;cats&lt;/b&gt;.", source["source_snt"][:20]):
        assert cell in table_html


def test_bundle_rejects_metrics_that_exceed_time_limit(settings, monkeypatch, tmp_path):
    monkeypatch.setattr(network, "_SERVER_MULTIPLICATIONS_PER_SECOND", 1000)
    stderr = run_cli("bundle", "--settings", settings, "-o", tmp_path, exit_code=2).stderr
    assert "semantic and bertscore and contradictions would take about" in stderr


def test_bundle_requires_commit_of_model_score(settings, monkeypatch, tmp_path):
    monkeypatch.setattr(hub, "resolve_revision", lambda name, revision: "b" * 40)
    changes = {"metrics": ["sari", "model_score"], "options": {"model_score.model": "toy/regressor"}}
    edit_yaml(settings, lambda values: values["subtasks"]["passages"].update(changes))
    assert f"toy/regressor@{'b' * 40}" in run_cli("bundle", "--settings", settings, "-o", tmp_path, exit_code=2).stderr


@pytest.mark.full
def test_default_image_reproduces_local_scores_offline(settings, data_directory, run_path, stock_python, tmp_path):
    metrics = [*METRICS, "source_bertscore", "model_score"]
    options = {f"model_score.{name}": value for name, value in MODEL_SCORE_OPTIONS.items()}
    edit_yaml(settings, lambda values: values["subtasks"]["passages"].update(metrics=metrics, options=options))
    WHEEL_CACHE.mkdir(parents=True, exist_ok=True)
    get_cache_directory().mkdir()
    (get_cache_directory() / "wheels").symlink_to(WHEEL_CACHE)
    run_cli("bundle", "--settings", settings, "-o", tmp_path)
    process = rehearse_offline(
        stock_python, tmp_path / "passages.zip", run_path, tmp_path / "out", "--phase", "Development"
    )
    assert process.returncode == 0, process.stderr
    arguments = ["--metrics", ",".join(metrics), *(f"--option={name}={value}" for name, value in options.items())]
    local_result = json.loads(run_cli("score", run_path, "--data", data_directory, *arguments, "--json").stdout)
    assert local_result["scores"]["model_score"] > 0
    assert local_result["scores"]["contradictions"] > 0
    assert read_json(tmp_path / "out/scores.json") == pytest.approx(local_result["scores"])
    assert "Contradicted sentences" not in (tmp_path / "out/detailed_results.html").read_text(encoding="utf-8")
