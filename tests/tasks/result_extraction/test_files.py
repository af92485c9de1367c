"""Tests of the 2024 directory layout in every interface, and of tables that a spreadsheet saved."""

import datetime
import json
import time

import openpyxl
import pytest

from simpletext_bench import InputError, InvalidRunError, compare, load_collection, score
from simpletext_bench.codabench.programs import ingest
from simpletext_bench.codabench.programs import score as run_scoring_program
from simpletext_bench.codabench.programs.phase_config import PhaseConfig
from simpletext_bench.codabench.programs.submission_files import validate_submission
from simpletext_bench.filesystem import write_files
from tests.codabench.bundle.conftest import organiser  # noqa: F401 - a fixture
from tests.helpers import read_json, run_cli, write_json, write_zip
from tests.tasks.result_extraction.helpers import (
    PAPER_RESULTS,
    REFERENCES,
    SOURCES,
    TASK,
    build_layout,
    create_collection,
)

LITERAL = repr(PAPER_RESULTS)
LAYOUT = build_layout(LITERAL, "unanswerable\n")
EQUIVALENT_LAYOUTS = {
    "python literals": LAYOUT,
    "indented json and empty list": build_layout(json.dumps(PAPER_RESULTS, indent=1) + "\n", "[]"),
    "txt and empty file": build_layout(LITERAL, "", file_name="annotations.txt"),
    "no wrapper objects": build_layout(repr([entry["LEADERBOARD"] for entry in PAPER_RESULTS]), '"Unanswerable"'),
    "code fence": build_layout(f"```json\n{json.dumps(PAPER_RESULTS)}\n```", "['unanswerable']"),
    "bare number and escape": build_layout(LITERAL.replace("'91.5'", "91.5").replace("F1", r"\x461"), " \r\n"),
    "bom and crlf": build_layout("\ufeff" + json.dumps(PAPER_RESULTS, indent=2).replace("\n", "\r\n"), "\ufeff[]"),
    "utf-16": {name: content.decode().encode("utf-16") for name, content in LAYOUT.items()},
    "wrapper directory and other files": {f"out/{name}": content for name, content in LAYOUT.items()}
    | {"__MACOSX/out/1234.5670/annotations.json": b"\0", "out/1234.5670/paper.tex": b"x", "out/args.json": b"{}"},
    "identical json and txt": LAYOUT | build_layout(LITERAL, file_name="annotations.txt"),
}


def score_layout(files, directory):
    return score(write_zip(directory / "run.zip", files), create_collection())


@pytest.mark.parametrize("name", EQUIVALENT_LAYOUTS)
def test_layout_scores_like_rows_as_run_and_as_references(name, tmp_path):
    expected = score(REFERENCES, create_collection())
    write_files(tmp_path / "run", EQUIVALENT_LAYOUTS[name])
    for path in (tmp_path / "run", write_zip(tmp_path / "run.zip", EQUIVALENT_LAYOUTS[name])):
        result = score(path, create_collection(path))
        assert (result.scores, result.published) == (expected.scores, expected.published)
        assert (result.signature, result.run_id, result.warnings) == (expected.signature, "run", [])


def test_truncated_file_keeps_complete_tuples_in_run_and_is_rejected_in_references(tmp_path):
    result = score_layout(build_layout(LITERAL[:-20], "unanswerable"), tmp_path)
    assert (result.scores["tuple_precision"], result.scores["tuple_recall"]) == (1, 0.5)
    assert "1234.5670/annotations.json" in result.warnings[0]
    with pytest.raises(InputError, match="truncated or other text"):
        create_collection(tmp_path / "run.zip")


def test_code_in_file_is_not_evaluated(tmp_path):
    code = f"[{{'Task': open({str(tmp_path / 'marker')!r}, 'w').name}}]"
    result = score_layout(build_layout(LITERAL, code), tmp_path)
    assert (result.scores["tuple_f1"], len(result.warnings)) == (1, 1)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (build_layout("[" * 1_000_000, "[]"), "nested too deeply"),
        (build_layout("{'a':" * 100_000, "[]"), "nested too deeply"),
        (build_layout(" " * 3_000_000, "[]"), "at most 2 MB"),
        (build_layout("{'a': \"" + "{'b': 'c', }" * 50_000, "{'" + r"\'" * 200_000), "other text"),
        (build_layout("Task: sorting", "There are no results."), "other text"),
        (LAYOUT | build_layout("[]", file_name="annotations.txt"), "different results"),
        (LAYOUT | {"run.json": REFERENCES}, "has both a directory for each paper and the table"),
        ({"1/annotations.json": "[]", "2/annotations.json": "[]"}, "no id matches the sources"),
        (build_layout("[{'Task': 'a', 'Proposed': 'maybe'}]"), 'paper "1234.5670": `proposed` must be true or false'),
    ],
    ids=range(9),
)
def test_invalid_layout_is_rejected_quickly(files, message, tmp_path):
    start_time = time.process_time()
    with pytest.raises(InvalidRunError, match=message):
        score_layout(files, tmp_path)
    assert time.process_time() - start_time < 3


def test_table_named_annotations_is_read_as_rows(tmp_path):
    assert score_layout({"out/annotations.json": REFERENCES}, tmp_path).scores["tuple_f1"] == 1


