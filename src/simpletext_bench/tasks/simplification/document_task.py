"""SimpleText 2025 Tasks 1.1 and 1.2: sentence, paragraph and document runs, all scored as documents."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, override

from simpletext_bench.errors import InputError
from simpletext_bench.formats.field_mapping import FIELD_MAPPING_HINT, get_table_field_mapping
from simpletext_bench.formats.reader import (
    TableInput,
    attach_field_mapping,
    detach_field_mapping,
    open_table,
    replace_table,
)
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.items import AlignedSentence, SimplificationItem
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import RecordsByTable, TableKind
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import MAIN_VARIANT, AlignedRun, ItemSet, References, ReferenceSet, ScoreVariant
from simpletext_bench.tasks.ids import check_reference_ids, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.simplification.base import DOCUMENT_TASK_NAME, SimplificationTask, build_item_set
from simpletext_bench.tasks.simplification.document_runs import DocumentRun, align_document_run
from simpletext_bench.tasks.simplification.documents import (
    AUTO_REFERENCE_FIELD,
    ORIGINAL_REFERENCE_FIELD,
    DocumentSources,
    PartKey,
    TextLevel,
    index_documents,
    parse_item_id,
)
from simpletext_bench.tasks.simplification.predictions import (
    MISSING_PREDICTION_NOTE,
    LineLayout,
    get_blank_rule_signature,
)
from simpletext_bench.tasks.simplification.sentence_annotation import DocumentAnnotationSpec
from simpletext_bench.tasks.simplification.sentence_references import (
    find_sentence_reference_column,
    join_sentence_references,
)

_ROW_ID_FIELDS = ("pair_id", "language", "para_id", "sent_id")  # the first two identify a document
_ORIGINAL_VARIANT = ScoreVariant(
    "original_", "original", f"against the unaligned summaries, {ORIGINAL_REFERENCE_FIELD}", keys=("sari", "bleu")
)


@dataclass(frozen=True)
class DocumentReferences(References):
    """The main item set, followed by that of the original summaries if the collection has both kinds of reference."""

    main_field: str  # the reference field that the main scores use
    aligned_sentences: dict[PartKey, SimplificationItem]  # each source sentence with its own reference

    @override
    def to_run_rows(self) -> list[Row]:
        first_references = {
            item_id: item.references[0]
            for item_set in reversed(self.item_sets)  # the main set overrides the other
            for item_id, item in item_set.pair_with_ids()
        }
        return [parse_item_id(item_id) | {"prediction": text} for item_id, text in first_references.items()]

    @override
    def to_storage_format(self, rows: list[Row]) -> list[Row] | dict[str, Row]:
        if any("language" in row for row in rows):  # `pair_id` alone is then not a unique key
            return rows
        references_by_id: dict[str, Row] = {}
        for row in rows:
            stored_row = references_by_id.setdefault(row["pair_id"], {})
            for name, value in row.items():
                if name != "pair_id" and (value is not None or name not in stored_row):
                    stored_row[name] = value
        return references_by_id

    @override
    def list_reference_sets(self) -> list[ReferenceSet]:
        if len(self.item_sets) == 1:
            return []
        auto_items, original_items = self.item_sets
        original_items = replace(original_items, variants=(MAIN_VARIANT, _ORIGINAL_VARIANT))
        auto_references = replace(self, item_sets=[auto_items])
        original_references = replace(self, item_sets=[original_items], main_field=ORIGINAL_REFERENCE_FIELD)
        return [
            ReferenceSet(AUTO_REFERENCE_FIELD, MAIN_VARIANT.prefix, auto_references),
            ReferenceSet(ORIGINAL_REFERENCE_FIELD, _ORIGINAL_VARIANT.prefix, original_references),
        ]


class DocumentSimplificationTask(SimplificationTask[DocumentSources, DocumentReferences, DocumentRun]):
    name = DOCUMENT_TASK_NAME
    leaderboard_prefix = "simp"
    metadata = TaskMetadata(
        title="Simplify scientific text",
        summary=(
            "Rewrite a scientific abstract so that a lay reader understands it, "
            "sentence by sentence, paragraph by paragraph or as a whole."
        ),
        paper="SimpleText 2025, Tasks 1.1 and 1.2",
        run_rules=(
            "An empty or null `prediction` deletes a sentence or paragraph.",
            "A run may also be plain text or rows without ids, one per source row or document, in the sources' order.",
        ),
        scoring_rules=(
            "Every run is scored as documents: its rows are sorted by id and joined with a space.",
            "The main columns use the aligned references, `simple_auto`, or `simple_original` if there are no others.",
        ),
        implementation_notes=(
            "A missing sentence or paragraph, or a missing or blank document (no letter or digit), "
            + MISSING_PREDICTION_NOTE,
            "The report's sentence-level table includes the sentences that the references delete.",
        ),
        language_rules=(
            "If the sources have one `pair_id` in several languages, each row of a run must include its `language`.",
            "Each judged language is scored with its own rules and references, under keys such as `es_sari`.",
            "The unprefixed columns are the means over those languages, and a language that the run omits counts as "
            "unchanged. The SimpleText overview papers do not specify this.",
        ),
    )
    levels: ClassVar = {
        "sentence": "a row for each sentence, with `sent_id`",
        "paragraph": "a row for each paragraph, with `para_id` and no `sent_id`",
        "document": "a row for each document, with neither `para_id` nor `sent_id`",
    }
    declared_item_sets = (ItemSet(SimplificationItem, (), (), variants=(MAIN_VARIANT, _ORIGINAL_VARIANT)),)
    id_fields = ("pair_id",)
    annotation_spec = DocumentAnnotationSpec()

    @override
    def read_tables(self, tables: Mapping[TableKind, TableInput]) -> dict[TableKind, Records]:
        """Read `tables`. Sentence-level references are joined into documents, and also serve as the alignments."""
        if "reference" not in tables:
            return super().read_tables(tables)
        reference_table, _ = open_table(tables["reference"], self.get_row_schema("reference"), "references")
        _, field_mapping = detach_field_mapping(tables["reference"])
        records = super().read_tables({**tables, "reference": replace_table(tables["reference"], reference_table)})
        sentence_mapping = get_table_field_mapping(
            field_mapping, "references", [*self.table_fields["alignments"], AUTO_REFERENCE_FIELD]
        )
        column_name = find_sentence_reference_column(records["reference"], sentence_mapping)
        if column_name is None:
            return records
        sentence_table = attach_field_mapping(reference_table, sentence_mapping | {"simple": column_name})
        sentences = self.read_table("alignment", sentence_table)
        sources = self.index_sources(records)
        records["reference"] = join_sentence_references(records["reference"], sentences, sources)
        if sources.is_at_level(TextLevel.SENTENCE):
            records.setdefault("alignment", sentences)
        return records

    @override
    def list_line_layouts(self, sources: Records) -> list[LineLayout]:
        """Return the layouts with one line per distinct source row, and with one line per document."""
        row_keys = zip(*(sources[name] for name in _ROW_ID_FIELDS), strict=True)
        texts_by_row = dict(zip(row_keys, sources["complex"], strict=True))
        texts_by_document: dict[tuple[str, ...], list[str]] = {}
        for row_key, text in texts_by_row.items():
            texts_by_document.setdefault(row_key[:2], []).append(text)
        layouts = [LineLayout("row of the sources", _build_id_rows(texts_by_row), list(texts_by_row.values()))]
        if len(texts_by_document) < len(texts_by_row):
            # Documents may be in file order, or sorted as in the starting kit's documents.json.
            for document_keys in (list(texts_by_document), sorted(texts_by_document, key=str)):
                texts = [" ".join(texts_by_document[key]) for key in document_keys]
                layouts.append(LineLayout("document", _build_id_rows(document_keys), texts))
        return layouts

    @override
    def index_sources(self, tables: RecordsByTable) -> DocumentSources:
        return index_documents(tables["source"])

    @override
    def index_references(
        self, tables: RecordsByTable, sources: DocumentSources, config: CollectionConfig
    ) -> DocumentReferences:
        records = sources.with_item_ids(tables["reference"], [AUTO_REFERENCE_FIELD, ORIGINAL_REFERENCE_FIELD])
        check_reference_ids(records, records["pair_id"], sources.texts)
        auto_texts = _index_reference_texts(records, AUTO_REFERENCE_FIELD)
        original_texts = _index_reference_texts(records, ORIGINAL_REFERENCE_FIELD)
        if not auto_texts and not original_texts:
            hints = [FIELD_MAPPING_HINT] if tables["reference"].ignored_column_names else []
            raise InputError(
                f"{records.file_name}: no row has a reference in `{AUTO_REFERENCE_FIELD}` or "
                f"`{ORIGINAL_REFERENCE_FIELD}`.",
                *hints,
            )
        aligned_sentences = _index_aligned_sentences(tables["alignment"], sources) if "alignment" in tables else {}
        if not auto_texts:
            item_set = build_item_set(sources.texts, original_texts, (MAIN_VARIANT, _ORIGINAL_VARIANT))
            return DocumentReferences([item_set], ORIGINAL_REFERENCE_FIELD, aligned_sentences)
        # A language without any aligned reference falls back to its original summaries.
        aligned_languages = set(map(sources.get_language, auto_texts))
        main_texts = auto_texts | {
            item_id: texts
            for item_id, texts in original_texts.items()
            if sources.get_language(item_id) not in aligned_languages
        }
        item_sets = [build_item_set(sources.texts, main_texts)]
        if original_texts:
            item_sets.append(build_item_set(sources.texts, original_texts, (_ORIGINAL_VARIANT,)))
        return DocumentReferences(item_sets, AUTO_REFERENCE_FIELD, aligned_sentences)

    @override
    def align_run(self, run: Records, sources: DocumentSources) -> AlignedRun[DocumentRun]:
        return align_document_run(run, sources)

    @override
    def get_id_fields(self, item_id: str, part: str) -> Row:
        return parse_item_id(item_id) | ({"sent_id": int(part)} if part else {})

    @override
    def get_signature(self, references: DocumentReferences, config: CollectionConfig) -> dict[str, str]:
        return {"main": references.main_field, **get_blank_rule_signature(config)}

    @override
    def build_analyses(
        self, run: DocumentRun, references: DocumentReferences
    ) -> dict[str, tuple[ItemSet, Sequence[str]]]:
        """Return the predicted sentences that have an aligned reference, for the report's sentence-level table."""
        if run.level is not TextLevel.SENTENCE:
            return {}
        keys = [
            (item_id, sent_id)
            for item_id, sent_id in references.aligned_sentences
            if sent_id in run.predictions[item_id]
        ]
        if not keys:
            return {}
        ids, items = [item_id for item_id, _ in keys], [references.aligned_sentences[key] for key in keys]
        predictions = [normalize_whitespace(run.predictions[item_id][sent_id]) for item_id, sent_id in keys]
        return {"Sentence level": (ItemSet(AlignedSentence, ids, items), predictions)}


