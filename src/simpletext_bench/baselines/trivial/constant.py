"""The `constant` baseline: one prediction for all items of a language, selected by a search on the training split."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.baselines.training_data import (
    filter_by_language,
    find_matching_language_code,
    list_language_codes,
)
from simpletext_bench.cache import get_writable_cache_directory
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InvalidRunError
from simpletext_bench.filesystem import write_file
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.writers import serialize_json
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import compute_fingerprint
from simpletext_bench.tasks.metric_selection import get_compatible_metrics
from simpletext_bench.text.words import UNSPACED_SCRIPT_RANGES, split_words

_MIN_ITEMS_TO_CACHE = 100
_SEPARATORS = r"""，。、\s.,;:!?()\[\]"“”/%="""
_TOKEN = re.compile(rf"[^{_SEPARATORS}{UNSPACED_SCRIPT_RANGES}]{{1,60}}|\S")


def create_constant_baseline[Prediction](
    tasks: Sequence[str],
    build_run: Callable[[Collection, Prediction], list[Row]],
    propose_candidates: Callable[[Collection], Iterable[Prediction]],
    create_default: Callable[[Collection], Prediction],
) -> Baseline:
    """Declare the `constant` baseline for a family of tasks.

    Args:
        tasks: The names of the tasks that it supports.
        build_run: Returns the run that gives one prediction to every item of a collection.
        propose_candidates: Returns about ten predictions, given the training collection. The one with the best
            primary score on that collection is selected.
        create_default: Returns the prediction to use without training data, given the target's sources.

    Returns:
        The declaration. Register it after the trivial baseline that provides the starting kit's script.
    """
    summary = "One prediction for every item: the best that a short search finds on the training split"
    search = _ConstantSearch(build_run, propose_candidates, create_default)
    return Baseline("constant", tasks, summary, search.predict, training="optional", is_trivial=True)


def tokenize_with_punctuation(text: str) -> list[str]:
    """Split `text`, in any script, into lower-case words and punctuation marks."""
    return _TOKEN.findall(text.lower())


def find_most_common[Value: Hashable](groups: Iterable[Iterable[Value]], max_count: int) -> list[Value]:
    """Return up to `max_count` values, ranked by the number of `groups` that contain them, then by first occurrence."""
    group_counts: Counter[Value] = Counter()
    for group in groups:
        group_counts.update(dict.fromkeys(group).keys())
    return [value for value, _ in group_counts.most_common(max_count)]


def find_most_common_words(collection: Collection, max_count: int) -> list[str]:
    """Return up to `max_count` words that occur in the most sources of `collection`, whatever its language."""
    return find_most_common(map(split_words, collection.source_texts.values()), max_count)


def list_prefixes[Value](ranking: Sequence[Value], lengths: Iterable[int]) -> list[Sequence[Value]]:
    """Return the distinct non-empty prefixes of `ranking` that have the given `lengths`, shortest first."""
    return [ranking[:length] for length in sorted({min(length, len(ranking)) for length in lengths} - {0})]


@dataclass(frozen=True)
class _ConstantSearch[Prediction]:
    """The search for the best constant prediction. `create_constant_baseline` documents the fields."""

    build_run: Callable[[Collection, Prediction], list[Row]]
    propose_candidates: Callable[[Collection], Iterable[Prediction]]
    create_default: Callable[[Collection], Prediction]

    def predict(self, job: BaselineJob) -> list[Row]:
        run = []
        for code in list_language_codes(job.target):
            target = filter_by_language(job.target, code)
            run += self.build_run(target, self._select_prediction(target, job.train))
        return run

    def _select_prediction(self, target: Collection, train: Collection | None) -> Prediction:
        """Return the best prediction on the part of `train` in the single language of `target`, or the default."""
        code = find_matching_language_code(train, target.language.code) if train else None
        if train and code and (monolingual_train := filter_by_language(train, code)).has_references:
            prediction = self._search_with_cache(_create_primary_scorer(monolingual_train, target.setup))
            if prediction is not None:
                return prediction
        return self.create_default(target)

    def _search_with_cache(self, scorer: Scorer) -> Prediction | None:
        """Search the candidates, and cache a text from a large collection, since every report repeats the search."""
        if len(scorer.collection.source_texts) < _MIN_ITEMS_TO_CACHE:
            return self._search_candidates(scorer)
        cache_key = compute_fingerprint([scorer.signature, scorer.primary.key])
        cache_path = get_writable_cache_directory("constants") / f"{cache_key}.json"
        with suppress(OSError, ValueError, TypeError):
            cached_text, checksum = json.loads(cache_path.read_bytes())
            if checksum == compute_fingerprint(cached_text):
                return cast(Prediction, cached_text)
        prediction = self._search_candidates(scorer)
        if isinstance(prediction, str):
            with suppress(OSError):
                write_file(cache_path, serialize_json([prediction, compute_fingerprint(prediction)]))
        return prediction

    def _search_candidates(self, scorer: Scorer) -> Prediction | None:
        """Return the candidate with the best primary score, or None if no candidate gives a valid run."""
        primary = scorer.primary
        scored_candidates = []
        for candidate in self.propose_candidates(scorer.collection):
            with suppress(InvalidRunError):
                score = scorer.score(self.build_run(scorer.collection, candidate)).scores[primary.key]
                scored_candidates.append((-score if primary.lower_is_better else score, candidate))
        return max(scored_candidates, key=lambda pair: pair[0])[1] if scored_candidates else None


def _create_primary_scorer(train: Collection, target_config: CollectionConfig) -> Scorer:
    """Return a scorer of `train` for the target's primary score, or for the task's if the target's requires a model."""
    train = train.with_config(
        level=None,
        group_by="",
        min_coverage=0,
        metric_options=target_config.metric_options,
        tokenize=target_config.tokenize,
        lowercase=target_config.lowercase,
    )
    metric_names = [
        name
        for name, metric in get_compatible_metrics(train.task).items()
        if not metric.needs_model and not metric.find_missing_module(None)
    ]
    for score_key in (target_config.primary, train.task.primary_key):
        for name in metric_names:
            if (scorer := Scorer(train.with_config(primary=score_key), [name])).primary.key == score_key:
                return scorer
    return Scorer(train, [name for name in train.task.default_metrics if name in metric_names])
