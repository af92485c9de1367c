"""Computes locally, from a bundle's reference data, the scores that the server must give a submission."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import OVERALL_SCORE, PhaseConfig
from simpletext_bench.codabench.programs.scoring import compute_submission_scores
from simpletext_bench.codabench.remote.bundle_archive import BundlePhase
from simpletext_bench.codabench.remote.bundle_plugins import use_bundled_plugins
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.filesystem import write_files
from simpletext_bench.scoring.scorer import Scorer

_ROUNDING_TOLERANCE = 1.5e-10  # Codabench stores ten decimals, so rounding alone can change the last one.
_MODEL_TOLERANCE = 1e-5  # The outputs of neural models vary between processors.


@dataclass(frozen=True)
class ExpectedScores:
    scores: dict[str, float]
    model_score_keys: set[str]  # the keys of the scores that a neural model computes

    def list_mismatches(self, server_scores: Mapping[str, float]) -> list[str]:
        """Describe each expected score that is missing from `server_scores` or differs beyond the tolerance."""
        return [
            f"{key} is {server_scores.get(key, 'missing')} on Codabench and {score} locally"
            for key, score in self.scores.items()
            if key not in server_scores or abs(server_scores[key] - score) > self._get_tolerance(key)
        ]

    def _get_tolerance(self, key: str) -> float:
        return _MODEL_TOLERANCE if key in self.model_score_keys else _ROUNDING_TOLERANCE


@contextmanager
def open_local_scorer(phase: BundlePhase) -> Iterator[Callable[[Path], ExpectedScores]]:
    """Yield a function that scores a submission's zip in `phase`, and raises `InvalidRunError` as the server would."""
    with use_bundled_plugins(phase), tempfile.TemporaryDirectory() as directory_name:
        reference_directory = Path(directory_name)
        write_files(reference_directory, phase.parts["reference_data"].read_files())
        model_score_keys = _find_model_score_keys(reference_directory)
        yield lambda zip_path: ExpectedScores(
            compute_submission_scores(reference_directory, zip_path), model_score_keys
        )


def _find_model_score_keys(reference_directory: Path) -> set[str]:
    """Return the leaderboard keys of the scores that depend on a neural model."""
    phase_config = PhaseConfig.load(reference_directory)
    leaderboard_keys = set()
    for subtask, primary_key in phase_config.primary.items():
        collection = open_collection(reference_directory / phase_config.get_subtask_directory(subtask))
        collection = collection.with_config(server_directory=reference_directory)
        scorer = Scorer(collection)
        # Match by suffix: a score on a second reference set is prefixed with that set's name.
        suffixes = tuple(
            f"_{spec.key}" for metric in scorer.metrics if metric.needs_model for spec in metric.score_specs
        )
        score_keys = {spec.key for spec in scorer.columns if f"_{spec.key}".endswith(suffixes)}
        leaderboard_keys |= {phase_config.get_leaderboard_key(collection, key) for key in score_keys}
        if primary_key in score_keys:
            leaderboard_keys.add(OVERALL_SCORE.key)
    return leaderboard_keys
