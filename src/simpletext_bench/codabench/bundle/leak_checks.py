"""Checks that no other phase, starting kit or subtask ships the secret references of a phase."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from simpletext_bench.codabench.bundle.item_overlap import ItemTextIndex
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.config import Phase
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.field_leaks import FieldIndex, iter_field_leaks
from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.tasks.base import AnyTask

type IndexLookup = Callable[[Collection], ItemTextIndex]

_DISCLOSING_FIELDS = {"terms": "term", "complexities": "difficulty"}  # the reference field that reveals each target


class Disclosure(NamedTuple):
    """The items of a secret split whose references other splits disclose."""

    ids: set[str]
    subtask_names: str  # of the subtasks that ship those splits
    is_majority: bool  # whether `ids` are over half of the secret split


def check_reference_leaks(selected: Sequence[Subtask], unselected: Sequence[Subtask] = ()) -> list[str]:
    """Raise InputError if any subtask leaks references of a `selected` one, or a `selected` one those of any other.

    Return notices about the items of a secret split whose references are public, where those are a minority.
    """
    get_index, get_field_index, notices = cache(_index_judged_items), cache(FieldIndex), []
    for secret_subtasks, shipping_subtasks in [(selected, [*selected, *unselected]), (unselected, selected)]:
        for subtask in secret_subtasks:
            for phase in subtask.phases:
                if phase.references is ReferenceVisibility.PUBLIC:
                    continue
                notices += _check_phase(subtask, phase, shipping_subtasks, get_index)
                notices += _check_further_fields(subtask, phase, shipping_subtasks, get_field_index)
    return notices


def _can_disclose(shipped_task: AnyTask, secret_task: AnyTask) -> bool:
    """Return whether data of `shipped_task` can reveal references of `secret_task` for the same text.

    For example, a sentence's definitions reveal its difficult terms, but its simplification does not.
    """
    field = _DISCLOSING_FIELDS.get(secret_task.prediction_target or "")
    return field in shipped_task.get_row_schema("reference").fields or (shipped_task.family or shipped_task.name) == (
        secret_task.family or secret_task.name
    )


def _index_judged_items(collection: Collection) -> ItemTextIndex:
    """Index the judged items, or all items if `collection` has no references yet, as any may be judged later."""
    return ItemTextIndex(collection, collection.judged_ids if collection.has_references else collection.source_texts)


def _check_phase(subtask: Subtask, phase: Phase, shipping: Sequence[Subtask], get_index: IndexLookup) -> list[str]:
    """Check the secret split of `phase` against everything that the `shipping` subtasks ship, and return notices."""
    related = [other for other in shipping if _can_disclose(other.task, subtask.task)]
    collection, location = subtask.splits[phase.split], f"{subtask.name}, phase {format_value(phase.name)}"
    secret_index, target = get_index(collection), subtask.task.prediction_target

    def find_disclosure(splits: Iterable[tuple[str, Collection]]) -> Disclosure:
        indexes = [(name, get_index(split)) for name, split in splits if split.has_references]
        return _find_disclosure(secret_index, indexes)

    public_splits = [(other.name, other.splits[split]) for other in related for split in other.public_splits]
    public, judged_count = find_disclosure(public_splits), len(secret_index.item_texts)
    if public.is_majority:
        amount = "all" if len(public.ids) == judged_count else f"{len(public.ids):,}"
        raise InputError(
            f"{location}: its references are {phase.references}, but a starting kit would publish {amount} of them "
            f"(that of {public.subtask_names}), such as those of {_format_ids(public.ids)}. "
            "Give the phase a split of its own, or set `references: public`."
        )
    if phase.references is ReferenceVisibility.SEALED:
        uploaded = find_disclosure(
            (other.name, other.splits[other_phase.split])
            for other in related
            for other_phase in other.phases
            if other_phase.references is ReferenceVisibility.UPLOADED
        )
        if uploaded_ids := uploaded.ids - public.ids:
            raise InputError(
                f"{location}: its references are sealed, but another phase would upload those of "
                f"{_format_ids(uploaded_ids)} (in {uploaded.subtask_names}). Give the phases different items, or seal "
                "both. Once this phase has ended, you may instead set it to `uploaded` too."
            )
    if target:  # sources are always public, and those of another task may contain what this task must predict
        source_indexes = [
            (other.name, ItemTextIndex(split, split.indexed_sources.get_ids_revealing(target)))
            for other in shipping
            for split in other.splits.values()
        ]
        if revealed_ids := _find_disclosure(secret_index, source_indexes).ids - public.ids:
            raise InputError(
                f"{location}: another task's sources name the {target} of {_format_ids(revealed_ids)}. "
                f"Give the tasks different texts, or remove the {target} from those sources."
            )
    notices = []
    if public.ids:
        notices.append(
            f"{location}: {len(public.ids):,} of {judged_count:,} judged items have public references: "
            f"{_format_ids(public.ids)}."
        )
    public_references = _collect_reusable_references(split for _, split in public_splits)
    if shared_references := _collect_reusable_references([collection]) & public_references:
        subjects = _format_ids({subject for subject, _ in shared_references})
        notices.append(f"{location}: a starting kit has the same references for {subjects}.")
    return notices


def _check_further_fields(
    subtask: Subtask, phase: Phase, shipping_subtasks: Sequence[Subtask], get_index: Callable[[Collection], FieldIndex]
) -> list[str]:
    """Check the secret split of `phase` against the public further fields of any task, and return notices."""
    secret_index, notices = get_index(subtask.splits[phase.split]), []
    for other in shipping_subtasks:
        for split, collection in other.splits.items():
            index = get_index(collection)
            public_fields = {"source": index.source_fields}
            if split in other.public_splits:
                public_fields["reference"] = index.reference_fields
            for kind, fields in public_fields.items():
                for leak in iter_field_leaks(index, fields, secret_index):
                    message = (
                        f"{subtask.name}, phase {format_value(phase.name)}: the public {kind} field `{leak.field}` of "
                        f"{other.name}, split {format_value(split)}, reveals the secret `{leak.secret_field}` of "
                        f"{_format_ids(leak.ids)}."
                    )
                    if leak.is_copy or (leak.is_on_other_items and kind == "source"):
                        raise InputError(f"{message} Remove it from `{kind}_fields` in that split's collection.yaml.")
                    notices.append(message)
    return notices


def _find_disclosure(secret_index: ItemTextIndex, indexes: Sequence[tuple[str, ItemTextIndex]]) -> Disclosure:
    """Return the items of `secret_index` that occur in any of `indexes`, each of which is paired with a subtask name.

    Short, repeated or similar texts may match by chance, so they count only if most of the secret split matches.
    """
    overlaps = [(name, secret_index.find_overlap(index)) for name, index in indexes if index.item_texts]
    is_majority = secret_index.is_majority({item_id for _, overlap in overlaps for item_id in overlap.possible_ids})
    matches = [(name, overlap.possible_ids if is_majority else overlap.certain_ids) for name, overlap in overlaps]
    subtask_names = ", ".join(sorted({name for name, ids in matches if ids}))
    return Disclosure({item_id for _, ids in matches for item_id in ids}, subtask_names, is_majority)


def _format_ids(ids: set[str]) -> str:
    return format_examples(sorted(ids), max_count=10, formatter=format_value)


def _collect_reusable_references(splits: Iterable[Collection]) -> set[tuple[str, str]]:
    """Return the references that also apply to other items, each with its subject, such as a term's definition."""
    return {pair for split in splits if split.has_references for pair in split.references.get_reusable_references()}
