"""The archive's copy of the collected submissions: their logs, and a zip for each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from simpletext_bench.api.archive.redaction import Redactor, remove_url_credentials
from simpletext_bench.api.archive.runs import ArchivedRun, convert_runs, list_public_answer_keys, redact_log
from simpletext_bench.api.archive.splits import SplitPlan
from simpletext_bench.api.lab_results import LabResults
from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.codabench.lab import (
    CompetitionRegistry,
    group_subtask_names,
    select_competition_records,
)
from simpletext_bench.codabench.submission_log import SUBMISSION_LOG_FILE, SubmissionLog
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.writers import serialize_zip

type RunsByPath = dict[str, dict[str, ArchivedRun]]  # by the zip's path in the archive, then by subtask name


def stage_submissions(
    directory: Path,
    settings: CompetitionSettings,
    official: LabResults,
    logs: Mapping[Path, SubmissionLog | None],
    plan: SplitPlan,
    redactor: Redactor,
) -> RunsByPath:
    """Write the redacted competitions.json and submission logs into `directory`, and return the converted runs."""
    records = select_competition_records(settings)
    public_records = {
        name: replace(record, server=remove_url_credentials(record.server)) for name, record in records.items()
    }
    CompetitionRegistry(directory, public_records, {}, {}).save()
    results_by_name = {results.name: results for results in official.subtasks}
    runs: RunsByPath = defaultdict(dict)
    for runs_directory, names in group_subtask_names(
        {name: results.runs_directory for name, results in results_by_name.items()}
    ).items():
        if (log := logs[runs_directory]) is None:
            raise InputError(f"{runs_directory / SUBMISSION_LOG_FILE}: no such file. Run `simpletext collect`.")
        relative_directory = runs_directory.relative_to(settings.directory)
        public_log = redact_log(log, list_public_answer_keys(settings, names), redactor)
        public_log.save(directory / relative_directory)
        paths = {run.id: (relative_directory / run.file).as_posix() for run in public_log.runs}
        for name in names:
            split = plan.get_official_split(settings, name)
            other_names = [*settings.subtasks, *records] if len(names) > 1 else [name]
            for run in convert_runs(results_by_name[name], log, split, other_names, redactor):
                runs[paths[run.submission_id]][name] = run
        for collected_run in log.runs:  # one that enters none of the subtasks
            if paths[collected_run.id] not in runs and (runs_directory / collected_run.file).exists():
                runs[paths[collected_run.id]][names[0]] = ArchivedRun(collected_run.id, None, None, "Not a valid run.")
    return dict(runs)


def serialize_runs(runs: RunsByPath, with_omitted: bool) -> FileContents:
    """Return each zip of `runs`. An invalid run is a placeholder, and so is an omitted one unless `with_omitted`."""

    def select_content(run: ArchivedRun) -> bytes:
        return run.content if run.content and (with_omitted or not run.omission_reason) else run.placeholder

    return {
        path: serialize_zip({f"{name}.json": select_content(run) for name, run in runs_by_subtask.items()})
        for path, runs_by_subtask in runs.items()
    }
