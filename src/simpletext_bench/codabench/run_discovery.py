"""Finds run files in directories, in the output of `collect` and in Codabench's bulk download.

Also relates them to the subtasks of a combined competition, where each run's file is named after its subtask.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from simpletext_bench.codabench.submission_log import (
    SUBMISSION_LOG_FILE,
    CollectedRun,
    SubmissionLog,
    load_submission_log,
)
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import is_collection_directory, open_collection
from simpletext_bench.errors import InputError
from simpletext_bench.formats.archives import (
    get_run_file_stem,
    is_archive,
    is_hidden_path,
    normalize_file_stem,
    open_archive,
)
from simpletext_bench.formats.item_directories import collapse_item_directories
from simpletext_bench.formats.reader import is_documentation_or_code
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import MAX_BYTES, read_bytes
from simpletext_bench.tasks.registry import TASKS

# The timestamp has the date, minutes and seconds, but no hour. File systems replace its colon in various ways.
_BULK_DOWNLOAD_NAME = re.compile(
    r"(?P<submission_id>\d+)_(?P<owner>.+?)_PhaseId(?P<phase_id>\d+)_"
    r"(?:(?P<date>\d{4}-\d\d-\d\d)(?:.{0,3}?\d\d-\d\d)?_)?(?P<file_name>.*)"
)


class BulkDownloadName(NamedTuple):
    """The fields that Codabench's bulk download encodes in the name of each submission's zip."""

    submission_id: str
    owner: str
    phase_id: str
    date: datetime | None  # the start of the day of the upload, in UTC
    file_name: str  # as uploaded


def parse_bulk_download_name(path: str) -> BulkDownloadName | None:
    """Parse the last component of `path` with a bulk download's name: a zip, or a directory extracted from one."""
    for component in reversed(re.split(r"[/\\]", path)):
        if match := _BULK_DOWNLOAD_NAME.match(component):
            date = None
            with suppress(ValueError):
                date = datetime.fromisoformat(match["date"] or "").replace(tzinfo=UTC)
            file_name = f"{match['file_name'].removesuffix('.zip')}.zip"
            return BulkDownloadName(match["submission_id"], match["owner"], match["phase_id"], date, file_name)
    return None


def find_collected_runs(paths: Iterable[Path]) -> dict[Path, tuple[SubmissionLog, CollectedRun]]:
    """Map each of `paths` that the submission log in its directory lists to that log and its entry."""
    distinct_paths = set(paths)
    return {
        directory / run.file: (log, run)
        for directory in {path.parent for path in distinct_paths}
        if (log := load_submission_log(directory))
        for run in log.runs
        if directory / run.file in distinct_paths
    }


@contextmanager
def discover_run_files(paths: Sequence[Path], collection: Collection) -> Iterator[list[RunFile]]:
    """Expand the directories, submission logs and bulk downloads among `paths` into distinct run files.

    Extracted files exist until the context exits. `eligibility.open_eligible_runs` decides which runs count.
    """
    schema = collection.task.get_row_schema("run", collection.records["source"])
    file_paths = [entry for path in paths for entry in (_list_run_paths(path, schema) if path.is_dir() else [path])]
    run_paths = {run_path.resolve(): run_path for path in file_paths for run_path in _expand_submission_log(path)}
    collected_runs = find_collected_runs(run_paths.values())
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_files = []
        for index, path in enumerate(run_paths.values()):
            if path in collected_runs:
                _, collected_run = collected_runs[path]
                run_files.append(RunFile(str(path), path, team=collected_run.owner))
            else:
                extracted_files = _extract_bulk_download(path, Path(temporary_directory, str(index)))
                run_files += extracted_files or [_create_run_file(str(path), path)]
        yield run_files


def enters_subtask(path: Path, subtask_name: str, subtask_names: Sequence[str]) -> bool:
    """Return whether the run at `path` has a file named after `subtask_name`, or after none of `subtask_names`."""
    stems = list_file_stems(path)
    return get_run_file_stem(subtask_name) in stems or stems.isdisjoint(map(get_run_file_stem, subtask_names))


def list_file_stems(run_path: Path) -> set[str]:
    """Return the stems of the data files in the archive at `run_path`, or its own stem if it is a plain file."""
    try:
        if not is_archive(run_path):
            return {normalize_file_stem(run_path.name)}
        with open_archive(run_path) as members:
            return {normalize_file_stem(name) for name in members if _is_data_file(name)}
    except InputError:
        return set()  # Validation reports the error.


