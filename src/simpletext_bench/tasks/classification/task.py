"""The task `classification`: predict one label of a public label set for each text."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, cast, override

from simpletext_bench.errors import InputError, format_count, format_value
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.schema import Schema
from simpletext_bench.metrics.classes import LazyClassItems, list_reference_labels
from simpletext_bench.metrics.items import ClassItem
from simpletext_bench.tasks.base import Guesser, RecordsByTable
from simpletext_bench.tasks.classification.annotation_spec import ClassAnnotationSpec
from simpletext_bench.tasks.classification.report_spec import ClassReportSpec
from simpletext_bench.tasks.classification.sources import ClassSources, group_by_context
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import ItemSet, Sources
from simpletext_bench.tasks.derived_schema import SOURCE_SCHEMA, make_nullable
from simpletext_bench.tasks.ids import index_by_key
from simpletext_bench.tasks.label_data import LabelReferences
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.row_numbers import NumberedRowTask

_LABEL_SCHEMA: Schema = {
    "type": ["string", "number", "boolean"],
    "x-label": True,
    "x-if-list": "An item has exactly one label",
    "description": "The label",
}
_LABELS_READ_AS_MISSING = {"None", "NA", "N/A", "n/a", "null", "NULL", "nan", "NaN"}  # by pandas.read_csv
# The guesser has one constant run per label, each with statistics for every item and label.
_MAX_GUESSER_STATISTICS = 20_000_000
_MAX_GUESSER_LABELS = 100


class ClassificationTask(NumberedRowTask):
    """One label for each text. A subclass inherits the metric, the baselines, the report and the judges' sheets.

    The label set is the class's `labels`, or else the collection's. The attributes of `RowTask` name the fields.

    Attributes:
        positive_label: The label whose `precision`, `recall` and `f1` are reported, in place of every label's.
        context_field: A second text of the sources that items may share, such as the question that a text answers.
            Items with one context are resampled together.
        optional_source_fields: The descriptions of fields that the sources may have, by name.
        optional_reference_fields: The same for the references. These fields are as secret as the labels.

    Example:
        >>> class StanceTask(ClassificationTask):
        ...     name = "stance"
        ...     metadata = TaskMetadata(title="Stance", summary="Predict whether a sentence supports a claim.")
        ...     context_field = "claim"
        ...     source_field = "sentence"
        ...     labels = ("supports", "refutes", "neutral")
        >>> StanceTask().table_fields["sources"]
        ['id', 'claim', 'sentence']
    """

    name = "classification"
    leaderboard_prefix = "cls"
    metadata = TaskMetadata(
        title="Classification",
        summary="Predict which label of a fixed set each text has.",
        run_rules=(
            "Submit one row for each id.",
            "A label must be one of the collection's `labels`. Letter case and white space do not matter, and `1.0` "
            "is `1`.",
        ),
        scoring_rules=("A missing row or an empty label counts as wrong.",),
    )
    declared_item_sets = (ItemSet(ClassItem, (), ()),)
    prediction_field = "label"
    default_metrics = ("classes",)
    primary_key = "macro_f1"
    report_spec = ClassReportSpec("text", None)
    annotation_spec = ClassAnnotationSpec("id", None, "text", "label")

    positive_label: ClassVar[str | None] = None
    context_field: ClassVar[str | None] = None
    optional_source_fields: ClassVar[Mapping[str, str]] = {}
    optional_reference_fields: ClassVar[Mapping[str, str]] = {}

    @override
    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "report_spec" not in vars(cls) and type(cls.report_spec) is ClassReportSpec:
            cls.report_spec = ClassReportSpec(str(cls.source_field), cls.context_field)
        if "annotation_spec" not in vars(cls) and type(cls.annotation_spec) is ClassAnnotationSpec:
            fields = cls.context_field, cls.source_field, cls.prediction_field
            cls.annotation_spec = ClassAnnotationSpec(cls.id_fields[0], *fields)

    @override
    def derive_schema(self) -> Schema:
        schema = super().derive_schema()
        for kind, fields in [("source", self.optional_source_fields), ("reference", self.optional_reference_fields)]:
            schema["$defs"][kind]["properties"] |= {
                name: {"type": ["string", "integer"], "description": text} for name, text in fields.items()
            }
        return schema

    @override
    def index_sources(self, tables: RecordsByTable) -> ClassSources:
        records, texts = tables["source"], super().index_sources(tables).texts
        contexts = index_by_key(records, records[self.id_fields[0]], self.context_field) if self.context_field else {}
        return ClassSources(
            texts,
            contexts,
            documents=group_by_context(contexts),
            labels=tuple(self.labels),
            positive_label=self.positive_label,
        )

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> LabelReferences:
        references = super().index_references(tables, sources, config)
        return LabelReferences(references.item_sets, references.values, references.records)

    @override
    def build_items(self, ids: list[str], references: list[Any], sources: Sources) -> list[Any]:
        return cast(list[Any], LazyClassItems(ids, sources.texts, references))

    @override
    def extract_references(self, records: Records, sources: ClassSources) -> list[Any]:
        try:
            return self._parse_labels(records, sources.labels or ())
        except InputError as error:
            hints = [] if self.labels else ["To extend the label set, import the collection with `labels=`."]
            raise InputError(*error.reasons, *hints) from None

    @override
    def extract_predictions(self, records: Records, sources: ClassSources) -> list[Any]:
        if not sources.labels:
            return records[self.prediction_field]
        predictions = self._parse_labels(records, sources.labels)
        at_risk_labels = _LABELS_READ_AS_MISSING.intersection(sources.labels)
        if at_risk_labels and None in predictions and (lost_labels := at_risk_labels.difference(predictions)):
            raise InputError(
                f"{records.file_name}, {records.format_location(predictions.index(None))}: "
                f"`{self.prediction_field}` is empty, which may mean no prediction or the label "
                f"{format_value(min(lost_labels))}. Write that label as a string (pandas needs "
                "keep_default_na=False to read it), or remove the rows without a prediction."
            )
        return predictions

    @override
    def align_run(self, run: Records, sources: Sources) -> Any:
        aligned_run = super().align_run(run, sources)
        if not aligned_run.run:
            raise InputError(f"{run.file_name}: `{self.prediction_field}` is empty in every row. Expected the labels.")
        if not sources.labels:
            aligned_run.warnings.append("The labels were not checked, because the collection has no `labels`.")
        if missing_count := len(sources.texts) - len(aligned_run.run):
            aligned_run.warnings.append(
                f"The run has no label for {format_count(missing_count, 'source item')}, which counts as wrong."
            )
        return aligned_run

    @override
    def create_guesser(self, items: ItemSet, score_key: str) -> Guesser | None:
        """Guess the most frequent label at any rate, and otherwise the others in proportion to their frequencies.

        That includes the optimum of the expected accuracy (a constant run) and macro F1 (every label's own frequency).
        There is no guesser for a large collection with many labels, where one random run is as accurate an estimate.
        """
        counts = Counter(list_reference_labels(items.items))
        item_count, label_count = len(items.ids), len(counts)
        if label_count > _MAX_GUESSER_LABELS or item_count * label_count**2 > _MAX_GUESSER_STATISTICS:
            return None
        majority, *others = sorted(counts, key=lambda label: (-counts[label], label))
        others = others or [majority]
        constant_runs = [[label] * item_count for label in (majority, *others)]
        return Guesser(constant_runs, [counts[label] for label in others], trial_count_options=[[1] * item_count])

    @override
    def _build_table_fields(self) -> dict[str, dict[str, Schema]]:
        fields = super()._build_table_fields()
        label_schema = _LABEL_SCHEMA | ({"examples": list(self.labels)} if self.labels else {})
        fields["reference"][self.prediction_field] = label_schema
        fields["run"][self.prediction_field] = make_nullable(label_schema) | {"x-any-text": True}
        if self.context_field:
            id_field, text_field = fields["source"].items()
            context_schema = SOURCE_SCHEMA | {"description": f"The {self.context_field}, which items may share"}
            fields["source"] = dict([id_field, (self.context_field, context_schema), text_field])
        return fields
