"""Checks of the files that a manifest refers to: the logo, the pages, the data and the programs."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator

from PIL import Image

from simpletext_bench.codabench.docker_images import (
    CODABENCH_DEFAULT_IMAGE,
    PACKAGE_INIT_FILE,
    find_image_error,
    find_image_notice,
)
from simpletext_bench.codabench.validation.findings import Finding, ManifestEntry, check_duplicate_keys, iter_entries
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.archives import (
    RESERVED_NAMES,
    ArchiveMembers,
    check_compression,
    open_zip_member,
)
from simpletext_bench.formats.yaml import parse_yaml

MAX_RECOMMENDED_BYTES = 10**9  # a bundle with a 1.6 GB file has hung on codabench.org
# The keys that name a zip or a directory, by the manifest's list in whose entries they occur.
PART_KEYS = {
    "tasks": ("scoring_program", "ingestion_program", "input_data", "reference_data"),
    "phases": ("starting_kit", "public_data"),
    "solutions": ("path",),
}
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_CODE_BLOCK = re.compile(r"```\w*\n.*?```", re.DOTALL)
_RELATIVE_LINK = re.compile(
    r"""(?:\]\(|(?m:^\[[^]]+\]: +)|\b(?:src|href)=["'])(?![a-z][a-z0-9+.-]*:|[/#])([^\s)"']+)""", re.IGNORECASE
)
_LATEX_FORMULA = re.compile(r"\$[^$\n]+\$")
_QUOTED_ARGUMENT = re.compile(r"""'[^']*'|"[^"]*\"""")
_SHELL_OPERATOR = re.compile(r"(?<!\S)(&&|\|\|?|;|[12]?>>?|<)(?!\S)")
_VARIABLE_WITH_SUFFIX = re.compile(r"\$(input|output|program|hidden|shared|tmp|predictions)\w+")


def check_bundle_contents(manifest: ManifestEntry, members: ArchiveMembers) -> Iterator[Finding]:
    if isinstance(logo_path := manifest.get("image"), str):
        yield from _check_logo(logo_path, members)
    page_paths = {"terms": manifest.get("terms")}
    page_paths |= {f"{location}.file": page.get("file") for location, page in iter_entries(manifest, "pages")}
    for location, path in page_paths.items():
        if isinstance(path, str):
            yield from _check_page(location, path, members)
    for location, phase in iter_entries(manifest, "phases"):
        yield from _check_markdown(f"{location}.description", str(phase.get("description")))
    docker_image = str(manifest.get("docker_image", CODABENCH_DEFAULT_IMAGE))
    for list_key, part_keys in PART_KEYS.items():
        for location, entry in iter_entries(manifest, list_key):
            for key in part_keys:
                if entry.get(key, "") is None:
                    yield Finding(f"{location}.{key}", "must be a path, got null; remove the key.")
                elif isinstance(entry.get(key), str) and not _UUID.fullmatch(entry[key]):  # a UUID is an uploaded part
                    yield from _check_part(f"{location}.{key}", entry[key], members, docker_image)
    if (total_size := sum(member.size for member in members.values())) > MAX_RECOMMENDED_BYTES:
        largest_file = max(members, key=lambda name: members[name].size)
        message = (
            f"unpacks to {total_size / 1e9:.1f} GB, which may hang Codabench; "
            f"the largest file is {format_value(largest_file)}."
        )
        yield Finding("The zip", message, is_error=False)


def _report_missing_file(location: str, path: str, members: ArchiveMembers) -> Finding:
    normalized_path = posixpath.normpath(path)
    similar_names = [
        name
        for name in members
        if name.casefold().startswith(normalized_path.casefold()) or name.endswith(f"/{normalized_path}")
    ]
    suggestion = f" (there is {format_value(similar_names[0])})" if similar_names else ""
    return Finding(location, f"the zip has no file at {format_value(path)}; add it, or fix the path{suggestion}.")


def _check_logo(path: str, members: ArchiveMembers) -> Iterator[Finding]:
    if (member := members.get(posixpath.normpath(path))) is None:
        yield _report_missing_file("image", path, members)
        return
    try:
        Image.open(io.BytesIO(member.read())).load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        yield Finding("image", f"{format_value(path)} is not a valid raster image; use PNG or JPEG.")


