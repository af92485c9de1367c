"""The metric `result_tuples`."""

from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.assignment import solve_assignment
from simpletext_bench.metrics.base import BundleLibraries, Metric, ReportTable, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch
from simpletext_bench.metrics.result_extraction import sota2024
from simpletext_bench.metrics.result_extraction.items import (
    OPTIONAL_ELEMENTS,
    TUPLE_ELEMENTS,
    PaperItem,
    Results,
    ResultTuple,
    is_missing_value,
)
from simpletext_bench.metrics.result_extraction.matching import (
    TupleOutcomes,
    compare_exactly,
    compare_partially,
    find_maximum_matching,
    match_tuples,
)
from simpletext_bench.metrics.result_extraction.pooling import compute_element_measures, compute_measures
from simpletext_bench.metrics.statistics import SufficientStatistics

_ELEMENTS = ResultTuple._fields
_MODES = ("exact", "partial")
_MEASURE_TITLES = {"f1": "F1", "precision": "precision", "recall": "recall"}
_COUNTS_SHAPE = (len(_MODES), len(_ELEMENTS), 3)
_MAX_TABLE_ROWS = 200
_MAX_CELL_LENGTH = 100


def _iter_element_columns() -> Iterator[tuple[str, str, str]]:
    """Yield the mode, element and measure of each provisional column. A boolean has no partial match."""
    for element in ("overall", *_ELEMENTS):
        for mode in _MODES[:1] if element == "proposed" else _MODES:
            for measure in _MEASURE_TITLES:
                yield mode, element, measure


def _create_element_spec(mode: str, element: str, measure: str) -> ScoreSpec:
    subject = "task, dataset, metric and score together" if element == "overall" else f"the element {element}"
    is_main = element == "overall" and measure == "f1"
    return ScoreSpec(
        f"{mode}_{element}_{measure}",
        f"{mode.title()} {element} {_MEASURE_TITLES[measure]}*",
        f"Provisional: {_MEASURE_TITLES[measure]} of {subject}, with {mode} matching",
        rankable=is_main,
        decimals=4,
        on_leaderboard=is_main,
        higher_is_better=True,
    )


class ResultMeasures(Metric[PaperItem, Results | None]):
    """Precision, recall and F1 of the results extracted from papers, pooled over all judged papers.

    A result is a tuple of task, dataset, metric and score. `tuple_f1` counts the tuples that match in all four, by a
    maximum one-to-one matching within each paper. A repeated tuple matches once for each time that the references have
    it. `model` and `proposed` are not part of the tuple.

    - Names match after case folding, collapsing white space, and replacing typographic hyphens and quotes and
      full-width characters with ASCII. An empty element or `-` matches only another such.
    - Scores match if they are equal as numbers, to 15 significant digits. If only one has a `%`, it is tried both ways:
      `20.4%` matches `0.204` and `20.4`, which do not match each other. A comma is a decimal comma or a thousands
      separator, and `1,234` is tried as both. Any other score, such as `395M`, is compared as text without spaces.

    The columns marked * follow the description of SimpleText 2027's SOTA-IR. They are provisional until its organisers
    publish a scorer. Each paper's tuples are paired one to one for the most exact element matches, then the most
    partial ones. Names match partially at a rapidfuzz `ratio` of 80, and scores if their first numbers match. A missing
    element is not counted. Overall precision and recall are the means over the four elements, and overall F1 is their
    harmonic mean. The columns of `model` and `proposed` exist only if the references have those elements.

    The `published` view has the columns of SimpleText 2024 Task 4, as percentages under that scorer's keys, apart from
    its ROUGE of the raw files. It pairs tuples by difflib's similarity of their JSON text and compares scores as text,
    so `91.50` does not match `91.5`, and a run with every score on the wrong tuple gets an overall F1 of 75. Unlike
    that scorer, it reads indented JSON, takes `[]` and an empty file for `unanswerable`, and breaks ties independently
    of the order of the rows. If a paper has over 50 predictions, and more than it has references, each reference is
    paired among only that many of the most similar.
    """

    name = "result_tuples"
    summary = "Whether the results extracted from a paper are the reference results, as tuples and element by element"
    item_type = PaperItem
    score_specs = (
        ScoreSpec("tuple_f1", "Tuple F1", "F1 of the tuples whose four elements all match", rankable=True, decimals=4),
        ScoreSpec(
            "tuple_precision",
            "Tuple precision",
            "Proportion of the predicted tuples that match",
            decimals=4,
            higher_is_better=True,
        ),
        ScoreSpec(
            "tuple_recall",
            "Tuple recall",
            "Proportion of the reference tuples that are found",
            decimals=4,
            higher_is_better=True,
        ),
        ScoreSpec(
            "answerable_accuracy",
            "Answerable accuracy",
            "Proportion of the papers for which the run correctly states whether they have results",
            decimals=4,
            higher_is_better=True,
        ),
        *(_create_element_spec(*column) for column in _iter_element_columns()),
    )
    usage_notes = (
        "A tuple counts only if its task, dataset, metric and score all match. Every other predicted tuple, "
        "including a repeated one, lowers precision.",
        "Scores are compared as numbers: `91.50` matches `91.5`, and `20.4%` matches both `0.204` and `20.4`.",
        "The columns marked * are provisional, until the organisers of SimpleText 2027 publish a scorer.",
    )

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        results = [result for item in self.items.values for result in item.results]
        missing_elements = [name for name in OPTIONAL_ELEMENTS if results and not _mark_present(results, name).any()]
        excluded_keys = {"_".join(column) for column in _iter_element_columns() if column[1] in missing_elements}
        return [spec for spec in self.score_specs if spec.key not in excluded_keys]

    @override
    def get_signature(self) -> dict[str, str]:
        return {"scores": "numeric", "elements": "provisional"}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        return {"rapidfuzz": ["*"]}

    @override
    def compute_statistics(self, batch: PredictionBatch[PaperItem, Results | None]) -> list[SufficientStatistics]:
        rows, published_rows = [], []
        for item, predictions in batch.pair_with_items():
            agreement = [predictions is not None and bool(predictions) == bool(item.results), 1]
            rows.append(np.concatenate([agreement, *_count_matches(item.results, predictions or ())], axis=None))
            published_counts = sota2024.count_element_matches(item.results, predictions or ())
            published_rows.append(np.concatenate([agreement, published_counts], axis=None))
        return [
            SufficientStatistics(np.array(rows, dtype=np.float64), _compute_scores),
            SufficientStatistics(np.array(published_rows, dtype=np.float64), _compute_published_scores),
        ]

    @override
    def get_published_statistics(self, statistics: Sequence[SufficientStatistics]) -> Sequence[SufficientStatistics]:
        return statistics[1:]

    @override
    def build_report_tables(self, batch: PredictionBatch[PaperItem, Results | None]) -> list[ReportTable]:
        outcomes = [match_tuples(item.results, predictions or ()) for item, predictions in batch.pair_with_items()]
        tables = []
        for name in TupleOutcomes._fields:
            results = [
                (item_index, result)
                for item_index, outcome in zip(batch.item_indices.tolist(), outcomes, strict=True)
                for result in getattr(outcome, name)
            ]
            rows = [
                (item_index, [shorten(text, _MAX_CELL_LENGTH) for text in result[: len(TUPLE_ELEMENTS)]])
                for item_index, result in results[:_MAX_TABLE_ROWS]
            ]
            amount = f"{len(rows)} of {len(results):,}" if len(rows) < len(results) else len(rows)
            if rows:
                tables.append(ReportTable(f"{name.title()} tuples ({amount})", [*map(str.title, TUPLE_ELEMENTS)], rows))
        return tables


