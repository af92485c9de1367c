"""The collections of an archive: which of their files it may contain, and their content."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.annotation.pseudonyms import pseudonymize_judgements
from simpletext_bench.api.archive.layout import DATA_DIRECTORY
from simpletext_bench.api.archive.licences import permits_redistribution
from simpletext_bench.api.archive.redaction import Redactor, map_strings
from simpletext_bench.baselines.training_data import find_sibling_training_collection
from simpletext_bench.codabench.bundle.leak_checks import check_reference_leaks
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.config import CompetitionSettings, Phase, Project, SubtaskSettings
from simpletext_bench.codabench.dates import format_utc
from simpletext_bench.codabench.held_phases import get_held_splits
from simpletext_bench.codabench.lab import get_official_phase
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.datasets.collection import JUDGEMENTS_FILE, TABLE_FILES, Collection, CollectionMetadata
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE, open_collection, serialize_collection
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.filesystem import FileContents, prefix_paths
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.writers import serialize_json_rows
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.registry import TASKS

_SOURCE_FILES = (TABLE_FILES["source"], TABLE_FILES["corpus"])


@dataclass(eq=False)
class Split:
    """A collection under the data root, and the reasons for omitting its files."""

    subtask: SubtaskSettings  # the first one that uses it
    name: str
    collection: Collection
    is_published: bool = True  # false for training data that only the floor uses
    sources_reason: str | None = None  # for omitting every table
    references_reason: str | None = None  # for omitting the references, the alignments and the judgements
    is_restricted: bool = False  # whether its licence forbids passing it on
    files: FileContents = field(default_factory=dict)  # by path in the archive, including the omitted ones

    @property
    def path(self) -> str:
        return f"{self.subtask.data}/{self.name}"

    @property
    def omissions(self) -> dict[str, str]:
        """The reason for omitting each omitted one of `files`."""
        reasons = {
            path: self.sources_reason or (None if posixpath.basename(path) in _SOURCE_FILES else self.references_reason)
            for path in self.files
            if posixpath.basename(path) != COLLECTION_CONFIG_FILE
        }
        return {path: reason for path, reason in reasons.items() if reason}

    def build_subtask(self, phases: Sequence[Phase] = (), with_references: bool = False) -> Subtask:
        """Return a subtask of only this split, for the leak checks. `with_references` publishes its references."""
        public_splits = [self.name] if with_references else []
        return Subtask(replace(self.subtask, phases=phases), {self.name: self.collection}, public_splits)


class SplitPlan(NamedTuple):
    splits: dict[str, Split]  # by path under the data root
    training_paths: dict[str, str]  # by subtask name: the split on which its floor is trained
    secret_subtasks: list[Subtask]  # one for each phase whose references stay secret

    def get_official_split(self, settings: CompetitionSettings, subtask_name: str) -> Split:
        return self.splits[_get_official_path(settings, settings.get_subtask(subtask_name))]


def plan_splits(project: Project, subtask_names: Sequence[str], release_references: bool, now: datetime) -> SplitPlan:
    """Open the splits of `subtask_names`, and decide which files to omit. The other subtasks' secrets count too.

    Raises:
        InputError: `release_references` would reveal the references of a phase that has not ended at `now`.
    """
    settings = project.settings
    all_subtasks = [
        settings.get_subtask(name) for name in dict.fromkeys([*subtask_names, *(settings.subtasks or TASKS)])
    ]
    all_splits = _open_splits(all_subtasks, project.data_directory)
    subtasks = all_subtasks[: len(subtask_names)]
    splits = {path: all_splits[path] for subtask in subtasks for path in _list_paths(subtask) if path in all_splits}
    training_paths = {}
    for subtask in subtasks:
        if (path := _get_official_path(settings, subtask)) not in splits:
            raise InputError(f"{project.data_directory / path}: no such directory, but {subtask.name} is scored on it.")
        target = splits[path].collection
        if (train := find_sibling_training_collection(target)) and train.setup.directory:
            split = Split(subtask, train.setup.directory.name, train.without_unused_references(), is_published=False)
            training_paths[subtask.name] = splits.setdefault(split.path, split).path

    secret_subtasks = []
    for subtask in all_subtasks:
        for phase in subtask.phases:
            split_or_none = all_splits.get(f"{subtask.data}/{phase.split}")
            is_released = release_references and phase.end is not None and phase.end < now
            if split_or_none and phase.references is not ReferenceVisibility.PUBLIC and not is_released:
                secret_subtasks.append(replace(split_or_none, subtask=subtask).build_subtask([phase]))
    for split in splits.values():
        _withhold_secrets(split, secret_subtasks, release_references)
    for subtask in subtasks:
        for name, phase in get_held_splits(subtask.phases, now).items():
            if held_split := splits.get(f"{subtask.data}/{name}"):
                held_split.sources_reason = f"Held until phase {phase.name} opens."
    _apply_licences(splits, settings.archive.redistribute)
    return SplitPlan(splits, training_paths, secret_subtasks)


def serialize_splits(splits: Sequence[Split], redactor: Redactor) -> None:
    """Set the `files` of each of `splits`, and add their judges to the pseudonyms of `redactor`."""
    judgements = [pseudonymize_judgements(split.collection, redactor.pseudonyms) for split in splits]
    for split, rows in zip(splits, judgements, strict=True):
        collection = split.collection
        about = redactor.redact_value({key: getattr(collection.about, key) for key in ("title", "credit", "licence")})
        split.collection = replace(
            collection,
            about=CollectionMetadata(**about, demo=collection.about.demo),
            records={kind: _replace_judge_fields(records, redactor) for kind, records in collection.records.items()},
            setup=replace(collection.setup, annotation_settings=_redact_instructions(collection, redactor)),
        )
        files = serialize_collection(split.collection) | ({JUDGEMENTS_FILE: serialize_json_rows(rows)} if rows else {})
        split.files = prefix_paths(f"{DATA_DIRECTORY}/{split.path}", files)


def _get_official_path(settings: CompetitionSettings, subtask: SubtaskSettings) -> str:
    return f"{subtask.data}/{get_official_phase(settings, subtask).split}"


def _list_paths(subtask: SubtaskSettings) -> Iterator[str]:
    for name in [*subtask.training_splits, *(phase.split for phase in subtask.phases)]:
        yield f"{subtask.data}/{name}"


def _open_splits(subtasks: Sequence[SubtaskSettings], data_directory: Path) -> dict[str, Split]:
    """Open the existing splits of `subtasks` without what no bundle contains: unused references, or a corpus."""
    splits = {}
    corpus_paths = {path for subtask in subtasks if subtask.corpus for path in _list_paths(subtask)}
    for subtask in subtasks:
        for path in _list_paths(subtask):
            if path not in splits and (data_directory / path).is_dir():
                collection = open_collection(data_directory / path).without_unused_references()
                if "corpus" in collection.records and path not in corpus_paths:
                    collection = collection.without_corpus()
                splits[path] = Split(subtask, posixpath.basename(path), collection)
    return splits


def _withhold_secrets(split: Split, secret_subtasks: Sequence[Subtask], release_references: bool) -> None:
    """Omit the tables of `split` that reveal references of `secret_subtasks`."""
    if not split.is_published and not release_references:
        split.sources_reason = "Participants never got this split."
    for secret in secret_subtasks:
        (phase,) = secret.phases
        is_own = secret.splits[phase.split] is split.collection
        reveals_by_sources = not is_own and _reveals_references(split.build_subtask(), secret, counts_notices=False)
        if not (is_own or reveals_by_sources or _reveals_references(split.build_subtask(with_references=True), secret)):
            continue
        if release_references:
            state = f"ends at {format_utc(phase.end)}" if phase.end else "has no `end`"
            raise InputError(
                f"`release_references=True` would reveal the references of {secret.name}, phase "
                f"{format_value(phase.name)}, which {state}. They can be released once it has ended."
            )
        reason = f"Would reveal the secret references of {secret.name}, phase {phase.name}."
        split.references_reason = "Secret references." if is_own else split.references_reason or reason
        split.sources_reason = reason if reveals_by_sources else split.sources_reason


def _reveals_references(shipped: Subtask, secret: Subtask, counts_notices: bool = True) -> bool:
    """Return whether a bundle's leak checks reject `shipped` or, with `counts_notices`, report a partial leak."""
    try:
        return bool(check_reference_leaks([shipped], [secret])) and counts_notices
    except InputError:
        return True


