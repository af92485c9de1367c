"""Another tool's per-item scores as columns of a comparison."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, override

from simpletext_bench.comparison.batch import RunStatistics
from simpletext_bench.comparison.run_aliases import list_run_names, normalize_run_name
from simpletext_bench.comparison.score_files import ScoreFile, list_sentence_keys, read_score_file
from simpletext_bench.comparison.table_model import RESERVED_KEYS, format_key_as_title
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_choices, format_count, format_examples, format_value
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.item_columns import ItemColumns, ItemValue
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, StatisticsByView
from simpletext_bench.scoring.subset import ItemSubset
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.data import ItemKey, compute_fingerprint

logger = logging.getLogger(__name__)

type ScoreSources = TableInput | Iterable[TableInput]
type _ValuesByKey = dict[str, dict[ItemKey, float]]  # by score key and item

_ANCHOR_NAMES = ("Source", "Reference")
_MAX_UNIT_SCALE_VALUE = 2  # A similarity may exceed 1 by a rounding error.
_CLASH_PREFIX = "external_"
_DERIVED_SUFFIX = re.compile(r"_(count|low|high|sd|interval)$")  # of the keys that tables add for a score


class ExternalColumns(ItemColumns):
    """A column for each score in `files`. Runs get their values only from the copy that `match_runs` returns.

    Args:
        files: The scores. Several files may have the same score, for other runs or items.
        scorer: The scorer to extend. A score with one of its keys gets the key external_KEY.
        lower_is_better: The names or keys of the scores for which lower values are better.
        allows_gaps: Whether a run may have values for only some items.
    """

    def __init__(
        self, files: Sequence[ScoreFile], scorer: Scorer, lower_is_better: Sequence[str], allows_gaps: bool
    ) -> None:
        self._files, self.allows_gaps = files, allows_gaps
        self._values_by_run: dict[str, _ValuesByKey] = {}
        self._required_items: dict[str, list[ItemKey]] = {}
        self._keys = _assign_keys(files, scorer)
        keys_by_name = {name: key for title, key in self._keys.items() for name in (_derive_key(title), key)}
        for name in lower_is_better:
            if _derive_key(name) not in keys_by_name:
                expected = format_choices(name, dict.fromkeys(self._keys.values()))
                raise InputError(f"`lower_is_better=` must be {expected}, got {format_value(name)}.")
        lower_keys = {keys_by_name[_derive_key(name)] for name in lower_is_better}

        titles: dict[str, str] = {}
        magnitudes, values = defaultdict[str, float](float), set()
        for column in (column for file in files for column in file.columns):
            key = self._keys[column.title]
            is_plain = column.title.islower() or key != _derive_key(column.title)
            titles.setdefault(key, format_key_as_title(key) if is_plain else column.title)
            magnitudes[key] = max(magnitudes[key], *map(abs, column.values.values()))
            values |= {
                (key, column.run_name, *item_key, round(value, SCORE_DECIMALS))
                for item_key, value in column.values.items()
            }
        self.specs = [
            ScoreSpec(
                key,
                title,
                f"The mean of the given per-item values of {title}",
                rankable=True,
                lower_is_better=key in lower_keys,
                decimals=4 if magnitudes[key] < _MAX_UNIT_SCALE_VALUE else 2,
            )
            for key, title in titles.items()
        ]
        self.item_ids = sorted({item_id for _, _, item_id, *_ in values}.intersection(scorer.collection.judged_ids))
        self.optional_items = {}
        self.signature = {"scores": compute_fingerprint([sorted(values), sorted(lower_keys)])}
        self.note = f"{format_examples(list(titles.values()), 6)}: means of another tool's per-item scores" + (
            ", over the items on which each run has one. Tests pair the items that both runs have."
            if allows_gaps
            else "."
        )

    @override
    def list_score_specs(self) -> list[ScoreSpec]:
        """Show the counts by default if they can differ between runs."""
        return [replace(spec, on_leaderboard=spec.rankable or self.allows_gaps) for spec in super().list_score_specs()]

    @override
    def get_values(self, verdict: Verdict) -> dict[str, dict[ItemKey, ItemValue]]:
        return {
            key: {item_key: ItemValue(value, 1, 1) for item_key, value in values.items()}
            for key, values in self._values_by_run.get(verdict.run_id, {}).items()
        }

    def extend_views(self, verdict: Verdict, views: StatisticsByView) -> StatisticsByView:
        return replace(views, scores=[*views.scores, *self.compute_statistics(verdict)])

    def match_runs(
        self, runs: Sequence[RunStatistics], rejected_count: int, collection: Collection
    ) -> tuple[Self, list[str]]:
        """Return a copy that has the values of `runs` on the main items of `collection`, and notices.

        A table that names no run belongs to a sole run, but only if `rejected_count` is 0.

        Raises:
            InputError: A run name is ambiguous, or it is unknown while a run lacks a score, or values conflict.
        """
        run_names = [run.verdict.run_id for run in runs]
        names_by_alias = _index_aliases(runs)
        values_by_run: dict[str, _ValuesByKey] = {name: {} for name in run_names}
        unknown_names: defaultdict[str, dict[str, ScoreFile]] = defaultdict(dict)  # by score key
        for file in self._files:
            for column in file.columns:
                key, alias = self._keys[column.title], normalize_run_name(column.run_name)
                matches = names_by_alias.get(alias) or names_by_alias.get(alias.casefold())
                if not matches and not file.has_run_column and len(runs) == 1 and not rejected_count:
                    matches = run_names
                if not matches:
                    unknown_names[key][column.run_name] = file
                    continue
                if len(matches) > 1:
                    raise InputError(
                        f"{file.name}: {format_value(column.run_name)} must name one run, but matches "
                        f"{format_examples(matches, formatter=format_value)}. Use the path of the run's file."
                    )
                values = values_by_run.setdefault(matches[0], {}).setdefault(key, {})
                for item_key, value in column.values.items():
                    if values.setdefault(item_key, value) != value:
                        raise InputError(
                            f"{file.name}: the run {format_value(matches[0])} already has another value of {key} for "
                            f"{_format_item(item_key)}. Keep one, or give the scores different names."
                        )
        notices = self._describe_unmatched_runs(run_names, values_by_run, unknown_names)
        matched = copy(self)
        matched._required_items = self._list_required_items(values_by_run.values(), collection)
        matched._values_by_run = {
            name: {
                key: {item_key: values[item_key] for item_key in matched._required_items[key] if item_key in values}
                for key, values in values_by_key.items()
            }
            for name, values_by_key in values_by_run.items()
        }
        return matched, notices

    def check_gaps(self, run_names: Iterable[str], subset: ItemSubset) -> None:
        """Raise InputError if a run or an anchor has a score on only some items of `subset`, unless that is allowed."""
        reasons = []
        for name in () if self.allows_gaps else dict.fromkeys([*run_names, *_ANCHOR_NAMES]):
            for key, values in self._values_by_run.get(name, {}).items():
                required = [item for item in self._required_items[key] if subset.has_source(item)]
                if missing := [item for item in required if item not in values]:
                    reasons.append(
                        f"`scores=`: the run {format_value(name)} has no value of {key} for {len(missing):,} of "
                        f"{format_count(len(required), 'item')}: {format_examples(missing, formatter=_format_item)}."
                    )
                    break
        if reasons:
            raise InputError(
                *reasons[:5],
                "Means over different items are not comparable. Fill the missing, empty or NaN values, or pass "
                "`allow_gaps=True` to average the items that each run has.",
            )

    def _describe_unmatched_runs(
        self,
        run_names: Sequence[str],
        values_by_run: Mapping[str, _ValuesByKey],
        unknown_names: Mapping[str, Mapping[str, ScoreFile]],
    ) -> list[str]:
        """Return notices of the runs without a score and of the unknown names. Both at once suggest a misspelling."""
        notices = []
        for key in (spec.key for spec in self.specs):
            unscored_names = [name for name in run_names if key not in values_by_run[name]]
            unknown = unknown_names.get(key, {})
            if unscored_names and unknown:
                name, file = next(iter(unknown.items()))
                expected = format_choices(name, unscored_names)
                raise InputError(
                    f"{file.name}: {format_value(name)} is not a scored run. Expected {expected}."
                    if file.has_run_column
                    else f"{file.name}: the table must have a column `run`, or be named after its run: {expected}. "
                    'Name another column with `columns={"run": "HEADER"}`.'
                )
            if unscored_names:
                notices.append(f"`scores=` has no {key} for {format_examples(unscored_names, formatter=format_value)}.")
            if unknown:
                examples = format_examples(list(unknown), formatter=format_value)
                notices.append(f"`scores=` names {format_count(len(unknown), 'run')} not scored here: {examples}.")
        return list(dict.fromkeys(notices))

    def _list_required_items(self, runs: Iterable[_ValuesByKey], collection: Collection) -> dict[str, list[ItemKey]]:
        """Return by score key the items that its mean is over: the judged ones, or their sentences."""
        judged_keys = collection.references.item_sets[0].item_keys
        judged_ids = {item_id for item_id, _ in judged_keys}
        sentence_keys = [item_key for item_key in list_sentence_keys(collection) if item_key[0] in judged_ids]
        has_parts = defaultdict[str, set[bool]](set)
        for values_by_key in runs:
            for key, values in values_by_key.items():
                has_parts[key].update(bool(sentence_keys and part) for _, part in values)
        if mixed_key := next((key for key, flags in has_parts.items() if len(flags) > 1), None):
            raise InputError(f"`scores=`: the values of {mixed_key} must all be of sentences or all of documents.")
        return {key: sentence_keys if True in flags else judged_keys for key, flags in has_parts.items()}


def add_external_columns(
    scorer: Scorer, scores: ScoreSources, lower_is_better: Sequence[str] = (), allows_gaps: bool = False
) -> Scorer:
    """Return `scorer` with the `ExternalColumns` of `scores`, or unchanged if there are none."""
    tables = list_score_tables(scores)
    if not tables:
        if lower_is_better or allows_gaps:
            raise InputError(f"`{'lower_is_better' if lower_is_better else 'allow_gaps'}=` requires `scores=`.")
        return scorer
    files = []
    for index, table in enumerate(tables):
        if isinstance(table, str | os.PathLike) and not os.path.exists(table):  # noqa: PTH110 - Path raises on long text
            raise InputError(f"There is no file named {format_value(os.fspath(table))}.")
        files.append(
            file := read_score_file(table, f"scores[{index}]" if len(tables) > 1 else "scores", scorer.collection)
        )
        if file.ignored_column_names:
            names = format_examples(file.ignored_column_names, 12, format_value)
            logger.warning("%s: ignored the columns in which most values are not numbers: %s.", file.name, names)
    return scorer.with_item_columns(ExternalColumns(files, scorer, lower_is_better, allows_gaps))


def list_score_tables(scores: Any) -> list[TableInput]:
    """Return `scores`, which is one table or several, as a list of tables."""
    if isinstance(scores, str | Mapping) or not isinstance(scores, Iterable) or hasattr(scores, "shape"):
        return [] if scores is None else [scores]
    entries = list(scores)
    return [entries] if entries and all(isinstance(entry, Mapping) for entry in entries) else entries


def find_external_columns(scorer: Scorer) -> ExternalColumns | None:
    return next((columns for columns in scorer.item_columns if isinstance(columns, ExternalColumns)), None)


def _assign_keys(files: Sequence[ScoreFile], scorer: Scorer) -> dict[str, str]:
    """Return the score key of each title in `files`."""
    keys = {column.title: _derive_key(column.title) for file in files for column in file.columns}
    used_keys, own_keys = {*RESERVED_KEYS, "count", *(spec.key for spec in scorer.columns)}, set(keys.values())
    for title, key in keys.items():
        if not key:
            raise InputError(f"`scores=`: a score's name must have a letter or a digit, got {format_value(title)}.")
        base_key = _DERIVED_SUFFIX.sub("", key)
        if {key, base_key} & used_keys or (base_key != key and base_key in own_keys):
            keys[title] = _CLASH_PREFIX + key
        if keys[title] != key and {keys[title], f"{keys[title]}_count"} & (used_keys | own_keys):
            raise InputError(
                f"`scores=`: the keys {key} and {keys[title]} are both in use. Rename {format_value(title)}."
            )
    if renamed_keys := list(dict.fromkeys(key for key in keys.values() if key not in own_keys)):
        logger.warning(
            "`scores=` has names that other columns use, so its keys are %s.", format_examples(renamed_keys, 12)
        )
    return keys


def _derive_key(title: str) -> str:
    return re.sub(r"\W+", "_", title.lower()).strip("_")


def _index_aliases(runs: Sequence[RunStatistics]) -> dict[str, list[str]]:
    """Return the names of the runs that each alias matches: as it is spelt, or else in another case, or an anchor."""
    exact, folded = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for run in runs:
        aliases = list_run_names(run)
        for index, names in ((exact, aliases), (folded, set(map(str.casefold, aliases)))):
            for name in names:
                index[name].append(run.verdict.run_id)
    return {name.casefold(): [name] for name in _ANCHOR_NAMES} | folded | exact


def _format_item(item_key: ItemKey) -> str:
    return "/".join(map(format_value, filter(None, item_key)))
