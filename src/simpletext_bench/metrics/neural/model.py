"""The specification of a model, and the files and libraries of its ONNX export."""

import re
from typing import Literal, NamedTuple

PINNED_NAME = re.compile(r"(?P<name>[\w.-]+(?:/[\w.-]+)?)@(?P<revision>[0-9a-f]{40})")

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "model.weights"  # external weights load three times as fast, and in half the memory
TOKENIZER_FILE = "tokenizer.json"
METADATA_FILE = "metadata.json"
EXPORT_FILES = (GRAPH_FILE, WEIGHTS_FILE, TOKENIZER_FILE, METADATA_FILE)

# The wheels that a bundle needs to run an export, with patterns for the files that it ships.
ONNX_LIBRARIES = {
    "onnxruntime": [
        "onnxruntime/*.py",
        "onnxruntime/capi/*pybind*",
        "onnxruntime/capi/*providers*",
        "onnxruntime/LICENSE",
        "onnxruntime/*.txt",
        "*.dist-info/*",
    ],
    "tokenizers": ["*"],
    "tqdm": ["*"],
}


class ModelSpec(NamedTuple):
    """A model on the Hugging Face hub, and what it computes.

    Attributes:
        name: The repository, as OWNER/NAME.
        revision: The full commit hash.
        output: "tokens" for a unit vector for each token, "text" for their mean at unit length, "labels" for
            each label's probability, or "logits" for a classifier's or regressor's raw outputs. Only a model with
            "logits" receives token type ids.
        layer_count: The number of layers to run, or None for all.
        max_tokens: The maximum input length, unless the tokenizer's is lower.
    """

    name: str
    revision: str
    output: Literal["text", "tokens", "labels", "logits"]
    layer_count: int | None = None
    max_tokens: int = 512

    @property
    def is_classifier(self) -> bool:
        return self.output in ("labels", "logits")

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def signature(self) -> str:
        return f"{self.short_name}@{self.revision[:12]}"

    @property
    def key(self) -> str:
        """A directory name that identifies the model's outputs."""
        return f"{self.name.replace('/', '--')}-{self.revision[:12]}-{self.output}{self.layer_count or ''}"

    @property
    def export_path(self) -> str:
        """The directory of the export, relative to the cache or to a bundle's reference data."""
        return f"models/{self.key}"


class ModelMetadata(NamedTuple):
    """The properties of a model that are read from its configuration and tokenizer."""

    max_tokens: int
    labels: list[str]  # lower-cased, in the order of the probabilities
    needs_leading_space: bool  # a byte-level tokenizer encodes the first word like the others only after a space
    layer_count: int
    hidden_size: int
    problem_type: str | None = None  # as in the model's configuration, such as "multi_label_classification"
