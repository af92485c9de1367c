"""The outputs of a comparison: `Ranking` for Python, text for the terminal, and the files of `compare -o`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload, override

from simpletext_bench.comparison.detail_tables import build_detail_tables, build_judge_tables
from simpletext_bench.comparison.latex import render_latex_table, select_fitting_keys
from simpletext_bench.comparison.output_signatures import (
    COUNTED_RUNS_FILE,
    DETAILS_DIRECTORY,
    TEAM_REPORTS_DIRECTORY,
    list_previous_outputs,
)
from simpletext_bench.comparison.participant_reports import redact_comparison, render_results_page, render_team_reports
from simpletext_bench.comparison.plots import render_plots
from simpletext_bench.comparison.results import Comparison, PairwiseTest
from simpletext_bench.comparison.run_counts import RunsByDirectory, serialize_counted_runs
from simpletext_bench.comparison.run_listing import build_excluded_tables
from simpletext_bench.comparison.table_model import (
    RANK_COLUMN,
    RUN_COLUMN,
    TEAM_COLUMN,
    ComparisonTable,
    format_markdown_table,
    format_terminal_table,
    serialize_table_csv,
)
from simpletext_bench.comparison.tables import (
    build_csv_rows,
    build_result_rows,
    build_results_table,
    build_score_columns,
    check_column_keys,
    list_anchor_entries,
    list_default_answer_keys,
    list_required_keys,
    sort_keys_by_priority,
)
from simpletext_bench.filesystem import FileContents, prefix_paths, write_files
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.spreadsheets import serialize_csv
from simpletext_bench.reports.html import render_template
from simpletext_bench.reports.tables import escape_markdown


class Ranking(Sequence[Row]):
    """The result of `compare`: a sequence with one dict per run or system, the best first.

    Each dict has the fields of results.csv, and the judges' scores as `judges_ASPECT`. `pandas.DataFrame` accepts the
    sequence as it is, printing it shows the table of `simpletext compare`, and a notebook displays that table.

    Attributes:
        anchors: The Source, Floor and Reference rows, with the same fields.
        results: Each run's `Result`, by name. A system of several seeds has one too, with their mean scores.
        pairs: The paired tests, each with the run names `a` and `b`, their `difference` and the Holm-corrected `p`.
            With `tests` or `scores`, each also has the key of its `score`.
        rejected: The `file` and `reason` of each excluded run.
        signature: The signature that all results share.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> ranking = stb.compare({"ours": stb.baseline("copy", collection)}, collection)
        >>> ranking[0]["sari"] == ranking.results["ours"].scores["sari"]
        True
        >>> "SARI" in ranking.to_latex(["sari", "interval"])
        True
    """

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        rows = build_result_rows(comparison, comparison.entries)
        self._rows = [
            row | {f"judges_{key}": score for key, score in entry.diagnostics.judges.items()}
            for row, entry in zip(rows, comparison.entries, strict=True)
        ]
        self.anchors = build_result_rows(comparison, list_anchor_entries(comparison))
        self.results = {run.name: run.result for entry in comparison.entries for run in (*entry.seeds, entry)}
        self.pairs = comparison.list_pair_rows()
        self.rejected = [{"file": rejected.file, "reason": rejected.reason} for rejected in comparison.rejected]
        self.signature = comparison.signature

    def to_pandas(self) -> Any:
        """Convert the rows to a table. This requires pandas.

        Returns:
            A DataFrame with the runs' names as its index.
        """
        import pandas

        return pandas.DataFrame(self._rows).set_index("run_id")

    def to_latex(self, columns: Sequence[str] = ()) -> str:
        """Render the results table as LaTeX, as in results.tex. Its first line lists the packages that it needs.

        Args:
            columns: The columns after the run's name: score keys, "team", "level", "runs", "interval" or a tested
                score's "KEY_interval". The default is the main columns that fit a page's width.

        Returns:
            The table's source.

        Raises:
            InputError: If a column is unknown.
        """
        self._check_columns(columns)
        return render_results_latex(self._comparison, columns).decode()

    def to_markdown(self, columns: Sequence[str] = ()) -> str:
        """Render the results table and its notes as Markdown.

        Args:
            columns: As in `to_latex`. The default is all main columns.

        Returns:
            The table's source.
        """
        self._check_columns(columns)
        table = build_results_table(self._comparison, columns)
        return f"{format_markdown_table(table, escape_markdown)}\n\n{escape_markdown(' '.join(table.printed_notes))}\n"

    def to_html(self, columns: Sequence[str] = ()) -> str:
        """Render the results table and its notes as a fragment of HTML, without styles.

        Args:
            columns: As in `to_latex`. The default is all main columns.

        Returns:
            The table's source.
        """
        self._check_columns(columns)
        return render_template("ranking.html", table=build_results_table(self._comparison, columns)).decode()

    def _repr_html_(self) -> str:
        return self.to_html()

    def _check_columns(self, columns: Sequence[str]) -> None:
        comparison = self._comparison
        check_column_keys(columns, comparison.score_keys, comparison.scorer, test_keys=comparison.options.tests)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    @override
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        return self._rows[index]

    @override
    def __len__(self) -> int:
        return len(self._rows)

    @override
    def __repr__(self) -> str:
        return format_comparison(self._comparison)


def build_comparison_files(
    comparison: Comparison,
    for_participants: Comparison,
    columns: Sequence[str],
    other_comparisons: RunsByDirectory,
) -> FileContents:
    """Render every output file, by relative path. `for_participants` supplies results.md and the teams' reports."""
    table, detail_tables = build_results_table(comparison, columns), build_detail_tables(comparison, other_comparisons)
    plots, public_comparison = render_plots(comparison), redact_comparison(for_participants)
    rows = build_csv_rows(comparison, columns)
    tested_columns = build_score_columns([comparison.ranking_key, *comparison.further_pairs], comparison.scorer)
    pair_header = [*PairwiseTest._fields, *(["score"] if comparison.options.tests else [])]
    shown_tables = [
        detail for detail in detail_tables if comparison.options.is_lab or detail.label_column.key != TEAM_COLUMN.key
    ]
    context = {"table": table, "tested_columns": tested_columns, "detail_tables": shown_tables, "plots": plots}
    context["excluded_tables"] = build_excluded_tables(comparison, is_public=False)
    return {
        "results.html": render_template("comparison.html", heading=table.title, comparison=comparison, **context),
        "results.csv": serialize_csv([list(rows[0]), *(list(row.values()) for row in rows)]),
        "results.tex": render_results_latex(comparison, columns),
        "results.md": render_results_page(public_comparison, columns),
        "pairs.csv": serialize_csv([pair_header, *(list(row.values()) for row in comparison.list_pair_rows())]),
        **prefix_paths(
            DETAILS_DIRECTORY, {f"{detail.name}.csv": serialize_table_csv(detail) for detail in detail_tables}
        ),
        **prefix_paths(
            DETAILS_DIRECTORY,
            {
                f"{detail.name}.tex": render_latex_table(_select_detail_columns(detail, columns))
                for detail in detail_tables
            },
        ),
        **prefix_paths(DETAILS_DIRECTORY, {**plots, COUNTED_RUNS_FILE: serialize_counted_runs(comparison)}),
        **prefix_paths(TEAM_REPORTS_DIRECTORY, render_team_reports(public_comparison)),
    }


