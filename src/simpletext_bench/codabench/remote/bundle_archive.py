"""Reader for a zip that `simpletext bundle` built, exposing its phases and their parts.

A part is a directory of the bundle that Codabench stores as one data set, such as a phase's reference data.
"""

import hashlib
import json
import posixpath
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import yaml

from simpletext_bench.codabench.held_phases import get_held_data_path
from simpletext_bench.codabench.programs.phase_config import PHASE_CONFIG_FILE, ReferenceVisibility
from simpletext_bench.codabench.remote.client import ApiRecord
from simpletext_bench.datasets.collection import TABLE_FILES
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import InputError, InvalidBundleError, format_choices, format_value
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.archives import ArchiveMembers, open_archive

# Codabench attaches some parts to the phase, and the others to the phase's task.
PHASE_PART_TYPES = ("starting_kit", "public_data")
TASK_PART_TYPES = ("input_data", "reference_data", "ingestion_program", "scoring_program")
_DESCRIPTION_PREFIX = "simpletext-bench "


@dataclass(frozen=True)
class PartDescriptor:
    """A summary of a part's content, stored as the part's description on Codabench to avoid downloading the part.

    The field names are the keys of the stored JSON.
    """

    digest: str
    sources: list[str]  # the digest of each collection's sources
    answered_sources: list[str]  # the subset of `sources` whose references are also in the part
    references: str | None  # the phase's `references` setting, if the part is input or reference data
    subtasks: list[str]
    min_coverage: float

    def to_description(self) -> str:
        return _DESCRIPTION_PREFIX + json.dumps(asdict(self))

    @classmethod
    def from_description(cls, description: str | None) -> Self | None:
        """Parse `description`, or return None if `to_description` did not write it."""
        try:
            return cls(**json.loads((description or "").removeprefix(_DESCRIPTION_PREFIX)))
        except (ValueError, TypeError):
            return None


@dataclass(frozen=True)
class BundlePart:
    part_type: str
    members: ArchiveMembers
    descriptor: PartDescriptor

    def read_files(self) -> FileContents:
        return {name: member.read() for name, member in self.members.items()}


@dataclass(frozen=True)
class BundlePhase:
    name: str
    manifest_entry: ApiRecord  # the phase's entry in the bundle's competition.yaml
    task_entry: ApiRecord  # the entry of the phase's task in the same file
    parts: dict[str, BundlePart]  # by part type
    held_parts: dict[str, BundlePart]  # the complete input and reference data, from the file beside the bundle

    @property
    def is_held(self) -> bool:
        """Whether `parts` omit the sources."""
        return not self.reference_descriptor.sources

    def get_complete_part(self, part_type: str) -> BundlePart:
        """Return the part as it is once the phase's sources are no longer held."""
        if self.is_held and not self.held_parts:
            raise InputError(
                f"The sources of phase {format_value(self.name)} are held, and the .held file that contains them is "
                "not beside the bundle. Run `simpletext bundle`, which writes both."
            )
        return (self.held_parts if self.is_held else self.parts)[part_type]

    @property
    def reference_descriptor(self) -> PartDescriptor:
        return self.parts["reference_data"].descriptor

    @property
    def references(self) -> ReferenceVisibility:
        return ReferenceVisibility(str(self.reference_descriptor.references))


@dataclass(frozen=True)
class BundleArchive:
    name: str
    manifest: ApiRecord
    members: ArchiveMembers
    phases: list[BundlePhase]

    @property
    def leaderboard(self) -> ApiRecord:
        leaderboard: ApiRecord = self.manifest["leaderboards"][0]
        return leaderboard

    @property
    def subtask_names(self) -> list[str]:
        return self.phases[0].reference_descriptor.subtasks

    def get_phase(self, name: str) -> BundlePhase:
        """Return the phase called `name`, ignoring case. Raise `InputError` if there is none."""
        for phase in self.phases:
            if phase.name.casefold() == name.casefold():
                return phase
        choices = format_choices(name, [phase.name for phase in self.phases])
        raise InputError(f"{self.name}: unknown phase {format_value(name)}. Expected {choices}.")

    def read_page(self, member_name: str) -> str:
        """Return the text of `member_name` as Codabench stores it: stripped, and with LF line endings."""
        return self.members[member_name].read().decode().replace("\r\n", "\n").replace("\r", "\n").strip()


