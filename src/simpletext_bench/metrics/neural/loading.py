"""Selects a model's backend, and finds or creates its ONNX export.

On the CPU, onnxruntime runs the export in a bundle's reference data or in the cache, because it starts much faster
than torch. torch runs the model on a GPU, where there is no export, and where onnxruntime is not installed.
"""

import json
import logging
import subprocess
import sys
from collections.abc import Iterable
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

from simpletext_bench.cache import (
    ensure_directory,
    get_cache_directory,
    has_manifest,
    has_valid_checksums,
    read_directory,
)
from simpletext_bench.errors import InputError, format_install_hint
from simpletext_bench.filesystem import FileContents, prefix_paths
from simpletext_bench.metrics.neural.config import DEFAULT_INFERENCE, InferenceConfig
from simpletext_bench.metrics.neural.devices import Precision, select_device_and_precision
from simpletext_bench.metrics.neural.model import EXPORT_FILES, ONNX_LIBRARIES, ModelSpec
from simpletext_bench.metrics.neural.network import VECTORS_DIRECTORY, Network

logger = logging.getLogger(__name__)

_TORCH_MODULES = ("torch", "transformers")
_EXPORT_MODULES = (*_TORCH_MODULES, "onnx")
_MAX_LOADED_MODELS = 5  # one for each metric, so that another collection reuses them


def load_network(
    model: ModelSpec, config: InferenceConfig = DEFAULT_INFERENCE, bundle_directory: Path | None = None
) -> Network:
    """Return `model` on the backend that suits the device and the available files.

    Args:
        model: The model to load.
        config: The requested device and precision.
        bundle_directory: A bundle's reference data, if that is what is being scored.

    Raises:
        InputError: If the device or a library is missing, the model cannot be loaded, or the bundle's is damaged.
    """
    device, precision = select_device_and_precision(config, bundle_directory)
    if device == "cpu" and not _find_first_missing(ONNX_LIBRARIES):
        if export_directory := _find_bundled_export(model, bundle_directory):
            if not has_valid_checksums(export_directory):
                raise InputError(
                    f"The model in {export_directory} is damaged. On a server, build and upload the bundle again. "
                    "Elsewhere, delete that directory, and the model is downloaded."
                )
            return _load_onnx_network(model, export_directory)
        if config.force_export or _has_cached_export(model):
            return _load_onnx_network(model, _ensure_export(model))
    return _load_torch_network(model, device, precision, get_cache_directory())


def read_export_files(model: ModelSpec) -> FileContents:
    """Return the model's files for a bundle's reference data. Creating them does not need onnxruntime."""
    return prefix_paths(model.export_path, read_directory(_ensure_export(model)))


def find_missing_module(model: ModelSpec | None, bundle_directory: Path | None) -> str | None:
    """Return a module that must be installed to run `model`, or None. If the model is unknown, any backend will do."""
    has_export = model is None or _find_bundled_export(model, bundle_directory) or _has_cached_export(model)
    if has_export and not _find_first_missing(ONNX_LIBRARIES):
        return None
    return _find_first_missing(_TORCH_MODULES)


@lru_cache(_MAX_LOADED_MODELS)
def _load_onnx_network(model: ModelSpec, export_directory: Path) -> Network:
    from simpletext_bench.metrics.neural.onnx_backend import OnnxBackend

    return Network(model, OnnxBackend(export_directory), export_directory / VECTORS_DIRECTORY)


@lru_cache(_MAX_LOADED_MODELS)
def _load_torch_network(model: ModelSpec, device: str, precision: Precision, cache_directory: Path) -> Network:
    _require_modules(f"The model {model.name}", _TORCH_MODULES)
    from simpletext_bench.metrics.neural.torch_backend import TorchBackend

    vector_directory = cache_directory / "vectors" / f"{model.key}-{precision}"
    return Network(model, TorchBackend(model, device, precision), vector_directory)


def _find_bundled_export(model: ModelSpec, bundle_directory: Path | None) -> Path | None:
    if bundle_directory is None or not has_manifest(bundle_directory / model.export_path):
        return None
    return bundle_directory / model.export_path


def _has_cached_export(model: ModelSpec) -> bool:
    """Whether the cache has an export, even a damaged one, which `_ensure_export` replaces."""
    return any((get_cache_directory() / model.export_path / name).exists() for name in EXPORT_FILES)


def _ensure_export(model: ModelSpec) -> Path:
    return ensure_directory(model.export_path, partial(_run_export, model))


def _run_export(model: ModelSpec, directory: Path) -> None:
    _require_modules(f"Exporting the model {model.name}", _EXPORT_MODULES)
    logger.warning("The cache has no valid ONNX export of %s. Exporting it.", model.name)
    command = [sys.executable, "-m", "simpletext_bench.metrics.neural.export", json.dumps(model), str(directory)]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    if process.returncode:
        raise InputError(f"Could not export the model {model.name} to ONNX.", *process.stdout.splitlines()[-2:])


def _require_modules(subject: str, modules: Iterable[str]) -> None:
    if module := _find_first_missing(modules):
        raise InputError(f"{subject} requires {module}. {format_install_hint('semantic')}")


def _find_first_missing(modules: Iterable[str]) -> str | None:
    return next((module for module in modules if find_spec(module) is None), None)
