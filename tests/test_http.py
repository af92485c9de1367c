from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx2
import pytest

from simpletext_bench.http import MAX_RETRY_DELAY_SECONDS, send_with_retries


def send_mock_requests(outcomes, max_retries=5):
    """Retry over the mock `outcomes`. Return the final status code and the delays."""
    pending_outcomes, delays = list(outcomes), []

    def send():
        outcome = pending_outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return httpx2.Response(outcome) if isinstance(outcome, int) else outcome

    return send_with_retries(send, max_retries, sleep=delays.append).status_code, delays


def test_transient_failures_are_retried_with_exponential_backoff():
    assert send_mock_requests([408, 429, 503, httpx2.ReadTimeout(""), httpx2.ConnectError(""), 200]) == (
        200,
        [1, 2, 4, 8, 16],
    )


def test_permanent_failures_are_not_retried():
    assert send_mock_requests([404]) == (404, [])
    with pytest.raises(httpx2.UnsupportedProtocol):
        send_mock_requests([httpx2.UnsupportedProtocol(""), 200])


def test_exhausted_retries_return_last_response_or_raise_last_error():
    assert send_mock_requests([500, 502, 200], max_retries=1) == (502, [1])
    with pytest.raises(httpx2.ReadTimeout):
        send_mock_requests([httpx2.ReadTimeout(""), 200], max_retries=0)


@pytest.mark.parametrize(
    ("retry_after", "expected_delay"), [("7", 7), ("9999", MAX_RETRY_DELAY_SECONDS), ("soon", 1), (30, 30), (-30, 0)]
)
def test_retry_after_header_sets_delay(retry_after, expected_delay):
    if isinstance(retry_after, int):
        retry_after = format_datetime(datetime.now(UTC) + timedelta(seconds=retry_after), usegmt=True)
    _, delays = send_mock_requests([httpx2.Response(429, headers={"Retry-After": retry_after}), 200])
    assert delays == [pytest.approx(expected_delay, abs=5 if "GMT" in retry_after else 0)]
