"""`compare` over 502 documents: 40 runs, or the 132 of the 2025 track."""

import json
import random
from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path

from benchmarks.bundles import import_collection
from benchmarks.simplification import Documents, read_cochrane_split, simplify_sentence
from benchmarks.timing import SACREBLEU, SIMPLETEXT, Command, PerformanceTarget, compute_time_ratio, time_commands

_DOCUMENT_COUNT = 502
type Sentences = Mapping[str, list[str]]  # by document id


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    return _time_comparisons(data_directory, work_directory, rounds, run_count=40, max_ratios={"compare": 5})


def benchmark_full_size(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    max_ratios = {"compare": 12, "compare -o": 18}
    return _time_comparisons(data_directory, work_directory, rounds, run_count=132, max_ratios=max_ratios)


def _time_comparisons(
    data_directory: Path, work_directory: Path, rounds: int, run_count: int, max_ratios: Mapping[str, float]
) -> list[PerformanceTarget]:
    """Time the commands in `max_ratios`, which has the target of each as a multiple of sacrebleu's time on one run."""
    test = read_cochrane_split(data_directory, "cochrane_{}_test.csv")
    edited = {pair_id: list(map(simplify_sentence, sentences)) for pair_id, (sentences, _) in test.items()}
    # Held-out data. Its predictions are derived from the references, so they differ greatly from the sources.
    train = dict(islice(read_cochrane_split(data_directory, "cochraneauto_{}_train.csv").items(), _DOCUMENT_COUNT))
    rewritten = {pair_id: _split_evenly(reference, len(sentences)) for pair_id, (sentences, reference) in train.items()}
    targets = []
    for name, documents, predictions in [("test", test, edited), ("train", train, rewritten)]:
        commands = _build_commands(documents, predictions, run_count, work_directory / name)
        timings = time_commands(
            f"{run_count} runs over {_DOCUMENT_COUNT} {name} documents, and sacrebleu on one of them",
            {label: commands[label] for label in ["sacrebleu", *max_ratios]},
            max(1, rounds // 3),
            warm_up=["sacrebleu"],
        )
        targets += [
            PerformanceTarget(
                f"{name}: {label} / sacrebleu on one run", compute_time_ratio(timings, label, "sacrebleu"), max_ratio
            )
            for label, max_ratio in max_ratios.items()
        ]
        megabytes = 3 * timings["compare"].peak_megabytes
        targets.append(PerformanceTarget(f"{name}: MB of three processes, each at its peak", megabytes, 2000))
    return targets


def _split_evenly(text: str, part_count: int) -> list[str]:
    words = text.split()
    return [
        " ".join(words[part * len(words) // part_count : (part + 1) * len(words) // part_count])
        for part in range(part_count)
    ]


def _build_commands(
    documents: Documents, predictions: Sentences, run_count: int, directory: Path
) -> dict[str, Command]:
    sources = [
        {"pair_id": pair_id, "sent_id": index, "complex": sentence}
        for pair_id, (sentences, _) in documents.items()
        for index, sentence in enumerate(sentences)
    ]
    references = [{"pair_id": pair_id, "simple_original": text} for pair_id, (_, text) in documents.items()]
    collection = import_collection("simplification", sources, references, directory)
    (directory / "runs").mkdir()
    for index in range(run_count):
        texts = _generate_run(predictions, index)
        rows: list[dict[str, object]]
        if index % 2:
            rows = [row | {"prediction": text} for row, text in zip(sources, chain(*texts.values()), strict=True)]
        else:
            rows = [{"pair_id": pair_id, "prediction": " ".join(sentences)} for pair_id, sentences in texts.items()]
        run_id = f"team{index % 18}_task1_{index}"
        (directory / "runs" / f"{index}.json").write_text(json.dumps([row | {"run_id": run_id} for row in rows]))
    lines = {
        "output": map(" ".join, _generate_run(predictions, 0).values()),
        "references": (text for _, text in documents.values()),
    }
    for name, file_lines in lines.items():
        (directory / f"{name}.txt").write_text("".join(f"{line}\n" for line in file_lines), encoding="utf-8")
    compare: Command = [SIMPLETEXT, "compare", directory / "runs", "--data", collection]
    return {
        "sacrebleu": [SACREBLEU, directory / "references.txt", "-i", directory / "output.txt"],
        "compare": compare,
        "compare -o": [*compare, "-o", directory / "tables"],
    }


def _generate_run(predictions: Sentences, index: int) -> Sentences:
    """Drop random words from `predictions` at a rate that depends on `index`, so that no two runs share a text."""
    rng, rate = random.Random(index), 0.02 + index / 1000
    return {
        pair_id: [" ".join([word for word in text.split() if rng.random() > rate]) for text in sentences]
        for pair_id, sentences in predictions.items()
    }
