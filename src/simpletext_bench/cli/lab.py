"""The commands that launch a lab's competitions: `upload`, `link`, `status` and `publish`.

Each imports its own workflow, to save start-up time.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from simpletext_bench.cli.messages import print_notices
from simpletext_bench.cli.options import EXISTING_FILE, json_option
from simpletext_bench.cli.remote_options import (
    TOKEN_EPILOG,
    add_lab_options,
    add_server_options,
    data_root_option,
    find_settings_path,
    load_lab_project,
    print_outcomes,
    reject_subtask_option,
)
from simpletext_bench.codabench.dates import format_utc
from simpletext_bench.codabench.remote.client import DEFAULT_SERVER, CodabenchClient
from simpletext_bench.errors import (
    InputError,
    InvalidBundleError,
    escape_control_characters,
    format_count,
    format_for_command_line,
)

if TYPE_CHECKING:
    from simpletext_bench.codabench.remote.lab_client import Outcome
    from simpletext_bench.codabench.remote.lab_update import CompetitionStatus, PhaseStatus

_PHASE_STATES = {"Previous": "ended", "Current": "open", "Next": "not started"}


@click.command("upload", epilog=TOKEN_EPILOG)
@click.argument("bundle", type=EXISTING_FILE, required=False)
@click.option("--new", is_flag=True, help="Create a competition although one is recorded, and record it instead.")
@click.option("--all", "with_models", is_flag=True, help="Also include the default metrics that need a neural model.")
@click.option("--combined", is_flag=True, help="Create one competition for all subtasks.")
@add_lab_options
@data_root_option
@add_server_options
def upload_command(
    bundle: Path | None,
    new: bool,
    with_models: bool,
    combined: bool,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Create an unpublished competition for each subtask.

    Build each subtask's bundle from the settings, upload it, print the competition's URL, and record it in
    competitions.json. A repeated call uploads only the missing ones. With the zip BUNDLE, upload that instead.
    """
    from simpletext_bench.codabench.remote.lab_upload import open_upload_client, upload_lab

    if bundle:
        reject_subtask_option(subtask_names, "BUNDLE")
        if with_models or combined:
            raise click.UsageError("--all and --combined cannot be combined with BUNDLE, which is already built.")
        click.echo(_upload_zip(bundle, new, settings_path, data, server, timeout))
    else:
        project = load_lab_project(settings_path, data)
        with open_upload_client(project.settings.directory, server, timeout) as client:
            _print_urls(upload_lab(client, project, subtask_names, with_models=with_models, combined=combined, new=new))
    print_notices(["Not yet published. Review it on Codabench, then run `simpletext publish`."])


