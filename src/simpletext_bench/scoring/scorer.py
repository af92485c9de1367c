"""`Scorer`, the one class through which every interface computes scores."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

from simpletext_bench.arrays import Array
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, PluginError, format_choices, format_value
from simpletext_bench.formats.field_mapping import FieldMapping
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.metrics.base import AnyMetric, ReportTable, ScoreSpec
from simpletext_bench.plugin_origins import Plugin, list_class_plugins
from simpletext_bench.scoring.evaluators import (
    ItemSetEvaluator,
    MultilingualEvaluator,
    derive_language_variant,
    merge_metric_signatures,
)
from simpletext_bench.scoring.group_scores import GroupScores, get_overall_spec
from simpletext_bench.scoring.groups import Grouping, find_groups
from simpletext_bench.scoring.item_columns import ItemColumns
from simpletext_bench.scoring.metric_names import COVERAGE_KEY, resolve_metric_names
from simpletext_bench.scoring.result import ItemScores, Result
from simpletext_bench.scoring.statistics import (
    BatchStatistics,
    ItemStatistics,
    Scores,
    StatisticsByView,
    aggregate_scores,
    concatenate_views,
)
from simpletext_bench.scoring.validation import Verdict, validate_run
from simpletext_bench.tasks.data import MAIN_VARIANT, ItemSet, Predictions, References, ScoreVariant
from simpletext_bench.tasks.metric_selection import (
    MetricChoices,
    SelectedMetric,
    flatten_options,
    parse_metric_names,
    select_metrics,
)
from simpletext_bench.text.language_detection import detect_non_english_language
from simpletext_bench.text.languages import Language
from simpletext_bench.version import __version__

COVERAGE_SPEC = ScoreSpec(
    COVERAGE_KEY, "Coverage", "Proportion of the source items, judged or not, that the run predicts"
)


class Scorer:
    """Scores any number of runs on one collection, and prepares the references once.

    On a collection without references, only `columns` and `primary` are available.

    Args:
        collection: A `Collection`, or its directory.
        metrics: Metric names or plugin objects, in a list, in place of the collection's. Names may be separated by
            commas, and "default" stands for the task's default metrics. A score key, such as "sari_add" or "es_sari",
            stands for its metric, with all of that metric's scores. Of several metrics with one key, it selects the one
            that is also named, or else the task's default, or else the built-in one.
        options: Metric options, as `{"sari.variant": "huggingface"}` or `{"sari": {"variant": "huggingface"}}`. They
            add to or override the collection's.
        tokenize: One of sacrebleu's tokenisers, in place of the language's default.
        lowercase: Whether BLEU and the edit statistics ignore case too. None keeps the collection's setting.
        device: Where models run: "cpu", "cuda", "cuda:N" or "mps". The default is a GPU, if there is one.
        group_by: A field of the sources or references. The scores of each of its values are added as `VALUE_KEY`.
            None keeps the collection's setting, and "" turns the groups off.

    Attributes:
        collection: The collection, with `tokenize`, `lowercase`, `device` and `group_by` applied.
        warnings: The selected metrics that are skipped, with the reasons. Every `Result` repeats them.

    Raises:
        InputError: If the collection, a metric name, an option or `group_by` is invalid.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> scorer = stb.Scorer(collection, metrics=["sari", "bleu"])
        >>> scorer.primary.key
        'sari'
        >>> result = scorer.score(stb.baseline("copy", collection))
        >>> result.signature == scorer.signature
        True
    """

    def __init__(
        self,
        collection: Collection | str | os.PathLike[str],
        metrics: MetricChoices | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        tokenize: str | None = None,
        lowercase: bool | None = None,
        device: str | None = None,
        group_by: str | None = None,
    ) -> None:
        if not isinstance(collection, Collection):
            from simpletext_bench.datasets.storage import open_collection

            collection = open_collection(Path(collection))
        if group_by is not None:
            collection = collection.with_config(group_by=group_by)
        if options:  # The baseline `constant` reads the collection's options, to optimise the same primary score.
            metric_options = {**collection.setup.metric_options, **flatten_options(options)}
            collection = collection.with_config(metric_options=metric_options)
        self._initialize(collection.with_tokenization(tokenize, lowercase).with_device(device), metrics, options)

    @cached_property
    def columns(self) -> list[ScoreSpec]:
        """The scores that every run gets. Each has a `key`, a `title` and a `meaning`."""
        overall_specs = [spec for evaluator in self._evaluators for spec in evaluator.score_specs]
        overall_specs += [spec for columns in self.item_columns for spec in columns.list_score_specs()]
        return [*overall_specs, *self.groups.score_specs, COVERAGE_SPEC]

    @cached_property
    def primary(self) -> ScoreSpec:
        """The column that ranks runs: the collection's, else the task's, else the first rankable one."""
        preferred_keys = [self.collection.setup.primary, self.task.primary_key]
        preferred_specs = [spec for key in preferred_keys for spec in self.columns if spec.key == key]
        return (preferred_specs or [spec for spec in self.columns if spec.rankable] or self.columns)[0]

    @cached_property
    def signature(self) -> str:
        """The task, the metrics' settings, a hash of the references and the package version, as in each `Result`."""
        references = self.collection.references
        parts = {"task": self.task.name, **self.task.get_signature(references, self.collection.setup)}
        if len(self.languages) > 1:
            parts["languages"] = ",".join(language.code for language in self.languages)
        parts |= merge_metric_signatures(self.metrics)
        if self.plugins:
            parts["plugins"] = ",".join(plugin.fingerprint for plugin in self.plugins)
            if fingerprint := self.collection.compute_field_fingerprint():  # only plugins read fields
                parts["fields"] = fingerprint
        parts |= self.groups.grouping.get_signature(self.collection)
        for columns in self.item_columns:
            parts |= columns.signature
        parts |= {"references": references.fingerprint, "version": __version__}
        return "|".join(f"{key}:{value}" for key, value in parts.items())

    @cached_property
    def metrics(self) -> list[AnyMetric]:
        """The metric instances: one per metric, item set and language."""
        return [metric for evaluator in self._evaluators for metric in evaluator.metrics]

    @cached_property
    def plugins(self) -> list[Plugin]:
        """The plugins that declare the task or a selected metric."""
        return list_class_plugins([type(self.task), *(selected.metric for selected in self.selected_metrics)])

    @property
    def language_variants(self) -> list[ScoreVariant]:
        """The key prefix and label of each language's main scores; empty unless several languages are judged."""
        if len(self.languages) <= 1:
            return []
        return [derive_language_variant(MAIN_VARIANT, language.code) for language in self.languages]

    def score(self, run: TableInput | Verdict, *, columns: FieldMapping | None = None) -> Result:
        """Validate and score one run.

        Args:
            run: The run in any form that `validate` accepts, or the `Verdict` that `validate` returned.
            columns: The run's own column names, by field, as in `{"prediction": "output"}`.

        Returns:
            The run's scores, signature and warnings.

        Raises:
            InvalidRunError: If the run is rejected.
            InputError: If the collection has no references, or the path `run` does not exist.
        """
        self.collection.require_references()
        verdict = run if isinstance(run, Verdict) else validate_run(run, self.collection.with_field_mapping(columns))
        return self.build_result(verdict, self.compute_statistics(verdict))

    def get_ranking_spec(self, key: str | None = None) -> ScoreSpec:
        """Return the column `key`, by default the primary one. Raise InputError unless it is rankable."""
        rankable_specs = {spec.key: spec for spec in self.columns if spec.rankable}
        if not rankable_specs:
            raise InputError(
                "The selected metrics have no score that can be the primary score. Add a metric that has one to "
                "`metrics=`; `simpletext metrics NAME` shows a metric's scores."
            )
        key = key or self.primary.key
        if key not in rankable_specs:
            raise InputError(
                f"Runs cannot be ranked on {format_value(key)}: the primary score must be "
                f"{format_choices(key, rankable_specs)}."
            )
        return rankable_specs[key]

    def compute_statistics(self, verdict: Verdict) -> StatisticsByView:
        """Compute the per-item statistics of a validated run, in both views."""
        self.collection.require_references()
        if self.collection.setup.server_directory is None:
            self.task.check_run_locally(verdict.run, self.collection.references)
        count_key = self.task.published_count_key
        parts = [
            evaluator.compute_statistics(self.task.get_predictions(verdict.run, evaluator.item_set), count_key)
            for evaluator in self._evaluators
        ]
        parts += [StatisticsByView(columns.compute_statistics(verdict), []) for columns in self.item_columns]
        return replace(concatenate_views(parts), counts=verdict.counts)

    def compute_batch_statistics(self, predictions: Sequence[Any], item_indices: Array) -> BatchStatistics:
        """Compute the statistics of predictions that are already validated, as a training loop has them.

        Args:
            predictions: Scored as they are.
            item_indices: The index of each prediction's item in the main item set, in any order and with repeats.

        Raises:
            InputError: If the collection is judged in several languages.
        """
        evaluator = self._evaluators[0]
        if not isinstance(evaluator, ItemSetEvaluator):
            raise InputError(
                f"compute_batch_statistics() requires a collection in one language, got {len(self.languages)}."
            )
        return evaluator.compute_batch_statistics(predictions, item_indices)

    def compute_item_set_statistics(self, item_set: ItemSet, predictions: Sequence[Any]) -> StatisticsByView:
        """Apply the selected metrics to another `item_set`, with one prediction per item."""
        evaluator = self._create_evaluator(item_set, self.selected_metrics)
        return evaluator.compute_statistics(Predictions(predictions, predictions), self.task.published_count_key)

    def compute_analysis_statistics(self, verdict: Verdict) -> dict[str, Sequence[ItemStatistics]]:
        """Compute the statistics of the task's analyses, by title. Metrics that need a model are skipped."""
        fast_metrics = [selected for selected in self.selected_metrics if not selected.metric.needs_model]
        statistics = {}
        for title, (item_set, predictions) in self.task.build_analyses(verdict.run, self.collection.references).items():
            evaluator = self._create_evaluator(item_set, fast_metrics)
            statistics[title] = evaluator.compute_statistics(Predictions(predictions, predictions), "count").published
        return statistics

    def compute_analyses(self, verdict: Verdict) -> dict[str, Scores]:
        """Compute the scores of the task's analyses, by title. Only reports show them."""
        return {title: aggregate_scores(view) for title, view in self.compute_analysis_statistics(verdict).items()}

    def build_result(self, verdict: Verdict, statistics: StatisticsByView) -> Result:
        """Aggregate a run's `statistics` into its result."""
        scores = self.groups.compute_scores(statistics.scores) | {COVERAGE_SPEC.key: verdict.coverage}
        published = {**statistics.counts, **self.groups.compute_scores(statistics.published)}
        warnings = [*verdict.warnings, *statistics.warnings, *self.warnings]
        per_item = ItemScores(statistics.scores, self.groups.grouping, self.collection, verdict.run)
        return Result(self.task.name, verdict.run_id, self.signature, scores, published, warnings, per_item)

    def build_report_tables(self, verdict: Verdict) -> list[ReportTable]:
        """Return the metrics' report tables, with the item id as first column. They may quote references."""
        tables = []
        for evaluator in self._evaluators:
            predictions = self.task.get_predictions(verdict.run, evaluator.item_set)
            for title, header, rows in evaluator.build_report_tables(predictions):
                labelled_rows = [(index, [evaluator.item_set.ids[index], *cells]) for index, cells in rows]
                tables.append(ReportTable(title, ["Item", *header], labelled_rows))
        return tables

    def with_references(self, references: References) -> "Scorer":
        """Return a scorer with the same metrics, languages and groups, on other `references` for the same sources."""
        scorer = object.__new__(Scorer)  # The constructor would derive the languages, and so the keys, anew.
        collection = self.collection.with_references(references)
        scorer._initialize(collection, self._requested_names, self._options, self.languages, self.groups.grouping)
        return reduce(Scorer.with_item_columns, self.item_columns, scorer)

    def with_item_columns(self, columns: ItemColumns) -> "Scorer":
        """Return a scorer that also has the scores of `columns`, in the view `scores`."""
        scorer = copy(self)
        for name in ("columns", "primary", "signature"):  # the cached properties that change
            vars(scorer).pop(name, None)
        scorer.item_columns = [*self.item_columns, columns]
        scorer.groups = self.groups.with_specs(columns.list_score_specs(), columns.item_ids)
        return scorer

    def is_item_column(self, score_key: str) -> bool:
        """Return whether `score_key` is a score of `item_columns`, overall or in a group."""
        return bool(self.describe_item_columns([score_key]))

    def describe_item_columns(self, score_keys: Sequence[str]) -> list[str]:
        """Return the note of each of `item_columns` that has one of `score_keys`."""
        overall_specs = [get_overall_spec(spec) for spec in self.columns if spec.key in score_keys]
        return [columns.note for columns in self.item_columns if any(spec in overall_specs for spec in columns.specs)]

    def _initialize(
        self,
        collection: Collection,
        metrics: MetricChoices | None,
        options: Mapping[str, Any] | None,
        languages: Sequence[Language] | None = None,
        grouping: Grouping | None = None,
    ) -> None:
        self.collection, self.task, config = collection, collection.task, collection.setup
        self.item_columns: Sequence[ItemColumns] = ()
        metric_names = resolve_metric_names(
            collection, config.metrics if metrics is None else parse_metric_names(metrics)
        )
        if metrics is None and metric_names != tuple(config.metrics):  # A subset may lack the group in a key's prefix.
            self.collection = collection.with_config(metrics=metric_names)
        self._requested_names = None if metrics is None else metric_names
        self._options = flatten_options(options or {})
        self.selected_metrics, self.warnings = select_metrics(
            self.task, metric_names, {**config.metric_options, **self._options}, config.server_directory
        )
        _check_options_are_used(self._options, self.selected_metrics)
        collection.check_scripts()
        self._skip_english_metrics_on_other_language()
        self.languages = languages or _list_judged_languages(collection)
        item_sets = collection.references.item_sets if collection.has_references else self.task.declared_item_sets
        self._evaluators = [self._create_evaluator(item_set, self.selected_metrics) for item_set in item_sets]
        self.warnings += self._get_unsupported_language_warnings(metric_names)
        if self.plugins:
            self._check_unique_score_keys()
        create_evaluator = partial(self._create_evaluator, selected_metrics=self.selected_metrics)
        self.groups = GroupScores(grouping or find_groups(collection), collection, self._evaluators, create_evaluator)
        self.warnings += self.groups.grouping.warnings

    def _check_unique_score_keys(self) -> None:
        """Raise PluginError if a plugin's score key equals a prefixed one, such as a language's es_sari."""
        key_counts = Counter(spec.key for evaluator in self._evaluators for spec in evaluator.score_specs)
        if duplicate_key := next((key for key, count in key_counts.items() if count > 1), None):
            file_names = ", ".join(plugin.path.name if plugin.path else plugin.name for plugin in self.plugins)
            raise PluginError(
                f"{file_names}: the score key {format_value(duplicate_key)} is also that of a language's or a "
                "reference set's score. Choose another key.",
                file_name=file_names,
            )

    def _create_evaluator(
        self, item_set: ItemSet, selected_metrics: Sequence[SelectedMetric]
    ) -> ItemSetEvaluator | MultilingualEvaluator:
        config, read_field = self.collection.setup, self.collection.get_item_field_values
        if len(self.languages) == 1:
            return ItemSetEvaluator(item_set, selected_metrics, self.languages[0], config, read_field)
        indices = self.collection.group_by_language(item_set.ids) or {language: [] for language in self.languages}
        return MultilingualEvaluator(item_set, selected_metrics, indices, config, read_field)

    def _skip_english_metrics_on_other_language(self) -> None:
        """Drop language-dependent metrics if the language is English, the default, but the sources clearly are not."""
        collection = self.collection
        names = [metric.name for metric, _ in self.selected_metrics if metric.is_language_dependent]
        if not names or collection.language.base_code != "en" or collection.indexed_sources.languages:
            return
        if code := detect_non_english_language(collection.source_texts.values()):
            self.selected_metrics = [
                selected for selected in self.selected_metrics if not selected.metric.is_language_dependent
            ]
            self.warnings.append(
                f"Skipped {', '.join(names)}: the sources do not seem to be in English. State their language, "
                f"as with {collection.format_language_hint(code)}."
            )

    def _get_unsupported_language_warnings(self, metric_names: Sequence[str]) -> list[str]:
        """Warn of metrics that support no judged language. A default metric gets a warning only if it was requested."""
        explicit_names = self._requested_names or [
            name for name in metric_names if name not in self.task.default_metrics
        ]
        return [
            f"Skipped the metric {metric.name}, which {_describe_language_limit(metric, self.languages[0])}."
            for metric, _ in self.selected_metrics
            if metric.name in explicit_names and not any(map(metric.supports_language, self.languages))
        ]


def _list_judged_languages(collection: Collection) -> list[Language]:
    """Return the languages of the judged items or, without references, of all sources."""
    if not collection.indexed_sources.languages:
        return [collection.language]
    item_ids = collection.judged_ids if collection.has_references else list(collection.source_texts)
    return list(collection.group_by_language(item_ids))


def _describe_language_limit(metric: type[AnyMetric], language: Language) -> str:
    if metric.languages and language.base_code not in metric.languages:
        return f"supports only {', '.join(metric.languages)}"
    return f"does not support the {language.tokenizer} tokens of {language.code}"


def _check_options_are_used(options: Mapping[str, Any], selected_metrics: Sequence[SelectedMetric]) -> None:
    metric_names = [selected.metric.name for selected in selected_metrics]
    for option in options:
        if (name := option.partition(".")[0]) not in metric_names:
            raise InputError(
                f"The option {option} is set, but {name} is not among the metrics: {', '.join(metric_names)}. "
                "Add it to `metrics=`, or remove the option."
            )
