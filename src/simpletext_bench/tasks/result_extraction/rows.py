"""The conversion between rows and each paper's results."""

import re
from collections.abc import Mapping

from simpletext_bench.errors import InputError, ValidationIssue, format_value, raise_for_issues
from simpletext_bench.formats.records import Records, Row
from simpletext_bench.metrics.result_extraction.items import TUPLE_ELEMENTS, Results, ResultTuple, is_missing_value
from simpletext_bench.tasks.result_extraction.paper_file import NO_RESULTS_KEYWORD
from simpletext_bench.tasks.spreadsheet_ids import check_spreadsheet_id_corruption

type ResultsByPaper = dict[str, Results]

# Each result is compared with each reference of its paper, so these limits are below those of other tables.
MAX_RESULTS_PER_PAPER = 5_000
MAX_RESULT_ROWS = 500_000
MAX_ELEMENT_CHARACTERS = 50_000_000
_TEXT_FIELDS = (*TUPLE_ELEMENTS, "model")
_NO_RESULTS_MARKERS = (NO_RESULTS_KEYWORD, "na", "n/a", "nan", "none", "null")
_MONTH = "(?:jan|feb|m[aäe]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
# What a spreadsheet makes of a score such as 20.4, in a locale where that is a date.
_DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?[./]\d\d?[./]\d{{4}}|\d\d?(?:-|\. ?){_MONTH}|{_MONTH}[- ]\d\d",
    re.IGNORECASE,
)


def group_results(records: Records, sources: Mapping[str, str]) -> ResultsByPaper:
    """Return the results of each paper of `sources` that `records` mention. A row without elements adds none."""
    check_result_row_count(records.file_name, len(records["paper_id"]))
    _check_character_count(records)
    check_spreadsheet_id_corruption(records, "paper_id", list(TUPLE_ELEMENTS), sources)
    if records.is_delimited:
        _check_date_corruption(records)
    texts = (map(_parse_element, records[field]) for field in _TEXT_FIELDS)
    flags = ("" if value is None else str(value).lower() for value in records["proposed"])
    results: dict[str, list[ResultTuple]] = {paper_id: [] for paper_id in records["paper_id"] if paper_id in sources}
    for paper_id, result in zip(records["paper_id"], map(ResultTuple, *texts, flags), strict=True):
        if paper_id in results and any(map(_is_element, result[: len(TUPLE_ELEMENTS)])):
            results[paper_id].append(result)
            if len(results[paper_id]) > MAX_RESULTS_PER_PAPER:
                raise InputError(
                    f"{records.file_name}: a paper must have at most {MAX_RESULTS_PER_PAPER:,} results, "
                    f"got more for {format_value(paper_id)}."
                )
    return {paper_id: tuple(sorted(paper_results)) for paper_id, paper_results in results.items()}


def check_result_row_count(name: str, row_count: int) -> None:
    if row_count > MAX_RESULT_ROWS:
        raise InputError(f"{name}: expected at most {MAX_RESULT_ROWS:,} rows of results in all, got more.")


def build_result_rows(paper_id: str, results: Results) -> list[Row]:
    """Return a run's rows for one paper: one for each of `results`, or else one with empty elements."""
    rows = []
    for result in results or [ResultTuple("", "", "", "")]:
        row: Row = {field: text for field, text in result._asdict().items() if text or field in TUPLE_ELEMENTS}
        rows.append(
            {"paper_id": paper_id, **row, **({"proposed": result.proposed == "true"} if result.proposed else {})}
        )
    return rows


def _parse_element(value: str | None) -> str:
    return "" if value is None or value == "NA" else value.strip()  # R writes an empty cell as NA


def _is_element(text: str) -> bool:
    return not is_missing_value(text) and text.lower() not in _NO_RESULTS_MARKERS


def _check_character_count(records: Records) -> None:
    character_count = sum(sum(map(len, filter(None, records[field]))) for field in _TEXT_FIELDS)
    if character_count > MAX_ELEMENT_CHARACTERS:
        raise InputError(
            f"{records.file_name}: the results must have at most {MAX_ELEMENT_CHARACTERS:,} characters in all, "
            f"got {character_count:,}."
        )


def _check_date_corruption(records: Records) -> None:
    hint = "A spreadsheet takes a number such as 20.4 for a date. Create the file again, with that column as text."
    issues = (
        ValidationIssue(records.format_location(index), "score", f"the date {format_value(score)}", "a value", hint)
        for index, score in enumerate(records["score"])
        if score and _DATE.fullmatch(score)
    )
    raise_for_issues(records.file_name, issues)
