"""A comparison's SVG plots. This module computes the coordinates, and the templates draw them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simpletext_bench.comparison.results import Comparison, ComparisonEntry
from simpletext_bench.comparison.tables import build_score_columns
from simpletext_bench.filesystem import FileContents
from simpletext_bench.reports.html import render_template

_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 620, 50, 370  # the scatter plot's frame, in pixels
_MIN_NUMBER_DISTANCE, _LABEL_WIDTH, _LINE_HEIGHT = 20, 60, 12  # pixels
_MAX_TICK_INTERVALS = 6


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    start: float  # in pixels
    end: float

    @classmethod
    def from_values(cls, title: str, values: Sequence[float], start: float, end: float) -> "Axis":
        """Return an axis from pixel `start` to `end`, with round ticks that cover `values` and a margin."""
        margin = (max(values) - min(values)) / 20 or 0.5
        low, high = min(values) - margin, max(values) + margin
        if min(values) >= 0:
            low = max(low, 0)
        power = 10.0 ** math.floor(math.log10((high - low) / _MAX_TICK_INTERVALS))
        step = next(
            power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= _MAX_TICK_INTERVALS
        )
        ticks = [round(step * multiple, 10) for multiple in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return cls(title, ticks, start, end)

    def to_pixels(self, value: float) -> float:
        proportion = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + proportion * (self.end - self.start), 1)


class PlotPoint(NamedTuple):
    name: str
    x: float
    y: float
    rank: int | None


class RankPosition(NamedTuple):
    """A run's row, rank and score in one of two rankings."""

    row: int
    rank: int
    score: float


def render_plots(comparison: Comparison) -> FileContents:
    return {**_render_two_rankings(comparison), **_render_trade_off(comparison)}


def _render_two_rankings(comparison: Comparison) -> FileContents:
    if comparison.rank_correlation is None:
        return {}
    scores, tau = comparison.rank_correlation
    prefix = comparison.reference_set.prefix if comparison.reference_set else ""
    score_key = comparison.group_prefix + comparison.overall_ranking_key.removeprefix(prefix)
    (score_column,) = build_score_columns([score_key], comparison.scorer)
    positions = [_rank_scores(set_scores, comparison.direction) for set_scores in scores.values()]
    runs = list(zip(comparison.runs, *positions, strict=True))
    return {
        "two-rankings.svg": render_template(
            "two-rankings.html", runs=runs, set_names=list(scores), tau=tau, score_column=score_column
        )
    }


def _rank_scores(scores: Sequence[float], direction: int) -> list[RankPosition]:
    order = sorted(range(len(scores)), key=lambda index: -direction * scores[index])
    row_by_index = {index: row for row, index in enumerate(order)}
    rank_by_score = {scores[index]: row_by_index[index] + 1 for index in reversed(order)}
    return [RankPosition(row_by_index[index], rank_by_score[score], score) for index, score in enumerate(scores)]


def _render_trade_off(comparison: Comparison) -> FileContents:
    keys = comparison.scorer.task.report_spec.trade_off_keys
    if keys is None or not comparison.runs or not set(keys) <= set(comparison.score_keys):
        return {}
    y_key, x_key = keys

    def build_points(entries: Sequence[ComparisonEntry]) -> list[PlotPoint]:
        entry_scores = [(entry, comparison.get_scores(entry)) for entry in entries]
        return [
            PlotPoint(entry.name, scores[x_key], scores[y_key], entry.rank)
            for entry, scores in entry_scores
            if x_key in scores
        ]

    runs, trivial = build_points(comparison.runs), build_points(comparison.trivial)
    # The references' own score is far off the scale, so only their x value is drawn.
    references = build_points([comparison.reference] if comparison.reference else [])
    y_column, x_column = build_score_columns(keys, comparison.scorer)
    x = Axis.from_values(x_column.title, [point.x for point in runs + trivial + references], _LEFT, _RIGHT)
    y = Axis.from_values(y_column.title, [point.y for point in runs + trivial], _BOTTOM, _TOP)
    context: dict[str, object] = {
        "runs": runs,
        "numbered_runs": _select_numbered_points(runs, x, y),
        "trivial": trivial,
        "references": references,
        "floor_score": max(
            (point.y for point in trivial), key=lambda y: comparison.get_direction(y_key) * y, default=None
        ),
    }
    context["baseline_labels"] = _position_labels(trivial, x, y)
    return {f"{y_key}-against-{x_key}.svg": render_template("trade-off.html", x=x, y=y, **context)}


def _position_labels(points: Sequence[PlotPoint], x: Axis, y: Axis) -> list[tuple[str, float, float]]:
    """Return the name, x and y of each point's label: below the point, or lower if that position is occupied."""
    labels: list[tuple[str, float, float]] = []
    for point in sorted(points, key=lambda point: -point.y):
        label_x = x.to_pixels(point.x)
        free_positions = [
            other_y + _LINE_HEIGHT for _, other_x, other_y in labels if abs(other_x - label_x) < _LABEL_WIDTH
        ]
        labels.append((point.name, label_x, max([y.to_pixels(point.y) + _LINE_HEIGHT + 4, *free_positions])))
    return labels


def _select_numbered_points(sorted_points: Sequence[PlotPoint], x: Axis, y: Axis) -> list[PlotPoint]:
    """Return the points whose rank number does not overlap that of an earlier point in `sorted_points`."""
    points_by_position: dict[tuple[float, float], PlotPoint] = {}
    for point in sorted_points:
        position = x.to_pixels(point.x), y.to_pixels(point.y)
        if all(math.dist(position, other_position) > _MIN_NUMBER_DISTANCE for other_position in points_by_position):
            points_by_position[position] = point
    return list(points_by_position.values())
