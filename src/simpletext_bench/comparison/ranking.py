"""The two stages of a comparison: computing every run's statistics, and ranking and testing the runs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.annotation.score_columns import add_judgement_columns
from simpletext_bench.baselines.anchors import (
    AnchorStatistics,
    compute_random_guess_anchors,
    compute_reference_anchor,
    compute_trivial_anchors,
    select_floor_anchors,
)
from simpletext_bench.comparison.batch import BatchScorer, RejectedRun, RunFile, RunStatistics
from simpletext_bench.comparison.column_tests import ColumnTests
from simpletext_bench.comparison.external_columns import ExternalColumns, find_external_columns
from simpletext_bench.comparison.results import (
    Comparison,
    ComparisonEntry,
    ComparisonOptions,
    PairwiseTest,
    RankCorrelation,
    ValidRun,
)
from simpletext_bench.comparison.seeds import assign_systems, compute_mean_scores, merge_seed_entries
from simpletext_bench.comparison.significance import (
    compute_kendall_tau,
    compute_score_interval,
)
from simpletext_bench.comparison.sparse_columns import SparseColumns, compare_column_with_floor
from simpletext_bench.comparison.teams import assign_teams, find_file_team, list_run_aliases
from simpletext_bench.errors import InputError, format_choices, format_count, format_examples, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.diagnostics import FlaggedItems, JudgeScoreFunction
from simpletext_bench.scoring.floor import FloorBaseline, compare_with_floor
from simpletext_bench.scoring.group_scores import GroupScoreSpec, get_overall_spec
from simpletext_bench.scoring.resampling import SIGNIFICANCE_LEVEL, DocumentStatistics, pad_documents
from simpletext_bench.scoring.scorer import COVERAGE_SPEC, Scorer
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, Scores, StatisticsByView, aggregate_scores
from simpletext_bench.scoring.subset import ItemSubset, collect_item_keys, filter_items_by_collections, filter_scores
from simpletext_bench.tasks.data import ItemKey, ReferenceSet

# Holm's correction requires a number of shuffles that grows with the number of pairs, so its cost is quadratic.
MAX_TESTED_RUN_COUNT = 200
# A participant's run with such an id gets its file name appended, so that it is not mistaken for an anchor row.
_ANCHOR_NAME = re.compile(r"(source|reference|floor( \(.*\))?)$", re.IGNORECASE)
_WITHHELD_REASON = "It has few predictions, so its scores would reveal references and are withheld."


@dataclass(frozen=True)
class ComparisonStatistics:
    """The statistics of all runs and anchors, which can be ranked in several ways without reading a text again."""

    scorer: Scorer  # with the reference set of `primary` as its main one
    primary: ScoreSpec
    reference_sets: Sequence[ReferenceSet]
    runs: Sequence[RunStatistics]
    rejected: Sequence[RejectedRun]
    source: Sequence[AnchorStatistics]  # at most one
    trivial: Sequence[AnchorStatistics]
    reference: AnchorStatistics | None
    reference_flags: FlaggedItems | None
    systems: Mapping[str, str] = field(default_factory=dict)  # by run name, for the runs that are a system's seeds
    external_columns: ExternalColumns | None = None  # matched with `runs`
    notices: Sequence[str] = ()


class _Candidate(NamedTuple):
    """A valid run that may get a rank."""

    run: RunStatistics
    team: str
    answered: float  # the proportion of the judged items that the run predicts


class _Row(NamedTuple):
    """A row that gets a rank: one run, or the seeds of one system."""

    entry: ComparisonEntry
    runs: list[RunStatistics]


def compute_run_statistics(
    files: Sequence[RunFile],
    scorer: Scorer,
    options: ComparisonOptions,
    source_runs: Mapping[str, list[Row]],
    trivial_runs: Mapping[str, list[Row]],
    *,
    compute_judge_scores: JudgeScoreFunction | None = None,
    with_details: bool = False,
    is_parallel: bool = True,
) -> ComparisonStatistics:
    """Score `files` and the anchors, which include the rows in `source_runs` and `trivial_runs`, both by name.

    `with_details` adds the flags and the task's analyses.
    """
    _check_level(options.level, scorer)
    scorer = add_judgement_columns(scorer, [options.primary, *options.tests], options.level)
    if options.view == "scores":  # The published view's keys are known only once a run is scored.
        check_test_keys(options.tests, [spec.key for spec in scorer.columns])
    primary = _select_primary_spec(scorer, options)
    reference_sets = scorer.collection.references.list_reference_sets()
    ranking_set = _find_reference_set(get_overall_spec(primary).key, reference_sets)
    ranking_scorer = scorer.with_references(ranking_set.references) if ranking_set and ranking_set.prefix else scorer

    @cache
    def compute_anchors() -> tuple[dict[str, AnchorStatistics], AnchorStatistics | None, FlaggedItems | None]:
        return (
            compute_trivial_anchors(ranking_scorer, {**trivial_runs, **source_runs}, with_details),
            compute_reference_anchor(ranking_scorer),
            _flag_references(ranking_scorer) if with_details else None,
        )

    batch = BatchScorer(scorer, ranking_scorer, with_details, compute_judge_scores, is_parallel, options.is_lab)
    outcomes = batch.score_files(files, on_idle=compute_anchors)
    rejected = [
        outcome._replace(team=find_file_team(file, options.teams), run_file=file)
        for file, outcome in zip(files, outcomes, strict=True)
        if isinstance(outcome, RejectedRun)
    ]
    runs = _assign_unique_names([outcome for outcome in outcomes if isinstance(outcome, RunStatistics)])
    anchors, reference, reference_flags = compute_anchors()
    source = [anchor for name, anchor in anchors.items() if name in source_runs]
    trivial = [anchor for name, anchor in anchors.items() if name in trivial_runs]
    statistics = ComparisonStatistics(
        ranking_scorer,
        primary,
        reference_sets,
        runs,
        rejected,
        source,
        trivial,
        reference,
        reference_flags,
        assign_systems(runs, options.seeds) if runs else {},
    )
    return _add_external_values(statistics)


def check_test_keys(test_keys: Sequence[str], score_keys: Sequence[str]) -> None:
    valid_keys = [key for key in score_keys if key != COVERAGE_SPEC.key]
    if unknown_key := next((key for key in test_keys if key not in valid_keys), None):
        expected = format_choices(unknown_key, valid_keys)
        raise InputError(f"`tests=` must name scores of items: {expected}, got {format_value(unknown_key)}.")


def rank_runs(all_runs: ComparisonStatistics, options: ComparisonOptions) -> Comparison:
    """Select the runs and items of `all_runs` that `options` asks for, and rank and test the runs."""
    ranking_set = _find_reference_set(get_overall_spec(all_runs.primary).key, all_runs.reference_sets)
    teams = assign_teams(all_runs.runs, all_runs.scorer.task, options.teams)
    runs_with_teams = list(zip(all_runs.runs, teams, strict=True))
    selected_runs = [(run, team) for run, team in runs_with_teams if options.level in (None, run.verdict.level)]
    other_level_runs = [
        RejectedRun.from_decision(run.file, f"It is a {run.verdict.level}-level run.", team, is_requested=True)
        for run, team in runs_with_teams
        if options.level not in (None, run.verdict.level)
    ]
    comparison = Comparison(
        all_runs.scorer, options, all_runs.primary, ranking_set, [*all_runs.rejected, *other_level_runs]
    )
    if not selected_runs:
        return comparison

    selected_names = [run.verdict.run_id for run, _ in selected_runs]
    sample_views = selected_runs[0][0].views  # Any run will do: in `scores`, all have the same items.
    subset, primary_items = _select_items(sample_views, comparison)
    if all_runs.scorer.item_columns:
        all_runs, selected_runs, comparison = _drop_sparse_scores(all_runs, selected_runs, subset, comparison)
        if not selected_runs:
            return comparison
    candidates = [
        _Candidate(run, team, len(collect_item_keys(run.views.published) & primary_items) / len(primary_items))
        for run, team in selected_runs
    ]
    unofficial = [candidate for candidate in candidates if candidate.run.file.is_unofficial]
    candidates = [candidate for candidate in candidates if not candidate.run.file.is_unofficial]
    unranked = [candidate for candidate in candidates if not options.is_rankable(candidate.answered)]
    retained = _sort_best_first(
        [candidate for candidate in candidates if options.is_rankable(candidate.answered)], subset, comparison
    )
    retained, surplus = _limit_runs_per_team(retained, options.max_runs)
    if options.common:  # This comes last, so that a run which is not ranked cannot shrink the subset.
        subset, primary_items = _select_common_items(retained, sample_views, subset, primary_items, options)
    if all_runs.external_columns:
        all_runs.external_columns.check_gaps(selected_names, subset)

    primary_item_ids = {item_id for item_id, _ in primary_items}
    trivial = _sort_trivial_anchors(all_runs.trivial, subset, comparison)
    comparison = _add_anchors(comparison, replace(all_runs, trivial=trivial), subset, primary_item_ids)
    has_gaps = all_runs.scorer.is_item_column(all_runs.primary.key)
    judged_documents = sorted(
        {
            document
            for views in ([candidate.run.views for candidate in retained] if has_gaps else [sample_views])
            for document in subset.get_document_statistics(all_runs.primary.key, views.scores).documents
        }
    )
    rows = _build_rows(retained, all_runs.systems, subset, primary_item_ids, comparison)
    rows, pairs = _add_ranks_and_tests(rows, select_floor_anchors(trivial), subset, judged_documents, comparison)
    further_pairs = {}
    for key in _list_further_test_keys(rows, comparison):
        rows, further_pairs[key] = _test_further_score(key, rows, subset, judged_documents, comparison)
    unranked.sort(key=lambda candidate: (-candidate.answered, candidate.run.verdict.run_id))
    is_on_main_set = not (ranking_set and ranking_set.prefix)
    comparison = replace(
        comparison,
        rejected=comparison.rejected + surplus,
        runs=[row.entry for row in rows],
        unranked=[_build_entry(candidate, subset, primary_item_ids) for candidate in unranked],
        unofficial=_build_unofficial_entries(unofficial, subset, primary_item_ids, judged_documents, comparison),
        pairs=pairs,
        further_pairs=further_pairs,
        document_count=len(judged_documents),
        subset_specs=subset.score_specs,
        other_sets=_count_other_set_items(all_runs.reference_sets, subset, sample_views) if is_on_main_set else [],
        rank_correlation=_compute_rank_correlation(rows, all_runs.reference_sets, subset, comparison),
        valid_runs=[ValidRun(team, run.verdict.level, run.file.digest) for run, team in runs_with_teams]
        + [
            ValidRun(rejected.team or "", file.level, file.digest)
            for rejected in all_runs.rejected
            if (file := rejected.run_file) and file.is_superseded
        ],
        notices=[*all_runs.notices, *_get_unused_team_notices(all_runs.runs, options.teams)],
    )
    return _drop_unshared_scores(comparison)


def withhold_runs(
    all_runs: ComparisonStatistics, min_coverage: float, teams: Mapping[str, str]
) -> ComparisonStatistics:
    """Reject the runs with non-empty predictions for less than `min_coverage` of the source items.

    If the primary score is a group's, that minimum also applies in each group.
    """
    runs, rejected = [], list(all_runs.rejected)
    for run, team in zip(all_runs.runs, assign_teams(all_runs.runs, all_runs.scorer.task, teams), strict=True):
        coverage, items = run.verdict.nonempty_coverage, f"{run.verdict.nonempty_coverage:.2%} of the source items"
        if coverage >= min_coverage and isinstance(all_runs.primary, GroupScoreSpec):
            coverage, items = run.diagnostics.group_coverage, "too few items of a group"  # its size may be secret
        if coverage >= min_coverage:
            runs.append(run)
            continue
        reason = (
            "The run is valid, but its scores are withheld, because they would reveal references: it has non-empty "
            f"predictions for {items}, under {100 * min_coverage:g}%."
        )
        rejected.append(RejectedRun(run.file.name, reason, team, run_file=run.file, public_reason=_WITHHELD_REASON))
    return replace(all_runs, runs=runs, rejected=rejected)


def retain_rejections(all_runs: ComparisonStatistics, comparison: Comparison) -> ComparisonStatistics:
    """Reject each of `all_runs` that `comparison` rejects, so that ranking fewer runs cannot reinstate it."""
    rejections = {rejected.run_file.path: rejected for rejected in comparison.rejected if rejected.run_file}
    return replace(
        all_runs,
        runs=[run for run in all_runs.runs if run.file.path not in rejections],
        rejected=[*all_runs.rejected, *filter(None, (rejections.get(run.file.path) for run in all_runs.runs))],
    )


def _add_external_values(all_runs: ComparisonStatistics) -> ComparisonStatistics:
    """Add the values of the scorer's `ExternalColumns`, which can be matched only once all runs have their names."""
    if not all_runs.runs or not (unmatched := find_external_columns(all_runs.scorer)):
        return all_runs
    columns, notices = unmatched.match_runs(all_runs.runs, len(all_runs.rejected), all_runs.scorer.collection)

    def extend_anchor(anchor: AnchorStatistics) -> AnchorStatistics:
        is_run_name = any(run.verdict.run_id == anchor.verdict.run_id for run in all_runs.runs)
        return anchor if is_run_name else anchor._replace(views=columns.extend_views(anchor.verdict, anchor.views))

    return replace(
        all_runs,
        runs=[replace(run, views=columns.extend_views(run.verdict, run.views)) for run in all_runs.runs],
        source=list(map(extend_anchor, all_runs.source)),
        reference=all_runs.reference and extend_anchor(all_runs.reference),
        external_columns=columns,
        notices=notices,
    )


