"""The commands that read line-aligned text: on as many sentences as ASSET's test set has, and on ten times as many."""

from itertools import cycle, islice
from pathlib import Path

from benchmarks.simplification import read_lines
from benchmarks.timing import SIMPLETEXT, Command, PerformanceTarget, compute_max_growth, run_command, time_commands

_SENTENCE_COUNT, _SYSTEM_COUNT = 359, 3


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    timings = []
    for line_count in (_SENTENCE_COUNT, 10 * _SENTENCE_COUNT):
        commands = _build_commands(data_directory / "asset", line_count, work_directory / str(line_count))
        timings.append(
            time_commands(f"plain text: {line_count:,} sentences", commands, max(1, rounds // 9), warm_up=["lines"])
        )
    return [PerformanceTarget("plain text: worst growth at tenfold", compute_max_growth(*timings), 11)]


def _build_commands(asset: Path, line_count: int, directory: Path) -> dict[str, Command]:
    """Build the commands on ASSET's validation set, with three of its references as predictions."""
    directory.mkdir()
    sources = _write_numbered_copy(asset / "asset.valid.orig", line_count, directory)
    simple = [_write_numbered_copy(path, line_count, directory) for path in sorted(asset.glob("asset.valid.simp.*"))]
    predictions, collection = simple[:_SYSTEM_COUNT], directory / "data"
    file_arguments: Command = ["--sources", sources, "--references", *simple[_SYSTEM_COUNT:]]
    run_command([SIMPLETEXT, "import", "lines", *file_arguments, "-o", collection])
    score: Command = [SIMPLETEXT, "lines", predictions[0], *file_arguments]
    return {
        "lines": score,
        "lines --items": [*score, "--items", directory / "items.csv"],
        "lines --report": [*score, "--report", directory / "report.html"],
        "lines, spurious alone": [*score, "--metrics", "spurious"],
        "import lines": [SIMPLETEXT, "import", "lines", *file_arguments, "-o", directory / "again", "--force"],
        "score": [SIMPLETEXT, "score", predictions[0], "--data", collection],
        "compare -o, three systems": [
            SIMPLETEXT,
            "compare",
            *predictions,
            "--data",
            collection,
            "-o",
            directory / "tables",
        ],
    }


def _write_numbered_copy(path: Path, line_count: int, directory: Path) -> Path:
    """Write `line_count` lines cycled from `path`, each prefixed with its index to make it distinct."""
    texts = enumerate(islice(cycle(read_lines(path)), line_count))
    copy_path = directory / f"{path.name}.txt"
    copy_path.write_text("".join(f"In case {index}, {text}\n" for index, text in texts), encoding="utf-8")
    return copy_path
