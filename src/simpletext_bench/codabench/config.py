"""The organiser's settings in competition.yaml: the competition, its subtasks and its phases.

Organisers' templates access the attributes of `CompetitionSettings` and `Phase`, so their names are public.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.codabench.archive_settings import ArchiveSettings
from simpletext_bench.codabench.dates import format_local_and_utc, parse_local_datetime
from simpletext_bench.codabench.fact_sheet import FactSheetQuestion, extend_fact_sheet, parse_fact_sheet
from simpletext_bench.codabench.page_settings import PageEntry, resolve_pages
from simpletext_bench.codabench.programs.phase_config import MAX_PUBLIC_QUEUE_SECONDS, ReferenceVisibility
from simpletext_bench.codabench.result_rules import ResultRules, RuleTargets, parse_result_rules
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE, check_level, is_collection_directory
from simpletext_bench.datasets.template import (
    DEMO_DATA_DIRECTORY,
    SETTINGS_FILE,
    USER_DATA_DIRECTORY,
    get_template_directory,
)
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.formats.archives import get_run_file_stem
from simpletext_bench.formats.yaml import read_yaml, validate_settings
from simpletext_bench.plugin_loading import load_plugin
from simpletext_bench.plugin_origins import Plugin
from simpletext_bench.tasks.base import AnyTask
from simpletext_bench.tasks.metric_selection import flatten_options, parse_metric_names
from simpletext_bench.tasks.registry import TASKS

COMBINED_BUNDLE_NAME = "combined"  # the name of a bundle with several subtasks
# Where references are secret, the scores of a run with few predictions would reveal them.
MIN_SCORED_COVERAGE = 0.5

_SETTINGS_SCHEMA = json.loads(Path(__file__).with_name("settings.schema.json").read_bytes())
_SUBTASK_SCHEMA = _SETTINGS_SCHEMA.pop("x-subtask")
_SUBTASK_SCHEMA["properties"] |= {
    key: _SETTINGS_SCHEMA["properties"][key] for key in ("phases", "pages", "fact_sheet", "queue")
}
SPLIT_NAME = re.compile(_SETTINGS_SCHEMA["properties"]["phases"]["items"]["properties"]["split"]["pattern"])
_SUBTASK_NAME = re.compile(r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*")  # it is used in file names and score keys


@dataclass(frozen=True)
class Phase:
    """A period in which runs for one split are accepted."""

    name: str
    split: str
    references: ReferenceVisibility
    min_coverage: float  # runs below it are rejected
    min_scored_coverage: float  # runs below it are accepted, and the server withholds their scores
    min_published_coverage: float  # `compare` omits runs below it from the files for participants
    start: datetime  # in UTC
    end: datetime | None
    time_limit_seconds: int  # for each program, after the queue's own limit is applied
    passed_on: dict[str, Any]  # the settings that are copied to the manifest unchanged
    opens: str = field(compare=False)  # `start` and `end` formatted for a page, in the organiser's zone and in UTC
    closes: str = field(compare=False)
    hold_sources: bool = False  # whether a bundle that is built before `start` omits the sources


@dataclass(frozen=True)
class SubtaskSettings:
    """An entry of `subtasks`, with the competition's defaults applied. The field names are its keys."""

    name: str
    task: AnyTask
    title: str
    data: str  # a directory under the data root
    phases: Sequence[Phase]
    training_splits: Sequence[str]
    corpus: bool  # whether the bundle includes the corpus
    primary: str | None
    columns: Sequence[str] | None  # the score keys on the leaderboard; None for the metrics' defaults
    summary: str  # Markdown
    pages: Sequence[PageEntry]  # including those of the top level, as for `fact_sheet`
    fact_sheet: Mapping[str, FactSheetQuestion]
    queue: str | None  # None for the public queue
    docker_image: str
    level: str | None = None
    tokenize: str | None = None  # None for the collection's value, as for `lowercase` and `metrics`
    lowercase: bool | None = None
    metrics: Sequence[str] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # metric options, by "METRIC.KEY"
    group_by: str | None = None  # None for the collections' value


