"""The sheets that judges and the adjudicator fill in."""

from collections.abc import Iterable, Sequence

from simpletext_bench.annotation.aggregation import ADJUDICATOR, get_votes
from simpletext_bench.annotation.aspects import (
    JUDGE_FIELD,
    VOTES_FIELD,
    format_aspect_value,
    format_scale,
    list_aspect_choices,
)
from simpletext_bench.annotation.sheet_cells import split_long_cells
from simpletext_bench.annotation.store import JudgementStore
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.spreadsheets import InputColumn, SheetRows, WorkbookForm, serialize_sheet
from simpletext_bench.tasks.annotation_spec import AnnotationKey

_JUDGE_INSTRUCTIONS = (
    f"Fill in the yellow columns, with your name under {JUDGE_FIELD}. Do not change the other columns or the column "
    "names. You may sort the rows, and leave some empty. To correct a judgement, send the sheet again. "
    "If a text is too long for its cell, click the cell and read it in the formula bar."
)
_ADJUDICATOR_INSTRUCTIONS = (
    f"The judges disagree on these rows, as the column {VOTES_FIELD} shows. What you fill in is final. "
    f"Where you leave a cell empty, their votes decide. Keep the word {ADJUDICATOR} under {JUDGE_FIELD}."
)


def build_annotation_sheet(file_name: str, store: JudgementStore, rows: Iterable[Row], judge: str) -> bytes:
    """Return a sheet of `rows` for `judge`, in the format that the suffix of `file_name` selects."""
    judge_rows = [row | {JUDGE_FIELD: judge} for row in rows]
    return _build_sheet(file_name, store, judge_rows, [JUDGE_FIELD], _JUDGE_INSTRUCTIONS)


def list_disputed_keys(store: JudgementStore) -> list[AnnotationKey]:
    """Return the keys of the subjects with a disagreement that the adjudicator has not decided."""
    return sorted(key for key in store.subjects if store.list_disputed_aspects(key))


def build_adjudication_sheet(file_name: str, store: JudgementStore, keys: Iterable[AnnotationKey]) -> bytes:
    """Return a sheet for the adjudicator, which shows the judges' votes on each of the subjects `keys`."""
    rows = [store.subjects[key] | {VOTES_FIELD: _format_votes(store, key), JUDGE_FIELD: ADJUDICATOR} for key in keys]
    # The columns of a level include those of whole predictions.
    store = store.select_level(
        next(filter(None, (store.spec.get_level(store.spec.get_key(row)) for row in rows)), None)
    )
    return _build_sheet(file_name, store, rows, [VOTES_FIELD, JUDGE_FIELD], _ADJUDICATOR_INSTRUCTIONS)


def _format_votes(store: JudgementStore, key: AnnotationKey) -> str:
    """Return a line for each disputed aspect, such as "difficulty: 1 (ana), 2 (ben)"."""
    judgements, lines = store.get_judgements(key), []
    for aspect in store.list_disputed_aspects(key):
        votes = [
            f"{format_aspect_value(value) or 'nothing'} ({judge or 'no name'})"
            for judge, value in sorted(get_votes(aspect, judgements).items())
        ]
        lines.append(f"{aspect.name}: {', '.join(votes)}")
    return "\n".join(lines)


def _build_sheet(
    file_name: str, store: JudgementStore, rows: Sequence[Row], extra_columns: Sequence[str], sheet_instructions: str
) -> bytes:
    header = [*store.spec.sheet_columns, *extra_columns, *(aspect.name for aspect in store.aspects)]
    rows_with_context = (store.spec.get_context_columns(row, store.collection) | row for row in rows)
    cells = [[None if row.get(name) == "" else row.get(name) for name in header] for row in rows_with_context]
    input_columns = {
        aspect.name: InputColumn(
            f"{aspect.question} Give {format_scale(aspect)}.".strip(),
            list_aspect_choices(aspect),
            aspect.kind != "labels",  # a cell may combine several labels, so it is not limited to the choices
        )
        for aspect in store.aspects
    }
    table: SheetRows = split_long_cells(header, cells) if file_name.lower().endswith(".xlsx") else [header, *cells]
    instructions = _build_instruction_rows(store, input_columns, sheet_instructions)
    return serialize_sheet(file_name, table, WorkbookForm(instructions, input_columns))


def _build_instruction_rows(
    store: JudgementStore, input_columns: dict[str, InputColumn], sheet_instructions: str
) -> SheetRows:
    task_instructions = store.collection.setup.annotation_settings.get("instructions", store.spec.instructions)
    rows = [["Your task", task_instructions], ["This sheet", sheet_instructions]]
    for aspect in store.aspects:
        rows.append([aspect.name, input_columns[aspect.name].prompt])
        rows += [["", f"{code}: {meaning}"] for code, meaning in aspect.labels.items()]
    return rows
