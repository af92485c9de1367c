"""The documents of an archive: its README, its citation and its licences."""

import re
import sys
from collections.abc import Sequence
from itertools import groupby

from simpletext_bench.api.archive.layout import (
    CHECKSUMS_FILE,
    DATA_DIRECTORY,
    MANIFEST_FILE,
    PLUGINS_DIRECTORY,
    REQUIREMENTS_FILE,
    RESULTS_DIRECTORY,
    TERMS_FILE,
)
from simpletext_bench.api.archive.licences import find_spdx_identifier
from simpletext_bench.api.archive.manifest import ArchiveManifest, SubtaskManifest
from simpletext_bench.api.archive.splits import Split
from simpletext_bench.codabench.archive_settings import ArchiveSettings
from simpletext_bench.codabench.bundle.licences import LICENCE_INDEX_FILE, LicensedComponent, build_licence_files
from simpletext_bench.codabench.bundle.package import read_package_licence
from simpletext_bench.codabench.lab import COMPETITIONS_FILE, SUBMISSIONS_DIRECTORY
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.filesystem import FileContents
from simpletext_bench.formats.yaml import serialize_yaml
from simpletext_bench.reports.tables import escape_markdown, format_markdown_table

CITATION_FILE = "CITATION.cff"
_PACKAGE_LICENCE_FILE = "licences/simpletext-bench.txt"
_CONTENTS = [
    ["Path", "Content"],
    [f"{RESULTS_DIRECTORY}/", "The official tables of each subtask, and those across subtasks"],
    [f"{DATA_DIRECTORY}/", "The collections: sources, references, and judgements under pseudonyms"],
    [f"{SUBMISSIONS_DIRECTORY}/", "The valid runs of each official phase as JSON in zips, with their upload times"],
    [SETTINGS_FILE, f"The metrics, the phases and the rules. `{COMPETITIONS_FILE}` names the competitions"],
    [TERMS_FILE, "The terms that participants accepted"],
    [MANIFEST_FILE, "The official scores by submission id, and the omitted files"],
    [LICENCE_INDEX_FILE, "The licence and the credit of each part"],
    [CITATION_FILE, "How to cite this data set"],
    [CHECKSUMS_FILE, f"The checksums, for `sha256sum -c {CHECKSUMS_FILE}`"],
]
_REPRODUCTION = """\
## Reproduce the scores

The scorer is simpletext-bench {version}, the wheel in this directory. The scores were computed on Python {python}.
In this directory, and in a new virtual environment:

```sh
python -m pip install -r {requirements}
simpletext reproduce -o reproduced
```

The command checks the checksums, scores the runs, and compares every score, rank, interval and test with the official
one. It writes the tables to `reproduced/`. If anything differs, it lists the differences and exits with status 1."""
_PLUGIN_NOTE = f"It executes the organisers' code in `{PLUGINS_DIRECTORY}/`. Installing the wheel does not."
_OMISSION_NOTE = """\
## Omitted files

Whoever holds one of these files puts it at its path, as the organisers have it. The same command then also reproduces
the scores that depend on it. Until then, the command names those that it cannot reproduce, and exits with status 2 if
it can check none. The zip of an omitted run is a placeholder with only its `run_id`."""


def get_default_title(competition_title: str) -> str:
    """Return the settings' `title` without the placeholder for a subtask, as in "CLEF SimpleText: {task}"."""
    return " ".join(re.sub(r"[(\[]?\{\w+\}[)\]]?", "", competition_title).split()).strip(" :,-") or "Shared task"


def build_citation(citation: ArchiveSettings) -> FileContents:
    """Return CITATION.cff. Without `citation.authors`, the author is the organisers as a group."""
    values = {
        "cff-version": "1.2.0",
        "message": f"Cite this data set as below, and its collections as {LICENCE_INDEX_FILE} credits them.",
        "type": "dataset",
        "title": citation.title,
        "authors": [_parse_author(name) for name in dict.fromkeys(citation.authors)]
        or [{"name": f"The organisers of {citation.title}"}],
        "version": citation.version,
        "date-released": citation.released,
        "doi": citation.doi,
        "license": find_spdx_identifier(citation.licence or ""),
    }
    return {CITATION_FILE: serialize_yaml({key: value for key, value in values.items() if value})}


def build_licences(citation: ArchiveSettings, splits: Sequence[Split], version: str) -> FileContents:
    """Return the licence index, with the credit of each of `splits`, and the licence texts that must be included."""
    organisers = "; ".join(citation.authors) or "the organisers"
    note = "It covers the results, runs, judgements, settings and plugins. Text from a collection keeps its licence."
    components = [_build_component("lab", "(this archive)", citation.licence or "", organisers, note)]
    for split in splits:
        about = split.collection.about
        note = "Omitted." if split.sources_reason else "Converted to the format of simpletext-bench."
        note += f" Credit: {escape_markdown(about.credit)}" if about.credit else ""
        holder = about.credit or f"the authors of {split.path}"
        components.append(_build_component(split.path.replace("/", "-"), "(collection)", about.licence, holder, note))
    components.append(LicensedComponent("simpletext-bench", version, "MIT", "", [_PACKAGE_LICENCE_FILE]))
    return build_licence_files(components) | {_PACKAGE_LICENCE_FILE: read_package_licence().encode()}


def build_readme(citation: ArchiveSettings, manifest: ArchiveManifest, has_plugins: bool) -> FileContents:
    subtask_rows = [
        [name, *map(escape_markdown, [subtask.title, subtask.phase]), f"`{subtask.data}`", _describe_state(subtask)]
        for name, subtask in manifest.subtasks.items()
    ]
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    parts = [
        f"# {escape_markdown(citation.title or '')}",
        "The data, runs and official results of a shared task.",
        format_markdown_table([["Subtask", "Title", "Official phase", "Collection", "Reproducible"], *subtask_rows]),
        _REPRODUCTION.format(version=manifest.version, python=python, requirements=REQUIREMENTS_FILE),
        *([_PLUGIN_NOTE] if has_plugins else []),
        "## Contents",
        format_markdown_table(_CONTENTS),
    ]
    if manifest.omissions:
        parts.append(_OMISSION_NOTE)
        omissions = sorted(manifest.omissions.items(), key=lambda omission: omission[::-1])
        for reason, group in groupby(omissions, key=lambda omission: omission[1]):
            parts += [escape_markdown(reason), "\n".join(f"- `{path}`" for path, _ in group)]
    return {"README.md": ("\n\n".join(parts) + "\n").encode()}


def _parse_author(name: str) -> dict[str, str]:
    family_names, _, given_names = map(str.strip, name.partition(","))
    return (
        {"family-names": family_names, "given-names": given_names} if family_names and given_names else {"name": name}
    )


def _build_component(name: str, kind: str, licence: str, copyright_holder: str, note: str) -> LicensedComponent:
    if identifier := find_spdx_identifier(licence):
        licence = f"{identifier}, https://spdx.org/licenses/{identifier}.html"
    return LicensedComponent(name, kind, escape_markdown(licence) or "none stated", copyright_holder, [], note)


def _describe_state(subtask: SubtaskManifest) -> str:
    if subtask.omitted_data:
        return "Only with omitted files"
    return "Partly" if subtask.omitted_runs or subtask.omitted_training_data else "Yes"
