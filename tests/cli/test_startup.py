"""Tests of the modules that a new process imports, which determine its start-up time."""

import os
import subprocess
import sys

import pytest

from tests.helpers import DEMO_DATA, run_cli

DATA_OPTIONS = ["--data", DEMO_DATA / "simplification/dev"]
UNRELATED_MODULES = {"annotation", "baselines", "codabench", "comparison", "importers", "reports.html"}
UNRELATED_LIBRARIES = {"difflib", "importlib.metadata", "pandas", "sacrebleu", "scipy", "statistics", "torch"}
TABLE_MODULES = {"formats.trec", "formats.xlsx"}
COLLECTION_MODULES = {"datasets.storage", "formats.archives", "formats.csv", "tasks.simplification.document_task"}
COLLECTION_LIBRARIES = {"csv", "jsonschema_rs", "shutil", "tempfile", "yaml", "zipfile"}


def list_imported_modules(script, *arguments):
    """Run `script` in a new process. Return the names of the package's modules that it imported, and of all others."""
    script = (
        f"import sys; preloaded = set(sys.modules); {script}; print(*set(sys.modules) - preloaded, file=sys.stderr)"
    )
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    names = set(process.stderr.splitlines()[-1].split())
    package_names = {name for name in names if name.startswith("simpletext_bench.")}
    return {name.removeprefix("simpletext_bench.") for name in package_names}, names - package_names


def list_command_modules(*arguments):
    script = "from simpletext_bench import cli; cli.simpletext(sys.argv[1:], standalone_mode=False)"
    return list_imported_modules(script, *arguments)


@pytest.fixture
def lines_path(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("The pain abated.\nThe fever persisted.\n")
    return path


def test_root_help_imports_no_command_module():
    modules, libraries = list_command_modules("--help")
    assert modules == {"cli", "cli.groups", "cli.messages", "errors", "version"}
    assert "numpy" not in libraries


def test_lines_imports_no_collection_or_table_reader(lines_path):
    modules, libraries = list_command_modules("lines", lines_path, "--sources", lines_path, "--references", lines_path)
    assert "metrics.sari" in modules
    assert not modules & (UNRELATED_MODULES | TABLE_MODULES | COLLECTION_MODULES)
    assert not libraries & (UNRELATED_LIBRARIES | COLLECTION_LIBRARIES)


def test_score_lines_imports_no_command_or_reader():
    script = "import simpletext_bench as stb; stb.score_lines(['Pain fell.'], ['Pain abated.'], [['Pain dropped.']])"
    modules, libraries = list_imported_modules(script)
    assert "metrics.sari" in modules
    assert not modules & (UNRELATED_MODULES | TABLE_MODULES | COLLECTION_MODULES | {"api", "cli", "reports"})
    assert not libraries & (UNRELATED_LIBRARIES | COLLECTION_LIBRARIES | {"charset_normalizer", "click"})


def test_score_on_json_run_imports_no_unrelated_module(tmp_path):
    run_cli("baseline", "copy", *DATA_OPTIONS, "-o", tmp_path / "run.json")
    modules, libraries = list_command_modules("score", tmp_path / "run.json", *DATA_OPTIONS)
    assert "metrics.sari" in modules
    assert not modules & (UNRELATED_MODULES | TABLE_MODULES)
    assert not libraries & UNRELATED_LIBRARIES


def test_baseline_command_imports_only_named_baseline(tmp_path):
    modules, _ = list_command_modules("baseline", "copy", *DATA_OPTIONS, "-o", tmp_path / "run.json")
    assert "baselines.trivial.simplification" in modules
    assert not modules & {"baselines.bm25", "baselines.llm", "baselines.trivial.labels", "tasks.retrieval"}


@pytest.mark.parametrize(("user_timeout", "expected"), [(None, "20"), ("26", "26")])
def test_main_sets_default_openblas_thread_timeout_before_numpy_loads(user_timeout, expected):
    script = (
        "import atexit, os, sys; from simpletext_bench.cli import main;"
        "atexit.register(lambda: print(os.environ['OPENBLAS_THREAD_TIMEOUT'], 'numpy' in sys.modules)); main()"
    )
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_THREAD_TIMEOUT"}
    environment |= {"OPENBLAS_THREAD_TIMEOUT": user_timeout} if user_timeout else {}
    command = [sys.executable, "-c", script, "--version"]
    process = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    assert process.stdout.splitlines()[-1] == f"{expected} False"
