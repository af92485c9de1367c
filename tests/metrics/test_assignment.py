import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from simpletext_bench.metrics.assignment import solve_assignment


@pytest.mark.parametrize("weight_count", [2, 4, 1000], ids=["booleans", "many ties", "few ties"])
def test_solve_assignment_reaches_total_weight_of_scipy(weight_count):
    generator = np.random.default_rng(weight_count)
    for _ in range(300):
        weights = generator.integers(weight_count, size=generator.integers(0, 12, size=2))
        rows, columns = solve_assignment(weights.astype(bool) if weight_count == 2 else weights)
        assert len(set(rows)) == len(set(columns)) == len(rows) == min(weights.shape)
        assert weights[rows, columns].sum() == weights[linear_sum_assignment(weights, maximize=True)].sum()
