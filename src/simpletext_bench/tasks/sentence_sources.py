"""Indexing and statistics for sources that have one sentence per `snt_id`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from simpletext_bench.formats.records import Records, Row
from simpletext_bench.tasks.data import Sources
from simpletext_bench.tasks.ids import index_by_key
from simpletext_bench.tasks.report_spec import JudgedCounts


def index_sentences(sources: Records) -> Sources:
    """Index `source_snt` and the optional `doc_id` by `snt_id`."""
    id_pairs = zip(sources["snt_id"], sources["doc_id"], strict=True)
    documents = {snt_id: doc_id for snt_id, doc_id in id_pairs if doc_id is not None}
    return Sources(index_by_key(sources, sources["snt_id"], "source_snt"), documents=documents)


def count_judged_by_query(source_rows: Sequence[Row], term_counts: Mapping[str, int]) -> list[JudgedCounts]:
    """Return a table of the judged sentences and terms per query, or no table if `source_rows` name no query.

    `term_counts` maps each judged sentence's id to its number of judged terms. A sentence that several queries
    retrieved counts once in the total.
    """

    def count_sentences_and_terms(snt_ids: Iterable[str]) -> list[int]:
        counts = [term_counts[snt_id] for snt_id in snt_ids]
        return [len(counts), sum(counts)]

    ids_by_query: defaultdict[str, set[str]] = defaultdict(set)
    for row in source_rows:
        query = row.get("query_text") or row.get("query_id")
        if query is not None and row["snt_id"] in term_counts:
            ids_by_query[str(query)].add(row["snt_id"])
    if not ids_by_query:
        return []
    if ids_without_query := term_counts.keys() - set().union(*ids_by_query.values()):
        ids_by_query["(no query)"] = ids_without_query
    queries = sorted(ids_by_query, key=lambda query: (-len(ids_by_query[query]), query))
    rows = {query: count_sentences_and_terms(ids_by_query[query]) for query in queries}
    return [JudgedCounts("query", ["Sentences", "Sentence-term pairs"], rows, count_sentences_and_terms(term_counts))]
