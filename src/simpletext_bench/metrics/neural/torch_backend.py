"""Runs a model with torch, on CUDA, MPS or the CPU, from the weights in the Hugging Face cache."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import override

import torch
from tokenizers import Tokenizer
from torch.nn.attention import SDPBackend, sdpa_kernel

from simpletext_bench.arrays import Array
from simpletext_bench.errors import InputError
from simpletext_bench.metrics.neural.backend import Backend
from simpletext_bench.metrics.neural.devices import Precision
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural.pretrained import OutputModule, PretrainedModel

# cuDNN's kernel is excluded: it builds a plan for each new batch shape, which takes longer than the batch.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TorchBackend(Backend):
    """`model` on `device`. With the precision "float16", the transformer runs under autocast."""

    array_module = torch

    def __init__(self, model: ModelSpec, device: str, precision: Precision) -> None:
        self._model, self._device, self._precision = model, torch.device(device), precision
        self._pretrained = PretrainedModel(model)
        self._module: OutputModule | None = None
        self.metadata, self.supports_padding = self._pretrained.metadata, self._pretrained.supports_padding
        self.batch_tokens = 1024 if device == "cpu" else 8192
        self.chunk_tokens = 200_000 if self._device.type == "cuda" else 50_000

    @override
    def load_tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self._pretrained.tokenizer.to_str())

    @override
    def load_weights(self) -> None:
        if self._module is None:
            self._module = self._pretrained.load_module(str(self._device))

    @override
    def forward(self, token_ids: Array, mask: Array, type_ids: Array | None = None) -> torch.Tensor:
        assert self._module is not None
        with (
            torch.autocast(self._device.type, torch.float16, enabled=self._precision == "float16"),
            sdpa_kernel(_ATTENTION_KERNELS),
        ):
            outputs: torch.Tensor = self._module(
                self._upload(token_ids), None if type_ids is None else self._upload(type_ids), self._upload(mask).long()
            )
        return outputs

    @override
    def map_batches[Output](self, process: Callable[[Array], Output], batches: Iterable[Array]) -> Iterator[Output]:
        for batch in batches:
            with torch.no_grad(), torch.autocast(self._device.type, enabled=False), _use_ieee_float32():
                output = process(batch)
            yield output

    @override
    def allocate_rows(self, row_count: int, width: int) -> torch.Tensor:
        device = self._device if self._fits_on_device(4 * row_count * width) else "cpu"
        return torch.empty((row_count, width), dtype=torch.float32, device=device)

    @override
    def import_rows(self, rows: Array) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the memory map is read-only
            matrix = torch.from_numpy(rows)
        return matrix.to(self._device) if self._fits_on_device(rows.nbytes) else matrix

    @override
    def write_rows(self, matrix: torch.Tensor, indices: Array, rows: torch.Tensor) -> None:
        matrix[torch.from_numpy(indices).to(matrix.device)] = rows.to(matrix.device)

    @override
    def read_rows(self, matrix: torch.Tensor, indices: Array) -> torch.Tensor:
        rows = matrix.index_select(0, torch.from_numpy(indices.ravel()).to(matrix.device))
        return rows.view(*indices.shape, -1).to(self._device)

    @override
    def to_numpy(self, tensor: torch.Tensor) -> Array:
        if not tensor.sum().isfinite():
            raise InputError(
                f"The model {self._model.name} returned NaN or infinity in {self._precision} on {self._device}. "
                "Use --device cpu, which computes in float32, or another model."
            )
        return tensor.cpu().numpy()

    def _upload(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)

    def _fits_on_device(self, byte_count: int) -> bool:
        """Whether a matrix would leave half of the free CUDA memory to the batches. MPS shares the host's memory."""
        if self._device.type != "cuda":
            return True
        free_bytes, total_bytes = torch.cuda.mem_get_info(self._device)
        limit_bytes = min(
            free_bytes + torch.cuda.memory_reserved(self._device),
            total_bytes * torch.cuda.get_per_process_memory_fraction(self._device.index),
        )
        return bool(2 * byte_count < limit_bytes - torch.cuda.memory_allocated(self._device))


@contextmanager
def _use_ieee_float32() -> Iterator[None]:
    """Turn off TF32 and bfloat16 matrix products, which a training script may have enabled for its whole process."""
    settings = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    previous_values = [setting.fp32_precision for setting in settings]
    for setting in settings:
        setting.fp32_precision = "ieee"
    try:
        yield
    finally:
        for setting, value in zip(settings, previous_values, strict=True):
            setting.fp32_precision = value
