import subprocess
import sys

import pytest

from simpletext_bench import InputError, baseline
from simpletext_bench.baselines import registry
from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.registry import Registry
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA

UPPER_CASE_BASELINE = create_trivial_baseline(
    "upper-case",
    ["passage-simplification"],
    "Converts every passage to upper case",
    lambda sources: [row | {"simplified_snt": row["source_snt"].upper()} for row in sources],
)
IMPORT_SCRIPT = """
import sys
from simpletext_bench.baselines import registry, runner
from simpletext_bench.tasks.registry import TASKS

def list_imported_modules():
    prefix = "simpletext_bench.baselines."
    return {name.removeprefix(prefix) for name in sys.modules if name.startswith(prefix)}

expected = {"base", "registry", "runner", "training_data", "trivial", "trivial.constant", "trivial.retrieval"}
registry.list_trivial_baselines(TASKS["retrieval"])
assert list_imported_modules() == expected, list_imported_modules()
registry.get_task_baselines(TASKS["retrieval"])
assert list_imported_modules() == expected | {"bm25"}, list_imported_modules()
"""


def test_registry_keys_match_declared_tasks_and_names():
    declared_keys = [f"{task}/{entry.name}" for entry in registry.list_baselines() for task in entry.tasks]
    assert sorted(declared_keys) == sorted(registry.BASELINES)
    for key, entry in registry.BASELINES.items():
        assert key in [f"{task}/{entry.name}" for task in entry.tasks]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_list_trivial_baselines_agrees_with_declarations(task):
    expected = [entry for entry in registry.get_task_baselines(task).values() if entry.is_trivial]
    assert registry.list_trivial_baselines(task) == expected


def test_find_baselines_agrees_with_list_baselines():
    baselines = registry.list_baselines()
    for name in {"unknown", *(entry.name for entry in baselines)}:
        assert registry.find_baselines(name) == [entry for entry in baselines if entry.name == name]


def test_registry_imports_only_requested_modules():
    process = subprocess.run([sys.executable, "-c", IMPORT_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_registered_baseline_is_listed_and_runs(monkeypatch):
    monkeypatch.setattr(registry, "BASELINES", Registry("baseline", {}))
    registry.BASELINES.register("passage-simplification/upper-case", f"{__name__}:UPPER_CASE_BASELINE")
    assert registry.list_trivial_baselines(TASKS["passage-simplification"]) == [UPPER_CASE_BASELINE]
    assert baseline("upper-case", DEMO_DATA / "passage-simplification/dev")[0]["simplified_snt"].isupper()


def test_load_baseline_suggests_closest_name():
    with pytest.raises(InputError, match=r'Unknown baseline "bm52" for the task retrieval.*did you mean bm25'):
        registry.load_baseline(TASKS["retrieval"], "bm52")
