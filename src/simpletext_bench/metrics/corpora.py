"""The tokenised sources, references and predictions that text metrics share.

Pass these functions to `get_cached`, as in `items.get_cached(build_source_corpus)`, so that each runs only once.
"""

from typing import Any

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch
from simpletext_bench.text.tokenization import Corpus, TokenizedTexts


def build_source_corpus(items: ItemBatch[Any]) -> Corpus:
    return Corpus([item.source for item in items.values], items.language)


def build_reference_corpus(items: ItemBatch[Any]) -> Corpus:
    """Return the references of all `items`, concatenated in item order."""
    return Corpus([text for item in items.values for text in item.references], items.language)


def count_references(items: ItemBatch[Any]) -> Array:
    return np.array([len(item.references) for item in items.values], dtype=np.int32)


def build_prediction_corpus(batch: PredictionBatch[Any, str]) -> Corpus:
    return Corpus(batch.values, batch.items.language)


def get_lowercased_predictions(batch: PredictionBatch[Any, str]) -> TokenizedTexts:
    return batch.get_cached(build_prediction_corpus).lowercased_tokens
