"""Assembly of a bundle: the zip with a competition's manifest, pages, data, programs and starting kit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from simpletext_bench.codabench.bundle.competition import Competition
from simpletext_bench.codabench.bundle.data_files import build_participant_files
from simpletext_bench.codabench.bundle.licences import (
    build_model_licence_files,
    build_program_licence_files,
    list_unknown_licence_warnings,
)
from simpletext_bench.codabench.bundle.manifest import (
    INGESTION_PROGRAM_DIRECTORY,
    SCORING_PROGRAM_DIRECTORY,
    STARTING_KIT_DIRECTORY,
    build_manifest,
    get_logo_path,
    get_page_paths,
    get_phase_directories,
)
from simpletext_bench.codabench.bundle.package import build_package_wheel, build_runtime_files, read_package_files
from simpletext_bench.codabench.bundle.pages import render_page
from simpletext_bench.codabench.bundle.plugin_imports import IMAGE_MODULES, check_plugin_imports
from simpletext_bench.codabench.bundle.plugin_trial import run_plugin_trial
from simpletext_bench.codabench.bundle.requirement_wheels import list_unpinned_dependencies, unpack_requirement_wheels
from simpletext_bench.codabench.bundle.starting_kit import build_starting_kit
from simpletext_bench.codabench.bundle.wheels import list_top_level_modules, unpack_pinned_wheels
from simpletext_bench.codabench.config import Phase
from simpletext_bench.codabench.held_phases import get_held_data_path
from simpletext_bench.codabench.programs.phase_config import TRIVIAL_SCORES_FILE, ReferenceVisibility
from simpletext_bench.codabench.validation import validate_bundle
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE, serialize_collection
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import format_examples, format_value
from simpletext_bench.filesystem import FileContents, prefix_paths, write_file
from simpletext_bench.formats.text import read_bytes
from simpletext_bench.formats.writers import serialize_json, serialize_zip
from simpletext_bench.formats.yaml import serialize_yaml
from simpletext_bench.metrics.base import BundleLibraries

# The file patterns to unpack from each library's wheel.
_VALIDATION_LIBRARIES = {name: ["*"] for name in ("charset-normalizer", "jsonschema-rs", "openpyxl", "et-xmlfile")}
_REPORT_LIBRARIES = {"jinja2": ["*"], "markupsafe": ["*"]}
_MAX_LISTED_PLUGIN_FILES = 30


@dataclass(frozen=True)
class WrittenBundle:
    competition: Competition
    path: Path
    part_sizes: dict[str, int]  # unpacked bytes, by top-level file or directory
    notices: list[str]


def write_bundles(competitions: Iterable[Competition], output_directory: Path) -> Iterator[WrittenBundle]:
    """Write a zip for each of `competitions`. Raise InvalidBundleError before writing an invalid one."""
    for competition in competitions:
        files, path = build_bundle_files(competition), output_directory / competition.file_name
        notices = validate_bundle(files) + list_unknown_licence_warnings(files) + _list_plugin_notices(competition)
        notices += _list_hold_notices(competition)
        if held_files := _build_held_files(competition):
            write_file(get_held_data_path(path), serialize_zip(held_files))
        else:
            get_held_data_path(path).unlink(missing_ok=True)
        write_file(path, serialize_zip(files))
        part_sizes: Counter[str] = Counter()
        for name, content in files.items():
            part_sizes[name.partition("/")[0]] += len(content)
        yield WrittenBundle(competition, path, part_sizes, notices)


def build_bundle_files(competition: Competition) -> FileContents:
    """Return the content of each file of the competition's bundle, by its path in the zip."""
    settings, plugins = competition.settings, competition.plugins
    scoring_libraries = _collect_scoring_libraries(competition)
    requirement_files = unpack_requirement_wheels(plugins.requirements)
    if plugins:
        requirement_modules = list_top_level_modules(requirement_files)
        for plugin in plugins.plugins:
            check_plugin_imports(dict(plugin.files), requirement_modules)
        library_modules = [name.replace("-", "_") for name in scoring_libraries]
        run_plugin_trial(competition, {*IMAGE_MODULES, *library_modules, *requirement_modules})
    files = {
        SETTINGS_FILE: serialize_yaml(build_manifest(competition)),
        get_logo_path(settings): read_bytes(settings.directory / settings.image),
    }
    for page, bundle_path in get_page_paths(competition).items():
        files[bundle_path] = render_page(settings.directory / page.file, competition, page.subtasks)
    for index, phase in enumerate(settings.phases):
        build_files = _build_placeholder_files if phase.split in competition.held_splits else build_phase_files
        phase_files = build_files(competition, phase)
        for part, directory in get_phase_directories(index, phase).items():
            files |= prefix_paths(directory, phase_files[part])
    libraries_by_program = {
        INGESTION_PROGRAM_DIRECTORY: _VALIDATION_LIBRARIES,
        SCORING_PROGRAM_DIRECTORY: scoring_libraries,
    }
    runtime_files = build_runtime_files(read_package_files()) | plugins.build_package_files() | requirement_files
    for directory, libraries in libraries_by_program.items():
        code = _read_entry_scripts(settings.directory / directory) | runtime_files | unpack_pinned_wheels(libraries)
        files |= prefix_paths(directory, code | build_program_licence_files(code))
    return files | prefix_paths(STARTING_KIT_DIRECTORY, build_starting_kit(competition, build_package_wheel(plugins)))


