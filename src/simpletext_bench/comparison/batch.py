"""Scoring of many runs on one collection, in worker processes where that saves time."""

import gc
import multiprocessing
import pickle
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from simpletext_bench.comparison.run_origin import RunOrigin
from simpletext_bench.errors import InvalidRunError, PluginError
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.parallelism import count_usable_cpus
from simpletext_bench.plugin_loading import get_file_loaded_fingerprints, load_plugin
from simpletext_bench.plugin_origins import is_builtin_class, is_builtin_module
from simpletext_bench.scoring.diagnostics import FlaggedItems, ItemDiagnostics, JudgeScoreFunction, build_judge_scores
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.statistics import StatisticsByView, aggregate_scores
from simpletext_bench.scoring.validation import Verdict, validate_run
from simpletext_bench.tasks.data import compute_fingerprint
from simpletext_bench.tasks.metric_selection import parse_metric_names

_POOL_STARTUP_SECONDS = 0.6  # Workers are not forked from this process, so they import the package and load the scorer.
_MAX_WORKER_COUNT = 8
_MIN_BYTES_TO_PRESTART = 20 * 2**20  # Runs of this total size nearly always take long enough for a pool.

_worker_batch: "BatchScorer | PluginError"  # set in each worker process


class RunFile(NamedTuple):
    """A run to compare, with what is known before it is read."""

    name: str  # as shown to the user
    path: Path
    team: str | None = None  # if known without reading the run
    exclusion_reason: str | None = None  # the reason for not scoring it
    run_id: str | None = None  # overrides the run's own id
    rows: TableInput | None = None  # an in-memory run; `path` then holds only its name
    is_baseline: bool = False  # submitted by the organiser, so it belongs to no team
    digest: str | None = None  # identifies the run across comparisons
    origin: RunOrigin = RunOrigin()
    # The remaining fields are set only under the `results` setting, which reads each run before any is scored.
    submitted_id: str | None = None  # the run's own id, if it can be read
    is_valid: bool = False
    level: str | None = None
    is_unofficial: bool = False  # scored, but not ranked
    is_superseded: bool = False  # excluded only because other runs of its team count instead


@dataclass(frozen=True)
class RunStatistics:
    """All that a comparison needs of a run, without its texts."""

    file: RunFile
    run_id: str  # as submitted; `verdict.run_id` may get a suffix that makes it unique
    verdict: Verdict
    views: StatisticsByView  # on the reference set of the primary score
    views_on_all_sets: StatisticsByView
    content_hash: str  # equal for runs with the same predictions
    diagnostics: ItemDiagnostics
    duplicate_of: str | None = None


class RejectedRun(NamedTuple):
    file: str
    reason: str
    team: str | None = None  # if known
    is_requested: bool = False  # excluded by `level` or `max_runs`, although it is valid and eligible
    is_secret: bool = False  # whether `reason` may quote the references
    run_file: RunFile | None = None
    public_reason: str = "It is not a valid run."  # what other teams may see in place of `reason`

    @classmethod
    def from_decision(cls, file: RunFile, reason: str, team: str | None, is_requested: bool = False) -> "RejectedRun":
        """Reject `file` for a `reason` that quotes neither the run nor the references."""
        return cls(file.name, reason, team, is_requested, run_file=file, public_reason=reason)


