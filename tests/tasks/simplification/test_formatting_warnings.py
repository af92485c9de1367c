"""Tests of the warnings about the formatting of simplified texts."""

import json

import pytest

import simpletext_bench as stb
from simpletext_bench.tasks.simplification.predictions import get_formatting_warnings
from tests.helpers import PROJECT_ROOT, build_rows, run_cli

CASE = PROJECT_ROOT / "tests/cases/fkgl-extra-full-stops"


def get_warnings(source, prediction):
    return get_formatting_warnings({"line 1": (source, prediction)}, "output")


@pytest.mark.parametrize(("name", "fkgl", "warning_count"), [("dotted.txt", 0, 1), ("plain.txt", 11.10, 0)])
def test_lines_warns_that_extra_full_stops_lower_fkgl_and_still_reports_it(name, fkgl, warning_count):
    cli_result = run_cli("lines", CASE / name, "--sources", CASE / "plain.txt", "--metrics", "fkgl", "--json")
    result = json.loads(cli_result.stdout)
    assert result["scores"]["fkgl"] == pytest.approx(fkgl, abs=0.005)
    assert ["FKGL is too low" in warning for warning in result["warnings"]] == [True] * warning_count


@pytest.mark.parametrize(
    "prediction",
    [
        "Pain. fell. in. adults.",
        "Pain fell in adults....",
        "Pain fell. . . .",
        "Pain fell in U.S. adults.",
        "Pain. fell in adults",
    ],
)
def test_full_stops_that_end_no_sentence_give_warning(prediction):
    assert "end no sentence" in get_warnings("Pain fell in adults.", prediction)[-1]


@pytest.mark.parametrize(
    ("source", "prediction"),
    [
        ("Pain fell by 1.5, and sleep improved.", "Pain fell by 1.5. Did sleep improve? Yes."),
        ("Dr. Vale et al. studied analgesia.", "Dr. Vale et al. studied pain relief."),
        ("Dr. Vale studied analgesia", "Dr. Vale studied pain relief."),
        ("Vale et al. and Dr. Lee studied analgesia", "Vale et al. and Dr. Lee studied pain."),
    ],
)
def test_sentence_ends_and_source_abbreviations_do_not_warn(source, prediction):
    assert get_warnings(source, prediction) == []


def test_one_abbreviation_in_41_predictions_gives_no_full_stop_warning():
    predictions = ["Pain fell vs. placebo.", *["Pain fell."] * 40]
    assert (
        get_formatting_warnings({str(index): ("Pain fell.", text) for index, text in enumerate(predictions)}, "output")
        == []
    )


@pytest.mark.parametrize(
    ("source", "prediction"),
    [
        ("Main results Pain was attenuated.", "Main results\nPain fell."),
        ("MAIN RESULTS: pain was attenuated.", "## Main results\nPain fell."),
        ("Outcomes - Pain - Sleep - Mood were assessed.", "Outcomes - Pain - Sleep - Mood"),
    ],
)
def test_source_headings_do_not_warn(source, prediction):
    assert get_warnings(source, prediction) == []


def test_unpunctuated_line_gives_warning_unless_it_is_heading_of_source():
    assert (
        "no final punctuation" in get_warnings("Main results Pain fell.", "Main results\nPain fell\nSleep improved.")[0]
    )


def test_source_headings_do_not_warn_in_any_interface():
    source = "Main results\nPain was attenuated."
    assert stb.score_lines([source], [source]).warnings == []
    sources = build_rows("pair_id sent_id complex", ("a", 0, "Main results"), ("a", 1, "Pain was attenuated."))
    run = build_rows("pair_id prediction run_id", ("a", "Main results\nPain fell.", "team_task_method"))
    assert stb.validate(run, stb.load_collection(task="simplification", sources=sources)).warnings == []
