import doctest

from simpletext_bench.metrics import base


def test_metric_docstring_example_runs():
    results = doctest.testmod(base)
    assert results.attempted > 0
    assert results.failed == 0
