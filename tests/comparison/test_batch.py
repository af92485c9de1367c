"""Scoring runs in worker processes."""

import os
import shutil

import pytest

import simpletext_bench as stb
from simpletext_bench.api.comparison import run_comparison
from simpletext_bench.baselines.runner import generate_trivial_runs
from simpletext_bench.codabench.eligibility import EligibilityCriteria
from simpletext_bench.comparison import batch
from simpletext_bench.comparison.output import build_comparison_files
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, write_json


@pytest.fixture
def pool_sizes(monkeypatch):
    """Report two CPUs, and record the worker count of each pool."""
    sizes, executor = [], batch.ProcessPoolExecutor
    monkeypatch.setattr(batch, "count_usable_cpus", lambda: 2)
    monkeypatch.setattr(batch, "ProcessPoolExecutor", lambda size, *rest: sizes.append(size) or executor(size, *rest))
    return sizes


def write_runs(directory, collection):
    runs = [*generate_trivial_runs(collection).values(), collection.references.to_run_rows(), [{"unknown": 1}]]
    return [write_json(directory / f"{index}.json", rows) for index, rows in enumerate(runs * 2)]


@pytest.mark.parametrize("split", [*(f"{task}/dev" for task in TASKS), "lexical-simplification/dev-es"])
def test_parallel_comparison_writes_same_files_as_single_process(tmp_path, monkeypatch, pool_sizes, split):
    monkeypatch.setattr(batch, "_POOL_STARTUP_SECONDS", 0)
    collection = stb.load_collection(shutil.copytree(DEMO_DATA / split, tmp_path / "data"))
    paths = write_runs(tmp_path, collection)

    def create_files(is_parallel):
        outcome = run_comparison(
            paths, stb.Scorer(collection), EligibilityCriteria(), is_parallel=is_parallel, with_details=True
        )
        return build_comparison_files(*outcome, (), {})

    assert create_files(is_parallel=True) == create_files(is_parallel=False)
    assert pool_sizes == [2]


def test_parallel_compare_starts_no_process_pool_if_startup_exceeds_scoring_time(tmp_path, monkeypatch, pool_sizes):
    monkeypatch.setattr(batch, "_POOL_STARTUP_SECONDS", 60)
    collection = stb.load_collection(task="retrieval")
    with pytest.warns(UserWarning, match="Excluded"):
        assert len(stb.compare(write_runs(tmp_path, collection), collection, parallel=True)) >= 6
    assert pool_sizes == []


@pytest.mark.parametrize(
    ("min_bytes", "is_parallel", "expected_count"), [(1, True, 1), (1, False, 0), (2**30, True, 0)]
)
def test_process_context_starts_early_only_for_large_runs(
    tmp_path, monkeypatch, pool_sizes, min_bytes, is_parallel, expected_count
):
    started_batches = []
    monkeypatch.setattr(batch, "_POOL_STARTUP_SECONDS", 60)
    monkeypatch.setattr(batch, "_MIN_BYTES_TO_PRESTART", min_bytes)
    monkeypatch.setattr(batch.BatchScorer, "_start_process_context", lambda self: started_batches.append(self))
    collection = stb.load_collection(task="retrieval")
    with pytest.warns(UserWarning, match="Excluded"):
        stb.compare(write_runs(tmp_path, collection), collection, parallel=is_parallel)
    assert len(started_batches) == expected_count


def test_cpu_count_respects_affinity():
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("this platform has no CPU affinity")
    allowed_cpus = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed_cpus)})
        assert batch.count_usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed_cpus)
