"""The data that the page's script reads, as JSON values. assets/data.js describes the layout."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.comparison.inspection.facets import (
    Facet,
    build_facet,
    build_group_facet,
    build_label_facet,
    build_length_facet,
    parse_numeric_field,
    read_fields,
)
from simpletext_bench.comparison.inspection.ngram_errors import TOP_NGRAM_COUNT
from simpletext_bench.comparison.inspection.rewriting import (
    KEY_PREFIX,
    REWRITING_SPECS,
    RewritingAnalysis,
    analyze_rewriting,
)
from simpletext_bench.comparison.inspection.texts import InspectedTexts, TextsById
from simpletext_bench.comparison.significance import correct_p_values, select_pairs
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.items import TextItem
from simpletext_bench.metrics.statistics import build_mean_statistics
from simpletext_bench.scoring.group_scores import GroupScoreSpec, get_overall_spec
from simpletext_bench.scoring.resampling import compute_paired_p_values, find_statistics_for_score, group_by_document
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import (
    SCORE_DECIMALS,
    ItemStatistics,
    Scores,
    StatisticsByView,
    aggregate_scores,
)
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ScoreVariant
from simpletext_bench.tasks.report_spec import get_display_token_pattern

_ITEMS_PER_BLOCK = 50  # The page decodes only the blocks of the items that it shows or searches.
_SAME_LABEL_SPEC = ScoreSpec(
    f"{KEY_PREFIX}same_label",
    "Same label",
    "The proportion of an item's labels that equal the reference's; overall, the mean over items",
    rankable=True,
)


class PageData:
    """Builds the JSON blocks of a page on the runs `verdicts`, whose `statistics` come from `scorer`."""

    def __init__(self, scorer: Scorer, verdicts: Sequence[Verdict], statistics: Sequence[StatisticsByView]) -> None:
        self._scorer, self._collection, self._verdicts = scorer, scorer.collection, verdicts
        self.results = list(map(scorer.build_result, verdicts, statistics))
        self._texts = texts = InspectedTexts(scorer.collection, verdicts)
        self._index_by_id = {item_id: index for index, item_id in enumerate(texts.item_ids)}
        self._fields = read_fields(scorer.collection, texts.item_ids)
        self._specs = [spec for spec in scorer.columns if not isinstance(spec, GroupScoreSpec)]
        self._views = [list(views.scores) for views in statistics]
        self._has_labels = scorer.task.prediction_target == "labels" and any(texts.references)
        self._analyses: list[tuple[Sequence[str], RewritingAnalysis]] = []  # with the item ids, by reference set
        if self._has_labels:
            label_statistics = [_compare_labels(predictions, texts.references[0]) for predictions in texts.predictions]
            self._add_scores([_SAME_LABEL_SPEC], label_statistics)
        for _, prefix, references in texts.reference_sets if texts.is_rewriting else ():
            item_set = references.item_sets[0]
            analysis = analyze_rewriting(scorer, item_set, verdicts, prefix)
            self._analyses.append((item_set.ids, analysis))
            variant = ScoreVariant(prefix, prefix.strip("_"), "on the other references")
            self._add_scores(map(variant.derive_score_spec, REWRITING_SPECS), analysis.run_statistics)

    def iterate_blocks(self, notices: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Yield the name and the value of each block. The page lists `notices` above the runs' warnings."""
        yield "summary", self._build_summary(notices)
        if self._analyses:
            yield "ngrams", [self._build_ngram_errors(*analysis) for analysis in self._analyses]
        for index, item_ids in enumerate(batched(self._texts.item_ids, _ITEMS_PER_BLOCK)):
            yield f"items-{index}", list(map(self._build_item, item_ids))

    def _add_scores(self, specs: Iterable[ScoreSpec], run_statistics: Sequence[ItemStatistics]) -> None:
        self._specs += specs
        for view, statistics in zip(self._views, run_statistics, strict=True):
            view.append(statistics)

    def _build_summary(self, notices: Sequence[str]) -> dict[str, Any]:
        scorer, texts = self._scorer, self._texts
        runs = [self._build_run(run_index) for run_index in range(len(self._verdicts))]
        primary = get_overall_spec(scorer.primary)
        # A correlation has no value on one item, and the F1 of one negative item is 0 whatever the prediction.
        candidates = [
            *[_SAME_LABEL_SPEC] * self._has_labels,
            primary,
            *sorted(self._specs, key=lambda spec: not spec.rankable),
        ]
        item_keys = [spec.key for spec in candidates if spec.key in runs[0]["itemScores"]]
        return {
            "task": scorer.task.name,
            "collection": self._collection.about.title,
            "credit": " ".join(filter(None, [self._collection.about.credit, self._collection.about.licence])),
            "signature": scorer.signature,
            "notices": list(notices),
            "itemIds": [self._format_item_id(item_id) for item_id in texts.item_ids],
            "itemsPerBlock": _ITEMS_PER_BLOCK,
            "tokenPattern": get_display_token_pattern(),
            "hasFreeText": issubclass(self._collection.references.item_sets[0].item_type, TextItem),
            "isRewriting": texts.is_rewriting,
            "topNgramCount": TOP_NGRAM_COUNT,
            "scores": list(map(self._build_score, self._specs)),
            "primaryKey": primary.key,
            "defaultKey": next(iter(item_keys), primary.key),
            "pValues": self._compute_p_values(primary),
            "referenceSets": [{"name": name, "prefix": prefix} for name, prefix, _ in texts.reference_sets],
            "runs": runs,
            "facets": self._build_facets(),
            "quantities": self._build_quantities(),
        }

    def _format_item_id(self, item_id: str) -> str:
        return " · ".join(str(value) for value in self._scorer.task.get_id_fields(item_id, "").values() if value != "")

    def _build_score(self, spec: ScoreSpec) -> dict[str, Any]:
        prefixes = [reference_set.prefix for reference_set in self._texts.reference_sets]
        return {
            "key": spec.key,
            "title": spec.title,
            "meaning": spec.meaning,
            "decimals": spec.decimals,
            "direction": spec.direction if spec.has_direction else 0,
            "referenceSet": max(index for index, prefix in enumerate(prefixes) if spec.key.startswith(prefix)),
        }

    def _build_run(self, run_index: int) -> dict[str, Any]:
        view, result = self._views[run_index], self.results[run_index]
        item_scores = {}
        # The parts of one source item, such as its terms, are scored together.
        for table in group_by_document(map(_drop_relative_statistics, view), {}):
            for key, scores in table.compute_scores(table.statistics).items():
                item_scores[key] = self._align_values(table.documents, scores)
        return {
            "name": result.run_id,
            "warnings": result.warnings,
            "scores": aggregate_scores(view) | result.scores,
            "itemScores": item_scores,
            "flags": [
                {"name": flag.name, "meaning": flag.meaning, "items": self._encode_ids(flag.item_ids)}
                for flag in self._texts.compute_flags(run_index)
            ],
        }

    def _compute_p_values(self, spec: ScoreSpec) -> list[tuple[int, int, float]]:
        """Return the indices of two runs and their p-value on `spec`, for the pairs that `compare` tests."""
        if not spec.rankable or len(self._views) == 1:
            return []
        scores = [spec.direction * result.scores[spec.key] for result in self.results]
        run_indices = sorted(range(len(scores)), key=lambda index: -scores[index])
        documents = self._collection.indexed_sources.documents
        views = [self._views[index] for index in run_indices]
        tables = [find_statistics_for_score(spec.key, group_by_document(view, documents)) for view in views]
        pairs = select_pairs(len(tables))
        p_values = correct_p_values(pairs, compute_paired_p_values(spec.key, tables, pairs), len(tables) - 1)
        return [(run_indices[first], run_indices[second], p_value) for (first, second), p_value in p_values.items()]

    def _build_facets(self) -> list[dict[str, Any]]:
        groups, texts, encoded_facets = self._scorer.groups, self._texts, []
        if groups.grouping.groups:
            run_scores = [groups.grouping.split_scores(groups.compute_scores(view))[1] for view in self._views]
            group_scores = [[scores.get(group, {}) for scores in run_scores] for group in groups.grouping.groups]
            encoded_facets.append(self._encode_facet(build_group_facet(groups.grouping, texts.item_ids), group_scores))
        if self._analyses:
            facet = build_length_facet(self._get_source_lengths())
            encoded_facets.append(self._encode_facet(facet, list(map(self._score_subset, facet.ids_by_value.values()))))
        facets = [
            facet
            for name, values in self._fields.items()
            if name != groups.grouping.field_name
            for facet in build_facet(name, values.items())
        ]
        if self._has_labels:
            facets += build_label_facet("Reference label", texts.references[0])
            for run_index, predictions in enumerate(texts.predictions):
                facets += build_label_facet("Label", predictions, run_index)
        return [*encoded_facets, *map(self._encode_facet, facets)]

    def _score_subset(self, item_ids: Sequence[str]) -> list[Scores]:
        """Return each run's corpus scores on `item_ids`."""
        selected_ids = set(item_ids)
        return [
            aggregate_scores(statistics.filter_items(lambda key: key[0] in selected_ids) for statistics in view)
            for view in self._views
        ]

    def _encode_facet(self, facet: Facet, value_scores: Sequence[list[Scores]] = ()) -> dict[str, Any]:
        return {
            "title": facet.title,
            "run": facet.run_index,
            "values": [{"label": label, "items": self._encode_ids(ids)} for label, ids in facet.ids_by_value.items()],
            "scores": value_scores,
        }

    def _get_source_lengths(self) -> dict[str, float]:
        return {
            item_id: length
            for item_ids, analysis in self._analyses
            for item_id, length in zip(item_ids, analysis.source_lengths.tolist(), strict=True)
        }

    def _build_quantities(self) -> list[dict[str, Any]]:
        """Return the items' numeric attributes that depend on no run."""
        quantities: list[tuple[str, str, int | None, Mapping[str, float]]] = []
        if self._analyses:
            quantities.append(("source-length", "Source length", None, self._get_source_lengths()))
        for set_index, (item_ids, analysis) in enumerate(self._analyses):
            lengths = dict(zip(item_ids, analysis.reference_lengths.tolist(), strict=True))
            quantities.append(("reference-length", "Reference length", set_index, lengths))
        declared_names = self._scorer.task.get_row_schema("source").fields  # Their numbers are ids.
        for index, (name, values) in enumerate(self._fields.items()):
            if name not in declared_names and (numbers := parse_numeric_field(values)):
                quantities.append((f"field-{index}", name, None, numbers))
        return [
            {
                "id": quantity_id,
                "title": title,
                "referenceSet": set_index,
                "values": self._align_values(list(values), np.array(list(values.values()), dtype=float)),
            }
            for quantity_id, title, set_index, values in quantities
        ]

    def _build_ngram_errors(self, item_ids: Sequence[str], analysis: RewritingAnalysis) -> dict[str, Any]:
        page_indices = np.array([self._index_by_id[item_id] for item_id in item_ids])
        return {
            error_type: [
                [
                    {"tokens": tokens, "items": [_encode_indices(page_indices[indices]) for indices in run_indices]}
                    for tokens, run_indices in errors
                ]
                for errors in errors_by_order
            ]
            for error_type, errors_by_order in analysis.ngram_errors.items()
        }

    def _build_item(self, item_id: str) -> dict[str, Any]:
        fields = [(name, values[item_id]) for name, values in self._fields.items() if item_id in values]
        grouping = self._scorer.groups.grouping
        if grouping.field_name not in self._fields and (group := grouping.get_group(item_id)):
            fields.insert(0, (grouping.field_name, group.label))
        return self._texts.build_item_columns(item_id) | {"fields": fields}

    def _align_values(self, item_ids: Sequence[str], values: Array) -> list[float | None]:
        """Return the `values` of `item_ids` in the page's order of items, with None for the other items."""
        aligned = np.full(len(self._index_by_id), np.nan)
        aligned[[self._index_by_id[item_id] for item_id in item_ids]] = np.round(values, SCORE_DECIMALS)
        return [value if math.isfinite(value) else None for value in aligned.tolist()]

    def _encode_ids(self, item_ids: Iterable[str]) -> list[int]:
        """Encode those of `item_ids` that are on the page."""
        indices = [self._index_by_id[item_id] for item_id in item_ids if item_id in self._index_by_id]
        return _encode_indices(np.array(indices, dtype=np.intp))


def _encode_indices(indices: Array) -> list[int]:
    """Return the differences between the sorted distinct `indices`, which compress better than the indices."""
    differences: list[int] = np.diff(np.unique(indices), prepend=0).tolist()
    return differences


def _drop_relative_statistics(statistics: ItemStatistics) -> ItemStatistics:
    """Return `statistics` without the blocks whose scores, such as correlations, one item does not have."""
    blocks = [block for block in statistics.statistics if block.select([]).compute_item_scores()]
    return replace(statistics, statistics=blocks)


def _compare_labels(predictions: TextsById, references: TextsById) -> ItemStatistics:
    """Return the statistics of `_SAME_LABEL_SPEC`. An item's labels are paired by position."""
    proportions = [
        sum(actual.text == expected.text for actual, expected in zip(predictions.get(item_id, ()), texts, strict=False))
        / len(texts)
        for item_id, texts in references.items()
    ]
    statistics = build_mean_statistics({"mean": np.array(proportions)})
    return ItemStatistics(list(references), [statistics], {"mean": _SAME_LABEL_SPEC.key})
