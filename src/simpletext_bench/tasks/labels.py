"""The tasks that label generated text.

- `spurious-sentences` (SimpleText 2025 Task 2.1): detect sentences that the source does not support.
- `error-types` (SimpleText 2025 Task 2.2): classify the errors in a simplified sentence.
- `overgeneration` (SimpleText 2026 Tasks 2.1 and 2.2): detect and classify a document's overgenerated sentences.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, compress
from typing import Any, override

import numpy as np

from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_choices,
    format_count,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.records import Records, normalize_field_name
from simpletext_bench.metrics.error_labels import encode_error_outcomes
from simpletext_bench.metrics.items import (
    ERROR_LABELS,
    ERROR_LABELS_BY_CODE,
    NO_ERROR_LABEL,
    NO_OVERGENERATION_LABEL,
    OVERGENERATION_LABELS,
    OVERGENERATION_TYPES,
    UNTYPED_OVERGENERATION_LABEL,
    ErrorTypesItem,
    OvergenerationItem,
    SpuriousItem,
)
from simpletext_bench.metrics.overgeneration_labels import LabeledSentences
from simpletext_bench.metrics.spurious_labels import encode_spurious_outcomes
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import Guesser, RecordsByTable
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.confusion_plots import (
    build_binary_confusion_plot,
    build_per_label_plots,
    build_type_confusion_plot,
)
from simpletext_bench.tasks.data import ItemSet, Sources
from simpletext_bench.tasks.ids import index_by_key
from simpletext_bench.tasks.label_data import LabelReferences, LabelSources, LazyOptionalColumn
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import ExampleLines, ItemText, MarkedText, Plot, mark_label, mark_unchanged
from simpletext_bench.tasks.row_task import RowReferences, RowReportSpec, RowTask, ValuesById

_SCORING_RULES = ("A missing row counts as wrong on every label.",)
_MAX_DISPLAYED_SENTENCES = 40  # per document
_MAX_LISTED_COLUMNS = 10  # in an error message
_MAX_REPORTED_AMBIGUOUS_ROWS = 10
# JSON null is normalised to "none", so it matches the label None.
_OVERGENERATION_LABELS_BY_NORMALIZED_NAME = {normalize_field_name(label): label for label in OVERGENERATION_LABELS}


def _number_sentences(texts: Sequence[MarkedText], single_label: str = "") -> ExampleLines:
    """Label each of `texts` with its sentence's number, or with `single_label` if there is only one."""
    return [(f"Sentence {number}" if len(texts) > 1 else single_label, text) for number, text in enumerate(texts, 1)]


class LabelReportSpec(RowReportSpec):
    """Displays labelled sentences. Each `ItemText` has a sentence as its `term`, and the labels as its `text`."""

    def format_labels(self, prediction: Any) -> Sequence[str]:
        """Return the labels of `prediction` as one string per sentence of the item."""
        labels: Sequence[str] = prediction
        return labels

    @override
    def get_prediction_texts(self, run: ValuesById, sources: LabelSources, ids: Iterable[str]) -> list[ItemText]:
        return [
            ItemText(item_id, sources.get_original(item_id), labels, sentence)
            for item_id in ids
            if item_id in run
            for sentence, labels in zip(sources.get_sentences(item_id), self.format_labels(run[item_id]), strict=True)
        ]

    @override
    def build_source_lines(self, source: str, references: Sequence[ItemText]) -> ExampleLines:
        sentence_lines = _number_sentences([[("", reference.term)] for reference in references], "Sentence")
        return [("Original", [("", source)]), *sentence_lines] if source else sentence_lines

    @override
    def build_reference_lines(self, references: Sequence[ItemText]) -> ExampleLines:
        return _number_sentences([[("", reference.text)] for reference in references])

    @override
    def build_prediction_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        pairs = zip(predictions, references, strict=False)
        return _number_sentences([mark_label(prediction.text, reference.text) for prediction, reference in pairs])

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        lines = [("Source", mark_unchanged(predictions[0].source))] if predictions[0].source else []
        for prediction, reference in zip(predictions[:_MAX_DISPLAYED_SENTENCES], references, strict=False):
            lines += [
                ("Sentence", mark_unchanged(prediction.term)),
                ("Prediction", mark_unchanged(prediction.text)),
                ("Reference", mark_unchanged(reference.text)),
            ]
        return lines


