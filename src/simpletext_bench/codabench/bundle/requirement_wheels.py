"""The wheels of `plugin_requirements` and of their dependencies, resolved for the default Codabench image."""

import hashlib
import logging
import re
import tempfile
import zipfile
from collections.abc import Sequence
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from simpletext_bench.cache import ensure_directory
from simpletext_bench.codabench.bundle.wheels import WHEEL_DIRECTORY, download_wheels, read_pins
from simpletext_bench.codabench.plugin_requirements import IMAGE_LIBRARY_VERSIONS
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents, prefix_paths

logger = logging.getLogger(__name__)

_IMAGE_GLIBC_MINOR_VERSION = 36  # Debian 12
_PLATFORMS = [
    *(f"manylinux_2_{minor}_x86_64" for minor in range(_IMAGE_GLIBC_MINOR_VERSION, 4, -1)),
    "manylinux2014_x86_64",  # pip adds the two older aliases
]
_IMAGE_MARKER_VALUES = {
    "implementation_name": "cpython",
    "implementation_version": "3.12.0",
    "os_name": "posix",
    "platform_machine": "x86_64",
    "platform_python_implementation": "CPython",
    "platform_system": "Linux",
    "python_full_version": "3.12.0",
    "python_version": "3.12",
    "sys_platform": "linux",
}
_LIBRARY_SCHEME_PREFIX = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")  # an installer moves these files to the root


def unpack_requirement_wheels(requirements: Sequence[str]) -> FileContents:
    """Return the files of `requirements` and of their dependencies, by their paths in a program."""
    files: FileContents = {}
    for path in fetch_requirement_wheels(requirements):
        with zipfile.ZipFile(path) as wheel:
            names = [name for name in wheel.namelist() if not name.endswith("/")]
            files |= {_LIBRARY_SCHEME_PREFIX.sub("", name): wheel.read(name) for name in names}
    return prefix_paths(WHEEL_DIRECTORY, files)


def list_unpinned_dependencies(requirements: Sequence[str]) -> list[str]:
    """Return "NAME==VERSION" for each bundled dependency of `requirements` whose version pip selected."""
    pinned_names = {*(Requirement(text).name for text in requirements), *read_pins()}
    distributions = [parse_wheel_filename(path.name)[:2] for path in fetch_requirement_wheels(requirements)]
    return [f"{name}=={version}" for name, version in distributions if name not in pinned_names]


def fetch_requirement_wheels(requirements: Sequence[str]) -> list[Path]:
    """Return the cached wheels of `requirements` and of their dependencies, except those that the image provides."""
    if not requirements:
        return []
    # A program has one version of each library, so dependencies must accept the versions that it already uses.
    constraints = [f"{name}=={version}" for name, version in IMAGE_LIBRARY_VERSIONS.items()]
    constraints += [pin.partition(" ")[0] for pin in read_pins().values()]
    cache_key = hashlib.sha256(repr((sorted(requirements), constraints)).encode()).hexdigest()[:32]
    directory = ensure_directory(
        f"requirements/{cache_key}", lambda target: _download_with_dependencies(requirements, constraints, target)
    )
    return sorted(directory.glob("*.whl"))


def _download_with_dependencies(requirements: Sequence[str], constraints: Sequence[str], target: Path) -> None:
    """Download the wheels that `requirements` need on the image into `target`.

    pip evaluates environment markers for the running interpreter, whatever its platform options. The dependencies
    that it therefore omits are requested explicitly, until the set is complete.
    """
    logger.info("Downloading %s for the default Codabench image", ", ".join(requirements))
    requested = list(requirements)
    while True:
        with tempfile.TemporaryDirectory(dir=target) as directory:
            if pip_errors := download_wheels(requested, Path(directory), _PLATFORMS, constraints):
                raise InputError(
                    f"pip found no wheels of `plugin_requirements` ({', '.join(requirements)}) that work on CPython "
                    f"3.12 on x86-64 Linux with numpy {IMAGE_LIBRARY_VERSIONS['numpy']} and the programs' libraries. "
                    "Pin other versions. The first build also needs a package index.",
                    *pip_errors,
                )
            wheels = {parse_wheel_filename(path.name)[0]: path for path in Path(directory).glob("*.whl")}
            used_names, missing_requirements = _resolve_dependencies(requirements, dict(wheels.items()))
            if set(missing_requirements) <= set(requested):
                for name, path in wheels.items():
                    if name in used_names and name not in IMAGE_LIBRARY_VERSIONS:
                        path.replace(target / path.name)
                return
        requested += missing_requirements


def _resolve_dependencies(requirements: Sequence[str], wheels: dict[str, Path]) -> tuple[set[str], list[str]]:
    """Return the names in `wheels` that `requirements` need on the image, and the requirements that none satisfies."""
    pending, missing_requirements = list(map(Requirement, requirements)), []
    visited: set[tuple[str, str]] = set()  # pairs of a name and an extra
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        path = wheels.get(name)
        if path is None or not requirement.specifier.contains(parse_wheel_filename(path.name)[1], prereleases=True):
            requirement.marker = None
            missing_requirements.append(str(requirement))
            continue
        for extra in ["", *requirement.extras]:
            if (name, extra) not in visited:
                visited.add((name, extra))
                pending += _read_dependencies(path, extra)
    return {name for name, _ in visited}, missing_requirements


def _read_dependencies(wheel_path: Path, extra: str) -> list[Requirement]:
    """Return the dependencies of the wheel at `wheel_path` that apply on the image, with `extra` selected."""
    with zipfile.ZipFile(wheel_path) as wheel:
        metadata_name = next(name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        metadata = BytesHeaderParser().parsebytes(wheel.read(metadata_name))
    marker_values = _IMAGE_MARKER_VALUES | {"extra": extra}
    dependencies = map(Requirement, metadata.get_all("Requires-Dist", []))
    return [entry for entry in dependencies if entry.marker is None or entry.marker.evaluate(marker_values)]
