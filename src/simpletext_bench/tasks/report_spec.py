"""The `ReportSpec` base class, which supplies the task-specific content of reports: examples, plots and flags."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, ClassVar, Literal, NamedTuple

from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.base import BundleLibraries
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.text.languages import Language
from simpletext_bench.text.words import UNSPACED_SCRIPT_RANGES, get_combining_marks

_MAX_HALF_WIDTH_CHARACTERS = 45

# (mark, span) pairs, displayed without separators. A mark is "added", "deleted" or "", and on the inspection page also
# "correct" or "incorrect".
type MarkedText = list[tuple[str, str]]
type ExampleLines = list[tuple[str, MarkedText]]  # (label, text) pairs

MAX_DISPLAYED_REFERENCES = 3  # per item
_MAX_DISPLAYED_TOKENS = 1200  # per text


class ItemText(NamedTuple):
    """A prediction or a reference as displayable text."""

    item_id: str  # the source item's id
    source: str
    text: str
    term: str = ""  # the part that `text` is about, if the source item has several
    language: str = "en"


class FlagRule(NamedTuple):
    """A check for a defect that the metrics miss. It uses no references and never changes a score."""

    name: str
    meaning: str
    find_flagged_ids: Callable[[Sequence[ItemText]], list[str]]
    languages: Sequence[str] = ()  # the supported base language codes; empty for all


class Flag(NamedTuple):
    """The result of a `FlagRule` on a run."""

    name: str
    meaning: str
    item_ids: list[str]


@dataclass(frozen=True)
class Plot:
    """The data of a chart. Each of `series` has one value per label, except in a "scatter" (see scatter.html)."""

    kind: Literal["bars", "columns", "lines", "grid", "scatter"]
    title: str
    caption: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float]]

    @property
    def max_value(self) -> float:
        """The largest value, or 1 if that is 0, so that it can be used as a divisor."""
        return max((value for values in self.series.values() for value in values), default=0) or 1

    @property
    def is_wide(self) -> bool:
        """Whether this is a grid whose longest words do not fit side by side in half of a report's width."""
        column_titles = [" ".join(self.series), *self.labels]
        character_count = sum(max(map(len, title.split()), default=0) + 2 for title in column_titles)
        return self.kind == "grid" and character_count > _MAX_HALF_WIDTH_CHARACTERS


class JudgedCounts(NamedTuple):
    """A table of the numbers of judged items, with one row per value of a source field."""

    group_field: str  # such as "query"
    titles: Sequence[str]
    rows: Mapping[str, Sequence[int]]
    totals: Sequence[int]


class ReportSpec:
    """Base class that supplies a task's examples, plots and flags. Reports render only what it returns.

    With the defaults, a report shows only scores. In every method, `run`, `sources` and `references` are the task's
    own representations, from `Task.align_run`, `Task.index_sources` and `Task.index_references`.

    Attributes:
        flag_rules: The checks applied to the texts from `get_prediction_texts`.
        summary_score_keys: The scores to show beside the rankable ones in a table that is too narrow for all.
        trade_off_keys: A score and a second score that explains it, as the axes of a scatter plot of the runs.
        resampling_unit: The noun for a group of items that are resampled together.

    Example:
        >>> def find_upper_case_ids(texts):
        ...     return [text.item_id for text in texts if text.text.isupper()]
        >>> class HeadlineReportSpec(ReportSpec):
        ...     flag_rules = (FlagRule("upper case", "Only capitals", find_upper_case_ids),)
        ...
        ...     def get_prediction_texts(self, run, sources, ids):
        ...         return [ItemText(snt_id, sources.texts[snt_id], run[snt_id]) for snt_id in ids if snt_id in run]
        >>> HeadlineReportSpec().compute_flags([ItemText("s1", "Pain fell.", "PAIN FELL")])
        [Flag(name='upper case', meaning='Only capitals', item_ids=['s1'])]
    """

    flag_rules: ClassVar[Sequence[FlagRule]] = ()
    summary_score_keys: ClassVar[Sequence[str]] = ()
    trade_off_keys: ClassVar[tuple[str, str] | None] = None
    resampling_unit: ClassVar[str] = "document"

    def get_prediction_texts(self, run: Any, sources: Any, ids: Iterable[str]) -> list[ItemText]:
        """Return the predictions of `run` for the source items `ids` as text. Missing predictions are omitted."""
        return []

    def get_reference_texts(self, references: Any, sources: Any) -> list[ItemText]:
        """Return all `references` as text."""
        return []

    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        """Lay out one source item as an example.

        Args:
            predictions: The item's texts from `get_prediction_texts`. There is at least one.
            references: The item's texts from `get_reference_texts`.

        Returns:
            The labelled lines to display, in order.
        """
        lines = [("Source", mark_unchanged(predictions[0].source))]
        for prediction in predictions:
            label = f"Prediction for {prediction.term}" if prediction.term else "Prediction"
            lines.append((label, mark_unchanged(prediction.text)))
        return lines + [("Reference", mark_unchanged(reference.text)) for reference in references]

    def build_source_lines(self, source: str, references: Sequence[ItemText]) -> ExampleLines:
        """Lay out an item's `source` on the inspection page. `references` are the item's, and a label may be ""."""
        return [("", [("", source)])]

    def build_reference_lines(self, references: Sequence[ItemText]) -> ExampleLines:
        """Lay out an item's `references` on the inspection page."""
        return [(reference.term, [("", reference.text)]) for reference in references]

    def build_prediction_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        """Lay out one run's `predictions` for an item on the inspection page. There may be none."""
        return [(prediction.term, [("", prediction.text)]) for prediction in predictions]

    def build_run_plots(self, run: Any, sources: Any, language: Language) -> list[Plot]:
        """Return plots of `run` and `sources` alone. They are shown in every phase, so they get no references."""
        return []

    def get_bundle_libraries(self, language: Language) -> BundleLibraries:
        """Return the libraries that `build_run_plots` requires and the default Codabench image lacks."""
        return {}

    def build_score_plots(self, scores: Mapping[str, float]) -> list[Plot]:
        """Return plots of the run's aggregate `scores`."""
        return []

    def build_reference_plots(self, run: Any, sources: Any, references: Any) -> list[Plot]:
        """Return plots that compare `run` with `references`. They are shown only if the references are public."""
        return []

    def count_judged_items(self, source_rows: Sequence[Row], references: Any) -> list[JudgedCounts]:
        """Return tables that count the judged items, grouped by a field of `source_rows`."""
        return []

    def compute_flags(self, texts: Sequence[ItemText]) -> list[Flag]:
        """Apply `flag_rules` to `texts`.

        Returns:
            One flag per rule, even if it matches no text. Rules that support none of the texts' languages are omitted.
        """
        base_codes = {code: Language(code).base_code for code in {text.language for text in texts}}
        flags = []
        for rule in self.flag_rules:
            supported_texts = [
                text for text in texts if not rule.languages or base_codes[text.language] in rule.languages
            ]
            if supported_texts or not texts:
                flags.append(Flag(rule.name, rule.meaning, rule.find_flagged_ids(supported_texts)))
        return flags


