"""The options that select a command's collection, and those that select which runs on it are eligible."""

import functools
from pathlib import Path
from typing import Any

import click

from simpletext_bench.api import load_collection
from simpletext_bench.cli.messages import print_notices
from simpletext_bench.cli.options import (
    EXISTING_DIRECTORY,
    EXISTING_FILE,
    EXISTING_PATH,
    TASK_CHOICE,
    CommandDecorator,
    CommandFunction,
    apply_decorators,
    create_column_option,
    keep_option,
)
from simpletext_bench.datasets.collection import Collection

_SETTINGS_CONTEXT_KEY = "simpletext.settings"  # in `click.Context.meta`, once --subtask has loaded the settings
_DATA_PARAMETERS = ("data", "task", "sources", "references", "corpus", "language", "keep")
_DATA_OPTIONS = [
    click.option(
        "--data",
        type=EXISTING_DIRECTORY,
        help="The directory of a collection, as `simpletext import` writes it or a starting kit contains it.",
    ),
    click.option(
        "--task",
        type=TASK_CHOICE,
        metavar="TASK",
        help="The task of --sources. Given alone, it selects the task's demo data. `simpletext tasks` lists the names.",
    ),
    click.option("--sources", type=EXISTING_PATH, help="A file of sources, instead of --data. Requires --task."),
    click.option("--references", type=EXISTING_PATH, help="The file of references for --sources."),
    click.option("--corpus", type=EXISTING_PATH, help="The documents that --sources refers to, if the task has any."),
    click.option("--language", metavar="CODE", help="The language of --sources, such as es.  [default: en]"),
    keep_option,
]
_SUBTASK_OPTIONS = [
    click.option(
        "--subtask",
        metavar="NAME",
        help="Use the data, level, metrics and primary column of this subtask of the settings. --data may then also "
        "be a directory that contains TASK/SPLIT/.",
    ),
    click.option(
        "--settings", type=EXISTING_FILE, help="The settings file that defines --subtask.  [default: competition.yaml]"
    ),
]
_ELIGIBILITY_OPTIONS = [
    click.option(
        "--submissions",
        type=EXISTING_FILE,
        multiple=True,
        help="Codabench's list of submissions, as CSV or JSON; repeat it for each page. Only the runs that it lists "
        "as finished count.",
    ),
    click.option("--phase", metavar="ID|NAME", help="Count only the runs that were submitted to this phase."),
    click.option(
        "--deadline",
        metavar="DATE",
        help="Exclude the runs uploaded after this date, such as '2027-05-15 AoE'.  [default: the phase's end]",
    ),
]


def add_collection_options(
    with_references: bool,
    is_optional: bool = False,
    with_subtask_options: bool = False,
    with_column_option: bool = True,
) -> CommandDecorator:
    """Return a decorator that adds the options that select the data, and passes `collection` to the command.

    Args:
        with_references: Whether to load the references.
        is_optional: Whether `collection` is None, instead of an error, if no option selects data.
        with_subtask_options: Whether to add --subtask and --settings.
        with_column_option: Whether to add --column, as the collection's field mapping.
    """
    options = [
        *_DATA_OPTIONS,
        *(_SUBTASK_OPTIONS if with_subtask_options else []),
        *([create_column_option()] if with_column_option else []),
    ]

    def decorate_command(command: CommandFunction) -> CommandFunction:
        @functools.wraps(command)
        def call_command(subtask: str | None = None, settings: Path | None = None, **arguments: Any) -> None:
            data_arguments = {name: arguments.pop(name) for name in _DATA_PARAMETERS}
            columns = arguments.pop("columns") if with_column_option else {}
            if subtask is not None or settings:
                collection = _load_subtask_collection(subtask, settings, data_arguments, with_references)
                collection = collection.with_field_mapping(columns)
            elif is_optional and not any(data_arguments.values()) and not columns:
                collection = None
            else:
                collection = load_collection(**data_arguments, with_references=with_references, columns=columns)
                run_paths = (arguments.get("run", ""), *arguments.get("runs", ()))
                if with_references and data_arguments["references"] in run_paths:
                    _check_prediction_column_unambiguous(collection)
            command(collection=collection, **arguments)

        return apply_decorators(call_command, options)

    return decorate_command


