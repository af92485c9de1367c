"""The groups into which the values of one field divide a collection's items, and their score key prefixes."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

import numpy as np

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.field_values import find_field, require_field
from simpletext_bench.errors import InputError, escape_control_characters, format_count, format_examples, format_value
from simpletext_bench.scalars import normalize_whitespace, parse_decimal
from simpletext_bench.scoring.statistics import Scores
from simpletext_bench.tasks.data import compute_fingerprint
from simpletext_bench.text.labels import slugify_label

MAX_GROUP_COUNT = 100
_MAX_KEY_LENGTH = 48  # a group's key is also part of a file name
_MAX_LABEL_LENGTH = 60
_HASH_LENGTH = 4
_INTEGER_WITH_ZERO_FRACTION = re.compile(r"(-?[0-9]+)\.0+")  # as pandas writes integers in a column with gaps
_NO_GROUP = -1


class Group(NamedTuple):
    key: str  # in lower case; letters, digits and underscores
    label: str  # the value as the data spells it; untrusted text

    @property
    def prefix(self) -> str:
        return f"{self.key}_"


@dataclass(frozen=True)
class Grouping:
    """The groups of a collection's judged items. The default instance has none.

    Attributes:
        field_name: The field's name, without that of its table.
        is_public: Whether the field belongs to the sources. Otherwise it is as secret as the references.
        groups: The groups, with numbers in numerical order and then the others by key.
        index_by_id: The index into `groups` of each item that has one of their values, judged or not.
        warnings: A warning if some judged items have no value.
    """

    field_name: str = ""
    is_public: bool = True
    groups: Sequence[Group] = field(default=(), repr=False)
    index_by_id: Mapping[str, int] = field(default_factory=dict, repr=False)
    warnings: Sequence[str] = field(default=(), repr=False)

    def get_group(self, item_id: str) -> Group | None:
        index = self.index_by_id.get(item_id)
        return None if index is None else self.groups[index]

    def partition_rows(self, ids: Sequence[str]) -> dict[Group, list[int]]:
        """Return the indices into `ids` of each group's items. A group without any has an empty list."""
        if not self.groups:
            return {}
        indices = np.fromiter(map(self.index_by_id.get, ids, repeat(_NO_GROUP)), np.intp, len(ids))
        return {group: np.flatnonzero(indices == index).tolist() for index, group in enumerate(self.groups)}

    def split_scores(self, scores: Scores) -> tuple[Scores, dict[Group, Scores]]:
        """Return the overall ones of `scores`, and those of each group that has any, by their unprefixed keys."""
        prefixed_keys = {group.prefix + key for group in self.groups for key in scores}
        overall = {key: score for key, score in scores.items() if key not in prefixed_keys}
        scores_by_group = {
            group: {key: scores[group.prefix + key] for key in overall if group.prefix + key in scores}
            for group in self.groups
        }
        return overall, {group: group_scores for group, group_scores in scores_by_group.items() if group_scores}

    def get_signature(self, collection: Collection) -> dict[str, str]:
        """Return the signature's part for the groups of `collection`, which must have references."""
        if not self.groups:
            return {}
        indices = list(map(self.index_by_id.get, collection.judged_ids))
        # With the references in the hash, it cannot be used to test a guess at the groups of a secret field.
        fingerprint = compute_fingerprint([collection.references.fingerprint, [key for key, _ in self.groups], indices])
        return {"groups": f"{format_group_key(self.field_name)}-{fingerprint}"}


def find_groups(collection: Collection) -> Grouping:
    """Group the judged items of `collection`, or without references all items, by its `group_by` or its task's.

    Raises:
        InputError: If the field is unknown, or has no value, too many values, a value that is not a scalar, or two
            values with the same key.
    """
    requested_name = collection.setup.group_by
    name = collection.task.default_group_by if requested_name is None else requested_name
    is_required = bool(requested_name) and collection.has_references  # The field may belong to absent references.
    if not name or not (is_required or find_field(collection.records, name)):
        return Grouping()
    _, field_name = require_field(collection.records, name)
    is_public = collection.is_source_field(name)
    item_ids = collection.judged_ids if collection.has_references else list(collection.source_texts)
    if field_name == "language" and is_public and len(collection.group_by_language(item_ids)) > 1:
        return Grouping()  # Each language has its scores under these keys already.
    values = collection.get_field_values(name)
    error_prefix = f"Cannot group {collection.setup.directory or 'the items'} by {format_value(name)}"
    spellings = _collect_spellings(values, item_ids, error_prefix)
    if not spellings and is_required:
        raise InputError(f"{error_prefix}: no judged item has a value. Choose another field for `group_by=`.")
    groups_by_value = _create_groups(spellings, error_prefix)
    index_by_id = _index_items(values, list(groups_by_value))
    warnings = []
    if spellings and (missing_ids := [item_id for item_id in item_ids if item_id not in index_by_id]):
        warnings.append(
            f"The field {format_value(field_name)} has no value for {format_count(len(missing_ids), 'item')}, which "
            f"only the overall scores include: {format_examples(missing_ids, formatter=format_value)}."
        )
    return Grouping(field_name, is_public, list(groups_by_value.values()), index_by_id, warnings)


