"""A vectorised index of the n-grams of each item's texts, for SARI, BLEU and the edit statistics.

Algorithm:

1. Each item assigns *local ids* 1, 2, ... to its own distinct tokens, so a token needs only a few bits.
2. A *window* is a token and the `max_order - 1` tokens after it, padded with 0 past the end of its text. There is one
   window for each token. It is packed into one integer key: `item index | local id 1 | ... | local id max_order`.
3. The n-gram that starts a window is a prefix of its key. One sort therefore makes equal n-grams adjacent for all
   orders at once, and two windows start with the same n-gram exactly if the XOR of their keys is below a threshold.
4. The index stores the sorted keys and, for each window and order, the counts of that n-gram.
5. A prediction's windows are sorted and counted in the same way. Their keys are then translated to the item's local
   ids and located by binary search. Of all indexed keys, one of the two neighbours shares the longest prefix with the
   query, so one search answers all orders.

A value that must follow its key through a sort is packed into the key's lowest bits, because `sort` is three times as
fast as `argsort`.

Shapes are written as `[axis, ...]`, with these axes:

- `order`: n - 1, from 0 to `max_order - 1`.
- `token`: the tokens of all texts, concatenated.
- `window`: the same length, in key order. Keys start with the item or text index, so each one's range is unchanged.
- `ngram`: the distinct n-grams of all orders.
- `slot`: the groups of an item's texts that are counted together. SARI has two: the source, and all the references.
- `row`: the counts that are stored for an n-gram. BLEU stores one: the maximum over the slots.
- `value`: the quantities that a metric sums over n-grams.
"""

from collections.abc import Callable
from functools import cache
from itertools import count, pairwise
from typing import NamedTuple, Self

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.text.tokenization import TokenizedTexts

_TOKENS_PER_BATCH = 12_000  # a batch fits in the CPU cache, and keeps memory use linear in the input
_MAX_INT64_KEY_BITS = 63  # longer keys use Python integers, which are slow; only a book-length item needs them

# Maps counts [slot, ngram] to the counts to store [row, ngram].
type ReduceCounts = Callable[[Array], Array]
# Maps (query counts [order, window], indexed counts [row, order, window], item indices [window]) to a list of values
# [order, window]. The query count is 0 where an earlier window has the same n-gram, and where the n-gram includes
# padding; the values must be 0 there too.
type CompareCounts = Callable[[Array, Array, Array], list[Array]]


