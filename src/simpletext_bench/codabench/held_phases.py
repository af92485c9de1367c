"""The schedule of `hold_sources`: which phases' sources a bundle omits at a given time."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from simpletext_bench.codabench.config import Phase


def get_held_data_path(bundle_path: Path) -> Path:
    """Return the path of the local zip with the complete input and reference data of the bundle's held phases.

    It is separate because Codabench 1.25 serves an uploaded bundle to anyone who has its key. Its suffix is not .zip,
    so that it is not mistaken for a bundle.
    """
    return bundle_path.with_suffix(".held")


def get_held_splits(phases: Sequence[Phase], now: datetime) -> dict[str, Phase]:
    """Map each split whose sources are held at `now` to the phase whose start releases them."""
    holding_phases = {phase.split: phase for phase in reversed(phases) if phase.hold_sources}
    return {split: phase for split, phase in holding_phases.items() if now < phase.start}
