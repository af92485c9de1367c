"""InfoLossQA: simplified trial abstracts, in which people marked the information that was lost."""

import json
from collections import defaultdict
from collections.abc import Mapping

from simpletext_bench.importers.base import (
    DIVIDED_SPLIT,
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    group_rows_by_split,
    iter_sentence_spans,
)
from simpletext_bench.metrics.items import ERROR_LABELS_BY_CODE
from simpletext_bench.tasks.labels import ErrorTypesTask

_LABELS_BY_CATEGORY = {"concept": ERROR_LABELS_BY_CODE["D1.1"], "omission": ERROR_LABELS_BY_CODE["D2.1"]}
_NOTES = [
    "Every abstract has an annotation, so an item is one of its sentences, paired with the whole simplification "
    "against which it was annotated.",
    "Concept annotations became D1.1, and omissions D2.1. The other labels, and No error, are not judged.",
]


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    spans: defaultdict[tuple[int, str], list[list[int]]] = defaultdict(list)  # by document and category
    for annotation in json.loads(files["questions.json"]):
        spans[annotation["PMCID"], annotation["category"]] += annotation["input_idx"]
    rows: list[SplitRow] = []
    heading_count = 0
    for document in json.loads(files["documents.json"]):
        abs_id = f"PMC{document['PMCID']}"
        for sentence_number, sentence in enumerate(iter_sentence_spans(document["abstract"]), start=1):
            if sentence.text.isupper():
                heading_count += 1
                continue
            labels = {
                label: sentence.overlaps_any(spans[document["PMCID"], category])
                for category, label in _LABELS_BY_CATEGORY.items()
            }
            item, split = {"simp_id": f"{abs_id}_{sentence_number}"}, options.assign_split(abs_id)
            texts = {"source sentence": sentence.text, "simplified sentence": document["simplification"]}
            rows += [(split, "source", item | texts | {"abs_id": abs_id}), (split, "reference", item | labels)]
    notes = [*_NOTES, f"Dropped {heading_count} headings and other lines in capitals."]
    return ImportedDataset(group_rows_by_split(ErrorTypesTask.name, rows), notes)


INFOLOSSQA = Importer(
    name="infolossqa",
    title="InfoLossQA",
    credit="Trienes and others (2024), whose annotators marked the lost information.",
    licence="CC BY 4.0",
    repository="jantrienes/InfoLossQA",
    commit="f56fe39116037cfc89fe044346bab8a746e4d578",
    sha256={
        "data/infolossqa-v1.0/documents.json": "9adff23088ae7c6fb7eead3216ec4f37ffbe228088bf0f747c51bfe80e1f746b",
        "data/infolossqa-v1.0/questions.json": "f4c1b371e32513ede8a1786ccc780c74ec7387b47bc09392b0bc4001be9f5adc",
    },
    convert=_convert_files,
    tasks=(ErrorTypesTask.name,),
    default_split=DIVIDED_SPLIT,
)
