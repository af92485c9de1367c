import pytest

from simpletext_bench import baseline, load_collection, score
from simpletext_bench.baselines import entailment
from simpletext_bench.baselines.entailment import compute_non_entailment_probabilities, select_premise
from simpletext_bench.metrics.contradictions import Contradictions
from tests.helpers import DEMO_DATA

SPURIOUS_DATA = DEMO_DATA / "spurious-sentences"


def test_select_premise_includes_merged_source_sentences():
    source = "Otters swim. Badgers dig. Herons fish. Foxes hunt."
    assert select_premise(source, "Foxes hunt, and otters swim.") == "Otters swim. Foxes hunt."
    assert select_premise("", "Foxes hunt.") == ""


@pytest.mark.parametrize("task", ["spurious-sentences", "overgeneration"])
def test_entailment_learns_threshold_from_training_data(monkeypatch, task):
    def mock_probabilities(model, pairs):
        return [0.2 if sentence in faithful_sentences else 0.3 for _, sentence in pairs]

    faithful_sentences = set()
    for split in ("train", "dev"):
        collection = load_collection(SPURIOUS_DATA / split)
        faithful_sentences |= {
            collection.source_texts[item_id]
            for item_id, is_spurious in collection.references.values.items()
            if not is_spurious
        }
    monkeypatch.setattr(entailment, "compute_non_entailment_probabilities", mock_probabilities)
    run = baseline("entailment", DEMO_DATA / task / "dev", DEMO_DATA / task / "train")
    assert next(iter(score(run, DEMO_DATA / task / "dev").scores.values())) == 1


@pytest.mark.full
def test_non_entailment_probability_is_high_for_unsupported_sentence():
    if missing_module := Contradictions.find_missing_module(None):
        pytest.skip(f"{missing_module} is not installed")
    source = "The drug eased pain in adults. It caused no bleeding."
    pairs = [(source, "The drug eased pain."), (source, "The drug is cheap.")]
    entailed_probability, unsupported_probability = compute_non_entailment_probabilities("nli-MiniLM2-L6-H768", pairs)
    assert entailed_probability < 0.5 < unsupported_probability
