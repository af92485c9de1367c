"""Lexical and passage simplification, whose real runs are so small that they are compared with start-up time."""

import json
from collections.abc import Callable
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

from benchmarks.bundles import Rows, build_scoring_commands, import_collection
from benchmarks.simplification import read_lines
from benchmarks.timing import PYTHON, SIMPLETEXT, Command, PerformanceTarget, compute_time_ratio, time_commands

_START_UP_COMMANDS: dict[str, Command] = {
    "import numpy": [PYTHON, "-c", "import numpy"],
    "import numpy, pandas": [PYTHON, "-c", "import numpy, pandas"],
    "--help": [SIMPLETEXT, "--help"],
}


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    targets = []
    table_builders: dict[str, Callable[[Path, int], tuple[Rows, Rows, Rows]]] = {
        "lexical-simplification": _build_lexical_tables,
        "passage-simplification": _build_passage_tables,
    }
    for task, build_tables in table_builders.items():
        seconds = {}
        for scale in (1, 10, 100):
            sources, references, run = build_tables(data_directory, scale)
            directory = work_directory / f"{task}-{scale}"
            collection = import_collection(task, sources, references, directory)
            (directory / "run.json").write_text(json.dumps(run))
            commands = (_START_UP_COMMANDS if scale == 1 else {}) | build_scoring_commands(
                collection, directory / "run.json"
            )
            timings = time_commands(
                f"{task}: {len(run):,} items", commands, rounds if scale == 1 else max(1, rounds // 3)
            )
            seconds[scale] = timings["score"].wall_seconds
            if scale == 1:
                start_up = timings["--help"].wall_seconds + timings["import numpy, pandas"].wall_seconds
                targets.append(PerformanceTarget(f"{task}: score / start-up", seconds[1] / start_up, 2))
                help_ratio = compute_time_ratio(timings, "--help", "import numpy")
        targets += [
            PerformanceTarget(
                f"{task}: {10 * scale} / {scale} times the size", seconds[10 * scale] / seconds[scale], 11
            )
            for scale in (1, 10)
        ]
    return [*targets, PerformanceTarget("--help / import numpy", help_ratio, 3)]


def _build_lexical_tables(data_directory: Path, scale: int) -> tuple[Rows, Rows, Rows]:
    def read_rows(name: str) -> Rows:
        lines = [line.split("\t") for line in read_lines(data_directory / "tsar2022" / name)]
        return [
            {
                "sentence": f"{sentence} {suffix}",
                "complex_word": word,
                "substitutes": [f"{substitute}{suffix}" for substitute in substitutes],
            }
            for suffix in map("".join, islice(product(ascii_lowercase, repeat=2), scale))
            for sentence, word, *substitutes in lines
        ]

    gold = read_rows("tsar2022_en_test_gold.tsv")
    return gold, gold, read_rows("runs/tsar2022_test_en_UniHD_1.tsv")


def _build_passage_tables(data_directory: Path, scale: int) -> tuple[Rows, Rows, Rows]:
    def read_rows(field: str, *paths: Path) -> Rows:
        return [
            {"snt_id": f"{suffix}_{index}", field: f"{text} {suffix}"}
            for path in paths
            for index, text in enumerate(read_lines(path))
            for suffix in range(scale)
        ]

    references = read_rows("simplified_snt", *data_directory.glob("asset/asset.test.simp.*"))
    return (
        read_rows("source_snt", data_directory / "asset/asset.test.orig"),
        references,
        read_rows("simplified_snt", data_directory / "turkcorpus/outputs/ACCESS"),
    )
