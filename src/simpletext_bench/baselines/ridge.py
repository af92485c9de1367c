"""`ridge`: a linear regression on the words, character n-grams, lengths and frequencies of a text or its target."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, cast

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.trivial.regression import build_value_run
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option
from simpletext_bench.tasks.regression import RegressionTask
from simpletext_bench.text.word_frequencies import MAX_RANKED_WORDS, find_word_list, load_word_ranks
from simpletext_bench.text.words import split_words

type Features = dict[str, float]

_NGRAM_LENGTHS = (2, 3, 4)
_MAX_ITERATIONS = 500
_RELATIVE_TOLERANCE = 1e-12  # of the squared residual


class SparseMatrix(NamedTuple):
    """A matrix in coordinate format. The base install has no SciPy."""

    row_indices: Array
    column_indices: Array
    values: Array
    shape: tuple[int, int]

    @classmethod
    def from_features(cls, rows: Sequence[Features], columns: Mapping[str, int]) -> "SparseMatrix":
        """Return `rows` as a matrix. A feature that is not among `columns` is dropped."""
        row_indices = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        column_indices = np.fromiter((columns.get(name, -1) for row in rows for name in row), np.intp)
        values = np.fromiter((value for row in rows for value in row.values()), np.float64)
        is_known = column_indices >= 0
        return cls(row_indices[is_known], column_indices[is_known], values[is_known], (len(rows), len(columns)))

    def multiply(self, vector: Array) -> Array:
        return np.bincount(self.row_indices, self.values * vector[self.column_indices], self.shape[0])

    def transpose(self) -> "SparseMatrix":
        return SparseMatrix(self.column_indices, self.row_indices, self.values, self.shape[::-1])


def fit_ridge(features: SparseMatrix, targets: Array, penalty: float) -> tuple[Array, float]:
    """Return the weights and the unpenalised intercept of a ridge regression, by conjugate gradients."""
    transposed, centered_targets = features.transpose(), targets - targets.mean()
    scale = float(abs(centered_targets).max())  # so that the squared residual neither overflows nor underflows
    weights = np.zeros(features.shape[1])
    residual = direction = transposed.multiply(divide_or_zero(centered_targets, scale))
    squared_residual = initial_squared_residual = residual @ residual
    for _ in range(_MAX_ITERATIONS):
        if squared_residual <= _RELATIVE_TOLERANCE * initial_squared_residual:
            break
        projection = features.multiply(direction)
        product = transposed.multiply(projection - projection.mean()) + penalty * direction
        step = squared_residual / (direction @ product)
        weights, residual = weights + step * direction, residual - step * product
        previous_squared_residual, squared_residual = squared_residual, residual @ residual
        direction = residual + squared_residual / previous_squared_residual * direction
    weights *= scale
    return weights, float((targets - features.multiply(weights)).mean())


def predict_values(job: BaselineJob) -> list[Row]:
    """Fit the references of `job.train`, and predict values within their range."""
    train = cast(Collection, job.train)
    references = train.references.values
    train_rows, targets = list(_iter_features(train, list(references))), np.array(list(references.values()))
    columns = {name: index for index, name in enumerate(dict.fromkeys(name for row in train_rows for name in row))}
    weights, intercept = fit_ridge(SparseMatrix.from_features(train_rows, columns), targets, job.options["penalty"])
    target_rows = list(_iter_features(job.target, list(job.target.source_texts)))
    values = SparseMatrix.from_features(target_rows, columns).multiply(weights) + intercept
    is_integer = cast(RegressionTask, train.task).prediction_type is int
    values = values.clip(targets.min(), targets.max())
    return build_value_run(job.target, map(round, values.tolist()) if is_integer else values.tolist())


def _iter_features(collection: Collection, ids: Sequence[str]) -> Iterator[Features]:
    sources = collection.indexed_sources
    word_lists = {code: find_word_list(code) for code in set(map(sources.get_language, ids))}
    ranks_by_language = {code: load_word_ranks(path) if path else {} for code, path in word_lists.items()}
    for item_id in ids:
        language = sources.get_language(item_id)
        features = {f"language {language}": 1.0} | _describe_text(
            "text", sources.texts[item_id], ranks_by_language[language]
        )
        if target := sources.targets.get(item_id):
            padded = f" {target.strip().casefold()} "
            ngrams = [padded[start : start + n] for n in _NGRAM_LENGTHS for start in range(len(padded) - n + 1)]
            features |= _describe_text("target", target, ranks_by_language[language]) | _build_bag("n-gram", ngrams)
        yield features


def _describe_text(prefix: str, text: str, ranks: Mapping[str, int]) -> Features:
    """Return the bag of words of `text`, and measures of its length, capitals and word frequency."""
    words = split_words(text) or [text]
    rarities = [math.log10(1 + ranks.get(word, 2 * MAX_RANKED_WORDS)) for word in words] if ranks else [0.0]
    measures = {
        "log word count": math.log(len(words)),
        "log word length": math.log1p(fmean(map(len, words))),
        "capitals": sum(map(str.isupper, text)) / max(1, len(text)),
        "mean rarity": fmean(rarities),
        "max rarity": max(rarities),
        "squared max rarity": max(rarities) ** 2 / 5,
    }
    return {f"{prefix} {name}": value for name, value in measures.items()} | _build_bag(f"{prefix} word", words)


def _build_bag(prefix: str, tokens: Sequence[str]) -> Features:
    """Return the counts of `tokens` as a vector of length 1."""
    counts = Counter(tokens)
    norm = math.hypot(*counts.values())
    return {f"{prefix}:{token}": count / norm for token, count in counts.items()}


RIDGE_BASELINE = Baseline(
    "ridge",
    ["regression", "lexical-complexity"],
    "Ridge regression on words, character n-grams, lengths and word frequencies",
    predict_values,
    options=[Option("penalty", 3.0, "The weight of the L2 penalty.", minimum=1e-6, maximum=1e9)],
    training="required",
)
