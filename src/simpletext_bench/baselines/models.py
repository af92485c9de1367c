"""Loads the baselines' Hugging Face models onto the device that the option `device` selects."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from simpletext_bench.metrics.neural.config import AUTO_DEVICE, DEVICE_HELP, parse_device
from simpletext_bench.metrics.neural.devices import resolve_device
from simpletext_bench.metrics.neural.hub import announce_download, wrap_loading_errors
from simpletext_bench.options import Option

DEVICE_OPTION = Option("device", AUTO_DEVICE, DEVICE_HELP)
# The default models are pinned, so that results stay reproducible after their authors update them.
MODEL_REVISIONS = {
    "FacebookAI/roberta-large": "722cf37b1afa9454edce342e7895e588b6ff1d59",
    "FacebookAI/xlm-roberta-large": "c23d21b0620b635a76227c604d44e43a9f0ee389",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
_MAX_WORD_TOKENS = 16
_requested_device = ContextVar("requested_device", default=AUTO_DEVICE)


@contextmanager
def use_device(device: str | None) -> Iterator[None]:
    """Load all models within the block onto `device`. None means "auto"."""
    token = _requested_device.set(parse_device(device))
    try:
        yield
    finally:
        _requested_device.reset(token)


def get_device() -> str:
    """Return the torch device of the running baseline."""
    return resolve_device(_requested_device.get())


@contextmanager
def prepare_loading(name: str, large_model_hint: str = "") -> Iterator[str]:
    """Announce the download of the model `name`, yield its revision, and raise InputError if the block fails."""
    revision = MODEL_REVISIONS.get(name, "main")
    with wrap_loading_errors(name, "Use the name of a model on huggingface.co, or a local directory."):
        announce_download(name, revision, large_model_hint)
        yield revision


def load_model(name: str, auto_class: str, large_model_hint: str = "", **settings: Any) -> tuple[Any, Any]:
    """Return the tokenizer and the model in evaluation mode. `auto_class` names an Auto class of transformers."""
    device = get_device()
    import transformers

    with prepare_loading(name, large_model_hint) as revision:
        model = getattr(transformers, auto_class).from_pretrained(name, revision=revision, **settings)
        return transformers.AutoTokenizer.from_pretrained(name, revision=revision), model.to(device).eval()


def select_fastest_dtype() -> str:
    """Return "bfloat16" if the device supports it natively, or else "float32".

    Native bfloat16 is several times faster than float32, and emulated bfloat16 is several times slower.
    """
    import torch

    device = get_device()
    if device.startswith("cuda"):
        with torch.cuda.device(device):
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if is_native else "float32"


class WordEncoder:
    """An encoder that is applied to words without their context. The arguments are those of `load_model`."""

    def __init__(self, name: str, auto_class: str, **settings: Any) -> None:
        self.cache_key = [name, settings]
        self.tokenizer, self.model = load_model(name, auto_class, **settings)
        # Reject a decoder now: it loads without error, but cannot pad a batch or requires further inputs.
        with prepare_loading(name):
            self.encode_words(["a", "b c"])

    def encode_words(self, words: list[str]) -> tuple[Any, Any]:
        """Return the model's output for the batch `words`, and the attention mask, which is 0 for padding."""
        inputs = self.tokenizer(words, padding=True, truncation=True, max_length=_MAX_WORD_TOKENS, return_tensors="pt")
        return self.model(**inputs.to(self.model.device)), inputs["attention_mask"]
