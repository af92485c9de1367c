"""The attributes by which the page filters items: groups, fields, labels and the source's length."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from simpletext_bench.comparison.inspection.texts import TextsById
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.field_values import list_optional_fields
from simpletext_bench.errors import InputError
from simpletext_bench.scalars import parse_decimal
from simpletext_bench.scoring.groups import MAX_GROUP_COUNT, Grouping

_LENGTH_BIN_COUNT = 5
_MAX_DECLARED_VALUE_LENGTH = 200  # characters; a longer value of a declared field is a text that the item shows

type FieldValues = dict[str, str]  # by item id


class Facet(NamedTuple):
    """An attribute with few values. An item may have several of them."""

    title: str
    ids_by_value: Mapping[str, Sequence[str]]
    run_index: int | None = None  # set if the values are a run's predictions


def read_fields(collection: Collection, item_ids: Sequence[str]) -> dict[str, FieldValues]:
    """Return the further fields, and the declared source fields that distinguish `item_ids`, by name."""
    sources, references = collection.records["source"], collection.records["reference"]
    qualified_names = {name: f"sources.{name}" for name in list_optional_fields(collection.task, "source", sources)}
    for name in references.further_fields:
        qualified_names[f"references.{name}" if name in qualified_names else name] = f"references.{name}"
    fields = {}
    for name, qualified_name in qualified_names.items():
        with suppress(InputError):  # The rows of one item differ in this field, as in `sent_id`, or it has no value.
            values = collection.get_field_values(qualified_name)
            texts = {item_id: _format_field_value(values[item_id]) for item_id in item_ids if item_id in values}
            if all(text == collection.indexed_sources.get_original(item_id) for item_id, text in texts.items()):
                continue  # The item's source column shows it.
            is_further = name in sources.further_fields or qualified_name.startswith("references.")
            if is_further or (
                len(set(texts.values())) > 1 and max(map(len, texts.values())) <= _MAX_DECLARED_VALUE_LENGTH
            ):
                fields[name] = texts
    return fields


def parse_numeric_field(values: FieldValues) -> dict[str, float]:
    """Return `values` as numbers, or an empty dict unless all are numbers."""
    numbers = {item_id: number for item_id, text in values.items() if (number := parse_decimal(text)) is not None}
    return numbers if len(numbers) == len(values) else {}


def build_facet(title: str, item_values: Iterable[tuple[str, str]], run_index: int | None = None) -> list[Facet]:
    """Return the facet of the `(item id, value)` pairs, or none if they have too many distinct values."""
    ids_by_value: defaultdict[str, list[str]] = defaultdict(list)
    for item_id, value in item_values:
        ids_by_value[value].append(item_id)
    if not 0 < len(ids_by_value) <= MAX_GROUP_COUNT:
        return []
    values = sorted(ids_by_value, key=lambda value: (parse_decimal(value) or 0, value))
    return [Facet(title, {value: ids_by_value[value] for value in values}, run_index)]


def build_label_facet(title: str, texts_by_id: TextsById, run_index: int | None = None) -> list[Facet]:
    return build_facet(
        title, ((text.item_id, text.text) for texts in texts_by_id.values() for text in texts), run_index
    )


def build_group_facet(grouping: Grouping, item_ids: Sequence[str]) -> Facet:
    """Return a facet with one value for each of `grouping.groups`, in their order."""
    rows_by_group = grouping.partition_rows(item_ids)
    labels = [group.label for group in rows_by_group]
    return Facet(
        grouping.field_name,
        {  # Long labels are truncated, so they may be equal.
            group.label if labels.count(group.label) == 1 else group.key: [item_ids[row] for row in rows]
            for group, rows in rows_by_group.items()
        },
    )


def build_length_facet(lengths: Mapping[str, float]) -> Facet:
    """Divide the items into bins of about equal size by `lengths`, the token count of each source by id."""
    item_ids, values = np.array(list(lengths), dtype=object), np.array(list(lengths.values()), dtype=np.intp)
    upper_bounds = np.quantile(values, np.linspace(0, 1, _LENGTH_BIN_COUNT + 1)[1:], method="lower")
    bin_indices = upper_bounds.searchsorted(values)
    ids_by_range = {}
    for bin_index in np.unique(bin_indices):
        in_bin = bin_indices == bin_index
        bounds = dict.fromkeys(f"{bound:,}" for bound in (values[in_bin].min(), values[in_bin].max()))
        ids_by_range[f"{'–'.join(bounds)} tokens"] = item_ids[in_bin].tolist()
    return Facet("Source length", ids_by_range)


def _format_field_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
