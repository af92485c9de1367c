"""Run validation. It never reads the references, so that a verdict cannot leak them."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import (
    InputError,
    InvalidRunError,
    escape_control_characters,
    format_examples,
    format_value,
)
from simpletext_bench.formats.field_mapping import FIELD_MAPPING_HINT
from simpletext_bench.formats.html_tables import render_html_table
from simpletext_bench.formats.reader import MemberFilter, TableInput, attach_field_mapping, read_records
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.schema import MissingFieldsError, RowSchema
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.statistics import SCORE_DECIMALS
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun

_RUN_ID_PATTERN = re.compile(r"[^_\s]+_[^_\s]+_\S+")
_RUN_ID_SCHEMA = RowSchema({"required": ["run_id"], "properties": {"run_id": {"type": "string"}}})


@dataclass(frozen=True)
class Verdict:
    """A run that passed validation. `Scorer.score` accepts it in place of the run.

    Attributes:
        task: The task's name.
        run_id: The run's name.
        coverage: The proportion of the source items that the run predicts, from 0 to 1.
        warnings: What was accepted, but may be a mistake.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> verdict = stb.validate(stb.baseline("copy", collection), collection)
        >>> verdict.task, verdict.coverage
        ('simplification', 1.0)
    """

    task: str
    run_id: str
    coverage: float
    warnings: list[str]
    run: Any = field(repr=False, compare=False)  # aligned with the sources, in the task's own type
    level: str | None = field(default=None, repr=False)
    counts: Mapping[str, int] = field(default_factory=dict, repr=False)  # of the whole run, for the published view
    is_withheld: bool = field(default=False, repr=False)  # whether the server withholds its scores; a warning says why
    nonempty_coverage: float = field(default=1, repr=False)  # `coverage` without empty predictions

    def _repr_html_(self) -> str:
        rows = [("Task", self.task), ("Coverage", float(self.coverage))]
        return render_html_table(f"Run {self.run_id} is valid", rows, [f"Warning: {text}" for text in self.warnings])


def validate_run(
    run: TableInput,
    collection: Collection,
    member_filter: MemberFilter | None = None,
    name: str | None = None,
    *,
    is_lab: bool = False,
) -> Verdict:
    """Read `run` and align it with the sources of `collection`, or raise InvalidRunError.

    `member_filter` selects the run's files in a zip. `name` replaces the run's own `run_id`. Its form gets a warning
    only in a lab: with `is_lab`, or on a lab's collection.
    """
    if isinstance(run, Result):  # Its `to_pandas` would make it readable as a run of only the judged items.
        raise InputError("Expected a run, got a Result. Pass the run itself: its path, rows or texts.")
    if isinstance(run, str | os.PathLike) and not os.path.exists(run):  # noqa: PTH110 - Path raises on long text
        raise InputError(f"There is no file named {format_value(os.fspath(run))}.")
    task, schema = collection.task, collection.task.get_row_schema("run")
    field_mapping = collection.setup.field_mapping
    try:
        member_filter = member_filter or partial(exclude_other_task_files, collection)
        records, embedded_name, format_warnings = task.read_run(
            attach_field_mapping(run, field_mapping), collection.records["source"], member_filter
        )
        if field_mapping:
            from simpletext_bench.tasks.field_mapping import check_run_columns

            check_run_columns(field_mapping, records, task, collection.records)
        if task.text_limit:
            task.text_limit.check_run(records, schema.id_field, collection.records["source"])
        aligned_run = task.align_run(records, collection.indexed_sources)
    except InputError as error:
        raise InvalidRunError(*_add_hints(error, collection)) from None
    _check_level(records.file_name, aligned_run, collection)
    _check_coverage(aligned_run, collection.setup)
    name = name or embedded_name
    expects_run_id = not (schema.positional_fields or schema.headerless_layouts)
    is_lab = is_lab or collection.setup.is_lab
    run_id, warnings = (name, []) if name else _select_run_id(records, expects_run_id, is_lab)
    coverage = round(aligned_run.coverage, SCORE_DECIMALS)
    warnings += [*format_warnings, *aligned_run.warnings]
    nonempty_coverage = (
        coverage if aligned_run.nonempty_coverage is None else round(aligned_run.nonempty_coverage, SCORE_DECIMALS)
    )
    withholding_warnings = _get_withholding_warnings(nonempty_coverage, collection.setup)
    warnings += withholding_warnings
    return Verdict(
        task=task.name,
        run_id=escape_control_characters(run_id),
        coverage=coverage,
        warnings=warnings,
        run=aligned_run.run,
        level=aligned_run.level,
        counts=aligned_run.counts,
        is_withheld=bool(withholding_warnings),
        nonempty_coverage=nonempty_coverage,
    )


def read_run_id(run: TableInput, collection: Collection) -> str | None:
    """Return the id of a `run` that may lack fields or not align with the sources, or None if it cannot be read."""
    run = attach_field_mapping(run, collection.setup.field_mapping)
    member_filter = partial(exclude_other_task_files, collection)
    try:
        try:
            records, embedded_name, _ = collection.task.read_run(run, collection.records["source"], member_filter)
        except MissingFieldsError:
            records, embedded_name = read_records(run, _RUN_ID_SCHEMA, "run", member_filter), None
    except InputError:
        return None
    return escape_control_characters(embedded_name or _select_run_id(records, is_expected=False, is_lab=False)[0])


def _check_level(file_name: str, aligned_run: AlignedRun[Any], collection: Collection) -> None:
    level = collection.setup.level
    if level is not None and aligned_run.level != level:
        raise InvalidRunError(
            f"{file_name}: the run must be {level}-level ({collection.task.levels[level]}), "
            f"got a {aligned_run.level}-level run."
        )


def _check_coverage(aligned_run: AlignedRun[Any], config: CollectionConfig) -> None:
    if round(aligned_run.coverage, SCORE_DECIMALS) < config.min_coverage:
        accepts_empty_rows = aligned_run.nonempty_coverage is not None
        hint = " Add a row with an empty `term` for a sentence without any." if accepts_empty_rows else ""
        raise InvalidRunError(
            f"The run covers {aligned_run.coverage:.2%} of the source items, but `min_coverage` requires at least "
            f"{100 * config.min_coverage:g}%.{hint}",
            *aligned_run.warnings,
        )


def _get_withholding_warnings(nonempty_coverage: float, config: CollectionConfig) -> list[str]:
    """Return a warning if the server withholds the run's scores. Empty predictions could pad a probe of one item."""
    if nonempty_coverage >= config.min_scored_coverage:
        return []
    return [
        f"The server withholds this run's scores, because they would reveal references: it has non-empty predictions "
        f"for {nonempty_coverage:.2%} of the source items, under {100 * config.min_scored_coverage:g}%. "
        "The run is valid, and the organisers can score it afterwards."
    ]


