"""Retries of HTTP requests, with exponential backoff."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_result, stop_after_attempt

MAX_RETRY_DELAY_SECONDS = 60.0
TRANSPORT_ERRORS = (httpx2.TimeoutException, httpx2.NetworkError, httpx2.RemoteProtocolError, httpx2.ProxyError)


def is_retryable(response: httpx2.Response) -> bool:
    """Return whether the status of `response` indicates a transient failure."""
    return response.is_server_error or response.status_code in (408, 429)


def send_with_retries(
    send: Callable[[], httpx2.Response],
    max_retries: int,
    initial_delay_seconds: float = 1.0,
    sleep: Callable[[float], object] | None = None,
) -> httpx2.Response:
    """Call `send`, and retry up to `max_retries` times after a timeout, a lost connection, a 408, a 429 or a 5xx.

    Return the last response whatever its status, or raise the last httpx2 error. The delay is the response's
    Retry-After, or else `initial_delay_seconds`, doubled for each retry. Pass `max_retries=0` for a request that is
    not idempotent.
    """

    def compute_delay(state: RetryCallState) -> float:
        assert state.outcome is not None
        requested_delay = None if state.outcome.failed else parse_retry_after(state.outcome.result())
        backoff_delay = initial_delay_seconds * 2.0 ** min(state.attempt_number - 1, 30)
        return min(backoff_delay if requested_delay is None else requested_delay, MAX_RETRY_DELAY_SECONDS)

    def get_last_outcome(state: RetryCallState) -> object:
        assert state.outcome is not None
        return state.outcome.result()

    retrying = Retrying(
        retry=retry_if_exception_type(TRANSPORT_ERRORS) | retry_if_result(is_retryable),
        stop=stop_after_attempt(max_retries + 1),
        wait=compute_delay,
        sleep=sleep or time.sleep,  # type: ignore[arg-type]  # its result is not used
        retry_error_callback=get_last_outcome,
    )
    return retrying(send)


def parse_retry_after(response: httpx2.Response) -> float | None:
    """Return the delay in seconds from the Retry-After header, a number or a date, or None if it is neither."""
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0.0)
