"""Tests of term matching across spellings and letter case, and of ids that a spreadsheet changed."""

import json
from pathlib import Path

import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score, validate
from tests.helpers import run_cli

CASES = Path(__file__).parents[1] / "cases"
SENTENCES = ["Analgesia was weak.", "Mortality rose sharply.", "Nausea was rare."]
TERMS = ["analgesia", "mortality", "nausea"]
TASKS = [
    "term-spotting",
    "complexity-spotting",
    "definitions",
    "abbreviations",
    "passage-simplification",
    "simplification",
]


def score_case(case, run, task, exit_code=0):
    files = ["--sources", CASES / case / "src.json", "--references", CASES / case / "ref.json"]
    return run_cli("score", CASES / case / run, "--task", task, *files, "--json", exit_code=exit_code)


def build_sources(task, ids, sentences=SENTENCES):
    id_field, text_field = ("pair_id", "complex") if task == "simplification" else ("snt_id", "source_snt")
    return [{id_field: item_id, text_field: text} for item_id, text in zip(ids, sentences, strict=False)]


def build_correct_row(task, item_id, sentence_index):
    """Return a row with the correct values for sentence `sentence_index`, valid in a run and in the references."""
    if task == "simplification":
        return {"pair_id": item_id, "prediction": SENTENCES[sentence_index], "simple_auto": SENTENCES[sentence_index]}
    grades = {"difficulty": 1, "score_3": 1, "score_5": 1}
    return {
        "snt_id": item_id,
        "term": TERMS[sentence_index],
        "definition": "a word",
        "simplified_snt": SENTENCES[sentence_index],
    } | grades


def test_typographic_punctuation_in_run_matches_ascii():
    assert json.loads(score_case("curly", "run.json", "term-spotting").stdout)["scores"]["f1"] == 1


@pytest.mark.parametrize(
    ("plain", "typographic"),
    [('"dry" eye', "“dry” eye"), ("dose-response", "dose\u2013response"), ("placebo", "pla\u00adcebo")],
)
def test_typographic_punctuation_in_references_matches_ascii(plain, typographic):
    references = [{"snt_id": "1", "term": typographic}]
    collection = load_collection(task="term-spotting", sources=build_sources("", "1", [plain]), references=references)
    assert score([{"snt_id": "1", "term": plain, "difficulty": 1}], collection).scores["f1"] == 1


def test_references_that_differ_only_in_apostrophe_use_higher_difficulty():
    grades = {"Crohn's": 1, "Crohn\u2019s": 2}
    references = [{"snt_id": "1", "term": term, "difficulty": grade} for term, grade in grades.items()]
    collection = load_collection(task="term-spotting", sources=build_sources("", "1"), references=references)
    assert score([{"snt_id": "1", "term": "Crohn's", "difficulty": 2}], collection).scores["graded_f1"] == 1


def test_difficulty_accuracy_is_omitted_for_ungraded_references():
    assert "difficulty_accuracy" not in json.loads(score_case("curly", "run.json", "term-spotting").stdout)["scores"]


def test_abbreviation_does_not_match_lowercase_word():
    assert json.loads(score_case("glossary-case", "run.json", "abbreviations").stdout)["scores"]["exact"] == 1


def test_definitions_glossary_is_case_sensitive_only_for_abbreviations():
    sentences = ["Analgesia helps.", "The WHO agrees.", "Those who left.", "A CT Scan."]
    glossary = [{"term": term, "definition": "a word"} for term in ["analgesia", "WHO", "CT scan"]]
    collection = load_collection(task="definitions", sources=build_sources("", "1234", sentences), references=glossary)
    assert collection.judged_ids == ["1", "2", "4"]


@pytest.mark.parametrize("is_term_requested", [False, True])
def test_abbreviations_differing_in_case_have_separate_references(is_term_requested):
    glossary = [{"term": "MS", "definition": "multiple sclerosis"}, {"term": "ms", "definition": "millisecond"}]
    sources = build_sources("", "12", ["She has MS.", "It took 5 ms."])
    if is_term_requested:
        sources = [source | {"term": entry["term"]} for source, entry in zip(sources, glossary, strict=True)]
    collection = load_collection(task="abbreviations", sources=sources, references=glossary)
    run = [{"snt_id": item_id, "term": "ms", "definition": "multiple sclerosis"} for item_id in "12"]
    assert score(run, collection).scores["exact"] == 0.5


def test_perfect_run_scores_one_if_sentence_has_abbreviations_differing_only_in_case():
    glossary = [{"term": "MS", "definition": "multiple sclerosis"}, {"term": "ms", "definition": "millisecond"}]
    rows = [{"snt_id": "1", "source_snt": "In MS it took 5 ms."} | entry for entry in glossary]
    assert score(rows, load_collection(task="abbreviations", sources=rows, references=glossary)).scores["exact"] == 1


def test_run_whose_id_lost_trailing_zero_is_rejected_if_term_belongs_to_original_id():
    assert (
        '"12.1" instead of "12.10" in line 3' in score_case("excel-ids", "run.csv", "term-spotting", exit_code=1).stderr
    )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("other_id", "original_id", "saved_id"),
    [
        ("12.1", "12.10", "12.1"),
        ("a", "12.10", "12,1"),
        ("7", "007", "7"),
        ("a", "007", "7"),
        ("a", "1E5", "100000"),
        ("a", "1E5", "1.00E+05"),
        ("a", "123456789012345678", "1.23457E+17"),
        ("a", "123456789012345678", "123456789012345000"),
        ("a", "1-2", "02-Jan"),
    ],
)
def test_id_reformatted_by_spreadsheet_is_rejected_in_runs_and_references(task, other_id, original_id, saved_id):
    sources, rows = (
        build_sources(task, [other_id, original_id, "c"]),
        [build_correct_row(task, saved_id, 1), build_correct_row(task, "c", 2)],
    )
    with pytest.raises(InvalidRunError, match=f'instead of "{original_id}" in row 1.*spreadsheet'):
        validate(rows, load_collection(task=task, sources=sources))
    with pytest.raises(InputError, match=f'instead of "{original_id}" in row 1.*spreadsheet'):
        load_collection(task=task, sources=sources, references=rows)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("ids", "row_specs"),
    [
        (["12.1", "12.10"], [("12.1", 0)]),
        (["12.1", "12.10"], [("12.1", 1), ("12.10", 0)]),
        (["007", "008"], [("008", 1), ("7", 0)]),
        (["100000000000", "100000000001"], [("100000000000", 1)]),
    ],
)
def test_run_with_intact_ids_is_accepted_even_if_partial_or_wrong(task, ids, row_specs):
    collection = load_collection(task=task, sources=build_sources(task, ids))
    assert validate([build_correct_row(task, *row_spec) for row_spec in row_specs], collection).coverage >= 0.5


def test_duplicate_numeric_source_ids_are_rejected_with_spreadsheet_hint():
    with pytest.raises(InputError, match="spreadsheet merges"):
        load_collection(task="term-spotting", sources=build_sources("", ["12.1", "12.1"]))
