"""The `yake` and `textrank` baselines: score a document's keywords, and rank those that occur in each sentence."""

import sys
from itertools import pairwise

from simpletext_bench.baselines.phrases import MAX_PHRASE_WORDS, Phrase, find_content_spans, iter_subphrases
from simpletext_bench.baselines.term_selection import PhraseRankings, create_spotting_baseline
from simpletext_bench.text.languages import Language
from simpletext_bench.text.terms import TermFinder, normalize_term

_MAX_KEYWORD_LENGTH = 1000  # characters; well below the limit for a term in a run


def rank_with_yake(documents: list[dict[str, str]], language: str) -> PhraseRankings:
    import yake
    from tqdm import tqdm

    # Request all keywords without deduplication, since a sentence may contain none of its document's best.
    extractor = yake.KeywordExtractor(
        lan=Language(language).base_code, n=MAX_PHRASE_WORDS, top=sys.maxsize, dedup_lim=1
    )
    rankings = {}
    for document in tqdm(documents, desc="yake", delay=1):
        keywords = extractor.extract_keywords("\n".join(document.values()))
        # Lower is better. Iterate in reverse, so that of two spellings of a term the better score is retained.
        scores = {normalize_term(text): score for text, score in reversed(keywords) if len(text) <= _MAX_KEYWORD_LENGTH}
        finder = TermFinder(scores)
        for snt_id, text in document.items():
            rankings[snt_id] = [tuple(term.split()) for term in sorted(finder.find_terms(text), key=scores.__getitem__)]
    return rankings


def rank_with_textrank(documents: list[dict[str, str]], language: str) -> PhraseRankings:
    """Rank phrases by the summed PageRank of their words, in each document's graph of adjacent content words."""
    import networkx
    from tqdm import tqdm

    rankings: PhraseRankings = {}
    for document in tqdm(documents, desc="textrank", delay=1):
        spans_by_id = {snt_id: find_content_spans(text, language) for snt_id, text in document.items()}
        graph = networkx.Graph()
        for spans in spans_by_id.values():
            content_words = [word for span in spans for word in span]
            graph.add_nodes_from(content_words)
            graph.add_edges_from(pairwise(content_words))
        word_scores = networkx.pagerank(graph)
        rankings |= {snt_id: _rank_by_score_sum(spans, word_scores) for snt_id, spans in spans_by_id.items()}
    return rankings


def _rank_by_score_sum(spans: list[Phrase], word_scores: dict[str, float]) -> list[Phrase]:
    phrases = dict.fromkeys(phrase for span in spans for phrase in iter_subphrases(span))
    # Round, so that words in symmetric positions of the graph tie on every machine.
    return sorted(phrases, key=lambda phrase: -round(sum(word_scores[word] for word in phrase), 9))


YAKE_BASELINE = create_spotting_baseline("yake", "YAKE's keywords", rank_with_yake, ["yake"])
TEXTRANK_BASELINE = create_spotting_baseline("textrank", "TextRank's keywords", rank_with_textrank, ["networkx"])
