"""The content of a run's HTML report, limited by how much it may reveal about the references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.metrics.base import ReportTable, ScoreSpec
from simpletext_bench.reports.group_table import GroupTable, build_group_table
from simpletext_bench.scoring.diagnostics import FlaggedItems
from simpletext_bench.scoring.floor import Floor, compare_with_floor
from simpletext_bench.scoring.group_scores import MIN_SECRET_DOCUMENTS, GroupScoreSpec
from simpletext_bench.scoring.groups import Grouping
from simpletext_bench.scoring.resampling import (
    compute_bootstrap_intervals,
    find_statistics_for_score,
    group_by_document,
)
from simpletext_bench.scoring.result import DetailLevel, Result
from simpletext_bench.scoring.scorer import COVERAGE_SPEC, Scorer
from simpletext_bench.scoring.statistics import Scores, StatisticsByView
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.report_spec import ExampleLines, Flag, Plot

_EXAMPLE_COUNT = 3  # of the best items, and of the worst
_SEALED_NOTE = "The run is valid. This phase's references are sealed: the organisers score the run afterwards."
_WITHHELD_GROUPS_NOTE = (
    "The scores by group are withheld, because the run has too few non-empty predictions in a group. The leaderboard "
    "shows placeholders that sort last."
)


@dataclass(frozen=True)
class ReportExample:
    item_id: str
    spec: ScoreSpec
    score: float
    lines: ExampleLines


@dataclass(frozen=True)
class ReportSection:
    """The report on one run in one subtask."""

    collection: Collection
    result: Result
    columns: Sequence[ScoreSpec]  # without the groups' scores
    primary: ScoreSpec
    flags: Sequence[Flag]
    plots: Sequence[Plot]
    notes: Sequence[str] = ()
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    trivial_scores: Mapping[str, Scores] = field(default_factory=dict)
    beats_floor: bool | None = None  # None for a better score on too few documents to test
    analyses: Mapping[str, Scores] = field(default_factory=dict)
    examples: Mapping[str, list[ReportExample]] = field(default_factory=dict)
    tables: Sequence[ReportTable] = ()
    checked_text_count: int = 0  # the denominator of the flag rates
    reference_flag_rates: Mapping[str, float] = field(default_factory=dict)
    grouping: Grouping | None = None
    group_table: GroupTable | None = None

    @property
    def floor(self) -> tuple[str, float] | None:
        """The name and primary score of the best trivial baseline."""
        if not self.primary.rankable:
            return None
        key = self.primary.key
        candidates = [(name, scores[key]) for name, scores in self.trivial_scores.items() if key in scores]
        return max(candidates, key=lambda candidate: self.primary.direction * candidate[1], default=None)


def build_sealed_section(verdict: Verdict, collection: Collection) -> ReportSection:
    """Build the section for a phase whose references are not on the server."""
    result = Result(verdict.task, verdict.run_id, "", {COVERAGE_SPEC.key: verdict.coverage}, {}, verdict.warnings)
    return replace(_build_reference_free_section(verdict, collection, result), notes=[_SEALED_NOTE])


def build_scored_section(verdict: Verdict, scorer: Scorer, floor: Floor | None, detail: DetailLevel) -> ReportSection:
    """Score the run in `verdict`, and build a section with no more than `detail` allows."""
    collection, report_spec, sources = scorer.collection, scorer.task.report_spec, scorer.collection.indexed_sources
    floor, primary, beats_floor = floor or Floor(), scorer.primary, None
    withheld_keys = set(scorer.groups.list_withheld_keys(verdict) if detail is DetailLevel.SCORES else ())
    notes = [_WITHHELD_GROUPS_NOTE] if withheld_keys else []
    if primary.key in withheld_keys:
        return replace(build_sealed_section(verdict, collection), notes=notes)
    columns = [spec for spec in scorer.columns if detail.includes_score(spec) and spec.key not in withheld_keys]
    views = scorer.compute_statistics(verdict)
    result, document_statistics = (
        scorer.build_result(verdict, views),
        group_by_document(views.scores, sources.documents),
    )
    if isinstance(primary, GroupScoreSpec):
        document_statistics += group_by_document(
            scorer.groups.select_statistics(primary.key, views.scores), sources.documents
        )
    if floor.baselines:
        (beats_floor,) = compare_with_floor(
            primary.key,
            primary.direction,
            [find_statistics_for_score(primary.key, document_statistics)],
            floor.baselines,
        )
    if detail < DetailLevel.ITEMS:
        result = replace(result, per_item=None)  # It has each item's scores and references.
    if detail is DetailLevel.SCORES:  # Figures over the predicted items would reveal which items are judged.
        scores = {spec.key: result.scores[spec.key] for spec in columns}
        result = Result(result.task, result.run_id, result.signature, scores, {}, verdict.warnings)
        document_statistics = [table for table in document_statistics if len(table.documents) >= MIN_SECRET_DOCUMENTS]
    section = _build_reference_free_section(verdict, collection, result)
    grouping, group_specs = scorer.groups.grouping, [spec for spec in columns if isinstance(spec, GroupScoreSpec)]
    plots = [*report_spec.build_score_plots(grouping.split_scores(result.scores)[0]), *section.plots]
    section = replace(
        section,
        columns=[spec for spec in columns if not isinstance(spec, GroupScoreSpec)],
        primary=primary,
        notes=notes,
        plots=plots,
        intervals=compute_bootstrap_intervals(document_statistics),
        trivial_scores=floor.trivial_scores,
        beats_floor=beats_floor,
        grouping=grouping,
        group_table=build_group_table(scorer, group_specs, views, floor.trivial_scores, detail),
    )
    if detail >= DetailLevel.AGGREGATES:
        plots = plots + report_spec.build_reference_plots(verdict.run, sources, collection.references)
        rates = _compute_reference_flag_rates(collection) if report_spec.flag_rules else {}
        section = replace(section, plots=plots, analyses=scorer.compute_analyses(verdict), reference_flag_rates=rates)
    if detail is DetailLevel.ITEMS and scorer.primary is not COVERAGE_SPEC:
        section = replace(
            section, examples=_select_examples(verdict, views, scorer), tables=scorer.build_report_tables(verdict)
        )
    return section


def _select_examples(verdict: Verdict, views: StatisticsByView, scorer: Scorer) -> dict[str, list[ReportExample]]:
    """Select by the primary score or, if one item has no such score, as for a correlation, by the first that it has."""
    for spec in [scorer.primary, *scorer.columns]:
        view = scorer.groups.select_statistics(spec.key, views.scores)
        if any(spec.key in statistics.select([]).compute_item_scores() for statistics in view):
            return select_best_and_worst_examples(verdict, replace(views, scores=view), scorer.collection, spec)
    return {}


def select_best_and_worst_examples(
    verdict: Verdict, views: StatisticsByView, collection: Collection, spec: ScoreSpec
) -> dict[str, list[ReportExample]]:
    """Return the predicted items with the best and the worst score `spec`, by title. They quote references."""
    report_spec, sources = collection.task.report_spec, collection.indexed_sources
    per_item = find_statistics_for_score(spec.key, group_by_document(views.scores, {}))
    scores = dict(zip(per_item.documents, per_item.compute_scores(per_item.statistics)[spec.key].tolist(), strict=True))
    predictions = report_spec.get_prediction_texts(verdict.run, sources, per_item.documents)
    references = report_spec.get_reference_texts(collection.references, sources)
    predicted_ids = {prediction.item_id for prediction in predictions}
    direction = spec.direction if spec.rankable else 1
    ranked_ids = sorted(filter(predicted_ids.__contains__, scores), key=lambda item_id: -direction * scores[item_id])

    def build_example(item_id: str) -> ReportExample:
        lines = report_spec.build_example_lines(
            [text for text in predictions if text.item_id == item_id],
            [text for text in references if text.item_id == item_id],
        )
        return ReportExample(item_id, spec, scores[item_id], lines)

    best_ids, other_ids = ranked_ids[:_EXAMPLE_COUNT], ranked_ids[_EXAMPLE_COUNT:]
    ids_by_title = {
        "Best items" if spec.rankable else f"Highest {spec.title}": best_ids,
        "Worst items" if spec.rankable else f"Lowest {spec.title}": other_ids[::-1][:_EXAMPLE_COUNT],
    }
    return {title: list(map(build_example, item_ids)) for title, item_ids in ids_by_title.items() if item_ids}


def _build_reference_free_section(verdict: Verdict, collection: Collection, result: Result) -> ReportSection:
    """Build the part that needs no references. Flags and plots cover all source items, judged or not."""
    report_spec, sources = collection.task.report_spec, collection.indexed_sources
    texts = report_spec.get_prediction_texts(verdict.run, sources, sources.texts) if report_spec.flag_rules else []
    plots = report_spec.build_run_plots(verdict.run, sources, collection.language)
    return ReportSection(
        collection,
        result,
        [COVERAGE_SPEC],
        COVERAGE_SPEC,
        report_spec.compute_flags(texts),
        plots,
        checked_text_count=len(texts),
    )


def _compute_reference_flag_rates(collection: Collection) -> dict[str, float]:
    report_spec = collection.task.report_spec
    texts = report_spec.get_reference_texts(collection.references, collection.indexed_sources)
    return FlaggedItems.from_texts(texts, report_spec).count_flags(set(collection.judged_ids)).compute_rates()
