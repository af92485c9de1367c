"""Ratings: judgements converted to numbers, for the runs' mean ratings and for measuring agreement."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from simpletext_bench.annotation.aggregation import get_votes, list_effective_values
from simpletext_bench.annotation.aspects import convert_to_number, split_labels
from simpletext_bench.annotation.coefficients import MeasurementLevel
from simpletext_bench.annotation.store import JudgementStore
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.scoring.item_columns import ItemValue
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.annotation_spec import AnnotationKey, AnnotationSpec, Aspect
from simpletext_bench.tasks.data import ItemKey

type Votes = dict[AnnotationKey, dict[str, float]]  # by prediction and judge
type MeanRatings = dict[AnnotationKey, dict[str, float]]  # by prediction and aspect

_MEASUREMENT_LEVELS: dict[str, MeasurementLevel] = {"grade": "ordinal", "number": "interval"}  # by the aspect's kind


@dataclass(frozen=True)
class AspectRatings:
    name: str
    scale: MeasurementLevel
    votes: Votes
    scores: dict[AnnotationKey, float]  # the values that metrics are correlated with; empty for unordered categories
    votes_by_label: dict[str, Votes] = field(default_factory=dict)  # 1 or 0 votes for each label that was used


@dataclass(frozen=True)
class Ratings:
    """The ratings of all aspects, from a collection's judgements or from an external table."""

    aspects: list[AspectRatings]
    rows: dict[AnnotationKey, Row]  # the subject row of each rated prediction whose text is known
    keys_by_run: dict[str, set[AnnotationKey]]  # each run's rated predictions
    spec: AnnotationSpec | None = None  # that of `rows`, if it may differ from the task's


class MeanRating(NamedTuple):
    mean: float  # for yes or no, the proportion of yes; for labels, the proportion with any label
    item_count: int


@dataclass(frozen=True)
class JudgeScores:
    """The score of each judged prediction on each aspect: the adjudicator's value, or else the judges' mean."""

    collection: Collection
    spec: AnnotationSpec
    aspects: list[Aspect]
    scores_by_key: MeanRatings

    @classmethod
    def from_collection(cls, collection: Collection, level: str | None = None) -> "JudgeScores | None":
        """Return the scores for runs of `level`, which defaults to the collection's.

        Return None if nothing is judged, or if the judgements are the references, which the metrics already use.
        """
        spec = collection.task.annotation_spec
        if spec is None or spec.creates_references:
            return None
        store = JudgementStore(collection).select_judged_level(level)
        aspects = [aspect for aspect in store.aspects if aspect.kind != "text"]
        scores_by_key = {
            key: scores
            for key, scores in compute_mean_ratings(store).items()
            if scores and key[0] in collection.source_texts
        }
        return cls(collection, store.spec, aspects, scores_by_key) if store.subjects else None

    @cached_property
    def item_ids(self) -> list[str]:
        return sorted({key[0] for key in self.scores_by_key})

    def compute_item_values(self, run: Any) -> dict[str, dict[ItemKey, ItemValue]]:
        """Return the ratings of `run`, which is a verdict's aligned run, by aspect and item.

        The sample is the items on which any prediction is judged. Where `run` has no prediction in it, it gets the
        worst rating. If only a proportion of its predictions there are judged, that is the weight of each such
        rating, so that omissions count at their true rate.
        """
        if not self.spec.supports_run(run):
            return {}
        keys_by_item: defaultdict[ItemKey, list[AnnotationKey]] = defaultdict(list)
        for key in map(self.spec.get_key, self.spec.build_run_rows(run, self.collection, self.item_ids)):
            keys_by_item[self.spec.get_item_key(key)].append(key)
        return {aspect.name: self._compute_aspect_values(aspect, keys_by_item) for aspect in self.aspects}

    def compute_run_means(self, run: Any) -> dict[str, MeanRating]:
        """Return the mean of each aspect's `compute_item_values`."""
        return {
            name: MeanRating(
                fmean([item.value for item in values.values()], [item.weight for item in values.values()]),
                sum(item.observation_count for item in values.values()),
            )
            for name, values in self.compute_item_values(run).items()
            if values
        }

    def list_optional_items(self, aspect_name: str) -> list[ItemKey]:
        """Return the items in the sample of `aspect_name` that a run may omit without getting the worst rating."""
        return [item_key for item_key, is_required in self._samples[aspect_name].items() if not is_required]

    @cached_property
    def _samples(self) -> dict[str, dict[ItemKey, bool]]:
        """By aspect, the items on which it is judged, and whether a run must predict each."""
        samples: dict[str, dict[ItemKey, bool]] = {aspect.name: {} for aspect in self.aspects}
        for key, scores in self.scores_by_key.items():
            item_key = self.spec.get_item_key(key)
            for name in scores:
                samples[name][item_key] = samples[name].get(item_key) or self.spec.requires_prediction(scores)
        return samples

    def _compute_aspect_values(
        self, aspect: Aspect, keys_by_item: Mapping[ItemKey, list[AnnotationKey]]
    ) -> dict[ItemKey, ItemValue]:
        sample, values = self._samples[aspect.name], {}
        predicted_items = sample.keys() & keys_by_item.keys()
        for item_key in sorted(predicted_items):
            scores = [self.scores_by_key.get(key, {}) for key in keys_by_item[item_key]]
            if ratings := [score[aspect.name] for score in scores if aspect.name in score]:
                values[item_key] = ItemValue(fmean(ratings), len(ratings), len(ratings))
        judged_proportion = len(values) / len(predicted_items) if predicted_items else 1
        if judged_proportion and aspect.rates_prediction:
            imputed = ItemValue(aspect.worst_value, 0, judged_proportion)
            values |= {key: imputed for key, is_required in sample.items() if is_required and key not in keys_by_item}
        return values


