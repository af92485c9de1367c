"""BERTScore on a GPU, in process: ours against bert_score, on the same model and texts, with the weights loaded."""

import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.simplification import read_documents
from benchmarks.timing import PerformanceTarget, Timing, compute_time_ratio, time_interleaved
from simpletext_bench import TextScorer
from simpletext_bench.metrics.bertscore import ENCODERS, ENGLISH_ENCODER
from simpletext_bench.metrics.neural.devices import find_gpu_type

_MODEL = ENCODERS[ENGLISH_ENCODER].model
_ABSTRACT_COUNT = 236


class Workload(NamedTuple):
    name: str
    predictions: list[str]
    references: list[list[str]]  # for each prediction
    min_speedups: dict[str, float]  # by the name of a timer


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    if not find_gpu_type() or not find_spec("bert_score"):
        print("\nSkipped the suite `gpu`, which requires a GPU and the package bert-score.")
        return []
    from bert_score import BERTScorer

    peer = BERTScorer(model_type=_MODEL.name, num_layers=_MODEL.layer_count, device=find_gpu_type())
    targets = []
    with patch.dict(os.environ, SIMPLETEXT_CACHE=str(work_directory)):
        for workload in load_workloads(data_directory):
            timings = _time_workload(workload, peer.score, work_directory, rounds)
            targets += [
                PerformanceTarget(
                    f"{workload.name}: {name} / bert_score",
                    compute_time_ratio(timings, name, "bert_score"),
                    1 / speedup,
                )
                for name, speedup in workload.min_speedups.items()
            ]
    return targets


def load_workloads(data_directory: Path) -> list[Workload]:
    """Return the workloads. The last two have no targets, and check that the speedup generalises."""

    def read_lines(path: Path) -> list[str]:
        return path.read_text(encoding="utf-8").splitlines()

    def read_asset_references(split: str) -> list[list[str]]:
        files = map(read_lines, sorted(data_directory.glob(f"asset/asset.{split}.simp.*")))
        return list(map(list, zip(*files, strict=True)))

    def read_abstracts(pattern: str, count: int | None = None) -> tuple[list[str], list[list[str]]]:
        paths = (data_directory / "cochrane-auto" / pattern.format(part) for part in ("sents", "docs"))
        documents = list(read_documents(*paths).values())[:count]
        return [" ".join(sentences) for sentences, _ in documents], [[summary] for _, summary in documents]

    access = read_lines(data_directory / "turkcorpus/outputs/ACCESS")
    return [
        Workload("ASSET test", access, read_asset_references("test"), {"ours": 8, "references prepared": 40}),
        Workload("236 abstracts", *read_abstracts("cochrane_{}_test.csv", _ABSTRACT_COUNT), {"ours": 6}),
        Workload(
            "ASSET validation",
            read_lines(data_directory / "asset/asset.valid.orig"),
            read_asset_references("valid"),
            {},
        ),
        Workload("849 training abstracts", *read_abstracts("cochraneauto_{}_train.csv"), {}),
    ]


def _time_workload(
    workload: Workload, score_with_peer: Callable[..., object], cache: Path, rounds: int
) -> dict[str, Timing]:
    _, predictions, references, _ = workload

    def create_scorer(cut: bool) -> TextScorer:
        return TextScorer(["A source."] * len(references), references, "bertscore", options={"bertscore.cut": cut})

    def score_from_scratch(cut: bool) -> object:
        return create_scorer(cut).corpus(predictions)

    def time_call(function: Callable[[], object]) -> Timing:
        """Time `function`. It returns its scores in host memory, so no GPU synchronisation is needed."""
        shutil.rmtree(cache / "vectors", ignore_errors=True)
        start = np.array([time.perf_counter(), time.process_time()])
        function()
        return Timing(*(np.array([time.perf_counter(), time.process_time()]) - start))

    functions: dict[str, Callable[[], object]] = {
        "bert_score": partial(score_with_peer, predictions, references),
        "ours": partial(score_from_scratch, False),
        "ours, cut at 512 tokens": partial(score_from_scratch, True),
        "references prepared": partial(create_scorer(False).corpus, predictions),
    }
    for function in functions.values():  # loads the weights and the GPU's kernels
        function()
    return time_interleaved(
        workload.name, {name: partial(time_call, function) for name, function in functions.items()}, rounds
    )
