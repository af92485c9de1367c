"""Bundles in other languages ship the libraries that they need, and give the local scores on the server."""

import json

import pytest

from tests.helpers import DEMO_DATA, copy_project, edit_yaml, read_json, read_zip_recursively, run_cli, write_json
from tests.metrics.test_languages import TEXTS


def bundle_and_rehearse(python, project, subtask, data, *score_arguments):
    """Return the paths of the bundled libraries' files, and the server's scores, which must equal the local ones."""
    settings, run = project / "competition.yaml", project / "run.zip"
    phases = [{"name": "Development", "split": "dev", "references": "public", "start": "2027-01-01"}]
    edit_yaml(settings, lambda values: values.update(subtasks={"own": subtask}, phases=phases))
    run_cli("bundle", "--settings", settings, "--data", project / "reference_data", "-o", project / "dist")
    run_cli("baseline", "copy", "--data", data, "-o", run)
    run_cli("rehearse", project / "dist/own.zip", run, "--python", python, "-o", project / "rehearsal")
    server_scores = read_json(project / "rehearsal/scores.json")
    tokenizer_options = ["--tokenize", subtask["tokenize"], "--lowercase"] if "tokenize" in subtask else []
    local_scores = json.loads(
        run_cli("score", run, "--data", data, *tokenizer_options, *score_arguments, "--json").stdout
    )["scores"]
    assert server_scores == {key: local_scores[key] for key in server_scores}
    return [
        name for name in read_zip_recursively((project / "dist/own.zip").read_bytes()) if "/wheels/" in name
    ], server_scores


@pytest.mark.parametrize(
    ("language", "subtask_settings", "libraries"),
    [
        ("ja", {}, {"sacrebleu"}),
        ("de", {"tokenize": "intl", "lowercase": True}, {"sacrebleu", "regex", "pyphen", "wordfreq"}),
    ],
)
def test_bundle_ships_only_libraries_of_its_language(stock_python, tmp_path, language, subtask_settings, libraries):
    project = copy_project(tmp_path)
    source, reference, _, _ = TEXTS[language].split("|")
    data = project / "reference_data/own/dev"
    write_json(data / "sources.json", [{"pair_id": "a", "complex": source}])
    write_json(data / "references.json", [{"pair_id": "a", "simple_auto": reference}])
    (data / "collection.yaml").write_text(f"format: 1\ntask: simplification\nlanguage: {language}\n")
    files, server_scores = bundle_and_rehearse(
        stock_python, project, {"task": "simplification", "data": "own", **subtask_settings}, data
    )
    optional_libraries = {"sacrebleu", "regex", "pyphen", "wordfreq"}
    assert {library for library in optional_libraries if any(f"/{library}/" in name for name in files)} == libraries
    assert ("reading_ease" in server_scores, "fkgl" in server_scores) == (language == "de", False)


def test_multilingual_bundle_writes_scores_for_each_language(stock_python, tmp_path):
    subtask = {"task": "simplification", "data": "multilingual"}
    files, server_scores = bundle_and_rehearse(
        stock_python, copy_project(tmp_path), subtask, DEMO_DATA / "multilingual/dev"
    )
    assert server_scores.keys() >= {"sari", "en_sari", "es_sari", "zh_sari", "zh_bleu"}
    assert {name.rpartition("/")[2] for name in files if name.endswith(".dic")} == {"hyph_es.dic"}
