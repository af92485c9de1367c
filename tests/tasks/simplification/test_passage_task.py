"""Tests of the passage simplification task."""

import pytest

from simpletext_bench import load_collection, score
from tests.helpers import build_rows, read_json

RUN_FIELDS = "snt_id simplified_snt"


def test_multi_reference_scores_match_easse(shared):
    case = read_json(shared / "expected/simplification/scores.json")["lines"]["turkcorpus"]

    def read_numbered_lines(fields, *names):
        texts = [(shared / "data" / name).read_text(encoding="utf-8").splitlines() for name in names]
        return build_rows(fields, *(pair for lines in texts for pair in enumerate(lines)))

    sources, references = (
        read_numbered_lines("snt_id source_snt", case["sources"]),
        read_numbered_lines(RUN_FIELDS, *case["references"]),
    )
    turkcorpus = load_collection(task="passage-simplification", sources=sources, references=references)
    for output_path, expected in case["outputs"].items():
        scores = score(read_numbered_lines(RUN_FIELDS, output_path), turkcorpus).scores
        assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_missing_and_blank_passages_are_scored_as_unchanged():
    demo = load_collection(task="passage-simplification")
    copy = [row | {"simplified_snt": row["source_snt"]} for row in demo.sources]
    result = score([copy[1] | {"simplified_snt": " - "}, *copy[2:]], demo)
    assert result.scores == score(copy, demo).scores | {"coverage": pytest.approx(10 / 12)}
    assert (result.published["count"], result.published["copies"]) == (11, pytest.approx(10 / 11))
