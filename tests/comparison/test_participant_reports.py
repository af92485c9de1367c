"""The files that `compare -o` writes for participants, and its handling of earlier outputs."""

import html
import json
import re

import pytest
from jinja2 import Template

from simpletext_bench import load_collection
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.codabench.bundle.pages import escape_bibtex_braces
from tests.comparison.runs import (
    JUDGED_IDS,
    REFERENCES,
    build_run,
    build_truncated_run,
    write_passage_collection,
    write_runs,
)
from tests.helpers import DEMO_DATA, edit_yaml, run_cli, write_json

RUN_IDS_WITH_MARKUP = [
    "{{ settings }}{% raw %}{# x",
    "@misc{a, b={c}}",
    "<img src=x>&amp;",
    "a|b \\| `c` *d* _e_ ~~f~~",
    "$x$ %%LATEX_BLOCK_0%%",
    "[a](http://example.org) www.example.org a@example.org",
]


@pytest.fixture
def data(tmp_path):
    return write_passage_collection(tmp_path / "data")


def read_public_files(directory):
    paths = [directory / "results.md", *(directory / "team-reports").iterdir()]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def test_results_page_escapes_run_names(tmp_path, data):
    run_cli(
        "compare",
        *write_runs(tmp_path, *map(build_truncated_run, RUN_IDS_WITH_MARKUP, range(12, 0, -1))),
        *data,
        "-o",
        tmp_path / "out",
    )
    page = read_public_files(tmp_path / "out")["results.md"]
    assert Template(escape_bibtex_braces(page), keep_trailing_newline=True).render() == page
    names = [line.split("|")[2] for line in page.splitlines() if re.match(r"\| \d", line)]
    expected_names = {run_id.replace("a@example.org", "a@…") for run_id in RUN_IDS_WITH_MARKUP}  # no addresses
    assert {html.unescape(name).strip(" †‡") for name in names} == expected_names
    assert not re.search(r"[<>{}\[\]`*_~$%@\\:&]|www\.", re.sub(r"&#\d+;", "", "".join(names)))


def test_team_report_shows_only_own_runs_and_no_references(tmp_path, data):
    runs = [
        build_truncated_run("ours_t_part", 12, JUDGED_IDS[:15]),
        build_truncated_run("theirs_t_short", 1),
        build_truncated_run("ours_t_same", 1),
        build_truncated_run("ours_t_best"),
    ]
    files = write_runs(tmp_path, *runs, [])
    teams = write_json(tmp_path / "teams.json", {files[-1].name: "OURS"})
    result = run_cli("compare", *files, *data, "--teams", teams, "-o", tmp_path / "out")
    assert 'duplicate of "theirs_t_short"' in result.stderr
    written = read_public_files(tmp_path / "out")
    assert written.keys() == {"results.md", "ours.html", "theirs.html"}
    own_report = written["ours.html"]
    assert all(part in own_report for part in ["rank 1 of 4", "95% interval", "9 missing", "4.json", "got no rows"])
    assert "theirs" not in own_report
    assert not any(part in written["theirs.html"] for part in ["ours_t", "missing or blank", "4.json"])
    assert not any(part in text for text in written.values() for part in ["zebrafinch", str(tmp_path), "Count<"])


@pytest.mark.parametrize("options", [["--view", "published", "--min-answered", 0], ["--common"]])
def test_public_files_are_unaffected_by_view_published_and_common_options(tmp_path, data, options):
    single_item_run = build_run({"s0": REFERENCES["s0"]}, "one_t_x")
    files = write_runs(
        tmp_path, build_truncated_run("a_t_x"), build_truncated_run("b_t_x", 9, JUDGED_IDS[:15]), single_item_run
    )
    run_cli("compare", *files, *data, "-o", tmp_path / "plain")
    assert "results.md" in run_cli("compare", *files, *data, *options, "-o", tmp_path / "other").stderr
    assert read_public_files(tmp_path / "other") == read_public_files(tmp_path / "plain")


def test_public_files_omit_judged_score_and_intervals_on_few_documents(tmp_path):
    files = write_runs(tmp_path, generate_sample_run(load_collection(task="term-spotting")))
    run_cli("compare", *files, "--task", "term-spotting", "--columns", "judged,interval", "-o", tmp_path / "out")
    assert "Judged<" in (tmp_path / "out/results.html").read_text(encoding="utf-8")
    for text in read_public_files(tmp_path / "out").values():
        assert "Graded F1" in text
        assert not re.search("Judged|interval", text)


