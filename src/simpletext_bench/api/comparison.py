"""The pipeline that ranks many runs. The command and the Python function `compare` both call `run_comparison`."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from simpletext_bench.api import DirectoryPath, load_collection, resolve_collection
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, InvalidRunError, format_count, format_value
from simpletext_bench.formats.dataframes import DataFrame
from simpletext_bench.formats.field_mapping import FieldMapping
from simpletext_bench.formats.reader import TableInput, attach_field_mapping
from simpletext_bench.scoring.group_scores import GroupScoreSpec
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.tasks.metric_selection import MetricChoices

if TYPE_CHECKING:
    from simpletext_bench.codabench.config import CompetitionSettings
    from simpletext_bench.codabench.eligibility import EligibilityCriteria, RunSelection
    from simpletext_bench.comparison.batch import RunFile
    from simpletext_bench.comparison.external_columns import ScoreSources
    from simpletext_bench.comparison.output import Ranking
    from simpletext_bench.comparison.results import Comparison, ComparisonOptions

type RunSources = DirectoryPath | Iterable[DirectoryPath] | Mapping[str, TableInput]
type SubsetSources = Collection | DirectoryPath | Sequence[Collection | DirectoryPath]

_RUNS_TYPE_ERROR = 'runs must be paths, or a mapping from names to runs, as in {"ours": rows, "theirs": frame}.'


class ComparisonOutcome(NamedTuple):
    comparison: "Comparison"
    public_comparison: "Comparison"  # with `with_details`, one whose figures reveal neither references nor judged items


def compare(
    runs: RunSources,
    collection: Collection | DirectoryPath,
    metrics: MetricChoices | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    view: Literal["scores", "published"] = "scores",
    primary: str | None = None,
    level: str | None = None,
    common: bool = False,
    within: SubsetSources = (),
    without: SubsetSources = (),
    min_answered: float = 0.5,
    max_runs: int | None = None,
    teams: TableInput | None = None,
    submissions: DirectoryPath | Iterable[DirectoryPath] = (),
    phase: str | None = None,
    deadline: str | None = None,
    parallel: bool = False,
    columns: FieldMapping | None = None,
    device: str | None = None,
    group_by: str | None = None,
    scores: "ScoreSources" = (),
    lower_is_better: str | Sequence[str] = (),
    allow_gaps: bool = False,
    seeds: Mapping[str, str | Sequence[str]] | None = None,
    tests: str | Sequence[str] | None = None,
) -> "Ranking":
    """Rank runs, with confidence intervals and paired significance tests, as `simpletext compare` does.

    A run that is invalid or not eligible is excluded with a Python warning.

    Args:
        runs: Paths of files or directories, or a mapping from names to runs in any form that `validate` accepts.
        collection: A `Collection`, or its directory.
        metrics: Metric names or plugin objects in a list, or names separated by commas. "default" stands for
            the task's default metrics.
        options: Metric options, as `{"sari.variant": "huggingface"}` or `{"sari": {"variant": "huggingface"}}`.
        view: "scores" ranks over all judged items; "published" over those that each run predicts.
        primary: The key of the score to rank on and test, in place of the collection's or the task's. It may be an
            aspect of the collection's human judgements, such as "meaning", or one of `scores`.
        level: Rank only the runs of this level, such as "sentence".
        common: Score only the items that every ranked run predicts.
        within: Score only the items that are also in this collection, or in one of these.
        without: Exclude the items that are also in this collection, or in one of these.
        min_answered: With `common` or the published view, a run that predicts a smaller proportion of the judged
            items is listed without a rank. With judgements or `allow_gaps`, a run needs values for this proportion of
            the items of the run with the most.
        max_runs: Keep only this many of each team's best runs.
        teams: A table with the fields `run_id` and `team`, for runs whose id does not name their team.
        submissions: The path of Codabench's list of submissions, or one path per page. Only finished ones count.
        phase: Exclude the submissions to other phases than this one, given by id or name.
        deadline: Exclude the runs uploaded after this time, such as "2027-05-15 AoE".
        parallel: Use worker processes. A script then needs the guard `if __name__ == "__main__"`.
        columns: The runs' own column names, by field, as in `{"prediction": "output"}`.
        device: Where models run: "cpu", "cuda", "cuda:N" or "mps". The default is a GPU, if there is one.
        group_by: A field of the sources or references. The scores of each of its values are added as `VALUE_KEY`.
        scores: Another tool's scores by item and run: a path, rows or a DataFrame, or a list of these. Each score
            becomes a column, with intervals and tests.
        lower_is_better: The names of those `scores` for which lower values are better.
        allow_gaps: Accept `scores` that lack some of a run's items, and average those that it has.
        seeds: The runs that are one system, as in `{"ours": "ours_seed*"}`: run ids or file names, alone or in a list,
            with the shell's wildcards. The system gets one row, with the mean and the standard deviation.
        tests: The keys of the scores that get intervals and tests besides the primary one. The default is those of
            `scores`.

    Returns:
        A `Ranking`: a sequence with one dict per run, the best first.

    Raises:
        InvalidRunError: If no run can be scored.
        InputError: If the collection or another argument is invalid.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> ranking = stb.compare({"ours": stb.baseline("copy", collection)}, collection)
        >>> ranking[0]["rank"], ranking[0]["run_id"]
        (1, 'ours')
    """
    from simpletext_bench.codabench.eligibility import EligibilityCriteria
    from simpletext_bench.comparison.external_columns import add_external_columns, list_score_tables
    from simpletext_bench.comparison.output import Ranking

    collection = resolve_collection(collection, with_references=True).with_field_mapping(columns)
    scorer, score_tables = (
        Scorer(collection, metrics, options, device=device, group_by=group_by),
        list_score_tables(scores),
    )
    scorer = add_external_columns(scorer, score_tables, split_keys(lower_is_better), allow_gaps)
    comparison, _ = run_comparison(
        runs,
        scorer,
        EligibilityCriteria.parse(_resolve_paths(submissions, "submissions must be paths."), phase, deadline),
        view=view,
        primary=primary,
        level=level,
        common=common,
        within=within,
        without=without,
        min_answered=min_answered,
        max_runs=max_runs,
        teams=teams,
        is_parallel=parallel,
        score_tables=score_tables,
        seeds=seeds or {},
        tests=select_test_keys(tests, scorer),
    )
    if not comparison.entries:
        raise InvalidRunError(
            "No run could be scored.", *(f"{rejected.file}: {rejected.reason}" for rejected in comparison.rejected)
        )
    exclusions = [
        f"Excluded {rejected.file}: {rejected.reason}" for rejected in comparison.rejected if not rejected.is_requested
    ]
    for notice in [*comparison.notices, *exclusions]:
        warnings.warn(notice, stacklevel=2)
    return Ranking(comparison)


def split_keys(keys: str | Iterable[str]) -> list[str]:
    """Return the distinct `keys`, each of which may be several with commas between them."""
    parts = ",".join([keys] if isinstance(keys, str) else map(str, keys)).split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def select_test_keys(tests: str | Iterable[str] | None, scorer: Scorer) -> list[str]:
    """Return the keys in `tests` or, if that is None, those of the scorer's external columns."""
    from simpletext_bench.comparison.external_columns import find_external_columns

    if tests is not None:
        return split_keys(tests)
    return [spec.key for spec in columns.specs] if (columns := find_external_columns(scorer)) else []


