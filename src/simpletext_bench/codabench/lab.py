"""What an organiser's directory knows about its live competitions: competitions.json, and where runs are collected."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from simpletext_bench.codabench.config import CompetitionSettings, Phase, SubtaskSettings
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.filesystem import write_file
from simpletext_bench.formats.text import read_text
from simpletext_bench.formats.writers import serialize_json

COMPETITIONS_FILE = "competitions.json"
SUBMISSIONS_DIRECTORY = "submissions"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class CompetitionRecord:
    """A subtask's competition. The subtasks of a combined one have equal records. The field names are stored keys."""

    server: str
    competition_id: int

    def __post_init__(self) -> None:
        if not isinstance(self.server, str) or type(self.competition_id) is not int:
            raise TypeError("`server` must be a string, and `competition_id` an integer.")

    @property
    def url(self) -> str:
        return f"{self.server}/competitions/{self.competition_id}/"


@dataclass(frozen=True)
class PendingUpload:
    """A bundle on the server that may have become a competition. The field names are stored keys."""

    server: str
    dataset_key: str
    status_id: int | None = None  # of the unpacking; None until the server confirms that it has started


@dataclass
class CompetitionRegistry:
    """The content of competitions.json in `directory`."""

    directory: Path
    records: dict[str, CompetitionRecord]  # by subtask name
    pending_uploads: dict[str, PendingUpload]  # by subtask name
    token_signatures: dict[str, str]  # by server: evidence that the token's owner chose that server

    @property
    def path(self) -> Path:
        return self.directory / COMPETITIONS_FILE

    def save(self) -> None:
        content = {
            "format": _FORMAT_VERSION,
            "subtasks": {name: asdict(record) for name, record in self.records.items()},
            "pending_uploads": {name: asdict(upload) for name, upload in self.pending_uploads.items()},
            "token_signatures": self.token_signatures,
        }
        write_file(self.path, serialize_json(content))


def load_competition_registry(directory: Path) -> CompetitionRegistry:
    """Read competitions.json in `directory`. The result is empty if there is no such file."""
    path = directory / COMPETITIONS_FILE
    if not path.exists():
        return CompetitionRegistry(directory, {}, {}, {})
    try:
        content = json.loads(read_text(path))
        if content["format"] != _FORMAT_VERSION:
            raise InputError(
                f"{path}: `format` must be {_FORMAT_VERSION}, got {format_value(content['format'])}. "
                "A later version of simpletext-bench wrote the file; upgrade to read it."
            )
        return CompetitionRegistry(
            directory,
            {name: CompetitionRecord(**fields) for name, fields in content["subtasks"].items()},
            {name: PendingUpload(**fields) for name, fields in content.get("pending_uploads", {}).items()},
            dict(content.get("token_signatures", {})),
        )
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{path}: not a list of competitions that `simpletext upload` wrote. "
            "Restore the file, or delete it and run `simpletext link`."
        ) from None


def read_competition_records(settings: CompetitionSettings) -> dict[str, CompetitionRecord]:
    """Return the recorded competitions by subtask name."""
    return load_competition_registry(settings.directory).records


def select_competition_records(
    settings: CompetitionSettings, subtask_names: Sequence[str] = ()
) -> dict[str, CompetitionRecord]:
    """Return the records of `subtask_names`, by default all. Raise `InputError` if there is none, or one is missing."""
    records, path = read_competition_records(settings), settings.directory / COMPETITIONS_FILE
    hint = "`simpletext upload` creates a competition, and `simpletext link` records an existing one."
    for name in subtask_names:
        if name not in records:
            raise InputError(f"{path} has no competition for the subtask {settings.get_subtask(name).name}. {hint}")
    if not records:
        raise InputError(f"{path} lists no competition. {hint}")
    return {name: record for name, record in records.items() if name in subtask_names or not subtask_names}


def group_subtask_names[T](values_by_subtask: Mapping[str, T]) -> dict[T, list[str]]:
    """Return the names of the subtasks that share each value, such as the record of a combined competition."""
    names_by_value: dict[T, list[str]] = {}
    for name, value in values_by_subtask.items():
        names_by_value.setdefault(value, []).append(name)
    return names_by_value


def get_submissions_directory(settings: CompetitionSettings, competition_id: int, phase_name: str) -> Path:
    """Return the directory in which a phase's runs are collected by default."""
    return settings.directory / get_relative_submissions_directory(competition_id, phase_name)


def get_relative_submissions_directory(competition_id: int, phase_name: str) -> Path:
    return Path(SUBMISSIONS_DIRECTORY, re.sub(r"\W+", "-", f"{competition_id}-{phase_name.casefold()}"))


def get_official_phase(settings: CompetitionSettings, subtask: SubtaskSettings, phase_name: str | None = None) -> Phase:
    """Return the phase whose runs are the results of `subtask`.

    That is `phase_name`, or else the settings' `results.phase`, or else the last phase that has an end, or else the
    last phase. Raise `InputError` if `subtask` has no phase of the given name.
    """
    name = phase_name or settings.results.phase
    if name is None:
        return next((phase for phase in reversed(subtask.phases) if phase.end), subtask.phases[-1])
    for phase in subtask.phases:
        if phase.name.casefold() == name.strip().casefold():
            return phase
    choices = format_choices(name, [phase.name for phase in subtask.phases])
    raise InputError(f"Subtask {subtask.name} has no phase {format_value(name)}. Expected {choices}.")
