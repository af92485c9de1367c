"""A client for servers that implement OpenAI's chat completions protocol."""

import logging
import os
import re
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any

from simpletext_bench.baselines.prompts import Prompt
from simpletext_bench.baselines.responses import strip_reasoning
from simpletext_bench.errors import InputError, format_count
from simpletext_bench.scalars import normalize_whitespace

if TYPE_CHECKING:
    import httpx2

logger = logging.getLogger(__name__)

# Not OPENAI_API_KEY: a key that is set for one provider must not be sent to an arbitrary endpoint.
API_KEY_VARIABLE = "SIMPLETEXT_API_KEY"
_MAX_QUOTED_BODY_LENGTH = 300  # characters of a response body in an error message
_RESUME_HINT = "Run the same command again to resume."
_AUTHENTICATION_STATUS_CODES = (401, 403)
_INVALID_REQUEST_STATUS_CODES = (400, 422)
# The protocol has no status for a prompt that a server will never accept, so the response body is searched.
_PROMPT_REJECTION = re.compile(
    r"context[ _-](?:length|window)|exceed_context_size_error|exceeds the (?:\w+ )?context size|too long|too large"
    r"|maximum number of tokens|must have less than|content_filter",
    re.IGNORECASE,
)
# With status 429 or 500, similar words also describe load: llama.cpp's "Context size has been exceeded" means that
# parallel requests have filled its shared cache. Only these phrases override such a status.
_EXPLICIT_PROMPT_REJECTION = re.compile(
    r"exceed_context_size_error|context_length_exceeded|maximum context length|request too large"
    r"|(?:prompt|input) (?:is )?too (?:long|large)",
    re.IGNORECASE,
)
# Values of finish_reason for a complete response. Any other, such as length or repetition, marks a truncated one.
_COMPLETE_FINISH_REASONS = ("", "stop", "stop_sequence", "eos", "eos_token", "end_turn", "complete", "completed")


@dataclass(frozen=True)
class ChatEndpoint:
    """A `LanguageModel` that sends each prompt to the API at `url`. `timeout` is in seconds."""

    url: str
    model: str
    temperature: float
    timeout: float
    retries: int
    _temperature_rejected: Event = field(default_factory=Event)

    def __call__(self, prompts: Sequence[Prompt]) -> list[str]:
        """Send all `prompts` concurrently and return the responses.

        `max_tokens` is not sent, because a reasoning model would exhaust it before it starts its response.
        """
        import httpx2

        was_temperature_rejected = self._temperature_rejected.is_set()
        headers = {"Authorization": f"Bearer {api_key}"} if (api_key := _read_api_key()) else {}
        url = _build_completions_url(self.url)
        cancelled = Event()
        with (
            httpx2.Client(headers=headers, timeout=self.timeout) as client,
            ThreadPoolExecutor(len(prompts) or 1) as executor,
        ):
            try:
                return list(executor.map(partial(self._complete_prompt, client, url, cancelled), prompts))
            finally:
                cancelled.set()  # After a failure or Ctrl-C, stop the retries of the other requests.
                if self._temperature_rejected.is_set() and not was_temperature_rejected:
                    logger.warning(
                        "The model %s rejects the temperature %g, so its default is used.", self.model, self.temperature
                    )

    def _complete_prompt(self, client: "httpx2.Client", url: "httpx2.URL", cancelled: Event, prompt: Prompt) -> str:
        """Return the response to `prompt`. If the server rejects the temperature, repeat the request without it."""
        body = {"model": self.model, "messages": [{"role": "user", "content": prompt.text}]}
        if not self._temperature_rejected.is_set():
            response = self._send_request(client, url, cancelled, body | {"temperature": self.temperature})
            if response.status_code not in _INVALID_REQUEST_STATUS_CODES or "temperature" not in response.text.lower():
                return self._handle_response(response)
        response = self._send_request(client, url, cancelled, body)
        if response.is_success:  # Otherwise the first error may only have quoted a prompt that mentions temperature.
            self._temperature_rejected.set()
        return self._handle_response(response)

    def _send_request(
        self, client: "httpx2.Client", url: "httpx2.URL", cancelled: Event, body: Any
    ) -> "httpx2.Response":
        import httpx2

        from simpletext_bench.http import send_with_retries

        sleep = partial(_sleep_unless_cancelled, cancelled)
        try:
            return send_with_retries(lambda: client.post(url, json=body), self.retries, sleep=sleep)
        except httpx2.RequestError as error:
            raise self._create_retry_error(f"did not respond ({type(error).__name__})") from None

    def _handle_response(self, response: "httpx2.Response") -> str:
        """Return the completion in `response`, or "" for a rejected prompt. Raise InputError for other failures."""
        from simpletext_bench.http import is_retryable

        if _is_prompt_rejected(response):
            return ""
        if is_retryable(response):
            raise self._create_retry_error(
                f"returned {_format_response(response)}", "If it is overloaded, reduce `batch_size=`."
            )
        return _parse_completion(response)

    def _create_retry_error(self, failure: str, *hints: str) -> InputError:
        return InputError(
            f"After {format_count(self.retries + 1, 'attempt')}, the endpoint {failure}.", *hints, _RESUME_HINT
        )


