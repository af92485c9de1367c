"""Evaluators, which apply the selected metrics to one item set, in one language or in several."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import AnyMetric, ReportTable, ScoreSpec
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch
from simpletext_bench.metrics.statistics import ScoreFormula, SufficientStatistics, build_count_statistics
from simpletext_bench.scoring.statistics import (
    BatchStatistics,
    ItemStatistics,
    StatisticsByView,
    concatenate_views,
    merge_corpus_scores,
)
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import MAIN_VARIANT, ItemSet, Predictions, ScoreVariant
from simpletext_bench.tasks.metric_selection import SelectedMetric
from simpletext_bench.text.languages import MULTIPLE_LANGUAGES_CODE, Language

# Returns the value of the named field for each item of an item set.
type FieldReader = Callable[[ItemSet, str], Sequence[Any]]


class ItemSetEvaluator:
    """An item set in one language, with the metrics that apply to it."""

    def __init__(
        self,
        item_set: ItemSet,
        selected_metrics: Iterable[SelectedMetric],
        language: Language,
        config: CollectionConfig,
        read_field: FieldReader,
    ) -> None:
        self.item_set = item_set
        self.items = ItemBatch(
            item_set.items,
            language,
            config.server_directory,
            config.inference,
            partial(read_field, item_set),
            labels=config.labels,
        )
        self.metrics = [
            metric_class(self.items, option_values)
            for metric_class, option_values in selected_metrics
            if self._is_applicable(metric_class)
        ]
        self.supported_specs = [spec for metric in self.metrics for spec in metric.get_supported_score_specs()]

    @property
    def score_specs(self) -> list[ScoreSpec]:
        return _derive_score_specs(self.supported_specs, self.item_set.variants)

    def compute_statistics(self, predictions: Predictions, count_key: str | None) -> StatisticsByView:
        """Compute both views, evaluating a prediction once if it is the same in both.

        `count_key` is the key, if any, under which the published view counts the predicted items.
        """
        imputed, submitted = predictions
        if imputed is submitted and None not in submitted:
            # The label tasks' usual case. Skipping the sort halves this method's time on 30,000 items.
            rows = np.arange(len(imputed))
            return self._compute_views(PredictionBatch(self.items, rows, imputed), rows, rows, self.item_set, count_key)
        predicted_indices = [index for index, prediction in enumerate(submitted) if prediction is not None]
        differing_indices = [index for index in predicted_indices if submitted[index] != imputed[index]]
        item_indices = np.concatenate([np.arange(len(imputed)), np.array(differing_indices, dtype=np.intp)])
        batch, rows = self._build_batch(item_indices, [*imputed, *(submitted[index] for index in differing_indices)])
        imputed_rows = rows[: len(imputed)]
        submitted_rows = imputed_rows.copy()
        submitted_rows[differing_indices] = rows[len(imputed) :]
        predicted_items = self.item_set.select(predicted_indices)
        return self._compute_views(batch, imputed_rows, submitted_rows[predicted_indices], predicted_items, count_key)

    def compute_batch_statistics(self, predictions: Sequence[Any], item_indices: Array) -> BatchStatistics:
        """Compute the statistics of `predictions[i]` on the item `item_indices[i]`, without warnings or variants."""
        batch, row_indices = self._build_batch(item_indices, predictions)
        blocks = [block for blocks in self._run_metrics(batch) for block in blocks] if predictions else []
        return BatchStatistics(blocks, row_indices, [spec.key for spec in self.supported_specs])

    def build_report_tables(self, predictions: Predictions) -> list[ReportTable]:
        batch = PredictionBatch(self.items, np.arange(len(predictions.imputed)), predictions.imputed)
        return [table for metric in self.metrics for table in metric.build_report_tables(batch)]

    def _run_metrics(self, batch: PredictionBatch[Any, Any]) -> list[Sequence[SufficientStatistics]]:
        """Return each metric's statistics. The background work of all metrics starts before the first is computed."""
        with ExitStack() as stack:
            for metric in self.metrics:
                stack.enter_context(metric.run_in_background(batch))
            return [metric.compute_statistics(batch) for metric in self.metrics]

    def _compute_views(
        self,
        batch: PredictionBatch[Any, Any],
        imputed_rows: Array,
        published_rows: Array,
        predicted_items: ItemSet,
        count_key: str | None,
    ) -> StatisticsByView:
        """Evaluate `batch`, whose `imputed_rows` cover all items and whose `published_rows` cover `predicted_items`."""
        scores: list[SufficientStatistics] = []
        published = [build_count_statistics(len(published_rows), count_key)] if count_key else []
        for metric, blocks in zip(self.metrics, self._run_metrics(batch), strict=True):
            scores += [block.select(imputed_rows) for block in blocks]
            published += metric.get_published_statistics([block.select(published_rows) for block in blocks])
        return StatisticsByView(
            _build_variant_statistics(self.item_set, scores, [spec.key for spec in self.supported_specs]),
            _build_variant_statistics(predicted_items, published, self._list_published_keys(published), count_key),
            [warning for metric in self.metrics for warning in metric.get_warnings(batch)],
        )

    def _is_applicable(self, metric_class: type[AnyMetric]) -> bool:
        is_reported = any(
            variant.includes_score(spec.key) for variant in self.item_set.variants for spec in metric_class.score_specs
        )
        return (
            is_reported
            and issubclass(self.item_set.item_type, metric_class.item_type)
            and metric_class.supports_language(self.items.language)
        )

    def _build_batch(self, item_indices: Array, predictions: Sequence[Any]) -> tuple[PredictionBatch[Any, Any], Array]:
        """Return `predictions` sorted by item, as metrics require, and the row of each prediction in that batch."""
        order = item_indices.argsort(kind="stable")
        sorted_predictions = [predictions[index] for index in order.tolist()]
        return PredictionBatch(self.items, item_indices[order], sorted_predictions), order.argsort()

    def _list_published_keys(self, statistics: Sequence[SufficientStatistics]) -> list[str]:
        """Return the keys that `statistics` yields, except those of scores that these items do not support."""
        declared_keys = {spec.key for metric in self.metrics for spec in metric.score_specs}
        unsupported_keys = declared_keys - {spec.key for spec in self.supported_specs}
        return [key for key in merge_corpus_scores(statistics) if key not in unsupported_keys]


