"""The `glossary` baselines: look terms up in the user's glossary or thesaurus, and then in the training data."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.phrases import NO_WORDS_MESSAGE
from simpletext_bench.baselines.senses import (
    SenseIndex,
    TermUsage,
    build_explanation_rows,
    iter_term_usages,
    select_longest_word,
)
from simpletext_bench.baselines.term_variants import TermVariantIndex
from simpletext_bench.errors import InputError
from simpletext_bench.formats.field_mapping import check_mapped_columns_exist, get_table_field_mapping
from simpletext_bench.formats.reader import attach_field_mapping, read_records
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.schema import RowSchema, Schema
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.options import Option
from simpletext_bench.text.terms import (
    TermFinder,
    extract_abbreviations,
    extract_cased_tokens,
    normalize_cased_term,
    normalize_term,
)

_TERM_SCHEMA = {"type": ["string", "number"]}
_GLOSSARY_FIELDS: dict[str, Schema] = {"term": _TERM_SCHEMA, "definition": {"type": "string", "minLength": 1}}
_THESAURUS_FIELDS: dict[str, Schema] = {
    "complex_word": _TERM_SCHEMA,
    "substitutes": {"type": "array", "items": {"type": "string"}},
}
_MIN_SIMILARITY_PERCENT = 60  # between a term and an entry, for the option `approximate`
_MAX_VARIANT_WORDS = 6  # in a term that is spelt differently in the sentence than in its entry

_SUMMARY = "Looks terms up in a glossary or in the training data"
_GLOSSARY_OPTION = Option(
    "glossary",
    None,
    "A file with the fields term and definition, or complex_word and substitutes.",
    explicit_type=object,
)
_APPROXIMATE_OPTION = Option(
    "approximate", False, "For definitions: explain a term that has no entry by the most similar entry, which is named."
)


def predict_definitions(job: BaselineJob) -> list[Row]:
    return _explain_terms(job, mask_sentence=lambda sentence: sentence, approximate=job.options["approximate"])


def predict_long_forms(job: BaselineJob) -> list[Row]:
    # Similar abbreviations have unrelated meanings, so matching is never approximate.
    return _explain_terms(job, mask_sentence=_mask_ordinary_words, approximate=False)


def predict_substitutes(job: BaselineJob) -> list[Row]:
    """List the substitutes from the thesaurus and then those from the training data, each by descending votes."""
    thesaurus_votes = _count_votes(_read_optional_glossary(job, _THESAURUS_FIELDS))
    training_votes = _count_votes(job.train.records["reference"].to_rows() if job.train else [])
    run = []
    for row in job.target.sources:
        word = normalize_term(row["complex_word"])
        substitutes = [
            substitute
            for votes in (thesaurus_votes, training_votes)
            for substitute, _ in votes[word].most_common()
            if normalize_term(substitute) != word
        ]
        run.append(row | {"substitutes": list(dict.fromkeys(substitutes)) or [row["complex_word"]]})
    return run


def read_glossary(job: BaselineJob, schema: RowSchema) -> list[Row]:
    """Read the option `glossary` of `job` as rows of `schema`, with the target's field mapping."""
    field_mapping = job.target.setup.field_mapping
    records = read_records(attach_field_mapping(job.options["glossary"], field_mapping), schema, "glossary")
    # The header is optional, so without this check a file with a misspelt column name would be read by position.
    mapped_columns = get_table_field_mapping(field_mapping, "glossary", schema.fields).values()
    check_mapped_columns_exist(mapped_columns, [records, *job.target.records.values()])
    return records.to_rows()


class _Glossary:
    """Explanations that are looked up regardless of a term's case, hyphenation and grammatical number."""

    def __init__(self, usages: Iterable[TermUsage], language: str) -> None:
        usages = list(usages)
        self._senses = SenseIndex(usages)
        self._spellings_by_term: defaultdict[str, list[str]] = defaultdict(list)
        for usage in usages:
            self._spellings_by_term[normalize_term(usage.term)].append(usage.term)
        self._variants = TermVariantIndex([normalize_cased_term(usage.term) for usage in usages], language)
        self.terms = self._senses.terms

    def find_explanation(self, term: str, sentence: str) -> str | None:
        """Return the explanation of `term` as it is used in `sentence`, or None."""
        has_exact_entry = normalize_term(term) in self._spellings_by_term
        entry = term if has_exact_entry else self._variants.find_entry(_restore_case(term, sentence))
        if entry is None:
            return None
        is_abbreviation_entry = all(map(extract_abbreviations, self._spellings_by_term[normalize_term(entry)]))
        if is_abbreviation_entry and _is_ordinary_word(term, sentence):
            return None
        return self._senses.find_explanation(entry, sentence)


def _read_optional_glossary(job: BaselineJob, fields: dict[str, Schema]) -> list[Row]:
    """Return the glossary's rows with `fields`, or no rows if `job` has only training data."""
    if job.options["glossary"] is None:
        if job.train is None:
            raise InputError("The baseline glossary requires `glossary=`, `train=` or both, got neither.")
        return []
    schema = {"type": "object", "required": list(fields), "x-headerless": list(fields), "properties": fields}
    return read_glossary(job, RowSchema(schema))


