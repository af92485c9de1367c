"""SimpleText 2023 Task 2.2: define difficult terms (`definitions`) and expand abbreviations (`abbreviations`)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, override

from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_count,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.items import ExplanationItem, build_leave_one_out_folds
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.tasks.annotation_spec import (
    ID_SCHEMA,
    TEXT_SCHEMA,
    AnnotationKey,
    AnnotationSpec,
    Aspect,
    CollectionView,
    Histograms,
)
from simpletext_bench.tasks.base import RecordsByTable, Task
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemKey, ItemSet, Predictions, References, Sources
from simpletext_bench.tasks.flags import (
    DUPLICATE_PREDICTION_RULE,
    INVISIBLE_CHARACTERS_RULE,
    PROMPT_TEXT_RULE,
    REPETITION_RULE,
    create_per_text_rule,
)
from simpletext_bench.tasks.ids import check_reference_ids, format_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import (
    MAX_DISPLAYED_REFERENCES,
    ExampleLines,
    ItemText,
    JudgedCounts,
    ReportSpec,
    mark_differences,
    mark_unchanged,
)
from simpletext_bench.tasks.sentence_sources import count_judged_by_query, index_sentences
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption
from simpletext_bench.tasks.term_ranking import TERM_RUN_RULES, rank_terms
from simpletext_bench.tasks.text_limits import LONG_TEXT_CHARACTERS_PER_ROW, TextLimit
from simpletext_bench.text.languages import Language
from simpletext_bench.text.terms import (
    TERM_MATCHING_NOTE,
    TERM_SIGNATURE,
    TermFinder,
    extract_abbreviations,
    extract_cased_tokens,
    normalize_cased_term,
    normalize_term,
)
from simpletext_bench.text.words import split_words

type ExplanationRun = dict[ItemKey, str]  # explanations by sentence id and normalised term

_ENGLISH_FILLER_WORDS = {
    *("a", "an", "the", "is", "are", "of", "to", "it", "this"),
    *("means", "refers", "term", "called", "kind", "type"),
}


@dataclass(frozen=True)
class ExplanationSources(Sources):
    # The terms that the sources request: their original spellings by sentence id and normalised term.
    terms: dict[str, dict[str, set[str]]]

    @override
    def extract_item_keys(self, records: Records, id_field: str) -> list[ItemKey]:
        rows = zip(records[id_field], records["term"], strict=True)
        return [(snt_id or "", normalize_term(term)) for snt_id, term in rows]

    @override
    def get_ids_revealing(self, prediction_target: str) -> set[str]:
        return set(self.terms) if prediction_target == "terms" else set()


class ExplanationReferences(References):
    @override
    def to_run_rows(self) -> list[Row]:
        (item_set,) = self.item_sets
        return [
            {"snt_id": snt_id, "term": item.term, "definition": item.references[0]}
            for snt_id, item in item_set.pair_with_ids()
        ]

    @override
    def get_reusable_references(self) -> set[tuple[str, str]]:
        return {(item.term, definition) for item in self.item_sets[0].items for definition in item.references}

    @override
    def select_used_records(self, records: Records) -> Records:
        used_entries = self.get_reusable_references()
        entries = zip(map(normalize_term, records["term"]), map(str.strip, records["definition"]), strict=True)
        return records.select([row_index for row_index, entry in enumerate(entries) if entry in used_entries])


class GlossaryEntry(NamedTuple):
    """A reference without `snt_id`, which applies to every sentence that contains its term."""

    case_sensitive_words: set[str]  # the words of the term that the sentence must contain in the same letter case
    definition: str


def _is_echo(prediction: ItemText) -> bool:
    """Return whether `prediction` contains nothing but its term and filler words."""
    filler_words = _ENGLISH_FILLER_WORDS if Language(prediction.language).base_code == "en" else set()
    return set(split_words(prediction.text)) <= filler_words.union(split_words(prediction.term))


class ExplanationReportSpec(ReportSpec):
    """Displays each explanation with a diff against its references."""

    flag_rules = (
        PROMPT_TEXT_RULE,
        REPETITION_RULE,
        create_per_text_rule("echo", "A definition that only repeats the term", _is_echo),
        DUPLICATE_PREDICTION_RULE,
        INVISIBLE_CHARACTERS_RULE,
    )

    @override
    def get_prediction_texts(self, run: ExplanationRun, sources: Sources, ids: Iterable[str]) -> list[ItemText]:
        selected_ids = set(ids)
        return [
            ItemText(snt_id, sources.texts[snt_id], definition, term, sources.language)
            for (snt_id, term), definition in run.items()
            if snt_id in selected_ids
        ]

    @override
    def get_reference_texts(self, references: References, sources: Sources) -> list[ItemText]:
        (item_set,) = references.item_sets
        return [
            ItemText(snt_id, item.source, definition, item.term, sources.language)
            for snt_id, item in item_set.pair_with_ids()
            for definition in item.references
        ]

    @override
    def count_judged_items(self, source_rows: Sequence[Row], references: References) -> list[JudgedCounts]:
        (item_set,) = references.item_sets
        return count_judged_by_query(source_rows, Counter(item_set.ids))

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        predictions_by_term = {prediction.term: prediction.text for prediction in predictions}
        lines = [("Source", mark_unchanged(predictions[0].source))]
        for term in dict.fromkeys(reference.term for reference in references):
            lines.append((f"Prediction for {term}", mark_unchanged(predictions_by_term.get(term, "(missing)"))))
            reference_texts = [reference.text for reference in references if reference.term == term]
            lines += [
                ("Reference against prediction", mark_differences(predictions_by_term.get(term, ""), text))
                for text in reference_texts[:MAX_DISPLAYED_REFERENCES]
            ]
        return lines


class ExplanationAnnotationSpec(AnnotationSpec):
    """Judges rate whether an explanation is correct, and how difficult it is compared with its term."""

    sheet_columns = ("snt_id", "source_snt", "term", "definition")
    source_field = "source_snt"
    instructions = "Each row has a sentence, a term in it, and an explanation of that term for a lay reader."
    aspects = (
        Aspect("correct", "Is the explanation correct in this sentence? If not, the grades may stay empty.", "yes-no"),
        Aspect(
            "term_difficulty",
            "How hard is the term? 1 is easiest, 3 hardest.",
            "grade",
            range(1, 4),
            rates_prediction=False,
        ),
        Aspect(
            "difficulty",
            "How hard is the explanation? 1 is easiest, 3 hardest.",
            "grade",
            range(1, 4),
            lower_is_better=True,
        ),
    )

    def __init__(self) -> None:
        self.subject_fields = {"snt_id": ID_SCHEMA, "term": TEXT_SCHEMA, "definition": TEXT_SCHEMA}

    @override
    def build_run_rows(self, run: ExplanationRun, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        report_spec = collection.task.report_spec
        return _build_subject_rows(report_spec.get_prediction_texts(run, collection.indexed_sources, ids))

    @override
    def build_reference_rows(self, collection: CollectionView) -> list[Row]:
        if not collection.has_references:
            return []
        report_spec = collection.task.report_spec
        return _build_subject_rows(report_spec.get_reference_texts(collection.references, collection.indexed_sources))

    @override
    def get_key(self, row: Row) -> AnnotationKey:
        return row["snt_id"], normalize_term(row["term"]), normalize_term(row["definition"])

    @override
    def get_item_key(self, key: AnnotationKey) -> ItemKey:
        return key[0], key[1]

    @override
    def is_complete(self, ratings: Row) -> bool:
        return ratings.get("correct") is False or all(aspect.name in ratings for aspect in self.aspects)

    @override
    def find_scored_prediction(self, row: Row) -> tuple[ItemKey, str]:
        return (row["snt_id"], normalize_term(row["term"])), row["definition"]

    @override
    def build_histograms(self, aggregated_rows: Sequence[Row], collection: CollectionView) -> Histograms:
        """Return the difficulties of the correct definitions, as in figures 1 and 2 of the 2023 overview paper."""
        reference_keys = set(map(self.get_key, self.build_reference_rows(collection)))
        correct_rows = [row for row in aggregated_rows if row.get("correct") and "difficulty" in row]
        rows_by_series = {
            "runs": [row for row in correct_rows if self.get_key(row) not in reference_keys],
            "references": [row for row in correct_rows if self.get_key(row) in reference_keys],
        }
        return {
            "Definition's difficulty": {
                series: Counter(row["difficulty"] for row in rows) for series, rows in rows_by_series.items()
            },
            "Term's difficulty minus definition's (above 0 helps)": {
                series: Counter(row["term_difficulty"] - row["difficulty"] for row in rows if "term_difficulty" in row)
                for series, rows in rows_by_series.items()
            },
        }


class ExplanationTask(Task[ExplanationSources, ExplanationReferences, ExplanationRun]):
    """Base class of the tasks whose items are the terms of a sentence, each with reference explanations."""

    family = "explanation"
    schema_file = "explanation.schema.json"
    declared_item_sets = (ItemSet(ExplanationItem, (), ()),)
    id_fields = ("snt_id", "term")
    published_count_key = "evaluated"
    report_spec = ExplanationReportSpec()
    annotation_spec = ExplanationAnnotationSpec()

    @property
    @override
    def text_limit(self) -> TextLimit:
        return TextLimit("definition", "source_snt", LONG_TEXT_CHARACTERS_PER_ROW)

    def get_case_sensitive_words(self, term: str) -> set[str]:
        """Return the words of the glossary `term` that a sentence must contain in the same letter case."""
        return extract_abbreviations(term)

    @override
    def index_sources(self, tables: RecordsByTable) -> ExplanationSources:
        records = tables["source"]
        terms: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        for snt_id, spelling in zip(records["snt_id"], map(normalize_cased_term, records["term"]), strict=True):
            if spelling:
                terms[snt_id].setdefault(normalize_term(spelling), set()).add(spelling)
        sentences = index_sentences(records)
        return ExplanationSources(sentences.texts, dict(terms), documents=sentences.documents)

    @override
    def index_references(
        self, tables: RecordsByTable, sources: ExplanationSources, config: CollectionConfig
    ) -> ExplanationReferences:
        definitions = _collect_definitions(tables["reference"], sources, self.get_case_sensitive_words)
        keys = sorted(definitions)
        items = [
            ExplanationItem(sources.texts[snt_id], tuple(sorted(definitions[snt_id, term])), term)
            for snt_id, term in keys
        ]
        ids, terms = [snt_id for snt_id, _ in keys], [term for _, term in keys]
        return ExplanationReferences([ItemSet(ExplanationItem, ids, items, parts=terms)])

    @override
    def align_run(self, run: Records, sources: ExplanationSources) -> AlignedRun[ExplanationRun]:
        """Align `run`. The unit of coverage is a requested term, or a sentence for which no term is requested."""
        ranked_terms, warnings = rank_terms(run, sources)
        explanations: ExplanationRun = {}
        unrequested_keys = []
        unit_count = explained_count = declared_empty_count = 0
        for snt_id in sources.texts:
            rows_by_term, requested_terms = ranked_terms.get_term_rows(snt_id), sources.terms.get(snt_id)
            if requested_terms:
                terms = [term for term in rows_by_term if term in requested_terms]
                unrequested_keys += [(snt_id, term) for term in rows_by_term if term not in requested_terms]
            else:
                terms = list(islice(rows_by_term, MAX_TERMS_PER_SENTENCE))
                declared_empty_count += not rows_by_term and ranked_terms.is_declared_empty(snt_id)
            sentence_explanations = {
                (snt_id, term): text
                for term in terms
                if (text := (run["definition"][rows_by_term[term]] or "").strip())
            }
            explanations |= sentence_explanations
            unit_count += len(requested_terms) if requested_terms else 1
            explained_count += len(sentence_explanations) if requested_terms else bool(sentence_explanations)
        if not explanations:
            raise InputError(f"{run.file_name}: no row has a `definition` for a term of the sources.")
        if unrequested_keys:
            warnings.append(
                f"Ignored {format_count(len(unrequested_keys), 'term')} that the sources do not request: "
                f"{format_examples(unrequested_keys, formatter=format_key)}."
            )
        coverage = (explained_count + declared_empty_count) / unit_count
        return AlignedRun(explanations, coverage, warnings, nonempty_coverage=explained_count / unit_count)

    @override
    def get_predictions(self, run: ExplanationRun, item_set: ItemSet) -> Predictions:
        submitted = list(map(run.get, item_set.item_keys))
        return Predictions([text or "" for text in submitted], submitted)

    @override
    def get_signature(self, references: ExplanationReferences, config: CollectionConfig) -> dict[str, str]:
        return {"terms": TERM_SIGNATURE, "top": str(MAX_TERMS_PER_SENTENCE)}


class DefinitionsTask(ExplanationTask):
    name = "definitions"
    leaderboard_prefix = "def"
    metadata = TaskMetadata(
        title="Explain difficult terms",
        summary="Define the difficult terms of a scientific sentence, in one or two plain sentences each.",
        paper="SimpleText 2023, Task 2.2",
        run_rules=(
            "If the sources give a `term` for a sentence, explain that term. Otherwise choose the terms yourself; "
            f"the first {MAX_TERMS_PER_SENTENCE} of each sentence count.",
            *TERM_RUN_RULES,
            "One file may contain both definitions and abbreviations.",
        ),
        scoring_rules=(
            "An item is a term in a sentence. A missing or blank prediction counts as empty, and scores 0.",
            "If an item has several references, BLEU uses all of them and the other metrics use the best match.",
        ),
        implementation_notes=(
            TERM_MATCHING_NOTE,
            "A reference without `snt_id` applies to every sentence that contains its term as whole words. "
            'Abbreviations are case-sensitive, so `WHO` does not match "those who".',
            "BLEU is computed over the corpus, so it is 0 if every prediction is shorter than four words.",
        ),
    )
    default_metrics = ("content_f1", "rouge_l", "bleu", "semantic")
    primary_key = "content_f1"

    @override
    def build_reference_folds(self, item: ExplanationItem) -> list[tuple[ExplanationItem, str]]:
        return build_leave_one_out_folds(item)


class AbbreviationsTask(ExplanationTask):
    name = "abbreviations"
    leaderboard_prefix = "abbr"
    metadata = replace(
        DefinitionsTask.metadata,
        title="Spell out abbreviations",
        summary="Give the long form of each abbreviation in a scientific sentence.",
    )
    default_metrics = ("exact", "rouge_l", "bleu", "semantic")
    primary_key = "exact"

    @override
    def get_case_sensitive_words(self, term: str) -> set[str]:
        return extract_cased_tokens(term)


def _build_subject_rows(explanations: Iterable[ItemText]) -> list[Row]:
    return [
        {"snt_id": explanation.item_id, "term": explanation.term, "definition": explanation.text}
        for explanation in explanations
    ]


def _collect_definitions(
    references: Records, sources: ExplanationSources, get_case_sensitive_words: Callable[[str], set[str]]
) -> dict[ItemKey, set[str]]:
    """Return each item's reference definitions, from the rows with an `snt_id` and from the glossary entries."""
    sentence_rows = [row_index for row_index, snt_id in enumerate(references["snt_id"]) if snt_id]
    _check_sentence_references(references.select(sentence_rows), sources)
    definitions: defaultdict[ItemKey, set[str]] = defaultdict(set)
    glossary: defaultdict[str, list[GlossaryEntry]] = defaultdict(list)
    for snt_id, term, text in zip(references["snt_id"], references["term"], references["definition"], strict=True):
        if snt_id:
            definitions[snt_id, normalize_term(term)].add(text.strip())
        else:
            glossary[normalize_term(term)].append(GlossaryEntry(get_case_sensitive_words(term), text.strip()))
    if glossary:
        for item_key, definition in _match_glossary(glossary, sources):
            definitions[item_key].add(definition)
    if not definitions:
        raise InputError(
            f"{references.file_name}: no `term` occurs in any source sentence. Abbreviations are case-sensitive."
        )
    return definitions