def _check_level(level: str | None, scorer: Scorer) -> None:
    levels = scorer.task.levels
    if level is not None and not levels:
        raise InputError(f"The runs of {scorer.task.name} have no levels. Omit `level=`.")
    if level is not None and level not in levels:
        raise InputError(f"`level=` must be {format_choices(level, levels)}, got {format_value(level)}.")


def _select_primary_spec(scorer: Scorer, options: ComparisonOptions) -> ScoreSpec:
    spec, published_key = scorer.get_ranking_spec(options.primary), scorer.task.published_primary_key
    if options.view == "published" and options.primary and published_key:
        raise InputError(
            f"The published view always orders runs by {published_key}, as the SimpleText overview papers do. "
            "Omit `primary=`."
        )
    if options.depends_on_coverage and scorer.is_item_column(spec.key):
        raise InputError(
            f'Ranking on {spec.key} cannot be combined with `common=True` or `view="published"`, which would skip '
            "missing predictions. Its tests already pair the items for which two runs have a value."
        )
    return spec


def _drop_sparse_scores(
    all_runs: ComparisonStatistics,
    runs: Sequence[tuple[RunStatistics, str]],
    subset: ItemSubset,
    comparison: Comparison,
) -> tuple[ComparisonStatistics, list[tuple[RunStatistics, str]], Comparison]:
    """Remove the item columns' scores that rest on too few values, and reject the `runs` that lose the primary one."""
    key, min_proportion = comparison.primary.key, comparison.options.min_answered
    columns = SparseColumns(subset, [run.views for run, _ in runs], min_proportion)
    shortfall = f"under {100 * min_proportion:g}% as many as the run with the most" if min_proportion else "none"
    reason = f"It is valid but unranked, because too few of its predictions have a value of {key}: {shortfall}."
    retained, rejected = [], list(comparison.rejected)
    for run, team in runs:
        needs_score = comparison.scorer.is_item_column(key) and not run.file.is_unofficial
        if needs_score and not columns.has_enough_values(key, run.views):
            rejected.append(RejectedRun.from_decision(run.file, reason, team))
        else:
            retained.append((replace(run, views=columns.drop_sparse_scores(run.views, key)), team))
    all_runs = replace(
        all_runs,
        source=columns.filter_anchors(all_runs.source, key),
        trivial=columns.filter_anchors(all_runs.trivial, key),
        reference=all_runs.reference and columns.filter_anchors([all_runs.reference], key)[0],
    )
    return all_runs, retained, replace(comparison, rejected=rejected)


