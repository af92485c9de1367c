"""The entry point for reading runs, sources and references from a file, an archive or memory.

Every command imports this module for its types, so the readers of archives and tables are imported on first use.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats import dataframes
from simpletext_bench.formats.compression import Decompression, try_decompress
from simpletext_bench.formats.digit_groups import check_digit_groups
from simpletext_bench.formats.field_mapping import FieldMapping, get_table_field_mapping
from simpletext_bench.formats.json import extract_json_rows, looks_like_json, parse_json
from simpletext_bench.formats.records import RawRows, Records, Row
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import check_size, decode_text, decompress, strip_gzip_suffix
from simpletext_bench.formats.validation import drop_empty_rows, validate_records

if TYPE_CHECKING:
    from simpletext_bench.formats.archives import ArchiveMember, ArchiveMembers

_UNCOMPRESSED_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")
DATA_SUFFIXES = (*_UNCOMPRESSED_SUFFIXES, *(f"{suffix}.gz" for suffix in _UNCOMPRESSED_SUFFIXES))
_NON_DATA_SUFFIXES = (".md", ".rst", ".py", ".ipynb", ".r", ".sh", ".tex", ".log", "readme", "readme.txt")
_PREFIX_BYTES = 2**20
_NON_ASCII_BYTES = bytes(range(128, 256))  # stripped from a prefix, which may end inside a character
_JSON_KEY = re.compile(r'"([\w -]{1,40})"\s*:')
_NESTED_NUMBERS = re.compile(rb'\s*\{(?:\s*"[^"]*"\s*:\s*\{(?:\s*"[^"]*"\s*:[-+.\deE\s]++,?)*+\s*\}\s*,?)++\}\s*')


@dataclass(frozen=True)
class DecodedFile:
    """The name and the text of a data file. A workbook's text is TSV, and a Parquet file's is JSON."""

    name: str
    text: str


@dataclass(frozen=True)
class MappedTable:
    """A table with the user's column names, and the further fields to read from it.

    A field whose mapped column is absent is read by its own name.
    """

    table: "TableInput"
    field_mapping: FieldMapping
    further_fields: tuple[str, ...] = ()


type InMemoryTable = Iterable[Mapping[str, Any] | str] | Mapping[str, Any] | dataframes.DataFrame
type TableInput = str | os.PathLike[str] | InMemoryTable | DecodedFile | MappedTable
type MemberFilter = Callable[[list[str]], list[str]]  # selects the candidates among the file names of an archive


def read_records(table: TableInput, schema: RowSchema, name: str, member_filter: MemberFilter = list) -> Records:
    """Read `table` and validate it against `schema`.

    Args:
        table: The path of a file, a zip or a directory, or the rows in memory.
        schema: The schema of one row.
        name: The table's name, such as "run". Messages use it for rows in memory.
        member_filter: Selects the files of an archive that may hold the rows.

    Raises:
        InputError: The table cannot be read, or violates `schema`.
    """
    table, schema = open_table(table, schema, name, member_filter)
    if isinstance(table, DecodedFile) and not looks_like_json(table.text):
        from simpletext_bench.formats.trec import detect_trec_layout, parse_trec

        if layout := detect_trec_layout(table.text, schema):
            return parse_trec(table.name, table.text, layout, schema)
    return validate_records(parse_rows(table, schema, name), schema)


def parse_rows(table: TableInput, schema: RowSchema, name: str) -> RawRows:
    """Return the unvalidated rows of a `table` that `open_table` returned."""
    if isinstance(table, DecodedFile):
        rows = _parse_file(table, schema)
    else:
        rows = RawRows.from_rows(name, _extract_in_memory_rows(name, table, schema))
    check_digit_groups(rows, schema)
    return rows


def read_raw_rows(table: TableInput, schema: RowSchema, name: str = "table") -> list[Row]:
    """Return the non-empty rows of `table`, unvalidated and with all their columns. `name` is as in `read_records`."""
    table, schema = open_table(table, schema, name)
    if isinstance(table, DecodedFile):
        return drop_empty_rows(_parse_file(table, schema)).rows
    return drop_empty_rows(RawRows.from_rows(name, _extract_in_memory_rows(name, table, schema))).rows


def open_table(
    table: TableInput, schema: RowSchema, name: str, member_filter: MemberFilter = list
) -> tuple[TableInput, RowSchema]:
    """Return `table` in a form that can be read repeatedly, and `schema` with its field mapping and further fields."""
    if isinstance(table, MappedTable) and table.further_fields:
        schema = schema.with_further_fields(table.further_fields)
    table, field_mapping = detach_field_mapping(table)
    if field_mapping:
        schema = replace(schema, field_mapping=get_table_field_mapping(field_mapping, name, schema.fields))
    if isinstance(table, str | os.PathLike):
        return _read_data_file(Path(table), schema, member_filter), schema
    return list(table) if isinstance(table, Iterator) else dataframes.convert_dataset_to_dataframe(name, table), schema


def attach_field_mapping(table: TableInput, field_mapping: FieldMapping | None) -> TableInput:
    """Return `table` with `field_mapping`, which overrides the entries of a mapping that it already has."""
    mapped_table = _to_mapped_table(table)
    return (
        replace(mapped_table, field_mapping={**mapped_table.field_mapping, **field_mapping}) if field_mapping else table
    )


def attach_further_fields(table: TableInput, names: Iterable[str]) -> TableInput:
    """Return `table` with the further fields `names`, which are read if it has them."""
    names = tuple(names)
    return replace(_to_mapped_table(table), further_fields=names) if names else table


def replace_table(table: TableInput, new_table: TableInput) -> TableInput:
    """Return `new_table` with the field mapping and the further fields of `table`."""
    return replace(table, table=new_table) if isinstance(table, MappedTable) else new_table


def detach_field_mapping(table: TableInput) -> tuple[TableInput, FieldMapping]:
    return (table.table, table.field_mapping) if isinstance(table, MappedTable) else (table, {})


def is_documentation_or_code(name: str) -> bool:
    return strip_gzip_suffix(name).lower().endswith(_NON_DATA_SUFFIXES)


def _to_mapped_table(table: TableInput) -> MappedTable:
    return table if isinstance(table, MappedTable) else MappedTable(table, {})


def _read_data_file(path: Path, schema: RowSchema, member_filter: MemberFilter) -> DecodedFile:
    from simpletext_bench.formats.archives import is_archive, open_archive, open_file_member

    if not is_archive(path):
        return _decode_file(path.name, _read_member(path.name, open_file_member(path), schema), schema)
    with open_archive(path) as members:
        candidates = {name: members[name] for name in member_filter(list(members))}
        return _select_data_file(path.resolve().name, candidates, schema)


def _select_data_file(archive_name: str, members: "ArchiveMembers", schema: RowSchema) -> DecodedFile:
    """Return the one member that holds the rows, whatever its name and directory."""
    from simpletext_bench.formats.archives import list_visible_files

    names = candidates = list_visible_files(archive_name, members)
    files: dict[str, DecodedFile] = {}  # the first two candidates that were decoded whole
    if len(names) > 1:
        plausible_names = [name for name in names if not is_documentation_or_code(name)]
        data_names = [name for name in plausible_names if name.lower().endswith(DATA_SUFFIXES)]
        # If none matches, a single data file is still parsed, so that the error names its defect.
        fallback_names = next((group for group in (data_names, plausible_names) if len(group) == 1), [])
        matching_names, nested_names, total_size = [], [], 0
        for name in names:
            content, error = _read_member(name, members[name], schema)
            check_size(f"{archive_name}, unpacked", total_size := total_size + len(content))
            # The start of a damaged or oversized member shows whether it is the run, or an unrelated file.
            content = content[:_PREFIX_BYTES].rstrip(_NON_ASCII_BYTES) if error else content
            try:
                file = _decode_file(name, Decompression(content), schema)
            except InputError:
                continue
            if _has_required_fields(file.text, schema):
                matching_names.append(name)
            elif "x-nested" in schema.schema and _NESTED_NUMBERS.fullmatch(content):
                nested_names.append(name)
            elif name not in fallback_names:
                continue
            if not error and len(files) < 2:
                files[name] = file
        # Files of metrics or parameters have the shape of a nested run, so a file that names its fields is preferred.
        candidates = [name for name in matching_names if name in plausible_names] or nested_names or matching_names
        candidates = candidates or fallback_names
    if len(candidates) == 1:
        (name,) = candidates
        return files.get(name) or _decode_file(name, _read_member(name, members[name], schema), schema)
    actual = format_examples(candidates or names, 10, format_value) or "no files"
    expected = f"JSON, CSV, TSV or xlsx file with the fields {', '.join(schema.required)}"
    raise InputError(f"{archive_name}: expected {'only one' if candidates else 'a'} {expected}, got {actual}.")


def _read_member(name: str, member: "ArchiveMember", schema: RowSchema) -> Decompression:
    """Return the decompressed content of `member`, or its start and an error if it is damaged or too large."""
    max_bytes = schema.max_bytes
    if member.size <= max_bytes:
        return try_decompress(name, member.read(), max_bytes)
    error = InputError(f"{name}: the size must be at most {max_bytes // 2**20} MB, got {member.size / 2**20:,.0f} MB.")
    return Decompression(try_decompress(name, member.read_prefix(_PREFIX_BYTES), _PREFIX_BYTES).content, error)


def _decode_file(name: str, decompression: Decompression, schema: RowSchema) -> DecodedFile:
    if decompression.error:
        raise decompression.error
    return DecodedFile(strip_gzip_suffix(name), _convert_to_text(name, decompression.content, schema))


def _has_required_fields(text: str, schema: RowSchema) -> bool:
    """Return whether `text` names the required fields. It is not parsed, so a malformed run also matches."""
    from simpletext_bench.formats.csv import looks_like_table
    from simpletext_bench.formats.trec import detect_trec_layout

    if looks_like_json(text):
        fields = set(map(schema.resolve_field, set(_JSON_KEY.findall(text))))
        return "$schema" not in text[:200] and fields.issuperset(schema.required)
    return looks_like_table(text, schema) or detect_trec_layout(text, schema) is not None


def _convert_to_text(name: str, content: bytes, schema: RowSchema) -> str:
    """Convert `content` to text according to its magic number. The suffix of `name` is ignored."""
    if content[257:263] in (b"ustar\0", b"ustar ") and b"\0" in content[:100]:
        raise InputError(f"{name}: tar archives are not supported. Use a zip, or gzip the file alone.")
    if content.startswith(b"%PDF"):
        raise InputError(f"{name}: expected JSON, CSV, TSV or xlsx, got a PDF.")
    if dataframes.is_parquet(content):
        return dataframes.convert_parquet_to_json(name, content, schema)
    if content.startswith(b"PK\3\4"):
        from simpletext_bench.formats.xlsx import convert_workbook_to_text

        return convert_workbook_to_text(name, content, schema)
    return decode_text(name, decompress(name, content, schema.max_bytes))  # the file may be gzipped twice


def _parse_file(file: DecodedFile, schema: RowSchema) -> RawRows:
    if looks_like_json(file.text):
        return parse_json(file.name, file.text, schema)
    from simpletext_bench.formats.csv import parse_delimited

    return parse_delimited(file.name, file.text, schema)


def _extract_in_memory_rows(name: str, table: Any, schema: RowSchema) -> list[Row]:
    if dataframes.is_dataframe(table):
        return dataframes.convert_dataframe_to_rows(name, table, schema)
    if isinstance(table, Mapping):
        return extract_json_rows(name, dict(table), schema)
    if not isinstance(table, Iterable):
        raise InputError(f"{name}: expected a path, a list of rows or a DataFrame, got {format_value(table)}.")
    return [dict(row) if isinstance(row, Mapping) else row for row in table]
