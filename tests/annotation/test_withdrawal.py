"""Withdrawal of a term's correction. All judgements here are model-labelled."""

import shutil

import pytest

from simpletext_bench import score
from tests.annotation.sheets import fill_workbook, merge_sheet_rows
from tests.helpers import DEMO_DATA, PROJECT_ROOT, read_json, run_cli, write_json

CASE = PROJECT_ROOT / "tests/cases/correction-cannot-be-withdrawn"
SUBJECT = {"snt_id": "TS09_1", "term": "ferry"}
WITHDRAWN = SUBJECT | {"limits_ok": False, "difficulty": 1}
CORRECTED = WITHDRAWN | {"corrected": "ferry workers"}


@pytest.fixture
def data(tmp_path):
    directory = shutil.copytree(DEMO_DATA / "term-spotting/dev", tmp_path / "dev")
    run_cli("pool", "--merge", CASE / "first.csv", "--data", directory)
    assert get_reference(directory) == CORRECTED
    return directory


def get_reference(data):
    (row,) = [row for row in read_json(data / "references.json") if row["term"] == "ferry"]
    return row


@pytest.mark.parametrize("sheet_names", [["blanked.csv"], ["adjudicated.csv"], ["blanked.csv", "adjudicated.csv"]])
def test_merge_removes_corrected_term_if_its_cell_is_empty_and_limits_ok_is_filled(data, sheet_names):
    run = [SUBJECT | {"term": "ferry workers", "difficulty": 1}]
    original_rows = read_json(data / "judgements.json")
    assert score(run, data).scores["precision"] == 1
    for name in [*sheet_names, "first.csv", *sheet_names]:  # merging a sheet again changes nothing
        run_cli("pool", "--merge", CASE / name, "--data", data)
        assert get_reference(data) == WITHDRAWN
    assert score(run, data).scores["precision"] == 0
    stored_rows = read_json(data / "judgements.json")
    assert (stored_rows[:1], len(stored_rows)) == (original_rows, 1 + len(sheet_names))


@pytest.mark.parametrize(
    "row",
    [
        {"judge": "ana", "limits_ok": "no"},
        {"judge": "adjudicator", "limits_ok": "no"},
        {"judge": "ana", "limits_ok": None, "corrected": None, "difficulty": 1},
        {"judge": "adjudicator", "limits_ok": None, "corrected": None, "difficulty": 1},
        {"judge": "ana", "limits_ok": "no", "corrected": "ferry workers", "difficulty": None},
        {"judge": "ben", "limits_ok": "no", "corrected": None},
    ],
)
def test_merge_keeps_corrected_term_if_column_or_limits_ok_is_missing_or_judge_differs(data, row):
    assert "disagree" not in merge_sheet_rows(data, [SUBJECT | row]).stdout
    assert get_reference(data) == CORRECTED


def test_merge_of_empty_corrected_cell_keeps_corrected_term_of_other_judge(data):
    merge_sheet_rows(data, [SUBJECT | {"judge": "ben", "corrected": "night ferry"}])
    run_cli("pool", "--merge", CASE / "blanked.csv", "--data", data)
    assert get_reference(data)["corrected"] == "night ferry"


def test_merge_removes_corrected_term_if_xlsx_row_omits_empty_trailing_cells(data, tmp_path):
    run = write_json(tmp_path / "run.json", [SUBJECT | {"difficulty": 1}])
    run_cli("pool", run, "--data", data, "--again", "-o", tmp_path / "pool.xlsx")
    sheet = fill_workbook(tmp_path / "pool.xlsx", lambda row: {"judge": "ana", "limits_ok": "no"})
    assert "1 corrected" in run_cli("pool", "--merge", sheet, "--data", data).stdout
    assert get_reference(data) == WITHDRAWN


def test_merge_does_not_restore_corrected_term_deleted_from_references_json(data):
    write_json(data / "references.json", [*read_json(data / "references.json")[:-1], WITHDRAWN])
    for term in ("crew", "shift"):
        merge_sheet_rows(data, [SUBJECT | {"term": term, "judge": "ana", "difficulty": 0}])
        assert get_reference(data) == WITHDRAWN


def test_merge_requires_judge_option_to_remove_imported_corrected_term(data):
    row = {"snt_id": "TS09_1", "term": "obstructive sleep", "limits_ok": "no", "corrected": None}
    assert "--judge" in merge_sheet_rows(data, [row], exit_code=2).stderr
    merge_sheet_rows(data, [row], "--judge", "adjudicator")
    assert "corrected" not in read_json(data / "references.json")[1]
