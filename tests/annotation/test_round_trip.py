"""Every sheet that `pool` writes can be merged, for any text in the runs. All judgements here are model-labelled."""

import csv
import random
import shutil
from itertools import product

import pytest

from simpletext_bench.annotation.store import JudgementStore
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.formats.spreadsheets import serialize_csv, unescape_cell
from simpletext_bench.scoring.validation import validate_run
from simpletext_bench.tasks.registry import TASKS
from tests.annotation.sheets import fill_workbook, merge_sheet_rows, read_sheet
from tests.helpers import DEMO_DATA, VALUE_TARGETS, read_json, run_cli, write_json

SPECIAL_TEXTS = [
    *["=1+1", "'=1+1", "''-x", "+x", "@x", "- item", "007", "1e5", "12", "12.0", "sept1", "$5", "TRUE"],
    *["#NAME?", "#N/A", "'#REF!", "#DIV/0!", "#¿NOMBRE?", "Err:502", "NA", "nan", "None", "null", "", " ", "\u200b"],
    *['["a", "b"]', "['a']", "[]", "[1] a", "('a',)", "{'text': 'a'}", '{"a": 1}', "b'a'", "'a'", '"a"', '"a', 'a""b'],
    *[
        "a,b;c|d",
        "a\tb",
        "a\nb",
        "a\r\nb",
        "a\rb",
        "a\n",
        "\n\ufeffa",
        "a\u2028b",
        "a\x85b",
        "\\n",
        "a\nX1,b,c,d,e\nX2",
    ],
    *["\x00a", "\x07a", "\x0b=a", "a\x1a", "\x1b[0m", "\x9fa", "a\uffff", "_x001B_", "_x005F_", "_x'0041", "_x0007"],
    *["Ã©", "e\u0301", "İß", "日本語", "\U0001f600", "\ud83d", "<b>&amp;"],
]
FILLED_CELLS = {
    "meaning": 3,
    "limits_ok": "yes",
    "difficulty": 1,
    "term_difficulty": 1,
    "correct": "yes",
    "relevance": 1,
}
# The runs of a task of labels or numbers have no texts of their own.
JUDGED_TASKS = [
    name for name, task in TASKS.items() if task.annotation_spec and task.prediction_target not in VALUE_TARGETS
]


def generate_texts(seed, count):
    generator = random.Random(seed)
    return [
        generator.choice(["", " "]).join(generator.choices(SPECIAL_TEXTS, k=generator.randint(2, 4)))
        for _ in range(count)
    ]


def write_runs(data, texts):
    """Write one run for each group of texts that fits the task, and return the paths."""
    collection = open_collection(data)
    schema, source_ids = collection.task.get_row_schema("run"), list(collection.source_texts)
    references = {row[schema.id_field]: row.get("term") for row in collection.records["reference"].to_rows()}
    if "definition" in schema.fields:
        source_ids = list(references)
    rows = []
    for index, text in enumerate(texts):
        row = {schema.id_field: source_ids[index % len(source_ids)]}
        if "passage" in schema.fields:
            row |= {"doc_id": f"external-{index}", "passage": text}
        elif "definition" in schema.fields:
            row |= {"term": references[row["snt_id"]], "definition": text}
        elif "dataset" in schema.fields:
            row |= {"task": "Sorting", "dataset": text[:10_000], "metric": "F1", "score": text[:10_000]}
        elif "term" in schema.fields:
            row |= {"term": text[:10_000]} | dict.fromkeys(schema.required[2:], 1)
        else:
            row[schema.required[-1]] = text
        rows.append(row)
    groups = [rows[start : start + len(source_ids)] for start in range(0, len(rows), len(source_ids))]
    return [write_json(data.parent / f"runs/{index}.json", group) for index, group in enumerate(groups)]


def fill_sheet(path, values):
    """Fill every row, and return the row count."""
    if path.suffix == ".xlsx":
        fill_workbook(path, lambda row: {name: values[name] for name in values.keys() & row.keys()})
        return len(read_sheet(path))
    delimiter = "," if path.suffix == ".csv" else "\t"
    csv.field_size_limit(2**24)
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        filled_rows = ([values.get(name, cell) for name, cell in zip(header, row, strict=True)] for row in rows)
        csv.writer(file, delimiter=delimiter).writerows([header, *filled_rows])
    return len(rows)


