"""Tests that the task registry loads tasks lazily."""

import subprocess
import sys

import pytest

from simpletext_bench.tasks.registry import TASKS

MODULES_BY_TASK = {name: type(task).__module__ for name, task in TASKS.items()}
TASKS_BY_MODULE = {module: name for name, module in MODULES_BY_TASK.items()}  # one task of each module


@pytest.mark.parametrize("task_name", TASKS_BY_MODULE.values())
def test_task_lookup_imports_no_other_task_module_and_no_higher_layer(task_name):
    script = f"import sys; from simpletext_bench.tasks.registry import TASKS; TASKS[{task_name!r}]; print(*sys.modules)"
    imported_modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert imported_modules & TASKS_BY_MODULE.keys() == {MODULES_BY_TASK[name] for name in TASKS[task_name].lineage}
    assert "simpletext_bench.datasets" not in imported_modules