def _find_reference_set(score_key: str, reference_sets: Sequence[ReferenceSet]) -> ReferenceSet | None:
    """Return the reference set on which `score_key` is computed. The main set, with no prefix, is tried last."""
    return next(
        (reference_set for reference_set in reversed(reference_sets) if score_key.startswith(reference_set.prefix)),
        None,
    )


def _flag_references(scorer: Scorer) -> FlaggedItems:
    collection, report_spec = scorer.collection, scorer.task.report_spec
    return FlaggedItems.from_texts(
        report_spec.get_reference_texts(collection.references, collection.indexed_sources), report_spec
    )


def _assign_unique_names(runs: list[RunStatistics]) -> list[RunStatistics]:
    """Append the file name to each run id that is not unique, and set `duplicate_of` on repeated predictions."""
    id_counts = Counter(run.run_id for run in runs)
    id_and_file_counts = Counter((run.run_id, Path(run.file.name).name) for run in runs)
    name_by_hash: dict[str, str] = {}
    named_runs, name_counts = [], Counter[str]()
    for run in runs:
        run_id, file_name = run.run_id, Path(run.file.name).name
        is_unique = id_counts[run_id] == 1 and not (run.file.team and _ANCHOR_NAME.match(run_id))
        name = (
            run_id
            if is_unique
            else f"{run_id} ({file_name if id_and_file_counts[run_id, file_name] == 1 else run.file.name})"
        )
        name_counts[name] += 1
        name += f" {name_counts[name]}" if name_counts[name] > 1 else ""
        first_name = name_by_hash.setdefault(run.content_hash, name)
        duplicate_of = None if first_name == name else first_name
        named_runs.append(replace(run, verdict=replace(run.verdict, run_id=name), duplicate_of=duplicate_of))
    return named_runs


