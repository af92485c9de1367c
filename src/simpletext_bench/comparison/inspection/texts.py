"""Each item's source, references and predictions as labelled lines, and each run's flags."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.metrics.items import SimplificationItem
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemKey, ReferenceSet
from simpletext_bench.tasks.report_spec import ExampleLines, Flag, ItemText, ReportSpec

type TextsById = dict[str, list[ItemText]]

_MISSING_FLAG = ("missing", "The run has no prediction for the item, or for a part of it")
_IMPUTED_LABEL = "As scored: what the run omits or leaves blank is taken from the source"


class InspectedTexts:
    """The texts of the judged items of `collection`, and those that each of `verdicts` predicts.

    Attributes:
        item_ids: The items with a reference in any set, in the order of the sources.
        reference_sets: The collection's reference sets, or one without a name.
        is_rewriting: Whether a prediction rewrites its source.
        references: The texts of each of `reference_sets`.
        predictions: The texts of each run, also for the items without references, on which some flags depend.
    """

    def __init__(self, collection: Collection, verdicts: Sequence[Verdict]) -> None:
        self._collection, self._verdicts, self._spec = collection, verdicts, collection.task.report_spec
        references, judged_ids = collection.references, set(collection.judged_ids)
        self.item_ids = [item_id for item_id in collection.source_texts if item_id in judged_ids]
        self.reference_sets: list[ReferenceSet] = references.list_reference_sets() or [ReferenceSet("", "", references)]
        self.is_rewriting = issubclass(references.item_sets[0].item_type, SimplificationItem)
        self.references = [_group_by_id(self._list_references(references)) for _, _, references in self.reference_sets]
        self.predictions = [_group_by_id(self._list_predictions(verdict)) for verdict in verdicts]

    def build_item_columns(self, item_id: str) -> dict[str, Any]:
        """Return the lines of the item's `source`, of its `references` by set and of its `predictions` by run."""
        references = self.references[0].get(item_id, [])
        source = references[0].source if references else self._collection.source_texts[item_id]
        return {
            "source": self._spec.build_source_lines(source, references),
            "references": [self._spec.build_reference_lines(texts.get(item_id, [])) for texts in self.references],
            "predictions": [
                imputed_lines.get(item_id) or self._spec.build_prediction_lines(texts.get(item_id, []), references)
                for texts, imputed_lines in zip(self.predictions, self._imputed_lines, strict=True)
            ],
        }

    def compute_flags(self, run_index: int) -> list[Flag]:
        """Return the task's flags on a run, and one for the items that it omits."""
        predictions = self._pair_predictions(self._verdicts[run_index])
        missing_ids = [item_id for item_id, _, _, submitted in predictions if submitted is None]
        texts = [text for texts in self.predictions[run_index].values() for text in texts]
        return [*self._spec.compute_flags(texts), Flag(*_MISSING_FLAG, missing_ids)]

    @cached_property
    def _imputed_lines(self) -> list[dict[str, ExampleLines]]:
        """For each run, the lines of the rewritten texts that are not scored as they were submitted."""
        return [
            {
                item_id: [(_IMPUTED_LABEL, [("", imputed)])]
                for item_id, _, imputed, submitted in self._pair_predictions(verdict)
                if self.is_rewriting and (submitted is None or imputed.split() != submitted.split())
            }
            for verdict in self._verdicts
        ]

    @property
    def _has_texts(self) -> bool:
        """Whether the task's report spec gives texts. That of a plugin's task need not."""
        return type(self._spec).get_prediction_texts is not ReportSpec.get_prediction_texts

    def _list_references(self, references: Any) -> list[ItemText]:
        if self._has_texts:
            return self._spec.get_reference_texts(references, self._collection.indexed_sources)
        return [
            ItemText(item_id, self._collection.source_texts[item_id], str(reference), part)
            for item_set in references.item_sets
            for (item_id, part), item in zip(item_set.item_keys, item_set.items, strict=True)
            for reference in getattr(item, "references", [getattr(item, "reference", item)])
        ]

    def _list_predictions(self, verdict: Verdict) -> list[ItemText]:
        if self._has_texts:
            sources = self._collection.indexed_sources
            return self._spec.get_prediction_texts(verdict.run, sources, sources.texts)
        return [
            ItemText(item_id, self._collection.source_texts[item_id], str(submitted), part)
            for item_id, part, _, submitted in self._pair_predictions(verdict)
            if submitted is not None
        ]

    def _pair_predictions(self, verdict: Verdict) -> list[tuple[str, str, Any, Any]]:
        """Return the id, the part, and the imputed and submitted prediction of each judged item."""
        predictions: dict[ItemKey, tuple[Any, Any]] = {}
        for item_set in self._collection.references.item_sets:
            imputed, submitted = self._collection.task.get_predictions(verdict.run, item_set)
            predictions.update(zip(item_set.item_keys, zip(imputed, submitted, strict=True), strict=True))
        return [(*item_key, *pair) for item_key, pair in predictions.items()]


def _group_by_id(texts: Iterable[ItemText]) -> TextsById:
    texts_by_id: defaultdict[str, list[ItemText]] = defaultdict(list)
    for text in texts:
        texts_by_id[text.item_id].append(text)
    return dict(texts_by_id)
