"""Comparison tables as LaTeX."""

import subprocess

import pytest

from simpletext_bench import load_collection
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.comparison.latex import render_latex_table
from simpletext_bench.comparison.output_signatures import is_comparison_output
from simpletext_bench.comparison.table_model import RANK_COLUMN, RUN_COLUMN, ComparisonTable, TableColumn
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, run_cli, write_json

DEV = DEMO_DATA / "simplification/dev"
PAPER_COLUMNS = "count,sari,bleu,fkgl,compression,splits,levenshtein,copies,additions,deletions,lexical_complexity"


@pytest.fixture(scope="module")
def table_directory(tmp_path_factory):
    """Write every task's tables, the 2025 paper's, and an over-wide one both as a float and as a longtable."""
    directory = tmp_path_factory.mktemp("paper")
    for task in TASKS:
        run = [
            row | {"run_id": "AIIRLab_task11_llama3.1-8b-instruct"}
            for row in generate_sample_run(load_collection(task=task))
        ]
        file = write_json(directory / f"{task}.json", run)
        run_cli("compare", file, "--task", task, "-o", directory / task)
    options = ["--view", "published", "--columns", PAPER_COLUMNS]
    run_cli("compare", directory / "simplification.json", "--data", DEV, *options, "-o", directory / "2025")
    names = ["W" * 400, "m" * 40, "神" * 30, "a_b&c %#$^~\\input{x}", "[x] -- *", "UM_FHS_task11_gpt-4.1-mini"] * 3
    scores = {f"c{index}": -100.0 * index for index in range(20)}
    columns = [
        RANK_COLUMN,
        RUN_COLUMN,
        TableColumn("team", "Team", is_text=True),
        *(TableColumn.for_score(key, key) for key in scores),
    ]
    rows = [{"rank": rank, "run_id": name, "team": name[:30], **scores} for rank, name in enumerate(names)]
    for name, row_groups in [("wide", [rows]), ("long", [rows] * 4)]:
        table = ComparisonTable(name, "Large", columns, row_groups, ["A note."])
        (directory / f"{name}.tex").write_bytes(render_latex_table(table))
    return directory


def compile_paper(pdflatex, directory, paths, class_options):
    """Compile `paths` with the packages that they name, and return the log lines that report overflow."""
    packages = paths[0].read_text(encoding="utf-8").splitlines()[0].removeprefix("% Needs ").removesuffix(".")
    inputs = "".join(rf"\input{{{path}}}\clearpage" for path in paths)
    (directory / "paper.ltx").write_text(
        rf"\documentclass[{class_options}]{{article}}{packages}\begin{{document}}{inputs}\end{{document}}"
    )
    command = [pdflatex, "-halt-on-error", "-draftmode", "-interaction=batchmode", "paper.ltx"]
    subprocess.run(command, cwd=directory, check=True)
    log = (directory / "paper.log").read_text(encoding="latin-1")
    return [line for line in log.splitlines() if "Overfull" in line or "too large" in line]


@pytest.mark.parametrize("size", ["10pt", "11pt"])
def test_latex_tables_fit_page(program, table_directory, tmp_path, size):
    assert compile_paper(program("pdflatex"), tmp_path, list(table_directory.rglob("*.tex")), size) == []


def test_results_table_is_one_float_that_compiles_in_two_columns(program, table_directory, tmp_path):
    paths = list(table_directory.glob("*/results.tex"))
    assert {path.read_text(encoding="utf-8").count(r"\begin{tabular}") for path in paths} == {1}
    assert compile_paper(program("pdflatex"), tmp_path, paths, "twocolumn") == []


@pytest.mark.parametrize(("row_count", "environment"), [(50, "table*"), (51, "xltabular")])
def test_wide_table_is_split_without_losing_cells(row_count, environment):
    keys = [f"c{index}" for index in range(20)]
    rows = [
        {"rank": rank, "run_id": "a"} | {key: 1000.0 + 20 * rank + index for index, key in enumerate(keys)}
        for rank in range(row_count)
    ]
    columns = [RANK_COLUMN, RUN_COLUMN, *(TableColumn.for_score(key, key) for key in keys)]
    latex = render_latex_table(ComparisonTable("wide", "Wide", columns, [rows], ["A note."])).decode()
    assert latex.count(rf"\begin{{{environment}}}") == latex.count("(continued)") + 1 > 1
    assert all(latex.count(f"{row[key]:.2f}") == 1 for row in rows for key in keys)
    assert latex.count("A note.") == 1


@pytest.mark.parametrize("packages", ["booktabs,graphicx", "booktabs,adjustbox,xltabular"])
def test_latex_file_of_any_release_is_recognised_as_output(tmp_path, packages):
    (tmp_path / "results.tex").write_text(rf"% Needs \usepackage{{{packages}}}.")
    assert is_comparison_output(tmp_path / "results.tex")
