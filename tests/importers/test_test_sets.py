"""Tests of the importers of published simplification test sets."""

import csv
import hashlib
import json
from dataclasses import replace
from pathlib import PurePosixPath

import pytest

import simpletext_bench as stb
from simpletext_bench.importers.base import ImportOptions
from simpletext_bench.importers.registry import IMPORTERS, import_public_dataset
from tests.helpers import read_json, run_cli
from tests.tasks.simplification.test_plain_runs import OUTPUTS, REFERENCES, SOURCES, write_lines

SPLIT_REFERENCES = [[f"{text} Part {part}." for text in OUTPUTS] for part in "ABCD"]


def import_invented_files(name, directory, lines_by_file):
    """Run the importer `name` on files that have the paths of its pinned files, and other contents."""
    checksums = {}
    for path in IMPORTERS[name].sha256:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        content = write_lines(directory / path, lines_by_file[PurePosixPath(path).name]).read_bytes()
        checksums[path] = hashlib.sha256(content).hexdigest()
    return import_public_dataset(replace(IMPORTERS[name], sha256=checksums), directory, ImportOptions())[0]


@pytest.mark.parametrize(
    ("name", "lines_by_file", "references"),
    [
        (
            "hsplit",
            {"hsplit.tok.src": SOURCES}
            | {f"hsplit.tok.{index}": lines for index, lines in enumerate(SPLIT_REFERENCES, 1)},
            SPLIT_REFERENCES,
        ),
        (
            "pwkp",
            {
                "pwkp.test.orig": SOURCES,
                "pwkp.test.simp": REFERENCES[0],
                "pwkp.valid.orig": ["It is precipitating ."],
                "pwkp.valid.simp": ["It rains ."],
            },
            REFERENCES[:1],
        ),
        (
            "cochrane-devaraj",
            {"test.doi": [f"10.1/{letter}" for letter in "fbdace"], "test.source": SOURCES, "test.target": OUTPUTS},
            [OUTPUTS],
        ),
        (
            "med-easi",
            {
                "med-easi-test.jsonl": [
                    json.dumps({"source": source, "model_output": text, "references": [text]})
                    for source, text in zip(SOURCES, REFERENCES[0], strict=True)
                ]
            },
            REFERENCES[:1],
        ),
    ],
)
def test_imported_test_set_scores_like_its_line_files(tmp_path, name, lines_by_file, references):
    collections = import_invented_files(name, tmp_path, lines_by_file)
    predictions = ["", *OUTPUTS[1:]]
    result = stb.score(predictions, collections.pop("passage-simplification/test"))
    assert result.published == pytest.approx(stb.score_lines(predictions, SOURCES, references).published)
    assert "blank:as-is" in result.signature
    other_sources = {split: list(collection.source_texts.values()) for split, collection in collections.items()}
    assert other_sources == ({"passage-simplification/dev": ["It is precipitating ."]} if name == "pwkp" else {})


def test_cochrane_devaraj_preserves_line_order(shared, tmp_path):
    directory = shared / "data/cochrane-devaraj"
    assert "480 sources" in run_cli("import", "cochrane-devaraj", "--from", directory, "-o", tmp_path).stdout
    result = stb.score(directory / "test.target", tmp_path / "passage-simplification/test")
    assert result.scores["bleu"] == 100


def test_cochrane_unaligned_has_every_abstract_and_summary(shared, tmp_path):
    directory = shared / "data/cochrane-auto"
    run_cli("import", "cochrane-unaligned", "--from", directory, "-o", tmp_path)
    with (directory / "cochrane_docs_test.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    collection = stb.load_collection(tmp_path / "simplification/test")
    assert len(rows) == 502
    assert collection.source_texts == {row["pair_id"]: " ".join(row["complex"].split()) for row in rows}
    references = read_json(tmp_path / "simplification/test/references.json")
    assert references == {row["pair_id"]: {"simple_original": row["simple"]} for row in rows}
