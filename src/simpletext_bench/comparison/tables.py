"""The results table of a comparison: its columns, rows and notes, for display and as data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from simpletext_bench.baselines.anchors import RANDOM_GUESS_NAME
from simpletext_bench.comparison.results import Comparison, ComparisonEntry, FactSheetColumn, ListedRun
from simpletext_bench.comparison.run_listing import build_listing_cells
from simpletext_bench.comparison.run_origin import RunOrigin
from simpletext_bench.comparison.seeds import compute_standard_deviations
from simpletext_bench.comparison.table_model import (
    DEVIATIONS_KEY,
    INTERVAL_KEY,
    MARKS_KEY,
    NOTE_KEY,
    RANK_COLUMN,
    RESERVED_KEYS,
    RUN_COLUMN,
    RUN_COUNT_KEY,
    TEAM_COLUMN,
    ComparisonTable,
    TableColumn,
    TableRow,
    format_key_as_title,
)
from simpletext_bench.errors import InputError, format_choices, format_count, format_for_command_line, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.reports.tables import format_score
from simpletext_bench.reports.terminal import build_result_json
from simpletext_bench.scoring.floor import MIN_TEST_DOCUMENTS
from simpletext_bench.scoring.group_scores import GroupScoreSpec
from simpletext_bench.scoring.resampling import SIGNIFICANCE_LEVEL
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import Scores
from simpletext_bench.tasks.data import ScoreVariant

LEVEL_COLUMN = TableColumn("level", "Level", is_text=True)
_RUN_COUNT_COLUMN = TableColumn(RUN_COUNT_KEY, "Runs", str)
_INTERVAL_SUFFIX = "_interval"
MAY_EQUAL_BEST_MARK = "†"
BELOW_FLOOR_MARK = "‡"
_MAX_REQUIRED_GROUP_COUNT = 6  # a narrow table has no room for the primary score of more groups
_MIN_RELIABLE_DOCUMENT_COUNT = 20  # a bootstrap interval on fewer documents covers the true score too seldom


def check_column_keys(
    requested_keys: Sequence[str],
    score_keys: Iterable[str],
    scorer: Scorer,
    question_keys: Iterable[str] = (),
    test_keys: Iterable[str] = (),
) -> None:
    """Raise InputError if one of `requested_keys` is not a column of the results table."""
    score_keys = list(score_keys)
    valid_keys = [*score_keys, INTERVAL_KEY, TEAM_COLUMN.key, *([LEVEL_COLUMN.key] if scorer.task.levels else [])]
    valid_keys += [RUN_COUNT_KEY, *(key + _INTERVAL_SUFFIX for key in test_keys)]
    valid_keys += [_get_answer_key(key, score_keys, scorer) for key in question_keys]
    for key in requested_keys:
        if key not in valid_keys:
            raise InputError(f"The column to show must be {format_choices(key, valid_keys)}, got {format_value(key)}.")


def build_score_columns(keys: Iterable[str], scorer: Scorer) -> list[TableColumn]:
    specs = {spec.key: spec for spec in scorer.columns}
    return [
        TableColumn.for_score(key, spec.title, spec.decimals, spec.direction if spec.has_direction else 0)
        if (spec := specs.get(key))
        else TableColumn.for_score(key, format_key_as_title(key))
        for key in keys
    ]


def index_fact_sheet_columns(comparison: Comparison) -> dict[str, FactSheetColumn]:
    """Return the fact sheet's questions by column key."""
    columns = comparison.options.fact_sheet_columns
    score_keys = comparison.score_keys if columns else []
    return {_get_answer_key(column.question_key, score_keys, comparison.scorer): column for column in columns}


def list_default_answer_keys(comparison: Comparison) -> list[str]:
    return [key for key, column in index_fact_sheet_columns(comparison).items() if column.is_default]


