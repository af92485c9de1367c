"""Mocks the ONNX export with a model of ten words, so that everything around a model is tested without torch."""

import json

import numpy as np
import pytest

from simpletext_bench.metrics.items import ItemBatch, PredictionBatch, SimplificationItem
from simpletext_bench.metrics.neural import loading
from simpletext_bench.metrics.neural.model import GRAPH_FILE, METADATA_FILE, TOKENIZER_FILE, WEIGHTS_FILE, ModelMetadata
from simpletext_bench.options import parse_options
from simpletext_bench.text.languages import Language

WORDS = ["<s>", "</s>", "?", ".", "drugs", "help", "harm", "not", "cats", "sleep"]
MAX_TOKENS = 12
# A word's vector ignores its context, and is orthogonal to all the others.
VECTORS = np.eye(len(WORDS), 256, dtype=np.float32)
# A pair is a contradiction if it has the word "not".
LOGITS = np.array([[0, 9, 0] if word == "not" else [1, 0, 0] for word in WORDS], dtype=np.float32)
LABELS = ["neutral", "contradiction", "entailment"]
_load_onnx_network = loading._load_onnx_network.__wrapped__
_GRAPHS = {
    "tokens": "output = Gather(table, ids)",
    "text": "rows = Gather(table, ids) top = ReduceMax<axes=[1], keepdims=0>(rows) output = LpNormalization(top)",
    "labels": "rows = Gather(table, ids) top = ReduceMax<axes=[1], keepdims=0>(rows) output = Softmax(top)",
    # The sum of the rows of `LOGITS` for the tokens, in which those of a pair's second text count twice.
    "logits": "rows = Gather(table, ids) types = Cast<to=1>(type_ids) last = Constant<value=int64[1] {2}>() "
    "first = Constant<value=int64[1] {1}>() weights = Unsqueeze(types, last) extra = Mul(rows, weights) "
    "weighted = Add(rows, extra) output = ReduceSum<keepdims=0>(weighted, first)",
}


def use_toy_models(monkeypatch, cache_directory):
    """Replace every model with a toy model, and return a list that records each exported `ModelSpec`."""
    pytest.importorskip("onnxruntime", reason="onnxruntime is not installed; it has no build for Python 3.15")
    exported = []
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(cache_directory))
    monkeypatch.setattr(
        loading, "_run_export", lambda model, path: exported.append(model) or _write_toy_export(model, path)
    )
    monkeypatch.setattr(loading, "_has_cached_export", lambda model: True)  # selects onnxruntime, which exports it
    # Each use loads the files, as a new process would.
    monkeypatch.setattr(loading, "_load_onnx_network", _load_onnx_network)
    return exported


def compute_metric_statistics(metric, sources, references, predictions, language="en", **options):
    """Return the single `SufficientStatistics` of the class `metric` for `predictions`, without imputation."""
    values = [SimplificationItem(source, tuple(texts)) for source, texts in zip(sources, references, strict=True)]
    items = ItemBatch(values, Language(language))
    instance = metric(items, parse_options(metric.name, metric.options, options))
    (statistics,) = instance.compute_statistics(PredictionBatch(items, np.arange(len(predictions)), predictions))
    return statistics


def _write_toy_export(model, directory):
    import onnx
    import onnx.parser
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    shape = "float[texts, tokens, width]" if model.output == "tokens" else "float[texts, width]"
    inputs = "int64[texts, tokens] ids" + (", int64[texts, tokens] type_ids" if model.output == "logits" else "")
    graph = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]>toy ({inputs}) => ({shape} output) {{ {_GRAPHS[model.output]} }}'
    )
    labels = ["label_0"] if model.short_name == "regressor" else LABELS
    table = LOGITS[:, : len(labels)] if model.is_classifier else VECTORS
    graph.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(graph, directory / GRAPH_FILE, save_as_external_data=True, location=WEIGHTS_FILE, size_threshold=0)

    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, unk_token="?"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("</s>", 1), ("<s>", 0))
    tokenizer.save(str(directory / TOKENIZER_FILE))
    metadata = ModelMetadata(MAX_TOKENS, labels, needs_leading_space=False, layer_count=1, hidden_size=table.shape[1])
    (directory / METADATA_FILE).write_text(json.dumps(metadata._asdict()))
