"""The cosine similarity between the sentence embeddings of a prediction and its references."""

from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, override

from simpletext_bench.errors import format_count
from simpletext_bench.filesystem import FileContents
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural_metric import NeuralMetric, get_longest_text
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics

if TYPE_CHECKING:
    from simpletext_bench.metrics.neural.network import Network
    from simpletext_bench.metrics.neural.similarity import TextSimilarity

# Its sentence-transformers configuration is mean pooling over at most 384 tokens, followed by normalisation.
MODEL = ModelSpec(
    "sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130", "text", max_tokens=384
)


class Semantic(NeuralMetric[TextItem]):
    """The cosine similarity between the prediction and its nearest reference under
    sentence-transformers/all-mpnet-base-v2 (440 MB, at a pinned revision), averaged over items. It is within 1e-5 of
    sentence-transformers.

    - An empty prediction scores 0.
    - Texts are truncated to the model's 384 tokens, and a warning counts them.
    - It runs on any language, but the model is English.

    It measures whether the prediction is on the references' topic. It nearly ignores word order, negation and numbers,
    and a bare term is close to its own definition, so read it together with the other scores.
    """

    name = "semantic"
    summary = "Cosine similarity between the embeddings of the prediction and a reference"
    item_type = TextItem
    score_specs = (
        ScoreSpec(
            "semantic",
            "Semantic match",
            "Mean cosine with the nearest reference, under all-mpnet-base-v2",
            rankable=True,
            decimals=4,
        ),
    )
    usage_notes = (
        "A bare term is close to its definition in embeddings, so read `semantic` together with the other scores.",
    )

    @property
    @override
    def model(self) -> ModelSpec:
        return MODEL

    @classmethod
    @override
    def find_missing_module(cls, server_directory: Path | None) -> str | None:
        from simpletext_bench.metrics.neural.loading import find_missing_module

        return find_missing_module(MODEL, server_directory)

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        references = [item.references for item in batch.aligned_items]
        return [build_mean_statistics({"semantic": self._similarity.compute_cosines(batch.values, references)})]

    @override
    def get_model_signature(self) -> dict[str, str]:
        return {"model": MODEL.signature}

    @override
    def get_warnings(self, batch: PredictionBatch[TextItem, str]) -> list[str]:
        count = self._similarity.count_truncated(chain(batch.values, self._get_references()))
        return (
            [f"`semantic` truncated {format_count(count, 'text')} to the model's {MODEL.max_tokens} tokens."]
            if count
            else []
        )

    @override
    def serialize_references(self, network: "Network") -> FileContents:
        return self._create_similarity(network).serialize_references()

    @override
    def estimate_runtime_seconds(self) -> float:
        return self._similarity.estimate_server_seconds(map(get_longest_text, self.items.values))

    @cached_property
    def _similarity(self) -> "TextSimilarity":
        return self._create_similarity(self.load_network())

    def _create_similarity(self, network: "Network") -> "TextSimilarity":
        from simpletext_bench.metrics.neural.similarity import TextSimilarity

        return TextSimilarity(network, self._get_references())

    def _get_references(self) -> list[str]:
        return [text for item in self.items.values for text in item.references]
