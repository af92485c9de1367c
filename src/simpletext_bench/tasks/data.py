"""The indexed forms of sources, references and runs. Tasks subclass them to add task-specific data."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.usage_hints import UsageHintMixin

type ItemKey = tuple[str, str]  # the source id, and the part (such as a term) or ""

_MAX_COMMON_PHRASE_WORD_COUNT = 4  # a text this short may recur in another collection by chance


@dataclass(frozen=True)
class Sources:
    """The source items of a collection.

    Attributes:
        texts: The text of each item, by id.
        documents: The document id of each item that has one. The items of a document are resampled together.
        languages: The language code of each item whose row states one.
        language: The language code of the other items. The collection copies it from its configuration.
        keeps_blank_outputs: Whether blank predictions are scored as submitted. Also copied from the configuration.
        labels: The classes that a run may predict, or None if the task has no label set. `Task.index_sources` gives
            those that the task declares, if any, and the collection then copies them from its configuration.
        positive_label: The label whose precision, recall and F1 the task reports, if it declares one.
    """

    texts: Mapping[str, str]
    documents: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    languages: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    language: str = field(default="en", kw_only=True)
    keeps_blank_outputs: bool = field(default=False, kw_only=True)
    labels: tuple[str, ...] | None = field(default=None, kw_only=True)
    positive_label: str | None = field(default=None, kw_only=True)

    def get_language(self, item_id: str) -> str:
        return self.languages.get(item_id, self.language)

    @cached_property
    def content_keys(self) -> Mapping[str, str]:
        """The normalised text of each item, which identifies it in another collection even under another id."""
        content_keys = {}
        for item_id, text in self.texts.items():
            words = text.casefold().split()
            is_distinctive = len(words) > _MAX_COMMON_PHRASE_WORD_COUNT
            content_keys[item_id] = "".join(words if is_distinctive else [item_id, *words])
        return content_keys

    def extract_item_keys(self, records: Records, id_field: str) -> list[ItemKey]:
        """Return the item of each row of the source or reference `records`. A row about a whole id has the part ""."""
        return list(zip(records[id_field], repeat("")))

    def get_judged_texts(self, item_id: str) -> Sequence[str] | None:
        """Return the texts that the item's references are about, or None if only its content key identifies it."""
        return [self.texts[item_id]]

    def get_original(self, item_id: str) -> str:
        """Return the text from which the item was generated, or "" if the sources show none."""
        return ""

    def get_ids_revealing(self, prediction_target: str) -> set[str]:
        """Return the ids of the items whose rows reveal another task's `prediction_target`, such as "terms"."""
        return set()

    def build_rows_at_level(self, level: str) -> list[Row] | None:
        """Return the sources with one row per prediction at `level`, or None if they are already at that level."""
        return None

    def build_extra_files(self) -> dict[str, list[Row]]:
        """Return alternative layouts of the sources for participants, by file name."""
        return {}


@dataclass(frozen=True)
class ScoreVariant:
    """A second computation of some scores, on other items or references, reported under prefixed keys."""

    prefix: str = ""  # prepended to each score's key
    label: str = ""  # appended to each score's title, in brackets
    meaning: str = ""  # appended to each score's title to form its description
    keys: Sequence[str] | None = None  # the scores to include, or None for all

    def includes_score(self, key: str) -> bool:
        return self.keys is None or key in self.keys

    def derive_score_spec(self, score_spec: ScoreSpec) -> ScoreSpec:
        """Return `score_spec` with this variant's key, title and description."""
        if not self.prefix:
            return score_spec
        return replace(
            score_spec,
            key=self.prefix + score_spec.key,
            title=f"{score_spec.title} ({self.label})",
            meaning=f"{score_spec.title} {self.meaning}",
        )


MAIN_VARIANT = ScoreVariant()


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Items of one type that are scored together. `ids`, `items` and `parts` are parallel sequences."""

    item_type: type
    ids: Sequence[str]  # the source id of each item
    items: Sequence[Any] = field(repr=False)
    parts: Sequence[str] | None = None  # distinguishes the items of one source, for example by term
    variants: Sequence[ScoreVariant] = (MAIN_VARIANT,)  # the variants under which the scores are reported
    pools_languages: bool = False  # whether the overall scores are over all items, and not means over the languages

    @property
    def item_keys(self) -> list[ItemKey]:
        return list(zip(self.ids, self.parts or repeat(""), strict=False))

    def pair_with_ids(self) -> list[tuple[str, Any]]:
        """Return `(source id, item)` pairs."""
        return list(zip(self.ids, self.items, strict=True))

    def select(self, indices: Sequence[int]) -> "ItemSet":
        """Return the subset of the items at `indices`."""
        return replace(
            self,
            ids=[self.ids[index] for index in indices],
            items=[self.items[index] for index in indices],
            parts=None if self.parts is None else [self.parts[index] for index in indices],
        )


class ReferenceSet(NamedTuple):
    """One of several alternative sets of references for the same sources."""

    name: str
    prefix: str  # the prefix of the score keys that use this set by default
    references: "References"  # references in which this set supplies the main scores


@dataclass(frozen=True)
class References(UsageHintMixin):
    """The judged items of a collection."""

    item_sets: Sequence[ItemSet]

    _usage_hint = "`collection.reference_texts` is a dict of the references by item id."

    @cached_property
    def judged_ids(self) -> list[str]:
        """The sorted ids of the sources that have references."""
        return sorted(set().union(*(item_set.ids for item_set in self.item_sets)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the items that does not depend on their order."""
        sorted_item_sets = [
            sorted(zip(item_set.item_keys, item_set.items, strict=True), key=itemgetter(0))
            for item_set in self.item_sets
        ]
        return compute_fingerprint(sorted_item_sets)

    def to_run_rows(self) -> list[Row]:
        """Return a run that predicts each item's first reference, or no rows if the task cannot build one."""
        return []

    def list_reference_sets(self) -> list[ReferenceSet]:
        """Return the alternative reference sets, the main one first, or an empty list if there is only one."""
        return []

    def to_storage_format(self, rows: list[Row]) -> list[Row] | dict[str, Row]:
        """Convert the reference `rows` to the JSON layout that the track uses."""
        return rows

    def select_used_records(self, records: Records) -> Records:
        """Return the `records` that apply to an item of this split. The others may be another split's secret."""
        return records

    def get_reusable_references(self) -> set[tuple[str, str]]:
        """Return the references that also apply to other sources, as pairs such as `(term, definition)`."""
        return set()


@dataclass(frozen=True)
class AlignedRun[RunT]:
    """A run matched with the sources. It is built without the references, so it cannot leak them."""

    run: RunT
    coverage: float  # the proportion of the sources that the run has predictions for
    warnings: list[str]
    level: str | None = None
    counts: Mapping[str, int] = field(default_factory=dict)  # run-wide counts for the published view
    nonempty_coverage: float | None = None  # excludes empty predictions, in tasks whose `coverage` includes them


class Predictions(NamedTuple):
    """A run's prediction for each item of an item set."""

    imputed: Sequence[Any]  # after the task's rule for missing predictions; used for the ranking scores
    submitted: Sequence[Any]  # as submitted, with None for a missing prediction; used for the published view


def compute_fingerprint(value: object) -> str:
    """Return the first 12 hexadecimal digits of the SHA-256 hash of `value` serialised as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=vars).encode()).hexdigest()[:12]
