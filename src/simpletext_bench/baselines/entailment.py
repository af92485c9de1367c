"""The `entailment` baseline: labels a sentence by the probability that its source does not entail it."""

from collections.abc import Sequence

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.models import DEVICE_OPTION, get_device
from simpletext_bench.baselines.sentence_classifier import build_label_run, has_source_texts
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.contradictions import MODELS, Contradictions
from simpletext_bench.metrics.neural.config import InferenceConfig
from simpletext_bench.tasks.label_data import LabelSources
from simpletext_bench.text.languages import Language
from simpletext_bench.text.sentences import split_sentences
from simpletext_bench.text.words import split_words

_MAX_PREMISE_SENTENCES = 3


def predict_labels(job: BaselineJob) -> list[Row]:
    """Label the sentences of `job.target` with a threshold on non-entailment that is selected on `job.train`."""
    if not has_source_texts(job.target.indexed_sources):
        raise InputError(
            "The baseline entailment requires source texts, but the collection has none. Use a sourced collection: "
            "one whose sources have `abs_id`, and whose corpus has those abstracts."
        )
    language = job.target.setup.language
    if not Contradictions.supports_language(Language(language)):
        raise InputError(f"The baseline entailment supports only English, got the language {format_value(language)}.")

    def score_sentences(sources: LabelSources, item_ids: Sequence[str]) -> Array:
        pairs = [
            (sources.get_original(item_id), sentence)
            for item_id in item_ids
            for sentence in sources.get_sentences(item_id)
        ]
        return np.array(compute_non_entailment_probabilities(job.options["model"], pairs))

    return build_label_run(score_sentences, None, job)


def compute_non_entailment_probabilities(model_name: str, pairs: Sequence[tuple[str, str]]) -> list[float]:
    """Return 1 minus the probability of entailment for each (source, sentence) in `pairs`."""
    from simpletext_bench.metrics.neural.entailment import compute_label_probabilities
    from simpletext_bench.metrics.neural.loading import load_network

    network = load_network(MODELS[model_name], InferenceConfig(get_device()))
    inference_pairs = [(select_premise(source, sentence), sentence) for source, sentence in pairs]
    return [1 - probability for probability in compute_label_probabilities(network, inference_pairs, "entailment")]


def select_premise(source: str, sentence: str) -> str:
    """Greedily select the sentences of `source` that cover the most words of `sentence`, weighted by word length.

    The premise can have several sentences, because a summary merges sentences.
    """
    words_by_candidate = {candidate: set(split_words(candidate)) for candidate in split_sentences(source)}
    uncovered_words = set(split_words(sentence))
    selected = set()
    for _ in range(min(_MAX_PREMISE_SENTENCES, len(words_by_candidate))):
        coverage = {
            candidate: sum(map(len, words & uncovered_words)) for candidate, words in words_by_candidate.items()
        }
        best_candidate = max(coverage, key=coverage.__getitem__)
        selected.add(best_candidate)
        uncovered_words -= words_by_candidate[best_candidate]
    return " ".join(candidate for candidate in words_by_candidate if candidate in selected)


ENTAILMENT_BASELINE = Baseline(
    "entailment",
    ["spurious-sentences", "overgeneration"],
    "Scores whether the source entails each sentence, with the model of `contradictions`, and learns a threshold",
    predict_labels,
    options=(*Contradictions.options, DEVICE_OPTION),
    training="required",
)
