"""Defines a model's computation in torch. The torch backend runs it, and the ONNX export traces it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, override

import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel
from torch.nn.functional import normalize

from simpletext_bench.metrics.neural.hub import announce_download, is_downloaded, wrap_loading_errors
from simpletext_bench.metrics.neural.model import ModelMetadata, ModelSpec

_LOADING_HINT = (
    "The first use needs access to huggingface.co. If a downloaded file is damaged, delete the model from the "
    "Hugging Face cache."
)
# Classifiers whose output does not depend on masked padding. Others, such as GPT-2, may read the last token.
_PADDING_INVARIANT_MODEL_TYPES = frozenset(
    {
        "albert",
        "bert",
        "camembert",
        "deberta-v2",
        "distilbert",
        "electra",
        "modernbert",
        "mpnet",
        "roberta",
        "xlm-roberta",
    }
)


class OutputModule(torch.nn.Module):
    """A transformer followed by the step that `ModelSpec.output` names, which is always in float32."""

    def __init__(self, transformer: torch.nn.Module, output: str, has_token_types: bool) -> None:
        super().__init__()
        self.transformer, self.output, self.has_token_types = transformer, output, has_token_types

    @override
    def forward(
        self, token_ids: torch.Tensor, type_ids: torch.Tensor | None = None, mask: torch.Tensor | None = None
    ) -> Any:
        optional_inputs = {"token_type_ids": type_ids} if self.has_token_types else {}
        outputs = self.transformer(input_ids=token_ids, attention_mask=mask, **optional_inputs)
        if self.output == "logits":
            return outputs.logits.float()
        if self.output == "labels":
            return outputs.logits.float().softmax(dim=-1)
        states = outputs.last_hidden_state.float()
        if self.output == "text":  # mean pooling; the normalisation cancels the division by the length
            states = (states if mask is None else states * mask[..., None]).sum(dim=1)
        return normalize(states, dim=-1)


class PretrainedModel:
    """The configuration and tokenizer of `model`, from the Hugging Face cache. Missing files are downloaded.

    Code in the model's repository is never run.

    Raises:
        InputError: If the model cannot be downloaded or loaded.
    """

    def __init__(self, model: ModelSpec) -> None:
        self._model = model
        self._hub_options: dict[str, Any] = {"revision": model.revision, "trust_remote_code": False}
        with self._load_quietly():
            announce_download(model.name, model.revision)
            self._config = config = transformers.AutoConfig.from_pretrained(model.name, **self._hub_options)
            if (model.layer_count or 0) > config.num_hidden_layers:
                raise ValueError(
                    f"it has {config.num_hidden_layers} layers, but `layer` is {model.layer_count}. "
                    "Select a lower layer."
                )
            config.num_hidden_layers = model.layer_count or config.num_hidden_layers
            tokenizer = transformers.AutoTokenizer.from_pretrained(model.name, **self._hub_options)
            self.tokenizer: Tokenizer = tokenizer.backend_tokenizer
            self.has_token_types = model.output == "logits" and "token_type_ids" in tokenizer.model_input_names
            self.supports_padding = model.output != "logits" or config.model_type in _PADDING_INVARIANT_MODEL_TYPES
            self.metadata = ModelMetadata(
                max_tokens=_clamp_to_position_limit(min(tokenizer.model_max_length, model.max_tokens), config),
                labels=[label.lower() for _, label in sorted(config.id2label.items())],
                needs_leading_space=isinstance(self.tokenizer.pre_tokenizer, ByteLevel),
                layer_count=config.num_hidden_layers,
                hidden_size=config.hidden_size,
                problem_type=getattr(config, "problem_type", None),
            )

    def load_module(self, device: str, attention: str | None = None) -> OutputModule:
        """Load the float32 weights onto `device`. By default `attention` is SDPA, if the architecture has it."""
        model, is_classifier = self._model, self._model.is_classifier
        auto_class = transformers.AutoModelForSequenceClassification if is_classifier else transformers.AutoModel
        with self._load_quietly():
            transformer, loading_info = auto_class.from_pretrained(
                model.name,
                config=self._config,
                dtype=torch.float32,
                attn_implementation=attention,
                output_loading_info=True,
                **self._hub_options,
            )
            # transformers fills missing weights with random values. Only a classifier uses the pooler.
            if missing := [key for key in loading_info["missing_keys"] if is_classifier or "pooler" not in key]:
                raise ValueError(f"its checkpoint has no weights for {min(missing)}.")
            if model.output == "logits" and getattr(transformer.config, "pad_token_id", None) is None:
                transformer.config.pad_token_id = -1  # a decoder requires one for any batch, even without padding
            module = OutputModule(transformer, model.output, self.has_token_types)
            return module.eval().requires_grad_(False).to(device)

    @contextmanager
    def _load_quietly(self) -> Iterator[None]:
        """Hide transformers' list of the unused layers' weights, and its progress bars unless it must download."""
        logging, model = transformers.logging, self._model
        verbosity = logging.get_verbosity()
        with wrap_loading_errors(model.name, _LOADING_HINT):
            hide_progress = logging.is_progress_bar_enabled() and is_downloaded(model.name, model.revision)
            logging.set_verbosity_error()
            if hide_progress:
                logging.disable_progress_bar()
            try:
                yield
            finally:
                logging.set_verbosity(verbosity)
                if hide_progress:
                    logging.enable_progress_bar()


def _clamp_to_position_limit(max_tokens: int, config: Any) -> int:
    """Return `max_tokens`, or the number of usable position embeddings if that is lower.

    RoBERTa and its derivatives number positions from `padding_idx + 1`, which only the module reveals.
    """
    position_count: int = getattr(config, "max_position_embeddings", 0) or 0
    if position_count <= 0:
        return max_tokens
    with torch.device("meta"):
        modules = transformers.AutoModel.from_config(deepcopy(config), trust_remote_code=False).named_modules()
    offsets = [
        module.padding_idx + 1
        for name, module in modules
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None) is not None
    ]
    return min(max_tokens, position_count - max(offsets, default=0))
