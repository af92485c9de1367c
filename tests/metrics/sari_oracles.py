"""Slow, direct implementations of SARI's further variants and of D-SARI, as test oracles."""

import math
from collections import Counter
from statistics import fmean

from tests.metrics.oracles import compute_sari, count_sari_edits, tokenize_13a


def split_tokens(text):
    return " ".join(tokenize_13a(text.lower())).split(" ")


def count_ngrams(texts, n):
    return Counter(
        tuple(tokens[start : start + n]) for tokens in map(split_tokens, texts) for start in range(len(tokens) - n + 1)
    )


def compute_mean(values):
    return fmean(values) if values else 0


def compute_harmonic_mean(precision, recall):
    return 2 * precision * recall / (precision + recall) if precision + recall else 0


def compute_precision_and_recall(examples):
    return {
        f"{operation}_{name}": 100 * fmean(row[0] / row[column] if row[column] else 0 for row in counts)
        for operation, counts in count_sari_edits(examples).items()
        for name, column in [("precision", 1), ("recall", 2)]
    }


def compute_easse_operations(variant, examples):
    """Return the corpus scores of adding, keeping and deleting."""
    scores, ratios = compute_sari(examples), compute_precision_and_recall(examples)
    add, keep = (
        compute_harmonic_mean(ratios[f"{operation}_precision"], ratios[f"{operation}_recall"])
        if variant == "easse_paper"
        else scores[f"sari_{operation}"]
        for operation in ("add", "keep")
    )
    return add, keep, scores["sari_delete"] if variant == "easse" else ratios["delete_precision"]


def compute_xu_operations(source, prediction, references):
    """Return the scores of adding, keeping and deleting."""
    rows = []
    for n in range(1, 5):
        in_source, in_prediction = (count_ngrams([text] * len(references), n) for text in (source, prediction))
        in_references = count_ngrams(references, n)
        added, expected_added = set(in_prediction) - set(in_source), set(in_references) - set(in_source)
        kept, expected_kept, deleted = in_source & in_prediction, in_source & in_references, in_source - in_prediction
        correctly_kept, correctly_deleted = kept & in_references, deleted - in_references
        add = compute_harmonic_mean(
            compute_mean([ngram in expected_added for ngram in added]),
            compute_mean([ngram in added for ngram in expected_added]),
        )
        keep = compute_harmonic_mean(
            compute_mean([correctly_kept[ngram] / count for ngram, count in kept.items()]),
            compute_mean([correctly_kept[ngram] / count for ngram, count in expected_kept.items()]),
        )
        rows.append((add, keep, compute_mean([correctly_deleted[ngram] / count for ngram, count in deleted.items()])))
    return [100 * fmean(column) for column in zip(*rows, strict=True)]


def count_sentences(text):
    """Count the sentences of `text`, which must have no quote or bracket after its last full stop."""
    tokens = tokenize_13a(text)
    return sum(token in ".?!" for token in tokens[:-1]) + bool(tokens)


def compute_d_sari_operations(source, prediction, references):
    add, keep, delete = compute_xu_operations(source, prediction, references)
    source_length, length = len(split_tokens(source)), len(split_tokens(prediction))
    expected_length = int(fmean(len(split_tokens(text)) for text in references))
    sentence_counts = count_sentences(prediction), int(fmean(map(count_sentences, references)))
    if length < expected_length:
        add *= math.exp((length - expected_length) / length)
    if length > expected_length:
        penalty = math.exp((expected_length - length) / max(source_length - expected_length, 1))
        keep, delete = keep * penalty, delete * penalty
    if any(sentence_counts):
        keep *= math.exp((min(sentence_counts) - max(sentence_counts)) / max(sentence_counts))
    return add, keep, delete
