import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from simpletext_bench.metrics.neural import devices
from simpletext_bench.plugin_loading import isolate_plugins
from tests.helpers import PROJECT_ROOT, copy_project, disable_model_export, run_cli
from tests.passed_log import PassedLog

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

# httpx2 raises OverflowError on a connect timeout of more than 24 days, so cap the hub client's at one day.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


_FULL_TEST_FIXTURES = {"shared", "stock_python", "program"}


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="Exit with status 1 if any test is skipped.")
    parser.addoption("--passed-log", type=Path, help="Omit the tests that this file lists, and add those that pass.")


def pytest_configure(config):
    if path := config.getoption("--passed-log"):
        config.pluginmanager.register(PassedLog(path, is_worker=hasattr(config, "workerinput")))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _FULL_TEST_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.full)


@pytest.fixture(autouse=True)
def disable_real_models(request, monkeypatch):
    """Make tests that are not marked `full` behave as in a base install, with toy models in place of exports."""
    if not request.node.get_closest_marker("full"):
        disable_model_export(monkeypatch)


@pytest.fixture(autouse=True)
def hide_gpu(monkeypatch):
    """Expected values are in float32, so the default device is the CPU on every machine."""
    monkeypatch.setattr(devices, "find_gpu_type", lambda: None)


@pytest.fixture(autouse=True)
def unload_plugins():
    """Start each test with no plugin loaded, and unload those that it loads."""
    with isolate_plugins():
        yield


@pytest.fixture(scope="session")
def shared():
    directory = PROJECT_ROOT.parent / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def stock_python():
    if "STOCK_PYTHON" not in os.environ:
        pytest.skip("STOCK_PYTHON does not name a Python with the default Codabench image's packages; see .ci/run")
    return os.environ["STOCK_PYTHON"]


@pytest.fixture(scope="session")
def program():
    """A function that returns the path of an executable, or skips the test if it is not installed."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run installs it")


@pytest.fixture(scope="session")
def cochrane(shared, tmp_path_factory):
    data = tmp_path_factory.mktemp("cochrane")
    run_cli("import", "cochrane-auto", "--from", shared / "data/cochrane-auto", "-o", data)
    return data


@pytest.fixture
def project(tmp_path):
    return copy_project(tmp_path)
