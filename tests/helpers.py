import io
import json
import zipfile
from pathlib import Path

import yaml
from click.testing import CliRunner

from simpletext_bench import cli
from simpletext_bench.datasets.template import copy_template
from simpletext_bench.metrics.neural import loading

PROJECT_ROOT = Path(__file__).parents[1]
DEMO_DATA = PROJECT_ROOT / "reference_data"

VALUE_TARGETS = ("labels", "values", "complexities")  # the `prediction_target` of each task whose runs have no text


def requires_complete_run(task):
    """Return whether `task` rejects a run that omits an item, as every task of numbers does."""
    return getattr(task, "prediction_type", None) is float


def run_cli(*arguments, exit_code=0, input=None):
    result = CliRunner().invoke(cli.simpletext, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def copy_project(parent):
    """Copy the project template into a new directory under `parent`, and return that directory."""
    directory = parent / "project"
    copy_template(directory)
    return directory


def disable_model_export(monkeypatch):
    """Report torch and every cached export as missing, as in a base install. Toy models override the latter."""
    find_spec = loading.find_spec
    monkeypatch.setattr(loading, "find_spec", lambda module: None if module == "torch" else find_spec(module))
    monkeypatch.setattr(loading, "_has_cached_export", lambda model: False)


def build_rows(fields, *values):
    """Return a dict for each tuple of `values`, keyed by the space-separated names in `fields`."""
    return [dict(zip(fields.split(), row, strict=False)) for row in values]


def read_json(path):
    return json.loads(Path(path).read_bytes())


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return path


def read_zip_recursively(content):
    """Return the files of the zip `content` by name, including those of nested zips and wheels."""
    files = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            files[name] = archive.read(name)
            if name.endswith((".zip", ".whl")):
                files |= {f"{name}/{inner}": data for inner, data in read_zip_recursively(files[name]).items()}
    return files


def edit_yaml(path, change):
    """Rewrite the YAML file at `path` after `change` has mutated its parsed value."""
    settings = yaml.safe_load(path.read_text(encoding="utf-8"))
    change(settings)
    path.write_text(yaml.safe_dump(settings), encoding="utf-8")