@pytest.mark.parametrize("has_full_run", [True, False])
@pytest.mark.parametrize("task", ["term-spotting", "passage-simplification"])
def test_public_files_are_independent_of_low_coverage_run_scores(tmp_path, task, has_full_run):
    collection = load_collection(DEMO_DATA / task / "test")
    full_run = [row | {"run_id": "full_t_x"} for row in collection.references.to_run_rows()]
    correct_row = full_run[0] | {"run_id": "probe_t_x"}
    field = "term" if task == "term-spotting" else "simplified_snt"
    padding = [correct_row | {"snt_id": snt_id, field: ""} for snt_id in collection.source_texts]
    padding = [row for row in padding if row["snt_id"] != correct_row["snt_id"]]
    outputs = []
    for row in (correct_row, correct_row | {field: correct_row[field].split()[0][:-1]}):
        paths = write_runs(tmp_path, [row, *padding], *[full_run] * has_full_run)
        result = run_cli("compare", *paths, "--data", DEMO_DATA / task / "test", "-o", tmp_path / "out")
        assert "withhold the scores of 1 run" in result.stderr
        outputs.append((read_public_files(tmp_path / "out"), (tmp_path / "out/results.csv").read_bytes()))
    (files, private_table), (other_files, other_private_table) = outputs
    assert files == other_files
    assert private_table != other_private_table
    assert "omits 1 run" in files["results.md"]
    assert "would reveal references" in files["probe.html"]


@pytest.mark.parametrize(
    ("phase_settings", "is_published"),
    [({}, False), ({"references": "uploaded"}, False), ({"references": "public"}, True), ({"min_coverage": 0}, True)],
)
def test_phase_settings_decide_if_one_row_run_is_published(project, monkeypatch, phase_settings, is_published):
    monkeypatch.chdir(project)
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(phase_settings))
    row = load_collection(DEMO_DATA / "term-spotting/test").references.to_run_rows()[0] | {"run_id": "probe_t_x"}
    run_cli("compare", *write_runs(project, [row]), "--subtask", "term-spotting", "-o", "out")
    assert ("probe" in read_public_files(project / "out")["results.md"]) == is_published


def test_team_report_does_not_quote_qrels(tmp_path):
    (tmp_path / "queries.csv").write_text("query_id,query_text\nq1,first\n")
    (tmp_path / "qrels.txt").write_text("q1 0 00742 1\nq1 0 other 1\n")
    paths = write_runs(
        tmp_path,
        *([{"run_id": "a_t_x", "query_id": "q1", "doc_id": doc_id, "rel_score": 1}] for doc_id in ("other", "742")),
    )
    teams = write_json(tmp_path / "teams.json", {paths[1].name: "b"})
    data = ["--task", "retrieval", "--sources", tmp_path / "queries.csv", "--references", tmp_path / "qrels.txt"]
    assert "00742" in run_cli("compare", *paths, *data, "--teams", teams, "-o", tmp_path / "out").stderr
    report = read_public_files(tmp_path / "out")["b.html"]
    assert "00742" not in report
    assert "check against the references" in report


def test_team_report_file_names_are_portable_and_unique(tmp_path, data):
    names = ["../../up", "CON", "a/b", "a\\b", "a b", "a-b", "神", "仙", ".", "x" * 300, "x" * 301]
    files = write_runs(tmp_path, *(build_truncated_run(f"r{index}") for index in range(len(names))))
    teams = write_json(tmp_path / "teams.json", {f"r{index}": name for index, name in enumerate(names)})
    run_cli("compare", *files, *data, "--teams", teams, "-o", tmp_path / "out")
    written = [path.name for path in (tmp_path / "out/team-reports").iterdir()]
    assert len(written) == len(names)
    assert all(re.fullmatch(r"(?!con\.)[a-z0-9][a-z0-9+-]{0,60}\.html", name) for name in written)


@pytest.mark.parametrize("output", ["out", "."])
def test_second_comparison_skips_previous_outputs_and_deletes_outdated_ones(tmp_path, data, monkeypatch, output):
    _, removed_run = write_runs(tmp_path, build_truncated_run("a_t_x"), build_truncated_run("b_t_x", 9))
    monkeypatch.chdir(removed_run.parent)
    run_cli("compare", ".", *data, "-o", output)
    removed_run.unlink()
    reports = removed_run.parent / output / "team-reports"
    (reports / "letter.html").write_text("Dear all")
    comparison = json.loads(run_cli("compare", ".", *data, "-o", output, "--json").stdout)
    assert [rejected["file"].endswith("letter.html") for rejected in comparison["rejected"]] == [True]
    assert {path.name for path in reports.iterdir()} == {"a.html", "letter.html"}


@pytest.mark.parametrize(
    "name", ["results.md", "team-reports/a.html", "details/flags.csv", "details/counts-by-team.csv", "details"]
)
def test_compare_does_not_overwrite_user_file(tmp_path, data, name):
    user_file = write_json(tmp_path / "out" / name, "mine")
    result = run_cli(
        "compare", *write_runs(tmp_path, build_truncated_run("a_t_x")), *data, "-o", tmp_path / "out", exit_code=2
    )
    assert user_file.name in result.stderr
    assert [path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file()] == ['"mine"']
