"""The label tasks at the size of 2026's training data, against a bare `json.load` of the same files."""

import json
import random
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.bundles import import_collection
from benchmarks.timing import PYTHON, SIMPLETEXT, Command, PerformanceTarget, compute_time_ratio, time_commands
from simpletext_bench.metrics.items import ERROR_LABELS, NO_OVERGENERATION_LABEL, OVERGENERATION_TYPES

type Row = dict[str, Any]
type RowTriples = Iterator[tuple[Row, Row, Row]]  # each item's source, reference and prediction

_SENTENCE_COUNT, _SENTENCES_PER_DOCUMENT = 350_000, 10
_LOAD_SCRIPT = "import json, sys; [json.load(open(path, 'rb')) for path in sys.argv[1:]]"


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    sentences = [" ".join(entry["tokens"]) for entry in json.loads((data_directory / "sciad/dev.json").read_bytes())]
    # Cycle through real sentences, with an index appended to make each distinct.
    texts = [f"{text} {index}" for index, text in enumerate(islice(cycle(sentences), _SENTENCE_COUNT))]
    targets = []
    for task, generate_rows in [
        ("overgeneration", _generate_overgeneration_rows),
        ("spurious-sentences", _generate_spurious_rows),
        ("error-types", _generate_error_type_rows),
    ]:
        commands = build_load_and_score_commands(task, generate_rows(texts, random.Random(0)), work_directory / task)
        timings = time_commands(
            f"{task}: {_SENTENCE_COUNT:,} labelled sentences", commands, max(1, rounds // 3), ["json.load"]
        )
        targets += [
            PerformanceTarget(f"{task}: score / json.load", compute_time_ratio(timings, "score", "json.load"), 3),
            PerformanceTarget(f"{task}: peak MB", timings["score"].peak_megabytes, 1000),
        ]
    return targets


def build_load_and_score_commands(task: str, rows: RowTriples, directory: Path) -> dict[str, Command]:
    sources, references, predictions = zip(*rows, strict=True)
    collection, run = import_collection(task, sources, references, directory), directory / "run.json"
    run.write_text(json.dumps([row | {"run_id": "team_task2_rules"} for row in predictions]))
    return {
        "json.load": [PYTHON, "-c", _LOAD_SCRIPT, run, collection / "sources.json", collection / "references.json"],
        "score": [SIMPLETEXT, "score", run, "--data", collection],
    }


def _generate_overgeneration_rows(texts: list[str], rng: random.Random) -> RowTriples:
    for start in range(0, len(texts), _SENTENCES_PER_DOCUMENT):
        item, sentences = {"id": f"d{start}"}, texts[start : start + _SENTENCES_PER_DOCUMENT]
        expected, predicted = (
            rng.choices([NO_OVERGENERATION_LABEL, *OVERGENERATION_TYPES], [90, 2, 2, 2, 2, 2], k=len(sentences))
            for _ in range(2)
        )
        source = {"source": " ".join(reversed(sentences)), "sentences": sentences}
        yield item | source, item | {"labels": expected}, item | {"labels": predicted}


def _generate_spurious_rows(texts: list[str], rng: random.Random) -> RowTriples:
    for index, text in enumerate(texts):
        abs_id = f"G{index % 20}.1_{index // 100}"
        item = {"gen_id": f"{rng.getrandbits(32)}//{abs_id}//{index}"}
        expected, predicted = ({"is_spurious": rng.random() < 0.9} for _ in range(2))
        yield item | {"abs_id": abs_id, "sentence": text}, item | expected, item | predicted


def _generate_error_type_rows(texts: list[str], rng: random.Random) -> RowTriples:
    for index, text in enumerate(texts):
        item = {"simp_id": f"{rng.getrandbits(32)}-{index}"}
        source = {"snt_id": f"G1.1_{index // 16}", "source sentence": texts[index // 16], "simplified sentence": text}
        expected, predicted = (
            {label: label == true_label for label in ERROR_LABELS} for true_label in rng.choices(ERROR_LABELS, k=2)
        )
        yield item | source, item | expected, item | predicted
