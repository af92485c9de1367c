"""The ranking of each sentence's terms in a run, shared by the term spotting and explanation tasks.

A run may have close to a million rows, so ids and terms are encoded as integer codes and ranked with numpy.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import format_count, format_examples
from simpletext_bench.formats.records import Records
from simpletext_bench.tasks.data import Sources
from simpletext_bench.tasks.ids import check_run_ids, format_key
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption
from simpletext_bench.text.terms import normalize_term

TERM_RUN_RULES = (
    "`term_rank_snt` ranks the terms of a sentence, starting at 1. Row order breaks ties, and is the ranking if the "
    "run lacks that field.",
    "If a term is repeated in a sentence, only its best-ranked row counts.",
    "For a sentence without difficult terms, submit a row with an empty `term`, or no row. Both score the same, "
    "but only the row counts towards `coverage`.",
)
_EMPTY_TERM_CODE = 0


@dataclass(frozen=True)
class RankedTerms:
    """A run's distinct terms for each source sentence, best first."""

    records: Records
    distinct_row_count: int  # the run's rows, without exact duplicates
    sentence_indices: Mapping[str, int]  # by `snt_id`
    terms: list[str]  # the distinct normalised terms
    term_indices: Array  # for each row, the index of its term in `terms`
    ranked_rows: Array  # the indices of the rows that count, sorted by sentence and then by rank
    sentence_offsets: Array  # sentence i owns ranked_rows[sentence_offsets[i] : sentence_offsets[i + 1]]
    has_row: Array  # for each source sentence, whether the run has a row for it, with or without a term

    @property
    def nonempty_count(self) -> int:
        """The number of sentences that have a term."""
        return int(np.count_nonzero(np.diff(self.sentence_offsets)))

    def is_declared_empty(self, snt_id: str) -> bool:
        """Return whether the run has rows for `snt_id`, all with an empty term."""
        index = self.sentence_indices[snt_id]
        return bool(self.has_row[index] and self.sentence_offsets[index] == self.sentence_offsets[index + 1])

    def get_term_rows(self, snt_id: str) -> dict[str, int]:
        """Return the row index of each term of the sentence `snt_id`, in rank order."""
        index = self.sentence_indices[snt_id]
        rows = self.ranked_rows[self.sentence_offsets[index] : self.sentence_offsets[index + 1]]
        terms = [self.terms[term_index] for term_index in self.term_indices[rows].tolist()]
        return dict(zip(terms, rows.tolist(), strict=True))


class _EncodedColumn(NamedTuple):
    codes_by_value: dict[str, int]  # consecutive integers from 0
    row_codes: Array


def rank_terms(run: Records, sources: Sources) -> tuple[RankedTerms, list[str]]:
    """Return the ranked terms of `run`, and warnings about the rows that are ignored.

    Raises:
        InputError: No `snt_id` is in `sources`, or a spreadsheet changed one.
    """
    source_count = len(sources.texts)
    sentence_indices, sentence_codes = _encode_column(run["snt_id"], initial_values=sources.texts)
    is_in_sources = sentence_codes < source_count  # unknown ids get the codes after those of the sources
    has_row = np.bincount(sentence_codes[is_in_sources], minlength=source_count) > 0
    # Both checks look up every id again, so skip them when the codes show that they would find nothing.
    if not has_row.all():
        check_spreadsheet_id_corruption(run, "snt_id", ["term"], sources.texts)
    warnings = []
    if not is_in_sources.all():
        warnings += check_run_ids(run, run["snt_id"], sources.texts, example_key=next(iter(sources.texts)))

    codes_by_term, term_codes = _encode_terms(run["term"])
    pair_codes = sentence_codes * len(codes_by_term) + term_codes  # one code per (sentence, term) pair

    sorted_rows = _sort_by_sentence_and_rank(sentence_codes, run["term_rank_snt"])
    best_rows, repeat_rows = _partition_first_occurrences(sorted_rows, pair_codes)
    best_rows_with_repeats = best_rows[np.isin(pair_codes[best_rows], pair_codes[repeat_rows])]
    outranked_rows = _drop_exact_duplicates(run, repeat_rows, original_rows=best_rows_with_repeats)

    has_empty_term = is_in_sources & (term_codes == _EMPTY_TERM_CODE)
    has_term = is_in_sources & ~has_empty_term
    ranked_rows = best_rows[has_term[best_rows]]
    if not len(ranked_rows):
        warnings.append(f"{run.file_name}: `term` is empty in every row.")
    empty_rows = best_rows[has_empty_term[best_rows]]
    contradicted_rows = empty_rows[np.isin(sentence_codes[empty_rows], sentence_codes[ranked_rows])]
    warnings += _get_ignored_row_warnings(run, contradicted_rows, "with an empty `term` for a sentence that has terms")
    warnings += _get_ignored_row_warnings(
        run, outranked_rows[has_term[outranked_rows]], "whose term is repeated in the sentence at a better rank"
    )

    ranked_terms = RankedTerms(
        run,
        distinct_row_count=len(best_rows) + len(outranked_rows),
        sentence_indices=sentence_indices,
        terms=list(codes_by_term),
        term_indices=term_codes,
        ranked_rows=ranked_rows,
        sentence_offsets=np.searchsorted(sentence_codes[ranked_rows], np.arange(source_count + 1)),
        has_row=has_row,
    )
    return ranked_terms, warnings


