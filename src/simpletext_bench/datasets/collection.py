"""`Collection`: a task's sources and references, validated against each other."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from simpletext_bench.datasets.field_values import (
    FIELD_TABLES,
    check_source_field_names,
    copy_fields_to_level,
    extract_item_keys,
    find_field,
    get_item_value,
    index_field_values,
    list_optional_fields,
    require_field,
)
from simpletext_bench.datasets.label_sets import resolve_labels
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.field_mapping import FIELD_MAPPING_HINT, FieldMapping
from simpletext_bench.formats.html_tables import render_html_table
from simpletext_bench.formats.reader import TableInput, attach_further_fields, detach_field_mapping
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.formats.schema import MissingFieldsError
from simpletext_bench.metrics.neural.config import parse_device
from simpletext_bench.tasks.base import AnyTask, TableKind, get_table_name
from simpletext_bench.tasks.config import BLANK_UNCHANGED, CollectionConfig
from simpletext_bench.tasks.data import ItemSet, Sources, compute_fingerprint
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.text.language_detection import find_script_mismatch
from simpletext_bench.text.languages import MULTIPLE_LANGUAGES_CODE, Language
from simpletext_bench.usage_hints import UsageHintMixin

TABLE_FILES: dict[TableKind, str] = {
    "source": "sources.json",
    "reference": "references.json",
    "alignment": "alignments.json",
    "corpus": "corpus.json",
}
JUDGEMENTS_FILE = "judgements.json"
SECRET_TABLES: Sequence[TableKind] = ("reference", "alignment")
_SCRIPT_SAMPLE_SIZE = 5000  # evenly spaced texts from which a language's script is detected
_NO_DERIVATIVES = re.compile(r"\b(?:BY|NC)[\s_-]+ND\b|no[\s-]*deriv", re.IGNORECASE)


@dataclass(frozen=True)
class CollectionMetadata:
    """The description of a collection. The field names are keys of collection.yaml."""

    title: str = ""
    credit: str = ""
    licence: str = ""
    demo: bool = False


@dataclass(frozen=True, eq=False)
class Collection(UsageHintMixin):
    """A task's sources and, optionally, its references, validated and indexed once for any number of runs.

    `load_collection` creates one. A collection is immutable. Neither its repr nor its table in a notebook shows a
    reference.

    Attributes:
        task: The task. `task.name` is its name.
        about: The `title`, `credit` and `licence` of the data.
        sources: The source rows, as dicts of the task's fields and the further source fields.
        source_texts: The source text of each item, by id.
        has_references: Whether runs can be scored, and not only validated.
        judged_ids: The ids of the items that have references.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> collection.task.name, collection.has_references
        ('simplification', True)
    """

    task: AnyTask
    about: CollectionMetadata
    setup: CollectionConfig
    # Excluded from the repr, so that no log can show a reference.
    records: dict[TableKind, Records] = field(repr=False)  # with the declared fields and the further ones only
    indexed_sources: Any = field(repr=False)  # the task's subclass of `Sources`
    indexed_references: Any = field(repr=False, default=None)  # the task's subclass of `References`

    _usage_hint = (
        "`collection.sources` is a list of the source rows. `collection.source_texts` and `collection.reference_texts` "
        "are dicts by item id. `score(run, collection)` scores a run."
    )

    @property
    def other_tasks(self) -> list[AnyTask]:
        """The other registered tasks, for recognising a run that is meant for one of them. Imports them all."""
        return [task for name, task in TASKS.items() if name != self.task.name]

    @property
    def sources(self) -> list[Row]:
        return self.records["source"].to_rows()

    @property
    def source_texts(self) -> Mapping[str, str]:
        texts: Mapping[str, str] = self.indexed_sources.texts
        return texts

    @cached_property
    def reference_texts(self) -> Mapping[Any, Sequence[str]]:
        """The references of the main scores, as a list for each item that has any, by the ids of `source_texts`.

        Texts are as they are scored: with single spaces, and sorted. Where an item is a term of a source, as in
        `definitions`, its key is `(id, term)`. Labels, numbers and structured references are converted to strings.

        Raises:
            InputError: If the collection has no references.

        Example:
            >>> import simpletext_bench as stb
            >>> collection = stb.load_collection(task="simplification")
            >>> sources = [collection.source_texts[item_id] for item_id in collection.reference_texts]
            >>> scorer = stb.TextScorer(sources, collection.reference_texts.values(), metrics="sari")
            >>> scorer.corpus(sources)["sari"] == stb.score(stb.baseline("copy", collection), collection).scores["sari"]
            True
        """
        from simpletext_bench.tasks.item_values import list_reference_values

        if not self.has_references:
            raise InputError("The collection has only sources, and so no `reference_texts`.")
        item_set = self.references.item_sets[0]
        keys = item_set.ids if item_set.parts is None else item_set.item_keys
        value_lists = list_reference_values(self.task, self.indexed_sources, self.references, item_set)
        return {key: list(map(str, values)) for key, values in zip(keys, value_lists, strict=True)}

    @property
    def content_keys(self) -> Mapping[str, str]:
        content_keys: Mapping[str, str] = self.indexed_sources.content_keys
        return content_keys

    @property
    def subtask(self) -> str:
        return self.setup.subtask or self.task.name

    @property
    def language(self) -> Language:
        return Language(self.setup.language, self.setup.tokenize, self.setup.lowercase)

    def group_by_language(self, ids: Sequence[str]) -> dict[Language, list[int]]:
        """Return the indices into `ids` of each language's items. The languages are sorted by code."""
        codes_by_id = self.indexed_sources.languages
        if not codes_by_id:
            return {self.language: list(range(len(ids)))} if ids else {}
        indices_by_code: defaultdict[str, list[int]] = defaultdict(list)
        for index, item_id in enumerate(ids):
            indices_by_code[codes_by_id[item_id]].append(index)
        return {replace(self.language, code=code): indices_by_code[code] for code in sorted(indices_by_code)}

    def get_field_values(self, name: str) -> Mapping[str, Any]:
        """Return the value of a field by item id, for the items that have one.

        Args:
            name: A field of the sources, or else of the references. "sources.FIELD" or "references.FIELD" chooses.

        Raises:
            InputError: If there is no such field, or the rows of one item have different values.
        """
        kind, field_name = require_field(self.records, name)
        records = self.records[kind]
        keys = extract_item_keys(self.task, records, self.indexed_sources)
        if not all(item_id for item_id, _ in keys):  # a glossary's row applies to every item with its term
            item_set = self.references.item_sets[0]
            records = replace(records, columns={field_name: self.get_item_field_values(item_set, name)})
            keys = item_set.item_keys
        return index_field_values(records, [item_id for item_id, _ in keys], field_name)

    def get_item_field_values(self, item_set: ItemSet, name: str) -> list[Any]:
        """Return the value of the field `name`, as in `get_field_values`, for each item of `item_set`, or None."""
        kind, field_name = require_field(self.records, name)
        keys = extract_item_keys(self.task, self.records[kind], self.indexed_sources)
        values = index_field_values(self.records[kind], keys, field_name)
        if item_set.parts is None:
            return list(map(values.get, item_set.item_keys))
        return [get_item_value(values, item_key) for item_key in item_set.item_keys]

    def is_source_field(self, name: str) -> bool:
        """Return whether `get_field_values(name)` reads the sources, which are public."""
        location = find_field(self.records, name)
        return location is not None and location[0] == "source"

    def compute_field_fingerprint(self) -> str | None:
        """Return a hash of the optional and further fields of the judged items, or None if they have none.

        It depends on neither the order of the rows nor the items without references.
        """
        judged_ids, values = {"", *self.judged_ids}, set()
        for kind, records in self.records.items():
            if kind in FIELD_TABLES and (fields := list_optional_fields(self.task, kind, records)):
                keys = extract_item_keys(self.task, records, self.indexed_sources)
                values |= {
                    (kind, field_name, *key, repr(value))
                    for field_name in fields
                    for key, value in zip(keys, records[field_name], strict=True)
                    if value is not None and key[0] in judged_ids
                }
        return compute_fingerprint(sorted(values)) if values else None

    def read_source_rows(self, rows: list[Row]) -> Records:
        """Validate `rows`, which are the sources at a coarser level, and add the other source fields to them."""
        records = self.task.read_table("source", rows)
        return copy_fields_to_level(self.task, self.indexed_sources, self.records["source"], records)

    def check_scripts(self) -> None:
        """Reject sources in a script that their language does not use, because their scores would be meaningless."""
        ids, texts = list(self.source_texts), list(self.source_texts.values())
        for language, indices in self.group_by_language(ids).items():
            sample = (texts[index] for index in indices[:: len(indices) // _SCRIPT_SAMPLE_SIZE + 1])
            if mismatch := find_script_mismatch(sample, language):
                hint = self.format_language_hint(mismatch.likely_language or "CODE")
                raise InputError(
                    f"The sources are mostly in {mismatch.script} script, which the language "
                    f"{format_value(language.code)} does not use. State their language, as with {hint}."
                )

    def format_language_hint(self, code: str) -> str:
        """Return a phrase that says where to set the language of this collection to `code`."""
        if self.indexed_sources.languages:
            return f"{format_value(code)} in their field `language`"
        if self.setup.directory:
            return f"the line `language: {code}` in {self.setup.directory / 'collection.yaml'}"
        return f'`language="{code}"`'

    @property
    def has_references(self) -> bool:
        return self.indexed_references is not None

    def require_references(self) -> None:
        if not self.has_references:
            raise InputError(
                "Scoring requires references, but there are only sources. `validate` checks a run without them."
            )

    @property
    def references(self) -> Any:
        self.require_references()
        return self.indexed_references

    @property
    def judged_ids(self) -> list[str]:
        ids: list[str] = self.references.judged_ids
        return ids

    def with_config(self, **changes: Any) -> "Collection":
        """Return a copy with `changes` to the fields of its `CollectionConfig`."""
        config = replace(self.setup, **changes)
        return replace(self, setup=config, indexed_sources=_apply_config(self.indexed_sources, config))

    def with_competition_rules(self) -> "Collection":
        """Return a copy that scores a blank output as its source, so that blanks cannot raise a leaderboard score."""
        return self.with_config(blank_outputs=BLANK_UNCHANGED) if self.setup.keeps_blank_outputs else self

    def with_tokenization(self, tokenize: str | None, lowercase: bool | None) -> "Collection":
        """Return a copy with these settings. None keeps the current value."""
        settings = {"tokenize": tokenize, "lowercase": lowercase}
        changes = {name: value for name, value in settings.items() if value is not None}
        return self.with_config(**changes) if changes else self

    def with_device(self, device: object) -> "Collection":
        """Return a copy whose models run on `device`. None keeps the current device."""
        if device is None:
            return self
        return self.with_config(inference=replace(self.setup.inference, device=parse_device(device)))

    def with_field_mapping(self, field_mapping: FieldMapping | None) -> "Collection":
        """Return a copy that reads runs and glossaries with the column names of `field_mapping`."""
        if not field_mapping:
            return self
        from simpletext_bench.tasks.field_mapping import check_field_mapping

        check_field_mapping(field_mapping, self.task, self.setup.source_fields + self.setup.reference_fields)
        return self.with_config(field_mapping={**self.setup.field_mapping, **field_mapping})

    def with_references(self, indexed_references: Any) -> "Collection":
        return replace(self, indexed_references=indexed_references)

    def without_unused_references(self) -> "Collection":
        """Return a copy without the reference rows that scoring does not use."""
        if not self.has_references:
            return self
        records = self.records["reference"]
        used_records = self.references.select_used_records(records)
        used_records = replace(used_records, ignored_column_names=records.ignored_column_names)
        return replace(self, records=self.records | {"reference": used_records})

    def without_references(self) -> "Collection":
        records, config = _exclude_tables(self.records, SECRET_TABLES), replace(self.setup, reference_fields=())
        return replace(self, records=records, setup=config, indexed_references=None)

    def without_corpus(self) -> "Collection":
        return _index_records(self.task, _exclude_tables(self.records, ["corpus"]), self.about, self.setup)

    def with_level(self, level: str) -> "Collection":
        """Return a copy that has one source row for each prediction at `level`, and rejects runs of other levels."""
        rows = self.indexed_sources.build_rows_at_level(level)
        if rows is None:
            return self.with_config(level=level)
        records = _exclude_tables(self.records, ["alignment"])  # alignments refer to the previous segmentation
        records["source"] = self.read_source_rows(rows)
        return _index_records(self.task, records, self.about, replace(self.setup, level=level))

    def _repr_html_(self) -> str:
        values = {
            "Language": ", ".join(language.code for language in self.group_by_language(list(self.source_texts))),
            "Source items": f"{len(self.source_texts):,}",
            "With references": f"{len(self.judged_ids) if self.has_references else 0:,}",
            "Source fields": ", ".join(self.records["source"].columns),
            "Credit": self.about.credit,
            "Licence": self.about.licence,
        }
        rows = [("Task", self.task.name), *((name, value) for name, value in values.items() if value)]
        return render_html_table(self.about.title or "Collection", rows)


def build_collection(
    task: AnyTask, tables: Mapping[TableKind, TableInput], metadata: CollectionMetadata, config: CollectionConfig
) -> Collection:
    """Read, validate and index `tables`, which must include the sources.

    The result's configuration lists only those of the further fields in `config` that the tables have.
    """
    if unknown_kinds := [kind for kind in tables if kind not in task.schema_definitions]:
        raise InputError(f"The task {task.name} has no table of {get_table_name(unknown_kinds[0])}.")
    further_fields: dict[TableKind, Sequence[str]] = {
        "source": config.source_fields,
        "reference": config.reference_fields,
    }
    try:
        records = task.read_tables(
            {kind: attach_further_fields(table, further_fields.get(kind, ())) for kind, table in tables.items()}
        )
    except MissingFieldsError as error:
        if config.directory:  # a field mapping does not apply to a stored collection
            raise
        raise InputError(" ".join([*error.reasons, FIELD_MAPPING_HINT])) from None
    reference_fields = records["reference"].further_fields if "reference" in records else ()
    field_mapping = detach_field_mapping(tables["source"])[1]
    # A mapping can also put the answer into an optional declared field.
    optional_fields = list_optional_fields(task, "source", records["source"]) if field_mapping else ()
    check_source_field_names(task, [*records["source"].further_fields, *optional_fields], field_mapping)
    config = replace(config, source_fields=records["source"].further_fields, reference_fields=reference_fields)
    return _index_records(task, records, metadata, config)


def forbids_derivatives(licence: str) -> bool:
    """Return whether `licence` is the short or long name of a Creative Commons NoDerivatives licence."""
    return bool(_NO_DERIVATIVES.search(licence))


def _index_records(
    task: AnyTask, records: dict[TableKind, Records], metadata: CollectionMetadata, config: CollectionConfig
) -> Collection:
    sources = task.index_sources(_exclude_tables(records, SECRET_TABLES))
    if codes := set(sources.languages.values()):  # the rows' languages override the configured one
        config = replace(config, language=codes.pop() if len(codes) == 1 else MULTIPLE_LANGUAGES_CODE)
    config = resolve_labels(task, sources, records, config)
    sources = _apply_config(sources, config)
    references = task.index_references(records, sources, config) if "reference" in records else None
    return Collection(task, metadata, config, records, sources, references)


def _exclude_tables(records: dict[TableKind, Records], kinds: Sequence[TableKind]) -> dict[TableKind, Records]:
    return {kind: table for kind, table in records.items() if kind not in kinds}


def _apply_config(sources: Sources, config: CollectionConfig) -> Sources:
    """Copy the settings that aligning a run needs into `sources`. If they match, return `sources` with its caches."""
    if sources.labels not in (None, config.labels):
        sources = replace(sources, labels=config.labels)
    if (sources.language, sources.keeps_blank_outputs) == (config.language, config.keeps_blank_outputs):
        return sources
    return replace(sources, language=config.language, keeps_blank_outputs=config.keeps_blank_outputs)
