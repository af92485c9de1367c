"""The tables of results that an archive may contain."""

from dataclasses import replace

from simpletext_bench.api.archive.layout import (
    RESULTS_DIRECTORY,
)
from simpletext_bench.api.archive.manifest import ArchiveManifest
from simpletext_bench.api.archive.redaction import Redactor
from simpletext_bench.api.lab_output import build_lab_files
from simpletext_bench.api.lab_results import LabResults
from simpletext_bench.comparison.batch import RejectedRun
from simpletext_bench.comparison.lab_tables import SubtaskResults
from simpletext_bench.comparison.results import Comparison
from simpletext_bench.filesystem import FileContents, prefix_paths

_PUBLIC_LAB_TABLES = ("best-by-team", "counts-by-team")


def restore_reasons(staged: LabResults, official: LabResults, redactor: Redactor) -> LabResults:
    """Return `staged` with the official reasons for exclusion, which differ for an invalid run's placeholder."""

    def get_submission_id(run: RejectedRun) -> int | None:
        return run.run_file.origin.submission_id if run.run_file else None

    def restore_comparison(comparison: Comparison, official_comparison: Comparison) -> Comparison:
        reasons = {get_submission_id(run): run.reason for run in official_comparison.rejected}
        rejected = [
            run
            if not run.run_file or run.run_file.is_valid or run.run_file.exclusion_reason
            else run._replace(reason=redactor.redact_prose(reasons.get(get_submission_id(run), run.reason)))
            for run in comparison.rejected
        ]
        return replace(comparison, rejected=rejected)

    official_by_name = {results.name: results for results in official.subtasks}
    subtasks: list[SubtaskResults] = [
        replace(results, comparison=restore_comparison(results.comparison, official_by_name[results.name].comparison))
        for results in staged.subtasks
    ]
    return replace(staged, subtasks=subtasks)


def build_result_files(results: LabResults, manifest: ArchiveManifest) -> FileContents:
    """Return the tables of `results`. Where references are omitted, return only those that participants see."""
    secret_names = {name for name, subtask in manifest.subtasks.items() if subtask.is_public}

    def is_included(path: str) -> bool:
        directory, _, name = path.partition("/")
        if directory in manifest.subtasks:
            return directory not in secret_names or name == "results.md"
        return not secret_names or name.partition(".")[0] in _PUBLIC_LAB_TABLES

    files = {path: content for path, content in build_lab_files(results).items() if is_included(path)}
    return prefix_paths(RESULTS_DIRECTORY, files)
