"""The options that select a local or remote language model, shared by `llm` and `nlpalma`."""

from collections.abc import Mapping
from typing import Any

from simpletext_bench.baselines.base import BaselineJob, RequiredExtra
from simpletext_bench.baselines.chat_endpoint import API_KEY_VARIABLE, ChatEndpoint
from simpletext_bench.baselines.local_model import create_local_model
from simpletext_bench.baselines.models import DEVICE_OPTION
from simpletext_bench.baselines.prompts import LanguageModel
from simpletext_bench.options import Option

MODEL_EXTRA = RequiredExtra("baselines", ["torch", "transformers"], unless_option="endpoint")
MODEL_OPTIONS = (
    Option("model", "Qwen/Qwen3-4B-Instruct-2507", "A Hugging Face model or directory, or the endpoint's model."),
    DEVICE_OPTION,
    Option("endpoint", None, f"The URL of an OpenAI-compatible API. Its key is read from {API_KEY_VARIABLE}."),
    Option("temperature", 0.0, "The endpoint's temperature. A local model decodes greedily.", minimum=0),
    Option("timeout", 120.0, "The timeout of a request to the endpoint, in seconds.", minimum=0.1),
    Option("retries", 5, "Retries after a timeout, a lost connection, or the status 408, 429 or 5xx.", minimum=0),
)
# Appended to prompts for other languages, because the prompts themselves are in English.
_NO_TRANSLATION_INSTRUCTION = "Keep to the language of the given text, and do not translate it."
_OPTIONS_WITHOUT_EFFECT_ON_RESPONSES = ("batch_size", "device", "timeout", "retries")


def create_language_model(job: BaselineJob, is_verbatim: bool = False) -> LanguageModel:
    """Return the language model that `job.options` select.

    Unless `is_verbatim` is true, each prompt also instructs it to respond in the target's language.
    """
    options = job.options
    if options["endpoint"] is None:
        language_model = create_local_model(options["model"])
    else:
        language_model = ChatEndpoint(
            options["endpoint"], options["model"], options["temperature"], options["timeout"], options["retries"]
        )
    if is_verbatim or job.target.language.base_code == "en":
        return language_model
    return lambda prompts: language_model(
        [prompt._replace(text=f"{prompt.text}\n\n{_NO_TRANSLATION_INSTRUCTION}") for prompt in prompts]
    )


def select_checkpoint_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `options` that must be unchanged for an interrupted run to resume."""
    return {name: value for name, value in options.items() if name not in _OPTIONS_WITHOUT_EFFECT_ON_RESPONSES}
