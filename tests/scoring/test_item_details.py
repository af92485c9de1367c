import json
import pickle
from dataclasses import asdict

import pandas as pd
import pytest

import simpletext_bench as stb
from simpletext_bench.formats.spreadsheets import MAX_XLSX_CELL_LENGTH, unescape_cell
from simpletext_bench.metrics.bleu import Bleu
from simpletext_bench.plugin import ScoreSpec
from simpletext_bench.reports.html import render_run_report
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring import item_details
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.tasks.metric_selection import ITEM_DETAIL_COLUMNS
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, build_rows, read_json, run_cli, write_json

SOURCES = build_rows("snt_id source_snt", ("a", "Pain abated."), ("b", "Sleep was ameliorated."), ("c", "It rose."))
REFERENCES = build_rows("snt_id simplified_snt", ("a", "Secret one."), ("a", "Secret two."), ("b", "Secret three."))
PASSAGES = stb.load_collection(task="passage-simplification", sources=SOURCES, references=REFERENCES)


def score_reference_run(task_name):
    collection = stb.load_collection(DEMO_DATA / task_name / "dev")
    return collection, stb.score(collection.references.to_run_rows(), collection)


def write_items(directory, name, predictions, exit_code=0):
    run = write_json(directory / "run.json", build_rows("snt_id simplified_snt", *zip("abc", predictions, strict=True)))
    tables = ["--sources", write_json(directory / "s.json", SOURCES)]
    tables += ["--references", write_json(directory / "r.json", REFERENCES)]
    return run_cli(
        "score", run, "--task", PASSAGES.task.name, *tables, "--items", directory / name, exit_code=exit_code
    )


@pytest.mark.parametrize("task_name", [*TASKS, "multilingual"])
def test_rows_append_flags_and_texts_to_items(task_name):
    collection, result = score_reference_run(task_name)
    rows = result.to_rows()
    for item, row in zip(result.items, rows, strict=True):
        assert list(row) == list(rows[0])
        assert list(row.items())[: len(item)] == list(item.items())
        assert {column.removeprefix("original_") for column in row.keys() - item.keys()} <= set(ITEM_DETAIL_COLUMNS)
        assert row["source"] in collection.source_texts.values()
    assert any(row["prediction"] is not None for row in rows)
    actual = [list(map(str, row["references"])) for row in rows if row["references"]]
    assert actual
    assert sorted(actual) == sorted(filter(None, collection.reference_texts.values()))
    json.dumps(rows, allow_nan=False)
    assert pickle.loads(pickle.dumps(result)).to_rows() == rows


@pytest.mark.parametrize("task_name", ["classification", "regression", "spurious-sentences", "overgeneration"])
def test_prediction_of_perfect_run_equals_references(task_name):
    for row in score_reference_run(task_name)[1].to_rows():
        assert str(row["prediction"]) == "\n".join(map(str, row["references"]))
        assert isinstance(row["prediction"], float if task_name == "regression" else str)


@pytest.mark.parametrize("task_name", ["error-types", "sycophancy", "lexical-complexity"])
def test_rows_have_context_if_items_have_second_input(task_name):
    assert all(row["context"] for row in score_reference_run(task_name)[1].to_rows())


def test_rows_have_submitted_prediction_and_its_flags():
    text = "Here is the simplified text: Pain fell."
    frame = stb.score([{"snt_id": "a", "simplified_snt": text}], PASSAGES, "bleu").to_pandas()
    assert list(frame) == ["snt_id", "bleu", "flags", "source", "prediction", "references"]
    assert list(frame["flags"]) == [["prompt text"], []]
    assert (frame["prediction"][0], pd.isna(frame["prediction"][1])) == (text, True)
    assert list(frame["references"]) == [["Secret one.", "Secret two."], ["Secret three."]]


def test_flag_applies_only_to_its_term():
    sources = [{"snt_id": "a", "source_snt": "The placebo eased the migraine."}]
    references = build_rows(
        "snt_id term definition", ("a", "placebo", "A dummy pill."), ("a", "migraine", "A headache.")
    )
    collection = stb.load_collection(task="definitions", sources=sources, references=references)
    rows = stb.score([references[0], references[1] | {"definition": "Migraine"}], collection, "bleu").to_rows()
    actual = {row["term"]: (row["flags"], row["prediction"]) for row in rows}
    assert actual == {"placebo": ([], "A dummy pill."), "migraine": (["echo"], "Migraine")}
    assert collection.reference_texts == {("a", "placebo"): ["A dummy pill."], ("a", "migraine"): ["A headache."]}


