"""The trivial baselines of a task that has none. They are derived from its schema, and never from its references."""

import math
import re
import statistics
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, cast

from simpletext_bench.baselines.base import PLACEHOLDER_BASELINE_NAME, Baseline, create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import create_constant_baseline, find_most_common
from simpletext_bench.baselines.trivial.simplification import create_default_text, propose_texts
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.schema import Schema, get_schema_types
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.row_task import RowTask
from simpletext_bench.tasks.text_task import TextTask

_MAX_LABEL_BASELINES = 12  # each is a column of the pages' table
_MAX_COMMON_VALUES = 10
_PLACEHOLDER_TEXT = "unknown"


@cache
def derive_trivial_baselines(task: AnyTask) -> list[Baseline]:
    """Return trivial baselines for `task`. The first needs no training data, and gives the sample run."""
    if isinstance(task, TextTask):
        copy_baseline = create_trivial_baseline(
            "copy",
            [task.name],
            "Leaves every text unchanged",
            lambda sources: [row | {task.prediction_field: row[task.source_field]} for row in sources],
        )
        return [copy_baseline, create_constant_baseline([task.name], _build_run, propose_texts, create_default_text)]
    placeholder_baseline = create_trivial_baseline(
        PLACEHOLDER_BASELINE_NAME,
        [task.name],
        "Predicts one fixed, valid value for every item",
        partial(_fill_rows, task, {}),
    )
    fields = task.get_row_schema("run").fields
    if not isinstance(task, RowTask) or task.prediction_field not in fields:
        return [placeholder_baseline]
    schema = fields[task.prediction_field]
    label_baselines = [
        create_trivial_baseline(
            name,
            [task.name],
            "Predicts this label for every item",
            partial(_fill_rows, task, {task.prediction_field: label}),
        )
        for name, label in _name_label_baselines(_list_valid_values(schema)[:_MAX_LABEL_BASELINES]).items()
    ]
    constant_baseline = create_constant_baseline(
        [task.name], _build_run, _propose_values, lambda _: _create_placeholder(schema)
    )
    return [*(label_baselines or [placeholder_baseline]), constant_baseline]


def _fill_rows(task: AnyTask, values: Row, sources: list[Row]) -> list[Row]:
    """Return a run row for each of `sources`. Its required fields come from `values`, the source, or a placeholder."""
    schema = task.get_row_schema("run")
    placeholders = {name: _create_placeholder(schema.fields[name]) for name in schema.required}
    return [{name: row.get(name, value) for name, value in placeholders.items()} | values for row in sources]


def _build_run(collection: Collection, value: Any) -> list[Row]:
    return _fill_rows(collection.task, {cast(RowTask, collection.task).prediction_field: value}, collection.sources)


def _list_valid_values(schema: Schema) -> list[Any]:
    """Return the values of a field that has few, or else an empty list."""
    types = get_schema_types(schema)
    if "boolean" in types:
        return [False, True]
    if "integer" in types and "number" not in types and {"minimum", "maximum"} <= schema.keys():
        values = range(math.ceil(schema["minimum"]), math.floor(schema["maximum"]) + 1)
        return [] if values[_MAX_LABEL_BASELINES:] else list(values)
    return [value for value in schema.get("enum") or schema.get("examples") or [] if value is not None]


def _name_label_baselines(labels: Sequence[Any]) -> Mapping[str, Any]:
    """Return `labels` by baseline name, such as "all-easy". Labels that give no distinct names are numbered."""
    texts = [re.sub(r"^-(?=\d)", "minus ", str(label).lower()) for label in labels]
    slugs = [re.sub(r"[^a-z0-9]+", "-", text).strip("-") for text in texts]
    if not all(slugs) or len(set(slugs)) < len(slugs):
        slugs = [f"label-{number}" for number in range(1, len(labels) + 1)]
    return {f"all-{slug}": label for slug, label in zip(slugs, labels, strict=True)}


def _create_placeholder(schema: Schema) -> Any:
    """Return a valid value for a field of `schema`: its first label, the middle of its range, or a fixed text."""
    types = get_schema_types(schema)
    if values := _list_valid_values(schema):
        return values[0]
    if "array" in types:
        return [_create_placeholder(schema.get("items", {}))] * schema.get("minItems", 1)
    if "string" in types or not {"integer", "number"} & set(types):
        return _PLACEHOLDER_TEXT
    middle = statistics.fmean([schema[keyword] for keyword in ("minimum", "maximum") if keyword in schema] or [0])
    return middle if "number" in types else round(middle)


def _propose_values(train: Collection) -> Iterator[Any]:
    """Yield the most common references of `train` and, if they are numbers, their median and mean."""
    values = list(train.references.values.values())
    yield from find_most_common(([value] for value in values if isinstance(value, Hashable)), _MAX_COMMON_VALUES)
    if (types := set(map(type, values))) <= {int, float}:
        yield statistics.median_low(values)
        mean = statistics.fmean(values)
        yield from [mean, round(mean)] if types == {int} else [mean]  # the search skips a mean that is invalid
