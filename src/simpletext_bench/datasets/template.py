"""The project template: the default settings, pages, programs and demo collections."""

from pathlib import Path

from simpletext_bench.errors import InputError, format_examples
from simpletext_bench.filesystem import FileContents, write_files

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
SETTINGS_FILE = "competition.yaml"
DEMO_DATA_DIRECTORY = "reference_data"
USER_DATA_DIRECTORY = "data"  # where organisers import their own collections
_TEMPLATE_ENTRIES = (
    SETTINGS_FILE,
    "logo.png",
    "pages",
    "ingestion_program",
    "scoring_program",
    "starting_kit",
    DEMO_DATA_DIRECTORY,
)


def get_template_directory() -> Path:
    """Return the repository's root in a checkout, or the package's `template` directory in a wheel."""
    if PACKAGE_DIRECTORY.parent.name == "src":
        return PACKAGE_DIRECTORY.parents[1]
    if not (PACKAGE_DIRECTORY / "template").is_dir():
        raise InputError("This copy of simpletext-bench comes from a starting kit and has no demo data. Pass `data=`.")
    return PACKAGE_DIRECTORY / "template"


def copy_template(directory: Path) -> None:
    """Copy the template into `directory`. Raise `InputError` if that would change an existing file."""
    files, existing_files = _read_template_files(get_template_directory()), _read_template_files(directory)
    conflicts = [name for name in files if (directory / name).exists() and existing_files.get(name) != files[name]]
    if conflicts:
        raise InputError(f"{directory}: this would replace {format_examples(conflicts)}. Choose another directory.")
    write_files(directory, files)


def _read_template_files(directory: Path) -> FileContents:
    paths = [path for name in _TEMPLATE_ENTRIES for path in [directory / name, *(directory / name).rglob("*")]]
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
