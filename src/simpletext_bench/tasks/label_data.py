"""The indexed sources and references of the tasks that label texts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import override
from zlib import crc32

import numpy as np

from simpletext_bench.tasks.data import Sources, compute_fingerprint
from simpletext_bench.tasks.row_task import RowReferences


@dataclass(frozen=True)
class LabelSources(Sources):
    """Sources whose `texts` are the texts to label."""

    originals: Mapping[str, str] = field(repr=False)  # the text that each was generated from, if the sources show it

    @override
    def get_judged_texts(self, item_id: str) -> Sequence[str]:
        return self.get_sentences(item_id)

    @override
    def get_original(self, item_id: str) -> str:
        return self.originals.get(item_id, "")

    def get_sentences(self, item_id: str) -> Sequence[str]:
        """Return the parts of the item that are labelled separately."""
        return [self.texts[item_id]]

    @cached_property
    @override
    def content_keys(self) -> Mapping[str, str]:
        """Keys that include the original, since the same text has other labels if generated from another original."""
        texts = {item_id: f"{self.get_original(item_id)} {text}" for item_id, text in self.texts.items()}
        return Sources(texts).content_keys


class LabelReferences(RowReferences):
    @cached_property
    @override
    def fingerprint(self) -> str:
        """An order-independent hash. Summing the ids' checksums is faster than sorting hundreds of thousands of ids."""
        ids, references = self.values.keys(), self.values.values()
        index_by_labels = {labels: index for index, labels in enumerate(set(references))}
        indices = np.fromiter(map(index_by_labels.__getitem__, references), np.intp, len(ids))
        checksums = np.zeros(len(index_by_labels), np.int64)
        np.add.at(checksums, indices, np.fromiter(map(crc32, map(str.encode, ids)), np.int64, len(ids)))
        return compute_fingerprint(sorted(zip(map(json.dumps, index_by_labels), checksums.tolist(), strict=True)))


class LazyOptionalColumn(Mapping[str, str]):
    """The non-empty values of an optional field, by id. The index is built on first use, since scoring needs none."""

    def __init__(self, ids: Sequence[str], column: Sequence[str | None]) -> None:
        self._ids, self._column = ids, column

    @cached_property
    def _values_by_id(self) -> dict[str, str]:
        return {item_id: value for item_id, value in zip(self._ids, self._column, strict=True) if value}

    @override
    def __getitem__(self, item_id: str) -> str:
        return self._values_by_id[item_id]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._values_by_id)

    @override
    def __len__(self) -> int:
        return len(self._values_by_id)
