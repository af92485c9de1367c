"""Pooling: selecting the runs' predictions to judge, and assigning them to judges."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from simpletext_bench.annotation.store import JudgedReferences, JudgementStore
from simpletext_bench.formats.records import Row
from simpletext_bench.tasks.annotation_spec import AnnotationKey
from simpletext_bench.tasks.data import compute_fingerprint

_MIN_ITEMS_PER_JUDGE = 3  # with fewer, whole items cannot be assigned evenly


class Pool:
    """The distinct predictions of several runs. No row identifies the run that it came from.

    `sample_size` limits the number of items per run, and defaults to the task's. `seed` fixes the sample, its order and
    the assignment to judges. `judged_only` excludes the items without references.
    """

    def __init__(self, store: JudgementStore, sample_size: int | None, seed: int, judged_only: bool) -> None:
        self._store, self._spec, self._collection = store, store.spec, store.collection
        self._sample_size, self._seed = sample_size or self._spec.default_sample_size, seed
        self._ids_with_references = set(self._collection.judged_ids if self._collection.has_references else [])
        self._item_ids = self._collection.judged_ids if judged_only else list(self._collection.source_texts)
        if self._sample_size:
            # All runs share one order, so that they are judged on the same items. Those with references come first,
            # because metrics can score them.
            self._item_ids = sorted(
                self._item_ids,
                key=lambda item_id: (item_id not in self._ids_with_references, self._get_shuffle_key("item", item_id)),
            )
        self.rows: dict[AnnotationKey, Row] = {}

    def add_run(self, run: Any) -> None:
        """Add the predictions of `run`, an aligned run of the collection's task."""
        if not self._sample_size:
            self._add_rows(self._spec.build_run_rows(run, self._collection, self._item_ids))
            return
        rows_by_item = (self._spec.build_run_rows(run, self._collection, [item_id]) for item_id in self._item_ids)
        for rows in islice(filter(None, rows_by_item), self._sample_size):
            self._add_rows(rows)

    def select_rows(self, include_judged: bool) -> dict[AnnotationKey, Row]:
        """Return the rows to judge, in sheet order. Completely judged ones are included only if `include_judged`."""
        pooled_ids = {key[0] for key in self.rows}
        reference_rows = self._spec.build_reference_rows(self._collection)
        self._add_rows(
            row for row in reference_rows if not self._sample_size or self._spec.get_key(row)[0] in pooled_ids
        )
        keys = self.rows.keys() - (set() if include_judged else self._list_completed_keys())
        if self._sample_size:
            ordered_keys = sorted(keys, key=lambda key: self._get_shuffle_key("order", key))
        else:
            ordered_keys = sorted(keys, key=lambda key: (key[0] not in self._ids_with_references, key))
        return {key: self.rows[key] for key in ordered_keys}

    def assign_rows(
        self, rows: dict[AnnotationKey, Row], judges: Sequence[str], overlap: float
    ) -> dict[str, list[Row]]:
        """Return each judge's rows. The proportion `overlap` of `rows` goes to all judges, each other row to one."""
        if len(judges) == 1:
            return {judges[0]: list(rows.values())}
        shuffled_keys = sorted(rows, key=lambda key: self._get_shuffle_key("overlap", key))
        shared_count = max(1, round(overlap * len(rows))) if overlap else 0
        keys_by_judge = {judge: set(shuffled_keys[:shared_count]) for judge in judges}
        for group in _group_keys(shuffled_keys[shared_count:], len(judges)):
            min(keys_by_judge.values(), key=len).update(group)
        assignments = {}
        for judge, assigned_keys in keys_by_judge.items():
            ordered_keys = [key for key in rows if key in assigned_keys]
            if self._sample_size:  # each judge gets a different order
                ordered_keys.sort(key=lambda key: self._get_shuffle_key(judge, key))
            assignments[judge] = [rows[key] for key in ordered_keys]
        return assignments

    def _add_rows(self, rows: Iterable[Row]) -> None:
        for row in rows:
            key = self._spec.get_key(row)
            if (existing_row := self.rows.setdefault(key, row)) != row:
                # Choose among rows with the same key by their values, so that the order of the runs has no effect.
                self.rows[key] = min(existing_row, row, key=lambda candidate: list(map(str, candidate.values())))

    def _list_completed_keys(self) -> set[AnnotationKey]:
        store = self._store
        keys = {key for key in store.subjects if self._spec.is_complete(store.get_aggregated_judgement(key))}
        return keys | JudgedReferences(store).list_judged_keys() if self._spec.creates_references else keys

    def _get_shuffle_key(self, salt: str, value: object) -> str:
        """Return a pseudo-random sort key for `value`, which does not change when runs or items are added."""
        return compute_fingerprint([self._seed, salt, value])


def _group_keys(keys: Sequence[AnnotationKey], judge_count: int) -> list[list[AnnotationKey]]:
    """Group `keys` by item, largest first, so that a strict judge affects all runs equally.

    If there are too few items to balance the judges' workloads, each key is a group.
    """
    keys_by_item: defaultdict[str, list[AnnotationKey]] = defaultdict(list)
    for key in keys:
        keys_by_item[key[0]].append(key)
    if len(keys_by_item) < _MIN_ITEMS_PER_JUDGE * judge_count:
        return [[key] for group in keys_by_item.values() for key in group]
    return sorted(keys_by_item.values(), key=len, reverse=True)
