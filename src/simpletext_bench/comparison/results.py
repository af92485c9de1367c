"""The options and the result of a comparison."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Literal, NamedTuple, Self, get_args

from simpletext_bench.comparison.batch import RejectedRun, RunFile
from simpletext_bench.comparison.run_origin import RunOrigin
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.diagnostics import FlagCounts, RunDiagnostics
from simpletext_bench.scoring.group_scores import GroupScoreSpec
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import ItemStatistics, Scores, StatisticsByView
from simpletext_bench.tasks.data import ReferenceSet

ViewName = Literal["scores", "published"]
type SeedPatterns = Mapping[str, str | Sequence[str]]  # by system: its runs' ids or file names, with wildcards
type RunStatus = Literal["ranked", "unranked", "unofficial", "excluded"]


class FactSheetColumn(NamedTuple):
    """A question of the fact sheet, whose answers a table can show."""

    question_key: str
    title: str
    is_on_leaderboard: bool
    is_default: bool  # whether the tables show it without `columns`


@dataclass(frozen=True)
class ComparisonOptions:
    """Which runs and items a comparison includes, and the score on which it ranks."""

    view: ViewName = "scores"
    primary: str | None = None
    level: str | None = None  # only the runs of this level
    common: bool = False  # only the items that every ranked run predicts
    within: Sequence[Collection] = ()  # only the items that are in one of these collections
    without: Sequence[Collection] = ()  # only the items that are in none of these
    min_answered: float = 0.5  # the proportion of judged items required for a rank, if `depends_on_coverage`
    max_runs: int | None = None  # per team
    teams: Mapping[str, str] = field(default_factory=dict)  # as `read_teams` returns them
    title: str | None = None  # the organiser's, in place of the task's
    has_rules: bool = False  # whether the `results` setting applies, so that every output lists every run
    fact_sheet_columns: Sequence[FactSheetColumn] = ()
    is_lab: bool = False  # whether the runs are teams' submissions, and not one researcher's
    seeds: SeedPatterns = field(default_factory=dict)
    tests: Sequence[str] = ()  # the keys of the scores to test besides the primary one

    def __post_init__(self) -> None:
        if self.view not in get_args(ViewName):
            raise InputError(f"`view=` must be {' or '.join(get_args(ViewName))}, got {format_value(self.view)}.")
        if not 0 <= self.min_answered <= 1:
            raise InputError(
                f"`min_answered=` must be a proportion from 0 to 1, got {format_value(self.min_answered)}."
            )
        if self.max_runs is not None and self.max_runs < 1:
            raise InputError(f"`max_runs=` must be at least 1, got {format_value(self.max_runs)}.")
        if not isinstance(self.seeds, Mapping) or not all(
            isinstance(name, str) and name.strip() and patterns and isinstance(patterns, Iterable)
            for name, patterns in self.seeds.items()
        ):
            raise InputError(
                f'Expected a system and its runs, as in `seeds={{"ours": "ours_*"}}`, got {format_value(self.seeds)}.'
            )
        if self.seeds and (self.max_runs or self.has_rules):
            raise InputError(
                "`seeds=` cannot be combined with `max_runs=` or the setting `results`, which select single runs."
            )

    @property
    def has_subset(self) -> bool:
        return bool(self.common or self.within or self.without)

    @property
    def depends_on_coverage(self) -> bool:
        """Whether the scored items depend on what the runs predict. Such scores reveal which items are judged."""
        return self.common or self.view == "published"

    @property
    def low_coverage_description(self) -> str:
        return f"under {100 * self.min_answered:g}% of the judged items" if self.min_answered else "no judged item"

    def is_rankable(self, answered: float) -> bool:
        """Return whether a run that predicts the proportion `answered` of the judged items gets a rank."""
        return not self.depends_on_coverage or (answered > 0 and answered >= self.min_answered)

    def select_statistics(self, views: StatisticsByView) -> Sequence[ItemStatistics]:
        return views.scores if self.view == "scores" else views.published


@dataclass(frozen=True)
class ComparisonEntry:
    """A run, a system or an anchor (Source, a trivial baseline or Reference) in the results table."""

    result: Result
    team: str = ""
    level: str | None = None
    validation_warnings: Sequence[str] = ()  # those that depend neither on the references nor on other runs
    diagnostics: RunDiagnostics = field(default_factory=RunDiagnostics)
    answered: float = 1  # the proportion of the judged items that the run predicts
    file: RunFile | None = None  # None for an anchor
    seeds: Sequence["ComparisonEntry"] = ()  # the runs of a system, whose mean `result` is
    # The remaining fields are set only for ranked runs.
    rank: int | None = None  # runs with equal scores share one
    interval: tuple[float, float] | None = None  # of the primary score
    may_equal_best: bool | None = False  # None for a run that is not among the tested ones
    beats_floor: bool | None = None  # None without a floor, or for a better score on too few documents to test
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of the further tested scores
    may_equal_best_keys: frozenset[str] = frozenset()  # those on which it is not shown to differ from their best

    @property
    def name(self) -> str:
        return self.result.run_id

    @property
    def origin(self) -> RunOrigin:
        return self.file.origin if self.file else RunOrigin()


class ListedRun(NamedTuple):
    """What a comparison decided about one run."""

    status: RunStatus
    name: str
    file: str
    team: str | None
    origin: RunOrigin
    rank: int | None = None
    reason: str | None = None  # for an exclusion; it may quote the run or the references
    public_reason: str | None = None  # what every team may see of `reason`

    @classmethod
    def from_entry(cls, status: RunStatus, entry: ComparisonEntry) -> Self:
        return cls(status, entry.name, entry.file.name if entry.file else "", entry.team, entry.origin, entry.rank)

    @classmethod
    def from_rejection(cls, rejected: RejectedRun) -> Self:
        file = rejected.run_file
        origin = file.origin if file else RunOrigin()
        name = (file and file.submitted_id) or origin.run_name or PureWindowsPath(rejected.file).name
        return cls(
            "excluded", name, rejected.file, rejected.team, origin, None, rejected.reason, rejected.public_reason
        )


class ValidRun(NamedTuple):
    team: str
    level: str | None
    digest: str | None


class PairwiseTest(NamedTuple):
    a: str
    b: str
    difference: float
    p: float  # after Holm's correction


class RankCorrelation(NamedTuple):
    """The ranked runs' scores under two reference sets, and the correlation of the two rankings."""

    scores: Mapping[str, Sequence[float]]  # by reference set name, in the order of the runs
    tau: float  # Kendall's


