import json

import pytest

from simpletext_bench import InputError, InvalidRunError, score_lines
from tests.helpers import run_cli

SOURCES = ["The naïve trial\u2028was small.", "Analgesia was superior.", "Certainty was low."]
OUTPUT = ["The trial was small.", "Pain relief was superior.", ""]
REFERENCES = ["The study was small.", "Pain relief was better.", "We are unsure."]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
@pytest.mark.parametrize("empty_lines_at_end", [0, 2])
def test_lines_command_scores_files_like_lists(tmp_path, encoding, line_end, empty_lines_at_end):
    for name, lines in [("out", OUTPUT), ("src", [*SOURCES, ""]), ("ref", REFERENCES)]:
        (tmp_path / name).write_bytes(line_end.join([*lines, *[""] * (1 + empty_lines_at_end)]).encode(encoding))
    result = run_cli(
        "lines", tmp_path / "out", "--sources", tmp_path / "src", "--references", tmp_path / "ref", "--json"
    )
    assert json.loads(result.stdout)["scores"] == score_lines(OUTPUT, SOURCES, [REFERENCES]).scores


def test_score_lines_scores_blank_output_as_empty_text():
    result = score_lines(OUTPUT, SOURCES, [REFERENCES])
    assert (result.scores["splits"], result.published["count"]) == (pytest.approx(2 / 3), 3)
    assert "line 3" in result.warnings[0]


def test_score_lines_skips_line_that_is_empty_in_every_file():
    result = score_lines(["", *OUTPUT], ["", *SOURCES], [["", *REFERENCES]])
    assert result.published == score_lines(OUTPUT, SOURCES, [REFERENCES]).published


@pytest.mark.parametrize(
    ("output", "references", "error", "reason"),
    [
        (OUTPUT[:2], [REFERENCES], InvalidRunError, "output: expected 3 lines, one for each source, got 2"),
        ([*OUTPUT, "more"], [REFERENCES], InvalidRunError, "expected 3 lines, one for each source, got 4"),
        (
            OUTPUT,
            [[text] for text in REFERENCES],
            InputError,
            "references 1: expected 3 lines, one for each source, got 1",
        ),
        (OUTPUT, [], InputError, "references must be a non-empty list"),
        ([None] * 3, [REFERENCES], InputError, "output, line 1: expected a string, got null"),
    ],
)
def test_score_lines_rejects_misaligned_inputs(output, references, error, reason):
    with pytest.raises(error, match=reason):
        score_lines(output, SOURCES, references)
