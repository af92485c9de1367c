import pytest

from simpletext_bench import InputError
from simpletext_bench.errors import ValidationIssue, format_for_command_line, format_issues


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `min_answered=`.", "Pass --min-answered."),
        ("Pass `force=True` or `lowercase=False`.", "Pass --force or --no-lowercase."),
        ('Pass `language="es"` or `max_runs=3`.', "Pass --language es or --max-runs 3."),
        ('Pass `columns={"FIELD": "HEADER"}`.', "Pass --column FIELD=HEADER."),
        ('Pass `options={"sari.variant": "easse"}`.', "Pass --option sari.variant=easse."),
        ("The field `language` is missing.", "The field `language` is missing."),
        (
            '`text` must be a number, got "`force=True` \\" `a=`".',
            '`text` must be a number, got "`force=True` \\" `a=`".',
        ),
    ],
)
def test_format_for_command_line_names_options(message, expected):
    assert format_for_command_line(message) == expected


def test_error_names_parameter_in_python_and_option_on_command_line():
    error = InputError("The baseline requires `train=`.")
    assert (str(error), error.format_message()) == (
        "The baseline requires `train=`.",
        "Error: The baseline requires --train.",
    )


def test_format_issues_groups_rows_that_violate_one_constraint():
    issues = [ValidationIssue(f"row {value}", "prediction", str(value), "a string or null") for value in range(1, 6)]
    assert format_issues("run.json", [*issues, ValidationIssue("row 7", "", "5", "an object", "Remove it.")]) == [
        "run.json, row 1: `prediction` must be a string or null, got 1. Also 2 in row 2, 3 in row 3 and 2 more.",
        "run.json, row 7: expected an object, got 5. Remove it.",
    ]


def test_format_issues_groups_fields_that_fail_identically():
    issues = [ValidationIssue("row 1", field, "5", "true or false") for field in "abcd"]
    assert format_issues("run.json", issues) == [
        "run.json, row 1: `a`, `b`, `c` and 1 more must be true or false, got 5."
    ]
