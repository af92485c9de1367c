"""The workflow of `simpletext archive`. Every file is generated from parsed values; no directory is copied."""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from simpletext_bench.api.archive.documents import build_citation, build_licences, build_readme, get_default_title
from simpletext_bench.api.archive.layout import (
    CHECKSUMS_FILE,
    DATA_DIRECTORY,
    MANIFEST_FILE,
    REQUIREMENTS_FILE,
    check_archive_path,
    serialize_checksums,
    write_archive_files,
)
from simpletext_bench.api.archive.manifest import ArchiveManifest, SubtaskManifest
from simpletext_bench.api.archive.redaction import Redactor, contains_address
from simpletext_bench.api.archive.scores import build_score_record, get_tolerance, list_differences
from simpletext_bench.api.archive.settings import build_settings_files
from simpletext_bench.api.archive.splits import Split, SplitPlan, plan_splits, serialize_splits
from simpletext_bench.api.archive.submissions import RunsByPath, serialize_runs, stage_submissions
from simpletext_bench.api.archive.tables import build_result_files, restore_reasons
from simpletext_bench.api.lab_output import check_lab_output_directory
from simpletext_bench.api.lab_results import LabResults, compute_lab_results
from simpletext_bench.codabench.archive_settings import ArchiveSettings
from simpletext_bench.codabench.bundle.package import build_package_wheel, get_wheel_name
from simpletext_bench.codabench.bundle.plugin_leak_checks import check_plugin_leaks
from simpletext_bench.codabench.bundle.plugins import BundlePlugins
from simpletext_bench.codabench.config import CompetitionSettings, Project, load_project
from simpletext_bench.codabench.lab import (
    get_official_phase,
    select_competition_records,
)
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.codabench.submission_log import SubmissionLog, load_submission_log
from simpletext_bench.datasets.collection import JUDGEMENTS_FILE
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.filesystem import FileContents, write_files
from simpletext_bench.version import __version__

logger = logging.getLogger(__name__)

_MAX_LISTED_DIFFERENCES = 10


@dataclass(frozen=True)
class WrittenArchive:
    manifest: ArchiveManifest
    file_count: int
    report: str  # the output of `simpletext reproduce` in the archive


def archive_lab(
    output_path: Path,
    settings_path: Path | None = None,
    data_directory: Path | None = None,
    *,
    phase: str | None = None,
    release_references: bool = False,
) -> WrittenArchive:
    """Write the lab as a citable data set, after checking that its official scores can be reproduced from it.

    Args:
        output_path: A directory, or a file named *.zip. It must be new, empty or an unmodified archive.
        settings_path: The organiser's settings, by default competition.yaml in the working directory.
        data_directory: The data root, in place of the settings' `data`.
        phase: The name of the phase, in place of each subtask's official one.
        release_references: Whether to include secret references, and everything that reveals them.

    Raises:
        InputError: A subtask has no results, a phase on released references has not ended, a file would contain an
            address or a local path, or the archive gives other scores. Nothing is written then.
    """
    settings_path = settings_path or Path(SETTINGS_FILE)
    if not settings_path.is_file():
        raise InputError(f"{settings_path}: no such file. Use the organiser's directory, or pass `settings=`.")
    project = load_project(settings_path, data_directory)
    settings = replace(
        project.settings, results=replace(project.settings.results, phase=phase or project.settings.results.phase)
    )
    project, now = project._replace(settings=settings), datetime.now(UTC)
    check_lab_output_directory(output_path, settings)
    check_archive_path(output_path, [settings_path, project.data_directory])
    plan = plan_splits(project, sorted(select_competition_records(settings)), release_references, now)

    redactor = Redactor()
    serialize_splits(list(plan.splits.values()), redactor)
    files = build_settings_files(settings, settings_path, redactor)
    notices = [*project.notices]
    for plugin in settings.plugins:
        notices += check_plugin_leaks(dict(plugin.files), plan.secret_subtasks)
    official = _compute_results(project)
    _check_plugins_listed(settings, official)
    logs = {results.runs_directory: load_submission_log(results.runs_directory) for results in official.subtasks}
    if release_references:
        _check_live_phases_ended(settings, official, logs, now)

    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        runs = stage_submissions(directory, settings, official, logs, plan, redactor)
        files |= _read_files(directory)
        complete_files = {path: content for split in plan.splits.values() for path, content in split.files.items()}
        write_files(directory, files | complete_files | serialize_runs(runs, with_omitted=True))
        logger.info("Scoring the converted runs")
        staged = _compute_results(load_project(directory / SETTINGS_FILE))
    _check_same_scores(official, staged)

    manifest = _build_manifest(settings, staged, plan, runs)
    files |= {path: content for path, content in complete_files.items() if path not in manifest.omissions}
    files |= build_result_files(restore_reasons(staged, official, redactor), manifest)
    citation = ArchiveSettings(
        **redactor.redact_value(asdict(settings.archive) | {"authors": [*settings.archive.authors]})
    )
    citation = replace(citation, title=citation.title or get_default_title(redactor.redact_value(settings.title)))
    files |= build_citation(citation) | build_readme(citation, manifest, bool(settings.plugins))
    files |= build_licences(citation, list(plan.splits.values()), __version__) | {MANIFEST_FILE: manifest.serialize()}
    _check_no_local_paths(files, [settings.directory, project.data_directory, directory, Path.home()])
    files |= serialize_runs(runs, with_omitted=False) | _build_package_files(settings, official)
    files[CHECKSUMS_FILE] = serialize_checksums(files)

    report = _run_reproduction(files)
    write_archive_files(output_path, files)
    for notice in [*notices, *official.notices, *_list_notices(citation, plan, runs, release_references)]:
        logger.warning(notice)
    return WrittenArchive(manifest, len(files), report)