def compute_run_digest(file: RunFile, subtask: str) -> str:
    """Return a digest that identifies the run in `file` across comparisons, whatever the collection and the path.

    Separate uploads are separate runs, and so are the files of a combined zip, of which `subtask` selects one.
    """
    bulk_name, stems = parse_bulk_download_name(file.name), list_file_stems(file.path)
    submission_id = bulk_name.submission_id if bulk_name else ""
    selected_subtask = subtask if len(stems) > 1 and get_run_file_stem(subtask) in stems else ""
    return compute_content_digest(file.path, prefix=f"{submission_id}/{selected_subtask}/")


def compute_content_digest(run_path: Path, subtask: str | None = None, prefix: str = "") -> str:
    """Hash `prefix` and the data files at `run_path`. Of an archive with a file for `subtask`, hash only that file."""
    digest, subtask_stem = hashlib.sha256(prefix.encode()), subtask and get_run_file_stem(subtask)
    with suppress(InputError):  # Validation reports the error.
        if run_path.is_dir():  # a run with a directory for each item
            for path in sorted(filter(Path.is_file, run_path.rglob("*"))):
                digest.update(read_bytes(path))
        elif is_archive(run_path):
            with open_archive(run_path) as members:
                names = list(filter(_is_data_file, members)) or list(members)  # A run may be named run.log.
                for name in [name for name in names if normalize_file_stem(name) == subtask_stem] or names:
                    digest.update(members[name].read())
        else:
            digest.update(read_bytes(run_path))
    return digest.hexdigest()[:16]


def find_subtask_directories(collection: Collection) -> dict[str, Path]:
    """Map each subtask to its collection's directory, if `collection` is part of a combined bundle's data.

    A phase's data has the layout SUBTASK/, and the starting kit has SUBTASK/data/SPLIT/.
    """
    if collection.setup.directory is None:
        return {}
    directory = collection.setup.directory.resolve()
    if directory.name == collection.subtask:
        candidates = {sibling.name: sibling for sibling in directory.parent.iterdir()}
    elif directory.parts[-3:-1] == (collection.subtask, "data"):
        candidates = {sibling.name: sibling / "data" / directory.name for sibling in directory.parents[2].iterdir()}
    else:
        return {}
    return {
        subtask: candidate
        for subtask, candidate in sorted(candidates.items())
        if is_collection_directory(candidate) and open_collection(candidate, with_references=False).subtask == subtask
    }


def find_other_subtasks(collection: Collection, subtask_names: Sequence[str]) -> list[str]:
    """Return the subtasks whose runs could be mistaken for runs on `collection`.

    Without `subtask_names` or a bundle's layout, these are the tasks whose runs have the same required fields.
    """
    names = subtask_names or list(find_subtask_directories(collection))
    if not names:
        required_fields = collection.task.get_row_schema("run").required
        names = [
            task.name
            for task in TASKS.values()
            if task is not collection.task and task.get_row_schema("run").required == required_fields
        ]
    return [name for name in names if name != collection.subtask]


def _is_data_file(name: str) -> bool:
    return not is_hidden_path(name) and not is_documentation_or_code(name)


def _list_run_paths(directory: Path, schema: RowSchema) -> list[Path]:
    """Return the data files under `directory`. A run with a directory for each item is one path."""
    names = sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())
    return [directory / name for name in collapse_item_directories(list(filter(_is_data_file, names)), schema)]


def _expand_submission_log(path: Path) -> list[Path]:
    """Return the runs that `path` lists if it is a submission log, so that a missing zip is reported; else `[path]`."""
    log = load_submission_log(path.parent) if path.name == SUBMISSION_LOG_FILE else None
    return [path.with_name(run.file) for run in log.runs] if log else [path]


def _extract_bulk_download(path: Path, output_directory: Path) -> list[RunFile]:
    """Extract the submissions at `path` into `output_directory`. Return [] if `path` is not a bulk download."""
    if path.suffix.lower() != ".zip":
        return []
    try:
        with open_archive(path, enforce_limits=False) as members:
            names = list(filter(_is_data_file, members))
            if not _is_bulk_download(names) or any(members[name].size > MAX_BYTES for name in names):
                return []
            run_files = []
            for index, name in enumerate(names):
                extracted_path = output_directory / str(index) / PurePosixPath(name.replace("\\", "/")).name
                extracted_path.parent.mkdir(parents=True)
                extracted_path.write_bytes(members[name].read())
                run_files.append(_create_run_file(name, extracted_path))
            return run_files
    except InputError:
        return []  # Validation reports the error.


def _is_bulk_download(member_names: Sequence[str]) -> bool:
    return any(name.lower().endswith(".zip") for name in member_names) and all(
        name.lower().endswith(".zip") or parse_bulk_download_name(name) or name == "failed.txt" for name in member_names
    )


def _create_run_file(name: str, path: Path) -> RunFile:
    bulk_name = parse_bulk_download_name(name)
    return RunFile(name, path, team=bulk_name.owner if bulk_name else None)
