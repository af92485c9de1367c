"""Selects the device and the precision on which a model runs."""

import os
import platform
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from simpletext_bench.errors import InputError, format_install_hint
from simpletext_bench.metrics.neural.config import AUTO_DEVICE, InferenceConfig

type Precision = Literal["float32", "float16"]


def resolve_device(requested: str) -> str:
    """Return the torch device for a name from `parse_device`: "cpu", "mps", "cuda" or "cuda:N".

    Raises:
        InputError: If `requested` names a GPU that is not available.
    """
    if requested == "cpu":
        return requested
    gpu_type = find_gpu_type()
    if requested == AUTO_DEVICE:
        return gpu_type or "cpu"
    requested_type, _, index = requested.partition(":")
    if find_spec("torch") is None:
        raise InputError(f"The device {requested} requires torch. {format_install_hint('semantic')}")
    if requested_type != gpu_type:
        available = f"cpu or {gpu_type}" if gpu_type else "cpu"
        raise InputError(f"The device {requested} is not available to torch on this machine. Use {available}.")
    if index:
        import torch

        if int(index) >= (gpu_count := torch.cuda.device_count()):
            raise InputError(f"The device {requested} does not exist: the highest index is cuda:{gpu_count - 1}.")
    return requested


def select_device_and_precision(config: InferenceConfig, bundle_directory: Path | None) -> tuple[str, Precision]:
    """Return where and how a metric's model runs. A bundle's data is always scored as on the server."""
    device = resolve_device(config.device) if bundle_directory is None else "cpu"
    return device, "float32" if device == "cpu" or config.force_float32 else "float16"


@cache
def find_gpu_type() -> str | None:
    """Return "cuda" or "mps" if torch can use such a GPU. torch takes seconds to import, so check the driver first."""
    if find_spec("torch") is None or not _has_gpu_driver():
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def _has_gpu_driver() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    if os.access("/dev/kfd", os.F_OK):  # ROCm, which torch also calls cuda
        return True
    import ctypes

    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
