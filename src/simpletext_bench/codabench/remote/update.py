"""The `update` workflow: plan the changes that make a live competition match a bundle, and apply them.

Planning only reads. Each step of applying leaves a working competition, and a new plan contains the remaining steps.
"""

import base64
import json
import logging
import tempfile
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.codabench.remote.bundle_archive import (
    PHASE_PART_TYPES,
    TASK_PART_TYPES,
    BundleArchive,
    BundlePart,
    BundlePhase,
)
from simpletext_bench.codabench.remote.client import (
    ApiRecord,
    CodabenchClient,
    UnknownOutcomeError,
    wrap_response_errors,
)
from simpletext_bench.codabench.remote.differences import compute_competition_diff, get_phase_datetime
from simpletext_bench.codabench.remote.held_sources import is_phase_held, list_hold_errors
from simpletext_bench.codabench.remote.live_competition import (
    LivePhase,
    fetch_competition_as_organizer,
    fetch_live_phases,
    fetch_phase_task,
    fetch_queues,
    get_phase,
    patch_competition,
    store_part_descriptors,
)
from simpletext_bench.codabench.remote.update_checks import (
    check_same_competition,
    is_phase_open,
    list_coverage_errors,
    list_leaderboard_errors,
    list_reference_releases,
)
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.writers import serialize_zip

type DatasetKeys = dict[str, str]  # Codabench's key of each changed part of a phase, by part type

logger = logging.getLogger(__name__)


@dataclass
class UpdatePlan:
    competition_id: int
    bundle: BundleArchive
    live_phases: dict[str, LivePhase]
    summary_lines: list[str]  # the differences, for the organiser
    notices: list[str]
    errors: list[str]  # reasons why the plan cannot be applied
    reference_releases: list[str] = field(default_factory=list)  # the changes that require `release_references`
    logo_and_queue_changes: ApiRecord = field(default_factory=dict)

    def find_live_phase(self, phase: BundlePhase) -> LivePhase | None:
        return self.live_phases.get(phase.name.casefold())

    @property
    def changes_data(self) -> bool:
        """Whether the plan uploads a part that may contain sources or references."""
        return any(
            not part_type.endswith("_program")
            for phase in self.bundle.phases
            for part_type in _list_changed_part_types(self.find_live_phase(phase), phase)
        )


@wrap_response_errors()
def plan_update(client: CodabenchClient, competition_id: int, bundle: BundleArchive) -> UpdatePlan:
    """Compare the competition with `bundle`, without changing it. Raise `InputError` if they are unrelated."""
    competition = fetch_competition_as_organizer(client, competition_id)
    live_phases = fetch_live_phases(client, competition)
    check_same_competition(competition, live_phases, bundle)
    diff = compute_competition_diff(competition, bundle)
    errors = list_leaderboard_errors(competition["leaderboards"][0], bundle)
    plan = UpdatePlan(competition_id, bundle, live_phases, diff.summary_lines, diff.notices, errors)
    _plan_logo_change(client, competition, plan)
    _plan_queue_change(client, competition, plan)
    for phase in bundle.phases:
        plan.errors += list_hold_errors(phase, client.server_time)
        if live_phase := plan.find_live_phase(phase):
            _plan_part_changes(live_phase, phase, plan)
            _plan_held_sources(live_phase, phase, plan, client.server_time)
            plan.errors += list_coverage_errors(live_phase, phase)
    _plan_reference_releases(plan, client.server_time)
    return plan


@wrap_response_errors()
def apply_update(client: CodabenchClient, plan: UpdatePlan, release_references: bool) -> None:
    """Apply `plan`. Raise `InputError` if it has errors, or releases references without `release_references`."""
    if errors := plan.errors or ([] if release_references else plan.reference_releases):
        raise InputError(*errors, "Nothing was changed.")
    try:
        store_part_descriptors(client, plan.live_phases)
        keys_by_phase = _upload_changed_parts(client, plan)
        # Fetch the competition again, because it may have changed during the uploads.
        competition = fetch_competition_as_organizer(client, plan.competition_id)
        # Update the columns before the programs, because Codabench discards a score that has no column.
        _update_competition(client, competition, plan, keys_by_phase)
        for phase in plan.bundle.phases:
            if live_phase := plan.find_live_phase(phase):
                task = fetch_phase_task(client, competition, live_phase.record)
                _update_task(client, task, phase, keys_by_phase[phase.name])
    except UnknownOutcomeError as error:
        raise InputError(error.failure_message, "Run `update` again: it applies only the remaining changes.") from None