class MultilingualEvaluator:
    """An item set in several languages. It reports each language's scores, and their mean or pooled scores."""

    def __init__(
        self,
        item_set: ItemSet,
        selected_metrics: Sequence[SelectedMetric],
        indices_by_language: Mapping[Language, list[int]],
        config: CollectionConfig,
        read_field: FieldReader,
    ) -> None:
        self.item_set = item_set
        self._index_groups = list(indices_by_language.values())
        self._evaluators = []
        for language, indices in indices_by_language.items():
            variants = [derive_language_variant(variant, language.code) for variant in item_set.variants]
            language_items = replace(item_set.select(indices), variants=variants)
            self._evaluators.append(ItemSetEvaluator(language_items, selected_metrics, language, config, read_field))
        self.metrics = [metric for evaluator in self._evaluators for metric in evaluator.metrics]
        first, *others = self._evaluators
        self.supported_specs = [  # in every language
            spec for spec in first.supported_specs if all(spec in other.supported_specs for other in others)
        ]
        self._pooled_evaluator = None
        if item_set.pools_languages:
            language = Language(MULTIPLE_LANGUAGES_CODE)
            self._pooled_evaluator = ItemSetEvaluator(item_set, selected_metrics, language, config, read_field)
            self.supported_specs = self._pooled_evaluator.supported_specs

    @property
    def score_specs(self) -> list[ScoreSpec]:
        """The means, then each language's scores. Of the latter, a leaderboard shows the main rankable ones."""
        scope = "all languages pooled" if self._pooled_evaluator else "the mean over the languages"
        means = [replace(spec, meaning=f"{spec.meaning}; {scope}") for spec in self.supported_specs]
        specs = _derive_score_specs(means, self.item_set.variants)
        for evaluator in self._evaluators:
            for variant, language_variant in zip(self.item_set.variants, evaluator.item_set.variants, strict=True):
                for spec in _derive_score_specs(evaluator.supported_specs, [language_variant]):
                    on_leaderboard = spec.on_leaderboard and spec.rankable and variant == MAIN_VARIANT
                    specs.append(replace(spec, on_leaderboard=on_leaderboard))
        return specs

    def compute_statistics(self, predictions: Predictions, count_key: str | None) -> StatisticsByView:
        language_views = [
            evaluator.compute_statistics(_select_predictions(predictions, indices), count_key)
            for evaluator, indices in zip(self._evaluators, self._index_groups, strict=True)
        ]
        if self._pooled_evaluator:
            return concatenate_views(
                [self._pooled_evaluator.compute_statistics(predictions, count_key), *language_views]
            )
        predicted_groups = [
            [index for index in indices if predictions.submitted[index] is not None] for indices in self._index_groups
        ]
        means = StatisticsByView(
            self._build_means([views.scores[0].statistics for views in language_views], self._index_groups, None),
            self._build_means([views.published[0].statistics for views in language_views], predicted_groups, count_key),
        )
        return concatenate_views([means, *language_views])

    def build_report_tables(self, predictions: Predictions) -> list[ReportTable]:
        return [
            table._replace(rows=[(indices[index], cells) for index, cells in table.rows])
            for evaluator, indices in zip(self._evaluators, self._index_groups, strict=True)
            for table in evaluator.build_report_tables(_select_predictions(predictions, indices))
        ]

    def _build_means(
        self,
        language_statistics: Sequence[Sequence[SufficientStatistics]],
        index_groups: Sequence[list[int]],
        count_key: str | None,
    ) -> list[ItemStatistics]:
        """Return the statistics of the means. `index_groups` has, per language, the item index of each row."""
        item_indices = sorted(index for indices in index_groups for index in indices)
        row_groups = [np.searchsorted(item_indices, indices) for indices in index_groups]
        block_index_maps = [
            {key: index for index, block in enumerate(blocks) for key in block.compute_corpus_scores()}
            for blocks in language_statistics
        ]
        keys = [spec.key for spec in self.supported_specs]
        means = [build_count_statistics(len(item_indices), count_key)] if count_key else []
        # Several scores may come from one block, so merge each combination of the languages' blocks only once.
        for block_indices in dict.fromkeys(tuple(indices[key] for indices in block_index_maps) for key in keys):
            selected = [blocks[index] for blocks, index in zip(language_statistics, block_indices, strict=True)]
            means.append(_merge_languages(selected, row_groups))
        keys = [count_key, *keys] if count_key else keys
        return _build_variant_statistics(self.item_set.select(item_indices), means, keys, count_key)


