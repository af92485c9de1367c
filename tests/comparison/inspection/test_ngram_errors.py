"""The vectorised n-gram errors, against a count of each item's n-grams."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from simpletext_bench.comparison.inspection import ngram_errors
from simpletext_bench.text.tokenization import TokenizedTexts


def count_ngrams(texts, order):
    return Counter(tuple(text[start : start + order]) for text in texts for start in range(len(text) - order + 1))


def list_expected_errors(items, order):
    errors = defaultdict(list)
    for item_index, (source_text, reference_texts, prediction_texts) in enumerate(items):
        source, references = count_ngrams([source_text], order), count_ngrams(reference_texts, order)
        for run_index, text in enumerate(prediction_texts):
            prediction = count_ngrams([text], order)
            for ngram in source | references | prediction:
                mean = references[ngram] / len(reference_texts)
                excess = min(source[ngram], prediction[ngram]) - min(source[ngram], mean)
                for error_type, is_error in {
                    "kept": excess > 0.5,
                    "deleted": excess < -0.5,
                    "added": not source[ngram] and not mean,
                    "missed": not source[ngram] and not prediction[ngram] and mean > 0.5,
                }.items():
                    if is_error:
                        errors[error_type, ngram, run_index].append(item_index)
    return errors


@pytest.mark.parametrize("max_key", [ngram_errors._MAX_KEY, 1], ids=["packed", "renumbered"])
@pytest.mark.parametrize("max_length", [0, 2, 12])
def test_find_ngram_errors_equals_plain_count(monkeypatch, max_key, max_length):
    monkeypatch.setattr(ngram_errors, "_MAX_KEY", max_key)
    rng = random.Random(max_length)

    def generate_texts(count):
        return [rng.choices("abcd", k=rng.randint(0, max_length)) for _ in range(count)]

    items = [(*generate_texts(1), generate_texts(rng.randint(1, 3)), generate_texts(2)) for _ in range(40)]
    rows = [
        (text, index, slot)
        for index, (source, references, (first, second)) in enumerate(items)
        for slot, texts in enumerate([[source], references, [first], [second]])
        for text in texts
    ]
    texts, item_indices, slots = zip(*rows, strict=True)
    slotted = ngram_errors.SlottedTexts(TokenizedTexts.from_token_lists(texts), np.array(item_indices), np.array(slots))
    for error_type, errors_by_order in ngram_errors.find_ngram_errors(slotted, 2).items():
        for order, errors in enumerate(errors_by_order, start=1):
            expected = list_expected_errors(items, order)
            for run_index in range(2):
                for tokens, run_items in errors:
                    assert run_items[run_index].tolist() == expected.get((error_type, tuple(tokens), run_index), [])
                counts = [len(indices) for key, indices in expected.items() if key[::2] == (error_type, run_index)]
                top_counts = sorted(counts, reverse=True)[: ngram_errors.TOP_NGRAM_COUNT]
                actual_counts = sorted((len(error.item_indices[run_index]) for error in errors), reverse=True)
                assert actual_counts[: len(top_counts)] == top_counts
