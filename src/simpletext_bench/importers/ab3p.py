"""Ab3P's gold standard: the short and long forms that MEDLINE abstracts define."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from simpletext_bench.importers.base import (
    DIVIDED_SPLIT,
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    group_rows_by_split,
)
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.explanation import AbbreviationsTask
from simpletext_bench.text.terms import normalize_term

_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+(?=[A-Z])")


class Abstract(NamedTuple):
    pmid: str
    sentences: list[str]
    pairs: list[tuple[str, str]]  # (short form, long form)


def parse_abstracts(content: bytes) -> Iterator[Abstract]:
    """Yield the abstracts of the gold file, each of which is an id, a title, the text and indented pairs.

    Only LF ends a line, and lines that start with // are comments.
    """
    text = content.decode("cp1252").replace("\r", "")
    for pmid, body in re.findall(r"^(\d+) *\n(.*?)(?=^\d+ *$|\Z)", text, re.MULTILINE | re.DOTALL):
        sentences: list[str] = []
        pairs = []
        for line in body.split("\n"):
            if not line.strip() or line.lstrip().startswith("//"):
                continue
            if line.startswith("  ") and "|" in line:
                short_form, _, long_form = line.partition("|")
                pairs.append((short_form.strip(), long_form.strip()))
            else:
                sentences += map(normalize_whitespace, _SENTENCE_BREAK.split(line.strip()))
        yield Abstract(pmid, sentences, pairs)


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    rows: list[SplitRow] = []
    pair_count = distinct_count = spelled_out_count = 0
    for pmid, sentences, pairs in parse_abstracts(files["MED1250_labeled"]):
        pair_count += len(pairs)
        distinct_count += len(set(pairs))
        for short_form, long_form in dict.fromkeys(pairs):
            whole_word = re.compile(rf"(?<!\w){re.escape(short_form)}(?!\w)")
            candidates = [
                (normalize_term(long_form) in normalize_term(sentence) or f"({short_form})" in sentence, index)
                for index, sentence in enumerate(sentences)
                if whole_word.search(sentence)
            ]
            if candidates:
                is_spelled_out, index = min(candidates)
                spelled_out_count += is_spelled_out
                split, item = options.assign_split(pmid), {"snt_id": f"{pmid}_{index + 1}", "term": short_form}
                rows.append((split, "source", item | {"source_snt": sentences[index], "doc_id": pmid}))
                rows.append((split, "reference", item | {"definition": long_form}))
    notes = [
        f"Read {pair_count:,} pairs, and merged {pair_count - distinct_count} duplicates.",
        f"Dropped {distinct_count - len(rows) // 2} pairs whose short form is in no sentence as a whole word.",
        f"Selected a sentence without the long form, except for {spelled_out_count} pairs that have none.",
    ]
    return ImportedDataset(group_rows_by_split(AbbreviationsTask.name, rows), notes)


AB3P = Importer(
    name="ab3p",
    title="Ab3P",
    credit="The NCBI's Ab3P gold standard of 1,250 MEDLINE abstracts.",
    licence="Public domain, by the NCBI's notice",
    repository="ncbi-nlp/Ab3P",
    commit="41130cddfcba1449ba612905d4a51274f8f565a8",
    sha256={
        "MED1250_labeled": "5093fa8f130ee250add0d0fbde7fc736478e18fbcc4447b00b4179db47f4cf53",
    },
    convert=_convert_files,
    tasks=[AbbreviationsTask.name],
    default_split=DIVIDED_SPLIT,
)
