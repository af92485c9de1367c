"""The commands that act on live competitions: `update`, `collect`, `rescore` and `submit`.

Without --competition, each acts on the recorded subtasks. Each imports its own workflow, to save start-up time.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from simpletext_bench.cli.collection_options import add_collection_options
from simpletext_bench.cli.messages import print_message, print_notices, print_warnings
from simpletext_bench.cli.options import EXISTING_FILE, EXISTING_PATH, OUTPUT_DIRECTORY, parse_key_value_pairs
from simpletext_bench.cli.remote_options import (
    BUNDLE_DIRECTORY,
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
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, escape_control_characters, format_count
from simpletext_bench.reports.tables import TableCells, build_score_table, format_score, format_text_table

if TYPE_CHECKING:
    from simpletext_bench.codabench.config import Project
    from simpletext_bench.codabench.remote.reruns import RescoreResult
    from simpletext_bench.codabench.remote.update import UpdatePlan
    from simpletext_bench.codabench.submission_log import CollectedRun

_NOT_APPLIED_NOTICE = "Nothing was changed. To make these changes, add --apply."

_competition_option = click.option(
    "--competition",
    "competition_id",
    type=int,
    metavar="ID",
    help="The competition's id, which is the number in its URL.  [default: those in competitions.json]",
)
_phase_option = click.option(
    "--phase",
    metavar="NAME",
    help="The phase's name on Codabench. Required with --competition.  "
    "[default: the settings' `results.phase`, or the last phase that has an end]",
)
_output_option = click.option(
    "-o",
    "--output",
    type=OUTPUT_DIRECTORY,
    help="The directory for one competition's downloaded runs.  [default: submissions/ID-PHASE]",
)


@click.command("update", epilog=TOKEN_EPILOG)
@click.argument("bundle", type=EXISTING_FILE, required=False)
@_competition_option
@click.option("--apply", is_flag=True, help="Apply the changes. Without this, they are only printed.")
@click.option(
    "--release-references",
    is_flag=True,
    help="Allow changes that upload sealed references or publish secret ones. They cannot be undone.",
)
@add_lab_options
@data_root_option
@add_server_options
def update_command(
    bundle: Path | None,
    competition_id: int | None,
    apply: bool,
    release_references: bool,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Compare the live competitions with the settings, and update them.

    Print how each competition's settings, pages, phases, data, programs and leaderboard differ from a fresh build, or
    from the zip BUNDLE. With --apply, change them to match. Submissions are kept, with their old scores until
    `simpletext rescore`.
    """
    from simpletext_bench.codabench.remote.bundle_archive import open_bundle_archive
    from simpletext_bench.codabench.remote.lab_checks import ReleaseChecker
    from simpletext_bench.codabench.remote.lab_client import list_recorded_competitions, open_lab_client
    from simpletext_bench.codabench.remote.lab_update import plan_checked_update
    from simpletext_bench.codabench.remote.update import apply_update, plan_update
    from simpletext_bench.codabench.validation import validate_bundle

    if bundle is None:
        if competition_id is not None:
            raise click.UsageError("--competition requires BUNDLE. To select a recorded competition, use --subtask.")
        _update_lab(load_lab_project(settings_path, data), subtask_names, server, timeout, apply, release_references)
        return
    reject_subtask_option(subtask_names, "BUNDLE")
    validate_bundle(bundle)
    with open_bundle_archive(bundle) as archive:
        if competition_id is None:
            lab_project = load_lab_project(settings_path, data, bundle)
            competition_id = list_recorded_competitions(lab_project.settings, archive.subtask_names)[0].id
            client = open_lab_client(lab_project.settings, archive.subtask_names, server, timeout)
            project: Project | None = lab_project
        else:
            client = CodabenchClient(server or DEFAULT_SERVER, timeout)
            project, _ = _find_recorded_subtasks(client, competition_id, settings_path, data, bundle)
        with client:
            if project:
                plan = plan_checked_update(ReleaseChecker(client, project), competition_id, archive)
            else:
                plan = plan_update(client, competition_id, archive)
            _print_plan(plan)
            if plan.errors:
                raise InputError(*plan.errors)
            if plan.summary_lines and apply:
                apply_update(client, plan, release_references)
                print_message(f"Updated {client.get_competition_url(competition_id)}")
            elif plan.summary_lines:
                print_notices([*plan.reference_releases, _NOT_APPLIED_NOTICE])


