"""The annotation workflow on simplified sentences: pooling, merging, agreement, and tables with the ratings."""

import csv
import json
import random
import shutil
from pathlib import Path

from benchmarks.bundles import import_collection
from benchmarks.simplification import read_lines
from benchmarks.timing import SIMPLETEXT, Command, PerformanceTarget, compute_max_growth, run_command, time_commands

_RUN_COUNT, _JUDGES = 20, ("a", "b", "c")
_SAMPLE_SIZE = 50  # items per run; the default of `pool`


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    sources, references = (read_lines(data_directory / f"asset/asset.valid.{name}") for name in ("orig", "simp.0"))
    timings = []
    for sample_size in (_SAMPLE_SIZE, 10 * _SAMPLE_SIZE):
        commands = _build_commands(sources, references, sample_size, work_directory / str(sample_size))
        timings.append(
            time_commands(
                f"judging: {sample_size} items of {_RUN_COUNT} runs", commands, max(1, rounds // 9), warm_up=[]
            )
        )
    return [PerformanceTarget("judging: worst growth at tenfold", compute_max_growth(*timings), 11)]


def _build_commands(sources: list[str], references: list[str], sample_size: int, directory: Path) -> dict[str, Command]:
    collection = import_collection(
        "passage-simplification",
        [{"snt_id": index, "source_snt": text} for index, text in enumerate(sources)],
        [{"snt_id": index, "simplified_snt": text} for index, text in enumerate(references)],
        directory,
    )
    runs, judged = _write_runs(sources, directory / "runs"), shutil.copytree(collection, directory / "judged")
    pool: Command = [
        SIMPLETEXT,
        "pool",
        runs,
        "--data",
        collection,
        f"--sample={sample_size}",
        "--judges",
        ",".join(_JUDGES),
    ]
    run_command([*pool, "-o", directory / "pool.csv"])
    merge: Command = [
        SIMPLETEXT,
        "pool",
        *(f"--merge={_fill_sheet(directory / f'pool-{judge}.csv')}" for judge in _JUDGES),
    ]
    run_command([*merge, "--data", judged])
    # No sheet or file of judgements is ever overwritten, so each round needs a new name.
    return {
        "pool": ["sh", "-c", '"$@" -o "$0/$$.xlsx"', directory, *pool],
        "pool --merge": ["sh", "-c", '"$@" -o "$0/$$.json"', directory, *merge, "--data", collection],
        "agreement": [SIMPLETEXT, "agreement", runs, "--data", judged],
        "compare -o": [SIMPLETEXT, "compare", runs, "--data", judged, "-o", directory / "tables"],
    }


def _write_runs(sources: list[str], directory: Path) -> Path:
    """Write runs that each drop different random words from `sources`, and return `directory`."""
    directory.mkdir()
    for index in range(_RUN_COUNT):
        rng = random.Random(index)
        texts = [" ".join(word for word in source.split() if rng.random() < 0.8) for source in sources]
        rows = [{"snt_id": item_index, "simplified_snt": text} for item_index, text in enumerate(texts)]
        (directory / f"team{index}_task3_drop.json").write_text(json.dumps(rows))
    return directory


def _fill_sheet(sheet: Path) -> Path:
    """Fill `sheet` with random grades, and return its path."""
    rng = random.Random(sheet.name)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(
            row | {name: rng.randint(1, 5) for name in ("meaning", "fluency", "simplicity")} for row in rows
        )
    return sheet
