"""Held sources on a live competition: when an update may change them, and how baselines are scored without one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from simpletext_bench.codabench.remote.bundle_archive import TASK_PART_TYPES, BundlePhase
from simpletext_bench.codabench.remote.client import ApiRecord, CodabenchClient
from simpletext_bench.codabench.remote.differences import get_phase_datetime
from simpletext_bench.codabench.remote.live_competition import LivePhase
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.writers import serialize_zip


def is_phase_held(live_phase: LivePhase) -> bool:
    """Return whether the data of `live_phase` on Codabench omits its sources."""
    return live_phase.data_descriptor is not None and not live_phase.data_descriptor.sources


def list_hold_errors(phase: BundlePhase, now: datetime) -> list[str]:
    """Return an error if `phase` has started at `now` but lacks its sources, so that it would reject every run."""
    start = get_phase_datetime(phase, "start")
    if not phase.is_held or (start and now < start):
        return []
    return [
        f"Phase {format_value(phase.name)} has started, but the bundle was built before that, without its sources. "
        "Rebuild it with `simpletext bundle`."
    ]


@contextmanager
def attach_held_parts(
    client: CodabenchClient, competition: ApiRecord, live_phase: LivePhase, phase: BundlePhase
) -> Iterator[None]:
    """Give the task of a held `live_phase` its complete data until the context exits, so that it scores runs.

    Raises:
        InputError: If `competition` is published, because participants could then download that data.
    """
    if not is_phase_held(live_phase):
        yield
        return
    if competition["published"]:
        raise InputError(
            f"The sources of phase {format_value(phase.name)} are held, and scoring a run would expose them in a "
            "published competition. Submit its baselines once it has opened and `update` has added the sources."
        )
    api_path = f"tasks/{live_phase.task['id']}/"
    # Codabench clears a part that the request omits.
    body = {part_type: live_phase.task[part_type]["key"] for part_type in TASK_PART_TYPES}
    complete_keys = {}
    with tempfile.TemporaryDirectory() as directory:
        for part_type in ("input_data", "reference_data"):
            part, zip_path = phase.get_complete_part(part_type), Path(directory, f"{part_type}.zip")
            zip_path.write_bytes(serialize_zip(part.read_files()))
            dataset = client.upload_dataset(zip_path, part_type, description=part.descriptor.to_description())
            complete_keys[part_type] = dataset["key"]
    try:
        client.request("PATCH", api_path, body | complete_keys, idempotent=True)
        yield
    finally:
        try:
            client.request("PATCH", api_path, body, idempotent=True)
        except InputError as error:
            hint = f"Phase {format_value(phase.name)} may still have its sources. Run `update --apply`."
            raise InputError(*error.reasons, hint) from None
