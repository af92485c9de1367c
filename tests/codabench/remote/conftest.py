import pytest

from simpletext_bench.codabench.remote.client import CodabenchClient
from tests.codabench.remote.fake_server import start_fake_server
from tests.codabench.remote.lab import Lab

parametrize_server_versions = pytest.mark.parametrize("version", ["1.25", "1.31", "1.39"])


@pytest.fixture(autouse=True)
def configure_client(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(CodabenchClient, "poll_interval_seconds", 0.001)
    # The fake server scores while it handles a request, with the process's standard streams redirected. If that request
    # timed out on a busy machine, the command would run concurrently, and the two threads' outputs would be mixed.
    monkeypatch.setattr("simpletext_bench.codabench.remote.client._REQUEST_TIMEOUT_SECONDS", None)


@pytest.fixture
def version():
    return "1.39"


@pytest.fixture
def subtask():
    return "sentences"


@pytest.fixture
def lab(version, subtask, tmp_path):
    with start_fake_server(version) as server:
        lab = Lab(server, tmp_path, subtask)
        yield lab
    lab.check_requests()
