"""BERTScore before rescaling: each token is matched with the most similar token of the other text.

Tokenises texts for BERTScore. A text that exceeds the model's maximum length becomes several windows.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from simpletext_bench.arrays import Array, compute_f_score
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents
from simpletext_bench.metrics.neural.backend import Backend, Tensor, batch_by_length, chunk_in_order, run_with_splitting
from simpletext_bench.metrics.neural.network import (
    Network,
    TokenIds,
    compute_cache_key,
    create_progress_bar,
    flatten_inputs,
    pad_ranges,
)
from simpletext_bench.text.sentences import split_sentences
from simpletext_bench.text.tokenization import apply_13a_rules

type Windows = list[TokenIds]  # the model's inputs for one text


def tokenize_into_windows(network: Network, texts: Sequence[str], truncate: bool, pretokenize: bool) -> list[Windows]:
    """Return each text's windows of whole sentences or, with `truncate`, only its first tokens, as bert_score does."""
    max_tokens = network.metadata.max_tokens

    def normalize(texts: Iterable[str]) -> list[str]:
        if pretokenize:
            texts = (" ".join(line.split()) for line in apply_13a_rules(list(texts)))
        return normalize_texts(texts, network.metadata.needs_leading_space)

    if truncate:
        return [[ids] for ids in network.tokenize_truncated(normalize(texts))]
    windows = [[ids] for ids in network.tokenize(normalize(texts))]
    sentences_by_index = {
        index: split_sentences(text) for index, text in enumerate(texts) if len(windows[index][0]) > max_tokens
    }
    sentence_ids = iter(network.tokenize(normalize(chain.from_iterable(sentences_by_index.values()))))
    for index, sentences in sentences_by_index.items():
        start_token, *_, end_token = windows[index][0]
        packed = pack_sentences((ids[1:-1] for ids in islice(sentence_ids, len(sentences))), max_tokens - 2)
        windows[index] = [[start_token, *window, end_token] for window in packed]
    return windows


def normalize_texts(texts: Iterable[str], needs_leading_space: bool) -> list[str]:
    """Return the texts as bert_score's tokenizers receive them."""
    if needs_leading_space:
        return [f" {text}" if text else "" for text in map(str.strip, texts)]
    return [unicodedata.normalize("NFC", text.strip()) for text in texts]


def pack_sentences(sentences: Iterable[TokenIds], max_tokens: int) -> Windows:
    """Fill windows of up to `max_tokens` with whole sentences. Only a sentence longer than that is split."""
    windows: Windows = [[]]
    for sentence in sentences:
        for start in range(0, len(sentence), max_tokens):
            part = sentence[start : start + max_tokens]
            if len(windows[-1]) + len(part) > max_tokens:
                windows.append([])
            windows[-1] += part
    return windows


def count_tokens(windows: Windows) -> int:
    return sum(map(len, windows))


# With the largest model, this keeps a phase's data under the 1.6 GB at which Codabench's unpacking has hung.
_MAX_BUNDLED_VECTOR_BYTES = 450_000_000
_MATCHING_BATCH_FACTOR = 4  # matching needs less memory for each token than the model does


class EmbeddedTexts(NamedTuple):
    """The token vectors of several texts, concatenated."""

    vectors: Tensor  # (tokens, hidden size), each row of unit length
    is_scored: Array  # (tokens,), false for start and end tokens, which can be matched but are not averaged
    starts: Array  # (texts,), the row of each text's first token
    lengths: Array  # (texts,)