@dataclass(frozen=True)
class Comparison:
    """The ranked runs, with the anchors, significance tests and rejections."""

    scorer: Scorer  # with `reference_set` as its main reference set
    options: ComparisonOptions
    primary: ScoreSpec
    reference_set: ReferenceSet | None  # that of the primary score, if the collection has several
    rejected: list[RejectedRun]
    runs: list[ComparisonEntry] = field(default_factory=list)  # the best first
    unranked: list[ComparisonEntry] = field(default_factory=list)
    unofficial: list[ComparisonEntry] = field(default_factory=list)  # the best first, without ranks or tests
    source: ComparisonEntry | None = None
    trivial: list[ComparisonEntry] = field(default_factory=list)  # the trivial baselines, the best first
    reference: ComparisonEntry | None = None
    reference_flags: FlagCounts | None = None
    pairs: list[PairwiseTest] = field(default_factory=list)  # on the primary score
    further_pairs: Mapping[str, list[PairwiseTest]] = field(default_factory=dict)  # by further tested score
    document_count: int = 0
    other_sets: list[tuple[ReferenceSet, int]] = field(default_factory=list)  # each with its item count
    multi_reference_item_count: int = 0  # the items that a leave-one-out Reference row averages over
    rank_correlation: RankCorrelation | None = None
    valid_runs: Sequence[ValidRun] = ()  # every valid run, in the table or not
    notices: list[str] = field(default_factory=list)
    withheld_count: int = 0  # valid runs that a comparison for participants omits
    subset_specs: Sequence[ScoreSpec] = ()  # the scores that are defined on the scored items
    min_group_coverage: float = 0  # the files for participants omit the scores by group of a run below it
    matched_names: frozenset[str] = frozenset()  # the names in the `results` setting that match a run, normalised

    def list_runs(self) -> list[ListedRun]:
        """Return every run exactly once: the `entries` in their order, then the `rejected` runs."""
        return [
            *(ListedRun.from_entry("ranked", entry) for entry in self.runs),
            *(ListedRun.from_entry("unranked", entry) for entry in self.unranked),
            *(ListedRun.from_entry("unofficial", entry) for entry in self.unofficial),
            *map(ListedRun.from_rejection, self.rejected),
        ]

    def list_pair_rows(self) -> list[Row]:
        """Return every test. If `options.tests` is set, each names its `score`."""
        if not self.options.tests:
            return [pair._asdict() for pair in self.pairs]
        pairs_by_key = {self.ranking_key: self.pairs, **self.further_pairs}
        return [pair._asdict() | {"score": key} for key, pairs in pairs_by_key.items() for pair in pairs]

    def get_scores(self, entry: ComparisonEntry) -> Scores:
        return entry.result.scores if self.options.view == "scores" else entry.result.published

    def get_primary_score(self, entry: ComparisonEntry) -> float:
        return self.get_scores(entry)[self.ranking_key]

    @property
    def entries(self) -> list[ComparisonEntry]:
        return self.runs + self.unranked + self.unofficial

    @property
    def has_seeds(self) -> bool:
        return any(len(entry.seeds) > 1 for entry in self.runs)

    @property
    def floor(self) -> ComparisonEntry | None:
        return self.trivial[0] if self.trivial else None

    @property
    def max_score(self) -> float:
        """The maximum of the primary scores and interval bounds of the runs and trivial baselines."""
        entries = self.runs + self.trivial
        return max(
            (value for entry in entries for value in (self.get_primary_score(entry), *(entry.interval or ()))),
            default=0,
        )

    @property
    def score_keys(self) -> list[str]:
        return list(dict.fromkeys(key for entry in self.runs or self.entries for key in self.get_scores(entry)))

    @property
    def ranking_key(self) -> str:
        """The key of the primary score in the selected view."""
        if self.options.view == "published" and (published_key := self.scorer.task.published_primary_key):
            return self.group_prefix + published_key
        return self.primary.key

    @property
    def group_prefix(self) -> str:
        """The prefix of `ranking_key` if the primary score is a group's, and otherwise empty."""
        return self.primary.group.prefix if isinstance(self.primary, GroupScoreSpec) else ""

    @property
    def overall_ranking_key(self) -> str:
        return self.ranking_key.removeprefix(self.group_prefix)

    @property
    def overall_keys(self) -> list[str]:
        """The `score_keys` that are not a group's."""
        return list(self.scorer.groups.grouping.split_scores(dict.fromkeys(self.score_keys, 0))[0])

    @property
    def direction(self) -> int:
        return self.get_direction(self.ranking_key)

    def get_direction(self, score_key: str) -> int:
        """Return `ScoreSpec.direction`, or 1 for a count of the published view, which has no `ScoreSpec`."""
        return next((spec.direction for spec in self.scorer.columns if spec.key == score_key), 1)

    @property
    def signature(self) -> str:
        return self.entries[0].result.signature
