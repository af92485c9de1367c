"""CompLex: words and two-word phrases with crowd-judged complexity. The spotting tasks get its biomedical rows."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from simpletext_bench.formats.text import split_lines
from simpletext_bench.importers.base import (
    SPLITS,
    CollectionTables,
    ImportedDataset,
    Importer,
    ImportOptions,
    SplitRow,
    TablesBySplit,
    compute_short_hash,
    group_rows_by_split,
)
from simpletext_bench.tasks.lexical_complexity import LexicalComplexityTask
from simpletext_bench.tasks.term_spotting import ComplexitySpottingTask, TermSpottingTask
from simpletext_bench.text.terms import normalize_term

# For each task: its lowest grade, and the maximum complexity of every grade but the last. The bounds of 2023 are the
# tertiles. Those of 2022 subdivide them, so that its default three-point scale agrees with 2023.
_GRADE_SCALES = {
    ComplexitySpottingTask.name: (1, [0.18, 0.25, 0.30, 0.35, 0.40, 0.50]),
    TermSpottingTask.name: (0, [0.25, 0.40]),
}


class _Rating(NamedTuple):
    split: str
    is_single_word: bool
    item_id: str
    domain: str
    sentence: str
    term: str
    complexity: float


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    convert = _convert_to_complexities if options.task == LexicalComplexityTask.name else _convert_to_graded_terms
    return convert(list(_iter_ratings(files)))


def _iter_ratings(files: Mapping[str, bytes]) -> Iterator[_Rating]:
    for split, upstream_split in zip(SPLITS, ("train", "trial", "test"), strict=True):
        for term_type in ("single", "multi"):
            for line in split_lines(files[f"lcp_{term_type}_{upstream_split}.tsv"].decode())[1:]:
                item_id, domain, sentence, term, complexity = line.split("\t")  # quotes in these files are text
                yield _Rating(split, term_type == "single", item_id, domain, sentence, term, float(complexity))


def _convert_to_complexities(ratings: list[_Rating]) -> ImportedDataset:
    def build_tables(rows: list[_Rating]) -> CollectionTables:
        return {
            "source": [
                {"id": row.item_id, "sentence": row.sentence, "token": row.term, "corpus": row.domain} for row in rows
            ],
            "reference": [{"id": row.item_id, "complexity": row.complexity} for row in rows],
        }

    splits = {split: [rating for rating in ratings if rating.split == split] for split in SPLITS}
    splits |= {f"{split}-single": [row for row in splits[split] if row.is_single_word] for split in SPLITS[1:]}
    notes = [
        "The splits are SemEval-2021's, and share some sentences, with other tokens. They have single words and "
        "phrases; dev-single and test-single have only the single words.",
        "These sources name the terms of CompLex's spotting tasks, so a build with both stops unless the spotting "
        "references are public.",
    ]
    tables = {(LexicalComplexityTask.name, split): build_tables(rows) for split, rows in splits.items()}
    return ImportedDataset(tables, notes, settings={"source_fields": ["corpus"]})


def _convert_to_graded_terms(all_ratings: list[_Rating]) -> ImportedDataset:
    splits_by_sentence: defaultdict[str, list[str]] = defaultdict(list)
    ratings: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    biomedical_ratings = [rating for rating in all_ratings if rating.domain == "biomed"]
    for rating in biomedical_ratings:
        splits_by_sentence[rating.sentence].append(rating.split)
        ratings[rating.sentence][normalize_term(rating.term)].append(rating.complexity)

    def iter_rows(lowest_grade: int, upper_bounds: list[float]) -> Iterator[SplitRow]:
        for sentence, ratings_by_term in ratings.items():
            split, snt_id = splits_by_sentence[sentence][-1], f"complex_{compute_short_hash(sentence)}"
            yield split, "source", {"snt_id": snt_id, "source_snt": sentence}
            for term, values in ratings_by_term.items():
                grade = lowest_grade + bisect_left(upper_bounds, round(fmean(values), 9))
                yield split, "reference", {"snt_id": snt_id, "term": term, "difficulty": grade}

    tables: TablesBySplit = {}
    for task, scale in _GRADE_SCALES.items():
        tables |= group_rows_by_split(task, iter_rows(*scale))
    duplicate_count = sum(len(values) - 1 for by_term in ratings.values() for values in by_term.values())
    cross_split_count = sum(len(set(splits)) > 1 for splits in splits_by_sentence.values())
    notes = [
        f"Dropped {len(all_ratings) - len(biomedical_ratings):,} rows that are not biomedical.",
        f"Moved {cross_split_count} sentences that occur in several splits to the last of them.",
        *([f"Averaged {duplicate_count} repeated ratings of a term in a sentence."] if duplicate_count else []),
        "Most sentences have one judged term, so precision is low for any run with more.",
    ]
    return ImportedDataset(tables, notes)


COMPLEX = Importer(
    name="complex",
    title="CompLex",
    credit="Shardlow, Cooper and Zampieri (2020): CompLex, with complexity judged by crowd workers.",
    licence="CC BY 4.0",
    repository="MMU-TDMLab/CompLex",
    commit="4b31c2bd34da4c1265f9db3d727d95ee23099f14",
    sha256={
        "test-labels/lcp_multi_test.tsv": "59669b0a546f2bd4cb7b23271e4c8d555e24c862948aae76aaa7b957db736372",
        "train/lcp_multi_train.tsv": "8bd1e51343ac36e975deed6ee45926d0fd91a3fe2dd0f94cc37272b69441b2df",
        "trial/lcp_multi_trial.tsv": "7ebaa82428381458c7e0abcd4c712099ccd435b1c4393c623e7b02bc308810a8",
        "test-labels/lcp_single_test.tsv": "846ef133c72cfa0547a285dc9060e74e87a8e9ad3a0de149e2cf680c12f611ed",
        "train/lcp_single_train.tsv": "12142b2653edfbedf27452e9b0e9d14d2808a90950319a013b91245d567379e0",
        "trial/lcp_single_trial.tsv": "67bb6ef05cb1a690eb78a948592ef8693fbf8f5db451762522ecb02e8e47d9ab",
    },
    convert=_convert_files,
    tasks=list(_GRADE_SCALES),
    explicit_tasks=[LexicalComplexityTask.name],
)