class NgramIndex:
    """The n-gram counts of each item's texts, computed once and then compared with any number of predictions.

    Args:
        tokens: The texts to index.
        item_indices: `[text]`, the item of each text, in ascending order.
        slot_indices: `[text]`, the slot of each text. An item's texts in one slot are counted together.
        reduce_counts: Computes the counts to store from the counts per slot.
        max_order: The length of the longest n-grams.
    """

    def __init__(
        self,
        tokens: TokenizedTexts,
        item_indices: Array,
        slot_indices: Array,
        reduce_counts: ReduceCounts,
        max_order: int,
    ) -> None:
        self._ids_by_word = dict(zip(tokens.vocabulary, count()))
        self._vocabulary_size = len(tokens.vocabulary) + 1  # the last id is for out-of-vocabulary tokens
        self._windows_per_item = np.bincount(item_indices, tokens.lengths).astype(np.intp)
        item_count = len(self._windows_per_item)
        batches = _split_into_batches(self._windows_per_item)
        vocabularies = [
            _LocalVocabulary.build(tokens.ids[batch.tokens], batch.lengths, self._vocabulary_size) for batch in batches
        ]
        max_local_id = max(vocabulary.max_local_id for vocabulary in vocabularies)
        slot_bits = int(slot_indices.max()).bit_length()
        self._layout = layout = _KeyLayout.create(max_order, max_local_id, item_count.bit_length() + slot_bits)

        # Each table ends in a sentinel for the item `item_count`, so that a binary search always gives a valid index.
        word_keys = [
            vocabulary.word_keys + batch.groups.start * self._vocabulary_size
            for batch, vocabulary in zip(batches, vocabularies, strict=True)
        ]
        self._word_keys = np.concatenate([*word_keys, [item_count * self._vocabulary_size]])
        self._word_offsets = self._word_keys.searchsorted(np.arange(item_count) * self._vocabulary_size)  # [item]
        self._window_keys: Array = np.full(len(tokens.ids) + 1, item_count << layout.window_bits, dtype=layout.dtype)
        self._is_distinct = np.empty((max_order, len(tokens.ids)), dtype=bool)

        def index_batch(batch: _Batch, vocabulary: _LocalVocabulary) -> Array:
            """Fill the batch's range of the window tables, and return its counts `[row, order, window]`."""
            texts = slice(*item_indices.searchsorted([batch.groups.start, batch.groups.stop]))
            lengths, slots = tokens.lengths[texts], slot_indices[texts]
            keys = layout.pack_windows(item_indices[texts], vocabulary.local_ids, lengths)
            keys, window_slots = _sort_with_values(keys, slots.repeat(lengths), slot_bits)
            windows = _SortedWindows.from_keys(keys, layout)
            self._window_keys[batch.tokens], self._is_distinct[:, batch.tokens] = keys, windows.is_distinct
            counts = reduce_counts(windows.count_ngrams(window_slots, int(slots.max()) + 1))
            return np.asarray(counts.astype(np.min_scalar_type(counts.max())).take(windows.ngram_ids, axis=1))

        counts_by_batch = list(map(index_batch, batches, vocabularies))
        sentinel_counts = np.zeros((len(counts_by_batch[0]), max_order, 1), dtype=np.uint8)
        self._counts = np.concatenate([*counts_by_batch, sentinel_counts], axis=-1)  # [row, order, window]

    def sum_over_indexed_ngrams(self, compare: CompareCounts) -> Array:
        """Sum the values of `compare` over each item's distinct n-grams, into `[value, item, order]`.

        The query count of each distinct n-gram is 1.
        """

        def sum_batch(batch: _Batch) -> Array:
            indexed_counts = self._counts[..., batch.tokens].astype(np.int32)
            window_items = np.arange(batch.groups.start, batch.groups.stop).repeat(batch.lengths)
            values = compare(self._is_distinct[:, batch.tokens], indexed_counts, window_items)
            return _sum_by_text(values, batch.lengths)

        return np.concatenate(list(map(sum_batch, _split_into_batches(self._windows_per_item))), axis=1)

    def sum_over_prediction_ngrams(
        self, predictions: TokenizedTexts, item_indices: Array, compare: CompareCounts
    ) -> Array:
        """Sum the values of `compare` over each prediction's distinct n-grams, into `[value, prediction, order]`.

        `item_indices` has the item of each prediction. The query counts are the n-grams' counts in the prediction.
        """
        # Out-of-vocabulary words keep distinct ids here, so that their n-grams are counted separately.
        unused_ids = count(self._vocabulary_size - 1)
        word_ids = np.fromiter(map(self._ids_by_word.get, predictions.vocabulary, unused_ids), dtype=np.intp)
        vocabulary_size = self._vocabulary_size + len(predictions.vocabulary)

        def sum_batch(batch: _Batch) -> Array:
            token_ids = word_ids.take(predictions.ids[batch.tokens])
            return self._sum_batch(token_ids, batch.lengths, item_indices[batch.groups], vocabulary_size, compare)

        return np.concatenate(list(map(sum_batch, _split_into_batches(predictions.lengths))), axis=1)

    def _sum_batch(
        self, token_ids: Array, lengths: Array, item_indices: Array, vocabulary_size: int, compare: CompareCounts
    ) -> Array:
        # Count each prediction's n-grams, with local ids of its own.
        vocabulary = _LocalVocabulary.build(token_ids, lengths, vocabulary_size)
        layout = _KeyLayout.create(self._layout.max_order, vocabulary.max_local_id, len(lengths).bit_length())
        keys = layout.pack_windows(np.arange(len(lengths)), vocabulary.local_ids, lengths)
        keys.sort()
        windows = _SortedWindows.from_keys(keys, layout)
        query_counts = windows.count_ngrams().astype(np.int32).take(windows.ngram_ids)
        query_counts *= windows.is_distinct

        # Translate the keys to the items' local ids. Padding becomes an arbitrary id, which no counted n-gram includes.
        word_texts = vocabulary.word_keys // vocabulary_size
        word_ids = vocabulary.word_keys - word_texts * vocabulary_size
        item_local_ids = self._look_up_local_ids(item_indices.take(word_texts), word_ids)
        word_indices = layout.unpack_local_ids(keys)
        word_indices += (vocabulary.word_offsets - 1).repeat(lengths)
        window_items = item_indices.repeat(lengths)
        query_keys = self._layout.pack_local_ids(window_items, item_local_ids.take(word_indices))
        return _sum_by_text(compare(query_counts, self._look_up_counts(query_keys), window_items), lengths)

    def _look_up_local_ids(self, item_indices: Array, word_ids: Array) -> Array:
        """Return each word's local id in its item, or the maximum id if the item does not contain the word."""
        query_keys = item_indices * self._vocabulary_size + np.minimum(word_ids, self._vocabulary_size - 1)
        indices = self._word_keys.searchsorted(query_keys)
        local_ids = indices - self._word_offsets.take(item_indices) + 1
        return np.asarray(np.where(self._word_keys.take(indices) == query_keys, local_ids, self._layout.max_id))

    def _look_up_counts(self, query_keys: Array) -> Array:
        """Return the indexed counts `[row, order, window]` of the n-grams that start `query_keys`, or 0 if absent."""
        indices = self._window_keys.searchsorted(query_keys)
        left_xor, right_xor = self._window_keys[indices - 1] ^ query_keys, self._window_keys[indices] ^ query_keys
        # The neighbour with the smaller XOR has the longer common prefix.
        counts = self._counts.take(indices - (left_xor < right_xor), axis=-1)
        counts *= np.minimum(left_xor, right_xor) <= self._layout.suffix_masks
        return counts.astype(np.int32)