class TokenMatcher:
    """Compares predictions with `references`, which are embedded once by `network`.

    With `truncate`, only the first window of a long text is read, as in bert_score. With `pretokenize`, the model
    receives each text as its 13a tokens, joined by spaces.
    """

    def __init__(
        self, network: Network, references: Iterable[str], truncate: bool = False, pretokenize: bool = False
    ) -> None:
        self._network, self._truncate, self._pretokenize = network, truncate, pretokenize
        self._reference_indices = {text: index for index, text in enumerate(sorted(set(references)))}
        self._special_tokens = (network.tokenize_truncated if truncate else network.tokenize)([""])[0]
        if len(self._special_tokens) != 2:
            raise InputError(
                f"BERTScore requires a model with start and end tokens; {network.model.name} has none. "
                "Set the option `model` to a BERT-like model."
            )

    def compute_scores(self, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Array:
        """Return precision, recall and F for each prediction. Each is the maximum over the prediction's references.

        A text that occurs several times in `predictions` is embedded once.
        """
        rows_by_text = defaultdict(list)
        for row, prediction in enumerate(predictions):
            rows_by_text[prediction].append(row)
        scores = np.full((len(predictions), 3), -np.inf)
        embedded_references = self._embedded_references
        for text_indices, embedded in self._embed_predictions(rows_by_text):
            pairs = [
                (row, index, self._reference_indices[reference])
                for text, index in text_indices.items()
                for row in rows_by_text[text]
                for reference in references[row]
            ]
            rows, prediction_indices, reference_indices = np.array(pairs, dtype=np.int64).reshape(-1, 3).T
            pair_scores = match_pairs(
                self._network.backend, embedded, prediction_indices, embedded_references, reference_indices
            )
            np.maximum.at(scores, rows, pair_scores)
        return np.minimum(scores, 1)  # rounding can put a text's match with itself just above 1

    def serialize_references(self) -> FileContents:
        """Return the bundle's file with the references' vectors, unless it would be too large."""
        if not self._can_bundle_references():
            return {}
        return self._network.serialize_outputs(self._reference_key, self._embedded_references.vectors)

    def estimate_server_seconds(self, predictions: Iterable[str]) -> float:
        """Estimate the server's time for predictions as long as these."""
        windows = self._tokenize(list(predictions))
        if not self._can_bundle_references():
            windows += self._reference_windows
        return self._network.estimate_server_seconds(_concatenate(windows))

    @cached_property
    def _reference_windows(self) -> list[Windows]:
        return self._tokenize(list(self._reference_indices))

    @cached_property
    def _reference_key(self) -> str:
        return compute_cache_key(self._reference_windows)

    @cached_property
    def _embedded_references(self) -> EmbeddedTexts:
        get_inputs = partial(_concatenate, self._reference_windows)
        vectors = self._network.compute_cached_outputs(self._reference_key, get_inputs, "bertscore, references")
        return self._index_vectors(vectors, self._reference_windows)

    def _embed_predictions(self, texts: Iterable[str]) -> Iterator[tuple[dict[str, int], EmbeddedTexts]]:
        """Yield chunks of embedded texts with each text's index there. A whole run's vectors can take gigabytes."""
        reference_indices = self._reference_indices
        yield {text: reference_indices[text] for text in texts if text in reference_indices}, self._embedded_references
        new_texts = [text for text in texts if text not in reference_indices]
        windows = self._tokenize(new_texts)
        lengths = list(map(count_tokens, windows))
        with create_progress_bar("bertscore", sum(lengths)) as progress:
            for chunk in chunk_in_order(lengths, self._network.backend.chunk_tokens):
                chunk_windows = [windows[index] for index in chunk]
                vectors = self._network.compute_outputs(_concatenate(chunk_windows), progress)
                text_indices = {new_texts[index]: offset for offset, index in enumerate(chunk)}
                yield text_indices, self._index_vectors(vectors, chunk_windows)

    def _index_vectors(self, vectors: Tensor, windows: Sequence[Windows]) -> EmbeddedTexts:
        token_ids, _ = flatten_inputs(_concatenate(windows))
        lengths = np.fromiter(map(count_tokens, windows), np.int64)
        return EmbeddedTexts(vectors, ~np.isin(token_ids, self._special_tokens), np.cumsum(lengths) - lengths, lengths)

    def _tokenize(self, texts: Sequence[str]) -> list[Windows]:
        return tokenize_into_windows(self._network, texts, self._truncate, self._pretokenize)

    def _can_bundle_references(self) -> bool:
        token_count = sum(map(count_tokens, self._reference_windows))
        return token_count * self._network.metadata.hidden_size * np.float32().nbytes <= _MAX_BUNDLED_VECTOR_BYTES


def match_pairs(
    backend: Backend,
    predictions: EmbeddedTexts,
    prediction_indices: Array,
    references: EmbeddedTexts,
    reference_indices: Array,
) -> Array:
    """Return precision, recall and F for each pair of a prediction and a reference; all 0 if either text is empty.

    Pairs of similar length are matched in one batched matrix product. Texts are padded with copies of their first
    vector, which changes no maximum.
    """
    scores = np.zeros((len(prediction_indices), 3))

    def gather(texts: EmbeddedTexts, indices: Array) -> tuple[Tensor, Array]:
        token_indices, mask = pad_ranges(texts.starts[indices], texts.lengths[indices])
        return backend.read_rows(texts.vectors, token_indices), mask & texts.is_scored[token_indices]

    def average_maxima(cosines: Tensor, axis: int, is_scored: Array) -> Array:
        maxima = backend.to_numpy(backend.array_module.amax(cosines, axis))
        return np.asarray(maxima.sum(1, np.float64, where=is_scored) / np.maximum(is_scored.sum(1), 1))

    def match_batch(batch: Array) -> None:
        prediction_vectors, prediction_mask = gather(predictions, prediction_indices[batch])
        reference_vectors, reference_mask = gather(references, reference_indices[batch])
        cosines = prediction_vectors @ reference_vectors.swapaxes(1, 2)  # (pairs, prediction tokens, reference tokens)
        precision, recall = average_maxima(cosines, 2, prediction_mask), average_maxima(cosines, 1, reference_mask)
        f_score = compute_f_score(precision, recall)
        has_tokens = prediction_mask.any(1) & reference_mask.any(1)
        scores[batch[has_tokens]] = np.column_stack([precision, recall, f_score])[has_tokens]

    lengths = np.maximum(predictions.lengths[prediction_indices], references.lengths[reference_indices])
    batches = batch_by_length(lengths, _MATCHING_BATCH_FACTOR * backend.batch_tokens, allow_padding=True)
    for _ in backend.map_batches(partial(run_with_splitting, match_batch), batches):
        pass
    return scores


def _concatenate(windows: Iterable[Windows]) -> list[TokenIds]:
    return list(chain.from_iterable(windows))
