"""The definitions task, against a plain script that uses the usual libraries, and against Codabench's time limit."""

import json
import re
from itertools import cycle, islice
from pathlib import Path

from benchmarks.bundles import build_bundle, build_scoring_commands, import_collection
from benchmarks.timing import (
    PYTHON,
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    compute_time_ratio,
    run_command,
    time_commands,
)

_PLAIN_SCRIPT = Path(__file__).with_name("plain_definitions.py")


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    explanations = _read_explanations(data_directory)
    # Predictions are as long as the references, but never equal one, whose embedding would be cached.
    references = [f"{term} is {text}" for text, (term, _) in explanations.items()]
    predictions = [
        f"{term} means {text}" for (term, _), text in zip(explanations.values(), list(explanations)[1:], strict=False)
    ]
    rounds = max(1, rounds // 3)
    commands = _build_commands(references[:2000], predictions[:2000], work_directory / "real")
    timings = time_commands("2,000 distinct real definitions", commands, rounds, warm_up=["score"])
    time_commands(
        "20 definitions", _build_commands(references[:20], predictions[:20], work_directory / "small"), rounds
    )
    ratio = compute_time_ratio(timings, "score", "plain script")
    return [PerformanceTarget("definitions: score / plain script", ratio, 1 / 6)]


def benchmark_full_size(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    """Rehearse at the size of 2023: 15,056 distinct predictions for 800 terms, half with two sentences."""
    abstracts = json.loads((data_directory / "jebs/abstracts.json").read_bytes())
    sentences = list(
        dict.fromkeys(text for texts in abstracts.values() for text in texts if 6 <= len(text.split()) <= 30)
    )
    texts = list(_read_explanations(data_directory))
    pairs = enumerate(islice(zip(cycle(texts), cycle(sentences)), 15_100))
    predictions = [
        f"It is {text}. {sentence}" if index % 2 else f"It is {text}, {' '.join(sentence.split()[:9])}."
        for index, (text, sentence) in pairs
    ]
    predictions = list(dict.fromkeys(predictions))[:15_056]
    mean_length = sum(len(prediction.split()) for prediction in predictions) / len(predictions)
    print(f"\n{len(set(predictions)):,} distinct predictions, of {mean_length:.0f} words on average")
    collection, run_file = _write_collection_and_run(
        list(islice(cycle(texts[:800]), len(predictions))), predictions, work_directory
    )
    stdout = run_command([SIMPLETEXT, "rehearse", build_bundle(collection), run_file])
    (seconds,) = re.findall(r"scoring: exit status 0, ([\d.]+) s", stdout)
    return [PerformanceTarget("definitions: seconds to score 15,056 in a rehearsal", float(seconds), 600)]


def _build_commands(references: list[str], predictions: list[str], directory: Path) -> dict[str, Command]:
    collection, run_file = _write_collection_and_run(references, predictions, directory)
    plain_script: Command = [PYTHON, _PLAIN_SCRIPT, run_file, collection / "references.json"]
    return {"plain script": plain_script} | build_scoring_commands(collection, run_file)


def _read_explanations(data_directory: Path) -> dict[str, tuple[str, str]]:
    """Return the term and abstract id of each distinct explanation in JEBS."""
    annotations = json.loads((data_directory / "jebs/training.json").read_bytes()) | json.loads(
        (data_directory / "jebs/testing.json").read_bytes()
    )
    return {
        text.strip(): (term, abstract)
        for abstract, terms in annotations.items()
        for term, edits in terms.items()
        for kind, text in edits
        if kind == "EXPLAIN" and text.strip()
    }


def _write_collection_and_run(references: list[str], predictions: list[str], directory: Path) -> tuple[Path, Path]:
    def build_rows(field: str, texts: list[str]) -> list[dict[str, object]]:
        return [{"snt_id": f"s{index}", "term": "term", field: text} for index, text in enumerate(texts)]

    collection = import_collection(
        "definitions",
        build_rows("source_snt", ["A term."] * len(predictions)),
        build_rows("definition", references),
        directory,
    )
    (directory / "run.json").write_text(json.dumps(build_rows("definition", predictions)))
    return collection, directory / "run.json"
