"""The scoring program. It validates the submission again, because participants can write to ingestion's output."""

import json
import traceback
from dataclasses import replace
from pathlib import Path

from simpletext_bench.bundled_plugins import load_bundled_plugins
from simpletext_bench.codabench.programs.phase_config import (
    REPORT_FILE,
    SCORES_FILE,
    TRIVIAL_SCORES_FILE,
    PhaseConfig,
    ReferenceVisibility,
)
from simpletext_bench.codabench.programs.plugin_isolation import (
    LogStreams,
    find_plugin_file,
    is_run_rejection,
    open_log_streams,
)
from simpletext_bench.codabench.programs.submission_files import get_latest_submission_directory, validate_submission
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, InvalidRunError, PluginError
from simpletext_bench.filesystem import FileContents, write_files
from simpletext_bench.formats.archives import RESERVED_NAME_HINT, RESERVED_NAMES
from simpletext_bench.formats.writers import serialize_json
from simpletext_bench.formats.yaml import read_yaml
from simpletext_bench.reports.html import render_rejection_report, render_run_report
from simpletext_bench.reports.sections import ReportSection, build_scored_section, build_sealed_section
from simpletext_bench.reports.terminal import format_result, format_warnings
from simpletext_bench.scoring.floor import Floor
from simpletext_bench.scoring.scorer import COVERAGE_SPEC, Scorer
from simpletext_bench.scoring.statistics import Scores
from simpletext_bench.scoring.validation import Verdict

_WORKER_STATUS_FILE = "metadata"  # the worker adds this file to ingestion's output
_WITHHELD_NOTE = "The run is valid, but its scores are withheld. The leaderboard shows placeholders that sort last."


def score(inputs: Path, output: Path) -> int:
    """Score the submission, and write scores.json and the report. On any error, write only a report of that error.

    Args:
        inputs: The directory with the phase's reference data in `ref`, and ingestion's output in `res`.
        output: The directory from which Codabench reads the results.

    Returns:
        The exit status: 0 for a valid submission, 1 for a rejected one, and 2 for an error in the bundle.

    Example:
        sys.exit(score(Path("/app/input"), Path("/app/output")))
    """
    log = open_log_streams()
    try:
        load_bundled_plugins()
        files, exit_status = _build_output_files(inputs / "ref", inputs / "res", log), 0
    except (Exception, SystemExit) as error:  # a plugin may call sys.exit
        public_error = InvalidRunError(*error.args) if is_run_rejection(error) else _redact_error(error)
        print(public_error.format_message(), file=log.stderr)
        files, exit_status = {REPORT_FILE: render_rejection_report(public_error)}, public_error.exit_status
    write_files(output, files)
    return exit_status


def compute_submission_scores(reference_data: Path, submission: Path) -> Scores:
    """Return the content of scores.json for `submission`, a zip or a directory. Raise InvalidRunError if rejected."""
    phase_config = PhaseConfig.load(reference_data)
    scores: dict[Collection, Scores | None] = {}
    for collection, verdict in validate_submission(submission, reference_data, phase_config).items():
        if verdict is None:
            scores[collection] = None
        elif phase_config.references is ReferenceVisibility.SEALED or verdict.is_withheld:
            scores[collection] = {COVERAGE_SPEC.key: verdict.coverage}
        else:
            scorer = Scorer(collection)
            run_scores = scorer.score(verdict).scores
            if phase_config.references is ReferenceVisibility.UPLOADED:
                run_scores = scorer.groups.remove_withheld_scores(run_scores, verdict, scorer.primary.key)
            scores[collection] = run_scores
    return phase_config.build_leaderboard_scores(scores)


def _build_output_files(reference_data: Path, ingestion_output: Path, log: LogStreams) -> FileContents:
    """Validate and score the submission in `ingestion_output`, print the results, and return the files to write."""
    phase_config = PhaseConfig.load(reference_data)
    submission = get_latest_submission_directory(ingestion_output)
    if submission.is_dir():
        verdicts = validate_submission(submission, reference_data, phase_config)
    else:  # ingestion failed before copying the submission, so use the worker's copy
        verdicts = validate_submission(ingestion_output, reference_data, phase_config, [_WORKER_STATUS_FILE])
    if _indicates_submitted_metadata(ingestion_output / _WORKER_STATUS_FILE):
        raise InvalidRunError(
            f"The zip must not have a file named {' or '.join(RESERVED_NAMES)} at its root. {RESERVED_NAME_HINT}"
        )
    sections = {
        collection: _build_report_section(verdict, collection, phase_config, reference_data)
        for collection, verdict in verdicts.items()
        if verdict
    }
    for section in sections.values():
        print(format_warnings(section.result.warnings), end="", file=log.stderr)
        print(format_result(section.result, section.grouping), *section.notes, sep="\n", file=log.stdout)
    scores = phase_config.build_leaderboard_scores(
        {collection: sections[collection].result.scores if collection in sections else None for collection in verdicts}
    )
    return {REPORT_FILE: render_run_report(list(sections.values())), SCORES_FILE: serialize_json(scores)}


def _indicates_submitted_metadata(status_file: Path) -> bool:
    """Return whether the worker's `status_file` shows that the submitted zip had a `metadata` file.

    The worker of Codabench 1.25 records the exit code of its command. Newer workers copy it over their status file.
    """
    if not status_file.is_file():
        return False
    try:
        status = read_yaml(status_file)
    except InputError:
        return True
    return not isinstance(status, dict) or "command" in status or status.get("exitCode") is not None


def _build_report_section(
    verdict: Verdict, collection: Collection, phase_config: PhaseConfig, reference_data: Path
) -> ReportSection:
    """Return the subtask's section of the report, with only the results that `phase_config` allows to publish."""
    if phase_config.references is ReferenceVisibility.SEALED:
        return build_sealed_section(verdict, collection)
    if verdict.is_withheld:
        return replace(build_sealed_section(verdict, collection), notes=[_WITHHELD_NOTE])
    floor_path = reference_data / phase_config.get_subtask_directory(collection.subtask) / TRIVIAL_SCORES_FILE
    floor = Floor.from_json(json.loads(floor_path.read_bytes()))
    return build_scored_section(verdict, Scorer(collection), floor, phase_config.detail_level)


def _redact_error(error: BaseException) -> InputError:
    """Return an error with the type and location of `error` but without its message, which may quote a reference."""
    return InputError(
        f"The scoring program failed ({_describe_cause(error)}). This is not an error in the run. "
        "Please tell the organisers, who can see the full message with `simpletext score`."
    )


def _describe_cause(error: BaseException) -> str:
    if isinstance(error, PluginError) and error.file_name:
        return f"{error.exception_type or 'an invalid score or declaration'} in the plugin {error.file_name}"
    if plugin_file := find_plugin_file(error):
        return f"{type(error).__name__} in the plugin {plugin_file}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    cause = str(error) if isinstance(error, ImportError) else type(error).__name__
    if isinstance(error, OSError) and error.strerror:  # such as "No space left on device"
        cause = error.strerror
    return f"{cause} in {Path(frame.filename).name}, line {frame.lineno}"
