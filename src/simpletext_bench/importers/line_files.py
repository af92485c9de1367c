"""Conversion of line-aligned files to the tables of a collection."""

from collections.abc import Sequence

from simpletext_bench.formats.lines import LinesInput
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.scoring.lines import ParallelTexts, read_parallel_texts
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.tasks.simplification.passage_task import PassageSimplificationTask

LINES_TASK = PassageSimplificationTask.name


def read_line_tables(
    sources: LinesInput, references: Sequence[LinesInput] | None
) -> tuple[dict[TableKind, TableInput], list[str]]:
    """Return the tables, and a warning for each reference file whose lines seem shifted."""
    parallel = read_parallel_texts(sources, references)
    return build_line_tables(parallel), parallel.get_shift_warnings()


def build_line_tables(parallel: ParallelTexts) -> dict[TableKind, TableInput]:
    """Return tables whose ids are line numbers. A line that is empty in every file is a source without references."""
    numbered_sources = list(enumerate(parallel.sources, 1))
    tables: dict[TableKind, TableInput] = {
        "source": [{"snt_id": line_number, "source_snt": text} for line_number, text in numbered_sources]
    }
    if parallel.references:
        tables["reference"] = [
            {"snt_id": line_number, "simplified_snt": text}
            for line_number, source in numbered_sources
            if source or any(parallel.get_references(line_number - 1))
            for text in parallel.get_references(line_number - 1)
        ]
    return tables
