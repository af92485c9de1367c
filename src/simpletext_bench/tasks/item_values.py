"""The predictions and references of any task's items, as texts, labels or numbers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from simpletext_bench.metrics.items import TextItem, ValueItem
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.data import ItemKey, ItemSet, References, Sources
from simpletext_bench.tasks.report_spec import ItemText

type ItemValue = str | float  # a text, a label or a number


def list_reference_values(
    task: AnyTask, sources: Sources, references: References, item_set: ItemSet
) -> list[list[ItemValue]]:
    """Return the references of each item of `item_set`. Structured ones, such as qrels, give one string per entry."""
    if issubclass(item_set.item_type, TextItem):
        return [list(item.references) for item in item_set.items]
    if issubclass(item_set.item_type, ValueItem):
        return [[_convert_to_scalar(item.reference)] for item in item_set.items]
    texts = task.report_spec.get_reference_texts(references, sources)
    return [[*entries] for entries in _list_entries(texts, sources, item_set)]


def list_prediction_values(task: AnyTask, sources: Sources, run: Any, item_set: ItemSet) -> list[ItemValue | None]:
    """Return each item's prediction as submitted, or None. A structured one has a line per entry that reports show."""
    if issubclass(item_set.item_type, TextItem | ValueItem):
        predictions = task.get_predictions(run, item_set).submitted
        return [None if prediction is None else _convert_to_scalar(prediction) for prediction in predictions]
    texts = task.report_spec.get_prediction_texts(run, sources, dict.fromkeys(item_set.ids))
    return ["\n".join(entries) or None for entries in _list_entries(texts, sources, item_set)]


def _convert_to_scalar(value: object) -> ItemValue:
    return value if isinstance(value, str | int | float) else str(value)


def _list_entries(texts: Iterable[ItemText], sources: Sources, item_set: ItemSet) -> list[list[str]]:
    """Return each item's `texts` as "TERM: TEXT", without a term that only repeats the item's part or source."""
    entries: defaultdict[ItemKey, list[str]] = defaultdict(list)
    for text in texts:
        part = "" if item_set.parts is None else text.term
        term = "" if text.term in (part, sources.texts[text.item_id]) else text.term
        entries[text.item_id, part].append(": ".join(filter(None, [term, text.text])))
    return [entries[item_key] for item_key in item_set.item_keys]
