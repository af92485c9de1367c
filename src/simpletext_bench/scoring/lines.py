"""Scoring of line-aligned texts without ids, as EASSE users keep them, through an in-memory collection."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, override

from simpletext_bench.datasets.collection import Collection, CollectionMetadata
from simpletext_bench.errors import InputError, InvalidRunError, format_count, format_examples
from simpletext_bench.formats.dataframes import is_dataframe
from simpletext_bench.formats.lines import LineFile, LinesInput, read_lines
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.items import SimplificationItem
from simpletext_bench.metrics.neural.config import InferenceConfig, parse_device
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.scoring.metric_names import resolve_metric_names
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.scorer import COVERAGE_SPEC, Scorer
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.config import BLANK_AS_IS, DEFAULT_METRICS_KEYWORD, CollectionConfig
from simpletext_bench.tasks.data import ItemSet, Sources
from simpletext_bench.tasks.metric_selection import MetricChoices, get_metric, parse_metric_names
from simpletext_bench.tasks.simplification.base import DOCUMENT_TASK_NAME, build_item
from simpletext_bench.tasks.simplification.line_alignment import (
    SWAPPED_ARGUMENTS_MESSAGE,
    are_references_transposed,
    are_sources_and_predictions_swapped,
    find_line_shift,
)
from simpletext_bench.tasks.simplification.passage_task import PassageReferences, PassageSimplificationTask
from simpletext_bench.tasks.simplification.predictions import (
    SimplificationRun,
    TextPrediction,
    get_formatting_warnings,
    is_blank,
)
from simpletext_bench.text.languages import Language
from simpletext_bench.usage_hints import add_signature_hint

# A full search for shifted lines would be slow on references: they are many, and overlap less with their sources.
_REFERENCE_PROBE_COUNT = 20
_TRANSPOSE_HINT = (
    "Each list or file of references has one text for each source. "
    "For references that are grouped by source, pass list(itertools.zip_longest(*references))."
)
_NESTING_HINT = "For one reference text per source, pass [references], a list that contains their list."


class _LineTask(PassageSimplificationTask):
    """Passages whose ids are line numbers. Callers align the outputs themselves, and keep blank ones."""

    name = DOCUMENT_TASK_NAME

    @override
    def get_signature(self, references: PassageReferences, config: CollectionConfig) -> dict[str, str]:
        max_reference_count = max(len(item.references) for item in references.item_sets[0].items)
        return {"lines": str(max_reference_count), "blank": BLANK_AS_IS}

    @override
    def get_id_fields(self, item_id: str, part: str) -> Row:
        return {"line": int(item_id)}


LINE_TASK = _LineTask()


@dataclass(frozen=True)
class ParallelTexts:
    """Source texts, and reference files that each have one line per source."""

    sources: list[str]
    references: list[LineFile]

    def get_references(self, index: int) -> list[str]:
        return [
            normalize_whitespace(file.texts[index]) for file in self.references if index not in file.missing_indices
        ]

    def get_shift_warnings(self) -> list[str]:
        return _get_shift_warnings(self.references, self.sources, _REFERENCE_PROBE_COUNT)


@add_signature_hint
def score_lines(
    output: LinesInput,
    sources: LinesInput,
    references: Iterable[LinesInput] | None = None,
    language: str = "en",
    metrics: MetricChoices | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    tokenize: str | None = None,
    lowercase: bool = False,
    device: str | None = None,
) -> Result:
    """Score line-aligned texts as they are, blank ones too, as `simpletext lines` does.

    Args:
        output: A path or a list with one text per source. It comes first, whereas EASSE takes the sources first.
        sources: A path or a list of texts.
        references: A list of paths or lists, each with one text per source, or None where a source has no such
            reference; or a DataFrame with a row per source. Without references, the default metrics are those that
            need none.
        language: A language code such as "es". It selects the tokeniser and the readability formula.
        metrics: Metric names, score keys or plugin objects, as for `Scorer`.
        options: Metric options, as `{"sari.variant": "huggingface"}` or `{"sari": {"variant": "huggingface"}}`.
        tokenize: One of sacrebleu's tokenisers, in place of the language's default.
        lowercase: Whether BLEU and the edit statistics ignore case too.
        device: Where models run: "cpu", "cuda", "cuda:N" or "mps". The default is a GPU, if there is one.

    Returns:
        The scores, signature and warnings. The id of an item is its `line`, counted from 1.

    Raises:
        InvalidRunError: If `output` does not align with `sources`, or the two are clearly swapped.
        InputError: If another argument is invalid.

    Example:
        >>> import simpletext_bench as stb
        >>> result = stb.score_lines(["Pain fell."], ["Pain was attenuated."], [["The pain fell."]], metrics="sari")
        >>> 0 < result.scores["sari"] < 100
        True
    """
    Language(language, tokenize)  # Reject an invalid code or tokeniser before any file is read.
    config = CollectionConfig(
        language, tokenize=tokenize, lowercase=lowercase, inference=InferenceConfig(parse_device(device))
    )
    scorer, verdict = prepare_line_scoring(output, read_parallel_texts(sources, references), config, metrics, options)
    return drop_coverage(scorer.score(verdict))


def create_line_scorer(
    line_ids: Sequence[str],
    items: Sequence[SimplificationItem],
    config: CollectionConfig,
    metrics: MetricChoices | None,
    options: Mapping[str, Any] | None,
) -> Scorer:
    """Return a scorer for `items`, with or without references. `line_ids` are their line numbers, from 1."""
    source_texts = {line_id: item.source for line_id, item in zip(line_ids, items, strict=True)}
    references = PassageReferences([ItemSet(SimplificationItem, line_ids, items)])
    collection = Collection(
        LINE_TASK, CollectionMetadata(), config, {}, Sources(source_texts, language=config.language), references
    )
    if not any(item.references for item in items):
        collection, metrics = _select_reference_free_metrics(collection, metrics)
    return Scorer(collection, metrics, options)


def convert_dataframe_to_cells(frame: Any) -> Any:
    """Return the cells of a DataFrame as a two-dimensional array, with None for missing values."""
    return frame.to_numpy(dtype=object, na_value=None)


def drop_coverage(result: Result) -> Result:
    """Return `result` without `coverage`, which is always 1 for line-aligned texts."""
    return replace(result, scores={key: score for key, score in result.scores.items() if key != COVERAGE_SPEC.key})


def read_parallel_texts(sources: LinesInput, references: Iterable[LinesInput] | None) -> ParallelTexts:
    if is_dataframe(references):
        references = convert_dataframe_to_cells(references).T
    is_list = not isinstance(references, str | os.PathLike | Mapping)
    reference_inputs = list(references) if references is not None and is_list else []
    if not reference_inputs and references is not None:
        raise InputError("references must be a non-empty list of files, or of lists with one text for each source.")
    source_texts = _read_sources(sources)
    return ParallelTexts(source_texts, _read_references(reference_inputs, source_texts))


def prepare_line_scoring(
    output: LinesInput,
    parallel: ParallelTexts,
    config: CollectionConfig,
    metrics: MetricChoices | None,
    options: Mapping[str, Any] | None,
) -> tuple[Scorer, Verdict]:
    """Read and validate `output`, and return a scorer for `parallel` with the output's verdict."""
    output_file = _read_output(output, parallel.sources)
    predictions, items = _collect_items(parallel, output_file)
    if are_sources_and_predictions_swapped(items, [prediction.imputed for prediction in predictions.values()]):
        raise InvalidRunError(
            f"{output_file.name}: {SWAPPED_ARGUMENTS_MESSAGE} "
            "The output comes first and the sources second, unlike in EASSE."
        )
    scorer = create_line_scorer(list(predictions), items, config, metrics, options)
    text_pairs = zip(parallel.sources, output_file.texts, strict=True)
    warnings = [
        *_get_shift_warnings([output_file], parallel.sources),
        *parallel.get_shift_warnings(),
        *_get_blank_warnings(predictions),
        *get_formatting_warnings(
            {f"line {line_number}": pair for line_number, pair in enumerate(text_pairs, 1)}, "output"
        ),
    ]
    return scorer, Verdict(LINE_TASK.name, output_file.run_name, 1, warnings, SimplificationRun(predictions))


