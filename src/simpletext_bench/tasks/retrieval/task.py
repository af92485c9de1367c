"""SimpleText Task 1 of 2022 to 2024: retrieve the scientific abstracts that a lay reader needs for a query."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import override

from simpletext_bench.errors import InputError, InvalidRunError, format_count
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.items import TOP_DOCUMENT_COUNT, CorpusDocument, QueryItem, RetrievedDocuments
from simpletext_bench.tasks.annotation_spec import ID_SCHEMA, AnnotationSpec, Aspect, CollectionView
from simpletext_bench.tasks.base import RecordsByTable, Task
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Predictions, References, ScoreVariant, compute_fingerprint
from simpletext_bench.tasks.ids import check_reference_ids, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import ExampleLines, ItemText, ReportSpec, mark_unchanged
from simpletext_bench.tasks.retrieval.rankings import (
    MAX_PASSAGE_TOKENS_PER_TOPIC,
    RetrievalRun,
    RetrievalSources,
    align_retrieval_run,
    check_query_and_document_ids,
    index_queries,
)
from simpletext_bench.tasks.spreadsheet_ids import check_unknown_id_corruption
from simpletext_bench.tasks.text_limits import TextLimit

_PASSAGE_VARIANT = ScoreVariant(keys=("fkgl_at_10", "length_at_10"))


@dataclass(frozen=True)
class Qrels(References):
    """The relevance judgements of each judged query."""

    queries: RetrievalSources
    table: Records | None = field(default=None, compare=False)  # the rows, if a spreadsheet may have saved them

    @cached_property
    def judged_doc_ids(self) -> set[str]:
        return set().union(*(item.grades for item in self.item_sets[0].items))

    @override
    def to_run_rows(self) -> list[Row]:
        return [
            {"query_id": query_id, "doc_id": doc_id, "rel_score": grade}
            for query_id, item in self.item_sets[0].pair_with_ids()
            for doc_id, grade in item.grades.items()
        ]


class RetrievalReportSpec(ReportSpec):
    """Displays a query's top documents.

    The `term` of each `ItemText` is a document id. Its `text` is the rank and title for a prediction, and the grade
    for a reference.
    """

    resampling_unit = "topic"

    @override
    def get_prediction_texts(self, run: RetrievalRun, sources: RetrievalSources, ids: Iterable[str]) -> list[ItemText]:
        texts = []
        for query_id in filter(run.retrieved.__contains__, ids):
            for rank, doc_id in enumerate(run.retrieved[query_id].by_relevance[:TOP_DOCUMENT_COUNT], start=1):
                title = sources.corpus[doc_id].title if doc_id in sources.corpus else ""
                texts.append(ItemText(query_id, sources.texts[query_id], f"{rank}. {title}".strip(), doc_id))
        return texts

    @override
    def get_reference_texts(self, references: References, sources: RetrievalSources) -> list[ItemText]:
        return [
            ItemText(query_id, sources.texts[query_id], str(grade), doc_id)
            for query_id, item in references.item_sets[0].pair_with_ids()
            for doc_id, grade in item.grades.items()
        ]

    @override
    def build_reference_lines(self, references: Sequence[ItemText]) -> ExampleLines:
        ids_by_grade: defaultdict[int, list[str]] = defaultdict(list)
        for reference in references:
            ids_by_grade[int(reference.text)].append(reference.term)
        return [
            (f"Grade {grade}: {format_count(len(doc_ids), 'document')}", [("", ", ".join(sorted(doc_ids)))])
            for grade, doc_ids in sorted(ids_by_grade.items(), reverse=True)
        ]

    @override
    def build_prediction_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        grades = {reference.term: int(reference.text) for reference in references}
        return [
            (f"{doc_id}: not judged", [("", text)])
            if (grade := grades.get(doc_id)) is None
            else (f"{doc_id}: grade {grade}", [("correct" if grade > 0 else "incorrect", text)])
            for _, _, text, doc_id, _ in predictions
        ]

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        grades = {reference.term: int(reference.text) for reference in references}
        lines = [("Query", mark_unchanged(predictions[0].source))]
        for prediction in predictions:
            doc_id = prediction.term
            label = f"{doc_id}: grade {grades[doc_id]}" if doc_id in grades else f"{doc_id}: not judged"
            lines.append((label, [("added" if grades.get(doc_id) else "", prediction.text)]))
        retrieved_ids = {prediction.term for prediction in predictions}
        missed_ids = [doc_id for doc_id, grade in grades.items() if grade and doc_id not in retrieved_ids]
        if missed_ids:
            missed_ids.sort(key=lambda doc_id: (-grades[doc_id], doc_id))
            label = f"Relevant, and not among the first {TOP_DOCUMENT_COUNT}: {len(missed_ids):,}"
            text = ", ".join(f"{doc_id} (grade {grades[doc_id]})" for doc_id in missed_ids[:TOP_DOCUMENT_COUNT])
            lines.append((label, mark_unchanged(text)))
        return lines


class RetrievalAnnotationSpec(AnnotationSpec):
    """Judges grade the relevance of the runs' top documents. The judgements become the qrels."""

    sheet_columns = ("query_id", "query_text", "doc_id", "title", "text")
    source_field = "query_text"
    instructions = "Each row has a query, and a document that a system retrieved for it. Judge the document as a whole."
    aspects = (Aspect("relevance", "How relevant is it? 0 is not at all, 1 partly and 2 fully.", "grade", range(3)),)
    creates_references = True

    def __init__(self) -> None:
        self.subject_fields = {"query_id": ID_SCHEMA, "doc_id": ID_SCHEMA}

    @override
    def build_run_rows(self, run: RetrievalRun, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        """Return the top documents of both rankings. `text` is the run's passage, shown if there is no abstract."""
        rows = []
        for query_id in filter(run.retrieved.__contains__, ids):
            retrieved = run.retrieved[query_id]
            top_ids = [*retrieved.by_relevance[:TOP_DOCUMENT_COUNT], *retrieved.by_combined_score[:TOP_DOCUMENT_COUNT]]
            for doc_id in dict.fromkeys(top_ids):
                rows.append({"query_id": query_id, "doc_id": doc_id, "text": run.passages.get((query_id, doc_id), "")})
        return rows

    @override
    def get_context_columns(self, row: Row, collection: CollectionView) -> Row:
        document = collection.indexed_sources.corpus.get(row["doc_id"])
        title, abstract = (document.title, document.abstract) if document else ("", "")
        return super().get_context_columns(row, collection) | {"title": title, "text": abstract or row.get("text", "")}


class RetrievalTask(Task[RetrievalSources, Qrels, RetrievalRun]):
    name = "retrieval"
    leaderboard_prefix = "ret"
    metadata = TaskMetadata(
        title="Find relevant abstracts",
        summary="Find the scientific abstracts that best serve a lay reader's query, and rank them.",
        paper="SimpleText 2022 to 2024, Task 1",
        run_rules=(
            "Submit one row for each retrieved document of a query. Documents are ranked by the first of these that "
            "the run has: `rel_score`, `rank`, `comb_score`, row order.",
            "A TREC run is also accepted: lines of `query_id Q0 doc_id rank score run_id`. "
            "As in trec_eval, the score determines the order.",
            "So are MS MARCO's lines of `query_id doc_id rank`, and the JSON of pytrec_eval and BEIR, which maps each "
            "query to its documents' scores.",
            f"SimpleText allows {MAX_PASSAGE_TOKENS_PER_TOPIC:,} tokens of passages per topic. A run with more gets a "
            "warning.",
        ),
        scoring_rules=("Documents are judged, not passages. A repeated document counts once, at its best rank.",),
        implementation_notes=(
            "As in trec_eval, scores are compared as 32-bit floats, and ties are ordered by `doc_id` as text, "
            "descending.",
            "A run with only one of `rel_score` and `comb_score`, and no `rank`, is ranked by that score in all "
            "columns.",
            "A ranking is truncated only if the collection sets the option `depth`.",
        ),
    )
    declared_item_sets = (ItemSet(QueryItem, (), ()),)
    id_fields = ("query_id",)
    default_metrics = ("ranking", "retrieved_texts")
    primary_key = "ndcg_at_10"
    report_spec = RetrievalReportSpec()
    annotation_spec = RetrievalAnnotationSpec()

    @property
    @override
    def text_limit(self) -> TextLimit:
        return TextLimit("passage", "query_text", 5_000_000)  # 1,000 passages of 5,000 characters

    @override
    def index_sources(self, tables: RecordsByTable) -> RetrievalSources:
        return index_queries(tables["source"], tables.get("corpus"))

    @override
    def index_references(self, tables: RecordsByTable, sources: RetrievalSources, config: CollectionConfig) -> Qrels:
        records = tables["reference"]
        check_query_and_document_ids(records, sources, set(records["query_id"]))
        check_reference_ids(records, records["query_id"], sources.texts)
        keys = list(zip(records["query_id"], records["doc_id"], strict=True))
        grades_by_query: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for (query_id, doc_id), grade in index_by_key(records, keys, "relevance").items():
            if grade >= 0:  # a negative grade means not judged
                grades_by_query[query_id][doc_id] = grade
        if not any(any(grades.values()) for grades in grades_by_query.values()):
            raise InputError(f"{records.file_name}: `relevance` must be above 0 in at least one row.")
        template_item = QueryItem(
            {},
            depth=config.options.get("depth"),
            has_abstracts=any(document.abstract for document in sources.corpus.values()),
            has_references=any(document.citation_count is not None for document in sources.corpus.values()),
        )
        ids = [query_id for query_id in sources.texts if query_id in grades_by_query]
        items = [replace(template_item, grades=grades_by_query[query_id]) for query_id in ids]
        return Qrels([ItemSet(QueryItem, ids, items)], sources, records if records.is_delimited else None)

    @override
    def align_run(self, run: Records, sources: RetrievalSources) -> AlignedRun[RetrievalRun]:
        return align_retrieval_run(run, sources)

    @override
    def check_run_locally(self, run: RetrievalRun, references: Qrels) -> None:
        """Check the document ids of the run and of the qrels against each other for changes by a spreadsheet."""
        corpus = references.queries.corpus
        try:
            check_unknown_id_corruption(run.doc_id_records, "doc_id", references.judged_doc_ids, "qrels", corpus)
        except InputError as error:
            raise InvalidRunError(*error.reasons) from None
        if references.table is not None and not corpus:  # with a corpus, `index_references` has checked the qrels
            check_unknown_id_corruption(references.table, "doc_id", set(run.doc_id_records["doc_id"]), "run")

    @override
    def get_predictions(self, run: RetrievalRun, item_set: ItemSet) -> Predictions:
        submitted = list(map(run.retrieved.get, item_set.ids))
        return Predictions([retrieved or RetrievedDocuments() for retrieved in submitted], submitted)

    @override
    def get_signature(self, references: Qrels, config: CollectionConfig) -> dict[str, str]:
        signature = {"ties": "float32-doc_id", "depth": str(config.options.get("depth", "all"))}
        if references.queries.corpus:
            signature["corpus"] = compute_fingerprint(references.queries.corpus)
        return signature

    @override
    def build_analyses(
        self, run: RetrievalRun, references: Qrels
    ) -> dict[str, tuple[ItemSet, Sequence[RetrievedDocuments]]]:
        """Return the run's top passages, so that the report can score their readability and length."""
        predictions = {}
        for query_id, retrieved in run.retrieved.items():
            keys = [(query_id, doc_id) for doc_id in retrieved.by_relevance[:TOP_DOCUMENT_COUNT]]
            if top_passages := [CorpusDocument("", run.passages[key]) for key in keys if key in run.passages]:
                predictions[query_id] = RetrievedDocuments(top_documents=top_passages)
        if not predictions:
            return {}
        items = [QueryItem({}, has_abstracts=True)] * len(predictions)
        item_set = ItemSet(QueryItem, list(predictions), items, variants=(_PASSAGE_VARIANT,))
        return {"The run's own passages": (item_set, list(predictions.values()))}