def build_interval_column(comparison: Comparison, score_key: str) -> TableColumn:
    """Return the column of the intervals of `score_key`, which is the primary score or a further tested one."""
    (score_column,) = build_score_columns([score_key], comparison.scorer)
    is_count = all(isinstance(comparison.get_scores(run).get(score_key, 0), int) for run in comparison.runs)

    def format_interval(bounds: tuple[float, float]) -> str:
        return " to ".join(format_score(bound, 0) if is_count else score_column.formatter(bound) for bound in bounds)

    if score_key == comparison.ranking_key:
        return TableColumn(INTERVAL_KEY, "95% interval", format_interval)
    return TableColumn(score_key + _INTERVAL_SUFFIX, f"{score_column.title}, 95% interval", format_interval)


def list_language_keys(language: ScoreVariant, comparison: Comparison) -> list[str]:
    """Return the score keys of `language`, on any reference set."""
    prefixes = tuple(prefix + language.prefix for prefix in ["", *_list_variant_prefixes(comparison)])
    return [key for key in comparison.overall_keys if key.startswith(prefixes)]


def list_required_keys(comparison: Comparison) -> list[str]:
    """Return the key of the primary score, of the same score in each language and group, and of the tested ones."""
    ranking_key, group_keys = comparison.overall_ranking_key, _list_primary_group_keys(comparison)
    language_prefixes = [language.prefix for language in comparison.scorer.language_variants]
    variant_prefix = next(filter(ranking_key.startswith, _list_variant_prefixes(comparison)), "")
    base_key = ranking_key.removeprefix(variant_prefix)
    base_key = base_key.removeprefix(next(filter(base_key.startswith, language_prefixes), ""))
    keys = [comparison.ranking_key, ranking_key, *(variant_prefix + prefix + base_key for prefix in language_prefixes)]
    keys += group_keys if len(group_keys) <= _MAX_REQUIRED_GROUP_COUNT else []
    keys += comparison.further_pairs
    return [key for key in dict.fromkeys(keys) if key in comparison.score_keys]


def list_default_keys(comparison: Comparison) -> list[str]:
    """Return the keys to show where width is no constraint. Counts come first, as in the overview papers.

    Of a language's or a group's scores, only the primary one is included, because each has its own table.
    """
    specs, keys = {spec.key: spec for spec in comparison.scorer.columns}, _list_overall_keys(comparison)
    if comparison.reference_set and (prefix := comparison.reference_set.prefix):
        keys = [key for key in keys if prefix + key not in keys]  # Both scores would be equal.
    count_keys = [key for key in keys if key not in specs]
    leaderboard_keys = [key for key in keys if key in specs and specs[key].on_leaderboard]
    primary_keys = [*list_required_keys(comparison), *_list_primary_group_keys(comparison)]
    keys = list(dict.fromkeys([*count_keys, *primary_keys, *leaderboard_keys]))
    if any(run.interval for run in comparison.runs):
        keys.insert(keys.index(comparison.ranking_key) + 1, INTERVAL_KEY)
    for key in _list_interval_keys(comparison):
        keys.insert(keys.index(key) + 1, key + _INTERVAL_SUFFIX)
    return keys


def sort_keys_by_priority(keys: Iterable[str], comparison: Comparison) -> list[str]:
    """Sort `keys` so that the columns to keep in a narrow table come first."""
    specs = {spec.key: spec for spec in comparison.scorer.columns}
    prefix = comparison.reference_set.prefix if comparison.reference_set else ""
    other_prefixes = tuple(set(_list_variant_prefixes(comparison)) - {prefix})
    candidate_keys = [key for key in _list_overall_keys(comparison) if not key.startswith(other_prefixes)]
    count_keys = [key for key in candidate_keys if key not in specs]
    rankable_keys = [key for key in candidate_keys if key in specs and specs[key].rankable]
    priority_keys = [
        RUN_COUNT_KEY,
        *list_required_keys(comparison),
        *count_keys,
        INTERVAL_KEY,
        *rankable_keys,
        *comparison.scorer.task.report_spec.summary_score_keys,
    ]
    return sorted(keys, key=lambda key: priority_keys.index(key) if key in priority_keys else len(priority_keys))