def _encode_column(values: Iterable[str], initial_values: Iterable[str] = ()) -> _EncodedColumn:
    """Encode `values` as integers: `initial_values` get the lowest codes, and the rest follow by first occurrence."""
    next_code = count()
    codes_by_value = defaultdict(next_code.__next__, zip(initial_values, next_code, strict=False))
    row_codes = _look_up_codes(values, codes_by_value)
    codes_by_value.default_factory = None
    return _EncodedColumn(codes_by_value, row_codes)


def _look_up_codes(values: Iterable[Any], codes_by_value: Mapping[Any, int]) -> Array:
    return np.fromiter(map(codes_by_value.__getitem__, values), dtype=np.int64)


def _encode_terms(raw_terms: Sequence[str]) -> _EncodedColumn:
    """Encode `raw_terms` by their normalised form, normalising each distinct spelling only once."""
    spellings = _encode_column(raw_terms)
    terms = _encode_column(map(normalize_term, spellings.codes_by_value), initial_values=[""])
    return _EncodedColumn(terms.codes_by_value, terms.row_codes[spellings.row_codes])


def _sort_by_sentence_and_rank(sentence_codes: Array, ranks: Sequence[int | None]) -> Array:
    """Return the sorted row indices. Rows without a rank come last in their sentence, and ties keep their order."""
    distinct_ranks = [*sorted({rank for rank in set(ranks) if rank is not None}), None]
    rank_codes = _look_up_codes(ranks, {rank: code for code, rank in enumerate(distinct_ranks)})
    return np.argsort(sentence_codes * len(distinct_ranks) + rank_codes, kind="stable")


def _partition_first_occurrences(rows: Array, pair_codes: Array) -> tuple[Array, Array]:
    """Split `rows` into the first row of each (sentence, term) pair and the other rows, preserving their order."""
    _, first_indices = np.unique(pair_codes[rows], return_index=True)
    is_first = np.zeros(len(rows), dtype=bool)
    is_first[first_indices] = True
    return rows[is_first], rows[~is_first]


def _drop_exact_duplicates(run: Records, rows: Array, original_rows: Array) -> Array:
    """Return the `rows` that differ in some field from all `original_rows` and from each other."""
    original_values = set(_iterate_row_values(run, original_rows.tolist()))
    rows_by_values = dict(zip(_iterate_row_values(run, rows.tolist()), rows.tolist(), strict=True))
    return np.array([row for values, row in rows_by_values.items() if values not in original_values], dtype=np.int64)


def _iterate_row_values(run: Records, rows: list[int]) -> Iterator[tuple[Any, ...]]:
    columns = [map(column.__getitem__, rows) for column in run.columns.values()]
    return zip(*columns, strict=True)


def _get_ignored_row_warnings(run: Records, rows: Array, description: str) -> list[str]:
    def format_row(row_index: int) -> str:
        return f"{format_key((run['snt_id'][row_index], run['term'][row_index]))} in {run.format_location(row_index)}"

    if not len(rows):
        return []
    examples = format_examples(rows.tolist(), formatter=format_row)
    return [f"Ignored {format_count(len(rows), 'row')} {description}: {examples}."]
