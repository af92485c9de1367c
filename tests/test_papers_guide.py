"""Tests of docs/guides/papers.md: its example, and the names in its table of published evaluations."""

import json
import re
import shlex
import shutil

import pytest

from simpletext_bench.tasks.metric_selection import get_metric, parse_metric_options
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import read_json, run_cli
from tests.test_docs import DOCS, extract_code_blocks

PAGE = DOCS / "guides/papers.md"
TABLE_ROWS = [
    cells
    for line in PAGE.read_text(encoding="utf-8").splitlines()
    if len(cells := [cell.strip() for cell in line.split("|")[1:-1]]) == 5
][2:]
BLESS_COLUMNS_BY_KEY = {
    "sari": "sari",
    "sari_add": "sari_add",
    "sari_keep": "sari_keep",
    "sari_delete": "sari_del",
    "bleu": "bleu",
    "fkgl": "fkgl",
    "compression": "Compression ratio",
    "splits": "Sentence splits",
    "levenshtein": "Levenshtein similarity",
    "copies": "Exact copies",
    "additions": "Additions proportion",
    "deletions": "Deletions proportion",
}


def test_table_covers_four_evaluations():
    assert {row[0] for row in TABLE_ROWS} == {"BLESS", "BioLaySumm", "TSAR 2025", "Planning"}


@pytest.mark.parametrize("row", TABLE_ROWS, ids=lambda row: f"{row[0]}: {row[1]}")
def test_table_row_names_existing_options_metrics_and_keys(row):
    _, _, options_cell, keys_cell, remark = row
    words = [] if options_cell == "None" else shlex.split(options_cell.strip("`"))
    arguments = list(zip(words[::2], words[1::2], strict=True))
    help_text = run_cli("compare" if "--scores" in words else "score", "--help").stdout
    assert {flag for flag, _ in arguments} <= set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_text, re.MULTILINE))

    task = TASKS.load("passage-simplification")
    metric_names = [name for flag, value in arguments if flag == "--metrics" for name in value.split(",")]
    options = dict(value.split("=", 1) for flag, value in arguments if flag == "--option")
    parse_metric_options(task, options)  # raises an error for an unknown option or an invalid value
    assert {name.partition(".")[0] for name in options} <= set(metric_names)
    keys = set(re.findall(r"`(\w+)`", keys_cell))
    assert keys <= {spec.key for name in metric_names for spec in get_metric(task, name).score_specs}
    assert keys if metric_names else remark


@pytest.mark.full
def test_two_commands_give_published_bless_row(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(shared / "data/bless-med-easi/gpt-3.5-turbo.jsonl", "gpt-3.5-turbo.jsonl")
    (block,) = extract_code_blocks("sh", PAGE)
    import_arguments, score_arguments = (shlex.split(line)[1:] for line in block.splitlines())
    run_cli(*import_arguments, "--from", shared / "data/bless-med-easi")
    result = json.loads(run_cli(*score_arguments, "--json").stdout)
    published = read_json(shared / "expected/tasks/published.json")["bless_med_easi_gpt_3_5"]["scores"]
    assert {key: round(result["scores"][key], 4) for key in BLESS_COLUMNS_BY_KEY} == {
        key: published[column] for key, column in BLESS_COLUMNS_BY_KEY.items()
    }
    assert result["warnings"] == []