def compare_subtask(
    settings: "CompetitionSettings",
    subtask_name: str,
    run_paths: Sequence[Path],
    *,
    data_directory: Path | None = None,
    phase: str | None = None,
    with_details: bool = True,
    is_parallel: bool = False,
) -> ComparisonOutcome:
    """Compare the runs at `run_paths` as `compare --subtask` does, under `settings.results` or else their defaults.

    `data_directory` overrides the settings' data root. `phase`, a name, overrides `results.phase`.
    """
    from simpletext_bench.codabench.bundle.subtask import find_split_directory, load_subtask_collection
    from simpletext_bench.codabench.eligibility import EligibilityCriteria

    rules = replace(settings.results, is_configured=True, phase=phase or settings.results.phase)
    subtask = settings.get_subtask(subtask_name)
    split_directory, _ = find_split_directory(subtask, data_directory or settings.data_directory, rules.phase)
    collection, _ = load_subtask_collection(subtask, split_directory, with_references=True)
    criteria = EligibilityCriteria().with_subtask(replace(settings, results=rules), subtask_name)
    return run_comparison(run_paths, Scorer(collection), criteria, with_details=with_details, is_parallel=is_parallel)


def run_comparison(
    runs: RunSources,
    scorer: Scorer,
    criteria: "EligibilityCriteria",
    *,
    within: SubsetSources = (),
    without: SubsetSources = (),
    teams: TableInput | None = None,
    score_tables: Sequence[TableInput] = (),
    is_parallel: bool = False,
    with_details: bool = False,
    **ranking_options: Any,
) -> ComparisonOutcome:
    """Select, score and rank `runs`. `ranking_options` are the remaining fields of `ComparisonOptions`.

    `with_details` adds what only the output files need: flags, analyses, run digests and the public comparison.
    `score_tables` are those of the scorer's external columns, which a directory of runs may contain.
    """
    from simpletext_bench.annotation.ratings import JudgeScores
    from simpletext_bench.baselines.runner import create_floor_runs, generate_anchor_runs
    from simpletext_bench.codabench.run_discovery import compute_run_digest
    from simpletext_bench.comparison.ranking import (
        check_test_keys,
        compute_run_statistics,
        rank_runs,
        retain_rejections,
        withhold_runs,
    )
    from simpletext_bench.comparison.results import ComparisonOptions
    from simpletext_bench.comparison.teams import read_teams

    collection = scorer.collection
    options = ComparisonOptions(
        within=_load_subsets(within),
        without=_load_subsets(without),
        teams={} if teams is None else read_teams(attach_field_mapping(teams, collection.setup.field_mapping)),
        **ranking_options,
    )
    criteria, options, notices = _apply_settings(criteria, options)
    if score_tables and options.view == "published":
        raise InputError('`scores=` cannot be combined with `view="published"`, which has only the metrics\' scores.')
    judge_scores = JudgeScores.from_collection(collection, options.level)
    with open_run_selection(runs, collection, criteria, teams, *score_tables) as selection:
        files = selection.files
        has_teams = bool(options.teams or options.max_runs) or any(file.team for file in files)
        options = replace(options, is_lab=has_teams or bool(criteria.subtask or criteria.submission_lists))
        if with_details:
            files = [
                file._replace(digest=compute_run_digest(file, collection.subtask))
                if file.is_superseded or not file.exclusion_reason
                else file
                for file in files
            ]
        statistics = compute_run_statistics(
            files,
            scorer,
            options,
            generate_anchor_runs(collection),
            create_floor_runs(collection),
            compute_judge_scores=judge_scores.compute_run_means if judge_scores else None,
            with_details=with_details,
            is_parallel=is_parallel,
        )
    comparison = public_comparison = rank_runs(statistics, options)
    if options.view == "published" and comparison.runs:
        counts = statistics.runs[0].views.counts
        check_test_keys(options.tests, [key for key in comparison.score_keys if key not in counts])
    comparison = replace(comparison, matched_names=selection.matched_names)
    notices += selection.notices + comparison.notices
    if not with_details:
        return ComparisonOutcome(replace(comparison, notices=notices), public_comparison)
    min_coverage = _get_min_published_coverage(collection, criteria)
    public_options = replace(options, view="scores", common=False)
    if options.depends_on_coverage:
        public_comparison = rank_runs(statistics, public_options)
    secret_keys = {spec.key for spec in public_comparison.subset_specs if spec.reveals_judged_items}
    if isinstance(primary := statistics.primary, GroupScoreSpec) and primary.key in secret_keys:
        statistics = replace(statistics, primary=primary.overall)
        notices.append(
            f"results.md and the teams' reports rank on {primary.overall.key}: {primary.key} would reveal items."
        )
    publishable_statistics = withhold_runs(statistics, min_coverage, options.teams)
    withheld_count = len(statistics.runs) - len(publishable_statistics.runs)
    if options.has_rules:  # A withheld run must not let another run of its team take its rank.
        publishable_statistics = retain_rejections(publishable_statistics, public_comparison)
    if withheld_count or statistics.primary is not primary:
        public_comparison = rank_runs(publishable_statistics, public_options)
    public_comparison = replace(public_comparison, withheld_count=withheld_count, min_group_coverage=min_coverage)
    if withheld_count:
        notices.append(
            f"results.md and the teams' reports withhold the scores of {format_count(withheld_count, 'run')} with "
            f"non-empty predictions for under {100 * min_coverage:g}% of the source items, because they would reveal "
            "references. To publish them, set `min_coverage: 0` in the phase and use `subtask=`."
        )
    if options.depends_on_coverage:
        notices.append(
            'results.md and the teams\' reports ignore `view="published"` and `common=True`, '
            "because figures over the predicted items would tell participants which items are judged."
        )
    return ComparisonOutcome(replace(comparison, notices=notices), public_comparison)


