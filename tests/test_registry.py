import json
import subprocess
import sys

import pytest

from simpletext_bench import InputError
from simpletext_bench.registry import Registry


def test_registry_lists_names_without_importing():
    registry = Registry("metric", {"first": "missing_module:First", "second": "missing_module:Second"})
    assert (list(registry), len(registry), "first" in registry) == (["first", "second"], 2, True)
    with pytest.raises(ModuleNotFoundError):
        registry.load("first")


def test_registry_creates_each_entry_once():
    registry = Registry("decoder", {"json": "json:JSONDecoder"}, create_entry=lambda decoder_class: decoder_class())
    assert isinstance(registry["json"], json.JSONDecoder)
    assert registry["json"] is registry.load("json")


def test_registry_suggests_closest_name():
    with pytest.raises(InputError, match=r'Unknown decoder "jsno".*did you mean json'):
        Registry("decoder", {"json": "json:loads"}).load("jsno")


def test_registry_rejects_duplicate_name():
    registry = Registry("decoder", {})
    registry.register("json", "json:loads")
    with pytest.raises(InputError, match="already registered, as json:loads"):
        registry.register("json", "json:dumps")
    assert registry["json"] is json.loads


def test_package_import_loads_no_task_metric_or_numpy():
    script = "import json, sys, simpletext_bench; print(json.dumps(list(sys.modules)))"
    module_names = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert "numpy" not in module_names
    assert len([name for name in module_names if name.startswith("simpletext_bench")]) <= 5
