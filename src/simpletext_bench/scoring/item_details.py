"""The flags and texts that follow the scores in a table of items. They quote references, so only local code asks."""

from collections import defaultdict
from typing import Any

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.items import ValueItem
from simpletext_bench.tasks.data import ItemKey
from simpletext_bench.tasks.item_values import list_prediction_values, list_reference_values


def build_item_details(collection: Collection, run: Any) -> dict[ItemKey, Row]:
    """Return the flags and texts of each judged item. All rows have the same keys. `run` is a `Verdict.run`."""
    task, sources, references = collection.task, collection.indexed_sources, collection.references
    flag_names, contexts = _index_flag_names(collection, run), _index_contexts(collection)
    reference_columns = [f"{item_set.variants[0].prefix}references" for item_set in references.item_sets]
    rows: dict[ItemKey, Row] = {}
    for item_set, reference_column in zip(references.item_sets, reference_columns, strict=True):
        predictions = list_prediction_values(task, sources, run, item_set)
        reference_lists = list_reference_values(task, sources, references, item_set)
        for item_key, prediction, values in zip(item_set.item_keys, predictions, reference_lists, strict=True):
            if item_key not in rows:
                rows[item_key] = {
                    "flags": flag_names.get(item_key, []),
                    "source": sources.texts[item_key[0]],
                    **({"context": contexts.get(item_key[0])} if contexts else {}),
                    "prediction": prediction,
                    **{column: [] for column in reference_columns},
                }
            rows[item_key][reference_column] = values
    return rows


def _index_flag_names(collection: Collection, run: Any) -> dict[ItemKey, list[str]]:
    """Return the names of each item's flags. As in reports, the rules see all predictions, judged or not."""
    report_spec, sources = collection.task.report_spec, collection.indexed_sources
    if not report_spec.flag_rules:
        return {}
    texts = report_spec.get_prediction_texts(run, sources, sources.texts)
    item_keys = {text.item_id: (text.item_id, "") for text in texts}
    if collection.references.item_sets[0].parts is not None:  # Rules return ids, so each term needs an id of its own.
        item_keys = {str(index): (text.item_id, text.term) for index, text in enumerate(texts)}
        texts = [text._replace(item_id=item_id) for item_id, text in zip(item_keys, texts, strict=True)]
    flag_names: defaultdict[ItemKey, list[str]] = defaultdict(list)
    for flag in report_spec.compute_flags(texts):
        for item_id in dict.fromkeys(flag.item_ids):
            flag_names[item_keys[item_id]].append(flag.name)
    return flag_names


def _index_contexts(collection: Collection) -> dict[str, str]:
    """Return the second input of each item that has one: the text that it was generated from, or its target word."""
    sources, references = collection.indexed_sources, collection.references
    contexts = {item_id: original for item_id in collection.judged_ids if (original := sources.get_original(item_id))}
    if issubclass(references.item_sets[0].item_type, ValueItem):
        texts = collection.task.report_spec.get_reference_texts(references, sources)
        contexts |= {text.item_id: text.term for text in texts if text.term}
    return contexts
