"""Generates responses with a local Hugging Face model: an encoder-decoder, a chat model or a plain causal model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from simpletext_bench.baselines.models import load_model, prepare_loading
from simpletext_bench.baselines.prompts import LanguageModel, Prompt
from simpletext_bench.baselines.responses import find_open_reasoning_tag, strip_reasoning
from simpletext_bench.errors import InputError

_LARGE_MODEL_HINT = (
    'For a small model, use `model="HuggingFaceTB/SmolLM2-360M-Instruct"` (0.7 GB); `endpoint=` requires no download.'
)
# For models such as T5, which have no position limit but whose memory use is quadratic in the input length.
_DEFAULT_CONTEXT_LENGTH = 4096
_GENERATIVE_ARCHITECTURE_SUFFIXES = ("Generation", "CausalLM", "LMHeadModel")


def create_local_model(name: str) -> LanguageModel:
    """Return a `LanguageModel` that loads the model `name` when it receives its first prompt."""
    load_once = cache(_load_generative_model)
    return lambda prompts: _generate_responses(*load_once(name), prompts) if prompts else []


def _load_generative_model(name: str) -> tuple[Any, Any]:
    """Return the tokenizer and the model `name`, configured for batched generation."""
    import transformers

    with prepare_loading(name, _LARGE_MODEL_HINT) as revision:
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
    # transformers would give an encoder such as BERT a randomly initialised head, which generates noise.
    architectures = config.architectures or ["CausalLM"]
    if not any(architecture.endswith(_GENERATIVE_ARCHITECTURE_SUFFIXES) for architecture in architectures):
        raise InputError(f"The model {name} does not generate text. Set `model=` to an instruction or chat model.")
    auto_class = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    tokenizer, model = load_model(name, auto_class, _LARGE_MODEL_HINT)
    tokenizer.padding_side = "right" if config.is_encoder_decoder else "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.generation_config.max_length = None  # `Prompt.max_tokens` sets the limit instead.
    return tokenizer, model


def _generate_responses(tokenizer: Any, model: Any, prompts: Sequence[Prompt]) -> list[str]:
    """Return the responses to `prompts`, generating them one at a time if the batch exceeds the context length.

    A prompt that exceeds it alone gets "", because truncating the prompt would silently lose text.
    """
    text_config = model.config.get_text_config()
    context_length = getattr(text_config, "max_position_embeddings", None) or _DEFAULT_CONTEXT_LENGTH
    encoded_prompts = [_encode_prompt(tokenizer, prompt.text) for prompt in prompts]
    lengths = max(map(len, encoded_prompts)), max(prompt.max_tokens for prompt in prompts)
    required_length = max(lengths) if model.config.is_encoder_decoder else sum(lengths)
    if required_length <= context_length:
        return _generate_batch(tokenizer, model, encoded_prompts, prompts)
    if len(prompts) == 1:
        return [""]
    return [_generate_responses(tokenizer, model, [prompt])[0] for prompt in prompts]


def _encode_prompt(tokenizer: Any, text: str) -> list[int]:
    """Return the token ids of `text`, within the chat template if `tokenizer` has one."""
    if has_chat_template := bool(tokenizer.chat_template):
        messages = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
    return list(tokenizer(text, add_special_tokens=not has_chat_template, verbose=False)["input_ids"])


def _generate_batch(
    tokenizer: Any, model: Any, encoded_prompts: list[list[int]], prompts: Sequence[Prompt]
) -> list[str]:
    inputs = tokenizer.pad({"input_ids": encoded_prompts}, return_tensors="pt", verbose=False).to(model.device)
    outputs = model.generate(
        **inputs,
        max_new_tokens=max(prompt.max_tokens for prompt in prompts),
        do_sample=False,
        repetition_penalty=1.0,  # Some models configure a penalty, which discourages copying from the source.
        pad_token_id=tokenizer.pad_token_id,
    )
    # Skip the decoder's start token, or the prompt that a causal model repeats.
    start = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    return [
        _decode_response(tokenizer, model, prompt, prompt_ids, output_ids[start : start + prompt.max_tokens].tolist())
        for prompt, prompt_ids, output_ids in zip(prompts, encoded_prompts, outputs, strict=True)
    ]


def _decode_response(tokenizer: Any, model: Any, prompt: Prompt, prompt_ids: list[int], response_ids: list[int]) -> str:
    """Decode `response_ids` without reasoning and special tokens. Apply `prompt.on_truncation` if there is no EOS."""
    eos_ids = model.generation_config.eos_token_id
    is_truncated = set(eos_ids if isinstance(eos_ids, list) else [eos_ids]).isdisjoint(response_ids)
    # Some models delimit their reasoning with special tokens, so remove the reasoning first.
    text = strip_reasoning(find_open_reasoning_tag(tokenizer.decode(prompt_ids)) + tokenizer.decode(response_ids))
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, "")
    if not is_truncated:
        return text.strip()
    return prompt.on_truncation(text.strip()) if prompt.on_truncation else ""