@click.command("collect", epilog=TOKEN_EPILOG)
@_competition_option
@_phase_option
@_output_option
@add_lab_options
@add_server_options
def collect_command(
    competition_id: int | None,
    phase: str | None,
    output: Path | None,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Download a phase's runs, for `compare` and `pool`.

    For each subtask, save each run's zip, and record its team, upload time and status in collected.json. A repeated
    call downloads only the new runs. Requires an organiser's token.
    """
    from simpletext_bench.codabench.lab import get_relative_submissions_directory
    from simpletext_bench.codabench.remote.lab_client import open_lab_client
    from simpletext_bench.codabench.remote.lab_runs import collect_lab
    from simpletext_bench.codabench.remote.run_download import collect_submissions

    if competition_id is None:
        project = load_lab_project(settings_path)
        _check_single_competition(project, subtask_names, {"--output": output})
        with open_lab_client(project.settings, subtask_names, server, timeout) as client:
            outcomes = collect_lab(client, project.settings, subtask_names, phase, output)
        print_outcomes(outcomes, _add_heading(lambda collected: _print_runs(collected.log.runs, collected.directory)))
        return
    phase = _require_phase(phase, subtask_names)
    output_directory = output or get_relative_submissions_directory(competition_id, phase)
    with CodabenchClient(server or DEFAULT_SERVER, timeout) as client:
        _print_runs(collect_submissions(client, competition_id, phase, output_directory).runs, output_directory)


@click.command("rescore", epilog=TOKEN_EPILOG)
@_competition_option
@_phase_option
@click.option(
    "--bundle",
    type=EXISTING_FILE,
    help="The bundle that the phase uses on Codabench.  "
    "[default: a fresh build; with --competition, the matching zip in dist/]",
)
@_output_option
@click.option("--failed", is_flag=True, help="Also re-run the failed runs that the bundle now accepts.")
@click.option(
    "--replace-rows",
    is_flag=True,
    help="After verifying the new scores, put them on the leaderboard, and remove old scores and late or excluded runs "
    "from it.",
)
@add_lab_options
@data_root_option
@add_server_options
def rescore_command(
    competition_id: int | None,
    phase: str | None,
    bundle: Path | None,
    output: Path | None,
    failed: bool,
    replace_rows: bool,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Score a phase's runs again, after a correction or unsealing.

    For each subtask, download the runs, score them locally, re-run on Codabench those whose scores differ, and verify
    the new scores. A repeated call starts only the missing re-runs. Run `simpletext update --apply` first.
    """
    from simpletext_bench.codabench.lab import get_relative_submissions_directory
    from simpletext_bench.codabench.remote.lab_client import open_lab_client
    from simpletext_bench.codabench.remote.lab_scoring import LabRescoreOptions, decide_runs, rescore_lab
    from simpletext_bench.codabench.remote.reruns import RescoreRequest, rescore_phase

    print_result = partial(_print_rescore_result, replace_rows=replace_rows)
    if competition_id is None:
        lab_project = load_lab_project(settings_path, data, bundle)
        _check_single_competition(lab_project, subtask_names, {"--bundle": bundle, "--output": output})
        options = LabRescoreOptions(phase, bundle, output, failed, replace_rows)
        with open_lab_client(lab_project.settings, subtask_names, server, timeout) as client:
            print_outcomes(rescore_lab(client, lab_project, subtask_names, options), _add_heading(print_result))
        return
    phase = _require_phase(phase, subtask_names)
    bundles = [bundle] if bundle else sorted(Path(BUNDLE_DIRECTORY).glob("*.zip"))
    if not bundles:
        raise click.UsageError("dist/ has no bundle to verify the scores with. Pass one with --bundle.")
    output_directory = output or get_relative_submissions_directory(competition_id, phase)
    with CodabenchClient(server or DEFAULT_SERVER, timeout) as client:
        project, names = _find_recorded_subtasks(client, competition_id, settings_path, data, bundle)
        decide = partial(decide_runs, project, names) if project else None
        request = RescoreRequest(competition_id, phase, bundles, output_directory, failed, replace_rows, decide)
        print_result(rescore_phase(client, request))


@click.command("submit", epilog=TOKEN_EPILOG)
@click.argument("run", type=EXISTING_PATH, required=False)
@click.option(
    "--competition",
    "competition_id",
    type=int,
    metavar="ID",
    help="The competition's id, which is the number in its URL. Required, except with --baselines.",
)
@click.option("--phase", metavar="NAME", help="The phase to submit to.  [default: the open phase]")
@click.option(
    "--answer",
    "answers",
    metavar="KEY=VALUE",
    multiple=True,
    callback=parse_key_value_pairs,
    help="Answer the question KEY of the competition's fact sheet. A checkbox takes yes or no. Repeatable.",
)
@click.option(
    "--baselines",
    is_flag=True,
    help="For organisers: submit the trivial baselines of each recorded subtask, or of the bundle RUN.",
)
@add_collection_options(with_references=False, is_optional=True)
@add_lab_options
@add_server_options
def submit_command(
    run: Path | None,
    competition_id: int | None,
    phase: str | None,
    answers: dict[str, str],
    baselines: bool,
    collection: Collection | None,
    subtask_names: tuple[str, ...],
    settings_path: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Submit a run to a competition, and wait for its scores.

    RUN is a file, a zip or a directory. With --data, or --task and --sources, it is validated first, and converted to
    JSON if the server could not read it.
    """
    if baselines and competition_id is None:
        project = load_lab_project(settings_path, bundle=run)
        _submit_lab_baselines(project, subtask_names, run, phase, answers, server, timeout)
        return
    if run is None or competition_id is None:
        raise click.UsageError("Missing argument 'RUN'." if run is None else "Missing option '--competition'.")
    reject_subtask_option(subtask_names, "--competition")
    with CodabenchClient(server or DEFAULT_SERVER, timeout) as client:
        if baselines:
            from simpletext_bench.codabench.remote.baseline_upload import submit_trivial_baselines
            from simpletext_bench.codabench.remote.bundle_archive import open_bundle_archive

            with open_bundle_archive(run) as archive:
                _print_scores(submit_trivial_baselines(client, archive, competition_id, phase, answers))
        else:
            from simpletext_bench.codabench.remote.run_upload import prepare_run, submit_run

            prepared_run = prepare_run(run, collection)
            print_warnings(prepared_run.warnings)
            _print_scores({"scores": submit_run(client, prepared_run, competition_id, phase, answers)})


def _update_lab(
    project: "Project",
    subtask_names: Sequence[str],
    server: str | None,
    timeout: float,
    apply: bool,
    release_references: bool,
) -> None:
    from simpletext_bench.codabench.remote.lab_client import open_lab_client, raise_for_outcomes
    from simpletext_bench.codabench.remote.lab_update import apply_lab_update, plan_lab_update

    def print_update(name: str, plan: "UpdatePlan") -> None:
        if plan.summary_lines:
            print_message(f"{name}: updated {client.get_competition_url(plan.competition_id)}")

    with (
        open_lab_client(project.settings, subtask_names, server, timeout) as client,
        plan_lab_update(client, project, subtask_names) as outcomes,
    ):
        for outcome in outcomes:
            if outcome.value:
                _add_heading(_print_plan)(outcome.name, outcome.value)
                print_notices([] if apply else outcome.value.reference_releases)
        if apply:
            print_outcomes(apply_lab_update(client, outcomes, release_references), print_update)
            return
    if any(outcome.value and outcome.value.summary_lines and not outcome.value.errors for outcome in outcomes):
        print_notices([_NOT_APPLIED_NOTICE])
    raise_for_outcomes(
        replace(outcome, error=InputError(*outcome.value.errors)) if outcome.value and outcome.value.errors else outcome
        for outcome in outcomes
    )


def _submit_lab_baselines(
    project: "Project",
    subtask_names: Sequence[str],
    bundle: Path | None,
    phase: str | None,
    answers: Mapping[str, str],
    server: str | None,
    timeout: float,
) -> None:
    from simpletext_bench.codabench.remote.bundle_archive import open_bundle_archive
    from simpletext_bench.codabench.remote.lab_client import open_lab_client
    from simpletext_bench.codabench.remote.lab_scoring import submit_lab_baselines

    if bundle:
        reject_subtask_option(subtask_names, "a bundle")
        with open_bundle_archive(bundle) as archive:
            subtask_names = archive.subtask_names
    with open_lab_client(project.settings, subtask_names, server, timeout) as client:
        outcomes = submit_lab_baselines(client, project, subtask_names, phase, answers, bundle)
        print_outcomes(outcomes, _add_heading(_print_scores))


def _find_recorded_subtasks(
    client: CodabenchClient, competition_id: int, settings_path: Path | None, data: Path | None, bundle: Path | None
) -> tuple["Project | None", list[str]]:
    """Return the project and the subtasks that have recorded the competition, or None and [] if there are none."""
    from simpletext_bench.codabench.lab import CompetitionRecord, group_subtask_names, load_competition_registry

    path = find_settings_path(settings_path, bundle)
    records = load_competition_registry(path.parent).records if path else {}
    names = group_subtask_names(records).get(CompetitionRecord(client.server_url, competition_id), [])
    return load_lab_project(path, data) if names else None, names


def _require_phase(phase: str | None, subtask_names: Sequence[str]) -> str:
    reject_subtask_option(subtask_names, "--competition")
    if phase is None:
        raise click.UsageError("--competition requires --phase.")
    return phase


def _check_single_competition(
    project: "Project", subtask_names: Sequence[str], paths_by_option: Mapping[str, Path | None]
) -> None:
    from simpletext_bench.codabench.remote.lab_client import list_recorded_competitions

    for option, path in paths_by_option.items():
        if path and len(list_recorded_competitions(project.settings, subtask_names)) > 1:
            raise click.UsageError(f"{option} applies to one competition. Select it with --subtask.")


def _add_heading[T](print_value: Callable[[T], None]) -> Callable[[str, T], None]:
    """Return a function that prints a subtask's name, and then passes its value to `print_value`."""

    def print_section(name: str, value: T) -> None:
        click.echo(f"== {escape_control_characters(name)}")
        print_value(value)

    return print_section


def _print_plan(plan: "UpdatePlan") -> None:
    click.echo("\n".join(map(escape_control_characters, plan.summary_lines or ["No differences."])))
    print_notices(plan.notices)


def _print_runs(runs: list["CollectedRun"], output_directory: Path) -> None:
    from simpletext_bench.codabench.submission_log import TERMINAL_STATUSES

    rows = [["Run", "Team", "Uploaded", "Status", "File"]]
    for run in runs:
        status = f"{run.status}, late" if run.late else run.status
        rows.append([str(run.id), run.owner, format_utc(datetime.fromisoformat(run.uploaded)), status, run.file])
    _print_table(rows)
    accepted_runs = [run for run in runs if run.is_accepted]
    print_message(
        f"{output_directory}: {format_count(len(runs), 'run')}, "
        f"of which {len(runs) - len(accepted_runs)} late, failed or deleted"
    )
    if pending_count := sum(run.status not in TERMINAL_STATUSES for run in accepted_runs):
        print_notices(
            [f"Codabench has yet to finish {format_count(pending_count, 'run')}. Collect again later for the status."]
        )


def _print_rescore_result(result: "RescoreResult", replace_rows: bool) -> None:
    _print_table(_build_score_change_table(result))
    print_notices(
        f"Excluded {run.file}: {result.rejection_reasons[run.id]}"
        for run in result.runs
        if run.id in result.rejection_reasons
    )
    print_message(
        f"{format_count(result.rerun_count, 're-run')}. The scores of "
        f"{format_count(len(result.verified_submissions), 'run')} equal the local ones. "
        f"The runs are saved in {result.directory}"
    )
    changes = result.leaderboard_changes
    change_summary = (
        f"{format_count(len(changes.removed), 'row')} removed and {format_count(len(changes.added), 'row')} added"
    )
    if replace_rows:
        print_message(f"Leaderboard: {change_summary}")
    elif any(changes):
        print_notices([f"The leaderboard is out of date. To have {change_summary}, run again with --replace-rows."])


def _print_scores(scores_by_heading: dict[str, dict[str, float]]) -> None:
    printable_scores = {
        heading: {escape_control_characters(key): score for key, score in scores.items()}
        for heading, scores in scores_by_heading.items()
    }
    click.echo(format_text_table(build_score_table(printable_scores), right_align=True))


def _build_score_change_table(result: "RescoreResult") -> TableCells:
    """Return a table with the first and the current primary score of each verified run in `result`."""
    key = str(result.primary_key)
    rows = [["Run", "Team", "Submission", f"First {key}", f"{key} now"]]
    for run in result.runs:
        if verified := result.verified_submissions.get(run.id):
            scores = [format_score(submission.scores.get(key)) for submission in (run.submissions[0], verified)]
            rows.append([str(run.id), run.owner, str(verified.id), *scores])
    return rows


def _print_table(cells: TableCells) -> None:
    click.echo(format_text_table([list(map(escape_control_characters, row)) for row in cells]))