def build_result_notes(comparison: Comparison, keys: list[str]) -> list[str]:
    """Return the notes under a results table that shows the columns `keys`."""
    notes = [_describe_scope(comparison)]
    if comparison.document_count < _MIN_RELIABLE_DOCUMENT_COUNT:
        notes.append(f"With fewer than {_MIN_RELIABLE_DOCUMENT_COUNT} of them, the intervals are unreliable.")
    notes += _describe_reference_sets(comparison, keys)
    if comparison.multi_reference_item_count:
        notes.append(
            "The Reference row scores each reference against the item's other references. It is the average over the "
            f"{format_count(comparison.multi_reference_item_count, 'item')} with several references."
        )
    notes += build_mark_legend(comparison)
    notes += [note for note in comparison.scorer.describe_item_columns(keys) if note not in notes]
    if comparison.unranked:
        notes.append(f"Unranked runs predict {comparison.options.low_coverage_description}.")
    notes += describe_unofficial_runs(comparison)
    if comparison.rank_correlation:
        tau = comparison.rank_correlation.tau
        notes.append(f"Kendall's tau between the rankings under the two reference sets is {tau:.2f}.")
    return notes


def describe_unofficial_runs(comparison: Comparison) -> list[str]:
    return ["Unofficial runs have no rank, and take no part in the tests."] if comparison.unofficial else []


def build_mark_legend(comparison: Comparison) -> list[str]:
    """Return the notes that explain the Floor row and the † and ‡ marks."""
    notes = ["On the primary score, lower is better."] if comparison.direction < 0 else []
    notes += comparison.scorer.describe_item_columns([comparison.ranking_key])
    is_testable = comparison.document_count >= MIN_TEST_DOCUMENTS
    if comparison.floor:
        notes.append("Floor is the best score of the trivial baselines.")
        if comparison.floor.name == RANDOM_GUESS_NAME:
            notes.append("Here it is the expected score of guessing at the best rate.")
        if not is_testable:
            unit = comparison.scorer.task.report_spec.resampling_unit
            notes.append(f"There are too few {unit}s to test whether a run beats the floor.")
    if any(run.beats_floor is False for run in comparison.runs):
        notes.append(
            f"{BELOW_FLOOR_MARK} marks a run that is not shown to beat the floor "
            f"(paired randomisation test, level {SIGNIFICANCE_LEVEL})."
            if is_testable
            else f"{BELOW_FLOOR_MARK} marks a run whose score is no better than the floor."
        )
    if comparison.pairs:
        notes.append(
            f"{MAY_EQUAL_BEST_MARK} marks a run that is not shown to differ from the best (paired randomisation test, "
            f"Holm's correction over the pairs with the best, level {SIGNIFICANCE_LEVEL})."
        )
    tested_columns = build_score_columns(
        (key for key, pairs in comparison.further_pairs.items() if pairs and key in comparison.score_keys),
        comparison.scorer,
    )
    if titles := [column.title for column in tested_columns if column.direction]:
        notes.append(
            f"Before a value, {MAY_EQUAL_BEST_MARK} compares it in the same way with its column's best, in "
            f"{', '.join(titles)}. The correction is within each column, and not across columns."
        )
    if comparison.has_seeds:
        notes.append(
            "A row of several runs has their mean ± standard deviation. Its interval and its tests add the variance "
            "over seeds to that of the bootstrap, and use Welch's t in place of randomisation. It beats the floor "
            "if each of its runs does."
        )
    if untested_count := sum(run.may_equal_best is None for run in comparison.runs):
        notes.append(f"Only the first {len(comparison.runs) - untested_count} runs are tested against the best.")
    return notes


def describe_scored_items(comparison: Comparison) -> str:
    options = comparison.options
    items = "the judged items of the subset" if options.within or options.without else "all judged items"
    return f"{items} that every ranked run predicts" if options.common else items


