"""A run's flags, analyses and judges' scores, which a comparison keeps in place of the run's texts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simpletext_bench.scoring.statistics import SCORE_DECIMALS, ItemStatistics, Scores, aggregate_scores
from simpletext_bench.scoring.subset import ItemSubset
from simpletext_bench.tasks.report_spec import ItemText, ReportSpec

# Maps `Verdict.run` to the judges' mean rating and the count of judged predictions, by aspect.
type JudgeScoreFunction = Callable[[Any], Mapping[str, tuple[float, int]]]


class FlagCounts(NamedTuple):
    text_count: int
    counts: Mapping[str, int]  # of flagged texts, by flag name

    def compute_rates(self) -> dict[str, float]:
        return {name: count / self.text_count for name, count in self.counts.items()} if self.text_count else {}


class FlaggedItems(NamedTuple):
    """The item id of each checked text, and of each text that raises a flag. An id may repeat."""

    item_ids: Sequence[str]
    ids_by_flag: Mapping[str, Sequence[str]]

    @classmethod
    def from_texts(cls, texts: Sequence[ItemText], report_spec: ReportSpec) -> "FlaggedItems":
        return cls(
            [text.item_id for text in texts], {flag.name: flag.item_ids for flag in report_spec.compute_flags(texts)}
        )

    def count_flags(self, item_ids: set[str]) -> FlagCounts:
        """Count the checked and the flagged texts of the items in `item_ids`."""
        counts = {
            name: sum(item_id in item_ids for item_id in flagged_ids) for name, flagged_ids in self.ids_by_flag.items()
        }
        return FlagCounts(sum(item_id in item_ids for item_id in self.item_ids), counts)


@dataclass(frozen=True)
class RunDiagnostics:
    """A run's diagnostics, aggregated over the scored items."""

    flags: FlagCounts | None = None
    analyses: Mapping[str, Scores] = field(default_factory=dict)  # by title
    judges: Scores = field(default_factory=dict)
    group_coverage: float = 1  # the result of `GroupScores.compute_min_coverage`


@dataclass(frozen=True)
class ItemDiagnostics:
    """A run's per-item diagnostics, which can be aggregated over any subset."""

    flagged: FlaggedItems | None = None
    analyses: Mapping[str, Sequence[ItemStatistics]] = field(default_factory=dict)
    judges: Scores = field(default_factory=dict)
    group_coverage: float = 1

    def aggregate_subset(self, subset: ItemSubset, primary_item_ids: set[str]) -> RunDiagnostics:
        """Aggregate the analyses over `subset`, and the flags over `primary_item_ids`.

        The references' flags are counted on the same ids, so that the rates are comparable.
        """
        analyses = {
            title: aggregate_scores(subset.filter_statistics(statistics)) for title, statistics in self.analyses.items()
        }
        flags = self.flagged.count_flags(primary_item_ids) if self.flagged else None
        nonempty_analyses = {title: scores for title, scores in analyses.items() if scores}
        return RunDiagnostics(flags, nonempty_analyses, self.judges, self.group_coverage)


def build_judge_scores(means: Mapping[str, tuple[float, int]]) -> Scores:
    """Return each aspect's mean, and under "answers" the largest count of judged predictions."""
    if not means:
        return {}
    scores = {aspect: round(mean, SCORE_DECIMALS) for aspect, (mean, _) in means.items()}
    return {"answers": max(count for _, count in means.values()), **scores}
