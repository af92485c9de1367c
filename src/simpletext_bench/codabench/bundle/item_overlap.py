"""Detection of the items that two collections share, regardless of their ids, segmentation and optional fields."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.text.matching import MAX_COMMON_LENGTH, normalize_for_matching

_SENTENCE = re.compile(r""".+?(?:[.!?]["')\]\u2019\u201d]*\s|[\u3002\uff01\uff1f]|\Z)""", re.DOTALL)
_MAX_COMPARED_ORIGINALS = 20


class ItemText(NamedTuple):
    """The text that an item's references are about. Normalised text is case-folded, with only letters and digits."""

    text: str  # normalised
    sentences: list[str]  # normalised
    punctuated_forms: dict[str, str]  # `text` and each of `sentences`, mapped to its form with punctuation
    original: str  # the normalised text that a labelled output was generated from; empty if unknown


class ItemOverlap(NamedTuple):
    """The ids of the items that occur in another collection."""

    certain_ids: set[str]
    possible_ids: set[str]  # also those that match only by a short or repeated text, or differ in punctuation


@dataclass(frozen=True, eq=False)
class ItemTextIndex:
    """The texts of the items `ids` of `collection`, indexed on first use."""

    collection: Collection
    ids: Iterable[str]

    @cached_property
    def item_texts(self) -> dict[str, ItemText]:
        return {item_id: _build_item_text(self.collection, item_id) for item_id in self.ids}

    @cached_property
    def originals_by_text(self) -> dict[str, dict[str, None]]:
        """For each normalised text or sentence, the originals of the items that contain it, as an ordered set."""
        originals: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for item in self.item_texts.values():
            for text in item.punctuated_forms:
                originals[text][item.original] = None
        return originals

    @cached_property
    def distinctive_texts(self) -> set[tuple[str, str]]:
        """The normalised and punctuated forms of each text or sentence that is long and occurs only once.

        Systems and authors repeat boilerplate sentences in every split, so those do not identify an item.
        """
        pairs = [pair for item in self.item_texts.values() for pair in item.punctuated_forms.items()]
        counts = Counter(text for text, _ in pairs)
        return {(text, form) for text, form in pairs if counts[text] == 1 and len(text) > MAX_COMMON_LENGTH}

    @cached_property
    def content_keys(self) -> set[str]:
        return {self.collection.content_keys[item_id] for item_id in self.item_texts}

    def find_overlap(self, other: "ItemTextIndex") -> ItemOverlap:
        """Return the items whose whole text occurs in `other`, or whose sentences there make up over half of it."""
        overlap = ItemOverlap(set(), set())
        distinctive_texts = {text for text, _ in self.distinctive_texts & other.distinctive_texts}
        for item_id, item in self.item_texts.items():
            shared_texts = {text for text in item.punctuated_forms if other.has_text(text, item.original)}
            is_identical = self.collection.content_keys[item_id] in other.content_keys
            if is_identical or _is_covered(item, shared_texts & distinctive_texts):
                overlap.certain_ids.add(item_id)
            if item_id in overlap.certain_ids or _is_covered(item, shared_texts):
                overlap.possible_ids.add(item_id)
        return overlap

    def has_text(self, text: str, original: str) -> bool:
        """Return whether an item contains `text` and may have been generated from `original`.

        An output of another original has other labels. A post-hoc item has no original, so it matches any.
        """
        originals = self.originals_by_text.get(text, ())
        if original in originals or "" in originals:
            return True
        # One original may be an excerpt of the other. The limit prevents quadratic time on boilerplate sentences.
        return any(original in other or other in original for other in islice(originals, _MAX_COMPARED_ORIGINALS))

    def is_majority(self, ids: set[str]) -> bool:
        """Return whether `ids` are over half of the items, counting equal items once."""

        def count_distinct(item_ids: Iterable[str]) -> int:
            return len({(self.item_texts[item_id].text, self.item_texts[item_id].original) for item_id in item_ids})

        return 2 * count_distinct(ids) > count_distinct(self.item_texts)


def split_sentences(text: str) -> list[str]:
    """Split `text` after each sentence-final punctuation mark, in any language. The parts add up to `text`."""
    return _SENTENCE.findall(text)


def _is_covered(item: ItemText, texts: set[str]) -> bool:
    """Return whether `texts` include the whole text of `item`, or sentences that make up over half of it."""
    covered_length = sum(len(sentence) for sentence in item.sentences if sentence in texts)
    return item.text in texts or 2 * covered_length > len(item.text)


def _build_item_text(collection: Collection, item_id: str) -> ItemText:
    sources = collection.indexed_sources
    parts = sources.get_judged_texts(item_id)
    if parts is None:
        content_key = collection.content_keys[item_id]
        text = normalize_for_matching(content_key)
        return ItemText(text, [], {text: content_key}, "")
    punctuated = ["".join(sentence.casefold().split()) for part in parts for sentence in split_sentences(part)]
    sentences = list(map(normalize_for_matching, punctuated))
    text = "".join(sentences)
    punctuated_forms = dict(zip(sentences, punctuated, strict=True)) | {text: "".join(punctuated)}
    return ItemText(text, sentences, punctuated_forms, normalize_for_matching(sources.get_original(item_id)))
