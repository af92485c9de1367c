"""Assigns ids to tokens in UTF-8 bytes, without creating a string for each occurrence."""

from collections import defaultdict

import numpy as np

from simpletext_bench.arrays import Array

# A token's key is its bytes as two integers, padded with 0xFF, which never occurs in UTF-8.
_KEY_SIZE = 16
_KEY_DTYPE = np.dtype((np.void, _KEY_SIZE))
_PADDING_BY_LENGTH = (np.uint8(0xFF) * (np.arange(_KEY_SIZE) >= np.arange(_KEY_SIZE + 1)[:, None])).view(np.uint64)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
_MAX_SLOT_BITS = 17
_EMPTY = np.iinfo(np.int32).max


class TokenCache:
    """A vectorised direct-mapped cache in front of a dictionary of token ids. It never evicts an entry.

    A hit compares all the bytes of a token, so a hash collision costs time and never gives a wrong id. Tokens of
    `_KEY_SIZE` bytes or more always miss.

    Args:
        ids_by_word: Assigns an id to each missing word. Words are looked up in order of first occurrence.
        capacity: The approximate number of slots.
    """

    def __init__(self, ids_by_word: defaultdict[str, int], capacity: int) -> None:
        slot_bits = min(_MAX_SLOT_BITS, (capacity + 1).bit_length())
        self._ids_by_word = ids_by_word
        self._hash_shift = np.uint64(64 - slot_bits)
        self._keys = np.zeros(1 << slot_bits, dtype=_KEY_DTYPE)
        self._ids = np.full(1 << slot_bits, _EMPTY, dtype=np.int32)

    def look_up_ids(self, data: bytes, starts: Array, ends: Array) -> Array:
        """Return the id of each token `data[start:end]`. Tokens contain no white space."""
        data += bytes(_KEY_SIZE)  # so that every key is within `data`
        lengths = ends - starts
        keys: Array = np.ndarray(len(data) - _KEY_SIZE, _KEY_DTYPE, data, strides=1)[starts]
        halves = keys.view(np.uint64).reshape(-1, 2)
        halves |= _PADDING_BY_LENGTH.take(lengths, axis=0, mode="clip")
        hashes = (halves[:, 0] * _HASH_MULTIPLIER ^ halves[:, 1]) * _HASH_MULTIPLIER
        slots = (hashes >> self._hash_shift).view(np.int64)

        inserted = self._fill_empty_slots(slots, keys)
        differences = self._keys.take(slots).view(np.uint64) ^ halves.ravel()
        is_miss = (differences[::2] | differences[1::2]).astype(bool) | (lengths >= _KEY_SIZE)
        is_miss[inserted] = True
        misses = np.flatnonzero(is_miss)

        ids = np.empty(len(slots), dtype=np.int32)
        words = _decode_tokens(data, starts[misses], ends[misses])
        ids[misses] = miss_ids = np.fromiter(map(self._ids_by_word.__getitem__, words), np.int32, len(words))
        self._ids[slots[inserted]] = ids[inserted]
        self._ids.take(slots, out=ids, mode="clip")
        ids[misses] = miss_ids
        return ids

    def _fill_empty_slots(self, slots: Array, keys: Array) -> Array:
        """Store the first of `keys` for each empty slot, and return their indices. The caller must store their ids."""
        candidates = np.flatnonzero(self._ids.take(slots) == _EMPTY)
        empty_slots = slots[candidates]
        np.minimum.at(self._ids, empty_slots, candidates.astype(np.int32))
        inserted: Array = candidates[self._ids[empty_slots] == candidates]
        self._keys[slots[inserted]] = keys[inserted]
        return inserted


def _decode_tokens(data: bytes, starts: Array, ends: Array) -> list[str]:
    """Return the string of each token `data[start:end]`. One decode and split is faster than a slice for each."""
    sizes = ends - starts + 1  # with one more byte, which becomes a space
    space_offsets = sizes.cumsum() - 1
    byte_indices = (ends - space_offsets).repeat(sizes)
    byte_indices += np.arange(len(byte_indices))
    joined = np.frombuffer(data, dtype=np.uint8).take(byte_indices)
    joined[space_offsets] = ord(" ")
    return str(joined.tobytes(), errors="surrogatepass").split()
