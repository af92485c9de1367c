"""Runs a baseline by name, and generates the trivial runs that reports and bundles use."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from simpletext_bench.baselines.base import PLACEHOLDER_BASELINE_NAME, Baseline, BaselineJob
from simpletext_bench.baselines.registry import list_trivial_baselines, load_baseline
from simpletext_bench.baselines.training_data import (
    check_training_collection,
    find_sibling_training_collection,
    is_valid_training_collection,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.writers import serialize_json_rows, serialize_zip
from simpletext_bench.options import parse_options
from simpletext_bench.scoring.floor import Floor
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import Scores
from simpletext_bench.tasks.base import AnyTask

# "sibling" selects the training collection that is stored in the same parent directory as the target.
type TrainingData = Collection | Literal["sibling"] | None


class SampleSystem(NamedTuple):
    """The trivial baseline that a starting kit presents."""

    baseline: Baseline
    run: list[Row]
    source_code: str  # of a function `predict` that returns `run`, given the source rows


def run_baseline(
    name: str | Baseline,
    collection: Collection,
    train: Collection | None = None,
    run_id: str | None = None,
    **options: Any,
) -> list[Row]:
    """Run the baseline `name` on the sources of `collection`.

    Args:
        name: The name of a baseline of the collection's task, or a `Baseline`.
        collection: The target collection. The baseline does not receive its references.
        train: The training collection. A trivial baseline defaults to the sibling of `collection`.
        run_id: The `run_id` of every row. The default is "baseline_TASK_NAME".
        **options: Values for the options that the baseline declares.

    Returns:
        The rows of the run.

    Raises:
        InputError: `name`, `train` or an option is invalid, or an optional dependency is missing.
    """
    # Imported here because reports use this module too, and never load a model.
    from simpletext_bench.baselines.checkpoint import retain_checkpoints
    from simpletext_bench.baselines.models import use_device

    baseline = _resolve_baseline(name, collection)
    options = parse_options(baseline.name, baseline.options, options)
    if baseline.extra:
        baseline.extra.check_installed(baseline.name, options)
    _check_training_argument(baseline, collection, train)
    if train is None and baseline.is_trivial and baseline.training != "none":
        train = find_sibling_training_collection(collection)  # Reproduce the run behind the floor in reports.
    with retain_checkpoints(), use_device(options.get("device")):
        return generate_run(baseline, BaselineJob(collection.without_references(), train, options), run_id)


def generate_run(baseline: Baseline, job: BaselineJob, run_id: str | None = None) -> list[Row]:
    """Return the predictions of `baseline` for `job`, with `run_id` added and undeclared fields removed."""
    task = job.target.task
    declared_fields = {*task.get_row_schema("run").fields, *task.get_row_schema("source").fields}
    run_id_field = {"run_id": run_id or f"baseline_{task.name}_{baseline.name}"}
    return [
        {field: value for field, value in row.items() if field in declared_fields} | run_id_field
        for row in baseline.predict(job)
    ]


def generate_trivial_runs(collection: Collection, train: TrainingData = "sibling") -> dict[str, list[Row]]:
    """Return the run of each trivial baseline on `collection`, by name.

    The baselines that use training data fall back to a default prediction if `train` is None, overlaps `collection`
    or has no language in common with it.
    """
    if isinstance(train, str):
        train = find_sibling_training_collection(collection)
    if train and not is_valid_training_collection(collection, train):
        train = None
    job = BaselineJob(collection.without_references(), train, {})
    return {baseline.name: generate_run(baseline, job) for baseline in list_trivial_baselines(collection.task)}


def create_floor_runs(collection: Collection, train: TrainingData = "sibling") -> dict[str, list[Row]]:
    """Return the deterministic trivial runs, by name, and the random ones only where no guesser replaces them.

    The floor must not depend on one random sample, unless that is so large that its score hardly varies.
    """
    task = collection.task
    random_names = {baseline.name for baseline in list_trivial_baselines(task) if baseline.is_random}
    if random_names and collection.indexed_sources.labels and collection.has_references:
        has_guesser = task.create_guesser(collection.references.item_sets[0], task.primary_key) is not None
        random_names = random_names if has_guesser else set()
    return {name: run for name, run in generate_trivial_runs(collection, train).items() if name not in random_names}


def compute_floor(scorer: Scorer, train: TrainingData = "sibling") -> Floor:
    """Run and score the trivial baselines on the collection of `scorer`."""
    from simpletext_bench.baselines.anchors import build_floor

    return build_floor(scorer, create_floor_runs(scorer.collection, train))


def score_trivial_baselines(scorer: Scorer, train: TrainingData = "sibling") -> dict[str, Scores]:
    """Return the scores of the trivial baselines, by name. One without a valid run on the data is omitted."""
    return dict(compute_floor(scorer, train).trivial_scores)


def generate_anchor_runs(collection: Collection) -> dict[str, list[Row]]:
    """Return the "Source" run of a comparison, if the unchanged sources are a valid prediction for the task."""
    if collection.task.prediction_target:
        return {}
    sample = create_sample_system(collection)
    return {} if sample.baseline.name == PLACEHOLDER_BASELINE_NAME else {"Source": sample.run}


def generate_sample_run(collection: Collection) -> list[Row]:
    """Return the starting kit's sample submission."""
    return create_sample_system(collection).run


