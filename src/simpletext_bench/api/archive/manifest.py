"""archive.json: what an archive omits, and which official scores depend on that. The field names are stored keys."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from simpletext_bench.api.archive.layout import MANIFEST_FILE
from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.writers import serialize_json

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SubtaskManifest:
    title: str
    phase: str
    data: str  # the directory of the official collection
    is_public: bool  # whether `scores` has only the figures that participants see
    omitted_data: list[str]  # the paths without which no run can be scored
    omitted_training_data: list[str]  # those without which the floor differs
    omitted_runs: dict[str, str]  # the paths of the runs in `scores`, by submission id
    scores: Row  # as `build_score_record` returns it


@dataclass(frozen=True)
class ArchiveManifest:
    version: str  # of simpletext-bench
    omissions: dict[str, str]  # the reason, by path
    subtasks: dict[str, SubtaskManifest]

    def serialize(self) -> bytes:
        return serialize_json({"format": _FORMAT_VERSION, **asdict(self)})


def read_manifest(directory: Path) -> ArchiveManifest:
    path = directory / MANIFEST_FILE
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] != _FORMAT_VERSION:
            raise ValueError("unknown `format`")
        subtasks = {name: SubtaskManifest(**values) for name, values in fields["subtasks"].items()}
        return ArchiveManifest(fields["version"], dict(fields["omissions"]), subtasks)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{path}: not a file that this version of `simpletext archive` writes. Install the archive's own wheel."
        ) from None
