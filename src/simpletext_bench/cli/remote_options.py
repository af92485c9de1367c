"""What the commands that call a Codabench server share: options, the organiser's directory, and outcomes."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from simpletext_bench.cli.messages import print_notices
from simpletext_bench.cli.options import EXISTING_DIRECTORY, EXISTING_FILE, CommandFunction, apply_decorators
from simpletext_bench.codabench.remote.client import (
    DEFAULT_SERVER,
    DEFAULT_TIMEOUT_SECONDS,
    SERVER_VARIABLE,
    TOKEN_VARIABLE,
)
from simpletext_bench.datasets.template import DEMO_DATA_DIRECTORY, SETTINGS_FILE
from simpletext_bench.errors import InputError

if TYPE_CHECKING:
    from simpletext_bench.codabench.config import Project
    from simpletext_bench.codabench.remote.lab_client import Outcome

TOKEN_EPILOG = f"The API token is read from the environment variable {TOKEN_VARIABLE}."
BUNDLE_DIRECTORY = "dist"

_SERVER_OPTIONS = [
    click.option(
        "--server",
        envvar=SERVER_VARIABLE,
        show_envvar=True,
        metavar="URL",
        help=f"The URL of the Codabench server.  [default: the recorded one, or {DEFAULT_SERVER}]",
    ),
    click.option(
        "--timeout",
        default=DEFAULT_TIMEOUT_SECONDS,
        show_default=True,
        metavar="SECONDS",
        help="How long to wait for the server to process a bundle or a submission.",
    ),
]
_LAB_OPTIONS = [
    click.option(
        "--subtask", "subtask_names", metavar="NAME", multiple=True, help="Act only on this subtask. Repeatable."
    ),
    click.option(
        "--settings", "settings_path", type=EXISTING_FILE, help=f"The lab's settings file.  [default: {SETTINGS_FILE}]"
    ),
]
data_root_option = click.option(
    "--data",
    type=EXISTING_DIRECTORY,
    help="The directory that contains the collections, as TASK/SPLIT/.  "
    f"[default: the settings' `data`, or {DEMO_DATA_DIRECTORY}]",
)


def add_server_options(command: CommandFunction) -> CommandFunction:
    """Add --server and --timeout. `server` is None unless the user chose one."""
    return apply_decorators(command, _SERVER_OPTIONS)


def add_lab_options(command: CommandFunction) -> CommandFunction:
    """Add --subtask and --settings, as `subtask_names` and `settings_path`."""
    return apply_decorators(command, _LAB_OPTIONS)


def find_settings_path(settings_path: Path | None, bundle: Path | None = None) -> Path | None:
    """Return `settings_path`, or else the settings beside the dist/ of `bundle`, or else the working directory's."""
    candidates = [settings_path] if settings_path else [Path(SETTINGS_FILE)]
    if bundle and not settings_path and bundle.absolute().parent.name == BUNDLE_DIRECTORY:
        candidates.insert(0, bundle.absolute().parent.parent / SETTINGS_FILE)
    return next((path for path in candidates if path.is_file()), None)


def load_lab_project(settings_path: Path | None, data: Path | None = None, bundle: Path | None = None) -> "Project":
    """Load the organiser's settings. Unlike `load_project`, never fall back to the template's."""
    from simpletext_bench.codabench.config import load_project

    path = find_settings_path(settings_path, bundle)
    if path is None:
        raise InputError(
            f"The working directory has no {SETTINGS_FILE}. Run the command in the organiser's directory, or pass "
            "`settings=`."
        )
    project = load_project(path, data)
    print_notices(project.notices)
    return project


def reject_subtask_option(subtask_names: Sequence[str], alternative: str) -> None:
    if subtask_names:
        raise click.UsageError(f"--subtask cannot be combined with {alternative}, which selects the competition.")


def print_outcomes[T](outcomes: Iterable["Outcome[T]"], print_value: Callable[[str, T], None]) -> None:
    """Pass the name and value of each successful outcome to `print_value` as it arrives. Then raise the failures."""
    from simpletext_bench.codabench.remote.lab_client import raise_for_outcomes

    failures = []
    for outcome in outcomes:
        if outcome.value is None:
            failures.append(outcome)
        else:
            print_value(outcome.name, outcome.value)
    raise_for_outcomes(failures)
