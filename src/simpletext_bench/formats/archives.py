"""Access to the files of a zip or a directory, within size limits. Nothing is extracted to disk."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import normalize_field_name
from simpletext_bench.formats.text import check_size, read_bytes, strip_gzip_suffix

MAX_FILES = 10_000
RESERVED_NAMES = ("metadata", "metadata.yaml")  # Codabench runs a zip with one of these at its root as a program
RESERVED_NAME_HINT = "Codabench treats such a zip as a program, so remove or rename that file."
# What `zipfile` reads on Python 3.12 and 3.13, which Codabench runs. Python 3.14 also reads Zstandard.
_PORTABLE_COMPRESSION_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_COMPRESSION_METHOD_NAMES = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError, ValueError)


class ArchiveMember(NamedTuple):
    """A file in an archive: its uncompressed size in bytes, and functions that return its content."""

    size: int
    read: Callable[[], bytes]
    read_prefix: Callable[[int], bytes]  # returns at most this many bytes

    @classmethod
    def from_bytes(cls, content: bytes) -> "ArchiveMember":
        return cls(len(content), lambda: content, lambda size: content[:size])


type ArchiveMembers = dict[str, ArchiveMember]  # by relative POSIX path


def is_archive(path: Path) -> bool:
    """Return whether `path` is a directory or a zip. An xlsx workbook, although a zip, is not an archive."""
    if path.is_file() and zipfile.is_zipfile(path):
        with open_zip(path) as archive:
            return "xl/workbook.xml" not in archive.namelist()
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextmanager
def open_archive(path: Path, enforce_limits: bool = True) -> Iterator[ArchiveMembers]:
    """Yield the files of the zip or directory at `path`.

    `enforce_limits` bounds their number and total size. The limits are for submissions; a bundle may exceed them.
    """
    with nullcontext() if path.is_dir() else open_zip(path) as archive:
        members = _list_zip_members(path.name, archive) if archive else _list_directory_members(path, enforce_limits)
        if enforce_limits:
            if len(members) > MAX_FILES:
                raise InputError(f"{path.name}: contains more than {MAX_FILES:,} files. Keep only the run.")
            check_size(f"{path.name}, unpacked", sum(member.size for member in members.values()))
        yield members


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open the zip at `path`. Raise `InputError` if it is encrypted, or turns out to be damaged while it is open."""
    try:
        with zipfile.ZipFile(path) as archive:
            if any(entry.flag_bits & 1 for entry in archive.infolist()):
                raise InputError(f"{path.name}: the zip is encrypted. Create it again without a password.")
            check_compression(path.name, archive)
            yield archive
    except _ZIP_ERRORS as error:
        raise InputError(f"{path.name}: not a readable zip ({error}). Check that the file is complete.") from None


def check_compression(file_name: str, archive: zipfile.ZipFile) -> None:
    """Raise `InputError` if an entry of `archive` uses a compression method that Codabench cannot extract."""
    for entry in archive.infolist():
        if entry.compress_type not in _PORTABLE_COMPRESSION_METHODS:
            method = _COMPRESSION_METHOD_NAMES.get(entry.compress_type, f"method {entry.compress_type}")
            raise InputError(
                f"{file_name}: {format_value(entry.filename)} is compressed with {method}, which Codabench cannot "
                "extract. Create the zip again with Deflate, the default method."
            )


def open_file_member(path: Path) -> ArchiveMember:
    """Return the file at `path` as a member. If it is unreadable, reading it raises `InputError`."""

    def read_prefix(size: int) -> bytes:
        try:
            with path.open("rb") as file:
                return file.read(size)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None

    return ArchiveMember(path.stat().st_size if path.is_file() else 0, partial(read_bytes, path), read_prefix)


def open_zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> ArchiveMember:
    """Return `entry` of `archive` as a member, which is readable while `archive` is open."""

    def read_prefix(size: int) -> bytes:
        with archive.open(entry) as file:
            return file.read(size)

    # An unbounded read would inflate past an understated size.
    return ArchiveMember(entry.file_size, partial(read_prefix, entry.file_size + 1), read_prefix)


def list_visible_files(archive_name: str, members: ArchiveMembers) -> list[str]:
    """Return the names of the `members` that are not hidden. Raise `InputError` if one is in `RESERVED_NAMES`."""
    for name in RESERVED_NAMES:
        if name in members:
            raise InputError(f"{archive_name}: has a file named {name} at its root. {RESERVED_NAME_HINT}")
    return [name for name in members if not is_hidden_path(name)]


def is_hidden_path(name: str) -> bool:
    """Return whether `name` is a dotfile, macOS metadata or an Office lock file, or lies under one."""
    return any(part == "__MACOSX" or part.startswith((".", "~$")) for part in _to_posix_path(name).parts)


def normalize_file_stem(name: str) -> str:
    """Return the stem of the path `name`, spelled like a task name: "out/Term_Spotting.csv" gives "term-spotting"."""
    return normalize_field_name(_to_posix_path(strip_gzip_suffix(name)).stem).replace("_", "-")


def get_run_file_stem(subtask: str) -> str:
    """Return the normalised stem of a run file that is named after `subtask`."""
    return normalize_file_stem(f"{subtask}.json")


def _list_directory_members(directory: Path, enforce_limits: bool) -> ArchiveMembers:
    paths = sorted(islice(filter(Path.is_file, directory.rglob("*")), MAX_FILES + 1 if enforce_limits else None))
    return {path.relative_to(directory).as_posix(): open_file_member(path) for path in paths}


def _list_zip_members(archive_name: str, archive: zipfile.ZipFile) -> ArchiveMembers:
    entries: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        name = "/".join(part for part in entry.filename.split("/") if part not in ("", ".", ".."))  # as extracted
        if entry.filename[-1:] not in ("", "/") and entries.setdefault(name, entry).CRC != entry.CRC:
            raise InputError(f"{archive_name}: has two different files named {format_value(name)}. Remove one.")
    return {name: open_zip_member(archive, entry) for name, entry in sorted(entries.items())}


def _to_posix_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))
