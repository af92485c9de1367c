"""The checks of a task's declaration. They run when a plugin is loaded, so that a mistake is reported at its cause."""

import inspect
import json
import math
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.formats.records import normalize_field_name
from simpletext_bench.formats.schema import create_validator
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.derived_schema import VALUE_SCHEMAS
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.metric_selection import get_metric
from simpletext_bench.tasks.row_task import RowTask
from simpletext_bench.tasks.text_task import TextTask
from simpletext_bench.text.labels import infer_labels

_TASK_NAME = re.compile(r"[a-z0-9]+([_-][a-z0-9]+)*")  # it is used in file names and score keys
_REQUIRED_TABLES = ("run", "source", "reference")
_MIN_TYPO_SIMILARITY = 0.85
_BASE_CLASS_HINT = (
    " The metrics of texts require a TextTask, those of numbers a RegressionTask, and those of classes a "
    "ClassificationTask."
)


def check_task_declaration(task: AnyTask) -> None:
    """Raise `InputError` if the attributes, the schema or the default metrics of `task` are invalid."""
    # Each stage relies on the attributes that the earlier ones have checked.
    for iter_errors in (_iter_attribute_errors, _iter_field_errors, _iter_schema_errors, _iter_metric_errors):
        if errors := list(iter_errors(task)):
            raise InputError(*(f"{type(task).__name__}: {error}" for error in errors))


def _is_string_sequence(value: object) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(entry, str) and entry.strip() for entry in value)


def _iter_attribute_errors(task: AnyTask) -> Iterator[str]:
    task_class = type(task)
    known_names = _list_known_attributes(task_class)
    for name, value in vars(task_class).items():
        if name not in known_names and not name.startswith("_") and not hasattr(type(value), "__get__"):
            for match in get_close_matches(name, known_names - vars(task_class).keys(), 1, _MIN_TYPO_SIMILARITY):
                yield f"unknown attribute `{name}`. Did you mean `{match}`?"
    if not isinstance(task_name := getattr(task, "name", None), str) or not _TASK_NAME.fullmatch(task_name):
        yield f"`name` must consist of lower-case letters, digits and hyphens, got {format_value(task_name)}."
    if not isinstance(metadata := getattr(task, "metadata", None), TaskMetadata):
        yield f"`metadata` must be a TaskMetadata(title=..., summary=...), got {format_value(metadata)}."
    else:
        for name in ("run_rules", "scoring_rules", "implementation_notes", "language_rules"):
            if not _is_string_sequence(rules := getattr(metadata, name)):
                yield f"`{name}` of `metadata` must be a tuple of strings, got {format_value(rules)}."
    for name, example in [("id_fields", "id"), ("default_metrics", "accuracy")]:
        if not (names := getattr(task, name, None)) or not _is_string_sequence(names):
            yield f'`{name}` must be a tuple of names, such as ("{example}",), got {format_value(names)}.'
    if not getattr(task, "declared_item_sets", None):
        yield "`declared_item_sets` must have an empty ItemSet for each item type, got none."


def _list_known_attributes(task_class: type) -> set[str]:
    """Return the attributes that the base classes of `task_class` define or only annotate."""
    bases = task_class.__mro__[1:]
    return {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}


def _iter_field_errors(task: AnyTask) -> Iterator[str]:
    if not isinstance(task, RowTask):
        return
    prediction_field = getattr(task, "prediction_field", None)
    for name, field in [("source_field", task.source_field), ("prediction_field", prediction_field)]:
        if not isinstance(field, str) or not (field.strip() or task.schema_path):
            yield f"`{name}` must be the name of a field, got {format_value(field)}."
            return
    yield from _iter_value_errors(task)
    if task.schema_path:
        return
    if len(task.id_fields) > 1:
        yield f"`id_fields` must have one field, got {format_value(task.id_fields)}."
    fields = [task.id_fields[0], task.source_field, task.prediction_field]
    for name, mapping in [("field_descriptions", task.field_descriptions), ("field_aliases", task.field_aliases)]:
        if not isinstance(mapping, Mapping):
            yield f"`{name}` must be a dict by field name, got {format_value(mapping)}."
            return
        for field in vars(type(task)).get(name, {}).keys() - fields:
            yield f"unknown field {format_value(field)} in `{name}`; expected {format_choices(str(field), fields)}."
    if not _is_string_sequence(list(task.field_descriptions.values())):
        yield f"the values of `field_descriptions` must be strings, got {format_value(task.field_descriptions)}."
    if not all(map(_is_string_sequence, task.field_aliases.values())):
        yield f"the values of `field_aliases` must be tuples of names, got {format_value(task.field_aliases)}."
        return
    aliases = [alias for field in fields for alias in task.field_aliases.get(field, ())]
    column_names = list(map(normalize_field_name, [*fields, "run_id", *aliases]))
    for name in sorted({name for name in column_names if column_names.count(name) > 1}):
        yield f"the fields, their aliases and `run_id` must have different names, got {format_value(name)} twice."


