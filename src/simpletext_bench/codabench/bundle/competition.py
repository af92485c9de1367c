"""Competitions: which subtasks go into each bundle, and the columns of its leaderboard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from simpletext_bench.codabench.bundle.held_source_checks import HeldTexts, check_held_sources
from simpletext_bench.codabench.bundle.leak_checks import check_reference_leaks
from simpletext_bench.codabench.bundle.page_selection import BundlePage, select_pages
from simpletext_bench.codabench.bundle.plugin_leak_checks import check_plugin_leaks
from simpletext_bench.codabench.bundle.plugins import BundlePlugins, list_unused_plugin_notices, select_bundle_plugins
from simpletext_bench.codabench.bundle.shared_settings import merge_subtask_settings
from simpletext_bench.codabench.bundle.subtask import ModelMetricPolicy, Subtask, load_subtask, resolve_metrics
from simpletext_bench.codabench.bundle.subtask_checks import check_subtask
from simpletext_bench.codabench.config import COMBINED_BUNDLE_NAME, CompetitionSettings, Phase, SubtaskSettings
from simpletext_bench.codabench.docker_images import find_image_error
from simpletext_bench.codabench.held_phases import get_held_splits
from simpletext_bench.codabench.programs.phase_config import (
    DEMO_TITLE_SUFFIX,
    OVERALL_SCORE,
    PhaseConfig,
    ReferenceVisibility,
)
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.scorer import COVERAGE_SPEC
from simpletext_bench.tasks.registry import TASKS


@dataclass(frozen=True)
class Competition:
    """The content of one bundle: one subtask, or several on one leaderboard. Templates see it as `competition`."""

    settings: CompetitionSettings  # its `phases`, `fact_sheet` and `passed_on` are those of `subtasks`
    subtasks: list[Subtask]
    combined: bool
    pages: list[BundlePage]
    held_splits: dict[str, Phase]  # the splits whose sources are held, each with the phase that releases them
    held_texts: HeldTexts  # of all subtasks of the lab
    lab_subtasks: list[Subtask]  # including those of other competitions

    @property
    def name(self) -> str:
        return COMBINED_BUNDLE_NAME if self.combined else self.subtasks[0].name

    @property
    def file_name(self) -> str:
        return f"{self.name}.zip"

    @property
    def subject(self) -> str:
        """The text that replaces `{task}` in the title."""
        return "Combined tasks" if self.combined else self.subtasks[0].settings.title

    @property
    def title(self) -> str:
        is_demo = any(collection.about.demo for subtask in self.subtasks for collection in subtask.splits.values())
        return self.settings.title.replace("{task}", self.subject) + (DEMO_TITLE_SUFFIX if is_demo else "")

    @property
    def summary(self) -> str:
        return " ".join(dict.fromkeys(subtask.settings.summary for subtask in self.subtasks))

    @cached_property
    def plugins(self) -> BundlePlugins:
        return select_bundle_plugins(self.settings, self.subtasks)

    @cached_property
    def score_specs(self) -> list[ScoreSpec]:
        """All columns of the leaderboard, with the primary one first."""
        overall_specs = [OVERALL_SCORE] if self.combined else []
        return overall_specs + [spec for subtask in self.subtasks for spec in self.list_subtask_scores(subtask)]

    def get_sample_split(self, subtask: Subtask) -> str:
        """Return the split that the kit's and the pages' examples use: the first phase's, unless it is held."""
        for split in [self.settings.phases[0].split, *subtask.public_splits]:
            if split not in self.held_splits:
                return split
        raise InputError(
            f"{subtask.name}: the first phase has `hold_sources`, so the starting kit needs another split for its "
            "examples. Add one to `training_splits`."
        )

    def build_phase_config(self, phase: Phase) -> PhaseConfig:
        return PhaseConfig(
            phase.references,
            primary={subtask.name: subtask.primary for subtask in self.subtasks},
            combined=self.combined,
            added_columns={subtask.name: keys for subtask in self.subtasks if (keys := subtask.added_score_keys)},
        )

    def list_subtask_scores(self, subtask: Subtask) -> list[ScoreSpec]:
        """Return the leaderboard columns that any phase writes for `subtask`, or will write once it is unsealed.

        Visible columns come first. Hidden ones have `on_leaderboard` set to False. The groups of a sealed phase's
        references are secret, so they get a column only if the settings name it.
        """
        phases, configured_keys = self.settings.phases, {subtask.primary, *(subtask.settings.columns or ())}
        written_specs: set[ScoreSpec] = set()
        for phase in phases:
            phase_config = self.build_phase_config(phase)
            sealed_keys: set[str] = set()
            if phase.references is ReferenceVisibility.SEALED:
                phase_config = replace(phase_config, references=ReferenceVisibility.UPLOADED)
                if not (groups := subtask.get_scorer(phase).groups).grouping.is_public:
                    sealed_keys = {spec.key for spec in groups.score_specs} - configured_keys
            phase_specs = phase_config.list_leaderboard_scores(subtask.splits[phase.split])
            written_specs.update(spec for spec in phase_specs if spec.key not in sealed_keys)
        specs_by_key = {spec.key: spec for spec in subtask.score_specs if spec in written_specs}
        selected_keys = specs_by_key if subtask.settings.columns is None else subtask.settings.columns
        visible_keys = [subtask.primary, *selected_keys]  # Codabench shows the first column beside each submission
        if any(phase.references is ReferenceVisibility.SEALED for phase in phases):
            visible_keys.append(COVERAGE_SPEC.key)  # the only score that a sealed phase writes
        phase_config, collection = self.build_phase_config(phases[0]), subtask.splits[phases[0].split]
        return [
            phase_config.build_leaderboard_spec(
                collection, replace(specs_by_key[key], on_leaderboard=key in visible_keys)
            )
            for key in dict.fromkeys([*visible_keys, *specs_by_key])
            if key in specs_by_key
        ]


