"""Finds the sentences of a prediction that its source contradicts, with a natural language inference model."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from simpletext_bench.metrics.neural.network import Network
from simpletext_bench.text.sentences import split_sentences

_WORD = re.compile(r"\w+")
_STEM_LENGTH = 6
_LENGTH_PENALTY = 0.25
_THRESHOLD = 0.5


class Claim(NamedTuple):
    premise: str  # the most similar sentence of the source; empty if the source is
    sentence: str


class CheckedClaim(NamedTuple):
    claim: Claim
    probability: float  # of a contradiction

    @property
    def is_contradicted(self) -> bool:
        return self.probability > _THRESHOLD


class ContradictionDetector:
    """Classifies each distinct claim once with `network`, however many runs contain it."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._probabilities: dict[Claim, float] = {}

    def check_predictions(self, sources: Sequence[str], predictions: Sequence[str]) -> list[list[CheckedClaim]]:
        """Return a checked claim for each sentence of each prediction."""
        claim_lists = [extract_claims(source, text) for source, text in zip(sources, predictions, strict=True)]
        uncertain = {claim for claims in claim_lists for claim in claims if _needs_model(claim)}
        new_claims = sorted(uncertain - self._probabilities.keys())
        probabilities = compute_label_probabilities(self._network, new_claims, "contradiction")
        self._probabilities.update(zip(new_claims, probabilities, strict=True))
        return [[CheckedClaim(claim, self._probabilities.get(claim, 0)) for claim in claims] for claims in claim_lists]

    def estimate_server_seconds(self, sources: Iterable[str]) -> float:
        """Estimate the server's time for predictions that reword every sentence of `sources`."""
        pairs = [(sentence, sentence) for source in sources for sentence in split_sentences(source)]
        return self._network.estimate_server_seconds(self._network.tokenize_truncated(pairs))


def compute_label_probabilities(network: Network, pairs: Sequence[tuple[str, str]], label: str) -> list[float]:
    """Return the probability of `label` for each pair of a premise and a hypothesis."""
    probabilities = network.predict(network.tokenize_truncated(pairs), label)
    return list(probabilities[:, network.metadata.labels.index(label)].tolist())


def extract_claims(source: str, prediction: str) -> list[Claim]:
    """Pair each sentence of `prediction` with the source sentence that shares the most, and rarest, words with it."""
    sentences = split_sentences(source)
    premises = {sentence: _extract_stems(sentence) for sentence in sentences}
    frequencies = Counter(stem for sentence in sentences for stem in premises[sentence])
    weights = {stem: math.log(1 + len(sentences) / frequency) for stem, frequency in frequencies.items()}

    def select_premise(sentence: str) -> str:
        stems = _extract_stems(sentence)

        def compute_overlap(premise: str) -> float:
            shared = math.fsum(weights[stem] for stem in stems & premises[premise])  # exact, so order breaks no tie
            return shared / math.pow(len(premises[premise]) + 1, _LENGTH_PENALTY)

        return sentence if sentence in premises else max(premises, key=compute_overlap, default="")

    return [Claim(select_premise(sentence), sentence) for sentence in split_sentences(prediction)]


def _needs_model(claim: Claim) -> bool:
    """A sentence that is copied from the source, or has no premise, is not contradicted."""
    return claim.premise not in ("", claim.sentence)


def _extract_stems(sentence: str) -> set[str]:
    return {word[:_STEM_LENGTH] for word in _WORD.findall(sentence.lower())}
