"""The configuration of a phase, which determines the scores that the server may publish.

The bundle builder writes it beside the phase's data, and both programs read it.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.writers import serialize_json
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.groups import shorten_key
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.scoring.scorer import COVERAGE_SPEC, Scorer
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, Scores

PHASE_CONFIG_FILE = "phase.json"
SCORES_FILE = "scores.json"
REPORT_FILE = "detailed_results.html"
TRIVIAL_SCORES_FILE = "trivial.json"  # the trivial baselines' scores, for the report
DEMO_TITLE_SUFFIX = " (demo data)"  # appended to the title of a bundle that contains demo data
OVERALL_SCORE = ScoreSpec(
    "overall", "Overall", "Mean of the tasks' primary scores, 0 to 100; a task that is not entered has 0", rankable=True
)
# The time limit for each program on codabench.org in May 2025. A server with Codabench's default settings allows 600.
MAX_PUBLIC_QUEUE_SECONDS = 1200
MAX_COLUMN_NAME_LENGTH = 36  # Codabench's limit for a column's key and for its title
# Codabench 1.25 ranks a row without its primary score first, so a withheld score is a placeholder that sorts last.
WITHHELD_SCORE = -1
_EXTREME_WITHHELD_SCORE = 999_999_999
_MAX_STORED_SCORE = 9_999_999_999  # Codabench drops a run from the leaderboard if a score reaches 1e10 in magnitude


class ReferenceVisibility(StrEnum):
    """Who has access to a phase's references."""

    PUBLIC = "public"  # everyone
    UPLOADED = "uploaded"  # the organisers and the server
    SEALED = "sealed"  # only the organisers


@dataclass(frozen=True)
class PhaseConfig:
    """The content of phase.json. The field names are its keys."""

    references: ReferenceVisibility
    primary: dict[str, str]  # the key of the primary score, by subtask name
    combined: bool  # whether several subtasks share the leaderboard
    added_columns: dict[str, list[str]] = field(default_factory=dict)  # non-default score keys, by subtask name
    held_until: str | None = None  # the formatted start of a phase whose data omits its sources

    @classmethod
    def load(cls, directory: Path) -> "PhaseConfig":
        values = json.loads((directory / PHASE_CONFIG_FILE).read_bytes())
        return cls(ReferenceVisibility(values.pop("references")), **values)

    def serialize_files(self) -> FileContents:
        return {
            PHASE_CONFIG_FILE: serialize_json({key: value for key, value in asdict(self).items() if value is not None})
        }

    @property
    def detail_level(self) -> DetailLevel:
        return DetailLevel.AGGREGATES if self.references is ReferenceVisibility.PUBLIC else DetailLevel.SCORES

    def get_subtask_directory(self, subtask: str) -> str:
        """Return the directory of the subtask's collection, relative to the phase's data."""
        return subtask if self.combined else ""

    def list_leaderboard_scores(self, collection: Collection) -> list[ScoreSpec]:
        """Return the scores that this phase writes to scores.json for the subtask of `collection`."""
        if self.references is ReferenceVisibility.SEALED:
            return [COVERAGE_SPEC]
        configured_keys = [self.primary[collection.subtask], *self.added_columns.get(collection.subtask, [])]
        publishable_specs = filter(self.detail_level.includes_score, Scorer(collection).columns)
        return [spec for spec in publishable_specs if spec.on_leaderboard or spec.key in configured_keys]

    def get_leaderboard_key(self, collection: Collection, key: str) -> str:
        """Return the score's `key`, prefixed with the subtask if the leaderboard is combined.

        The keys of groups come from the data, so in a subtask with groups a key that is too long is shortened.
        """
        key = f"{_get_leaderboard_prefix(collection)}_{key}" if self.combined else key
        has_groups = collection.setup.group_by or collection.task.default_group_by
        return shorten_key(key, MAX_COLUMN_NAME_LENGTH) if has_groups else key

    def build_leaderboard_spec(self, collection: Collection, spec: ScoreSpec) -> ScoreSpec:
        """Return `spec` with its key and title on the leaderboard.

        On a combined leaderboard 0 may mean "not entered" and must sort last, so every column sorts descending.
        """
        key = self.get_leaderboard_key(collection, spec.key)
        if not self.combined:
            return replace(spec, key=key)
        title = f"{_get_leaderboard_prefix(collection)}: {spec.title}"
        return replace(spec, key=key, title=title, rankable=False, lower_is_better=False)

    def get_withheld_score(self, spec: ScoreSpec, collection: Collection) -> int:
        """Return the placeholder for a withheld score. In the column that ranks the runs, it sorts last."""
        if self.combined or spec.key not in self.primary.values():
            return WITHHELD_SCORE
        if spec.lower_is_better:
            return _EXTREME_WITHHELD_SCORE
        return -_EXTREME_WITHHELD_SCORE if Scorer(collection).plugins else WITHHELD_SCORE  # They have no lower bound.

    def build_leaderboard_scores(self, scores: Mapping[Collection, Scores | None]) -> Scores:
        """Return the content of scores.json, given each subtask's `scores`.

        A subtask whose value is None is not entered, and gets 0 in every column. A missing score key is withheld.
        """
        leaderboard_scores, primary_sum = {}, 0.0
        for collection, subtask_scores in scores.items():
            for spec in self.list_leaderboard_scores(collection):
                score = subtask_scores.get(spec.key) if subtask_scores else 0
                if score is None:
                    score = self.get_withheld_score(spec, collection)
                leaderboard_scores[self.get_leaderboard_key(collection, spec.key)] = score
                is_scored = subtask_scores is not None and spec.key in subtask_scores
                if self.combined and is_scored and spec.key == self.primary[collection.subtask]:
                    primary_sum += spec.normalize_score(score)
        if self.combined and self.references is not ReferenceVisibility.SEALED:
            overall_score = round(primary_sum / len(scores), SCORE_DECIMALS)
            leaderboard_scores = {OVERALL_SCORE.key: overall_score, **leaderboard_scores}
        return {
            key: max(-_MAX_STORED_SCORE, min(score, _MAX_STORED_SCORE)) for key, score in leaderboard_scores.items()
        }


def _get_leaderboard_prefix(collection: Collection) -> str:
    return collection.setup.subtask or collection.task.leaderboard_prefix or collection.task.name
