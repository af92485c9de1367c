"""The analyses of tasks that rewrite a text: lengths, SARI's operations and n-gram errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.comparison.inspection.ngram_errors import (
    FIRST_RUN_SLOT,
    REFERENCE_SLOT,
    SOURCE_SLOT,
    NgramError,
    SlottedTexts,
    find_ngram_errors,
)
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.corpora import (
    build_reference_corpus,
    build_source_corpus,
    count_references,
    get_lowercased_predictions,
)
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch
from simpletext_bench.metrics.sari import compute_operation_statistics
from simpletext_bench.metrics.sari_variants import OPERATIONS
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import ItemStatistics
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemSet
from simpletext_bench.text.languages import Language
from simpletext_bench.text.tokenization import TokenizedTexts

KEY_PREFIX = "inspection:"  # No metric's score key has a colon.
REWRITING_SPECS = (
    ScoreSpec(f"{KEY_PREFIX}length", "Length", "The number of tokens in the prediction", decimals=1),
    ScoreSpec(f"{KEY_PREFIX}length_ratio", "Length ratio", "The predictions' tokens divided by the references' mean"),
    *(
        ScoreSpec(
            f"{KEY_PREFIX}{operation}_{measure}", f"{operation.title()} {measure}", meaning, higher_is_better=True
        )
        for operation in OPERATIONS
        for measure, meaning in [
            ("precision", f"Of the n-grams that the predictions {operation}, the percentage that the references do"),
            ("recall", f"Of the n-grams that the references {operation}, the percentage that the predictions do"),
        ]
    ),
)


class RewritingAnalysis(NamedTuple):
    """The analyses on one reference set. The arrays and item indices follow the order of its item set."""

    source_lengths: Array  # in tokens
    reference_lengths: Array  # the mean over each item's references
    run_statistics: list[ItemStatistics]  # for each run, the scores of `REWRITING_SPECS`
    ngram_errors: dict[str, list[list[NgramError]]]


def analyze_rewriting(
    scorer: Scorer, item_set: ItemSet, verdicts: Sequence[Verdict], key_prefix: str
) -> RewritingAnalysis:
    """Analyse the texts that are scored on `item_set`. Languages are pooled. Each score key gets `key_prefix`."""
    run_predictions = [scorer.task.get_predictions(verdict.run, item_set).imputed for verdict in verdicts]
    parts: list[tuple[TokenizedTexts, Array, int]] = []  # tokens, the item of each text, and the slot
    run_blocks: list[list[SufficientStatistics]] = [[] for _ in verdicts]  # by run, then by language
    indices_by_language = scorer.collection.group_by_language(item_set.ids)
    for language, indices in indices_by_language.items():
        items, item_indices = _get_item_batch(scorer, item_set, indices, language), np.array(indices)
        references = items.get_cached(build_reference_corpus).lowercased_tokens
        parts.append((items.get_cached(build_source_corpus).lowercased_tokens, item_indices, SOURCE_SLOT))
        parts.append((references, item_indices.repeat(count_references(items)), REFERENCE_SLOT))
        for run_index, predictions in enumerate(run_predictions):
            batch = PredictionBatch(items, np.arange(len(indices)), [predictions[index] for index in indices])
            run_blocks[run_index].append(compute_operation_statistics(batch))
            parts.append((get_lowercased_predictions(batch), item_indices, FIRST_RUN_SLOT + run_index))
    texts = SlottedTexts(
        reduce(add, (tokens for tokens, _, _ in parts)),
        np.concatenate([item_indices for _, item_indices, _ in parts]),
        np.concatenate([np.full(len(item_indices), slot) for _, item_indices, slot in parts]),
    )
    source_lengths, reference_lengths, *run_lengths = (
        _compute_mean_lengths(texts, slot) for slot in range(FIRST_RUN_SLOT + len(verdicts))
    )
    item_rows = np.concatenate(list(indices_by_language.values())).argsort()
    score_keys = {spec.key.removeprefix(KEY_PREFIX): key_prefix + spec.key for spec in REWRITING_SPECS}
    run_statistics = []
    for blocks, lengths in zip(run_blocks, run_lengths, strict=True):
        operations = replace(blocks[0], matrix=np.concatenate([block.matrix for block in blocks])[item_rows])
        length_matrix = np.column_stack([lengths, reference_lengths, np.ones(len(lengths))])
        statistics = [SufficientStatistics(length_matrix, _compute_length_scores), operations]
        run_statistics.append(ItemStatistics(item_set.ids, statistics, score_keys))
    return RewritingAnalysis(source_lengths, reference_lengths, run_statistics, find_ngram_errors(texts, len(verdicts)))


def _get_item_batch(scorer: Scorer, item_set: ItemSet, indices: list[int], language: Language) -> ItemBatch[Any]:
    """Return the items at `indices`. The scorer's own batch is preferred, because it has cached their tokens."""
    batches = (metric.items for metric in scorer.metrics if metric.items.language == language)
    cached_batch = next((batch for batch in batches if batch.values is item_set.items), None)
    return ItemBatch(item_set.select(indices).items, language) if cached_batch is None else cached_batch


def _compute_mean_lengths(texts: SlottedTexts, slot: int) -> Array:
    """Return the mean token count of each item's texts in `slot`."""
    in_slot = texts.slot_indices == slot
    item_indices = texts.item_indices[in_slot]
    return divide_or_zero(np.bincount(item_indices, texts.tokens.lengths[in_slot]), np.bincount(item_indices))


def _compute_length_scores(sums: Array) -> dict[str, Array]:
    length, reference_length, item_count = sums[..., 0], sums[..., 1], sums[..., 2]
    return {"length": divide_or_zero(length, item_count), "length_ratio": divide_or_zero(length, reference_length)}
