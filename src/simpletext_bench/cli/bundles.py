"""The commands `init`, `check`, `bundle` and `rehearse`. Each imports its own workflow, to save start-up time."""

import json
import sys
from pathlib import Path

import click

from simpletext_bench.cli.messages import print_message, print_notices
from simpletext_bench.cli.options import EXISTING_DIRECTORY, EXISTING_FILE, EXISTING_PATH, OUTPUT_DIRECTORY
from simpletext_bench.cli.output_checks import (
    BUNDLE_OUTPUT,
    REHEARSAL_REPORT_OUTPUT,
    REHEARSAL_SCORES_OUTPUT,
    check_output_directory,
    mark_rehearsal_report,
)
from simpletext_bench.codabench.programs.phase_config import REPORT_FILE, SCORES_FILE
from simpletext_bench.datasets.template import DEMO_DATA_DIRECTORY, SETTINGS_FILE, USER_DATA_DIRECTORY, copy_template
from simpletext_bench.errors import escape_control_characters
from simpletext_bench.filesystem import FileContents, write_files
from simpletext_bench.reports.tables import build_score_table, format_text_table
from simpletext_bench.tasks.registry import TASKS

_REHEARSAL_OUTPUTS = {SCORES_FILE: REHEARSAL_SCORES_OUTPUT, REPORT_FILE: REHEARSAL_REPORT_OUTPUT}
_NEXT_STEPS = f"""\
  1. Try the demo data: simpletext bundle --task simplification
  2. Edit {SETTINGS_FILE}: the title, the phases, and `data: {USER_DATA_DIRECTORY}` for your own data.
  3. Import each split: simpletext import files --task TASK --split dev --sources FILE --references FILE
  4. Build the bundles: simpletext bundle"""


@click.command("init")
@click.argument("directory", type=OUTPUT_DIRECTORY)
def init_command(directory: Path) -> None:
    """Create an organiser's directory: settings, pages and demo data.

    The directory needs nothing but the command `simpletext`. The output lists the next steps.
    """
    copy_template(directory)
    click.echo(f"Created {directory}. In that directory:\n{_NEXT_STEPS}")


@click.command("check")
@click.argument("bundle", type=EXISTING_PATH)
def check_command(bundle: Path) -> None:
    """Find what Codabench would reject or mishandle in a bundle.

    BUNDLE is a zip or a directory. The exit status is 1 if it has errors.
    """
    from simpletext_bench.codabench.validation import validate_bundle

    print_notices(validate_bundle(bundle))
    click.echo(f"{bundle}: no errors.")


@click.command("bundle")
@click.option(
    "--task",
    "tasks",
    metavar="TASK",
    multiple=True,
    help="Build only the subtasks of this task. Repeatable.",
)
@click.option("--subtask", "subtasks", metavar="NAME", multiple=True, help="Build only this subtask. Repeatable.")
@click.option("--all", "with_models", is_flag=True, help="Also include the default metrics that need a neural model.")
@click.option("--combined", is_flag=True, help="Build one competition for all subtasks, as combined.zip.")
@click.option(
    "--data",
    type=EXISTING_DIRECTORY,
    help="The directory that contains the collections, as TASK/SPLIT/.  "
    f"[default: the settings' `data`, or {DEMO_DATA_DIRECTORY}]",
)
@click.option(
    "--settings", "settings_path", type=EXISTING_FILE, help=f"The lab's settings file.  [default: {SETTINGS_FILE}]"
)
@click.option(
    "-o", "--output", type=OUTPUT_DIRECTORY, default="dist", show_default=True, help="The directory for the zips."
)
def bundle_command(
    tasks: tuple[str, ...],
    subtasks: tuple[str, ...],
    with_models: bool,
    combined: bool,
    data: Path | None,
    settings_path: Path | None,
    output: Path,
) -> None:
    """Build a Codabench bundle for each subtask.

    If the settings list no subtasks, each task that has data is one subtask. For each bundle, print its size and the
    visibility of the references in each phase.
    """
    from simpletext_bench.codabench.bundle.builder import write_bundles
    from simpletext_bench.codabench.bundle.competition import plan_competitions
    from simpletext_bench.codabench.config import load_project

    settings, data_directory, notices = load_project(settings_path, data)
    print_notices(notices)
    for name in tasks:
        TASKS.load(name)  # Checked only now, because the settings' plugins may declare it.
    competitions, notices = plan_competitions(settings, data_directory, tasks, subtasks, with_models, combined)
    check_output_directory(output, {competition.file_name: BUNDLE_OUTPUT for competition in competitions})
    print_notices(notices)
    for bundle in write_bundles(competitions, output):
        print_notices(bundle.notices)
        title = escape_control_characters(bundle.competition.title)
        click.echo(f"{bundle.path}: {title}, {bundle.path.stat().st_size / 1e6:.1f} MB")
        visibilities = ", ".join(f"{phase.references} in {phase.name}" for phase in bundle.competition.settings.phases)
        click.echo(f"  References: {escape_control_characters(visibilities)}")
        size_rows = [[f"  {part}", f"{size / 1e3:,.0f} kB unpacked"] for part, size in bundle.part_sizes.items()]
        click.echo(format_text_table(size_rows, right_align=True))


