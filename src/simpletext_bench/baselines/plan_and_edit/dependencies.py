"""Finds the sentences of an English document that must be retained together with a given sentence."""

import re
from collections.abc import Iterator, Sequence

from simpletext_bench.baselines.phrases import WORD_PATTERN, get_stop_words
from simpletext_bench.baselines.plan_and_edit.rules import has_balanced_brackets, remove_brackets
from simpletext_bench.baselines.schwartz_hearst import iter_abbreviation_pairs

# A phrase such as "this review" refers to the document itself, not to an earlier sentence.
_NOT_SELF_REFERENCE = r"(?!(?:\w+ ){0,2}(?:review|update|version|overview)\b)"
_PREVIOUS_SENTENCE_ANAPHOR = re.compile(
    rf"^(?:\w+, )?(?:this {_NOT_SELF_REFERENCE}|that\b|other\b|again\b"
    r"|they\b|their\b|its\b|it (?!is|was|seems|appears|remains|may be|would)"
    r"|(?:both|neither|all|each|most|none|one|two|three) (?:was|were|had|found|showed|reported)\b"
    r"|however\b|but\b|yet\b|nevertheless|nonetheless|therefore|thus\b|hence\b|consequently|similarly|likewise"
    r"|conversely|instead\b|(?:in|by) contrast|as a result|on the other hand|the (?:study |trial )?authors\b)"
    r"|\bof (?:them|these|those)(?:,| (?:was|were|had|are)\b|(?<=them))|\bthe (?:latter|former)\b",
    re.IGNORECASE,
)
_NOUN_ANAPHOR = re.compile(
    rf"(?:\b(?:these|this|the remaining|the other|the second|the third|another)"
    r"|^(?:in )?(?:such|both|neither|those|the same|the first))"
    rf" {_NOT_SELF_REFERENCE}(?!hand\b)(?=(?P<phrase>(?:[\w-]+ ?){{1,3}}))",
    re.IGNORECASE,
)
_OBJECTION = re.compile(r"^(?:however|but|yet|nevertheless|nonetheless)\b|\bcaution|\bcautious", re.IGNORECASE)
_EVIDENCE_RATING = re.compile(
    r"\b(?:certainty|quality) of (?:the |this )?(?:\w+ )?evidence\b|\bour confidence\b"
    r"|\bevidence (?:\w+ ){0,4}(?:is|was|as|to be) (?:\w+ ){0,4}(?:low|moderate)\b|\bevidence quality\b"
    r"|\b(?:judged|assessed|rated|graded|considered)\b.*\b(?:low|moderate)[- ](?:certainty|quality)\b",
    re.IGNORECASE,
)
_DEMONSTRATIVE = re.compile(rf"\b(?:this|these) {_NOT_SELF_REFERENCE}", re.IGNORECASE)
_NOUN_SYNONYMS = {"trial": "study", "rct": "study", "studie": "study"}  # keyed by the word without a final "s"
_MIN_NOUN_LENGTH = 4  # letters


def find_sentence_dependencies(sentences: Sequence[str]) -> list[set[int]]:
    """Return, for each of `sentences`, the indices of those that it refers to and of those that qualify its claim."""
    dependencies: list[set[int]] = [set() for _ in sentences]
    definition_indices: dict[str, int] = {}  # the first sentence that defines each abbreviation
    for index, sentence in enumerate(sentences):
        text = remove_brackets(sentence)
        for short_form, _ in iter_abbreviation_pairs(sentence):
            definition_indices.setdefault(short_form.removesuffix("s"), index)
        singulars = (word.removesuffix("s") for word in WORD_PATTERN.findall(text))
        dependencies[index].update(definition_indices[word] for word in singulars if word in definition_indices)
        if index == 0:
            continue
        dependencies[index].update(_iter_antecedents(text, sentences[:index]))
        for qualified_index in _find_qualified_sentences(text, index):
            dependencies[qualified_index].add(index)
        if not has_balanced_brackets(sentence) and has_balanced_brackets(sentences[index - 1] + sentence):
            dependencies[index].add(index - 1)  # One pair of brackets spans both sentences.
            dependencies[index - 1].add(index)
    return dependencies


def compute_dependency_closure(indices: set[int], dependencies: Sequence[set[int]]) -> set[int]:
    """Return `indices` with all their transitive `dependencies`."""
    while missing_indices := set().union(*(dependencies[index] for index in indices)) - indices:
        indices = indices | missing_indices
    return indices


def _find_qualified_sentences(sentence: str, index: int) -> Sequence[int]:
    """Return the indices of the sentences whose claims `sentence`, at `index`, qualifies.

    An objection qualifies the previous sentence. A rating of the evidence qualifies all earlier sentences, or only the
    previous one if it has a demonstrative, as in "this result".
    """
    is_rating = _EVIDENCE_RATING.search(sentence)
    if is_rating and not _DEMONSTRATIVE.search(sentence):
        return range(index)
    return [index - 1] if is_rating or _OBJECTION.search(sentence) else []


def _iter_antecedents(sentence: str, earlier_sentences: Sequence[str]) -> Iterator[int]:
    """Yield the indices of the `earlier_sentences` that `sentence` refers to.

    A phrase such as "these trials" refers to the last sentence with that noun, and other anaphors to the previous one.
    """
    previous_index = len(earlier_sentences) - 1
    if _PREVIOUS_SENTENCE_ANAPHOR.search(sentence):
        yield previous_index
    for anaphor in _NOUN_ANAPHOR.finditer(sentence):
        nouns = _extract_nouns(anaphor["phrase"])
        if nouns.isdisjoint(_extract_nouns(sentence[: anaphor.start()])):
            mentions = (
                index for index in range(previous_index, -1, -1) if nouns & _extract_nouns(earlier_sentences[index])
            )
            yield next(mentions, previous_index)


def _extract_nouns(text: str) -> set[str]:
    """Approximate the nouns of `text` without a tagger, as the singulars of its longer content words."""
    singulars = (
        word.removesuffix("s")
        for word in WORD_PATTERN.findall(remove_brackets(text).lower())
        if len(word) >= _MIN_NOUN_LENGTH
    )
    return {_NOUN_SYNONYMS.get(word, word) for word in singulars} - get_stop_words("en")
