import numpy as np
import pytest
from hypothesis import example, given

from tests.metrics import oracles
from tests.metrics.examples import Example, compute_example_statistics, score_examples
from tests.metrics.strategies import EXAMPLE_LISTS


@given(EXAMPLE_LISTS)
@example([Example("a b a b", "a b a", ("b a b",)), Example("c d", "d c", ("c",)), Example("b", "b b a", ("a",))])
def test_sari_and_lexical_complexity_match_oracles(items):
    expected = oracles.compute_sari(items)
    expected["lexical_complexity"] = np.mean([oracles.compute_lexical_complexity(item.prediction) for item in items])
    actual = score_examples(items)
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_sari_ignores_case():
    texts = ["The Trial was small.", "THE TRIAL WAS TINY.", "the trial was tiny.", "The study was tiny."]
    upper, lower = (
        compute_example_statistics([Example(texts[0], prediction, (texts[3],))])[0].compute_corpus_scores()
        for prediction in texts[1:3]
    )
    assert upper == lower
    assert upper["sari"] > 0


def test_sari_add_is_zero_if_references_add_nothing():
    reference = "one two three four five six seven eight"
    actual = score_examples([Example(f"{reference} nine ten", reference, (reference,))])
    assert (actual["sari_add"], actual["sari_keep"], actual["sari_delete"]) == (0, 100, 100)
