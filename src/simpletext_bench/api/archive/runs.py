"""The runs of an archive. Each is rewritten from its validated rows, so that no other content of its zip remains."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.api.archive.redaction import Redactor, remove_url_credentials
from simpletext_bench.api.archive.scores import index_entries
from simpletext_bench.api.archive.splits import Split
from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.codabench.run_discovery import compute_content_digest, enters_subtask
from simpletext_bench.codabench.submission_log import CollectedRun, SubmissionLog
from simpletext_bench.comparison.lab_tables import SubtaskResults
from simpletext_bench.comparison.results import ComparisonEntry
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import build_stored_rows
from simpletext_bench.errors import InvalidRunError
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.writers import serialize_json_rows
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.validation import Verdict, exclude_other_task_files, read_run_id, validate_run
from simpletext_bench.text.matching import MAX_COMMON_LENGTH, normalize_for_matching

_CODE = re.compile(r"[\w.:/+-]{0,64}", re.ASCII)  # an id or a single word, as opposed to a text
_MAX_COPIED_PROPORTION = 0.25  # of the items with a long reference; a system reproduces some by chance


class ArchivedRun(NamedTuple):
    """One subtask's file in a submission's zip."""

    submission_id: int
    run_id: str | None
    content: bytes | None  # None if the run is invalid
    omission_reason: str | None

    @property
    def placeholder(self) -> bytes:
        """An invalid run with only the `run_id`, so that the names under `results` still match an omitted run."""
        return serialize_json_rows([{"run_id": self.run_id, "omitted": self.omission_reason}])


class _CopyDetector:
    """Recognises a scored run from which any reference set of `collection` could be read."""

    def __init__(self, scorer: Scorer, collection: Collection) -> None:
        self._collection, self._score_key = scorer.collection, scorer.primary.key
        self._perfect_score: float | None = None
        with suppress(InvalidRunError):  # not every task can build a run from its references
            self._perfect_score = scorer.score(scorer.collection.references.to_run_rows()).scores.get(self._score_key)
        self._texts: defaultdict[str, list[str]] = defaultdict(list)  # the distinctive references, by item id
        if collection.task.prediction_target:  # a good system's labels, values or terms equal the references
            return
        reference_sets = [entry.references for entry in collection.references.list_reference_sets()]
        for references in reference_sets or [collection.references]:
            for reference in collection.task.report_spec.get_reference_texts(references, collection.indexed_sources):
                text = normalize_for_matching(reference.text)
                if len(text) > MAX_COMMON_LENGTH and text not in normalize_for_matching(reference.source):
                    self._texts[reference.item_id].append(text)

    def is_copy(self, entry: ComparisonEntry, verdict: Verdict) -> bool:
        if self._perfect_score is not None and entry.result.scores.get(self._score_key) == self._perfect_score:
            return True
        report_spec, sources = self._collection.task.report_spec, self._collection.indexed_sources
        copied_ids = {
            prediction.item_id
            for prediction in report_spec.get_prediction_texts(verdict.run, sources, list(self._texts))
            if any(text in normalize_for_matching(prediction.text) for text in self._texts[prediction.item_id])
        }
        return len(copied_ids) > _MAX_COPIED_PROPORTION * len(self._texts)


def convert_runs(
    results: SubtaskResults, log: SubmissionLog, split: Split, subtask_names: Sequence[str], redactor: Redactor
) -> Iterator[ArchivedRun]:
    """Yield each run of `log` that enters the subtask of `results`, whose official data is `split`."""
    collection, scored_ids = results.comparison.scorer.collection, index_entries(results.comparison)
    digests = {run.id: compute_content_digest(results.runs_directory / run.file, results.name) for run in log.runs}
    # By digest, so that equal uploads are included or omitted together, and stay equal if a holder restores them.
    published_entries = {digests[key]: entry for key, entry in index_entries(results.public_comparison).items()}
    detector = _CopyDetector(results.comparison.scorer, split.collection) if split.omissions else None
    variant_indices: defaultdict[bytes, dict[str, int]] = defaultdict(dict)  # by content, then by original digest
    for run in log.runs:
        path = results.runs_directory / run.file
        if not path.exists() or not (run.id in scored_ids or enters_subtask(path, results.name, subtask_names)):
            continue
        try:
            verdict = validate_run(path, collection)
        except InvalidRunError:
            name = read_run_id(path, collection)
            yield ArchivedRun(run.id, name and redactor.redact_name(name), None, "Not a valid run.")
            continue
        rows, reason = _read_rows(path, collection), None
        if split.sources_reason and (not split.is_restricted or _contains_text(rows, collection.setup.labels)):
            reason = f"Could reproduce the omitted data of {split.path}."
        elif detector and digests[run.id] not in published_entries:
            reason = "Has no published score, and could contain references."
        elif detector and detector.is_copy(published_entries[digests[run.id]], verdict):
            reason = "Would reveal references."
        run_id = redactor.redact_name(verdict.run_id)
        content = serialize_json_rows(row | {"run_id": run_id} for row in rows)
        # `results.max_runs` counts equal files once, so trailing newlines keep different originals different.
        indices = variant_indices[content]
        variant_index = indices.setdefault(digests[run.id], len(indices))
        yield ArchivedRun(run.id, run_id, content + b"\n" * variant_index, reason)


def redact_log(log: SubmissionLog, answer_keys: Container[str], redactor: Redactor) -> SubmissionLog:
    """Return `log` without addresses and storage paths, and with only the fact-sheet answers in `answer_keys`."""

    def redact_run(run: CollectedRun) -> CollectedRun:
        owner, file_name = redactor.redact_name(run.owner), run.file
        if "@" in file_name:  # `collect` truncates the owner and the upload's name, so an address may be incomplete
            phase_label = f"_PhaseId{log.phase_id}_"
            upload_name = file_name.rpartition(phase_label)[2]
            file_name = f"{run.id}_redacted{phase_label}{'run.zip' if '@' in upload_name else upload_name}"
        answers = {key: redactor.redact_value(answer) for key, answer in run.fact_sheet.items() if key in answer_keys}
        return replace(run, owner=owner, file=file_name, fact_sheet=answers, stored_as="")

    return replace(
        log,
        competition=remove_url_credentials(log.competition),
        organiser=log.organiser and redactor.redact_name(log.organiser),
        runs=list(map(redact_run, log.runs)),
    )


def list_public_answer_keys(settings: CompetitionSettings, subtask_names: Sequence[str]) -> set[str]:
    """Return the fact-sheet questions that the leaderboards or the results of `subtask_names` show or depend on."""
    questions = [question for name in subtask_names for question in settings.get_subtask(name).fact_sheet.values()]
    return {
        *("team", "run_id", settings.results.select, *settings.results.fact_sheet_columns),
        *(question["key"] for question in questions if question["is_on_leaderboard"] == "true"),
    }


def _read_rows(path: Path, collection: Collection) -> list[Row]:
    member_filter = partial(exclude_other_task_files, collection)
    records = collection.task.read_run(path, collection.records["source"], member_filter).records
    return build_stored_rows(collection.task, "run", records)


def _contains_text(rows: Sequence[Row], labels: Container[str]) -> bool:
    """Return whether `rows` have more than ids, single words, `labels` and numbers."""
    return any(
        isinstance(element, dict)
        or (isinstance(element, str) and element not in labels and not _CODE.fullmatch(element))
        for row in rows
        for field, value in row.items()
        if field != "run_id"
        for element in (value if isinstance(value, list) else [value])
    )