def _build_id_rows(keys: Iterable[tuple[object, ...]]) -> list[Row]:
    return [dict(zip(_ROW_ID_FIELDS, key, strict=False)) for key in keys]


def _index_reference_texts(references: Records, field: str) -> dict[str, list[str]]:
    """Return the references in `field` by item id. A cell may hold one text or a list of texts."""
    nonempty_rows = [row_index for row_index, value in enumerate(references[field]) if value not in (None, [])]
    records = references.select(nonempty_rows)
    values_by_id = index_by_key(records, records["pair_id"], field)
    return {item_id: [value] if isinstance(value, str) else value for item_id, value in values_by_id.items()}


def _index_aligned_sentences(alignments: Records, sources: DocumentSources) -> dict[PartKey, SimplificationItem]:
    """Return each source sentence in `alignments` with its reference, by item id and `sent_id`."""
    alignments = sources.translations.with_item_ids(alignments)
    keys = list(zip(alignments["pair_id"], alignments["sent_id"], strict=True))
    source_sentences = {
        (item_id, sent_id): text
        for item_id, document in sources.by_id.items()
        for sent_id, text in (document.get_parts(TextLevel.SENTENCE) or {}).items()
    }
    check_reference_ids(alignments, keys, source_sentences)
    return {
        key: AlignedSentence(normalize_whitespace(source_sentences[key]), (normalize_whitespace(reference or ""),))
        for key, reference in sorted(index_by_key(alignments, keys, "simple").items())
    }
