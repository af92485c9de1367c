import pytest

from simpletext_bench.text.languages import Language
from simpletext_bench.text.sentences import count_sentences, split_sentences
from simpletext_bench.text.tokenization import Corpus


@pytest.mark.parametrize(
    "sentences",
    [
        [],
        ["No end"],
        ["It fell by 2.5 points.", "12 people left!", "Why?"],
        ["Drugs (e.g. Aspirin) vs. Placebo, i.e. None.", "Lee et al. (2020) agree."],
        ["See Fig. 2 from the U.S. Army.", "Most said no.", "Dr. Lee did not."],
        ["They took vitamin D.", "E. coli grew."],
        ['She said "stop."', "(They did.)", "Él no."],
        ["1. Wash the wound.", "2. Cover it."],
        ["Mittel wie z. B. Aspirin helfen.", "Ärzte wissen das."],
        ["Это помогло.", "Боль прошла."],
        ["약이 듣는다.", "통증이 줄었다."],
        ["هل يساعد؟", "نعم."],
        ["दवा काम करती है।", "दर्द कम हुआ।"],
        ["it helped .", "pain fell ."],
    ],
)
def test_split_sentences_recovers_joined_sentences(sentences):
    assert split_sentences(" ".join(sentences) + " \n") == sentences


def test_split_sentences_handles_unspaced_script():
    assert split_sentences("药有效。真的吗？！他说「是。」好") == ["药有效。", "真的吗？！", "他说「是。」", "好"]


def test_count_sentences_matches_punkt():
    counts = {"": 0, ".": 1, ")": 1, "CI 0.8 to 1.2": 1, "A vs. B.": 2, 'Say "no."': 1, '(Say "no.")': 2, "No!?": 2}
    assert count_sentences(Corpus(list(counts), Language()).cased_tokens, Language()).tolist() == list(counts.values())


@pytest.mark.parametrize(
    ("language", "text", "expected_count"),
    [
        ("zh", "有效吗？有效！少了2.5天。", 3),
        ("ja", "2.5日減った。「効いた。」", 2),
        ("fa", "اثر داشت؟ بله.", 2),
        ("hi", "दर्द घटा। नींद आई। ठीक", 3),
    ],
)
def test_count_sentences_recognizes_terminators_of_other_scripts(language, text, expected_count):
    assert count_sentences(Corpus([text], Language(language)).cased_tokens, Language(language)).tolist() == [
        expected_count
    ]
