"""SARI values recorded from EASSE at commit 6a4352e and from Hugging Face evaluate at commit a7dd338.

Both ran with sacrebleu 2.6.0.
"""

import pytest

from simpletext_bench import TextScorer

SOURCE = "The analgesic reduced the pain, but the trial (n = 1,200) was short."
REFERENCES = [
    "The drug reduced the pain. But the trial was short.",
    "The painkiller cut pain, but the trial was short.",
]
# (source, prediction, references)
CASES = [
    (SOURCE, "The drug reduced the pain, but the study was short.", REFERENCES),
    (SOURCE, SOURCE, REFERENCES),
    (SOURCE, REFERENCES[0], REFERENCES[:1]),
    (SOURCE, "the the the pain pain", REFERENCES),
    (SOURCE, "", REFERENCES),
    (SOURCE, "", [""]),
    ("Fever abated.", "Fever fell.", ["The fever fell.", "Fever went down.", "Fever fell."]),
]
ITEM_SCORES = {
    "easse": [59.02819941, 14.78456158, 91.66666667, 32.79324985, 26.76969299, 33.33333333, 44.16666667],
    "huggingface": [60.86872231, 47.8608137, 100.0, 29.46239483, 23.31679894, 100.0, 77.5],
}
TWO_REFERENCE_INDICES = [0, 1, 3, 4]  # EASSE requires the same number of references for every source
CORPUS_SCORES = {"easse": 40.39049787, "huggingface": 40.37718245}
SOURCES, PREDICTIONS, REFERENCE_LISTS = zip(*CASES, strict=True)


@pytest.mark.parametrize("variant", ITEM_SCORES)
def test_sari_variant_matches_recorded_values(variant):
    scorer = TextScorer(SOURCES, REFERENCE_LISTS, "sari", options={"sari.variant": variant})
    assert scorer.each(PREDICTIONS)["sari"] == pytest.approx(ITEM_SCORES[variant], abs=1e-6)
    corpus_scores = scorer.corpus([PREDICTIONS[index] for index in TWO_REFERENCE_INDICES], TWO_REFERENCE_INDICES)
    assert corpus_scores["sari"] == pytest.approx(CORPUS_SCORES[variant], abs=1e-6)
    assert f"|sari:{variant}-" in scorer.signature