def create_sample_system(collection: Collection) -> SampleSystem:
    """Return the first trivial baseline that can be written as a script, with its run. It never sees references."""
    from simpletext_bench.baselines.scripts import infer_predict_source, read_predict_source

    job = BaselineJob(collection.without_references(), None, {})
    for baseline in _iter_sample_candidates(collection.task):
        run = generate_run(baseline, job)
        if source := read_predict_source(baseline.predict_from_sources) or infer_predict_source(run, job.target):
            return SampleSystem(baseline, run, source)
    raise InputError(
        f"No sample run can be derived for the task {collection.task.name}. Declare a trivial baseline whose "
        "`predict_from_sources` uses no global name other than `re` and `Row`."
    )


def _iter_sample_candidates(task: AnyTask) -> Iterator[Baseline]:
    yield from (baseline for baseline in list_trivial_baselines(task) if not baseline.is_random)
    from simpletext_bench.baselines.trivial.derived import derive_trivial_baselines

    yield from derive_trivial_baselines(task)


def serialize_run(subtask: str, rows: list[Row], name: str) -> bytes:
    """Serialise `rows` as JSON, or as a zip that contains SUBTASK.json, depending on the extension of `name`."""
    match Path(name).suffix.lower():
        case ".zip":
            return serialize_zip({f"{subtask}.json": serialize_json_rows(rows)})
        case ".json":
            return serialize_json_rows(rows)
    raise InputError(f"{name}: the file name must end in .json, or in .zip for a submission.")


def _resolve_baseline(choice: object, collection: Collection) -> Baseline:
    """Return the baseline that `choice` names or is. Raise InputError unless it supports the task of `collection`."""
    if isinstance(choice, str):
        return load_baseline(collection.task, choice)
    if not isinstance(choice, Baseline):
        raise InputError(f"The baseline must be a name or a Baseline, got {format_value(choice)}.")
    from simpletext_bench.baselines.plugins import guard_baseline

    baseline = guard_baseline(choice)
    if set(collection.task.lineage).isdisjoint(baseline.tasks):
        raise InputError(
            f"The baseline {baseline.name} is for {', '.join(baseline.tasks)}, but the task is {collection.task.name}."
        )
    return baseline


def _check_training_argument(baseline: Baseline, target: Collection, train: Collection | None) -> None:
    """Raise InputError if `train` contradicts `baseline.training` or is unsuitable for `target`."""
    if train is None:
        if baseline.training == "required":
            raise InputError(f"The baseline {baseline.name} requires a training collection. Pass one with `train=`.")
        return
    if baseline.training == "none":
        raise InputError(f"The baseline {baseline.name} does not use training data. Omit `train=`.")
    check_training_collection(target, train)
