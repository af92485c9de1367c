"""The interface that onnxruntime and torch implement. Everything else about a model is written on top of it.

Groups inputs into batches, and splits a batch that does not fit in memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import InputError
from simpletext_bench.metrics.neural.model import ModelMetadata

if TYPE_CHECKING:
    from tokenizers import Tokenizer

type Tensor = Any  # a numpy array or a torch tensor, depending on the backend


class Backend(ABC):
    """Runs one model on one device. The weights are loaded on first use.

    Attributes:
        metadata: The properties of the model.
        array_module: numpy or torch, for the functions that both have under one name.
        supports_padding: Whether a batch may hold inputs of different lengths.
        batch_tokens: The maximum number of tokens in a batch.
        chunk_tokens: The approximate maximum number of prediction tokens whose vectors are in memory at once.
    """

    metadata: ModelMetadata
    array_module: ModuleType
    supports_padding: bool
    batch_tokens: int
    chunk_tokens: int

    @abstractmethod
    def load_tokenizer(self) -> "Tokenizer":
        """Return a new instance of the model's tokenizer."""

    @abstractmethod
    def load_weights(self) -> None:
        """Load the weights unless they are loaded. Must be called before `forward`."""

    @abstractmethod
    def forward(self, token_ids: Array, mask: Array, type_ids: Array | None = None) -> Tensor:
        """Return the float32 outputs for `token_ids` of shape (inputs, tokens). `mask` is false for padding.

        `type_ids` has each token's segment within a pair of texts. A model without token types ignores it.
        """

    @abstractmethod
    def map_batches[Output](self, process: Callable[[Array], Output], batches: Iterable[Array]) -> Iterator[Output]:
        """Call `process` on each batch and yield the outputs in order. Matrix products within it are in float32."""

    @abstractmethod
    def allocate_rows(self, row_count: int, width: int) -> Tensor:
        """Return an uninitialised float32 matrix, on the device if it fits there and otherwise in host memory."""

    @abstractmethod
    def import_rows(self, rows: Array) -> Tensor:
        """Return a matrix like that of `allocate_rows`, with the values of `rows`."""

    @abstractmethod
    def write_rows(self, matrix: Tensor, indices: Array, rows: Tensor) -> None:
        """Set `matrix[indices]` to `rows`."""

    @abstractmethod
    def read_rows(self, matrix: Tensor, indices: Array) -> Tensor:
        """Return `matrix[indices]` on the device. `indices` may have any shape."""

    @abstractmethod
    def to_numpy(self, tensor: Tensor) -> Array:
        """Return the tensor's values in host memory, after waiting for the device."""


OUT_OF_MEMORY_HINT = "Free some memory, or select a smaller model or another device, such as --device cpu."
_OUT_OF_MEMORY_MESSAGES = ("out of memory", "can't allocate memory", "cublas_status_alloc_failed")


def batch_by_length(lengths: Array, max_tokens: int, allow_padding: bool) -> Iterator[Array]:
    """Yield the indices of each batch, longest inputs first.

    A batch has at most `max_tokens` tokens including padding, unless it is a single input. Without `allow_padding`,
    all inputs of a batch have the same length.
    """
    order = np.argsort(-lengths, kind="stable")
    groups = [order] if allow_padding else np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
    for group in groups:
        start = 0
        while start < len(group):
            batch_size = max(max_tokens // max(int(lengths[group[start]]), 1), 1)
            yield group[start : start + batch_size]
            start += batch_size


def chunk_in_order(lengths: Sequence[int], max_tokens: int) -> list[list[int]]:
    """Split the inputs' indices into consecutive chunks of about `max_tokens` tokens."""
    chunk_indices = (np.cumsum(lengths) // max_tokens).tolist()
    return [list(chunk) for _, chunk in groupby(range(len(lengths)), key=chunk_indices.__getitem__)]


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed. On MPS and on the CPU, torch reports that as a plain RuntimeError."""
    message = str(error).lower()
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(text in message for text in _OUT_OF_MEMORY_MESSAGES)
    )


def run_with_splitting[Batch: (list, Array), Output](  # type: ignore[type-arg]
    process: Callable[[Batch], Output], batch: Batch
) -> list[Output]:
    """Return `[process(batch)]` or, if that runs out of memory, the outputs for smaller parts of `batch` in order.

    Raises:
        InputError: If a single input does not fit in memory.
    """
    outputs, start, part_size = [], 0, len(batch)
    while start < len(batch):
        part = batch[start : start + part_size]
        try:
            outputs.append(process(part))
            start += len(part)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(part) == 1:
                raise InputError(f"The model ran out of memory on a single input. {OUT_OF_MEMORY_HINT}") from None
            # The retry happens outside this block, because the traceback keeps the failed call's tensors alive.
            part_size = (len(part) + 1) // 2
    return outputs
