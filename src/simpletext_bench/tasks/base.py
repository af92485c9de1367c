"""The `Task` base class, which turns tables into indexed sources, references and predictions."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, get_args, override

from simpletext_bench.errors import InputError
from simpletext_bench.formats.reader import MemberFilter, TableInput, read_records
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import RowSchema, Schema
from simpletext_bench.tasks.annotation_spec import AnnotationSpec
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Predictions, References, Sources
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import ReportSpec
from simpletext_bench.tasks.text_limits import TextLimit

TableKind = Literal["run", "source", "reference", "alignment", "corpus"]
type RecordsByTable = Mapping[TableKind, Records]


class ParsedRun(NamedTuple):
    """A run's validated rows, before they are aligned with the sources."""

    records: Records
    name: str | None = None  # set if the file format has no `run_id` field, as in plain text
    warnings: Sequence[str] = ()


class Guesser(NamedTuple):
    """A baseline that guesses labels at some rate, as a random choice among constant predictions for each item.

    An item with n trials gets the negative prediction with probability (1 - rate) ** n, and otherwise a positive one.
    """

    constant_runs: Sequence[Sequence[Any]]  # each has one prediction per item; the negative run comes first
    positive_weights: Sequence[float]  # relative frequencies of the positive predictions
    trial_count_options: Sequence[Sequence[int]]  # each has one count per item; equal items must have equal counts