def mark_unchanged(text: str) -> MarkedText:
    """Return `text`, truncated for display, as one unmarked span."""
    return [("", "".join(_split_displayed_tokens(text)))]


def mark_label(prediction: str, reference: str) -> MarkedText:
    """Return the label `prediction`, marked as correct or incorrect."""
    return [("correct" if prediction == reference else "incorrect", prediction)]


def mark_differences(before: str, after: str) -> MarkedText:
    """Return the diff by token from `before` to `after`, both truncated for display. Spans include their spaces."""
    from rapidfuzz.distance import Indel

    old_tokens, new_tokens = _split_displayed_tokens(before), _split_displayed_tokens(after)
    spans: MarkedText = []
    old_offset = new_offset = 0
    opcodes = Indel.opcodes(list(map(str.strip, old_tokens)), list(map(str.strip, new_tokens)))
    for old_index, new_index, size in opcodes.as_matching_blocks():  # The last block is empty.
        deleted, added = "".join(old_tokens[old_offset:old_index]), "".join(new_tokens[new_offset:new_index])
        unchanged = "".join(new_tokens[new_index : new_index + size])
        if deleted and not new_offset:  # The first token of `after` has no space to separate it from `deleted`.
            if added:
                added = f" {added}"
            elif size and old_tokens[old_index].startswith(" "):
                unchanged = f" {unchanged}"
        for mark, span in [("deleted", deleted), ("added", added)]:
            spans += [("", " " * span.startswith(" ")), (mark, span.lstrip())]
        spans.append(("", unchanged))
        old_offset, new_offset = old_index + size, new_index + size
    return [(mark, span) for mark, span in spans if span]


@cache
def get_display_token_pattern() -> str:
    """Return the regex of a displayed token with its leading white space. It is also valid in JavaScript.

    A token is a word, a number with its separators, a punctuation mark or symbol, or a character of an unspaced script.
    """
    symbols = "".join(char for char in map(chr, range(0x80, 0x10000)) if unicodedata.category(char)[0] in "PS")
    letters = rf"[^\s!-/:-@\[-`{{-~{symbols}{UNSPACED_SCRIPT_RANGES}]+"
    joiner = "['\N{RIGHT SINGLE QUOTATION MARK}-]|(?<=[0-9])[.,\N{MIDDLE DOT}](?=[0-9])"
    return rf"\s*(?:{letters}(?:(?:{joiner}){letters})*|\S[{get_combining_marks()}]*)"


def _split_displayed_tokens(text: str) -> list[str]:
    """Return the first tokens of `text`, with their leading spaces."""
    matches = re.finditer(get_display_token_pattern(), normalize_whitespace(text))
    tokens = [match[0] for match in islice(matches, _MAX_DISPLAYED_TOKENS + 1)]
    return tokens if len(tokens) <= _MAX_DISPLAYED_TOKENS else [*tokens[:_MAX_DISPLAYED_TOKENS], " […]"]
