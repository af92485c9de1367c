"""The ingestion program. Codabench ignores its exit status, so its verdict only informs the participant."""

import shutil
import sys
from pathlib import Path

from simpletext_bench.bundled_plugins import load_bundled_plugins
from simpletext_bench.codabench.programs.phase_config import PhaseConfig
from simpletext_bench.codabench.programs.submission_files import get_next_submission_directory, validate_submission
from simpletext_bench.errors import SimpleTextError
from simpletext_bench.reports.terminal import format_verdict, format_warnings


def ingest(input_data: Path, submitted: Path, output: Path) -> int:
    """Copy the participant's files to where the scoring program reads them, validate them and print the verdict.

    Args:
        input_data: The directory with the phase's configuration and sources.
        submitted: The directory with the participant's unpacked zip.
        output: The directory that Codabench passes to the scoring program. Its previous content is deleted.

    Returns:
        The exit status: 0 for a valid submission, 1 for a rejected one, and 2 for an error in the bundle.

    Example:
        sys.exit(ingest(Path("/app/input_data"), Path("/app/ingested_program"), Path("/app/output")))
    """
    # The older worker has already copied the submission here. In a subdirectory, no submitted file can replace ours.
    _clear_directory(output)
    submission = shutil.copytree(submitted, get_next_submission_directory(output, submitted))
    try:
        load_bundled_plugins()  # this program has no references, so their output may be shown
        verdicts = validate_submission(submission, input_data, PhaseConfig.load(input_data))
    except SimpleTextError as error:
        print(error.format_message(), file=sys.stderr)
        return error.exit_status
    for verdict in filter(None, verdicts.values()):
        print(format_warnings(verdict.warnings), end="", file=sys.stderr)
        print(format_verdict(verdict))
    return 0


def _clear_directory(directory: Path) -> None:
    """Create `directory` if it is missing, and delete its content."""
    directory.mkdir(exist_ok=True)
    for entry in directory.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
