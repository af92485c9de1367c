"""The data sets of lexical simplification: ALEXSIS, TSAR-2022 and EASIER."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping

from simpletext_bench.formats.csv import parse_delimited
from simpletext_bench.formats.records import Row
from simpletext_bench.importers.base import (
    DIVIDED_SPLIT,
    ImportedDataset,
    Importer,
    ImportOptions,
    TablesBySplit,
    group_rows_by_split,
)
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.tasks.lexical import LexicalSimplificationTask

_TASK = LexicalSimplificationTask()
# Each row goes into both tables. Validation removes the substitutes from the sources.
_TABLE_KINDS: tuple[TableKind, ...] = ("source", "reference")
_TSAR_LANGUAGES = ("en", "es", "pt")


def _convert_alexsis(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    note = "TSAR-2022's Spanish set is ALEXSIS too, so neither may serve as training data for the other."
    return _split_by_sentence(_parse_gold_file(files["ALEXSIS_v1.0.tsv"]), options, [note])


def _convert_easier(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    _, _, body = files["SGSS.csv"].partition(b"\n")  # the header is in Latin-1, and the rest in UTF-8
    entries = list(csv.reader(io.StringIO(body.decode(), newline=""), delimiter=";"))
    substitutes_by_item: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for _, _, word, sentence, synonyms in entries:
        item = normalize_whitespace(sentence), word.strip()
        substitutes_by_item[item] += filter(None, map(str.strip, synonyms.split(",")))
    rows = [
        {"sentence": sentence, "complex_word": word, "substitutes": list(dict.fromkeys(substitutes))}
        for (sentence, word), substitutes in substitutes_by_item.items()
        if sentence and word and substitutes
    ]
    item_count = len(substitutes_by_item)
    notes = [
        f"Merged {len(entries) - item_count} duplicate rows, and dropped {item_count - len(rows)} with an empty cell.",
        "EASIER lists synonyms without votes, so every one of them counts as the most frequent.",
    ]
    return _split_by_sentence(rows, options, notes)


def _convert_tsar(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    splits: TablesBySplit = {}
    languages_by_split = {}
    languages = [options.language] if options.language else _TSAR_LANGUAGES
    for language in languages:
        for base_split, upstream_split in {"dev": "trial", "test": "test"}.items():
            split = base_split if language == languages[0] else f"{base_split}-{language}"
            rows = _parse_gold_file(files[f"tsar2022_{language}_{upstream_split}_gold.tsv"])
            splits[_TASK.name, split] = dict.fromkeys(_TABLE_KINDS, rows)
            languages_by_split[split] = language
    note = f"dev is the trial set. dev and test are in {languages[0]}; `language=` selects another."
    return ImportedDataset(splits, [note], languages_by_split)


def _parse_gold_file(content: bytes) -> list[Row]:
    return parse_delimited("gold", content.decode(), _TASK.get_row_schema("reference")).rows


def _split_by_sentence(rows: list[Row], options: ImportOptions, notes: list[str]) -> ImportedDataset:
    substitute_count = sum(len(row["substitutes"]) for row in rows)
    distinct_count = sum(len(set(row["substitutes"])) for row in rows)
    size_note = (
        f"Read {len(rows):,} items with {substitute_count:,} substitutes, {distinct_count:,} of them distinct within "
        "their item."
    )
    split_rows = ((options.assign_split(row["sentence"]), kind, row) for row in rows for kind in _TABLE_KINDS)
    return ImportedDataset(group_rows_by_split(_TASK.name, split_rows), [size_note, *notes])


ALEXSIS = Importer(
    name="alexsis",
    title="ALEXSIS",
    credit="Ferrés and Saggion (2022): ALEXSIS, with substitutes from 25 annotators for each item.",
    licence="CC BY-NC-SA 4.0",
    repository="LaSTUS-TALN-UPF/ALEXSIS",
    commit="d395fbdf2ac46813cf457e16d516a78405f1fdce",
    sha256={
        "ALEXSIS_v1.0.tsv": "3d4d481af3bfef10f591b072485b431981cbceb8b1df6c69a4b002bfd9d47c36",
    },
    convert=_convert_alexsis,
    tasks=[_TASK.name],
    languages=["es"],
    default_split="test",  # published results use the whole data set
)
TSAR2022 = Importer(
    name="tsar2022",
    title="TSAR-2022",
    credit="The organisers and annotators of the TSAR-2022 shared task on multilingual lexical simplification.",
    licence="CC BY-NC-SA 4.0",
    repository="LaSTUS-TALN-UPF/TSAR-2022-Shared-Task",
    commit="089c2669380696425d6d088ee3534155997d5dcb",
    sha256={
        "datasets/test/tsar2022_en_test_gold.tsv": "57390b78a3e5adc6967865455b8b652e06a1809e62331899fcbef21660bbfaa9",
        "datasets/trial/tsar2022_en_trial_gold.tsv": "8c13d40363bb74152beb34f58150af248465c4d25492189f3eeebeb5fb11bd41",
        "datasets/test/tsar2022_es_test_gold.tsv": "ce6ebab652566f7beaa93007205fdb65e63f9702fa3d4d122aadb6d679f712d0",
        "datasets/trial/tsar2022_es_trial_gold.tsv": "d8e7a4ee3ad3cb47b2850ffe7cf96a5c97113eb41568eec077dc83e43c159dca",
        "datasets/test/tsar2022_pt_test_gold.tsv": "83139b7ac1c3f30c3a3d98dabfc64743f66cfa68dc6e2eacdfe5ad5724cfd611",
        "datasets/trial/tsar2022_pt_trial_gold.tsv": "466d246d495af9e289f005d9cb4a2b8b83f9473d1693aadd896713ca375191be",
    },
    convert=_convert_tsar,
    tasks=[_TASK.name],
    languages=_TSAR_LANGUAGES,
)
EASIER = Importer(
    name="easier",
    title="EASIER",
    credit="Alarcón, Moreno and Martínez: the EASIER corpus.",
    licence="CC BY-NC-ND 4.0",
    repository="LURMORENO/EASIER_CORPUS",
    commit="f0b8312d1ded3d674a7d96d0fb2dc00c2052603f",
    sha256={
        "SGSS.csv": "02aeb385fdfa8fd4f9ab3afbc5b0eeac84d514f33c8f20fa387e48068dddab06",
    },
    convert=_convert_easier,
    tasks=[_TASK.name],
    languages=["es"],
    default_split=DIVIDED_SPLIT,
)
