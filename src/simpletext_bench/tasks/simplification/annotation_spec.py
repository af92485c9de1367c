"""The annotation spec of the simplification tasks: judges rate a sample of each run's texts and label their errors."""

from collections.abc import Iterable
from typing import override

from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.items import ERROR_LABELS_BY_CODE
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.annotation_spec import (
    ID_SCHEMA,
    TEXT_SCHEMA,
    AnnotationKey,
    AnnotationSpec,
    Aspect,
    CollectionView,
)
from simpletext_bench.tasks.data import ItemKey, compute_fingerprint
from simpletext_bench.tasks.simplification.predictions import SimplificationRun, is_blank

# The error taxonomy of SimpleText 2025 Task 2.2.
_ERROR_NAMES_BY_CODE = {code: label.removeprefix(f"{code}. ") for code, label in ERROR_LABELS_BY_CODE.items()}
_GRADES = range(1, 6)


class SimplificationAnnotationSpec(AnnotationSpec):
    """Identifies a prediction by `output_id`, a hash that stays valid if a spreadsheet or a judge edits the text."""

    instructions = (
        "Each row has a source text, and an output that is meant to say the same to a lay reader. "
        "Read both, and judge each aspect independently."
    )
    aspects = (
        Aspect("meaning", "Does the output keep the main meaning? 1 not at all, 5 fully.", "grade", _GRADES),
        Aspect("fluency", "Is the output correct and natural language? 1 not at all, 5 fully.", "grade", _GRADES),
        Aspect(
            "simplicity",
            "Is the output easier to understand than the source? 1 much harder, 3 the same, 5 much easier.",
            "grade",
            _GRADES,
        ),
        Aspect(
            "errors", "Which errors does the output have?", "labels", labels=_ERROR_NAMES_BY_CODE, lower_is_better=True
        ),
    )
    default_sample_size = 50

    def __init__(self, id_field: str) -> None:
        self._id_field = id_field
        self.subject_fields = {id_field: ID_SCHEMA, "output": TEXT_SCHEMA | {"x-sentences": True}}
        self.optional_subject_fields = {"output_id": ID_SCHEMA}
        self.sheet_columns = (id_field, "output_id", "source", "output")

    @override
    def build_run_rows(self, run: SimplificationRun, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        """Return the predictions as they are scored. Missing and blank predictions are not judged."""
        predictions = ((item_id, run.text_predictions[item_id]) for item_id in ids)
        return [
            self.build_text_row(item_id, prediction.imputed)
            for item_id, prediction in predictions
            if not is_blank(prediction.submitted or "")
        ]

    @override
    def build_text_row(self, item_id: str, text: str) -> Row:
        return {self._id_field: item_id, "output_id": _compute_output_id(text), "output": normalize_whitespace(text)}

    @override
    def get_key(self, row: Row) -> AnnotationKey:
        return row[self._id_field], row.get("output_id", "").lower() or _compute_output_id(row["output"])

    @override
    def find_scored_prediction(self, row: Row) -> tuple[ItemKey, str] | None:
        item_id, output_id = self.get_key(row)
        is_text_intact = output_id == _compute_output_id(row["output"])
        return ((item_id, ""), normalize_whitespace(row["output"])) if is_text_intact else None


def _compute_output_id(text: str) -> str:
    # The leading letter prevents a spreadsheet from parsing the hash as a number.
    return "o" + compute_fingerprint(normalize_whitespace(text))[:10]
