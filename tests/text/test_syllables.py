from simpletext_bench.text.syllables import count_syllables

# Words on both sides of each pattern's condition on its context. The counts are those of EASSE's rules.
SYLLABLE_COUNTS = {
    **{"cool": 2, "ool": 1, "coool": 2, "style": 1, "table": 2, "bl": 0, "mcdonald": 3},
    **{"emcee": 1, "coaxial": 4, "coax": 1, "hypercoagulable": 6, "llien": 1, "lllien": 1, "ebullient": 4},
    **{"equality": 5, "quality": 3, "ggualo": 2, "guatt": 1, "lately": 2, "ely": 2, "beautiful": 4},
    **{"yay": 1, "biopsied": 3, "association": 5, "e": 0, "é": 0, "the": 1},
}


def test_count_syllables_is_independent_of_neighboring_words():
    assert count_syllables(list(SYLLABLE_COUNTS)).tolist() == list(SYLLABLE_COUNTS.values())
    assert {word: count_syllables([word])[0] for word in SYLLABLE_COUNTS} == SYLLABLE_COUNTS