def count_clipped_matches(query_counts: Array, indexed_counts: Array, item_indices: Array) -> list[Array]:
    """Clip each n-gram's query count to its count in the index's first row. This is a `CompareCounts` function."""
    return [np.minimum(query_counts, indexed_counts[0])]


class _KeyLayout:
    """The bit layout of a window's key: its group (item or text) in the highest bits, then `max_order` local ids."""

    def __init__(self, max_order: int, bits_per_token: int, dtype: type) -> None:
        self.max_order, self.bits_per_token, self.dtype = max_order, bits_per_token, dtype
        self.window_bits, self.max_id = max_order * bits_per_token, (1 << bits_per_token) - 1
        # Each is `[order, 1]`: the position of the n-gram's last id, the bits of that id, and the bits after it.
        self._shifts: Array = (np.arange(max_order)[::-1, None] * bits_per_token).astype(dtype)
        self.id_masks = self.max_id << self._shifts
        self.suffix_masks = (1 << self._shifts) - 1

    @staticmethod
    def create(max_order: int, max_local_id: int, extra_bits: int) -> "_KeyLayout":
        """Return a layout whose keys have `extra_bits` for the group and for a value that is sorted with them."""
        bits_per_token = (max_local_id + 1).bit_length()  # reserve the maximum id for out-of-vocabulary tokens
        return _get_layout(max_order, bits_per_token, _select_key_dtype(max_order * bits_per_token + extra_bits))

    def pack_windows(self, group_indices: Array, local_ids: Array, lengths: Array) -> Array:
        """Return the key `[token]` of the window that starts at each token. `group_indices` has each text's group."""
        first_ids = local_ids.astype(self.dtype) << self.window_bits - self.bits_per_token
        windows, end_offsets = first_ids, lengths.cumsum()
        suffixes: Array = np.zeros(len(local_ids) + 1, dtype=self.dtype)
        for _ in range(self.max_order - 1):  # A window is its first id and the start of the next window in its text.
            np.right_shift(windows, self.bits_per_token, out=suffixes[:-1])
            suffixes[end_offsets] = 0
            windows = first_ids | suffixes[1:]
        keys: Array = windows | (group_indices.astype(self.dtype) << self.window_bits).repeat(lengths)
        return keys

    def pack_local_ids(self, group_indices: Array, local_ids: Array) -> Array:
        """Return the keys `[window]` of the windows with `group_indices` and `local_ids` `[order, window]`."""
        keys: Array = (local_ids << self._shifts).sum(axis=0) | group_indices.astype(self.dtype) << self.window_bits
        return keys

    def unpack_local_ids(self, keys: Array) -> Array:
        """Return the local ids `[order, window]` in `keys`."""
        local_ids: Array = keys >> self._shifts
        local_ids &= self.max_id
        return local_ids.astype(np.intp, copy=False)


_get_layout = cache(_KeyLayout)


