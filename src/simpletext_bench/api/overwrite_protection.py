"""The rule for which existing files a workflow may replace: only its own previous outputs, and never an input."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from simpletext_bench.errors import InputError


@dataclass(frozen=True)
class OutputType:
    """A type of file that a workflow writes."""

    name: str  # with its article, for messages
    is_previous_output: Callable[[Path], bool]
    # Whether a file of this type inside an input directory is an input. A run is; a report among the runs is not.
    is_input_in_directories: bool = False


def check_replaceable(path: Path, output_type: OutputType, input_paths: Iterable[Path]) -> None:
    """Raise `InputError` if `path` is a directory, one of `input_paths`, or a non-empty file not of `output_type`."""
    if path.is_dir():
        raise InputError(f"{path} is a directory, but the output is a file. Choose another name for the output.")
    if not path.is_file():  # It does not exist, or is a pipe or a device.
        return
    for input_path in filter(Path.exists, input_paths):
        if path.samefile(input_path) or (output_type.is_input_in_directories and _contains_file(input_path, path)):
            raise InputError(f"{path} is among the command's inputs ({input_path}). Choose another output.")
    if path.stat().st_size and not output_type.is_previous_output(path):
        raise InputError(
            f"{path} exists, and is not {output_type.name} that this command wrote. "
            "Choose another output, or remove the file."
        )


def _contains_file(directory: Path, path: Path) -> bool:
    """Return whether the file at `path`, or a link to it, is anywhere under `directory`."""
    return directory.is_dir() and any(entry.is_file() and entry.samefile(path) for entry in directory.rglob("*"))
