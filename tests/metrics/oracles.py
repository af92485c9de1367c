"""Slow, direct implementations of the metrics' definitions, as test oracles."""

import math
from collections import Counter

import numpy as np
import wordfreq
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

RANKS = {word: rank for rank, word in enumerate(wordfreq.top_n_list("en", 50_000))}


def tokenize_13a(text):
    return Tokenizer13a()(text.rstrip()).split()


def count_ngrams(text, n):
    words = tokenize_13a(text.lower())
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def compute_f1(correct_count, predicted_count, expected_count):
    precision = correct_count / predicted_count if predicted_count else 0
    recall = correct_count / expected_count if expected_count else 0
    return 2 * precision * recall / (precision + recall) if precision + recall else 0


def count_sari_edits(examples):
    """Return the correct, predicted and expected counts `[order, 3]` of each operation."""
    totals = {operation: np.zeros((4, 3)) for operation in ("add", "keep", "delete")}
    for n in range(1, 5):
        for source, prediction, references in examples:
            in_source, in_prediction = (
                sum([count_ngrams(text, n)] * len(references), Counter()) for text in (source, prediction)
            )
            in_references = sum((count_ngrams(text, n) for text in references), Counter())
            added = Counter(set(in_prediction) - set(in_source)), Counter(set(in_references) - set(in_source))
            kept = in_source & in_prediction, in_source & in_references
            deleted = in_source - in_prediction, in_source - in_references
            for operation, (predicted, expected) in zip(totals, [added, kept, deleted], strict=True):
                totals[operation][n - 1] += (predicted & expected).total(), predicted.total(), expected.total()
    return totals


def compute_sari(examples):
    scores = {
        f"sari_{operation}": sum(100 * compute_f1(*counts) / 4 for counts in counts_by_order)
        for operation, counts_by_order in count_sari_edits(examples).items()
    }
    return {"sari": sum(scores.values()) / 3, **scores}


def compute_lexical_complexity(text):
    log_ranks = [math.log(1 + RANKS[word]) for word in tokenize_13a(text.lower()) if RANKS.get(word, 0) >= 100]
    return np.quantile(log_ranks, 0.75) if log_ranks else math.log(50_001)
