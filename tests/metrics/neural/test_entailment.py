import pytest

from simpletext_bench.metrics.neural.entailment import CheckedClaim, Claim, ContradictionDetector, extract_claims
from simpletext_bench.metrics.neural.loading import load_network
from simpletext_bench.metrics.neural.model import ModelSpec


@pytest.mark.parametrize(
    ("premise", "other_sentences", "sentence"),
    [
        # One rare word, ln 5, outweighs two that three sentences have, 2 ln 2.33, when lengths are 2 and 5.
        (
            "Aspirin works.",
            "The trial was a dud. The trial was a mess. The trial was a joke.",
            "The aspirin trial.",
        ),
        # With equal lengths, it does not.
        ("The trial.", "Aspirin works. The trial ran. The trial ended.", "The aspirin trial."),
        # But it outweighs one common word.
        ("Aspirin works.", "The trial. The end.", "The aspirin."),
        ("Pain fell.", "Pain and fever both fell in adults.", "Pain fell sharply."),
        ("Vaccination helps.", "Vaccum helps. Sleep helps.", "VACCINES are good."),
        ("Protein helps.", "Protect it.", "Proteins matter."),
    ],
)
def test_extract_claims_selects_premise_by_length_normalized_rare_word_overlap(premise, other_sentences, sentence):
    assert extract_claims(f"{other_sentences} {premise}", sentence) == [Claim(premise, sentence)]


@pytest.mark.parametrize(("word_count", "is_premise"), [(30, True), (32, False)])
def test_extract_claims_divides_overlap_by_fourth_root_of_length(word_count, is_premise):
    """The length is the word count plus 1, so a sentence of 31 words ties with a sentence of 1 word."""
    long_sentence = " ".join(["Pain fell", *(f"w{index}" for index in range(word_count - 2))]) + "."
    assert extract_claims(f"Fever. {long_sentence}", "Pain and fever fell.")[0].premise == (
        long_sentence if is_premise else "Fever."
    )


def test_claim_is_contradicted_above_probability_one_half():
    assert [CheckedClaim(Claim("a", "b"), probability).is_contradicted for probability in (0.5, 0.51)] == [False, True]


def test_detector_classifies_each_distinct_claim_once(exported_models, embedded):
    detector = ContradictionDetector(load_network(ModelSpec("toy", "0", "labels")))
    sources = ["Cats not sleep. Drugs help.", "Drugs help.", "", "Cats sleep."]
    predictions = ["Drugs not help. Cats not sleep. Drugs harm.", "Drugs not help.", "Drugs not help.", ""]
    for _ in range(2):
        checked_claims = detector.check_predictions(sources, predictions)
        actual = [[checked.is_contradicted for checked in claims] for claims in checked_claims]
        assert actual == [[True, False, False], [True], [False], []]
        assert checked_claims[0][0].claim == ("Drugs help.", "Drugs not help.")
        assert len(embedded) == 2
    assert embedded[1] == [0, 4, 5, 3, 1, 4, 7, 5, 3, 1]  # the premise comes first
