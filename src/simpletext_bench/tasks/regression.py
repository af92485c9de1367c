"""The task `regression`, which is also the base class of every task that predicts one number for each item."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, override
from zlib import crc32

import numpy as np

from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_count,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.reader import MemberFilter, TableInput
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import Schema
from simpletext_bench.metrics.items import MAX_MAGNITUDE, NumberItem
from simpletext_bench.tasks.annotation_spec import ID_SCHEMA, AnnotationSpec, Aspect, CollectionView
from simpletext_bench.tasks.base import RecordsByTable, TableKind
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Sources
from simpletext_bench.tasks.ids import index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import ItemText, Plot
from simpletext_bench.tasks.row_numbers import NumberedRowTask
from simpletext_bench.tasks.row_task import RowReferences, RowReportSpec, ValuesById
from simpletext_bench.tasks.scatter_plot import build_scatter_plot
from simpletext_bench.text.languages import LANGUAGE_CODE_PATTERN, normalize_language_code

_LANGUAGE_SCHEMA: Schema = {"type": "string", "description": "The text's language, such as es, in every row or in none"}
_TARGET_SCHEMA: Schema = {"type": ["string", "number"], "x-any-text": True, "description": "The words to rate"}
_LANGUAGE_CODES = {  # MLSP's files name their languages in English
    **{"catalan": "ca", "english": "en", "filipino": "fil", "french": "fr", "german": "de", "italian": "it"},
    **{"japanese": "ja", "portuguese": "pt", "sinhala": "si", "spanish": "es"},
}
_LANGUAGE_RULE = "Each language is scored alone, under keys such as `es_pearson`. The overall scores pool all items."


@dataclass(frozen=True)
class RegressionSources(Sources):
    """Sources whose items are texts or, if `targets` is not empty, words of texts that several items may share."""

    targets: Mapping[str, str] = field(repr=False)

    @cached_property
    @override
    def content_keys(self) -> Mapping[str, str]:
        """Keys that include the target, in its letter case, which tells two occurrences in one sentence apart."""
        keys = Sources(self.texts).content_keys
        return {item_id: f"{target}: {keys[item_id]}" for item_id, target in self.targets.items()} or keys

    @override
    def get_original(self, item_id: str) -> str:
        """Return a digest of the target. One that is part of another, as "hand" of "right hand", has its own value."""
        return f"{crc32(self.targets[item_id].strip().casefold().encode()):08x}" if self.targets else ""

    @override
    def get_ids_revealing(self, prediction_target: str) -> set[str]:
        """Return one id per sentence that names a term. The leak checks would take a repeated one for boilerplate."""
        return set(self.documents.values()) if prediction_target == "terms" else set()


@dataclass(frozen=True)
class RegressionReferences(RowReferences):
    """The reference numbers. A run must predict all `source_ids`, judged or not."""

    source_ids: Iterable[str] = field(repr=False)
    field_names: tuple[str, str]  # of the id and the value

    @cached_property
    @override
    def fingerprint(self) -> str:
        """An order-independent hash. Sorting the ids' checksums is faster than sorting and serialising the items."""
        checksums = np.fromiter(map(crc32, map(str.encode, self.values)), "<f8", len(self.values))
        pairs = checksums + 1j * np.fromiter(self.values.values(), "<f8", len(self.values))
        return hashlib.sha256(np.sort(pairs).astype("<c16").tobytes()).hexdigest()[:12]

    @override
    def to_run_rows(self) -> list[Row]:
        filler, (id_field, value_field) = next(iter(self.values.values())), self.field_names
        return [{id_field: item_id, value_field: self.values.get(item_id, filler)} for item_id in self.source_ids]


class RegressionReportSpec(RowReportSpec):
    """Displays each value beside its text, and plots the predictions against the references."""

    resampling_unit = "text"

    @override
    def get_prediction_texts(self, run: ValuesById, sources: RegressionSources, ids: Iterable[str]) -> list[ItemText]:
        return [
            ItemText(item_id, sources.texts[item_id], f"{run[item_id]:.12g}", sources.targets.get(item_id, ""))
            for item_id in ids
            if item_id in run
        ]

    @override
    def build_reference_plots(self, run: ValuesById, sources: Sources, references: RowReferences) -> list[Plot]:
        ids = references.judged_ids
        return [build_scatter_plot(*(np.array(list(map(values.get, ids))) for values in (references.values, run)))]


