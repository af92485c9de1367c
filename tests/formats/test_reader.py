import gzip
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simpletext_bench import InputError
from simpletext_bench.formats import archives, reader, text
from tests.formats.helpers import CSV, FRAME, JSON, RAW_ROWS, ROWS, TASK, get_error_message, read_rows
from tests.helpers import write_zip

HEADER = "pair_id,sent_id,prediction\n"
CONTENTS_BY_LAYOUT = {
    "json": JSON,
    "json with raw line breaks": JSON.replace("\\n", "\n"),
    "json lines": "\n\n".join(map(json.dumps, RAW_ROWS)),
    "json under a key": json.dumps({"team": "us", "rows": RAW_ROWS}),
    "json under a key, beside a field": json.dumps({"source": "us", "sent_id": None, "rows": RAW_ROWS}),
    "json with empty rows": json.dumps([{}, *RAW_ROWS, {"pair_id": "", "prediction": None}]),
    "json of lists": json.dumps({name: [row[name] for row in RAW_ROWS] for name in RAW_ROWS[0]}),
    "one-element lists": json.dumps([{key: [value] for key, value in row.items()} for row in RAW_ROWS]),
    "numbers as ids": JSON.replace('"12"', "12", 1)
    .replace('"12"', "12.0")
    .replace(": 1,", ': "1,0",')
    .replace(": 2,", ": 2.0,"),
    "mixed spellings": JSON.replace("sent_id", " Sent ID", 2),
    **{f"pandas {orient}": FRAME.to_json(orient=orient) for orient in ("columns", "index", "table", "split")},
    **{f"separator {sep!r}": FRAME.to_csv(index=False, sep=sep) for sep in ",;\t|"},
    "numbers with exponents": FRAME.astype({"sent_id": str}).replace("2", "2.000e+00").to_csv(),
    "concatenated files with boms": (CSV + "\ufeff" + HEADER).encode("utf-8-sig"),
    "index column": FRAME.to_csv(),
    "crlf": FRAME.to_csv(index=False, lineterminator="\r\n"),
    "gzip": gzip.compress(CSV.encode("utf-16")),
    "spaces after commas": CSV.replace(',"Na', ', "Na'),
    "title and empty rows": "My run, with one prediction each\n\n" + CSV.replace(HEADER, HEADER + ",,\n\n") + "\n \n",
    "padded column names": CSV.replace(HEADER, " Pair_ID , SENT_ID,Prediction \n"),
    "repeated header": CSV + HEADER,
    **{encoding: CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
}


@pytest.mark.parametrize("layout", CONTENTS_BY_LAYOUT)
def test_read_records_accepts_file_layouts(write_file, layout):
    assert read_rows(write_file(CONTENTS_BY_LAYOUT[layout])) == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.set_index("pair_id"),
        iter(RAW_ROWS),
        [row | {"sent_id": np.int64(row["sent_id"])} for row in RAW_ROWS],
    ],
)
def test_read_records_accepts_in_memory_tables(rows):
    assert read_rows(rows) == ROWS