@click.command("link", epilog=TOKEN_EPILOG)
@click.option(
    "--competition", "competition_id", type=int, metavar="ID", help="Record this competition, whatever its title."
)
@add_lab_options
@data_root_option
@add_server_options
def link_command(
    competition_id: int | None,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Record competitions that already exist.

    Find each subtask's competition among yours by its title, and record it in competitions.json. Nothing on Codabench
    changes.
    """
    from simpletext_bench.codabench.remote.lab_upload import link_competition, link_lab, open_upload_client

    project = load_lab_project(settings_path, data)
    with open_upload_client(project.settings.directory, server, timeout) as client:
        if competition_id is None:
            _print_urls(link_lab(client, project, subtask_names))
        else:
            click.echo(link_competition(client, project, competition_id, subtask_names))


@click.command("status", epilog=TOKEN_EPILOG)
@json_option
@add_lab_options
@data_root_option
@add_server_options
def status_command(
    as_json: bool,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Show the state of each subtask's competition.

    Print whether it is published, its phases, their submissions by status, when held sources are due, and whether it
    differs from the settings. Nothing on Codabench changes.
    """
    from simpletext_bench.codabench.lab import read_competition_records
    from simpletext_bench.codabench.remote.lab_client import open_lab_client, raise_for_outcomes
    from simpletext_bench.codabench.remote.lab_update import fetch_lab_status

    project = load_lab_project(settings_path, data)
    with open_lab_client(project.settings, subtask_names, server, timeout) as client:
        outcomes = fetch_lab_status(client, project, subtask_names)
    records = read_competition_records(project.settings)
    missing_names = [] if subtask_names else [name for name in project.settings.subtasks if name not in records]
    if as_json:
        statuses = {
            name: asdict(outcome.value) if outcome.value else {"errors": outcome.error and outcome.error.reasons}
            for outcome in outcomes
            for name in outcome.subtasks
        }
        click.echo(json.dumps({"subtasks": statuses, "not_uploaded": missing_names}, indent=1))
    else:
        lines = [
            line
            for outcome in outcomes
            if outcome.value
            for line in _format_status(outcome.name, outcome.value, client.server_time)
        ]
        for line in lines + [f"{name}: not uploaded" for name in missing_names]:
            click.echo(escape_control_characters(line))
    raise_for_outcomes(
        replace(outcome, error=InputError(*outcome.value.errors))
        if outcome.value and outcome.value.differences is None
        else outcome
        for outcome in outcomes
    )


@click.command("publish", epilog=TOKEN_EPILOG)
@click.option("--demo", is_flag=True, help="Also publish a competition that has demo data.")
@add_lab_options
@data_root_option
@add_server_options
def publish_command(
    demo: bool,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Publish each subtask's competition.

    A competition that differs from the settings stays unpublished: run `simpletext update --apply` first.
    """
    from simpletext_bench.codabench.remote.lab_client import open_lab_client
    from simpletext_bench.codabench.remote.lab_update import publish_lab

    project = load_lab_project(settings_path, data)
    with open_lab_client(project.settings, subtask_names, server, timeout) as client:
        _print_urls(publish_lab(client, project, subtask_names, demo), "published at ")


def _upload_zip(
    bundle: Path, new: bool, settings_path: Path | None, data: Path | None, server: str | None, timeout: float
) -> str:
    """Upload `bundle`, record it if it belongs to the organiser's settings, and return the competition's URL."""
    from simpletext_bench.codabench.remote.bundle_archive import open_bundle_archive
    from simpletext_bench.codabench.remote.lab_checks import ReleaseChecker
    from simpletext_bench.codabench.remote.lab_upload import open_upload_client, upload_recorded_bundle
    from simpletext_bench.codabench.remote.live_competition import upload_bundle
    from simpletext_bench.codabench.validation import validate_bundle
    from simpletext_bench.tasks.registry import TASKS

    print_notices(validate_bundle(bundle))
    names: list[str] = []
    with suppress(InvalidBundleError), open_bundle_archive(bundle) as archive:  # Any valid bundle can be uploaded.
        names = archive.subtask_names
    if names and find_settings_path(settings_path, bundle):
        project = load_lab_project(settings_path, data, bundle)
        if all(name in (project.settings.subtasks or TASKS) for name in names):
            with open_upload_client(project.settings.directory, server, timeout) as client:
                return upload_recorded_bundle(ReleaseChecker(client, project), bundle, new)
    print_notices([f"The competition is not recorded, because no settings file here has the subtasks of {bundle}."])
    with CodabenchClient(server or DEFAULT_SERVER, timeout) as client:
        return upload_bundle(client, bundle)


def _print_urls(outcomes: Iterable["Outcome[str]"], prefix: str = "") -> None:
    print_outcomes(outcomes, lambda name, url: click.echo(escape_control_characters(f"{name}: {prefix}{url}")))


def _format_status(name: str, status: "CompetitionStatus", now: datetime) -> list[str]:
    lines = [f"{name}: {'published' if status.published else 'not published'}, {status.url}"]
    for phase in status.phases:
        lines += _format_phase(phase, now)
    if status.differences is None:
        return [*lines, "  Settings: not compared"]
    if not status.differences and not status.errors:
        return [*lines, "  Settings: no differences"]
    # Indented lines are those of a page's diff.
    changes = [f"    {line.removesuffix(':')}" for line in status.differences if not line.startswith(" ")]
    errors = [f"    Blocked: {format_for_command_line(error)}" for error in status.errors]
    return [*lines, "  Settings: the competition differs; see `simpletext update`", *changes, *errors]


def _format_phase(phase: "PhaseStatus", now: datetime) -> list[str]:
    date_label, date = ("starts", phase.start) if phase.status == "Next" else ("deadline", phase.end)
    schedule = f"{date_label} {format_utc(datetime.fromisoformat(date))}" if date else "no deadline"
    counts = format_count(sum(phase.submissions.values()), "submission")
    if phase.submissions:
        counts += f" ({', '.join(f'{count:,} {status}' for status, count in phase.submissions.items())})"
    lines = [f"  {phase.name}: {_PHASE_STATES.get(phase.status, phase.status)}, {schedule}; {counts}"]
    if phase.sources_due:
        due = datetime.fromisoformat(phase.sources_due)
        state = "have been due since" if due <= now else "are due at"
        lines.append(f"    Held sources {state} {format_utc(due)}; `simpletext update --apply` adds them from then on")
    return lines
