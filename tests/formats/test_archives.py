import gzip

import pytest

from simpletext_bench.formats import reader
from tests.formats.helpers import CASES, CSV, JSON, PASSAGES, ROWS, get_error_message, read_rows
from tests.helpers import run_cli, write_zip


@pytest.mark.parametrize("name", ["zstd.zip", "zstd_damaged.zip"])
@pytest.mark.parametrize(("command", "options"), [("validate", ["--task", PASSAGES]), ("check", [])])
def test_zstandard_zip_is_rejected(name, command, options):
    process = run_cli(command, CASES / "zstd-zip" / name, *options, exit_code=1)
    assert "compressed with Zstandard, which Codabench cannot extract" in process.stderr


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "got no files"),
        (
            {"a.json": JSON, "b/c.csv": CSV},
            'only one JSON, CSV, TSV or xlsx file with the fields pair_id, prediction, got "a.json", "b/c.csv"',
        ),
        ({"sample.json": JSON, "mine.json": JSON[:-20]}, "expected only one"),
        ({"README.md": "Hello", "run.json": [{"pair_id": 1}]}, "run.json: the rows must have `prediction`"),
        ({"run.json": JSON, "metadata": ""}, "a file named metadata at its root"),
        ({"run.json": JSON, "./metadata": ""}, "a file named metadata at its root"),
        ({"run.json": JSON, "./run.json": CSV}, "two different files named"),
        ({"run.json": JSON, "metadata.yaml": ""}, "a file named metadata.yaml at its root"),
    ],
)
def test_invalid_zip_contents_are_rejected_with_cause(tmp_path, files, expected):
    assert expected in get_error_message(write_zip(tmp_path / "run.zip", files))


def test_damaged_or_encrypted_zip_is_rejected(tmp_path, write_file):
    content = bytearray(write_zip(tmp_path / "run.zip", {"run.json": JSON}).read_bytes())
    assert "not a readable zip" in get_error_message(write_file(bytes(content[:-30]), "run.zip"))
    content[content.index(b"PK\1\2") + 8] |= 1
    assert "encrypted" in get_error_message(write_file(bytes(content), "run.zip"))


@pytest.mark.parametrize("name", ["log.txt.gz", "losses.json.gz"])
@pytest.mark.parametrize(
    "content", [gzip.compress(b'{"loss": 1}')[:-6], b"\x1f\x8bdamaged"], ids=["truncated", "header"]
)
def test_damaged_unrelated_gzip_is_ignored(tmp_path, name, content):
    assert read_rows(write_zip(tmp_path / "run.zip", {name: content, "run.json": JSON})) == ROWS


@pytest.mark.parametrize(
    ("other_files", "expected"), [({"README.md": "Hello"}, "damaged or truncated"), ({"a.csv": CSV}, "only one")]
)
def test_damaged_gzip_run_is_rejected(tmp_path, other_files, expected):
    files = {"run.json.gz": gzip.compress(JSON.encode())[:-6]} | other_files
    assert expected in get_error_message(write_zip(tmp_path / "run.zip", files))


def test_each_member_is_decoded_once(tmp_path, monkeypatch):
    decode_text, names = reader.decode_text, []
    monkeypatch.setattr(reader, "decode_text", lambda name, content: names.append(name) or decode_text(name, content))
    assert read_rows(write_zip(tmp_path / "run.zip", {"README.md": "Hello", "run.json": JSON})) == ROWS
    assert names == ["README.md", "run.json"]
