"""Loading plugins from files, packages and entry points, and their fingerprints."""

import json
import shutil
import subprocess
import sys
from importlib import import_module

import pytest

import simpletext_bench as stb
from simpletext_bench import plugin as plugin_interface
from simpletext_bench.codabench.bundle.package import build_runtime_files, read_package_files
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.plugin import PluginError, load_plugin
from simpletext_bench.plugin_loading import get_loaded_plugins, isolate_plugins
from tests.helpers import DEMO_DATA, run_cli, write_json
from tests.plugins.sources import (
    HARDNESS_SOURCES,
    HARDNESS_TASK,
    LENGTH_GAP,
    TASK,
    build_metric_source,
    score_texts,
    write_plugin,
)


def compute_fingerprint(path):
    with isolate_plugins():
        return load_plugin(path).fingerprint


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """A function that installs a module with an entry point, and returns its path."""
    directory, module_names = tmp_path / "site", []
    directory.mkdir()

    def install(module_name, source):
        metadata_directory = directory / f"{module_name}-1.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text(f"Metadata-Version: 2.4\nName: {module_name}\nVersion: 1\n")
        (metadata_directory / "entry_points.txt").write_text(f"[simpletext_bench.plugins]\nx = {module_name}\n")
        path = write_plugin(directory / f"{module_name}.py", source)
        monkeypatch.syspath_prepend(directory)
        module_names.append(module_name)
        return path

    yield install
    for name in module_names:
        sys.modules.pop(name, None)


def test_plugin_module_exports_every_public_name():
    assert all(callable(getattr(plugin_interface, name)) for name in plugin_interface.__all__)


def test_load_plugin_accepts_same_file_or_identical_copy_again(tmp_path):
    plugin = load_plugin(write_plugin(tmp_path / "length-gap.py", LENGTH_GAP))
    metric = METRICS["length_gap"]
    assert load_plugin(plugin.path) == load_plugin(write_plugin(tmp_path / "kit/length-gap.py", LENGTH_GAP)) == plugin
    assert (get_loaded_plugins(), plugin.declared_names) == ([plugin], {"metric": ("length_gap",)})
    assert METRICS["length_gap"] is metric


def test_load_plugin_replaces_edited_file_and_keeps_it_after_failed_edit(tmp_path):
    path = tmp_path / "custom.py"
    load_plugin(write_plugin(path, build_metric_source(1) + build_metric_source(1, "removed")))
    first_signature = score_texts("custom").signature
    load_plugin(write_plugin(path, build_metric_source(2)))
    with pytest.raises(PluginError):
        load_plugin(write_plugin(path, build_metric_source(3) + "1 / 0"))
    result = score_texts("custom")
    assert (result.scores, "removed" in METRICS) == ({"custom": 2}, False)
    assert result.signature != first_signature


def test_plugins_with_same_stem_do_not_collide(tmp_path):
    for value, name in enumerate(["first", "second"]):
        load_plugin(write_plugin(tmp_path / name / "json.py", build_metric_source(value, name)))
    assert score_texts("first,second").scores == {"first": 0, "second": 1}
    assert sys.modules["json"] is json


def test_signature_has_only_used_plugins(tmp_path):
    signature = score_texts("sari").signature
    plugin = load_plugin(write_plugin(tmp_path / "gap.py", LENGTH_GAP))
    load_plugin(write_plugin(tmp_path / "unused.py", build_metric_source(1)))
    assert score_texts("sari").signature == signature
    assert f"|plugins:{plugin.fingerprint}|" in score_texts("sari,length_gap").signature


def test_fingerprint_ignores_location_line_endings_and_neighbouring_files(tmp_path):
    path = write_plugin(tmp_path / "gap.py", LENGTH_GAP)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/references.json").write_text("[]")
    (tmp_path / "other/renamed.py").write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert compute_fingerprint(path) == compute_fingerprint(tmp_path / "other/renamed.py")
    assert list(load_plugin(tmp_path / "other/renamed.py").files) == ["renamed.py"]