@dataclass(frozen=True)
class CompetitionSettings:
    """The content of competition.yaml."""

    directory: Path  # the base of the relative paths in the settings
    data: str | None  # the data root, if the settings name one
    title: str
    image: str
    terms: str
    pages: list[PageEntry]
    training_splits: list[str]
    phases: list[Phase]
    fact_sheet: dict[str, FactSheetQuestion]
    submission_rule: str
    primary: dict[str, str]  # by subtask name, or by task name for all the task's subtasks
    columns: dict[str, list[str]]  # keyed like `primary`
    dropped_columns: list[str]  # the leaderboard keys that `update` may remove from a live leaderboard
    new_primary: list[str]  # the leaderboard keys that `update` may make the primary column
    plugins: list[Plugin]  # already loaded
    plugin_requirements: tuple[str, ...]
    subtasks: dict[str, SubtaskSettings]  # empty if the settings list none
    passed_on: dict[str, Any]  # the settings that are copied to the manifest unchanged
    results: ResultRules = field(default_factory=ResultRules)
    archive: ArchiveSettings = field(default_factory=ArchiveSettings)

    @property
    def data_directory(self) -> Path:
        """The data root, which has the collections in TASK/SPLIT/."""
        return self.directory / Path(self.data or DEMO_DATA_DIRECTORY).expanduser()

    def build_default_subtask(self, task: AnyTask, name: str | None = None) -> SubtaskSettings:
        """Return the settings of a subtask of `task` that overrides nothing. `name` defaults to the task's."""
        name = name or task.name
        return SubtaskSettings(
            name,
            task,
            title=task.metadata.title if name == task.name else f"{task.metadata.title} ({name})",
            data=task.name,
            phases=self.phases,
            training_splits=self.training_splits,
            corpus=task.needs_corpus,
            primary=self.primary.get(name, self.primary.get(task.name)),
            columns=self.columns.get(name, self.columns.get(task.name)),
            summary=task.metadata.summary,
            pages=resolve_pages(self.pages, (), name),
            fact_sheet=self.fact_sheet,
            queue=self.passed_on.get("queue"),
            docker_image=self.passed_on["docker_image"],
        )

    def get_subtask(self, name: str) -> SubtaskSettings:
        """Return the subtask `name`. If the settings list no subtasks, each task is a subtask with its defaults."""
        valid_names = self.subtasks or TASKS
        if name not in valid_names:
            raise InputError(f"Unknown subtask {format_value(name)}; expected {format_choices(name, valid_names)}.")
        return self.subtasks.get(name) or self.build_default_subtask(TASKS[name])


class Project(NamedTuple):
    """An organiser's settings and the root directory of their data."""

    settings: CompetitionSettings
    data_directory: Path
    notices: list[str]  # about defaults that the organiser may not have intended


def load_project(settings_path: Path | None = None, data_directory: Path | None = None) -> Project:
    """Read the settings, and locate the data.

    `settings_path` defaults to competition.yaml in the working directory, or else to the template's. `data_directory`
    defaults to the settings' `data`, or else to reference_data beside them.
    """
    notices = []
    if settings_path is None:
        settings_path = Path(SETTINGS_FILE)
        if not settings_path.exists():
            settings_path = get_template_directory() / SETTINGS_FILE
            notices.append(
                f"The working directory has no {SETTINGS_FILE}; using the default settings in {settings_path}."
            )
    settings = read_settings(settings_path)
    if data_directory is None:
        data_directory = settings.data_directory
        if settings.data is None:
            notices += _list_unused_data_notices(settings)
        elif not data_directory.is_dir():
            raise InputError(
                f"{settings_path}: `data` must be a directory, but {data_directory} is none. "
                "Create its collections with `simpletext import`."
            )
    return Project(settings, data_directory, notices)


def list_collections(data_directory: Path, is_demo: bool) -> list[Path]:
    """Return the demo collections, or else the other collections, in TASK/SPLIT/ under `data_directory`."""
    directories = []
    for path in sorted(data_directory.glob(f"*/*/{COLLECTION_CONFIG_FILE}")):
        with suppress(InputError, OSError):  # a command that opens the collection reports these
            if is_collection_directory(path.parent) and bool(read_yaml(path).get("demo")) == is_demo:
                directories.append(path.parent)
    return directories


def _list_unused_data_notices(settings: CompetitionSettings) -> list[str]:
    """Return a notice for each directory beside the default data root that holds imported collections."""
    task_directory_names = {*TASKS, *(subtask.data for subtask in settings.subtasks.values())}
    other_roots = [path for path in sorted(settings.directory.glob("*/")) if path.name != DEMO_DATA_DIRECTORY]
    return [
        f'Using the data in {settings.data_directory}. For the collections in {root}, add `data="{root}"`, '
        f"or the line `data: {root.name}` to the settings."
        for root in other_roots
        if any(
            root.name == USER_DATA_DIRECTORY or directory.parent.name in task_directory_names  # not an unzipped kit
            for directory in list_collections(root, is_demo=False)
        )
    ]