def test_import_files_stores_layout_as_rows(tmp_path):
    write_files(tmp_path / "gold", EQUIVALENT_LAYOUTS["txt and empty file"])
    options = ["--sources", write_json(tmp_path / "papers.json", SOURCES), "--references", tmp_path / "gold"]
    run_cli("import", "files", "--task", TASK, *options, "-o", tmp_path / "test")
    assert load_collection(tmp_path / "test").references.to_run_rows() == REFERENCES


def test_import_files_keeps_further_field_of_layout(tmp_path):
    write_files(tmp_path / "gold", build_layout(LITERAL.replace("'Task'", "'Domain': 'farming', 'Task'"), "[]"))
    options = ["--sources", write_json(tmp_path / "papers.json", SOURCES), "--references", tmp_path / "gold"]
    run_cli("import", "files", "--task", TASK, *options, "--keep", "domain", "-o", tmp_path / "test")
    assert load_collection(tmp_path / "test").get_field_values("domain") == {"1234.5670": "farming"}


def test_compare_discovers_each_layout_directory_as_one_run(tmp_path):
    write_files(tmp_path / "runs/alpha", LAYOUT | {"1234.5670/paper.pdf": b"%PDF", "9999/annotations.json": b"[]"})
    write_files(tmp_path / "runs/beta", build_layout(repr(PAPER_RESULTS[:1]), "[]"))
    write_zip(tmp_path / "runs/gamma.zip", build_layout("[]", "[]"))
    write_json(tmp_path / "runs/delta/annotations.json", [REFERENCES[1] | {"run_id": "delta"}])
    expected = {"alpha": 1, "beta": 0.5, "gamma": 0, "delta": 0.5}
    for paths in ([tmp_path / "runs"], list((tmp_path / "runs").iterdir())):
        rows = compare(paths, create_collection())
        assert {row["run_id"]: row["tuple_recall"] for row in rows if row["run_id"] in expected} == expected


def test_server_programs_score_unpacked_layout_without_showing_references(organiser, tmp_path):  # noqa: F811
    organiser.update_settings(subtasks={TASK: None})
    organiser.update_phase(0, references="uploaded")
    bundle, dev = organiser.build(), load_collection(task=TASK)
    files = {f"{paper_id}/annotations.txt": b"unanswerable" for paper_id in dev.source_texts}
    files["PAPER009/annotations.txt"] = repr([{"LEADERBOARD": dev.references.to_run_rows()[0]}]).encode()
    write_files(tmp_path / "submitted", files)
    (tmp_path / "input").mkdir()
    assert ingest(bundle.extract_part("input_data/phase_1"), tmp_path / "submitted", tmp_path / "input/res") == 0
    bundle.extract_part("reference_data/phase_1").rename(tmp_path / "input/ref")
    assert run_scoring_program(tmp_path / "input", tmp_path / "output") == 0
    assert read_json(tmp_path / "output/scores.json")["tuple_f1"] == 0.25
    assert "RouteQA" not in (tmp_path / "output/detailed_results.html").read_text(encoding="utf-8")


def write_workbook(path, paper_id, value, number_format):
    workbook = openpyxl.Workbook()
    workbook.active.append(list(REFERENCES[1]))
    workbook.active.append([paper_id, "Weed Detection", "FieldBench", "F1", value])
    workbook.active["E2"].number_format = number_format
    workbook.save(path)
    return path


@pytest.mark.parametrize(("value", "number_format"), [(0.204, "0.00%"), (0.204, "0%"), (20.4, '0.0"%"')])
@pytest.mark.parametrize("reference", ["20.4", "0.204", "20.4%"])
def test_workbook_percentage_keeps_its_sign(value, number_format, reference, tmp_path):
    run = write_workbook(tmp_path / "run.xlsx", "1234.5670", value, number_format)
    assert score(run, create_collection([REFERENCES[1] | {"score": reference}])).scores["tuple_f1"] == 1


@pytest.mark.parametrize(
    ("paper_id", "value", "number_format", "message"),
    [
        ("1234.5670", datetime.date(2027, 4, 20), "d-mmm", "`score` must be a value, got the date"),
        ("1234.5670", "20. Apr", "@", "`score` must be a value, got the date"),
        (1234.567, 20.4, "General", '"1234.567" instead of "1234.5670"'),
    ],
)
def test_value_that_spreadsheet_corrupted_is_rejected(paper_id, value, number_format, message, tmp_path):
    with pytest.raises(InvalidRunError, match=message):
        score(write_workbook(tmp_path / "run.xlsx", paper_id, value, number_format), create_collection())


def test_combined_submission_may_have_layout_beside_run_of_other_task(organiser, tmp_path):  # noqa: F811
    organiser.update_settings(subtasks={TASK: None, "retrieval": None})
    files = {f"{paper_id}/annotations.json": b"[]" for paper_id in load_collection(task=TASK).source_texts}
    files["retrieval.json"] = json.dumps(load_collection(task="retrieval").references.to_run_rows()).encode()
    bundle = organiser.build(combined=True)
    write_files(tmp_path / "submitted", files)
    data = bundle.extract_part("input_data/phase_1")
    verdicts = validate_submission(tmp_path / "submitted", data, PhaseConfig.load(data))
    assert {verdict.task: verdict.coverage for verdict in verdicts.values()} == {TASK: 1, "retrieval": 1}
