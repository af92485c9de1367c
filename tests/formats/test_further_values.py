"""The values of further fields do not depend on the file format."""

import numpy as np
import pytest

from simpletext_bench.formats.further_values import parse_further_column


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            [["1", "2", None], [1, 2, ""], [1.0, 2.0, float("nan")], ["1.0", " 2 ", " "], np.array([1, 2, np.nan])],
            [1, 2, None],
        ),
        ([["0.50", "2"], [0.5, 2]], [0.5, 2]),
        ([["007", "12"], ["007", 12], ["007", 12.0]], ["007", "12"]),
        ([["1", "2a"], [1, "2a"]], ["1", "2a"]),
        ([["1.1", "1.10"]], ["1.1", "1.10"]),
        ([["1,2", "1e5", "+3"]], ["1,2", "1e5", "+3"]),
        ([["12345678901234567891"], [12345678901234567891]], ["12345678901234567891"]),
        ([["TRUE", "false"], [True, False], np.array([True, False])], [True, False]),
        ([["no", "yes"]], ["no", "yes"]),
        ([[["a", "b"], []], ["['a', 'b']", "[]"], ['["a", "b"]', "[]"]], [["a", "b"], []]),
        ([[{"a": 1}, [1, 2]], ['{"a": 1}', "[1, 2]"]], [{"a": 1}, [1, 2]]),
        ([["[1] Smith", "[NaN]"]], ["[1] Smith", "[NaN]"]),
        ([["e\u0301"]], ["\xe9"]),
    ],
)
def test_parse_further_column_is_independent_of_format(columns, expected):
    for column in [*columns, expected]:
        assert repr(parse_further_column(column)) == repr(expected)


def test_parse_further_column_reads_decimal_commas_on_request():
    assert parse_further_column(["0,5", "2"], has_decimal_commas=True) == [0.5, 2]
