import threading
from http.server import ThreadingHTTPServer

import pytest

from simpletext_bench.baselines import chat_endpoint
from tests.baselines.helpers import API_KEY, ChatRequestHandler, respond_in_upper_case


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch):
    """A mock endpoint that returns `queued_responses` first, then `respond(prompt)`. None closes the connection."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatRequestHandler) as server:
        server.url, server.respond = f"http://127.0.0.1:{server.server_port}/v1", respond_in_upper_case
        server.requests, server.prompts, server.queued_responses, server.sleep_durations = [], [], [], []
        server.bodies = []
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv(chat_endpoint.API_KEY_VARIABLE, API_KEY)
        monkeypatch.setattr(
            chat_endpoint, "_sleep_unless_cancelled", lambda _, seconds: server.sleep_durations.append(seconds)
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
