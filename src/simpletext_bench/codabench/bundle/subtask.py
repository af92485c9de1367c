"""Subtasks: a task with the organiser's settings, data and metrics, loaded exactly as its bundle contains them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import chain
from pathlib import Path

from simpletext_bench.baselines.runner import compute_floor
from simpletext_bench.codabench.config import Phase, SubtaskSettings
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.field_values import find_field
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE, is_collection_directory, open_collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.metrics.base import AnyMetric, ScoreSpec
from simpletext_bench.metrics.neural.config import BUNDLE_INFERENCE, SERVER_PRECISION
from simpletext_bench.scoring.floor import Floor
from simpletext_bench.scoring.metric_names import resolve_metric_names
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import Scores
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.metric_selection import expand_default_metrics, get_metric, select_metrics

logger = logging.getLogger(__name__)


class ModelMetricPolicy(Enum):
    """Which of a task's default metrics that need a model a bundle includes. Explicitly named metrics always are."""

    NONE = auto()
    IF_INSTALLED = auto()
    ALL = auto()


@dataclass(frozen=True)
class Subtask:
    """The settings and the loaded data of one leaderboard."""

    settings: SubtaskSettings
    splits: dict[str, Collection]
    public_splits: list[str]  # the splits that the starting kit contains with their references
    _scorers: dict[str, Scorer] = field(default_factory=dict, init=False)  # cached by split, as are the floors
    _floors: dict[str, Floor] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def task(self) -> AnyTask:
        return self.settings.task

    @property
    def phases(self) -> Sequence[Phase]:
        return self.settings.phases

    @property
    def primary(self) -> str:
        """The key of the score that ranks the runs."""
        return self.splits[self.phases[0].split].setup.primary or self.get_scorer(self.phases[0]).primary.key

    @property
    def metrics(self) -> list[AnyMetric]:
        """The metric instances of all phases."""
        return [metric for phase in self.phases for metric in self.get_scorer(phase).metrics]

    @property
    def score_specs(self) -> list[ScoreSpec]:
        """The scores that any phase's split supports, in the order of the split that supports the most.

        A split without references is assumed to support all scores.
        """
        specs_by_phase = sorted((self.get_scorer(phase).columns for phase in self.phases), key=len, reverse=True)
        return list(dict.fromkeys(chain.from_iterable(specs_by_phase)))

    @property
    def added_score_keys(self) -> list[str]:
        """The keys of the scores that are on the leaderboard only because the `columns` setting lists them."""
        configured_keys = self.settings.columns or ()
        keys = [spec.key for spec in self.score_specs if spec.key in configured_keys and not spec.on_leaderboard]
        return list(dict.fromkeys(keys))

    def get_collection(self, phase: Phase) -> Collection:
        """Return the split of `phase`, with its references and the phase's coverage thresholds."""
        collection = self.splits[phase.split]
        return collection.with_config(min_coverage=phase.min_coverage, min_scored_coverage=phase.min_scored_coverage)

    def get_scorer(self, phase: Phase) -> Scorer:
        if phase.split not in self._scorers:
            self._scorers[phase.split] = Scorer(self.splits[phase.split].with_config(inference=BUNDLE_INFERENCE))
        return self._scorers[phase.split]

    def get_floor(self, phase: Phase) -> Floor:
        if phase.split not in self._floors:
            train = self.splits[self.public_splits[0]] if self.public_splits else None  # never a secret split
            self._floors[phase.split] = compute_floor(self.get_scorer(phase), train)
        return self._floors[phase.split]

    def get_trivial_scores(self, phase: Phase) -> Mapping[str, Scores]:
        """Return the scores in `phase` by the name of each trivial baseline."""
        return self.get_floor(phase).trivial_scores


