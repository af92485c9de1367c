"""The libraries that the default Codabench image lacks, downloaded as pinned wheels and unpacked into a program."""

import hashlib
import logging
import posixpath
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from simpletext_bench.cache import get_cache_directory, get_writable_cache_directory
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents, prefix_paths

logger = logging.getLogger(__name__)

# The entry scripts add wheels/<their interpreter's ABI> to the import path, so no other interpreter loads these wheels.
DEFAULT_IMAGE_ABI = "cpython-312-x86_64-linux-gnu"
WHEEL_DIRECTORY = f"wheels/{DEFAULT_IMAGE_ABI}"
_PINNED_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux2014_x86_64")
_PINS_PATH = Path(__file__).with_name("wheels.txt")
_LICENCE_FILE = re.compile(r"(\w+-)?LICEN[CS]E|COPYING|NOTICE|AUTHORS|ThirdPartyNotices", re.IGNORECASE)


def unpack_pinned_wheels(libraries: Mapping[str, Sequence[str]]) -> FileContents:
    """Return the files of each of `libraries` that match its glob patterns, together with its licence files."""
    pins = read_pins()
    files: FileContents = {}
    for library, patterns in libraries.items():
        files |= _extract_wheel(_fetch_wheel(pins[library]), frozenset(patterns))
    return prefix_paths(WHEEL_DIRECTORY, files)


def read_pins() -> dict[str, str]:
    """Return the lines of wheels.txt, by library."""
    lines = _PINS_PATH.read_text(encoding="utf-8").splitlines()
    return {line.partition("==")[0]: line for line in lines if not line.startswith("#")}


def download_wheels(
    requirements: Sequence[str], directory: Path, platforms: Sequence[str], constraints: Sequence[str] | None = None
) -> list[str]:
    """Download wheels for CPython 3.12 on `platforms` into `directory`. Return pip's last lines if it fails.

    With `constraints`, which limit their versions, the dependencies of `requirements` are downloaded too.
    """
    options = ["--only-binary", ":all:", "--implementation", "cp", "--python-version", "3.12"]
    options += [f"--platform={platform}" for platform in platforms]
    if constraints is None:
        options.append("--no-deps")
    for option, lines in [("requirement", requirements), ("constraint", constraints or [])]:
        path = directory / f"{option}s.txt"
        path.write_text("\n".join(lines), encoding="utf-8")
        options += [f"--{option}", str(path)]
    command = [sys.executable, "-m", "pip", "download", *options, "--dest", str(directory)]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if process.returncode == 0:
        return []
    return process.stderr.splitlines()[-3:] or [f"pip exited with status {process.returncode}."]


def list_top_level_modules(files: FileContents) -> set[str]:
    """Return the names that the unpacked wheels in `files` make importable."""
    entries = {path.removeprefix(f"{WHEEL_DIRECTORY}/").partition("/")[0] for path in files}
    return {entry.partition(".")[0] for entry in entries if entry.isidentifier() or entry.endswith((".py", ".so"))}


def is_licence_file(path: str) -> bool:
    return bool(_LICENCE_FILE.match(posixpath.basename(path))) and not path.endswith(".py")


@lru_cache(maxsize=32)  # programs and bundles share most wheels, and `path` contains the wheel's hash
def _extract_wheel(path: Path, patterns: frozenset[str]) -> FileContents:
    with zipfile.ZipFile(path) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith("/")]
        selected_names = [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
        return {name: wheel.read(name) for name in [*selected_names, *_list_licence_files(names, selected_names)]}


def _list_licence_files(names: Sequence[str], selected_names: Sequence[str]) -> list[str]:
    """Return the licence files and METADATA among `names`, and each README beside one of `selected_names`.

    Data files such as hyphenation dictionaries state their licence in a README.
    """
    readme_prefixes = tuple({f"{posixpath.dirname(name)}/README" for name in selected_names})
    return [
        name
        for name in names
        if is_licence_file(name) or name.endswith(".dist-info/METADATA") or name.startswith(readme_prefixes)
    ]


def _fetch_wheel(pin: str) -> Path:
    """Return the cached wheel for `pin`, a line of wheels.txt. Download it if it is missing or corrupt."""
    requirement, sha256 = pin.split(" --hash=sha256:")
    path = get_cache_directory() / "wheels" / f"{sha256}.whl"
    if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    logger.info("Downloading %s for the default Codabench image", requirement)
    path = get_writable_cache_directory("wheels") / path.name
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        if pip_errors := download_wheels([pin], Path(directory), _PINNED_PLATFORMS):  # pip verifies the pin's hash
            raise InputError(
                f"pip could not download {requirement}. The first build needs a package index.", *pip_errors
            )
        next(Path(directory).glob("*.whl")).replace(path)
    return path
