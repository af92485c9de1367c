"""Aggregation of several judges' judgements into one. No rule depends on the order in which sheets were merged."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import mean, median_low
from typing import Any

from simpletext_bench.annotation.aspects import join_labels, split_labels
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.annotation_spec import Aspect

ADJUDICATOR = "adjudicator"  # the judge whose values override all others
AGGREGATION_RULES = {
    "median": "grades by their median and the rest by majority",
    "majority": "by majority",
}
DEFAULT_AGGREGATION_RULE = "median"

type JudgementsByJudge = Mapping[str, Row]  # the judgements of one prediction


def aggregate_judgements(aspects: Sequence[Aspect], judgements: JudgementsByJudge, rule: str) -> Row:
    """Return one value for each of `aspects` that any judge has filled in. `rule` is a key of AGGREGATION_RULES."""
    return {
        aspect.name: _aggregate_values(aspect, values, rule)
        for aspect in aspects
        if (values := list_effective_values(aspect, judgements))
    }


def describe_aggregation(aspects: Sequence[Aspect], rule: str) -> str:
    """Return a phrase that says how `rule` aggregates the values of `aspects`."""
    return "by their mean" if all(aspect.kind == "number" for aspect in aspects) else AGGREGATION_RULES[rule]


def get_votes(aspect: Aspect, judgements: JudgementsByJudge) -> dict[str, Any]:
    """Return each judge's value for `aspect`, except the adjudicator's."""
    return {
        judge: judgement[aspect.name]
        for judge, judgement in judgements.items()
        if aspect.name in judgement and judge != ADJUDICATOR
    }


def list_effective_values(aspect: Aspect, judgements: JudgementsByJudge) -> list[Any]:
    """Return only the adjudicator's value for `aspect` if there is one, and otherwise every judge's."""
    adjudication = judgements.get(ADJUDICATOR, {})
    if aspect.name in adjudication:
        return [adjudication[aspect.name]]
    return list(get_votes(aspect, judgements).values())


def _aggregate_values(aspect: Aspect, values: list[Any], rule: str) -> Any:
    """Break a tie towards the lower grade, no, the absence of a label, and the alphabetically first non-empty text."""
    if aspect.kind == "number":  # under either rule, since judges rarely give the same number
        return float(mean(values))
    if aspect.kind == "grade" and rule == "median":
        return median_low(values)
    if aspect.kind == "labels":
        counts = Counter(code for value in values for code in split_labels(value))
        return join_labels([code for code in aspect.labels if 2 * counts[code] > len(values)])
    return min(values, key=lambda value: (-values.count(value), value == "", value))
