"""The torch backend, on the CPU and on this machine's GPU if it has one."""

import json
from pathlib import Path

import numpy as np
import pytest

from simpletext_bench import InputError
from simpletext_bench.metrics.bertscore import ENCODERS
from simpletext_bench.metrics.contradictions import MODELS
from simpletext_bench.metrics.neural import hub, loading, network
from simpletext_bench.metrics.neural.config import BUNDLE_INFERENCE
from simpletext_bench.metrics.neural.devices import find_gpu_type
from simpletext_bench.metrics.neural.entailment import compute_label_probabilities
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural.similarity import TextSimilarity
from simpletext_bench.metrics.neural.token_matching import TokenMatcher
from simpletext_bench.metrics.semantic import MODEL

pytestmark = pytest.mark.full

DEVICES = ["cpu", *filter(None, [find_gpu_type()])]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "drugs", "help", "harm", "not", "cats", "sleep"]
PREDICTIONS = ["drugs help.", "", "cats not sleep. " * 9, "cats sleep", "harm"]
REFERENCES = [["drugs not help.", "cats"], ["cats"], ["cats sleep. " * 12], ["cats sleep"], ["drugs harm cats", ""]]


def score_texts(loaded, predictions=PREDICTIONS, references=REFERENCES):
    """The values of the metric that uses this kind of model."""
    all_references = [text for texts in references for text in texts]
    if loaded.model.output == "tokens":
        return TokenMatcher(loaded, all_references).compute_scores(predictions, references)
    if loaded.model.output == "text":
        return TextSimilarity(loaded, all_references).compute_cosines(predictions, references)
    pairs = [(texts[0], prediction) for prediction, texts in zip(predictions, references, strict=True)]
    return np.array(compute_label_probabilities(loaded, pairs, "contradiction"))


def load_with_torch(model, device, cache_directory, precision="float32"):
    return loading._load_torch_network.__wrapped__(model, device, precision, cache_directory)


@pytest.fixture(scope="module")
def random_model(tmp_path_factory):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(WORDS), initializer_range=0.3, **sizes)).save_pretrained(directory)
    BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)}).save_pretrained(directory)
    return ModelSpec(str(directory), "0" * 40, "tokens", layer_count=2, max_tokens=16)


@pytest.fixture(scope="module")
def expected_scores(random_model, tmp_path_factory):
    """From batches of one input, which have no padding."""
    loaded = load_with_torch(random_model, "cpu", tmp_path_factory.mktemp("cache"))
    loaded.backend.batch_tokens = 0
    return score_texts(loaded)


@pytest.mark.parametrize(
    "model",
    [ENCODERS["roberta-base"].model, MODEL, *dict.fromkeys(MODELS.values())],
    ids=lambda model: model.short_name,
)
def test_torch_agrees_with_onnxruntime_on_real_weights(model, tmp_path):
    pytest.importorskip("onnxruntime")
    pairs = json.loads((Path(__file__).parents[1] / "bertscore.json").read_bytes())["pairs"][:16]
    texts = [pair["candidate"] for pair in pairs], [pair["references"] for pair in pairs]
    expected = score_texts(loading.load_network(model, BUNDLE_INFERENCE), *texts)
    for device in DEVICES:
        scores = score_texts(load_with_torch(model, device, tmp_path / device), *texts)
        assert scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_vectors_are_cached_by_precision(random_model, expected_scores, embedded, monkeypatch, tmp_path, device):
    monkeypatch.setattr(network, "_CACHE_BYTES_PER_SECOND", float("inf"))
    input_counts = []
    for precision, tolerance in [("float16", 5e-3), ("float32", 1e-5)] * 2:
        embedded.clear()
        scores = score_texts(load_with_torch(random_model, device, tmp_path, precision))
        assert scores == pytest.approx(expected_scores, abs=tolerance)
        input_counts.append(len(embedded))
    assert input_counts[0] == input_counts[1] > input_counts[2] == input_counts[3]
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".npy"}  # no copy of the weights


@pytest.mark.parametrize("device", DEVICES)
def test_scores_survive_running_out_of_memory(random_model, expected_scores, monkeypatch, tmp_path, device):
    import torch

    loaded = load_with_torch(random_model, device, tmp_path)
    forward, batch_sizes = loaded.backend.forward, []

    def forward_with_limit(token_ids, *arguments):
        batch_sizes.append(len(token_ids))
        if len(token_ids) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(token_ids, *arguments)

    monkeypatch.setattr(loaded.backend, "forward", forward_with_limit)
    monkeypatch.setattr(loaded.backend, "_fits_on_device", lambda byte_count: False)
    assert score_texts(loaded) == pytest.approx(expected_scores, abs=1e-5)
    assert max(batch_sizes) > 2


@pytest.mark.parametrize("device", DEVICES)
def test_precision_settings_of_training_loop_are_ignored_and_restored(random_model, expected_scores, tmp_path, device):
    import torch

    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.bfloat16):
            scores = score_texts(load_with_torch(random_model, device, tmp_path))
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert scores == pytest.approx(expected_scores, abs=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_overflow_in_float16_is_an_error(random_model, tmp_path, device):
    loaded = load_with_torch(random_model, device, tmp_path, "float16")
    loaded.backend.load_weights()
    loaded.backend._module.transformer.encoder.layer[0].output.dense.weight.mul_(1e6)
    with pytest.raises(InputError, match=r"NaN or infinity in float16.*--device cpu"):
        score_texts(loaded)
    assert not list(tmp_path.rglob("*.npy"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"layer_count": 4}, "it has 3 layers, but `layer` is 4"), ({"output": "labels"}, "no weights for classifier")],
)
def test_missing_layers_or_weights_are_rejected(random_model, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_with_torch(random_model._replace(**changes), "cpu", tmp_path).backend.load_weights()


def test_first_use_states_download_size(random_model, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(hub, "is_downloaded", lambda *_: False)
    monkeypatch.setattr(hub, "fetch_download_size", lambda *_: 438_000_000)
    hub.announce_download.cache_clear()
    load_with_torch(random_model, "cpu", tmp_path)
    assert f"Downloading the model {random_model.name}, 438 MB." in caplog.text