@contextmanager
def open_bundle_archive(path: Path) -> Iterator[BundleArchive]:
    """Open the bundle at `path`. Raise `InvalidBundleError` if `simpletext bundle` did not build it."""
    held_path = get_held_data_path(path)
    with ExitStack() as stack:
        members = stack.enter_context(open_archive(path, enforce_limits=False))
        held_members = stack.enter_context(open_archive(held_path, enforce_limits=False)) if held_path.is_file() else {}
        try:
            manifest = yaml.safe_load(members[SETTINGS_FILE].read())
            phases = _read_phases(manifest, members, held_members)
        except (LookupError, TypeError, ValueError, yaml.YAMLError):
            raise InvalidBundleError(
                f"{path.name}: unexpected layout. The bundle must be a zip that `simpletext bundle` built."
            ) from None
        yield BundleArchive(path.name, manifest, members, phases)


def _read_phases(manifest: ApiRecord, members: ArchiveMembers, held_members: ArchiveMembers) -> list[BundlePhase]:
    task_entries = {task["index"]: task for task in manifest["tasks"]}
    parts_by_directory: dict[str, BundlePart] = {}  # Phases share the programs and the starting kit.
    phases = []
    for phase_entry in manifest["phases"]:
        (task_index,) = phase_entry["tasks"]
        task_entry = task_entries[task_index]
        directories = {part_type: task_entry[part_type] for part_type in TASK_PART_TYPES}
        directories |= {part_type: phase_entry[part_type] for part_type in PHASE_PART_TYPES if part_type in phase_entry}
        for part_type, directory in directories.items():
            if directory not in parts_by_directory:
                parts_by_directory[directory] = _read_part(part_type, directory, members)
        parts = {part_type: parts_by_directory[directory] for part_type, directory in directories.items()}
        held_parts = {
            part_type: _read_part(part_type, directory, held_members)
            for part_type, directory in directories.items()
            if directory + PHASE_CONFIG_FILE in held_members
        }
        phases.append(BundlePhase(phase_entry["name"], phase_entry, task_entry, parts, held_parts))
    return phases


def _read_part(part_type: str, directory: str, bundle_members: ArchiveMembers) -> BundlePart:
    members = {
        name.removeprefix(directory): member for name, member in bundle_members.items() if name.startswith(directory)
    }
    return BundlePart(part_type, members, _build_descriptor(part_type, members))


def _build_descriptor(part_type: str, members: ArchiveMembers) -> PartDescriptor:
    digests = {name: _compute_digest(members[name].read()) for name in sorted(members)}
    source_names = [name for name in digests if posixpath.basename(name) == TABLE_FILES["source"]]
    source_names_with_references = [
        name for name in source_names if posixpath.join(posixpath.dirname(name), TABLE_FILES["reference"]) in members
    ]
    is_data_part = part_type in ("input_data", "reference_data")
    phase_config = json.loads(members[PHASE_CONFIG_FILE].read()) if is_data_part else {}
    collection_configs = [
        yaml.safe_load(members[name].read()) for name in digests if name.endswith(COLLECTION_CONFIG_FILE)
    ]
    return PartDescriptor(
        digest=_compute_digest(json.dumps(digests).encode()),
        sources=[digests[name] for name in source_names],
        answered_sources=[digests[name] for name in source_names_with_references],
        references=phase_config.get("references"),
        subtasks=list(phase_config.get("primary", [])),
        min_coverage=max((config.get("min_coverage", 0) for config in collection_configs), default=0),
    )


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
