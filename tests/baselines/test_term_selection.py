import pytest

from simpletext_bench import InputError, baseline, load_collection, score, validate
from simpletext_bench.baselines.phrases import find_content_spans
from simpletext_bench.baselines.term_selection import select_terms
from tests.helpers import DEMO_DATA

BASELINE_NAMES = ["rare-idf", "yake", "textrank"]


def create_collection(*texts, task="term-spotting", references=None, language=None):
    sources = [{"snt_id": index, "source_snt": text, "doc_id": 1} for index, text in enumerate(texts)]
    return load_collection(task=task, sources=sources, references=references, language=language)


def list_terms(run):
    return [row["term"] for row in run]


def test_content_spans_end_at_stop_words_numbers_and_punctuation():
    spans = find_content_spans("The long-term visual acuity of 12 patients, Type-2 mice", "en")
    assert spans == [("long-term", "visual", "acuity"), ("patients",), ("type-2", "mice")]
    assert find_content_spans("La retina de los pacientes", "es") == [("retina",), ("pacientes",)]


def test_select_terms_skips_phrases_with_shared_words():
    ranking = [("a", "b", "c"), ("a", "b"), ("b",), ("c",), ("d",)]
    assert select_terms(ranking, max_terms=2, max_words=2) == ["a b", "c"]


def test_rarer_terms_rank_and_grade_higher_without_training_data():
    text = "The doctor was told about the thrombocytopenia."
    run = baseline("rare-idf", create_collection(text), terms=2)
    assert [(row["term"], row["difficulty"]) for row in run] == [("thrombocytopenia", 2), ("doctor", 0)]
    run = baseline("rare-idf", create_collection(text, task="complexity-spotting"), terms=2)
    assert [(row["score_3"], row["score_5"]) for row in run] == [(3, 5), (1, 1)]


@pytest.mark.parametrize("name", BASELINE_NAMES)
def test_term_central_to_document_ranks_first(name):
    target = create_collection(
        "It is in the zorbix and the quarlon.", "The quarlon is in a cell.", "A nerve has a quarlon."
    )
    assert list_terms(baseline(name, target, terms=1, words=1)) == ["quarlon"] * 3


def test_term_count_and_grades_are_learnt_from_training_data():
    # These grades contradict word rarity, so only the trained classifier can reproduce them.
    grades = {"doctor": 2, "garden": 2, "thrombocytopenia": 0, "hypoglycaemia": 0}
    references = [{"snt_id": row, "term": term, "difficulty": grades[term]} for row, term in enumerate(grades)]
    train = create_collection(*(f"The {term} is there." for term in grades), references=references)
    run = baseline("rare-idf", create_collection("A doctor is in a house.", "A house has hypoglycaemia."), train)
    assert [(row["term"], row["difficulty"]) for row in run] == [("doctor", 2), ("hypoglycaemia", 0)]


@pytest.mark.parametrize("name", BASELINE_NAMES)
@pytest.mark.parametrize("language", ["en", "pt-BR", "tlh"])
def test_spotting_handles_sentences_without_content_words(name, language):
    assert list_terms(baseline(name, create_collection("a", "", "...", language=language))) == ["a"]
    with pytest.raises(InputError, match="no word"):
        baseline(name, create_collection("...", language=language))


@pytest.mark.parametrize("name", BASELINE_NAMES)
def test_overlong_word_is_truncated_to_valid_term(name):
    target = create_collection("acgt" * 3000)
    assert validate(baseline(name, target), target).coverage == 1


@pytest.mark.parametrize("options", [{"terms": 6}, {"terms": -1}, {"words": 4}, {"words": "two"}])
def test_invalid_term_or_word_limit_is_rejected(options):
    with pytest.raises(InputError, match="an integer from 0 to"):
        baseline("rare-idf", create_collection("A retina."), **options)


@pytest.mark.parametrize("name", BASELINE_NAMES)
@pytest.mark.parametrize("task", ["term-spotting", "complexity-spotting"])
@pytest.mark.parametrize("has_training_data", [False, True])
def test_spotting_run_on_demo_data_covers_all_sentences_and_finds_terms(name, task, has_training_data):
    target = DEMO_DATA / task / "dev"
    scores = score(baseline(name, target, DEMO_DATA / task / "train" if has_training_data else None), target).scores
    assert scores["coverage"] == 1
    assert scores["f1"] > 0.1
