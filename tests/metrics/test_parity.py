"""Parity on public data with the values from EASSE at commit 6a4352e, with sacrebleu 2.6.0."""

import json

import pytest

from simpletext_bench import TextScorer, load_collection, score
from simpletext_bench.text.languages import Language
from simpletext_bench.text.syllables import count_syllables
from tests.helpers import read_json, run_cli
from tests.metrics.examples import Example, score_examples


@pytest.fixture
def expected_directory(shared):
    return shared / "expected/simplification"


def assert_scores_match(actual, expected):
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("run", ["copy.json", "llm.json", "cut.json"])
def test_cochrane_run_scores_match_easse(expected_directory, run):
    expected = read_json(expected_directory / "scores.json")["runs"][run]
    references = read_json(expected_directory / "references.json")
    files = {"task": "simplification", "sources": expected_directory / "sources.json"}
    both_result = score(
        expected_directory / run, load_collection(**files, references=expected_directory / "references.json")
    )
    only_original = {key: {"simple_original": texts["simple_original"]} for key, texts in references.items()}
    original_result = score(expected_directory / run, load_collection(**files, references=only_original))

    for result, name in [(both_result, "simple_auto"), (original_result, "simple_original")]:
        assert_scores_match(result.published, expected[name])
        assert_scores_match(result.scores | {"count": 117}, expected[name])
        assert_scores_match(
            result.scores, {f"original_{key}": expected["simple_original"][key] for key in ("sari", "bleu")}
        )
        assert f"main:{name}" in result.signature


@pytest.mark.parametrize("test_set", ["turkcorpus", "asset"])
@pytest.mark.parametrize("system", ["ACCESS", "Dress-Ls", "PBMT-R"])
def test_published_system_scores_match_easse(shared, expected_directory, test_set, system):
    case, data_directory = read_json(expected_directory / "scores.json")["lines"][test_set], shared / "data"
    prediction_path = f"turkcorpus/outputs/{system}"
    references = [f"--references={data_directory / name}" for name in case["references"]]
    cli_result = run_cli(
        "lines", data_directory / prediction_path, "--sources", data_directory / case["sources"], *references, "--json"
    )
    assert_scores_match(json.loads(cli_result.stdout)["scores"], case["outputs"][prediction_path])


def test_lowercased_bleu_matches_access_paper(shared, expected_directory):
    case = read_json(expected_directory / "scores.json")["lines"]["turkcorpus"]
    names = [case["sources"], "turkcorpus/outputs/ACCESS", *case["references"]]
    files = [(shared / "data" / name).read_text(encoding="utf-8").splitlines() for name in names]
    examples = [
        Example(source, prediction, tuple(references)) for source, prediction, *references in zip(*files, strict=True)
    ]
    assert round(score_examples(examples, Language(lowercase=True))["bleu"], 2) == 76.36


def test_sari_variants_match_easse_and_evaluate_for_access_on_asset(shared):
    """The second value is that of Hugging Face evaluate at commit a7dd338."""
    names = ["asset/asset.test.orig", "turkcorpus/outputs/ACCESS", *(f"asset/asset.test.simp.{k}" for k in range(10))]
    sources, predictions, *references = [(shared / "data" / name).read_text("utf-8").splitlines() for name in names]
    for variant, expected in [("easse", 40.12607293), ("huggingface", 46.33156463)]:
        scorer = TextScorer(sources, zip(*references, strict=True), "sari", options={"sari.variant": variant})
        assert_scores_match(scorer.corpus(predictions), {"sari": expected})


def test_count_syllables_matches_easse(expected_directory):
    expected = dict(
        line.split("\t") for line in (expected_directory / "syllables.tsv").read_text(encoding="utf-8").splitlines()
    )
    assert len(expected) > 1000
    assert dict(zip(expected, map(str, count_syllables(list(expected))), strict=True)) == expected
