"""The sheets on which judges label the items of a classification task."""

from collections.abc import Iterable, Sequence
from typing import override

from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.annotation_spec import ID_SCHEMA, AnnotationSpec, Aspect, CollectionView
from simpletext_bench.tasks.row_task import ValuesById


class ClassAnnotationSpec(AnnotationSpec):
    """Judges select the label of each item that a run predicts. They do not see the predictions."""

    instructions = "Each row has one item. Select the one label that describes it best."
    creates_references = True

    def __init__(self, id_field: str, context_field: str | None, text_field: str, label_field: str) -> None:
        self._id_field, self._context_field, self._label_field = id_field, context_field, label_field
        self.subject_fields, self.source_field = {id_field: ID_SCHEMA}, text_field
        self.sheet_columns = [name for name in (id_field, context_field, text_field) if name]
        self.aspects = (Aspect(label_field, "Which label applies?", "choice"),)

    @override
    def list_default_aspects(self, collection: CollectionView) -> Sequence[Aspect]:
        if not (labels := collection.indexed_sources.labels):
            raise InputError("Judges select from the collection's labels, but it has none. Import it with `labels=`.")
        return [Aspect(self._label_field, self.aspects[0].question, "choice", choices=labels)]

    @override
    def build_run_rows(self, run: ValuesById, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        return [{self._id_field: item_id} for item_id in ids if item_id in run]

    @override
    def get_context_columns(self, row: Row, collection: CollectionView) -> Row:
        columns = super().get_context_columns(row, collection)
        if self._context_field:
            columns[self._context_field] = collection.indexed_sources.get_original(row[self._id_field])
        return columns
