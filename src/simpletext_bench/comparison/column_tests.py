"""The intervals and paired tests of one column, whose rows are single runs or systems with several seeds."""

from collections.abc import Sequence
from functools import cache

from simpletext_bench.comparison.seed_statistics import SeedMean
from simpletext_bench.comparison.significance import compute_score_interval, correct_p_values, select_pairs
from simpletext_bench.comparison.sparse_columns import pair_runs, read_subset_values
from simpletext_bench.scoring.resampling import (
    DocumentStatistics,
    compute_paired_p_values,
    get_shuffle_count,
    pad_documents,
)
from simpletext_bench.scoring.statistics import ItemStatistics
from simpletext_bench.scoring.subset import ItemSubset

type Pair = tuple[int, int]  # row indices


class ColumnTests:
    """The score `score_key` of several rows on `subset`.

    Args:
        score_key: The score, which every run must have.
        rows: The statistics of each row's runs, the best row first.
        subset: The items.
        judged_documents: The documents that runs are paired on, besides any other that a run has.

    Attributes:
        tables: The statistics of each row's runs, by document.
    """

    def __init__(
        self,
        score_key: str,
        rows: Sequence[Sequence[Sequence[ItemStatistics]]],
        subset: ItemSubset,
        judged_documents: Sequence[str] = (),
    ) -> None:
        self._key, self._rows, self._subset = score_key, rows, subset
        self.tables = [[subset.get_document_statistics(score_key, view) for view in row] for row in rows]
        self._documents = sorted({*judged_documents}.union(*(table.documents for row in self.tables for table in row)))
        self._get_mean = cache(lambda index: SeedMean.from_tables(score_key, self._pad_tables(index)))

    def compute_interval(self, index: int, is_count: bool) -> tuple[float, float] | None:
        if len(tables := self.tables[index]) == 1:
            return compute_score_interval(self._key, tables[0], self._documents, is_count)
        documents = self._documents if is_count else sorted({name for table in tables for name in table.documents})
        return SeedMean.from_tables(self._key, [pad_documents(documents, table) for table in tables]).compute_interval()

    def test_pairs(self, max_row_count: int, has_best: bool = True) -> tuple[dict[Pair, float], dict[Pair, float]]:
        """Return the Holm-corrected p-values among the first `max_row_count` rows, by pair.

        Also return the difference of each pair that is tested on its common items, because the rows' items differ.
        If `has_best`, the pairs with the first row are corrected among themselves.
        """
        row_count = min(len(self._rows), max_row_count)
        if not (pairs := select_pairs(row_count)):
            return {}, {}
        shuffle_count = get_shuffle_count(len(pairs))
        if self._has_different_items():
            p_values, differences = self._test_common_items(pairs, shuffle_count)
        else:
            p_values, differences = self._test_all_items(pairs, row_count, shuffle_count), {}
        return correct_p_values(
            pairs, [p_values[pair] for pair in pairs], row_count - 1 if has_best else 0
        ), differences

    def _pad_tables(self, index: int) -> list[DocumentStatistics]:
        return [pad_documents(self._documents, table) for table in self.tables[index]]

    def _has_different_items(self) -> bool:
        if not self._subset.scorer.is_item_column(self._key):
            return False
        first, *others = (read_subset_values(self._subset, self._key, view) for row in self._rows for view in row)
        has_imputed_values = any(not item.observation_count for run in (first, *others) for item in run.values())
        return has_imputed_values or any(run.keys() != first.keys() for run in others)

    def _test_all_items(self, pairs: Sequence[Pair], row_count: int, shuffle_count: int) -> dict[Pair, float]:
        p_values = {
            (a, b): self._get_mean(a).compute_p_value(self._get_mean(b))
            for a, b in pairs
            if len(self._rows[a]) > 1 or len(self._rows[b]) > 1
        }
        if run_pairs := [pair for pair in pairs if pair not in p_values]:
            tables = [self._pad_tables(index)[0] for index in range(row_count)]
            run_p_values = compute_paired_p_values(self._key, tables, run_pairs, shuffle_count=shuffle_count)
            p_values.update(zip(run_pairs, run_p_values, strict=True))
        return p_values

    def _test_common_items(
        self, pairs: Sequence[Pair], shuffle_count: int
    ) -> tuple[dict[Pair, float], dict[Pair, float]]:
        """Test each of `pairs` on the items that all its runs have. Without any, p is 1 and there is no difference."""
        p_values, differences = dict.fromkeys(pairs, 1.0), {}
        for a, b in pairs:
            tables = pair_runs(self._subset, self._key, [*self._rows[a], *self._rows[b]])
            if len(tables) == 2:
                first_score, second_score = (table.compute_corpus_scores()[self._key] for table in tables)
                differences[a, b] = first_score - second_score
                (p_values[a, b],) = compute_paired_p_values(self._key, tables, [(0, 1)], shuffle_count=shuffle_count)
            elif tables:
                first = SeedMean.from_tables(self._key, tables[: len(self._rows[a])])
                second = SeedMean.from_tables(self._key, tables[len(self._rows[a]) :])
                differences[a, b] = float(first.scores.mean() - second.scores.mean())
                p_values[a, b] = first.compute_p_value(second)
        return p_values, differences
