"""Invariants of every registered task, checked on its demo data."""

import json
import math
import os
import subprocess
import sys

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simpletext_bench import InvalidRunError, Scorer, load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.formats.records import RawRows
from simpletext_bench.formats.validation import validate_records
from simpletext_bench.reports.catalog import TaskDescription
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, requires_complete_run, run_cli, write_json

pytestmark = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


def test_score_specs_satisfy_codabench_limits(task):
    score_specs = TaskDescription.with_default_metrics(task).score_specs
    keys = [score_spec.key for score_spec in score_specs]
    assert len(set(keys)) == len(keys)
    assert all(len(score_spec.key) <= 36 and len(score_spec.title) <= 36 for score_spec in score_specs)
    assert task.primary_key in [score_spec.key for score_spec in score_specs if score_spec.rankable]
    assert "coverage" in keys


def test_schema_is_valid_and_accepts_sample_run(task):
    schema = json.loads(task.schema_text)
    jsonschema.Draft202012Validator.check_schema(schema)
    run = generate_sample_run(load_collection(task=task.name))
    jsonschema.validate(run, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate([{}], schema)
    for kind in task.schema_definitions.keys() - {"options"}:  # the validator supports only per-field constraints
        assert task.schema_definitions[kind].keys() - {
            "x-headerless",
            "x-layouts",
            "x-spaced",
            "x-nested",
            "x-keep-ignored",
            "x-optional-id",
        } == {
            "type",
            "required",
            "properties",
        }


@given(data=st.data())
def test_arbitrary_field_value_is_rejected_or_scored_and_valid_under_jsonschema(task, data):
    collection, schema = load_collection(task=task.name), task.get_row_schema("run")
    run = generate_sample_run(collection)
    run[0][data.draw(st.sampled_from(list(schema.fields)))] = data.draw(json_values)
    try:
        result = score(run, collection)
    except InvalidRunError as error:
        assert error.reasons
    else:
        assert list(result.scores) == [score_spec.key for score_spec in Scorer(collection).columns]
        assert all(map(math.isfinite, result.scores.values()))
        (row,) = validate_records(RawRows.from_rows("run", run[:1]), schema).to_rows()
        jsonschema.validate(dict.fromkeys(schema.required) | row, schema.schema)


def test_scores_are_independent_of_hash_seed(task, tmp_path):
    rows = generate_sample_run(load_collection(task=task.name))
    run = write_json(tmp_path / "run.json", rows[::-1] if requires_complete_run(task) else rows[1:])
    command = [sys.executable, "-m", "simpletext_bench", "score", run, "--task", task.name, "--json"]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second
    assert list(json.loads(first)) == ["task", "run_id", "signature", "scores", "published", "warnings"]


def test_demo_collections_credit_model_authorship(task):
    for split in ("train", "dev", "test"):
        metadata = load_collection(DEMO_DATA / task.name / split).about
        assert metadata.demo
        assert "model-written and model-labelled" in metadata.credit


def test_tasks_command_lists_task_and_score_keys(task):
    assert task.name in run_cli("tasks").stdout
    output = run_cli("tasks", task.name).stdout
    assert all(score_spec.key in output for score_spec in TaskDescription.with_default_metrics(task).score_specs)