def write_comparison_files(output_directory: Path, files: FileContents) -> None:
    """Write `files`, and delete an earlier comparison's other files, so that no team is sent an outdated report."""
    outdated_paths = set(list_previous_outputs(output_directory)) - {output_directory / name for name in files}
    write_files(output_directory, files)
    for path in outdated_paths:
        path.unlink()


def render_results_latex(comparison: Comparison, columns: Sequence[str] = ()) -> bytes:
    """Render the results table with the keys `columns`, or else with the main columns that fit a page's width."""
    if not columns:
        full_table = build_results_table(comparison)
        keys = [column.key for column in full_table.columns if not column.is_text and column is not RANK_COLUMN]
        text_keys = [TEAM_COLUMN.key, *list_default_answer_keys(comparison)] if comparison.options.has_rules else []
        columns = text_keys + select_fitting_keys(
            full_table, sort_keys_by_priority(keys, comparison), list_required_keys(comparison), len(text_keys)
        )
    table = build_results_table(comparison, columns)
    excluded_tables = [
        replace(excluded_table, title=f"{table.title}. {excluded_table.title}")
        for excluded_table in build_excluded_tables(comparison, is_public=True)
    ]
    return b"\n".join(map(render_latex_table, [table, *excluded_tables]))


def format_comparison(comparison: Comparison, columns: Sequence[str] = ()) -> str:
    other_tables = [*build_judge_tables(comparison), *build_excluded_tables(comparison, is_public=False)]
    return "\n\n".join(
        [
            f"{format_terminal_table(build_results_table(comparison, columns))}\n{comparison.signature}",
            *(f"{table.title}\n{format_terminal_table(table).rstrip()}" for table in other_tables),
        ]
    )


def _select_detail_columns(table: ComparisonTable, columns: Sequence[str]) -> ComparisonTable:
    """Restrict `table` to `columns` if its rows are runs and it has at least one of those scores."""
    score_keys = {column.key for column in table.columns if not column.is_text}
    if table.label_column is RUN_COLUMN and score_keys & set(columns):
        return table.select_columns([RANK_COLUMN.key, RUN_COLUMN.key, *columns])
    return table
