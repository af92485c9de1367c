"""The workflow that writes the inspection page, for the command `inspect` and the function `inspect_runs`."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.api import DirectoryPath, resolve_collection
from simpletext_bench.api.comparison import RunSources, open_run_selection
from simpletext_bench.api.overwrite_protection import OutputType, check_replaceable
from simpletext_bench.codabench.eligibility import EligibilityCriteria
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.comparison.inspection.page import is_inspection_page, render_inspection_page
from simpletext_bench.comparison.inspection.page_data import PageData
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, InvalidRunError, escape_control_characters
from simpletext_bench.filesystem import write_file
from simpletext_bench.formats.field_mapping import FieldMapping
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import StatisticsByView
from simpletext_bench.scoring.validation import Verdict, validate_run
from simpletext_bench.tasks.metric_selection import MetricChoices

_logger = logging.getLogger(__name__)
_INSPECTION_OUTPUT = OutputType("an inspection page", is_inspection_page)


class _ScoredRun(NamedTuple):
    file: RunFile
    verdict: Verdict
    statistics: StatisticsByView


def inspect_runs(
    runs: RunSources,
    collection: Collection | DirectoryPath,
    metrics: MetricChoices | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    output: str | os.PathLike[str],
    columns: FieldMapping | None = None,
    device: str | None = None,
    group_by: str | None = None,
) -> Path:
    """Write one self-contained HTML page for error analysis, as `simpletext inspect` does. It holds the references.

    Args:
        runs: Paths of files or directories, or a mapping from names to runs in any form that `validate` accepts.
        collection: A `Collection`, or its directory.
        metrics: Metric names or plugin objects in a list, or names separated by commas. "default" stands for
            the task's default metrics.
        options: Metric options, as `{"sari.variant": "huggingface"}` or `{"sari": {"variant": "huggingface"}}`.
        output: The path of the page, ending in .html. Only an earlier inspection page is replaced.
        columns: The runs' own column names, by field, as in `{"prediction": "output"}`.
        device: Where models run: "cpu", "cuda", "cuda:N" or "mps". The default is a GPU, if there is one.
        group_by: A field of the sources or references. The page shows the scores of each of its values.

    Returns:
        The path of the page.

    Raises:
        InvalidRunError: If a run that `runs` names is rejected. One in a directory is excluded with a logged warning.
        InputError: If the collection, `output` or another argument is invalid.

    Example:
        >>> import tempfile
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> runs = {"copy": stb.baseline("copy", collection)}
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     stb.inspect_runs(runs, collection, output=f"{directory}/page.html").name
        'page.html'
    """
    collection = resolve_collection(collection, with_references=True).with_field_mapping(columns)
    write_inspection(runs, Scorer(collection, metrics, options, device=device, group_by=group_by), Path(output))
    return Path(output)


def write_inspection(runs: RunSources, scorer: Scorer, output: Path) -> list[str]:
    """Score `runs`, and write their page to `output`. Return the runs' warnings, which the page also shows."""
    scorer.collection.require_references()
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the name of the page must end in .html.")
    check_replaceable(output, _INSPECTION_OUTPUT, [])
    scored_runs, notices = _score_runs(runs, scorer)
    for notice in notices:
        _logger.warning(notice)
    verdicts, statistics = _assign_unique_names(scored_runs), [run.statistics for run in scored_runs]
    page_data = PageData(scorer, verdicts, statistics)
    write_file(output, render_inspection_page(page_data.iterate_blocks(notices)))
    return [f"{result.run_id}: {warning}" for result in page_data.results for warning in result.warnings]


def _score_runs(runs: RunSources, scorer: Scorer) -> tuple[list[_ScoredRun], list[str]]:
    """Return the valid ones of `runs`, and a notice for each run in a directory or bulk download that is excluded."""
    if isinstance(runs, Iterator):
        runs = list(runs)
    scored_runs, exclusions = [], []
    with open_run_selection(runs, scorer.collection, EligibilityCriteria(), []) as selection:
        for file in selection.files:
            if file.rows is None and file.path.is_file() and is_inspection_page(file.path):
                continue  # an earlier output among the runs
            try:
                if file.exclusion_reason:
                    raise InvalidRunError(file.exclusion_reason)
                verdict = validate_run(
                    file.path if file.rows is None else file.rows, scorer.collection, name=file.run_id
                )
                scored_runs.append(_ScoredRun(file, verdict, scorer.compute_statistics(verdict)))
            except InvalidRunError as error:
                if _is_named(file, runs):
                    raise InvalidRunError(f"Cannot inspect {file.name}.", *error.reasons) from None
                exclusions.append(f"Excluded {file.name}: {' '.join(error.reasons)}")
    if not scored_runs:
        raise InvalidRunError("No run could be scored.", *exclusions)
    return scored_runs, exclusions


def _is_named(file: RunFile, runs: RunSources) -> bool:
    """Return whether `file` is one of `runs` itself, and not a file within one of them."""
    if isinstance(runs, Mapping):
        return True
    return file.path in map(Path, [runs] if isinstance(runs, str | os.PathLike) else runs)


def _assign_unique_names(runs: Sequence[_ScoredRun]) -> list[Verdict]:
    """Return the verdicts of `runs`. A run id that several have gets the file's name as a suffix."""
    id_counts = Counter(run.verdict.run_id for run in runs)
    return [
        verdict
        if id_counts[verdict.run_id] == 1
        else replace(verdict, run_id=f"{verdict.run_id} ({escape_control_characters(file.name)})")
        for file, verdict, _ in runs
    ]
