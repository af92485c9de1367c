"""Merging filled sheets into a collection's judgements. One invalid sheet rejects the whole merge."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from simpletext_bench.annotation.aggregation import ADJUDICATOR
from simpletext_bench.annotation.aspects import JUDGE_FIELD, SHEET_FIELD, VOTES_FIELD
from simpletext_bench.annotation.sheet_cells import decode_row, get_base_column
from simpletext_bench.annotation.store import REFERENCES_FILE, UNNAMED_JUDGE, JudgedReferences, JudgementStore
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_count,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.reader import read_raw_rows
from simpletext_bench.formats.records import Records, Row, normalize_field_name
from simpletext_bench.tasks.annotation_spec import AnnotationKey
from simpletext_bench.tasks.ids import format_key

# What merging a row did. An outdated row belongs to a sheet that was merged before, and has been corrected since.
type RowOutcome = Literal["new", "corrected", "unchanged", "outdated", "empty"]

_MIN_SHARED_WORD_PROPORTION = 0.5
_JUDGE_NAME_HINT = (
    f"Name the judge in the column {JUDGE_FIELD} or with `judge=`, to distinguish a correction from a second opinion."
)


class Judgement(NamedTuple):
    """A filled row of a sheet."""

    location: str
    key: AnnotationKey
    subject: Row
    judge: str
    values: Row  # by aspect name


class SheetMerge:
    """The result of adding `sheets` to the judgements of `collection` in memory. It writes no files.

    `judge` applies to the rows without a judge. Raises InputError if any sheet is invalid.
    """

    def __init__(self, collection: Collection, sheets: Sequence[Path], judge: str = UNNAMED_JUDGE) -> None:
        self.store = JudgementStore(collection)
        self.outcome_counts: Counter[RowOutcome] = Counter()
        self.notices: list[str] = []
        self.new_references: list[Row] | None = None  # all reference rows, or None if none changes
        self._initial_row_count = len(self.store.rows)
        self._changed_keys: set[AnnotationKey] = set()
        self._has_unnamed_judge = False
        self._references = JudgedReferences(self.store) if self.store.spec.creates_references else None
        try:
            self._store_edited_references()
            for sheet in sheets:
                self._add_sheet(sheet, judge)
            self._update_references()
        except InputError as error:
            raise InputError(*error.reasons, "Nothing was merged.") from None

    @property
    def has_new_judgements(self) -> bool:
        return len(self.store.rows) > self._initial_row_count

    def _add_sheet(self, sheet: Path, default_judge: str) -> None:
        records = self.store.read_sheet(sheet)
        raw_rows = [
            {normalize_field_name(name): cell for name, cell in row.items()}
            for row in read_raw_rows(sheet, self.store.schema)
        ]
        rows = [decode_row(raw_row | row) for raw_row, row in zip(raw_rows, records.to_rows(), strict=True)]
        self._check_columns(records, set().union(*raw_rows))
        self._check_source_texts(records.file_name, rows)
        judgements = self._fill_judges(records.file_name, list(self._iter_judgements(records, rows)), default_judge)
        self.outcome_counts["empty"] += len(records) - len(judgements)
        raise_for_issues(records.file_name, [*self._find_unknown_ids(judgements), *_find_sheet_conflicts(judgements)])
        for judgement in judgements:
            # An imported reference counts as one judge's vote, so store it before adding the others.
            if judgement.key not in self.store.subjects:
                self._store_reference(judgement.key, UNNAMED_JUDGE)
        raise_for_issues(records.file_name, self._find_unnamed_conflicts(judgements))
        sheet_id = f"{sheet.name} {hashlib.sha256(sheet.read_bytes()).hexdigest()[:8]}"
        merged_judges = {judge for merged_id, judge in self.store.merged_sheets if merged_id == sheet_id}
        outcomes = Counter(
            self._add_judgement(judgement, sheet_id, is_merged_before=judgement.judge in merged_judges)
            for judgement in judgements
        )
        self.outcome_counts += outcomes
        if outcomes["outdated"]:
            self.notices.append(
                f"{sheet.name} was merged before, and {format_count(outcomes['outdated'], 'row')} of it had later "
                "corrections. The corrections stay. To revert them, merge the sheet under another file name."
            )

    def _check_columns(self, records: Records, column_names: set[str]) -> None:
        """Reject a sheet with both an unknown and a missing column, because a renamed column would lose its values."""
        context_columns = {
            *(name for spec in self.store.specs.values() for name in spec.sheet_columns),
            VOTES_FIELD,
            "",
        }
        unknown_columns = [
            name
            for name in records.ignored_column_names
            if get_base_column(normalize_field_name(name)) not in context_columns
        ]
        if not unknown_columns:
            return
        examples = format_examples(unknown_columns, formatter=format_value)
        if missing_aspects := [aspect.name for aspect in self.store.aspects if aspect.name not in column_names]:
            raise InputError(
                f"{records.file_name}: the column `{missing_aspects[0]}` is missing, and there are unknown columns: "
                f"{examples}. Restore the original column names."
            )
        self.notices.append(f"{records.file_name}: ignored the columns {examples}.")

    def _check_source_texts(self, file_name: str, rows: list[Row]) -> None:
        """Reject a sheet in which most source texts differ, because another collection may have the same ids."""
        text_field, id_field = self.store.spec.source_field, self.store.schema.id_field
        source_texts = self.store.collection.source_texts
        rows_with_text = [row for row in rows if row.get(text_field) and row[id_field] in source_texts]
        mismatched_ids = [
            row[id_field]
            for row in rows_with_text
            if not is_similar_text(str(row[text_field]), source_texts[row[id_field]])
        ]
        if 2 * len(mismatched_ids) > len(rows_with_text):
            raise InputError(
                f"{file_name}: `{text_field}` differs from the collection's source text for "
                f"{format_examples(mismatched_ids, formatter=format_value)}. The sheet may belong to another "
                "collection. If it does not, remove that column."
            )

    def _iter_judgements(self, records: Records, decoded_rows: list[Row]) -> Iterator[Judgement]:
        """Yield a judgement for each row in which an aspect is filled."""
        store = self.store
        for index, (validated_row, decoded_row) in enumerate(zip(records.to_rows(), decoded_rows, strict=True)):
            row = {name: decoded_row[name] for name in validated_row}
            if values := store.interpret_judgement(row, present_fields=decoded_row):
                judge = store.normalize_judge_name(row.get(JUDGE_FIELD, UNNAMED_JUDGE))
                location = records.format_location(index)
                yield Judgement(location, store.spec.get_key(row), store.extract_subject(row), judge, values)

    def _fill_judges(self, file_name: str, judgements: list[Judgement], default_judge: str) -> list[Judgement]:
        """Assign each judgement without a judge to `default_judge`, or else to the only judge in the sheet."""
        judge_names = sorted({judgement.judge for judgement in judgements} - {UNNAMED_JUDGE})
        unnamed_locations = [judgement.location for judgement in judgements if judgement.judge == UNNAMED_JUDGE]
        default_judge = self.store.normalize_judge_name(default_judge)
        if default_judge and not unnamed_locations and judge_names not in ([], [default_judge]):
            raise InputError(
                f"{file_name}: `judge=` applies only to rows without a judge, but every row has one: "
                f"{format_examples(judge_names, formatter=format_value)}."
            )
        if not default_judge and len(judge_names) > 1:
            expected = "a name if the sheet has several judges"
            issues = [ValidationIssue(location, JUDGE_FIELD, "no value", expected) for location in unnamed_locations]
            raise_for_issues(file_name, issues)
        default_judge = default_judge or next(iter(judge_names), UNNAMED_JUDGE)
        return [judgement._replace(judge=judgement.judge or default_judge) for judgement in judgements]

    def _find_unknown_ids(self, judgements: list[Judgement]) -> Iterator[ValidationIssue]:
        for judgement in judgements:
            if (item_id := judgement.key[0]) not in self.store.collection.source_texts:
                id_field = self.store.schema.id_field
                yield ValidationIssue(judgement.location, id_field, format_value(item_id), "an id of the sources")

    def _find_unnamed_conflicts(self, judgements: list[Judgement]) -> Iterator[ValidationIssue]:
        """Yield an issue for each judgement without a judge that contradicts a stored one without a judge."""
        for judgement in judgements:
            stored_values = self.store.get_judgements(judgement.key).get(UNNAMED_JUDGE, {})
            if judgement.judge == UNNAMED_JUDGE and _contradicts(judgement.values, stored_values):
                actual = _describe_conflict(judgement.key, stored_values)
                yield ValidationIssue(judgement.location, "", actual, "the stored judgement", _JUDGE_NAME_HINT)

    def _add_judgement(self, judgement: Judgement, sheet_id: str, is_merged_before: bool) -> RowOutcome:
        """Store `judgement` if it adds or corrects a value, unless its sheet `is_merged_before`."""
        stored_values = self.store.get_judgements(judgement.key).get(judgement.judge, {})
        values = _drop_redundant_withdrawals(judgement.values, stored_values, judgement.judge)
        if values.items() <= stored_values.items():
            return "unchanged"
        if stored_values and is_merged_before:
            return "outdated"
        is_correction = _contradicts(values, stored_values)
        self.store.add_row({**judgement.subject, JUDGE_FIELD: judgement.judge, **values, SHEET_FIELD: sheet_id})
        self._changed_keys.add(judgement.key)
        self._has_unnamed_judge |= judgement.judge == UNNAMED_JUDGE
        return "corrected" if is_correction else "new"

    def _store_edited_references(self) -> None:
        """Store the references that the organiser edited as adjudications, so that aggregation preserves them."""
        edited_keys = self._references.list_edited_keys() if self._references else []
        for key in edited_keys:
            self._store_reference(key, ADJUDICATOR)
        if edited_keys:
            self.notices.append(
                f"{REFERENCES_FILE} was edited since the last merge, for "
                f"{format_examples(edited_keys, formatter=format_key)}. Each change is now stored as the "
                f"{ADJUDICATOR}'s judgement."
            )

    def _store_reference(self, key: AnnotationKey, judge: str) -> None:
        """Store the reference for `key`, if there is one, as a judgement by `judge`."""
        if self._references and (row := self._references.find_row(key)):
            # A reference is complete, so any value that it lacks is withdrawn.
            reference_values = self._references.find_judgement(key) or {}
            values = self.store.interpret_judgement(reference_values, present_fields=self.store.schema.fields)
            values = _drop_redundant_withdrawals(values, {}, judge)
            self.store.add_row(
                {**self.store.extract_subject(row), JUDGE_FIELD: judge, **values, SHEET_FIELD: REFERENCES_FILE}
            )

    def _update_references(self) -> None:
        """Set `new_references` from the aggregated judgements, and report their effects on other references."""
        if not self._references or not (rows := self._references.build_updated_rows()):
            return
        old_collection, new_collection = self.store.collection, self._references.build_collection(rows)
        side_effects = []
        if old_collection.has_references:
            side_effects = self.store.spec.describe_side_effects(old_collection, new_collection, self._changed_keys)
        if side_effects and self._has_unnamed_judge:
            raise InputError(f"The sheet would change {format_examples(side_effects)}. {_JUDGE_NAME_HINT}")
        self.notices += [f"This changes {effect}." for effect in side_effects]
        self.new_references = rows


def is_similar_text(first: str, second: str) -> bool:
    """Return whether two source texts share enough words that one may be a corrected version of the other."""
    first_words, second_words = set(first.lower().split()), set(second.lower().split())
    return len(first_words & second_words) >= _MIN_SHARED_WORD_PROPORTION * min(len(first_words), len(second_words))


def _find_sheet_conflicts(judgements: list[Judgement]) -> Iterator[ValidationIssue]:
    """Yield an issue for each contradiction by one judge. A sheet's rows are unordered, so none corrects another."""
    values_by_key_and_judge: dict[tuple[AnnotationKey, str], Row] = {}
    for judgement in judgements:
        earlier_values = values_by_key_and_judge.setdefault((judgement.key, judgement.judge), {})
        if _contradicts(judgement.values, earlier_values):
            actual = _describe_conflict(judgement.key, earlier_values)
            yield ValidationIssue(judgement.location, "", actual, "one judgement by each judge in a sheet")
        earlier_values.update(judgement.values)


def _drop_redundant_withdrawals(values: Row, stored_values: Row, judge: str) -> Row:
    """Remove the empty `values` that withdraw none of the judge's `stored_values`.

    The adjudicator's are all retained, because they also withdraw other judges' values.
    """
    return {
        name: value for name, value in values.items() if value != "" or stored_values.get(name) or judge == ADJUDICATOR
    }


def _contradicts(values: Row, earlier_values: Row) -> bool:
    return any(earlier_values.get(name, "") not in ("", value) for name, value in values.items())


def _describe_conflict(key: AnnotationKey, earlier_values: Row) -> str:
    filled_values = {name: value for name, value in earlier_values.items() if value != ""}
    return f"a judgement of {format_key(key[:2])} that contradicts {format_value(filled_values)}"
