"""The base class of the simplification tasks."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import override

from simpletext_bench.formats.reader import MemberFilter, TableInput, open_table, parse_rows
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.validation import validate_records
from simpletext_bench.metrics.items import SimplificationItem, build_leave_one_out_folds
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import ParsedRun, Task
from simpletext_bench.tasks.data import MAIN_VARIANT, ItemSet, Predictions, References, ScoreVariant, Sources
from simpletext_bench.tasks.simplification.predictions import LineLayout, SimplificationRun, drop_empty_references
from simpletext_bench.tasks.simplification.report_spec import SimplificationReportSpec
from simpletext_bench.tasks.text_limits import SIMPLIFIED_TEXT_CHARACTERS_PER_ROW, TextLimit

DOCUMENT_TASK_NAME = "simplification"  # also the task that line-aligned texts are reported under


class SimplificationTask[SourcesT: Sources, ReferencesT: References, RunT: SimplificationRun](
    Task[SourcesT, ReferencesT, RunT]
):
    """Base class of the tasks that predict one simplified text per item. A run may be rows, or plain text."""

    family = "simplification"
    declared_item_sets = (ItemSet(SimplificationItem, (), ()),)
    default_metrics = ("sari", "bleu", "fkgl", "reading_ease", "edits", "lexical_complexity")
    primary_key = "sari"
    report_spec = SimplificationReportSpec()

    @property
    @override
    def text_limit(self) -> TextLimit:
        run_field, source_field = (self.schema_definitions[kind]["required"][-1] for kind in ("run", "source"))
        return TextLimit(run_field, source_field, SIMPLIFIED_TEXT_CHARACTERS_PER_ROW)

    @abstractmethod
    def list_line_layouts(self, sources: Records) -> list[LineLayout]:
        """Return the ways in which the lines or rows of a run without ids may match `sources`, the default first."""

    @override
    def read_run(self, run: TableInput, sources: Records, member_filter: MemberFilter) -> ParsedRun:
        from simpletext_bench.tasks.simplification.plain_text import detect_plain_text_run, parse_plain_text_run

        table, schema = open_table(run, self.get_row_schema("run", sources), "run", member_filter)
        if line_file := detect_plain_text_run(table, schema, sources[schema.id_field]):
            self.text_limit.check_texts(line_file.name, line_file.texts, sources)  # before the lines are aligned
            return parse_plain_text_run(line_file, self.list_line_layouts(sources), schema)
        rows = parse_rows(table, schema, "run")
        if all(schema.is_matched_by_position(row if isinstance(row, dict) else ()) for row in rows.rows) and rows:
            from simpletext_bench.tasks.simplification.ordered_rows import parse_ordered_rows

            return parse_ordered_rows(rows, schema, self.list_line_layouts(sources), sources, self.text_limit)
        return ParsedRun(validate_records(rows, schema))

    @override
    def get_predictions(self, run: RunT, item_set: ItemSet) -> Predictions:
        predictions = [run.text_predictions[item_id] for item_id in item_set.ids]
        return Predictions(
            imputed=[prediction.imputed for prediction in predictions],
            submitted=[prediction.submitted for prediction in predictions],
        )

    @override
    def build_reference_folds(self, item: SimplificationItem) -> list[tuple[SimplificationItem, str]]:
        return build_leave_one_out_folds(item)


def build_item(source: str, references: Iterable[str]) -> SimplificationItem:
    """Return the item for `source` and `references`, whose white space must already be normalised.

    Duplicate references are retained, because SARI weights an n-gram by the number of references that contain it.
    """
    return SimplificationItem(source, drop_empty_references(sorted(references)))


def build_item_set(
    sources: Mapping[str, str],
    references: Mapping[str, Sequence[str]],
    variants: Sequence[ScoreVariant] = (MAIN_VARIANT,),
) -> ItemSet:
    """Return one item for each id in `references`, in the order of `sources`."""
    ids = [item_id for item_id in sources if item_id in references]
    items = [
        build_item(normalize_whitespace(sources[item_id]), map(normalize_whitespace, references[item_id]))
        for item_id in ids
    ]
    return ItemSet(SimplificationItem, ids, items, variants=variants)
