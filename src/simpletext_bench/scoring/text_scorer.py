"""`TextScorer`, which repeatedly scores in-memory texts, as a training loop does."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simpletext_bench.arrays import Array
from simpletext_bench.errors import InputError, InvalidRunError, format_count, format_value
from simpletext_bench.formats.dataframes import is_dataframe
from simpletext_bench.formats.lines import is_missing
from simpletext_bench.formats.text import normalize_nfc
from simpletext_bench.metrics.items import SimplificationItem
from simpletext_bench.metrics.neural.config import InferenceConfig, parse_device
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.scoring.lines import convert_dataframe_to_cells, create_line_scorer
from simpletext_bench.scoring.statistics import Scores
from simpletext_bench.tasks.config import DEFAULT_METRICS_KEYWORD, CollectionConfig
from simpletext_bench.tasks.metric_selection import MetricChoices
from simpletext_bench.tasks.simplification.line_alignment import (
    SWAPPED_ARGUMENTS_MESSAGE,
    are_references_transposed,
    are_sources_and_predictions_swapped,
)
from simpletext_bench.tasks.simplification.predictions import drop_empty_references
from simpletext_bench.usage_hints import UsageHintMixin, add_signature_hint

_TRANSPOSE_HINT = (
    "references[i] is the list for sources[i]. For lists that each have one text for every source, "
    "as EASSE and score_lines take them, pass list(zip(*references))."
)
_MAPPING_HINT = (
    "For a collection, pass [collection.source_texts[item_id] for item_id in collection.reference_texts] and "
    "collection.reference_texts.values()."
)


class TextScorer(UsageHintMixin):
    """Scores in-memory texts in a training loop. It prepares the sources and references once, and keeps no outputs.

    Texts are normalised to NFC with single spaces, and blank outputs are scored as they are. A metric that is skipped,
    such as FKGL on Spanish text, gives a Python warning.

    Args:
        sources: The source texts.
        references: `references[i]` holds the references of `sources[i]`: one text, or a list of any length. None is
            skipped, as is an empty text beside others. A DataFrame has a row per source. Without references, only the
            metrics that need none are available.
        metrics: Metric names, score keys or plugin objects, as for `Scorer`. "default" stands for the metrics of
            `score_lines`.
        language: A language code such as "es". It selects the tokeniser and the readability formula.
        options: Metric options, as `{"sari.variant": "huggingface"}` or `{"sari": {"variant": "huggingface"}}`.
        tokenize: One of sacrebleu's tokenisers, in place of the language's default.
        lowercase: Whether BLEU and the edit statistics ignore case too.
        device: Where models run: "cpu", "cuda", "cuda:N" or "mps". The default is a GPU, if there is one.

    Raises:
        InputError: If an argument is invalid.

    Example:
        >>> import simpletext_bench as stb
        >>> scorer = stb.TextScorer(["Pain was attenuated."], [["The pain fell."]], metrics="sari")
        >>> 0 < scorer.corpus(["Pain fell."])["sari"] < 100
        True
        >>> scorer.each(["Pain fell.", "The pain fell."], items=[0, 0])["sari"].shape
        (2,)
        >>> stb.TextScorer(["Pain was attenuated."]).corpus(["Pain fell."])["copies"]
        0.0
    """

    _usage_hint = "`scorer.corpus(outputs)` gives the corpus scores, and `scorer.each(outputs)` those of each output."

    @add_signature_hint
    def __init__(
        self,
        sources: Iterable[str],
        references: Iterable[Iterable[str | None] | str] | None = None,
        metrics: MetricChoices = DEFAULT_METRICS_KEYWORD,
        language: str = "en",
        options: Mapping[str, Any] | None = None,
        tokenize: str | None = None,
        lowercase: bool = False,
        *,
        device: str | None = None,
    ) -> None:
        config = CollectionConfig(
            language, tokenize=tokenize, lowercase=lowercase, inference=InferenceConfig(parse_device(device))
        )
        self._items = _build_items(_normalize_texts(sources, "sources"), references)
        self._empty_indices = {
            index for index, item in enumerate(self._items) if not item.source and not any(item.references)
        }
        line_ids = list(map(str, range(1, len(self._items) + 1)))
        self._scorer = create_line_scorer(line_ids, self._items, config, metrics, options)
        for warning in self._scorer.warnings:
            warnings.warn(warning, stacklevel=3)  # the caller of the decorator

    @property
    def signature(self) -> str:
        """The settings and the hash of the references on which the scores depend, as in `score_lines`."""
        return self._scorer.signature

    @add_signature_hint
    def corpus(self, outputs: Iterable[str], items: ArrayLike | None = None) -> Scores:
        """Compute the corpus scores of `outputs`, which equal those of `score_lines`.

        Args:
            outputs: The texts to score.
            items: The index of each output's source, in any order and with repeats. By default there is one output
                per source.

        Returns:
            A float for each score key.

        Raises:
            InvalidRunError: If an argument is invalid or, without `items`, outputs and sources are clearly swapped.
        """
        texts, item_indices = self._validate_outputs(outputs, items)
        if self._empty_indices:  # As in score_lines, an item whose texts are all empty does not count.
            rows = [row for row, text in enumerate(texts) if text or item_indices[row] not in self._empty_indices]
            texts, item_indices = [texts[row] for row in rows], item_indices[rows]
        if not texts:
            raise InvalidRunError("outputs must have at least one text, got none.")
        return self._scorer.compute_batch_statistics(texts, item_indices).compute_corpus_scores()

    @add_signature_hint
    def each(self, outputs: Iterable[str], items: ArrayLike | None = None) -> dict[str, Array]:
        """Compute the scores of each output alone, by the corpus formula. Their mean is not the corpus score.

        Args:
            outputs: The texts to score.
            items: The index of each output's source, in any order and with repeats. By default there is one output
                per source.

        Returns:
            An array for each score key, with one score per output.

        Raises:
            InvalidRunError: If an argument is invalid or, without `items`, outputs and sources are clearly swapped.
        """
        return self._scorer.compute_batch_statistics(*self._validate_outputs(outputs, items)).compute_item_scores()

    def _validate_outputs(self, outputs: Iterable[str], items: ArrayLike | None) -> tuple[list[str], Array]:
        """Return the normalised outputs and the index of each one's item."""
        try:
            texts = _normalize_texts(outputs, "outputs")
        except InputError as error:
            raise InvalidRunError(*error.reasons) from None
        item_indices = _validate_item_indices(items, len(texts), len(self._items))
        if items is None and are_sources_and_predictions_swapped(self._items, texts):
            raise InvalidRunError(
                f"outputs: {SWAPPED_ARGUMENTS_MESSAGE} Call TextScorer(sources, references).corpus(outputs)."
            )
        return texts, item_indices


