"""The command `results`."""

from pathlib import Path

import click

from simpletext_bench.api.lab_output import LAB_TABLES_DIRECTORY, check_lab_output_directory, write_lab_results
from simpletext_bench.api.lab_results import compute_lab_results, download_lab
from simpletext_bench.cli.messages import print_message, print_notices
from simpletext_bench.cli.options import EXISTING_FILE, OUTPUT_DIRECTORY
from simpletext_bench.cli.remote_options import TOKEN_EPILOG, add_server_options, data_root_option, load_lab_project
from simpletext_bench.codabench.remote.lab_client import Outcome, open_lab_client, raise_for_outcomes
from simpletext_bench.comparison.lab_tables import build_summary_table
from simpletext_bench.comparison.table_model import format_terminal_table


@click.command("results", epilog=TOKEN_EPILOG)
@click.option("-o", "--output", type=OUTPUT_DIRECTORY, required=True, help="The directory for the results.")
@click.option("--offline", is_flag=True, help="Use the runs that are already collected. Requires no token.")
@click.option("--phase", metavar="NAME", help="The phase to rank.  [default: results.phase, or the last with an end]")
@click.option("--settings", type=EXISTING_FILE, help="The settings file.  [default: competition.yaml]")
@data_root_option
@add_server_options
def results_command(
    output: Path,
    offline: bool,
    phase: str | None,
    settings: Path | None,
    data: Path | None,
    server: str | None,
    timeout: float,
) -> None:
    """Write the official results and team reports of all subtasks.

    Collect the runs of every recorded subtask, and compare them under `results` in the settings. Write each subtask's
    tables and results page, the tables across subtasks, and each team's report with its contact address. No mail is
    sent. If a subtask fails, only the other subtasks' own files are written, and the exit status is not 0.
    """
    project = load_lab_project(settings, data)
    check_lab_output_directory(output, project.settings)
    addresses, errors = None, None
    if not offline:
        with open_lab_client(project.settings, (), server, timeout) as client:
            addresses, errors = download_lab(client, project.settings, phase)
    results = compute_lab_results(project, phase, collection_errors=errors)
    print_notices(results.notices)
    write_lab_results(results, output, addresses)
    if results.subtasks:
        click.echo(format_terminal_table(build_summary_table(results.subtasks)).rstrip())
    if results.failures:
        print_message(
            f"The results in {output} are incomplete: there are no tables in {LAB_TABLES_DIRECTORY}/ and no team "
            f"reports, and the files of {', '.join(results.failures)} were not updated."
        )
        raise_for_outcomes(Outcome[None]([name], error=error) for name, error in results.failures.items())
    print_message(f"Wrote {output}")
