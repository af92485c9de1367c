"""Splits the sources into the texts that a model simplifies, and assembles its predictions into a run."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from simpletext_bench.baselines.prompts import NO_RESPONSE_MESSAGE
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_count
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.simplification.documents import SourceDocument, TextLevel, parse_item_id
from simpletext_bench.tasks.simplification.predictions import is_blank, join_normalized
from simpletext_bench.text.sentences import split_sentences

logger = logging.getLogger(__name__)


class SourceText(NamedTuple):
    """A text to simplify, with the id of the passage or document that it belongs to."""

    item_id: str
    text: str


# Returns one prediction per text. An empty string deletes the text, and None means that the model failed.
type Simplifier = Callable[[list[SourceText]], Sequence[str | None]]


class Segment(NamedTuple):
    """A sentence of a document, or its whole text."""

    part_id: int | None  # the `sent_id` or `para_id` of the source row that contains it
    text: str


def split_document(document: SourceDocument) -> list[Segment]:
    """Return the sentences of `document`, whatever the level of its source rows."""
    return [
        Segment(part_id, sentence)
        for part_id, text in document.texts.items()
        for sentence in ([text] if document.level is TextLevel.SENTENCE else split_sentences(text) or [text])
    ]


def build_passage_run(target: Collection, simplify: Simplifier) -> list[Row]:
    passages = [SourceText(*pair) for pair in target.source_texts.items()]
    predictions = _simplify_texts(passages, simplify)
    return [{"snt_id": passage.item_id, "simplified_snt": predictions[passage]} for passage in passages]


def build_document_run(target: Collection, level: TextLevel, simplify: Simplifier) -> list[Row]:
    """Apply `simplify` to each sentence or document of `target`, as `level` specifies, and return the run."""
    documents: dict[str, SourceDocument] = target.indexed_sources.by_id
    row_level = _select_row_level(target, level)
    segments_by_id = {
        item_id: split_document(document) if level is TextLevel.SENTENCE else [Segment(None, document.text)]
        for item_id, document in documents.items()
    }
    texts = [SourceText(item_id, text) for item_id, segments in segments_by_id.items() for _, text in segments]
    predictions = _simplify_texts(texts, simplify)
    run = []
    for item_id, source_segments in segments_by_id.items():
        segments = [Segment(part_id, predictions[SourceText(item_id, text)]) for part_id, text in source_segments]
        if not any(segment.text for segment in segments):  # A run that deletes everything would be rejected.
            segments = source_segments
        run += [parse_item_id(item_id) | row for row in _build_document_rows(documents[item_id], row_level, segments)]
    return run


def _select_row_level(target: Collection, model_level: TextLevel) -> TextLevel:
    """Return the level that `target` requires, or else the finest that its sources and `model_level` allow."""
    if target.setup.level is None:
        levels = {model_level, *(document.level for document in target.indexed_sources.by_id.values())}
        return TextLevel.SENTENCE if levels == {TextLevel.SENTENCE} else TextLevel.DOCUMENT
    required_level = TextLevel[target.setup.level.upper()]
    if model_level is TextLevel.DOCUMENT and required_level is not TextLevel.DOCUMENT:
        raise InputError(f'This collection requires one row per {required_level.noun}. Omit `level="document"`.')
    return required_level


def _build_document_rows(document: SourceDocument, row_level: TextLevel, segments: Sequence[Segment]) -> list[Row]:
    """Join the predicted `segments` of `document` into rows at `row_level`, without the document's id."""
    if row_level is TextLevel.DOCUMENT:
        return [{"prediction": join_normalized(segment.text for segment in segments)}]
    texts_by_part = defaultdict(list)
    for part_id, text in segments:
        texts_by_part[part_id].append(text)
    return [
        {
            **({} if para_id is None else {"para_id": para_id}),
            row_level.value: part_id,
            "prediction": join_normalized(texts_by_part[part_id]),
        }
        for para_id, part_id in zip(document.paragraph_ids, document.texts, strict=True)
    ]


def _simplify_texts(texts: list[SourceText], simplify: Simplifier) -> dict[SourceText, str]:
    """Return the prediction for each of `texts`. Blank texts, and those on which `simplify` fails, are unchanged."""
    inputs = [source for source in texts if not is_blank(source.text)]
    outputs = zip(inputs, simplify(inputs), strict=True)
    predictions = {source: prediction for source, prediction in outputs if prediction is not None}
    if failure_count := len({source.text for source in inputs if source not in predictions}):
        logger.warning("Left %s unchanged: %s.", format_count(failure_count, "text"), NO_RESPONSE_MESSAGE)
    return {source: predictions.get(source, source.text) for source in texts}
