"""A manifest of the files that a workflow wrote in a directory, so that the next call replaces only those."""

import hashlib
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents, write_file, write_files
from simpletext_bench.formats.text import read_text
from simpletext_bench.formats.writers import serialize_json

type _Manifest = dict[str, list[str]]  # by relative path: its hash, or the old and new hashes while it is replaced


def replace_output_files(
    manifest_path: Path,
    files: FileContents,
    retained_paths: Collection[str],
    is_previous_output: Callable[[Path], bool],
) -> None:
    """Write `files` beside `manifest_path`, and remove the earlier call's other files unless a user has changed them.

    Args:
        manifest_path: The manifest, in the output directory.
        files: The new files.
        retained_paths: The relative paths of earlier files, or of their top-level directories, that are not removed.
        is_previous_output: Whether a file that the manifest does not list may be replaced.

    Raises:
        InputError: One of `files` would replace a user's file. Nothing is written.
    """
    directory, previous = manifest_path.parent, _read_manifest(manifest_path)
    manifest = {name: [_compute_hash(content)] for name, content in files.items()}
    pending = previous | {name: [*previous.get(name, []), *hashes] for name, hashes in manifest.items()}
    for name in files:
        path = directory / name
        if path.exists() and not _has_hash(path, pending[name]) and (name in previous or not is_previous_output(path)):
            cause = "was changed after this command wrote it" if name in previous else "was not written by this command"
            raise InputError(f"{path} {cause}. Nothing was written. Move it, or choose another output directory.")
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(f"{blocker} must be a directory, but is a file. Choose another output directory.")

    _write_manifest(manifest_path, pending)  # After an interruption, both versions of a file count as ours.
    for name in previous.keys() - files.keys():
        path = directory / name
        if name in retained_paths or name.partition("/")[0] in retained_paths:
            manifest[name] = previous[name]
        elif _has_hash(path, previous[name]):
            path.unlink()
            with suppress(OSError):  # The directory has other files.
                for parent in Path(name).parents[:-1]:
                    (directory / parent).rmdir()
    write_files(directory, files)
    _write_manifest(manifest_path, manifest)


def _read_manifest(path: Path) -> _Manifest:
    if not path.exists():
        return {}
    error = InputError(f"{path} is not a list of output files. Delete it, or choose another output directory.")
    try:
        manifest = {name: list(hashes) for name, hashes in json.loads(read_text(path))["files"].items()}
    except (LookupError, TypeError, ValueError, AttributeError):
        raise error from None
    if any(Path(name).anchor or ".." in Path(name).parts for name in manifest):
        raise error
    return manifest


def _write_manifest(path: Path, manifest: _Manifest) -> None:
    write_file(path, serialize_json({"files": dict(sorted(manifest.items()))}))


def _has_hash(path: Path, hashes: Collection[str]) -> bool:
    return path.is_file() and _compute_hash(path.read_bytes()) in hashes


def _compute_hash(content: bytes) -> str:
    """Hash `content` with LF line endings, because Git may convert them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
