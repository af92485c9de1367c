"""Access to a competition on Codabench: creating it, patching it, and identifying the parts of its phases."""

import tempfile
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.codabench.remote.bundle_archive import (
    PHASE_PART_TYPES,
    TASK_PART_TYPES,
    BundleArchive,
    PartDescriptor,
    open_bundle_archive,
)
from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient, NotFoundError, wrap_response_errors
from simpletext_bench.errors import InputError, InvalidBundleError, SimpleTextError, format_choices, format_value

type DescriptorsByTask = dict[str, dict[str, PartDescriptor]]  # by the Codabench task's name, then by part type

BUNDLE_DATASET_TYPE = "competition_bundle"


@dataclass(frozen=True)
class LivePart:
    """A data set or program that a phase uses on Codabench."""

    id: int
    key: str
    descriptor: PartDescriptor | None  # None if the content is unknown
    is_descriptor_stored: bool


@dataclass(frozen=True)
class LivePhase:
    """A phase on Codabench, with its only task and its parts."""

    record: ApiRecord
    task: ApiRecord
    parts: dict[str, LivePart]  # by part type

    def find_descriptor(self, part_type: str) -> PartDescriptor | None:
        return self.parts[part_type].descriptor if part_type in self.parts else None

    @property
    def data_descriptor(self) -> PartDescriptor | None:
        return self.find_descriptor("reference_data") or self.find_descriptor("input_data")

    @property
    def references(self) -> ReferenceVisibility:
        """The visibility of the references, which is assumed to be sealed if it is unknown."""
        if self.data_descriptor:
            return ReferenceVisibility(str(self.data_descriptor.references))
        # Only a phase with public references is built without public data.
        return ReferenceVisibility.SEALED if "public_data" in self.parts else ReferenceVisibility.PUBLIC


@wrap_response_errors()
def upload_bundle(client: CodabenchClient, bundle_path: Path) -> str:
    """Create an unpublished competition from the bundle at `bundle_path`, without recording it, and return its URL."""
    competition_id = wait_for_competition(client, client.upload_dataset(bundle_path, BUNDLE_DATASET_TYPE)["status_id"])
    store_bundle_descriptors(client, competition_id, bundle_path)
    return client.get_competition_url(competition_id)


def wait_for_competition(client: CodabenchClient, status_id: int) -> int:
    """Wait for the unpacking `status_id`, and return the competition's id. Raise `InvalidBundleError` if it fails."""
    creation = client.poll_until(
        f"competitions/{status_id}/creation_status/", lambda record: record["status"] in ("Finished", "Failed")
    )
    if creation["status"] == "Failed":
        raise InvalidBundleError(f"Codabench reports: {' '.join(str(creation.get('details')).split())}")
    competition_id: int = creation["resulting_competition"]
    return competition_id


def store_bundle_descriptors(client: CodabenchClient, competition_id: int, bundle_path: Path | None) -> None:
    """Store the descriptors of a new competition's parts, from `bundle_path` or else from the server's copy.

    Errors are ignored, because descriptors are optional: without them, an update downloads the bundle.
    """
    with (
        suppress(SimpleTextError),
        open_bundle_archive(bundle_path) if bundle_path else nullcontext() as bundle,
        wrap_response_errors(),
    ):
        competition = fetch_competition_as_organizer(client, competition_id)
        store_part_descriptors(client, fetch_live_phases(client, competition, bundle))


def fetch_queues(client: CodabenchClient) -> list[ApiRecord]:
    """Return the queues that the account may use. A competition's record may have only its queue's id and name."""
    return client.get_list("queues/?public=true")


def fetch_competition_as_organizer(client: CodabenchClient, competition_id: int) -> ApiRecord:
    """Return the competition's record. Raise `InputError` if the token does not belong to an organiser."""
    competition: ApiRecord = client.get(f"competitions/{competition_id}/")
    if "phases" in competition and "whitelist_emails" not in competition:  # Only organisers receive the whitelist.
        raise InputError(f"The token does not belong to an organiser of {format_value(competition['title'])}.")
    return competition


def find_phase(phases: list[ApiRecord], name: str) -> ApiRecord | None:
    """Return the record in `phases` called `name`, ignoring case, or None."""
    return next((phase for phase in phases if phase["name"].casefold() == name.casefold()), None)


def get_phase(phases: list[ApiRecord], name: str) -> ApiRecord:
    """Return the record in `phases` called `name`, ignoring case. Raise `InputError` if there is none."""
    if phase := find_phase(phases, name):
        return phase
    choices = format_choices(name, [phase["name"] for phase in phases])
    raise InputError(f"Unknown phase {format_value(name)}. Expected {choices}.")


def patch_competition(client: CodabenchClient, competition: ApiRecord, changes: ApiRecord, *, idempotent: bool) -> None:
    """Apply `changes`, which has the structure of a GET response, to `competition` in one transaction.

    Codabench deletes the whitelist, and any phase, task or download, that the request omits. The unchanged values are
    therefore sent back, and `competition` must be freshly fetched.
    """
    body = {"id": competition["id"], "whitelist_emails": competition["whitelist_emails"], **changes}
    if "phases" in changes or "leaderboards" in changes:  # The API accepts neither without the other.
        updated_competition = competition | changes
        body["leaderboards"] = updated_competition["leaderboards"]
        body["phases"] = [_build_phase_body(phase) for phase in updated_competition["phases"]]
    client.request("PATCH", f"competitions/{competition['id']}/", body, idempotent=idempotent)


