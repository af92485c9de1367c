"""Detection of further fields whose values disclose a collection's references or reference fields."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from simpletext_bench.datasets.collection import SECRET_TABLES, Collection
from simpletext_bench.datasets.field_values import extract_item_keys, list_answer_fields
from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats.further_values import format_cell
from simpletext_bench.scalars import parse_boolean, parse_decimal
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.text.matching import MAX_COMMON_LENGTH, normalize_for_matching

type Value = str | float  # a normalised text, or a number, which a boolean is too
type ValuesById = Mapping[str, Sequence[Value]]  # the distinct values in the rows of each item

_MIN_COPY_KAPPA = 0.9  # a copy may have missed some corrections
_MIN_RECODED_REPEATS = 20  # with fewer repeated values, two fields may correspond one to one by chance
_MAX_RECODED_CLASSES = 20  # the codes of more classes cannot be guessed


class FieldLeak(NamedTuple):
    """The items of a secret collection for which a public `field` discloses `secret_field`."""

    field: str
    secret_field: str
    ids: set[str]
    is_copy: bool  # whether `field` systematically gives an item's own value
    is_on_other_items: bool = False  # whether the secret texts are in the rows of other items


@dataclass(frozen=True, eq=False)
class FieldIndex:
    """The normalised values of a collection's fields, indexed on first use."""

    collection: Collection

    @cached_property
    def source_fields(self) -> dict[str, ValuesById]:
        return self._index_fields("source", self.collection.setup.source_fields)

    @cached_property
    def reference_fields(self) -> dict[str, ValuesById]:
        return self._index_fields("reference", self.collection.setup.reference_fields)

    @cached_property
    def answers(self) -> dict[str, ValuesById]:
        task = self.collection.task
        return {
            field: values
            for kind in SECRET_TABLES
            for field, values in self._index_fields(kind, list_answer_fields(task, kind)).items()
        }

    @cached_property
    def ids_by_content(self) -> dict[str, list[str]]:
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for item_id, content_key in self.collection.content_keys.items():
            ids[content_key].append(item_id)
        return ids

    def _index_fields(self, kind: TableKind, fields: Sequence[str]) -> dict[str, ValuesById]:
        collection = self.collection
        if not fields or kind not in collection.records:
            return {}
        records = collection.records[kind]
        keys = extract_item_keys(collection.task, records, collection.indexed_sources)
        row_ids = [[item_id] for item_id, _ in keys]
        if [""] in row_ids:  # a glossary's row applies to every item with its term
            ids_by_part: defaultdict[str, list[str]] = defaultdict(list)
            for item_id, part in collection.references.item_sets[0].item_keys:
                ids_by_part[part].append(item_id)
            row_ids = [[item_id] if item_id else ids_by_part[part] for item_id, part in keys]
        return {field: _index_values(row_ids, records[field]) for field in fields}


def check_no_answer_copies(collection: Collection) -> None:
    """Raise `InputError` if a further source field of `collection` is a copy of its references."""
    if not collection.has_references or not collection.setup.source_fields:
        return
    index = FieldIndex(collection)
    for leak in iter_field_leaks(index, index.source_fields, index, with_reference_fields=False):
        if leak.is_copy:
            raise InputError(
                f"`{leak.field}` cannot be a source field: it is a copy of the answer, `{leak.secret_field}`, for "
                f"{format_examples(sorted(leak.ids), formatter=format_value)}, and participants get the sources. "
                f'Remove it, or import it with `keep="references.{leak.field}"`.'
            )


def iter_field_leaks(
    public: FieldIndex, public_fields: Mapping[str, ValuesById], secret: FieldIndex, with_reference_fields: bool = True
) -> Iterator[FieldLeak]:
    """Yield what `public_fields`, which belong to `public`, disclose of the answers and reference fields of `secret`.

    A reference field is not secret if the same collection has a source field of that name.
    """
    if not public_fields:
        return
    secret_fields = dict(secret.answers)
    if with_reference_fields:
        fields = secret.reference_fields.items()
        secret_fields |= {name: values for name, values in fields if name not in secret.source_fields}
    for field, values in public_fields.items():
        aligned_values = values if public is secret else _align_values(values, public, secret)
        texts = {text for entries in values.values() for text in [*entries, _join_texts(entries)]}
        for secret_field, secret_values in secret_fields.items():
            if ids := _find_copied_ids(aligned_values, secret_values, is_answer=secret_field in secret.answers):
                yield FieldLeak(field, secret_field, ids, is_copy=True)
                continue
            secret_texts = _select_distinctive_texts(secret_values, secret.collection)
            compared_texts = {key: _join_texts(aligned_values[key]) for key in secret_texts if key in aligned_values}
            own_ids = {key for key, text in compared_texts.items() if any(map(text.__contains__, secret_texts[key]))}
            if own_ids:
                yield FieldLeak(field, secret_field, own_ids, is_copy=2 * len(own_ids) > len(compared_texts))
            if ids := {key for key, entries in secret_texts.items() if not texts.isdisjoint(entries)} - own_ids:
                yield FieldLeak(field, secret_field, ids, is_copy=False, is_on_other_items=True)