def test_each_reference_set_has_own_column():
    collection = stb.load_collection(
        task="simplification",
        sources=build_rows("pair_id complex", ("A", "Pain was attenuated."), ("B", "Sleep was ameliorated.")),
        references={"A": {"simple_auto": "Pain fell."}, "B": {"simple_original": "Sleep got better."}},
    )
    rows = stb.score(stb.baseline("copy", collection), collection).to_rows()
    actual = [(row["prediction"], row["references"], row["original_references"]) for row in rows]
    assert actual == [
        ("Pain was attenuated.", ["Pain fell."], []),
        ("Sleep was ameliorated.", [], ["Sleep got better."]),
    ]
    assert collection.reference_texts == {"A": ["Pain fell."]}


def test_score_lines_rows_have_texts_without_references():
    (row,) = stb.score_lines(["Pain fell."], ["Pain abated."]).to_rows()
    assert (row["line"], row["source"], row["prediction"], row["references"]) == (1, "Pain abated.", "Pain fell.", [])


@pytest.mark.parametrize("name", ["items.csv", "items.tsv", "items.xlsx", "items.json"])
@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "#N/A", 'Ã© "a",\tb\x1b', "Long text. " * 15_000], ids=len)
def test_items_option_writes_text_as_text_and_replaces_its_file(tmp_path, name, text):
    for _ in range(2):
        stderr = write_items(tmp_path, name, [text, "Sleep got better.", "It went up."]).stderr
    if name.endswith("json"):
        assert read_json(tmp_path / name)[0]["prediction"].split() == text.split()
        return
    read = {"csv": pd.read_csv, "tsv": pd.read_table, "xlsx": pd.read_excel}[name.partition(".")[2]]
    row = read(tmp_path / name, keep_default_na=False).iloc[0]
    assert row["references"] == "Secret one.\nSecret two."
    assert name.endswith("xlsx") or not row["prediction"].startswith("=")
    if name.endswith("xlsx") and len(text) > MAX_XLSX_CELL_LENGTH:
        assert row["prediction"].endswith(" [truncated]")
        assert "truncated the texts of 1 item" in stderr
    else:
        assert unescape_cell(row["prediction"]).split() == text.split()


@pytest.mark.parametrize(
    ("header", "is_replaced"),
    [
        ("snt_id,sari,bleu", True),
        ("snt_id,sari,prediction", False),
        ("snt_id,flags,source,prediction,references", False),
        ("snt_id,sari,flags,source,prediction,references,notes", False),
    ],
)
def test_items_option_replaces_only_table_of_items(tmp_path, header, is_replaced):
    (tmp_path / "items.csv").write_text(header + "\n")
    write_items(tmp_path, "items.csv", ["One.", "Two.", "Three."], exit_code=0 if is_replaced else 2)
    assert ((tmp_path / "items.csv").read_bytes().strip() != header.encode()) == is_replaced


@pytest.mark.parametrize("key", [*ITEM_DETAIL_COLUMNS, "original_references"])
def test_plugin_key_cannot_be_detail_column(key):
    specs = (ScoreSpec(key, "Title", "Meaning"),)
    metric = type("Custom", (Bleu,), {"name": "custom", "score_specs": specs, "__module__": __name__})
    with pytest.raises(stb.PluginError, match="already a column of the table of items"):
        stb.Scorer(stb.load_collection(task="simplification"), [metric])


def test_scores_items_and_displays_do_not_build_texts(monkeypatch):
    monkeypatch.setattr(item_details, "build_item_details", None)
    result = stb.score(["One.", "Two.", "Three."], PASSAGES)
    assert PASSAGES.reference_texts["b"] == ["Secret three."]
    outputs = [result, result.items, asdict(result), result._repr_html_(), PASSAGES, PASSAGES._repr_html_()]
    assert "Secret" not in repr(outputs)


@pytest.mark.parametrize("detail", [DetailLevel.SCORES, DetailLevel.AGGREGATES])
def test_server_result_has_no_items(detail):
    section = build_scored_section(stb.validate(["A.", "B.", "C."], PASSAGES), stb.Scorer(PASSAGES), None, detail)
    assert section.result.to_rows() == []
    assert b"Secret" not in render_run_report([section])
