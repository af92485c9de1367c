"""Samples few-shot examples of simplification from a training collection."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from simpletext_bench.baselines.simplification_runs import split_document
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_count
from simpletext_bench.metrics.items import SimplificationItem
from simpletext_bench.tasks.simplification.documents import DocumentSources, TextLevel
from simpletext_bench.tasks.simplification.predictions import is_blank
from simpletext_bench.text.languages import Language

type FieldValues = tuple[str, ...]  # an item's values of the source fields that the prompt uses


class Example(NamedTuple):
    source: str
    reference: str
    field_values: FieldValues


class ExampleSampler:
    """Draws `count` examples for each text of `target` from `train`.

    An example is never used if its source or a reference equals a text of `target`. Collections without a common item
    can still share a sentence or a short passage.

    Args:
        target: The collection to predict for.
        train: The training collection.
        level: Whether the examples are aligned sentences or whole items.
        field_values: The values of each training item, by id. An item without an entry is skipped.
        count: The number of examples for each text.
        seed: The random seed.

    Raises:
        InputError: If `train` has fewer than `count` usable examples in a language of `target`.
    """

    def __init__(
        self,
        target: Collection,
        train: Collection,
        level: TextLevel,
        field_values: Mapping[str, FieldValues],
        count: int,
        seed: int,
    ) -> None:
        self._target, self._count, self._seed = target, count, seed
        excluded_keys = set(map(_normalize_text, _iter_source_texts(target)))
        self._pools: defaultdict[tuple[str, FieldValues | None], list[list[Example]]] = defaultdict(list)
        for item_id, item in sorted(_list_training_items(train, level), key=lambda pair: (pair[1].source, pair[0])):
            references = [text for text in item.references if not is_blank(text)]
            is_excluded = not excluded_keys.isdisjoint(map(_normalize_text, [item.source, *references]))
            if item_id in field_values and references and not is_blank(item.source) and not is_excluded:
                examples = [Example(item.source, text, field_values[item_id]) for text in references]
                for values in (None, field_values[item_id]):  # the pool with None has all items of the language
                    self._pools[_get_language(train, item_id), values].append(examples)
        for language in sorted({_get_language(target, item_id) for item_id in target.source_texts}):
            if (available_count := len(self._pools[language, None])) < count:
                hint = (
                    ' Sentences require alignments; `level="document"` does not.' if level is TextLevel.SENTENCE else ""
                )
                raise InputError(
                    f"`shots=` is {count}, but `train=` has {format_count(available_count, 'usable example')} in the "
                    f"language {language}. An example needs a reference and each field of the prompt.{hint}"
                )

    def sample_examples(self, item_id: str, text: str, field_values: FieldValues) -> list[Example]:
        """Return examples in the item's language. They depend only on the seed, `text` and `field_values`.

        Examples with equal `field_values` are preferred. Others are used only if those are too few, and come first.
        """
        generator, language = random.Random(f"{self._seed}:{text!a}"), _get_language(self._target, item_id)
        matching = self._pools[language, field_values]
        selected = generator.sample(matching, min(self._count, len(matching)))
        if missing_count := self._count - len(selected):
            others = [examples for examples in self._pools[language, None] if examples[0].field_values != field_values]
            selected = generator.sample(others, missing_count) + selected
        return [generator.choice(examples) for examples in selected]


def _list_training_items(train: Collection, level: TextLevel) -> Sequence[tuple[str, SimplificationItem]]:
    if level is TextLevel.SENTENCE:
        return [(item_id, item) for (item_id, _), item in train.references.aligned_sentences.items()]
    return list(train.references.item_sets[0].pair_with_ids())


def _iter_source_texts(target: Collection) -> Iterator[str]:
    yield from target.source_texts.values()
    if isinstance(target.indexed_sources, DocumentSources):
        for document in target.indexed_sources.by_id.values():
            yield from (segment.text for segment in split_document(document))


def _get_language(collection: Collection, item_id: str) -> str:
    return Language(collection.indexed_sources.get_language(item_id)).base_code


def _normalize_text(text: str) -> str:
    """Ignore case, spacing and punctuation, in which copies of one text often differ."""
    return "".join(filter(str.isalnum, text.casefold()))
