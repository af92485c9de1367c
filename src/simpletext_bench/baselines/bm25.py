"""The `bm25` baseline: BM25 over the titles and abstracts of the collection's corpus."""

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option
from simpletext_bench.text.words import split_words


def retrieve_documents(job: BaselineJob) -> list[Row]:
    """Rank the corpus for each query. Scores are divided by the top score, as the track requires the range 0 to 1."""
    import bm25s
    from bm25s.stopwords import STOPWORDS_EN

    corpus = job.target.indexed_sources.corpus
    stop_words = set(STOPWORDS_EN) if job.target.language.base_code == "en" else set()

    def extract_terms(text: str) -> list[str]:
        return [word for word in split_words(text) if word not in stop_words]

    doc_ids = list(corpus)
    document_terms = [extract_terms(f"{document.title} {document.abstract}") for document in corpus.values()]
    if not any(document_terms):
        raise InputError("The baseline bm25 requires a corpus with text. Add one to the collection with `corpus=`.")
    retriever = bm25s.BM25(k1=job.options["k1"], b=job.options["b"])
    retriever.index(document_terms, show_progress=False)
    run = []
    for query_id, query in job.target.source_texts.items():
        scores = retriever.get_scores_from_ids(retriever.get_tokens_ids(extract_terms(query)))
        ranking = (-scores).argsort(kind="stable")[: job.options["documents"]]
        run += [
            {"query_id": query_id, "doc_id": doc_ids[index], "rel_score": float(scores[index] / scores[ranking[0]])}
            for index in ranking
            if scores[index] > 0
        ]
    return run


BM25_BASELINE = Baseline(
    "bm25",
    ["retrieval"],
    "BM25 over the corpus's titles and abstracts, without stemming",
    retrieve_documents,
    options=[
        Option("documents", 100, "The maximum number of documents per query.", minimum=1),
        Option("k1", 1.2, "Term frequency saturation.", minimum=0),
        Option("b", 0.75, "The strength of document length normalisation.", minimum=0, maximum=1),
    ],
    extra=RequiredExtra("classic", ["bm25s"]),
)
