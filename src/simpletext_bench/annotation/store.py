"""The append-only store of a collection's judgements, and the references that are derived from them."""

from collections.abc import Container, Iterable, Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path

from simpletext_bench.annotation.aggregation import (
    ADJUDICATOR,
    AGGREGATION_RULES,
    DEFAULT_AGGREGATION_RULE,
    aggregate_judgements,
    list_effective_values,
)
from simpletext_bench.annotation.aspects import (
    JUDGE_FIELD,
    SHEET_FIELD,
    build_aspect_schema,
    create_label_parser,
    format_scale,
    get_annotation_spec,
    list_aspects,
)
from simpletext_bench.datasets.collection import JUDGEMENTS_FILE, TABLE_FILES, Collection
from simpletext_bench.errors import InputError, ValidationIssue, format_choices, format_value, raise_for_issues
from simpletext_bench.formats.reader import read_raw_rows, read_records
from simpletext_bench.formats.records import Records, Row, normalize_field_name
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.annotation_spec import TEXT_SCHEMA, AnnotationKey, Aspect

UNNAMED_JUDGE = ""  # the judge of a row without a judge's name
REFERENCES_FILE = TABLE_FILES["reference"]


class JudgementStore:
    """The judgements of `collection`, read from `path` or by default from the collection's directory.

    A subject is the prediction that is judged, and a judgement maps aspect names to one judge's values. Rows are only
    ever appended, so a correction loses nothing: a judge's later row overrides their earlier values.
    """

    def __init__(self, collection: Collection, path: Path | None = None) -> None:
        self.collection, self.spec, self.aspects = collection, get_annotation_spec(collection), list_aspects(collection)
        self.specs = {spec.level: spec for spec in (self.spec, *self.spec.level_specs)}
        self.aggregation_rule: str = collection.setup.annotation_settings.get("settle", DEFAULT_AGGREGATION_RULE)
        self.subjects: dict[AnnotationKey, Row] = {}
        self.rows: list[Row] = []  # as stored in the file, including any fields that the organiser added
        self.merged_sheets: set[tuple[str, str]] = set()  # the (sheet, judge) of each row
        self._judgements: dict[AnnotationKey, dict[str, Row]] = {}  # by subject and judge
        self._judge_names = {ADJUDICATOR: ADJUDICATOR}  # the first form of each name, by its case-folded form
        if path is None and collection.setup.directory:
            path = collection.setup.directory / JUDGEMENTS_FILE
        if path and path.exists():
            self.rows = read_raw_rows(path, self.schema)
            if self.rows:
                for row in self.read_sheet(path).to_rows():
                    self._index_row(row)

    @property
    def schema(self) -> RowSchema:
        """The schema of a row in a sheet or in the stored file."""
        fields = {
            **self.spec.subject_fields,
            **self.spec.optional_subject_fields,
            JUDGE_FIELD: TEXT_SCHEMA,
            SHEET_FIELD: TEXT_SCHEMA,
        }
        fields |= {aspect.name: build_aspect_schema(aspect) for aspect in self.aspects}
        return RowSchema({"required": list(self.spec.subject_fields), "properties": fields})

    def select_level(self, level: str | None) -> "JudgementStore":
        """Return a read-only view with the spec and the subjects of `level`, or of whole predictions for None."""
        if level not in self.specs:
            if not (levels := [name for name in self.specs if name]):
                raise InputError(f"The predictions of {self.collection.task.name} are judged whole. Omit `by=`.")
            raise InputError(f"`by=` must be {format_choices(level or '', levels)}, got {format_value(level)}.")
        view = copy(self)
        view.spec = self.specs[level]
        view.subjects = {key: row for key, row in self.subjects.items() if self.spec.get_level(key) == level}
        return view

    def select_judged_level(self, run_level: str | None = None) -> "JudgementStore":
        """Return the view that rates runs of `run_level`, which defaults to the collection's level.

        A mean never mixes parts with whole predictions. If both are judged, parts count only for runs of their level.
        """
        run_level = run_level or self.collection.setup.level
        judged_levels = set(map(self.spec.get_level, self.subjects))
        if run_level is None and len(judged_levels) == 1:
            return self.select_level(judged_levels.pop())
        return self.select_level(run_level if run_level in judged_levels else None)

    def read_sheet(self, path: Path) -> Records:
        """Read and validate the sheet or the stored judgements at `path`."""
        records = read_records(path, self.schema, path.name)
        raise_for_issues(records.file_name, self._normalize_labels(records))
        return records

    def add_row(self, row: Row) -> None:
        """Append `row`. An empty string is stored only under an aspect, where it records a withdrawal."""
        aspect_names = {aspect.name for aspect in self.aspects}
        self.rows.append({name: value for name, value in row.items() if value != "" or name in aspect_names})
        self._index_row(row)

    def normalize_judge_name(self, name: str) -> str:
        """Return the first name seen that differs from `name` at most in letter case and white space."""
        name = normalize_whitespace(name)
        return self._judge_names.setdefault(name.casefold(), name)

    def extract_subject(self, row: Row) -> Row:
        """Return the fields of `row` that describe the judged prediction."""
        field_names = [*self.spec.subject_fields, *self.spec.optional_subject_fields]
        return {name: row[name] for name in field_names if name in row}

    def extract_judgement(self, row: Row) -> Row:
        """Return the non-blank aspect values of `row`."""
        values = {aspect.name: row.get(aspect.name) for aspect in self.aspects}
        return {name: value for name, value in values.items() if value is not None and str(value).strip()}

    def interpret_judgement(self, row: Row, present_fields: Container[str]) -> Row:
        """Return the values that `row` states or implies, with an empty string for each aspect that it withdraws.

        `present_fields` distinguishes an empty cell from a missing column, which withdraws nothing.
        """
        judgement = self.extract_judgement(row)
        for name in self.spec.get_withdrawable_aspects(judgement):
            if name in present_fields:
                judgement.setdefault(name, "")
        return self.spec.apply_implied_values(judgement)

    def get_judgements(self, key: AnnotationKey) -> dict[str, Row]:
        """Return the current judgement of the subject `key` by each judge.

        The adjudicator's gets no default values, so that the other judges decide the aspects that it omits.
        """
        return {
            judge: judgement if judge == ADJUDICATOR else self.spec.fill_default_values(judgement)
            for judge, judgement in self._judgements.get(key, {}).items()
        }

    def get_aggregated_judgement(self, key: AnnotationKey, rule: str | None = None) -> Row:
        """Aggregate the judgements of the subject `key` by `rule`, which defaults to the collection's rule."""
        judgement = aggregate_judgements(self.aspects, self.get_judgements(key), rule or self.aggregation_rule)
        return self.spec.fill_default_values(judgement)

    def list_disputed_aspects(self, key: AnnotationKey) -> list[Aspect]:
        """Return the aspects with unadjudicated disagreements. Free text counts only if it becomes a reference."""
        judgements = self.get_judgements(key)
        aspects = [aspect for aspect in self.aspects if aspect.kind != "text" or self.spec.creates_references]
        return [aspect for aspect in aspects if len(set(list_effective_values(aspect, judgements))) > 1]

    def _index_row(self, row: Row) -> None:
        """Apply the values of `row` over its judge's earlier values for the same subject."""
        if not (judgement := self.interpret_judgement(row, present_fields=row)):
            return
        key, judge = self.spec.get_key(row), self.normalize_judge_name(row.get(JUDGE_FIELD, UNNAMED_JUDGE))
        self.subjects.setdefault(key, self.extract_subject(row))
        self._judgements.setdefault(key, {}).setdefault(judge, {}).update(judgement)
        self.merged_sheets.add((row.get(SHEET_FIELD, ""), judge))

    def _normalize_labels(self, records: Records) -> Iterator[ValidationIssue]:
        """Convert the choices and labels in `records` to their canonical form in place, and yield the invalid ones."""
        for aspect in (aspect for aspect in self.aspects if aspect.kind in ("labels", "choice")):
            column, parse_cell = records[aspect.name], create_label_parser(aspect)
            for index, text in enumerate(column):
                if text and text.strip():
                    column[index] = parse_cell(text)
                    if column[index] is None:
                        location = records.format_location(index)
                        yield ValidationIssue(location, aspect.name, format_value(text), format_scale(aspect))


