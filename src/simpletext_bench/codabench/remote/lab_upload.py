"""The workflows that add competitions to competitions.json: `upload` creates them, and `link` finds existing ones.

Starting a bundle's unpacking is not idempotent: each request creates a competition. An upload is therefore recorded as
pending before that request, and the next call asks the server what became of it.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from simpletext_bench.codabench.bundle.competition import Competition, plan_competitions
from simpletext_bench.codabench.config import Project
from simpletext_bench.codabench.lab import (
    CompetitionRecord,
    CompetitionRegistry,
    PendingUpload,
    group_subtask_names,
    load_competition_registry,
)
from simpletext_bench.codabench.remote.bundle_archive import open_bundle_archive
from simpletext_bench.codabench.remote.client import (
    DEFAULT_SERVER,
    CodabenchClient,
    UnknownOutcomeError,
    wrap_response_errors,
)
from simpletext_bench.codabench.remote.lab_bundles import write_temporary_bundle
from simpletext_bench.codabench.remote.lab_checks import ReleaseChecker
from simpletext_bench.codabench.remote.lab_client import Outcome, capture_outcome, open_recorded_client
from simpletext_bench.codabench.remote.live_competition import (
    BUNDLE_DATASET_TYPE,
    fetch_competition_as_organizer,
    fetch_live_phases,
    store_bundle_descriptors,
    wait_for_competition,
)
from simpletext_bench.errors import InputError, InvalidBundleError, format_value

_RETRY_HINT = "Run `upload` again: it creates no competition twice."

logger = logging.getLogger(__name__)


def open_upload_client(directory: Path, server: str | None, timeout: float) -> CodabenchClient:
    """Return a client for `server`, or else for the server that the lab in `directory` uses, or else the default."""
    registry = load_competition_registry(directory)
    recorded_servers = [entry.server for entry in registry.records.values()]
    recorded_servers += [upload.server for upload in registry.pending_uploads.values()]
    if server or not recorded_servers:
        return CodabenchClient(server or DEFAULT_SERVER, timeout)
    return open_recorded_client(registry, recorded_servers, None, timeout)


def upload_lab(
    client: CodabenchClient,
    project: Project,
    subtask_names: Sequence[str] = (),
    *,
    with_models: bool = False,
    combined: bool = False,
    new: bool = False,
) -> Iterator[Outcome[str]]:
    """Build, upload and record each selected competition that is not yet recorded, and yield its URL.

    Args:
        client: The client of the server to upload to.
        project: The lab's settings and data.
        subtask_names: The selected subtasks, by default all.
        with_models: Whether to include every default metric that needs a model.
        combined: Whether to create one competition for all selected subtasks.
        new: Whether to create a competition although one is recorded. It requires that only one is selected.

    Raises:
        InputError: The settings are invalid, or all selected competitions are already recorded.
    """
    competitions, notices = plan_competitions(
        project.settings, project.data_directory, (), subtask_names, with_models, combined, now=client.fetch_time()
    )
    if new and len(competitions) > 1:  # Otherwise, repeating a call that partly failed would duplicate the others.
        raise InputError("`new=True` replaces one competition at a time. Select it with `subtask=`.")
    registry = load_competition_registry(project.settings.directory)
    conflicts = [_find_recorded_conflict(registry, _list_names(competition), new) for competition in competitions]
    if all(conflicts):
        raise InputError(*filter(None, conflicts))
    for notice in notices:
        logger.warning("%s", notice)
    checker = ReleaseChecker(client, project)

    def build_and_upload(competition: Competition) -> str:
        with write_temporary_bundle(competition) as bundle:
            for notice in bundle.notices:
                logger.warning("%s", notice)
            return upload_recorded_bundle(checker, bundle.path, new)

    for competition, conflict in zip(competitions, conflicts, strict=True):
        if conflict:
            logger.info("%s: already uploaded", competition.name)
        else:
            yield capture_outcome(_list_names(competition), partial(build_and_upload, competition))


def upload_recorded_bundle(checker: ReleaseChecker, bundle_path: Path, new: bool) -> str:
    """Create a competition from `bundle_path`, or finish an interrupted upload of it. Record it, and return its URL."""
    client, registry = checker.client, load_competition_registry(checker.project.settings.directory)
    with open_bundle_archive(bundle_path) as bundle:
        names = bundle.subtask_names
        if conflict := _find_recorded_conflict(registry, names, new):
            raise InputError(conflict)
        findings = checker.check_bundle(bundle, {})
    for upload, pending_names in group_subtask_names(registry.pending_uploads).items():
        if set(names) & set(pending_names) and (record := _resume_upload(client, registry, pending_names, upload)):
            if set(names) != set(pending_names):
                raise InputError(f"An interrupted upload has created {record.url} for {', '.join(pending_names)}.")
            # The bundle may have been rebuilt since, so it does not describe this competition's parts.
            store_bundle_descriptors(client, record.competition_id, None)
            return record.url
    if findings.errors or findings.releases:
        raise InputError(*findings.errors or ["It would release another subtask's references. Update that one first."])
    record = _start_upload(client, registry, names, bundle_path)
    store_bundle_descriptors(client, record.competition_id, bundle_path)
    return record.url


def link_lab(client: CodabenchClient, project: Project, subtask_names: Sequence[str] = ()) -> Iterator[Outcome[str]]:
    """Record the account's competition with the title of each selected subtask, and yield its URL.

    A subtask that is recorded on the client's server keeps its competition.
    """
    competitions, _ = plan_competitions(project.settings, project.data_directory, subtasks=subtask_names)
    with wrap_response_errors():
        titles = {entry["id"]: entry["title"] for entry in client.get_list("competitions/?mine=true&type=any")}

    def link_by_title(planned: Competition) -> str:
        record = load_competition_registry(project.settings.directory).records.get(planned.name)
        if record and record.server == client.server_url:
            return record.url
        candidate_ids = [
            competition_id
            for competition_id, title in titles.items()
            if title in (planned.title.strip(), replace(planned, combined=True).title.strip())
            and planned.name in (_fetch_subtask_names(client, competition_id) or [planned.name])
        ]
        if len(candidate_ids) != 1:
            urls = ", ".join(map(client.get_competition_url, candidate_ids)) or "none"
            raise InputError(
                f"Expected one competition of this account with the title {format_value(planned.title)}, got {urls}. "
                "Select it with `competition=`."
            )
        return link_competition(client, project, candidate_ids[0], [planned.name])

    for planned in competitions:
        yield capture_outcome([planned.name], partial(link_by_title, planned))


def link_competition(
    client: CodabenchClient, project: Project, competition_id: int, subtask_names: Sequence[str] = ()
) -> str:
    """Record `competition_id` for the subtasks that its data name, or else for `subtask_names`. Return its URL."""
    live_names = _fetch_subtask_names(client, competition_id)
    if live_names and not set(subtask_names) <= set(live_names):
        raise InputError(
            f"Competition {competition_id} is for {', '.join(live_names)}, not {', '.join(subtask_names)}."
        )
    names = [project.settings.get_subtask(name).name for name in live_names or subtask_names]
    if not names:
        raise InputError(
            f"The bundle of competition {competition_id} is unavailable. Name its subtask with `subtask=`."
        )
    return _save_record(client, load_competition_registry(project.settings.directory), names, competition_id).url


def _list_names(competition: Competition) -> list[str]:
    return [subtask.name for subtask in competition.subtasks]


def _find_recorded_conflict(registry: CompetitionRegistry, names: Sequence[str], new: bool) -> str | None:
    """Return why the subtasks `names` must not be uploaded, or None if they may be."""
    if new or any(name in registry.pending_uploads for name in names):
        return None
    for name in names:
        if record := registry.records.get(name):
            return (
                f"{name} is already uploaded, as {record.url}. `simpletext update` changes that competition. "
                "To create another and record it instead, add `new=True`."
            )
    return None


def _start_upload(
    client: CodabenchClient, registry: CompetitionRegistry, names: list[str], bundle_path: Path
) -> CompetitionRecord:
    try:
        with wrap_response_errors():
            dataset = client.store_dataset(bundle_path, BUNDLE_DATASET_TYPE)
            upload = PendingUpload(client.server_url, dataset["key"])
            _save_pending_upload(client, registry, names, upload)
            upload = replace(upload, status_id=client.complete_dataset(upload.dataset_key)["status_id"])
    except UnknownOutcomeError as error:
        raise InputError(error.failure_message, _RETRY_HINT) from None
    _save_pending_upload(client, registry, names, upload)
    record = _resume_upload(client, registry, names, upload)
    assert record is not None  # The unpacking has started.
    return record


@wrap_response_errors()
def _resume_upload(
    client: CodabenchClient, registry: CompetitionRegistry, names: list[str], upload: PendingUpload
) -> CompetitionRecord | None:
    """Wait for the competition of `upload`, and record it. Return None if the server never started the unpacking."""
    if upload.server != client.server_url:
        raise InputError(f"An upload to {upload.server} was interrupted. Finish it first, with that `server=`.")
    try:
        if upload.status_id is None:
            competition_id = _find_unpacked_competition(client, upload)
        else:
            competition_id = wait_for_competition(client, upload.status_id)
    except InvalidBundleError:
        _save_pending_upload(client, registry, names, None)
        raise
    except InputError as error:
        raise InputError(
            *error.reasons,
            f"{_RETRY_HINT} If Codabench never lists the competition, remove it from `pending_uploads` in "
            f"{registry.path}.",
        ) from None
    if competition_id is None:
        _save_pending_upload(client, registry, names, None)
        return None
    return _save_record(client, registry, names, competition_id)


def _find_unpacked_competition(client: CodabenchClient, upload: PendingUpload) -> int | None:
    """Wait for the competition that was created from `upload`. Return None if its unpacking was never started."""
    for _ in client.iter_poll_attempts():
        datasets = client.get_list(f"datasets/?key={upload.dataset_key}")
        if not datasets:  # Codabench deletes a bundle that it fails to unpack.
            raise InvalidBundleError(
                "Codabench no longer has the bundle of the interrupted upload. If it lists the competition, run "
                "`simpletext link`. Otherwise the unpacking failed: run `upload` again for the reason."
            )
        # Codabench stores the file's size in the request that starts the unpacking.
        if not float(datasets[0]["file_size"] or 0):
            return None
        if competition := datasets[0]["competition"]:
            competition_id: int = competition["id"]
            return competition_id
    raise InputError("Timed out while Codabench was unpacking the bundle.")


@wrap_response_errors()
def _fetch_subtask_names(client: CodabenchClient, competition_id: int) -> list[str]:
    """Return the subtasks that the competition's data name, or [] if its bundle is unavailable."""
    live_phases = fetch_live_phases(client, fetch_competition_as_organizer(client, competition_id)).values()
    return next((phase.data_descriptor.subtasks for phase in live_phases if phase.data_descriptor), [])


def _save_pending_upload(
    client: CodabenchClient, registry: CompetitionRegistry, names: Sequence[str], upload: PendingUpload | None
) -> None:
    """Set or remove the pending upload of the subtasks `names`, and save `registry`."""
    for name in names:
        if upload:
            registry.pending_uploads[name] = upload
        else:
            registry.pending_uploads.pop(name, None)
    registry.token_signatures[client.server_url] = client.sign_server_url()
    registry.save()


def _save_record(
    client: CodabenchClient, registry: CompetitionRegistry, names: Sequence[str], competition_id: int
) -> CompetitionRecord:
    record = CompetitionRecord(client.server_url, competition_id)
    for replaced in dict.fromkeys(registry.records[name] for name in names if name in registry.records):
        if replaced != record:
            logger.warning("%s is no longer recorded for %s. It stays on Codabench.", replaced.url, ", ".join(names))
    registry.records |= dict.fromkeys(names, record)
    _save_pending_upload(client, registry, names, None)
    return record
