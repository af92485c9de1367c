"""The trivial baselines for document and passage simplification.

A function that serves both tasks fills both `prediction` and `simplified_snt`. The runner drops the unused field.
"""

import re
from collections.abc import Iterator, Sequence

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import (
    create_constant_baseline,
    find_most_common,
    list_prefixes,
    tokenize_with_punctuation,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.text.words import UNSPACED_SCRIPT_RANGES, split_words

_TASK_NAMES = ["simplification", "passage-simplification"]
# Each candidate text consists of this many of the most frequent n-grams of one order.
_NGRAM_COUNTS_BY_ORDER = {1: (10,), 3: (10, 30, 90, 200), 4: (10, 30, 90, 200)}
_MAX_TEXTS = 2000  # to count words and n-grams in
_DEFAULT_WORD_COUNT = 25
_WORD_OR_CHARACTER = re.compile(rf"[^ {UNSPACED_SCRIPT_RANGES}]+|\S")


def copy_documents(sources: list[Row]) -> list[Row]:
    return [row | {"prediction": row["complex"]} for row in sources]


def copy_passages(sources: list[Row]) -> list[Row]:
    return [row | {"simplified_snt": row["source_snt"]} for row in sources]


def predict_first_half(sources: list[Row]) -> list[Row]:
    """Truncate each of `sources` to half its words, rounded up. In scripts without spaces, count characters."""
    run = []
    for row in sources:
        text = normalize_whitespace(row["complex"] if "complex" in row else row["source_snt"])
        word_ends = [word.end() for word in _WORD_OR_CHARACTER.finditer(text)]
        first_half = text[: word_ends[(len(word_ends) - 1) // 2]] if word_ends else ""
        run.append(row | {"prediction": first_half, "simplified_snt": first_half})
    return run


def predict_fixed_text(sources: list[Row]) -> list[Row]:
    text = "We found studies with people who took part. We do not know if the treatment helps. More research is needed."
    return _assign_text(sources, text)


def _assign_text(sources: list[Row], text: str) -> list[Row]:
    """Predict `text` for each passage, or for the first row of each document with the other rows left empty."""
    run, seen_documents = [], set()
    for row in sources:
        document_key = row.get("pair_id"), row.get("language")
        run.append(row | {"prediction": "" if document_key in seen_documents else text, "simplified_snt": text})
        seen_documents.add(document_key)
    return run


def propose_texts(train: Collection) -> Iterator[str]:
    """Yield texts that are built from the most frequent n-grams in the references of `train`."""
    references = [text for _, item in train.references.item_sets[0].pair_with_ids() for text in item.references]
    for order, ngram_counts in _NGRAM_COUNTS_BY_ORDER.items():
        ranking = find_most_common((_iter_ngrams(text, order) for text in references[:_MAX_TEXTS]), max(ngram_counts))
        yield from map(_merge_ngrams, list_prefixes(ranking, ngram_counts))


def create_default_text(target: Collection) -> str:
    sources = list(target.source_texts.values())[:_MAX_TEXTS]
    return " ".join(find_most_common(map(split_words, sources), _DEFAULT_WORD_COUNT))


def _iter_ngrams(text: str, order: int) -> Iterator[tuple[str, ...]]:
    tokens = tokenize_with_punctuation(text)
    return zip(*(tokens[start:] for start in range(order)), strict=False)


def _merge_ngrams(ngrams: Sequence[tuple[str, ...]]) -> str:
    """Return one text that contains all `ngrams`. Those that overlap in all but one token are merged into chains."""
    chains: list[tuple[str, ...]] = []
    for ngram in ngrams:
        overlap = len(ngram) - 1
        for index, chain in enumerate(chains):
            if overlap and chain[-overlap:] == ngram[:-1]:
                chains[index] = chain + ngram[-1:]
                break
            if overlap and chain[:overlap] == ngram[1:]:
                chains[index] = ngram[:1] + chain
                break
        else:
            chains.append(ngram)
    return " ".join(token for chain in chains for token in chain)


COPY_DOCUMENTS_BASELINE = create_trivial_baseline(
    "copy", ["simplification"], "Leaves every text unchanged", copy_documents
)
COPY_PASSAGES_BASELINE = create_trivial_baseline(
    "copy", ["passage-simplification"], "Leaves every text unchanged", copy_passages
)
FIRST_HALF_BASELINE = create_trivial_baseline(
    "first-half", _TASK_NAMES, "Keeps the first half of the words of each row", predict_first_half
)
FIXED_TEXT_BASELINE = create_trivial_baseline(
    "fixed-text", _TASK_NAMES, "Predicts the same three sentences for every text", predict_fixed_text
)
CONSTANT_BASELINE = create_constant_baseline(
    _TASK_NAMES, lambda collection, text: _assign_text(collection.sources, text), propose_texts, create_default_text
)
