"""The record of a subtask's official scores, and its comparison with recomputed ones."""

import json
import math
from collections.abc import Iterator
from typing import Any

from simpletext_bench.comparison.lab_tables import SubtaskResults
from simpletext_bench.comparison.participant_reports import redact_comparison
from simpletext_bench.comparison.results import Comparison, ComparisonEntry
from simpletext_bench.comparison.tables import list_anchor_entries
from simpletext_bench.formats.records import Row

# The keys of a run's record that depend on the other runs, and on the floor's training data.
RANKING_KEYS, FLOOR_KEYS = ("rank", "may_equal_best"), ("beats_floor",)
EXACT_TOLERANCE, MODEL_TOLERANCE = 2e-6, 1e-3  # a model's results vary with the hardware


def index_entries(comparison: Comparison) -> dict[int, ComparisonEntry]:
    """Return the scored runs of `comparison` by submission id."""
    return {entry.origin.submission_ids[0]: entry for entry in comparison.entries if entry.origin.submission_ids}


def build_score_record(results: SubtaskResults, is_public: bool) -> Row:
    """Return every figure of the subtask's results table as JSON or, if `is_public`, those that participants see."""
    comparison = redact_comparison(results.public_comparison) if is_public else results.comparison
    entries = index_entries(comparison)
    submission_ids = {entry.name: submission_id for submission_id, entry in entries.items()}
    pairs = {
        "-".join(map(str, sorted([submission_ids[pair.a], submission_ids[pair.b]]))): pair.p
        for pair in ([] if is_public else comparison.pairs)
    }
    return {
        "signature": comparison.signature if entries else None,
        "primary": comparison.ranking_key,
        "runs": {str(submission_id): _build_run_record(entry) for submission_id, entry in entries.items()},
        "anchors": {entry.name: dict(entry.result.scores) for entry in list_anchor_entries(comparison)},
        "p_values": pairs,
    }


def list_differences(expected: Any, actual: Any, tolerance: float, location: str) -> Iterator[str]:
    """Yield a message for each value that differs between the JSON values `expected` and `actual`."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected | actual:
            if key in expected and key in actual:
                yield from list_differences(expected[key], actual[key], tolerance, f"{location}/{key}")
            else:
                yield f"{location}/{key}: {'missing' if key in expected else 'not in the official results'}."
    elif expected != actual and not (
        isinstance(expected, float | int)
        and isinstance(actual, float | int)
        and math.isclose(expected, actual, rel_tol=0, abs_tol=tolerance)
    ):
        yield f"{location}: expected {json.dumps(expected)}, got {json.dumps(actual)}."


def get_tolerance(results: SubtaskResults) -> float:
    has_model = any(metric.needs_model for metric in results.comparison.scorer.metrics)
    return MODEL_TOLERANCE if has_model else EXACT_TOLERANCE


def _build_run_record(entry: ComparisonEntry) -> Row:
    return {
        "rank": entry.rank,
        "scores": dict(entry.result.scores),
        "published": dict(entry.result.published),
        "judges": dict(entry.diagnostics.judges),
        "interval": entry.interval and dict(zip(("low", "high"), entry.interval, strict=True)),
        "may_equal_best": entry.may_equal_best,
        "beats_floor": entry.beats_floor,
    }