def _select_items(views: StatisticsByView, comparison: Comparison) -> tuple[ItemSubset, set[ItemKey]]:
    """Return the subset that `within` and `without` select, and its items that have the primary score."""
    scorer, options, key = comparison.scorer, comparison.options, comparison.primary.key
    judged_statistics = [item_statistics for item_statistics in views.scores if not item_statistics.has_gaps]
    column_items = {(item_id, "") for columns in scorer.item_columns for item_id in columns.item_ids}
    item_keys = filter_items_by_collections(
        collect_item_keys(judged_statistics) | column_items, scorer.collection, options.within, options.without
    )
    primary_items = item_keys & collect_item_keys(
        item_statistics
        for item_statistics in scorer.groups.select_statistics(key, judged_statistics)
        if scorer.is_item_column(key) or key in item_statistics.compute_corpus_scores()
    )
    if not primary_items:
        raise InputError(
            "The subset that `within=` and `without=` select has no judged item. Select a subset that includes items "
            "with references."
        )
    return ItemSubset(comparison.scorer, item_keys if options.within or options.without else None), primary_items


def _select_common_items(
    candidates: Sequence[_Candidate],
    views: StatisticsByView,
    subset: ItemSubset,
    primary_items: set[ItemKey],
    options: ComparisonOptions,
) -> tuple[ItemSubset, set[ItemKey]]:
    """Restrict `subset` and `primary_items` to the items that all `candidates` predict."""
    if not candidates:
        raise InputError(
            f"`common=True` has no run to rank: every run predicts {options.low_coverage_description}. "
            "Lower `min_answered=` to compare them."
        )
    common_items = collect_item_keys(subset.filter_statistics(views.scores)).intersection(
        *(collect_item_keys(candidate.run.views.published) for candidate in candidates)
    )
    if not common_items & primary_items:
        raise InputError("`common=True` leaves no judged item that every run predicts. Try a higher `min_answered=`.")
    return ItemSubset(subset.scorer, common_items), common_items & primary_items


