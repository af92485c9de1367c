"""The `plugin_requirements` setting: the pinned distributions that a competition's plugins import."""

from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from simpletext_bench.errors import InputError, format_value

# The default Codabench image provides these, and the programs depend on them, so a bundle never replaces them.
IMAGE_LIBRARY_VERSIONS = {"numpy": "1.26.4", "pyyaml": "6.0.2"}


def parse_pinned_requirements(location: str, raw_requirements: Sequence[str]) -> tuple[str, ...]:
    """Return `raw_requirements` normalised and sorted. Raise InputError unless each pins another distribution."""
    requirements = [_parse_pinned_requirement(location, text) for text in raw_requirements]
    names = [requirement.name for requirement in requirements]
    for name in names:
        if name in IMAGE_LIBRARY_VERSIONS:
            raise InputError(
                f"{location}: remove {name} from `plugin_requirements`. Plugins can always import it; "
                f"on the server they get the image's version, {IMAGE_LIBRARY_VERSIONS[name]}."
            )
        if name == "simpletext-bench":
            raise InputError(f"{location}: remove {name} from `plugin_requirements`. Every bundle contains it.")
        if names.count(name) > 1:
            raise InputError(f"{location}: `plugin_requirements` must list {name} once, got it twice.")
    return tuple(sorted(map(str, requirements)))


def check_requirements_installed(location: str, requirements: Sequence[str]) -> None:
    """Raise InputError unless the pinned versions are installed. Other versions could give other scores."""
    for requirement in map(Requirement, requirements):
        installed_version = _find_installed_version(requirement.name)
        if installed_version is None or not requirement.specifier.contains(installed_version, prereleases=True):
            state = f"version {installed_version} is installed" if installed_version else "it is not installed"
            arguments = " ".join(f'"{text}"' for text in requirements)
            raise InputError(
                f"{location}: `plugin_requirements` has {requirement}, but {state}. "
                f"To score as the server does, run: python -m pip install {arguments}"
            )


def _parse_pinned_requirement(location: str, text: str) -> Requirement:
    example = "NAME==VERSION"
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        pass
    else:
        requirement.name = canonicalize_name(requirement.name)
        is_exact = [spec.operator == "==" and "*" not in spec.version for spec in requirement.specifier] == [True]
        if is_exact and not requirement.marker:
            return requirement
        example = f"{requirement.name}=={_find_installed_version(requirement.name) or 'VERSION'}"
    raise InputError(
        f"{location}: each entry of `plugin_requirements` must pin one version, without a URL or a marker, "
        f"got {format_value(text)}. Write it as {example}."
    )


def _find_installed_version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
