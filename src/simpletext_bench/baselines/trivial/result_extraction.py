"""The trivial baselines for result extraction."""

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import create_constant_baseline, find_most_common, list_prefixes
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS, Results, ResultTuple
from simpletext_bench.tasks.result_extraction.rows import build_result_rows

_LIST_LENGTHS = (1, 2, 3, 5, 10)


def predict_no_results(sources: list[Row]) -> list[Row]:
    # A run has one such row for each result. Empty elements state that the paper has no results.
    return [{"paper_id": row["paper_id"], "task": "", "dataset": "", "metric": "", "score": ""} for row in sources]


def _build_constant_run(collection: Collection, results: Results) -> list[Row]:
    return [row for paper_id in collection.source_texts for row in build_result_rows(paper_id, results)]


def _propose_result_lists(train: Collection) -> list[Results]:
    """Return the tuple of each element's commonest value, and lists of the tuples that occur in the most papers."""
    papers: list[Results] = [item.results for item in train.references.item_sets[0].items]
    commonest_values = [
        find_most_common(([getattr(result, element) for result in results] for results in papers), 1)[0]
        for element in TUPLE_ELEMENTS
    ]
    commonest_tuples = find_most_common(papers, max(_LIST_LENGTHS))
    return [(ResultTuple(*commonest_values),), *map(tuple, list_prefixes(commonest_tuples, _LIST_LENGTHS))]


NO_RESULTS_BASELINE = create_trivial_baseline(
    "no-results", ["result-extraction"], "States that no paper has results", predict_no_results
)
CONSTANT_BASELINE = create_constant_baseline(
    ["result-extraction"], _build_constant_run, _propose_result_lists, create_default=lambda _target: ()
)
