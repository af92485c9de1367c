"""The numpy array type and the array helpers that several layers share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]


def divide_or_zero(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    """Return `numerator / denominator` element-wise, with 0 where `denominator` is 0."""
    divisor = np.where(np.asarray(denominator) == 0, np.inf, denominator)
    quotient: Array = np.divide(np.asarray(numerator), divisor, dtype=np.float64)
    return quotient + 0.0  # converts -0.0 to 0.0


def select_or_zero(condition: Array, values: Array) -> Array:
    """Return `values` where `condition` is true, and 0 elsewhere."""
    return np.asarray(np.where(condition, values, 0))


def compute_f_score(precision: Array, recall: Array, beta: float = 1) -> Array:
    """Return the element-wise F-score, in which `recall` has `beta` times the weight. It is 0 where both are 0."""
    return divide_or_zero((1 + beta**2) * precision * recall, beta**2 * precision + recall)
