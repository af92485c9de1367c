"""`TextScorer` in process: SARI against EASSE's function, BLEU against bleuscore, and memory over many calls."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.simplification import read_cochrane_split, read_lines, simplify_sentence
from benchmarks.timing import (
    PYTHON,
    Command,
    PerformanceTarget,
    Timing,
    compute_time_ratio,
    run_command,
    time_interleaved,
)
from simpletext_bench import TextScorer

_CANDIDATE_COUNT = 64
_CALLS_WITH_NEW_WORDS = 100_000
# Runs in a separate process, so that the peak memory is the scorer's alone.
_MEMORY_SCRIPT = """
import resource, sys
from simpletext_bench import TextScorer
scorer = TextScorer(["The analgesic attenuated the pain."], [["The drug eased the pain."]], "sari")
for call in range(int(sys.argv[1])):
    scorer.each([f"The Drug{call} eased{call}, the pain{call}."])
    if call in (1000, int(sys.argv[1]) - 1):
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


class Texts(NamedTuple):
    sources: Sequence[str]
    predictions: Sequence[str]
    references: Sequence[Sequence[str]]  # for each source

    def select(self, indices: Sequence[int]) -> "Texts":
        sources, predictions = (
            [self.sources[index] for index in indices],
            [self.predictions[index] for index in indices],
        )
        return Texts(sources, predictions, [self.references[index] for index in indices])


type TimedFunction = Callable[[], tuple[Timing, list[float]]]  # returns its own timing and its scores
type EasseWorker = Callable[[Sequence[Texts]], tuple[Timing, list[float]]]


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    targets = []
    if command := shutil.which("easse"):
        with _start_easse_worker(Path(command)) as easse:
            for name, texts in [
                ("ASSET test", _read_asset(data_directory, "test")),
                ("ASSET valid", _read_asset(data_directory, "valid")),
            ]:
                targets += _benchmark_sari(name, texts, easse, rounds)
    else:
        print("\nSkipped SARI, which requires the command `easse` on PATH.")
    if find_spec("bleuscore"):
        targets += [
            _benchmark_bleu(data_directory, file_name, rounds)
            for file_name in ["cochrane_{}_test.csv", "cochraneauto_{}_train.csv"]
        ]
    else:
        print("\nSkipped BLEU, which requires the package bleuscore.")
    initial_megabytes, final_megabytes = map(
        float, run_command([PYTHON, "-c", _MEMORY_SCRIPT, str(_CALLS_WITH_NEW_WORDS)]).split()
    )
    return [
        *targets,
        PerformanceTarget(
            f"MB gained in {_CALLS_WITH_NEW_WORDS:,} calls with new words", final_megabytes - initial_megabytes, 1
        ),
    ]


def _read_asset(data_directory: Path, split: str) -> Texts:
    """Read an ASSET `split`. The validation set has no system predictions, so they are derived from its sources."""
    sources = read_lines(data_directory / f"asset/asset.{split}.orig")
    predictions = (
        read_lines(data_directory / "turkcorpus/outputs/ACCESS")
        if split == "test"
        else list(map(simplify_sentence, sources))
    )
    references = [read_lines(path) for path in sorted(data_directory.glob(f"asset/asset.{split}.simp.*"))]
    return Texts(sources, predictions, list(zip(*references, strict=True)))


def _benchmark_sari(name: str, texts: Texts, easse: EasseWorker, rounds: int) -> list[PerformanceTarget]:
    rng, all_indices = random.Random(0), range(len(texts.sources))

    def compare_with_easse(
        label: str, our_function: Callable[[], list[float]], calls: Sequence[Texts], limit: float, call_count: int
    ) -> PerformanceTarget:
        title = f"{name}: {label}"
        return PerformanceTarget(
            title,
            _measure_time_ratio(
                title, partial(_time_function, our_function), "EASSE", partial(easse, calls), rounds, call_count
            ),
            limit,
        )

    single_item_calls = [texts.select([index]) for index in rng.sample(all_indices, 200)]
    single_reference_calls = [single._replace(references=[single.references[0][:1]]) for single in single_item_calls]
    targets = [
        compare_with_easse(f"1 unprepared, {references}", partial(_score_with_new_scorers, calls), calls, 2, len(calls))
        for references, calls in [("ten references", single_item_calls), ("one reference", single_reference_calls)]
    ]
    scorer = TextScorer(texts.sources, texts.references, "sari")
    for batch_size, batch_count, speedup in [(1, 200, 2), (8, 50, 10), (359, 3, 30)]:
        batches = [rng.sample(all_indices, batch_size) for _ in range(batch_count)]
        our_function = partial(
            _score_with_shared_scorer,
            scorer,
            [([texts.predictions[index] for index in indices], indices) for indices in batches],
        )
        targets.append(
            compare_with_easse(
                f"{batch_size} prepared", our_function, list(map(texts.select, batches)), 1 / speedup, batch_count
            )
        )

    index = rng.choice(all_indices)
    source, candidates = texts.sources[index], _generate_candidates(texts.references[index], rng)
    pairs = [Texts([source], [prediction], [[reference]]) for reference in candidates for prediction in candidates]
    score_pairs = partial(_score_all_pairs, source, candidates)
    return [
        *targets,
        compare_with_easse(f"{_CANDIDATE_COUNT} candidates, each against each", score_pairs, pairs, 1 / 30, 1),
    ]


