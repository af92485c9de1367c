"""The metric `readability` against textstat, as whole processes: on 502 documents, and on one sentence."""

import json
import zipfile
from pathlib import Path

from benchmarks.simplification import read_cochrane_split, simplify_sentence
from benchmarks.timing import (
    PYTHON,
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    compute_time_ratio,
    run_command,
    time_commands,
)


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    nltk_directory = work_directory / "nltk_data"
    with zipfile.ZipFile(data_directory / "cmudict/cmudict.zip") as archive:
        archive.extractall(nltk_directory / "corpora")  # otherwise textstat downloads it
    documents = [sentences for sentences, _ in read_cochrane_split(data_directory, "cochrane_{}_test.csv").values()]
    targets = []
    for title, sources in {"502 documents": documents, "one sentence": [documents[0][:1]]}.items():
        commands = _build_commands(sources, work_directory, nltk_directory)
        actual = json.loads(run_command(commands["lines"]))["scores"]
        expected = json.loads(run_command(commands["textstat"]))
        max_difference = max(abs(actual[key] - score) for key, score in expected.items())
        timings = time_commands(f"readability: {title}", commands, rounds, warm_up=[])
        targets += [
            PerformanceTarget(
                f"readability, {title}: lines / textstat", compute_time_ratio(timings, "lines", "textstat"), 0.5
            ),
            PerformanceTarget(f"readability, {title}: score difference", max_difference, 1e-6),
        ]
    return targets


def _build_commands(documents: list[list[str]], directory: Path, nltk_directory: Path) -> dict[str, Command]:
    """Write the sentences of each of `documents` as one line, and return the commands that score an edited copy."""
    sources, predictions = directory / "sources.txt", directory / "output.txt"
    sources.write_text("\n".join(map(" ".join, documents)), encoding="utf-8")
    predictions.write_text("\n".join(" ".join(map(simplify_sentence, texts)) for texts in documents), encoding="utf-8")
    file_arguments: Command = [predictions, "--sources", sources, "--references", sources]
    return {
        "textstat": [PYTHON, "-P", Path(__file__).with_name("textstat_scores.py"), predictions, nltk_directory],
        "lines": [SIMPLETEXT, "lines", *file_arguments, "--metrics", "readability", "--json"],
    }