def _compute_results(project: Project) -> LabResults:
    results = compute_lab_results(project)
    if results.failures:
        raise InputError(*(f"{name}: {reason}" for name, error in results.failures.items() for reason in error.reasons))
    return results


def _check_plugins_listed(settings: CompetitionSettings, official: LabResults) -> None:
    listed_fingerprints = {plugin.fingerprint for plugin in settings.plugins}
    for results in official.subtasks:
        for plugin in results.comparison.scorer.plugins:
            if plugin.fingerprint not in listed_fingerprints:
                raise InputError(
                    f"{results.name}: its scores depend on the plugin {plugin.name}, which the archive would lack. "
                    "Add its file to `plugins` in the settings."
                )


def _check_live_phases_ended(
    settings: CompetitionSettings, official: LabResults, logs: Mapping[Path, SubmissionLog | None], now: datetime
) -> None:
    """Raise `InputError` if a secret phase has ended in the settings, but not on Codabench as `collect` last saw it."""
    for results in official.subtasks:
        phase, log = get_official_phase(settings, settings.get_subtask(results.name)), logs[results.runs_directory]
        is_open = log and (log.end is None or datetime.fromisoformat(log.end) >= now)
        if is_open and phase.references is not ReferenceVisibility.PUBLIC:
            raise InputError(
                f"`release_references=True` would reveal the references of {results.name}, phase "
                f"{format_value(phase.name)}, which had not ended on Codabench when its runs were collected. "
                "Run `simpletext update`, and then `simpletext collect`."
            )


def _read_files(directory: Path) -> FileContents:
    paths = sorted(filter(Path.is_file, directory.rglob("*")))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _check_same_scores(official: LabResults, staged: LabResults) -> None:
    staged_by_name = {results.name: results for results in staged.subtasks}
    differences = [
        difference
        for results in official.subtasks
        for is_public in (False, True)
        for difference in list_differences(
            build_score_record(results, is_public),
            build_score_record(staged_by_name[results.name], is_public),
            get_tolerance(results),
            results.name,
        )
    ]
    if differences:
        raise InputError(
            "The archive was not written, because it would not give the official scores.",
            *differences[:_MAX_LISTED_DIFFERENCES],
        )


def _build_manifest(
    settings: CompetitionSettings, staged: LabResults, plan: SplitPlan, runs: RunsByPath
) -> ArchiveManifest:
    omissions = {path: reason for split in plan.splits.values() for path, reason in split.omissions.items()}
    omissions |= {
        path: run.omission_reason for path, entry in runs.items() for run in entry.values() if run.omission_reason
    }
    subtasks = {}
    for results in staged.subtasks:
        split, training_path = plan.get_official_split(settings, results.name), plan.training_paths.get(results.name)
        scores = build_score_record(results, is_public=bool(split.omissions))
        subtask_runs = {path: entry[results.name] for path, entry in runs.items() if results.name in entry}
        subtasks[results.name] = SubtaskManifest(
            results.title,
            results.phase,
            data=f"{DATA_DIRECTORY}/{split.path}",
            is_public=bool(split.omissions),
            omitted_data=_list_omitted_inputs(split, bool(results.comparison.scorer.item_columns)),
            omitted_training_data=_list_omitted_inputs(plan.splits[training_path]) if training_path else [],
            omitted_runs={
                str(run.submission_id): path
                for path, run in subtask_runs.items()
                if run.omission_reason and str(run.submission_id) in scores["runs"]
            },
            scores=scores,
        )
    return ArchiveManifest(__version__, omissions, subtasks)