def _sort_best_first(candidates: Sequence[_Candidate], subset: ItemSubset, comparison: Comparison) -> list[_Candidate]:
    def get_sort_key(candidate: _Candidate) -> tuple[float, str]:
        scores = _compute_scores(candidate.run.views, subset, comparison)
        return -comparison.direction * scores[comparison.ranking_key], candidate.run.verdict.run_id

    return sorted(candidates, key=get_sort_key)


def _limit_runs_per_team(
    sorted_candidates: Sequence[_Candidate], max_runs: int | None
) -> tuple[list[_Candidate], list[RejectedRun]]:
    """Return each team's first `max_runs` candidates, and a rejection for each of the others."""
    run_counts, retained, surplus = Counter[str](), [], []
    for candidate in sorted_candidates:
        run_counts[candidate.team] += 1
        if max_runs is None or run_counts[candidate.team] <= max_runs:
            retained.append(candidate)
        else:
            reason = f"The team {format_value(candidate.team)} has {format_count(max_runs, 'better run')}."
            surplus.append(RejectedRun.from_decision(candidate.run.file, reason, candidate.team, is_requested=True))
    return retained, surplus


def _build_entry(candidate: _Candidate, subset: ItemSubset, primary_item_ids: set[str]) -> ComparisonEntry:
    run, team, answered = candidate
    warnings = (
        [f"A duplicate of {format_value(run.duplicate_of)}: it has the same predictions."] if run.duplicate_of else []
    )
    result = subset.build_result(replace(run.verdict, warnings=warnings + run.verdict.warnings), run.views)
    diagnostics = run.diagnostics.aggregate_subset(subset, primary_item_ids)
    return ComparisonEntry(result, team, run.verdict.level, run.verdict.warnings, diagnostics, answered, run.file)


