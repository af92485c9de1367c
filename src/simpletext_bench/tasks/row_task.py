"""The base class of tasks whose sources, references and runs each have one row per id."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, override

from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_count,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import Schema
from simpletext_bench.metrics.items import ValueItem
from simpletext_bench.tasks.base import RecordsByTable, Task
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Predictions, References, Sources
from simpletext_bench.tasks.ids import check_reference_ids, check_run_ids, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import ItemText, ReportSpec
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption
from simpletext_bench.text.labels import LabelMatcher

type ValuesById = Mapping[str, Any]

_MAX_LABEL_ISSUES = 10_000  # more would only delay the rejection
_DEFAULT_RUN_RULES = ("Submit one row for each id.",)
_COMPLETE_RUN_RULE = "A run that lacks the prediction for an item is rejected."


class ColumnById(Mapping[str, Any]):
    """The values of `column` by the distinct `ids`. Scoring reads the column, so the dict is built only on a lookup."""

    def __init__(self, ids: list[str], column: list[Any]) -> None:
        self.ids, self.column = ids, column

    @cached_property
    def _values_by_id(self) -> dict[str, Any]:
        return dict(zip(self.ids, self.column, strict=True))

    @override
    def __getitem__(self, item_id: str) -> Any:
        return self._values_by_id[item_id]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    @override
    def __len__(self) -> int:
        return len(self.ids)

    @override
    def values(self) -> list[Any]:  # type: ignore[override]
        return self.column

    @override
    def items(self) -> ItemsView[str, Any]:
        return self._values_by_id.items()


@dataclass(frozen=True)
class RowReferences(References):
    """One reference value per id, with the rows that they were read from."""

    values: ValuesById = field(repr=False)
    records: Records = field(repr=False)

    @override
    def to_run_rows(self) -> list[Row]:
        return self.records.to_rows()


class RowReportSpec(ReportSpec):
    """Displays each prediction and reference as a string beside its source."""

    @override
    def get_prediction_texts(self, run: ValuesById, sources: Any, ids: Iterable[str]) -> list[ItemText]:
        return [ItemText(item_id, sources.texts[item_id], str(run[item_id])) for item_id in ids if item_id in run]

    @override
    def get_reference_texts(self, references: RowReferences, sources: Sources) -> list[ItemText]:
        return self.get_prediction_texts(references.values, sources, references.judged_ids)


class RowTask(Task[Sources, RowReferences, ValuesById]):
    """Base class of tasks with one row per id in the sources, the references and a run.

    It implements the four steps of `Task`, including the id checks, so a subclass only declares its fields and metrics.
    The schema is derived from the attributes below, unless `<name>.schema.json` is beside the subclass's module.
    Metrics receive `ValueItem` items, and None for a missing prediction. If the subclass's `metadata` has no
    `run_rules` or `scoring_rules`, default rules are added. For a prediction that is free text, subclass `TextTask`.

    Attributes:
        id_fields: The field that holds an item's id, in a tuple. Defaults to `("id",)`.
        source_field: The field of the sources that holds an item's text. Defaults to "text".
        prediction_field: The field that holds the predicted value in a run, and the expected value in the references.
        prediction_type: `str` for a label (the default), `bool`, `int` or `float`.
        labels: The valid labels, which files may write in any letter case. Without them, any label is valid and
            is compared exactly.
        value_range: The minimum and the maximum of a number, if it has limits.
        allows_missing: Whether a run may omit items. By default it may, unless the prediction is a number.
        field_descriptions: The descriptions that pages show, by field.
        field_aliases: Other column names that files may use, by field.

    Example:
        >>> from simpletext_bench.tasks.metadata import TaskMetadata
        >>> class HardnessTask(RowTask):
        ...     name = "hardness"
        ...     metadata = TaskMetadata(title="Hard sentences", summary="Predict whether a sentence is hard.")
        ...     prediction_field = "hard"
        ...     prediction_type = bool
        ...     default_metrics = ("accuracy",)
        >>> HardnessTask().table_fields["run"]
        ['id', 'hard', 'run_id']
    """

    id_fields: ClassVar[Sequence[str]] = ("id",)
    source_field: ClassVar[str] = "text"
    prediction_field: ClassVar[str]
    prediction_type: ClassVar[type] = str
    labels: ClassVar[Sequence[str]] = ()
    value_range: ClassVar[tuple[float, float] | None] = None
    allows_missing: ClassVar[bool | None] = None
    field_descriptions: ClassVar[Mapping[str, str]] = {}
    field_aliases: ClassVar[Mapping[str, Sequence[str]]] = {}

    declared_item_sets = (ItemSet(ValueItem, (), ()),)
    report_spec = RowReportSpec()
    prediction_target: ClassVar[str | None] = "labels"

    _missing_prediction_rule: ClassVar[str] = "A missing prediction counts as wrong."
    _schema_attributes = (
        *("id_fields", "source_field", "prediction_field", "prediction_type"),
        *("labels", "value_range", "field_descriptions", "field_aliases"),
    )

    @override
    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isinstance(metadata := vars(cls).get("metadata"), TaskMetadata):
            missing_rule = _COMPLETE_RUN_RULE if cls._requires_complete_run() else cls._missing_prediction_rule
            cls.metadata = replace(
                metadata,
                run_rules=metadata.run_rules or _DEFAULT_RUN_RULES,
                scoring_rules=metadata.scoring_rules or (missing_rule,),
            )

    @property
    @override
    def min_coverage(self) -> float:
        return 1 if self._requires_complete_run() else 0

    @override
    def derive_schema(self) -> Schema:
        from simpletext_bench.tasks.derived_schema import build_schema

        return build_schema(self.name, self._build_table_fields(), self.field_descriptions, self.field_aliases)

    def build_items(self, ids: list[str], references: list[Any], sources: Sources) -> list[Any]:
        """Return one item per id. For another item type, override this and `declared_item_sets`.

        Args:
            ids: The judged ids, in the order of the sources.
            references: The reference value of each id.
            sources: The result of `index_sources`.
        """
        return [
            ValueItem(sources.texts[item_id], reference) for item_id, reference in zip(ids, references, strict=True)
        ]

    def extract_ids(self, records: Records, sources: Any) -> list[str]:
        """Return the item id of each row of `records`, which are a run or the references."""
        return records[self.id_fields[0]]

    def extract_predictions(self, records: Records, sources: Any) -> list[Any]:
        """Return the prediction in each row of `records`. An override raises `InputError` for invalid values."""
        if self.prediction_type is float:  # 1 in JSON and "1" in a CSV file must give the same signature
            return [value if value is None else float(value) for value in records[self.prediction_field]]
        return self._parse_labels(records, self.labels) if self.labels else records[self.prediction_field]

    def extract_references(self, records: Records, sources: Any) -> list[Any]:
        """Return the reference value in each row of `records`. By default it is read like a prediction."""
        return self.extract_predictions(records, sources)

    def get_run_warnings(self, run: Records, values: ValuesById) -> list[str]:
        """Return task-specific warnings about `run`, whose predictions by id are `values`."""
        return []

    @override
    def index_sources(self, tables: RecordsByTable) -> Sources:
        records = tables["source"]
        return Sources(index_by_key(records, records[self.id_fields[0]], self.source_field))

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> RowReferences:
        records = tables["reference"]
        ids = self.extract_ids(records, sources)
        matches_source_ids = ids == list(sources.texts)
        if matches_source_ids:
            ids[:] = sources.texts  # share the id strings; second copies would keep the parsed file's memory in use
        else:
            self._check_id_corruption(records, sources)
            check_reference_ids(records, ids, sources.texts)
        references = self.extract_references(records, sources)
        values: ValuesById = ColumnById(ids, references)
        if not matches_source_ids:  # reorder as in the sources
            values = index_by_key(records, ids, self.prediction_field, references)
            ids = [item_id for item_id in sources.texts if item_id in values]
            references = [values[item_id] for item_id in ids]
        items = self.build_items(ids, references, sources)
        return RowReferences([ItemSet(self.declared_item_sets[0].item_type, ids, items)], values, records)

    @override
    def align_run(self, run: Records, sources: Sources) -> AlignedRun[ValuesById]:
        ids, source_ids = self.extract_ids(run, sources), list(sources.texts)
        id_warnings = []
        matches_source_ids = ids == source_ids  # the common case, which needs no id checks
        if not matches_source_ids:
            self._check_id_corruption(run, sources)
            id_warnings = check_run_ids(run, ids, sources.texts, example_key=source_ids[0])
        predictions = self.extract_predictions(run, sources)
        values: ValuesById = (
            ColumnById(source_ids, predictions)
            if matches_source_ids
            else index_by_key(run, ids, self.prediction_field, predictions)
        )
        if id_warnings or None in predictions:
            values = {
                item_id: value for item_id, value in values.items() if value is not None and item_id in sources.texts
            }
        if len(values) < len(source_ids) and self._requires_complete_run():
            missing_ids = [item_id for item_id in source_ids if item_id not in values]
            raise InputError(
                f"{run.file_name}: every item must have a `{self.prediction_field}`, got none for "
                f"{format_count(len(missing_ids), 'item')}: {format_examples(missing_ids, formatter=format_value)}."
            )
        return AlignedRun(values, len(values) / len(sources.texts), id_warnings + self.get_run_warnings(run, values))

    @override
    def get_predictions(self, run: ValuesById, item_set: ItemSet) -> Predictions:
        if isinstance(run, ColumnById) and run.ids == item_set.ids:
            return Predictions(run.column, run.column)
        predictions = list(map(run.get, item_set.ids))
        return Predictions(predictions, predictions)

    @classmethod
    def _requires_complete_run(cls) -> bool:
        """Return whether to reject a run that omits items. No value makes a missing number count as wrong."""
        return cls.prediction_type in (int, float) if cls.allows_missing is None else not cls.allows_missing

    def _build_table_fields(self) -> dict[str, dict[str, Schema]]:
        """Return the schemas of the required fields of each table."""
        from simpletext_bench.tasks.derived_schema import ID_SCHEMA, SOURCE_SCHEMA, build_value_schema, make_nullable

        value_schema = build_value_schema(self.prediction_type, self.labels, self.value_range)
        id_field = {self.id_fields[0]: ID_SCHEMA}
        run_schema = value_schema if self._requires_complete_run() else make_nullable(value_schema)
        return {
            "run": id_field | {self.prediction_field: run_schema},
            "source": id_field | {self.source_field: SOURCE_SCHEMA},
            "reference": id_field | {self.prediction_field: value_schema},
        }

    def _parse_labels(self, records: Records, labels: Sequence[str]) -> list[str | None]:
        """Return the label of each row of `records` as `labels` spells it. Raise `InputError` for unknown labels."""
        column, matcher = records[self.prediction_field], LabelMatcher(labels)
        labels_by_value = {value: matcher.find_label(str(value)) for value in set(column) - {None}}
        if None in labels_by_value.values():
            indices = [index for index, value in enumerate(column) if labels_by_value.get(value, "") is None]
            field, expected = self.prediction_field, matcher.format_choices(str(column[indices[0]]))
            issues = (
                ValidationIssue(records.format_location(index), field, format_value(column[index]), expected)
                for index in indices[:_MAX_LABEL_ISSUES]
            )
            raise_for_issues(records.file_name, issues)
        return list(map(labels_by_value.get, column))

    def _check_id_corruption(self, records: Records, sources: Sources) -> None:
        text_fields = [name for name in (self.source_field, self.prediction_field) if name in records.columns]
        check_spreadsheet_id_corruption(records, self.id_fields[0], text_fields, sources.texts)