def build_results_table(comparison: Comparison, columns: Sequence[str] = ()) -> ComparisonTable:
    """Build the results table with the keys `columns` after the run's name, or else with the default columns."""
    levels = {entry.level for entry in comparison.entries}
    keys = list(columns) or [
        *([TEAM_COLUMN.key] if comparison.options.is_lab else []),
        *([LEVEL_COLUMN.key] if len(levels) > 1 else []),
        *list_default_answer_keys(comparison),
        *([RUN_COUNT_KEY] if comparison.has_seeds else []),
        *list_default_keys(comparison),
    ]
    keys = [INTERVAL_KEY if key == comparison.ranking_key + _INTERVAL_SUFFIX else key for key in keys]
    questions = index_fact_sheet_columns(comparison)
    text_keys = (TEAM_COLUMN.key, LEVEL_COLUMN.key, *questions)
    keys.sort(key=lambda key: key not in text_keys)  # Text columns precede the scores.
    score_columns = build_score_columns(comparison.score_keys, comparison.scorer)
    all_columns = [
        RANK_COLUMN,
        RUN_COLUMN,
        TEAM_COLUMN,
        LEVEL_COLUMN,
        *(TableColumn(key, question.title, is_text=True) for key, question in questions.items()),
        _RUN_COUNT_COLUMN,
        *(build_interval_column(comparison, key) for key in [comparison.ranking_key, *_list_interval_keys(comparison)]),
        *score_columns,
    ]
    groups: list[list[TableRow]] = [
        [
            {**_build_table_row(comparison, entry), **_build_answer_cells(entry.origin, questions), **note}
            for entry in entries
        ]
        for entries, note in [
            (list_anchor_entries(comparison), {}),
            (comparison.runs, {}),
            (comparison.unranked, {NOTE_KEY: "(unranked)"}),
            (comparison.unofficial, {NOTE_KEY: "(unofficial)"}),
        ]
    ]
    table = ComparisonTable(
        "results",
        format_comparison_title(comparison),
        all_columns,
        list(filter(None, groups)),
        build_result_notes(comparison, keys),
    )
    return table.select_columns([RANK_COLUMN.key, RUN_COLUMN.key, *keys]).mark_best_values()


def format_comparison_title(comparison: Comparison) -> str:
    config, level = comparison.scorer.collection.setup, comparison.options.level
    if title := comparison.options.title:
        return f"{title}, {level}-level runs" if level else title
    qualifiers = [*([config.subtask] if config.subtask else []), *([f"{level}-level runs"] if level else [])]
    return comparison.scorer.task.metadata.title + (f": {', '.join(qualifiers)}" if qualifiers else "")


def list_anchor_entries(comparison: Comparison) -> list[ComparisonEntry]:
    """Return the Source, Floor and Reference entries, which precede the runs."""
    floor = comparison.floor
    if floor:
        floor = replace(floor, result=replace(floor.result, run_id=f"Floor ({floor.name})"))
    return [entry for entry in (comparison.source, floor, comparison.reference) if entry]


def build_label_cells(entry: ComparisonEntry) -> TableRow:
    return {RANK_COLUMN.key: entry.rank, RUN_COLUMN.key: entry.name}


def build_result_rows(comparison: Comparison, entries: Sequence[ComparisonEntry]) -> list[Row]:
    """Return the rows of results.csv for `entries`: every column, unrounded."""
    keys, ranking_key = comparison.score_keys, comparison.ranking_key
    rows = []
    for entry in entries:
        low, high = entry.interval or (None, None)
        rows.append(
            {
                **build_label_cells(entry),
                **{key: comparison.get_scores(entry).get(key) for key in keys},
                **{f"{ranking_key}_low": low, f"{ranking_key}_high": high, TEAM_COLUMN.key: entry.team or None},
                **({LEVEL_COLUMN.key: entry.level} if comparison.scorer.task.levels else {}),
                "may_equal_best": entry.may_equal_best if entry.rank else None,
                "beats_floor": entry.beats_floor,
                **_build_uncertainty_cells(comparison, entry),
            }
        )
    return rows


