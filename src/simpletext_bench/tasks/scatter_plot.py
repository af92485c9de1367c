"""The scatter plot of predicted numbers against their references."""

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.tasks.report_spec import Plot

_MAX_POINT_COUNT = 2000
_MIN_SHARED_AXIS_PROPORTION = 0.1  # of the common range; a series that spans less gets its own axis


def build_scatter_plot(references: Array, predictions: Array) -> Plot:
    """Return a plot of at most `_MAX_POINT_COUNT` items, which include those with the extreme values."""
    series = {"Reference": references, "Prediction": predictions}
    ranges = [(values.min(), values.max()) for values in series.values()]
    low, high = float(np.min(ranges)), float(np.max(ranges))
    caption = "The axes have different scales."
    if all(end == start or end - start >= _MIN_SHARED_AXIS_PROPORTION * (high - low) for start, end in ranges):
        ranges, caption = [(low, high)] * 2, "A perfect prediction is on the diagonal."
    indices = np.arange(len(references))
    if len(indices) > _MAX_POINT_COUNT:
        extremes = [index for values in series.values() for index in (values.argmin(), values.argmax())]
        sample = np.random.default_rng(0).choice(indices, _MAX_POINT_COUNT - len(extremes), replace=False)
        indices = np.union1d(sample, extremes)
        caption += f" The plot shows a sample of the {len(references):,} items."
    scaled_series = {
        name: ((values[indices] - start) / (end - start or 1)).tolist()
        for (name, values), (start, end) in zip(series.items(), ranges, strict=True)
    }
    labels = [label for limits in ranges for label in _format_limits(*limits)]
    return Plot("scatter", "Predictions by reference", caption, labels, scaled_series)


def _format_limits(low: float, high: float) -> list[str]:
    """Format `low` and `high` with the fewest significant digits, from 4, that distinguish them."""
    candidates = [[f"{low:.{digit_count}g}", f"{high:.{digit_count}g}"] for digit_count in range(4, 18)]
    return next((labels for labels in candidates if labels[0] != labels[1]), candidates[0])
