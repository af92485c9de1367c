"""interface.json lists the public names, parameters, commands and options of release 0.2.0, which must keep working."""

import inspect
import json
from operator import attrgetter
from pathlib import Path

import click
import pytest

import simpletext_bench
from simpletext_bench import cli
from tests.helpers import read_json, run_cli, write_json

INTERFACE = read_json(Path(__file__).with_name("interface.json"))
TASK = "passage-simplification"


def test_package_exports_released_names():
    assert set(INTERFACE["names"]) <= set(simpletext_bench.__all__) <= set(dir(simpletext_bench))
    assert all(hasattr(simpletext_bench, name) for name in simpletext_bench.__all__)


@pytest.mark.parametrize("function_name", INTERFACE["parameters"])
def test_function_accepts_released_parameters(function_name):
    expected = INTERFACE["parameters"][function_name]
    parameters = inspect.signature(attrgetter(function_name)(simpletext_bench)).parameters
    positional_names = [name for name in parameters if parameters[name].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD]
    assert positional_names[: len(expected["positional"].split())] == expected["positional"].split()
    assert set(expected["keyword_only"].split()) <= parameters.keys()


@pytest.mark.parametrize("command_path", INTERFACE["commands"])
def test_command_accepts_released_options(command_path):
    command = cli.simpletext
    for name in command_path.split():
        command = command.get_command(command.make_context(name, [], resilient_parsing=True), name)
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    flags = {flag for option in options for flag in [*option.opts, *option.secondary_opts]}
    assert set(INTERFACE["commands"][command_path].split()) <= flags


def test_objects_have_documented_attributes():
    collection = simpletext_bench.load_collection(task=TASK)
    run = simpletext_bench.baseline("copy", collection)
    scorer = simpletext_bench.Scorer(collection)
    with pytest.warns(UserWarning, match="invalid"):
        ranking = simpletext_bench.compare({"copy": run, "invalid": [{"snt_id": "unknown"}]}, collection)
    assert ranking.rejected[0].keys() >= {"file", "reason"}
    documented_attributes = [
        (collection, "sources source_texts has_references judged_ids task.name about.title about.credit about.licence"),
        (scorer, "columns signature primary.key primary.title primary.meaning"),
        (simpletext_bench.validate(run, collection), "task run_id coverage warnings"),
        (scorer.score(run), "task run_id warnings scores published items signature"),
        (ranking, "to_pandas to_latex anchors results pairs rejected signature"),
        (simpletext_bench.TextScorer(["Pain was attenuated."], [["Pain fell."]]), "corpus each signature"),
        (simpletext_bench.InputError("message"), "reasons"),
    ]
    for instance, names in documented_attributes:
        for name in names.split():
            parent_name, _, attribute_name = name.rpartition(".")
            assert hasattr(getattr(instance, parent_name) if parent_name else instance, attribute_name), name


@pytest.mark.parametrize("command", INTERFACE["json_keys"])
def test_json_output_has_released_keys(command, tmp_path):
    collection = simpletext_bench.load_collection(task=TASK)
    names = ["copy", "first-half"] if command == "compare" else ["copy"]
    runs = [write_json(tmp_path / f"{name}.json", simpletext_bench.baseline(name, collection)) for name in names]
    output = json.loads(run_cli(command, *runs, "--task", TASK, "--json").stdout)
    assert set(INTERFACE["json_keys"][command]) <= list_key_paths(output)


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in nested dicts; list indexes are omitted."""
    if isinstance(value, list):
        return {path for element in value for path in list_key_paths(element, prefix)}
    if not isinstance(value, dict):
        return set()
    return {path for key in value for path in [prefix + key, *list_key_paths(value[key], f"{prefix}{key}.")]}
