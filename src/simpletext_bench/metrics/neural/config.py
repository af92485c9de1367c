"""The settings that select a model's device and precision. Every command imports this module, so it stays light."""

import re
from dataclasses import dataclass

from simpletext_bench.errors import InputError, format_value

AUTO_DEVICE = "auto"
DEVICE_HELP = "Where neural models run: auto, cpu, cuda, cuda:N or mps. auto selects a GPU if there is one."
_DEVICE_PATTERN = re.compile(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?")


def parse_device(device: object) -> str:
    """Return the name of a device given as a string or a `torch.device`. None means "auto".

    Raises:
        InputError: If `device` is not the name of a supported device.
    """
    name = AUTO_DEVICE if device is None else str(device).strip().lower().replace("mps:0", "mps")
    if not _DEVICE_PATTERN.fullmatch(name):
        raise InputError(f"`device=` must be auto, cpu, cuda, cuda:N or mps, got {format_value(str(device))}.")
    return name


@dataclass(frozen=True)
class InferenceConfig:
    """How the models of metrics are run. It is never stored with a collection.

    Attributes:
        device: A name that `parse_device` accepts.
        force_float32: Keep the server's precision on a GPU too, where the default is float16.
        force_export: Export the model to ONNX if the cache has no export, as a bundle requires.
    """

    device: str = AUTO_DEVICE
    force_float32: bool = False
    force_export: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", parse_device(self.device))


DEFAULT_INFERENCE = InferenceConfig()
SERVER_PRECISION = InferenceConfig(force_float32=True)
BUNDLE_INFERENCE = InferenceConfig("cpu", force_float32=True, force_export=True)
