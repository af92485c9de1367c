import pytest

import simpletext_bench
from simpletext_bench.errors import InputError
from tests.helpers import DEMO_DATA, run_cli

pytestmark = pytest.mark.full

SENTENCE = "In the end, most of them were given insulin for their diabetes last week."


def predict_terms(sentences, **options):
    sources = [{"snt_id": index, "source_snt": text} for index, text in enumerate(sentences)]
    collection = simpletext_bench.load_collection(task="term-spotting", sources=sources)
    run = simpletext_bench.baseline("keybert", collection, **options)
    assert not simpletext_bench.validate(run, collection).warnings
    return [[row["term"] for row in run if row["snt_id"] == str(index)] for index in range(len(sentences))]


@pytest.mark.parametrize("batch_size", [1, 2, 8])
def test_keybert_ranks_content_words_first_with_any_batch_size(batch_size):
    sentence_terms, *terms_without_content = predict_terms(
        [SENTENCE, "It is there.", "...", ""], terms=2, words=1, batch_size=batch_size
    )
    assert set(sentence_terms) == {"insulin", "diabetes"}
    assert terms_without_content == [["there"], [], []]


def test_keybert_phrases_occur_in_sentence():
    sentence = "Insulin, metformin and diet lower blood glucose in diabetes."
    (sentence_terms,) = predict_terms([sentence], terms=5, words=3)
    assert all(term in sentence.lower() for term in sentence_terms) and any(" " in term for term in sentence_terms)


@pytest.mark.parametrize("task", ["term-spotting", "complexity-spotting"])
def test_keybert_command_trains_and_finds_gold_terms(task, tmp_path):
    run = tmp_path / "run.json"
    run_cli("baseline", "keybert", "--data", DEMO_DATA / task / "dev", "--train", DEMO_DATA / task / "train", "-o", run)
    scores = simpletext_bench.score(run, DEMO_DATA / task / "dev").scores
    assert scores["coverage"] == 1 and scores["f1"] > 0.3 and scores["graded_f1"] > 0


def test_keybert_rejects_invalid_options(tmp_path):
    for options, message in [({"batch_size": 0}, "batch_size"), ({"model": str(tmp_path)}, "Could not load")]:
        with pytest.raises(InputError, match=message):
            predict_terms([SENTENCE], **options)
