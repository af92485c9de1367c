"""The rule for which runs are eligible, shared by `compare`, `pool` and `agreement`.

A run is eligible if it finished on Codabench, in the selected phase and before the deadline, enters the subtask, and is
not one of the organiser's baselines. A condition is skipped if nothing is known about it, as for a local file.
The organiser's `results` setting then assigns teams, makes exceptions and limits each team's runs.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from simpletext_bench.codabench.baseline_detection import find_baseline_uploads, may_be_baseline
from simpletext_bench.codabench.dates import format_utc, parse_utc_datetime
from simpletext_bench.codabench.result_rules import ResultRules
from simpletext_bench.codabench.rule_matching import RuleMatch, inspect_run, match_rules
from simpletext_bench.codabench.run_discovery import discover_run_files, find_other_subtasks, list_file_stems
from simpletext_bench.codabench.run_limits import find_superseded_runs
from simpletext_bench.codabench.run_names import RunNameIndex
from simpletext_bench.codabench.submission_log import FINISHED
from simpletext_bench.codabench.team_assignment import TEAM_QUESTION_KEY, assign_rule_teams
from simpletext_bench.codabench.upload_records import PhaseLabels, UploadRecord, build_upload_records, matches_phase
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.comparison.output_signatures import is_comparison_output
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, InvalidRunError, format_count, format_examples, format_value
from simpletext_bench.formats.archives import get_run_file_stem
from simpletext_bench.scoring.scorer import COVERAGE_SPEC
from simpletext_bench.scoring.validation import Verdict, validate_run

if TYPE_CHECKING:
    from simpletext_bench.codabench.config import CompetitionSettings, Phase, SubtaskSettings

_BASELINE_REASON = "It is a trivial baseline that the organiser submitted."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EligibilityCriteria:
    submission_lists: Sequence[Path] = ()  # Codabench's list of submissions, or its pages
    phase: str | None = None  # an id or a name
    deadline: datetime | None = None  # overrides the phase's end
    subtask: "SubtaskSettings | None" = None
    subtask_names: Sequence[str] = ()  # of all subtasks in the settings
    lab_title: str = ""
    rules: ResultRules = field(default_factory=ResultRules)
    teams: Mapping[str, str] = field(default_factory=dict)  # as `read_teams` returns them; they override `rules.teams`

    @property
    def subtask_phases(self) -> Sequence["Phase"]:
        return self.subtask.phases if self.subtask else ()

    @classmethod
    def parse(cls, submission_lists: Sequence[Path], phase: str | None, deadline: str | None) -> Self:
        """Create the criteria from a user's arguments. A `deadline` without a time means the end of that day."""
        parsed_deadline = parse_utc_datetime("`deadline=`", str(deadline), is_end=True) if deadline else None
        return cls(submission_lists, None if phase is None else str(phase), parsed_deadline)

    def with_subtask(self, settings: "CompetitionSettings", name: str) -> Self:
        """Return a copy for the subtask `name` of `settings`, under their `results`."""
        return replace(
            self,
            subtask=settings.get_subtask(name),
            subtask_names=list(settings.subtasks),
            lab_title=settings.title,
            rules=settings.results,
        )


class RunSelection(NamedTuple):
    files: list[RunFile]  # An ineligible file has an `exclusion_reason`.
    notices: list[str]
    matches: Sequence[RuleMatch] = ()  # one for each file, if the criteria have configured rules
    matched_names: frozenset[str] = frozenset()


def load_eligible_runs(
    paths: Sequence[Path], collection: Collection, criteria: EligibilityCriteria | None = None
) -> Iterator[Verdict]:
    """Yield the eligible, valid runs at `paths`, and log the reason for excluding each other one."""
    if not paths:
        return
    with open_eligible_runs(paths, collection, criteria or EligibilityCriteria()) as selection:
        for notice in selection.notices:
            logger.warning(notice)
        for file in selection.files:
            if file.exclusion_reason:
                logger.warning("Excluded %s: %s", file.name, file.exclusion_reason)
                continue
            try:
                yield validate_run(file.path, collection)
            except InvalidRunError as error:
                logger.warning("Excluded %s: %s", file.name, " ".join(error.reasons))


@contextmanager
def open_eligible_runs(
    paths: Sequence[Path], collection: Collection, criteria: EligibilityCriteria, ignored_paths: Sequence[Path] = ()
) -> Iterator[RunSelection]:
    """Find the runs at `paths`, and apply `mark_ineligible_runs`. Extracted files exist until the context exits.

    The submission lists, `ignored_paths` and the output files of an earlier comparison are not runs.
    """
    auxiliary_paths = [*criteria.submission_lists, *ignored_paths]

    def is_auxiliary_file(path: Path) -> bool:
        return path.exists() and (any(map(path.samefile, auxiliary_paths)) or is_comparison_output(path))

    with discover_run_files(paths, collection) as files:
        yield mark_ineligible_runs([file for file in files if not is_auxiliary_file(file.path)], collection, criteria)