def read_settings(path: Path) -> CompetitionSettings:
    """Read and validate the settings file at `path`, and load its plugins. Raise InputError if it is invalid."""
    raw_settings = _fill_empty_subtasks(read_yaml(path))
    values = validate_settings(str(path), raw_settings, _SETTINGS_SCHEMA)
    values.pop("results", None)  # It is parsed from `raw_settings`, which still has its null entries.
    timezone, leaderboard, raw_subtasks = values.pop("timezone"), values.pop("leaderboard"), values.pop("subtasks")
    if "phases" not in values and not raw_subtasks:
        raise InputError(f"{path}: `phases` must be a list, got no value.")
    plugins, requirements = _load_plugins(path, values.pop("plugins"), values.pop("plugin_requirements"))
    parse_phases = partial(_parse_phases, default_timezone=timezone, has_own_queue="queue" in values)
    settings = CompetitionSettings(
        path.parent,
        data=values.pop("data", None),
        **{key: values.pop(key) for key in ("title", "image", "terms", "pages", "training_splits")},
        **_normalize_leaderboard(str(path), leaderboard, list(raw_subtasks)),
        phases=parse_phases(str(path), values.pop("phases", [])),
        fact_sheet=parse_fact_sheet(str(path), values.pop("fact_sheet")),
        plugins=plugins,
        plugin_requirements=requirements,
        subtasks={},
        archive=ArchiveSettings.parse(str(path), values.pop("archive")),
        passed_on=values,
    )
    subtasks = {
        name: _parse_subtask(f"{path}, subtask {format_value(name)}", name, raw_subtask, settings, parse_phases)
        for name, raw_subtask in raw_subtasks.items()
    }
    if len(set(map(get_run_file_stem, subtasks))) < len(subtasks):
        raise InputError(f"{path}: the names in `subtasks` must differ in more than letter case, or _ for -.")
    settings = replace(settings, subtasks=subtasks)
    rules = parse_result_rules(f"{path}, `results`", raw_settings.get("results"), _list_rule_targets(settings))
    return replace(settings, results=rules)


def _list_rule_targets(settings: CompetitionSettings) -> RuleTargets:
    subtasks = settings.subtasks.values()
    owners: Sequence[SubtaskSettings | CompetitionSettings] = list(subtasks) or [settings]
    return RuleTargets(
        [question for owner in owners for question in owner.fact_sheet.values()],
        [phase.name for owner in owners for phase in owner.phases],
        [name for subtask in subtasks for name in (subtask.name, subtask.task.name)] or list(TASKS),
    )


def _load_plugins(
    settings_path: Path, plugin_paths: Sequence[str], raw_requirements: Sequence[str]
) -> tuple[list[Plugin], tuple[str, ...]]:
    """Load `plugin_paths`, which are relative to the settings file. Return the plugins and the requirements."""
    requirements: tuple[str, ...] = ()
    if raw_requirements:
        from simpletext_bench.codabench.plugin_requirements import (
            check_requirements_installed,
            parse_pinned_requirements,
        )

        requirements = parse_pinned_requirements(str(settings_path), raw_requirements)
        check_requirements_installed(str(settings_path), requirements)
    plugins = list(dict.fromkeys(load_plugin(settings_path.parent / Path(path).expanduser()) for path in plugin_paths))
    names = [plugin.name.casefold() for plugin in plugins]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{settings_path}: the file names in `plugins` must be unique, got two named {name}.")
    return plugins, requirements


def _fill_empty_subtasks(raw_settings: Any) -> Any:
    """Replace each null subtask with an empty mapping, because validation drops every key whose value is null."""
    if isinstance(raw_settings, dict) and isinstance(subtasks := raw_settings.get("subtasks"), dict):
        raw_settings["subtasks"] = {name: {} if subtask is None else subtask for name, subtask in subtasks.items()}
    return raw_settings


def _normalize_leaderboard(location: str, leaderboard: dict[str, Any], subtask_names: list[str]) -> dict[str, Any]:
    """Expand the short forms in the `leaderboard` setting, and check the subtask names in it."""
    if isinstance(leaderboard["columns"], list):
        leaderboard["columns"] = dict.fromkeys(TASKS, leaderboard["columns"])
    if isinstance(leaderboard["new_primary"], str):
        leaderboard["new_primary"] = [leaderboard["new_primary"]]
    for key in ("primary", "columns"):
        for name in leaderboard[key]:
            if name not in subtask_names and name not in TASKS:
                raise InputError(
                    f"{location}: unknown subtask {format_value(name)} in `leaderboard.{key}`; "
                    f"expected {format_choices(name, subtask_names or TASKS)}."
                )
    return leaderboard