def format_group_key(label: str) -> str:
    """Return the key of the group `label`: its slug, shortened if it is long."""
    return shorten_key(slugify_label(label), _MAX_KEY_LENGTH)


def shorten_key(key: str, max_length: int) -> str:
    """Return `key`, with its middle replaced by a hash if it has more than `max_length` characters."""
    if len(key) <= max_length:
        return key
    part_length = (max_length - _HASH_LENGTH - 2) // 2
    parts = [key[:part_length], compute_fingerprint(key)[:_HASH_LENGTH], key[-part_length:]]
    return "_".join(part.strip("_") for part in parts)


def _format_scalar(value: object) -> str:
    """Return `value` as text that is the same in every file format, or "" if it is missing."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    text = normalize_whitespace(unicodedata.normalize("NFC", str(value)))
    integer = _INTEGER_WITH_ZERO_FRACTION.fullmatch(text)
    return integer[1] if integer else text


def _fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _collect_spellings(values: Mapping[str, object], item_ids: Sequence[str], error_prefix: str) -> dict[str, set[str]]:
    """Return the spellings of each distinct value of the items `item_ids`, by its case-folded text."""
    try:
        distinct_values = dict.fromkeys(map(values.get, item_ids))
    except TypeError:
        item_id = next(item_id for item_id in item_ids if isinstance(values.get(item_id), list | dict))
        raise InputError(
            f"{error_prefix}: the value of item {format_value(item_id)} must be a string, a number or a boolean, "
            f"got {format_value(values[item_id])}."
        ) from None
    spellings: defaultdict[str, set[str]] = defaultdict(set)
    for text in filter(None, map(_format_scalar, distinct_values)):
        spellings[_fold_case(text)].add(text)
        if len(spellings) > MAX_GROUP_COUNT:
            raise InputError(
                f"{error_prefix}: the field must have at most {MAX_GROUP_COUNT} distinct values, got "
                f"{len(distinct_values):,}. Choose another field for `group_by=`; `score --items` writes each item's "
                "scores."
            )
    return spellings


def _create_groups(spellings: Mapping[str, set[str]], error_prefix: str) -> dict[str, Group]:
    """Return the group of each value in `spellings`, in display order."""

    def get_sort_key(value: str) -> tuple[float, str]:
        number = parse_decimal(value)
        return math.inf if number is None else number, value

    groups, labels_by_key = {}, dict[str, str]()
    for value in sorted(spellings, key=get_sort_key):
        label = min(spellings[value])  # independent of the order of the rows
        key = format_group_key(label)
        if labels_by_key.setdefault(key, label) != label:
            raise InputError(
                f"{error_prefix}: the values {format_value(labels_by_key[key])} and {format_value(label)} both give "
                f"the score key prefix {key}_. Spell them alike if they are one group, or else rename one."
            )
        ellipsis = "..." if len(label) > _MAX_LABEL_LENGTH else ""
        groups[value] = Group(key, escape_control_characters(label[:_MAX_LABEL_LENGTH]) + ellipsis)
    return groups


def _index_items(values: Mapping[str, object], group_values: Sequence[str]) -> dict[str, int]:
    """Return, by item id, the index of the item's value in `group_values`. Items with another value are omitted."""
    index_by_text = {text: index for index, text in enumerate(group_values)}
    scalars = {item_id: value for item_id, value in values.items() if not isinstance(value, list | dict)}
    index_by_value = {value: index_by_text.get(_fold_case(_format_scalar(value))) for value in set(scalars.values())}
    return {item_id: index for item_id, value in scalars.items() if (index := index_by_value[value]) is not None}