def test_declared_data_file_is_listed_and_hashed(tmp_path):
    source = '\nVALUE = int(declare_data_file("data/value.txt").read_text())' + build_metric_source("VALUE")
    path = write_plugin(tmp_path / "custom.py", source)
    (tmp_path / "data").mkdir()
    fingerprints = set()
    for value in (1, 2):
        (tmp_path / "data/value.txt").write_text(str(value))
        plugin = load_plugin(path)
        fingerprints.add(plugin.fingerprint)
        assert (score_texts("custom").scores, list(plugin.files)) == (
            {"custom": value},
            ["custom.py", "data/value.txt"],
        )
    assert len(fingerprints) == 2


def test_declare_data_file_rejects_call_after_loading(tmp_path):
    (tmp_path / "value.txt").write_text("1")
    load_plugin(write_plugin(tmp_path / "late.py", build_metric_source('len(declare_data_file("value.txt").name)')))
    with pytest.raises(PluginError, match=r"late\.py.*top level"):
        score_texts("custom")


def test_package_plugin_has_its_modules_and_data(tmp_path):
    package = tmp_path / "tools"
    write_plugin(package / "__init__.py", "\nfrom . import metric")
    write_plugin(package / "metric.py", "\nfrom .values import VALUE" + build_metric_source("VALUE"))
    for name in ("words.txt", ".env"):
        (package / name).write_text("text")
    for value in (7, 8):
        (package / "values.py").write_text(f"VALUE = {value}")
        plugin = load_plugin(package)
        assert score_texts("custom").scores == {"custom": value}
    assert list(plugin.files) == [f"tools/{name}" for name in ("__init__.py", "metric.py", "values.py", "words.txt")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ndef broken(:", "line 2: loading the plugin raised SyntaxError"),
        ("\n\nimport missing_module", "line 3: loading the plugin raised ModuleNotFoundError"),
        ("\nraise SystemExit(0)", "line 2: loading the plugin raised SystemExit"),
        ("\nVALUE = 1", "declares no metric"),
        ("\n@item_metric\ndef compute(prediction): pass", "requires a name"),
        ('\n@item_metric(name="custom")\ndef compute(output): pass', "must have the parameter `prediction`"),
        ('\ndeclare_data_file("missing.txt")', "must be a relative path to a file"),
        ('\ndeclare_data_file("../outside.txt")', "must be a relative path to a file"),
        (build_metric_source(1, "sari"), 'the metric "sari" is built in'),
        (build_metric_source(1, "Custom"), "lower-case"),
        (build_metric_source(1, "references"), 'got "references"'),
        (build_metric_source(1) * 2, 'declares the metric "custom" twice'),
        (build_metric_source(1) + build_metric_source(1, "length_gap"), "already declared by"),
        ('\n@register_metric\nclass Custom(Metric): name = "custom"', "must define summary, item_type"),
        (HARDNESS_TASK.replace('"hardness"', '"retrieval"'), 'the task "retrieval" is built in'),
        (HARDNESS_TASK.replace('("initial",)', '("initials",)'), "did you mean initial"),
        (f'\nregister_baseline("copy", ["{TASK}"])(list)', "is built in"),
    ],
)
def test_invalid_plugin_is_reported_by_file_and_registers_nothing(tmp_path, source, message):
    valid_plugin = load_plugin(write_plugin(tmp_path / "gap.py", LENGTH_GAP))
    (tmp_path / "outside.txt").write_text("text")
    path = write_plugin(tmp_path / "plugins/invalid.py", source)
    error = run_cli("tasks", "--plugin", path, exit_code=2).stderr
    assert error.startswith(f"Error: {path}")
    assert message in error
    assert get_loaded_plugins() == [valid_plugin]


@pytest.mark.parametrize(("name", "message"), [("missing.py", "does not exist"), (".", "is not a plugin")])
def test_load_plugin_rejects_other_paths(tmp_path, name, message):
    with pytest.raises(PluginError, match=message):
        load_plugin(tmp_path / name)


