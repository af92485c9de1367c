"""The `Metric` base class. Leaderboards, signatures, bundles and help texts are derived from its declarations."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from simpletext_bench.metrics.items import ItemBatch, PredictionBatch
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.options import Option
from simpletext_bench.text.languages import Language

# Maps a library's name to glob patterns for the files of its wheel that a bundle ships.
type BundleLibraries = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class ScoreSpec:
    """The declaration of one score, which is one column of a leaderboard or report.

    Attributes:
        key: The score's key in results, such as "sari_add".
        title: The column heading.
        meaning: A one-line description.
        rankable: Whether the score may be the primary score, by which runs are ranked.
        lower_is_better: Whether lower values are better.
        decimals: The number of decimal places to display.
        best_value: The best possible value of a rankable score. The default is 1, or 0 if `lower_is_better`.
        on_leaderboard: Whether the leaderboard shows the score by default. Reports show every score.
        reveals_judged_items: Whether the score discloses which items were judged, and so must be withheld in phases
            whose references are secret.
        higher_is_better: Whether higher values are better, for a score that is not rankable. Tables set the best value
            in bold only if a score has this, `rankable` or `lower_is_better`.
    """

    key: str
    title: str
    meaning: str
    rankable: bool = False
    lower_is_better: bool = False
    decimals: int = 2
    best_value: float = math.nan
    on_leaderboard: bool = True
    reveals_judged_items: bool = False
    higher_is_better: bool = False

    def __post_init__(self) -> None:
        if math.isnan(self.best_value):
            object.__setattr__(self, "best_value", 0 if self.lower_is_better else 1)

    @property
    def direction(self) -> int:
        """1 if higher scores are better, and -1 otherwise."""
        return -1 if self.lower_is_better else 1

    @property
    def has_direction(self) -> bool:
        """Whether one value can be better than another, unlike a descriptive statistic such as compression."""
        return self.rankable or self.lower_is_better or self.higher_is_better

    def normalize_score(self, score: float) -> float:
        """Map `score` to a scale on which `best_value` is 100, and every better score is higher."""
        if not self.lower_is_better and self.best_value > 0:
            return 100 * score / self.best_value
        # This score has no worst value, so the result approaches 0 as the distance grows.
        distance = self.direction * (self.best_value - score)
        return 100 / (1 + distance) if distance >= 0 else 100 * (1 - distance)


class ReportTable(NamedTuple):
    """A table that explains a score in the local report. It may quote references."""

    title: str
    header: Sequence[str]
    rows: Sequence[tuple[int, Sequence[str]]]  # (item index, cells)


class Metric[Item, Prediction](ABC):
    """The base class of metrics. An instance is bound to a set of items, and scores any number of runs on them.

    A subclass sets `name`, `summary`, `item_type` and `score_specs`, and implements `compute_statistics`. That method
    returns additive per-item statistics and not final scores, so that corpus scores, item scores, subsets, confidence
    intervals and significance tests all derive from one pass over the predictions.

    The constructor must be cheap, because instances are also created just to list their scores. Put work that all runs
    share, such as indexing the references, in a `cached_property`.

    The subclass's docstring is the metric's definition, in Markdown: `simpletext metrics NAME` prints it. If there is
    no docstring, that command prints `usage_notes` and `implementation_notes` instead.

    Args:
        items: The items to score, with their language.
        option_values: The value of each of `options`, by name, with the defaults filled in.

    Attributes:
        name: The name that selects the metric, as in `--metrics NAME`.
        summary: A one-line description, without a final full stop.
        item_type: The item class that the metric scores, from `metrics.items`. The metric is available in every task
            whose items are of this class or a subclass.
        score_specs: The scores that the metric computes.
        options: The options that users may set, as `NAME.OPTION`.
        languages: The base codes of the supported languages. Empty means all.
        usage_notes: Markdown sentences for a bundle's Evaluation page, on how to interpret the scores.
        implementation_notes: Markdown sentences for that page, on decisions that the papers leave open.
        extra: The package extra that installs `required_modules`.
        required_modules: Optional modules that must be installed. If one is missing, the metric is skipped with a
            notice where it is a default, and is an error where it was requested by name.
        needs_references: Whether the scores depend on the references.
        is_language_dependent: Whether the scores are meaningless on texts that are not in the declared language.
        needs_model: Whether the metric runs a neural model.

    Example:
        >>> import numpy as np
        >>> from simpletext_bench.metrics.items import TextItem
        >>> from simpletext_bench.metrics.statistics import build_mean_statistics
        >>> class WordCount(Metric[TextItem, str]):
        ...     name = "word_count"
        ...     summary = "The length of the prediction"
        ...     item_type = TextItem
        ...     score_specs = (ScoreSpec("word_count", "Words", "Mean number of words per prediction"),)
        ...
        ...     def compute_statistics(self, batch):
        ...         word_counts = np.array([len(text.split()) for text in batch.values])
        ...         return [build_mean_statistics({"word_count": word_counts})]
        >>> items = ItemBatch([TextItem("Analgesia was effective.", ("Pain fell.",))] * 2, Language("en"))
        >>> batch = PredictionBatch(items, np.array([0, 1]), ["Pain fell.", "There was less pain."])
        >>> (statistics,) = WordCount(items, {}).compute_statistics(batch)
        >>> statistics.compute_corpus_scores()
        {'word_count': 3.0}
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    item_type: ClassVar[type]
    score_specs: ClassVar[Sequence[ScoreSpec]]
    options: ClassVar[Sequence[Option]] = ()
    languages: ClassVar[Sequence[str]] = ()
    usage_notes: ClassVar[Sequence[str]] = ()
    implementation_notes: ClassVar[Sequence[str]] = ()
    extra: ClassVar[str | None] = None
    required_modules: ClassVar[Sequence[str]] = ()
    needs_references: ClassVar[bool] = True
    is_language_dependent: ClassVar[bool] = False
    needs_model: ClassVar[bool] = False

    def __init__(self, items: ItemBatch[Item], option_values: Mapping[str, Any]) -> None:
        self.items = items
        self.option_values = option_values

    @abstractmethod
    def compute_statistics(self, batch: PredictionBatch[Item, Prediction]) -> Sequence[SufficientStatistics]:
        """Compute the sufficient statistics of the predictions in `batch`.

        Args:
            batch: Predictions for `self.items`. An item may have several predictions, or none.

        Returns:
            Statistics with one row per prediction. Together, their formulas return the keys of `score_specs`.

        Raises:
            InputError: If a resource that the user must provide, such as a model, cannot be loaded.
        """

    def run_in_background(self, batch: PredictionBatch[Item, Prediction]) -> AbstractContextManager[object]:
        """Return a context that runs work for `batch` in other threads, while the metrics compute their statistics.

        It only saves time: `compute_statistics` must also work outside this context. Default: no background work.
        """
        return nullcontext()

    @classmethod
    def supports_language(cls, language: Language) -> bool:
        """Return whether the scores are meaningful for `language` and its tokeniser."""
        return not cls.languages or language.base_code in cls.languages

    @classmethod
    def find_missing_module(cls, server_directory: Path | None) -> str | None:
        """Return a required module that is not installed, or None. `server_directory` is as in `ItemBatch`."""
        return next((module for module in cls.required_modules if find_spec(module) is None), None)

    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        """Return the scores that are defined on `self.items`. Without items, as in a sealed split, all that may be."""
        return self.score_specs

    def get_signature(self) -> dict[str, str]:
        """Return every setting that affects the scores, other than the items and predictions. Default: the options."""
        return {self.name: "-".join(f"{name}={value}" for name, value in self.option_values.items()) or "default"}

    def get_published_statistics(self, statistics: Sequence[SufficientStatistics]) -> Sequence[SufficientStatistics]:
        """Convert the result of `compute_statistics` to the form in the overview papers, for the `published` view."""
        return statistics

    def get_warnings(self, batch: PredictionBatch[Item, Prediction]) -> list[str]:
        """Return warnings about `batch`. They may depend on the references, and are withheld wherever those are."""
        return []

    def build_report_tables(self, batch: PredictionBatch[Item, Prediction]) -> list[ReportTable]:
        """Return tables that explain the scores of `batch` in the local report."""
        return []

    def get_bundle_libraries(self) -> BundleLibraries:
        """Return the libraries that the default Codabench image lacks. codabench/bundle/wheels.txt must pin each."""
        return {}

    def build_server_files(self) -> dict[str, bytes]:
        """Return files such as a model, by relative path, that a bundle ships in `ItemBatch.server_directory`."""
        return {}

    def estimate_runtime_seconds(self) -> float:
        """Estimate the time to score a complete run on the server's two cores, or return 0 if it is negligible."""
        return 0


AnyMetric = Metric[Any, Any]
