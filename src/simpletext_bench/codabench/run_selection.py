"""What the `results` setting says about the runs that `collect` saved, for the commands that act on Codabench."""

from pathlib import Path

from simpletext_bench.codabench.bundle.subtask import find_split_directory, load_subtask_collection
from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.codabench.eligibility import EligibilityCriteria, mark_ineligible_runs
from simpletext_bench.codabench.rule_matching import RuleMatch
from simpletext_bench.codabench.submission_log import SubmissionLog
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.datasets.collection import Collection


def match_collected_runs(
    settings: CompetitionSettings,
    subtask_name: str,
    log: SubmissionLog,
    directory: Path,
    collection: Collection | None = None,
) -> dict[int, RuleMatch]:
    """Return the match of each run of `log`, which is saved in `directory`, by `CollectedRun.id`.

    The result is empty if `settings.results` names no run. Run ids are read with `collection`, by default the
    subtask's split for the phase of `log`.
    """
    rules = settings.results
    if not (rules.exclude or rules.unofficial or rules.accept_late):
        return {}
    if collection is None:
        subtask = settings.get_subtask(subtask_name)
        split_directory, _ = find_split_directory(subtask, settings.data_directory, log.phase)
        collection, _ = load_subtask_collection(subtask, split_directory, with_references=False)
    files = [RunFile(run.file, directory / run.file, team=run.owner) for run in log.runs]
    selection = mark_ineligible_runs(files, collection, EligibilityCriteria().with_subtask(settings, subtask_name))
    return {run.id: match for run, match in zip(log.runs, selection.matches, strict=True)}
