"""Source documents, divided into sentences or paragraphs or whole, and possibly in several languages.

A document's item id is its `pair_id`. If the sources have several languages, it includes the code: "CD001 [es]".
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import override

from simpletext_bench.errors import InputError, ValidationIssue, format_examples, format_value, raise_for_issues
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.tasks.data import ItemKey, Sources
from simpletext_bench.tasks.ids import format_key, index_by_key
from simpletext_bench.tasks.simplification.predictions import join_normalized
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption
from simpletext_bench.text.languages import LANGUAGE_CODE_PATTERN, normalize_language_code

type PartKey = tuple[str, int | None]  # an item id and a part id: a `sent_id`, a `para_id`, or None for the document
type PartTexts = dict[int | None, str]  # by part id

AUTO_REFERENCE_FIELD = "simple_auto"  # the part of the lay summary that is aligned with the source
ORIGINAL_REFERENCE_FIELD = "simple_original"  # the whole lay summary

_MULTILINGUAL_ID_PATTERN = re.compile(r"(?P<pair_id>.+) \[(?P<language>[a-z]{2,3}(?:-[A-Za-z0-9]+)*)\]", re.DOTALL)


class TextLevel(Enum):
    """The unit of text in a row. The value is the field that numbers such rows within a document."""

    SENTENCE = "sent_id"
    PARAGRAPH = "para_id"
    DOCUMENT = ""

    @property
    def noun(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class SourceDocument:
    level: TextLevel
    texts: PartTexts  # in reading order
    paragraph_ids: list[int | None]  # parallel to `texts`

    @cached_property
    def text(self) -> str:
        return join_normalized(self.texts.values())

    def get_parts(self, level: TextLevel) -> PartTexts | None:
        """Return the document divided at `level`, or None if the sources do not divide it that finely."""
        if level is self.level:
            return self.texts
        if level is TextLevel.DOCUMENT:
            return {None: self.text}
        if level is TextLevel.SENTENCE or None in self.paragraph_ids:
            return None
        sentences_by_paragraph: defaultdict[int | None, list[str]] = defaultdict(list)
        for para_id, sentence in zip(self.paragraph_ids, self.texts.values(), strict=True):
            sentences_by_paragraph[para_id].append(sentence)
        return {para_id: " ".join(sentences) for para_id, sentences in sentences_by_paragraph.items()}


@dataclass(frozen=True)
class TranslationIndex:
    """The item id of each `pair_id` in each language. It is empty if the sources have no `language` field."""

    item_ids: Mapping[str, Mapping[str, str]]  # by `pair_id`, then by language code

    @property
    def languages(self) -> dict[str, str]:
        """The language code of each item."""
        return {item_id: code for ids_by_code in self.item_ids.values() for code, item_id in ids_by_code.items()}

    @property
    def pair_ids(self) -> dict[str, str]:
        """The `pair_id` of each item."""
        return {item_id: pair_id for pair_id, ids_by_code in self.item_ids.items() for item_id in ids_by_code.values()}

    def with_item_ids(self, records: Records) -> Records:
        """Return `records` with each `pair_id` replaced by the item id.

        Raises:
            InputError: A row's `language` is invalid, or is missing although its `pair_id` has several.
        """
        if not self.item_ids:
            return records
        row_keys = list(zip(records["pair_id"], records["language"], strict=True))
        ids_by_key = {key: self._resolve_item_id(*key) for key in set(row_keys)}
        issues = [
            ValidationIssue(
                records.format_location(row_index),
                "language",
                "no value" if language is None else format_value(language),
                f"one of the source languages of that `pair_id` ({format_examples(sorted(self.item_ids[pair_id]))})",
            )
            for row_index, (pair_id, language) in enumerate(row_keys)
            if ids_by_key[pair_id, language] is None
        ]
        raise_for_issues(records.file_name, issues)
        return replace(records, columns=records.columns | {"pair_id": [ids_by_key[key] for key in row_keys]})

    def _resolve_item_id(self, pair_id: str, language: str | None) -> str | None:
        """Return a row's item id, or None if `language` is invalid or ambiguous.

        If the sources lack `pair_id`, or lack it in `language`, the result is an id that is not in the sources.
        """
        ids_by_code = self.item_ids.get(pair_id)
        if ids_by_code is None:
            return pair_id
        code = None if language is None else normalize_language_code(language)
        if code and code in ids_by_code:
            return ids_by_code[code]
        # No code matches every language, and a base code such as "zh" matches "zh-Hant".
        matching_ids = [
            item_id for source_code, item_id in ids_by_code.items() if code in (None, source_code.partition("-")[0])
        ]
        if not matching_ids and code and re.fullmatch(LANGUAGE_CODE_PATTERN, code):
            return _build_item_id(pair_id, code)
        return matching_ids[0] if len(matching_ids) == 1 else None


@dataclass(frozen=True)
class DocumentSources(Sources):
    by_id: dict[str, SourceDocument]
    translations: TranslationIndex

    def is_at_level(self, level: TextLevel) -> bool:
        """Return whether the source rows of every document are at `level`."""
        return all(document.level is level for document in self.by_id.values())

    def with_item_ids(self, records: Records, text_fields: list[str]) -> Records:
        """Return the run or reference `records` with each `pair_id` replaced by the item id.

        `text_fields` are used to detect ids that a spreadsheet changed.
        """
        texts_by_pair_id = {self.documents.get(item_id, item_id): text for item_id, text in self.texts.items()}
        check_spreadsheet_id_corruption(records, "pair_id", text_fields, texts_by_pair_id)
        return self.translations.with_item_ids(records)

    @override
    def extract_item_keys(self, records: Records, id_field: str) -> list[ItemKey]:
        return super().extract_item_keys(self.translations.with_item_ids(records), id_field)

    @override
    def build_rows_at_level(self, level: str) -> list[Row] | None:
        text_level = TextLevel[level.upper()]
        return None if self.is_at_level(text_level) else self._build_rows(text_level)

    @override
    def build_extra_files(self) -> dict[str, list[Row]]:
        return {"documents.json": self._build_rows(TextLevel.DOCUMENT)}

    def _build_rows(self, level: TextLevel) -> list[Row]:
        rows = []
        for item_id, document in self.by_id.items():
            if (parts := document.get_parts(level)) is None:
                raise InputError(
                    f"The sources do not divide {format_key(item_id)} into {level.noun}s. Provide sources with "
                    f"`{level.value}`, or select another level."
                )
            id_fields = {"pair_id": item_id}
            if self.languages:
                id_fields = {"pair_id": self.documents[item_id], "language": self.languages[item_id]}
            for part_id, text in parts.items():
                part_field = {} if part_id is None else {level.value: part_id}
                rows.append({**id_fields, **part_field, "complex": text})
        return rows


def index_documents(sources: Records) -> DocumentSources:
    """Group the rows of `sources` into documents, sorted by item id."""
    translations = _index_translations(sources)
    sources = translations.with_item_ids(sources)
    part_keys = extract_part_keys(sources)
    index_by_key(sources, part_keys, "complex")  # rejects a part with two different texts
    rows_by_id: defaultdict[str, list[int]] = defaultdict(list)
    for row_index, item_id in enumerate(sources["pair_id"]):
        rows_by_id[item_id].append(row_index)
    texts, paragraph_ids = sources["complex"], sources["para_id"]
    documents = {}
    for item_id, rows in sorted(rows_by_id.items()):
        level = detect_level(sources, rows, requirement="in all rows of a document or in none")
        rows_by_part = dict(sorted({part_keys[row_index][1]: row_index for row_index in rows}.items()))
        documents[item_id] = SourceDocument(
            level,
            {part_id: texts[row_index] for part_id, row_index in rows_by_part.items()},
            [paragraph_ids[row_index] for row_index in rows_by_part.values()],
        )
    return DocumentSources(
        {item_id: document.text for item_id, document in documents.items()},
        documents,
        translations,
        # A document's translations are resampled together, because their difficulties are correlated.
        documents=translations.pair_ids,
        languages=translations.languages,
    )


def extract_part_keys(records: Records) -> list[PartKey]:
    """Return each row's `pair_id` with its `sent_id`, or with its `para_id` if it has no `sent_id`."""
    rows = zip(records["pair_id"], records["para_id"], records["sent_id"], strict=True)
    return [(pair_id, para_id if sent_id is None else sent_id) for pair_id, para_id, sent_id in rows]


