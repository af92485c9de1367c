"""Small zips of huge outputs, which must be scored or rejected in 3 s and 400 MB."""

import json
import shutil
import zipfile
from pathlib import Path

from benchmarks.bundles import build_scoring_commands, import_collection
from benchmarks.simplification import read_cochrane_split
from benchmarks.timing import Command, PerformanceTarget, Timing, time_commands

_DOCUMENT_COUNT = 12
_MAX_SECONDS, _MAX_MEGABYTES = 3, 400
# By name: the repeated text, the length of each output, the row count, and whether the run is within the limits.
_RUNS = {
    "12 x 1,000,000": ("a ", 1_000_000, 12, False),
    "500 x 1,000,000": ("a ", 1_000_000, 500, False),
    "100 x 1,000,000, ids repeated": ("a ", 1_000_000, 100, False),
    "at the limit: lines": ("a\n", 144_000, 12, True),
    "at the limit: commas": ("a,", 144_000, 12, True),
    "at the limit: sentences": ("A. ", 144_000, 12, True),
    "at the limit: non-ASCII": ("é, ", 144_000, 12, True),
    "at the limit: one word": ("a", 144_000, 12, True),
}
# Runs the command in its arguments, and fails unless its exit status is 1.
_EXPECT_REJECTION: Command = ["sh", "-c", '"$@"; test $? = 1', "sh"]


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    documents = list(read_cochrane_split(data_directory, "cochrane_{}_test.csv").values())[:_DOCUMENT_COUNT]
    sources = [{"pair_id": index, "complex": " ".join(sentences)} for index, (sentences, _) in enumerate(documents)]
    references = [{"pair_id": index, "simple_auto": text} for index, (_, text) in enumerate(documents)]
    collection = import_collection("simplification", sources, references, work_directory)
    run_file = work_directory / "run.zip"
    run_file.touch()
    commands = build_scoring_commands(collection, run_file)
    submission_directory = Path(commands["scoring program"][-2]) / "res"
    timed_commands: dict[str, Command] = {
        "score --report": [*commands["score"], "--report", work_directory / "report.html"],
        "scoring program": commands["scoring program"],
    }
    timings: list[Timing] = []
    for name, (unit, length, row_count, is_valid) in _RUNS.items():
        _write_run(run_file, (unit * length)[:length], row_count)
        shutil.rmtree(submission_directory)
        shutil.unpack_archive(run_file, submission_directory)  # as the server's worker does
        prefix = [] if is_valid else _EXPECT_REJECTION
        timings += time_commands(
            f"{name}: {'scored' if is_valid else 'rejected'}, a zip of {run_file.stat().st_size / 1e3:,.0f} KB",
            {label: [*prefix, *command] for label, command in timed_commands.items()},
            max(1, rounds // 9),
            warm_up=[],
        ).values()
    return [
        PerformanceTarget("huge outputs: seconds", max(timing.wall_seconds for timing in timings), _MAX_SECONDS),
        PerformanceTarget("huge outputs: peak MB", max(timing.peak_megabytes for timing in timings), _MAX_MEGABYTES),
    ]


def _write_run(path: Path, text: str, row_count: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("run.jsonl", "w") as file:
        for index in range(row_count):
            distinct_text = f"{index} {text}"[: len(text)]  # so that no cache applies
            row = {"pair_id": index % _DOCUMENT_COUNT, "prediction": distinct_text}
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
