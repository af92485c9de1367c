"""The trivial baselines for complexity spotting and term spotting."""

import re
from collections.abc import Sequence
from typing import NamedTuple, cast

from simpletext_bench.baselines.base import create_trivial_baseline
from simpletext_bench.baselines.trivial.constant import (
    create_constant_baseline,
    find_most_common,
    find_most_common_words,
    list_prefixes,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.tasks.term_spotting import SpottingTask

_TASK_NAMES = ["complexity-spotting", "term-spotting"]
# Used for a difficulty that converts to no grades, because such a term needs no explanation.
_MIDDLE_GRADES = {"difficulty": 1, "score_3": 2, "score_5": 3}


class _ConstantPrediction(NamedTuple):
    terms: Sequence[str]
    difficulty: int


def predict_longest_words(sources: list[Row]) -> list[Row]:
    grades = {"difficulty": 1, "score_3": 2, "score_5": 3}  # The 2023 task uses the first field, and 2022 the others.
    run = []
    for row in sources:
        words = dict.fromkeys(re.findall(r"\w[\w-]*", row["source_snt"].lower()))
        for rank, word in enumerate(sorted(words, key=len, reverse=True)[:2], start=1):
            run.append({"snt_id": row["snt_id"], "term": word, "term_rank_snt": rank, **grades})
    return run


def _build_constant_run(collection: Collection, prediction: _ConstantPrediction) -> list[Row]:
    task = cast(SpottingTask, collection.task)
    grades = _MIDDLE_GRADES | dict(task.convert_difficulty(prediction.difficulty, collection.setup))
    return [
        {"snt_id": snt_id, "term": term, "term_rank_snt": rank, **grades}
        for snt_id in collection.source_texts
        for rank, term in enumerate(prediction.terms, start=1)
    ]


def _propose_predictions(train: Collection) -> list[_ConstantPrediction]:
    """Combine the most frequently judged terms of `train` with each of its most frequent difficulties."""
    judged_terms = [
        (judgement.corrected or term, judgement.difficulty) for term, judgement in train.references.list_judged_terms()
    ]
    frequent_terms = find_most_common(([term] for term, _ in judged_terms if term), MAX_TERMS_PER_SENTENCE)
    difficulties = find_most_common(([difficulty] for _, difficulty in judged_terms if difficulty is not None), 3)
    return [
        _ConstantPrediction(terms, difficulty)
        for terms in list_prefixes(frequent_terms, [1, 3, MAX_TERMS_PER_SENTENCE])
        for difficulty in difficulties or [1]
    ]


def _create_default_prediction(target: Collection) -> _ConstantPrediction:
    """Select the longest of the frequent words in `target`, since the short ones are function words."""
    return _ConstantPrediction(sorted(find_most_common_words(target, 30), key=len, reverse=True)[:3], difficulty=1)


LONGEST_WORDS_BASELINE = create_trivial_baseline(
    "longest-words", _TASK_NAMES, "The two longest words, with a middle grade", predict_longest_words
)
CONSTANT_BASELINE = create_constant_baseline(
    _TASK_NAMES, _build_constant_run, _propose_predictions, _create_default_prediction
)