def _explain_terms(job: BaselineJob, mask_sentence: Callable[[str], str], approximate: bool) -> list[Row]:
    """Explain each source row's `term`, or if it has none, the known terms in `mask_sentence(sentence)`."""
    language = job.target.setup.language
    glossary_rows = _read_optional_glossary(job, _GLOSSARY_FIELDS)
    user_glossary = _Glossary((TermUsage(row["term"], row["definition"].strip()) for row in glossary_rows), language)
    training_glossary = _Glossary(iter_term_usages(job.train), language)
    entries = list(dict.fromkeys(user_glossary.terms + training_glossary.terms))
    entry_finder = TermFinder(entries)

    def find_explanation(term: str, sentence: str) -> str | None:
        return user_glossary.find_explanation(term, sentence) or training_glossary.find_explanation(term, sentence)

    def find_approximate_explanation(term: str, sentence: str) -> str | None:
        entry = _find_nearest_entry(normalize_term(term), entry_finder, entries)
        explanation = find_explanation(entry, sentence) if entry else None
        # Name the entry, since it often has another meaning: "hypotension" is spelt much like "hypertension".
        return explanation and f"{entry}: {explanation}"

    run = []
    for row in job.target.sources:
        sentence = row["source_snt"]
        if requested_term := row.get("term", "").strip():
            explanation = find_explanation(requested_term, sentence)
            if not explanation and approximate:
                explanation = find_approximate_explanation(requested_term, sentence)
            run += build_explanation_rows(row, [(requested_term, explanation)])
            continue
        masked_sentence = mask_sentence(sentence)
        candidates = dict.fromkeys([*entry_finder.find_terms(masked_sentence), *_iter_phrases(masked_sentence)])
        explained_terms = [
            (term, explanation)
            for term in sorted(candidates, key=len, reverse=True)
            if (explanation := find_explanation(term, sentence))
        ]
        run += build_explanation_rows(
            row, explained_terms[:MAX_TERMS_PER_SENTENCE] or [(word, None) for word in select_longest_word(sentence)]
        )
    if not run:
        raise InputError(NO_WORDS_MESSAGE)
    return run


def _restore_case(term: str, sentence: str) -> str:
    """Return `term` in the letter case that it has in `sentence`, unless it is written as an abbreviation."""
    pattern = rf"(?<!\w){re.escape(normalize_cased_term(term))}(?!\w)"
    match = re.search(pattern, normalize_cased_term(sentence), re.IGNORECASE)
    return match[0] if match and not extract_abbreviations(term) else term


def _is_ordinary_word(term: str, sentence: str) -> bool:
    """Return whether `sentence` has `term` only as a word such as "all" or "No", not as the abbreviation ALL or NO."""
    occurrences = [token for token in extract_cased_tokens(sentence) if token.casefold() == normalize_term(term)]
    return bool(occurrences) and not any(map(extract_abbreviations, [term, *occurrences]))


def _mask_ordinary_words(sentence: str) -> str:
    """Replace the words of `sentence` that are lower-case after their first character with full stops."""
    return " ".join("." if word[1:].islower() else word for word in sentence.split())


def _iter_phrases(sentence: str) -> Iterator[str]:
    """Yield the normalised word n-grams of `sentence` that do not cross punctuation."""
    for segment in re.split(r"[^\w '-]", normalize_term(sentence)):
        words = segment.split()
        for length in range(1, _MAX_VARIANT_WORDS + 1):
            yield from (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))


def _find_nearest_entry(term: str, entry_finder: TermFinder, entries: list[str]) -> str | None:
    """Return the longest of `entries` that `term` contains, or else the one with the most similar spelling."""
    from rapidfuzz import fuzz, process

    if contained_entries := entry_finder.find_terms(term):
        return max(contained_entries, key=len)
    match = process.extractOne(term, entries, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY_PERCENT)
    return match[0] if match else None


def _count_votes(rows: Iterable[Row]) -> defaultdict[str, Counter[str]]:
    """Return the frequency of each substitute in `rows`, by normalised complex word."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        votes[normalize_term(row["complex_word"])].update(filter(None, map(str.strip, row.get("substitutes", []))))
    return votes


DEFINITIONS_BASELINE = Baseline(
    "glossary",
    ["definitions"],
    _SUMMARY,
    predict_definitions,
    options=[_GLOSSARY_OPTION, _APPROXIMATE_OPTION],
    training="optional",
)
ABBREVIATIONS_BASELINE = Baseline(
    "glossary", ["abbreviations"], _SUMMARY, predict_long_forms, options=[_GLOSSARY_OPTION], training="optional"
)
SUBSTITUTES_BASELINE = Baseline(
    "glossary",
    ["lexical-simplification"],
    _SUMMARY,
    predict_substitutes,
    options=[_GLOSSARY_OPTION],
    training="optional",
)
