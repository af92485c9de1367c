"""The copies of this package in a bundle: the runtime in each program, and a complete wheel in the starting kit.

Both are made from the running copy. Neither includes the template, because an organiser may keep real references in its
reference_data directory.
"""

import base64
import hashlib
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from simpletext_bench.codabench.bundle.plugins import BundlePlugins
from simpletext_bench.codabench.docker_images import PACKAGE_INIT_FILE
from simpletext_bench.codabench.programs import check_environment
from simpletext_bench.datasets.template import PACKAGE_DIRECTORY
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.writers import serialize_zip
from simpletext_bench.plugin_manifest import BUNDLED_DIRECTORY
from simpletext_bench.version import __version__

# The programs ship these and the root modules. The import contracts in pyproject.toml keep them self-contained.
RUNTIME_PACKAGES = ("codabench/programs", "reports", "scoring", "datasets", "tasks", "metrics", "text", "formats")

_PACKAGE_SUFFIXES = {".py", ".json", ".html", ".css", ".js", ".tex", ".txt", ".typed"}
_METADATA_FIELDS = ("Name", "Summary", "License-Expression", "Requires-Python", "Provides-Extra", "Requires-Dist")
_ENVIRONMENT_CHECK_SOURCE = b"from check_environment import check_environment\n\ncheck_environment()\n\n"


@cache
def read_package_files() -> FileContents:
    """Return the files of the whole package, by paths that start with `simpletext_bench/`."""
    excluded_directories = [PACKAGE_DIRECTORY / "template", PACKAGE_DIRECTORY.parent / BUNDLED_DIRECTORY]
    return {
        path.relative_to(PACKAGE_DIRECTORY.parent).as_posix(): path.read_bytes()
        for path in PACKAGE_DIRECTORY.rglob("*")
        if path.suffix in _PACKAGE_SUFFIXES and not any(map(path.is_relative_to, excluded_directories))
    }


def read_package_licence() -> str:
    return distribution("simpletext-bench").read_text("licenses/LICENSE") or ""


def build_runtime_files(package_files: FileContents) -> FileContents:
    """Return the files of `package_files` that the server's programs need, with a check of the interpreter added.

    The check is the package's first statement, so that it also runs under the entry scripts of earlier releases.
    """
    runtime_files = {path: content for path, content in package_files.items() if _is_runtime_file(path)}
    return runtime_files | {
        "check_environment.py": Path(check_environment.__file__).read_bytes(),
        PACKAGE_INIT_FILE: _ENVIRONMENT_CHECK_SOURCE + runtime_files.get(PACKAGE_INIT_FILE, b""),
    }


def is_runtime_module(name: str) -> bool:
    """Return whether the programs contain the module or package of this package with the absolute `name`."""
    path = name.replace(".", "/")
    return any(
        file in read_package_files() and _is_runtime_file(file) for file in (f"{path}.py", f"{path}/__init__.py")
    )


def get_wheel_name(plugins: BundlePlugins) -> str:
    return f"{PACKAGE_DIRECTORY.name}-{_get_wheel_version(plugins)}-py3-none-any.whl"


@lru_cache(maxsize=4)
def build_package_wheel(plugins: BundlePlugins) -> bytes:
    """Return a wheel of the whole package and `plugins`, with the metadata of the installed distribution."""
    installed, version = distribution("simpletext-bench"), _get_wheel_version(plugins)
    metadata = [f"{field}: {value}" for field in _METADATA_FIELDS for value in installed.metadata.get_all(field, [])]
    metadata += [f"Requires-Dist: {requirement}" for requirement in plugins.requirements]
    scripts = [f"{script.name} = {script.value}" for script in installed.entry_points.select(group="console_scripts")]
    dist_info = f"{PACKAGE_DIRECTORY.name}-{version}.dist-info"
    lines_by_file = {
        "METADATA": ["Metadata-Version: 2.4", f"Version: {version}", *metadata],
        "WHEEL": ["Wheel-Version: 1.0", "Generator: simpletext-bench", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", *scripts],
        "licenses/LICENSE": read_package_licence().splitlines(),
    }
    files = read_package_files() | plugins.build_package_files()
    files |= {f"{dist_info}/{name}": _join_lines(lines) for name, lines in lines_by_file.items()}
    record = [
        f"{_quote_csv_field(name)},sha256={_compute_digest(content)},{len(content)}"
        for name, content in sorted(files.items())
    ]
    return serialize_zip(files | {f"{dist_info}/RECORD": _join_lines([*record, f"{dist_info}/RECORD,,"])})


def _get_wheel_version(plugins: BundlePlugins) -> str:
    """Return a version that differs between kits with different `plugins`, because pip skips an installed version."""
    return f"{__version__}+p{plugins.digest}" if plugins else __version__


def _quote_csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if {",", '"'} & set(text) else text


def _is_runtime_file(path: str) -> bool:
    relative_path = path.removeprefix(f"{PACKAGE_DIRECTORY.name}/")
    if "/" not in relative_path:
        return relative_path != "__main__.py"  # it imports the CLI
    return relative_path == "codabench/__init__.py" or any(
        relative_path.startswith(f"{package}/") for package in RUNTIME_PACKAGES
    )


def _join_lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _compute_digest(content: bytes) -> str:
    """Return the SHA-256 digest of `content` in the encoding of a wheel's RECORD file."""
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
