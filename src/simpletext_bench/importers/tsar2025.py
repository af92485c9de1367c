"""TSAR 2025: paragraphs for learners of English, each simplified to the CEFR levels A2 and B1."""

import json
from collections.abc import Mapping

from simpletext_bench.importers.base import ImportedDataset, Importer, ImportOptions, SplitRow, group_rows_by_split
from simpletext_bench.tasks.simplification.passage_task import PassageSimplificationTask

_LEVEL_FIELD = "target_cefr"
_FILES_BY_SPLIT = {"dev": "tsar2025_trial.jsonl", "test": "tsar2025_test.jsonl"}
_NOTES = [
    f"The trial set is dev, and there is no training split. `{_LEVEL_FIELD}` is a source field, in capitals, and "
    "scores are grouped by it. A paragraph's two items share a `doc_id`. Dropped `dataset_id`.",
    'Runs in the shared task\'s format need `columns={"snt_id": "text_id"}` and '
    '`columns={"simplified_snt": "simplified"}`.',
]


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    rows: list[SplitRow] = []
    for split, file_name in _FILES_BY_SPLIT.items():
        for row in map(json.loads, files[file_name].splitlines()):
            item = {"snt_id": row["text_id"]}
            source = {"source_snt": row["original"], "doc_id": row["text_id"].partition("-")[0]}
            rows.append((split, "source", item | source | {_LEVEL_FIELD: row[_LEVEL_FIELD].upper()}))
            rows.append((split, "reference", item | {"simplified_snt": row["reference"]}))
    settings = {"source_fields": [_LEVEL_FIELD], "group_by": _LEVEL_FIELD}
    return ImportedDataset(group_rows_by_split(PassageSimplificationTask.name, rows), _NOTES, settings=settings)


TSAR2025 = Importer(
    name="tsar2025",
    title="TSAR 2025",
    credit="The organisers of the TSAR 2025 shared task on readability-controlled text simplification.",
    licence="CC BY-NC 4.0",
    repository="imperialite/tsar-2025-shared-task",
    commit="0ddceeb3f9d335d087b1a6c69658738ae59d9e13",
    sha256={
        "data/tsar2025_trial.jsonl": "4a9e32c55eb85fc31dd50c7cc5ce0ee210176b31edc7f0fd7c10eaed3a786de0",
        "data/tsar2025_test.jsonl": "c3df44e22c5e353008d4d40f20342d28f279662d2df0d56771cadf84b798f380",
    },
    convert=_convert_files,
    tasks=(PassageSimplificationTask.name,),
)
