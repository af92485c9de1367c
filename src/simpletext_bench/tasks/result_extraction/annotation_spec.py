"""The annotation spec of result extraction: judges check predicted tuples against the paper."""

import re
from collections.abc import Iterable, Mapping
from typing import override

from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.result_extraction.items import NAME_ELEMENTS, TUPLE_ELEMENTS
from simpletext_bench.metrics.result_extraction.matching import normalize_name, parse_score
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.annotation_spec import (
    ID_SCHEMA,
    TEXT_SCHEMA,
    AnnotationKey,
    AnnotationSpec,
    Aspect,
    CollectionView,
)
from simpletext_bench.tasks.result_extraction.rows import ResultsByPaper

_CONTEXT_LENGTH = 400  # characters on each side of the score


class ExtractionAnnotationSpec(AnnotationSpec):
    """Judgements do not become references: recall requires all of a paper's results, and a pool has only some."""

    sheet_columns = ("paper_id", "excerpt", *TUPLE_ELEMENTS)
    instructions = (
        "Each row has a result that a system extracted from a paper. The excerpt surrounds the first occurrence of "
        "the score, or else is the start of the paper. If it does not decide the question, consult the whole paper."
    )
    aspects = (
        Aspect("correct", "Does the paper report this score for this task, data set and metric?", "yes-no"),
        Aspect(
            "errors",
            "If it does not: which elements are wrong?",
            "labels",
            labels={element: f"Wrong {element}" for element in TUPLE_ELEMENTS},
            lower_is_better=True,
        ),
    )
    default_sample_size = 50

    def __init__(self) -> None:
        self.subject_fields = {"paper_id": ID_SCHEMA} | dict.fromkeys(NAME_ELEMENTS, TEXT_SCHEMA)
        self.subject_fields |= {"score": TEXT_SCHEMA | {"x-percentage": True}}

    @override
    def build_run_rows(self, run: ResultsByPaper, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        return [
            {"paper_id": paper_id}
            | {name: normalize_whitespace(getattr(result, name)) or "-" for name in TUPLE_ELEMENTS}
            for paper_id in ids
            for result in run.get(paper_id, ())
        ]

    @override
    def get_key(self, row: Row) -> AnnotationKey:
        return (
            row["paper_id"],
            *(normalize_name(row[name]) for name in NAME_ELEMENTS),
            str(parse_score(row["score"])[0]),
        )

    @override
    def requires_prediction(self, mean_ratings: Mapping[str, float]) -> bool:
        """A paper may report no result, so only a correct tuple shows that it has one."""
        return mean_ratings.get("correct", 0) > 0.5

    @override
    def get_context_columns(self, row: Row, collection: CollectionView) -> Row:
        text = collection.source_texts.get(row["paper_id"], "")
        match = re.search(rf"(?<![\d.]){re.escape(row['score'].rstrip('% '))}(?!\d)", text)
        start = max(0, match.start() - _CONTEXT_LENGTH) if match else 0
        return {"excerpt": text[start : start + 2 * _CONTEXT_LENGTH]}
