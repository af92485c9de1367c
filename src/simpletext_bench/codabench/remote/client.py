"""HTTP client for Codabench's REST API and its file storage: requests, pagination, transfers and polling."""

import hmac
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

import httpx2
from tqdm import tqdm

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.http import is_retryable, send_with_retries

type ApiRecord = dict[str, Any]  # a JSON object of the API

TOKEN_VARIABLE = "CODABENCH_TOKEN"
SERVER_VARIABLE = "CODABENCH_URL"
DEFAULT_SERVER = "https://www.codabench.org"
DEFAULT_TIMEOUT_SECONDS = 3600.0
_MAX_RETRIES = 3
_MAX_LIST_ATTEMPTS = 4  # for a list that changes while its pages are fetched
_REQUEST_TIMEOUT_SECONDS = 60
_MAX_FILE_NAME_LENGTH = 64
_UPLOAD_CHUNK_BYTES = 2**20

logger = logging.getLogger(__name__)


class UnknownOutcomeError(InputError):
    """A non-idempotent request got no conclusive response, so the server may or may not have executed it."""

    def __init__(self, failure_message: str) -> None:
        super().__init__(f"{failure_message} The request may have succeeded: check on Codabench before retrying.")
        self.failure_message = failure_message


class NotFoundError(InputError):
    """HTTP 404, which Codabench also returns for a resource that the account is not allowed to see."""


class MethodNotAllowedError(InputError):
    """HTTP 405, which Codabench returns for an action on a list that its version does not have."""


@contextmanager
def wrap_response_errors() -> Iterator[None]:
    """Convert the exceptions that a response with an unexpected structure causes into `InputError`."""
    try:
        yield
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The server's response has an unexpected structure ({error!r}). Check the outcome on Codabench."
        ) from None


def normalize_server_url(server: str) -> str:
    return server.rstrip("/").removesuffix("/api")