def _list_omitted_inputs(split: Split, ranks_on_judgements: bool = False) -> list[str]:
    """Return the omitted paths of `split` on which the scores that participants see depend."""
    return [path for path in split.omissions if ranks_on_judgements or not path.endswith(f"/{JUDGEMENTS_FILE}")]


def _build_package_files(settings: CompetitionSettings, official: LabResults) -> FileContents:
    """Return the package's wheel and the requirements. The wheel has no plugin, so that installing it runs none."""
    wheel_name = get_wheel_name(BundlePlugins())
    metrics = [metric for results in official.subtasks for metric in results.comparison.scorer.metrics]
    extras = ",".join(sorted({metric.extra for metric in metrics if metric.extra}))
    requirements = [f"./{wheel_name}{extras and f'[{extras}]'}", *settings.plugin_requirements]
    return {
        wheel_name: build_package_wheel(BundlePlugins()),
        REQUIREMENTS_FILE: "".join(f"{line}\n" for line in requirements).encode(),
    }


def _check_no_local_paths(files: FileContents, directories: Sequence[Path]) -> None:
    """Raise `InputError` if one of `files` names one of `directories`, as a metric's option or a plugin may."""
    for directory in dict.fromkeys(directory.resolve() for directory in directories):
        names = [name for name, content in files.items() if str(directory).encode() in content]
        if names and len(directory.parts) > 2:  # a shorter path, such as /data, occurs by chance
            raise InputError(
                f"The archive's {format_examples(names)} would name the local directory {directory}. Remove that "
                "path from the settings, the collection or the plugin. A plugin finds its files with "
                "`declare_data_file`."
            )


def _run_reproduction(files: FileContents) -> str:
    """Run the README's command on `files`, in a process that has loaded no plugin, and return its output."""
    logger.info("Reproducing the scores from the archive")
    with tempfile.TemporaryDirectory() as directory:
        write_files(Path(directory), files)
        command = [sys.executable, "-X", "utf8", "-P", "-m", "simpletext_bench", "reproduce", "--allow-unchecked"]
        process = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace")
    if process.returncode:
        raise InputError(
            "The archive was not written, because `simpletext reproduce` fails in it.",
            *(process.stdout + process.stderr).splitlines()[-_MAX_LISTED_DIFFERENCES:],
        )
    return process.stdout.rstrip()


def _list_notices(
    citation: ArchiveSettings, plan: SplitPlan, runs: RunsByPath, release_references: bool
) -> Iterator[str]:
    splits = plan.splits.values()
    for split in splits:
        if split.is_restricted:
            yield (
                f"Omitted {split.path}. {split.sources_reason} Correct `licence` in its collection.yaml or, if you may "
                f"pass it on, add {split.path} to `archive.redistribute`."
            )
    if paths := [split.path for split in splits if split.omissions and not split.is_restricted]:
        hint = "" if release_references else " Once their phases have ended, `release_references=True` includes them."
        yield f"Omitted the secret files of {format_examples(paths, max_count=10)}.{hint}"
    if omitted_count := sum(
        bool(run.content and run.omission_reason) for entry in runs.values() for run in entry.values()
    ):
        yield f"Omitted {format_count(omitted_count, 'valid run')}. The archive's README gives the reasons."
    contents = {
        path: content for split in splits for path, content in split.files.items() if path not in split.omissions
    }
    contents |= {
        path: run.content or b"" for path, entry in runs.items() for run in entry.values() if not run.omission_reason
    }
    if paths := [path for path, content in contents.items() if b"@" in content and contains_address(content.decode())]:
        yield f"Texts in {format_examples(paths)} have e-mail addresses. They are unchanged, because they are scored."
    if not citation.authors:
        yield "CITATION.cff names the organisers only as a group. List them in `archive.authors` in the settings."
    if not citation.licence:
        yield "The runs, judgements and results have no licence. Set `archive.licence` in the settings."