def _mark_present(results: Sequence[ResultTuple], element: str) -> Array:
    return np.array([not is_missing_value(getattr(result, element)) for result in results], dtype=bool)


def _count_matches(references: Results, predictions: Results) -> tuple[list[int], Array]:
    """Return one paper's tuple counts and its element counts, each as (matched, predicted, reference)."""
    has_expected, has_actual = (
        np.array([_mark_present(results, element) for element in _ELEMENTS]) for results in (references, predictions)
    )
    tuple_counts, counts = [0, len(predictions), len(references)], np.zeros(_COUNTS_SHAPE)
    counts[..., 1], counts[..., 2] = has_actual.sum(axis=1), has_expected.sum(axis=1)
    if not references or not predictions:
        return tuple_counts, counts
    is_equal = np.array([compare_exactly(element, references, predictions) for element in _ELEMENTS])
    tuple_counts[0] = len(find_maximum_matching(is_equal[: len(TUPLE_ELEMENTS)].all(axis=0))[0])
    is_match = np.array([is_equal, is_equal])  # [mode, element, reference, prediction]
    for index, element in enumerate(_ELEMENTS[:-1]):
        is_match[1, index] |= compare_partially(element, references, predictions)
    is_match &= has_expected[:, :, None] & has_actual[:, None, :]
    # Maximise in order of precedence: exact matches, partial matches, and then those of the optional elements.
    scale = 2 * len(TUPLE_ELEMENTS) * min(len(references), len(predictions))
    exact_counts, partial_counts = is_match[:, : len(TUPLE_ELEMENTS)].sum(axis=1, dtype=np.int64)
    optional_counts = is_match[:, len(TUPLE_ELEMENTS) :].sum(axis=(0, 1))
    rows, columns = solve_assignment((exact_counts * scale + partial_counts) * scale + optional_counts)
    counts[..., 0] = is_match[:, :, rows, columns].sum(axis=-1)
    return tuple_counts, counts


def _compute_scores(sums: Array) -> dict[str, Array]:
    scores = {f"tuple_{name}": values for name, values in compute_measures(sums[..., 2:5]).items()}
    scores["answerable_accuracy"] = divide_or_zero(sums[..., 0], sums[..., 1])
    measures = compute_element_measures(sums[..., 5:].reshape(*sums.shape[:-1], *_COUNTS_SHAPE))
    for mode, element, measure in _iter_element_columns():
        element_index = (*_ELEMENTS, "overall").index(element)
        scores[f"{mode}_{element}_{measure}"] = measures[measure][..., _MODES.index(mode), element_index]
    return scores


def _compute_published_scores(sums: Array) -> dict[str, Array]:
    return sota2024.compute_published_scores(divide_or_zero(sums[..., 0], sums[..., 1]), sums[..., 2:])