def fetch_live_phases(
    client: CodabenchClient, competition: ApiRecord, original_bundle: BundleArchive | None = None
) -> dict[str, LivePhase]:
    """Return the phases of `competition` by case-folded name.

    A part without a stored descriptor is looked up in `original_bundle`, the bundle that the competition was created
    from, which by default is downloaded on first use.
    """

    @cache
    def load_original_descriptors() -> DescriptorsByTask:
        if original_bundle:
            return _get_descriptors(original_bundle)
        return _download_descriptors(client, competition["id"])

    def build_part(dataset: ApiRecord, part_type: str, task: ApiRecord) -> LivePart:
        descriptor = PartDescriptor.from_description(dataset["description"])
        is_descriptor_stored = descriptor is not None
        if descriptor is None and dataset["was_created_by_competition"]:
            descriptor = load_original_descriptors().get(task["name"], {}).get(part_type)
        return LivePart(dataset["id"], dataset["key"], descriptor, is_descriptor_stored)

    live_phases = {}
    for phase in competition["phases"]:
        task = fetch_phase_task(client, competition, phase)
        datasets = _fetch_task_datasets(client, competition, task)
        datasets |= {part_type: phase[part_type] for part_type in PHASE_PART_TYPES if phase[part_type]}
        parts = {part_type: build_part(dataset, part_type, task) for part_type, dataset in datasets.items()}
        live_phases[phase["name"].casefold()] = LivePhase(phase, task, parts)
    return live_phases


def fetch_phase_task(client: CodabenchClient, competition: ApiRecord, phase: ApiRecord) -> ApiRecord:
    """Return the record of the only Codabench task of `phase`."""
    if len(phase["tasks"]) != 1:
        raise InputError(
            f"Phase {format_value(phase['name'])} must have exactly one task on Codabench, as in a bundle, got "
            f"{len(phase['tasks'])}. Edit the phase's tasks on Codabench."
        )
    try:
        task: ApiRecord = client.get(f"tasks/{phase['tasks'][0]['id']}/")
    except NotFoundError:
        raise _build_creator_error(competition) from None
    return task


def store_part_descriptors(client: CodabenchClient, live_phases: dict[str, LivePhase]) -> None:
    """Save each known descriptor that is not yet stored as its part's description on Codabench."""
    for phase in live_phases.values():
        for part in phase.parts.values():
            if part.descriptor and not part.is_descriptor_stored:
                body = {"description": part.descriptor.to_description()}
                client.request("PATCH", f"datasets/{part.id}/", body, idempotent=True)


def _build_phase_body(phase: ApiRecord) -> ApiRecord:
    """Convert `phase` from the structure of a GET response to that of a PATCH request."""
    tasks = [
        {"task": task["key"], "phase": phase.get("id"), "order_index": index}
        for index, task in enumerate(phase["tasks"])
    ]
    downloads = {
        part_type: {"value": phase[part_type]["key"]} if phase.get(part_type) else None
        for part_type in PHASE_PART_TYPES
    }
    return phase | downloads | {"tasks": tasks}


def _build_creator_error(competition: ApiRecord) -> InputError:
    return InputError(
        "Codabench restricts a competition's tasks to the account that created it. "
        f"Use the token of {competition['created_by']}."
    )


def _fetch_task_datasets(client: CodabenchClient, competition: ApiRecord, task: ApiRecord) -> dict[str, ApiRecord]:
    """Return the records of the data sets of `task`, by part type. One of another account has no description."""
    summaries = {part_type: task[part_type] for part_type in TASK_PART_TYPES if task[part_type]}
    datasets = {}
    for part_type, summary in summaries.items():
        with suppress(NotFoundError):
            datasets[part_type] = client.get(f"datasets/{summary['id']}/")
    if summaries and not datasets:  # Newer versions show a collaborator the task, but none of its data sets.
        raise _build_creator_error(competition)
    unknown_fields = {"description": None, "was_created_by_competition": False}
    return {part_type: datasets.get(part_type, summary | unknown_fields) for part_type, summary in summaries.items()}


def _get_descriptors(bundle: BundleArchive) -> DescriptorsByTask:
    return {
        phase.task_entry["name"]: {part_type: part.descriptor for part_type, part in phase.parts.items()}
        for phase in bundle.phases
    }


def _download_descriptors(client: CodabenchClient, competition_id: int) -> DescriptorsByTask:
    """Return the descriptors of the bundle that the competition was created from, or {} if it is unavailable."""
    bundle_record = client.get(f"competitions/{competition_id}/get_files/").get("bundle")
    if bundle_record is None:  # The organiser has deleted it.
        return {}
    with tempfile.TemporaryDirectory() as directory:
        bundle_path = Path(directory, "original.zip")
        try:
            client.download_file(bundle_record["url"], bundle_path)
            with open_bundle_archive(bundle_path) as bundle:
                return _get_descriptors(bundle)
        except (NotFoundError, InvalidBundleError):
            return {}
