import json
from pathlib import Path

import pytest

from simpletext_bench.metrics.semantic import Semantic
from tests.metrics.neural.toy import compute_metric_statistics

PAIRS = json.loads(Path(__file__).with_name("bertscore.json").read_bytes())["pairs"]
# The maximum cosine from sentence-transformers 6.3.0, by index in PAIRS. Pair 15 is truncated.
RECORDED = {0: 0.735871, 2: 0.708963, 3: 0.609148, 4: -0.009572, 11: 0.817573, 13: 0.914747, 15: 0.60022}


def test_semantic_is_mean_cosine_with_zero_for_empty_prediction(exported_models):
    """With the start and end tokens, the first prediction shares three of four tokens with its reference."""
    statistics = compute_metric_statistics(
        Semantic, ["A source."] * 2, [["drugs help"], ["cats sleep"]], ["drugs harm", ""]
    )
    assert statistics.compute_corpus_scores() == pytest.approx({"semantic": 3 / 8})


@pytest.mark.full
def test_semantic_matches_recorded_sentence_transformers_values():
    predictions, references = ([PAIRS[index][key] for index in RECORDED] for key in ("candidate", "references"))
    statistics = compute_metric_statistics(Semantic, ["A source."] * len(predictions), references, predictions)
    assert statistics.compute_item_scores()["semantic"] == pytest.approx(list(RECORDED.values()), abs=1e-5)
