"""Ratings in the formats of annotation tools. All ratings here are invented."""

import json

import pytest

from simpletext_bench.api.agreement import ExternalRatingsConfig, evaluate_agreement
from simpletext_bench.errors import InputError
from tests.annotation.sheets import save_as_csv
from tests.helpers import PROJECT_ROOT, run_cli, write_json

CASES = PROJECT_ROOT / "tests/cases"
GRADES = [(5, 4), (4, 4), (2, 1), (1, 1), (3, 3), (5, 5), (2, 3), (4, 5)]
LEVELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
EXPECTED_ALPHA = pytest.approx(0.872, abs=5e-4)


def run_agreement(path, *options):
    """Return alpha by aspect, and standard error."""
    result = run_cli("agreement", "--ratings", path, *options, "--json")
    return json.loads(result.stdout)["alpha"], result.stderr


def create_rows(format_grade=int):
    return [
        {"id": item, "annotator": judge, "meaning": format_grade(grade)}
        for item, grades in enumerate(GRADES, start=1)
        for judge, grade in zip(["ana", "ben"], grades, strict=True)
    ]


@pytest.mark.parametrize(
    ("file_name", "options", "aspect", "notice"),
    [
        ("label-studio-rating-cells/export.csv", [], "meaning", '"lead_time"'),
        ("label-studio-rating-cells/export.csv", ["--aspects", "meaning"], "meaning", ""),
        ("mturk-batch-columns/batch.csv", [], "answer.meaning", "excluded 8 rows"),
        ("mturk-batch-columns/batch.csv", ["--column", "item=Input.id"], "answer.meaning", "excluded 8 rows"),
        ("mturk-batch-columns/batch.csv", ["--column", "judge=WorkerId"], "answer.meaning", "excluded 8 rows"),
        ("one-column-per-judge/ratings.csv", ["--judge-columns", "rating_1,rating_2"], "rating", ""),
        ("nested-ratings-json/ratings.json", [], "meaning", ""),
    ],
)
def test_agreement_gives_expected_alpha_for_annotation_tool_export(file_name, options, aspect, notice):
    alphas, stderr = run_agreement(CASES / file_name, *options)
    assert alphas == {aspect: EXPECTED_ALPHA}
    assert notice in stderr


@pytest.mark.parametrize(
    "template",
    [
        *['[{{"rating": {0}}}]', "[{{'number': {0}.0}}]", '{{"choices": ["{0} - {1}"]}}', "[{0}]", "['{0}']"],
        *["{0} - {1}", "{0}: {1}", "{0}. {1}", "{0} ({1})", "({0}) {1}", "{1} ({0})", "{1} = {0}", "{0} stars"],
        *["{0}/5", "{0} out of 5", "{0}0%", "{2}"],
    ],
)
def test_agreement_parses_numeric_grade_from_json_or_labelled_cell(tmp_path, template):
    rows = create_rows(lambda grade: template.format(grade, LEVELS[grade - 1], ("★" * grade).ljust(5, "☆")))
    assert run_agreement(save_as_csv(tmp_path / "ratings.csv", rows)) == ({"meaning": EXPECTED_ALPHA}, "")


@pytest.mark.parametrize(
    "nest_ratings",
    [
        lambda first, second: {"ratings": {"meaning": {"rater1": first, "rater2": second}}},
        lambda first, second: {"meaning": {"annotator_a": first, "annotator_b": second}},
        lambda *grades: {
            "project": 3,
            "total_annotations": 2,
            "annotations": [
                {
                    "completed_by": judge,
                    "lead_time": grade,
                    "result": [{"from_name": "meaning", "value": {"rating": grade}}],
                }
                for judge, grade in enumerate(grades)
            ],
        },
        lambda *grades: {
            "annotations": [
                {"id": 100 + judge, "annotator": judge, "meaning": [{"rating": grade}], "was_cancelled": judge == 2}
                for judge, grade in enumerate([*grades, 5])
            ]
        },
    ],
)
def test_ratings_nested_by_judge_are_flattened(tmp_path, nest_ratings):
    rows = [{"id": item, **nest_ratings(*grades)} for item, grades in enumerate(GRADES)]
    assert run_agreement(write_json(tmp_path / "ratings.json", rows))[0] == {"meaning": EXPECTED_ALPHA}


def test_agreement_rejects_ambiguously_nested_json_ratings_and_names_fix(tmp_path):
    rows = [{"id": item, "meaning": {"ana": first, "ben": second}} for item, (first, second) in enumerate(GRADES)]
    path = write_json(tmp_path / "by_name.json", rows)
    assert "meaning.ana, meaning.ben" in run_cli("agreement", "--ratings", path, exit_code=2).stderr
    assert run_agreement(path, "--judge-columns", "meaning.ana,meaning.ben")[0] == {"rating": EXPECTED_ALPHA}
    path = write_json(tmp_path / "lists.json", [{"id": item, "meaning": grades} for item, grades in enumerate(GRADES)])
    assert "row 1: `meaning` must be one rating" in run_cli("agreement", "--ratings", path, exit_code=2).stderr


