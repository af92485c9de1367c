"""Tests of the document simplification task."""

import math
import random

import pytest

from simpletext_bench import InputError, InvalidRunError, Scorer, load_collection, score, score_lines, validate
from simpletext_bench.reports.catalog import TaskDescription
from tests.helpers import DEMO_DATA

TEXTS = {
    "A": ["Trials enrolled 40 adults.", "Analgesia was superior (RR 1.2).", "Certainty was low."],
    "B": ["Mortality was unchanged.", "Adverse events were infrequent.", "Follow-up was brief."],
    "C": ["Nobody judged this one.", "It has no reference.", "It still counts as a source."],
}
# The sentence ids 9, 10 and 11 sort differently as strings and as integers.
SOURCES = [
    {"pair_id": pair_id, "para_id": index // 2, "sent_id": 9 + index, "complex": text}
    for pair_id, texts in TEXTS.items()
    for index, text in enumerate(texts)
]
REFERENCES = {
    "A": {"simple_auto": "Trials had 40 adults. Pain relief was better.", "simple_original": "We looked at pain."},
    "B": {"simple_auto": ["Deaths were unchanged. Side effects were rare.", "Follow-up was short."]},
}


def build_collection(sources=SOURCES, references=REFERENCES, **options):
    return load_collection(task="simplification", sources=sources, references=references, **options)


def simplify_text(text):
    return text.replace(" (RR 1.2)", "").replace("Mortality was", "Deaths were").replace("enrolled", "had")


def build_sentence_run(changes=None, omitted_indices=()):
    rows = [row | {"prediction": simplify_text(row["complex"]), "run_id": "team_task11_x"} for row in SOURCES]
    rows = [row | {"prediction": (changes or {}).get(index, row["prediction"])} for index, row in enumerate(rows)]
    return [row for index, row in enumerate(rows) if index not in omitted_indices]


def build_document_run():
    return [
        {"pair_id": pair_id, "prediction": simplify_text(" \n ".join(texts)), "run_id": "team_task11_x"}
        for pair_id, texts in TEXTS.items()
    ]


def compute_scores_without_coverage(run):
    return {key: value for key, value in score(run, build_collection()).scores.items() if key != "coverage"}


def get_rejection_message(run):
    with pytest.raises(InvalidRunError) as error_info:
        validate(run, build_collection())
    return str(error_info.value)


def test_sentence_paragraph_and_document_runs_score_equally():
    paragraphs = [
        {"pair_id": pair_id, "para_id": index, "prediction": simplify_text(" ".join(part)), "run_id": "team_task11_x"}
        for pair_id, texts in TEXTS.items()
        for index, part in enumerate([texts[:2], texts[2:]])
    ]
    result = score(build_sentence_run(), build_collection())
    assert score(paragraphs, build_collection()) == result == score(build_document_run(), build_collection())
    assert result.warnings == []
    assert list(result.scores) == [
        score_spec.key for score_spec in get_default_score_specs() if score_spec.key != "reading_ease"
    ]
    assert (result.published["count"], result.published["original_count"], result.scores["coverage"]) == (2, 1, 1)


def get_default_score_specs():
    return TaskDescription.with_default_metrics(build_collection().task).score_specs


def test_scores_ignore_row_order_and_duplicates():
    run, sources = build_sentence_run() * 2, SOURCES * 2
    random.Random(0).shuffle(run)
    random.Random(1).shuffle(sources)
    assert score(run, build_collection(sources, dict(reversed(REFERENCES.items())))) == score(
        build_sentence_run(), build_collection()
    )


def test_duplicate_row_may_differ_in_whitespace():
    run = build_sentence_run()
    assert score([*run, run[0] | {"prediction": f" {run[0]['prediction']}\xa0"}], build_collection()) == score(
        run, build_collection()
    )


def test_sentence_run_is_joined_for_document_sources():
    documents = [{"pair_id": pair_id, "complex": " ".join(texts)} for pair_id, texts in TEXTS.items()]
    result = score(build_sentence_run(), build_collection(documents))
    assert result.scores == score(build_sentence_run(), build_collection()).scores
    assert "do not divide 3 documents into sentences" in result.warnings[0]


def test_source_text_in_run_is_ignored():
    assert compute_scores_without_coverage(
        [row | {"complex": "forged", "extra": [{}]} for row in build_sentence_run()]
    ) == compute_scores_without_coverage(build_sentence_run())


@pytest.mark.parametrize("empty_value", ["", None, "  "])
def test_empty_prediction_deletes_sentence(empty_value):
    documents = build_document_run()
    documents[0]["prediction"] = "Trials had 40 adults. Certainty was low."
    assert score(build_sentence_run({1: empty_value}), build_collection()) == score(documents, build_collection())


def test_missing_sentence_is_unchanged_in_scores_and_omitted_in_published_view():
    result = score(build_sentence_run(omitted_indices=[1]), build_collection())
    assert compute_scores_without_coverage(build_sentence_run(omitted_indices=[1])) == compute_scores_without_coverage(
        build_sentence_run({1: TEXTS["A"][1]})
    )
    assert result.published == score(build_sentence_run({1: ""}), build_collection()).published
    assert result.scores["coverage"] == pytest.approx(8 / 9)
    assert result.warnings == ['Scored 1 missing sentence as unchanged: "A"/10.']


def test_missing_and_blank_documents_are_scored_as_unchanged():
    missing, blank = build_sentence_run(omitted_indices=[0, 1, 2]), build_sentence_run({0: "", 1: " . _", 2: None})
    assert (
        compute_scores_without_coverage(missing)
        == compute_scores_without_coverage(blank)
        == compute_scores_without_coverage(build_sentence_run(dict(enumerate(TEXTS["A"]))))
    )
    missing, blank = score(missing, build_collection()), score(blank, build_collection())
    assert missing.scores["coverage"] == blank.scores["coverage"] == pytest.approx(2 / 3)
    assert (missing.published["count"], blank.published["count"]) == (1, 2)
    assert blank.published["compression"] < 0.6 < blank.scores["compression"]
    assert blank.warnings == ['Scored 1 blank document as unchanged: "A".']


def test_run_that_predicts_only_documents_without_references_gets_finite_scores():
    result = score(build_document_run()[2:], build_collection())
    assert (result.scores["copies"], result.published["count"]) == (1, 0)
    assert all(map(math.isfinite, [*result.scores.values(), *result.published.values()]))


def test_reference_with_line_break_scores_bleu_100():
    text = "Follow-up was short-\nterm and few people took part in it."
    result = score([{"pair_id": "A", "prediction": text}], build_collection(references={"A": {"simple_auto": text}}))
    assert result.scores["bleu"] == 100


@pytest.mark.parametrize(
    ("run", "warning"),
    [
        (
            [*build_sentence_run(), SOURCES[0] | {"pair_id": "Z", "prediction": "x"}],
            '1 row with ids outside the sources: "Z"/9 in row 10',
        ),
        ([*build_sentence_run(), SOURCES[0] | {"sent_id": 99, "prediction": "x"}], '"A"/99 in row 10'),
        ([row | {"run_id": "mine"} for row in build_sentence_run()], "not of the form team_task_method"),
        ([row | {"run_id": None} for row in build_sentence_run()], "no `run_id`"),
        ([row | {"run_id": f"a_b_{row['pair_id']}"} for row in build_sentence_run()], "several run ids"),
    ],
)
def test_unknown_ids_and_run_id_problems_only_warn(run, warning):
    result = score(run, build_collection().with_config(subtask="task11"))
    assert result.scores == score(build_sentence_run(), build_collection()).scores
    assert len(result.warnings) == 1
    assert warning in result.warnings[0]


def test_truncated_document_gets_warning():
    assert (
        'under a tenth of the source\'s length: "A"'
        in validate(build_sentence_run({0: "Pain", 1: "", 2: ""}), build_collection()).warnings[0]
    )


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ([], "got no rows"),
        (SOURCES, "the rows must have `prediction`"),
        ([*build_sentence_run()[1:], SOURCES[0]], "row 9: `prediction` must be a string or null, got no value"),
        (build_sentence_run({2: 42}), "row 3: `prediction` must be a string or null, got 42"),
        (build_sentence_run({2: math.nan}), "row 3: `prediction` must be a string or null, got NaN"),
        (build_sentence_run({2: ["a", "b"]}), "row 3: `prediction` must be a string or null, got ['a', 'b']"),
        (build_sentence_run({2: "x" * 1_000_001}), "at most 1,000,000 characters"),
        (build_sentence_run(dict.fromkeys(range(9), " ?")), "`prediction` is blank in every row"),
        (
            [row | {"sent_id": "x"} for row in build_sentence_run()],
            'row 1: `sent_id` must be an integer, got "x". Also "x" in row 2, "x" in row 3 and 6 more',
        ),
        ([row | {"sent_id": True} for row in build_sentence_run()], "row 1: `sent_id` must be an integer, got true"),
        ([row | {"sent_id": -1} for row in build_sentence_run()], "at least 0"),
        ([row | {"pair_id": "Z" + row["pair_id"]} for row in build_sentence_run()], "no id matches the sources"),
        (
            [*build_sentence_run(), SOURCES[0] | {"prediction": "other"}],
            'row 10: `prediction` must be the same in all rows with one id, got a second value for "A"/9 (after row 1)',
        ),
        (
            [*build_sentence_run(), build_document_run()[0]],
            "row 10: `sent_id` must be an integer in every row or in none (a run has one level), got no value",
        ),
        (
            ["just", 2],
            'row 1: expected rows with the fields pair_id and prediction, got "just". Also 2 in row 2',
        ),
    ],
)
def test_invalid_run_is_rejected_with_cause(run, message):
    assert message in get_rejection_message(run)


