"""Regression on 250,000 rows, against a bare `json.load` of the same files."""

import random
from itertools import cycle, islice
from pathlib import Path

from benchmarks.labels import build_load_and_score_commands
from benchmarks.timing import PerformanceTarget, compute_time_ratio, time_commands

_ROW_COUNT = 250_000


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    lines = (data_directory / "complex/lcp_single_train.tsv").read_text(encoding="utf-8").splitlines()
    generator, rows = random.Random(0), []
    for index, line in enumerate(islice(cycle(lines[1:]), _ROW_COUNT)):
        item, (*_, sentence, _, complexity) = {"id": f"test_{index:06}"}, line.split("\t")
        expected, predicted = {"value": float(complexity)}, {"value": generator.gauss(float(complexity), 0.1)}
        rows.append((item | {"text": f"{sentence} {index}"}, item | expected, item | predicted))
    commands = build_load_and_score_commands("regression", iter(rows), work_directory)
    timings = time_commands(f"regression: {_ROW_COUNT:,} rows", commands, max(1, rounds // 3), ["json.load"])
    return [
        PerformanceTarget("regression: score / json.load", compute_time_ratio(timings, "score", "json.load"), 3),
        PerformanceTarget("regression: peak MB", timings["score"].peak_megabytes, 1000),
    ]