def mark_ineligible_runs(
    files: Sequence[RunFile], collection: Collection, criteria: EligibilityCriteria
) -> RunSelection:
    """Set `exclusion_reason` on each of `files` that is ineligible under `criteria`.

    Raises:
        InputError: The phase is ambiguous or unknown, there is a deadline but no upload times, or the rules cannot be
            applied to `files`.
    """
    requires_status, rules = criteria.deadline is None and not criteria.subtask_phases, criteria.rules
    uploads = build_upload_records(files, criteria.submission_lists, criteria.phase or rules.phase, requires_status)
    if (
        not criteria.phase
        and rules.phase
        and any(matches_phase(upload.phase_labels, rules.phase) for upload in uploads)
    ):
        criteria = replace(criteria, phase=rules.phase)
    if criteria.deadline and not criteria.submission_lists and not all(upload.submission_log for upload in uploads):
        raise InputError("`deadline=` requires `submissions=`, which has the upload time of each run.")
    baseline_indices = find_baseline_uploads([file.path for file in files], uploads, collection)
    other_subtasks = find_other_subtasks(collection, criteria.subtask_names)
    marked_files, lateness_reasons = [], {}
    for index, (file, upload) in enumerate(zip(files, uploads, strict=True)):
        is_baseline = index in baseline_indices
        upload_reason = _BASELINE_REASON if is_baseline else _find_upload_exclusion_reason(upload, criteria)
        file_reason = _find_file_exclusion_reason(file, upload, collection, other_subtasks)
        marked_file = file._replace(
            exclusion_reason=upload_reason or file_reason, is_baseline=is_baseline, origin=upload.origin
        )
        if rules.is_configured and upload.submission_log:  # Results must not depend on the organiser's directories.
            marked_file = marked_file._replace(name=file.path.name)
        marked_files.append(
            inspect_run(marked_file, collection) if rules.is_configured and not file_reason else marked_file
        )
        if not upload_reason and (lateness_reason := _find_lateness_reason(upload, collection, criteria)):
            lateness_reasons[index] = lateness_reason
    if rules.is_configured:
        selection = _apply_rules(marked_files, lateness_reasons, collection, criteria)
    else:
        for index, reason in lateness_reasons.items():
            marked_files[index] = marked_files[index]._replace(exclusion_reason=reason)
        selection = RunSelection(marked_files, [])
        if criteria.subtask:  # The default teams are those of the official results.
            name_index = RunNameIndex(marked_files)
            teams, notices = assign_rule_teams(marked_files, rules, name_index, collection.task, criteria.teams)
            marked_files = [file._replace(team=team) for file, team in zip(marked_files, teams, strict=True)]
            selection = RunSelection(marked_files, notices)
    eligible_uploads = [
        upload
        for file, upload in zip(selection.files, uploads, strict=True)
        if file.is_superseded or not file.exclusion_reason
    ]
    _check_phase_selection(criteria.phase, uploads, eligible_uploads)
    return selection._replace(notices=_list_notices(eligible_uploads, collection, criteria) + selection.notices)


def _apply_rules(
    files: Sequence[RunFile], lateness_reasons: Mapping[int, str], collection: Collection, criteria: EligibilityCriteria
) -> RunSelection:
    """Apply `criteria.rules` to the inspected `files`, whose `exclusion_reason` does not cover lateness yet."""
    rules = criteria.rules
    files, matches, matched_names, notices = match_rules(
        files, set(lateness_reasons), rules, collection, criteria.teams
    )
    for index, (file, match) in enumerate(zip(files, matches, strict=True)):
        lateness_reason = None if match.is_accepted_late or match.is_unofficial else lateness_reasons.get(index)
        reason = file.exclusion_reason or match.exclusion_reason or lateness_reason
        files[index] = file._replace(exclusion_reason=reason, is_unofficial=match.is_unofficial)
    official_files = {
        index: file
        for index, file in enumerate(files)
        if file.is_valid and not file.exclusion_reason and not file.is_unofficial
    }
    for index, reason in find_superseded_runs(official_files, rules, collection.subtask).items():
        files[index] = files[index]._replace(exclusion_reason=reason, is_superseded=True)
    return RunSelection(files, notices, matches, matched_names)


def _find_upload_exclusion_reason(upload: UploadRecord, criteria: EligibilityCriteria) -> str | None:
    """Return why the phase or status of `upload` makes its run ineligible, or None."""
    if criteria.phase and upload.phase_labels and not matches_phase(upload.phase_labels, criteria.phase):
        return f"It was sent to another phase, {_format_phases([upload.phase_labels])}."
    if upload.status is None and criteria.submission_lists:
        return "It is not in the list of submissions."
    if upload.status not in (None, FINISHED):
        return f"Its status on the platform is {upload.status or 'missing'}, not {FINISHED}."
    return None


