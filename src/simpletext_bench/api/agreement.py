"""Agreement among judges, and between metrics and judges."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simpletext_bench.annotation.agreement import AspectAgreement, compute_agreement, list_sparsely_rated_runs
from simpletext_bench.annotation.aspects import get_annotation_spec
from simpletext_bench.annotation.coefficients import MeasurementLevel
from simpletext_bench.annotation.external_ratings import RatingOptions, read_external_ratings
from simpletext_bench.annotation.external_tables import ExternalTable, check_columns_exist
from simpletext_bench.annotation.metric_values import MetricValues, compute_metric_values, read_metric_values
from simpletext_bench.annotation.ratings import Ratings, load_stored_ratings
from simpletext_bench.annotation.store import JudgementStore
from simpletext_bench.codabench.eligibility import EligibilityCriteria, load_eligible_runs
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.scoring.scorer import Scorer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExternalRatingsConfig:
    """A table of ratings and how to read it. The fields after the paths are options of `simpletext agreement`."""

    ratings_path: Path
    scores_path: Path | None = None  # a table of metric values, used instead of scoring with a collection
    columns: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    aspects: Sequence[str] = ()
    judge_columns: Sequence[str] = ()
    levels: Sequence[str] = ()


def evaluate_agreement(
    collection: Collection | None = None,
    runs: Sequence[Path] = (),
    *,
    external: ExternalRatingsConfig | None = None,
    criteria: EligibilityCriteria | None = None,
    metrics: Sequence[str] = (),
    metric_options: Mapping[str, str] | None = None,
    scale: MeasurementLevel | None = None,
    by: str | None = None,
) -> list[AspectAgreement]:
    """Return the agreement on each aspect of `external`, or else of the judgements in `collection`.

    Args:
        collection: The collection with the judgements, or with the sources and references for `external`.
        runs: The runs whose predictions were rated, for the correlations by run.
        external: A table of ratings to use instead of the collection's judgements.
        criteria: Which of `runs` are eligible.
        metrics: The metrics, or the columns of the external scores, to correlate with the ratings.
        metric_options: The metrics' options, by "METRIC.KEY".
        scale: The scale of every aspect. By default grades are ordinal and all other values are nominal.
        by: "sentence" selects the judgements of sentences, in a collection that also has some of whole documents.

    Raises:
        InputError: If a table is invalid, or there is neither a second judge nor a metric to compare with.
    """
    verdicts = load_eligible_runs(runs, collection, criteria) if collection else []
    scores_table = None
    if external:
        ratings_table, scores_table = _read_tables(external)
        options = RatingOptions(external.aspects, external.levels, scale)
        ratings = read_external_ratings(ratings_table, options, collection, verdicts)
    elif collection and (store := _select_judgements(collection, by)).subjects:
        ratings = load_stored_ratings(store, verdicts)
    else:
        raise InputError(
            "There are no judgements. Give `ratings=`, or `data=` with a collection that has merged sheets."
        )

    if scores_table is not None:
        values = read_metric_values(ratings, scores_table, metrics)
    else:
        values = _compute_metric_values(ratings, collection, metrics, metric_options or {}) if collection else {}
    if values:
        _log_exclusions(ratings, values)
    agreements = compute_agreement(ratings, values, collection.indexed_sources.documents if collection else {}, scale)
    if not any(agreement.shared_answers for agreement in agreements):
        message = "No prediction has two judges, so there is no alpha or kappa."
        if external:
            aspect_columns = format_examples([aspect.name for aspect in ratings.aspects], max_count=12)
            message += (
                ' Name the column of judges with `columns={"judge": "HEADER"}`. If each judge has a column, list those '
                f"with `judge_columns=`; the columns read are {aspect_columns}."
            )
        if not values:
            raise InputError(message, "There is no metric value to correlate with the ratings either.")
        logger.warning(message)
    return agreements


def _select_judgements(collection: Collection, by: str | None) -> JudgementStore:
    store = JudgementStore(collection)
    view = store.select_level(by) if by else store.select_judged_level()
    if not by and (other_count := len(store.subjects) - len(view.subjects)):
        logger.warning(
            "Skipped %s of another unit, because sentences and documents are never mixed. `by=` selects sentences.",
            format_count(other_count, "judged prediction"),
        )
    return view


def _read_tables(external: ExternalRatingsConfig) -> tuple[ExternalTable, ExternalTable | None]:
    paths = filter(None, [external.ratings_path, external.scores_path])
    tables = [ExternalTable(path, external.columns, external.where) for path in paths]
    check_columns_exist(list(external.columns.values()), tables, "columns")
    check_columns_exist(list(external.where), tables, "where")
    if external.judge_columns:
        if external.aspects and "aspect" not in tables[0].field_mapping:
            raise InputError(
                "`judge_columns=` lists the columns of one aspect, so it cannot be combined with `aspects=`."
            )
        tables[0].unpivot_judge_columns(external.judge_columns)
    return tables[0], tables[1] if external.scores_path else None


def _compute_metric_values(
    ratings: Ratings, collection: Collection, metrics: Sequence[str], metric_options: Mapping[str, str]
) -> dict[str, MetricValues]:
    if get_annotation_spec(collection).creates_references:
        logger.warning("These judgements are the references, so no metric is correlated with them.")
        return {}
    if not collection.has_references:
        logger.warning("The collection has no references, so no metric is correlated with the judgements.")
        return {}
    scorer = Scorer(collection, metrics or None, metric_options, group_by="")
    for notice in scorer.warnings:
        logger.warning(notice)
    return compute_metric_values(ratings, scorer)


def _log_exclusions(ratings: Ratings, values: Mapping[str, MetricValues]) -> None:
    rated_keys = {key for aspect in ratings.aspects for key in aspect.scores}
    if unscored_keys := rated_keys.difference(*(metric_values.item_scores for metric_values in values.values())):
        logger.warning(
            "The correlations exclude %s without a metric value, for the items %s.",
            format_count(len(unscored_keys), "rated prediction"),
            format_examples(sorted({key[0] for key in unscored_keys}), formatter=format_value),
        )
    if excluded_runs := list_sparsely_rated_runs(ratings):
        logger.warning(
            "The correlations by run exclude %s, with too few rated predictions.",
            format_examples(excluded_runs, formatter=format_value),
        )