class LabelTask(RowTask):
    """Base class of the tasks whose predictions are labels of generated text."""

    family = "labels"
    prediction_target = "labels"

    @override
    def create_guesser(self, items: ItemSet, score_key: str) -> Guesser:
        """Guess all of an item's boolean labels together. Only each label's own rate affects an expected score."""
        item_count = len(items.ids)
        (labels,) = items.items[0]
        predictions = [(value,) * len(labels) if isinstance(labels, tuple) else value for value in (False, True)]
        constant_runs = [[prediction] * item_count for prediction in predictions]
        return Guesser(constant_runs, positive_weights=[1], trial_count_options=[[1] * item_count])

    @override
    def build_items(self, ids: list[str], references: list[Any], sources: Sources) -> list[Any]:
        item_type = self.declared_item_sets[0].item_type
        items_by_labels = {labels: item_type(labels) for labels in set(references)}  # equal items share one object
        return list(map(items_by_labels.__getitem__, references))

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> LabelReferences:
        references = super().index_references(tables, sources, config)
        return LabelReferences(references.item_sets, references.values, references.records)


# Spurious sentences


@dataclass(frozen=True)
class SpuriousSources(LabelSources):
    """Sources whose `documents` are abstract ids, and whose `originals` are the abstracts by those ids."""

    ambiguous_ids: set[str] = field(repr=False)  # the values of `gen_id` that have several sentences

    @override
    def get_original(self, item_id: str) -> str:
        return self.originals.get(self.documents.get(item_id, ""), "")

    @cached_property
    @override
    def content_keys(self) -> Mapping[str, str]:
        """Keys that include the id of a repeated sentence, since systems repeat boilerplate in every split."""
        text_counts = Counter(self.texts.values())
        texts = {
            item_id: f"{item_id} {text}" if text_counts[text] > 1 else text for item_id, text in self.texts.items()
        }
        return Sources(texts).content_keys


class SpuriousReportSpec(LabelReportSpec):
    summary_score_keys = ("f1", "precision", "recall")

    @override
    def format_labels(self, prediction: bool) -> list[str]:
        return ["Spurious" if prediction else "Not spurious"]

    @override
    def build_reference_plots(self, run: ValuesById, sources: LabelSources, references: RowReferences) -> list[Plot]:
        expected = np.array(list(references.values.values()))
        outcome_counts = encode_spurious_outcomes(expected, list(map(run.get, references.values))).sum(axis=0)
        labels = ["Spurious", "Not spurious"]
        # Reversing the counts swaps the positive and the negative class.
        counts_by_label = np.array([outcome_counts, outcome_counts[::-1]])
        return [
            build_binary_confusion_plot("sentences", labels, outcome_counts),
            *build_per_label_plots(labels, counts_by_label),
        ]


