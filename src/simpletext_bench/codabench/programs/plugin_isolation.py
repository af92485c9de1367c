"""Keeps a plugin's output and exceptions out of the scoring program's logs, because they may quote references."""

import os
import sys
import traceback
from pathlib import Path
from typing import NamedTuple, TextIO

from simpletext_bench.errors import InvalidRunError
from simpletext_bench.plugin_manifest import list_bundled_plugin_paths
from simpletext_bench.scoring import validation


class LogStreams(NamedTuple):
    """The streams that Codabench shows to the participant."""

    stdout: TextIO
    stderr: TextIO


def open_log_streams() -> LogStreams:
    """Return the process's output streams. If the program has plugins, discard all other output from now on.

    The file descriptors are replaced, which also covers C libraries and child processes. They are never restored,
    because buffers, threads and exit handlers can write later.
    """
    if not list_bundled_plugin_paths():
        return LogStreams(sys.stdout, sys.stderr)
    return LogStreams(_detach_stream(sys.stdout), _detach_stream(sys.stderr))


def find_plugin_file(error: BaseException) -> str | None:
    """Return the name of the innermost plugin file in the traceback of `error`, if there is one."""
    return next(filter(None, map(_get_plugin_file_name, reversed(_list_traceback_files(error)))), None)


def is_run_rejection(error: BaseException) -> bool:
    """Return whether `error` rejects the run without access to references, so that its message may be shown.

    A plugin task may reject a run during validation. Anywhere else, a plugin may have seen references.
    """
    if not isinstance(error, InvalidRunError):
        return False
    for path in _list_traceback_files(error):
        if path == Path(validation.__file__):
            return True
        if _get_plugin_file_name(path):
            return False
    return True


def _detach_stream(stream: TextIO) -> TextIO:
    """Return a duplicate of `stream`, and redirect the original's file descriptor to the null device."""
    stream.flush()
    duplicate = os.fdopen(os.dup(stream.fileno()), "w", 1, stream.encoding, "backslashreplace")
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())
    return duplicate


def _list_traceback_files(error: BaseException) -> list[Path]:
    return [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]


def _get_plugin_file_name(path: Path) -> str | None:
    for plugin_path in map(Path.resolve, list_bundled_plugin_paths()):
        if path.resolve().is_relative_to(plugin_path):
            return path.resolve().relative_to(plugin_path.parent).as_posix()
    return None