def load_subtask(settings: SubtaskSettings, data_directory: Path) -> Subtask:
    """Load the subtask's splits from the data root `data_directory`. Pass the result to `resolve_metrics` to score."""
    directory = data_directory / settings.data
    public_splits = [split for split in settings.training_splits if (directory / split).exists()]
    public_splits += [phase.split for phase in settings.phases if phase.references is ReferenceVisibility.PUBLIC]
    for phase in settings.phases:
        if not (directory / phase.split).is_dir():
            raise InputError(
                f"{directory / phase.split}: no such directory, but phase {format_value(phase.name)} needs a "
                "collection there. Create it with `simpletext import`, or change the phase's `split` in "
                "competition.yaml."
            )
    split_names = dict.fromkeys([*public_splits, *(phase.split for phase in settings.phases)])
    splits = {name: _open_split(directory / name, settings) for name in split_names}
    return Subtask(settings, splits, list(dict.fromkeys(public_splits)))


def resolve_metrics(subtask: Subtask, model_policy: ModelMetricPolicy) -> tuple[Subtask, list[str]]:
    """Return `subtask` with its scoring settings stored in every split, and notices about excluded metrics.

    The starting kit and the server read these settings from the splits, so they give the same scores. Where the
    subtask sets none, those of the first phase's collection apply.
    """
    settings, task = subtask.settings, subtask.task
    first_split = subtask.splits[subtask.phases[0].split]
    stored_config = first_split.setup
    primary = settings.primary or stored_config.primary
    options = {**stored_config.metric_options, **settings.options}
    try:
        grouped_split = first_split.with_config(group_by=settings.group_by or stored_config.group_by)
        requested_names = resolve_metric_names(grouped_split, settings.metrics or stored_config.metrics)
        names, model_notices = _select_metric_names(task, requested_names, primary, model_policy)
        _check_metric_options(settings, expand_default_metrics(task, requested_names))
        selections, installation_notices = select_metrics(task, names, options, None)
    except InputError as error:
        raise InputError(*(f"{subtask.name}: {reason}" for reason in error.reasons)) from None
    config_changes = {
        "metrics": tuple(selection.metric.name for selection in selections),
        "metric_options": options,
        "primary": primary,
        "tokenize": settings.tokenize or stored_config.tokenize,
        "lowercase": stored_config.lowercase if settings.lowercase is None else settings.lowercase,
        "subtask": None if subtask.name == task.name else subtask.name,
    }
    splits = {
        name: collection.with_config(**config_changes, group_by=_select_group_field(collection, subtask))
        for name, collection in subtask.splits.items()
    }
    notices = [f"{subtask.name}: {notice}" for notice in model_notices + installation_notices]
    return replace(subtask, splits=splits), notices


def find_split_directory(
    settings: SubtaskSettings, data_directory: Path, phase_name: str | None = None
) -> tuple[Path, list[str]]:
    """Return the directory of a collection, and notices.

    That is `data_directory` if it is a collection, and otherwise the split of `phase_name` or of the last phase.
    """
    if (data_directory / COLLECTION_CONFIG_FILE).exists():
        return data_directory, []
    phases_by_name = {phase.name.casefold(): phase for phase in settings.phases}
    phase = phases_by_name.get((phase_name or "").strip().casefold(), settings.phases[-1])
    directory = data_directory / settings.data / phase.split
    return directory, [f"Using {directory}, the data of phase {phase.name}. `data=` selects another collection."]


