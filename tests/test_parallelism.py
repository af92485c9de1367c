import multiprocessing
import subprocess
import sys
import threading
from functools import partial

import pytest

from simpletext_bench import parallelism
from simpletext_bench.metrics import edits
from simpletext_bench.parallelism import BackgroundCalls
from tests.metrics.examples import Example, score_examples

TIMEOUT_SECONDS = 30


@pytest.fixture(autouse=True)
def two_cpus(monkeypatch):
    monkeypatch.setattr(parallelism, "count_usable_cpus", lambda: 2)


def test_results_keep_order_when_both_threads_run_calls():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def wait_for_other_thread(value):
        barrier.wait()
        return value

    with BackgroundCalls([partial(wait_for_other_thread, value) for value in range(6)]) as calls:
        assert calls.collect_results() == list(range(6))


def test_results_are_computed_without_with_block():
    assert BackgroundCalls([threading.get_ident] * 2).collect_results() == [threading.get_ident()] * 2


@pytest.mark.parametrize(("call_count", "cpu_count", "parent_process"), [(1, 2, None), (2, 1, None), (2, 2, object())])
def test_single_call_single_cpu_and_worker_process_start_no_thread(monkeypatch, call_count, cpu_count, parent_process):
    monkeypatch.setattr(parallelism, "count_usable_cpus", lambda: cpu_count)
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: parent_process)
    threads = set(threading.enumerate())
    with BackgroundCalls([int] * call_count) as calls:
        assert set(threading.enumerate()) <= threads
        assert calls.collect_results() == [0] * call_count


def test_interrupt_cancels_pending_calls_and_joins_threads():
    started, completed, threads = threading.Event(), [], set(threading.enumerate())

    def run_slow_call():
        started.set()
        completed.append(threading.Event().wait(0.05))

    def interrupt_after_first_start():
        with BackgroundCalls([run_slow_call] * 100):
            assert started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt_after_first_start()
    assert 1 <= len(completed) < 100
    assert set(threading.enumerate()) <= threads


def test_background_exception_reaches_caller():
    started = threading.Event()

    def raise_error():
        started.set()
        raise MemoryError

    with BackgroundCalls([raise_error, int]) as calls:
        assert started.wait(TIMEOUT_SECONDS)
        with pytest.raises(MemoryError):
            calls.collect_results()


@pytest.mark.parametrize("module", ["os", "concurrent.futures.thread"])
def test_results_are_computed_after_main_thread_exits(module):
    script = f"""
import threading, {module}
from simpletext_bench import parallelism

def print_results():
    threading.main_thread().join()
    with parallelism.BackgroundCalls([int, float]) as calls:
        print(calls.collect_results())

parallelism.count_usable_cpus = lambda: 2
threading.Thread(target=print_results).start()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("[0, 0.0]\n", "")


def test_edit_statistics_are_independent_of_call_size(monkeypatch):
    items = [Example("a b c d " * count, "a c e " * (7 - count), ("a b",)) for count in range(7)]
    expected = score_examples(items)
    monkeypatch.setattr(edits, "_CHARACTER_PAIRS_PER_CALL", 500)
    assert score_examples(items) == expected