def _apply_settings(
    criteria: "EligibilityCriteria", options: "ComparisonOptions"
) -> tuple["EligibilityCriteria", "ComparisonOptions", list[str]]:
    """Merge the subtask's settings in `criteria` with the user's `options`, which override them. Add notices."""
    from simpletext_bench.codabench.result_rules import SELECT_BEST
    from simpletext_bench.comparison.results import FactSheetColumn

    if (subtask := criteria.subtask) is None:
        return criteria, options, []
    rules, lab_title = criteria.rules, criteria.lab_title
    notices = []
    if options.max_runs and rules.max_runs and options.max_runs != rules.max_runs:
        notices.append(
            f"`max_runs={options.max_runs}` overrides `results.max_runs`, so this is not the official ranking. "
            f"`results.select` is {rules.select}."
        )
    rules = replace(rules, max_runs=options.max_runs or rules.max_runs)
    official_primary = rules.primary.get(subtask.name, rules.primary.get(subtask.task.name))
    if official_primary and options.view == "published" and subtask.task.published_primary_key:
        notices.append('`view="published"` ignores `results.primary`, so no output has the official ranking.')
        official_primary = None
    options = replace(
        options,
        primary=options.primary or official_primary,
        max_runs=rules.max_runs if rules.select == SELECT_BEST else None,  # The other selections precede scoring.
        title=lab_title.replace("{task}", subtask.title) if "{task}" in lab_title else f"{lab_title}: {subtask.title}",
        has_rules=rules.is_configured,
        fact_sheet_columns=[
            FactSheetColumn(
                key, question["title"], question["is_on_leaderboard"] == "true", key in rules.fact_sheet_columns
            )
            for key, question in subtask.fact_sheet.items()
        ],
    )
    return replace(criteria, rules=rules, teams=options.teams), options, notices