@dataclass(frozen=True)
class BatchScorer:
    scorer: Scorer
    ranking_scorer: Scorer  # `scorer`, with the reference set of the primary score as the main one
    with_details: bool  # whether to compute flags and the task's analyses
    compute_judge_scores: JudgeScoreFunction | None
    is_parallel: bool
    is_lab: bool = False

    def score_files(self, files: Sequence[RunFile], on_idle: Callable[[], object]) -> list[RunStatistics | RejectedRun]:
        """Return the statistics or the rejection of each of `files`, in their order.

        If a pool is started, `on_idle` is called once in this process while the workers score.
        """
        eligible_files = [file for file in files if not file.exclusion_reason]
        results = iter(
            list(
                tqdm(
                    self._iterate_results(eligible_files, on_idle),
                    "Scoring",
                    len(eligible_files),
                    leave=False,
                    disable=None,
                    unit="run",
                )
            )
        )
        return [
            RejectedRun.from_decision(file, file.exclusion_reason, file.team, file.is_superseded)
            if file.exclusion_reason
            else next(results)
            for file in files
        ]

    def _iterate_results(
        self, files: Sequence[RunFile], on_idle: Callable[[], object]
    ) -> Iterator[RunStatistics | RejectedRun]:
        """Score in this process until a pool is estimated to save more time than its start-up takes."""
        has_model = any(metric.needs_model for metric in self.scorer.metrics)  # A model uses all CPUs by itself.
        cpu_count = min(count_usable_cpus(), _MAX_WORKER_COUNT) if self.is_parallel and not has_model else 1
        if cpu_count > 1 and len(files) > 3 and sum(map(_get_file_size, files)) >= _MIN_BYTES_TO_PRESTART:
            self._start_process_context()  # A fork server imports the package while this process prepares references.
        valid_count, total_seconds = 0, 0.0
        for index, file in enumerate(files):
            remaining_count = len(files) - index
            worker_count = min(cpu_count, remaining_count)
            # The first valid run also prepares the references for all workers, so it does not enter the estimate.
            if (
                valid_count > 1
                and total_seconds / (valid_count - 1) * remaining_count * (1 - 1 / worker_count) > _POOL_STARTUP_SECONDS
            ):
                yield from self._score_in_pool(files[index:], worker_count, on_idle)
                return
            start_time = time.perf_counter()
            result = self.score_file(file)
            if isinstance(result, RunStatistics):
                total_seconds += time.perf_counter() - start_time if valid_count else 0
                valid_count += 1
            yield result

    def _start_process_context(self) -> BaseContext:
        """Return the default context. If it has a fork server, start that without waiting for its imports."""
        context = multiprocessing.get_context()
        if context.get_start_method() == "forkserver":  # The server then imports these once for all workers.
            from multiprocessing import forkserver

            modules = {type(instance).__module__ for instance in (self, self.scorer.task, *self.scorer.metrics)}
            context.set_forkserver_preload(["__main__", *sorted(filter(is_builtin_module, modules))])
            forkserver.ensure_running()
        return context

    def _score_in_pool(
        self, files: Sequence[RunFile], worker_count: int, on_idle: Callable[[], object]
    ) -> Iterator[RunStatistics | RejectedRun]:
        try:
            pickled_batch = self.serialize_value(self)  # pickled once, not for each worker
        except (pickle.PicklingError, TypeError):
            if not self.scorer.plugins:
                raise
            yield from map(self.score_file, files)  # A notebook's metric can refer to a lock or an open file.
            return
        fingerprints = get_file_loaded_fingerprints() if self.scorer.plugins else {}
        arguments = (pickled_batch, fingerprints, gc.get_threshold())
        pool = ProcessPoolExecutor(worker_count, self._start_process_context(), _initialize_worker, arguments)
        try:
            pickled_results = pool.map(_score_in_worker, files)
            on_idle()
            yield from map(pickle.loads, pickled_results)
        finally:
            pool.shutdown(cancel_futures=True)

    def serialize_value(self, value: object) -> bytes:
        """Pickle `value`. A plugin's code is included where another process cannot import it, as from a notebook."""
        classes = [type(self.scorer.task), *(selected.metric for selected in self.scorer.selected_metrics)]
        if all(map(is_builtin_class, classes)):
            return pickle.dumps(value)
        import cloudpickle

        return bytes(cloudpickle.dumps(value))

    def score_file(self, file: RunFile) -> RunStatistics | RejectedRun:
        collection, report_spec = self.ranking_scorer.collection, self.ranking_scorer.task.report_spec
        verdict = None
        try:
            run = file.path if file.rows is None else file.rows
            verdict = validate_run(run, collection, name=file.run_id, is_lab=self.is_lab)
            views = self.ranking_scorer.compute_statistics(verdict)  # Some errors show only against the references.
        except InvalidRunError as error:
            return RejectedRun(file.name, " ".join(error.reasons), is_secret=verdict is not None)
        predictions = report_spec.get_prediction_texts(verdict.run, collection.indexed_sources, collection.judged_ids)
        views_on_all_sets = views if self.ranking_scorer is self.scorer else self.scorer.compute_statistics(verdict)
        texts = (
            sorted((prediction.item_id, prediction.term, prediction.text) for prediction in predictions) or file.name
        )
        # The scores enter the hash too, because the texts do not record their ranks.
        content_hash = compute_fingerprint(
            [verdict.coverage, texts, aggregate_scores(views.scores), aggregate_scores(views.published)]
        )
        diagnostics = ItemDiagnostics(
            flagged=FlaggedItems.from_texts(predictions, report_spec) if self.with_details else None,
            analyses=self.ranking_scorer.compute_analysis_statistics(verdict) if self.with_details else {},
            judges=build_judge_scores(self.compute_judge_scores(verdict.run)) if self.compute_judge_scores else {},
            group_coverage=self.ranking_scorer.groups.compute_min_coverage(verdict) if self.with_details else 1,
        )
        return RunStatistics(
            file, verdict.run_id, replace(verdict, run=None), views, views_on_all_sets, content_hash, diagnostics
        )


def _get_file_size(file: RunFile) -> int:
    """Return the size of `file` in bytes, or 0 if it is in memory or cannot be read."""
    try:
        return file.path.stat().st_size if file.rows is None else 0
    except OSError:
        return 0


def _initialize_worker(
    pickled_batch: bytes, plugin_fingerprints: Mapping[Path, str], gc_thresholds: tuple[int, int, int]
) -> None:
    global _worker_batch
    gc.set_threshold(*gc_thresholds)
    try:
        for path, fingerprint in plugin_fingerprints.items():
            if load_plugin(path).fingerprint != fingerprint:
                raise PluginError(
                    f"{path}: the plugin changed after it was loaded. Load it again.", file_name=path.name
                )
        _worker_batch = batch = pickle.loads(pickled_batch)
        for metric, _ in batch.scorer.selected_metrics:
            parse_metric_names(metric)  # An imported class without a decorator gets its checks here.
    except PluginError as error:
        _worker_batch = error  # An exception in the initialiser would only break the pool.


def _score_in_worker(file: RunFile) -> bytes:
    """Return the pickled `RunStatistics` or `RejectedRun` of `file`."""
    if isinstance(_worker_batch, PluginError):
        raise _worker_batch
    return _worker_batch.serialize_value(_worker_batch.score_file(file))
