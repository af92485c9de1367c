"""The programs ship only the runtime, and the starting kit's wheel has the whole package."""

import subprocess
import sys
import tomllib
import zipfile

import pytest

from simpletext_bench.codabench.bundle.package import RUNTIME_PACKAGES, get_wheel_name
from simpletext_bench.codabench.bundle.plugins import BundlePlugins
from tests.helpers import PROJECT_ROOT, read_zip_recursively

PACKAGE = PROJECT_ROOT / "src/simpletext_bench"
ALL_MODULES = {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py")}
RUNTIME_DIRECTORIES = ["codabench/programs", "reports", "scoring", "datasets", "tasks", "metrics", "text", "formats"]
IMPORT_ALL_MODULES = """
import importlib, pkgutil, simpletext_bench
from simpletext_bench.codabench.programs import ingest, score

for module in pkgutil.walk_packages(simpletext_bench.__path__, "simpletext_bench."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        assert not error.name.startswith("simpletext_bench"), error  # optional libraries may be missing
print(simpletext_bench.__file__)
"""


def list_package_files(paths, prefix):
    return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


@pytest.mark.parametrize("directory", ["ingestion_program", "scoring_program"])
def test_bundled_program_contains_only_and_all_runtime_modules(bundle, directory):
    with zipfile.ZipFile(bundle) as archive:
        actual = list_package_files(archive.namelist(), f"{directory}/simpletext_bench/")
    prefixes = tuple(f"{name}/" for name in RUNTIME_DIRECTORIES)
    root_modules = {path for path in ALL_MODULES if "/" not in path} - {"__main__.py"}
    assert {path for path in actual if not path.startswith(prefixes)} == {
        *root_modules,
        "codabench/__init__.py",
        "py.typed",
    }
    assert actual >= {path for path in ALL_MODULES if path.startswith(prefixes)}


def test_runtime_imports_without_the_rest_of_the_package(bundle, tmp_path):
    with zipfile.ZipFile(bundle) as archive:
        names = [name for name in archive.namelist() if name.startswith("scoring_program/") and "/wheels/" not in name]
        archive.extractall(tmp_path, names)
    command = [sys.executable, "-E", "-c", IMPORT_ALL_MODULES]
    assert subprocess.check_output(command, cwd=tmp_path / "scoring_program", text=True).startswith(str(tmp_path))


def test_kit_wheel_contains_every_module(bundle):
    with zipfile.ZipFile(bundle) as archive:
        wheel_files = read_zip_recursively(archive.read(f"starting_kit/{get_wheel_name(BundlePlugins())}"))
    assert list_package_files(wheel_files, "simpletext_bench/") >= ALL_MODULES


def test_import_contract_covers_runtime_packages():
    contracts = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (contract,) = (contract for contract in contracts if "runtime" in contract["name"])
    assert contract["source_modules"] == [f"simpletext_bench.{name.replace('/', '.')}" for name in RUNTIME_PACKAGES]