def _list_changed_part_types(live_phase: LivePhase | None, phase: BundlePhase) -> list[str]:
    return [
        part_type
        for part_type, part in phase.parts.items()
        if live_phase is None or live_phase.find_descriptor(part_type) != part.descriptor
    ]


def _get_name_and_description(task: ApiRecord) -> ApiRecord:
    return {key: (task.get(key) or "").strip() for key in ("name", "description")}


def _plan_part_changes(live_phase: LivePhase, phase: BundlePhase, plan: UpdatePlan) -> None:
    subject = f"Phase {format_value(phase.name)}"
    changed_part_types = _list_changed_part_types(live_phase, phase)
    if live_phase.references is not phase.references:
        plan.summary_lines.append(f"{subject}, references: {live_phase.references} -> {phase.references}")
    for part_type in changed_part_types:
        is_unknown = part_type in live_phase.parts and live_phase.find_descriptor(part_type) is None
        change = "replaces a file of unknown content" if is_unknown else "changed"
        plan.summary_lines.append(f"{subject}, {part_type}: {change}")
    if _get_name_and_description(live_phase.task) != _get_name_and_description(phase.task_entry):
        plan.summary_lines.append(f"{subject}: the task's name or description changed")
    if live_phase.record["status"] == "Next":
        return
    live_sources = live_phase.data_descriptor.sources if live_phase.data_descriptor else []
    if live_sources and live_sources != phase.reference_descriptor.sources:
        plan.notices.append(f"{subject} has started, and its sources change: runs for the old sources may fail.")
    affects_scores = "reference_data" in changed_part_types or "scoring_program" in changed_part_types
    if affects_scores and not is_phase_held(live_phase) and phase.references is not ReferenceVisibility.SEALED:
        plan.notices.append(f"{subject}: runs keep their old scores until you run `simpletext rescore`.")


def _plan_held_sources(live_phase: LivePhase, phase: BundlePhase, plan: UpdatePlan, now: datetime) -> None:
    """Describe the release or withdrawal of held sources, and check it against the server's time `now`."""
    subject = f"Phase {format_value(phase.name)}"
    if phase.is_held and not is_phase_held(live_phase):
        plan.summary_lines.append(f"{subject}: its sources are withdrawn until it starts")
    elif is_phase_held(live_phase) and not phase.is_held:
        plan.summary_lines.append(f"{subject}: the held sources become public")
        if not _is_due(phase, plan.bundle, now):
            plan.reference_releases.append(
                f"The held sources of phase {format_value(phase.name)} would become public before it starts, which "
                "cannot be undone. To confirm, add `release_references=True`."
            )


def _is_due(phase: BundlePhase, bundle: BundleArchive, now: datetime) -> bool:
    """Return whether `phase`, or another phase of `bundle` with the same sources, has started at `now`."""
    return any(
        (get_phase_datetime(other, "start") or now) <= now
        for other in bundle.phases
        if other.reference_descriptor.sources == phase.reference_descriptor.sources
    )


def _plan_reference_releases(plan: UpdatePlan, now: datetime) -> None:
    for live_phase, visibility in list_reference_releases(plan.live_phases, plan.bundle):
        name = live_phase.record["name"]
        outcome = "be uploaded to Codabench" if visibility is ReferenceVisibility.UPLOADED else "become public"
        release = f"The {live_phase.references} references of phase {format_value(name)} would {outcome}"
        if is_phase_open(live_phase, plan.bundle.get_phase(name), now):
            plan.errors.append(
                f"{release}, but the phase is open, now or under the new dates. "
                f"Keep them {live_phase.references} until it has ended."
            )
        else:
            plan.reference_releases.append(
                f"{release}, which cannot be undone. To confirm, add `release_references=True`."
            )


def _plan_logo_change(client: CodabenchClient, competition: ApiRecord, plan: UpdatePlan) -> None:
    file_name = plan.bundle.manifest["image"]
    logo = plan.bundle.members[file_name].read()
    try:
        is_unchanged = bool(competition["logo"]) and client.read_from_storage(competition["logo"]) == logo
    except InputError as error:
        plan.notices.append(f"The logo was not compared. {error}")
        return
    if not is_unchanged:
        plan.summary_lines.append("Logo: changed")
        encoded_logo = base64.b64encode(logo).decode()
        plan.logo_and_queue_changes["logo"] = json.dumps({"file_name": file_name, "data": encoded_logo})


