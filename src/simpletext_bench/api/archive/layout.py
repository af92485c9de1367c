"""The archive's file names, its checksums, and the atomic replacement of a previous archive."""

import hashlib
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from simpletext_bench.errors import InputError, format_examples
from simpletext_bench.filesystem import FileContents, write_file, write_files
from simpletext_bench.formats.archives import ArchiveMembers, open_archive
from simpletext_bench.formats.writers import serialize_zip

CHECKSUMS_FILE = "SHA256SUMS"
MANIFEST_FILE = "archive.json"
REQUIREMENTS_FILE = "requirements.txt"
TERMS_FILE = "terms.md"
DATA_DIRECTORY = "data"
PLUGINS_DIRECTORY = "plugins"
RESULTS_DIRECTORY = "results"

_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{64}) [ *]([^\r\n]+)", re.MULTILINE)


def serialize_checksums(files: FileContents) -> bytes:
    """Return the checksums of `files` in the format of `sha256sum`."""
    return "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)).encode()


def read_checksums(members: ArchiveMembers) -> dict[str, str]:
    """Return the recorded checksums by path. The result is empty unless `members` are those of a lab's archive."""
    text = members[CHECKSUMS_FILE].read().decode(errors="replace") if CHECKSUMS_FILE in members else ""
    checksums = {name: digest for digest, name in _CHECKSUM_LINE.findall(text)}
    return checksums if MANIFEST_FILE in checksums else {}


def list_changed_files(members: ArchiveMembers, checksums: dict[str, str]) -> list[str]:
    """Return the paths in `checksums` whose file is missing from `members` or has another checksum."""
    return [
        name
        for name, digest in checksums.items()
        if name not in members or hashlib.sha256(members[name].read()).hexdigest() != digest
    ]


def check_archive_path(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `InputError` unless `path` is new, empty or an unmodified archive, and contains none of `input_paths`."""
    if not path.exists():
        return
    hint = "Choose another output."
    if any(input_path.resolve().is_relative_to(path.resolve()) for input_path in input_paths):
        raise InputError(f"{path} contains the command's inputs. {hint}")
    if not (path.is_file() if _is_zip_path(path) else path.is_dir()):
        raise InputError(f"{path} exists, and is not a {'file' if _is_zip_path(path) else 'directory'}. {hint}")
    if not (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        return
    with suppress(InputError), open_archive(path, enforce_limits=False) as members:  # raised for an unreadable zip
        checksums = read_checksums(members)
        foreign_names = {*list_changed_files(members, checksums), *members.keys() - {*checksums, CHECKSUMS_FILE}}
        if checksums and not foreign_names:
            return
        if checksums:
            hint = f"It differs from one in {format_examples(sorted(foreign_names))}. {hint}"
    raise InputError(f"{path} exists, and is not an archive as this command wrote it. {hint}")


def write_archive_files(path: Path, files: FileContents) -> None:
    """Replace `path`, which passed `check_archive_path`, with `files`. After a failure it is unchanged."""
    if _is_zip_path(path):
        write_file(path, serialize_zip(files))
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as temporary_directory:
        new_directory, previous_directory = Path(temporary_directory, "new"), Path(temporary_directory, "previous")
        write_files(new_directory, files)
        try:
            if target.exists():
                target.rename(previous_directory)
            new_directory.rename(target)
        finally:
            if previous_directory.exists() and not target.exists():
                previous_directory.rename(target)


def _is_zip_path(path: Path) -> bool:
    return path.suffix.lower() == ".zip"
