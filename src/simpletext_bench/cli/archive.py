"""The commands `archive` and `reproduce`."""

from pathlib import Path

import click

from simpletext_bench.cli.options import EXISTING_DIRECTORY, EXISTING_FILE, OUTPUT_DIRECTORY
from simpletext_bench.errors import InputError, escape_control_characters, format_count

_MAX_PRINTED_DIFFERENCES = 10  # for each subtask


@click.command("archive")
@click.option(
    "-o",
    "--output",
    "output_path",
    type=click.Path(path_type=Path),
    required=True,
    help="A new directory, or a file named NAME.zip. An unmodified earlier archive is replaced.",
)
@click.option("--release-references", is_flag=True, help="Include the secret references of the phases that have ended.")
@click.option("--phase", metavar="NAME", help="Archive this phase's runs and results. Default: the official phase.")
@click.option("--settings", type=EXISTING_FILE, help="The organiser's settings. Default: competition.yaml.")
@click.option("--data", type=EXISTING_DIRECTORY, help="The data root. Default: the settings' `data`.")
def archive_command(
    output_path: Path, release_references: bool, phase: str | None, settings: Path | None, data: Path | None
) -> None:
    """Write a lab's data, runs and results as a citable data set.

    It uses the runs that `results` or `collect` saved, and contacts no server. The setting `archive` gives the authors
    and the licence. Addresses, judges' names and data without an open licence are omitted.
    """
    from simpletext_bench.api.archive.builder import archive_lab

    archive = archive_lab(output_path, settings, data, phase=phase, release_references=release_references)
    click.echo(
        f"Wrote {output_path}, with {format_count(archive.file_count, 'file')}. `simpletext reproduce` in it says:"
    )
    click.echo(archive.report)


@click.command("reproduce")
@click.argument("directory", type=EXISTING_DIRECTORY, default=".")
@click.option("-o", "--output", "output_directory", type=OUTPUT_DIRECTORY, help="Also write the recomputed tables.")
@click.option("--allow-unchecked", is_flag=True, help="Exit with status 0 even if no score can be checked.")
def reproduce_command(directory: Path, output_directory: Path | None, allow_unchecked: bool) -> None:
    """Recompute an archive's scores, and check them.

    DIRECTORY is an unpacked archive, by default the working directory. Its plugins are executed. The exit status is 1
    if a file or a score differs. Scores that depend on an omitted file are named. If all do, the exit status is 2.
    """
    from simpletext_bench.api.archive.reproduction import reproduce_archive

    subtasks = reproduce_archive(directory, output_directory)
    for subtask in subtasks:
        if subtask.differences:
            summary = f"MISMATCH in {format_count(len(subtask.differences), 'value')}"
        else:
            state = (
                "reproduced"
                if not subtask.limitations
                else "partly reproduced"
                if subtask.checked_count
                else "not reproduced"
            )
            summary = f"{state}, {subtask.checked_count:,} of {format_count(subtask.run_count, 'run')}"
        details = [*subtask.differences[:_MAX_PRINTED_DIFFERENCES], *subtask.limitations]
        click.echo("\n  ".join(map(escape_control_characters, [f"{subtask.name}: {summary}.", *details])))
    if any(subtask.differences for subtask in subtasks):
        raise click.exceptions.Exit(1)
    is_unchecked = any(item.limitations for item in subtasks) and not any(item.checked_count for item in subtasks)
    if is_unchecked and not allow_unchecked:
        raise InputError("The checksums match, but no score was checked. Put the omitted files at their paths.")