class CodabenchClient:
    """A session with one Codabench server, authenticated by the token in `CODABENCH_TOKEN`.

    Args:
        server: The server's URL, with or without a trailing /api.
        timeout: The maximum number of seconds that `poll_until` waits.

    Raises:
        InputError: The token is missing or malformed, or `server` is not an HTTP URL.
    """

    poll_interval_seconds = 2.0  # also the delay before the first retry

    def __init__(self, server: str, timeout: float) -> None:
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not self._token.isalnum() or not self._token.isascii():
            raise InputError(
                f"Set {TOKEN_VARIABLE} to your API token, which POST /api/api-token-auth/ returns for your login."
            )
        if not server.startswith(("https://", "http://")):
            raise InputError(f"`server=` must be a URL that starts with https://, got {format_value(server)}.")
        self.server_url = normalize_server_url(server)
        self.server_time = datetime.now(UTC)  # as of the last response; the server's clock decides which phase is open
        self._poll_timeout_seconds = timeout
        # Disable keep-alive: the server may have closed an idle connection, and some requests cannot be retried.
        self._http = httpx2.Client(timeout=_REQUEST_TIMEOUT_SECONDS, limits=httpx2.Limits(max_keepalive_connections=0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def sign_server_url(self) -> str:
        """Return an HMAC of the server's URL, which only the token's owner can compute and which hides the token."""
        return hmac.digest(self._token.encode(), self.server_url.encode(), "sha256").hex()

    def get_competition_url(self, competition_id: int) -> str:
        return f"{self.server_url}/competitions/{competition_id}/"

    def fetch_time(self) -> datetime:
        """Return the server's current time."""
        self.get("queues/")  # Every response has the time, and this one is short.
        return self.server_time

    def get(self, path: str) -> Any:
        """Send a GET request to /api/`path`, and return the decoded JSON."""
        return self.request("GET", path, idempotent=True)

    def request(self, method: str, path: str, body: ApiRecord | None = None, *, idempotent: bool) -> Any:
        """Send a request to /api/`path`, and return the decoded JSON. Retry transient failures if `idempotent`."""
        url, description = f"{self.server_url}/api/{path}", f"{method} /api/{path}"
        headers = {"Authorization": f"Token {self._token}"}
        response = self._send_request(
            description, lambda: self._http.request(method, url, headers=headers, json=body), idempotent=idempotent
        )
        if date_header := response.headers.get("Date"):
            self.server_time = parsedate_to_datetime(date_header).replace(tzinfo=UTC)
        try:
            return response.json()
        except ValueError:
            raise InputError(
                f"{description}: the response is not JSON. Is {self.server_url} a Codabench server?"
            ) from None

    def get_list(self, query: str) -> list[ApiRecord]:
        """Return all records of the list at /api/`query`, paginated or not, in ascending order of id."""
        for _ in range(_MAX_LIST_ATTEMPTS):
            if (records := self._fetch_pages(query)) is not None:
                return sorted(records, key=lambda record: record["id"])
        raise InputError(f"GET /api/{query}: the list kept changing while its pages were fetched. Try again.")

    def read_from_storage(self, url: str) -> bytes:
        """Return the content at the signed storage `url`. The token is never sent to storage."""
        return self._send_request("Reading from storage", lambda: self._http.get(url), idempotent=True).content

    def download_file(self, url: str, path: Path, max_bytes: int | None = None) -> None:
        """Stream the content at the signed storage `url` to `path`. Raise `InputError` if it exceeds `max_bytes`."""

        def stream_to_file() -> httpx2.Response:
            with self._http.stream("GET", url) as response, path.open("wb") as file:
                if not response.is_success:
                    response.read()
                    return response
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    if max_bytes and file.tell() > max_bytes:
                        raise InputError(f"Reading from storage: the file exceeds the limit of {max_bytes:,} bytes.")
                return response

        self._send_request("Reading from storage", stream_to_file, idempotent=True)

    def upload_dataset(self, path: Path, dataset_type: str, **fields: Any) -> ApiRecord:
        """Upload the zip at `path` as a data set of `dataset_type`, and return the record with its `key`."""
        dataset = self.store_dataset(path, dataset_type, **fields)
        return dataset | self.complete_dataset(dataset["key"])

    def complete_dataset(self, key: str) -> ApiRecord:
        """Mark a stored data set as complete. For a bundle, each call starts an unpacking, with a `status_id`."""
        completion: ApiRecord = self.request("PUT", f"datasets/completed/{key}/", idempotent=False)
        return completion

    def store_dataset(self, path: Path, dataset_type: str, **fields: Any) -> ApiRecord:
        """Create a data set with any further `fields` of the API, and write the zip at `path` to its storage.

        Returns:
            A record with the data set's `key` and `sassy_url`.
        """
        # Codabench splits storage paths at its bucket's name, "private", so files with that name would collide.
        file_name = path.name.replace("private", "priv")[-_MAX_FILE_NAME_LENGTH:]
        size = path.stat().st_size
        body = {"type": dataset_type, "request_sassy_file_name": file_name, "file_name": file_name, "file_size": size}
        dataset: ApiRecord = self.request("POST", "datasets/", body | fields, idempotent=False)
        headers = {"Content-Type": "application/zip", "Content-Length": str(size)}

        def read_chunks() -> Iterator[bytes]:
            with (
                path.open("rb") as file,
                tqdm(desc=file_name, total=size, unit="B", unit_scale=True, leave=False, disable=None) as progress_bar,
            ):
                while chunk := file.read(_UPLOAD_CHUNK_BYTES):
                    progress_bar.update(len(chunk))
                    yield chunk

        self._send_request(
            "Writing to storage",
            lambda: self._http.put(dataset["sassy_url"], content=read_chunks(), headers=headers),
            idempotent=True,
        )
        return dataset

    def poll_until(self, path: str, is_done: Callable[[ApiRecord], bool], log_prefix: str = "") -> ApiRecord:
        """Poll /api/`path` until its record satisfies `is_done`, and return it. Log each change of status."""
        status = None
        for _ in self.iter_poll_attempts():
            record: ApiRecord = self.get(path)
            if record["status"] != status:
                status = record["status"]
                logger.info("%s%s", log_prefix, status)
            if is_done(record):
                return record
        raise InputError(
            f"Timed out after {self._poll_timeout_seconds:g} s with the status {status}. "
            f"The server continues processing: see {self.server_url}/api/{path}"
        )

    def iter_poll_attempts(self) -> Iterator[None]:
        """Yield at once, and then after each poll interval until the timeout."""
        deadline = time.monotonic() + self._poll_timeout_seconds
        while True:
            yield
            if time.monotonic() > deadline:
                return
            time.sleep(self.poll_interval_seconds)

    def _fetch_pages(self, query: str) -> list[ApiRecord] | None:
        """Return the records of all pages, or None if the list changed meanwhile, which shifts records across pages."""
        records_by_id: dict[int, ApiRecord] = {}
        reported_counts = set()
        for page_number in count(1):  # Do not follow the `next` links: the token would be sent to any host they name.
            try:
                page = self.get(f"{query}&page_size=100&page={page_number}")
            except NotFoundError:
                if page_number == 1:
                    raise
                return None
            if isinstance(page, list):
                return page
            records_by_id |= {record["id"]: record for record in page["results"]}
            reported_counts.add(page["count"])
            if not page["next"] or not page["results"]:
                break
        return list(records_by_id.values()) if reported_counts == {len(records_by_id)} else None

    def _send_request(
        self, description: str, send: Callable[[], httpx2.Response], *, idempotent: bool
    ) -> httpx2.Response:
        """Return the successful response of `send`, or raise an error that starts with `description`."""
        error_class: type[InputError] = InputError
        try:
            response = send_with_retries(send, _MAX_RETRIES if idempotent else 0, self.poll_interval_seconds)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause, is_inconclusive = f"no response ({type(error).__name__})", True
        else:
            if response.is_success:
                return response
            cause, is_inconclusive = _describe_failure(response), is_retryable(response)
            if response.status_code == httpx2.codes.NOT_FOUND:
                error_class = NotFoundError
            elif response.status_code == httpx2.codes.METHOD_NOT_ALLOWED:
                error_class = MethodNotAllowedError
        if is_inconclusive and not idempotent:
            error_class = UnknownOutcomeError
        raise error_class(f"{description}: {cause}.".replace(self._token, "<token>"))


def _describe_failure(response: httpx2.Response) -> str:
    status = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.is_redirect:  # Redirects are never followed, because the token would be sent along.
        location = response.headers.get("location", "").partition("?")[0]
        return f"{status} to {location}; pass that server's URL as `server=`"
    if response.status_code == httpx2.codes.NOT_FOUND and "/api/competitions/" in response.url.path:
        return f"{status}; the competition must be published, or joined through its secret URL"
    is_json = "json" in response.headers.get("content-type", "")
    return f"{status}: {response.text[:1000]}" if is_json else status