def detect_level(records: Records, rows: Sequence[int], requirement: str) -> TextLevel:
    """Return the finest level whose field has a value in the `rows` of `records`.

    Raises:
        InputError: Only some of `rows` have that field. `requirement` tells in the message which rows must agree.
    """
    for level in (TextLevel.SENTENCE, TextLevel.PARAGRAPH):
        part_ids = records[level.value]
        missing_rows = [row_index for row_index in rows if part_ids[row_index] is None]
        if not missing_rows:
            return level
        if len(missing_rows) < len(rows):
            issues = [
                ValidationIssue(
                    records.format_location(row_index), level.value, "no value", f"an integer {requirement}"
                )
                for row_index in missing_rows
            ]
            raise_for_issues(records.file_name, issues)
    return TextLevel.DOCUMENT


def parse_item_id(item_id: str) -> Row:
    """Split `item_id` into the fields of a file: `pair_id` and, for multilingual sources, `language`."""
    match = _MULTILINGUAL_ID_PATTERN.fullmatch(item_id)
    return match.groupdict() if match else {"pair_id": item_id}


def _build_item_id(pair_id: str, language_code: str) -> str:
    return f"{pair_id} [{language_code}]"


def _index_translations(sources: Records) -> TranslationIndex:
    if not any(sources["language"]):
        return TranslationIndex({})
    codes = {language: normalize_language_code(language or "") for language in set(sources["language"])}
    issues = [
        ValidationIssue(
            sources.format_location(row_index),
            "language",
            format_value(language) if language else "no value",
            "a code such as es or zh-Hant, in every row or in none",
        )
        for row_index, language in enumerate(sources["language"])
        if not re.fullmatch(LANGUAGE_CODE_PATTERN, codes[language])
    ]
    raise_for_issues(sources.file_name, issues)
    is_multilingual = len(set(codes.values())) > 1
    item_ids: dict[str, dict[str, str]] = {}
    for pair_id, language in zip(sources["pair_id"], sources["language"], strict=True):
        code = codes[language]
        item_ids.setdefault(pair_id, {})[code] = _build_item_id(pair_id, code) if is_multilingual else pair_id
    return TranslationIndex(item_ids)
