"""Trains a classifier that selects the sentences of a document to delete, and edits the others by rule."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.baselines.logistic_regression import fit_logistic_regression
from simpletext_bench.baselines.phrases import tokenize_lowercase
from simpletext_bench.baselines.plan_and_edit.dependencies import compute_dependency_closure, find_sentence_dependencies
from simpletext_bench.baselines.plan_and_edit.rules import remove_leading_connective, remove_statistics, split_clauses
from simpletext_bench.baselines.plan_and_edit.substitutions import substitute_plain_words
from simpletext_bench.baselines.simplification_runs import split_document
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option
from simpletext_bench.tasks.simplification.documents import PartKey
from simpletext_bench.text.sentences import split_sentences

# Returns the probability that each sentence of a document is retained.
type DeletionPlanner = Callable[[Sequence[str]], list[float]]
# Each source sentence with its simplification, which is empty if the sentence was deleted.
type AlignedDocument = Sequence[tuple[str, str]]

_MIN_ALIGNMENT_DICE = 0.3  # for a reference sentence to be aligned with a source sentence
_MIN_RETAINED_DICE = 0.4  # A sentence that is less similar to its simplification is labelled as deleted.
_POSITION_BUCKET_COUNT = 5
# Of two sentences with equal probability, prefer the shorter, which is easier to read. Tuned on the dev split.
_TYPICAL_WORD_COUNT = 22
_PENALTY_PER_WORD = 0.006


def predict_simplifications(job: BaselineJob) -> list[Row]:
    """Train the planner on `job.train`, and simplify the documents of `job.target`."""
    assert job.train is not None
    if job.target.language.base_code != "en":
        raise InputError(
            "The baseline plan-and-edit supports only English, got the language "
            f"{format_value(job.target.setup.language)}. Its rules would not preserve the certainty of claims. "
            "Use llm or nlpalma."
        )
    planner = _train_planner(
        [
            [(remove_statistics(source), remove_statistics(simplification)) for source, simplification in document]
            for document in iter_aligned_documents(job.train)
        ]
    )
    sentences_by_part: defaultdict[PartKey, list[str]] = defaultdict(list)
    for item_id, document in job.target.indexed_sources.by_id.items():
        segments = split_document(document)
        edited_sentences = _simplify_document([segment.text for segment in segments], planner, job.options["threshold"])
        for index, sentence in edited_sentences.items():
            sentences_by_part[item_id, segments[index].part_id].append(sentence)
    return _build_run(job.target, sentences_by_part)


def iter_aligned_documents(train: Collection) -> Iterator[AlignedDocument]:
    """Yield each document of `train` that has a reference. A sentence without an alignment gets the most similar."""
    alignments = {key: sentence.references[0] for key, sentence in train.references.aligned_sentences.items()}
    for item_id, item in train.references.item_sets[0].pair_with_ids():
        reference_sentences = split_sentences(item.references[0]) or item.references[:1]
        document = []
        for part_id, sentence in split_document(train.indexed_sources.by_id[item_id]):
            if (item_id, part_id) in alignments:
                document.append((sentence, alignments[item_id, part_id]))
            else:
                document.append((sentence, _find_most_similar(sentence, reference_sentences)))
        yield document


def compute_dice_coefficient(first: str, second: str) -> float:
    """Return the Dice coefficient of the sets of lower-case words in `first` and `second`."""
    first_words, second_words = set(tokenize_lowercase(first)), set(tokenize_lowercase(second))
    return 2 * len(first_words & second_words) / max(len(first_words) + len(second_words), 1)


def _find_most_similar(sentence: str, candidates: Sequence[str]) -> str:
    """Return the one of `candidates` that is most similar to `sentence`, or "" if none is similar enough."""
    dice, best_candidate = max((compute_dice_coefficient(sentence, candidate), candidate) for candidate in candidates)
    return best_candidate if dice >= _MIN_ALIGNMENT_DICE else ""


def _train_planner(documents: Sequence[AlignedDocument]) -> DeletionPlanner:
    from sklearn.feature_extraction.text import TfidfVectorizer

    labels = [compute_dice_coefficient(*pair) >= _MIN_RETAINED_DICE for document in documents for pair in document]
    if len(set(labels)) == 1:  # Logistic regression requires two classes.
        return lambda sentences: [1.0] * len(sentences)
    vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    features = [row for document in documents for row in _extract_features([source for source, _ in document])]
    model = fit_logistic_regression(vectorizer.fit_transform(features), labels)

    def predict_retention(sentences: Sequence[str]) -> list[float]:
        probabilities = model.predict_proba(vectorizer.transform(_extract_features(sentences)))[:, 1]
        return [
            max(probability - _PENALTY_PER_WORD * (len(tokenize_lowercase(sentence)) - _TYPICAL_WORD_COUNT), 0)
            for probability, sentence in zip(probabilities, sentences, strict=True)
        ]

    return predict_retention


def _extract_features(sentences: Sequence[str]) -> list[list[str]]:
    """Return the features of each of a document's `sentences`: its words, bigrams, position and length."""
    features = []
    for index, words in enumerate(map(tokenize_lowercase, sentences)):
        buckets = {
            "from start": min(index, _POSITION_BUCKET_COUNT),
            "from end": min(len(sentences) - index, _POSITION_BUCKET_COUNT),
            "part": _POSITION_BUCKET_COUNT * index // len(sentences),
            "sentences": len(sentences) // _POSITION_BUCKET_COUNT,
            "length": len(words).bit_length(),
        }
        bigrams = map(" ".join, pairwise(words))
        features.append([*words, *bigrams, *(f"{name}={bucket}" for name, bucket in buckets.items())])
    return features