def test_errors_in_several_fields_are_reported_together():
    run = build_sentence_run({0: 1, 1: 2})
    run[3]["sent_id"], run[4]["pair_id"] = 1.5, None
    assert [line.split(" must ")[0] for line in get_rejection_message(run).splitlines()] == [
        "run, row 5: `pair_id`",
        "run, row 4: `sent_id`",
        "run, row 1: `prediction`",
    ]


def test_score_omits_keys_that_need_missing_references_or_known_language():
    scores = score(build_sentence_run(), build_collection(references={"B": REFERENCES["B"]}, language="xx")).scores
    assert {score_spec.key for score_spec in get_default_score_specs()} - scores.keys() == {
        "original_sari",
        "original_bleu",
        "lexical_complexity",
        "fkgl",
        "reading_ease",
    }


def test_signature_changes_with_references():
    edited = REFERENCES | {"A": REFERENCES["A"] | {"simple_original": "We looked at pain!"}}
    assert Scorer(build_collection(references=edited)).signature != Scorer(build_collection()).signature


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"references": {"Z": {"simple_auto": "x"}}}, 'row 1: expected an id of the sources, got "Z"'),
        ({"references": {"A": {"simple": "x"}}}, "no row has a reference in `simple_auto` or `simple_original`"),
        ({"references": {"A": {"simple_auto": ["x", 1]}}}, "row 1: `simple_auto` must be a string, got 1"),
        (
            {"sources": [*SOURCES, SOURCES[0] | {"complex": "other"}]},
            "`complex` must be the same in all rows with one id, got a second value",
        ),
        ({"sources": [*SOURCES, {"pair_id": "A", "complex": "whole"}]}, "in all rows of a document or in none"),
    ],
)
def test_invalid_collection_raises_input_error(tables, message):
    with pytest.raises(InputError) as error_info:
        build_collection(**tables)
    assert message in str(error_info.value)


def test_sentence_level_analysis_uses_aligned_references():
    demo = load_collection(DEMO_DATA / "simplification/dev")
    references = [text or "" for text in demo.records["alignment"]["simple"]]
    run = [row | {"prediction": row["complex"][:60]} for row in demo.sources]
    line_result = score_lines([row["prediction"] for row in run], [row["complex"] for row in run], [references])
    assert Scorer(demo).compute_analyses(validate(run, demo)) == {"Sentence level": line_result.published}
    assert Scorer(demo).compute_analyses(validate([{"pair_id": run[0]["pair_id"], "prediction": "Text."}], demo)) == {}
