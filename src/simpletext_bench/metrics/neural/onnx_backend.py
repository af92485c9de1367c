"""Runs an ONNX export on the CPU with onnxruntime. This is the only backend in a bundle."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, override

import numpy as np
from tokenizers import Tokenizer

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.neural.backend import Backend
from simpletext_bench.metrics.neural.model import GRAPH_FILE, METADATA_FILE, TOKENIZER_FILE, ModelMetadata

_MAX_THREADS = 16  # a container may see far more processors than it may use


class OnnxBackend(Backend):
    """The export in `directory`. Its graph has no attention mask, so no output depends on the rest of its batch."""

    array_module = np
    supports_padding = False
    batch_tokens = 384  # small enough for the processor's cache
    chunk_tokens = 50_000

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._session: Any = None
        self.metadata = ModelMetadata(**json.loads((directory / METADATA_FILE).read_bytes()))

    @override
    def load_tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self._directory / TOKENIZER_FILE))

    @override
    def load_weights(self) -> None:
        if self._session is not None:
            return
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it plans again for every batch shape, and there are many
        self._session = onnxruntime.InferenceSession(
            self._directory / GRAPH_FILE, options, providers=["CPUExecutionProvider"]
        )

    @override
    def forward(self, token_ids: Array, mask: Array, type_ids: Array | None = None) -> Array:
        inputs = {"ids": token_ids, "type_ids": type_ids}
        graph_inputs = {node.name: inputs[node.name] for node in self._session.get_inputs()}
        return np.asarray(self._session.run(None, graph_inputs)[0])

    @override
    def map_batches[Output](self, process: Callable[[Array], Output], batches: Iterable[Array]) -> Iterator[Output]:
        from concurrent.futures import ThreadPoolExecutor

        # One batch per thread uses the cores better than several threads on one batch.
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            yield from pool.map(process, batches)

    @override
    def allocate_rows(self, row_count: int, width: int) -> Array:
        return np.empty((row_count, width), dtype=np.float32)

    @override
    def import_rows(self, rows: Array) -> Array:
        return rows

    @override
    def write_rows(self, matrix: Array, indices: Array, rows: Array) -> None:
        matrix[indices] = rows

    @override
    def read_rows(self, matrix: Array, indices: Array) -> Array:
        return matrix.take(indices, axis=0)

    @override
    def to_numpy(self, tensor: Array) -> Array:
        return tensor
