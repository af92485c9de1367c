import pytest

from simpletext_bench import InputError
from simpletext_bench.codabench.validation import validate_bundle


@pytest.fixture(autouse=True)
def select_one_subtask(organiser):
    organiser.update_settings(subtasks={"simplification": None})


def test_fact_sheet_converts_to_codabench_format(organiser):
    questions = {
        "method": {"title": "Method <b>", "required": True},
        "size": {"title": "Size", "choices": ["small", "large"], "on_leaderboard": True},
        "manual": {"title": "By hand", "type": "checkbox"},
    }
    organiser.update_settings(fact_sheet=questions)
    bundle_files = organiser.build()
    assert validate_bundle(bundle_files) == []
    assert {key: list(question.values())[1:] for key, question in bundle_files.manifest["fact_sheet"].items()} == {
        "run_id": ["text", "Run", "", "false", "true"],
        "method": ["text", "Method <b>", "", "true", "false"],
        "size": ["select", "Size", ["", "small", "large"], "false", "true"],
        "manual": ["checkbox", "By hand", [True, False], "false", "false"],
    }
    assert "| Method &#60;b&#62; | yes | no |" in bundle_files.get_page("submitting")
    organiser.update_settings(fact_sheet={"run_id": False})
    assert "fact_sheet" not in organiser.build().manifest


@pytest.mark.parametrize(
    ("questions", "expected"),
    [
        ({"a": {"title": "A", "type": "select"}}, "`choices` is required"),
        ({"a": {"title": "A", "choices": [True, False]}}, "in quotes"),
        ({"a": {"title": "A", "requried": True}}, "Did you mean required"),
        ({"a": "A"}, "settings such as `title:`"),
        ({"a b": {"title": "A"}}, "the key must consist of letters"),
    ],
)
def test_fact_sheet_with_invalid_question_is_rejected(organiser, questions, expected):
    organiser.update_settings(fact_sheet=questions)
    with pytest.raises(InputError, match=expected):
        organiser.plan()