def _iter_value_errors(task: RowTask) -> Iterator[str]:
    if isinstance(task, TextTask) and (task.prediction_type is not str or task.labels or task.value_range):
        yield "a TextTask has no `prediction_type`, `labels` or `value_range`. For those, subclass RowTask."
    elif not isinstance(task.prediction_type, type) or task.prediction_type not in VALUE_SCHEMAS:
        yield f"`prediction_type` must be str, bool, int or float, got {task.prediction_type!r}."
    elif task.labels:
        if task.prediction_type is not str:
            yield f"`labels` requires `prediction_type = str`, got {task.prediction_type.__name__}."
        if not _is_string_sequence(task.labels):
            yield f"`labels` must be a tuple of strings, got {format_value(task.labels)}."
        elif len(infer_labels(task.labels)) < len(task.labels):
            yield f"`labels` must differ in more than letter case, got {format_value(task.labels)}."
    match task.value_range:
        case None:
            pass
        case _ if task.prediction_type not in (int, float):
            yield "`value_range` requires `prediction_type = int` or `float`."
        case [int() | float() as low, int() | float() as high] if -math.inf < low < high < math.inf:
            pass
        case _:
            yield f"`value_range` must be a finite (minimum, maximum), got {task.value_range!r}."


def _iter_schema_errors(task: AnyTask) -> Iterator[str]:
    try:
        schema = json.loads(task.schema_text)
        create_validator(schema)
    except (OSError, ValueError) as error:
        yield f"{task.schema_path} is not a readable JSON Schema: {str(error).splitlines()[0]}."
        return
    definitions = schema.get("$defs", {}) if isinstance(schema, dict) else {}
    for kind in _REQUIRED_TABLES:
        definition = definitions.get(kind, {})
        fields, required_fields = definition.get("properties", {}), definition.get("required", [])
        if not required_fields:
            yield f"{task.schema_path}: `$defs.{kind}` must list its `required` fields, the id first."
            continue
        expected_fields = [*required_fields, *(["run_id"] if kind == "run" else [])]
        if isinstance(task, RowTask) and kind == "source":
            expected_fields += [task.id_fields[0], task.source_field]
        elif isinstance(task, RowTask) and len(required_fields) == 2:
            expected_fields.append(task.prediction_field)
        for field in dict.fromkeys([*expected_fields, *fields]):
            if not isinstance(fields.get(field), dict) or not {"type", "description"} <= fields[field].keys():
                yield f"{task.schema_path}: `$defs.{kind}.properties` needs `{field}` with `type` and `description`."


def _iter_metric_errors(task: AnyTask) -> Iterator[str]:
    try:
        for name in task.default_metrics:
            get_metric(task, name)
    except InputError as error:
        yield f"`default_metrics`: {error}{_BASE_CLASS_HINT if isinstance(task, RowTask) else ''}"
        return
    if not (rankable_keys := task.list_rankable_keys()):
        yield "`default_metrics` must have a metric that can rank runs. Declare a plugin's with `rankable=True`."
    elif task.primary_key not in rankable_keys:
        yield (
            f"`primary_key` must be a rankable score of `default_metrics`, "
            f"{format_choices(str(task.primary_key), rankable_keys)}, got {format_value(task.primary_key)}."
        )