def plan_competitions(
    settings: CompetitionSettings,
    data_directory: Path,
    tasks: Sequence[str] = (),
    subtasks: Sequence[str] = (),
    with_models: bool = False,
    combined: bool = False,
    now: datetime | None = None,
) -> tuple[list[Competition], list[str]]:
    """Load and check the selected subtasks, and group them into competitions.

    Args:
        settings: The organiser's settings.
        data_directory: The data root, which has a directory for each task or subtask.
        tasks: Select every subtask of these tasks.
        subtasks: Select these subtasks. If `tasks` and `subtasks` are both empty, all are selected.
        with_models: Whether to include every default metric that needs a model.
        combined: Whether to return one competition for all selected subtasks, instead of one for each.
        now: The time that decides which sources are held. The default is the current time.

    Returns:
        The competitions, and notices for the organiser.

    Raises:
        InputError: If a bundle would fail on Codabench, or would leak secret references.
    """
    now = now or datetime.now(UTC)
    for task_name in tasks:
        TASKS.load(task_name)  # rejects unknown names, now that the settings' plugins are loaded
    all_subtasks = settings.subtasks or _list_default_subtasks(settings, data_directory, [*tasks, *subtasks])
    selected_names = _select_subtask_names(settings, all_subtasks, tasks, subtasks)
    if with_models:
        model_policy = ModelMetricPolicy.ALL
    else:
        model_policy = ModelMetricPolicy.IF_INSTALLED if tasks else ModelMetricPolicy.NONE
    selected_subtasks, notices = [], []
    for name in selected_names:
        if image_error := find_image_error(all_subtasks[name].docker_image):
            raise InputError(f"{name}, docker_image: {image_error}")
        subtask, metric_notices = resolve_metrics(load_subtask(all_subtasks[name], data_directory), model_policy)
        selected_subtasks.append(subtask)
        notices += metric_notices + check_subtask(subtask)
    # An unselected subtask may publish references that a selected one keeps secret, and vice versa.
    other_subtasks = [
        load_subtask(_drop_phases_without_data(subtask_settings, data_directory), data_directory)
        for name, subtask_settings in all_subtasks.items()
        if name not in selected_names
    ]
    groups = [selected_subtasks] if combined else [[subtask] for subtask in selected_subtasks]
    lab_subtasks, competitions = [*selected_subtasks, *other_subtasks], []
    held_texts, hold_notices = check_held_sources(selected_subtasks, other_subtasks, now)
    notices += hold_notices
    for group in groups:
        group_settings = [subtask.settings for subtask in group]
        merged_settings = merge_subtask_settings(settings, group_settings)
        pages, page_notices = select_pages(settings.directory, group_settings)
        notices += page_notices
        held_splits = get_held_splits(merged_settings.phases, now)
        competitions.append(Competition(merged_settings, group, combined, pages, held_splits, held_texts, lab_subtasks))
    notices += check_reference_leaks(selected_subtasks, other_subtasks)
    bundle_plugins = [competition.plugins for competition in competitions]
    for plugin in dict.fromkeys(plugin for entry in bundle_plugins for plugin in entry.plugins):
        notices += check_plugin_leaks(dict(plugin.files), lab_subtasks)
        for file_name, content in plugin.files.items():
            held_texts.check_file(file_name, content)
    notices += list_unused_plugin_notices(settings, bundle_plugins)
    return competitions, notices + _list_unused_permission_notices(settings, competitions)


