import pytest

import simpletext_bench
from simpletext_bench.baselines import nlpalma
from simpletext_bench.baselines.nlpalma import find_abbreviation_candidates, rank_terms
from simpletext_bench.baselines.term_grader import train_term_grader
from simpletext_bench.errors import InputError
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

MODEL, ENCODER = "google/flan-t5-small", "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE = "We trained a convolutional neural network (CNN) to steer the car."


def run_and_validate(task, sources, train=None, **options):
    collection = simpletext_bench.load_collection(task=task, sources=sources)
    run = simpletext_bench.baseline("nlpalma", collection, train, model=MODEL, **options)
    assert not simpletext_bench.validate(run, collection).warnings
    return run


def test_generate_definitions_retries_only_unusable_responses_with_sentence_in_every_prompt():
    responses_by_round, prompts_by_round = iter([["", "to guide", "car"], ["an image model", "?"], ["Car."]]), []

    def mock_language_model(prompts):
        prompts_by_round.append([prompt.text for prompt in prompts])
        return next(responses_by_round)

    terms = ["CNN", "steer", "car"]
    assert nlpalma.generate_definitions(mock_language_model, [(SENTENCE, term) for term in terms]) == [
        "an image model",
        "to guide",
        None,
    ]
    prompts = [text for texts in prompts_by_round for text in texts]
    assert len(set(prompts)) == 6 and all(SENTENCE in text for text in prompts)


def test_generate_simplifications_retries_if_response_copies_source():
    responses_by_round = iter([[SENTENCE], ['"We taught a program to drive."']])
    assert nlpalma.generate_simplifications(lambda _: next(responses_by_round), [SENTENCE]) == [
        "We taught a program to drive."
    ]


def test_rank_terms_sorts_by_grade_length_and_position():
    is_hard = {"convolutional": False, "car": True, "cnn": True, "steer": True}
    assert rank_terms(SENTENCE, is_hard) == ["steer", "cnn", "car", "convolutional"]


def test_abbreviation_candidates_are_found_by_capitals():
    assert find_abbreviation_candidates("A CNN reads mRNA and IL-6 on IoT devices in McAllen.") == [
        "CNN",
        "mRNA",
        "IL-6",
        "IoT",
    ]


@pytest.mark.full
def test_term_grader_generalizes_to_new_terms():
    hard_terms = ["thrombocytopenia", "glomerulonephritis", "pancreatitis", "hyperglycaemia", "cardiomyopathy"]
    easy_terms = ["house", "water", "child", "food", "hand"]
    grade_terms = train_term_grader(
        ENCODER, [(term, term in hard_terms) for term in hard_terms + easy_terms], epochs=30
    )
    assert grade_terms(["encephalopathy", "table"]) == [True, False]


@pytest.mark.parametrize(
    ("task", "field", "grades"), [("term-spotting", "difficulty", {1, 2}), ("complexity-spotting", "score_3", {2, 3})]
)
@pytest.mark.full
def test_nlpalma_term_spotting_predicts_graded_terms_from_every_sentence(task, field, grades):
    sources = read_json(DEMO_DATA / task / "dev/sources.json")[:2]
    run = run_and_validate(task, sources, DEMO_DATA / task / "train", grader=ENCODER)
    texts = {row["snt_id"]: row["source_snt"].lower() for row in sources}
    assert {row["snt_id"] for row in run} == texts.keys()
    assert all(row["term"] in texts[row["snt_id"]] and row[field] in grades for row in run)


@pytest.mark.full
def test_spotting_without_training_data_assigns_grade_1():
    run = run_and_validate(
        "term-spotting", [{"snt_id": "a", "source_snt": SENTENCE}, {"snt_id": "b", "source_snt": ""}]
    )
    assert {(row["snt_id"], row["difficulty"]) for row in run} == {("a", 1)}


@pytest.mark.parametrize("term_field", [{"term": "CNN"}, {}])
@pytest.mark.full
def test_long_form_is_extracted_from_sentence(term_field):
    (row,) = run_and_validate("abbreviations", [{"snt_id": "a", "source_snt": SENTENCE, **term_field}])
    assert (row["term"], row["definition"].lower()) == ("CNN", "convolutional neural network")


@pytest.mark.full
def test_run_is_valid_for_sources_without_abbreviations():
    assert run_and_validate("abbreviations", [{"snt_id": "a", "source_snt": "It rained."}])


@pytest.mark.full
def test_nlpalma_defines_requested_terms_and_selects_terms_for_sentences_without_any():
    source = {"snt_id": "a", "source_snt": SENTENCE}
    run = run_and_validate("definitions", [source | {"term": "steer"}, source, source | {"snt_id": "b"}])
    assert [row["term"] for row in run if row["snt_id"] == "a"] == ["steer"]
    assert run[-1]["snt_id"] == "b" and all(row["term"] in SENTENCE.lower() and row["definition"] for row in run)


@pytest.mark.parametrize(
    ("task", "field"), [("simplification", "prediction"), ("passage-simplification", "simplified_snt")]
)
@pytest.mark.full
def test_nlpalma_command_simplifies_sources(task, field, tmp_path):
    sources = read_json(DEMO_DATA / task / "dev/sources.json")[:3]
    data = ["--task", task, "--sources", write_json(tmp_path / "sources.json", sources)]
    run_cli("baseline", "nlpalma", *data, "--model", MODEL, "-o", tmp_path / "run.json")
    run_cli("validate", tmp_path / "run.json", *data)
    predictions = [row[field] for row in read_json(tmp_path / "run.json")]
    assert len(predictions) == 3 and all(predictions)
    assert predictions != [row.get("complex") or row["source_snt"] for row in sources]


@pytest.mark.full
def test_nlpalma_rejects_invalid_options(tmp_path):
    task_directory = DEMO_DATA / "term-spotting"
    for options, message in [({"batch_size": 0}, "batch_size"), ({"grader": str(tmp_path)}, "Could not load")]:
        with pytest.raises(InputError, match=message):
            simpletext_bench.baseline(
                "nlpalma", task_directory / "dev", task_directory / "train", model=MODEL, **options
            )
