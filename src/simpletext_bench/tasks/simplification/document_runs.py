"""The alignment of a sentence, paragraph or document run into one prediction per source document."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from simpletext_bench.errors import InputError, format_count
from simpletext_bench.formats.records import Records
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.data import AlignedRun
from simpletext_bench.tasks.ids import check_run_ids, format_key, index_by_key
from simpletext_bench.tasks.simplification.documents import (
    DocumentSources,
    PartTexts,
    TextLevel,
    detect_level,
    extract_part_keys,
)
from simpletext_bench.tasks.simplification.predictions import (
    SimplificationRun,
    TextPrediction,
    get_blank_prediction_warnings,
    get_formatting_warnings,
    get_imputation_warnings,
    get_truncation_warnings,
    is_blank,
)

# Each source document divided at the run's level, by item id; None if the sources do not divide it that finely.
type SourceParts = Mapping[str, PartTexts | None]


@dataclass(frozen=True)
class DocumentRun(SimplificationRun):
    level: TextLevel
    predictions: dict[str, PartTexts]  # the submitted parts of every source document, by item id


def align_document_run(run: Records, sources: DocumentSources) -> AlignedRun[DocumentRun]:
    """Join the rows of `run` into documents, taking each missing part from `sources`."""
    level = detect_level(run, range(len(run)), requirement="in every row or in none (a run has one level)")
    run = sources.with_item_ids(run, ["prediction"])
    source_parts = {item_id: document.get_parts(level) for item_id, document in sources.by_id.items()}
    predicted_parts, warnings = _index_predicted_parts(run, source_parts)

    predictions: dict[str, TextPrediction] = {}
    raw_pairs = {}  # each document's source and prediction, with their line breaks
    imputed_blank_ids = set()  # blank documents that are scored as their source
    for item_id, document in sources.by_id.items():
        parts, expected_parts = predicted_parts[item_id], source_parts[item_id] or {}
        raw_text = _join_parts(parts)
        raw_pairs[item_id] = " ".join(document.texts.values()), raw_text
        submitted = normalize_whitespace(raw_text) if parts else None
        is_incomplete = 0 < len(parts) < len(expected_parts)
        completed = normalize_whitespace(_join_parts(expected_parts | parts)) if is_incomplete else None
        prediction = TextPrediction.from_submitted(document.text, submitted, completed, sources.keeps_blank_outputs)
        predictions[item_id] = prediction
        if parts and prediction.imputed != (completed or submitted):
            imputed_blank_ids.add(item_id)

    warnings += _get_missing_part_warnings(level, source_parts, predicted_parts, imputed_blank_ids)
    warnings += get_truncation_warnings(predictions, "document")
    warnings += get_blank_prediction_warnings(predictions, "document")
    warnings += get_formatting_warnings(raw_pairs, "document", format_key)

    covered_parts = {
        item_id: parts
        for item_id, parts in predicted_parts.items()
        if item_id not in imputed_blank_ids and not predictions[item_id].is_blank_prediction
    }
    coverage = _compute_coverage(source_parts, covered_parts)
    return AlignedRun(DocumentRun(predictions, level, predicted_parts), coverage, warnings, level.noun)


def _index_predicted_parts(run: Records, source_parts: SourceParts) -> tuple[dict[str, PartTexts], list[str]]:
    """Return the parts that `run` has for each source document, and warnings about unknown ids."""
    keys = extract_part_keys(run)
    predicted_parts: dict[str, PartTexts] = {item_id: {} for item_id in source_parts}
    known_keys = set()
    for key, text in index_by_key(run, keys, "prediction").items():
        item_id, part_id = key
        # A document that the sources do not divide accepts any part id.
        if item_id in source_parts and part_id in (source_parts[item_id] or [part_id]):
            predicted_parts[item_id][part_id] = text or ""
            known_keys.add(key)
    first_id, first_parts = next(iter(source_parts.items()))
    warnings = check_run_ids(run, keys, known_keys, example_key=(first_id, next(iter(first_parts or [None]))))
    if all(map(is_blank, chain.from_iterable(parts.values() for parts in predicted_parts.values()))):
        raise InputError(f"{run.file_name}: `prediction` is blank in every row. Expected the simplified texts.")
    return predicted_parts, warnings


def _join_parts(parts: PartTexts) -> str:
    return " ".join([text for _, text in sorted(parts.items())])


def _compute_coverage(source_parts: SourceParts, covered_parts: Mapping[str, PartTexts]) -> float:
    """Return the proportion of `source_parts` in `covered_parts`. An undivided document counts as one part."""
    part_counts = {item_id: len(parts) if parts else 1 for item_id, parts in source_parts.items()}
    covered_count = sum(min(len(parts), part_counts[item_id]) for item_id, parts in covered_parts.items())
    return covered_count / sum(part_counts.values())


def _get_missing_part_warnings(
    level: TextLevel, source_parts: SourceParts, predicted_parts: Mapping[str, PartTexts], imputed_blank_ids: set[str]
) -> list[str]:
    """Return warnings about the documents and parts that were taken from the sources, or could not be checked."""
    submitted_ids = [item_id for item_id, parts in predicted_parts.items() if parts]
    missing_ids = [item_id for item_id, parts in predicted_parts.items() if not parts]
    missing_part_keys = [
        (item_id, part_id)
        for item_id in submitted_ids
        for part_id in source_parts[item_id] or []
        if part_id not in predicted_parts[item_id]
    ]
    warnings = [
        *get_imputation_warnings(missing_ids, "missing document"),
        *get_imputation_warnings(missing_part_keys, f"missing {level.noun}"),
        *get_imputation_warnings(sorted(imputed_blank_ids), "blank document"),
    ]
    incomplete_ids = {item_id for item_id, _ in missing_part_keys}
    if 2 * len(incomplete_ids) > len(submitted_ids):
        warnings.append(
            f"Most documents have missing {level.noun}s. Is `{level.value}` numbered as in the sources? "
            "A deleted part needs a row with an empty `prediction`, and a document run has no `para_id` or `sent_id`."
        )
    if undivided_count := sum(source_parts[item_id] is None for item_id in submitted_ids):
        warnings.append(
            f"The sources do not divide {format_count(undivided_count, 'document')} into {level.noun}s, "
            f"so the run's {level.noun}s were joined as submitted, and missing ones cannot be detected."
        )
    return warnings
