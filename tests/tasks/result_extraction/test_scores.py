"""Tests of the ranking scores, and of the provisional element scores."""

import random
import time
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from simpletext_bench import InputError, InvalidRunError, load_collection, score
from tests.helpers import build_rows, run_cli, write_json, write_zip
from tests.tasks.result_extraction.helpers import (
    FIELDS,
    PAPER_RESULTS,
    REFERENCES,
    TASK,
    build_layout,
    build_score_rows,
    create_collection,
)


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        *[("91.5", value, True) for value in ("91.50", 91.5, "91,5", " 91.5 ", "9.15E+01", "91.5%")],
        *[("20.4%", value, True) for value in ("0.204", "20.4", "20.40 %", "20,40%", r"20.4\%", ".204", 20.4 / 100)],
        *[("1,234", "1234", True), ("1,234", "1.234", True), ("1,234.5", "1234.5", True), ("0,946", "0.946", True)],
        *[("395M", "395 m", True), ("0.8 ± 0.1", "0.8±0.1", True), ("\N{MINUS SIGN}3", "-3.0", True), ("-", "", True)],
        *[("20.4", "0.204", False), ("20.4%", "0.204%", False), ("20.4%", "2040", False), ("0,946", "946", False)],
        *[("91.5", "91.51", False), ("3", "-3", False), ("395M", "395", False), ("0", "", False)],
        ("1e999", "2e999", False),
        ("\uff19\uff11.5", "91.5", True),
        ("10²", "102", False),
    ],
)
def test_scores_match_as_numbers_in_both_directions(left, right, is_match):
    for reference, prediction in permutations([left, right]):
        result = score(build_score_rows(prediction), create_collection(build_score_rows(reference)))
        assert result.scores["tuple_f1"] == result.scores["tuple_recall"] == is_match


def test_tuple_matching_is_maximum_in_every_row_order():
    for references in permutations(["20.4", "20.4%"]):
        collection = create_collection(build_score_rows(*references))
        for predictions in permutations(["20.4", "0.204"]):
            assert score(build_score_rows(*predictions), collection).scores["tuple_f1"] == 1


def test_tuple_f1_equals_scipy_matching_and_ignores_row_order():
    def is_match(left, right):
        numbers = [Fraction(row["score"].rstrip("%")) for row in (left, right)]
        signs = [row["score"].endswith("%") for row in (left, right)]
        scaled = [number / 100 if sign else number for number, sign in zip(numbers, signs, strict=True)]
        return left["metric"] == right["metric"] and (scaled[0] == scaled[1] or numbers[0] == numbers[1])

    generator, values = random.Random(0), ["7", "7.0%", "0.07", "0.07%", "700", "700%", "8"]
    for _ in range(60):
        references, run = (
            [
                row | {"metric": generator.choice(["F1", "F2"])}
                for row in build_score_rows(*generator.choices(values, k=generator.randint(1, 7)))
            ]
            for _ in range(2)
        )
        matches = np.array([[is_match(left, right) for right in run] for left in references])
        expected = 2 * matches[linear_sum_assignment(matches, maximize=True)].sum() / (len(references) + len(run))
        result = score(run, create_collection(references))
        assert result.scores["tuple_f1"] == pytest.approx(expected, abs=1e-6)
        assert score(run[::-1], create_collection(references[::-1])) == result


def test_scores_on_wrong_tuples_get_no_tuple_credit():
    run = [REFERENCES[0] | {"score": "20.4%"}, REFERENCES[1] | {"score": "91.5"}]
    result = score(run, create_collection())
    assert (result.scores["tuple_f1"], result.scores["exact_overall_f1"]) == (0, 0.75)
    assert result.published["exact_f1s_overall"] == 75


def test_names_match_across_ligatures_and_typographic_hyphens():
    collection = create_collection([REFERENCES[0] | {"task": "Fine-grained Classification"}])
    run = [REFERENCES[0] | {"task": "fine\N{NON-BREAKING HYPHEN}grained classi\N{LATIN SMALL LIGATURE FI}cation"}]
    assert score(run, collection).scores["tuple_f1"] == 1


def test_repeated_tuple_is_spurious():
    scores = score([*REFERENCES, *REFERENCES], create_collection()).scores
    assert (scores["tuple_precision"], scores["tuple_recall"]) == (0.5, 1)


