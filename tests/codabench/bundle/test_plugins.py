"""Plugins in the settings, and the checks that a build applies to them."""

import gzip
import json
import shutil
from importlib.metadata import version

import pytest

from simpletext_bench import InputError, load_collection
from simpletext_bench.codabench.bundle import requirement_wheels
from simpletext_bench.codabench.bundle.package import build_package_wheel, get_wheel_name
from simpletext_bench.codabench.bundle.plugin_imports import check_plugin_imports
from simpletext_bench.codabench.bundle.plugins import BundlePlugins
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
from simpletext_bench.formats.writers import serialize_zip
from simpletext_bench.plugin import PluginError, item_metric
from simpletext_bench.plugin_loading import isolate_plugins, load_plugin
from tests.codabench.plugin_examples import add_plugin, build_metric_source
from tests.helpers import DEMO_DATA, read_json, read_zip_recursively, run_cli

SOURCE = build_metric_source()
SECRET_REFERENCES = DEMO_DATA / "simplification/test/references.json"
SECRET_TEXTS = [text for row in read_json(SECRET_REFERENCES).values() for text in row.values()]


def test_bundle_ships_used_plugin_with_data_file_and_sorts_its_column_ascending(organiser):
    source = build_metric_source(header='WORDS = declare_data_file("lists/words.txt").read_text()')
    unused_source = SOURCE.replace('"gap"', '"unused_gap"')
    files = {"length-gap.py": source, "lists/words.txt": "easy", "unused.py": unused_source, "notes.txt": ""}
    add_plugin(organiser.directory, files, plugins=["plugins/length-gap.py", "plugins/unused.py"])
    bundle = organiser.build()
    for program in ("ingestion_program", "scoring_program"):
        prefix = f"{program}/simpletext_bench/bundled/"
        assert {name.removeprefix(prefix) for name in bundle if name.startswith(prefix)} == {
            *("plugin-manifest.json", "length-gap/length-gap.py", "length-gap/lists/words.txt")
        }
    assert (bundle.columns[0]["key"], bundle.columns[0]["sorting"]) == ("gap", "asc")
    assert "Difference in length from the first reference; lower is better" in bundle.get_page("evaluation")
    assert any("None of these bundles contains the plugin unused" in notice for notice in organiser.notices)

    kit_data = bundle.extract_part("starting_kit") / "data/dev"
    assert load_collection(kit_data).has_references
    with isolate_plugins():
        with pytest.raises(InputError, match="plugin length-gap, but it is not installed"):
            load_collection(kit_data)
        (organiser.directory / "plugins/lists/words.txt").write_text("hard")
        load_plugin(organiser.directory / "plugins/length-gap.py")
        with pytest.raises(InputError, match="plugin length-gap, but another version of it is loaded"):
            load_collection(kit_data)


def test_subtask_option_loads_plugins_of_settings(organiser, tmp_path):
    add_plugin(organiser.directory, {"gap.py": SOURCE})
    options = ["--subtask", "sentences", "--settings", organiser.settings]
    run_cli("baseline", "copy", *options, "-o", tmp_path / "run.json")
    with isolate_plugins():
        comparison = json.loads(run_cli("compare", tmp_path / "run.json", *options, "--json").stdout)
    assert comparison["runs"][0]["scores"]["gap"] > 0


def test_kit_wheel_version_differs_with_plugin_content_and_requirements(tmp_path):
    variants = [BundlePlugins()]
    for source in (SOURCE, SOURCE + "# changed\n"):
        (tmp_path / "gap.py").write_text(source)
        variants.append(BundlePlugins((load_plugin(tmp_path / "gap.py"),)))
    variants.append(BundlePlugins(variants[-1].plugins, ("tabulate==0.10.0",)))
    assert len(set(map(get_wheel_name, variants))) == len(variants)
    files = read_zip_recursively(build_package_wheel(variants[-1]))
    assert files["simpletext_bench/bundled/gap/gap.py"].endswith(b"# changed\n")
    wheel_version = get_wheel_name(variants[-1]).split("-")[1]
    metadata = files[f"simpletext_bench-{wheel_version}.dist-info/METADATA"].decode().splitlines()
    assert {f"Version: {wheel_version}", "Requires-Dist: tabulate==0.10.0"} <= set(metadata)


@pytest.mark.parametrize(
    ("requirements", "message"),
    [
        (["click"], f"must pin one version.*Write it as click=={version('click')}"),
        (["click>=8"], "must pin one version"),
        (["click==8.*"], "must pin one version"),
        (["click==8.5.0; python_version < '3.13'"], "without a URL or a marker"),
        (["-r requirements.txt"], "Write it as NAME==VERSION"),
        (["NumPy==2.0.0"], "remove numpy.*1.26.4"),
        (["click==1.0", "Click==2.0"], "must list click once"),
        (["click==1.0"], f'version {version("click")} is installed.*pip install "click==1.0"'),
        (["missing_library==1.0"], "missing-library==1.0, but it is not installed"),
    ],
)
def test_settings_reject_invalid_plugin_requirements(organiser, requirements, message):
    organiser.update_settings(plugin_requirements=requirements)
    with pytest.raises(InputError, match=message):
        read_settings(organiser.settings)


