"""Runs computations that release the GIL on the CPUs that the calling thread leaves idle."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


def count_usable_cpus() -> int:
    """Count the CPUs that the process's affinity allows."""
    if sys.version_info >= (3, 13):
        return os.process_cpu_count() or 1
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _count_spare_cpus() -> int:
    """Count the usable CPUs other than the calling thread's. A worker process has none, since its pool uses them."""
    multiprocessing = sys.modules.get("multiprocessing")  # It is slow to import, and every worker has imported it.
    return 0 if multiprocessing and multiprocessing.parent_process() else count_usable_cpus() - 1


class BackgroundCalls[Result]:
    """Thread-safe `calls` that run in background threads for the duration of a `with` block.

    Leaving the block cancels the calls that have not started, and joins the threads. A single call starts no thread.
    """

    def __init__(self, calls: Sequence[Callable[[], Result]]) -> None:
        self._calls = calls
        self._futures: dict[int, Future[Result]] = {}
        self._executor: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        if len(self._calls) > 1 and (thread_count := _count_spare_cpus()):
            # Executors raise RuntimeError after the main thread has exited. `collect_results` then runs the calls.
            with suppress(RuntimeError):
                from concurrent.futures import ThreadPoolExecutor

                self._executor = ThreadPoolExecutor(thread_count)
                self._futures = dict(enumerate(map(self._executor.submit, self._calls)))
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def collect_results(self) -> list[Result]:
        """Return the result of each call. The calling thread runs those that have not started, last to first."""
        results = []
        for index, call in reversed(list(enumerate(self._calls))):
            future = self._futures.get(index)
            results.append(call() if future is None or future.cancel() else future.result())
        return results[::-1]