def test_element_scores_distinguish_exact_and_partial_matches():
    run = build_rows(
        FIELDS,
        ("1234.5670", "seed  sorting ", "Barley Set", "Acc", "91.50"),
        ("1234.5670", "Weed Detector", "FieldBench", "-", "0.204 ± 0.01"),
    )
    scores = score(run, create_collection()).scores
    recalls = {
        mode: [scores[f"{mode}_{element}_recall"] for element in ("task", "dataset", "metric", "score", "overall")]
        for mode in ("exact", "partial")
    }
    assert recalls == {"exact": [0.5, 0.5, 0, 0.5, 0.375], "partial": [1, 1, 0, 1, 0.75]}


def test_optional_elements_have_columns_only_if_references_have_them():
    run = [row | {"model": "HuskNet", "proposed": "yes"} for row in REFERENCES[:2]]
    assert not [key for key in score(run, create_collection()).scores if "model" in key or "proposed" in key]
    references = [run[0], run[1] | {"model": "Baseline", "proposed": False}]
    scores = score(run, create_collection(references)).scores
    assert (scores["tuple_f1"], scores["exact_model_f1"], scores["exact_proposed_f1"]) == (1, 0.5, 0.5)


@pytest.mark.parametrize("elements", [("", "", "", ""), (None,) * 4, ("NA",) * 4, (), ("Unanswerable", "", "-", None)])
def test_row_without_elements_states_that_paper_has_no_results(elements):
    scores = score([*REFERENCES[:2], *build_rows(FIELDS, ("2345.6789", *elements))], create_collection()).scores
    assert (scores["tuple_f1"], scores["answerable_accuracy"], scores["coverage"]) == (1, 1, 1)


def test_element_written_as_na_is_missing(tmp_path):
    references = [REFERENCES[0] | {"dataset": ""}]
    (run := tmp_path / "run.csv").write_text(
        'paper_id,task,dataset,metric,score\n"1234.5670","Seed Sorting",NA,"Accuracy",91.5\n'
    )
    assert score(run, create_collection(references)).scores["tuple_f1"] == 1
    collection = create_collection()
    assert score(run, collection).published == score(references, collection).published


def test_unmentioned_paper_is_not_taken_for_one_without_results():
    scores = score(REFERENCES[:2], create_collection()).scores
    assert (scores["tuple_f1"], scores["answerable_accuracy"], scores["coverage"]) == (1, 0.5, 0.5)


def test_flood_of_tuples_scores_low_and_quickly():
    generator, collection = random.Random(0), create_collection()
    run = [
        row | {"dataset": "".join(generator.choices("abcdefgh ", k=30))} if index % 2 else row
        for index, row in enumerate(build_score_rows(*(f"{value / 50:g}" for value in range(1, 5001))))
    ]
    start_time = time.process_time()
    result = score(run, collection)
    assert time.process_time() - start_time < 3
    assert result.scores["tuple_recall"] == 0.5
    assert max(value for key, value in result.scores.items() if key.endswith("f1")) < 0.001
    with pytest.raises(InvalidRunError, match="at most 5,000 results"):
        score(run + run[:1], collection)


def test_run_over_total_limits_is_rejected(monkeypatch, tmp_path):
    collection = create_collection()
    long_rows = [row | {"task": "x" * 10_000} for row in REFERENCES[1:]] * 2_501
    with pytest.raises(InvalidRunError, match="at most 50,000,000 characters"):
        score(long_rows, collection)
    monkeypatch.setattr("simpletext_bench.tasks.result_extraction.rows.MAX_RESULT_ROWS", 3)
    assert score(REFERENCES, collection).scores["tuple_f1"] == 1
    # The second file would raise another error if it were parsed.
    layout = write_zip(tmp_path / "run.zip", build_layout(repr(PAPER_RESULTS * 2), "[" * 100))
    for run in (REFERENCES + REFERENCES[:1], layout):
        with pytest.raises(InvalidRunError, match="at most 3 rows"):
            score(run, collection)


def test_references_without_any_result_are_rejected():
    with pytest.raises(InputError, match="no paper has a result"):
        create_collection(REFERENCES[2:])


def test_report_lists_matched_missed_and_spurious_tuples(tmp_path):
    first, second, *_ = load_collection(task=TASK).references.to_run_rows()
    run = write_json(tmp_path / "run.json", [first, second | {"dataset": "<b>Other | set</b>"}])
    run_cli("score", run, "--task", TASK, "--report", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(title in html for title in ("Matched tuples (1)", "Missed tuples (6)", "Spurious tuples (1)"))
    assert "Passage Retrieval | SeedQuery | Recall@100 | 0.902" in html
    assert "<b>Other" not in html
