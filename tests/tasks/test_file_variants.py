"""Tests that every task reads its runs, sources and references in common file variants, and rejects invalid files."""

import csv
import gzip
import io
import json
import math
import random
import re
import zipfile
from functools import partial

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simpletext_bench import InvalidRunError, Scorer, load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.datasets.storage import create_collection
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import run_cli, write_json, write_zip

pytestmark = pytest.mark.parametrize("task", TASKS)


def serialize_csv(rows, **options):
    return pd.DataFrame(rows).to_csv(**{"index": False} | options)


def serialize_xlsx(rows):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as workbook:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(workbook, sheet_name="About")
        pd.DataFrame(rows).to_excel(workbook, sheet_name="Rows", startrow=2)
    return content.getvalue()


def serialize_zip(files):
    content = io.BytesIO()
    return write_zip(content, files).getvalue()


def convert_integers(convert, rows):
    return [{key: convert(value) if type(value) is int else value for key, value in row.items()} for row in rows]


FILE_VARIANTS = {
    "json lines": lambda rows: "\r\n".join(map(json.dumps, rows)),
    "pandas to_json": lambda rows: pd.DataFrame(rows).to_json(),
    "csv with an index": lambda rows: serialize_csv(rows, index=True),
    "semicolons and decimal commas": lambda rows: serialize_csv(convert_integers(float, rows), sep=";", decimal=","),
    "tsv with crlf": lambda rows: serialize_csv(rows, sep="\t", lineterminator="\r\n"),
    "title and empty rows": lambda rows: "Our file\n\n" + serialize_csv(rows) + ",,\n\n",
    "upper-case padded headers": lambda rows: serialize_csv(
        [{f" {key.upper()} ": value for key, value in row.items()} for row in rows]
    ),
    "utf-8 with a bom": lambda rows: serialize_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: json.dumps(rows, ensure_ascii=False).encode("utf-16"),
    "windows-1252": lambda rows: (
        json.dumps(rows).replace("\\u00e9", "é").replace("[{", '[{"note": "café", ', 1).encode("cp1252")
    ),
    "numbers as text": lambda rows: json.dumps(convert_integers(str, rows)),
    "one-element lists": lambda rows: json.dumps(
        [
            {key: value if key in ("substitutes", "sentences", "labels") else [value] for key, value in row.items()}
            for row in rows
        ]
    ),
    "xlsx": serialize_xlsx,
    "gzip": lambda rows: gzip.compress(serialize_csv(rows).encode()),
    "macOS zip": lambda rows: serialize_zip(
        {"a/b/any name": rows, "__MACOSX/a/._b": "x", ".DS_Store": "x", "README.md": "Hi", "a/make.py": "pass"}
    ),
    "zipped workbook": lambda rows: serialize_zip({"rows.xlsx": serialize_xlsx(rows), "README.txt": "Hi"}),
}


