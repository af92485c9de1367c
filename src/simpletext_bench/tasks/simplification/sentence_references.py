"""Document references that are supplied sentence by sentence, as rows of `pair_id`, `sent_id` and a text."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simpletext_bench.errors import InputError, format_count, format_examples
from simpletext_bench.formats.records import Records, merge_row_values, normalize_field_name
from simpletext_bench.tasks.ids import format_key, index_by_key
from simpletext_bench.tasks.simplification.documents import (
    AUTO_REFERENCE_FIELD,
    ORIGINAL_REFERENCE_FIELD,
    DocumentSources,
    TextLevel,
)
from simpletext_bench.tasks.simplification.predictions import join_normalized


def find_sentence_reference_column(references: Records, field_mapping: Mapping[str, str]) -> str | None:
    """Return the name of the column of sentence references, or None if `references` has document references.

    A table with a `sent_id` column still has document references if all rows of a document repeat the same text.
    """
    ignored_names = set(map(normalize_field_name, references.ignored_column_names))
    if not ignored_names & {"sent_id", field_mapping.get("sent_id")}:
        return None
    texts = references[AUTO_REFERENCE_FIELD]
    if not any(texts):
        return next((name for name in (field_mapping.get("simple"), "simple") if name in ignored_names), None)
    document_keys = list(zip(references["pair_id"], references["language"], strict=True))
    has_one_text_per_document = len(set(zip(document_keys, map(str, texts), strict=True))) == len(set(document_keys))
    if has_one_text_per_document:
        return None
    if field_mapping.get(AUTO_REFERENCE_FIELD) in references.mapped_column_names:
        return field_mapping[AUTO_REFERENCE_FIELD]
    return AUTO_REFERENCE_FIELD


def join_sentence_references(references: Records, sentences: Records, sources: DocumentSources) -> Records:
    """Return one reference row per document: its first row, with its sentences joined as the aligned reference.

    `references` and `sentences` are the same table, read with the reference schema and the alignment schema.
    """
    item_ids = sources.translations.with_item_ids(sentences)["pair_id"]
    keys = list(zip(item_ids, sentences["sent_id"], strict=True))
    sentences_by_id: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for (item_id, sent_id), text in sorted(index_by_key(sentences, keys, "simple").items()):
        sentences_by_id[item_id][sent_id] = text or ""
    _check_all_sentences_present(sentences.file_name, sentences_by_id, sources)

    first_row_by_id: dict[str, int] = {}
    for row_index, item_id in enumerate(item_ids):
        first_row_by_id.setdefault(item_id, row_index)
    original_rows = [row_index for row_index, text in enumerate(references[ORIGINAL_REFERENCE_FIELD]) if text]
    originals_by_id = index_by_key(
        references.select(original_rows), [item_ids[row_index] for row_index in original_rows], ORIGINAL_REFERENCE_FIELD
    )
    rows_by_key = dict(sorted(zip(keys, range(len(keys)), strict=True)))
    row_groups = [
        [rows_by_key[item_id, sent_id] for sent_id in sentences_by_id[item_id]] for item_id in first_row_by_id
    ]
    reference_columns: dict[str, list[Any]] = {
        AUTO_REFERENCE_FIELD: [join_normalized(sentences_by_id[item_id].values()) for item_id in first_row_by_id],
        ORIGINAL_REFERENCE_FIELD: [originals_by_id.get(item_id) for item_id in first_row_by_id],
    }
    for field in references.further_fields:  # one value for each document, or else a list of its sentences' values
        reference_columns[field] = merge_row_values(references[field], row_groups)
    documents = references.select(list(first_row_by_id.values()))
    return replace(
        documents,
        columns=documents.columns | reference_columns,
        ignored_column_names=[
            name for name in references.ignored_column_names if name in sentences.ignored_column_names
        ],
        mapped_column_names=[*references.mapped_column_names, *sentences.mapped_column_names],
    )


def _check_all_sentences_present(
    file_name: str, sentences_by_id: Mapping[str, Mapping[int, str]], sources: DocumentSources
) -> None:
    """Raise `InputError` if a document in `sentences_by_id` lacks a reference for one of its source sentences."""
    missing_keys = [
        (item_id, sent_id)
        for item_id, sentences in sentences_by_id.items()
        if item_id in sources.by_id
        for sent_id in sources.by_id[item_id].get_parts(TextLevel.SENTENCE) or {}
        if sent_id not in sentences
    ]
    if missing_keys:
        raise InputError(
            f"{file_name}: no row for {format_count(len(missing_keys), 'source sentence')}: "
            f"{format_examples(missing_keys, formatter=format_key)}. A document with references needs one row for "
            "each sentence, with an empty text for a deleted sentence."
        )
