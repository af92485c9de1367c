"""Atomic file writes."""

import os
import posixpath
from contextlib import suppress
from pathlib import Path

type FileContents = dict[str, bytes]  # by relative POSIX path


def prefix_paths(directory: str, files: FileContents) -> FileContents:
    return {posixpath.join(directory, name): content for name, content in files.items()}


def write_files(directory: Path, files: FileContents) -> None:
    """Write `files` under `directory`. None is replaced until all are written, and each keeps its permissions."""
    import tempfile

    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory, prefix=".writing-") as staging_directory:
        staged_paths = {directory / name: Path(staging_directory, str(index)) for index, name in enumerate(files)}
        for (target, staged_path), content in zip(staged_paths.items(), files.values(), strict=True):
            try:
                staged_path.write_bytes(content)
            except OSError as error:  # the error for a full disk has no file name
                raise OSError(error.errno, error.strerror, str(target)) from None
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                copy_permissions(target, staged_path)
        for target, staged_path in staged_paths.items():
            staged_path.replace(target)


def copy_permissions(source: Path, target: Path) -> None:
    """Copy the mode of `source` to `target`, and its group and owner as far as this process may."""
    import shutil

    if hasattr(os, "chown"):
        with suppress(OSError):  # a member may set the group, but only root may set the owner
            os.chown(target, -1, source.stat().st_gid)
            os.chown(target, source.stat().st_uid, -1)
    shutil.copymode(source, target)


def write_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, following symbolic links."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced by a file
        path.write_bytes(content)
    else:
        target = Path(os.path.realpath(path))
        write_files(target.parent, {target.name: content})
