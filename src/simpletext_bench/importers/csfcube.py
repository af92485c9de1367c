"""CSFCube: computer science papers as queries, with abstracts that experts graded for similarity of background."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from simpletext_bench.formats.records import Row
from simpletext_bench.importers.base import (
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    group_rows_by_split,
)
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.retrieval.task import RetrievalTask

_PAPER = re.compile(r"paper_id: (\d+);.*?^TITLE: ([^\n]*)\nABSTRACT: (.*?)(?=^={20}|\Z)", re.DOTALL | re.MULTILINE)
_SENTENCE_LABEL = re.compile(r"^(\w+)_label: ", re.MULTILINE)
# The authors count a sentence on the paper's objective as background too.
_BACKGROUND_LABELS = ("background", "objective")


class _Paper(NamedTuple):
    title: str
    sentences: list[tuple[str, str]]  # (label, text)

    def join_sentences(self, labels: tuple[str, ...] | None = None) -> str:
        return " ".join(text for label, text in self.sentences if labels is None or label in labels)


def _parse_papers(content: bytes) -> dict[str, _Paper]:
    """Return the papers of one query's file by id: the query paper, and then its pool."""
    papers = {}
    for paper_id, title, abstract in _PAPER.findall(content.decode()):
        _, *parts = _SENTENCE_LABEL.split(abstract)
        sentences = [(label, normalize_whitespace(text)) for label, text in zip(parts[::2], parts[1::2], strict=True)]
        papers[paper_id] = _Paper(title.strip(), sentences)
    return papers


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    rows: list[SplitRow] = []
    corpus: dict[str, Row] = {}
    for query_id, pool in json.loads(files["test-pid2anns-csfcube-background.json"]).items():
        papers, split = _parse_papers(files[f"{query_id}-background-adju.txt"]), options.assign_split(query_id)
        query_text = f"{papers[query_id].title}. {papers[query_id].join_sentences(_BACKGROUND_LABELS)}"
        rows.append((split, "source", {"query_id": query_id, "query_text": query_text}))
        for doc_id, grade in zip(pool["cands"], pool["relevance_adju"], strict=True):
            rows.append((split, "reference", {"query_id": query_id, "doc_id": doc_id, "relevance": grade}))
            paper = papers[doc_id]
            corpus[doc_id] = {"doc_id": doc_id, "title": paper.title, "abstract": paper.join_sentences()}
    splits = group_rows_by_split(RetrievalTask.name, rows)
    for tables in splits.values():
        tables["corpus"] = [corpus[doc_id] for doc_id in sorted(corpus)]
    notes = [
        "A query is a paper's title and its sentences on background. Grades run from 0 to 3.",
        f"The corpus has the {len(corpus):,} abstracts that were judged for any query. One query is in its own pool.",
    ]
    return ImportedDataset(splits, notes)


CSFCUBE = Importer(
    name="csfcube",
    title="CSFCube",
    credit="Mysore, O'Gorman, McCallum and Zamani (2021): CSFCube, with relevance graded by experts.",
    licence="CC BY-NC 4.0",
    repository="iesl/CSFCube",
    commit="7ffe012c1d92c470f185fc086086caf5b8e05ef3",
    sha256={
        "readable_annotations/10014168-background-adju.txt": (
            "41178eb38debcb6862d3ee24e37c39b6ebd3cb3b720167049d578265a7c0148f"
        ),
        "readable_annotations/10695055-background-adju.txt": (
            "08d156c492f7a9374f9f7bd3f6748cc7a730a7a337532f4365e8cc30aa8242f0"
        ),
        "readable_annotations/11844559-background-adju.txt": (
            "f734c790c4248cf47f5d747dbab59b8db338cbb6b4d6b021858a5e41ca88ce6f"
        ),
        "readable_annotations/1587-background-adju.txt": (
            "652f2d5f3866dec2c96c7d5fc1a947d38c367686ea2a98e3afc4e8fb1c019eb2"
        ),
        "readable_annotations/1791179-background-adju.txt": (
            "3ab001d90441cd16ef110ce8b2d270eaf2f1ef0a90b4aeb6f3abbe2d24474368"
        ),
        "readable_annotations/189897839-background-adju.txt": (
            "68fd65c1203afcd1013ba5bb0cc76b54379f1fb156d36e91b0932d1e8f0d715f"
        ),
        "readable_annotations/1936997-background-adju.txt": (
            "e68e88a7061031c1192544a1439fca2c4a30cbd792fafa8c9dafeee2e3d31feb"
        ),
        "readable_annotations/3264891-background-adju.txt": (
            "bacb81224cdf9db12e5b9849c46ebba16213ce23dfc3517a883788e5b9ea47e7"
        ),
        "readable_annotations/51977123-background-adju.txt": (
            "2dadc162180032b14c95b5f99b31e0f46f2ea20faba7439917bf3ca771ff39ad"
        ),
        "readable_annotations/52194540-background-adju.txt": (
            "3e3a9eaf17e388498477de1e4cf6189f149b87cd13b978b61d11f7570a15e5b6"
        ),
        "readable_annotations/5764728-background-adju.txt": (
            "22abfd3a0ec8f82c8f55d9e406fc87ecd6e8d95440bc62d65f5d14a668c05f0f"
        ),
        "readable_annotations/6173686-background-adju.txt": (
            "d9a18fc1c890f7e63344875bd52edcae6143f6932ea6d51421285a8724bb1a75"
        ),
        "readable_annotations/6431039-background-adju.txt": (
            "512afb627016b9c0c67fb91f0d20b9ca649f309864a3db34c98afecd8e3bdbf5"
        ),
        "readable_annotations/7898033-background-adju.txt": (
            "39b8a5e0131f70580d4f0266b25c63ae863a6d231217747ac11789c3882f8a7c"
        ),
        "readable_annotations/8781666-background-adju.txt": (
            "f04eec4923bcbfff325e7b69c837889ec6028db0e7b21974849a1d76908f9e2a"
        ),
        "readable_annotations/929877-background-adju.txt": (
            "4168ced6153e7f484a05e740897100c97813b6e85a30a4603e8d52ec914df343"
        ),
        "test-pid2anns-csfcube-background.json": ("2015cbf965377374e020b0ec133351ec1feb731b9a9c40da0e446ef6eee4fa5e"),
    },
    convert=_convert_files,
    tasks=[RetrievalTask.name],
    default_split="test",  # it has only 16 queries
)
