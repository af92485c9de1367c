"""Lexical simplification, as in ALEXSIS and TSAR-2022: propose simpler substitutes for a complex word in context."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import override

from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.items import SubstitutionItem
from simpletext_bench.metrics.substitutes import CUTOFFS, GENERATION_CUTOFF
from simpletext_bench.scalars import normalize_whitespace
from simpletext_bench.tasks.base import RecordsByTable, Task
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.data import AlignedRun, ItemKey, ItemSet, Predictions, References, Sources
from simpletext_bench.tasks.ids import check_reference_ids, check_run_ids, index_by_key
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.report_spec import ItemText, Plot, ReportSpec
from simpletext_bench.tasks.text_limits import LONG_TEXT_CHARACTERS_PER_ROW, TextLimit

type WordKey = tuple[str, str]  # (complex word, sentence)
type CandidatesById = dict[str, list[str]]  # each item's substitutes, best first

_ITEM_ID_SEPARATOR = ": "
_DELIMITED_WORDS_PATTERN = re.compile(r"\w\s*[,;|/]\s*\w")
_NON_SUBSTITUTE_PATTERN = re.compile(
    r"\d"  # a score, a rank or an id
    r"|(\S+ ){8}|\s\S+[.!?]$"  # a sentence
    r"|^((?i:noun|verb|adj|adjective|adv|adverb|propn)"  # a part-of-speech tag
    r"|[NVARJnvar]|NNP?S?|VB[DGNPZ]?|JJ[RS]?|RB[RS]?)\.?$"
)
_CUTOFF_SCORE_KEY_PATTERN = re.compile(r"(.*_at_)\d+(.*)")


@dataclass(frozen=True)
class LexicalSources(Sources):
    """An item is a complex word in a sentence. Its text is the sentence, which several items may share."""

    words: Mapping[str, str]  # the complex word of each item

    @classmethod
    def from_keys(cls, keys: list[WordKey]) -> "LexicalSources":
        sentences = {_build_item_id((word, sentence)): sentence for word, sentence in keys}
        words = {_build_item_id((word, sentence)): word for word, sentence in keys}
        return cls(sentences, words, documents=sentences)

    @override
    def extract_item_keys(self, records: Records, id_field: str) -> list[ItemKey]:
        return [(_build_item_id(key), "") for key in _extract_word_keys(records, set(self.word_keys))]

    @override
    def get_judged_texts(self, item_id: str) -> None:
        return None  # the sentence alone does not identify the complex word

    @cached_property
    def word_keys(self) -> list[WordKey]:
        return list(zip(self.words.values(), self.texts.values(), strict=True))

    @cached_property
    @override
    def content_keys(self) -> Mapping[str, str]:
        return {item_id: "".join(item_id.casefold().split()) for item_id in self.texts}


class LexicalReferences(References):
    @cached_property
    @override
    def fingerprint(self) -> str:
        """A hash without `word_vote_count`. Only `keep_complex_word` uses that, and adds it to the signature."""
        (item_set,) = self.item_sets
        items = [{"word": item.word, "votes": item.votes} for item in item_set.items]
        return References([replace(item_set, items=items)]).fingerprint

    @override
    def to_run_rows(self) -> list[Row]:
        return [
            _parse_item_id(item_id, item.word) | {"substitutes": [word for word, _ in item.votes.most_common()]}
            for item_id, item in self.item_sets[0].pair_with_ids()
        ]


class LexicalReportSpec(ReportSpec):
    """Displays the predicted substitutes beside the gold ones and their vote counts."""

    resampling_unit = "sentence"

    @override
    def get_prediction_texts(self, run: CandidatesById, sources: LexicalSources, ids: Iterable[str]) -> list[ItemText]:
        return [
            ItemText(
                item_id, sources.texts[item_id], ", ".join(run[item_id][:GENERATION_CUTOFF]), sources.words[item_id]
            )
            for item_id in ids
            if item_id in run
        ]

    @override
    def get_reference_texts(self, references: References, sources: Sources) -> list[ItemText]:
        (item_set,) = references.item_sets
        texts = []
        for item_id, item in item_set.pair_with_ids():
            votes = ", ".join(f"{word} ({vote_count})" for word, vote_count in item.votes.most_common())
            texts.append(ItemText(item_id, sources.texts[item_id], votes, item.word))
        return texts

    @override
    def build_score_plots(self, scores: Mapping[str, float]) -> list[Plot]:
        curves: defaultdict[str, list[float]] = defaultdict(list)
        for key, score in scores.items():
            if match := _CUTOFF_SCORE_KEY_PATTERN.fullmatch(key):
                curves[f"{match[1]}k{match[2]}"].append(score)
        complete_curves = {name: values for name, values in curves.items() if len(values) == len(CUTOFFS)}
        if not complete_curves:
            return []
        caption = "k is the number of candidates that are scored."
        return [Plot("lines", "Scores by k", caption, list(map(str, CUTOFFS)), complete_curves)]


class LexicalSimplificationTask(Task[LexicalSources, LexicalReferences, CandidatesById]):
    name = "lexical-simplification"
    leaderboard_prefix = "lex"
    metadata = TaskMetadata(
        title="Lexical simplification",
        summary="Propose simpler words that can replace a complex word in its sentence, the best first.",
        paper="ALEXSIS and TSAR-2022",
        run_rules=(
            "TSAR's format is also accepted: no header, and one line per item with the sentence, the complex word and "
            "the substitutes, separated by tabs.",
            "The sentence and the complex word identify the item, so copy them from the sources.",
            "An item without a candidate does not count towards coverage. If an item is repeated, its last row counts.",
        ),
        implementation_notes=("Composed and decomposed accents match.",),
    )
    declared_item_sets = (ItemSet(SubstitutionItem, (), ()),)
    id_fields = ("sentence", "complex_word")
    default_metrics = ("substitutes",)
    primary_key = "acc_at_1"
    report_spec = LexicalReportSpec()

    @property
    @override
    def text_limit(self) -> TextLimit:
        return TextLimit(None, "sentence", LONG_TEXT_CHARACTERS_PER_ROW)  # substitutes are only compared

    @override
    def index_sources(self, tables: RecordsByTable) -> LexicalSources:
        return LexicalSources.from_keys(_extract_word_keys(tables["source"]))

    @override
    def index_references(
        self, tables: RecordsByTable, sources: LexicalSources, config: CollectionConfig
    ) -> LexicalReferences:
        records, source_keys = tables["reference"], set(sources.word_keys)
        keys = _extract_word_keys(records, source_keys)
        check_reference_ids(records, keys, source_keys)
        substitutes = index_by_key(records, keys, "substitutes", list(map(sorted, _extract_substitutes(records))))
        judged_keys = [key for key in sources.word_keys if key in substitutes]
        items = [
            SubstitutionItem(
                word,
                Counter(substitute for substitute in substitutes[word, sentence] if substitute != word),
                substitutes[word, sentence].count(word),
            )
            for word, sentence in judged_keys
        ]
        if not any(item.votes for item in items):
            raise InputError(
                f"{records.file_name}: `substitutes` is empty in every row. "
                "List the gold substitutes after each complex word."
            )
        ids, words = list(map(_build_item_id, judged_keys)), [word for word, _ in judged_keys]
        return LexicalReferences([ItemSet(SubstitutionItem, ids, items, parts=words)])

    @override
    def align_run(self, run: Records, sources: LexicalSources) -> AlignedRun[CandidatesById]:
        source_keys = set(sources.word_keys)
        keys = _extract_word_keys(run, source_keys)
        id_warnings = check_run_ids(run, keys, source_keys, example_key=sources.word_keys[0])
        candidates_by_key, duplicate_warnings = _select_last_predictions(run, keys, source_keys)
        predicted_count = sum(map(bool, candidates_by_key.values()))
        if not predicted_count:
            raise InputError(
                f"{run.file_name}: `substitutes` is empty in every row. List the candidates after each complex word."
            )
        candidates_by_id = {_build_item_id(key): candidates for key, candidates in candidates_by_key.items()}
        return AlignedRun(candidates_by_id, predicted_count / len(source_keys), id_warnings + duplicate_warnings)

    @override
    def get_predictions(self, run: CandidatesById, item_set: ItemSet) -> Predictions:
        # TSAR's tables average over every item that has a row, so an empty candidate list counts as submitted.
        submitted = list(map(run.get, item_set.ids))
        return Predictions([candidates or [] for candidates in submitted], submitted)

    @override
    def get_signature(self, references: LexicalReferences, config: CollectionConfig) -> dict[str, str]:
        return {"words": "nfc-cased"}

    @override
    def get_id_fields(self, item_id: str, part: str) -> Row:
        return _parse_item_id(item_id, part)


def _build_item_id(key: WordKey) -> str:
    return _ITEM_ID_SEPARATOR.join(key)


def _parse_item_id(item_id: str, word: str) -> Row:
    return {"sentence": item_id.removeprefix(word + _ITEM_ID_SEPARATOR), "complex_word": word}


def _extract_word_keys(records: Records, source_keys: Collection[WordKey] = ()) -> list[WordKey]:
    """Return the key of each row of `records`.

    Spreadsheets and CSV writers add and drop quotes, so a key that differs from one of `source_keys` only in its
    quotes is replaced by that key.
    """
    words, sentences = (map(normalize_whitespace, records[field]) for field in ("complex_word", "sentence"))
    keys = list(zip(words, sentences, strict=True))
    if not source_keys or all(key in source_keys for key in keys):
        return keys
    source_keys_by_unquoted = {_remove_quotes(key): key for key in source_keys}
    return [key if key in source_keys else source_keys_by_unquoted.get(_remove_quotes(key), key) for key in keys]


def _remove_quotes(key: WordKey) -> tuple[str, ...]:
    return tuple(normalize_whitespace(text.replace('"', "")) for text in key)


def _extract_substitutes(records: Records) -> list[list[str]]:
    """Return the substitutes in each row of `records`."""
    row_cells = [cells or [] for cells in records["substitutes"]]
    words_by_cell = {cell: _split_cell(cell) for cell in set().union(*row_cells)}
    row_substitutes = [list(chain.from_iterable(map(words_by_cell.__getitem__, cells))) for cells in row_cells]
    _check_substitutes(records, row_substitutes)
    return row_substitutes


def _split_cell(cell: str) -> list[str]:
    """Return the substitutes in `cell`. A CSV writer quotes candidates that were already joined by tabs as one cell."""
    if cell.isalpha():  # the common case
        return [cell]
    words = (normalize_whitespace(part.strip().strip('"')) for part in cell.split("\t"))
    return [word for word in words if word]


def _check_substitutes(records: Records, row_substitutes: list[list[str]]) -> None:
    """Raise `InputError` if many rows have a delimited string instead of a list, or values that are not substitutes.

    A single row never causes an error, because annotators and models occasionally produce a non-word.
    """

    def create_error(row_index: int, actual: str, expected: str) -> InputError:
        return InputError(
            f"{records.file_name}, {records.format_location(row_index)}: `substitutes` must be {expected}, "
            f"got {format_value(actual)}."
        )

    nonempty_rows = {row_index: words for row_index, words in enumerate(row_substitutes) if words}
    delimited_rows = [
        row_index
        for row_index, words in nonempty_rows.items()
        if len(words) == 1 and _DELIMITED_WORDS_PATTERN.search(words[0])
    ]
    list_row_count = sum(len(words) > 1 for words in nonempty_rows.values())
    if len(delimited_rows) > max(1, list_row_count) and 4 * len(delimited_rows) > len(nonempty_rows):
        raise create_error(delimited_rows[0], nonempty_rows[delimited_rows[0]][0], "a list, or one word per cell")
    # An extra column appears first or last in a list, and scores interleaved with the words appear second.
    non_words_by_row = {
        row_index: word
        for row_index, words in nonempty_rows.items()
        for word in words[-1:] + words[:2]
        if _NON_SUBSTITUTE_PATTERN.search(word)
    }
    if len(non_words_by_row) > max(1, len(nonempty_rows) / 2):
        row_index, non_word = next(iter(non_words_by_row.items()))
        raise create_error(row_index, non_word, "only words, without scores, ranks, ids, tags or sentences")


def _select_last_predictions(
    run: Records, keys: list[WordKey], source_keys: Collection[WordKey]
) -> tuple[dict[WordKey, list[str]], list[str]]:
    """Return the candidates of each item in `source_keys`, and warnings. As in TSAR, an item's last row counts."""
    row_candidates = _extract_substitutes(run)
    candidates_by_key = {
        key: candidates for key, candidates in zip(keys, row_candidates, strict=True) if key in source_keys
    }
    overridden_rows = [
        row_index
        for row_index, key in enumerate(keys)
        if key in source_keys and row_candidates[row_index] != candidates_by_key[key]
    ]
    if not overridden_rows:
        return candidates_by_key, []
    examples = format_examples(
        overridden_rows,
        formatter=lambda row_index: f"{format_value(keys[row_index][0])} in {run.format_location(row_index)}",
    )
    warning = f"Ignored {format_count(len(overridden_rows), 'row')} whose item is repeated in a later row: {examples}."
    return candidates_by_key, [warning]