class _LocalVocabulary(NamedTuple):
    """The distinct words of each group (item or text) of a batch. A word's local id is its rank in its group."""

    word_keys: Array  # [word], sorted: group index in the batch * vocabulary size + word id
    word_offsets: Array  # [group]: the index of its first word
    local_ids: Array  # [token]: from 1 within each group

    @classmethod
    def build(cls, token_ids: Array, group_lengths: Array, vocabulary_size: int) -> Self:
        key_limit, index_bits = len(group_lengths) * vocabulary_size, len(token_ids).bit_length()
        group_keys = np.arange(0, key_limit, vocabulary_size)
        keys = group_keys.repeat(group_lengths) + token_ids
        keys = keys.astype(_select_key_dtype(key_limit.bit_length() + index_bits), copy=False)
        keys, token_indices = _sort_with_values(keys, np.arange(len(keys)), index_bits)
        is_first = np.ones(len(keys), dtype=bool)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        word_keys = keys.compress(is_first).astype(np.int64, copy=False)
        word_offsets = word_keys.searchsorted(group_keys)
        local_ids = np.empty(len(keys), dtype=np.int32)
        local_ids[token_indices] = is_first.cumsum() - word_offsets.repeat(group_lengths)
        return cls(word_keys, word_offsets, local_ids)

    @property
    def max_local_id(self) -> int:
        return int(self.local_ids.max(initial=0))


class _SortedWindows(NamedTuple):
    """The n-grams of some windows, in key order."""

    ngram_ids: Array  # [order, window]: from 1, and distinct across orders
    is_distinct: Array  # [order, window]: whether the n-gram has no padding, and no earlier window starts with it

    @classmethod
    def from_keys(cls, sorted_keys: Array, layout: _KeyLayout) -> Self:
        is_first = np.ones((layout.max_order, len(sorted_keys)), dtype=bool)
        np.greater(sorted_keys[1:] ^ sorted_keys[:-1], layout.suffix_masks, out=is_first[:, 1:])
        is_distinct = is_first & (sorted_keys & layout.id_masks).astype(bool)
        return cls(is_first.cumsum().reshape(is_first.shape), is_distinct)

    def count_ngrams(self, window_slots: Array | int = 0, slot_count: int = 1) -> Array:
        """Return `[slot, ngram]`: the occurrences of each n-gram in the texts of each slot."""
        id_count = self.ngram_ids.item(-1) + 1 if self.ngram_ids.size else 1
        flat_indices = self.ngram_ids + window_slots * id_count if slot_count > 1 else self.ngram_ids
        return np.bincount(flat_indices.ravel(), minlength=slot_count * id_count).reshape(slot_count, id_count)


class _Batch(NamedTuple):
    """A range of consecutive groups (items or texts)."""

    groups: slice
    tokens: slice
    lengths: Array  # the token count of each group in the range


def _split_into_batches(group_lengths: Array) -> list[_Batch]:
    """Return batches of about `_TOKENS_PER_BATCH` tokens, without splitting a group."""
    token_count = int(group_lengths.sum())
    if token_count <= _TOKENS_PER_BATCH:
        return [_Batch(slice(0, len(group_lengths)), slice(0, token_count), group_lengths)]
    offsets = np.concatenate([[0], group_lengths.cumsum()])
    boundaries = [0, *(np.flatnonzero(np.diff(offsets[:-1] // _TOKENS_PER_BATCH)) + 1).tolist(), len(group_lengths)]
    return [
        _Batch(slice(start, end), slice(offsets[start], offsets[end]), group_lengths[start:end])
        for start, end in pairwise(boundaries)
    ]


def _select_key_dtype(key_bits: int) -> type:
    return np.int64 if key_bits <= _MAX_INT64_KEY_BITS else object


def _sort_with_values(keys: Array, values: Array, value_bits: int) -> tuple[Array, Array]:
    """Sort `keys` in place, and return them with their `values`. The keys' dtype must have `value_bits` unused bits."""
    keys <<= value_bits
    keys |= values
    keys.sort()
    sorted_values = (keys & (1 << value_bits) - 1).astype(np.intp, copy=False)
    keys >>= value_bits
    return keys, sorted_values


def _sum_by_text(values: list[Array], lengths: Array) -> Array:
    """Sum `values`, each `[order, window]`, over the windows of each text, into `[value, text, order]`."""
    stacked = np.array(values)
    has_tokens = lengths > 0  # reduceat cannot sum an empty range
    sums = np.zeros((len(values), len(lengths), stacked.shape[1]), dtype=np.promote_types(stacked.dtype, np.int64))
    start_offsets = (lengths.cumsum() - lengths)[has_tokens]
    sums[:, has_tokens] = np.add.reduceat(stacked, start_offsets, axis=-1, dtype=stacked.dtype).swapaxes(1, 2)
    return sums
