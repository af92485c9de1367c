"""Indexing of queries and their corpus, and the alignment of a run into one ranking per query."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from simpletext_bench.errors import format_count, format_examples, format_value
from simpletext_bench.formats.records import Records
from simpletext_bench.metrics.items import TOP_DOCUMENT_COUNT, CorpusDocument, RetrievedDocuments
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.data import AlignedRun, Sources
from simpletext_bench.tasks.ids import check_run_ids, index_by_key
from simpletext_bench.tasks.retrieval.row_order import RowOrder, group_rows_by_query, rank_rows
from simpletext_bench.tasks.spreadsheet_ids import (
    check_rounded_ids,
    check_spreadsheet_id_corruption,
    check_unknown_id_corruption,
)

type Passages = Mapping[tuple[str, str], str]  # by query id and document id

MAX_PASSAGE_TOKENS_PER_TOPIC = 1000


@dataclass(frozen=True)
class RetrievalSources(Sources):
    """The queries. `documents` maps each query to its topic, so that a topic's queries are resampled together."""

    corpus: Mapping[str, CorpusDocument]  # by document id; empty if the collection has no corpus


@dataclass(frozen=True)
class RetrievalRun:
    retrieved: Mapping[str, RetrievedDocuments]  # by query id, for the queries that the run has rows for
    passages: Passages
    doc_id_records: Records = field(compare=False)  # the `doc_id` column, to locate errors that only the qrels reveal


def index_queries(sources: Records, corpus: Records | None) -> RetrievalSources:
    """Index the queries in `sources` by `query_id`, and the optional `corpus` by `doc_id`."""
    id_pairs = zip(sources["query_id"], sources["topic_id"], strict=True)
    topic_ids = {query_id: topic_id for query_id, topic_id in id_pairs if topic_id}
    texts = index_by_key(sources, sources["query_id"], "query_text")
    return RetrievalSources(texts, {} if corpus is None else _index_corpus(corpus), documents=topic_ids)


def check_query_and_document_ids(records: Records, queries: RetrievalSources, query_ids: Collection[str]) -> None:
    """Raise `InputError` if a spreadsheet changed an id in `records`, whose distinct query ids are `query_ids`."""
    if not all(map(query_ids.__contains__, queries.texts)):
        # No text identifies a row's query, so in a table "1.1" beside a missing "1.10" is ambiguous.
        text_fields = ["passage"] if "passage" in records.columns and not records.is_delimited else []
        check_spreadsheet_id_corruption(records, "query_id", text_fields, queries.texts)
    check_unknown_id_corruption(records, "doc_id", queries.corpus, "corpus")
    check_rounded_ids(records, "doc_id")


def align_retrieval_run(run: Records, queries: RetrievalSources) -> AlignedRun[RetrievalRun]:
    """Rank the documents of each query in `run`. Rows whose query is not in `queries` are ignored with a warning."""
    rows_by_query = group_rows_by_query(run["query_id"])
    check_query_and_document_ids(run, queries, rows_by_query)
    file_order = {query_id: rows for query_id, rows in rows_by_query.items() if query_id in queries.texts}
    warnings = []
    if len(file_order) < len(rows_by_query):
        warnings += check_run_ids(run, run["query_id"], queries.texts, example_key=next(iter(queries.texts)))

    doc_ids = np.fromiter(run["doc_id"], object, len(run))
    relevance_order, combined_order, tie_warnings = rank_rows(run, doc_ids, file_order)
    retrieved = {}
    for query_id in file_order:
        ranking = combined_ranking = _get_ranking(doc_ids, relevance_order[query_id])
        if combined_order is not relevance_order:
            combined_ranking = _get_ranking(doc_ids, combined_order[query_id])
        top_documents = [queries.corpus[doc_id] for doc_id in ranking[:TOP_DOCUMENT_COUNT] if doc_id in queries.corpus]
        retrieved[query_id] = RetrievedDocuments(ranking, combined_ranking, top_documents)

    passages = _collect_passages(run, file_order) if any(run["passage"]) else {}
    warnings += tie_warnings
    warnings += _get_passage_length_warnings(passages, queries)
    warnings += _get_unknown_document_warnings(retrieved, queries)
    doc_id_records = Records(run.file_name, run.position_unit, run.positions, {"doc_id": run["doc_id"]})
    return AlignedRun(RetrievalRun(retrieved, passages, doc_id_records), len(retrieved) / len(queries.texts), warnings)


def _index_corpus(corpus: Records) -> dict[str, CorpusDocument]:
    rows = zip(corpus["title"], corpus["abstract"], corpus["n_references"], strict=True)
    documents = [
        CorpusDocument(title or "", normalize_whitespace(abstract or ""), citation_count)
        for title, abstract, citation_count in rows
    ]
    return index_by_key(corpus, corpus["doc_id"], "title or abstract", documents)


def _get_ranking(doc_ids: np.ndarray, rows: np.ndarray) -> list[str]:
    """Return the document ids of `rows`, keeping only the first occurrence of each."""
    ranking: list[str] = doc_ids[rows].tolist()
    return ranking if len(set(ranking)) == len(ranking) else list(dict.fromkeys(ranking))


def _collect_passages(run: Records, file_order: RowOrder) -> Passages:
    """Return each retrieved document's distinct passages, joined. A document may have one row per passage."""
    passages: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # the inner dict is an ordered set
    for query_id, rows in file_order.items():
        for row_index in rows:
            if text := normalize_whitespace(run["passage"][row_index] or ""):
                passages[query_id, run["doc_id"][row_index]][text] = None
    return {key: " ".join(texts) for key, texts in passages.items()}


def _get_passage_length_warnings(passages: Passages, queries: RetrievalSources) -> list[str]:
    token_counts: Counter[str] = Counter()
    for (query_id, _), text in passages.items():
        token_counts[queries.documents.get(query_id, query_id)] += len(text.split())
    topic_ids = sorted(topic_id for topic_id, count in token_counts.items() if count > MAX_PASSAGE_TOKENS_PER_TOPIC)
    if not topic_ids:
        return []
    return [
        f"The passages of {format_count(len(topic_ids), 'topic')} have more than the limit of "
        f"{MAX_PASSAGE_TOKENS_PER_TOPIC:,} tokens: {format_examples(topic_ids, formatter=format_value)}. "
        "The scores are not affected."
    ]


def _get_unknown_document_warnings(retrieved: Mapping[str, RetrievedDocuments], queries: RetrievalSources) -> list[str]:
    if not queries.corpus:
        return []
    retrieved_ids: set[str] = set().union(*(documents.by_relevance for documents in retrieved.values()))
    unknown_ids = sorted(retrieved_ids - queries.corpus.keys())
    if not unknown_ids:
        return []
    examples = format_examples(unknown_ids, formatter=format_value)
    return [
        f"The corpus lacks {format_count(len(unknown_ids), 'document')}: {examples}. Check the run's `doc_id` values."
    ]
