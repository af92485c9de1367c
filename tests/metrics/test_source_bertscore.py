import numpy as np
import pytest

from simpletext_bench import Scorer, TextScorer, load_collection, score_lines
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch, SimplificationItem
from simpletext_bench.metrics.neural.loading import load_network
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural.network import Network
from simpletext_bench.metrics.neural.token_matching import tokenize_into_windows
from simpletext_bench.metrics.source_bertscore import SourceBertScore
from simpletext_bench.options import parse_options
from simpletext_bench.text.languages import Language

pytestmark = pytest.mark.usefixtures("exported_models")

SOURCES, REFERENCES = ["drugs help cats sleep", "cats sleep"], [["drugs harm", "cats"], ["sleep", "cats"]]
PREDICTIONS = ["drugs help", "not sleep"]
BOTH = ["bertscore", "source_bertscore"]
RAW = {f"{name}.rescale": False for name in BOTH}
SOURCE_SCORES = {"source_bertscore_p": 3 / 4, "source_bertscore_r": 1 / 2, "source_bertscore_f": 7 / 12}


def test_source_bertscore_needs_no_references():
    result = score_lines(
        PREDICTIONS, SOURCES, metrics=["source_bertscore"], options={"source_bertscore.rescale": False}
    )
    assert result.scores == pytest.approx(SOURCE_SCORES)


@pytest.mark.parametrize(("options", "embedding_count"), [({}, 1), ({"bertscore.cut": True}, 2)])
def test_both_bertscores_embed_prediction_once_if_settings_are_equal(monkeypatch, options, embedding_count):
    inputs, compute_outputs = [], Network.compute_outputs
    monkeypatch.setattr(
        Network,
        "compute_outputs",
        lambda self, batch, *rest: inputs.extend(batch) or compute_outputs(self, batch, *rest),
    )
    scores = score_lines(PREDICTIONS, SOURCES, REFERENCES, metrics=BOTH, options=RAW | options).scores
    assert inputs.count([0, 4, 5, 1]) == embedding_count
    assert scores == pytest.approx(SOURCE_SCORES | {"bertscore_p": 1 / 4, "bertscore_r": 1 / 4, "bertscore_f": 1 / 4})


def test_text_scorer_gives_zero_to_empty_prediction_and_one_to_copy():
    scorer = TextScorer(["drugs help", "cats"], [["drugs"], ["sleep"]], metrics=BOTH, options=RAW)
    assert list(scorer.each(["", "cats"])["source_bertscore_f"]) == pytest.approx([0, 1])


def test_instances_with_different_options_do_not_share_scores():
    items = ItemBatch([SimplificationItem("cats.", ("cats",))], Language("en"))
    batch = PredictionBatch(items, np.arange(1), ["cats)."])
    recalls = []
    for pretokenize in (False, True):
        options = parse_options(
            "source_bertscore", SourceBertScore.options, {"rescale": False, "pretokenize": pretokenize}
        )
        (statistics,) = SourceBertScore(items, options).compute_statistics(batch)
        recalls.append(statistics.compute_corpus_scores()["source_bertscore_r"])
    assert recalls == pytest.approx([1 / 2, 1])


def test_signature_has_separate_settings_for_each_bertscore():
    scorer = Scorer(load_collection(task="passage-simplification"), BOTH, {"source_bertscore.pretokenize": True})
    settings = "roberta-large@722cf37b1afa-layer17-rescaled-whole"
    assert f"|bertscore:{settings}|source_bertscore:{settings}-13a|" in scorer.signature
    assert not any(spec.rankable for spec in scorer.columns if spec.key.startswith("source_"))


@pytest.mark.parametrize("truncate", [False, True])
def test_pretokenize_applies_13a_rules_before_model_tokenizer(truncate):
    network = load_network(ModelSpec("toy", "0", "tokens"))
    # The toy tokeniser reads ")." as one unknown token.
    assert tokenize_into_windows(network, ["cats)."], truncate, pretokenize=False) == [[[0, 8, 2, 1]]]
    assert tokenize_into_windows(network, ["cats)."], truncate, pretokenize=True) == [[[0, 8, 2, 3, 1]]]
