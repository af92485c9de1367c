"""The linear assignment problem. The runtime has no SciPy, whose `linear_sum_assignment` is the test oracle."""

import numpy as np

from simpletext_bench.arrays import Array


def solve_assignment(weights: Array) -> tuple[Array, Array]:
    """Pair the rows and the columns of the integer matrix `weights` one to one, with the maximum total weight.

    Returns:
        The row indices and the column indices of `min(weights.shape)` pairs.
    """
    row_count, column_count = weights.shape
    if row_count > column_count:
        columns, rows = solve_assignment(weights.T)
        return rows, columns
    rows = np.arange(row_count)
    best_columns = weights.argmax(axis=1) if row_count else rows
    if len(set(best_columns.tolist())) == row_count:  # the common case: no two rows compete for a column
        return rows, best_columns
    return rows, _minimize_cost(-weights.astype(np.float64))


def _minimize_cost(costs: Array) -> Array:
    """Return each row's column, by the Hungarian method with shortest augmenting paths. There are enough columns."""
    row_count, column_count = costs.shape
    row_potentials, column_potentials = np.zeros(row_count), np.zeros(column_count)
    column_of_row, row_of_column = np.full(row_count, -1), np.full(column_count, -1)
    for start_row in range(row_count):
        distances, previous_rows = np.full(column_count, np.inf), np.full(column_count, -1)
        is_visited = np.zeros(column_count, dtype=bool)
        # Distances are integers, so this offset only breaks ties: in favour of a free column, which ends the search.
        offsets = np.where(row_of_column < 0, 0, 0.5)
        row, distance = start_row, 0.0
        while row >= 0:
            new_distances = costs[row] - column_potentials + (distance - row_potentials[row])
            is_shorter = (new_distances < distances) & ~is_visited
            distances[is_shorter], previous_rows[is_shorter] = new_distances[is_shorter], row
            column = int((distances + offsets).argmin())
            is_visited[column], offsets[column] = True, np.inf
            row, distance = row_of_column[column], distances[column]
        column_potentials[is_visited] -= distance - distances[is_visited]
        is_visited[column] = False
        row_potentials[row_of_column[is_visited]] += distance - distances[is_visited]
        row_potentials[start_row] += distance
        while column >= 0:
            row = row_of_column[column] = previous_rows[column]
            column_of_row[row], column = column, int(column_of_row[row])
    return column_of_row
