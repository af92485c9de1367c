"""Writing sheets for judges, and merging the filled sheets."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simpletext_bench.annotation.aggregation import ADJUDICATOR, describe_aggregation
from simpletext_bench.annotation.merge import SheetMerge
from simpletext_bench.annotation.pool import Pool
from simpletext_bench.annotation.sheets import build_adjudication_sheet, build_annotation_sheet, list_disputed_keys
from simpletext_bench.annotation.store import UNNAMED_JUDGE, JudgedReferences, JudgementStore
from simpletext_bench.api.imports import lock_collection, save_judgements
from simpletext_bench.codabench.eligibility import EligibilityCriteria, load_eligible_runs
from simpletext_bench.datasets.collection import JUDGEMENTS_FILE, Collection
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.errors import InputError, InvalidRunError, format_value
from simpletext_bench.filesystem import write_file, write_files
from simpletext_bench.formats.writers import serialize_json_rows
from simpletext_bench.tasks.annotation_spec import Histograms

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WrittenSheet:
    path: Path
    row_count: int
    aspect_names: list[str]


@dataclass(frozen=True)
class MergeSummary:
    output_paths: list[Path]
    new_count: int
    corrected_count: int
    previously_merged_count: int
    empty_count: int
    disagreement_count: int
    aggregation_rule: str | None  # a description, if the judgements are aggregated into references
    histograms: Histograms


def write_pool_sheets(
    runs: Sequence[Path],
    collection: Collection,
    output_path: Path,
    *,
    criteria: EligibilityCriteria | None = None,
    judges: Sequence[str] = (),
    overlap: float = 0.2,
    sample: int | None = None,
    seed: int = 0,
    judged_only: bool = False,
    again: bool = False,
    by: str | None = None,
) -> list[WrittenSheet]:
    """Write the predictions of the eligible `runs` as one sheet, or as one for each of `judges`.

    Args:
        runs: Run files, or directories of them.
        collection: The collection that the runs are for.
        output_path: The sheet to write. With `judges`, each judge's name is appended to its stem.
        criteria: Which of `runs` are eligible.
        judges: The judges' names.
        overlap: The proportion of the rows that every judge gets.
        sample: The maximum number of items for each run. Defaults to the task's.
        seed: Fixes the sample, its order and the assignment to judges.
        judged_only: Whether to exclude the items without references.
        again: Whether to include the predictions that are already judged.
        by: "sentence" gives a row for each sentence of the sampled documents, from the sentence-level runs.

    Returns:
        The path and the size of each sheet.

    Raises:
        InputError: If a sheet already exists, or the task does not support judging.
        InvalidRunError: If no eligible run has a prediction.
    """
    paths = _get_sheet_paths(judges, output_path) if judges else {UNNAMED_JUDGE: output_path}
    for path in paths.values():
        _check_output_path(path)
    store = JudgementStore(collection).select_level(by)
    pool = Pool(store, sample, seed, judged_only)
    for verdict in load_eligible_runs(runs, collection, criteria):
        if store.spec.supports_run(verdict.run):
            pool.add_run(verdict.run)
        else:
            logger.warning("Skipped %s: `by=` requires a %s-level run.", format_value(verdict.run_id), by)
    if not pool.rows:
        raise InvalidRunError(
            "No eligible run has a prediction to pool. Check that the runs are valid for this collection, and that "
            "the options do not exclude them all."
            + (f" With `by=`, both the runs and the sources must be divided by {by}." if by else "")
        )
    assignments = pool.assign_rows(pool.select_rows(again), list(paths), overlap)
    contents = {
        judge: build_annotation_sheet(paths[judge].name, store, rows, judge) for judge, rows in assignments.items()
    }
    for judge, path in paths.items():
        write_file(path, contents[judge])
    aspect_names = [aspect.name for aspect in store.aspects]
    return [WrittenSheet(path, len(assignments[judge]), aspect_names) for judge, path in paths.items()]


def write_adjudication_sheet(collection: Collection, output_path: Path) -> int:
    """Write the open disagreements as a sheet, and return their count. If it is 0, write no file."""
    _check_output_path(output_path)
    store = JudgementStore(collection)
    if keys := list_disputed_keys(store):
        write_file(output_path, build_adjudication_sheet(output_path.name, store, keys))
    return len(keys)


def merge_into_collection(sheets: Sequence[Path], directory: Path, judge: str = UNNAMED_JUDGE) -> MergeSummary:
    """Merge all of `sheets`, or none, into the collection in `directory`. `judge` applies to rows without a judge."""
    with lock_collection(directory):
        merge = SheetMerge(open_collection(directory), sheets, judge)  # opened under the lock, to see concurrent merges
        save_judgements(directory, merge)
    return _summarize_merge(merge, [directory / JUDGEMENTS_FILE])


def merge_into_file(
    sheets: Sequence[Path], collection: Collection, output_path: Path, judge: str = UNNAMED_JUDGE
) -> MergeSummary:
    """Merge `sheets` with the judgements of `collection`, which is not modified, and write them to `output_path`.

    If judgements become references, `output_path` gets the references and a second file gets the judgements.
    """
    if output_path.suffix.lower() != ".json":
        raise InputError(f"{output_path}: the name of the output file must end in .json.")
    merge = SheetMerge(collection, sheets, judge)
    tables = {output_path: merge.store.rows}
    if merge.store.spec.creates_references:
        references = merge.new_references or JudgedReferences(merge.store).read_stored_rows()
        judgements_path = output_path.with_name(f"{output_path.stem}-{JUDGEMENTS_FILE}")
        tables = {output_path: references, judgements_path: merge.store.rows}
    for path in tables:
        _check_output_path(path)
    write_files(output_path.parent, {path.name: serialize_json_rows(rows) for path, rows in tables.items()})
    return _summarize_merge(merge, list(tables))


def _check_output_path(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a directory. Choose another name for the output file.")
    if path.is_file():
        raise InputError(f"{path} exists, and may contain judgements. Choose another name for the output file.")


def _get_sheet_paths(judges: Sequence[str], output_path: Path) -> dict[str, Path]:
    """Return each judge's path, such as pool-ana.xlsx for the judge ana and the `output_path` pool.xlsx."""
    paths, used_suffixes = {}, {"", ADJUDICATOR}
    for judge in map(str.strip, judges):
        suffix = "-".join(re.findall(r"\w+", judge))
        if suffix.casefold() in used_suffixes:
            raise InputError(
                f"The names in `judges=` must differ in their letters or digits, and must not be {ADJUDICATOR}, "
                f"got {format_value(judge)}."
            )
        used_suffixes.add(suffix.casefold())
        paths[judge] = output_path.with_name(f"{output_path.stem}-{suffix}{output_path.suffix}")
    return paths


def _summarize_merge(merge: SheetMerge, output_paths: list[Path]) -> MergeSummary:
    for notice in merge.notices:  # logged only now, because they describe a merge that was saved
        logger.warning(notice)
    store, counts = merge.store, merge.outcome_counts
    aggregated_rows = [subject | store.get_aggregated_judgement(key) for key, subject in store.subjects.items()]
    return MergeSummary(
        output_paths=output_paths,
        new_count=counts["new"],
        corrected_count=counts["corrected"],
        previously_merged_count=counts["unchanged"] + counts["outdated"],
        empty_count=counts["empty"],
        disagreement_count=len(list_disputed_keys(store)),
        aggregation_rule=describe_aggregation(store.aspects, store.aggregation_rule)
        if store.spec.creates_references
        else None,
        histograms=store.spec.build_histograms(aggregated_rows, store.collection),
    )