def build_phase_files(competition: Competition, phase: Phase) -> dict[str, FileContents]:
    """Return the files of the parts "input_data", "reference_data" and "public_data" of `phase`."""
    phase_config = competition.build_phase_config(phase)
    input_files, reference_files = phase_config.serialize_files(), phase_config.serialize_files()
    public_files: FileContents = {}
    for subtask in competition.subtasks:
        collection, directory = subtask.get_collection(phase), phase_config.get_subtask_directory(subtask.name)
        sources = collection.without_references()
        input_files |= prefix_paths(directory, serialize_collection(sources))
        public_files |= prefix_paths(directory, build_participant_files(sources))
        if phase.references is ReferenceVisibility.SEALED:
            reference_files |= prefix_paths(directory, serialize_collection(sources))
            continue
        reference_files |= prefix_paths(directory, serialize_collection(collection))
        for metric in subtask.get_scorer(phase).metrics:
            reference_files |= metric.build_server_files()  # at the top level, so that subtasks share each model
        floor = subtask.get_floor(phase).to_json()  # has per-document statistics, so it is as secret as references
        reference_files |= prefix_paths(directory, {TRIVIAL_SCORES_FILE: serialize_json(floor)})
    reference_files |= build_model_licence_files(reference_files)
    return {"input_data": input_files, "reference_data": reference_files, "public_data": public_files}


def _build_held_files(competition: Competition) -> FileContents:
    """Return the input and reference data that the bundle omits, by the paths that they will have in it."""
    files: FileContents = {}
    for index, phase in enumerate(competition.settings.phases):
        if phase.split in competition.held_splits:
            phase_files, directories = build_phase_files(competition, phase), get_phase_directories(index, phase)
            for part in ("input_data", "reference_data"):
                files |= prefix_paths(directories[part], phase_files[part])
    return files


def _build_placeholder_files(competition: Competition, phase: Phase) -> dict[str, FileContents]:
    """Return the parts of a held `phase`. None has sources, because Codabench 1.25 lets participants download all."""
    opens = competition.held_splits[phase.split].opens
    phase_config = replace(competition.build_phase_config(phase), held_until=opens)
    server_files = phase_config.serialize_files()
    for subtask in competition.subtasks:
        config = serialize_collection(subtask.get_collection(phase).without_references())[COLLECTION_CONFIG_FILE]
        server_files |= prefix_paths(phase_config.get_subtask_directory(subtask.name), {COLLECTION_CONFIG_FILE: config})
    public_files = {"README.txt": f"The organisers publish the sources of this phase here from {opens}.\n".encode()}
    return {"input_data": server_files, "reference_data": server_files, "public_data": public_files}


def _list_hold_notices(competition: Competition) -> list[str]:
    return [
        f"{competition.name}: the sources of phase {format_value(phase.name)} are held. At {phase.opens}, run "
        "`simpletext update --apply` to publish them."
        for phase in competition.held_splits.values()
    ]


def _list_plugin_notices(competition: Competition) -> list[str]:
    plugins, notices = competition.plugins, []
    if file_names := [name for plugin in plugins.plugins for name in plugin.files]:
        notices.append(
            f"{competition.name}: the source and data files of its plugins become public, in the starting kit: "
            f"{format_examples(file_names, _MAX_LISTED_PLUGIN_FILES)}."
        )
    if dependencies := list_unpinned_dependencies(plugins.requirements):
        notices.append(
            f"{competition.name}: the programs also contain the dependencies {', '.join(dependencies)}. "
            "Add them to `plugin_requirements`, so that the starting kit and later builds use the same versions."
        )
    return notices


def _collect_scoring_libraries(competition: Competition) -> dict[str, list[str]]:
    """Return the file patterns that the scoring program needs, by library.

    The metrics of a sealed phase are included, because it may be unsealed later.
    """
    requirements: list[BundleLibraries] = []
    for subtask in competition.subtasks:
        for metric in subtask.metrics:
            language = metric.items.language
            requirements += [
                metric.get_bundle_libraries(),
                language.get_bundle_libraries(),
                subtask.task.report_spec.get_bundle_libraries(language),
            ]
    metric_libraries: defaultdict[str, list[str]] = defaultdict(list)
    for requirement in requirements:
        for library, patterns in requirement.items():
            metric_libraries[library] += patterns
    return _VALIDATION_LIBRARIES | _REPORT_LIBRARIES | metric_libraries


def _read_entry_scripts(program_directory: Path) -> FileContents:
    """Read only metadata.yaml and the Python files, so that data left in `program_directory` is never shipped."""
    paths = [program_directory / "metadata.yaml", *program_directory.glob("*.py")]
    return {path.name: read_bytes(path) for path in paths}