def _find_lateness_reason(upload: UploadRecord, collection: Collection, criteria: EligibilityCriteria) -> str | None:
    deadline = criteria.deadline or upload.phase_end or _find_configured_phase_end(upload, collection, criteria)
    if deadline and upload.created and upload.created.replace(microsecond=0) > deadline:
        upload_time = f"on {upload.created:%Y-%m-%d}" if upload.is_date_only else f"at {format_utc(upload.created)}"
        return f"It was sent {upload_time}, after the deadline of {format_utc(deadline)}."
    return None


def _find_file_exclusion_reason(
    file: RunFile, upload: UploadRecord, collection: Collection, other_subtasks: Sequence[str]
) -> str | None:
    """Return why `file` has no run for the subtask of `collection`, or None if it has one."""
    if file.rows is not None:  # The run is in memory.
        return None
    if upload.submission_log and not file.path.exists():
        return "Its zip is not in the directory; `simpletext collect` downloads it."
    # A competition with a single subtask scores a file of any name. It is recognised by its unprefixed score keys.
    if not other_subtasks or (upload.submission_log and upload.submission_log.has_score(COVERAGE_SPEC.key)):
        return None
    stems = list_file_stems(file.path)
    entered_subtasks = [name for name in other_subtasks if get_run_file_stem(name) in stems]
    if entered_subtasks and get_run_file_stem(collection.subtask) not in stems:
        return (
            f"It has a run for {format_examples(entered_subtasks, formatter=format_value)}, "
            f"but no file named after {format_value(collection.subtask)}."
        )
    return None


def _find_configured_phase_end(
    upload: UploadRecord, collection: Collection, criteria: EligibilityCriteria
) -> datetime | None:
    """Return the end that the settings give the phase of `upload`.

    If that phase is unknown, use the first phase on the split of `collection`, or else the last phase.
    """
    phases = criteria.subtask_phases
    labels = upload.phase_labels | {criteria.phase or ""}
    split = collection.setup.directory.name if collection.setup.directory else None
    candidates = [
        *(phase for phase in phases if matches_phase(labels, phase.name)),
        *(phase for phase in phases if phase.split == split),
        *phases[-1:],
    ]
    return candidates[0].end if candidates else None


def _check_phase_selection(
    phase: str | None, uploads: Sequence[UploadRecord], eligible_uploads: Sequence[UploadRecord]
) -> None:
    """Raise `InputError` if `phase` matches none of `uploads`, or is None while `eligible_uploads` span several."""
    if phase is None:
        phases = {upload.phase_labels for upload in eligible_uploads if upload.phase_labels}
        if len(phases) > 1:
            raise InputError(f"The runs are from several phases: {_format_phases(phases)}. Select one with `phase=`.")
    elif not any(matches_phase(upload.phase_labels, phase) for upload in uploads):
        raise InputError(
            f"`phase=`: no run is from phase {format_value(phase)}. The runs' phases are: "
            f"{_format_phases(upload.phase_labels for upload in uploads) or 'unknown'}. "
            "A bulk download has their ids, and `submissions=` has their names."
        )


def _list_notices(
    eligible_uploads: Sequence[UploadRecord], collection: Collection, criteria: EligibilityCriteria
) -> list[str]:
    """Return a notice for each condition that could not be verified, and for each conflict between deadlines."""
    notices = []
    if date_only_count := sum(upload.is_date_only for upload in eligible_uploads):
        notices.append(
            f"Codabench's bulk download has no status or upload time for {format_count(date_only_count, 'run')}. To "
            "exclude failed, cancelled and late runs, pass the list of submissions as `submissions=`, or download with "
            "`simpletext collect`."
        )
    if possible_baseline_count := sum(map(may_be_baseline, eligible_uploads)):
        notices.append(
            f"Kept {format_count(possible_baseline_count, 'run')} with a baseline's file name, because the organiser's "
            "account is unknown. `simpletext collect` records the account, so that its baselines are excluded."
        )
    has_team_question = criteria.subtask and TEAM_QUESTION_KEY in criteria.subtask.fact_sheet
    unknown_count = sum(bool(upload.owner) and upload.fact_sheet is None for upload in eligible_uploads)
    if has_team_question and unknown_count:
        notices.append(
            f"The fact sheet's team is unknown for {format_count(unknown_count, 'run')}, so their teams may differ "
            "from the leaderboard's. `simpletext collect` saves the fact sheets."
        )
    phase_ends = dict.fromkeys(
        (upload.phase_end, _find_configured_phase_end(upload, collection, criteria)) for upload in eligible_uploads
    )
    return notices + [
        f"The deadline is {format_utc(live_end)}, the phase's end on Codabench, although the settings have "
        f"{format_utc(configured_end)}. `deadline=` overrides both."
        for live_end, configured_end in phase_ends
        if live_end and configured_end and live_end != configured_end and not criteria.deadline
    ]


def _format_phases(phases: Iterable[PhaseLabels]) -> str:
    descriptions = {" or ".join(map(format_value, sorted(labels))) for labels in phases if labels}
    return format_examples(sorted(descriptions), max_count=10)
