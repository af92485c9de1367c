"""Builds a spotting run from a ranking of each sentence's phrases: selects the terms and grades their difficulty."""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, cast

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.baselines.logistic_regression import fit_logistic_regression
from simpletext_bench.baselines.phrases import (
    MAX_PHRASE_WORDS,
    NO_WORDS_MESSAGE,
    Phrase,
    compute_word_rarity,
    group_sentences_by_document,
    tokenize_lowercase,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.items import TermSpottingItem
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.options import Option
from simpletext_bench.tasks.term_spotting import ComplexitySpottingTask, SpottingTask, TermSpottingTask
from simpletext_bench.text.terms import normalize_term

type TermGrades = dict[str, int]  # by run field
type PhraseRankings = dict[str, list[Phrase]]  # by `snt_id`, best first
# Takes each document's sentences by `snt_id`, and the language code.
type PhraseRanker = Callable[[list[dict[str, str]], str], PhraseRankings]

# For each task: the lowest difficulty, and the word rarity at which each higher difficulty starts.
_RARITY_SCALES = {
    TermSpottingTask.name: (0, [0.70, 0.85]),
    ComplexitySpottingTask.name: (1, [0.60, 0.70, 0.75, 0.80, 0.85, 0.95]),
}
_DEFAULT_MAX_TERMS = 3
_DEFAULT_MAX_WORDS = 2

SPOTTING_TASKS = (ComplexitySpottingTask.name, TermSpottingTask.name)
LIMIT_OPTIONS = (
    Option(
        "terms",
        0,
        f"The maximum terms per sentence. 0 selects the best value on the training data, or else {_DEFAULT_MAX_TERMS}.",
        minimum=0,
        maximum=MAX_TERMS_PER_SENTENCE,
    ),
    Option(
        "words",
        0,
        f"The maximum words per term. 0 selects the best value on the training data, or else {_DEFAULT_MAX_WORDS}.",
        minimum=0,
        maximum=MAX_PHRASE_WORDS,
    ),
)


def create_spotting_baseline(
    name: str, summary: str, rank_phrases: PhraseRanker, modules: Sequence[str] = ()
) -> Baseline:
    """Declare a baseline for both spotting tasks. `modules` are those that `rank_phrases` imports from "classic"."""
    return Baseline(
        name,
        SPOTTING_TASKS,
        summary,
        partial(build_spotting_run, rank_phrases),
        options=LIMIT_OPTIONS,
        training="optional",
        extra=RequiredExtra("classic", ["sklearn", *modules]),
    )


def build_spotting_run(rank_phrases: PhraseRanker, job: BaselineJob) -> list[Row]:
    """Select each sentence's terms from the ranking by `rank_phrases`, and grade them."""
    max_terms, max_words = _select_limits(rank_phrases, job)
    rankings = _rank_collection(rank_phrases, job.target)
    terms_by_id = {
        # A sentence that has only stop words falls back to its longest word.
        snt_id: select_terms(rankings[snt_id], max_terms, max_words) or sorted(tokenize_lowercase(text), key=len)[-1:]
        for snt_id, text in job.target.source_texts.items()
    }
    if not any(terms_by_id.values()):
        raise InputError(NO_WORDS_MESSAGE)
    grades = grade_terms(sorted(set().union(*terms_by_id.values())), job)
    return [
        {"snt_id": snt_id, "term": term, "term_rank_snt": rank, **grades[term]}
        for snt_id, terms in terms_by_id.items()
        for rank, term in enumerate(terms, start=1)
    ]


def select_terms(ranking: Iterable[Phrase], max_terms: int, max_words: int) -> list[str]:
    """Return the first `max_terms` phrases of `ranking` that have at most `max_words` words and share no word."""
    terms: list[str] = []
    used_words: set[str] = set()
    for phrase in ranking:
        if len(terms) < max_terms and len(phrase) <= max_words and used_words.isdisjoint(phrase):
            terms.append(" ".join(phrase))
            used_words.update(phrase)
    return terms


def grade_terms(terms: list[str], job: BaselineJob) -> dict[str, TermGrades]:
    """Grade `terms` with a classifier that is trained on `job.train`, or without graded examples by word rarity."""
    task, config = cast(SpottingTask, job.target.task), job.target.setup
    examples = _list_graded_examples(task, job)
    if not examples:
        min_difficulty, rarity_bounds = _RARITY_SCALES[task.lineage[-1]]
        rarities = {term: max(_compute_word_rarities(term, config.language)) for term in terms}
        return {
            term: task.convert_difficulty(min_difficulty + bisect(rarity_bounds, rarity), config)
            for term, rarity in rarities.items()
        }
    train_features, target_features = _extract_features([term for term, _ in examples], terms, config.language)
    # Train one classifier per scale: the most probable of five grades need not lie in the most probable of three.
    grades_by_field = {
        field: _predict_grades(train_features, [grades[field] for _, grades in examples], target_features)
        for field in task.scales.values()
    }
    return {
        term: {field: grades[index] for field, grades in grades_by_field.items()} for index, term in enumerate(terms)
    }


def _rank_collection(rank_phrases: PhraseRanker, collection: Collection) -> PhraseRankings:
    return rank_phrases(group_sentences_by_document(collection), collection.setup.language)


def _select_limits(rank_phrases: PhraseRanker, job: BaselineJob) -> tuple[int, int]:
    """Return `max_terms` and `max_words`. A limit that the options leave at 0 is tuned for F1 on `job.train`."""
    max_terms, max_words = job.options["terms"], job.options["words"]
    if job.train is None or (max_terms and max_words):
        return max_terms or _DEFAULT_MAX_TERMS, max_words or _DEFAULT_MAX_WORDS
    grid = product(
        [max_terms] if max_terms else range(1, MAX_TERMS_PER_SENTENCE + 1),
        [max_words] if max_words else range(1, MAX_PHRASE_WORDS + 1),
    )
    rankings = _rank_collection(rank_phrases, job.train)
    return max(grid, key=partial(_compute_f1, rankings, job.train.references.items_by_sentence))


def _compute_f1(rankings: PhraseRankings, items: Mapping[str, TermSpottingItem], limits: tuple[int, int]) -> float:
    """Return the micro-averaged F1 on `items` of the terms that are selected from `rankings` under `limits`."""
    match_count = term_count = 0
    for snt_id, item in items.items():
        terms = select_terms(rankings[snt_id], *limits)
        match_count += sum(normalize_term(term) in item.gold for term in terms)
        term_count += len(terms) + len(item.gold)
    return 2 * match_count / term_count


def _list_graded_examples(task: SpottingTask, job: BaselineJob) -> list[tuple[str, TermGrades]]:
    return [
        (judgement.corrected or term, grades)
        for term, judgement in (job.train.references.list_judged_terms() if job.train else [])
        if judgement.difficulty is not None
        and (grades := task.convert_difficulty(judgement.difficulty, job.target.setup))
    ]


def _compute_word_rarities(term: str, language: str) -> list[float]:
    return [compute_word_rarity(word, language) for word in tokenize_lowercase(term) or [term]]


def _compute_numeric_features(term: str, language: str) -> list[float]:
    rarities = _compute_word_rarities(term, language)
    return [max(rarities), min(rarities), len(rarities), len(term), any(map(str.isdigit, term))]


def _extract_features(train_terms: list[str], target_terms: list[str], language: str) -> tuple[Any, Any]:
    """Return the feature matrices of `train_terms` and `target_terms`: numeric features and character n-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    numeric_features = FunctionTransformer(lambda terms: [_compute_numeric_features(term, language) for term in terms])
    character_ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    transformer = make_union(make_pipeline(numeric_features, StandardScaler()), character_ngrams)
    return transformer.fit_transform(train_terms), transformer.transform(target_terms)


def _predict_grades(train_features: Any, train_grades: list[int], target_features: Any) -> list[int]:
    if len(set(train_grades)) == 1:  # Logistic regression requires two classes.
        return train_grades[:1] * int(target_features.shape[0])
    return list(map(int, fit_logistic_regression(train_features, train_grades).predict(target_features)))
