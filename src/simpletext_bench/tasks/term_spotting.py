"""SimpleText 2022 Task 2 and 2023 Task 2.1: find, rank and grade the difficult terms of a sentence."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import ClassVar, NamedTuple, override

from simpletext_bench.errors import InputError
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.items import GoldTerm, JudgedTerm, SpottedTerms, TermSpottingItem
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.annotation_spec import (
    ID_SCHEMA,
    TEXT_SCHEMA,
    AnnotationKey,
    AnnotationSpec,
    Aspect,
    CollectionView,
)
from simpletext_bench.tasks.base import RecordsByTable, Task
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemSet, Predictions, References, Sources
from simpletext_bench.tasks.ids import check_reference_ids, format_key, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import (
    ExampleLines,
    ItemText,
    JudgedCounts,
    MarkedText,
    Plot,
    ReportSpec,
    mark_unchanged,
)
from simpletext_bench.tasks.sentence_sources import count_judged_by_query, index_sentences
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption
from simpletext_bench.tasks.term_ranking import TERM_RUN_RULES, RankedTerms, rank_terms
from simpletext_bench.tasks.text_limits import LONG_TEXT_CHARACTERS_PER_ROW, TextLimit
from simpletext_bench.text.terms import TERM_MATCHING_NOTE, TERM_SIGNATURE, normalize_term

# Converts a judged difficulty to the expected grade on each scale. The result is empty if the term is not difficult.
type GradeConverter = Callable[[int], Mapping[str, int]]

_RUN_RULES = (*TERM_RUN_RULES, f"Only the first {MAX_TERMS_PER_SENTENCE} terms of a sentence count.")
_SCORING_RULES = (
    "The gold terms are those judged to be correctly delimited (`limits_ok`), and the corrections of the others "
    "(`corrected`).",
)


class TermJudgement(NamedTuple):
    """The reference judgement of one term in one sentence."""

    difficulty: int | None  # None if the term is not graded
    limits_ok: bool  # whether the term is correctly delimited
    corrected: str  # the correctly delimited term, normalised, or ""


@dataclass(frozen=True)
class TermPool(References):
    """The references of a spotting task: every judged term, whether or not it is a gold term."""

    judgements: Mapping[str, Mapping[str, TermJudgement]]  # by sentence id, then by normalised term
    grade_fields_by_gain: Mapping[int | None, Row]  # the grade fields of a perfect run; None is for ungraded terms

    @property
    def items_by_sentence(self) -> dict[str, TermSpottingItem]:
        return dict(self.item_sets[0].pair_with_ids())

    def list_judged_terms(self) -> list[tuple[str, TermJudgement]]:
        """Return `(term, judgement)` for the judged terms of all sentences, including the corrections."""
        return [pair for judgements in self.judgements.values() for pair in _add_corrected_terms(judgements).items()]

    @override
    def to_run_rows(self) -> list[Row]:
        return [
            {"snt_id": snt_id, "term": term, **self.grade_fields_by_gain[None if gold.grade is None else gold.gain]}
            for snt_id, item in self.items_by_sentence.items()
            for term, gold in sorted(item.gold.items(), key=lambda pair: -pair[1].gain)
        ]


class SpottingReportSpec(ReportSpec):
    """Displays terms with their grades. The `text` of each `ItemText` is the grade, read from `grade_field`."""

    def __init__(self, grade_field: str) -> None:
        self._grade_field = grade_field

    @override
    def get_prediction_texts(self, run: RankedTerms, sources: Sources, ids: Iterable[str]) -> list[ItemText]:
        grades = run.records[self._grade_field]
        return [
            ItemText(snt_id, sources.texts[snt_id], _format_grade(grades[row_index]), term)
            for snt_id in ids
            for term, row_index in islice(run.get_term_rows(snt_id).items(), MAX_TERMS_PER_SENTENCE)
        ]

    @override
    def get_reference_texts(self, references: References, sources: Sources) -> list[ItemText]:
        (item_set,) = references.item_sets
        return [
            ItemText(snt_id, sources.texts[snt_id], _format_grade(gold.grade), term)
            for snt_id, item in item_set.pair_with_ids()
            for term, gold in item.gold.items()
        ]

    @override
    def build_reference_lines(self, references: Sequence[ItemText]) -> ExampleLines:
        return [("", [("", _format_graded_term(reference))]) for reference in references]

    @override
    def build_prediction_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        gold_grades = {reference.term: reference.text for reference in references}
        lines: ExampleLines = []
        for prediction in predictions:
            gold_grade = gold_grades.get(prediction.term)
            note = f" gold grade: {gold_grade}" if gold_grade and gold_grade != prediction.text else ""
            mark = "incorrect" if gold_grade is None else "correct"
            lines.append(("", [(mark, _format_graded_term(prediction)), ("", note)]))
        return lines

    @override
    def build_example_lines(self, predictions: Sequence[ItemText], references: Sequence[ItemText]) -> ExampleLines:
        return [
            ("Source", mark_unchanged(predictions[0].source)),
            ("Prediction", _mark_shared_terms(predictions, references)),
            ("Gold", _mark_shared_terms(references, predictions)),
        ]

    @override
    def count_judged_items(self, source_rows: Sequence[Row], references: TermPool) -> list[JudgedCounts]:
        term_counts = {snt_id: len(judgements) for snt_id, judgements in references.judgements.items()}
        return count_judged_by_query(source_rows, term_counts)

    @override
    def build_reference_plots(self, run: RankedTerms, sources: Sources, references: References) -> list[Plot]:
        gold_grades = {
            (reference.item_id, reference.term): reference.text
            for reference in self.get_reference_texts(references, sources)
            if reference.text
        }
        confusion_counts = Counter(
            (gold_grades[prediction.item_id, prediction.term], prediction.text or "none")
            for prediction in self.get_prediction_texts(run, sources, references.judged_ids)
            if (prediction.item_id, prediction.term) in gold_grades
        )
        if not confusion_counts:
            return []
        grades = sorted({*gold_grades.values(), *(predicted_grade for _, predicted_grade in confusion_counts)})
        rows = {
            f"judged {gold_grade}": [confusion_counts[gold_grade, grade] for grade in grades]
            for gold_grade in sorted(set(gold_grades.values()))
        }
        caption = "Matched terms, by judged grade and predicted grade."
        return [Plot("grid", "Grade confusion", caption, [f"run {grade}" for grade in grades], rows)]


class SpottingAnnotationSpec(AnnotationSpec):
    """Judges rate whether a predicted term is correctly delimited and how difficult it is. This extends the pool."""

    sheet_columns = ("snt_id", "source_snt", "term")
    source_field = "source_snt"
    instructions = (
        "Each row has a sentence, and a term in it that a system predicted to be hard for a lay reader. "
        "If you fill in limits_ok and leave corrected empty, that withdraws your earlier correction. "
        "In a row of the adjudicator, it withdraws every judge's correction."
    )
    creates_references = True

    def __init__(self, max_difficulty: int) -> None:
        self.subject_fields = {"snt_id": ID_SCHEMA, "term": TEXT_SCHEMA}
        difficulty_question = f"How hard is the term? {max_difficulty} is hardest."
        self.aspects = (
            Aspect("limits_ok", "Does the term start and end where it should?", "yes-no"),
            Aspect("corrected", "If it does not: what is the correct term?", "text"),
            Aspect("difficulty", difficulty_question, "grade", range(max_difficulty + 1)),
        )

    @override
    def build_run_rows(self, run: RankedTerms, collection: CollectionView, ids: Iterable[str]) -> list[Row]:
        predictions = collection.task.report_spec.get_prediction_texts(run, collection.indexed_sources, ids)
        return [{"snt_id": prediction.item_id, "term": prediction.term} for prediction in predictions]

    @override
    def get_key(self, row: Row) -> AnnotationKey:
        return row["snt_id"], normalize_term(row["term"])

    @override
    def apply_implied_values(self, ratings: Row) -> Row:
        if correction := normalize_term(ratings.get("corrected", "")):
            return {"limits_ok": False} | ratings | {"corrected": correction}
        if ratings.get("limits_ok"):
            return ratings | {"corrected": ""}  # withdraws an earlier correction, and votes against another judge's
        return ratings

    @override
    def get_withdrawable_aspects(self, ratings: Row) -> list[str]:
        return ["corrected"] if "limits_ok" in ratings else []

    @override
    def fill_default_values(self, ratings: Row) -> Row:
        # A judge who withdraws a correction abstains on `corrected`, so other judges' corrections still count.
        nonempty_ratings = {name: value for name, value in ratings.items() if value != ""}
        return self.apply_implied_values({"limits_ok": True} | nonempty_ratings)

    @override
    def get_reference_keys(self, reference: Row) -> list[AnnotationKey]:
        terms = [reference[name] for name in ("term", "corrected") if name in reference]
        return [(reference["snt_id"], normalize_term(term)) for term in terms]

    @override
    def select_merged_references(self, references: Sequence[Row]) -> list[Row]:
        # A merged row with only a grade is recognised by its position: merges append rows out of sentence order.
        merged_rows, seen_ids = [], set()
        previous_id, is_appended = None, False
        for row in references:
            is_appended = is_appended or (row["snt_id"] != previous_id and row["snt_id"] in seen_ids)
            if is_appended or "limits_ok" in row or "corrected" in row:
                merged_rows.append(row)
            previous_id = row["snt_id"]
            seen_ids.add(previous_id)
        return merged_rows

    @override
    def describe_side_effects(
        self, before: CollectionView, after: CollectionView, judged_keys: set[AnnotationKey]
    ) -> list[str]:
        """Describe the gold grades that changed because a new row conflicts with an old one through a correction."""
        old_rows = before.records["reference"].to_rows()
        rejudged_keys = {
            key for row in old_rows if self.get_key(row) in judged_keys for key in self.get_reference_keys(row)
        }
        new_grades = _get_gold_grades(after)
        return [
            f"the grade of {format_key(key)}, which a correction has set"
            for key, grade in _get_gold_grades(before).items()
            if grade and key not in rejudged_keys and new_grades.get(key) != grade
        ]


class SpottingTask(Task[Sources, TermPool, RankedTerms]):
    """Base class of the tasks that rank and grade the difficult terms of each sentence.

    Attributes:
        gain_offset: Added to a term's judged difficulty to give its gain in nDCG.
        scales: The run's grade field for each scale, by the scale's name in the papers. The first is used for ranking.
    """

    family = "term-spotting"
    declared_item_sets = (ItemSet(TermSpottingItem, (), ()),)
    id_fields = ("snt_id",)
    default_metrics = ("terms",)
    primary_key = "graded_f1"
    published_count_key = None
    published_primary_key = "evaluated_limits"
    prediction_target = "terms"

    gain_offset: ClassVar[int]
    scales: ClassVar[dict[str, str]]

    @abstractmethod
    def convert_difficulty(self, difficulty: int, config: CollectionConfig) -> dict[str, int]:
        """Return the expected grades for a judged `difficulty`, by run field; none if such a term is not difficult."""

    @property
    @override
    def text_limit(self) -> TextLimit:
        return TextLimit("term", "source_snt", LONG_TEXT_CHARACTERS_PER_ROW)

    @override
    def index_sources(self, tables: RecordsByTable) -> Sources:
        return index_sentences(tables["source"])

    @override
    def index_references(self, tables: RecordsByTable, sources: Sources, config: CollectionConfig) -> TermPool:
        records = tables["reference"]
        check_spreadsheet_id_corruption(records, "snt_id", ["term"], sources.texts)
        check_reference_ids(records, records["snt_id"], sources.texts)
        judgements = _index_judgements(records)
        convert_to_grades = cache(partial(self._convert_to_grades_by_scale, config=config))
        ids = [snt_id for snt_id in sources.texts if snt_id in judgements]
        items = [_build_item(judgements[snt_id], convert_to_grades, self.gain_offset) for snt_id in ids]
        if not any(item.gold for item in items):
            condition = "" if self.convert_difficulty(0, config) else ", and a `difficulty` other than 0"
            raise InputError(
                f"{records.file_name}: the references have no gold term, so no run can be scored. "
                f"At least one row must have `limits_ok` true (the default) or a term in `corrected`{condition}."
            )
        grade_fields_by_gain: dict[int | None, Row] = {None: dict.fromkeys(self.scales.values())}
        for difficulty in set(records["difficulty"]) - {None}:
            grade_fields_by_gain[difficulty + self.gain_offset] = self.convert_difficulty(difficulty, config)
        return TermPool([ItemSet(TermSpottingItem, ids, items)], judgements, grade_fields_by_gain)

    @override
    def align_run(self, run: Records, sources: Sources) -> AlignedRun[RankedTerms]:
        ranked_terms, warnings = rank_terms(run, sources)
        return AlignedRun(
            ranked_terms,
            coverage=float(ranked_terms.has_row.mean()),
            warnings=warnings,
            counts={"total": ranked_terms.distinct_row_count},
            nonempty_coverage=ranked_terms.nonempty_count / len(sources.texts),
        )

    @override
    def get_predictions(self, run: RankedTerms, item_set: ItemSet) -> Predictions:
        grades_by_scale = {scale: run.records[field] for scale, field in self.scales.items()}
        predictions = [SpottedTerms(run.get_term_rows(snt_id), grades_by_scale) for snt_id in item_set.ids]
        return Predictions(predictions, [prediction if prediction.rows else None for prediction in predictions])

    @override
    def get_signature(self, references: TermPool, config: CollectionConfig) -> dict[str, str]:
        conversion_tables = {field: "".join(map(str, grades)) for field, grades in config.options.items()}
        return {"terms": TERM_SIGNATURE, **conversion_tables}

    def _convert_to_grades_by_scale(self, difficulty: int, config: CollectionConfig) -> dict[str, int]:
        grades_by_field = self.convert_difficulty(difficulty, config)
        return {scale: grades_by_field[field] for scale, field in self.scales.items()} if grades_by_field else {}


class ComplexitySpottingTask(SpottingTask):
    name = "complexity-spotting"
    leaderboard_prefix = "cspot"
    metadata = TaskMetadata(
        title="Complexity spotting",
        summary=(
            "Rank the terms of a scientific sentence that need explaining, and grade each from 1 to 3 and from 1 to 5."
        ),
        paper="SimpleText 2022, Task 2",
        run_rules=_RUN_RULES,
        scoring_rules=_SCORING_RULES,
        implementation_notes=(
            TERM_MATCHING_NOTE,
            "Judged difficulties range from 1 to 7; a term with 0 is not a gold term. The conversion table in the "
            "2022 overview paper is not legible, so unless the collection sets another, 1 to 7 become 1 1 2 2 2 3 3 "
            "for `score_3`, which the primary score uses, and 1 2 2 3 4 4 5 for `score_5`.",
        ),
    )
    gain_offset = 0
    scales: ClassVar = {"score_3": "score_3", "score_5": "score_5"}
    report_spec = SpottingReportSpec("score_3")
    annotation_spec = SpottingAnnotationSpec(max_difficulty=7)

    @override
    def convert_difficulty(self, difficulty: int, config: CollectionConfig) -> dict[str, int]:
        return {field: config.options[field][difficulty - 1] for field in self.scales.values()} if difficulty else {}


class TermSpottingTask(SpottingTask):
    name = "term-spotting"
    leaderboard_prefix = "tspot"
    metadata = TaskMetadata(
        title="Difficult term spotting",
        summary="Rank the terms of a scientific sentence that a lay reader may not know, and grade each from 0 to 2.",
        paper="SimpleText 2023, Task 2.1",
        run_rules=_RUN_RULES,
        scoring_rules=_SCORING_RULES,
        implementation_notes=(TERM_MATCHING_NOTE,),
    )
    gain_offset = 1
    scales: ClassVar = {"score": "difficulty"}
    report_spec = SpottingReportSpec("difficulty")
    annotation_spec = SpottingAnnotationSpec(max_difficulty=2)

    @override
    def convert_difficulty(self, difficulty: int, config: CollectionConfig) -> dict[str, int]:
        return {"difficulty": difficulty}


def _index_judgements(references: Records) -> dict[str, dict[str, TermJudgement]]:
    """Return the judgements in `references` by sentence id and normalised term."""
    spellings = [normalize_whitespace(term.casefold()) for term in references["term"]]
    keys = list(zip(references["snt_id"], spellings, strict=True))
    row_judgements = [
        TermJudgement(difficulty, limits_ok is not False, normalize_term(corrected))
        for difficulty, limits_ok, corrected in zip(
            references["difficulty"], references["limits_ok"], references["corrected"], strict=True
        )
    ]
    judgements_by_spelling = index_by_key(references, keys, "difficulty, limits_ok or corrected", row_judgements)
    judgements: defaultdict[str, dict[str, TermJudgement]] = defaultdict(dict)
    for (snt_id, spelling), judgement in sorted(judgements_by_spelling.items()):
        # A pool may have judged a term twice: with ASCII punctuation and with typographic punctuation.
        term = normalize_term(spelling)
        judgements[snt_id][term] = max(judgements[snt_id].get(term, judgement), judgement, key=_get_precedence_key)
    return dict(judgements)


def _build_item(
    judgements: Mapping[str, TermJudgement], convert_to_grades: GradeConverter, gain_offset: int
) -> TermSpottingItem:
    """Return the gold terms and the judged terms of one sentence, given its `judgements` by term."""
    delimited_difficulties = {
        term: judgement.difficulty for term, judgement in judgements.items() if judgement.limits_ok and term
    }
    gold_terms = {}
    for term, difficulty in (_get_correction_difficulties(judgements) | delimited_difficulties).items():
        if difficulty is None:
            gold_terms[term] = GoldTerm(grade=None, gain=1)
        elif grades := convert_to_grades(difficulty):
            gold_terms[term] = GoldTerm(grade=next(iter(grades.values())), gain=difficulty + gain_offset)
    judged_terms = {
        term: JudgedTerm({} if difficulty is None else convert_to_grades(difficulty), limits_ok)
        for term, (difficulty, limits_ok, _) in _add_corrected_terms(judgements).items()
    }
    return TermSpottingItem(gold_terms, judged_terms)


def _add_corrected_terms(judgements: Mapping[str, TermJudgement]) -> dict[str, TermJudgement]:
    """Return one sentence's `judgements` with an entry for each correction that has no judgement of its own."""
    corrections = {
        term: TermJudgement(difficulty, limits_ok=True, corrected="")
        for term, difficulty in _get_correction_difficulties(judgements).items()
    }
    return corrections | dict(judgements)


