"""The report spec of result extraction: a paper's matched, missed and spurious tuples."""

from collections.abc import Iterable, Sequence
from textwrap import shorten
from typing import override

from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS, ResultTuple
from simpletext_bench.metrics.result_extraction.matching import TupleOutcomes, match_tuples
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.data import References, Sources
from simpletext_bench.tasks.report_spec import ExampleLines, ItemText, ReportSpec, mark_unchanged
from simpletext_bench.tasks.result_extraction.rows import ResultsByPaper

_SEPARATOR = " | "
_MAX_DISPLAYED_TUPLES = 10  # per paper and outcome
_MAX_DISPLAYED_LENGTH = 300  # characters of a paper or a tuple
_MARKS = {"matched": "added", "missed": "", "spurious": "deleted"}


class ExtractionReportSpec(ReportSpec):
    """Displays each tuple as one `ItemText`. A paper without results has none."""

    resampling_unit = "paper"
    summary_score_keys = ("tuple_precision", "tuple_recall")
    trade_off_keys = ("tuple_precision", "tuple_recall")

    @override
    def get_prediction_texts(self, run: ResultsByPaper, sources: Sources, ids: Iterable[str]) -> list[ItemText]:
        return [
            ItemText(paper_id, sources.texts[paper_id], _format_tuple(result))
            for paper_id in ids
            for result in run.get(paper_id, ())
        ]

    @override
    def get_reference_texts(self, references: References, sources: Sources) -> list[ItemText]:
        results = {paper_id: item.results for paper_id, item in references.item_sets[0].pair_with_ids()}
        return self.get_prediction_texts(results, sources, results)

    @override
    def build_source_lines(self, source: str, references: Sequence[ItemText]) -> ExampleLines:
        return [("", mark_unchanged(source))]  # the start of the paper

    @override
    def build_prediction_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        outcomes = _match_texts(predictions, references)
        return [
            ("", [(mark, _SEPARATOR.join(result[: len(TUPLE_ELEMENTS)]))])
            for mark, results in [("correct", outcomes.matched), ("incorrect", outcomes.spurious)]
            for result in results
        ]

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        lines: ExampleLines = [("Paper", [("", _shorten(predictions[0].source))])]
        for outcome, results in _match_texts(predictions, references)._asdict().items():
            texts = [_shorten(_SEPARATOR.join(result[: len(TUPLE_ELEMENTS)])) for result in results]
            lines += [(outcome.title(), [(_MARKS[outcome], text)]) for text in texts[:_MAX_DISPLAYED_TUPLES]]
            if len(texts) > _MAX_DISPLAYED_TUPLES:
                lines.append((outcome.title(), [("", f"and {len(texts) - _MAX_DISPLAYED_TUPLES:,} more")]))
        return lines


def _match_texts(predictions: Sequence[ItemText], references: Sequence[ItemText]) -> TupleOutcomes:
    expected, actual = (
        [ResultTuple(*text.text.split(_SEPARATOR)) for text in texts] for texts in (references, predictions)
    )
    return match_tuples(expected, actual)


def _format_tuple(result: ResultTuple) -> str:
    """Join the elements of `result`. Their own bars are escaped, so that splitting the text restores the tuple."""
    elements = result[: len(TUPLE_ELEMENTS)]
    return _SEPARATOR.join(normalize_whitespace(text).replace("|", r"\|") or "-" for text in elements)


def _shorten(text: str) -> str:
    return shorten(text[: 2 * _MAX_DISPLAYED_LENGTH], _MAX_DISPLAYED_LENGTH)
