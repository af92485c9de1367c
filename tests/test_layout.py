"""Checks of the source and test layout that import-linter cannot express."""

import ast
import re
import subprocess
import sys

from simpletext_bench.tasks.registry import TASKS
from tests.helpers import PROJECT_ROOT

PACKAGE = PROJECT_ROOT / "src/simpletext_bench"
# Baselines and importers declare which tasks they serve.
TASK_SPECIFIC_PACKAGES = ("tasks", "baselines", "importers")
# `score_lines` and `TextScorer` score simplifications by definition.
SIMPLIFICATION_MODULES = ("scoring/lines.py", "scoring/text_scorer.py")
# It exports the tasks that plugins subclass.
PLUGIN_INTERFACE_MODULE = "plugin.py"
# The modules of `tasks` that are independent of any task. Every other one implements a task.
GENERIC_TASK_MODULES = {
    *["annotation_spec", "base", "config", "data", "field_mapping", "ids", "metadata", "metric_selection"],
    *["item_values", "plugins", "registry", "report_spec", "row_task"],
}


def find_task_dependencies(source):
    """Yield each task name in the Python code `source`, and each module of a particular task that it imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in TASKS:
            yield node.value
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                match = re.match(r"simpletext_bench\.tasks\.(\w+)", prefix + alias.name)
                if match and match[1] not in GENERIC_TASK_MODULES:
                    yield f"tasks.{match[1]}"


def test_generic_code_depends_on_no_particular_task():
    dependencies = {}
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        allowed = {"tasks.simplification"} if name in SIMPLIFICATION_MODULES else set()
        if not name.startswith(TASK_SPECIFIC_PACKAGES) and name != PLUGIN_INTERFACE_MODULE:
            dependencies[name] = set(find_task_dependencies(path.read_text(encoding="utf-8"))) - allowed
    assert {name: values for name, values in dependencies.items() if values} == {}


def test_dependency_check_detects_every_task():
    for name, task in TASKS.items():
        module = type(task).__module__
        package, _, module_name = module.rpartition(".")
        for source in (
            repr(name),
            f"import {module}",
            f"from {module} import x",
            f"from {package} import {module_name}",
        ):
            assert list(find_task_dependencies(source)), source


def test_pytest_collects_every_file_that_defines_a_test():
    """pytest silently skips directories such as `build`, and files that are not named `test_*.py`."""
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "--override-ini", "addopts=", "-m", ""]
    output = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True, check=True).stdout
    collected_files = {line.partition("::")[0] for line in output.splitlines() if "::" in line}
    test_files = {
        path.relative_to(PROJECT_ROOT).as_posix()
        for path in (PROJECT_ROOT / "tests").rglob("*.py")
        if re.search(r"^\s*def test_", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    assert test_files == collected_files