class SpuriousSentencesTask(LabelTask):
    name = "spurious-sentences"
    leaderboard_prefix = "spur"
    metadata = TaskMetadata(
        title="Spurious sentences",
        summary=(
            "Predict whether each generated sentence is spurious: not supported by the abstract that it was generated "
            "from. A sourced collection identifies that abstract, and a post-hoc collection does not."
        ),
        paper="SimpleText 2025, Task 2.1",
        run_rules=(
            "Submit one row for each sentence. `anon_gen_id` is an alias of `gen_id`.",
            "If the sources have several sentences with one id, those rows must also include `sentence`.",
        ),
        scoring_rules=_SCORING_RULES,
    )
    needs_corpus = True
    declared_item_sets = (ItemSet(SpuriousItem, (), ()),)
    id_fields = ("gen_id",)
    source_field = "sentence"
    prediction_field = "is_spurious"
    default_metrics = ("spurious_labels",)
    primary_key = "macro_f1"
    published_primary_key = "f1"
    report_spec = SpuriousReportSpec()

    @override
    def index_sources(self, tables: RecordsByTable) -> SpuriousSources:
        records = tables["source"]
        ids = records["gen_id"]
        texts = dict(zip(ids, records["sentence"], strict=True))
        ambiguous_ids = _find_ambiguous_ids(records) if len(texts) < len(records) else set()
        if ambiguous_ids:
            ids = _disambiguate_ids(records, ambiguous_ids)
            texts = index_by_key(records, ids, "sentence")
        abstracts = _index_abstracts(tables["corpus"], records) if "corpus" in tables else {}
        return SpuriousSources(texts, abstracts, ambiguous_ids, documents=LazyOptionalColumn(ids, records["abs_id"]))

    @override
    def extract_ids(self, records: Records, sources: SpuriousSources) -> list[str]:
        return _disambiguate_ids(records, sources.ambiguous_ids) if sources.ambiguous_ids else records["gen_id"]


def _find_ambiguous_ids(sources: Records) -> set[str]:
    """Return the values of `gen_id` that have several distinct sentences."""
    sentences_by_id: defaultdict[str, set[str]] = defaultdict(set)
    for gen_id, sentence in zip(sources["gen_id"], sources["sentence"], strict=True):
        sentences_by_id[gen_id].add(normalize_whitespace(sentence))
    return {gen_id for gen_id, sentences in sentences_by_id.items() if len(sentences) > 1}


def _disambiguate_ids(records: Records, ambiguous_ids: set[str]) -> list[str]:
    """Return each row's item id: its `gen_id`, followed by its sentence if the id is in `ambiguous_ids`."""
    rows = list(zip(records["gen_id"], records["sentence"], strict=True))
    issues = [
        ValidationIssue(
            records.format_location(row_index),
            "sentence",
            "no value",
            f"one of the several sentences with the id {format_value(gen_id)}",
        )
        for row_index, (gen_id, sentence) in enumerate(rows)
        if gen_id in ambiguous_ids and sentence is None
    ]
    raise_for_issues(records.file_name, issues[:_MAX_REPORTED_AMBIGUOUS_ROWS])
    return [
        f"{gen_id}: {normalize_whitespace(sentence)}" if gen_id in ambiguous_ids else gen_id
        for gen_id, sentence in rows
    ]


def _index_abstracts(corpus: Records, sources: Records) -> dict[str, str]:
    """Return the abstracts of `corpus` by id, or raise `InputError` if `sources` refer to one that it lacks."""
    abstracts = index_by_key(corpus, corpus["abs_id"], "abstract")
    if unknown_ids := set(sources["abs_id"]) - abstracts.keys() - {None}:
        expected = f"an id of {corpus.file_name}"
        issues = [
            ValidationIssue(sources.format_location(row_index), "abs_id", format_value(abs_id), expected)
            for row_index, abs_id in enumerate(sources["abs_id"])
            if abs_id in unknown_ids
        ]
        raise_for_issues(sources.file_name, issues)
    return abstracts


# Error types


class ErrorTypesReportSpec(LabelReportSpec):
    summary_score_keys = ("a_f1", "b_f1", "c_f1", "d_f1")

    @override
    def format_labels(self, prediction: Sequence[bool | None]) -> list[str]:
        return ["; ".join(compress(ERROR_LABELS, prediction)) or "No label"]

    @override
    def build_reference_plots(self, run: ValuesById, sources: LabelSources, references: RowReferences) -> list[Plot]:
        (item_set,) = references.item_sets
        counts_by_label = encode_error_outcomes(item_set.items, list(map(run.get, item_set.ids))).sum(axis=0)
        is_judged = [label is not None for label in item_set.items[0].labels]
        return build_per_label_plots(list(compress(ERROR_LABELS, is_judged)), counts_by_label[is_judged])


