"""Classification at the size of 2027's sycophancy data, against a bare `json.load` of the same files."""

import json
import random
from itertools import cycle, islice
from pathlib import Path

from benchmarks.labels import build_load_and_score_commands
from benchmarks.timing import PerformanceTarget, compute_time_ratio, time_commands

_ROW_COUNT = 250_000
_LABELS = ("background", "objective", "methods", "results", "conclusions")


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    sentences = [" ".join(entry["tokens"]) for entry in json.loads((data_directory / "sciad/dev.json").read_bytes())]
    generator, rows = random.Random(0), []
    for index, text in enumerate(islice(cycle(sentences), _ROW_COUNT)):
        item = {"id": f"test_{index:06}"}
        expected, predicted = ({"label": label} for label in generator.choices(_LABELS, k=2))
        rows.append((item | {"text": f"{text} {index}"}, item | expected, item | predicted))
    commands = build_load_and_score_commands("classification", iter(rows), work_directory)
    timings = time_commands(f"classification: {_ROW_COUNT:,} rows", commands, max(1, rounds // 3), ["json.load"])
    return [
        PerformanceTarget("classification: score / json.load", compute_time_ratio(timings, "score", "json.load"), 2.5),
        PerformanceTarget("classification: peak MB", timings["score"].peak_megabytes, 1000),
    ]
