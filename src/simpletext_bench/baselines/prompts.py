"""Prompts, the interface of a language model, and cascades of fallback prompts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

NO_RESPONSE_MESSAGE = "the model's response was unusable or truncated, or the prompt exceeded its context length"


class Prompt(NamedTuple):
    text: str
    max_tokens: int  # of the response; small models tend to repeat themselves indefinitely
    # Returns the complete part of a response that reached `max_tokens`. If None, such a response is discarded.
    on_truncation: Callable[[str], str] | None = None


# Returns one response per prompt, without reasoning or truncated text. It is empty if the model produced none.
type LanguageModel = Callable[[Sequence[Prompt]], list[str]]


def run_prompt_cascade[Item, Result](
    language_model: LanguageModel,
    items: Sequence[Item],
    build_prompts: Callable[[Item], Sequence[Prompt]],
    parse_response: Callable[[Item, str], Result],
) -> list[Result | None]:
    """Try each item's prompts in order until `parse_response` returns a non-empty result, or else give it None.

    Each round sends one batch, with the next prompt of every item that has no result yet.
    """
    results: list[Result | None] = [None] * len(items)
    remaining_prompts = [list(build_prompts(item)) for item in items]
    while pending := [index for index, prompts in enumerate(remaining_prompts) if prompts and results[index] is None]:
        responses = language_model([remaining_prompts[index].pop(0) for index in pending])
        for index, response in zip(pending, responses, strict=True):
            results[index] = parse_response(items[index], response) or None
    return results


def estimate_response_tokens(text: str) -> int:
    """Return a token limit for about twice the length of `text`, at four UTF-8 bytes per token.

    Counting characters instead would give Chinese too few tokens.
    """
    return 24 + len(text.encode(errors="replace")) // 2
