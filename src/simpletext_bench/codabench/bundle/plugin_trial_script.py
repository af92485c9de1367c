"""The script that `plugin_trial` runs beside a copy of the runtime, with the server's limits on files and modules.

Its argument is a JSON file with "modules" and "collections". It adds "scores" or "error" to that file.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, override

_PACKAGE_DIRECTORY = Path(__file__).with_name("simpletext_bench")
_PLUGIN_DIRECTORY = _PACKAGE_DIRECTORY / "bundled"


class _RestrictedPathFinder(PathFinder):
    """A module finder that hides all but `modules` from the package and its plugins. Libraries import freely."""

    def __init__(self, modules: list[str]) -> None:
        self._modules = {*modules, *sys.stdlib_module_names, _PACKAGE_DIRECTORY.name}

    @override
    def find_spec(  # type: ignore[override]
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is None and name not in self._modules:
            importer = next(file for file in _list_caller_files() if "importlib" not in file.as_posix())
            if importer.is_relative_to(_PACKAGE_DIRECTORY):
                return None
        return super().find_spec(name, path, target)


def _list_caller_files() -> Iterator[Path]:
    """Yield the source file of each frame on the stack, from the innermost, except this script's."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename != __file__:
            yield Path(frame.f_code.co_filename)
        frame = frame.f_back


def _record_undeclared_resources(resources: list[str]) -> None:
    """Block a plugin's use of the network and of files outside the import path. Append each attempt to `resources`."""
    roots = [Path(os.path.realpath(directory)) for directory in [*sys.path, "/proc", "/sys"]]
    created_paths: set[Path] = set()

    def check_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path = Path(os.path.realpath(os.fsdecode(arguments[0])))
            if not path.is_file():
                created_paths.add(path)  # such as a temporary file
            if path in created_paths or any(map(path.is_relative_to, roots)):
                return
            resource = f"the file {path}"
        elif event in ("socket.connect", "socket.getaddrinfo"):
            resource = "the network"
        else:
            return
        for file in _list_caller_files():
            if "importlib" in file.as_posix():  # a library that is being imported reads system files
                return
            if file.is_relative_to(_PLUGIN_DIRECTORY):
                resources.append(f"{file.name} uses {resource}")
                raise OSError(f"The server does not have {resource}.")

    sys.addaudithook(check_event)


def _compute_scores(collection_directories: list[str]) -> list[dict[str, float]]:
    from simpletext_bench.bundled_plugins import load_bundled_plugins
    from simpletext_bench.datasets.storage import open_collection
    from simpletext_bench.scoring.scorer import Scorer
    from simpletext_bench.scoring.validation import validate_run

    load_bundled_plugins()
    scores = []
    for directory in map(Path, collection_directories):
        collection = open_collection(directory)
        verdict = validate_run(directory / "run.json", collection)
        scores.append(Scorer(collection).score(verdict).scores if collection.has_references else {})
    return scores


def main(job_path: Path) -> None:
    job = json.loads(job_path.read_bytes())
    undeclared_resources: list[str] = []
    sys.meta_path[sys.meta_path.index(PathFinder)] = _RestrictedPathFinder(job["modules"])
    _record_undeclared_resources(undeclared_resources)
    try:
        job["scores"] = _compute_scores(job["collections"])
    except Exception as error:
        job["error"] = str(error) or type(error).__name__
    if undeclared_resources:  # even if the plugin caught the error
        job["error"] = f"{undeclared_resources[0]}."
    job_path.write_text(json.dumps(job), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