def _build_rows(
    candidates: Sequence[_Candidate],
    systems: Mapping[str, str],
    subset: ItemSubset,
    primary_item_ids: set[str],
    comparison: Comparison,
) -> list[_Row]:
    """Return a row for each system and for each other one of `candidates`, the best first."""
    candidates_by_name: dict[str, list[_Candidate]] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.run.verdict.run_id):
        name = candidate.run.verdict.run_id
        candidates_by_name.setdefault(systems.get(name, name), []).append(candidate)
    rows = []
    for name, seeds in candidates_by_name.items():
        entries = [_build_entry(seed, subset, primary_item_ids) for seed in seeds]
        entry = merge_seed_entries(name, entries) if entries[0].name in systems else entries[0]
        rows.append(_Row(entry, [seed.run for seed in seeds]))
    return sorted(
        rows, key=lambda row: (-comparison.direction * comparison.get_primary_score(row.entry), row.entry.name)
    )


def _build_unofficial_entries(
    candidates: Sequence[_Candidate],
    subset: ItemSubset,
    primary_item_ids: set[str],
    judged_documents: list[str],
    comparison: Comparison,
) -> list[ComparisonEntry]:
    """Return the entries of `candidates` with their intervals, the best first and those without the score last."""
    key, scored_entries, unscored_entries = comparison.ranking_key, [], []
    for candidate in candidates:
        entry = _build_entry(candidate, subset, primary_item_ids)
        if (score := comparison.get_scores(entry).get(key)) is None:
            unscored_entries.append(entry)
            continue
        table = subset.get_document_statistics(key, comparison.options.select_statistics(candidate.run.views))
        interval = compute_score_interval(key, table, judged_documents, is_count=isinstance(score, int))
        scored_entries.append(replace(entry, interval=interval))
    scored_entries.sort(key=lambda entry: (-comparison.direction * comparison.get_primary_score(entry), entry.name))
    return scored_entries + unscored_entries


def _sort_trivial_anchors(
    anchors: Sequence[AnchorStatistics], subset: ItemSubset, comparison: Comparison
) -> list[AnchorStatistics]:
    """Return the trivial baselines that have the ranking score, and random guessing on `subset`, the best first."""
    key, direction, options = comparison.ranking_key, comparison.direction, comparison.options
    if not comparison.scorer.is_item_column(key):  # Such a column has no values for guesses.
        guessers = compute_random_guess_anchors(comparison.scorer, key, direction, options.view, subset.item_keys)
        anchors = [*anchors, *guessers]
    scored_anchors = [(_compute_scores(anchor.views, subset, comparison).get(key), anchor) for anchor in anchors]
    directed_scores = [(direction * score, anchor) for score, anchor in scored_anchors if score is not None]
    return [anchor for _, anchor in sorted(directed_scores, key=lambda pair: -pair[0])]


def _add_anchors(
    comparison: Comparison, all_runs: ComparisonStatistics, subset: ItemSubset, primary_item_ids: set[str]
) -> Comparison:
    """Return `comparison` with the Source, trivial baseline and Reference entries on `subset`."""

    def build_entries(anchors: Sequence[AnchorStatistics]) -> list[ComparisonEntry]:
        return [
            ComparisonEntry(
                subset.build_result(anchor.verdict, anchor.views),
                diagnostics=anchor.diagnostics.aggregate_subset(subset, primary_item_ids),
            )
            for anchor in anchors
            if subset.filter_statistics(anchor.views.scores)
        ]

    reference = all_runs.reference
    leave_one_out_items = (
        collect_item_keys(subset.filter_statistics(reference.views.scores))
        if reference and reference.is_leave_one_out
        else set()
    )
    return replace(
        comparison,
        source=next(iter(build_entries(all_runs.source)), None),
        trivial=build_entries(all_runs.trivial),
        reference=next(iter(build_entries([reference] if reference else [])), None),
        reference_flags=all_runs.reference_flags.count_flags(primary_item_ids) if all_runs.reference_flags else None,
        multi_reference_item_count=len(leave_one_out_items),
    )