def _parse_subtask(
    location: str,
    name: str,
    raw_subtask: Any,
    settings: CompetitionSettings,
    parse_phases: Callable[[str, Any], list[Phase]],
) -> SubtaskSettings:
    if not _SUBTASK_NAME.fullmatch(name) or name.lower() == COMBINED_BUNDLE_NAME or "private" in name:
        raise InputError(
            f"{location}: the name must consist of letters, digits, hyphens, underscores and dots, must not contain "
            f'"private", and must not be "{COMBINED_BUNDLE_NAME}". `title` may be any text.'
        )
    values = validate_settings(location, raw_subtask, _SUBTASK_SCHEMA)
    if "task" not in values and name not in TASKS:
        raise InputError(f"{location}: `task` is missing; expected {format_choices(name, TASKS)}.")
    try:
        task = TASKS.load(values.pop("task", name))
        check_level(task, values.get("level"))
        if "metrics" in values:
            values["metrics"] = parse_metric_names(values["metrics"])
    except InputError as error:
        raise InputError(*(f"{location}: {reason}" for reason in error.reasons)) from None
    values["options"] = flatten_options(values["options"])
    if "phases" in values:
        values["phases"] = parse_phases(location, values["phases"])
    if "queue" in values:  # only the public queue caps the time limit
        values["phases"] = [
            replace(phase, time_limit_seconds=phase.passed_on["execution_time_limit"])
            for phase in values.get("phases", settings.phases)
        ]
    values["pages"] = resolve_pages(settings.pages, values.get("pages", ()), name)
    values["fact_sheet"] = extend_fact_sheet(location, settings.fact_sheet, values["fact_sheet"])
    subtask = replace(settings.build_default_subtask(task, name), **values)
    if not subtask.phases:
        raise InputError(f"{location}: `phases` is missing. Set it in the subtask, or at the top level for all.")
    return subtask


def _parse_phases(
    location: str, raw_phases: list[dict[str, Any]], default_timezone: str, has_own_queue: bool
) -> list[Phase]:
    phases = [_parse_phase(location, values, default_timezone, has_own_queue) for values in raw_phases]
    _check_phase_sequence(location, phases)
    return phases


def _parse_phase(parent_location: str, values: dict[str, Any], timezone: str, has_own_queue: bool) -> Phase:
    """Build a phase by popping its fields from `values`. The remaining keys are Codabench's own."""
    name, visibility = values.pop("name"), ReferenceVisibility(values.pop("references"))
    location = f"{parent_location}, phase {format_value(name)}"
    start = parse_local_datetime(location, values.pop("start"), is_end=False, default_zone=timezone)
    end = None
    if "end" in values:
        end = parse_local_datetime(location, values.pop("end"), is_end=True, default_zone=timezone)
    # A lower explicit `min_coverage` is the organiser's decision to score such runs.
    min_scored_coverage = min(values.get("min_coverage", 1.0), MIN_SCORED_COVERAGE)
    time_limit = values["execution_time_limit"]
    return Phase(
        name,
        split=values.pop("split"),
        hold_sources=values.pop("hold_sources", False),
        references=visibility,
        min_coverage=values.pop("min_coverage", 0.0),
        min_scored_coverage=min_scored_coverage if visibility is ReferenceVisibility.UPLOADED else 0.0,
        min_published_coverage=0.0 if visibility is ReferenceVisibility.PUBLIC else min_scored_coverage,
        start=start.astimezone(UTC),
        end=end.astimezone(UTC) if end else None,
        time_limit_seconds=time_limit if has_own_queue else min(time_limit, MAX_PUBLIC_QUEUE_SECONDS),
        passed_on=values,
        opens=format_local_and_utc(start),
        closes=format_local_and_utc(end) if end else "",
    )


def _check_phase_sequence(location: str, phases: list[Phase]) -> None:
    """Raise InputError unless `phases` have positive durations, are in order without overlap, and have unique names."""
    reasons = [
        f"{location}, phase {format_value(phase.name)}: `end` must be after `start`."
        for phase in phases
        if phase.end and phase.end <= phase.start
    ]
    reasons += [
        f"{location}: phase {format_value(earlier.name)} must end before {format_value(later.name)} starts."
        for earlier, later in pairwise(phases)
        if earlier.end is None or earlier.end >= later.start
    ]
    reasons += [
        f"{location}: phase {format_value(later.name)} has `hold_sources`, but the earlier phase "
        f"{format_value(earlier.name)} publishes the same split. Set `hold_sources` in the split's first phase instead."
        for earlier, later in combinations(phases, 2)
        if later.hold_sources and not earlier.hold_sources and earlier.split == later.split
    ]
    names = [phase.name.casefold() for phase in phases]
    reasons += [
        f"{location}: phase names must be unique, got two phases named {format_value(name)}."
        for name in sorted(set(names))
        if names.count(name) > 1
    ]
    if reasons:
        raise InputError(*reasons)