def _select_reference_free_metrics(
    collection: Collection, metrics: MetricChoices | None
) -> tuple[Collection, list[str] | None]:
    """Drop the default metrics that need references. Raise InputError if `metrics` names such a metric."""
    default_names = [name for name in LINE_TASK.default_metrics if not get_metric(LINE_TASK, name).needs_references]
    requested_names = parse_metric_names(DEFAULT_METRICS_KEYWORD if metrics is None else metrics)
    if requested_names == (DEFAULT_METRICS_KEYWORD,):
        return collection.with_config(metrics=default_names), None
    # The scorer warns of a listed metric that does not support the language.
    supported_names = [
        name for name in default_names if get_metric(LINE_TASK, name).supports_language(collection.language)
    ]
    names: list[str] = []
    for name in resolve_metric_names(collection, requested_names):
        names += supported_names if name == DEFAULT_METRICS_KEYWORD else [name]
    if unsupported_names := [name for name in names if get_metric(LINE_TASK, name).needs_references]:
        raise InputError(f"The metric {unsupported_names[0]} needs references. Pass them with `references=`.")
    return collection, names


def _read_sources(sources: LinesInput) -> list[str]:
    file = read_lines(sources, "sources")
    file.check_plain_text()
    if not file.line_count:
        raise InputError(f"{file.name}: there is no text; expected one source per line.")
    return [normalize_whitespace(text) for text in file.texts[: file.line_count]]