def write_content(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_score_like_clean_files(task, variant, tmp_path):
    demo = load_collection(task=task)
    tables = {kind: records.to_rows() for kind, records in demo.records.items() if kind != "alignment"}
    files = {
        kind: write_content(tmp_path / f"{kind}.json", FILE_VARIANTS[variant](rows)) for kind, rows in tables.items()
    }
    run = write_content(tmp_path / "run.json", FILE_VARIANTS[variant](generate_sample_run(demo)))
    assert score(run, create_collection(task, files, options=dict(demo.setup.options))) == score(
        generate_sample_run(demo), demo
    )


def write_with_csv_module(rows, **options):
    content = io.StringIO()
    writer = csv.DictWriter(content, list(dict.fromkeys(key for row in rows for key in row)), **options)
    writer.writeheader()
    writer.writerows(rows)
    return content.getvalue()


WRITERS = [
    json.dumps,
    lambda rows: "\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    lambda rows: pd.DataFrame(rows).to_json(orient="records"),
    *(partial(write_with_csv_module, delimiter=delimiter) for delimiter in ",\t;"),
    partial(write_with_csv_module, quoting=csv.QUOTE_ALL),
    *(partial(serialize_csv, sep=delimiter, index=delimiter == ",") for delimiter in ",\t"),
]
FRAGMENTS = [
    *"\"\"'',,;|\t\t\n\n\r\\ #=[]{}\0\x1a\x85\u2028é疼😀",
    *["\r\n", '", "', "[1]", "['a', 'b']", '["a"]', '{"text": "a"}', "NA", "null", "007", "Ã©", "pain", "\n1,2,3\n"],
]
TEXT_FIELDS = {
    *["prediction", "simplified_snt", "source_snt", "complex", "simple_auto", "definition", "explanation", "expansion"],
    *["term", "passage", "query_text", "abstract", "sentence", "sentences", "substitutes", "simplified sentence"],
}


def randomize_texts(rows, generator, fields):
    """Replace a third of the texts in `fields`, so that the file is not wrapped alike in every row."""
    header = ",".join(rows[0])

    def generate_text():
        text = "".join(generator.choices([*FRAGMENTS, f"\n{header}\n"], k=generator.randint(1, 6)))
        return text if text.strip() not in ("", "NA") else "pain"  # in a table, these may mean no value

    def randomize_value(value):
        return [generate_text(), *value[1:]] if isinstance(value, list) else generate_text()

    return [
        {
            key: randomize_value(value) if key in fields and value and index % 3 == 0 else value
            for key, value in row.items()
        }
        for index, row in enumerate(rows)
    ]


@pytest.mark.parametrize("seed", range(2))
def test_arbitrary_texts_are_read_and_scored_as_in_memory(task, seed, tmp_path):
    generator, demo = random.Random(seed), load_collection(task=task)
    scorer = Scorer(demo)
    tables = {kind: records.to_rows() for kind, records in demo.records.items()} | {"run": generate_sample_run(demo)}
    for writer in WRITERS:
        for kind, original_rows in tables.items():
            # A run that repeats the sources' texts is joined by them.
            join_fields = demo.task.table_fields["sources"] if kind == "run" else ()
            rows = randomize_texts(original_rows, generator, TEXT_FIELDS.difference(join_fields))
            content = writer(rows).encode()
            path = write_content(tmp_path / "table", gzip.compress(content) if generator.random() < 0.5 else content)
            actual, expected = (
                demo.task.read_table(kind, table, sources=demo.records["source"]) for table in (path, rows)
            )
            assert get_normalized_rows(actual) == get_normalized_rows(expected)
            if kind == "run":
                assert scorer.score(path).scores == scorer.score(rows).scores


def get_normalized_rows(records):
    """A table cannot distinguish an empty text from a missing one, and pandas rounds numbers in JSON."""
    return [
        {key: round(value, 8) if type(value) is float else value for key, value in row.items() if value != ""}
        for row in records.to_rows()
    ]


INVALID_FILES_BY_MESSAGE = {
    "the JSON is truncated": lambda rows: json.dumps(rows)[:-30],
    "expected only one": lambda rows: serialize_zip({"a.json": rows, "b/c.json": rows}),
    "row 2: .*got NaN": lambda rows: json.dumps([rows[0], dict.fromkeys(rows[0], math.nan)]),
    "got no files": lambda rows: serialize_zip({}),
    "got a PDF": lambda rows: b"%PDF-1.7\n" + json.dumps(rows).encode(),
    "got a nested zip": lambda rows: serialize_zip({"run.zip": serialize_zip({"run.json": rows})}),
    "nested too deeply": lambda rows: "[" * 100_000,
    "expected at most 5,000,000": lambda rows: "[" + "{}," * 5_000_000 + "{}]",
}


@pytest.mark.parametrize("message", INVALID_FILES_BY_MESSAGE)
def test_invalid_file_is_rejected_with_short_message(task, message, tmp_path):
    run = write_content(
        tmp_path / "run", INVALID_FILES_BY_MESSAGE[message](generate_sample_run(load_collection(task=task)))
    )
    stderr = run_cli("validate", run, "--task", task, exit_code=1).stderr
    assert re.search(message, stderr)
    assert len(stderr) < 1000


def test_maximum_length_prediction_is_scored_and_reported(task, tmp_path):
    demo = load_collection(task=task)
    run, fields = generate_sample_run(demo), demo.task.get_row_schema("run").fields
    for name, field in fields.items():
        if "maxLength" in field and (name != "term" or demo.task.prediction_target):
            run[0][name] = " ".join(f"w{index}" for index in range(200_000))[: field["maxLength"]]
        if "maxItems" in field:
            run[0][name] = [f"w{index}" for index in range(field["maxItems"])]
    run_cli("score", write_json(tmp_path / "run.json", run), "--task", task, "--report", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 300_000


@settings(max_examples=120)
@given(
    variant=st.sampled_from([*FILE_VARIANTS.values(), None]),
    relative_offset=st.floats(0, 1),
    deleted_count=st.integers(0, 30),
    inserted_bytes=st.binary(max_size=8),
)
def test_corrupted_bytes_are_rejected_or_get_finite_scores(
    task, tmp_path_factory, variant, relative_offset, deleted_count, inserted_bytes
):
    demo = load_collection(task=task)
    path = write_content(
        tmp_path_factory.getbasetemp() / "damaged", variant(generate_sample_run(demo)) if variant else b""
    )
    content, start = path.read_bytes(), int(relative_offset * path.stat().st_size)
    try:
        result = score(write_content(path, content[:start] + inserted_bytes + content[start + deleted_count :]), demo)
    except InvalidRunError as error:
        assert error.reasons
    else:
        assert all(map(math.isfinite, [*result.scores.values(), *result.published.values()]))


def test_zip_member_path_cannot_escape_extraction_directory(task, tmp_path):
    inner = serialize_zip({"../../inner.json": generate_sample_run(load_collection(task=task))})
    with zipfile.ZipFile(tmp_path / "bulk.zip", "w") as bulk:
        bulk.writestr(f"../../../../../..{tmp_path}/escaped.zip", inner)
    run_cli("compare", tmp_path / "bulk.zip", "--task", task)
    assert [path.name for path in tmp_path.iterdir()] == ["bulk.zip"]
