"""Runs the examples of docs/guides/plugins.md."""

import re

import pytest

from tests.helpers import read_json, run_cli
from tests.test_docs import DOCS, extract_code_blocks

PAGE = DOCS / "guides/plugins.md"
COMMANDS = [line.split()[1:] for line in "".join(extract_code_blocks("sh", PAGE)).splitlines()]
BUNDLE_COMMAND_INDEX = COMMANDS.index(["bundle"])


@pytest.fixture
def guide_directory(project, monkeypatch):
    """An organiser's directory with the files of the guide, after the commands that precede `bundle`."""
    monkeypatch.chdir(project)
    file_pattern = r"(?:Write|Add to the end of) `([^`]+)`:\n\n```\w+\n(.*?)```"
    for file_name, content in re.findall(file_pattern, PAGE.read_text(encoding="utf-8"), re.DOTALL):
        (project / file_name).parent.mkdir(exist_ok=True)
        with (project / file_name).open("ab") as file:
            file.write(content.encode())
    for command in COMMANDS[:BUNDLE_COMMAND_INDEX]:
        run_cli(*command)
    return project


def test_guide_commands_write_expected_files(guide_directory):
    for report_path in ("report.html", "tables/results.html"):
        assert "Length gap" in (guide_directory / report_path).read_text(encoding="utf-8")
    assert {len(row["simplified_snt"].split()) for row in read_json(guide_directory / "truncated.json")} == {5}
    assert len(read_json(guide_directory / "pairs/passage-simplification/test/references.json")) == 2


def test_guide_python_example_prints_documented_output(capsys):
    (example,) = [code for code in extract_code_blocks("python", PAGE) if "print(" in code]
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out == example.rpartition("# ")[2]


@pytest.mark.full
def test_guide_metric_reaches_server(guide_directory):
    for command in COMMANDS[BUNDLE_COMMAND_INDEX:]:
        run_cli(*command)
    gaps = [item["length_gap"] for item in read_json(guide_directory / "items.json")]
    server_scores = read_json(guide_directory / "rehearsal/scores.json")
    assert len(set(gaps)) > 1
    assert server_scores["length_gap"] == pytest.approx(sum(gaps) / len(gaps))
    assert "sari" in server_scores
    assert "Length gap" in (guide_directory / "rehearsal/detailed_results.html").read_text(encoding="utf-8")
