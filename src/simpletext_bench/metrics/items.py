"""The items that metrics score, and the batches in which metrics receive items and predictions.

A task converts its rows into items of these types, and a metric declares the type that it scores.

Never rename a field of an item dataclass: `compute_fingerprint` hashes the field names, so that would change the
signature of every result.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from simpletext_bench.arrays import Array
from simpletext_bench.errors import UnknownFieldError, format_value
from simpletext_bench.metrics.neural.config import DEFAULT_INFERENCE, InferenceConfig
from simpletext_bench.text.languages import Language

NO_ERROR_LABEL = "No error"
ERROR_GROUPS = {"A": "Fluency", "B": "Alignment", "C": "Information", "D": "Simplification"}
ERROR_LABELS_BY_CODE = {
    name.partition(". ")[0]: name
    for name in [
        "A1. Random generation",
        "A2. Syntax error",
        "A3. Contradiction",
        "A4. Simple punctuation / grammar errors",
        "A5. Redundancy",
        "B1. Format misalignment",
        "B2. Prompt misalignment",
        "C1. Factuality hallucination",
        "C2. Faithfulness hallucination",
        "C3. Topic shift",
        "D1.1. Overgeneralization",
        "D1.2. Overspecification of Concepts",
        "D2.1. Loss of Informative Content",
        "D2.2. Out-of-Scope Generation",
    ]
}
ERROR_LABELS = (NO_ERROR_LABEL, *ERROR_LABELS_BY_CODE.values())

NO_OVERGENERATION_LABEL = "None"
UNTYPED_OVERGENERATION_LABEL = "Overgeneration"
OVERGENERATION_TYPES = (
    "LEAKED_INSTRUCTIONS",
    "UNGROUNDED_INJECTION",
    "GENERATION_FAILURE",
    "REPETITIVE_CONTENT",
    "GROUNDED_OVERGENERATION",
)
OVERGENERATION_LABELS = (NO_OVERGENERATION_LABEL, *OVERGENERATION_TYPES, UNTYPED_OVERGENERATION_LABEL)

TOP_DOCUMENT_COUNT = 10  # the rank cut-off of the retrieval scores that describe the first page of results
MAX_MAGNITUDE = 1e100  # of the numbers of a `NumberItem`, so that the sum of squared errors is finite


@dataclass(frozen=True)
class TextItem:
    """A source text with its references. The prediction is a string."""

    source: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class SimplificationItem(TextItem):
    """A text to simplify. The prediction is the simplified text."""


@dataclass(frozen=True)
class AlignedSentence(SimplificationItem):
    """One sentence of a document. An empty prediction deletes it."""


@dataclass(frozen=True)
class ExplanationItem(TextItem):
    """A `term` in the sentence `source`. The prediction is the term's definition or long form."""

    term: str


@dataclass(frozen=True)
class SubstitutionItem:
    """A complex word. The prediction is a list of substitutes, best first."""

    word: str
    votes: Counter[str]  # the annotator count of each gold substitute; excludes `word` itself
    word_vote_count: int = 0  # the number of annotators who gave `word` itself


@dataclass(frozen=True)
class ValueItem:
    """An item whose prediction is a single value, which is correct if it equals `reference`."""

    source: str
    reference: Any


@dataclass(frozen=True)
class ClassItem(ValueItem):
    """A text whose `reference` is one of `ItemBatch.labels`. So is the prediction, or None if it is missing."""

    source: str = field(compare=False)  # the items of one class are equal, so that a guesser treats them as a group
    reference: str


@dataclass(frozen=True)
class NumberItem(ValueItem):
    """An item whose reference and prediction are finite floats. No prediction is missing."""


class JudgedTerm(NamedTuple):
    grades: Mapping[str, int]  # the correct grade on each scale; empty if the term is ungraded or not difficult
    has_correct_boundaries: bool


class GoldTerm(NamedTuple):
    grade: int | None  # on the primary scale
    gain: int  # for nDCG


@dataclass(frozen=True)
class TermSpottingItem:
    """A sentence with its terms, keyed by normalised term. The prediction is a `SpottedTerms`."""

    gold: Mapping[str, GoldTerm]
    judged: Mapping[str, JudgedTerm]  # every judged term, gold or not


class SpottedTerms(NamedTuple):
    """The terms that a run predicts for one sentence."""

    rows: Mapping[str, int]  # each term's row index in the run, in rank order
    grades: Mapping[str, Sequence[int | None]]  # by scale, then by row index; the first scale is the primary


