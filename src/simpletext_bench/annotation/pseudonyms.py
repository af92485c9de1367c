"""A collection's judgements in a form that can be published: nothing in them identifies a judge."""

from simpletext_bench.annotation.aggregation import ADJUDICATOR
from simpletext_bench.annotation.aspects import JUDGE_FIELD, SHEET_FIELD
from simpletext_bench.annotation.store import REFERENCES_FILE, UNNAMED_JUDGE, JudgementStore
from simpletext_bench.datasets.collection import JUDGEMENTS_FILE, Collection
from simpletext_bench.formats.records import Row


def pseudonymize_judgements(collection: Collection, pseudonyms: dict[str, str] | None = None) -> list[Row]:
    """Return the rows of the judgements.json of `collection`, with pseudonyms for judges and sheets.

    Free-text aspects that do not become references are removed, and so are the fields that the organiser added. The
    rows give the same scores, references and agreement as the stored ones.

    Args:
        collection: The collection. Without judgements, the result is empty.
        pseudonyms: The pseudonyms so far, by case-folded name. New ones are added in order of appearance, so that a
            judge has one pseudonym in all collections that share the dict.
    """
    directory = collection.setup.directory
    if not (directory and collection.task.annotation_spec and (store := JudgementStore(collection)).rows):
        return []
    pseudonyms = {} if pseudonyms is None else pseudonyms
    note_names = {
        aspect.name for aspect in store.aspects if aspect.kind == "text" and not store.spec.creates_references
    }
    sheet_names: dict[str, str] = {}
    rows = []
    for stored_row in store.read_sheet(directory / JUDGEMENTS_FILE).to_rows():
        row = {name: value for name, value in stored_row.items() if name not in note_names}
        judge = store.normalize_judge_name(row.pop(JUDGE_FIELD, UNNAMED_JUDGE))
        if judge not in (UNNAMED_JUDGE, ADJUDICATOR):
            judge = pseudonyms.setdefault(judge.casefold(), f"judge-{len(pseudonyms) + 1}")
        if judge:
            row[JUDGE_FIELD] = judge
        if row.get(SHEET_FIELD, REFERENCES_FILE) != REFERENCES_FILE:
            row[SHEET_FIELD] = sheet_names.setdefault(row[SHEET_FIELD], f"sheet-{len(sheet_names) + 1}")
        if store.interpret_judgement(row, present_fields=row):
            rows.append(row)
    return rows
