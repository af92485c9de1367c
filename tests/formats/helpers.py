"""Tables and assertions that the tests of the readers share."""

import json
from pathlib import Path

import pandas as pd
import pytest

from simpletext_bench import InputError, Scorer, load_collection, score
from simpletext_bench.formats.reader import read_records
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import run_cli

CASES = Path(__file__).parents[1] / "cases"
PASSAGES, LEXICAL = "passage-simplification", "lexical-simplification"
TASK = TASKS["simplification"]
ROWS = [
    {"pair_id": "007", "sent_id": 0, "prediction": 'Naïve "patients", £5;\nnext\tline'},
    {"pair_id": "12", "sent_id": 1, "prediction": "NA"},
    {"pair_id": "12", "sent_id": 2, "prediction": "null"},
    {"pair_id": "None", "sent_id": 10},
]
RAW_ROWS = [{"prediction": None} | row for row in ROWS]
FRAME = pd.DataFrame(ROWS)
JSON = json.dumps(RAW_ROWS, ensure_ascii=False)
CSV = FRAME.to_csv(index=False, lineterminator="\n")


def score_case(case_name, run, task, sources, references, exit_code=0):
    """Score files of tests/cases with the CLI. Return the JSON result, or standard error if `exit_code` is not 0."""
    run, sources, references = (CASES / case_name / name for name in (run, sources, references))
    process = run_cli(
        "score", run, "--task", task, "--sources", sources, "--references", references, "--json", exit_code=exit_code
    )
    return process.stderr if exit_code else json.loads(process.stdout)


def build_passage_rows(texts, field="simplified_snt"):
    return [{"snt_id": f"A{row_number}", field: text} for row_number, text in enumerate(texts, start=1)]


def build_passage_collection(texts, references=None):
    sources = build_passage_rows(["Analgesia was attenuated in the cohort."] * len(texts), "source_snt")
    return load_collection(task=PASSAGES, sources=sources, references=references or build_passage_rows(texts))


def format_unquoted_table(texts, separator="\t"):
    rows = [("snt_id", "simplified_snt"), *(row.values() for row in build_passage_rows(texts))]
    return "".join(separator.join(row) + "\n" for row in rows)


def assert_read_as(texts, file):
    """Assert that `file` yields `texts`, both as a run and as references."""
    expected = score(build_passage_rows(texts), build_passage_collection(texts))
    assert expected.scores["bleu"] == pytest.approx(100)
    assert score(file, build_passage_collection(texts)).scores == expected.scores
    assert Scorer(build_passage_collection(texts, file)).signature == expected.signature


def read_rows(source, kind="run"):
    return read_records(source, TASK.get_row_schema(kind), kind).to_rows()


def get_error_message(source, kind="run"):
    """Return the message of the `InputError` that reading `source` raises."""
    with pytest.raises(InputError) as error_info:
        read_rows(source, kind)
    return str(error_info.value)