class ErrorTypesTask(LabelTask):
    name = "error-types"
    leaderboard_prefix = "err"
    metadata = TaskMetadata(
        title="Error types",
        summary="Predict which of 14 types of error a simplified sentence has, if any. It may have several.",
        paper="SimpleText 2025, Task 2.2",
        run_rules=(
            "Submit one row for each id. A missing label is false.",
            "A label's field is recognised by its code, so `D1.1` is the same as `D1.1. Overgeneralization`.",
        ),
        scoring_rules=_SCORING_RULES,
        implementation_notes=(f"`{NO_ERROR_LABEL}` is scored as submitted, even if it contradicts the other labels.",),
    )
    declared_item_sets = (ItemSet(ErrorTypesItem, (), ()),)
    id_fields = ("simp_id",)
    source_field = "simplified sentence"
    prediction_field = ""  # each label has its own field
    default_metrics = ("error_labels",)
    primary_key = "macro_f1"
    report_spec = ErrorTypesReportSpec()

    @override
    def index_sources(self, tables: RecordsByTable) -> LabelSources:
        records = tables["source"]
        ids = records["simp_id"]
        document_ids = [abs_id or snt_id for abs_id, snt_id in zip(records["abs_id"], records["snt_id"], strict=True)]
        originals = index_by_key(records, ids, "source sentence")
        texts = index_by_key(records, ids, self.source_field)
        return LabelSources(texts, originals, documents=LazyOptionalColumn(ids, document_ids))

    @override
    def extract_predictions(self, records: Records, sources: LabelSources) -> list[Any]:
        if not _find_present_labels(records):
            raise _create_missing_labels_error(records)
        return _extract_error_labels(records, judged_labels=ERROR_LABELS)

    @override
    def extract_references(self, records: Records, sources: LabelSources) -> list[Any]:
        judged_labels = _find_present_labels(records)
        if judged_labels <= {NO_ERROR_LABEL}:
            raise _create_missing_labels_error(records)
        _check_every_row_is_labeled(records)
        return _extract_error_labels(records, judged_labels)

    @override
    def get_run_warnings(self, run: Records, values: ValuesById) -> list[str]:
        present_labels, warnings = _find_present_labels(run), []
        if missing_labels := [label for label in ERROR_LABELS if label not in present_labels]:
            warning = (
                f"No row has a value for {format_examples(missing_labels, formatter=format_value)}. "
                "A missing label is false."
            )
            if run.ignored_column_names:
                warning += f" Ignored the fields {format_examples(run.ignored_column_names, formatter=format_value)}."
            warnings.append(warning)
        # labels[0] is NO_ERROR_LABEL, which should be true exactly if all the others are false.
        contradictory_labels = {labels for labels in set(values.values()) if labels[0] == any(labels[1:])}
        if contradictory_labels and NO_ERROR_LABEL in present_labels:
            ids = [item_id for item_id, labels in values.items() if labels in contradictory_labels]
            warnings.append(
                f"{NO_ERROR_LABEL} contradicts the other labels in {format_count(len(ids), 'row')}: "
                f"{format_examples(ids, formatter=format_value)}. It is scored as submitted."
            )
        return warnings


def _extract_error_labels(records: Records, judged_labels: Container[str]) -> list[tuple[bool | None, ...]]:
    """Return each row's values in the order of `ERROR_LABELS`, with None for the labels outside `judged_labels`."""

    @cache  # there are few distinct rows, so equal rows share one tuple
    def fill_missing_values(*values: bool | None) -> tuple[bool | None, ...]:
        return tuple(
            bool(value) if label in judged_labels else None for label, value in zip(ERROR_LABELS, values, strict=True)
        )

    return list(map(fill_missing_values, *(records[label] for label in ERROR_LABELS)))


