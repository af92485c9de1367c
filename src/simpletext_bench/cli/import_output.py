"""The options that select where `import` writes. In an organiser's directory, the default is under the data root."""

import functools
from pathlib import Path
from typing import Any

import click

from simpletext_bench.cli.options import OUTPUT_DIRECTORY, CommandFunction, apply_decorators
from simpletext_bench.datasets.template import SETTINGS_FILE, USER_DATA_DIRECTORY
from simpletext_bench.errors import format_value
from simpletext_bench.tasks.registry import TASKS


def add_collection_output_options(command: CommandFunction) -> CommandFunction:
    """Add --output and --split, and pass the collection's directory to `command` as `output`."""

    @functools.wraps(command)
    def call_command(output: Path | None, split: str | None, **arguments: Any) -> None:
        if split is not None and output is None:
            from simpletext_bench.codabench.config import SPLIT_NAME
            from simpletext_bench.importers.line_files import LINES_TASK

            if not SPLIT_NAME.fullmatch(split):
                raise click.UsageError(f"--split must be a name such as test, got {format_value(split)}.")
            output = _find_data_root() / arguments.get("task", LINES_TASK) / split  # `import lines` has no --task
        elif split is not None or output is None:
            raise click.UsageError("Pass either -o DIRECTORY or, in an organiser's directory, --split NAME.")
        command(output=output, **arguments)

    split_help = f"Instead of --output: write to TASK/NAME/ under the `data` of {SETTINGS_FILE}."
    options = [
        click.option("-o", "--output", type=OUTPUT_DIRECTORY, help="The collection's directory."),
        click.option("--split", metavar="NAME", help=split_help),
    ]
    return apply_decorators(call_command, options)


def load_lab_task(context: click.Context, option: click.Parameter, name: str) -> str:
    """Check the task `name`. If it is unknown, first load the plugins of the settings. This is a click callback."""
    if not context.resilient_parsing:
        if name not in TASKS and Path(SETTINGS_FILE).is_file():
            from simpletext_bench.codabench.config import read_settings

            read_settings(Path(SETTINGS_FILE))
        TASKS.load(name)
    return name


def _find_data_root() -> Path:
    """Return the data root of the settings in the working directory. It must not be that of the demo data."""
    from simpletext_bench.codabench.config import list_collections, read_settings

    if not Path(SETTINGS_FILE).is_file():
        raise click.UsageError(f"The working directory has no {SETTINGS_FILE} that names a data root. Pass -o.")
    settings = read_settings(Path(SETTINGS_FILE))
    if settings.data is None and list_collections(settings.data_directory, is_demo=True):
        raise click.UsageError(
            f"The data root, {settings.data_directory}, holds the demo data. "
            f"Add the line `data: {USER_DATA_DIRECTORY}` to {SETTINGS_FILE}, or pass -o."
        )
    return settings.data_directory


data_root_output_option = click.option(
    "-o",
    "--output",
    type=OUTPUT_DIRECTORY,
    callback=lambda context, _, output: output if output or context.resilient_parsing else _find_data_root(),
    help=f"The directory in which to write the collections, as TASK/SPLIT/.  [default: the `data` of {SETTINGS_FILE}]",
)