def add_eligibility_options(command: CommandFunction) -> CommandFunction:
    """Add --submissions, --phase and --deadline, and pass `criteria` to `command`.

    Place this decorator below `add_collection_options`.
    """

    @functools.wraps(command)
    def call_command(submissions: tuple[Path, ...], phase: str | None, deadline: str | None, **arguments: Any) -> None:
        from simpletext_bench.codabench.eligibility import EligibilityCriteria

        criteria = EligibilityCriteria.parse(submissions, phase, deadline)
        context = click.get_current_context()
        if subtask := context.params.get("subtask"):
            criteria = criteria.with_subtask(context.meta[_SETTINGS_CONTEXT_KEY], subtask)
        command(criteria=criteria, **arguments)

    return apply_decorators(call_command, _ELIGIBILITY_OPTIONS)


def find_collected_runs() -> tuple[Path, ...]:
    """Return the directory into which `collect` wrote the runs of --subtask, or no path if there is none."""
    from simpletext_bench.codabench.lab import get_official_phase, get_submissions_directory, read_competition_records

    context = click.get_current_context()
    if not (name := context.params.get("subtask")):
        return ()
    settings = context.meta[_SETTINGS_CONTEXT_KEY]
    subtask = settings.get_subtask(name)
    if (record := read_competition_records(settings).get(subtask.name)) is None:
        return ()
    phase = get_official_phase(settings, subtask, context.params.get("phase"))
    directory = get_submissions_directory(settings, record.competition_id, phase.name)
    return (directory,) if directory.is_dir() else ()


def _load_subtask_collection(
    subtask_name: str | None, settings_path: Path | None, data_arguments: dict[str, Any], with_references: bool
) -> Collection:
    """Load the collection of `subtask_name`. --data may be a collection, or the data directory that `bundle` takes."""
    from simpletext_bench.codabench.bundle.subtask import find_split_directory, load_subtask_collection
    from simpletext_bench.codabench.config import load_project
    from simpletext_bench.codabench.lab import get_official_phase, read_competition_records

    if subtask_name is None:
        raise click.UsageError("--settings requires --subtask.")
    if conflicting_names := [name for name, value in data_arguments.items() if value and name != "data"]:
        raise click.UsageError(f"--subtask takes its data from --data. Remove --{conflicting_names[0]}.")
    context = click.get_current_context()
    settings, data_directory, notices = load_project(settings_path, data_arguments["data"])
    print_notices(notices)
    context.meta[_SETTINGS_CONTEXT_KEY] = settings
    subtask = settings.get_subtask(subtask_name)
    phase_name = context.params.get("phase") or settings.results.phase
    if phase_name is None and subtask.name in read_competition_records(settings):
        phase_name = get_official_phase(settings, subtask).name  # the data of the collected runs
    split_directory, notices = find_split_directory(subtask, data_directory, phase_name)
    print_notices(notices)
    collection, notices = load_subtask_collection(subtask, split_directory, with_references)
    print_notices(f"{notice} Here, `--metrics default` adds it." for notice in notices)
    return collection


def _check_prediction_column_unambiguous(collection: Collection) -> None:
    """Reject a mapping that reads one column as both prediction and reference, which would give perfect scores.

    This applies where one file holds both the run and the references.
    """
    task, field_mapping = collection.task, collection.setup.field_mapping
    field = task.get_row_schema("run").required[-1]
    is_mapped_by_table = f"run.{field}" in field_mapping or f"references.{field}" in field_mapping
    if field in field_mapping and field in task.table_fields["references"] and not is_mapped_by_table:
        raise click.UsageError(
            f"The run and the references are one file, and both have the field {field}. "
            f"Distinguish them with --column run.{field}=HEADER --column references.{field}=HEADER."
        )
