"""Serves a `FakePlatform` on two loopback ports, for the API and for storage, with fault injection."""

import contextlib
import http.server
import json
import re
import threading
from collections import defaultdict
from email.utils import format_datetime
from typing import NamedTuple
from urllib.parse import parse_qsl

from tests.codabench.remote.fake_platform import FakePlatform, HttpError

FAULTS = ("lost request", "500 before", "lost response", "502 after")
_FAULTS_AFTER_EXECUTION = FAULTS[2:]  # The server executes these requests before it fails.
RERUN_ENDPOINTS = {  # by version: the request that creates a new submission of the same zip
    "1.25": "POST submissions/#/re_run_submission/",
    "1.31": "POST submissions/#/re_run_submission/",
    "1.39": "POST submissions/#/resubmit_submission/",
}


class Request(NamedTuple):
    is_api_request: bool
    method_and_path: str  # the path is relative to /api/
    url_and_headers: str
    body: bytes

    @property
    def endpoint(self):
        return (
            re.sub(r"\d+", "#", self.method_and_path)
            if self.is_api_request
            else f"{self.method_and_path.split()[0]} storage"
        )

    @property
    def is_write(self):
        return not self.method_and_path.startswith("GET") and "download_many" not in self.method_and_path


def get_user_token(user):
    return f"secret0{user.encode().hex()}"


class _Handler(http.server.BaseHTTPRequestHandler):
    def handle_request_of_any_method(self):
        fake, (path, _, query) = self.server.fake, self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        method_and_path = f"{self.command} {path.removeprefix('/api/')}"
        request = Request(self.server is fake.api, method_and_path, f"{self.path}\n{self.headers}", body)
        fake.requests.append(request)
        fault = fake.choose_fault(request)
        fake.fault_count += bool(fault)
        if fault is None or fault in _FAULTS_AFTER_EXECUTION:
            status, content = (
                self._handle_api_request(request, query)
                if request.is_api_request
                else self._handle_storage_request(path, body)
            )
        if fault and fault[0].isdigit():
            status, content = int(fault[:3]), b"Server error"
        elif fault and (request.is_api_request or fault == "lost request" or self.command != "GET"):
            return  # Close the connection without a response.
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if request.is_api_request and not fault else "text/plain")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "lost response" else content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_request_of_any_method

    def _handle_api_request(self, request, query):
        user = bytes.fromhex(self.headers["Authorization"].removeprefix("Token secret0")).decode()
        query_parameters, body = dict(parse_qsl(query)), json.loads(request.body or b"{}")
        try:
            return 200, json.dumps(
                self.server.fake.platform.handle_request(user, request.method_and_path, query_parameters, body)
            ).encode()
        except HttpError as error:
            return error.args[0], json.dumps({"detail": error.args[1]}).encode()

    def _handle_storage_request(self, path, body):
        storage = self.server.fake.platform.storage
        if self.command == "PUT":
            storage[path] = body
            return 200, b""
        return (200, storage[path]) if path in storage else (404, b"")

    def date_time_string(self, timestamp=None):
        return format_datetime(self.server.fake.platform.now, usegmt=True)

    def log_message(self, *arguments):
        pass


class FakeServer:
    def __init__(self, version, api, storage):
        self.api, self.url = api, f"http://127.0.0.1:{api.server_port}"
        self.platform = FakePlatform(version, f"http://127.0.0.1:{storage.server_port}")
        self.requests, self.fault_count = [], 0
        self.choose_fault = lambda request: None

    def inject_faults_per_endpoint(self, faults):
        """Apply `faults`, in order, to the next requests to each endpoint. Each page of a list counts as an endpoint.

        Four faults exhaust the client's retries, so the command then fails at an idempotent request too.
        """
        remaining_faults = defaultdict(lambda: iter(faults))

        def choose_fault(request):
            endpoint = request.endpoint, *re.findall(r"&page=\d+", request.url_and_headers)
            return next(remaining_faults[endpoint], None)

        self.choose_fault = choose_fault

    def list_requests(self, endpoint):
        return [request for request in self.requests if request.endpoint == endpoint]


@contextlib.contextmanager
def start_fake_server(version):
    with (
        http.server.HTTPServer(("127.0.0.1", 0), _Handler) as api,
        http.server.HTTPServer(("127.0.0.1", 0), _Handler) as storage,
    ):
        api.fake = storage.fake = FakeServer(version, api, storage)
        for server in (api, storage):
            threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield api.fake
        finally:
            api.shutdown()
            storage.shutdown()