class RegressionAnnotationSpec(AnnotationSpec):
    """Judges give each item a number, and the mean of their numbers becomes its reference."""

    instructions = "Each row has one item. Rate it by itself, on the same scale as the others."
    creates_references = True

    def __init__(self, task_class: "type[RegressionTask]") -> None:
        self._id_field, self._target_field = task_class.id_fields[0], task_class.target_field
        self.subject_fields, self.source_field = {self._id_field: ID_SCHEMA}, task_class.source_field
        self.sheet_columns = [name for name in (self._id_field, self.source_field, self._target_field) if name]
        name, bounds = task_class.prediction_field, task_class.expected_range or task_class.value_range
        question = task_class.judging_question or f"Which {name} does the item have?"
        self.aspects = [Aspect(name, question, "number", bounds=bounds)]

    @override
    def build_run_rows(self, run: ValuesById, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        return [{self._id_field: item_id} for item_id in ids]

    @override
    def get_context_columns(self, row: Row, collection: CollectionView) -> Row:
        target = collection.indexed_sources.targets.get(row[self._id_field], "")
        return super().get_context_columns(row, collection) | (
            {self._target_field: target} if self._target_field else {}
        )


class RegressionTask(NumberedRowTask):
    """Predict one number for each text. A subclass renames the fields, and inherits everything else.

    That includes the scores, the report, the judges' sheets and the baselines. A run must have a finite number for
    every source item. The sources may have a `language`; each is then scored alone, and the overall scores pool them.
    See `RowTask` for `source_field`, `prediction_field` and the other attributes.

    Attributes:
        target_field: The source field with the word or phrase of the text that is rated, if it is not the whole text.
            The items of one text are then resampled together.
        expected_range: The minimum and the maximum of the references. A prediction outside it gets a warning, whereas
            one outside `value_range` is rejected.
        headerless_layouts: The column names of each kind of file that may lack a header, besides the id and the value.
            The layouts must differ in their number of columns.
        judging_question: The question in the judges' sheets.

    Example:
        >>> class ReadingTimeTask(RegressionTask):
        ...     name = "reading-time"
        ...     metadata = TaskMetadata(title="Reading time", summary="Predict how long a text takes to read.")
        ...     prediction_field = "seconds"
        ...     primary_key = "mae"
        >>> ReadingTimeTask().table_fields["run"]
        ['id', 'seconds', 'run_id']
    """

    target_field: ClassVar[str | None] = None
    expected_range: ClassVar[tuple[float, float] | None] = None
    headerless_layouts: ClassVar[Sequence[Sequence[str]]] = ()
    judging_question: ClassVar[str] = ""

    name = "regression"
    leaderboard_prefix = "reg"
    metadata = TaskMetadata(
        title="Regression",
        summary="Predict a number for each text.",
        run_rules=("Submit one row for each id. A table of only the id and the value needs no header.",),
        language_rules=(_LANGUAGE_RULE,),
    )
    prediction_field = "value"
    prediction_type = float
    declared_item_sets = (ItemSet(NumberItem, (), (), pools_languages=True),)
    default_metrics = ("numeric",)
    primary_key = "pearson"
    prediction_target = "values"
    report_spec = RegressionReportSpec()

    @override
    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isinstance(cls.metadata, TaskMetadata):
            cls.metadata = replace(cls.metadata, language_rules=cls.metadata.language_rules or (_LANGUAGE_RULE,))
        if type(cls.annotation_spec) is RegressionAnnotationSpec:
            cls.annotation_spec = RegressionAnnotationSpec(cls)

    @override
    def derive_schema(self) -> Schema:
        schema = super().derive_schema()
        run, source, reference = (schema["$defs"][kind] for kind in ("run", "source", "reference"))
        source["properties"]["language"] = _LANGUAGE_SCHEMA
        if self.target_field:
            description = f"The `{self.target_field}` of the sources, to check that the ids match"
            run["properties"][self.target_field] = _TARGET_SCHEMA | {"description": description}
        for table in (run, reference):
            table["properties"][self.prediction_field]["x-may-be-grouped"] = True
        if self.expected_range:
            low, high = self.expected_range
            reference["properties"][self.prediction_field] |= {"minimum": low, "maximum": high}
        layouts = [[self.id_fields[0], self.prediction_field], *map(list, self.headerless_layouts)]
        for table in (run, source, reference):
            if table_layouts := [layout for layout in layouts if set(table["required"]) <= set(layout)]:
                table["x-layouts"] = table_layouts
        return schema

    @override
    def read_table(
        self, kind: TableKind, table: TableInput, member_filter: MemberFilter = list, sources: Records | None = None
    ) -> Records:
        records = super().read_table(kind, table, member_filter, sources)
        if kind == "source" and any(records.columns.get("language", ())):
            records.columns["language"] = _parse_languages(records)
        return records

    @override
    def index_sources(self, tables: RecordsByTable) -> RegressionSources:
        records, texts = tables["source"], super().index_sources(tables).texts
        ids, has_languages = records[self.id_fields[0]], any(records.columns.get("language", ()))
        targets = index_by_key(records, ids, self.target_field) if self.target_field else {}
        first_id_by_text = {texts[item_id]: item_id for item_id in sorted(targets, reverse=True)}
        return RegressionSources(
            texts,
            targets,
            documents={item_id: first_id_by_text[texts[item_id]] for item_id in targets},
            languages=index_by_key(records, ids, "language") if has_languages else {},
        )

    @override
    def index_references(
        self, tables: RecordsByTable, sources: Sources, config: CollectionConfig
    ) -> RegressionReferences:
        references = super().index_references(tables, sources, config)
        item_sets = [replace(item_set, pools_languages=True) for item_set in references.item_sets]
        field_names = self.id_fields[0], self.prediction_field
        return RegressionReferences(item_sets, references.values, references.records, sources.texts, field_names)

    @override
    def build_items(self, ids: list[str], references: list[Any], sources: Sources) -> list[NumberItem]:
        return list(map(NumberItem, map(sources.texts.__getitem__, ids), references))

    @override
    def extract_predictions(self, records: Records, sources: Sources) -> list[float]:
        column = records[self.prediction_field]
        values = np.array(column, dtype=np.float64) + 0.0  # converts -0.0 to 0.0
        expected = f"a number from -{MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}"
        issues = (
            ValidationIssue(records.format_location(index), self.prediction_field, f"{values[index]:g}", expected)
            for index in np.flatnonzero(~(abs(values) <= MAX_MAGNITUDE)).tolist()
        )
        raise_for_issues(records.file_name, issues)
        numbers: list[float] = values.tolist()
        return numbers

    @override
    def align_run(self, run: Records, sources: Sources) -> AlignedRun[ValuesById]:
        aligned_run = super().align_run(run, sources)
        return replace(aligned_run, warnings=aligned_run.warnings + self._check_targets(run, sources))

    @override
    def get_run_warnings(self, run: Records, values: ValuesById) -> list[str]:
        low, high = self.expected_range or (-MAX_MAGNITUDE, MAX_MAGNITUDE)
        if low <= min(values.values()) and max(values.values()) <= high:
            return []
        ids = [item_id for item_id, value in values.items() if not low <= value <= high]
        examples = format_examples(ids, formatter=lambda item_id: f"{values[item_id]} for {format_value(item_id)}")
        return [
            f"`{self.prediction_field}` is outside {low:g} to {high:g} for {format_count(len(ids), 'item')}: "
            f"{examples}. The values are scored as submitted."
        ]

    @override
    @classmethod
    def _requires_complete_run(cls) -> bool:
        return True  # no value could count as wrong in a correlation

    @override
    def _build_table_fields(self) -> dict[str, dict[str, Schema]]:
        table_fields = super()._build_table_fields()
        if self.target_field:
            table_fields["source"][self.target_field] = _TARGET_SCHEMA
        return table_fields

    def _check_targets(self, run: Records, sources: Any) -> list[str]:
        """Return a warning if some of the targets that `run` repeats differ from the sources. Reject it if most do."""
        column = run.columns.get(self.target_field or "", ())
        pairs = {
            row_index: (target, sources.targets[item_id])
            for row_index, (item_id, target) in enumerate(zip(run[self.id_fields[0]], column, strict=False))
            if target and item_id in sources.targets
        }
        mismatches = [
            f"{format_value(actual)} instead of {format_value(expected)} in {run.format_location(row_index)}"
            for row_index, (actual, expected) in pairs.items()
            if actual.strip().casefold() != expected.strip().casefold()
        ]
        if not mismatches:
            return []
        message = (
            f"`{self.target_field}` differs from the sources in {format_count(len(mismatches), 'row')}: "
            f"{format_examples(mismatches)}."
        )
        if 2 * len(mismatches) > len(sources.targets):
            raise InputError(f"{run.file_name}: {message} Is the run for another split or phase?")
        return [f"{message} The rows are matched by id."]


RegressionTask.annotation_spec = RegressionAnnotationSpec(RegressionTask)


def _parse_languages(sources: Records) -> list[str]:
    """Return the language code of each row of `sources`. Raise `InputError` for a missing or invalid language."""
    codes = {language: normalize_language_code(language or "") for language in set(sources["language"])}
    codes = {language: _LANGUAGE_CODES.get(code, code) for language, code in codes.items()}
    invalid_languages = {language for language, code in codes.items() if not re.fullmatch(LANGUAGE_CODE_PATTERN, code)}
    expected = "a code such as es or zh-Hant, in every row or in none"
    issues = (
        ValidationIssue(
            sources.format_location(index), "language", format_value(name) if name else "no value", expected
        )
        for index, name in enumerate(sources["language"])
        if name in invalid_languages
    )
    raise_for_issues(sources.file_name, issues)
    return list(map(codes.__getitem__, sources["language"]))