def assert_round_trip(data, runs, suffix):
    """Pool, merge two judges who disagree, adjudicate, and compare the stored keys with those of the runs."""
    sheet, disagreements = data.parent / f"pool{suffix}", data.parent / f"open{suffix}"
    assert "Excluded" not in run_cli("pool", *runs, "--data", data, "-o", sheet).stderr
    other_cells = {"meaning": 2, "difficulty": 2, "relevance": 2, "correct": "no"}
    for values in (FILLED_CELLS | {"judge": "ana"}, other_cells | {"judge": "ben"}):
        row_count = fill_sheet(sheet, values)
        assert f": {row_count} new judgement" in run_cli("pool", "--merge", sheet, "--data", data).stdout
    run_cli("pool", "--disagreements", "--data", data, "-o", disagreements)
    assert fill_sheet(disagreements, FILLED_CELLS) == row_count
    assert "disagree" not in run_cli("pool", "--merge", disagreements, "--data", data).stdout

    collection = open_collection(data)
    store = JudgementStore(collection)
    expected_rows = store.spec.build_reference_rows(collection)
    for run in runs:
        expected_rows += store.spec.build_run_rows(
            validate_run(run, collection).run, collection, collection.source_texts
        )
    expected = {store.spec.get_key(row): store.spec.find_scored_prediction(row) is None for row in expected_rows}
    # `find_scored_prediction` returns None for an output whose stored text no longer matches its hash.
    actual = {key: store.spec.find_scored_prediction(row) is None for key, row in store.subjects.items()}
    assert len(actual) == row_count > 0
    assert actual.items() <= expected.items()
    assert ": 0 rows" in run_cli("pool", *runs, "--data", data, "-o", data.parent / "next.csv").stdout


@pytest.mark.parametrize(
    ("task", "suffix"), [*product(JUDGED_TASKS, [".csv", ".xlsx"]), ("term-spotting", ".tsv"), ("retrieval", ".tsv")]
)
def test_sheet_round_trips_arbitrary_texts(tmp_path, task, suffix):
    data = shutil.copytree(DEMO_DATA / task / "dev", tmp_path / "dev")
    (data / "corpus.json").unlink(missing_ok=True)  # the sheet then shows the runs' passages
    long_texts = ["word " * 19_000, "a\x07" * 5000, "\U0001f600a" * 20_000]
    texts = [*SPECIAL_TEXTS, *generate_texts(task + suffix, 15), *long_texts]
    ordinary_texts = [f"ordinary text {index}" for index in range(len(texts))]  # a run is never all wrapped values
    mixed_texts = [text for pair in zip(texts, ordinary_texts, strict=True) for text in pair]
    assert_round_trip(data, write_runs(data, mixed_texts), suffix)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_sheet_round_trips_unusual_document_ids(tmp_path, suffix):
    data = shutil.copytree(DEMO_DATA / "retrieval/dev", tmp_path / "dev")
    (data / "corpus.json").unlink()
    query_id = next(iter(open_collection(data).source_texts))
    doc_ids = ["=A1", "007", "#N/A", "NA", "10.1000/182", "123456789012345678", "'x", "['a']", "sept1", "a\x07b"]
    run = write_json(tmp_path / "run.json", [{"query_id": query_id, "doc_id": doc_id} for doc_id in doc_ids])
    assert_round_trip(data, [run], suffix)
    assert {row["doc_id"] for row in read_json(data / "references.json")} >= set(doc_ids)


@pytest.mark.parametrize("text", ["['a']", "{'text': 'a'}", "'a'", '"a"', "#N/A", "NA"])
def test_pool_and_merge_preserve_prediction_that_resembles_literal_or_null(passages, tmp_path, text):
    first_id, *other_ids = open_collection(passages).source_texts
    rows = [{"snt_id": snt_id, "simplified_snt": "Ordinary text."} for snt_id in other_ids]
    run = write_json(tmp_path / "run.json", [{"snt_id": first_id, "simplified_snt": text}, *rows])
    run_cli("pool", run, "--data", passages, "-o", tmp_path / "pool.csv")
    (row,) = [row for row in read_sheet(tmp_path / "pool.csv") if row["snt_id"] == first_id]
    merge_sheet_rows(passages, [row | {"meaning": 3}])
    assert [subject["output"] for subject in JudgementStore(open_collection(passages)).subjects.values()] == [text]


def test_error_value_written_by_spreadsheet_is_rejected(terms):
    references = read_json(terms / "references.json")
    assert (
        "#NAME?" in merge_sheet_rows(terms, [{"snt_id": "s1", "term": "#NAME?", "difficulty": 1}], exit_code=2).stderr
    )
    assert read_json(terms / "references.json") == references


@pytest.mark.parametrize("is_form", [False, True])
def test_unescape_cell_inverts_csv_escaping(is_form):
    texts = [text.replace("\ud83d", "") for text in [*SPECIAL_TEXTS, *generate_texts(0, 3000)]]
    content = serialize_csv([texts], is_form=is_form).decode()
    (cells,) = csv.reader([content])
    assert list(map(unescape_cell, cells)) == texts
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
