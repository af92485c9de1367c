"""Values recorded from other tools on this project's texts, so that a regression is caught without those tools.

rewrites.json and edge-cases.json: EASSE at commit 6a4352e; `rouge_l` from rouge-score 0.1.2; `lexical_complexity`
from numpy's quantile over wordfreq 3.1.1's list.
substitutes.json: TSAR-2022's script, which truncates to four decimals.
"""

from pathlib import Path

import pytest

from simpletext_bench import load_collection, score, score_lines
from tests.helpers import read_json
from tests.metrics.examples import Example, score_examples

RECORDED_DIRECTORY = Path(__file__).with_name("recorded")


def test_simplification_scores_match_recorded_values():
    recorded = read_json(RECORDED_DIRECTORY / "rewrites.json")
    items = recorded["items"]
    predictions, sources, references = ([item[key] for item in items] for key in ("output", "source", "references"))
    result = score_lines(predictions, sources, zip(*references, strict=True), metrics=["default", "rouge_l"])
    assert result.scores == pytest.approx(recorded["scores"], abs=1e-6)
    for line, (actual, item) in enumerate(zip(result.items, items, strict=True), start=1):
        assert actual == pytest.approx({"line": line, **item["scores"]}, abs=1e-6)


@pytest.mark.parametrize("case", read_json(RECORDED_DIRECTORY / "edge-cases.json"), ids=range(12))
def test_edge_case_scores_match_recorded_values(case):
    actual = score_examples([Example(case["source"], case["output"], tuple(case["references"]))])
    assert {key: actual[key] for key in case["scores"]} == pytest.approx(case["scores"], abs=1e-6)


def test_substitution_scores_match_recorded_tsar_values():
    recorded = read_json(RECORDED_DIRECTORY / "substitutes.json")
    gold, run = ([item | {"substitutes": item[key]} for item in recorded["items"]] for key in ("gold", "run"))
    actual = score(run, load_collection(task="lexical-simplification", sources=gold, references=gold)).scores
    assert {key: actual[key] for key in recorded["scores"]} == pytest.approx(recorded["scores"], abs=1e-4)