def _read_api_key() -> str:
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise InputError(f"{API_KEY_VARIABLE} must contain only printable ASCII characters.")
    return api_key


def _build_completions_url(base_url: str) -> "httpx2.URL":
    import httpx2

    try:
        url = httpx2.URL(base_url)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            url.raw_host.decode().encode("idna")  # Fail now on an empty label, as the resolver would later.
            return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
    except (httpx2.InvalidURL, UnicodeError):
        pass
    # The URL is not quoted, because it may contain a password.
    raise InputError("`endpoint=` must be the URL of the API, such as http://HOST:PORT/v1 or https://HOST/v1.")


def _sleep_unless_cancelled(cancelled: Event, seconds: float) -> None:
    if cancelled.wait(seconds):
        raise CancelledError


def _is_prompt_rejected(response: "httpx2.Response") -> bool:
    """Return whether the server rejects this prompt permanently, for its length or content."""
    if response.status_code in _INVALID_REQUEST_STATUS_CODES:
        return bool(_PROMPT_REJECTION.search(response.text))
    if response.status_code in (429, 500):
        return bool(_EXPLICIT_PROMPT_REJECTION.search(response.text))
    return response.status_code == 413


def _parse_completion(response: "httpx2.Response") -> str:
    """Return the text of the first choice without reasoning, or "" if it is truncated or has no content."""
    if not response.is_success:
        if response.status_code in _AUTHENTICATION_STATUS_CODES:
            hint = f"Check the key in {API_KEY_VARIABLE}."
        else:
            hint = "Check `endpoint=` and `model=`."
        raise InputError(f"The endpoint returned {_format_response(response)}.", hint)
    try:
        body = response.json()
    except ValueError:
        body = None
    match body:
        case {"choices": [{"finish_reason": str(reason)}, *_]} if reason.lower() not in _COMPLETE_FINISH_REASONS:
            return ""
        case {"choices": [{"message": {"content": list(parts)}}, *_]}:
            return strip_reasoning("".join(map(_get_part_text, parts)))
        case {"choices": [{"message": {"content": str(text)}}, *_]}:
            return strip_reasoning(text)
        case {"choices": [{"message": dict(message)}, *_]} if message.get("content") is None:
            return ""
    raise InputError(f"Expected a chat completion from the endpoint, got {_format_response(response)}.")


def _get_part_text(part: object) -> str:
    """Return the text of a content `part`, or "" for the other types, which hold reasoning, refusals or images."""
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
    return ""


def _format_response(response: "httpx2.Response") -> str:
    """Return the status code and the start of the body for an error message, with the API key redacted."""
    # The body of an authentication error is omitted, because servers quote all or part of the rejected key.
    body = "" if response.status_code in _AUTHENTICATION_STATUS_CODES else response.text
    if api_key := _read_api_key():
        body = body.replace(api_key, "[key]")
    body = normalize_whitespace(body)
    return f"{response.status_code}: {body[:_MAX_QUOTED_BODY_LENGTH]}" if body else str(response.status_code)
