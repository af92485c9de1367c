"""The task `result-extraction`: list the task, data set, metric and score of each result that a paper reports."""

from typing import override

from simpletext_bench.errors import InputError
from simpletext_bench.formats.reader import MemberFilter, TableInput
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.result_extraction.items import PaperItem
from simpletext_bench.tasks.base import ParsedRun, RecordsByTable, TableKind, Task
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Predictions, References, Sources
from simpletext_bench.tasks.ids import check_reference_ids, check_run_ids, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.result_extraction.annotation_spec import ExtractionAnnotationSpec
from simpletext_bench.tasks.result_extraction.directory_layout import read_directory_layout
from simpletext_bench.tasks.result_extraction.report_spec import ExtractionReportSpec
from simpletext_bench.tasks.result_extraction.rows import (
    MAX_ELEMENT_CHARACTERS,
    MAX_RESULT_ROWS,
    MAX_RESULTS_PER_PAPER,
    ResultsByPaper,
    build_result_rows,
    group_results,
)


class PaperReferences(References):
    @override
    def to_run_rows(self) -> list[Row]:
        items = self.item_sets[0].pair_with_ids()
        return [row for paper_id, item in items for row in build_result_rows(paper_id, item.results)]


class ResultExtractionTask(Task[Sources, PaperReferences, ResultsByPaper]):
    name = "result-extraction"
    leaderboard_prefix = "res"
    metadata = TaskMetadata(
        title="Result extraction",
        summary="Extract each result that a scientific paper reports, as its task, data set, metric and score.",
        paper="SimpleText 2024, Task 4, and SimpleText 2027, SOTA-IR",
        run_rules=(
            "Submit one row for each result. For a paper without results, submit one row with its `paper_id` and "
            "empty elements.",
            f"A run may have {MAX_RESULTS_PER_PAPER:,} results for a paper, and {MAX_RESULT_ROWS:,} rows with "
            f"{MAX_ELEMENT_CHARACTERS:,} characters in all.",
            "The 2024 layout is also accepted: a directory for each paper, named after its id, with "
            "`annotations.json` or `annotations.txt`. That file has `unanswerable`, or "
            "a list in JSON or Python syntax of objects such as "
            "`{'LEADERBOARD': {'Task': 'Seed Sorting', 'Dataset': 'BarleySet', 'Metric': 'F1', 'Score': '91.5'}}`.",
        ),
        scoring_rules=(
            "If the run does not mention a paper, all its results count as missed.",
            "`model` and `proposed` are optional. They have their own columns, and do not affect `tuple_f1`.",
        ),
        implementation_notes=(
            "In the 2024 layout, `[]` and an empty file mean that the paper has no results. Of a truncated file, the "
            "complete results count.",
        ),
    )
    declared_item_sets = (ItemSet(PaperItem, (), ()),)
    id_fields = ("paper_id",)
    default_metrics = ("result_tuples",)
    primary_key = "tuple_f1"
    published_primary_key = "exact_f1s_overall"
    prediction_target = "results"
    report_spec = ExtractionReportSpec()
    annotation_spec = ExtractionAnnotationSpec()

    @override
    def read_table(
        self, kind: TableKind, table: TableInput, member_filter: MemberFilter = list, sources: Records | None = None
    ) -> Records:
        schema = self.get_row_schema(kind, sources)
        parsed = read_directory_layout(table, schema, member_filter) if kind == "reference" else None
        return parsed.records if parsed else super().read_table(kind, table, member_filter, sources)

    @override
    def read_run(self, run: TableInput, sources: Records, member_filter: MemberFilter) -> ParsedRun:
        parsed = read_directory_layout(run, self.get_row_schema("run", sources), member_filter)
        return parsed or super().read_run(run, sources, member_filter)

    @override
    def index_sources(self, tables: RecordsByTable) -> Sources:
        records = tables["source"]
        return Sources(index_by_key(records, records["paper_id"], "text"))

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> PaperReferences:
        records = tables["reference"]
        results = group_results(records, sources.texts)
        check_reference_ids(records, records["paper_id"], sources.texts)
        if not any(results.values()):
            raise InputError(
                f"{records.file_name}: no paper has a result, so no run can be scored. "
                "At least one row must have `task`, `dataset`, `metric` and `score`."
            )
        ids = [paper_id for paper_id in sources.texts if paper_id in results]
        return PaperReferences([ItemSet(PaperItem, ids, [PaperItem(results[paper_id]) for paper_id in ids])])

    @override
    def align_run(self, run: Records, sources: Sources) -> AlignedRun[ResultsByPaper]:
        results = group_results(run, sources.texts)
        warnings = check_run_ids(run, run["paper_id"], sources.texts, example_key=next(iter(sources.texts)))
        return AlignedRun(results, len(results) / len(sources.texts), warnings)

    @override
    def get_predictions(self, run: ResultsByPaper, item_set: ItemSet) -> Predictions:
        predictions = list(map(run.get, item_set.ids))
        return Predictions(predictions, predictions)
