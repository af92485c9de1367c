"""Judging sentence-level runs by sentence. These judgements are stored beside those of whole documents."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, override

from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.items import AlignedSentence
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.annotation_spec import AnnotationKey, CollectionView
from simpletext_bench.tasks.data import ItemKey, ItemSet, compute_fingerprint
from simpletext_bench.tasks.simplification.annotation_spec import SimplificationAnnotationSpec
from simpletext_bench.tasks.simplification.documents import PartTexts, TextLevel
from simpletext_bench.tasks.simplification.predictions import is_blank, join_normalized

_SENTENCE_OUTPUT_ID = re.compile(r"s(?P<sent_id>-?\d+)x[0-9a-f]+")
_DELETION_MARK = "[Deleted, or merged into a neighbour]"
_CONTEXT_SENTENCE_COUNT = 2  # on each side


class DocumentAnnotationSpec(SimplificationAnnotationSpec):
    """Judges rate whole documents. It also reads the rows of `SentenceAnnotationSpec`, since one file stores both.

    A sentence's `output_id` includes its `sent_id`, so no edit of a sheet's other columns can change a row's unit.
    """

    def __init__(self) -> None:
        super().__init__("pair_id")
        self.optional_subject_fields = {**self.optional_subject_fields, "sent_id": {"type": "integer"}}
        self.level_specs = () if self.level else (SentenceAnnotationSpec(),)

    @override
    def get_key(self, row: Row) -> AnnotationKey:
        if "sent_id" in row and not row.get("output_id"):
            return row["pair_id"], _compute_sentence_output_id(row["sent_id"], row["output"])
        return super().get_key(row)

    @override
    def get_item_key(self, key: AnnotationKey) -> ItemKey:
        match = _SENTENCE_OUTPUT_ID.fullmatch(key[1])
        return key[0], match["sent_id"] if match else ""

    @override
    def get_level(self, key: AnnotationKey) -> str | None:
        return TextLevel.SENTENCE.noun if self.get_item_key(key)[1] else None

    @override
    def get_context_columns(self, row: Row, collection: CollectionView) -> Row:
        item_id, part = self.get_item_key(self.get_key(row))
        sentences = _get_source_sentences(collection, item_id)
        if not part or int(part) not in sentences:
            return super().get_context_columns(row, collection)
        index, texts = list(sentences).index(int(part)), list(sentences.values())
        return {
            "sent_id": int(part),
            "source_before": join_normalized(texts[max(0, index - _CONTEXT_SENTENCE_COUNT) : index]),
            "source": texts[index],
            "source_after": join_normalized(texts[index + 1 : index + 1 + _CONTEXT_SENTENCE_COUNT]),
        }


class SentenceAnnotationSpec(DocumentAnnotationSpec):
    """Judges rate each sentence of the sampled documents, between its neighbours in the source."""

    level = TextLevel.SENTENCE.noun
    instructions = (
        "Each row has a source sentence between its neighbours, and an output that is meant to say the same to a lay "
        "reader. Judge each aspect independently. Content that the output takes from a neighbour is no error. "
        f"{_DELETION_MARK} precedes the outputs on both sides of a sentence that has none: judge those, and whether "
        "the reader still gets what matters in the source sentence."
    )
    default_sample_size = 10

    def __init__(self) -> None:
        super().__init__()
        self.sheet_columns = ("pair_id", "sent_id", "output_id", "source_before", "source", "source_after", "output")

    @override
    def supports_run(self, run: Any) -> bool:
        return run.level is TextLevel.SENTENCE

    @override
    def build_run_rows(self, run: Any, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        """Return a row for each submitted sentence. A document in which all are blank counts as missing."""
        rows = []
        for item_id in ids if self.supports_run(run) else ():
            predictions = run.predictions[item_id]
            if all(map(is_blank, predictions.values())):
                continue
            for sent_id in _get_source_sentences(collection, item_id):
                if sent_id in predictions:
                    text = _format_output(predictions, sent_id)
                    output_id = _compute_sentence_output_id(sent_id, text)
                    rows.append({"pair_id": item_id, "sent_id": sent_id, "output_id": output_id, "output": text})
        return rows

    @override
    def find_scored_prediction(self, row: Row) -> tuple[ItemKey, str] | None:
        key, text = self.get_key(row), normalize_whitespace(row["output"])
        item_key = self.get_item_key(key)
        if key[1] != _compute_sentence_output_id(int(item_key[1]), text):
            return None
        return item_key, "" if text.startswith(_DELETION_MARK) else text

    @override
    def list_scored_item_sets(self, collection: CollectionView) -> Sequence[ItemSet]:
        sentences = collection.references.aligned_sentences
        ids, parts = [item_id for item_id, _ in sentences], [str(sent_id) for _, sent_id in sentences]
        return [ItemSet(AlignedSentence, ids, list(sentences.values()), parts)]


def _get_source_sentences(collection: CollectionView, item_id: str) -> dict[int, str]:
    document = collection.indexed_sources.by_id.get(item_id)
    return (document and document.get_parts(TextLevel.SENTENCE)) or {}


def _format_output(predictions: PartTexts, sent_id: int) -> str:
    """Return the prediction for `sent_id` or, if it is blank, the nearest one on each side."""
    if not is_blank(predictions[sent_id]):
        return normalize_whitespace(predictions[sent_id])
    texts = sorted((part_id or 0, text) for part_id, text in predictions.items() if not is_blank(text))
    before = next((text for part_id, text in reversed(texts) if part_id < sent_id), "")
    after = next((text for part_id, text in texts if part_id > sent_id), "")
    return join_normalized([_DELETION_MARK, before, "[…]", after])


def _compute_sentence_output_id(sent_id: int, text: str) -> str:
    return f"s{sent_id}x{compute_fingerprint(normalize_whitespace(text))[:10]}"
