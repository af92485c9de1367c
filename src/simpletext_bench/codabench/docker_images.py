"""Checks of whether a Docker image can run a bundle's programs."""

import re

from simpletext_bench.errors import format_value

SUPPORTED_IMAGE = "codalab/codalab-legacy:py312"
CODABENCH_DEFAULT_IMAGE = "codalab/codalab-legacy:py37"  # used for a bundle without `docker_image`
PACKAGE_INIT_FILE = "simpletext_bench/__init__.py"  # the checks apply only to a program that contains this file
_OFFICIAL_IMAGE = re.compile(r"((index\.|registry-1\.)?docker\.io/)?codalab/codalab-legacy(:(?P<tag>[\w.-]+))?(@.+)?")
_VERSIONED_TAG = re.compile(r"(py|gpu)(?P<major>[23])(?P<minor>\d+)")
_LEGACY_TAGS = ("latest", "py3", "gpu")


def find_image_error(image: str) -> str | None:
    """Return a message if `image` is an official image that cannot run the programs, and otherwise None."""
    tag = _get_official_tag(image)
    if version := _VERSIONED_TAG.fullmatch(tag):
        python = f"Python {version['major']}.{version['minor']}"
    elif tag in _LEGACY_TAGS:
        python = "an older Python"
    else:
        return None
    if python == "Python 3.12":
        return None
    return f"{format_value(image)} has {python}, but the programs require Python 3.12; use {SUPPORTED_IMAGE}."


def find_image_notice(image: str) -> str | None:
    """Return a message with the programs' requirements if the content of `image` is unknown, and otherwise None."""
    if _get_official_tag(image) == "py312" or find_image_error(image):
        return None
    return f"{format_value(image)} must provide CPython 3.12 on x86-64 Linux as `python3`, with numpy and PyYAML."


def _get_official_tag(image: str) -> str:
    """Return the tag of an official `image`, or an empty string for another repository or a digest without a tag."""
    match = _OFFICIAL_IMAGE.fullmatch(image.strip())
    if match is None:
        return ""
    return match["tag"] or ("" if "@" in image else "latest")
