"""The base class of the metrics that run a model."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, override

from simpletext_bench.filesystem import FileContents
from simpletext_bench.metrics.base import BundleLibraries, Metric
from simpletext_bench.metrics.items import SimplificationItem, TextItem
from simpletext_bench.metrics.neural.config import BUNDLE_INFERENCE
from simpletext_bench.metrics.neural.model import ONNX_LIBRARIES, ModelSpec

if TYPE_CHECKING:
    from simpletext_bench.metrics.neural.network import Network


class NeuralMetric[Text: TextItem](Metric[Text, str]):
    """A metric that runs one model, on the device of `items.inference`. A bundle ships the model's ONNX export."""

    extra = "semantic"
    needs_model = True

    @property
    @abstractmethod
    def model(self) -> ModelSpec:
        """The model that the options select."""

    @abstractmethod
    def get_model_signature(self) -> dict[str, str]:
        """Return the metric's part of the signature, without the precision."""

    def serialize_references(self, network: "Network") -> FileContents:
        """Return the files with the references' vectors under `network`, if the server should load them."""
        return {}

    def load_network(self) -> "Network":
        """Return the model on the requested device."""
        from simpletext_bench.metrics.neural.loading import load_network

        return load_network(self.model, self.items.inference, self.items.server_directory)

    @classmethod
    @override
    def find_missing_module(cls, server_directory: Path | None) -> str | None:
        from simpletext_bench.metrics.neural.loading import find_missing_module

        return find_missing_module(None, server_directory)

    @override
    def get_signature(self) -> dict[str, str]:
        from simpletext_bench.metrics.neural.devices import select_device_and_precision

        _, precision = select_device_and_precision(self.items.inference, self.items.server_directory)
        return self.get_model_signature() | ({} if precision == "float32" else {"precision": precision})

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return ONNX_LIBRARIES

    @override
    def build_server_files(self) -> FileContents:
        from simpletext_bench.metrics.neural.loading import load_network, read_export_files

        return read_export_files(self.model) | self.serialize_references(load_network(self.model, BUNDLE_INFERENCE))


def get_longest_text(item: TextItem) -> str:
    """Return a text as long as the longest plausible prediction for `item`, to estimate the scoring time."""
    texts = [*item.references, item.source] if isinstance(item, SimplificationItem) else item.references
    return max(texts, key=len)