def _find_present_labels(records: Records) -> set[str]:
    """Return the error labels that have a value in at least one row."""
    return {label for label in ERROR_LABELS if any(value is not None for value in records[label])}


def _check_every_row_is_labeled(references: Records) -> None:
    """Raise `InputError` for a row without any label, if other rows state false explicitly.

    Such a row was not judged, and must not be read as free of errors.
    """
    columns = [references[label] for label in ERROR_LABELS]
    if not (all(None in column for column in columns) and any(False in column for column in columns)):
        return
    unlabeled_rows = [row_index for row_index, values in enumerate(zip(*columns, strict=True)) if set(values) == {None}]
    if unlabeled_rows:
        raise InputError(
            f"{references.file_name}, {format_examples(unlabeled_rows, formatter=references.format_location)}: "
            "every row must have a label, got none. Remove the rows that are not judged."
        )


def _create_missing_labels_error(records: Records) -> InputError:
    column_names = format_examples(records.ignored_column_names, max_count=_MAX_LISTED_COLUMNS, formatter=format_value)
    return InputError(
        f"{records.file_name}: no row has an error label. Expected true or false in fields that start with an error's "
        f"code, such as {format_value(ERROR_LABELS_BY_CODE['A1'])}"
        + (f", got only the fields {column_names}." if column_names else ".")
    )


# Overgeneration


@dataclass(frozen=True)
class OvergenerationSources(LabelSources):
    sentences: Mapping[str, Sequence[str]] = field(repr=False)  # by item id

    @override
    def get_sentences(self, item_id: str) -> Sequence[str]:
        return self.sentences[item_id]


class OvergenerationReportSpec(LabelReportSpec):
    summary_score_keys = ("doc_f1", "type_accuracy")

    @override
    def build_reference_plots(self, run: ValuesById, sources: LabelSources, references: RowReferences) -> list[Plot]:
        (item_set,) = references.item_sets
        sentences = LabeledSentences(item_set.items, list(map(run.get, item_set.ids)))
        binary_labels = [UNTYPED_OVERGENERATION_LABEL, NO_OVERGENERATION_LABEL]
        plots = [
            build_binary_confusion_plot("documents", binary_labels, sentences.count_document_outcomes().sum(axis=0)),
            build_binary_confusion_plot("sentences", binary_labels, sentences.count_sentence_outcomes().sum(axis=0)),
        ]
        has_untyped_references = OVERGENERATION_LABELS.index(UNTYPED_OVERGENERATION_LABEL) in sentences.expected
        if has_untyped_references:
            return plots
        labels = [NO_OVERGENERATION_LABEL, *OVERGENERATION_TYPES]
        counts_by_label = sentences.count_label_outcomes().sum(axis=0).reshape(len(labels), -1)
        return [
            *plots,
            build_type_confusion_plot(labels, sentences.expected, sentences.predicted),
            *build_per_label_plots(labels, counts_by_label),
        ]


