"""Scores plain texts with the default simplification metrics, bypassing the task's validation and imputation."""

from typing import NamedTuple

from simpletext_bench.metrics.items import SimplificationItem
from simpletext_bench.scoring.evaluators import ItemSetEvaluator
from simpletext_bench.scoring.statistics import aggregate_scores
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import ItemSet, Predictions
from simpletext_bench.tasks.metric_selection import select_metrics
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.text.languages import Language

ENGLISH = Language()


class Example(NamedTuple):
    source: str
    prediction: str
    references: tuple[str, ...]


def create_evaluator(examples, language=ENGLISH):
    items = [SimplificationItem(example.source, example.references) for example in examples]
    metrics, _ = select_metrics(TASKS["simplification"], ["default"], {}, None)
    item_set = ItemSet(SimplificationItem, list(map(str, range(len(items)))), items)
    return ItemSetEvaluator(item_set, metrics, language, CollectionConfig(), read_field=lambda item_set, name: [])


def _compute_item_statistics(examples, language=ENGLISH):
    predictions = [example.prediction for example in examples]
    return create_evaluator(examples, language).compute_statistics(Predictions(predictions, predictions), None).scores


def compute_example_statistics(examples):
    return _compute_item_statistics(examples)[0].statistics


def score_examples(examples, language=ENGLISH):
    return aggregate_scores(_compute_item_statistics(examples, language))