def _simplify_document(sentences: Sequence[str], planner: DeletionPlanner, threshold: float) -> dict[int, str]:
    """Return the edited `sentences` that reach `threshold`, and those that they depend on, by index and in order."""
    texts = list(map(remove_statistics, sentences))
    if not any(map(tokenize_lowercase, texts)):  # The whole document is in brackets.
        texts = list(sentences)
    probabilities = [
        probability if tokenize_lowercase(text) else 0 for text, probability in zip(texts, planner(texts), strict=True)
    ]
    min_probability = min(threshold, max(probabilities))  # Always retain the most probable sentence.
    selected_indices = {index for index, probability in enumerate(probabilities) if probability >= min_probability}
    document = " ".join(sentences)
    edited = [split_clauses(substitute_plain_words(remove_leading_connective(text), document)) for text in texts]
    retained_indices = compute_dependency_closure(selected_indices, find_sentence_dependencies(edited))
    return {index: edited[index] for index in sorted(retained_indices)}


def _build_run(target: Collection, sentences_by_part: defaultdict[PartKey, list[str]]) -> list[Row]:
    """Return rows at the level of the sources. A run has one level, so for mixed sources return whole documents."""
    documents = target.indexed_sources.by_id
    if len({document.level for document in documents.values()}) > 1:
        return [
            {
                "pair_id": item_id,
                "prediction": " ".join(text for part in document.texts for text in sentences_by_part[item_id, part]),
            }
            for item_id, document in documents.items()
        ]
    return [
        row | {"prediction": " ".join(sentences_by_part[row["pair_id"], row.get("sent_id", row.get("para_id"))])}
        for row in target.sources
    ]


PLAN_AND_EDIT_BASELINE = Baseline(
    "plan-and-edit",
    ["simplification"],
    "Learns which sentences to delete, and edits the others by rule",
    predict_simplifications,
    options=[
        Option(
            "threshold",
            0.5,
            "The minimum probability at which a sentence is retained. A higher value deletes more.",
            minimum=0,
            maximum=1,
        )
    ],
    training="required",
    extra=RequiredExtra("classic", ["sklearn"]),
)