def compute_mean_ratings(store: JudgementStore) -> MeanRatings:
    mean_ratings: MeanRatings = {}
    for key in store.subjects:
        judgements = store.get_judgements(key)
        mean_ratings[key] = {
            aspect.name: fmean(convert_to_number(aspect, value) for value in values)
            for aspect in store.aspects
            if aspect.kind != "text" and (values := list_effective_values(aspect, judgements))
        }
    return mean_ratings


def load_stored_ratings(store: JudgementStore, runs: Iterable[Verdict]) -> Ratings:
    """Return the ratings in `store`. Judgements do not name a run, so they are matched to `runs` by prediction."""
    mean_ratings, rows = compute_mean_ratings(store), dict(store.subjects)
    item_ids = sorted({key[0] for key in rows} & store.collection.source_texts.keys())
    keys_by_run: dict[str, set[AnnotationKey]] = {}
    for position, verdict in enumerate(runs, start=1):
        run_rows = {
            store.spec.get_key(row): row for row in store.spec.build_run_rows(verdict.run, store.collection, item_ids)
        }
        rated_keys = run_rows.keys() & rows.keys()
        rows |= {key: run_rows[key] for key in rated_keys}  # a spreadsheet may have changed the stored text
        if rated_keys not in keys_by_run.values():  # a run that was submitted twice counts once
            name = f"{verdict.run_id} ({position})" if verdict.run_id in keys_by_run else verdict.run_id
            keys_by_run[name] = rated_keys
    aspects = [_build_aspect_ratings(store, aspect, mean_ratings) for aspect in store.aspects if aspect.kind != "text"]
    return Ratings(aspects, rows, keys_by_run, store.spec)


def _build_aspect_ratings(store: JudgementStore, aspect: Aspect, mean_ratings: MeanRatings) -> AspectRatings:
    raw_votes = {key: values for key in store.subjects if (values := get_votes(aspect, store.get_judgements(key)))}
    votes = {
        key: {judge: convert_to_number(aspect, value) for judge, value in values.items()}
        for key, values in raw_votes.items()
    }
    votes_by_label = {}
    for code in aspect.labels:
        label_votes = {
            key: {judge: float(code in split_labels(value)) for judge, value in values.items()}
            for key, values in raw_votes.items()
        }
        if any(any(values.values()) for values in label_votes.values()):
            votes_by_label[code] = label_votes
    scores = {key: means[aspect.name] for key, means in mean_ratings.items() if aspect.name in means}
    if aspect.kind == "choice":  # choices are unordered, so their indices have no meaningful mean
        scores = {}
    return AspectRatings(aspect.name, _MEASUREMENT_LEVELS.get(aspect.kind, "nominal"), votes, scores, votes_by_label)