def _normalize_texts(raw_texts: Iterable[str | None], name: str, allow_missing: bool = False) -> list[str]:
    """Return `raw_texts` in NFC and with single spaces. With `allow_missing`, skip missing values such as None."""
    if is_dataframe(raw_texts):  # Iteration would give the column names.
        raise InputError(f'{name} must be a list of texts, got a DataFrame. Pass one column, as in frame["text"].')
    if isinstance(raw_texts, str | bytes | Mapping) or not isinstance(raw_texts, Iterable):
        hints = [_MAPPING_HINT] if name == "sources" and not isinstance(raw_texts, str | bytes) else []
        raise InputError(f"{name} must be a list of texts, got {format_value(raw_texts)}.", *hints)
    texts = []
    for index, text in enumerate(raw_texts):
        if isinstance(text, str):
            texts.append(text)
        elif not (allow_missing and is_missing(text)):
            hints = [_MAPPING_HINT] if name == "sources" and isinstance(text, Mapping) else []
            raise InputError(f"{name}[{index}] must be a string, got {format_value(text)}.", *hints)
    normalized = {text: normalize_whitespace(normalize_nfc(text)) for text in set(texts)}  # Samples often repeat.
    return [normalized[text] for text in texts]


def _build_items(
    sources: Sequence[str], references: Iterable[Iterable[str | None] | str] | None
) -> list[SimplificationItem]:
    if not sources:
        raise InputError("sources must have at least one text, got none.")
    if references is None:
        return [SimplificationItem(source, ()) for source in sources]
    if is_dataframe(references):
        references = convert_dataframe_to_cells(references)
    if isinstance(references, str | Mapping) or not isinstance(references, Iterable):
        hints = [] if isinstance(references, str) else [_MAPPING_HINT]
        raise InputError(
            f"references must have a list of texts for each source, got {format_value(references)}.", *hints
        )
    reference_lists = [
        _normalize_texts(
            [raw_texts] if isinstance(raw_texts, str) else raw_texts, f"references[{index}]", allow_missing=True
        )
        for index, raw_texts in enumerate(references)
    ]
    if len(reference_lists) != len(sources):
        expected = format_count(len(sources), "list")
        raise InputError(
            f"references must have {expected}, one for each source, got {len(reference_lists):,}.", _TRANSPOSE_HINT
        )
    if [] in reference_lists:
        raise InputError(
            f"references[{reference_lists.index([])}] has no text. Add a reference, or remove that source."
        )
    could_be_transposed = len(reference_lists) > 1 and all(
        len(texts) == len(reference_lists) for texts in reference_lists
    )
    if could_be_transposed and are_references_transposed(list(zip(*reference_lists, strict=True)), sources):
        raise InputError("references: the lists match the sources only when transposed.", _TRANSPOSE_HINT)
    return [
        SimplificationItem(source, drop_empty_references(sorted(texts)))
        for source, texts in zip(sources, reference_lists, strict=True)
    ]


def _validate_item_indices(items: ArrayLike | None, output_count: int, source_count: int) -> Array:
    """Return `items` as an array of source indices. None stands for one output per source, in order."""
    if items is None:
        if output_count != source_count:
            raise InvalidRunError(
                f"outputs must have {format_count(source_count, 'text')}, one for each source, got {output_count:,}. "
                "Otherwise, pass `items=` with the index of each output's source."
            )
        return np.arange(source_count)
    indices = items.tolist() if hasattr(items, "tolist") else items  # np.asarray fails on a GPU tensor.
    if not isinstance(indices, Sequence) or len(indices) != output_count:
        raise InvalidRunError(
            f"items must be a list of length {output_count:,}, with one index per output, got {format_value(items)}."
        )
    for index in indices:
        if isinstance(index, bool) or not isinstance(index, (int, np.integer)) or not 0 <= index < source_count:
            raise InvalidRunError(
                f"items must be indices of sources, from 0 to {source_count - 1}, got {format_value(index)}."
            )
    return np.array(indices, dtype=np.intp)
