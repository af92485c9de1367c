"""Safety checks for an update: which changes are rejected, and which release references. Sends no requests."""

from datetime import datetime

from simpletext_bench.codabench.programs.phase_config import DEMO_TITLE_SUFFIX, ReferenceVisibility
from simpletext_bench.codabench.remote.bundle_archive import BundleArchive, BundlePhase
from simpletext_bench.codabench.remote.client import ApiRecord
from simpletext_bench.codabench.remote.differences import (
    find_primary_score_key,
    get_phase_datetime,
    list_dropped_score_keys,
)
from simpletext_bench.codabench.remote.live_competition import LivePhase, find_phase
from simpletext_bench.errors import InputError, format_value

_VISIBILITY_ORDER = [ReferenceVisibility.SEALED, ReferenceVisibility.UPLOADED, ReferenceVisibility.PUBLIC]


def check_same_competition(competition: ApiRecord, live_phases: dict[str, LivePhase], bundle: BundleArchive) -> None:
    """Raise `InputError` unless `bundle` is a version of `competition`, so that a mistyped id overwrites nothing."""
    live_descriptors = [phase.data_descriptor for phase in live_phases.values() if phase.data_descriptor]
    descriptor_pairs = [(old, phase.reference_descriptor) for old in live_descriptors for phase in bundle.phases]
    shares_subtask = any(set(old.subtasks) & set(new.subtasks) for old, new in descriptor_pairs)
    shares_sources = any(set(old.sources) & set(new.sources) for old, new in descriptor_pairs)
    live_title, new_title = competition["title"], bundle.manifest["title"]
    if not shares_subtask and not (live_title == new_title.strip() and (shares_sources or not live_descriptors)):
        raise InputError(
            f"{bundle.name} is not a bundle of competition {competition['id']}, {live_title}. Check the id. "
            "To rename a subtask, first set its new title on Codabench, and leave its sources unchanged."
        )
    if new_title.endswith(DEMO_TITLE_SUFFIX) and not live_title.endswith(DEMO_TITLE_SUFFIX) and not shares_sources:
        raise InputError(
            f"{bundle.name} has demo data, but competition {competition['id']} has other data. "
            "Rebuild it from your collections with `simpletext bundle --data DIRECTORY`."
        )
    phase_entries = [phase.manifest_entry for phase in bundle.phases]
    for live_phase in competition["phases"]:
        if not find_phase(phase_entries, live_phase["name"]):
            raise InputError(
                f"{bundle.name} lacks the phase {format_value(live_phase['name'])}, and an update never removes a "
                "phase. Keep it in the settings, or first rename or delete it on Codabench."
            )


def list_leaderboard_errors(live_leaderboard: ApiRecord, bundle: BundleArchive) -> list[str]:
    """Return an error for dropped columns and for a new primary column, unless the bundle's settings confirm them."""
    confirmed_changes = bundle.manifest.get("agreed_changes", {})
    errors = []
    dropped_keys = list_dropped_score_keys(live_leaderboard, bundle.leaderboard)
    if not set(dropped_keys) <= set(confirmed_changes.get("dropped_columns", [])):
        errors.append(
            f"Dropping a column deletes its scores. To confirm, add `dropped_columns: [{', '.join(dropped_keys)}]` "
            "under `leaderboard` in the settings, and rebuild the bundle."
        )
    old_primary, new_primary = find_primary_score_key(live_leaderboard), find_primary_score_key(bundle.leaderboard)
    if new_primary not in (old_primary, confirmed_changes.get("new_primary")):
        errors.append(
            f"The leaderboard's primary score would be {new_primary} instead of {old_primary}. To confirm, add "
            f"`new_primary: {new_primary}` under `leaderboard` in the settings, and rebuild the bundle."
        )
    return errors


def list_coverage_errors(live_phase: LivePhase, new_phase: BundlePhase) -> list[str]:
    """Return an error if `min_coverage` rises in a started phase, because rescoring could reject accepted runs."""
    if live_phase.record["status"] == "Next" or live_phase.data_descriptor is None:
        return []
    old_minimum, new_minimum = live_phase.data_descriptor.min_coverage, new_phase.reference_descriptor.min_coverage
    if new_minimum <= old_minimum:
        return []
    return [
        f"Phase {format_value(new_phase.name)} has started, and a min_coverage of {new_minimum:g} could reject runs "
        f"that it accepted. Set `min_coverage: {old_minimum:g}` for it in the settings, and rebuild the bundle."
    ]


def list_reference_releases(
    live_phases: dict[str, LivePhase], bundle: BundleArchive
) -> list[tuple[LivePhase, ReferenceVisibility]]:
    """Return each of `live_phases` whose references `bundle` would make more visible, with the new visibility."""
    new_visibilities = [(phase, _compute_new_visibility(phase, bundle)) for phase in live_phases.values()]
    return [
        (phase, visibility) for phase, visibility in new_visibilities if is_more_visible(visibility, phase.references)
    ]


def is_more_visible(visibility: ReferenceVisibility, other: ReferenceVisibility) -> bool:
    return _VISIBILITY_ORDER.index(visibility) > _VISIBILITY_ORDER.index(other)


def is_phase_open(live_phase: LivePhase, new_phase: BundlePhase, now: datetime) -> bool:
    """Return whether `live_phase` accepts runs `now`, or would be open or reopened under the dates of `new_phase`."""
    start, end = get_phase_datetime(new_phase, "start"), get_phase_datetime(new_phase, "end")
    has_started = live_phase.record["status"] != "Next" or start is None or start <= now
    return live_phase.record["status"] == "Current" or (has_started and (end is None or end > now))


def _compute_new_visibility(live_phase: LivePhase, bundle: BundleArchive) -> ReferenceVisibility:
    """Return the highest visibility that `bundle` gives to references for the old or new sources of `live_phase`.

    Besides the phase's own setting, another phase or the starting kit may contain those references.
    """
    new_phase = bundle.get_phase(live_phase.record["name"])
    source_digests = set(new_phase.reference_descriptor.sources)
    if live_phase.data_descriptor:
        source_digests.update(live_phase.data_descriptor.sources)
    return max(new_phase.references, compute_source_visibility(source_digests, bundle), key=_VISIBILITY_ORDER.index)


def compute_source_visibility(source_digests: set[str], bundle: BundleArchive) -> ReferenceVisibility:
    """Return the highest visibility that any part of `bundle` gives to references for one of `source_digests`."""
    visibilities = [ReferenceVisibility.SEALED]
    for phase in bundle.phases:
        for part_type, part in phase.parts.items():
            if source_digests.intersection(part.descriptor.answered_sources):
                is_server_only = part_type == "reference_data" and phase.references is not ReferenceVisibility.PUBLIC
                visibilities.append(ReferenceVisibility.UPLOADED if is_server_only else ReferenceVisibility.PUBLIC)
    return max(visibilities, key=_VISIBILITY_ORDER.index)
