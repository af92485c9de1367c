"""Regression tests for non-English texts, which English rules would score wrongly."""

import json
from pathlib import Path

import pytest

from simpletext_bench import InputError, Scorer, load_collection, score, score_lines
from tests.helpers import run_cli, write_json

CASES = Path(__file__).parents[1] / "cases"
CHINESE_CASE = CASES / "unspaced-script"
CHINESE_ARGUMENTS = ["--sources", CHINESE_CASE / "sources.txt", "--references", CHINESE_CASE / "references.txt"]


def run_lines_command(*arguments):
    return json.loads(run_cli("lines", *arguments, "--json").stdout)


@pytest.mark.parametrize(("prediction_file", "expected_bleu"), [("output.txt", 84.31), ("nonsense.txt", 1.54)])
def test_chinese_bleu_matches_sacrebleu(prediction_file, expected_bleu):
    result = run_lines_command(CHINESE_CASE / prediction_file, *CHINESE_ARGUMENTS, "--language", "zh")
    assert result["scores"]["bleu"] == pytest.approx(expected_bleu, abs=0.005)
    assert "|tok:zh|" in result["signature"]
    assert result["warnings"] == []


def test_chinese_sources_are_rejected_under_default_language():
    assert "--language zh" in run_cli("lines", CHINESE_CASE / "output.txt", *CHINESE_ARGUMENTS, exit_code=2).stderr


def test_collection_with_script_mismatch_loads_but_scorer_rejects_it(tmp_path):
    write_json(tmp_path / "sources.json", [{"snt_id": "1", "source_snt": "Лечение помогло."}])
    write_json(tmp_path / "references.json", [{"snt_id": "1", "simplified_snt": "Стало лучше."}])
    (tmp_path / "collection.yaml").write_text("format: 1\ntask: passage-simplification\nlanguage: en\n")
    collection = load_collection(tmp_path)
    with pytest.raises(InputError, match=r"Cyrillic script.*`language: ru` in .*collection\.yaml"):
        Scorer(collection)


@pytest.mark.parametrize(("language", "expected_keys"), [("ru", set()), ("de", {"reading_ease"})])
def test_fkgl_is_omitted_for_non_english_language(language, expected_keys):
    text = CASES / "fkgl-not-english" / f"{language}.txt"
    arguments = [text, "--sources", text, "--references", text, "--language", language]
    assert run_lines_command(*arguments)["scores"].keys() & {"fkgl", "reading_ease"} == expected_keys
    assert run_lines_command(*arguments, "--metrics", "sari,fkgl")["warnings"] == [
        "Skipped the metric fkgl, which supports only en."
    ]


def test_word_metrics_distinguish_hindi_vowel_signs():
    directory = CASES / "hindi"
    collection = load_collection(
        task="definitions", sources=directory / "src.json", references=directory / "ref.json", language="hi"
    )
    wrong, correct = (score(directory / name, collection).scores for name in ("run.json", "ref.json"))
    assert [(scores["rouge_l"], scores["content_f1"]) for scores in (wrong, correct)] == [(0, 0), (1, 1)]


def test_lowercase_option_reproduces_bleu_of_easse_command(shared):
    directory = shared / "data/turkcorpus"
    references = [f"--references={path}" for path in sorted(directory.glob("*.simp.*"))]
    result = run_lines_command(
        directory / "outputs/ACCESS", "--sources", directory / "test.truecase.detok.orig", *references, "--lowercase"
    )
    assert result["scores"]["bleu"] == pytest.approx(76.36, abs=0.005)
    assert "|case:lower|" in result["signature"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("El dolor bajó con el tratamiento y los pacientes durmieron mejor por la noche.", "es"),
        ("Die Schmerzen ließen mit der Behandlung nach und das Fieber ist nicht gestiegen.", "de"),
    ],
)
def test_english_metrics_are_omitted_for_detected_other_language(text, code):
    texts = [f"{text} ({index})" for index in range(5)]
    result = score_lines(texts, texts, [texts])
    assert result.scores.keys() & {"bleu", "fkgl", "lexical_complexity"} == {"bleu"}
    assert f'`language="{code}"`' in result.warnings[0]


def test_english_with_foreign_names_keeps_english_metrics():
    texts = [f"The trial by van der Berg in Los Angeles was site {index} of the study." for index in range(30)]
    assert "fkgl" in score_lines(texts, texts, [texts]).scores
