"""The `schwartz-hearst` baseline: finds long forms in brackets, by the algorithm of Schwartz and Hearst (2003).

An abbreviation is resolved in the narrowest scope that defines it: its sentence, its document, or all other data.
"""

import re
from collections.abc import Iterable, Iterator

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.phrases import NO_WORDS_MESSAGE, WORD_PATTERN, group_sentences_by_document
from simpletext_bench.baselines.senses import (
    SenseIndex,
    TermUsage,
    build_explanation_rows,
    iter_term_usages,
    select_longest_word,
)
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.scalars import normalize_whitespace

_BRACKETS = re.compile(r"(?<=\s)(?:\((?:[^()]|\([^()]*\))+\)|\[[^\[\]]+\])")
_REMARK_SEPARATOR = re.compile(r"[,;]\s")  # as in "(FBS; 10%)"
_MAX_LOOKBEHIND = 600  # characters before a bracket; longer than any long form


def predict_long_forms(job: BaselineJob) -> list[Row]:
    """Resolve each source row's `term`, or if it has none, the abbreviations in its sentence."""
    usages_by_id = {
        snt_id: [TermUsage(*pair, sentence) for pair in iter_abbreviation_pairs(sentence)]
        for snt_id, sentence in job.target.source_texts.items()
    }
    document_scopes: dict[str, SenseIndex] = {}
    for document in group_sentences_by_document(job.target):
        document_scope = SenseIndex(usage for snt_id in document for usage in usages_by_id[snt_id])
        document_scopes |= dict.fromkeys(document, document_scope)
    target_usages = (usage for usages in usages_by_id.values() for usage in usages)
    global_scope = SenseIndex([*iter_term_usages(job.train), *target_usages])

    run = []
    for row in job.target.sources:
        sentence, sentence_usages = row["source_snt"], usages_by_id[row["snt_id"]]
        scopes = [SenseIndex(sentence_usages), document_scopes[row["snt_id"]], global_scope]
        if requested_term := row.get("term", "").strip():
            long_form = _resolve_abbreviation(requested_term, sentence, scopes)
            run += build_explanation_rows(row, [(requested_term, long_form)])
            continue
        candidates = dict.fromkeys(
            [*(usage.term for usage in sentence_usages), *filter(_has_inner_capital, WORD_PATTERN.findall(sentence))]
        )
        resolved_terms: list[tuple[str, str | None]] = [
            (term, long_form) for term in candidates if (long_form := _resolve_abbreviation(term, sentence, scopes))
        ]
        run += build_explanation_rows(
            row, resolved_terms[:MAX_TERMS_PER_SENTENCE] or [(word, None) for word in select_longest_word(sentence)]
        )
    if not run:
        raise InputError(NO_WORDS_MESSAGE)
    return run


def iter_abbreviation_pairs(sentence: str) -> Iterator[tuple[str, str]]:
    """Yield (short form, long form) for each "long form (SF)" and "SF (long form)" in `sentence`."""
    for match in _BRACKETS.finditer(sentence):
        bracketed = normalize_whitespace(_REMARK_SEPARATOR.split(match[0][1:-1])[0])
        preceding_words = sentence[max(match.start() - _MAX_LOOKBEHIND, 0) : match.start()].split()
        last_word = preceding_words[-1] if preceding_words else ""
        if _is_short_form(bracketed) and (long_form := find_long_form(bracketed, preceding_words)):
            yield bracketed, long_form
        # Any word can precede a bracket, so a lower-case word there does not count as a short form.
        elif (
            _is_short_form(last_word)
            and not last_word[1:].islower()
            and (long_form := find_long_form(last_word, bracketed.split()))
        ):
            yield last_word, long_form


def find_long_form(short_form: str, words: list[str]) -> str | None:
    """Return the shortest suffix of `words` that contains the characters of `short_form` in order, or None.

    The first character must start a word.
    """
    characters = [character.lower() for character in short_form if character.isalnum()]
    max_word_count = min(len(characters) + 5, 2 * len(characters))
    text = " ".join(words[-max_word_count:])
    offset = len(text)
    for index in reversed(range(len(characters))):
        offset -= 1
        while offset >= 0 and (
            text[offset].lower() != characters[index] or (index == 0 and text[offset - 1 : offset].isalnum())
        ):
            offset -= 1
        if offset < 0:
            return None
    long_form = text[text.rfind(" ", 0, offset) + 1 :]
    if long_form.startswith("(") and ") " in long_form:  # an earlier bracket: "(Type I) and cordectomy (Type II)"
        return None
    if ")" not in long_form:  # an enclosing bracket: "antibiotics (cefazolin (CEZ))"
        long_form = long_form.removeprefix("(")
    return long_form if len(long_form) > len(short_form) and short_form not in long_form.split() else None


def _is_short_form(text: str) -> bool:
    return 2 <= len(text) <= 10 and len(text.split()) <= 2 and text[0].isalnum() and any(map(str.isalpha, text))


def _has_inner_capital(word: str) -> bool:
    return any(map(str.isupper, word[1:]))


def _resolve_abbreviation(term: str, sentence: str, scopes: Iterable[SenseIndex]) -> str | None:
    """Return the long form of `term` from the first of `scopes` that defines its singular or plural."""
    for scope in scopes:
        if long_form := scope.find_explanation(term, sentence):
            return long_form
        if term.endswith("s") and (long_form := scope.find_explanation(term[:-1], sentence)):
            return _pluralize(long_form)
        if long_form := scope.find_explanation(f"{term}s", sentence):
            return _singularize(long_form)
    return None


def _pluralize(long_form: str) -> str:
    if long_form.endswith(("s", "ed")):  # already plural, or not a noun
        return long_form
    return re.sub(r"(?<=[^aeiou])y$", "ie", long_form) + "s"


def _singularize(long_form: str) -> str:
    return re.sub(r"(?<=[^siu])s$", "", re.sub(r"(?<!spec)(?<!ser)ies$", "y", long_form))


SCHWARTZ_HEARST_BASELINE = Baseline(
    "schwartz-hearst",
    ["abbreviations"],
    "Long forms from the brackets that define them, anywhere in the collection",
    predict_long_forms,
    training="optional",
)