def _get_correction_difficulties(judgements: Mapping[str, TermJudgement]) -> dict[str, int | None]:
    """Map each correction in `judgements` to the highest difficulty among the terms that are corrected to it."""
    easiest_first = sorted(judgements.values(), key=_get_difficulty_key)
    return {judgement.corrected: judgement.difficulty for judgement in easiest_first if judgement.corrected}


def _get_difficulty_key(judgement: TermJudgement) -> int:
    """Return a sort key that puts an ungraded `judgement` below every difficulty."""
    return -1 if judgement.difficulty is None else judgement.difficulty


def _get_precedence_key(judgement: TermJudgement) -> tuple[bool, int]:
    """Return a sort key that prefers a correctly delimited `judgement`, and then a higher difficulty."""
    return judgement.limits_ok, _get_difficulty_key(judgement)


def _get_gold_grades(collection: CollectionView) -> dict[AnnotationKey, str]:
    references = collection.task.report_spec.get_reference_texts(collection.references, collection.indexed_sources)
    return {(reference.item_id, reference.term): reference.text for reference in references}


def _format_grade(grade: int | None) -> str:
    return "" if grade is None else str(grade)


def _mark_shared_terms(entries: Sequence[ItemText], other_entries: Sequence[ItemText]) -> MarkedText:
    """Return the terms and grades of `entries`, highlighting the terms that are also in `other_entries`."""
    other_terms = {entry.term for entry in other_entries}
    spans: MarkedText = []
    for entry in entries:
        spans += [("", "; "), ("added" if entry.term in other_terms else "", _format_graded_term(entry))]
    return spans[1:]


def _format_graded_term(entry: ItemText) -> str:
    return f"{entry.term} ({entry.text})" if entry.text else entry.term
