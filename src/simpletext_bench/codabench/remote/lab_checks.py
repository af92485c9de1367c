"""Checks that a change to one competition does not release the references or held sources of another subtask.

The build compares the subtasks' settings with each other. These checks compare a bundle with the other subtasks' live
state, which differs from their settings until each has been updated.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from simpletext_bench.codabench.bundle.held_source_checks import check_held_sources
from simpletext_bench.codabench.bundle.leak_checks import check_reference_leaks
from simpletext_bench.codabench.bundle.subtask import Subtask, load_subtask
from simpletext_bench.codabench.config import Phase, Project, SubtaskSettings
from simpletext_bench.codabench.held_phases import get_held_splits
from simpletext_bench.codabench.lab import CompetitionRecord, read_competition_records
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.codabench.remote.bundle_archive import BundleArchive
from simpletext_bench.codabench.remote.client import CodabenchClient, wrap_response_errors
from simpletext_bench.codabench.remote.held_sources import is_phase_held
from simpletext_bench.codabench.remote.live_competition import (
    LivePhase,
    fetch_competition_as_organizer,
    fetch_live_phases,
)
from simpletext_bench.codabench.remote.update_checks import compute_source_visibility, is_more_visible
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.tasks.registry import TASKS

type LivePhases = dict[str, LivePhase]  # by case-folded name


class ReleaseFindings(NamedTuple):
    errors: list[str]  # releases that affect a phase that has not ended
    releases: list[str]  # the other releases, which require `release_references`


@dataclass
class ReleaseChecker:
    """Checks bundles against the other subtasks of `project`. It fetches each live competition at most once."""

    client: CodabenchClient
    project: Project
    _live_phases: dict[CompetitionRecord, LivePhases | None] = field(default_factory=dict)

    def check_bundle(self, bundle: BundleArchive, released: Mapping[str, ReferenceVisibility]) -> ReleaseFindings:
        """Return what sending `bundle` would release of other subtasks.

        Args:
            bundle: The bundle to upload, or to update a competition with.
            released: By case-folded name, the phases of `bundle` whose references become more visible, and how visible.
        """
        settings, findings = self.project.settings, ReleaseFindings([], [])
        records = read_competition_records(settings)
        known_names = settings.subtasks or TASKS
        shipped = [
            _apply_bundle_visibility(known_subtask, bundle)
            for known_subtask in map(settings.get_subtask, filter(known_names.__contains__, bundle.subtask_names))
        ]
        for name in dict.fromkeys([*records, *(settings.subtasks if released else [])]):
            if name in bundle.subtask_names:
                continue
            other = settings.get_subtask(name) if name in known_names else None
            live_phases = self._fetch_live_phases(records[name]) if name in records else {}
            affected_phases: dict[str, bool] = {}  # by name, whether `release_references` may confirm the release
            if live_phases and (other is None or any(subtask.task is other.task for subtask in shipped)):
                affected_phases |= _find_identical_phases(live_phases, bundle)
            for phase in self._iter_protected_phases(other, live_phases) if other else ():
                assert other is not None
                if self._is_disclosed(replace(other, phases=[phase]), shipped, released, name in records):
                    now = self.client.server_time
                    # Otherwise, subtasks that release their shared sources early would block each other.
                    is_hold_lifted = phase.hold_sources and phase.split not in get_held_splits(other.phases, now)
                    unheld = replace(other, phases=[replace(phase, hold_sources=False)])
                    affected_phases[phase.name] = (phase.end is not None and phase.end < now) or (
                        is_hold_lifted
                        and affected_phases.get(phase.name, True)
                        and not self._is_disclosed(unheld, shipped, released, name in records)
                    )
            for phase_name, is_confirmable in affected_phases.items():
                release = f"This would release secret data of subtask {name}, phase {format_value(phase_name)}"
                if live_phases is None:
                    findings.errors.append(f"{release}, whose competition {records[name].url} could not be read.")
                elif is_confirmable:
                    findings.releases.append(
                        f"{release}, which cannot be undone. To confirm, add `release_references=True`."
                    )
                else:
                    findings.errors.append(
                        f"{release}, which has not ended, on Codabench or in the settings. "
                        "Wait, or change that subtask in a separate update."
                    )
        return findings

    def _fetch_live_phases(self, record: CompetitionRecord) -> LivePhases | None:
        """Return the phases of the competition, or None if it is on another server or cannot be read."""
        if record not in self._live_phases and record.server == self.client.server_url:
            try:
                with wrap_response_errors():
                    competition = fetch_competition_as_organizer(self.client, record.competition_id)
                    self._live_phases[record] = fetch_live_phases(self.client, competition)
            except InputError:
                self._live_phases[record] = None
        return self._live_phases.get(record)

    def _iter_protected_phases(self, subtask: SubtaskSettings, live_phases: LivePhases | None) -> Iterator[Phase]:
        """Yield the phases of `subtask` with the lower visibility and later dates of `live_phases` or the settings.

        Without a live counterpart, the first phase of each split is assumed to be sealed. The sources of a split are
        held only until its first phase starts.
        """
        seen_splits, started_splits = set(), set()
        for phase in subtask.phases:
            if not (self.project.data_directory / subtask.data / phase.split).is_dir():
                continue
            if live_phase := (live_phases or {}).get(phase.name.casefold()):
                live_end = live_phase.record["end"] and datetime.fromisoformat(live_phase.record["end"])
                is_less_visible = is_more_visible(phase.references, live_phase.references)
                start = max(phase.start, datetime.fromisoformat(live_phase.record["start"]))
                if start <= self.client.server_time:
                    started_splits.add(phase.split)
                yield replace(
                    phase,
                    references=live_phase.references if is_less_visible else phase.references,
                    hold_sources=(phase.hold_sources or is_phase_held(live_phase))
                    and phase.split not in started_splits,
                    start=start,
                    end=max(phase.end, live_end) if phase.end and live_end else None,
                )
            elif not live_phases and phase.split not in seen_splits:
                is_secret = phase.references is not ReferenceVisibility.PUBLIC
                yield replace(phase, references=ReferenceVisibility.SEALED) if is_secret else phase
            seen_splits.add(phase.split)

    def _is_disclosed(
        self,
        secret: SubtaskSettings,
        shipped: Sequence[SubtaskSettings],
        released: Mapping[str, ReferenceVisibility],
        is_live: bool,
    ) -> bool:
        """Return whether the `shipped` subtasks disclose the only phase of `secret`."""
        (phase,) = secret.phases
        if phase.references is ReferenceVisibility.PUBLIC and not phase.hold_sources:
            return False
        if is_live and self._has_leak(shipped, secret):
            return True
        # A build tolerates that a few secret items are public, but a release must not add any. The check of uploaded
        # against sealed references is the one that rejects every shared item.
        released_subtasks = [
            replace(subtask, phases=phases, training_splits=())
            for subtask in shipped
            if (
                phases := [
                    replace(own_phase, references=ReferenceVisibility.UPLOADED)
                    for own_phase in subtask.phases
                    if is_more_visible(released.get(own_phase.name.casefold(), phase.references), phase.references)
                ]
            )
        ]
        sealed = replace(secret, phases=[replace(phase, references=ReferenceVisibility.SEALED)])
        return self._has_leak(released_subtasks, sealed)

    def _has_leak(self, shipped: Sequence[SubtaskSettings], secret: SubtaskSettings) -> bool:
        if not shipped:
            return False
        shipped_subtasks, secret_subtask = (
            list(map(self._load_subtask, shipped)),
            self._load_subtask(replace(secret, training_splits=())),
        )
        try:
            check_reference_leaks(shipped_subtasks, [secret_subtask])
            check_held_sources(shipped_subtasks, [secret_subtask], self.client.server_time)
        except InputError:
            return True
        return False

    def _load_subtask(self, subtask: SubtaskSettings) -> Subtask:
        return load_subtask(subtask, self.project.data_directory)


def _apply_bundle_visibility(subtask: SubtaskSettings, bundle: BundleArchive) -> SubtaskSettings:
    """Return `subtask` as `bundle` ships it, which may have been built from earlier settings: without held phases."""
    visibilities = {phase.name.casefold(): phase.references for phase in bundle.phases}
    held_names = {phase.name.casefold() for phase in bundle.phases if phase.is_held}
    phases = [
        replace(phase, references=visibilities.get(phase.name.casefold(), phase.references), hold_sources=False)
        for phase in subtask.phases
        if phase.name.casefold() not in held_names
    ]
    return replace(subtask, phases=phases)


def _find_identical_phases(live_phases: LivePhases, bundle: BundleArchive) -> dict[str, bool]:
    """Return whether each of `live_phases` has ended, by name, if `bundle` releases references for the same sources.

    Unlike the comparison of texts, this also finds a phase or a split that the settings no longer have.
    """
    return {
        phase.record["name"]: phase.record["status"] == "Previous"
        for phase in live_phases.values()
        if phase.data_descriptor
        and is_more_visible(compute_source_visibility(set(phase.data_descriptor.sources), bundle), phase.references)
    }