def compute_deviations(comparison: Comparison, entry: ComparisonEntry) -> Scores:
    """Return the standard deviation of each score over the seeds of `entry`, or nothing if it has only one."""
    return compute_standard_deviations(list(map(comparison.get_scores, entry.seeds)))


def build_csv_rows(comparison: Comparison, columns: Sequence[str]) -> list[Row]:
    """Return all rows of results.csv. They have the answers that the tables show, and under rules every run."""
    anchors, has_rules = list_anchor_entries(comparison), comparison.options.has_rules
    rows = build_result_rows(comparison, anchors + comparison.entries)
    questions = {
        key: question
        for key, question in index_fact_sheet_columns(comparison).items()
        if key in columns or question.is_default or (has_rules and question.is_on_leaderboard)
    }
    runs = [run for run in comparison.list_runs() if has_rules or run.status != "excluded"]
    rows += [{RUN_COLUMN.key: run.name, TEAM_COLUMN.key: run.team} for run in runs[len(comparison.entries) :]]
    for row, run in zip(rows[len(anchors) :], runs, strict=True):
        row |= (build_listing_cells(run) if has_rules else {}) | _build_answer_cells(run.origin, questions)
    empty_row = dict.fromkeys(key for row in rows for key in row)
    return [empty_row | row for row in rows]


def build_comparison_json(comparison: Comparison) -> dict[str, Any]:
    """Return the object that `simpletext compare --json` prints. Its messages name command-line options."""

    def describe_run(run: ComparisonEntry) -> Row:
        return build_result_json(run.result) | {"team": run.team, "level": run.level, "judges": run.diagnostics.judges}

    def describe_uncertainty(run: ComparisonEntry) -> Row:
        row: Row = {}
        if comparison.options.tests:
            row["intervals"] = {comparison.ranking_key: run.interval, **run.intervals}
        if comparison.options.seeds:
            row |= {"sd": compute_deviations(comparison, run), "seeds": list(map(describe_run, run.seeds))}
        return row

    floor = comparison.floor
    output: dict[str, Any] = {
        "runs": [
            describe_run(run)
            | {"rank": run.rank, "interval": run.interval, "beats_floor": run.beats_floor}
            | describe_uncertainty(run)
            for run in comparison.runs
        ],
        "unranked": [describe_run(run) | {"answered": run.answered} for run in comparison.unranked],
        "rejected": [
            {"file": rejected.file, "reason": format_for_command_line(rejected.reason)}
            for rejected in comparison.rejected
        ],
        "pairs": comparison.list_pair_rows(),
        "floor": {"name": floor.name, "score": comparison.get_primary_score(floor)} if floor else None,
    }
    if comparison.options.has_rules:
        output["unofficial"] = [describe_run(run) | {"interval": run.interval} for run in comparison.unofficial]
        rows = [row for key in ("runs", "unranked", "unofficial", "rejected") for row in output[key]]
        for row, run in zip(rows, comparison.list_runs(), strict=True):
            row |= _describe_listed_run(run)
    return output


def _describe_listed_run(run: ListedRun) -> Row:
    labels = {RUN_COLUMN.key: run.name, "file": run.file, TEAM_COLUMN.key: run.team}
    return labels | build_listing_cells(run) | {"fact_sheet": run.origin.fact_sheet}


def _get_answer_key(question_key: str, score_keys: Iterable[str], scorer: Scorer) -> str:
    """Return the column key of a fact-sheet question: its own, with a prefix if another column has that key."""
    other_keys = {*RESERVED_KEYS, *score_keys, *(spec.key for spec in scorer.columns)}
    return f"fact_sheet_{question_key}" if question_key in other_keys else question_key


def _build_answer_cells(origin: RunOrigin, questions: Mapping[str, FactSheetColumn]) -> Row:
    return {key: origin.get_answer(question.question_key) or None for key, question in questions.items()}


