"""SciAD: acronyms in sentences of computer science papers, each with its long form."""

import json
from collections import defaultdict
from collections.abc import Mapping

from simpletext_bench.importers.base import (
    DIVIDED_SPLIT,
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    compute_short_hash,
    group_rows_by_split,
)
from simpletext_bench.tasks.explanation import AbbreviationsTask


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    entries = json.loads(files["dev.json"])
    long_forms: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for entry in entries:
        long_forms[" ".join(entry["tokens"]), entry["tokens"][entry["acronym"]]].add(entry["expansion"])
    unambiguous_forms = {key: forms for key, forms in long_forms.items() if len(forms) == 1}
    rows: list[SplitRow] = []
    for (sentence, term), (long_form,) in unambiguous_forms.items():
        split, item = options.assign_split(sentence), {"snt_id": f"sciad_{compute_short_hash(sentence)}", "term": term}
        rows.append((split, "source", item | {"source_snt": sentence}))
        rows.append((split, "reference", item | {"definition": long_form}))
    notes = [
        f"Merged {len(entries) - len(long_forms)} duplicates of an acronym in a sentence.",
        f"Dropped {len(long_forms) - len(unambiguous_forms)} acronyms that have two long forms in one sentence.",
        "The sentences remain tokenised, as the authors distribute them.",
    ]
    return ImportedDataset(group_rows_by_split(AbbreviationsTask.name, rows), notes)


SCIAD = Importer(
    name="sciad",
    title="SciAD",
    credit="Veyseh and others: SciAD, the acronym disambiguation data of SDU@AAAI-21.",
    licence="CC BY-NC-SA 4.0",
    repository="amirveyseh/AAAI-21-SDU-shared-task-2-AD",
    commit="b9197428521f8fcf8c8d452eee2c6379050ceaea",
    sha256={
        "dataset/dev.json": "3980517288fd7f79d489edbc2cefd66a63bd97f91390fb419d6fad3752f414c7",
    },
    convert=_convert_files,
    tasks=[AbbreviationsTask.name],
    default_split=DIVIDED_SPLIT,
)
