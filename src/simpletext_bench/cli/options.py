"""The parameter types and simple options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, override

import click

from simpletext_bench.errors import format_value
from simpletext_bench.tasks.registry import TASKS

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

type CommandFunction = Callable[..., None]
type CommandDecorator = Callable[[CommandFunction], CommandFunction]

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUT_DIRECTORY = click.Path(file_okay=False, path_type=Path)


class _TaskName(click.ParamType[str]):
    """The name of a task. Plugins add tasks, so the names are looked up when the argument is parsed."""

    name = "task"

    @override
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        TASKS.load(value)
        return value

    @override
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        return click.Choice(list(TASKS)).shell_complete(ctx, param, incomplete)


TASK_CHOICE = _TaskName()

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
keep_option = click.option(
    "--keep",
    metavar="FIELDS",
    multiple=True,
    help="Also read these columns of --sources or --references, separated by commas. Participants see those of the "
    "sources. sources.FIELD or references.FIELD selects the table; if one file is both, the default is the references.",
)


def apply_decorators(command: CommandFunction, decorators: Sequence[CommandDecorator]) -> CommandFunction:
    """Apply `decorators` as if they were written above `command`, in that order."""
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def create_column_option(
    help: str = (
        "Read FIELD from the column named HEADER. With run.FIELD or references.FIELD, only in that table. Repeatable."
    ),
) -> CommandDecorator:
    """Return the option --column, which passes `columns`, a mapping from field to column name."""
    return click.option(
        "--column", "columns", metavar="FIELD=HEADER", multiple=True, callback=parse_key_value_pairs, help=help
    )


def parse_key_value_pairs(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    """Convert the KEY=VALUE `pairs` of a repeatable `option` into a dictionary. This is a click callback."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, separator, value = pair.partition("=")
        if not separator:
            raise click.BadParameter(f"expected {option.metavar}, got {format_value(pair)}.")
        if values.setdefault(key.strip(), value) != value:
            raise click.BadParameter(f"expected one value for {format_value(key)}, got two.")
    return values
