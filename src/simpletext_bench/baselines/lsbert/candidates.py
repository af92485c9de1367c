"""Combines, filters and rescores the candidate substitutes of complex words."""

from collections.abc import Container, Mapping, Sequence
from statistics import fmean
from typing import Any

from simpletext_bench.baselines.checkpoint import map_with_checkpoint
from simpletext_bench.baselines.lsbert.context import WordContext
from simpletext_bench.baselines.models import WordEncoder
from simpletext_bench.errors import InputError

type CandidateScores = dict[str, float]  # by word; higher is better, on the scale of a log probability

_DEMOTION_PENALTY = 2.0
_SIMILARITY_WEIGHT = 7.5  # of a cosine similarity, which is added to a log probability
_SIMILARITY_BATCH_SIZE = 8
_TAGGER_WINDOW = 5  # words on each side, which is the receptive field of spaCy's convolutional taggers
_TAGGER_BATCH_SIZE = 8
_EQUIVALENT_TAGS = {"AUX": "VERB", "PROPN": "NOUN"}


def select_top_candidates(scores: CandidateScores, max_count: int | None = None) -> CandidateScores:
    """Return the best `max_count` candidates of `scores`, or all of them, best first."""
    return dict(sorted(scores.items(), key=lambda pair: -pair[1])[:max_count])


def union_candidates(scores_by_model: Sequence[CandidateScores]) -> CandidateScores:
    """Return each candidate's mean score. A model that did not propose it contributes its own lowest score."""
    min_scores = [min(scores.values(), default=0) for scores in scores_by_model]
    words = dict.fromkeys(word for scores in scores_by_model for word in scores)
    return {
        word: fmean(scores.get(word, min_score) for scores, min_score in zip(scores_by_model, min_scores, strict=True))
        for word in words
    }


def intersect_candidates(scores_by_model: Sequence[CandidateScores]) -> CandidateScores:
    """Return the mean score of each candidate that all models proposed."""
    return {
        word: score
        for word, score in union_candidates(scores_by_model).items()
        if all(word in scores for scores in scores_by_model)
    }


def demote_candidates(scores: CandidateScores, accepted_words: Container[str]) -> CandidateScores:
    """Penalise the candidates that are not in `accepted_words`. Unlike removal, this tolerates tagging errors."""
    return {word: score if word in accepted_words else score - _DEMOTION_PENALTY for word, score in scores.items()}


def remove_inflections(complex_word: str, scores: CandidateScores, language: str) -> CandidateScores:
    """Remove the candidates that are `complex_word` or another form of its lemma."""
    from simplemma import lemmatize

    excluded_forms = {complex_word.lower(), lemmatize(complex_word.lower(), language)}
    return {
        word: score for word, score in scores.items() if excluded_forms.isdisjoint([word, lemmatize(word, language)])
    }


def deduplicate_by_lemma(scores: CandidateScores, language: str) -> CandidateScores:
    """Retain only the best-scoring form of each lemma."""
    from simplemma import lemmatize

    best_form_by_lemma: dict[str, str] = {}
    for word in select_top_candidates(scores):
        best_form_by_lemma.setdefault(lemmatize(word, language), word)
    return {word: scores[word] for word in best_form_by_lemma.values()}


def rescore_by_simplicity(scores: CandidateScores, simplicity: Mapping[str, float], weight: float) -> CandidateScores:
    """Add `simplicity` to `scores`. The scores are divided by `weight`, so that infinity ranks by simplicity alone."""
    return {word: score / weight + simplicity[word] for word, score in scores.items()}


def rescore_by_similarity(
    scores_by_item: Sequence[CandidateScores], complex_words: Sequence[str], encoder: WordEncoder
) -> list[CandidateScores]:
    """Add each candidate's similarity to its complex word, since a masked model favours any word that fits."""
    embeddings: dict[str, Any] = {}

    def compute_similarities(batch: list[list[str]]) -> list[list[float]]:
        if new_words := sorted({word for words in batch for word in words} - embeddings.keys()):
            embeddings.update(zip(new_words, _embed_words(encoder, new_words), strict=True))
        return [
            [float(embeddings[complex_word] @ embeddings[candidate]) for candidate in candidates]
            for complex_word, *candidates in batch
        ]

    inputs = [[word.lower(), *scores] for word, scores in zip(complex_words, scores_by_item, strict=True)]
    similarities_by_item = map_with_checkpoint(
        "Meaning", compute_similarities, inputs, _SIMILARITY_BATCH_SIZE, encoder.cache_key
    )
    return [
        {word: scores[word] + _SIMILARITY_WEIGHT * cosine for word, cosine in zip(scores, similarities, strict=True)}
        for scores, similarities in zip(scores_by_item, similarities_by_item, strict=True)
    ]


def load_tagger(name: str) -> Any:
    """Load the spaCy pipeline `name` for part-of-speech tagging, or raise InputError."""
    import spacy

    try:
        return spacy.load(name, exclude=["parser", "ner", "lemmatizer"])
    except (OSError, ValueError, AttributeError):  # AttributeError: `name` is a package, but not a pipeline.
        raise InputError(
            f"Could not load the spaCy pipeline {name}. Install it with python -m spacy download {name}, "
            'select another with `tagger=`, or set `pos_filter="off"`.'
        ) from None


def filter_by_part_of_speech(
    scores_by_item: Sequence[CandidateScores], contexts: Sequence[WordContext], tagger: Any
) -> list[CandidateScores]:
    """Retain the candidates that get the complex word's tag when they replace it in the sentence.

    If no candidate of an item does, the complex word's tag is probably wrong, and all are retained.
    """

    def filter_batch(batch: list[tuple[WordContext, list[str]]]) -> list[list[str]]:
        return [_select_words_with_same_tag(tagger, context, words) for context, words in batch]

    inputs = [
        (context.crop_to_window(_TAGGER_WINDOW), list(scores))
        for context, scores in zip(contexts, scores_by_item, strict=True)
    ]
    words_by_item = map_with_checkpoint(
        "Parts of speech", filter_batch, inputs, _TAGGER_BATCH_SIZE, [str(tagger.path), tagger.meta["version"]]
    )
    return [
        {word: scores[word] for word in words} or scores
        for scores, words in zip(scores_by_item, words_by_item, strict=True)
    ]


def _embed_words(encoder: WordEncoder, words: list[str]) -> Any:
    """Return the mean-pooled hidden states of each of `words`, normalised to unit length."""
    import torch

    with torch.inference_mode():
        output, attention_mask = encoder.encode_words(words)
        state_sums = (output.last_hidden_state.float() * attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(state_sums).cpu().numpy()


def _select_words_with_same_tag(tagger: Any, context: WordContext, words: list[str]) -> list[str]:
    if " " in context.word:  # A phrase has no single tag: "a granel" is a preposition and a noun.
        return words
    word_offset = len(context.before)

    def get_tag(document: Any) -> str:
        tag = next((token.pos_ for token in document if token.idx + len(token) > word_offset), "")
        return _EQUIVALENT_TAGS.get(tag, tag)

    complex_word_tag, *tags = map(get_tag, tagger.pipe(map(context.replace_word, [context.word, *words])))
    return [word for word, tag in zip(words, tags, strict=True) if tag == complex_word_tag]
