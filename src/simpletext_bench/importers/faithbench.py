"""FaithBench: models' summaries of news and encyclopaedia passages, in which people marked hallucinations."""

import json
from collections.abc import Iterator, Mapping
from typing import cast

from simpletext_bench.formats.records import Row
from simpletext_bench.importers.base import (
    DIVIDED_SPLIT,
    CollectionTables,
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    TablesBySplit,
    compute_short_hash,
    group_rows_by_split,
    iter_sentence_spans,
)
from simpletext_bench.metrics.items import NO_OVERGENERATION_LABEL, UNTYPED_OVERGENERATION_LABEL
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.tasks.labels import OvergenerationTask, SpuriousSentencesTask

_SHA256_BY_BATCH = {
    1: "a4e7858702e741b0fb024a022a906f61fb8eb65011b7f7b138e56e080a4c8c59",
    2: "18f1b2b9eae6fbf2020f295dc5ca512ef1a7e389e763b707bc51831f58df6a70",
    3: "84b709a9d88998f478f429ee2330ea18666ae9e5340ea398ece03cec6ab54308",
    4: "c0f68bc222dd8b6e332cb6668840de8da150687ddf6f9b5bd243f389033fda42",
    5: "6be08bb37ccdf68e41e117b0174cc3c8b41ed7bf85134d00e0e89c023e96b436",
    6: "a5fd42aa64fbe15f535192ddfd3cfc72b53535cde7834cb6685ebe0a229f8587",
    7: "28e83e1487381ce317103505dab4d5679ad74f53541374a98e24e3673734343b",
    8: "5cf2b8ab42fe1d4b0018cf736448dd8a88318267b0efc2f45ea200e713932975",
    9: "4924fe2d0975890712032a128544c0619c2ebf81d5d472e99e7883f1a9720bd5",
    10: "8e5cec822516abbf74cd6796104bbe537da98628c671b64c10afa3b15bebe08c",
    11: "cf999c8fa9696f4b24d8f4b08f9fdd6603a942cfee63ad851ff6d1f265c116cc",
    12: "fda9f0e0eae69c13b79a8fc1f81d1f8a02e9f28ad8c3274619c4369bb15c818e",
    14: "72f07b9f4b91f8a49d96e7adc79a8308edb92a2e6b34babcd9ef68dc6b7b2f34",
    15: "c6608ce2edd17134674c7f8a0fdfc871e22458b432b35506889886c737eb4663",
    16: "e35ace1069bb79844b122415d3c4192f7147737a2b9ad509185fb2c1ba7090db",
}
_NOTES = [
    "A sentence is spurious, or overgenerated, if any annotator labelled a part of it Unwanted. Questionable and "
    "Benign do not count. These labels are not the track's types, so overgeneration can be scored only as subtask 2.1.",
    "All summaries of a passage, and of its near duplicates, are in one split. The -posthoc splits have the same texts "
    "without their sources, so in one lab, give the two variants different data.",
]


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    samples = [sample for content in files.values() for sample in json.loads(content)["samples"]]
    rows_by_task: dict[str, list[SplitRow]] = {SpuriousSentencesTask.name: [], OvergenerationTask.name: []}
    for passage in dict.fromkeys(sample["source"] for sample in samples):
        row: Row = {"abs_id": _compute_passage_id(passage), "abstract": passage}
        rows_by_task[SpuriousSentencesTask.name].append((options.assign_split(_get_split_key(passage)), "corpus", row))
    for sample in samples:
        split = options.assign_split(_get_split_key(sample["source"]))
        for task, kind, row in _iter_sample_rows(sample):
            rows_by_task[task].append((split, kind, row))
    sourced_splits: TablesBySplit = {}
    for task, rows in rows_by_task.items():
        sourced_splits |= group_rows_by_split(task, rows)
    post_hoc_splits = {
        (task, f"{split}-posthoc"): _remove_passages(tables) for (task, split), tables in sourced_splits.items()
    }
    return ImportedDataset(sourced_splits | post_hoc_splits, _NOTES)


def _compute_passage_id(passage: str) -> str:
    return f"P{compute_short_hash(passage)}"


def _get_split_key(passage: str) -> str:
    """Return the first five words: many passages have versions that differ slightly, and these must share a split."""
    return " ".join(passage.split()[:5])


def _iter_sample_rows(sample: Row) -> Iterator[tuple[str, TableKind, Row]]:
    """Yield the task, the table and the content of each row for one annotated summary."""
    summary_id = f"S{sample['metadata']['raw_sample_id']}"  # sample_id restarts in each file
    unwanted_spans = [
        (annotation["summary_start"], annotation["summary_end"])
        for annotation in sample["annotations"]
        if any(label.startswith("Unwanted") for label in annotation["label"])
    ]
    abs_id, texts, labels = _compute_passage_id(sample["source"]), [], []
    for sentence_number, sentence in enumerate(iter_sentence_spans(sample["summary"]), start=1):
        item, is_spurious = {"gen_id": f"{summary_id}_{sentence_number}"}, sentence.overlaps_any(unwanted_spans)
        yield SpuriousSentencesTask.name, "source", item | {"sentence": sentence.text, "abs_id": abs_id}
        yield SpuriousSentencesTask.name, "reference", item | {"is_spurious": is_spurious}
        texts.append(sentence.text)
        labels.append(UNTYPED_OVERGENERATION_LABEL if is_spurious else NO_OVERGENERATION_LABEL)
    yield OvergenerationTask.name, "source", {"id": summary_id, "source": sample["source"], "sentences": texts}
    yield OvergenerationTask.name, "reference", {"id": summary_id, "labels": labels}


def _remove_passages(tables: CollectionTables) -> CollectionTables:
    """Return the post-hoc variant of `tables`, in which no row has or refers to the summarised passage."""
    rows = cast(list[Row], tables["source"])
    sources = [{field: value for field, value in row.items() if field not in ("abs_id", "source")} for row in rows]
    return {"source": sources, "reference": tables["reference"]}


FAITHBENCH = Importer(
    name="faithbench",
    title="FaithBench",
    credit="Bao and others (2025), whose annotators marked the hallucinations.",
    licence="CC BY-NC-SA 4.0",
    repository="vectara/FaithBench",
    commit="cf89797d82812c23b5d5e5c121f1d9b8983bbbce",
    sha256={f"data_for_release/batch_{batch}.json": sha256 for batch, sha256 in _SHA256_BY_BATCH.items()},
    convert=_convert_files,
    tasks=(SpuriousSentencesTask.name, OvergenerationTask.name),
    default_split=DIVIDED_SPLIT,
)
