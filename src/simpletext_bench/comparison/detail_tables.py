"""The secondary tables of an overview paper, which `compare` writes to details/."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from simpletext_bench.annotation.ratings import JudgeScores
from simpletext_bench.annotation.store import JudgementStore
from simpletext_bench.comparison.results import Comparison, ComparisonEntry
from simpletext_bench.comparison.run_counts import RunsByDirectory, build_count_tables
from simpletext_bench.comparison.table_model import (
    RANK_COLUMN,
    RUN_COLUMN,
    TOTAL_LABEL,
    ComparisonTable,
    TableColumn,
    TableRow,
    format_key_as_title,
)
from simpletext_bench.comparison.tables import (
    build_label_cells,
    build_score_columns,
    describe_scored_items,
    list_anchor_entries,
    list_language_keys,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import format_count
from simpletext_bench.reports.tables import format_percentage
from simpletext_bench.scoring.statistics import Scores

_RANK_NOTE = "The ranks are those of the main table."


def build_detail_tables(comparison: Comparison, other_comparisons: RunsByDirectory) -> list[ComparisonTable]:
    return [
        *build_judge_tables(comparison),
        *_build_grade_tables(comparison.scorer.collection),
        *_build_analysis_tables(comparison),
        *_build_language_tables(comparison),
        *_build_group_tables(comparison),
        *_build_flag_tables(comparison),
        *_build_judged_count_tables(comparison),
        *build_count_tables(comparison, other_comparisons),
    ]


def build_judge_tables(comparison: Comparison) -> list[ComparisonTable]:
    """Return the table of the judges' scores, or an empty list if no run was judged."""
    rows = _build_rows(comparison.entries, lambda entry: entry.diagnostics.judges)
    if not rows:
        return []
    columns = [TableColumn.for_score(key, format_key_as_title(key)) for key in _list_score_keys(rows)]
    notes = [
        "Means over all of a run's judged predictions, even if the main table is on a subset. A missing or blank "
        "prediction gets the worst rating. "
        "For yes-or-no aspects and errors, the mean is a proportion.",
        _RANK_NOTE,
    ]
    return [ComparisonTable("judges", "The judges' scores", [RANK_COLUMN, RUN_COLUMN, *columns], [rows], notes)]


def _build_grade_tables(collection: Collection) -> list[ComparisonTable]:
    judges = JudgeScores.from_collection(collection)
    if judges is None:
        return []
    store = JudgementStore(collection).select_level(judges.spec.level)
    judgements = [store.get_aggregated_judgement(key) for key in store.subjects]
    counts = {
        aspect.name: Counter(row[aspect.name] for row in judgements if aspect.name in row) for aspect in judges.aspects
    }
    aspects = [aspect for aspect in judges.aspects if aspect.kind == "grade" and counts[aspect.name]]
    if not aspects:
        return []
    rows = [
        {"grade": grade, **{aspect.name: counts[aspect.name][grade] for aspect in aspects if grade in aspect.grades}}
        for grade in sorted({grade for aspect in aspects for grade in aspect.grades})
    ]
    totals = {"grade": TOTAL_LABEL, **{aspect.name: counts[aspect.name].total() for aspect in aspects}}
    columns = [TableColumn("grade", "Grade", str, is_text=True)]
    columns += [TableColumn.for_score(aspect.name, format_key_as_title(aspect.name)) for aspect in aspects]
    notes = ["Every judged prediction of the collection counts once, with its aggregated grade."]
    return [ComparisonTable("counts-by-grade", "Judged predictions with each grade", columns, [rows, [totals]], notes)]


def _build_analysis_tables(comparison: Comparison) -> list[ComparisonTable]:
    titles = dict.fromkeys(title for entry in comparison.entries for title in entry.diagnostics.analyses)
    return [_build_analysis_table(comparison, title) for title in titles]


def _build_analysis_table(comparison: Comparison, title: str) -> ComparisonTable:
    def get_scores(entry: ComparisonEntry) -> Scores:
        return entry.diagnostics.analyses.get(title, {})

    rows, key = _build_rows(comparison.entries, get_scores), comparison.overall_ranking_key
    if comparison.reference_set:
        key = key.removeprefix(comparison.reference_set.prefix)
    rows.sort(key=lambda row: -comparison.direction * row[key] if key in row else math.inf)
    columns = build_score_columns(_list_score_keys(rows), comparison.scorer)
    notes = ["Figures are over the items that each run predicts; Count is their number.", _RANK_NOTE]
    row_groups = list(filter(None, [_build_rows(list_anchor_entries(comparison), get_scores), rows]))
    return ComparisonTable(_format_file_stem(title), title, [RANK_COLUMN, RUN_COLUMN, *columns], row_groups, notes)


