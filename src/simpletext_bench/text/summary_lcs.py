"""The summary-level longest common subsequence (LCS) of ROUGE-Lsum, computed bit-parallel.

The score depends on which of several equally long subsequences is found, so rapidfuzz's alignments cannot be used:
they break ties differently from rouge-score.

One integer holds a column of the LCS tables of all reference sentences, with one bit for each reference word and a
zero guard bit before each sentence. The guard stands for row 0, and absorbs carries.

1. The forward pass is Hyyrö's recurrence. A bit is set where a cell equals the cell above it.
2. In each column, rouge-score's backtrace moves up while the words differ and the cell above is equal. It then moves
   diagonally if the words are equal, and otherwise left. With the bit order reversed, moving up is the carry of an
   addition, so all sentences are traced at once.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

type Sentences = Sequence[Sequence[str]]  # the words of each sentence

_BIT_REVERSAL_TABLE = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def count_summary_lcs_hits(prediction: Sentences, reference: Sentences) -> int:
    """Count the words of `reference` that are in their sentence's LCS with any sentence of `prediction`.

    A word counts at most as often as `prediction` contains it. No sentence of `reference` may be empty.
    """
    word_counts = Counter(chain.from_iterable(prediction))
    masks = dict.fromkeys(word_counts, 0)  # each word's positions in the reference
    bit, guard_bits, last_word_bits = 1, 0, 0
    for sentence in reference:
        guard_bits |= bit
        for word in sentence:
            bit <<= 1
            if word in masks:
                masks[word] |= bit
        last_word_bits |= bit
        bit <<= 1
    word_bits = (bit - 1) ^ guard_bits
    byte_count = bit.bit_length() // 8 + 1
    from_bytes = int.from_bytes  # looking up a class method costs as much as calling it

    def reverse_bits(bits: int) -> int:
        return from_bytes(bits.to_bytes(byte_count, "little").translate(_BIT_REVERSAL_TABLE), "big")

    reversed_masks = {word: reverse_bits(mask) for word, mask in masks.items() if mask}
    start_cursors, initial_column = reverse_bits(last_word_bits), reverse_bits(word_bits)
    lcs_bits = 0
    for sentence in prediction:
        column, reversed_column = word_bits, initial_column
        steps = []  # for each column, in reversed bit order: the rows that the backtrace skips, and the matches
        for word in sentence:
            if mask := masks[word]:
                if matches := column & mask:
                    column = ((column + matches) | (column ^ matches)) & word_bits
                    reversed_column = reverse_bits(column)
                mask = reversed_masks[word]
                steps.append((reversed_column & ~mask, mask))
            else:
                steps.append((reversed_column, 0))
        cursors = start_cursors  # one bit for each reference sentence: its current row
        for skipped_rows, mask in reversed(steps):
            cursors = (skipped_rows + cursors) & ~skipped_rows
            if matches := cursors & mask:
                lcs_bits |= matches
                cursors += matches
    return sum(min((lcs_bits & mask).bit_count(), word_counts[word]) for word, mask in reversed_masks.items())