def test_collection_names_plugin_task_but_never_loads_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plugin(tmp_path / "hardness.py", HARDNESS_TASK)
    write_json(tmp_path / "sources.json", HARDNESS_SOURCES)
    for task in ("hardness.py", "hardness"):
        (tmp_path / "collection.yaml").write_text(f"format: 1\ntask: {task}\n")
        with pytest.raises(stb.InputError, match=r"Unknown task.*--plugin FILE"):
            stb.load_collection(tmp_path)
    assert get_loaded_plugins() == []
    load_plugin("hardness.py")
    assert stb.load_collection(tmp_path).task.name == "hardness"


def test_entry_point_loads_only_for_unknown_name(install_plugin):
    path = install_plugin("installed_gap", LENGTH_GAP)
    score_texts("sari")
    assert get_loaded_plugins() == []
    result = score_texts("length_gap")
    assert result.scores == {"length_gap": 1.5}
    assert f"plugins:{compute_fingerprint(path)}" in result.signature


@pytest.mark.parametrize(
    ("arguments", "expected"), [(["tasks"], "hardness"), (["metrics"], "initial"), (["baseline", "--help"], "mine")]
)
def test_listing_shows_entry_points(install_plugin, arguments, expected):
    install_plugin("installed_task", HARDNESS_TASK + 'register_baseline("mine", ["hardness"])(lambda job: [])')
    assert expected in run_cli(*arguments).stdout


def test_broken_entry_point_names_file_and_package_and_spares_other_commands(install_plugin):
    install_plugin("installed_broken", "\n1 / 0")
    assert "sari" in score_texts("sari").scores
    error = run_cli("metrics", exit_code=2).stderr
    assert "installed_broken.py, line 2" in error
    assert "package installed_broken" in error


def test_imported_module_has_same_signature_as_loaded_file(install_plugin):
    path = install_plugin("installed_gap", LENGTH_GAP)
    with isolate_plugins():
        signature = score_texts([import_module("installed_gap").compute_length_gap]).signature
        load_plugin(path)
    load_plugin(path)
    assert score_texts("length_gap").signature == signature


def test_plugin_with_baseline_and_importer_loads_in_runtime(tmp_path):
    for name, content in build_runtime_files(read_package_files()).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    source = LENGTH_GAP + (
        '@register_baseline(name="mine", tasks=["simplification"])\n'
        "def predict(job: BaselineJob): pass\n"
        'register_baseline(create_trivial_baseline("other", ["simplification"], "Other", list))\n'
        '@register_importer(name="mine", title="Mine")\n'
        "def convert(files, options: ImportOptions) -> ImportedDataset | None: pass\n"
    )
    script = "from simpletext_bench.plugin import *; print(load_plugin('mixed.py').declared_names, Baseline.__name__)"
    write_plugin(tmp_path / "mixed.py", source)
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.strip() == "{'metric': ('length_gap',)} _Placeholder"


def test_commands_without_plugins_scan_no_entry_points(tmp_path):
    data = shutil.copytree(DEMO_DATA / TASK / "dev", tmp_path / "data")
    script = (
        "import sys; from simpletext_bench import cli, plugin_loading\n"
        "for command in ['score run.json --data data', 'validate run.json --task passage-simplification']:\n"
        "    cli.simpletext(command.split(), standalone_mode=False)\n"
        "print(*sys.modules)\n"
        "cli.simpletext('baseline copy --data data -o copy.json'.split(), standalone_mode=False)\n"
        "assert not plugin_loading._table.has_entry_points"
    )
    run_cli("baseline", "copy", "--data", data, "-o", tmp_path / "run.json")
    module_names = set(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split())
    plugin_modules = ["plugin", "code_description", "metrics.plugins", "metrics.item_metric", "tasks.plugins"]
    assert "simpletext_bench.registry" in module_names
    assert module_names.isdisjoint(
        ["importlib.metadata", "cloudpickle", *(f"simpletext_bench.{name}" for name in plugin_modules)]
    )