def _get_min_published_coverage(collection: Collection, criteria: "EligibilityCriteria") -> float:
    """Return the highest threshold among the split's phases. Without a phase, assume that the references are secret."""
    from simpletext_bench.codabench.config import MIN_SCORED_COVERAGE

    split = collection.setup.directory.name if collection.setup.directory else None
    return max(
        (phase.min_published_coverage for phase in criteria.subtask_phases if phase.split == split),
        default=collection.setup.min_scored_coverage or MIN_SCORED_COVERAGE,
    )


def open_run_selection(
    runs: RunSources, collection: Collection, criteria: "EligibilityCriteria", *other_tables: TableInput | None
) -> AbstractContextManager["RunSelection"]:
    """Find `runs` and mark the ineligible ones. A file among `other_tables` is not a run."""
    from simpletext_bench.codabench.eligibility import mark_ineligible_runs, open_eligible_runs

    if isinstance(runs, Mapping):
        return nullcontext(
            mark_ineligible_runs([_create_run_file(str(name), run) for name, run in runs.items()], collection, criteria)
        )
    ignored_paths = [Path(table) for table in other_tables if isinstance(table, str | os.PathLike)]
    return open_eligible_runs(_resolve_paths(runs, _RUNS_TYPE_ERROR), collection, criteria, ignored_paths)


def _load_subsets(subsets: SubsetSources) -> list[Collection]:
    subset_list = [subsets] if isinstance(subsets, Collection | str | os.PathLike) else subsets
    return [
        subset if isinstance(subset, Collection) else load_collection(subset, with_references=False)
        for subset in subset_list
    ]


def _create_run_file(name: str, run: TableInput) -> "RunFile":
    from simpletext_bench.comparison.batch import RunFile

    if isinstance(run, str | os.PathLike):
        return RunFile(name, _resolve_paths([run], _RUNS_TYPE_ERROR)[0], run_id=name)
    if isinstance(run, Iterable):
        return RunFile(name, Path(name), run_id=name, rows=list(run) if isinstance(run, Iterator) else run)
    raise InputError(
        f"runs[{format_value(name)}] must be a path, a list of rows or a DataFrame, got {format_value(run)}."
    )


def _resolve_paths(paths: DirectoryPath | Iterable[DirectoryPath], type_error_message: str) -> list[Path]:
    """Return `paths` as a list of existing paths. Raise `InputError` with `type_error_message` for any other type."""
    path_list = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if isinstance(paths, DataFrame) or not all(isinstance(path, str | os.PathLike) for path in path_list):
        raise InputError(type_error_message)
    if missing_paths := [path for path in path_list if not os.path.exists(path)]:  # noqa: PTH110 - Path raises on long text
        raise InputError(f"There is no file named {format_value(os.fspath(missing_paths[0]))}.")
    return list(map(Path, path_list))