class JudgedReferences:
    """The references of a task that derives them from judgements, as they were when the collection was opened."""

    def __init__(self, store: JudgementStore) -> None:
        self._store, self._collection = store, store.collection
        records = self._collection.records.get("reference")
        self._rows = records.to_rows() if records else []
        self._row_indexes = {store.spec.get_key(row): index for index, row in enumerate(self._rows)}

    def find_row(self, key: AnnotationKey) -> Row | None:
        return self._rows[self._row_indexes[key]] if key in self._row_indexes else None

    def find_judgement(self, key: AnnotationKey) -> Row | None:
        """Return the aspect values of the reference for `key`, with defaults, or None if there is no such reference."""
        row = self.find_row(key)
        return None if row is None else self._store.spec.fill_default_values(self._store.extract_judgement(row))

    def list_judged_keys(self) -> set[AnnotationKey]:
        """Return the keys of the predictions that the references already cover."""
        return {key for row in self._rows for key in self._store.spec.get_reference_keys(row)}

    def list_edited_keys(self) -> list[AnnotationKey]:
        """Return the keys of the references that the organiser has edited: no aggregation rule reproduces them."""
        return [
            key
            for key in self._store.subjects
            if key in self._row_indexes
            and all(
                self.find_judgement(key) != self._store.get_aggregated_judgement(key, rule)
                for rule in AGGREGATION_RULES
            )
        ]

    def list_missing_rows(self, other_rows: Iterable[Row]) -> list[Row]:
        """Return the `other_rows` that have a subject or an aspect value which these references lack."""
        return [
            row
            for row in other_rows
            if (judgement := self.find_judgement(self._store.spec.get_key(row))) is None
            or self._store.extract_judgement(row).keys() - judgement.keys()
        ]

    def build_updated_rows(self) -> list[Row] | None:
        """Return all reference rows with the aggregated judgements applied, or None if those change nothing."""
        changed_judgements = {
            key: judgement
            for key in self._store.subjects
            if (judgement := self._store.get_aggregated_judgement(key)) != self.find_judgement(key)
        }
        if not changed_judgements:
            return None
        rows, aspect_names = self.read_stored_rows(), {aspect.name for aspect in self._store.aspects}
        for key, judgement in changed_judgements.items():
            values = {name: value for name, value in judgement.items() if value != ""}
            if (index := self._row_indexes.get(key)) is None:
                rows.append(self._store.subjects[key] | values)
            else:
                other_fields = {
                    name: value for name, value in rows[index].items() if normalize_field_name(name) not in aspect_names
                }
                rows[index] = other_fields | values
        return rows

    def read_stored_rows(self) -> list[Row]:
        """Return the rows as stored in the file, including any fields that the organiser added."""
        directory = self._collection.setup.directory
        if directory and self._rows:
            return read_raw_rows(directory / REFERENCES_FILE, self._collection.task.get_row_schema("reference"))
        return list(self._rows)

    def build_collection(self, rows: list[Row]) -> Collection:
        """Return the collection with `rows` as its references. Raise InputError if they are invalid."""
        collection = self._collection
        records = dict(collection.records)
        schema = collection.task.get_row_schema("reference").with_further_fields(collection.setup.reference_fields)
        records["reference"] = read_records(rows, schema, REFERENCES_FILE)
        references = collection.task.index_references(records, collection.indexed_sources, collection.setup)
        return replace(collection, records=records, indexed_references=references)
