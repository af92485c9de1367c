"""The order of each query's rows: by `rel_score`, else by `rank`, else by `comb_score`, else as in the file."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.formats.csv import FORMULA_PREFIX
from simpletext_bench.formats.records import Records, normalize_field_name
from simpletext_bench.formats.values import create_value_parser

type RowOrder = dict[str, np.ndarray]  # row indices by query id

_INDEX_COLUMN_NAMES = ("", "index", "level_0", "unnamed:_0", "__index_level_0__")  # as pandas and R write them


def group_rows_by_query(query_ids: Sequence[str]) -> RowOrder:
    """Return the indices of each query's rows, in file order."""
    ranges_by_query: defaultdict[str, list[np.ndarray]] = defaultdict(list)
    start = 0
    for query_id, consecutive_ids in groupby(query_ids):
        end = start + len(list(consecutive_ids))
        ranges_by_query[query_id].append(np.arange(start, end))
        start = end
    return {query_id: np.concatenate(ranges) for query_id, ranges in ranges_by_query.items()}


def rank_rows(run: Records, doc_ids: np.ndarray, file_order: RowOrder) -> tuple[RowOrder, RowOrder, list[str]]:
    """Return the rows of `file_order` sorted by relevance, the same rows sorted by `comb_score`, and warnings.

    Raises:
        InputError: Only some rows have a score or rank, or an unknown column may hold the intended scores.
    """
    scores = _get_scores(run, "rel_score", file_order)
    combined_scores = _get_scores(run, "comb_score", file_order)
    combined_order = None if combined_scores is None else _sort_by_score(doc_ids, combined_scores, file_order)
    warnings = []
    if scores is not None:
        order = _sort_by_score(doc_ids, scores, file_order)
        warnings = _get_overridden_rank_warnings(run, scores, order)
    elif (ranks := _get_scores(run, "rank", file_order)) is not None:
        order = {query_id: rows[np.argsort(ranks[rows], kind="stable")] for query_id, rows in file_order.items()}
    else:
        order = combined_order or file_order
        for column_name, column in run.ignored_columns.items():
            _check_ignored_column(run, column_name, column, order)
    return order, combined_order or order, warnings


def _get_scores(run: Records, field: str, file_order: RowOrder) -> np.ndarray | None:
    """Return `field` as float32, the precision at which trec_eval compares scores, or None if no row has it."""
    column = run[field]
    if column[0] is None and column.count(None) == len(column):
        return None
    with np.errstate(over="ignore"):
        scores = np.fromiter(column, np.float64, len(column)).astype(np.float32)
    if missing_rows := [row for rows in file_order.values() for row in rows[np.isnan(scores[rows])]]:
        locations = format_examples(missing_rows, formatter=run.format_location)
        raise InputError(
            f"{run.file_name}, {locations}: `{field}` must be a number in every row or in none, got no value."
        )
    return scores


def _sort_by_score(doc_ids: np.ndarray, scores: np.ndarray, file_order: RowOrder) -> RowOrder:
    """Sort by descending score, and equal scores by descending document id, as trec_eval does."""
    order = {}
    for query_id, unsorted_rows in file_order.items():
        order[query_id] = rows = unsorted_rows[np.argsort(-scores[unsorted_rows], kind="stable")]
        equals_next = scores[rows[:-1]] == scores[rows[1:]]
        is_tied = np.concatenate([equals_next, [False]]) | np.concatenate([[False], equals_next])
        tied_rows = rows[is_tied]  # comparing the ids of all rows would be slow
        # The row index is negated so that duplicate documents stay in file order in a descending sort.
        sort_keys = zip(scores[tied_rows].tolist(), doc_ids[tied_rows], (-tied_rows).tolist(), strict=True)
        rows[is_tied] = [-negated_row for _, _, negated_row in sorted(sort_keys, reverse=True)]
    return order


def _get_overridden_rank_warnings(run: Records, scores: np.ndarray, order: RowOrder) -> list[str]:
    """Return a warning if tie-breaking by document id contradicts the run's own `rank` field."""
    ranks, query_ids = run["rank"], []
    for query_id, rows in order.items():
        tie_indices = np.flatnonzero(scores[rows[:-1]] == scores[rows[1:]])
        tied_pairs = zip(rows[tie_indices].tolist(), rows[tie_indices + 1].tolist(), strict=True)
        if any(
            None not in (ranks[row], ranks[next_row]) and ranks[row] > ranks[next_row] for row, next_row in tied_pairs
        ):
            query_ids.append(query_id)
    if not query_ids:
        return []
    return [
        f"Equal scores override the ranks in {format_count(len(query_ids), 'query ranking')}: "
        f"{format_examples(query_ids, formatter=format_value)}. As in trec_eval, tied documents are ordered by "
        "`doc_id`, descending. Use distinct scores to keep your order."
    ]


def _check_ignored_column(run: Records, column_name: str, column: list[Any], order: RowOrder) -> None:
    """Raise `InputError` if the unknown `column` may hold scores that contradict `order`. Row indices are allowed."""
    if formula := next((cell for cell in column if isinstance(cell, str) and cell.startswith(FORMULA_PREFIX)), None):
        raise InputError(
            f"{run.file_name}: the column {format_value(column_name)} has a formula in cell {formula[1:]}, and the run "
            "has neither `rel_score` nor `rank`, so it may hold the scores. Paste it as values, or remove it."
        )
    cells = list(map(create_value_parser({"type": "number"}), column))
    values = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], dtype=np.float64)
    is_mostly_numeric = 2 * np.count_nonzero(~np.isnan(values)) > len(cells) - cells.count(None)
    if not is_mostly_numeric or normalize_field_name(column_name) in _INDEX_COLUMN_NAMES or _is_counter(values):
        return
    values_by_query = [values[rows][~np.isnan(values[rows])] for rows in order.values()]
    is_descending = not any((np.diff(query_values) > 0).any() for query_values in values_by_query)
    if not is_descending and not all(map(_is_counter, values_by_query)):
        raise InputError(
            f"{run.file_name}: the numeric column {format_value(column_name)} would order the documents differently, "
            "and the run has neither `rel_score` nor `rank`. Rename it to `rel_score` (higher is better) or `rank` "
            "(lower is better), or remove it."
        )


def _is_counter(values: np.ndarray) -> bool:
    """Return whether `values` are consecutive integers from 0 or 1."""
    return any(np.array_equal(values, np.arange(start, start + len(values))) for start in (0, 1))