class SpuriousItem(NamedTuple):
    """A sentence. The prediction is a boolean, or None if the run has no row for it."""

    is_spurious: bool


class ErrorTypesItem(NamedTuple):
    """A simplified sentence. The prediction is a boolean for each of `ERROR_LABELS`, or None if it is missing."""

    labels: tuple[bool | None, ...]  # None for a label that the collection does not judge


class OvergenerationItem(NamedTuple):
    """A document. The prediction is one of `OVERGENERATION_LABELS` for each sentence, or None if it is missing."""

    labels: tuple[str, ...]


@dataclass(frozen=True)
class QueryItem:
    """A query. The prediction is a `RetrievedDocuments`."""

    grades: Mapping[str, int]  # relevance grades, by document id
    depth: int | None = None  # the number of top-ranked documents that are scored; None for all
    has_abstracts: bool = False  # whether the corpus has the documents' texts
    has_references: bool = False  # whether the corpus has the number of papers that each document cites


class CorpusDocument(NamedTuple):
    title: str
    abstract: str
    citation_count: int | None = None  # the number of papers that the document cites


class RetrievedDocuments(NamedTuple):
    """A run's rankings for one query: distinct document ids, best first."""

    by_relevance: Sequence[str] = ()
    by_combined_score: Sequence[str] = ()
    top_documents: Sequence[CorpusDocument] = ()  # the top documents of `by_relevance` that have a text


@dataclass(eq=False)
class _CachingBatch:
    _cached_results: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    def get_cached[Result](self, compute: Callable[[Self], Result]) -> Result:
        """Return `compute(self)`, cached per function. This lets metrics share work such as tokenisation."""
        if compute not in self._cached_results:
            self._cached_results[compute] = compute(self)
        result: Result = self._cached_results[compute]
        return result


@dataclass(eq=False)
class ItemBatch[Item](_CachingBatch):
    """The items that a metric is bound to.

    Attributes:
        values: The items.
        language: The language of their texts.
        server_directory: The directory with the files from `Metric.build_server_files`, when scoring a bundle's data.
        inference: The device and precision for neural models.
        read_field: Returns a field's value for each item, given the field's name.
        labels: The collection's label set, if its task has one. It is known even where the items are sealed.
    """

    values: Sequence[Item] = field(repr=False)
    language: Language
    server_directory: Path | None = None
    inference: InferenceConfig = DEFAULT_INFERENCE
    read_field: Callable[[str], Sequence[Any]] | None = field(default=None, repr=False)
    labels: Sequence[str] = ()
    _field_values: dict[str, Sequence[Any]] = field(default_factory=dict, init=False, repr=False)

    def get_field(self, name: str) -> Sequence[Any]:
        """Return each item's value of a source or reference field, or None for an item without one.

        Args:
            name: The field, such as "target_cefr". "sources.FIELD" or "references.FIELD" selects the table.

        Raises:
            InputError: If the collection lacks the field, or the rows of one item have different values.
        """
        if name not in self._field_values:
            if self.read_field is None:
                raise UnknownFieldError(f"Unknown field {format_value(name)}. These items belong to no collection.")
            self._field_values[name] = self.read_field(name)
        return self._field_values[name]


@dataclass(eq=False)
class PredictionBatch[Item, Prediction](_CachingBatch):
    """Predictions for the items of an `ItemBatch`. An item may have several predictions, or none.

    Attributes:
        items: All the items.
        item_indices: For each prediction, its item's index in `items.values`, in ascending order.
        values: The predictions.
    """

    items: ItemBatch[Item]
    item_indices: Array
    values: Sequence[Prediction] = field(repr=False)

    @property
    def aligned_items(self) -> list[Item]:
        """The item of each prediction."""
        return [self.items.values[index] for index in self.item_indices.tolist()]

    def pair_with_items(self) -> list[tuple[Item, Prediction]]:
        return list(zip(self.aligned_items, self.values, strict=True))


def build_leave_one_out_folds[Item: TextItem](item: Item) -> list[tuple[Item, str]]:
    """Return (`item` without a reference, that reference) for each reference, or nothing if there is only one."""
    references = item.references
    if len(references) < 2:
        return []
    return [
        (replace(item, references=references[:index] + references[index + 1 :]), held_out)
        for index, held_out in enumerate(references)
    ]
