"""Detection of a Docker image that cannot run the programs. It is imported first, so it must parse on Python 3.6."""

import platform
import sys
from importlib.util import find_spec

_MIN_VERSION = (3, 12)
_REQUIRED_MODULES = ("numpy", "yaml", "jsonschema_rs")  # the first two are the image's, the last is a bundled wheel


def check_environment() -> None:
    """Exit with status 2 unless this interpreter can import the package and its libraries."""
    missing_modules = [name for name in _REQUIRED_MODULES if find_spec(name) is None]
    is_too_old = sys.version_info[:2] < _MIN_VERSION
    if is_too_old or missing_modules:
        details = "" if is_too_old else " and lacks " + ", ".join(missing_modules)
        sys.stderr.write(
            f"This competition's Docker image has Python {platform.python_version()} on {platform.machine()}{details}, "
            "but its programs require Python 3.12 on x86-64 Linux, with numpy and PyYAML.\n"
            "This is not an error in the submission. Please ask the organisers to set `docker_image` to "
            "codalab/codalab-legacy:py312.\n"
        )
        sys.exit(2)