def _apply_licences(splits: dict[str, Split], permitted_paths: Sequence[str]) -> None:
    for path in permitted_paths:
        if path not in splits:
            raise InputError(
                f"Each of `archive.redistribute` must be {format_choices(path, splits)}, got {format_value(path)}."
            )
    for path, split in splits.items():
        licence = split.collection.about.licence
        if path not in permitted_paths and not permits_redistribution(licence):
            split.is_restricted = True
            split.sources_reason = (
                f"Its licence, {format_value(licence)}, is not known to permit passing on a converted copy."
                if licence.strip()
                else "It states no licence."
            )


def _replace_judge_fields(records: Records, redactor: Redactor) -> Records:
    """Return `records` with pseudonyms in the further fields that name judges."""

    def replace_name(value: str) -> str:
        name = normalize_whitespace(value).casefold()
        return redactor.pseudonyms.get(name, value) if len(name) > 1 and not name.isdigit() else value

    columns = {name: map_strings(records[name], replace_name) for name in records.further_fields}
    return replace(records, columns=records.columns | columns)


def _redact_instructions(collection: Collection, redactor: Redactor) -> dict[str, object]:
    return {
        key: redactor.redact_prose(value) if key == "instructions" else redactor.redact_value(value)
        for key, value in collection.setup.annotation_settings.items()
    }
