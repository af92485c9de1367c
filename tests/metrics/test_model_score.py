import json
import math
from pathlib import Path

import numpy as np
import pytest

import simpletext_bench
from simpletext_bench import InputError, Scorer, TextScorer, load_collection, score_lines
from simpletext_bench.metrics.model_score import ModelScore
from simpletext_bench.metrics.neural import hub, loading
from simpletext_bench.metrics.neural.config import BUNDLE_INFERENCE
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural.sequence_scoring import SequenceScorer
from tests.helpers import DEMO_DATA
from tests.metrics.neural.toy import compute_metric_statistics

# The toy regressor counts the tokens other than "not", and counts those of a pair's second text twice.
REGRESSOR, CLASSIFIER = (f"toy/{name}@{'a' * 40}" for name in ("regressor", "classifier"))
PAIRS = json.loads(Path(__file__).with_name("bertscore.json").read_bytes())["pairs"][:8]
REAL_INPUTS = [(pair["references"][0], pair["candidate"]) for pair in PAIRS] + [("Pain [SEP] fell.", ""), ("", "No")]


def compute_item_scores(predictions, **options):
    sources, references = ["drugs help"] * len(predictions), [["cats", "cats sleep ."]] * len(predictions)
    statistics = compute_metric_statistics(
        ModelScore, sources, references, predictions, **{"model": REGRESSOR} | options
    )
    return statistics.compute_item_scores()["model_score"].tolist()


def build_options(**options):
    return {"model_score": {"model": REGRESSOR} | options}


@pytest.mark.parametrize(
    ("model_input", "expected"),
    [("prediction", [4, 3, 2]), ("source,prediction", [10, 8, 6]), ("reference,prediction", [10, 8, 6])],
)
def test_model_score_passes_token_types_and_averages_references(exported_models, model_input, expected):
    assert compute_item_scores(["cats sleep", "cats", ""], input=model_input) == expected


def test_label_selects_softmax_of_classifier_and_sigmoid_of_single_output(exported_models):
    probability = math.exp(9) / (math.exp(2) + math.exp(9) + 1)
    assert compute_item_scores(["not"], model=CLASSIFIER, label="Contradiction") == pytest.approx([probability])
    assert compute_item_scores(["not"], label="LABEL_0") == pytest.approx([1 / (1 + math.exp(-2))])


@pytest.mark.parametrize(("problem_type", "expected"), [("regression", 2), ("multi_label_classification", 0.880797)])
def test_problem_type_selects_activation(exported_models, problem_type, expected):
    network = loading.load_network(ModelSpec("toy", "0", "logits"))
    network.metadata = network.metadata._replace(problem_type=problem_type)
    assert SequenceScorer(network, "neutral", 512).compute_scores([("not",)]) == pytest.approx({("not",): expected})


@pytest.mark.parametrize(("max_tokens", "limit", "truncated"), [(8, 8, "2 inputs"), (512, 12, "1 input")])
def test_model_score_truncates_with_warning(exported_models, max_tokens, limit, truncated):
    predictions, options = ["cats " * 20, "cats " * 10], build_options(max_tokens=max_tokens)
    result = score_lines(predictions, ["drugs", "sleep"], metrics=["model_score"], options=options)
    assert result.scores == {"model_score": limit}
    assert f"model_score truncated {truncated} to {limit} tokens, and ignored the rest." in result.warnings


def test_reference_input_without_references_is_rejected(exported_models):
    arguments = {"metrics": ["model_score"], "options": build_options(input="reference,prediction")}
    with pytest.raises(InputError, match="model_score needs references"):
        score_lines(["cats"], ["drugs"], **arguments)
    with pytest.raises(InputError, match="model_score needs references"):
        TextScorer(["drugs"], **arguments).each(["cats"])


def test_model_score_in_text_scorer(exported_models):
    scorer = TextScorer(["drugs", "sleep"], [["cats"], ["help"]], metrics=["model_score"], options=build_options())
    assert list(scorer.each(["drugs help", ""])["model_score"]) == [4, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "requires the option `model_score.model`"),
        ({"model": "."}, "has no config.json"),
        ({"model": ".@main"}, "is a local path"),
        ({"model": CLASSIFIER}, "has 3 labels: neutral, contradiction, entailment"),
        ({"model": CLASSIFIER, "label": "neutrl"}, "did you mean neutral"),
    ],
)
def test_model_score_rejects_invalid_model_or_label(exported_models, options, message):
    with pytest.raises(InputError, match=message):
        compute_item_scores(["cats"], **options)


def test_signature_has_commit_of_unpinned_model(exported_models, monkeypatch):
    monkeypatch.setattr(hub, "resolve_revision", lambda name, revision: {"main": "b" * 40}[revision])
    options = build_options(model="toy/classifier", input="source,prediction", label="Neutral", max_tokens=128)
    scorer = Scorer(load_collection(task="passage-simplification"), ["model_score"], options)
    assert "|model_score:classifier@bbbbbbbbbbbb-source+prediction-max128-neutral|" in scorer.signature


@pytest.mark.parametrize(("better", "direction"), [("higher", 1), ("lower", -1)])
def test_model_score_ranks_only_with_direction(exported_models, better, direction):
    collection = load_collection(task="passage-simplification")
    with pytest.raises(InputError, match="no score that can be the primary"):
        Scorer(collection, ["model_score"], build_options()).get_ranking_spec()
    assert Scorer(collection, ["model_score"], build_options(better=better)).get_ranking_spec().direction == direction


def test_language_scores_of_model_metrics_average_to_overall_score(exported_models):
    data = DEMO_DATA / "multilingual/dev"
    scorer = Scorer(data, ["model_score", "source_bertscore"], build_options())
    scores = scorer.score(simpletext_bench.baseline("first-half", data)).scores
    for key in ("model_score", "source_bertscore_r"):
        assert scores[key] == pytest.approx(
            np.mean([scores[variant.prefix + key] for variant in scorer.language_variants])
        )