class OvergenerationTask(LabelTask):
    name = "overgeneration"
    leaderboard_prefix = "over"
    metadata = TaskMetadata(
        title="Overgeneration",
        summary=(
            "Find the sentences of a simplified document that should not have been generated (subtask 2.1), and "
            "classify them (subtask 2.2). A collection may show the source, or hide it."
        ),
        paper="SimpleText 2026, Tasks 2.1 and 2.2",
        run_rules=(
            "Submit one row for each document, with one label for each of its sentences.",
            f"For subtask 2.1, a label is `{NO_OVERGENERATION_LABEL}` or `{UNTYPED_OVERGENERATION_LABEL}`. "
            f"null counts as `{NO_OVERGENERATION_LABEL}`.",
            f"For subtask 2.2, it is `{NO_OVERGENERATION_LABEL}` or one of "
            f"{', '.join(f'`{name}`' for name in OVERGENERATION_TYPES)}. Such a run is also scored on 2.1.",
        ),
        scoring_rules=_SCORING_RULES,
    )
    declared_item_sets = (ItemSet(OvergenerationItem, (), ()),)
    id_fields = ("id",)
    source_field = "sentences"
    prediction_field = "labels"
    default_metrics = ("overgeneration_labels",)
    primary_key = "doc_macro_f1"
    report_spec = OvergenerationReportSpec()

    @override
    def index_sources(self, tables: RecordsByTable) -> OvergenerationSources:
        records = tables["source"]
        sentences = index_by_key(records, records["id"], "sentences")
        originals = LazyOptionalColumn(records["id"], records["source"])
        # Items generated from the same original form one document, named after the first of them.
        first_id_by_original: dict[str, str] = {}
        documents = {
            item_id: first_id_by_original.setdefault(original, item_id) for item_id, original in originals.items()
        }
        texts = dict(zip(sentences, map(" ".join, sentences.values()), strict=True))
        return OvergenerationSources(texts, originals, sentences, documents=documents)

    @override
    def extract_predictions(self, records: Records, sources: OvergenerationSources) -> list[tuple[str, ...]]:
        labels_by_spelling = {
            spelling: _OVERGENERATION_LABELS_BY_NORMALIZED_NAME.get(normalize_field_name(spelling), "")
            for spelling in set(chain.from_iterable(records["labels"]))
        }
        unknown_spellings = {spelling for spelling, label in labels_by_spelling.items() if not label}
        issues = []
        for row_index, (item_id, labels) in enumerate(zip(records["id"], records["labels"], strict=True)):
            unknown_label = next(filter(unknown_spellings.__contains__, labels), None) if unknown_spellings else None
            if unknown_label is not None:
                actual, expected = format_value(unknown_label), format_choices(unknown_label, OVERGENERATION_LABELS)
            elif len(labels) != len(sentences := sources.sentences.get(item_id, labels)):
                actual = f"{format_count(len(labels), 'label')} for {format_count(len(sentences), 'sentence')}"
                expected = "a list with one label for each sentence"
            else:
                continue
            issues.append(ValidationIssue(records.format_location(row_index), "labels", actual, expected))
        raise_for_issues(records.file_name, issues)
        return [tuple(map(labels_by_spelling.__getitem__, labels)) for labels in records["labels"]]

    @override
    def create_guesser(self, items: ItemSet, score_key: str) -> Guesser:
        """Guess the types in proportion to their frequencies, which maximises the expected `type_macro_f1`."""
        sentence_counts = [len(item.labels) for item in items.items]
        label_counts = Counter(chain.from_iterable(item.labels for item in items.items))
        weights_by_label = {
            label: label_counts[label]
            for label in (*OVERGENERATION_TYPES, UNTYPED_OVERGENERATION_LABEL)
            if label_counts[label]
        } or {UNTYPED_OVERGENERATION_LABEL: 1}
        constant_runs = [
            [(label,) * count for count in sentence_counts] for label in (NO_OVERGENERATION_LABEL, *weights_by_label)
        ]
        trial_count_options = [[1] * len(sentence_counts)]
        if score_key.startswith("doc_"):
            # One trial per sentence flags long documents more often, which can raise a document-level score.
            trial_count_options.append(sentence_counts)
        return Guesser(constant_runs, list(weights_by_label.values()), trial_count_options)

    @override
    def get_run_warnings(self, run: Records, values: ValuesById) -> list[str]:
        if not any(UNTYPED_OVERGENERATION_LABEL in labels for labels in values.values()):
            return []
        return [
            f"The run uses the label {UNTYPED_OVERGENERATION_LABEL} of subtask 2.1. "
            "It counts as wrong in the scores of types, as in subtask 2.2."
        ]
