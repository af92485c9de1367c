"""Tests `NgramIndex` through the metrics that use it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simpletext_bench.scoring.statistics import aggregate_scores
from simpletext_bench.tasks.data import Predictions
from simpletext_bench.tasks.simplification.predictions import TextPrediction
from simpletext_bench.text import ngrams
from tests.metrics import oracles
from tests.metrics.examples import Example, compute_example_statistics, create_evaluator, score_examples
from tests.metrics.strategies import EXAMPLE_LISTS, TEXTS


@given(EXAMPLE_LISTS)
def test_item_statistics_are_independent_of_other_items_and_batch_size(items):
    unbatched = compute_example_statistics(items)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "_TOKENS_PER_BATCH", 5)
        patch.setattr(ngrams, "_MAX_INT64_KEY_BITS", 12)
        batched = compute_example_statistics(items)
    for combined, split, alone in zip(unbatched, batched, compute_example_statistics(items[-1:]), strict=True):
        assert np.array_equal(combined.matrix, split.matrix)
        assert np.allclose(combined.matrix[-1], alone.matrix[0])


@given(EXAMPLE_LISTS, st.data())
def test_reused_index_gives_same_scores_as_new_index(items, data):
    """The later runs contain out-of-vocabulary words, and omit some items."""
    evaluator = create_evaluator(items)
    for _ in range(3):
        draws = [TextPrediction.from_submitted(item.source, data.draw(st.none() | TEXTS)) for item in items]
        predictions = Predictions([draw.imputed for draw in draws], [draw.submitted for draw in draws])
        views = evaluator.compute_statistics(predictions, None)
        for view, texts in [(views.scores, predictions.imputed), (views.published, predictions.submitted)]:
            run = [item._replace(prediction=text) for item, text in zip(items, texts, strict=True) if text is not None]
            expected = score_examples(run) if run else {}
            assert {key: aggregate_scores(view)[key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_index_handles_vocabulary_too_large_for_int64_keys():
    distinct_words = [f"w{index}" for index in range(33_000)]
    item = Example(
        " ".join(distinct_words),
        " ".join(distinct_words[100:300] + distinct_words[:50]),
        (" ".join(distinct_words[200:400]),),
    )
    expected, actual = oracles.compute_sari([item]), score_examples([item])
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_index_stores_counts_above_255():
    item = Example("a " * 300 + "b", "a " * 280 + "c", ("a " * 270 + "c", "a " * 200))
    expected, actual = oracles.compute_sari([item]), score_examples([item])
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-9)
