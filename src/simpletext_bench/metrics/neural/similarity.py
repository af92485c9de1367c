"""The cosine similarity between whole texts, under all-mpnet-base-v2."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.filesystem import FileContents
from simpletext_bench.metrics.neural.backend import Tensor
from simpletext_bench.metrics.neural.network import Network, compute_cache_key


class TextSimilarity:
    """Compares predictions with `references`, which are embedded once by `network`."""

    def __init__(self, network: Network, references: Iterable[str]) -> None:
        self._network, self._references = network, sorted(set(references))

    def compute_cosines(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Array:
        """Return each prediction's cosine with the nearest of its references, or 0 for an empty prediction."""
        network = self._network
        vectors = dict(zip(self._references, network.backend.to_numpy(self._reference_vectors), strict=True))
        new_texts = sorted(set(predictions) - {"", *vectors})
        vectors.update(zip(new_texts, network.predict(network.tokenize_truncated(new_texts), "semantic"), strict=True))
        return compute_max_cosines(predictions, references, vectors)

    def count_truncated(self, texts: Iterable[str]) -> int:
        """Return the number of distinct texts that exceed the model's maximum length."""
        max_tokens = self._network.model.max_tokens
        long_texts = {text for text in texts if len(text) > max_tokens // 4}  # a character gives at most 3 tokens
        return sum(len(ids) > max_tokens for ids in self._network.tokenize(list(long_texts))) if long_texts else 0

    def serialize_references(self) -> FileContents:
        """Return the bundle's file with the references' vectors."""
        return self._network.serialize_outputs(compute_cache_key(self._references), self._reference_vectors)

    def estimate_server_seconds(self, predictions: Iterable[str]) -> float:
        """Estimate the server's time for predictions as long as these."""
        return self._network.estimate_server_seconds(self._network.tokenize_truncated(list(predictions)))

    @cached_property
    def _reference_vectors(self) -> Tensor:
        tokenize = partial(self._network.tokenize_truncated, self._references)
        key = compute_cache_key(self._references)
        return self._network.compute_cached_outputs(key, tokenize, "semantic, references")


def compute_max_cosines(
    predictions: Sequence[str], references: Sequence[Sequence[str]], vectors: Mapping[str, Array]
) -> Array:
    """Return each prediction's highest cosine with its references. `vectors` maps each text to its unit vector."""
    cosines = np.zeros(len(predictions))
    for index, (prediction, texts) in enumerate(zip(predictions, references, strict=True)):
        if prediction:
            cosines[index] = max(vectors[text].astype(np.float64) @ vectors[prediction] for text in texts)
    return np.minimum(cosines, 1)  # rounding can put a text's cosine with itself just above 1