def load_subtask_collection(
    settings: SubtaskSettings, directory: Path, with_references: bool
) -> tuple[Collection, list[str]]:
    """Return the collection in `directory` as the subtask's bundle would contain it, and notices.

    It has the subtask's level, metrics and primary score, and the coverage thresholds of the phase that uses it.
    """
    if directory.name in ("", ".."):
        directory = directory.resolve()
    first_phase = settings.phases[0]
    matching_phases = [phase for phase in settings.phases if phase.split == directory.name]
    if matching_phases:
        phase = matching_phases[0]
    else:
        phase = replace(first_phase, split=directory.name, min_coverage=0, min_scored_coverage=0)
    phases = [phase]
    if matching_phases and with_references and is_collection_directory(directory.parent / first_phase.split):
        phases.insert(0, first_phase)  # its collection supplies the metrics if the settings name none
    # Load the phases as sealed, because only those may have a split without references.
    sealed_phases = [replace(original, references=ReferenceVisibility.SEALED) for original in phases]
    subtask = load_subtask(replace(settings, data=".", phases=sealed_phases, training_splits=()), directory.parent)
    if not with_references:  # validation must work without the metrics' libraries
        return subtask.get_collection(phase).without_references().with_config(subtask=settings.name), []
    subtask, notices = resolve_metrics(subtask, ModelMetricPolicy.NONE)
    return subtask.get_collection(phase).with_config(inference=SERVER_PRECISION), notices


def _open_split(directory: Path, settings: SubtaskSettings) -> Collection:
    collection = open_collection(directory).without_unused_references().with_competition_rules()
    if collection.task is not settings.task:
        raise InputError(
            f"{directory}: the collection's task must be {settings.task.name}, got {collection.task.name}. "
            "Change the subtask's `task` or `data` in competition.yaml."
        )
    if "corpus" in collection.records and not settings.corpus:
        collection = collection.without_corpus()
    phases = [phase for phase in settings.phases if phase.split == directory.name]
    for phase in phases:
        if phase.references is not ReferenceVisibility.SEALED and not collection.has_references:
            raise InputError(
                f"{directory}: the collection has no references, but phase {format_value(phase.name)} needs them. "
                "Add them with `simpletext import`, or set the phase to `references: sealed`."
            )
    if settings.level is None or not phases:  # training data keeps its original level, and so its alignments
        return collection
    try:
        return collection.with_level(settings.level)
    except InputError as error:
        raise InputError(f"{directory}: subtask {settings.name} has level {settings.level}. {error}") from None


def _select_group_field(collection: Collection, subtask: Subtask) -> str | None:
    """Return the `group_by` of one of the subtask's splits: the subtask's, else its own, else the first phase's.

    The result is None for a split that has references but lacks the field, as training data may.
    """
    first_config = subtask.splits[subtask.phases[0].split].setup
    name = subtask.settings.group_by or collection.setup.group_by or first_config.group_by
    if name and collection.has_references and not find_field(collection.records, name):
        if any(subtask.splits[phase.split] is collection for phase in subtask.phases):
            logger.warning(f"{collection.setup.directory} has no field {format_value(name)}, so it has no groups.")
        return None
    return name


def _select_metric_names(
    task: AnyTask, requested_names: Sequence[str], primary: str | None, model_policy: ModelMetricPolicy
) -> tuple[list[str], list[str]]:
    """Expand the defaults in `requested_names` under `model_policy`. Also return a notice for each excluded metric."""
    names, notices = [], []
    for name in expand_default_metrics(task, requested_names):
        metric = get_metric(task, name)
        is_required = name in requested_names or any(spec.key == primary for spec in metric.score_specs)
        if (
            is_required
            or not metric.needs_model
            or model_policy is ModelMetricPolicy.ALL
            or (model_policy is ModelMetricPolicy.IF_INSTALLED and not metric.find_missing_module(None))
        ):
            names.append(name)
        else:
            notices.append(
                f"Excluded the metric {name}, which needs a model. "
                f"`simpletext bundle --all` adds it, with the extra `{metric.extra}` installed."
            )
    return names, notices


def _check_metric_options(settings: SubtaskSettings, metric_names: Sequence[str]) -> None:
    for option in settings.options:
        metric_name, separator, _ = option.partition(".")
        if separator and metric_name not in metric_names:
            raise InputError(
                f"`options` has {option}, but {metric_name} is not among the metrics: {', '.join(metric_names)}. "
                "Add it to `metrics`, or remove the option."
            )
