"""Two implementations of logistic regression, for the baselines without a neural model.

`fit_log_odds` deliberately uses only numpy, so that `overlap` runs on the base install, which has no scikit-learn.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simpletext_bench.arrays import Array

_L2_PENALTY = 30.0  # on the weights of standardised features
_INTERCEPT_PENALTY = 1e-3
_NEWTON_STEPS = 25


def fit_logistic_regression(features: Any, labels: Sequence[int]) -> Any:
    """Return scikit-learn's classifier, fitted to dense or sparse `features` and `labels` of two or more classes."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    # The vectors are short, so threads gain nothing, and on a busy machine they take ten times as long.
    with threadpool_limits(1):
        return LogisticRegression(max_iter=1000).fit(features, labels)


def fit_log_odds(features: Array, labels: Array) -> Callable[[Array], Array]:
    """Fit the binary `labels` by Newton's method, and return a function from rows of features to log odds."""
    mean, standard_deviation = features.mean(axis=0), features.std(axis=0)
    scale = np.where(standard_deviation > 1e-9, standard_deviation, np.inf)  # A constant feature becomes 0.

    def build_design_matrix(rows: Array) -> Array:
        return np.column_stack([np.ones(len(rows)), (rows - mean) / scale])

    design = build_design_matrix(features)
    weights = np.zeros(design.shape[1])
    penalty = np.diag([_INTERCEPT_PENALTY, *[_L2_PENALTY] * features.shape[1]])
    for _ in range(_NEWTON_STEPS):
        probabilities = (1 + np.tanh(design @ weights / 2)) / 2  # the sigmoid, without overflow
        gradient = design.T @ (probabilities - labels) + penalty @ weights
        hessian = (design.T * probabilities * (1 - probabilities)) @ design + penalty
        weights -= np.linalg.solve(hessian, gradient)
    return lambda rows: build_design_matrix(rows) @ weights
