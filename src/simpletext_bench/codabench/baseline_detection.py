"""Identifies the uploads that `submit --baselines` made. A file name never suffices, because any team can choose it."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from simpletext_bench.codabench.upload_records import UploadRecord
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InvalidRunError
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.scoring.validation import validate_run
from simpletext_bench.tasks.report_spec import ItemText

BASELINE_PREFIX = "baseline_"


def find_baseline_uploads(paths: Sequence[Path], uploads: Sequence[UploadRecord], collection: Collection) -> set[int]:
    """Return the indices of the `uploads` that have a baseline's name and come from the organiser's account.

    If no submission log records that account, the run at the same index of `paths` must also equal a trivial
    baseline's run. If the uploads of several accounts do, the account with the most counts as the organiser's.
    """
    candidates = [index for index, upload in enumerate(uploads) if _has_baseline_prefix(upload)]
    if not candidates:
        return set()
    from simpletext_bench.baselines.registry import list_trivial_baselines

    names = "|".join(re.escape(baseline.name) for baseline in list_trivial_baselines(collection.task))
    pattern = re.compile(rf"{BASELINE_PREFIX}({names}|\d+)\.zip")  # A combined competition's baselines are numbered.
    candidates = [index for index in candidates if pattern.fullmatch(uploads[index].file_name or "")]
    baseline_indices = {index for index in candidates if uploads[index].is_from_organizer}
    if unverified := [index for index in candidates if may_be_baseline(uploads[index]) and paths[index].exists()]:
        trivial_predictions = _list_trivial_predictions(collection)
        matches = [index for index in unverified if _read_predictions(paths[index], collection) in trivial_predictions]
        for organizer, _ in Counter(uploads[index].owner for index in matches).most_common(1):
            baseline_indices.update(index for index in matches if uploads[index].owner == organizer)
    return baseline_indices


def may_be_baseline(upload: UploadRecord) -> bool:
    """Return whether `upload` is named like a baseline while the organiser's account is unknown."""
    return _has_baseline_prefix(upload) and upload.is_from_organizer is None


def _has_baseline_prefix(upload: UploadRecord) -> bool:
    return (upload.file_name or "").startswith(BASELINE_PREFIX)


def _list_trivial_predictions(collection: Collection) -> list[list[ItemText]]:
    """Return the predictions of each trivial baseline on `collection`, both with and without training data."""
    from simpletext_bench.baselines.runner import generate_trivial_runs

    runs = [*generate_trivial_runs(collection).values(), *generate_trivial_runs(collection, None).values()]
    return [predictions for run in runs if (predictions := _read_predictions(run, collection))]


def _read_predictions(run: TableInput, collection: Collection) -> list[ItemText]:
    """Return the prediction texts of `run`, or [] if it is invalid on `collection`."""
    try:
        verdict = validate_run(run, collection)
    except InvalidRunError:
        return []
    sources = collection.indexed_sources
    return collection.task.report_spec.get_prediction_texts(verdict.run, sources, sources.texts)
