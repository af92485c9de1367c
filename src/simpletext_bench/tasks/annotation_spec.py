"""The `AnnotationSpec` base class, which defines what judges annotate for a task and how judgements are interpreted."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import Schema
from simpletext_bench.tasks.data import ItemKey, ItemSet

type AnnotationKey = tuple[str, ...]  # identifies a subject; the first element is the id of its source item
type Histograms = dict[str, dict[str, Counter[int]]]  # by title, then by series name

ID_SCHEMA: Schema = {"type": ["string", "integer"]}
TEXT_SCHEMA: Schema = {"type": ["string", "number"]}


class CollectionView(Protocol):
    """The read-only part of a collection that annotation specs use. `Collection` itself is in a higher layer."""

    @property
    def indexed_sources(self) -> Any: ...

    @property
    def references(self) -> Any: ...

    @property
    def has_references(self) -> bool: ...

    @property
    def source_texts(self) -> Mapping[str, str]: ...

    @property
    def records(self) -> Mapping[Any, Records]: ...

    @property
    def task(self) -> Any: ...


@dataclass(frozen=True)
class Aspect:
    """A sheet column that judges fill in."""

    name: str
    question: str
    kind: Literal["grade", "yes-no", "labels", "choice", "number", "text"]
    grades: range = range(0)  # the valid values of a "grade" aspect
    labels: Mapping[str, str] = field(default_factory=dict)  # descriptions by code; a judge may select several
    choices: Sequence[str] = ()  # the valid values of a "choice" aspect, of which a judge selects one
    bounds: tuple[float, float] | None = None  # the minimum and the maximum of a "number" aspect, if it has limits
    lower_is_better: bool = False
    rates_prediction: bool = True  # false if the aspect describes the source, so that it cannot rank runs

    @property
    def best_value(self) -> float:
        return self._get_extreme(is_low=self.lower_is_better)

    @property
    def worst_value(self) -> float:
        return self._get_extreme(is_low=not self.lower_is_better)

    def _get_extreme(self, is_low: bool) -> float:
        """Return an end of the scale, on which yes and any label are 1."""
        values = self.grades or self.bounds or (0, max(1, len(self.choices) - 1))
        return float(values[0 if is_low else -1])


class AnnotationSpec(ABC):
    """Base class that defines a task's annotation sheets.

    A *subject* is one thing to judge, such as a term in a sentence, and takes one row of a sheet. *Ratings* are a
    judge's values for one subject, by aspect name. A subclass sets the attributes and implements `build_run_rows`;
    the other methods have defaults.

    Attributes:
        subject_fields: The schemas of the fields that identify a subject. The first holds the source item's id.
        optional_subject_fields: Further identifying fields, which a hand-made sheet may omit.
        sheet_columns: The columns before the aspects: the subject fields and those of `get_context_columns`.
        source_field: The sheet column that shows the source item's text.
        aspects: The columns that judges fill in.
        instructions: The introduction that judges read.
        creates_references: Whether aggregated judgements become references with the same fields. If so, a collection
            cannot change the aspects.
        default_sample_size: The number of items per run that are judged by default, or None for all.
        level: The level of the runs whose parts are the subjects, such as "sentence", or None for whole predictions.
        level_specs: The specs that judge runs by their parts. This spec must be able to read their rows too.

    Example:
        >>> class HardnessAnnotationSpec(AnnotationSpec):
        ...     subject_fields = {"snt_id": ID_SCHEMA}
        ...     sheet_columns = ("snt_id", "source")
        ...     aspects = (Aspect("hard", "Is the sentence hard to read?", "yes-no"),)
        ...     instructions = "Each row has one sentence of a scientific abstract."
        ...     creates_references = True
        ...
        ...     def build_run_rows(self, run, collection, ids):
        ...         return [{"snt_id": snt_id} for snt_id in ids if run.get(snt_id)]
        >>> HardnessAnnotationSpec().get_key({"snt_id": "s1", "hard": True})
        ('s1',)
    """

    subject_fields: Mapping[str, Schema]
    optional_subject_fields: Mapping[str, Schema] = {}
    sheet_columns: Sequence[str]
    source_field = "source"
    aspects: Sequence[Aspect]
    instructions: str
    creates_references = False
    default_sample_size: int | None = None
    level: str | None = None
    level_specs: Sequence["AnnotationSpec"] = ()

    @abstractmethod
    def build_run_rows(self, run: Any, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        """Return the subjects that a run contributes to the pool.

        Args:
            run: The aligned run, in the task's own representation.
            collection: The collection that the run is for.
            ids: The source items to take subjects from.

        Returns:
            One row of subject fields per subject. Judging is blind, so no value may identify the run.
        """

    def list_default_aspects(self, collection: CollectionView) -> Sequence[Aspect]:
        """Return `aspects`. Override this if their scales depend on `collection`."""
        return self.aspects

    def build_reference_rows(self, collection: CollectionView) -> list[Row]:
        """Return the subjects from the references of `collection` that are judged alongside the predictions."""
        return []

    def get_key(self, row: Row) -> AnnotationKey:
        """Return the key of the subject in `row`. Rows about the same subject have equal keys."""
        return tuple(row[name] for name in self.subject_fields)

    def get_item_key(self, key: AnnotationKey) -> ItemKey:
        """Return the item of the subject `key`. Tests pair the runs' ratings on it."""
        return key[0], ""

    def get_level(self, key: AnnotationKey) -> str | None:
        """Return the `level` of the spec that built the subject `key`."""
        return None

    def supports_run(self, run: Any) -> bool:
        """Return whether `run` has subjects of this `level`."""
        return True

    def requires_prediction(self, mean_ratings: Mapping[str, float]) -> bool:
        """Return whether a subject with `mean_ratings` shows that omitting its item gets the worst rating."""
        return True

    def list_scored_item_sets(self, collection: CollectionView) -> Sequence[ItemSet]:
        """Return the item sets in which metrics score the results of `find_scored_prediction`."""
        item_sets: Sequence[ItemSet] = collection.references.item_sets
        return item_sets

    def get_context_columns(self, row: Row, collection: CollectionView) -> Row:
        """Return the cells that a judge needs beside `row`, such as the source text. They are not stored."""
        source_id = self.get_key(row)[0]
        return {self.source_field: collection.source_texts.get(source_id, "")}

    def apply_implied_values(self, ratings: Row) -> Row:
        """Return the `ratings` of one sheet row, extended with the values that they imply."""
        return ratings

    def get_withdrawable_aspects(self, ratings: Row) -> list[str]:
        """Return the aspects whose empty cell withdraws an earlier value, in a sheet row that has `ratings`."""
        return []

    def fill_default_values(self, ratings: Row) -> Row:
        """Return the accumulated `ratings` of a judge or a reference, with defaults for the missing aspects."""
        return ratings

    def is_complete(self, ratings: Row) -> bool:
        """Return whether a subject with `ratings` is fully judged, so that later sheets can omit it."""
        return True

    def find_scored_prediction(self, row: Row) -> tuple[ItemKey, Any] | None:
        """Return the item key and the prediction in `row`, for correlating metrics with ratings, or None."""
        return None

    def build_text_row(self, item_id: str, text: str) -> Row | None:
        """Return the subject for an externally rated `text`, or None if the task's predictions are not plain texts."""
        return None

    def build_histograms(self, aggregated_rows: Sequence[Row], collection: CollectionView) -> Histograms:
        """Return the histograms that summarise `aggregated_rows` after a merge."""
        return {}

    # The remaining methods are used only if `creates_references` is true.

    def get_reference_keys(self, reference: Row) -> list[AnnotationKey]:
        """Return the keys of the subjects that the row `reference` already judges."""
        return [self.get_key(reference)]

    def select_merged_references(self, references: Sequence[Row]) -> list[Row]:
        """Return the `references` whose fields or position show that they were merged from a sheet."""
        return []

    def describe_side_effects(
        self, before: CollectionView, after: CollectionView, judged_keys: set[AnnotationKey]
    ) -> list[str]:
        """Describe the references outside `judged_keys` that a merge changed between `before` and `after`."""
        return []