class Task[SourcesT: Sources, ReferencesT: References, RunT](ABC):
    """Base class of all tasks.

    A task declares its schema and default metrics, and implements four steps: `index_sources`, `index_references`,
    `align_run` and `get_predictions`. The type parameters are the types that the first three steps produce. If every
    table has one row per id, subclass `RowTask`, which implements the steps.

    The task's JSON Schema is `<name>.schema.json`, in the directory of the subclass's module. Its `$defs` describe one
    row of each table: `run`, `source`, `reference` and, optionally, `alignment` and `corpus`.

    A subclass of another task, with a `name` of its own, inherits that task's schema, baselines and family.

    Attributes:
        name: The task's key in the registry and on the command line.
        family: A name shared by related tasks. The leak checks assume that the data of one task can disclose the
            references of another in the same family. By default a task is its own family.
        metadata: The title, summary and rules shown to participants.
        leaderboard_prefix: The prefix of the task's score keys on a combined leaderboard. Defaults to `name`.
        schema_file: The schema's file name, if several tasks share one schema.
        needs_corpus: Whether predicting requires the corpus, which is then distributed with the sources.
        levels: If a run may predict at several levels, such as sentence or document: each level's description.
        declared_item_sets: Empty item sets that declare the item types and score variants of the references.
        id_fields: The field that holds an item's id, followed by the field that holds its part, if it has one.
        default_metrics: The names of the metrics computed unless the user selects others.
        primary_key: The score key that ranks runs by default. Defaults to the first that `default_metrics` can rank on.
        published_count_key: The key under which the published view reports the number of predicted items, if any.
        published_primary_key: The key that orders the published view, if that view lacks `primary_key`.
        default_group_by: The field whose values group the scores, if the collection has it and sets no `group_by`.
        report_spec: How reports display and flag items.
        annotation_spec: How judges annotate predictions, or None if the task has no annotation workflow.
        prediction_target: What runs predict, such as "terms". No other task's sources may reveal it for secret items.

    Example:
        A task that predicts one label per sentence, with `hardness.schema.json` beside its module::

            class HardnessTask(Task[Sources, References, dict[str, bool]]):
                name = "hardness"
                metadata = TaskMetadata(title="Hard sentences", summary="Predict whether a sentence is hard.")
                declared_item_sets = (ItemSet(ValueItem, (), ()),)
                id_fields = ("snt_id",)
                default_metrics = ("accuracy",)
                primary_key = "accuracy"

                def index_sources(self, tables):
                    records = tables["source"]
                    return Sources(index_by_key(records, records["snt_id"], "source_snt"))

                def index_references(self, tables, sources, config):
                    records = tables["reference"]
                    check_reference_ids(records, records["snt_id"], sources.texts)
                    labels = index_by_key(records, records["snt_id"], "hard")
                    items = [ValueItem(sources.texts[snt_id], label) for snt_id, label in labels.items()]
                    return References([ItemSet(ValueItem, list(labels), items)])

                def align_run(self, run, sources):
                    warnings = check_run_ids(run, run["snt_id"], sources.texts, next(iter(sources.texts)))
                    labels = index_by_key(run, run["snt_id"], "hard")
                    return AlignedRun(labels, len(labels.keys() & sources.texts) / len(sources.texts), warnings)

                def get_predictions(self, run, item_set):
                    labels = [run.get(snt_id) for snt_id in item_set.ids]
                    return Predictions(imputed=labels, submitted=labels)
    """

    name: ClassVar[str]
    family: ClassVar[str] = ""
    metadata: ClassVar[TaskMetadata]
    leaderboard_prefix: ClassVar[str] = ""
    schema_file: ClassVar[str | None] = None
    needs_corpus: ClassVar[bool] = False
    levels: ClassVar[Mapping[str, str]] = {}

    declared_item_sets: ClassVar[Sequence[ItemSet]]
    id_fields: ClassVar[Sequence[str]]
    default_metrics: ClassVar[Sequence[str]]
    published_count_key: ClassVar[str | None] = "count"
    published_primary_key: ClassVar[str | None] = None
    default_group_by: ClassVar[str | None] = None

    report_spec: ClassVar[ReportSpec] = ReportSpec()
    annotation_spec: ClassVar[AnnotationSpec | None] = None
    prediction_target: ClassVar[str | None] = None

    lineage: ClassVar[Sequence[str]] = ()  # the task's name, followed by those of the tasks that it subclasses
    _schema_attributes: ClassVar[Sequence[str]] = ()  # a class that sets one of these does not inherit a schema file

    @override
    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" in vars(cls):
            if cls.lineage:
                cls.family = cls.family or cls.lineage[-1]
                cls.leaderboard_prefix = vars(cls).get("leaderboard_prefix", "")  # prefixes must be unique
            cls.lineage = (cls.name, *cls.lineage)

    @abstractmethod
    def index_sources(self, tables: RecordsByTable) -> SourcesT:
        """Index the public tables by item id.

        Args:
            tables: The validated tables. Use only "source" and, if present, "corpus".

        Returns:
            Each item's text, and whatever else `align_run` needs.

        Raises:
            InputError: The rows are inconsistent, for example if one id has two texts.
        """

    @abstractmethod
    def index_references(self, tables: RecordsByTable, sources: SourcesT, config: CollectionConfig) -> ReferencesT:
        """Build the items that metrics score.

        Args:
            tables: The validated tables, including "reference".
            sources: The result of `index_sources`.
            config: The collection's configuration, including the task's options.

        Returns:
            The judged items, in item sets of the types in `declared_item_sets`.

        Raises:
            InputError: The references are inconsistent, or have ids that are not in `sources`.
        """

    @abstractmethod
    def align_run(self, run: Records, sources: SourcesT) -> AlignedRun[RunT]:
        """Match a run's rows with the sources. This step has no access to references, so it cannot leak them.

        Args:
            run: The run's validated rows.
            sources: The result of `index_sources`.

        Returns:
            The run in the task's own representation, with its coverage and warnings.

        Raises:
            InputError: The run is invalid. The caller reports this as a rejected run.
        """

    @abstractmethod
    def get_predictions(self, run: RunT, item_set: ItemSet) -> Predictions:
        """Look up the run's prediction for each item.

        Args:
            run: The `run` attribute of the result of `align_run`.
            item_set: One of the references' item sets, or a subset of one.

        Returns:
            One imputed and one submitted prediction per item, in the order of `item_set`.
        """

    def read_table(
        self, kind: TableKind, table: TableInput, member_filter: MemberFilter = list, sources: Records | None = None
    ) -> Records:
        """Read `table` and validate it against the schema of `kind`. Override this to support another file format.

        Args:
            kind: Which of the task's tables this is.
            table: A path, a sequence of rows or a DataFrame.
            member_filter: Selects the candidate files, if `table` is an archive.
            sources: The source rows, whose ids disambiguate a file that can be parsed in two ways.

        Raises:
            InputError: `table` cannot be read, or violates the schema.
        """
        return read_records(table, self.get_row_schema(kind, sources), get_table_name(kind), member_filter)

    def read_tables(self, tables: Mapping[TableKind, TableInput]) -> dict[TableKind, Records]:
        """Read a collection's `tables`, the sources first. Override this if one input can supply two tables."""
        records: dict[TableKind, Records] = {}
        for kind in sorted(tables, key=lambda kind: kind != "source"):
            records[kind] = self.read_table(kind, tables[kind], sources=records.get("source"))
        return {kind: records[kind] for kind in tables}

    def read_run(self, run: TableInput, sources: Records, member_filter: MemberFilter) -> ParsedRun:
        """Read and validate `run`. Override this if a run may omit its ids and take them from `sources`."""
        return ParsedRun(self.read_table("run", run, member_filter, sources))

    def check_run_locally(self, run: RunT, references: ReferencesT) -> None:  # noqa: B027 - optional hook
        """Raise `InvalidRunError` for an error in `run` that only `references` reveal. The server never calls this."""

    def get_signature(self, references: ReferencesT, config: CollectionConfig) -> dict[str, str]:
        """Return the task's part of the signature: every task-level setting that affects the scores."""
        return {}

    def build_analyses(self, run: RunT, references: ReferencesT) -> dict[str, tuple[ItemSet, Sequence[Any]]]:
        """Return the inputs of additional report tables, by title: an item set, and one prediction per item."""
        return {}

    def build_reference_folds(self, item: Any) -> Sequence[tuple[Any, Any]]:
        """Return leave-one-out folds: `item` without one reference, paired with that reference as the prediction.

        The result is empty if the task's references cannot be scored against each other.
        """
        return []

    def create_guesser(self, items: ItemSet, score_key: str) -> Guesser | None:
        """Return the guesser whose best expected `score_key` is a floor, or None if the task has no labels to guess."""
        return None

    def get_id_fields(self, item_id: str, part: str) -> Row:
        """Return `item_id` and `part` under the field names of the task's files."""
        return dict(zip(self.id_fields, (item_id, part), strict=False))

    def get_row_schema(self, kind: TableKind, sources: Records | None = None) -> RowSchema:
        """Return the schema of the table `kind`. The ids in `sources` disambiguate two readings of a file."""
        definition = self.schema_definitions[kind]
        source_ids = sources.columns.get(definition["required"][0], ()) if sources else ()
        schema = RowSchema(definition, kind=kind, source_ids=source_ids)
        if kind == "run" and sources and self.text_limit:
            return replace(schema, max_bytes=self.text_limit.compute_max_file_bytes(sources))
        return schema

    def derive_schema(self) -> Schema:
        """Return the JSON Schema of a task that has no schema file."""
        raise InputError(
            f"The task {self.name} has no schema. Write {self.name}.schema.json beside its module, or subclass "
            "`RowTask` or `TextTask`, which derive the schema."
        )

    def list_rankable_keys(self) -> list[str]:
        """Return the keys of the scores of `default_metrics` that can rank runs. This imports those metrics."""
        from simpletext_bench.metrics.registry import METRICS

        return [
            variant.derive_score_spec(spec).key
            for name in self.default_metrics
            for spec in METRICS.load(name).score_specs
            for item_set in self.declared_item_sets
            for variant in item_set.variants
            if spec.rankable and variant.includes_score(spec.key)
        ]

    @property
    def min_coverage(self) -> float:
        """The coverage below which `align_run` rejects a run, whatever the collection requires."""
        return 0

    @property
    def text_limit(self) -> TextLimit | None:
        """The limit on the size of a run, if metrics read free text from it."""
        return None

    @cached_property
    def primary_key(self) -> str:
        """The score key that ranks runs by default, unless the subclass sets one."""
        return next(iter(self.list_rankable_keys()), "")

    @cached_property
    def schema_path(self) -> Path | None:
        """The schema file of the nearest class that has one, or None if the schema is derived."""
        for task_class in type(self).__mro__:
            attributes = vars(task_class)
            module_file = getattr(sys.modules.get(task_class.__module__), "__file__", None) or "."  # "." in a notebook
            if file_name := attributes.get("schema_file"):
                return Path(module_file).parent.joinpath(file_name)
            if (
                "name" in attributes
                and (path := Path(module_file).parent / f"{attributes['name']}.schema.json").exists()
            ):
                return path
            if not attributes.keys().isdisjoint(self._schema_attributes):
                break
        return None

    @cached_property
    def schema_text(self) -> str:
        """The task's JSON Schema, as JSON."""
        if self.schema_path:
            return self.schema_path.read_text(encoding="utf-8-sig")
        return json.dumps(self.derive_schema(), indent=2, ensure_ascii=False) + "\n"

    @cached_property
    def schema_definitions(self) -> dict[str, Any]:
        """The schema's `$defs`."""
        return dict(json.loads(self.schema_text)["$defs"])

    @cached_property
    def table_fields(self) -> dict[str, list[str]]:
        """The field names of each table, by table name."""
        kinds = [kind for kind in get_args(TableKind) if kind in self.schema_definitions]
        return {get_table_name(kind): list(self.get_row_schema(kind).fields) for kind in kinds}


AnyTask = Task[Any, Any, Any]


def get_table_name(kind: TableKind) -> str:
    """Return the name of the table `kind` in messages and field mappings, such as "sources"."""
    return kind if kind in ("run", "corpus") else f"{kind}s"
