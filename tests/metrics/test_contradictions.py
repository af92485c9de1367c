import pytest

from simpletext_bench import Scorer, load_collection
from simpletext_bench.metrics.contradictions import MODELS, Contradictions
from simpletext_bench.metrics.neural.entailment import ContradictionDetector
from simpletext_bench.metrics.neural.loading import load_network
from tests.metrics.neural.toy import compute_metric_statistics

SOURCES = ["Cats sleep. Drugs help.", "Drugs harm."]
# The toy model classifies a pair as a contradiction if it contains "not".
PREDICTIONS = ["Drugs not help. Cats sleep. Cats sleep sleep.", "Drugs not harm."]

LONG_CLAUSES = " ".join(f"in trial {index} the tablet lowered blood pressure," for index in range(32))
CLAIMS = [
    ("The drug lowered the risk of a stroke.", "The drug did not lower the risk of a stroke."),
    ("We included 12 trials with 840 adults.", "We found 21 trials with 480 adults."),
    ("We included 12 trials with 840 adults.", "We found 12 studies."),
    ("Naïve  cells got 5 µg — twice.", "The cells’ dose was given once."),
    (f"Overall, {LONG_CLAUSES} and nobody died.", "Some people died."),
]
# Each claim's probability of contradiction, from transformers 4.57.6 on torch 2.13.0 in float32.
RECORDED = {
    "DeBERTa-v3-base-mnli-fever-anli": [0.999256, 0.998938, 0.001357, 0.998901, 0.817606],
    "nli-MiniLM2-L6-H768": [0.998265, 0.988965, 0.001897, 0.941041, 0.14303],
}


def create_collection(**options):
    return load_collection(
        task="passage-simplification",
        sources=[{"snt_id": f"s{index}", "source_snt": text} for index, text in enumerate(SOURCES)],
        references=[{"snt_id": f"s{index}", "simplified_snt": "Cats."} for index in range(2)],
        **options,
    )


def test_contradictions_is_micro_averaged_over_sentences(exported_models):
    statistics = compute_metric_statistics(Contradictions, SOURCES, [["Cats."], ["Cats."]], PREDICTIONS)
    assert statistics.compute_corpus_scores() == {"contradictions": 2 / 4}
    assert statistics.select([0]).compute_corpus_scores() == {"contradictions": 1 / 3}
    assert exported_models == [MODELS["DeBERTa-v3-base-mnli-fever-anli"]]


def test_contradictions_is_omitted_for_non_english_collection(exported_models):
    scorer = Scorer(create_collection(language="de"), ["sari", "contradictions"])
    assert "contradictions" not in [column.key for column in scorer.columns]


@pytest.mark.full
@pytest.mark.parametrize("model", RECORDED)
def test_contradiction_probabilities_match_recorded_transformers_values(model):
    checked_claims = ContradictionDetector(load_network(MODELS[model])).check_predictions(*zip(*CLAIMS, strict=True))
    assert [claim.probability for (claim,) in checked_claims] == pytest.approx(RECORDED[model], abs=1e-5)
