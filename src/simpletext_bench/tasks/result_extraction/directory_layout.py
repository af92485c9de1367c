"""The reader of the 2024 layout: a zip or a directory with PAPER_ID/annotations.json or .txt for each paper."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from simpletext_bench.errors import InputError, format_count, format_examples, format_value
from simpletext_bench.formats.archives import ArchiveMember, is_archive, list_visible_files, open_archive
from simpletext_bench.formats.item_directories import find_item_files
from simpletext_bench.formats.reader import DATA_SUFFIXES, MappedTable, MemberFilter, TableInput, read_records
from simpletext_bench.formats.records import RawRows, Row
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import check_size, decode_text
from simpletext_bench.formats.validation import validate_records
from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS
from simpletext_bench.tasks.base import ParsedRun
from simpletext_bench.tasks.result_extraction.paper_file import NO_RESULTS_KEYWORD, PaperFile, parse_paper_file
from simpletext_bench.tasks.result_extraction.rows import check_result_row_count

MAX_PAPER_FILE_BYTES = 2 * 2**20
_EXPECTED_CONTENT = f"{NO_RESULTS_KEYWORD}, or a list of objects with Task, Dataset, Metric and Score"


def read_directory_layout(table: TableInput, schema: RowSchema, member_filter: MemberFilter) -> ParsedRun | None:
    """Read `table` if it has a directory for each paper, and otherwise return None.

    A malformed file is an error in references. In a run, its complete results count, with a warning.
    """
    if isinstance(table, MappedTable):  # the layout fixes the field names, so the mapping does not apply
        schema = schema.with_further_fields(table.further_fields)
        table = table.table
    if not isinstance(table, str | os.PathLike) or not is_archive(path := Path(table)):
        return None
    archive_name, is_run = path.resolve().name, schema.kind == "run"
    # The 2024 training set has more files than a submission may have.
    with open_archive(path, enforce_limits=is_run) as members:
        names = list_visible_files(archive_name, {name: members[name] for name in member_filter(list(members))})
        ids_by_name = find_item_files(names, schema)
        # A lone out/annotations.json is a table of rows, unless its directory is named after a paper.
        if len(ids_by_name) < 2 and set(ids_by_name.values()).isdisjoint(schema.source_ids):
            return None
        files: dict[str, PaperFile] = {}
        total_size = row_count = 0
        for name in ids_by_name:
            text = _read_text(f"{archive_name}, {name}", members[name])
            check_size(f"{archive_name}, unpacked", total_size := total_size + len(text))
            files[name] = parse_paper_file(f"{archive_name}, {name}", text)
            check_result_row_count(archive_name, row_count := row_count + len(files[name].rows))
    _check_no_table(path, [name for name in names if name not in files], schema)
    warnings = _check_malformed_files(archive_name, files, is_run)
    rows = _build_rows(archive_name, files, ids_by_name)
    locations = cast(Sequence[int], [format_value(row["paper_id"]) for row in rows])  # only ever displayed
    records = validate_records(RawRows(archive_name, "paper", locations, rows), schema)
    return ParsedRun(records, None if any(records.columns.get("run_id", ())) else _get_run_name(archive_name), warnings)


def _read_text(location: str, member: ArchiveMember) -> str:
    if (
        member.size <= MAX_PAPER_FILE_BYTES
        and len(text := decode_text(location, member.read())) <= MAX_PAPER_FILE_BYTES
    ):
        return text
    raise InputError(f"{location}: a paper's file must be at most {MAX_PAPER_FILE_BYTES // 2**20} MB.")


def _check_no_table(path: Path, other_names: list[str], schema: RowSchema) -> None:
    """Raise `InputError` if one of `other_names` has rows too, because either could be the intended data."""
    table_name = None
    if data_names := [name for name in other_names if name.lower().endswith(DATA_SUFFIXES)]:
        with suppress(InputError):
            table_name = read_records(path, schema, path.name, lambda _: data_names).file_name
    if table_name:
        raise InputError(
            f"{path.resolve().name}: has both a directory for each paper and the table {format_value(table_name)}. "
            "Keep one of them."
        )


def _check_malformed_files(archive_name: str, files: dict[str, PaperFile], is_run: bool) -> list[str]:
    """Return a warning about the malformed `files` of a run. Reject references, and a run without a usable file."""
    if not (names := [name for name, file in files.items() if file.is_malformed]):
        return []
    examples = format_examples(names, formatter=format_value)
    if not is_run or (len(names) >= min(2, len(files)) and not any(file.rows for file in files.values())):
        raise InputError(f"{archive_name}: expected {_EXPECTED_CONTENT}, got truncated or other text in {examples}.")
    return [
        f"Read only the complete results of {format_count(len(names), 'file')} with truncated or other text: "
        f"{examples}. Expected {_EXPECTED_CONTENT}."
    ]


def _build_rows(archive_name: str, files: dict[str, PaperFile], ids_by_name: dict[str, str]) -> list[Row]:
    names_by_id: dict[str, str] = {}
    for name, paper_id in ids_by_name.items():
        if files[first_name := names_by_id.setdefault(paper_id, name)].rows != files[name].rows:
            raise InputError(
                f"{archive_name}: the paper {format_value(paper_id)} has different results in "
                f"{format_value(first_name)} and {format_value(name)}. Keep one file for each paper."
            )
    return [
        dict.fromkeys(TUPLE_ELEMENTS) | row | {"paper_id": paper_id}
        for paper_id, name in names_by_id.items()
        for row in files[name].rows or [{}]
    ]


def _get_run_name(archive_name: str) -> str:
    return archive_name[:-4] if archive_name.lower().endswith(".zip") else archive_name
