"""Cochrane-auto: abstracts of systematic reviews, aligned with their plain language summaries."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace

from simpletext_bench.importers.base import (
    CollectionTables,
    ImportedDataset,
    Importer,
    ImportOptions,
    TablesBySplit,
)
from simpletext_bench.tasks.config import BLANK_AS_IS
from simpletext_bench.tasks.simplification.document_task import DocumentSimplificationTask

_UPSTREAM_SPLITS = {"train": "train", "dev": "val", "test": "test"}


def _read_csv(files: Mapping[str, bytes], stem: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(files[f"{stem}.csv"].decode(), newline="")))


def _read_original_summaries(files: Mapping[str, bytes]) -> dict[str, str]:
    """Return the whole plain language summary of each test abstract, by `pair_id`."""
    return {row["pair_id"]: row["simple"] for row in _read_csv(files, "cochrane_docs_test")}


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    original_summaries = _read_original_summaries(files)
    splits: TablesBySplit = {}
    unaligned_ids = set(original_summaries)
    for split, upstream_split in _UPSTREAM_SPLITS.items():
        sentences = _read_csv(files, f"cochraneauto_sents_{upstream_split}")
        references = {
            row["pair_id"]: {"simple_auto": row["simple"], "simple_original": original_summaries.get(row["pair_id"])}
            for row in _read_csv(files, f"cochraneauto_docs_{upstream_split}")
        }
        splits[DocumentSimplificationTask.name, split] = {
            "source": sentences,
            "reference": references,
            "alignment": sentences,
        }
        unaligned_ids -= references.keys()
    note = (
        f"Excluded {len(unaligned_ids)} test abstracts that the authors could not align. "
        "`simpletext import cochrane-unaligned` includes them."
    )
    return ImportedDataset(splits, [note])


def _convert_unaligned_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    tables: CollectionTables = {
        "source": _read_csv(files, "cochrane_sents_test"),
        "reference": {pair_id: {"simple_original": text} for pair_id, text in _read_original_summaries(files).items()},
    }
    note = "The references are whole summaries, `simple_original`. The abstracts include cochrane-auto's test split."
    return ImportedDataset({(DocumentSimplificationTask.name, "test"): tables}, [note])


COCHRANE_AUTO = Importer(
    name="cochrane-auto",
    title="Cochrane-auto",
    credit=(
        "Jan Bakker and Jaap Kamps (2024). Cochrane-auto: An Aligned Dataset for the Simplification of "
        "Biomedical Abstracts. The texts are from the Cochrane Database of Systematic Reviews."
    ),
    licence="None stated by the authors",
    repository="JanB100/cochrane-auto",
    commit="19fac349d3dc5d2c2d12fd3d8d30c8663c1632d7",
    sha256={
        "data/cochrane_docs_test.csv": "e7f6ee927233e36704fe8fddee22b2b3c66b848febca8aafa5be0c315e391212",
        "data/cochraneauto_docs_test.csv": "d12343496ccc38dca052fc9c64013409654e9ba1bf14077d42680767e551efce",
        "data/cochraneauto_docs_train.csv": "8e10ec69a765b660bc3b6a0630e51d1ca468870cc0cf99debf5c3cd41c32935b",
        "data/cochraneauto_docs_val.csv": "76fc40dd350727d6a7bb0a08502ca7ddf80fac4ea048f7e3f7279eba81eb8fc2",
        "data/cochraneauto_sents_test.csv": "d69bd24a80aa9dd63d1526b08856d53aa20cb1435eb9be42a17740cd77c6fd53",
        "data/cochraneauto_sents_train.csv": "a546a10955026ac48a62bc6b11590ac86ba995383ceef4e19ccccf170381504d",
        "data/cochraneauto_sents_val.csv": "f77120f647fe6d17830dfc14902889e8123830b6552b2214aa5abd5094fabcf7",
    },
    convert=_convert_files,
    tasks=[DocumentSimplificationTask.name],
)

COCHRANE_UNALIGNED = replace(
    COCHRANE_AUTO,
    name="cochrane-unaligned",
    title="Cochrane's unaligned abstracts",
    sha256={
        "data/cochrane_docs_test.csv": COCHRANE_AUTO.sha256["data/cochrane_docs_test.csv"],
        "data/cochrane_sents_test.csv": "b5fd84ca3d098ea85d0be5f0fda15a6fb749e8333e123ede586f8fed6815da46",
    },
    convert=_convert_unaligned_files,
    blank_outputs=BLANK_AS_IS,
)
