"""The `keybert` baseline: ranks a sentence's phrases by the similarity of their embeddings to the sentence's."""

import sys
from functools import cache, partial
from typing import Any

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.baselines.checkpoint import map_with_checkpoint
from simpletext_bench.baselines.models import DEVICE_OPTION, get_device, prepare_loading
from simpletext_bench.baselines.phrases import find_content_spans, iter_subphrases
from simpletext_bench.baselines.term_selection import LIMIT_OPTIONS, SPOTTING_TASKS, PhraseRankings, build_spotting_run
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option

_OPTIONS = (
    *LIMIT_OPTIONS,
    Option("model", "sentence-transformers/all-MiniLM-L6-v2", "A sentence-transformers model, by name or directory."),
    Option("batch_size", 128, "The number of sentences per batch.", minimum=1),
    DEVICE_OPTION,
)


def predict_terms(job: BaselineJob) -> list[Row]:
    return build_spotting_run(partial(_rank_phrases, job.options["model"], job.options["batch_size"]), job)


def _rank_phrases(model_name: str, batch_size: int, documents: list[dict[str, str]], language: str) -> PhraseRankings:
    sentences = {snt_id: text for document in documents for snt_id, text in document.items()}
    process_batch = partial(_extract_keywords, model_name, language)
    keyword_lists = map_with_checkpoint(
        "keybert", process_batch, list(sentences.values()), batch_size, [model_name, language]
    )
    return {
        snt_id: [tuple(keyword.split()) for keyword in keywords]
        for snt_id, keywords in zip(sentences, keyword_lists, strict=True)
    }


def _extract_keywords(model_name: str, language: str, sentences: list[str]) -> list[list[str]]:
    """Return all candidate phrases of each of `sentences`, best first."""
    from sklearn.feature_extraction.text import CountVectorizer

    extractor = _load_extractor(model_name, get_device())
    analyzer = partial(_list_candidates, language)
    if not any(map(analyzer, sentences)):  # KeyBERT fails on an empty vocabulary.
        return [[] for _ in sentences]
    results = extractor.extract_keywords(sentences, vectorizer=CountVectorizer(analyzer=analyzer), top_n=sys.maxsize)
    if len(sentences) == 1:  # KeyBERT unwraps the result for a single sentence.
        results = [results]
    return [[keyword for keyword, _ in scored_keywords] for scored_keywords in results]


def _list_candidates(language: str, sentence: str) -> list[str]:
    """Return the phrases of `sentence`. KeyBERT's default would join words across punctuation and stop words."""
    return [" ".join(phrase) for span in find_content_spans(sentence, language) for phrase in iter_subphrases(span)]


@cache
def _load_extractor(model_name: str, device: str) -> Any:
    from keybert import KeyBERT
    from sentence_transformers import SentenceTransformer

    with prepare_loading(model_name) as revision:
        return KeyBERT(SentenceTransformer(model_name, device=device, revision=revision))


KEYBERT_BASELINE = Baseline(
    "keybert",
    SPOTTING_TASKS,
    "KeyBERT's keywords",
    predict_terms,
    options=_OPTIONS,
    training="optional",
    extra=RequiredExtra("baselines", ["keybert", "sentence_transformers"]),
)
