"""Checks that no other split, subtask, page or plugin publishes the sources of a phase with `hold_sources`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache

from simpletext_bench.codabench.bundle.item_overlap import split_sentences
from simpletext_bench.codabench.bundle.plugin_leak_checks import decode_escapes, extract_text
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.config import Phase
from simpletext_bench.codabench.held_phases import get_held_splits
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.text.matching import MAX_COMMON_LENGTH, normalize_for_matching


class HeldTexts:
    """The held source texts that no other split publishes, indexed for a search in linear time."""

    def __init__(self) -> None:
        self._entries_by_prefix: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)

    def add_text(self, text: str, description: str) -> None:
        """Add the normalised `text`, unless it is so short that it may occur by chance."""
        if len(text) > MAX_COMMON_LENGTH:
            self._entries_by_prefix[text[:MAX_COMMON_LENGTH]].append((text, description))

    def check_file(self, name: str, content: bytes) -> None:
        """Raise InputError if `content`, of the public file `name`, quotes a held text."""
        if not self._entries_by_prefix:
            return
        content_text = normalize_for_matching(decode_escapes(extract_text(content)))
        for offset in range(len(content_text)):
            for text, description in self._entries_by_prefix.get(content_text[offset : offset + MAX_COMMON_LENGTH], ()):
                if content_text.startswith(text, offset):
                    raise InputError(
                        f"{name}: this public file quotes {description}, which has `hold_sources`. "
                        "Remove the text until that phase opens."
                    )


def check_held_sources(
    selected: Sequence[Subtask], unselected: Sequence[Subtask], now: datetime
) -> tuple[HeldTexts, list[str]]:
    """Raise InputError if a bundle's data publishes sources that a subtask holds at `now`, before they are due.

    Only pairs with a `selected` subtask are errors. Return the texts that remain held, and notices about the others.
    """
    subtasks, held_texts, notices = [*selected, *unselected], HeldTexts(), []
    selected_names, collect_texts = {subtask.name for subtask in selected}, cache(_collect_published_texts)
    for subtask in subtasks:
        for split, phase in get_held_splits(subtask.phases, now).items():
            location = f"{subtask.name}, phase {format_value(phase.name)}"
            if split in subtask.settings.training_splits:
                raise InputError(f"{location}: it has `hold_sources`, but its split is in `training_splits`.")
            texts = {item_id: _split_text(text) for item_id, text in subtask.splits[split].source_texts.items()}
            public_texts: set[str] = set()
            for other, other_split in _list_earlier_splits(subtasks, phase, now):
                other_texts = collect_texts(other.splits[other_split], other_split in other.public_splits)
                public_texts |= other_texts
                if selected_names & {subtask.name, other.name}:
                    notices += _check_overlap(location, phase, texts, other, other_split, other_texts)
            for item_id, (whole_text, *sentences) in texts.items():
                for text in {whole_text, *sentences} - public_texts:
                    held_texts.add_text(text, f"the source {format_value(item_id)} of {location}")
    return held_texts, notices


def _list_earlier_splits(subtasks: Sequence[Subtask], phase: Phase, now: datetime) -> Iterator[tuple[Subtask, str]]:
    """Yield each split whose sources are published before `phase` starts, with its subtask."""
    for subtask in subtasks:
        held_splits = get_held_splits(subtask.phases, now)
        for split in subtask.splits:
            if split not in held_splits or held_splits[split].start < phase.start:
                yield subtask, split


def _check_overlap(
    location: str, phase: Phase, texts: dict[str, list[str]], other: Subtask, split: str, other_texts: set[str]
) -> list[str]:
    """Compare the held `texts` of `phase`, by item id, with the `other_texts` of the `split` of `other`.

    Short texts may match by chance, so they count only if most items match. A minority of the items may repeat
    training data or an earlier phase, as the official test files do.
    """
    distinctive_ids, matching_ids = [], []
    for item_id, (whole_text, *sentences) in texts.items():
        shared_sentences = [text for text in sentences if len(text) > MAX_COMMON_LENGTH and text in other_texts]
        if whole_text and (whole_text in other_texts or 2 * sum(map(len, shared_sentences)) > len(whole_text)):
            matching_ids.append(item_id)
            if len(whole_text) > MAX_COMMON_LENGTH:
                distinctive_ids.append(item_id)
    is_majority = 2 * len(matching_ids) > len(texts)
    if not (shared_ids := matching_ids if is_majority else distinctive_ids):
        return []
    message = (
        f"{location}: it has `hold_sources`, but {other.name}, split {format_value(split)}, publishes "
        f"{len(shared_ids):,} of its {len(texts):,} sources before it opens, such as "
        f"{format_examples(shared_ids, formatter=format_value)}."
    )
    is_concurrent = split not in other.public_splits and any(
        other_phase.split == split and (other_phase.end is None or other_phase.end > phase.start)
        for other_phase in other.phases
    )
    if is_majority or is_concurrent:
        raise InputError(
            f"{message} Hold that split too, in a phase that starts no earlier, or remove those texts from its "
            "sources and corpus, or remove `hold_sources`."
        )
    return [message]


def _collect_published_texts(collection: Collection, with_references: bool) -> set[str]:
    """Return each normalised text and sentence of the tables that participants get, including the corpus."""
    published = collection if with_references else collection.without_references()
    columns = [column for records in published.records.values() for column in records.columns.values()]
    strings = {*_iter_strings(columns), *collection.source_texts.values()}
    return {text for string in strings for text in _split_text(string)}


def _iter_strings(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | tuple | dict):
            yield from _iter_strings(value.values() if isinstance(value, dict) else value)


def _split_text(text: str) -> list[str]:
    """Return the whole of `text` followed by its sentences, all normalised."""
    sentences = list(map(normalize_for_matching, split_sentences(text)))
    return ["".join(sentences), *sentences]