def _check_page(location: str, path: str, members: ArchiveMembers) -> Iterator[Finding]:
    if (member := members.get(posixpath.normpath(path))) is None:
        yield _report_missing_file(location, path, members)
        return
    try:
        text = member.read().decode()
    except UnicodeDecodeError:
        yield Finding(location, f"{format_value(path)} is not valid UTF-8; save it as UTF-8.")
        return
    if not text.strip():
        yield Finding(location, f"{format_value(path)} is empty; add some text.")
    yield from _check_markdown(path, text)


def _check_markdown(location: str, text: str) -> Iterator[Finding]:
    prose = _CODE_BLOCK.sub("", text)
    if link := _RELATIVE_LINK.search(prose):
        message = f"only the text is stored, so the link to {format_value(link[1])} breaks; use an absolute URL."
        yield Finding(location, message, is_error=False)
    if formula := _LATEX_FORMULA.search(prose):
        message = f"{format_value(formula[0])} is shown as LaTeX, even in inline code; for a dollar sign, write &#36;."
        yield Finding(location, message, is_error=False)


def _check_part(location: str, path: str, members: ArchiveMembers, docker_image: str) -> Iterator[Finding]:
    """Check the program or data at `path`, which is a directory or a nested zip among `members`."""
    normalized_path = posixpath.normpath(path)
    prefix = f"{normalized_path}/"
    files = {name.removeprefix(prefix): member for name, member in members.items() if name.startswith(prefix)}
    if "private" in posixpath.basename(normalized_path):
        message = f'"private" in {format_value(path)} makes every run fail on a default installation; rename it.'
        yield Finding(location, message)
    if files and "/" not in path:
        message = f"write {path}/ with its slash, or it is zipped in a directory that all uploads share."
        yield Finding(location, message, is_error=False)
    if normalized_path in members and not path.endswith("/"):
        is_extracted = location.startswith("tasks")  # other parts are only offered for download
        try:
            archive = zipfile.ZipFile(io.BytesIO(members[normalized_path].read()))
            check_compression(path, archive)
        except InputError as error:
            yield Finding(location, str(error), is_error=is_extracted)
            return
        except zipfile.BadZipFile:
            message = f"must be a zip or a directory, but {format_value(path)} is neither."
            yield Finding(location, message, is_error=is_extracted)
            return
        files = {info.filename: open_zip_member(archive, info) for info in archive.infolist()}
    elif not files:
        yield _report_missing_file(location, path, members)
        return
    if location.endswith("_program"):
        yield from _check_program(location, files)
        if PACKAGE_INIT_FILE in files:  # other programs have other requirements
            yield from _check_docker_image(docker_image)


def _check_docker_image(image: str) -> Iterator[Finding]:
    if error := find_image_error(image):
        yield Finding("docker_image", error)
    elif notice := find_image_notice(image):
        yield Finding("docker_image", notice, is_error=False)


def _check_program(location: str, files: ArchiveMembers) -> Iterator[Finding]:
    metadata_name = next((name for name in reversed(RESERVED_NAMES) if name in files), None)
    if metadata_name is None:
        nested_paths = [path for path in files if posixpath.basename(path) in RESERVED_NAMES]
        hint = f"move {format_value(nested_paths[0])} up" if nested_paths else "add one with a command"
        yield Finding(location, f"the program has no metadata.yaml at its top level; {hint}.")
        return
    try:
        document = parse_yaml(metadata_name, files[metadata_name].read().decode(errors="replace"))
    except InputError as error:
        yield Finding(location, str(error))
        return
    yield from check_duplicate_keys(f"{location}, {metadata_name}", document)
    command = document.value.get("command") if isinstance(document.value, dict) else None
    if not isinstance(command, str) or not command.strip():
        yield Finding(location, f"{metadata_name} has no command; add one.")
        return
    for operator in _SHELL_OPERATOR.findall(_QUOTED_ARGUMENT.sub("", command)):
        message = f"the command runs without a shell, so {operator} becomes an argument; call a script."
        yield Finding(location, message, is_error=">" not in operator)  # a program can work without redirection
    if variable := _VARIABLE_WITH_SUFFIX.search(command):
        message = f"{variable[0]} is read as ${variable[1]} with more text after it; write the path under /app."
        yield Finding(location, message)
