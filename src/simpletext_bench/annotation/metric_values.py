"""The metrics' scores for rated predictions, computed by a scorer or read from an external table."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from simpletext_bench.annotation.aspects import get_annotation_spec
from simpletext_bench.annotation.external_tables import ExternalTable
from simpletext_bench.annotation.ratings import Ratings
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, ItemStatistics
from simpletext_bench.tasks.annotation_spec import AnnotationKey

_RUN_COLUMN_HINT = 'Name the column of run ids with `columns={"run": "HEADER"}`'


class MetricValues(NamedTuple):
    """One score of a metric, for each rated prediction that has it."""

    item_scores: dict[AnnotationKey, float]
    compute_corpus_score: Callable[[Sequence[AnnotationKey]], float]  # scores the given predictions as one run


def compute_metric_values(ratings: Ratings, scorer: Scorer) -> dict[str, MetricValues]:
    """Score the rated predictions, and return the values by score key. Items without references are skipped."""
    spec = ratings.spec or get_annotation_spec(scorer.collection)
    item_keys, predictions = {}, {}
    for key, row in ratings.rows.items():
        if item_and_prediction := spec.find_scored_prediction(row):
            item_keys[key], predictions[key] = item_and_prediction
    values = {}
    for item_set in spec.list_scored_item_sets(scorer.collection):
        item_indexes = {item_key: index for index, item_key in enumerate(item_set.item_keys)}
        keys = [key for key, item_key in item_keys.items() if item_key in item_indexes]
        if not keys:
            continue
        rated_items = item_set.select([item_indexes[item_keys[key]] for key in keys])
        for statistics in scorer.compute_item_set_statistics(rated_items, [predictions[key] for key in keys]).scores:
            covered_items = set(statistics.item_keys)  # a per-language score covers only that language's items
            covered_keys = [key for key in keys if item_keys[key] in covered_items]
            row_indexes = {key: index for index, key in enumerate(covered_keys)}
            for score_key, scores in statistics.compute_item_scores().items():
                item_scores = dict(zip(covered_keys, scores.round(SCORE_DECIMALS).tolist(), strict=True))
                values[score_key] = MetricValues(
                    item_scores, partial(_compute_corpus_score, statistics, score_key, row_indexes)
                )
    return values


def read_metric_values(ratings: Ratings, table: ExternalTable, names: Sequence[str]) -> dict[str, MetricValues]:
    """Return the values in the columns `names` of `table`, which has a row for each item and run.

    If `names` is empty, read every numeric column that is not an aspect of `ratings`.
    """
    rated_keys = sorted({key for aspect in ratings.aspects for key in aspect.votes})
    has_ambiguous_keys = len({key[:2] for key in rated_keys}) < len(rated_keys)  # one item and run, several outputs
    if has_ambiguous_keys or (len(ratings.keys_by_run) > 1 and "run" not in table.field_mapping):
        raise InputError(
            f"{table.file}: the ratings have several predictions for an item, so both tables must identify the run. "
            f"{_RUN_COLUMN_HINT}."
        )
    has_runs = "run" in table.field_mapping and bool(ratings.keys_by_run)
    run_ids = table.get_field("run") if has_runs else [""] * len(table)
    row_keys: list[AnnotationKey] = list(zip(table.get_field("item"), run_ids, strict=True))
    row_key_by_rated_key = {key: (key[0], key[1] if has_runs else "") for key in rated_keys}
    if set(row_keys).isdisjoint(row_key_by_rated_key.values()):
        example = " and ".join(map(format_value, filter(None, rated_keys[0][:2])))
        raise InputError(
            f"{table.file}: no row matches a rated prediction. The items and runs must be those of the ratings, "
            f"such as {example}."
        )
    aspect_names = {aspect.name for aspect in ratings.aspects}
    column_names = table.select_columns(names, "metrics") or [
        name for name in table.list_numeric_columns() if name not in aspect_names
    ]
    if not column_names:
        raise InputError(f"{table.file}: no numeric column other than the aspects. Select the aspects with `aspects=`.")
    values = {}
    for column_name in column_names:
        scores = _read_score_column(table, column_name, row_keys)
        item_scores = {key: scores[row_key] for key, row_key in row_key_by_rated_key.items() if row_key in scores}
        values[column_name] = MetricValues(item_scores, partial(_compute_mean_score, item_scores))
    return values


def _compute_corpus_score(
    statistics: ItemStatistics, score_key: str, row_indexes: Mapping[AnnotationKey, int], keys: Sequence[AnnotationKey]
) -> float:
    scores = statistics.select([row_indexes[key] for key in keys]).compute_corpus_scores()
    return round(scores[score_key], SCORE_DECIMALS)


def _compute_mean_score(item_scores: Mapping[AnnotationKey, float], keys: Sequence[AnnotationKey]) -> float:
    return fmean(item_scores[key] for key in keys)


def _read_score_column(
    table: ExternalTable, column_name: str, row_keys: Sequence[AnnotationKey]
) -> dict[AnnotationKey, float]:
    """Return the column's values by the key of their row. Raise InputError if rows with one key differ."""
    scores = table.parse_numeric_column(column_name, range(len(table)))
    first_indexes: dict[AnnotationKey, int] = {}
    for row_index, score in scores.items():
        first_index = first_indexes.setdefault(row_keys[row_index], row_index)
        if scores[first_index] != score:
            description = f"values of {column_name} for one prediction"
            raise table.build_duplicate_error(first_index, row_index, description, _RUN_COLUMN_HINT)
    return {key: scores[row_index] for key, row_index in first_indexes.items()}