@pytest.mark.parametrize(
    "files",
    [
        {"a/b/my predictions": JSON},
        {"run.json.gz": gzip.compress(JSON.encode()), "notes.txt": "Our run"},
        {"run.csv": CSV, "__MACOSX/._run.csv": CSV, ".DS_Store": b"\0", ".ipynb_checkpoints/run.csv": CSV},
        {"run.txt": JSON, "README.md": "Fields: pair_id, prediction", "config.json": "{}", "model.bin": b"\0\x81"},
        {"run.json": JSON, "make.py": 'row = {"pair_id": 1, "prediction": 2}', "sources.json": [{"pair_id": 1}]},
        {
            "run.json": JSON,
            "make.py": "write(run_id, pair_id, prediction, more)",
            "README.md": "| pair_id | prediction |",
        },
        {"run.json": JSON, "run.schema.json": TASK.schema_text, "out/metadata": "not at the top"},
    ],
)
def test_read_records_selects_run_among_other_files(tmp_path, files):
    archive = write_zip(tmp_path / "submission", files)
    with zipfile.ZipFile(archive) as zip_file:
        zip_file.extractall(tmp_path / "extracted")
    assert read_rows(archive) == read_rows(tmp_path / "extracted") == ROWS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "got an empty file"),
        (JSON[:-20], "the JSON is truncated"),
        ("[\n{'pair_id': 1}]", "line 2, column 2"),
        (
            '{"pair_id": 1, "prediction": "a"}\n\n{"pair_id": 2, "prediction": NaN}',
            "line 3: `prediction` must be a string or null, got NaN",
        ),
        (JSON[:-1] + ",]", "no comma after the last entry"),
        (f"```json\n{JSON}\n```", 'got "```json" at the start'),
        ("[" * 100_000, "nested too deeply"),
        (b"%PDF-1.7\n\0\x81", "got a PDF"),
        (b"\0\x81", "binary content"),
        (CSV.encode("utf-16-le"), "binary content"),
        (gzip.compress(CSV.encode(), mtime=0)[:-9], "the gzip file is damaged or truncated"),
        ("One simplified sentence.\nAnother.", "a table whose header names pair_id and prediction"),
        ("pair_id,output\n1,a", 'must have `prediction`, got only the fields "output", "pair_id"'),
        (HEADER + '1,0,"two\nlines"\n1,1,a, b', "line 4: got 4 cells, but the table has 3 columns"),
        (HEADER + '1,0,"open\n1,1,b', "line 2: a cell opens with a quote"),
        (HEADER + "1,0", "line 2: got 2 cells, but the table has 3 columns"),
        ("pair_id,prediction,Prediction\n1,a,b", "two columns of this name"),
        ('[{"pair_id": 1, "prediction": "a", "Prediction": "b"}]', "two spellings"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_read_records_reports_cause_of_malformed_file(write_file, content, expected):
    assert expected in get_error_message(write_file(content))


def test_read_records_enforces_size_and_file_count_limits(tmp_path, write_file, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 2**20)
    monkeypatch.setattr(archives, "MAX_FILES", 3)
    assert "at most 1 MB" in get_error_message(write_file(" " * 2**21))
    assert "unpacked: the size must be at most 1 MB, got 2 MB" in get_error_message(
        write_zip(tmp_path / "big.zip", {"run.json": " " * 2**21})
    )
    schema = replace(TASK.get_row_schema("run"), max_bytes=2**20)
    with pytest.raises(InputError, match="decompressed size must be at most 1 MB"):
        reader.read_records(write_file(gzip.compress(b" " * 2**21)), schema, "run")
    compressed_files = dict.fromkeys("abc", gzip.compress(b" " * 2**19))
    assert "unpacked: the size must be at most 1 MB, got 2 MB" in get_error_message(
        write_zip(tmp_path / "compressed.zip", compressed_files)
    )
    assert "more than 3 files" in get_error_message(write_zip(tmp_path / "many.zip", dict.fromkeys("abcd", "")))


@settings(max_examples=400)
@given(
    st.sampled_from([JSON.encode(), CSV.encode(), FRAME.to_json().encode(), None]),
    st.integers(0, 200),
    st.integers(0, 9),
    st.binary(max_size=4),
)
def test_read_records_raises_only_input_error_for_corrupted_bytes(tmp_path_factory, content, start, length, insert):
    path = tmp_path_factory.getbasetemp() / "run.json"
    content = content or write_zip(path.with_name("valid.zip"), {"run.json": JSON}).read_bytes()
    path.write_bytes(content[:start] + insert + content[start + length :])
    try:
        rows = read_rows(path)
    except InputError as error:
        assert str(error).startswith("run.json")
    else:
        assert all(isinstance(row["pair_id"], str) for row in rows)