def exclude_other_task_files(collection: Collection, file_names: list[str]) -> list[str]:
    """Return `file_names` without other tasks' runs: a combined competition's zip has one file per subtask."""
    from simpletext_bench.formats.archives import get_run_file_stem, normalize_file_stem

    if subtask := collection.setup.subtask:
        return [name for name in file_names if normalize_file_stem(name) == get_run_file_stem(subtask)] or file_names
    if collection.task.name not in map(normalize_file_stem, file_names):
        return file_names
    other_task_names = {task.name for task in collection.other_tasks}
    return [name for name in file_names if normalize_file_stem(name) not in other_task_names]


def _add_hints(error: InputError, collection: Collection) -> list[str]:
    """Return the reasons of `error`. If fields are missing, add a matching task or the field mapping hint."""
    if not isinstance(error, MissingFieldsError):
        return list(error.reasons)
    if matching_tasks := [
        other.name for other in collection.other_tasks if error.matches_schema(other.get_row_schema("run"))
    ]:
        return [*error.reasons, f"It has the fields of a run for {' or '.join(matching_tasks)}."]
    return [" ".join([*error.reasons, FIELD_MAPPING_HINT])]


def _select_run_id(records: Records, is_expected: bool, is_lab: bool) -> tuple[str, list[str]]:
    """Return the most frequent `run_id` in `records`, or else the file's stem, with warnings.

    `is_expected` is whether the task's run format has a `run_id`, so that its absence merits a warning in a lab.
    """
    counts = Counter(records["run_id"])
    del counts[None]
    if not counts:
        stem = escape_control_characters(PurePath(records.file_name).stem)
        warning = f"The run has no `run_id`, so it is named {format_value(stem)}. Name it team_task_method."
        return stem, [warning] if is_expected and is_lab else []
    run_id = min(counts, key=lambda name: (-counts[name], name))
    warnings = []
    if is_lab and not _RUN_ID_PATTERN.fullmatch(run_id):
        warnings.append(f"The run_id {format_value(run_id)} is not of the form team_task_method.")
    if len(counts) > 1:
        run_ids = format_examples(sorted(map(format_value, counts)))
        warnings.append(f"The run has several run ids, {run_ids}; all rows are scored as {format_value(run_id)}.")
    return run_id, warnings
