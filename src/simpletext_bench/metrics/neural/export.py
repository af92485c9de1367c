"""Exports a model to ONNX. It runs as a subprocess, which returns the exporter's memory when it exits.

Progress goes to standard error, and an error message to standard output.
"""

import json
import shutil
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import onnx
import torch

from simpletext_bench.metrics.neural.model import GRAPH_FILE, METADATA_FILE, TOKENIZER_FILE, WEIGHTS_FILE, ModelSpec
from simpletext_bench.metrics.neural.pretrained import OutputModule, PretrainedModel


def export_model(model: ModelSpec, directory: Path) -> None:
    """Write the graph, weights, tokenizer and metadata of `model` to `directory`."""
    pretrained = PretrainedModel(model)
    module = pretrained.load_module("cpu", attention="eager")
    inputs = _build_inputs(pretrained, "an example text", 2)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            str(directory / GRAPH_FILE),
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load(directory / GRAPH_FILE)
    onnx.save(graph, directory / GRAPH_FILE, save_as_external_data=True, location=WEIGHTS_FILE)
    shutil.copymode(directory / GRAPH_FILE, directory / WEIGHTS_FILE)  # onnx makes it readable only by its owner
    pretrained.tokenizer.save(str(directory / TOKENIZER_FILE), pretty=False)
    (directory / METADATA_FILE).write_text(json.dumps(pretrained.metadata._asdict()), encoding="utf-8")
    if model.output == "logits" and find_spec("onnxruntime"):
        _verify_export(
            module, _build_inputs(pretrained, "A longer text, with other words than the example.", 3), directory
        )


def _build_inputs(pretrained: PretrainedModel, text: str, batch_size: int) -> dict[str, torch.Tensor]:
    """Return the graph's inputs, by name, for `batch_size` copies of `text`."""
    encoding = pretrained.tokenizer.encode(text, text if pretrained.has_token_types else None)
    rows = {"ids": encoding.ids} | ({"type_ids": encoding.type_ids} if pretrained.has_token_types else {})
    return {name: torch.tensor([row] * batch_size) for name, row in rows.items()}


def _verify_export(module: OutputModule, inputs: dict[str, torch.Tensor], directory: Path) -> None:
    """Raise ValueError if the export and `module` disagree. Tracing can turn an input's shape into a constant."""
    from simpletext_bench.metrics.neural.onnx_backend import OnnxBackend

    backend = OnnxBackend(directory)
    backend.load_weights()
    token_ids, *type_ids = (tensor.numpy() for tensor in inputs.values())
    actual = torch.from_numpy(backend.forward(token_ids, token_ids >= 0, *type_ids))
    if not torch.allclose(actual, module(*inputs.values()), rtol=1e-3, atol=1e-3):
        raise ValueError("The export's outputs differ from the model's. This architecture runs only on torch.")


if __name__ == "__main__":
    try:
        export_model(ModelSpec(*json.loads(sys.argv[1])), Path(sys.argv[2]))
    except Exception as error:  # a model that the user names can fail in any way
        print("\n".join(str(error).strip().splitlines()[:2]))
        sys.exit(1)
