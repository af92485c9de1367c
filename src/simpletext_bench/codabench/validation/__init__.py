"""Offline validation of any version 2 bundle, for everything that Codabench would reject or mishandle."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simpletext_bench.codabench.validation.contents import check_bundle_contents
from simpletext_bench.codabench.validation.dates import UNQUOTED_DATE_PREFIX, check_phase_dates
from simpletext_bench.codabench.validation.findings import Finding, check_duplicate_keys
from simpletext_bench.codabench.validation.manifest import check_cross_references
from simpletext_bench.codabench.validation.schema import check_manifest_schema
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import InputError, InvalidBundleError, SimpleTextError, format_value
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.archives import ArchiveMember, ArchiveMembers, open_archive
from simpletext_bench.formats.yaml import parse_yaml


def validate_bundle(bundle: Path | FileContents) -> list[str]:
    """Return the notices for `bundle`: a zip, a directory or files in memory. Raise InvalidBundleError on errors."""
    try:
        if isinstance(bundle, Path):
            with open_archive(bundle, enforce_limits=False) as members:
                findings = list(_check_members(members))
        else:
            members = {name: ArchiveMember.from_bytes(content) for name, content in bundle.items()}
            findings = list(_check_members(members))
    except InputError as error:
        raise InvalidBundleError(*error.reasons) from None
    findings = list(dict.fromkeys(findings))
    notices = [str(finding) for finding in findings if not finding.is_error]
    if errors := [str(finding) for finding in findings if finding.is_error]:
        raise InvalidBundleError(*errors, *(f"(notice) {notice}" for notice in notices))
    return notices


def _check_members(members: ArchiveMembers) -> Iterator[Finding]:
    if SETTINGS_FILE not in members:
        nested_manifests = [name for name in members if name.endswith(f"/{SETTINGS_FILE}")]
        if not nested_manifests:
            yield Finding("The zip", f"{SETTINGS_FILE} is missing; put it at the top level.")
            return
        prefix = min(nested_manifests, key=len).removesuffix(SETTINGS_FILE)
        yield Finding(
            "The zip",
            f"{SETTINGS_FILE} is inside {format_value(prefix)}; zip that directory's contents, not the directory.",
        )
        members = {name.removeprefix(prefix): member for name, member in members.items() if name.startswith(prefix)}
    try:
        text = members[SETTINGS_FILE].read().decode()
    except UnicodeDecodeError:
        raise InputError(f"{SETTINGS_FILE}: the file is not valid UTF-8; save it as UTF-8.") from None
    document = parse_yaml(SETTINGS_FILE, text, parse_unquoted_date=lambda date: UNQUOTED_DATE_PREFIX + date)
    manifest = document.value
    if _is_version_1(manifest):
        raise SimpleTextError(f"{SETTINGS_FILE}: only version 2 bundles can be checked, got a version 1 bundle.")
    yield from check_duplicate_keys(SETTINGS_FILE, document)
    yield from check_manifest_schema(manifest)
    if isinstance(manifest, dict):
        yield from check_cross_references(manifest)
        yield from check_phase_dates(manifest)
        yield from check_bundle_contents(manifest, members)


def _is_version_1(manifest: Any) -> bool:
    """Return whether `manifest` has the version 1 format. A list of tasks or phases always indicates version 2."""
    if not isinstance(manifest, dict) or str(manifest.get("version", 1)) not in ("1", "1.0", "1.5"):
        return False
    if isinstance(manifest.get("tasks"), list) or isinstance(manifest.get("phases"), list):
        return False
    return "html" in manifest or "leaderboard" in manifest or isinstance(manifest.get("phases"), dict)
