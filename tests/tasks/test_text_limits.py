import gzip
import json

import pytest

import simpletext_bench as stb
from simpletext_bench.errors import InvalidRunError
from simpletext_bench.tasks import text_limits
from tests.helpers import write_zip

SOURCES = [
    {"pair_id": f"d{index}", "complex": f"Source number {index:02} has 40 characters here."} for index in range(20)
]
MAX_CHARACTERS = 1_500_000 + (10 * 40 + 4_000) * 20


@pytest.fixture(scope="module")
def collection():
    return stb.load_collection(task="simplification", sources=SOURCES)


def build_run(texts):
    return [{"pair_id": f"d{index}", "prediction": text} for index, text in enumerate(texts)]


def test_total_length_limit_is_inclusive(collection):
    texts = ["a" * (MAX_CHARACTERS // 20)] * 20
    assert stb.validate(build_run(texts), collection).coverage == 1
    with pytest.raises(InvalidRunError, match="at most 1,588,000 characters in total, got 1,588,001"):
        stb.validate(build_run([*texts[1:], texts[0] + "a"]), collection)


@pytest.mark.parametrize(
    "convert", [build_run, list, lambda texts: [{"prediction": text} for text in texts]], ids=["ids", "lines", "rows"]
)
def test_overlong_texts_are_rejected_in_every_layout(collection, convert):
    with pytest.raises(InvalidRunError, match="at most 1,500,000 characters in total, got 12,000,000 in 12 texts"):
        stb.validate(convert(["a," * 500_000] * 12 + ["Short."] * 8), collection)


def test_one_text_of_maximum_length_is_accepted(collection):
    assert stb.validate(build_run(["a" * 1_000_000] + ["Short."] * 19), collection).coverage == 1


def test_run_that_loops_on_every_item_is_accepted(collection):
    assert stb.validate(build_run(["and the drug works " * 2_048] * 20), collection).coverage == 1


def test_run_that_reaches_token_limit_on_many_short_sources_is_accepted():
    sources = [{"snt_id": f"s{index}", "source_snt": f"Sentence {index} is short."} for index in range(1_000)]
    collection = stb.load_collection(task="passage-simplification", sources=sources)
    run = [{"snt_id": row["snt_id"], "simplified_snt": "and the drug works " * 128} for row in sources]
    assert stb.validate(run, collection).coverage == 1


def test_rows_with_unknown_ids_do_not_count(collection):
    assert stb.validate(build_run(["Short."] * 20 + ["a" * 1_000_000] * 3), collection).coverage == 1


def test_limits_grow_with_sources():
    sources = [row | {"complex": "a" * 100_000} for row in SOURCES[:3]]
    collection = stb.load_collection(task="simplification", sources=sources)
    assert stb.validate(build_run(["b" * 1_000_000] * 3), collection).coverage == 1


@pytest.mark.parametrize(
    ("task", "field", "length", "row_count"),
    [
        ("passage-simplification", "simplified_snt", 100_000, 30),
        ("definitions", "definition", 100_000, 30),
        ("abbreviations", "definition", 100_000, 30),
        ("term-spotting", "term", 10_000, 300),
        ("complexity-spotting", "term", 10_000, 300),
        ("retrieval", "passage", 100_000, 300),
    ],
)
def test_tasks_with_free_text_limit_total_length(task, field, length, row_count):
    collection = stb.load_collection(task=task)
    row = collection.references.to_run_rows()[0] | {field: "a" * length}
    with pytest.raises(InvalidRunError, match="for these sources, the texts must have at most"):
        stb.validate([row] * row_count, collection)


@pytest.fixture
def oversized_run(monkeypatch):
    monkeypatch.setattr(text_limits, "_BASE_FILE_BYTES", 2**20)
    return json.dumps(build_run(["é" * 2**20]), ensure_ascii=False).encode()


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
@pytest.mark.parametrize("other_files", [{}, {"README.md": "Hello"}, {"notes.json": "{}"}])
def test_oversized_file_is_rejected_before_parsing(collection, tmp_path, oversized_run, encode, other_files):
    with pytest.raises(InvalidRunError, match=r"run\.json: the .*size must be at most 1 MB"):
        stb.validate(write_zip(tmp_path / "run.zip", {"run.json": encode(oversized_run)} | other_files), collection)


def test_oversized_run_is_not_replaced_by_another_file(collection, tmp_path, oversized_run):
    files = {"run.json": oversized_run, "sample.json": build_run(["Short."])}
    with pytest.raises(InvalidRunError, match="expected only one"):
        stb.validate(write_zip(tmp_path / "run.zip", files), collection)


def test_oversized_unrelated_file_is_ignored(collection, tmp_path, oversized_run):
    files = {"losses.json": oversized_run.replace(b"prediction", b"loss"), "run.json": build_run(["Short."] * 20)}
    assert stb.validate(write_zip(tmp_path / "run.zip", files), collection).coverage == 1
