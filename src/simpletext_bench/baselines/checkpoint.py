"""Batch processing with a progress bar and a checkpoint file, so that an interrupted run can resume."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import batched, chain
from pathlib import Path
from typing import Any

from simpletext_bench.cache import get_writable_cache_directory
from simpletext_bench.metrics.neural.backend import run_with_splitting
from simpletext_bench.tasks.data import compute_fingerprint

_completed_checkpoints: ContextVar[list[Path] | None] = ContextVar("completed_checkpoints", default=None)


@contextmanager
def retain_checkpoints() -> Iterator[list[Path]]:
    """Yield a list of checkpoint files to delete when the outermost such block exits without an exception.

    The checkpoint of a completed stage thus survives a failure in a later stage.
    """
    if (paths := _completed_checkpoints.get()) is not None:
        yield paths
        return
    paths = []
    token = _completed_checkpoints.set(paths)
    try:
        yield paths
    finally:
        _completed_checkpoints.reset(token)
    for path in paths:
        path.unlink(missing_ok=True)


def map_with_checkpoint(
    label: str,
    process_batch: Callable[[list[Any]], Sequence[Any]],
    inputs: Sequence[Any],
    batch_size: int,
    settings: object,
) -> list[Any]:
    """Apply `process_batch` to the distinct `inputs`, appending the results to a checkpoint file in the cache.

    A call with the same `label`, `settings` and `inputs` resumes from that file, which is deleted once the run is
    complete. Inputs, results and `settings` must be serialisable as JSON.

    Args:
        label: The caption of the progress bar.
        process_batch: Returns one result per input. A batch that runs out of memory is split and retried.
        inputs: The values to process.
        batch_size: The maximum number of inputs per call of `process_batch`.
        settings: Everything besides the inputs that the results depend on.

    Returns:
        The result for each of `inputs`, in order.
    """
    from tqdm import tqdm

    keys = [json.dumps(value, sort_keys=True) for value in inputs]
    path = get_writable_cache_directory("unfinished") / f"{compute_fingerprint([label, settings, keys])}.jsonl"
    results_by_key, intact_byte_count = _read_checkpoint(path)
    pending_inputs = {key: value for key, value in zip(keys, inputs, strict=True) if key not in results_by_key}
    pending_keys = sorted(pending_inputs, key=len, reverse=True)  # Batches of similar lengths minimise padding.
    completed_count = len(results_by_key)
    with (
        path.open("ab") as file,
        tqdm(desc=label, initial=completed_count, total=completed_count + len(pending_keys), delay=1) as progress,
    ):
        file.truncate(intact_byte_count)
        for batch_keys in batched(pending_keys, batch_size):
            batch = [pending_inputs[key] for key in batch_keys]
            results = chain.from_iterable(run_with_splitting(process_batch, batch))
            lines = [json.dumps(record) for record in zip(batch_keys, results, strict=True)]
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()
            results_by_key.update(map(json.loads, lines))  # Decoded, so that they equal the results of a resumed run.
            progress.update(len(batch))
    with retain_checkpoints() as completed_paths:
        completed_paths.append(path)
    return [results_by_key[key] for key in keys]


def _read_checkpoint(path: Path) -> tuple[dict[str, Any], int]:
    """Return the results in `path` before the first truncated or corrupt line, and their size in bytes."""
    results_by_key, byte_count = {}, 0
    complete_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    for line in complete_lines:
        try:
            key, result = json.loads(line)
            results_by_key[key] = result
        except (ValueError, TypeError):
            break
        byte_count += len(line) + 1
    return results_by_key, byte_count