def _add_ranks_and_tests(
    rows: Sequence[_Row],
    baselines: Sequence[AnchorStatistics],
    subset: ItemSubset,
    judged_documents: list[str],
    comparison: Comparison,
) -> tuple[list[_Row], list[PairwiseTest]]:
    """Return the sorted `rows` with their ranks, intervals and test outcomes, and the pairwise tests."""
    key, runs = comparison.ranking_key, [run for row in rows for run in row.runs]
    column = _create_column_tests(key, rows, subset, judged_documents, comparison)
    p_values, pairs = _test_pairs(key, rows, column, True, comparison)
    if not comparison.scorer.is_item_column(key):
        tables = [table for row_tables in column.tables for table in row_tables]
        floor_outcomes = iter(_test_against_floor(tables, baselines, subset, judged_documents, comparison))
    else:
        floor_outcomes = (
            compare_column_with_floor(subset, key, comparison.direction, run.views, baselines[0].views)
            if baselines
            else None
            for run in runs
        )
    scores = [comparison.get_primary_score(row.entry) for row in rows]
    rank_by_score = {score: rank for rank, score in reversed(list(enumerate(scores, start=1)))}
    ranked = []
    for index, (row, score) in enumerate(zip(rows, scores, strict=True)):
        outcomes = {next(floor_outcomes) for _ in row.runs}  # A system beats the floor if each of its runs does.
        entry = replace(
            row.entry,
            rank=rank_by_score[score],
            interval=column.compute_interval(index, _is_count(key, row, comparison)),
            may_equal_best=p_values.get((0, index), 0) >= SIGNIFICANCE_LEVEL if index < MAX_TESTED_RUN_COUNT else None,
            beats_floor=next(outcome for outcome in (False, None, True) if outcome in outcomes),
        )
        ranked.append(row._replace(entry=entry))
    return ranked, pairs


def _list_further_test_keys(rows: Sequence[_Row], comparison: Comparison) -> list[str]:
    """Return the keys in `options.tests` that some of `rows` have, other than the primary one and a run-wide count."""
    run_wide_keys = {key for row in rows for run in row.runs for key in run.views.counts}
    excluded_keys = {comparison.ranking_key, *(run_wide_keys if comparison.options.view == "published" else ())}
    return [
        key
        for key in dict.fromkeys(comparison.options.tests)
        if key not in excluded_keys and any(key in comparison.get_scores(row.entry) for row in rows)
    ]


def _test_further_score(
    key: str, rows: Sequence[_Row], subset: ItemSubset, judged_documents: list[str], comparison: Comparison
) -> tuple[list[_Row], list[PairwiseTest]]:
    """Return `rows` with their intervals and test outcomes on the score `key`, and its pairwise tests."""
    has_direction = any(spec.key == key and spec.has_direction for spec in comparison.scorer.columns)
    direction = comparison.get_direction(key)
    scored_rows = [row for row in rows if key in comparison.get_scores(row.entry)]
    if has_direction:
        scored_rows.sort(key=lambda row: -direction * comparison.get_scores(row.entry)[key])
    counted_documents = judged_documents if _is_count(key, scored_rows[0], comparison) else []
    column = _create_column_tests(key, scored_rows, subset, counted_documents, comparison)
    p_values, pairs = _test_pairs(key, scored_rows, column, has_direction, comparison)
    entries = {}
    for index, row in enumerate(scored_rows):
        interval = column.compute_interval(index, _is_count(key, row, comparison))
        may_equal_best = has_direction and p_values.get((0, index), 0) >= SIGNIFICANCE_LEVEL
        entries[row.entry.name] = replace(
            row.entry,
            intervals={**row.entry.intervals, **({key: interval} if interval else {})},
            may_equal_best_keys=row.entry.may_equal_best_keys.union([key] if may_equal_best else []),
        )
    return [row._replace(entry=entries.get(row.entry.name, row.entry)) for row in rows], pairs


def _create_column_tests(
    key: str, rows: Sequence[_Row], subset: ItemSubset, judged_documents: list[str], comparison: Comparison
) -> ColumnTests:
    views = [[comparison.options.select_statistics(run.views) for run in row.runs] for row in rows]
    return ColumnTests(key, views, subset, judged_documents)