@click.command("rehearse")
@click.argument("bundle", type=EXISTING_FILE)
@click.argument("run", type=EXISTING_PATH)
@click.option("--phase", metavar="NAME", help="The phase to submit the run to.  [default: the first]")
@click.option(
    "--python", metavar="EXE", help="The Python interpreter that runs the bundle's programs.  [default: this one]"
)
@click.option("-o", "--output", type=OUTPUT_DIRECTORY, help=f"A directory for {SCORES_FILE} and the HTML report.")
def rehearse_command(bundle: Path, run: Path, phase: str | None, python: str | None, output: Path | None) -> None:
    """Score a run with a bundle, as Codabench's workers would.

    Run the ingestion and scoring programs of the zip BUNDLE on RUN, on this machine, and print their logs, times and
    scores. The exit status is 1 if the submission would fail.
    """
    from simpletext_bench.codabench.rehearsal import rehearse_submission

    if output:
        check_output_directory(output, _REHEARSAL_OUTPUTS)
    rehearsal = rehearse_submission(bundle, run, phase, python or sys.executable)
    print_notices(rehearsal.notices)
    for program in rehearsal.program_results:
        log_lines = (program.stdout + program.stderr).splitlines()
        log = "".join(f"  {escape_control_characters(line)}\n" for line in log_lines)
        click.echo(f"Output of the {program.name} program:\n{log}", err=True)
    for program in rehearsal.program_results:
        click.echo(
            f"{program.name}: exit status {program.exit_status}, "
            f"{program.elapsed_seconds:.1f} s of {rehearsal.time_limit_seconds} s"
        )
    if output:
        _write_rehearsal_files(output, rehearsal.files)
    if rehearsal.failure:
        print_message(f"Failed in phase {rehearsal.phase}: {rehearsal.failure}.")
        sys.exit(1)
    click.echo(f"Finished in phase {escape_control_characters(rehearsal.phase)}, with equal results on both workers.\n")
    scores = json.loads(rehearsal.files[SCORES_FILE])
    click.echo(format_text_table(build_score_table({SCORES_FILE: scores}), right_align=True))


def _write_rehearsal_files(output_directory: Path, files: FileContents) -> None:
    """Write `files`, and delete a previous rehearsal's other outputs, which could be mistaken for new ones."""
    if REPORT_FILE in files:
        files = files | {REPORT_FILE: mark_rehearsal_report(files[REPORT_FILE])}
    write_files(output_directory, files)
    for file_name in _REHEARSAL_OUTPUTS.keys() - files.keys():
        if (output_directory / file_name).is_file():
            (output_directory / file_name).unlink()