def _build_uncertainty_cells(comparison: Comparison, entry: ComparisonEntry) -> Row:
    """Return the cells of results.csv for the further tested scores and for the seeds, if there are any."""
    cells: Row = {}
    for key in comparison.further_pairs:
        cells[f"{key}_low"], cells[f"{key}_high"] = entry.intervals.get(key, (None, None))
    if comparison.options.seeds:
        deviations = compute_deviations(comparison, entry)
        cells |= {
            RUN_COUNT_KEY: _count_runs(entry),
            **{f"{key}_sd": deviations.get(key) for key in comparison.score_keys},
        }
    return cells


def _count_runs(entry: ComparisonEntry) -> int | None:
    return (len(entry.seeds) or 1) if entry.file else None


def _list_interval_keys(comparison: Comparison) -> list[str]:
    """Return the keys of the further tested scores for which a run has an interval."""
    return [
        key
        for key in comparison.further_pairs
        if any(key in run.intervals and key in comparison.get_scores(run) for run in comparison.runs)
    ]


def _build_table_row(comparison: Comparison, entry: ComparisonEntry) -> TableRow:
    marks = (MAY_EQUAL_BEST_MARK if entry.may_equal_best else "") + (
        BELOW_FLOOR_MARK if entry.beats_floor is False else ""
    )
    metadata = {
        TEAM_COLUMN.key: entry.team,
        LEVEL_COLUMN.key: entry.level,
        INTERVAL_KEY: entry.interval,
        RUN_COUNT_KEY: _count_runs(entry),
        NOTE_KEY: marks,
        MARKS_KEY: dict.fromkeys(entry.may_equal_best_keys, MAY_EQUAL_BEST_MARK),
        DEVIATIONS_KEY: compute_deviations(comparison, entry),
        **{key + _INTERVAL_SUFFIX: bounds for key, bounds in entry.intervals.items()},
    }
    return {**comparison.get_scores(entry), **build_label_cells(entry), **metadata}


def _list_overall_keys(comparison: Comparison) -> list[str]:
    """Return the score keys that are not specific to one language or group."""
    language_keys = {
        key for language in comparison.scorer.language_variants for key in list_language_keys(language, comparison)
    }
    return [key for key in comparison.overall_keys if key not in language_keys]


def _list_primary_group_keys(comparison: Comparison) -> list[str]:
    """Return the key of the primary score in each group that has it."""
    keys = [group.prefix + comparison.overall_ranking_key for group in comparison.scorer.groups.grouping.groups]
    return list(filter(set(comparison.score_keys).__contains__, keys))


def _list_variant_prefixes(comparison: Comparison) -> list[str]:
    item_sets = comparison.scorer.collection.references.item_sets
    return [variant.prefix for item_set in item_sets for variant in item_set.variants if variant.prefix]


def _describe_scope(comparison: Comparison) -> str:
    items, unit = describe_scored_items(comparison), comparison.scorer.task.report_spec.resampling_unit
    if comparison.options.view == "published" and not comparison.options.common:
        return (
            f"Figures are over {items} that each run predicts, which favours runs that predict few. "
            f"Intervals resample {unit}s."
        )
    if comparison.scorer.is_item_column(comparison.ranking_key):
        documents = format_count(comparison.document_count, unit)
        return f"Metrics are over {items}. The primary score has values in {documents}, which intervals resample."
    if isinstance(primary := comparison.primary, GroupScoreSpec):
        return (
            f"Scores are over {items}. The primary score is over those of the group {primary.group.label}, in "
            f"{format_count(comparison.document_count, unit)}. Intervals resample these {unit}s."
        )
    return (
        f"Scores are over {items}, in {format_count(comparison.document_count, unit)}. Intervals resample the {unit}s."
    )


def _describe_reference_sets(comparison: Comparison, keys: list[str]) -> list[str]:
    if comparison.reference_set is None:
        return []
    return [f"The references are {comparison.reference_set.name}."] + [
        f"Only the columns marked {other.prefix.rstrip('_')} are on {other.name}, which has "
        f"{format_count(document_count, 'document')}{' in the subset' if comparison.options.has_subset else ''}."
        for other, document_count in comparison.other_sets
        if any(key.startswith(other.prefix) for key in keys)
    ]
