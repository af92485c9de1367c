"""The cache of downloads and of results that are slow to compute. Directories and arrays are verified by CRC-32."""

import atexit
import io
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.filesystem import write_file

_MANIFEST_FILE = "crc32.json"  # maps the name of each file in a directory to its checksum
_MAX_ARRAY_BYTES = 4_000_000_000  # in one directory
_READ_BLOCK_BYTES = 2**20
_MIN_STAMPED_BYTES = 2**24  # smaller files are verified on every use
_TIMESTAMP_RESOLUTION_SECONDS = 2  # the coarsest of the common file systems


def get_cache_directory() -> Path:
    """Return `$SIMPLETEXT_CACHE`, or else the platform's cache directory for this package."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("SIMPLETEXT_CACHE") or user_cache_path("simpletext-bench"))


def get_writable_cache_directory(name: str) -> Path:
    """Return the cache's subdirectory `name` or, if that is read-only, a temporary one for this process."""
    directory = get_cache_directory() / name
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return _create_temporary_substitute(directory)
    return directory


def ensure_directory(name: str, populate: Callable[[Path], None]) -> Path:
    """Return the cache's subdirectory `name`. If it is missing or damaged, `populate` writes its files again."""
    if has_valid_checksums(get_cache_directory() / name):
        return get_cache_directory() / name
    from filelock import FileLock

    directory = get_writable_cache_directory(name)
    with FileLock(directory / "lock"):
        if not has_valid_checksums(directory):  # another process may have populated it while this one waited
            _populate_atomically(directory, populate)
    return directory


def has_manifest(directory: Path) -> bool:
    """Return whether `directory` was written by `ensure_directory`, or is a copy of such a directory."""
    return (directory / _MANIFEST_FILE).is_file()


def has_valid_checksums(directory: Path) -> bool:
    """Return whether every file in the directory's manifest exists and has its recorded checksum."""
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
        return bool(manifest) and all(_verify_file(directory / name, manifest[name]) for name in manifest)
    except (OSError, ValueError, TypeError):
        return False


def read_directory(directory: Path) -> dict[str, bytes]:
    """Return the files of a cached directory with its manifest, by name."""
    names = [*json.loads((directory / _MANIFEST_FILE).read_bytes()), _MANIFEST_FILE]
    return {name: (directory / name).read_bytes() for name in names}


def serialize_array(key: str, array: Array) -> tuple[str, bytes]:
    """Return the name and content of an array's file. The name has the checksum, so one rename stores both."""
    buffer = io.BytesIO()
    np.save(buffer, array)
    content = buffer.getvalue()
    return f"{key}-{zlib.crc32(content):08x}.npy", content


def store_array(directory: Path, key: str, array: Array) -> None:
    """Cache `array`, evicting the oldest arrays if necessary. Do nothing if the disk is read-only or full."""
    name, content = serialize_array(key, array)
    with suppress(OSError):
        _evict_oldest(list(directory.glob("*.npy")), _MAX_ARRAY_BYTES - len(content))
        write_file(directory / name, content)


def load_array(directory: Path, key: str) -> Array | None:
    """Return the cached array as a read-only memory map, or None if its file is missing or damaged."""
    for path in directory.glob(f"{key}-*.npy"):
        with suppress(OSError, ValueError):
            if _verify_file(path, path.stem.removeprefix(f"{key}-")):
                return np.asarray(np.load(path, mmap_mode="r"))
    return None


def _evict_oldest(paths: list[Path], available_bytes: int) -> None:
    """Delete the oldest files until the rest fit in `available_bytes`."""
    for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
        available_bytes -= path.stat().st_size
        if available_bytes < 0:
            path.unlink()
            _get_stamp_path(path).unlink(missing_ok=True)


def _populate_atomically(directory: Path, populate: Callable[[Path], None]) -> None:
    staging_directory = directory / "draft"
    shutil.rmtree(staging_directory, ignore_errors=True)  # a killed process leaves it behind
    staging_directory.mkdir()
    try:
        populate(staging_directory)
        manifest = {path.name: _compute_checksum(path) for path in sorted(staging_directory.iterdir())}
        for name in manifest:
            (staging_directory / name).replace(directory / name)
        write_file(directory / _MANIFEST_FILE, (json.dumps(manifest, indent=1) + "\n").encode())
    finally:
        shutil.rmtree(staging_directory)


def _verify_file(path: Path, expected_checksum: str) -> bool:
    """Return whether the file at `path` has `expected_checksum`.

    Reading a model's weights takes as long as scoring a small run. So, as in git's index, a large file that passes
    gets a stamp with its inode, size and timestamps, and is read again only once these change.
    """
    status = path.stat()
    if status.st_size < _MIN_STAMPED_BYTES:
        return _compute_checksum(path) == expected_checksum
    stamp = f"{expected_checksum} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()
    with suppress(OSError):
        if _get_stamp_path(path).read_bytes() == stamp:
            return True
    # A second write within the timestamps' resolution would leave them unchanged.
    can_stamp = time.time() - max(status.st_mtime, status.st_ctime) > _TIMESTAMP_RESOLUTION_SECONDS
    if _compute_checksum(path) != expected_checksum:
        return False
    if can_stamp:
        with suppress(OSError):
            write_file(_get_stamp_path(path), stamp)
    return True


def _get_stamp_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.verified")


def _compute_checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_READ_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


@cache
def _create_temporary_substitute(directory: Path) -> Path:
    temporary_directory = Path(tempfile.mkdtemp(prefix=f"simpletext-{directory.name}-"))
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    return temporary_directory