def _plan_queue_change(client: CodabenchClient, competition: ApiRecord, plan: UpdatePlan) -> None:
    vhost, live_queue = plan.bundle.manifest.get("queue", "").lower(), competition["queue"]
    if not vhost or (live_queue and live_queue.get("vhost") == vhost):
        return
    new_queue = next((queue for queue in fetch_queues(client) if queue["vhost"] == vhost), None)
    if new_queue and live_queue and new_queue["id"] == live_queue["id"]:
        return
    if new_queue:
        old_name = format_value(live_queue["name"]) if live_queue else "shared"
        plan.summary_lines.append(f"Queue: {old_name} -> {format_value(new_queue['name'])}")
        plan.logo_and_queue_changes["queue"] = new_queue["id"]
    else:
        plan.errors.append(f"`queue` must be the vhost of a queue that this account may use, got {vhost}.")


def _upload_changed_parts(client: CodabenchClient, plan: UpdatePlan) -> dict[str, DatasetKeys]:
    """Return the keys of the changed parts by phase name, uploading only content that no phase has on Codabench."""
    keys_by_content = {
        (part_type, part.descriptor.digest): part.key
        for live_phase in plan.live_phases.values()
        for part_type, part in live_phase.parts.items()
        if part.descriptor
    }
    keys_by_phase: dict[str, DatasetKeys] = {phase.name: {} for phase in plan.bundle.phases}
    for phase in plan.bundle.phases:
        for part_type in _list_changed_part_types(plan.find_live_phase(phase), phase):
            content_id = part_type, phase.parts[part_type].descriptor.digest
            if content_id not in keys_by_content:
                logger.info("Uploading %s for %s", part_type, phase.name)
                keys_by_content[content_id] = _upload_part(client, phase.parts[part_type])
            keys_by_phase[phase.name][part_type] = keys_by_content[content_id]
    return keys_by_phase


def _upload_part(client: CodabenchClient, part: BundlePart) -> str:
    """Upload `part` as a data set, and return its key."""
    with tempfile.TemporaryDirectory() as directory:
        zip_path = Path(directory, f"{part.part_type}.zip")
        zip_path.write_bytes(serialize_zip(part.read_files()))
        key: str = client.upload_dataset(zip_path, part.part_type, description=part.descriptor.to_description())["key"]
    return key


def _update_competition(
    client: CodabenchClient, competition: ApiRecord, plan: UpdatePlan, keys_by_phase: dict[str, DatasetKeys]
) -> None:
    """Update everything except the tasks of existing phases. Create the task of each new phase."""
    changes = compute_competition_diff(competition, plan.bundle).changes | plan.logo_and_queue_changes
    phase_records = [dict(record) for record in (competition | changes)["phases"]]
    for phase in plan.bundle.phases:
        record, new_keys = get_phase(phase_records, phase.name), keys_by_phase[phase.name]
        record |= {part_type: {"key": new_keys[part_type]} for part_type in PHASE_PART_TYPES if part_type in new_keys}
        if "id" not in record:
            task_keys = {part_type: new_keys[part_type] for part_type in TASK_PART_TYPES}
            task_body = _get_name_and_description(phase.task_entry) | task_keys
            record["tasks"] = [client.request("POST", "tasks/", task_body, idempotent=False)]
    if phase_records != competition["phases"]:
        changes["phases"] = phase_records
    if changes:  # The request is not idempotent, because it may create pages, columns and phases.
        patch_competition(client, competition, changes, idempotent=False)


def _update_task(client: CodabenchClient, task: ApiRecord, phase: BundlePhase, new_keys: DatasetKeys) -> None:
    changed_keys = {part_type: new_keys[part_type] for part_type in TASK_PART_TYPES if part_type in new_keys}
    name_and_description = _get_name_and_description(phase.task_entry)
    if changed_keys or _get_name_and_description(task) != name_and_description:
        # Codabench clears a part that the request omits.
        current_keys = {part_type: task[part_type]["key"] for part_type in TASK_PART_TYPES if task[part_type]}
        body = name_and_description | current_keys | changed_keys
        client.request("PATCH", f"tasks/{task['id']}/", body, idempotent=True)
