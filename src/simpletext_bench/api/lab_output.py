"""The files of `simpletext results`. Only CONTACTS_FILE has the addresses from the list of participants."""

import csv
import io
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from simpletext_bench.api.lab_results import LabResults
from simpletext_bench.api.output_manifest import replace_output_files
from simpletext_bench.codabench.config import COMBINED_BUNDLE_NAME, CompetitionSettings
from simpletext_bench.codabench.lab import SUBMISSIONS_DIRECTORY
from simpletext_bench.comparison.lab_tables import SubtaskResults, build_lab_tables, list_teams
from simpletext_bench.comparison.latex import render_latex_table
from simpletext_bench.comparison.output import build_comparison_files
from simpletext_bench.comparison.output_signatures import TEAM_REPORTS_DIRECTORY, is_comparison_output
from simpletext_bench.comparison.participant_reports import (
    build_report_file_name,
    redact_comparison,
    render_lab_reports,
    render_results_page,
)
from simpletext_bench.comparison.table_model import serialize_table_csv
from simpletext_bench.comparison.teams import normalize_team_name
from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.filesystem import FileContents, prefix_paths
from simpletext_bench.formats.spreadsheets import serialize_csv, unescape_cell
from simpletext_bench.reports.html import render_template

logger = logging.getLogger(__name__)

# Neither name is valid for a subtask, whose directory is beside these.
LAB_TABLES_DIRECTORY, PRIVATE_DIRECTORY = COMBINED_BUNDLE_NAME, "private"
CONTACTS_FILE = f"{PRIVATE_DIRECTORY}/contacts.csv"
MANIFEST_FILE = ".simpletext-results.json"
_GITIGNORE_FILE = f"{PRIVATE_DIRECTORY}/.gitignore"


def check_lab_output_directory(output_directory: Path, settings: CompetitionSettings) -> None:
    """Raise `InputError` if the files in `output_directory` would be read as runs."""
    submissions_directory = settings.directory / SUBMISSIONS_DIRECTORY
    if output_directory.resolve().is_relative_to(submissions_directory.resolve()):
        raise InputError(f"`output_directory=` must be outside {submissions_directory}, which holds the runs.")


def build_lab_files(results: LabResults) -> FileContents:
    """Render each subtask's files and, unless a subtask failed, the tables across subtasks."""
    files: FileContents = {}
    for subtask in results.subtasks:
        files |= prefix_paths(subtask.name, _build_subtask_files(subtask))
    if not results.failures:
        files |= prefix_paths(LAB_TABLES_DIRECTORY, _build_table_files(results.subtasks))
    return files


def write_lab_results(results: LabResults, output_directory: Path, addresses: Mapping[str, str] | None = None) -> None:
    """Write the files of `build_lab_files`, the teams' reports and their contacts, and remove outdated ones.

    `addresses` is by account, and defaults to those in the existing CONTACTS_FILE. If a subtask failed, its earlier
    files and the contacts remain, and all other files across subtasks are removed.
    """
    files = build_lab_files(results)
    if not results.failures:
        teams = list_teams(results.subtasks)
        comparisons = [redact_comparison(subtask.public_comparison) for subtask in results.subtasks]
        files |= prefix_paths(f"{PRIVATE_DIRECTORY}/{TEAM_REPORTS_DIRECTORY}", render_lab_reports(comparisons, teams))
        if addresses is None:
            addresses = _read_addresses(output_directory / CONTACTS_FILE)
        files |= {CONTACTS_FILE: _serialize_contacts(results.subtasks, teams, addresses), _GITIGNORE_FILE: b"*\n"}
    retained_paths = [*results.failures, CONTACTS_FILE, _GITIGNORE_FILE]
    replace_output_files(output_directory / MANIFEST_FILE, files, retained_paths, is_comparison_output)


def _build_subtask_files(subtask: SubtaskResults) -> FileContents:
    if not subtask.comparison.entries:
        return {"results.md": render_results_page(redact_comparison(subtask.public_comparison), ())}
    files = build_comparison_files(subtask.comparison, subtask.public_comparison, (), {})
    return {name: content for name, content in files.items() if not name.startswith(f"{TEAM_REPORTS_DIRECTORY}/")}


def _build_table_files(subtasks: Sequence[SubtaskResults]) -> FileContents:
    tables = build_lab_tables(subtasks)
    return {
        "tables.html": render_template("lab.html", heading="Results of all subtasks", subtasks=subtasks, tables=tables),
        **{f"{table.name}.csv": serialize_table_csv(table) for table in tables},
        **{f"{table.name}.tex": render_latex_table(table) for table in tables},
    }


def _serialize_contacts(
    subtasks: Sequence[SubtaskResults], teams: Mapping[str, str], addresses: Mapping[str, str]
) -> bytes:
    """Return a row for each account of each team, and log the rows that need the organiser's attention."""
    accounts_by_team: dict[str, set[str]] = {team: set() for team in teams.values()}
    for subtask in subtasks:
        for run in subtask.comparison.list_runs():
            if run.team and run.origin.account:
                accounts_by_team[teams[normalize_team_name(run.team)]].add(run.origin.account)
    rows, teams_by_account = [["team", "account", "email", "report"]], dict[str, list[str]]()
    for team, accounts in accounts_by_team.items():
        report_path = f"{TEAM_REPORTS_DIRECTORY}/{build_report_file_name(team)}"
        rows += [[team, account, addresses.get(account, ""), report_path] for account in sorted(accounts) or [""]]
        for account in sorted(accounts):
            teams_by_account.setdefault(account, []).append(team)
    for account, account_teams in teams_by_account.items():
        if len(account_teams) > 1:
            logger.warning(
                "The account %s has runs in several teams: %s. If they are one team, list it under `results.teams`.",
                format_value(account),
                format_examples(account_teams, formatter=format_value),
            )
    if unreachable := [team for team, accounts in accounts_by_team.items() if not any(map(addresses.get, accounts))]:
        logger.warning("%s has no address for %s.", CONTACTS_FILE, format_examples(unreachable, formatter=format_value))
    return serialize_csv(rows)


def _read_addresses(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    rows = csv.DictReader(io.StringIO(path.read_text(encoding="utf-8", errors="replace")))
    return {unescape_cell(row.get("account") or ""): unescape_cell(row.get("email") or "") for row in rows}