def test_settings_reject_plugins_with_equal_file_names(organiser):
    files = {"a/gap.py": SOURCE, "b/gap.py": SOURCE.replace('"gap"', '"other"')}
    add_plugin(organiser.directory, files, plugins=[f"plugins/{name}" for name in files])
    with pytest.raises(InputError, match="must be unique, got two named gap"):
        read_settings(organiser.settings)


def test_build_rejects_used_plugin_that_settings_do_not_list(organiser):
    add_plugin(organiser.directory, {"gap.py": SOURCE}, plugins=[])
    load_plugin(organiser.directory / "plugins/gap.py")
    with pytest.raises(InputError, match=r"the metric gap comes from the plugin gap.*Add .*gap\.py.* to `plugins`"):
        organiser.plan()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def unused():\n    import click.core", "gap.py, line 2: the module click would be missing"),
        ("try:\n    import a\nexcept ImportError:\n    import b", "line 4: the module b would"),
        ("from simpletext_bench.baselines.runner import run_baseline", "do not contain simpletext_bench.baselines"),
        ("import annotationlib", "the module annotationlib"),
        ("try:\n    pass\nexcept KeyError, OSError:\n    pass", "must be valid on the server's Python 3.12"),
    ],
)
def test_import_check_rejects_code_that_server_cannot_run(source, message):
    with pytest.raises(InputError, match=message):
        check_plugin_imports({"gap.py": source.encode()}, {"tabulate"})


def test_import_check_accepts_declared_optional_relative_and_type_only_imports():
    source = (
        "import json, numpy, tabulate\nfrom . import words\nfrom simpletext_bench.text import languages\n"
        "if TYPE_CHECKING:\n    import pandas\ntry:\n    import torch\nexcept (OSError, ImportError):\n    pass"
    )
    assert (
        check_plugin_imports({"gap/__init__.py": source.encode(), "gap/notes.txt": b"import a"}, {"tabulate"}) is None
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('Path(__file__).with_name("words.txt").read_text()', r"gap\.py, line \d+: .*FileNotFoundError"),
        ('Path(r"{words}").read_text()', r"gap\.py uses the file .*words\.txt"),
        ('prediction *= Path(__file__).with_name("words.txt").exists()', "gave the sample run .* for gap, instead of"),
        ('__import__("click")', "No module named 'click'"),
    ],
    ids=["sibling file", "absolute path", "optional file", "dynamic import"],
)
def test_build_rejects_plugin_that_needs_undeclared_resource(organiser, body, message):
    source = build_metric_source(
        body.format(words=organiser.directory / "plugins/words.txt"), "from pathlib import Path"
    )
    add_plugin(organiser.directory, {"gap.py": source, "words.txt": "easy"})
    with pytest.raises(InputError, match=message):
        organiser.build()


def test_build_rejects_plugin_that_fails_on_missing_label(organiser):
    subtasks = {"labels": {"task": "classification", "metrics": ["default", "gap"]}}
    add_plugin(organiser.directory, {"gap.py": SOURCE.replace("references", "reference")}, subtasks=subtasks)
    with pytest.raises(PluginError, match=r"gap\.py, line \d+: .*TypeError.*missing_score"):
        organiser.build()


def test_withheld_score_sorts_below_negative_plugin_score():
    item_metric(name="log_probability", rankable=True)(lambda prediction: -len(prediction))
    collection = load_collection(task="simplification").with_config(metrics=("sari", "log_probability"))
    phase_config = PhaseConfig(ReferenceVisibility.UPLOADED, {collection.subtask: "log_probability"}, combined=False)
    scores = phase_config.build_leaderboard_scores({collection: {"coverage": 0.1}})
    assert (scores["log_probability"], scores["sari"]) == (-999_999_999, -1)


def test_build_rejects_plugin_package_that_contains_collection(organiser):
    add_plugin(organiser.directory, {"gap/__init__.py": SOURCE})
    shutil.copytree(organiser.data / "retrieval/test", organiser.directory / "plugins/gap/test")
    with pytest.raises(InputError, match="gap/test is a collection"):
        organiser.plan()


