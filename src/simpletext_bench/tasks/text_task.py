"""The base class of tasks that predict one text per id, which metrics score against one or several references."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import override

from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import Schema
from simpletext_bench.metrics.items import SimplificationItem, build_leave_one_out_folds
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import RecordsByTable
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Predictions, Sources
from simpletext_bench.tasks.derived_schema import make_nullable
from simpletext_bench.tasks.ids import check_reference_ids
from simpletext_bench.tasks.report_spec import ItemText
from simpletext_bench.tasks.row_task import RowReferences, RowReportSpec, RowTask, ValuesById
from simpletext_bench.tasks.simplification.base import build_item_set
from simpletext_bench.tasks.simplification.predictions import get_imputation_warnings, is_blank
from simpletext_bench.tasks.text_limits import LONG_TEXT_CHARACTERS_PER_ROW, TextLimit

_PREDICTION_SCHEMA = {"type": "string", "maxLength": 1_000_000, "description": "The predicted text"}
_REFERENCE_SCHEMA = {
    "type": "string",
    "description": "A reference; one row per reference",
    "x-if-list": "Put each reference in its own row, with its sentences joined",
}


@dataclass(frozen=True)
class TextReferences(RowReferences):
    """References whose `values` are the tuples of each id's texts."""

    id_field: str
    text_field: str

    @override
    def to_run_rows(self) -> list[Row]:
        return [{self.id_field: item_id, self.text_field: texts[0]} for item_id, texts in self.values.items()]


class TextReportSpec(RowReportSpec):
    @override
    def get_reference_texts(self, references: RowReferences, sources: Sources) -> list[ItemText]:
        return [
            ItemText(item_id, sources.texts[item_id], text)
            for item_id, texts in references.values.items()
            for text in texts
        ]


class TextTask(RowTask):
    """Base class of tasks whose prediction is a text, such as a summary or a headline.

    A subclass declares its fields as for `RowTask`. The references have one row per reference, so an id may repeat.
    Every metric of texts applies, such as `sari`, `bleu` and `rouge_l`. A prediction that is missing or has no letter
    or digit is scored as a copy of its source, so that omitting an item gains nothing over the baseline `copy`.

    Example:
        >>> from simpletext_bench.tasks.metadata import TaskMetadata
        >>> class HeadlineTask(TextTask):
        ...     name = "headlines"
        ...     metadata = TaskMetadata(title="Headlines", summary="Write a headline for an abstract.")
        ...     source_field = "abstract"
        ...     prediction_field = "headline"
        ...     default_metrics = ("bleu", "sari")
        >>> HeadlineTask().primary_key
        'bleu'
    """

    declared_item_sets = (ItemSet(SimplificationItem, (), ()),)
    report_spec = TextReportSpec()
    prediction_target = None

    _missing_prediction_rule = (
        "A prediction that is missing or has no letter or digit is scored as a copy of its source."
    )

    @property
    @override
    def text_limit(self) -> TextLimit:
        return TextLimit(self.prediction_field, self.source_field, LONG_TEXT_CHARACTERS_PER_ROW)

    @override
    def extract_predictions(self, records: Records, sources: Sources) -> list[str | None]:
        texts = records[self.prediction_field]
        return [None if is_blank(text or "") else normalize_whitespace(text) for text in texts]

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> TextReferences:
        records = tables["reference"]
        ids = self.extract_ids(records, sources)
        self._check_id_corruption(records, sources)
        check_reference_ids(records, ids, sources.texts)
        texts_by_id: defaultdict[str, list[str]] = defaultdict(list)
        for item_id, text in zip(ids, records[self.prediction_field], strict=True):
            texts_by_id[item_id].append(text or "")
        item_set = build_item_set(sources.texts, texts_by_id)
        values = {item_id: item.references for item_id, item in item_set.pair_with_ids()}
        return TextReferences([item_set], values, records, self.id_fields[0], self.prediction_field)

    @override
    def align_run(self, run: Records, sources: Sources) -> AlignedRun[ValuesById]:
        aligned_run = super().align_run(run, sources)
        if not aligned_run.run:
            raise InputError(f"{run.file_name}: `{self.prediction_field}` is blank in every row. Expected the texts.")
        imputed_ids = [item_id for item_id in sources.texts if item_id not in aligned_run.run]
        warnings = get_imputation_warnings(imputed_ids, "missing or blank item")
        return replace(aligned_run, warnings=aligned_run.warnings + warnings)

    @override
    def get_predictions(self, run: ValuesById, item_set: ItemSet) -> Predictions:
        submitted = list(map(run.get, item_set.ids))
        return Predictions(
            [text or item.source for text, item in zip(submitted, item_set.items, strict=True)], submitted
        )

    @override
    def build_reference_folds(self, item: SimplificationItem) -> list[tuple[SimplificationItem, str]]:
        return build_leave_one_out_folds(item)

    @override
    def _build_table_fields(self) -> dict[str, dict[str, Schema]]:
        table_fields = super()._build_table_fields()
        table_fields["run"][self.prediction_field] = make_nullable(_PREDICTION_SCHEMA)
        table_fields["reference"][self.prediction_field] = make_nullable(_REFERENCE_SCHEMA)
        return table_fields