def _check_sentence_references(references: Records, sources: ExplanationSources) -> None:
    """Raise `InputError` if `references` have an unknown `snt_id`, or a term that `sources` do not request."""
    check_spreadsheet_id_corruption(references, "snt_id", ["term"], sources.texts)
    check_reference_ids(references, references["snt_id"], sources.texts)
    expected = "a term that the sources request for that sentence"
    issues = [
        ValidationIssue(references.format_location(row_index), "term", format_value(term), expected)
        for row_index, (snt_id, term) in enumerate(zip(references["snt_id"], references["term"], strict=True))
        if snt_id in sources.terms and normalize_term(term) not in sources.terms[snt_id]
    ]
    raise_for_issues(references.file_name, issues)


def _match_glossary(
    glossary: Mapping[str, list[GlossaryEntry]], sources: ExplanationSources
) -> Iterator[tuple[ItemKey, str]]:
    """Yield `(item key, definition)` for each item of `sources` that an entry of `glossary` applies to."""
    term_finder = TermFinder(glossary)
    for snt_id, sentence in sources.texts.items():
        requested_terms = sources.terms.get(snt_id)
        for term in glossary.keys() & (requested_terms or term_finder.find_terms(sentence)):
            entries = glossary[term]
            if requested_terms:  # a requested term always matches; case only selects among entries such as MS and ms
                spellings = " ".join(requested_terms[term])
                entries = _filter_by_case(entries, spellings) or _filter_by_case(entries, sentence) or entries
            else:
                entries = _filter_by_case(entries, sentence)
            for entry in entries:
                yield (snt_id, term), entry.definition


def _filter_by_case(entries: list[GlossaryEntry], text: str) -> list[GlossaryEntry]:
    """Return the `entries` whose case-sensitive words all occur in `text`."""
    tokens = extract_cased_tokens(text)
    return [entry for entry in entries if entry.case_sensitive_words <= tokens]