@pytest.mark.parametrize(
    "content",
    [
        SECRET_REFERENCES.read_bytes(),
        "\r\n".join(SECRET_TEXTS).upper(),
        json.dumps(SECRET_TEXTS).encode("utf-16"),
        gzip.compress(SECRET_REFERENCES.read_bytes()),
        serialize_zip({"test.json": SECRET_REFERENCES.read_bytes()}),
    ],
    ids=["copy", "lines", "utf-16 list", "gzip", "zip"],
)
def test_build_rejects_plugin_file_with_secret_texts(organiser, content):
    add_plugin(organiser.directory, {"gap/__init__.py": SOURCE, "gap/table.dat": content})
    with pytest.raises(
        InputError, match=r'phase "Test": its references are secret, but the plugin file gap/table\.dat'
    ):
        organiser.plan()


def test_build_rejects_plugin_file_with_secret_labels_of_unselected_subtask(organiser):
    rows = read_json(organiser.data / "spurious-sentences/test/references.json")
    table = "\n".join(",".join(map(str, row.values())) for row in rows)
    subtasks = {"sentences": {"task": "simplification", "metrics": ["sari", "gap"]}, "spurious-sentences": {}}
    add_plugin(organiser.directory, {"gap/__init__.py": SOURCE, "gap/labels.csv": table}, subtasks=subtasks)
    with pytest.raises(InputError, match=r"spurious-sentences, .* gap/labels\.csv contains them"):
        organiser.plan("sentences")


def test_build_accepts_public_data_in_plugin_and_reports_single_secret_text(organiser):
    data = organiser.data / "simplification"
    files = {
        "gap/__init__.py": SOURCE,
        "gap/public.json": (data / "dev/references.json").read_bytes(),
        "gap/sources.json": (data / "test/sources.json").read_bytes(),
        "gap/example.txt": SECRET_TEXTS[0],
    }
    add_plugin(organiser.directory, files)
    organiser.plan()
    (notice,) = (notice for notice in organiser.notices if "plugin file" in notice)
    assert "gap/example.txt, which becomes public, seems to contain secret references (1 of" in notice


def write_wheel(directory, name, dependencies=(), wheel_version="1.0"):
    dist_info = f"{name}-{wheel_version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {wheel_version}"]
    files = {
        f"{name}-{wheel_version}.data/purelib/{name}.py": "",
        f"{dist_info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {entry}" for entry in dependencies)]),
        f"{dist_info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
    }
    content = serialize_zip({path: text.encode() for path, text in files.items()})
    (directory / f"{name}-{wheel_version}-py3-none-any.whl").write_bytes(content)


@pytest.fixture
def wheel_directory(tmp_path, monkeypatch):
    """The only source of wheels for pip, with an empty cache."""
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    for numpy_version in ("1.26.4", "2.0.0"):
        write_wheel(tmp_path, "numpy", wheel_version=numpy_version)
    return tmp_path


def test_requirement_wheels_follow_markers_of_image_and_omit_numpy(wheel_directory):
    dependencies = ["numpy", "backport; python_version < '3.13'", "modern; python_version >= '3.13'"]
    write_wheel(wheel_directory, "library", [*dependencies, "optional; extra == 'plots'"])
    for name in ("backport", "modern", "optional"):
        write_wheel(wheel_directory, name)
    files = requirement_wheels.unpack_requirement_wheels(["library==1.0"])
    assert {path.split("/", 2)[2] for path in files if path.endswith(".py")} == {"library.py", "backport.py"}
    assert requirement_wheels.list_unpinned_dependencies(["library==1.0"]) == ["backport==1.0"]


def test_requirement_that_needs_newer_numpy_is_rejected(wheel_directory):
    write_wheel(wheel_directory, "library", ["numpy>=2"])
    with pytest.raises(InputError, match=r"no wheels of `plugin_requirements` \(library==1.0\).* numpy 1.26.4"):
        requirement_wheels.unpack_requirement_wheels(["library==1.0"])


def test_task_option_of_import_and_bundle_accepts_task_of_settings_plugin(organiser, monkeypatch):
    source = """from simpletext_bench.plugin import RowTask, TaskMetadata, register_task
@register_task
class HardnessTask(RowTask):
    name, prediction_field, default_metrics = "hardness", "level", ("accuracy",)
    metadata = TaskMetadata(title="Hardness", summary="Predict the level.")
"""
    add_plugin(organiser.directory, {"hardness.py": source}, subtasks={}, data="data")
    monkeypatch.chdir(organiser.directory)
    for split, text in [("dev", "Pain fell."), ("test", "Nociception abated.")]:
        (organiser.directory / "rows.csv").write_text(f"id,text,level\n{split}1,{text},easy\n")
        with isolate_plugins():
            run_cli(*f"import files --task hardness --sources rows.csv --references rows.csv --split {split}".split())
    with isolate_plugins():
        assert "hardness.py" in run_cli("bundle", "--task", "hardness").stderr
    assert 'Unknown task "hardnes"' in run_cli("bundle", "--task", "hardnes", exit_code=2).stderr
