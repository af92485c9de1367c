"""SimpleText 2023 Task 3: simplify single passages."""

from collections import defaultdict
from typing import override

from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import RecordsByTable
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, References, Sources
from simpletext_bench.tasks.ids import check_reference_ids, check_run_ids, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.sentence_sources import index_sentences
from simpletext_bench.tasks.simplification.annotation_spec import SimplificationAnnotationSpec
from simpletext_bench.tasks.simplification.base import SimplificationTask, build_item_set
from simpletext_bench.tasks.simplification.predictions import (
    MISSING_PREDICTION_NOTE,
    LineLayout,
    SimplificationRun,
    TextPrediction,
    get_blank_prediction_warnings,
    get_blank_rule_signature,
    get_formatting_warnings,
    get_imputation_warnings,
    get_truncation_warnings,
    is_blank,
)
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption


class PassageReferences(References):
    @override
    def to_run_rows(self) -> list[Row]:
        (item_set,) = self.item_sets
        return [{"snt_id": snt_id, "simplified_snt": item.references[0]} for snt_id, item in item_set.pair_with_ids()]


class PassageSimplificationTask(SimplificationTask[Sources, PassageReferences, SimplificationRun]):
    name = "passage-simplification"
    leaderboard_prefix = "pass"
    metadata = TaskMetadata(
        title="Simplify scientific passages",
        summary="Rewrite a passage of a scientific abstract so that a lay reader understands it.",
        paper="SimpleText 2023, Task 3",
        run_rules=(
            "Submit one row for each passage. A run may omit passages.",
            "A run may also be plain text or rows without ids, one for each passage, in the order of the sources.",
        ),
        scoring_rules=("A passage may have several references. An empty reference is ignored if there are others.",),
        implementation_notes=(f"A passage that is missing or blank (no letter or digit) {MISSING_PREDICTION_NOTE}",),
    )
    id_fields = ("snt_id",)
    annotation_spec = SimplificationAnnotationSpec("snt_id")

    @override
    def index_sources(self, tables: RecordsByTable) -> Sources:
        return index_sentences(tables["source"])

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> PassageReferences:
        records = tables["reference"]
        check_spreadsheet_id_corruption(records, "snt_id", ["simplified_snt"], sources.texts)
        check_reference_ids(records, records["snt_id"], sources.texts)
        references_by_id: defaultdict[str, list[str]] = defaultdict(list)
        for snt_id, text in zip(records["snt_id"], records["simplified_snt"], strict=True):
            references_by_id[snt_id].append(text or "")
        return PassageReferences([build_item_set(sources.texts, references_by_id)])

    @override
    def list_line_layouts(self, sources: Records) -> list[LineLayout]:
        texts = dict(zip(sources["snt_id"], sources["source_snt"], strict=True))
        return [LineLayout("source", [{"snt_id": snt_id} for snt_id in texts], list(texts.values()))]

    @override
    def align_run(self, run: Records, sources: Sources) -> AlignedRun[SimplificationRun]:
        check_spreadsheet_id_corruption(run, "snt_id", ["simplified_snt"], sources.texts)
        raw_texts = {snt_id: text or "" for snt_id, text in index_by_key(run, run["snt_id"], "simplified_snt").items()}
        warnings = check_run_ids(run, run["snt_id"], sources.texts, example_key=next(iter(sources.texts)))
        predictions = {
            snt_id: TextPrediction.from_submitted(
                normalize_whitespace(source),
                normalize_whitespace(raw_texts[snt_id]) if snt_id in raw_texts else None,
                keep_blank=sources.keeps_blank_outputs,
            )
            for snt_id, source in sorted(sources.texts.items())
        }
        if all(is_blank(prediction.submitted or "") for prediction in predictions.values()):
            raise InputError(f"{run.file_name}: `simplified_snt` is blank in every row. Expected the simplified texts.")

        imputed_ids = [
            snt_id for snt_id, prediction in predictions.items() if prediction.submitted != prediction.imputed
        ]
        imputed_noun = "missing passage" if sources.keeps_blank_outputs else "missing or blank passage"
        raw_pairs = {format_value(snt_id): (sources.texts[snt_id], raw_texts.get(snt_id, "")) for snt_id in predictions}
        warnings += get_imputation_warnings(imputed_ids, imputed_noun)
        warnings += get_blank_prediction_warnings(predictions, "passage")
        warnings += get_formatting_warnings(raw_pairs, "passage")
        warnings += get_truncation_warnings(predictions, "passage")

        uncovered_count = len(imputed_ids) + sum(prediction.is_blank_prediction for prediction in predictions.values())
        return AlignedRun(SimplificationRun(predictions), 1 - uncovered_count / len(predictions), warnings)

    @override
    def get_signature(self, references: PassageReferences, config: CollectionConfig) -> dict[str, str]:
        return get_blank_rule_signature(config)