@pytest.mark.parametrize("is_serialized", [False, True])
def test_agreement_reads_one_hot_radio_button_columns_as_one_rating(tmp_path, is_serialized):
    rows = []
    for row in create_rows():
        buttons = {str(grade): grade == row["meaning"] for grade in range(1, 6)}
        if is_serialized:
            response = {"Answer.taskAnswers": json.dumps([{"meaning": buttons}])}
        else:
            response = {f"Answer.meaning.{grade}": str(state).lower() for grade, state in buttons.items()}
        rows.append({"WorkerId": row["annotator"], "Input.id": row["id"], "MaxAssignments": 2, **response})
    assert list(run_agreement(save_as_csv(tmp_path / "batch.csv", rows))[0].values()) == [EXPECTED_ALPHA]


def test_agreement_requires_levels_option_or_nominal_scale_for_text_grades(tmp_path):
    rows = [row | {"fluency": 1 + row["id"] % 2} for row in create_rows(lambda grade: LEVELS[grade - 1])]
    path = save_as_csv(tmp_path / "ratings.csv", rows)
    for options in ([], ["--aspects", "meaning"], ["--scale", "ordinal"], ["--levels", ",".join(LEVELS[1:])]):
        assert "--levels" in run_cli("agreement", "--ratings", path, *options, exit_code=2).stderr
    assert run_agreement(path, "--levels", ",".join(LEVELS).lower())[0] == {"meaning": EXPECTED_ALPHA, "fluency": 1}
    assert run_agreement(path, "--scale", "nominal")[0]["meaning"] == pytest.approx(0.406, abs=5e-4)
    assert run_agreement(path, "--aspects", "fluency")[0] == {"fluency": 1}


@pytest.mark.parametrize("scale", ["ordinal", "interval"])
def test_evaluate_agreement_applies_ordered_scale_but_rejects_it_for_categories(tmp_path, scale):
    rows = [row | {"usable": row["meaning"] > 4, "error": "ABCDE"[row["meaning"] - 1]} for row in create_rows()]
    path = write_json(tmp_path / "ratings.json", rows)
    agreements = evaluate_agreement(external=ExternalRatingsConfig(path), scale=scale)
    assert {agreement.name: agreement.scale for agreement in agreements} == {"meaning": scale, "usable": scale}
    categories = ExternalRatingsConfig(path, aspects=["error"])
    assert evaluate_agreement(external=categories)[0].scale == "nominal"
    with pytest.raises(InputError, match="order is unknown"):
        evaluate_agreement(external=categories, scale=scale)


@pytest.mark.parametrize("cell", ["3 or 4", "4 - Neutral", "4/10"])
def test_grade_outside_labelled_scale_is_rejected(tmp_path, cell):
    rows = create_rows(lambda grade: f"{grade} - {LEVELS[grade - 1]}")
    path = save_as_csv(tmp_path / "ratings.csv", [*rows, {"id": 9, "annotator": "ana", "meaning": cell}])
    assert "line " in run_cli("agreement", "--ratings", path, exit_code=2).stderr


@pytest.mark.parametrize(
    "marker", [{"status": "discarded"}, {"ASSIGNMENT:status": "REJECTED"}, {"_tainted": True}, {"answer": "ignore"}]
)
def test_agreement_excludes_row_that_annotation_tool_marks_as_rejected(tmp_path, marker):
    rows = [*create_rows(), {"id": 4, "annotator": "cy", "meaning": 5} | marker]
    alphas, stderr = run_agreement(write_json(tmp_path / "ratings.json", rows))
    assert alphas == {"meaning": EXPECTED_ALPHA}
    assert "excluded 1 row" in stderr


def test_agreement_where_option_can_select_rows_with_rejected_status():
    path, options = CASES / "mturk-batch-columns/batch.csv", ["--where", "AssignmentStatus=Rejected"]
    stderr = run_cli("agreement", "--ratings", path, *options, exit_code=2).stderr
    assert "No prediction has two judges" in stderr
    assert "excluded" not in stderr


def test_library_logs_notices_and_prints_nothing(caplog, capsys):
    (agreement,) = evaluate_agreement(external=ExternalRatingsConfig(CASES / "mturk-batch-columns/batch.csv"))
    assert (agreement.alpha, agreement.judges) == (EXPECTED_ALPHA, 2)
    assert "excluded 8 rows" in caplog.text
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("cell", ["9 - N/A", "0 - Cannot judge", "Not applicable (99)", "(-1) Can't rate"])
def test_agreement_treats_numbered_not_applicable_label_as_missing_rating(tmp_path, cell):
    rows = [*create_rows(lambda grade: f"{grade} - {LEVELS[grade - 1]}"), {"id": 1, "annotator": "cy", "meaning": cell}]
    alphas, _ = run_agreement(write_json(tmp_path / "ratings.json", rows))
    assert alphas == {"meaning": EXPECTED_ALPHA}


def test_label_studio_user_object_identifies_judge(tmp_path):
    tasks = [
        {
            "id": item,
            "annotations": [
                {
                    "completed_by": {"id": judge, "email": f"{judge}@example.org", "first_name": ""},
                    "result": [{"from_name": "meaning", "value": {"rating": grade}}],
                }
                for judge, grade in enumerate(grades, start=1)
            ],
        }
        for item, grades in enumerate(GRADES, start=1)
    ]
    alphas, stderr = run_agreement(write_json(tmp_path / "export.json", tasks))
    assert alphas == {"meaning": EXPECTED_ALPHA}
    assert "completed_by" not in stderr


def test_full_width_digits_are_grades(tmp_path):
    rows = create_rows(lambda grade: chr(ord("\N{FULLWIDTH DIGIT ZERO}") + grade))
    assert run_agreement(write_json(tmp_path / "ratings.json", rows))[0] == {"meaning": EXPECTED_ALPHA}