def _read_references(references: list[LinesInput], sources: list[str]) -> list[LineFile]:
    could_be_transposed = len(references) == len(sources)
    try:
        files = [
            read_lines(lines, f"references {position}", allow_missing=True)
            for position, lines in enumerate(references, 1)
        ]
    except InputError as error:
        could_be_texts = could_be_transposed and all(isinstance(lines, str) for lines in references)
        raise InputError(*error.reasons, *([_NESTING_HINT] if could_be_texts else [])) from None
    for file in files:
        file.check_plain_text()
    try:
        files = [_align_file(file, sources) for file in files]
    except InputError as error:
        raise InputError(*error.reasons, *([_TRANSPOSE_HINT] if could_be_transposed else [])) from None
    if could_be_transposed and are_references_transposed([file.texts for file in files], sources):
        raise InputError(
            f"references: the {len(files):,} lists each match one source, so they must be transposed. "
            + _TRANSPOSE_HINT
        )
    return files


def _read_output(output: LinesInput, sources: list[str]) -> LineFile:
    file = read_lines(output, "output")
    try:
        file.check_plain_text()
        return _align_file(file, sources)
    except InputError as error:
        raise InvalidRunError(*error.reasons) from None


def _align_file(file: LineFile, sources: list[str]) -> LineFile:
    try:
        return file.align_to_sources(len(sources))
    except InputError as error:
        raise InputError(*error.reasons, *_get_shift_warnings([file], sources)) from None


def _collect_items(
    parallel: ParallelTexts, output: LineFile
) -> tuple[dict[str, TextPrediction], list[SimplificationItem]]:
    """Return the predictions by line number, and the item of each."""
    predictions, items = {}, []
    for index, source in enumerate(parallel.sources):
        text = normalize_whitespace(output.texts[index])
        references = parallel.get_references(index)
        if not (source or text or any(references)):
            continue  # A line that is empty in every file is not an item.
        if parallel.references and not references:
            raise InputError(f"references: source {index + 1} has only None. Give it a reference, or remove the item.")
        predictions[str(index + 1)] = TextPrediction(source, imputed=text, submitted=text)
        items.append(build_item(source, references))
    return predictions, items


def _get_shift_warnings(files: list[LineFile], sources: list[str], probe_count: int | None = None) -> list[str]:
    return [
        f"{file.name}: {shift.format_warning()}"
        for file in files
        if (shift := find_line_shift(file.texts, sources, probe_count))
    ]


def _get_blank_warnings(predictions: dict[str, TextPrediction]) -> list[str]:
    blank_lines = {
        "source": [line_number for line_number, prediction in predictions.items() if not prediction.source],
        "output": [line_number for line_number, prediction in predictions.items() if is_blank(prediction.imputed)],
    }
    return [
        f"Scored {format_count(len(line_numbers), f'blank {noun}')} as empty text: "
        f"line {format_examples(line_numbers)}."
        for noun, line_numbers in blank_lines.items()
        if line_numbers
    ]
