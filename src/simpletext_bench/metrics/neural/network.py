"""Tokenises texts and runs a model on them in batches, with either backend."""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.cache import load_array, serialize_array, store_array
from simpletext_bench.filesystem import FileContents
from simpletext_bench.metrics.neural.backend import Backend, Tensor, batch_by_length, run_with_splitting
from simpletext_bench.metrics.neural.model import ModelSpec

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer
    from tqdm import tqdm

type TokenIds = list[int]  # one input, including its start and end tokens

VECTORS_DIRECTORY = "references"  # within an export
_SERVER_LOADING_SECONDS = 2
_SERVER_MULTIPLICATIONS_PER_SECOND = 100e9
_CACHE_BYTES_PER_SECOND = 300e6  # a large GPU computes vectors faster than the cache stores them


class Network:
    """A model on a backend. Vectors of references are cached in `vector_directory`."""

    def __init__(self, model: ModelSpec, backend: Backend, vector_directory: Path) -> None:
        self.model, self.backend, self.metadata = model, backend, backend.metadata
        self._vector_directory = vector_directory

    def tokenize(self, texts: Sequence[str]) -> list[TokenIds]:
        """Return all tokens of each text."""
        return [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]

    def tokenize_truncated(self, texts: Sequence[str] | Sequence[tuple[str, str]]) -> list[TokenIds]:
        """Return the tokens of each text or pair of texts, truncated to the model's maximum length."""
        return [encoding.ids for encoding in self.encode_truncated(texts, self.metadata.max_tokens)]

    def encode_truncated(self, texts: Sequence[str] | Sequence[tuple[str, str]], max_tokens: int) -> list["Encoding"]:
        """Encode each text or pair of texts in at most `max_tokens` tokens. A pair's longer text is truncated first."""
        self._truncating_tokenizer.enable_truncation(max_tokens)
        return list(self._truncating_tokenizer.encode_batch_fast(list(texts)))

    def predict(self, inputs: Sequence[TokenIds], description: str, type_ids: Sequence[TokenIds] = ()) -> Array:
        """Return the model's outputs as a numpy array, with a progress bar titled `description`."""
        with create_progress_bar(description, sum(map(len, inputs))) as progress:
            return self.backend.to_numpy(self.compute_outputs(inputs, progress, type_ids))

    def compute_outputs(
        self, inputs: Sequence[TokenIds], progress: "tqdm[NoReturn]", type_ids: Sequence[TokenIds] = ()
    ) -> Tensor:
        """Return a matrix with one row for each input or, if the model outputs "tokens", for each token, in order.

        A model that outputs "logits" requires `type_ids`, the token type ids of each of `inputs`.
        """
        backend, is_per_token = self.backend, self.model.output == "tokens"
        token_ids, lengths = flatten_inputs(inputs)
        flat_type_ids, _ = flatten_inputs(type_ids)
        starts = np.cumsum(lengths) - lengths
        width = len(self.metadata.labels) if self.model.is_classifier else self.metadata.hidden_size
        if inputs:
            backend.load_weights()
        outputs = backend.allocate_rows(len(token_ids) if is_per_token else len(inputs), width)

        def run_batch(batch: Array) -> int:
            token_indices, mask = pad_ranges(starts[batch], lengths[batch])
            rows = backend.forward(token_ids[token_indices], mask, flat_type_ids[token_indices] if type_ids else None)
            if is_per_token:
                unpadded_rows = backend.read_rows(rows.reshape(-1, width), np.flatnonzero(mask))
                backend.write_rows(outputs, token_indices[mask], unpadded_rows)
            else:
                backend.write_rows(outputs, batch, rows)
            return int(lengths[batch].sum())

        batches = batch_by_length(lengths, backend.batch_tokens, backend.supports_padding)
        for token_counts in backend.map_batches(partial(run_with_splitting, run_batch), batches):
            progress.update(sum(token_counts))
        return outputs

    def compute_cached_outputs(
        self, key: str, get_inputs: Callable[[], Sequence[TokenIds]], description: str
    ) -> Tensor:
        """Return the outputs cached under `key`, or compute them from `get_inputs()` and cache them if that pays."""
        if (cached_outputs := load_array(self._vector_directory, key)) is not None:
            return self.backend.import_rows(cached_outputs)
        inputs = get_inputs()
        self.backend.load_weights()
        start_time = time.perf_counter()
        with create_progress_bar(description, sum(map(len, inputs))) as progress:
            outputs = self.compute_outputs(inputs, progress)
        if time.perf_counter() - start_time > outputs.nbytes / _CACHE_BYTES_PER_SECOND:
            store_array(self._vector_directory, key, self.backend.to_numpy(outputs))
        return outputs

    def serialize_outputs(self, key: str, outputs: Tensor) -> FileContents:
        """Return the bundle's file from which `compute_cached_outputs` loads `outputs` on the server."""
        name, content = serialize_array(key, self.backend.to_numpy(outputs))
        return {f"{self.model.export_path}/{VECTORS_DIRECTORY}/{name}": content}

    def estimate_server_seconds(self, inputs: Sequence[TokenIds]) -> float:
        """Estimate the time to load the model and run it on two cores, from its number of multiplications."""
        layer_count, hidden_size = self.metadata.layer_count, self.metadata.hidden_size
        dense = 12 * hidden_size**2 * sum(len(ids) for ids in inputs)
        attention = 2 * hidden_size * sum(len(ids) ** 2 for ids in inputs)
        return _SERVER_LOADING_SECONDS + layer_count * (dense + attention) / _SERVER_MULTIPLICATIONS_PER_SECOND

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        tokenizer = self.backend.load_tokenizer()
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _truncating_tokenizer(self) -> "Tokenizer":
        tokenizer = self.backend.load_tokenizer()
        tokenizer.no_padding()
        return tokenizer


def flatten_inputs(inputs: Sequence[TokenIds]) -> tuple[Array, Array]:
    """Return the concatenated token ids, and the length of each input."""
    return np.fromiter(chain.from_iterable(inputs), np.int64), np.fromiter(map(len, inputs), np.int64)


def pad_ranges(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Return each range's indices, padded by repeating its first index, and a mask that is false for the padding."""
    offsets = np.arange(lengths.max())
    mask = offsets < lengths[:, None]
    return starts[:, None] + offsets * mask, mask


def create_progress_bar(description: str, token_count: int) -> "tqdm[NoReturn]":
    """The bar shows no counts, which on a server would reveal how much of a run is judged."""
    from tqdm import tqdm

    interval_seconds = 1 if sys.stderr.isatty() else 10
    return tqdm(
        desc=description,
        total=token_count,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        delay=interval_seconds,
        mininterval=interval_seconds,
        leave=False,
    )


def compute_cache_key(inputs: object) -> str:
    """Return a hash of `inputs`, a JSON value with everything besides the model that the outputs depend on."""
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