def _score_with_new_scorers(calls: Sequence[Texts]) -> list[float]:
    return [
        TextScorer(sources, references, "sari").corpus(predictions)["sari"]
        for sources, predictions, references in calls
    ]


def _score_with_shared_scorer(scorer: TextScorer, calls: Sequence[tuple[list[str], list[int]]]) -> list[float]:
    return [scorer.corpus(predictions, indices)["sari"] for predictions, indices in calls]


def _generate_candidates(references: Sequence[str], rng: random.Random) -> list[str]:
    """Join prefixes and suffixes of `references` into distinct candidates. Duplicates would be faster to score."""
    candidates: dict[str, None] = {}
    while len(candidates) < _CANDIDATE_COUNT:
        first, second = (text.split() for text in rng.sample(references, 2))
        split_index = rng.randrange(len(first))
        candidates[" ".join(first[:split_index] + second[split_index:])] = None
    return list(candidates)


def _score_all_pairs(source: str, candidates: list[str]) -> list[float]:
    count = len(candidates)
    scorer = TextScorer([source] * count, [[candidate] for candidate in candidates], "sari")
    return list(scorer.each(candidates * count, np.arange(count).repeat(count))["sari"].tolist())


def _benchmark_bleu(data_directory: Path, file_name: str, rounds: int) -> PerformanceTarget:
    import bleuscore

    documents = read_cochrane_split(data_directory, file_name).values()
    sources = [" ".join(sentences) for sentences, _ in documents]
    predictions, references = list(map(simplify_sentence, sources)), [[reference] for _, reference in documents]

    def score_with_text_scorer() -> list[float]:
        return [TextScorer(sources, references, "bleu").corpus(predictions)["bleu"]]

    def score_with_bleuscore() -> list[float]:
        scores: dict[str, Any] = bleuscore.compute(references=references, predictions=predictions)
        return [100 * scores["bleu"]]

    title = f"BLEU of {len(sources)} documents, unprepared"
    return PerformanceTarget(
        title,
        _measure_time_ratio(
            title,
            partial(_time_function, score_with_text_scorer),
            "bleuscore",
            partial(_time_function, score_with_bleuscore),
            rounds,
            1,
        ),
        1,
    )


def _measure_time_ratio(
    title: str, our_function: TimedFunction, peer_name: str, peer_function: TimedFunction, rounds: int, call_count: int
) -> float:
    """Return our wall time divided by the peer's, after a warm-up round that checks that their scores match."""
    if not np.allclose(our_function()[1], peer_function()[1], rtol=0, atol=1e-6):
        sys.exit(f"{title}: the scores differ from those of {peer_name}.")

    def time_per_call(function: TimedFunction) -> Timing:
        timing, _ = function()
        return Timing(timing.wall_seconds / call_count, timing.cpu_seconds / call_count)

    timings = time_interleaved(
        title,
        {peer_name: partial(time_per_call, peer_function), "TextScorer": partial(time_per_call, our_function)},
        rounds,
    )
    return compute_time_ratio(timings, "TextScorer", peer_name)


def _time_function(function: Callable[[], list[float]]) -> tuple[Timing, list[float]]:
    start, cpu_start = time.perf_counter(), time.process_time()
    scores = function()
    return Timing(time.perf_counter() - start, time.process_time() - cpu_start), scores


@contextmanager
def _start_easse_worker(command: Path) -> Iterator[EasseWorker]:
    """Start easse_calls.py in the environment of EASSE's `command`, because EASSE has its own dependencies."""
    program: Command = [command.resolve().with_name("python"), "-I", Path(__file__).with_name("easse_calls.py")]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def time_calls(calls: Sequence[Texts]) -> tuple[Timing, list[float]]:
            assert process.stdin and process.stdout
            arguments = [(call.sources, call.predictions, list(zip(*call.references, strict=True))) for call in calls]
            print(json.dumps(arguments), file=process.stdin, flush=True)
            seconds, cpu_seconds, scores = json.loads(process.stdout.readline())
            return Timing(seconds, cpu_seconds), scores

        yield time_calls
