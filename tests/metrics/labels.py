"""Helpers for the tests of the label metrics."""


def enumerate_present(values):
    """Return (index, value) for each of `values` other than None, which stands for a missing row."""
    return [(index, value) for index, value in enumerate(values) if value is not None]


def compute_macro_f1(sklearn_metrics, expected, predicted, labels=(False, True)):
    return sklearn_metrics.f1_score(expected, predicted, labels=list(labels), average="macro", zero_division=0)
