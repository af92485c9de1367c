import numpy as np
import pytest

from tests.metrics.examples import Example, compute_example_statistics


def test_score_formulas_are_vectorized_over_bootstrap_resamples():
    items = [Example("The pain fell a lot.", "Pain fell a lot.", ("The pain fell.",)), Example("a b", "a c", ("a c",))]
    for statistics in compute_example_statistics(items):
        vectorized_scores = statistics.formula(np.array([[1, 1], [2, 0]]) @ statistics.matrix)
        for resample, rows in enumerate([[0, 1], [0, 0]]):
            assert {key: values[resample] for key, values in vectorized_scores.items()} == pytest.approx(
                statistics.select(rows).compute_corpus_scores()
            )