def compute_transformers_logits(model, inputs, max_tokens):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model.name, revision=model.revision)
    module = AutoModelForSequenceClassification.from_pretrained(model.name, revision=model.revision).requires_grad_(
        False
    )
    settings = {"truncation": True, "max_length": max_tokens, "return_tensors": "pt"}
    return [module(**tokenizer(*([text] for text in texts), **settings)).logits[0] for texts in inputs]


@pytest.mark.full
@pytest.mark.parametrize("backend", ["torch", "onnxruntime"])
@pytest.mark.parametrize(
    ("name", "revision", "label"),
    [
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a", None),
        (
            "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            "714eb0fa89d2f80546fda750413ed43d93601a13",
            "POSITIVE",
        ),
    ],
)
def test_model_score_matches_transformers(name, revision, label, backend, tmp_path):
    pytest.importorskip(backend)
    model = ModelSpec(name, revision, "logits", max_tokens=32_768)
    if backend == "torch":
        network = loading._load_torch_network.__wrapped__(model, "cpu", "float32", tmp_path)
    else:
        network = loading.load_network(model, BUNDLE_INFERENCE)
    inputs = [texts[1:] for texts in REAL_INPUTS] if label else REAL_INPUTS
    for max_tokens in (16, 512):
        logits = compute_transformers_logits(model, inputs, max_tokens)
        expected = [float(row.softmax(0)[1] if label else row[0]) for row in logits]
        scores = SequenceScorer(network, label, max_tokens).compute_scores(inputs)
        assert [scores[texts] for texts in inputs] == pytest.approx(expected, abs=1e-5)


@pytest.fixture
def decoder(tmp_path):
    """A random GPT-2 regressor, which reads its last token, and has neither a padding token nor special tokens."""
    import torch
    from transformers import GPT2Config, GPT2ForSequenceClassification, GPT2Tokenizer

    torch.manual_seed(0)
    sizes = {"vocab_size": 4, "n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 64, "num_labels": 1}
    config = GPT2Config(initializer_range=0.5, bos_token_id=0, eos_token_id=0, **sizes)
    GPT2ForSequenceClassification(config).save_pretrained(tmp_path / "gpt2")
    GPT2Tokenizer(vocab={"<|endoftext|>": 0, "a": 1, "e": 2, "t": 3}, merges=[]).save_pretrained(tmp_path / "gpt2")
    return ModelSpec(str(tmp_path / "gpt2"), "0" * 40, "logits")


@pytest.mark.full
def test_decoder_scores_do_not_depend_on_batch(decoder, tmp_path):
    inputs = [("ate",), ("tea",), ("at",), ("eat" * 30,)]
    expected = dict(zip(inputs, map(float, compute_transformers_logits(decoder, inputs, 64)), strict=True))
    network = loading._load_torch_network.__wrapped__(decoder, "cpu", "float32", tmp_path)
    scores = SequenceScorer(network, None, 512).compute_scores([*inputs, ("",)])
    assert scores == pytest.approx(expected | {("",): 0}, abs=1e-5)


def save_roberta_regressor(directory, seed):
    """Save a random regressor with 18 position embeddings, whose tokeniser states no length limit."""
    import torch
    from transformers import RobertaConfig, RobertaForSequenceClassification, RobertaTokenizer

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = RobertaConfig(vocab_size=8, max_position_embeddings=18, num_labels=1, initializer_range=0.5, **sizes)
    RobertaForSequenceClassification(config).save_pretrained(directory)
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "a", "e", "t"]
    RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[]).save_pretrained(directory)


@pytest.mark.full
def test_local_roberta_is_padded_truncated_to_position_limit_and_signed_by_content(monkeypatch, tmp_path):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path / "cache"))
    directory, predictions, signatures = tmp_path / "regressor", ["ate", "at", "eat" * 30], set()
    for seed in range(2):
        save_roberta_regressor(directory, seed)
        options = build_options(model=str(directory))
        result = score_lines(predictions, ["x", "y", "z"], metrics=["model_score"], options=options, device="cpu")
        model = ModelSpec(str(directory), "0" * 40, "logits")
        logits = compute_transformers_logits(model, [(text,) for text in predictions], 16)
        assert [item["model_score"] for item in result.items] == pytest.approx(list(map(float, logits)), abs=1e-5)
        signatures.add(result.signature)
    assert len(signatures) == 2
    assert loading._load_torch_network.__wrapped__(model, "cpu", "float32", tmp_path).backend.supports_padding


@pytest.mark.full
def test_export_that_differs_from_model_is_rejected(decoder, monkeypatch, tmp_path):
    pytest.importorskip("onnxruntime")
    from simpletext_bench.metrics.neural.export import export_model
    from simpletext_bench.metrics.neural.pretrained import OutputModule

    # Tracing stores the Python integer as a constant.
    def forward(self, token_ids):
        return self.transformer.transformer.wpe(token_ids)[:, 0, :1] + int(token_ids.shape[1])

    monkeypatch.setattr(OutputModule, "forward", forward)
    with pytest.raises(ValueError, match="outputs differ from the model's"):
        export_model(decoder, tmp_path)


@pytest.mark.full
def test_model_that_requires_its_own_code_is_rejected_without_prompt(monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "own.Config"}})
    )
    (tmp_path / "own.py").write_text("raise SystemExit('the repository code ran')")
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    with pytest.raises(InputError, match="custom code"):
        loading._load_torch_network.__wrapped__(
            ModelSpec(str(tmp_path), "0" * 40, "logits"), "cpu", "float32", tmp_path
        )