def _build_language_tables(comparison: Comparison) -> list[ComparisonTable]:
    return [
        _build_partial_results_table(comparison, language.prefix, language.label, keys)
        for language in comparison.scorer.language_variants
        if (keys := list_language_keys(language, comparison))
    ]


def _build_group_tables(comparison: Comparison) -> list[ComparisonTable]:
    grouping = comparison.scorer.groups.grouping
    _, keys_by_group = grouping.split_scores(dict.fromkeys(comparison.score_keys, 0))
    return [
        _build_partial_results_table(
            comparison, group.prefix, f"{grouping.field_name} {group.label}", [group.prefix + key for key in keys]
        )
        for group, keys in keys_by_group.items()
    ]


def _build_partial_results_table(
    comparison: Comparison, prefix: str, label: str, keys: Sequence[str]
) -> ComparisonTable:
    """Build the table of the scores `keys`, which are those of the language or group with the key prefix `prefix`."""
    row_groups = [
        _build_rows(entries, comparison.get_scores) for entries in (list_anchor_entries(comparison), comparison.entries)
    ]
    columns = [RANK_COLUMN, RUN_COLUMN, *build_score_columns(keys, comparison.scorer)]
    name = f"results-{prefix.rstrip('_').replace('_', '-')}"
    table = ComparisonTable(name, f"Results: {label}", columns, list(filter(None, row_groups)), [_RANK_NOTE])
    return table.mark_best_values()


def _build_flag_tables(comparison: Comparison) -> list[ComparisonTable]:
    rows = _build_rows(
        comparison.entries, lambda entry: entry.diagnostics.flags.compute_rates() if entry.diagnostics.flags else {}
    )
    reference_flags = comparison.reference_flags
    if not rows or reference_flags is None:
        return []
    columns = [TableColumn(name, name.capitalize(), format_percentage) for name in _list_score_keys(rows)]
    notes = [
        f"The proportion of a run's predictions that raise each flag, on {describe_scored_items(comparison)}. "
        "Flags change no score.",
        f"The Reference row has the same for their {format_count(reference_flags.text_count, 'reference')}.",
    ]
    row_groups: list[list[TableRow]] = [[{RUN_COLUMN.key: "Reference", **reference_flags.compute_rates()}], rows]
    return [ComparisonTable("flags", "Flag rates", [RANK_COLUMN, RUN_COLUMN, *columns], row_groups, notes)]


def _build_judged_count_tables(comparison: Comparison) -> list[ComparisonTable]:
    collection, tables = comparison.scorer.collection, []
    for group_field, titles, counts, totals in collection.task.report_spec.count_judged_items(
        collection.sources, collection.references
    ):
        keys = [_format_file_stem(title).replace("-", "_") for title in titles]
        columns = [
            TableColumn(group_field, format_key_as_title(group_field), is_text=True),
            *map(TableColumn.for_score, keys, titles),
        ]
        rows = [
            {group_field: name, **dict(zip(keys, row, strict=True))}
            for name, row in [*counts.items(), (TOTAL_LABEL, totals)]
        ]
        notes = ["Over the whole collection. The total counts each item once."]
        tables.append(
            ComparisonTable(
                f"counts-by-{group_field}",
                f"Judged items for each {group_field}",
                columns,
                [rows[:-1], rows[-1:]],
                notes,
            )
        )
    return tables


def _build_rows(entries: Iterable[ComparisonEntry], get_scores: Callable[[ComparisonEntry], Scores]) -> list[TableRow]:
    """Return a row for each of `entries` for which `get_scores` returns any score."""
    return [{**build_label_cells(entry), **get_scores(entry)} for entry in entries if get_scores(entry)]


def _list_score_keys(rows: Sequence[TableRow]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row if key not in (RANK_COLUMN.key, RUN_COLUMN.key)))


def _format_file_stem(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))