def _list_default_subtasks(
    settings: CompetitionSettings, data_directory: Path, requested_names: Sequence[str]
) -> dict[str, SubtaskSettings]:
    """Return one subtask for each task that is in `requested_names` or has a directory in `data_directory`."""
    names = [name for name in requested_names if name in TASKS]
    names += [name for name in TASKS if (data_directory / name).is_dir()]
    if not names:
        raise InputError(
            f"{data_directory}: no subdirectory is named after a task. Collections must be in <task>/<split>/."
        )
    return {name: settings.get_subtask(name) for name in names}


def _select_subtask_names(
    settings: CompetitionSettings,
    all_subtasks: dict[str, SubtaskSettings],
    task_names: Sequence[str],
    subtask_names: Sequence[str],
) -> list[str]:
    requested_names = [settings.get_subtask(name).name for name in subtask_names]  # rejects unknown names
    for task_name in task_names:
        if not any(subtask.task.name == task_name for subtask in all_subtasks.values()):
            raise InputError(f"The settings have no subtask of the task {task_name}, only {', '.join(all_subtasks)}.")
    selected_names = [
        name for name, subtask in all_subtasks.items() if name in requested_names or subtask.task.name in task_names
    ]
    return selected_names or list(all_subtasks)


def _drop_phases_without_data(subtask: SubtaskSettings, data_directory: Path) -> SubtaskSettings:
    """Remove the phases whose split does not exist yet, and therefore has no references to leak."""
    phases = [phase for phase in subtask.phases if (data_directory / subtask.data / phase.split).is_dir()]
    return replace(subtask, phases=phases)


def _list_unused_permission_notices(settings: CompetitionSettings, competitions: Sequence[Competition]) -> list[str]:
    """Return a notice for each change that `new_primary` or `dropped_columns` permits, but no competition makes."""
    keys_by_competition = [[spec.key for spec in competition.score_specs] for competition in competitions]
    notices = [
        f"`leaderboard.new_primary` permits {format_value(key)}, but none of these bundles has it as its primary "
        "score. Select it with `primary`, or remove it from `new_primary`."
        for key in settings.new_primary
        if all(keys[0] != key for keys in keys_by_competition)
    ]
    return notices + [
        f"`leaderboard.dropped_columns` permits dropping {format_value(key)}, but all of these bundles still have it. "
        "Remove its metric from `metrics`, or hide it with `columns`."
        for key in settings.dropped_columns
        if all(key in keys for keys in keys_by_competition)
    ]
