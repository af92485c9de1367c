"""The location and validation of a submission, which in a combined competition may have a run for each subtask."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from simpletext_bench.codabench.programs.phase_config import PhaseConfig
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.errors import InputError, InvalidRunError, format_examples, format_value
from simpletext_bench.formats.archives import get_run_file_stem, list_visible_files, normalize_file_stem, open_archive
from simpletext_bench.formats.item_directories import find_item_files
from simpletext_bench.formats.reader import DATA_SUFFIXES
from simpletext_bench.scoring.validation import Verdict, validate_run

# Ingestion copies the participant's files to handed-on-N/submission. The newer worker then copies the participant's
# zip over ingestion's output, so N is higher than in any such name in the zip. `update` can replace the two programs
# one at a time, so the name must not change.
_TRANSFER_DIRECTORY = re.compile(r"handed-on-([1-9][0-9]*)")
_RUN_SUFFIXES = (*DATA_SUFFIXES, ".txt", ".txt.gz")
_MIN_MISSPELLING_SIMILARITY = 0.8


def get_next_submission_directory(ingestion_output: Path, submitted: Path) -> Path:
    """Return a directory under `ingestion_output` that no file of `submitted` can overwrite."""
    return _get_submission_directory(ingestion_output, _find_max_transfer_index(submitted) + 1)


def get_latest_submission_directory(ingestion_output: Path) -> Path:
    """Return the directory to which ingestion copied the submission. It does not exist if ingestion failed early."""
    return _get_submission_directory(ingestion_output, _find_max_transfer_index(ingestion_output))


def validate_submission(
    submission: Path, data_directory: Path, phase_config: PhaseConfig, excluded_names: Sequence[str] = ()
) -> dict[Collection, Verdict | None]:
    """Return the verdict for each subtask's collection in `data_directory`, or None if the subtask is not entered.

    Ignore the files of `submission` in `excluded_names`. Raise InvalidRunError if any run is rejected.
    """
    if phase_config.held_until:
        raise InvalidRunError(
            f"This phase accepts no runs until the organisers publish its sources, from {phase_config.held_until}. "
            "This submission does not count towards your limits."
        )
    directories = [data_directory / phase_config.get_subtask_directory(name) for name in phase_config.primary]
    collections = [open_collection(directory).with_config(server_directory=data_directory) for directory in directories]
    if not phase_config.combined:
        file_filter = partial(_exclude_names, excluded_names) if excluded_names else None
        return {collections[0]: validate_run(submission, collections[0], file_filter)}
    files_by_subtask, warnings = _group_files_by_subtask(submission, collections, excluded_names)
    verdicts: dict[Collection, Verdict | None] = dict.fromkeys(collections)
    reasons = []
    for collection in collections:
        if not (run_files := files_by_subtask[collection.subtask]):
            continue
        try:
            verdict = validate_run(submission, collection, partial(_replace_names, run_files))
        except InvalidRunError as error:
            reasons += [f"{collection.subtask}: {reason}" for reason in error.reasons]
        else:
            verdicts[collection] = replace(verdict, warnings=warnings + verdict.warnings)
            warnings = []  # those about the whole submission go into the first verdict only
    if reasons:
        raise InvalidRunError(*reasons)
    return verdicts


def _get_submission_directory(ingestion_output: Path, transfer_index: int) -> Path:
    return ingestion_output / f"handed-on-{transfer_index}" / "submission"


def _find_max_transfer_index(directory: Path) -> int:
    matches = (_TRANSFER_DIRECTORY.fullmatch(entry.name) for entry in directory.iterdir())
    return max((int(match[1]) for match in matches if match), default=0)


def _exclude_names(excluded_names: Sequence[str], names: list[str]) -> list[str]:
    return [name for name in names if name not in excluded_names]


def _replace_names(selected_names: list[str], _names: list[str]) -> list[str]:
    """Return `selected_names`. With that argument bound, this is a file filter for `validate_run`."""
    return selected_names


def _group_files_by_subtask(
    submission: Path, collections: Sequence[Collection], excluded_names: Sequence[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the names of the run files of each collection's subtask, and warnings about the others.

    A file belongs to the subtask that it is named after, or whose source id its directory is named after.
    """
    try:
        with open_archive(submission) as members:
            included_members = {name: member for name, member in members.items() if name not in excluded_names}
            names = list_visible_files(submission.name, included_members)
    except InputError as error:
        raise InvalidRunError(*error.reasons) from None
    run_files = [name for name in names if name.lower().endswith(_RUN_SUFFIXES)]
    subtasks = [collection.subtask for collection in collections]
    files_by_subtask = {collection.subtask: _select_run_files(run_files, collection) for collection in collections}
    known_files = set().union(*files_by_subtask.values())
    unknown_files = [name for name in run_files if name not in known_files]
    missing_stems = [get_run_file_stem(subtask) for subtask in subtasks if not files_by_subtask[subtask]]
    # A misspelt name would otherwise score 0, and count towards the submission limit.
    misspelt_files = [
        name
        for name in unknown_files
        if get_close_matches(normalize_file_stem(name), missing_stems, cutoff=_MIN_MISSPELLING_SIMILARITY)
    ]
    expected_names = ", ".join(f"{subtask}.json" for subtask in subtasks)
    requirement = f"Each run must be in a file named after its task ({expected_names})"
    if misspelt_files or len(missing_stems) == len(subtasks):
        actual_names = format_examples(misspelt_files or names, formatter=format_value) or "no files"
        raise InvalidRunError(f"{requirement}, got {actual_names}.")
    if unknown_files:
        return files_by_subtask, [f"Ignored {format_examples(unknown_files, formatter=format_value)}. {requirement}."]
    return files_by_subtask, []


def _select_run_files(names: list[str], collection: Collection) -> list[str]:
    ids_by_name = find_item_files(names, collection.task.get_row_schema("run"))
    stem = get_run_file_stem(collection.subtask)
    return [
        name for name in names if normalize_file_stem(name) == stem or ids_by_name.get(name) in collection.source_texts
    ]