def derive_language_variant(variant: ScoreVariant, code: str) -> ScoreVariant:
    """Return `variant` for the language `code`, with keys such as es_sari, zh_hant_sari or original_es_sari."""
    prefix = code.lower().replace("-", "_") + "_"
    label = f"{variant.label}, {code}" if variant.label else code
    meaning = f"on the texts in {code} {variant.meaning}".strip()
    return ScoreVariant(variant.prefix + prefix, label, meaning, variant.keys)


def merge_metric_signatures(metrics: Sequence[AnyMetric]) -> dict[str, str]:
    """Merge the signatures of `metrics`. A part that differs between languages lists each, as in tok:es=13a,zh=zh."""
    values: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for metric in metrics:
        for key, value in metric.get_signature().items():
            values[key][metric.items.language.code] = value
    return {key: _format_signature_value(value_by_language) for key, value_by_language in values.items()}


def _format_signature_value(value_by_language: Mapping[str, str]) -> str:
    if len(set(value_by_language.values())) == 1:
        return next(iter(value_by_language.values()))
    return ",".join(f"{code}={value}" for code, value in sorted(value_by_language.items()))


def _derive_score_specs(specs: Sequence[ScoreSpec], variants: Iterable[ScoreVariant]) -> list[ScoreSpec]:
    return [
        variant.derive_score_spec(spec) for variant in variants for spec in specs if variant.includes_score(spec.key)
    ]


def _build_variant_statistics(
    item_set: ItemSet, statistics: Sequence[SufficientStatistics], keys: Sequence[str], count_key: str | None = None
) -> list[ItemStatistics]:
    """Return `statistics` once per variant of `item_set`, with the `keys` that it includes and with `count_key`."""
    return [
        ItemStatistics(
            item_set.ids,
            statistics,
            {key: variant.prefix + key for key in keys if variant.includes_score(key) or key == count_key},
            item_set.parts,
        )
        for variant in item_set.variants
    ]


def _select_predictions(predictions: Predictions, indices: Sequence[int]) -> Predictions:
    imputed, submitted = predictions
    return Predictions([imputed[index] for index in indices], [submitted[index] for index in indices])


class _LanguageColumns(NamedTuple):
    """The column range of one language in a merged matrix. The column at `end` counts that language's items."""

    start: int
    end: int
    formula: ScoreFormula


def _merge_languages(blocks: Sequence[SufficientStatistics], row_groups: Sequence[Array]) -> SufficientStatistics:
    """Merge one block per language into statistics whose formula is the mean over the languages.

    Each language has its own columns, which are zero in the other languages' rows, so that rows can still be summed.
    """
    matrix = np.zeros((sum(map(len, row_groups)), sum(block.matrix.shape[1] + 1 for block in blocks)))
    languages, start = [], 0
    for block, rows in zip(blocks, row_groups, strict=True):
        end = start + block.matrix.shape[1]
        matrix[rows, start:end], matrix[rows, end] = block.matrix, 1
        languages.append(_LanguageColumns(start, end, block.formula))
        start = end + 1
    return SufficientStatistics(matrix, partial(_compute_language_means, languages))


def _compute_language_means(languages: Sequence[_LanguageColumns], sums: Array) -> dict[str, Array]:
    """Average over the languages that have items in `sums`: an item, a subset or a resample may lack some."""
    has_items = np.array([sums[..., language.end] > 0 for language in languages])
    language_scores = [language.formula(sums[..., language.start : language.end]) for language in languages]
    return {
        key: divide_or_zero(
            np.where(has_items, [scores[key] for scores in language_scores], 0).sum(axis=0), has_items.sum(axis=0)
        )
        for key in language_scores[0]
    }