def _test_pairs(
    key: str, rows: Sequence[_Row], column: ColumnTests, has_best: bool, comparison: Comparison
) -> tuple[dict[tuple[int, int], float], list[PairwiseTest]]:
    """Return the corrected p-values by pair of indices into `rows`, and the same tests by name."""
    p_values, differences = column.test_pairs(MAX_TESTED_RUN_COUNT, has_best)
    names, scores = [row.entry.name for row in rows], [comparison.get_scores(row.entry)[key] for row in rows]
    return p_values, [
        PairwiseTest(names[a], names[b], round(differences.get((a, b), scores[a] - scores[b]), SCORE_DECIMALS), p_value)
        for (a, b), p_value in p_values.items()
    ]


def _is_count(key: str, row: _Row, comparison: Comparison) -> bool:
    return isinstance(comparison.get_scores((row.entry.seeds or [row.entry])[0])[key], int)


def _test_against_floor(
    tables: Sequence[DocumentStatistics],
    anchors: Sequence[AnchorStatistics],
    subset: ItemSubset,
    judged_documents: list[str],
    comparison: Comparison,
) -> list[bool | None]:
    if not tables or not anchors:
        return [None] * len(tables)
    key, baselines = comparison.ranking_key, []
    for anchor in anchors:
        table = subset.get_document_statistics(key, comparison.options.select_statistics(anchor.views))
        baselines.append(FloorBaseline(table.documents, table.statistics, anchor.threshold))
    return compare_with_floor(
        key, comparison.direction, [pad_documents(judged_documents, table) for table in tables], baselines
    )


def _count_other_set_items(
    reference_sets: Sequence[ReferenceSet], subset: ItemSubset, views: StatisticsByView
) -> list[tuple[ReferenceSet, int]]:
    """Return each reference set besides the main one that has items in `subset`, with their count."""
    return [
        (other_set, len(item_statistics.item_keys))
        for other_set in reference_sets[1:]
        for item_statistics in subset.filter_statistics(views.scores)
        if any(key.startswith(other_set.prefix) for key in item_statistics.compute_corpus_scores())
    ]


def _compute_rank_correlation(
    rows: Sequence[_Row], reference_sets: Sequence[ReferenceSet], subset: ItemSubset, comparison: Comparison
) -> RankCorrelation | None:
    """Correlate the rankings of `rows` under two reference sets. Return None where that is undefined."""
    if len(reference_sets) != 2 or not rows:
        return None
    base_key = comparison.overall_ranking_key.removeprefix(reference_sets[1].prefix)
    key_by_set = {
        reference_set.name: comparison.group_prefix + reference_set.prefix + base_key
        for reference_set in reference_sets
    }
    run_scores = [
        compute_mean_scores([_compute_scores(run.views_on_all_sets, subset, comparison) for run in row.runs])
        for row in rows
    ]
    if not all(key in scores for key in key_by_set.values() for scores in run_scores):
        return None
    scores_by_set = {name: [scores[key] for scores in run_scores] for name, key in key_by_set.items()}
    tau = compute_kendall_tau(*scores_by_set.values())
    return None if tau is None else RankCorrelation(scores_by_set, tau)


def _compute_scores(views: StatisticsByView, subset: ItemSubset, comparison: Comparison) -> Scores:
    """Return the scores on `subset`, in the view that `comparison` ranks."""
    view = subset.filter_statistics(comparison.options.select_statistics(views))
    return comparison.scorer.groups.compute_scores(view) if comparison.group_prefix else aggregate_scores(view)


def _get_unused_team_notices(runs: Sequence[RunStatistics], teams: Mapping[str, str]) -> list[str]:
    unused_aliases = sorted(teams.keys() - {alias for run in runs for alias in list_run_aliases(run)})
    if not unused_aliases:
        return []
    examples = format_examples(unused_aliases, formatter=format_value)
    return [f"`teams=` names {format_count(len(unused_aliases), 'run')} not scored here: {examples}."]


def _drop_unshared_scores(comparison: Comparison) -> Comparison:
    """In the published view, drop from all runs each score for which some ranked run has no items."""
    if comparison.options.view != "published" or not comparison.runs:
        return comparison
    shared_keys = set.intersection(*(set(entry.result.published) for entry in comparison.runs))

    def filter_entries(entries: list[ComparisonEntry]) -> list[ComparisonEntry]:
        return [
            replace(entry, result=replace(entry.result, published=filter_scores(entry.result.published, shared_keys)))
            for entry in entries
        ]

    return replace(
        comparison,
        runs=filter_entries(comparison.runs),
        unranked=filter_entries(comparison.unranked),
        unofficial=filter_entries(comparison.unofficial),
    )