def _index_values(row_ids: Sequence[Sequence[str]], column: Sequence[Any]) -> ValuesById:
    values: defaultdict[str, dict[Value, None]] = defaultdict(dict)
    for item_ids, cell in zip(row_ids, column, strict=True):
        for value in _iter_normalized_values(cell):
            for item_id in item_ids:
                values[item_id][value] = None
    return {item_id: list(entries) for item_id, entries in values.items()}


def _iter_normalized_values(cell: Any) -> Iterator[Value]:
    """Yield the scalars in `cell`, so that true, "yes" and 1 are equal, as are texts that differ in punctuation."""
    if isinstance(cell, list | dict):
        for entry in cell.values() if isinstance(cell, dict) else cell:
            yield from _iter_normalized_values(entry)
    elif text := format_cell(cell):
        number = parse_decimal(text) if (boolean := parse_boolean(text)) is None else boolean
        if number is not None:
            yield float(number)
        elif normalized_text := normalize_for_matching(text):
            yield normalized_text


def _join_texts(values: Sequence[Value]) -> str:
    return "".join(value for value in values if isinstance(value, str))


def _is_distinctive(value: Value) -> bool:
    return len(str(value)) > MAX_COMMON_LENGTH


def _align_values(values: ValuesById, public: FieldIndex, secret: FieldIndex) -> ValuesById:
    """Return `values` under the ids of the `secret` items with the same source. Among several, an equal id decides."""
    aligned_values = {}
    for item_id, content_key in secret.collection.content_keys.items():
        public_ids = public.ids_by_content.get(content_key, [])
        matching_ids = [item_id] if public.collection.content_keys.get(item_id) == content_key else public_ids
        if entries := dict.fromkeys(value for public_id in matching_ids for value in values.get(public_id, ())):
            aligned_values[item_id] = list(entries)
    return aligned_values


def _select_distinctive_texts(values: ValuesById, collection: Collection) -> dict[str, list[str]]:
    """Return each item's texts that are too long to recur by chance, and that its own source does not contain."""
    texts_by_id = {}
    for item_id, entries in values.items():
        candidates = dict.fromkeys([*entries, _join_texts(entries)])  # a document may have a row for each sentence
        if texts := [text for text in candidates if isinstance(text, str) and _is_distinctive(text)]:
            source = normalize_for_matching(collection.source_texts.get(item_id, ""))
            texts_by_id[item_id] = [text for text in texts if text not in source]
    return {item_id: texts for item_id, texts in texts_by_id.items() if texts}


def _find_copied_ids(values: ValuesById, secret_values: ValuesById, is_answer: bool) -> set[str]:
    """Return the items that `values` reveal, if they agree with `secret_values` far beyond chance.

    An answer is also revealed by values that correspond to it one to one, such as the codes of its labels.
    """
    pairs = {key: (frozenset(values[key]), frozenset(secret_values[key])) for key in values.keys() & secret_values}
    counts, secret_counts = (Counter(pair[side] for pair in pairs.values()) for side in (0, 1))
    if len(counts) < 2 or len(secret_counts) < 2:
        return set()
    is_one_to_one = len(set(pairs.values())) == len(counts) == len(secret_counts)
    has_classes = len(counts) <= _MAX_RECODED_CLASSES and len(pairs) - len(counts) >= _MIN_RECODED_REPEATS
    if is_answer and is_one_to_one and has_classes and not any(map(_is_distinctive, chain(*secret_counts))):
        return set(pairs)
    # One of several gold terms reveals a reference, but one of several grades does not.
    matching_ids = {
        key
        for key, (entries, secret_entries) in pairs.items()
        if entries == secret_entries or (entries < secret_entries and float not in map(type, entries))
    }
    chance = sum(count * secret_counts[entries] for entries, count in counts.items()) / len(pairs) ** 2
    kappa = (len(matching_ids) / len(pairs) - chance) / (1 - chance)
    return matching_ids if kappa >= _MIN_COPY_KAPPA else set()
