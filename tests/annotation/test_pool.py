import csv
import shutil

import openpyxl
import pytest

from simpletext_bench import score
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

SPECIAL_TERMS = ["=1+1", "007", "'-x", "a_b&c", "bell\x07_x0041_"]


def edit_sheet(path, get_values):
    """Fill each row of the sheet with `get_values(row)`, and return the original rows."""
    if path.suffix == ".xlsx":
        workbook = openpyxl.load_workbook(path)
        header, *cells = workbook.active.iter_rows()
        assert not any(cell.data_type == "f" for row in cells for cell in row)
        rows = [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in cells]
        for row, row_cells in zip(rows, cells, strict=True):
            for name, value in get_values(row).items():
                row_cells[list(row).index(name)].value = value
        workbook.save(path)
        return rows
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | get_values(row) for row in rows)
    return rows


@pytest.fixture
def spotting_data(tmp_path):
    data = shutil.copytree(DEMO_DATA / "term-spotting/dev", tmp_path / "dev")
    references = [row | {"judge": "first round"} for row in read_json(data / "references.json")]
    write_json(data / "references.json", references)
    new_rows = [{"snt_id": references[0]["snt_id"], "term": term, "difficulty": 2} for term in SPECIAL_TERMS]
    return (
        data,
        references,
        [write_json(tmp_path / "a.json", new_rows), write_json(tmp_path / "b.json", [*references[:2], new_rows[0]])],
    )


@pytest.mark.parametrize("name", ["pool.xlsx", "pool.csv"])
def test_merged_term_judgements_become_references(spotting_data, tmp_path, name):
    data, references, runs = spotting_data
    run_cli("pool", *runs, "--data", data, "-o", tmp_path / name)
    rows = edit_sheet(
        tmp_path / name, lambda row: {} if "a_b" in row["term"] else {"limits_ok": "YES", "difficulty": 2}
    )
    assert list(rows[0]) == ["snt_id", "source_snt", "term", "judge", "limits_ok", "corrected", "difficulty"]
    assert len(rows) == len(SPECIAL_TERMS)
    assert score(runs[0], data).scores["judged"] == 0
    assert "4 new judgements" in run_cli("pool", "--merge", tmp_path / name, "--data", data).stdout
    assert "0 new judgements" in run_cli("pool", "--merge", tmp_path / name, "--data", data).stdout
    assert score(runs[0], data).scores["precision"] == 4 / 5
    assert read_json(data / "references.json")[: len(references)] == references
    assert "1 row to judge" in run_cli("pool", *runs, "--data", data, "-o", tmp_path / "next.csv").stdout
    run_cli("pool", *runs, "--data", data, "-o", tmp_path / name, exit_code=2)  # the existing sheet contains judgements


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"difficulty": 9}, "from 0 to 2"),
        ({"limits_ok": "maybe"}, "true or false"),
        ({"limits_ok": False, "judge": None}, "that contradicts"),
        ({"snt_id": "x"}, "an id of the sources"),
    ],
)
def test_merge_of_invalid_sheet_leaves_references_unchanged(spotting_data, tmp_path, change, expected):
    data, references, _ = spotting_data
    new_row = references[0] | {"term": "a new one", "corrected": None, "judge": None}
    sheet = write_json(tmp_path / "sheet.json", [new_row, references[0] | change])
    assert expected in run_cli("pool", "--merge", sheet, "--data", data, exit_code=2).stderr
    assert read_json(data / "references.json") == references


def test_merge_into_demo_data_is_rejected(spotting_data):
    run_cli("pool", "--merge", spotting_data[2][0], "--task", "term-spotting", exit_code=2)


def test_definition_judgements_leave_references_unchanged(tmp_path):
    data = shutil.copytree(DEMO_DATA / "definitions/dev", tmp_path / "dev")
    references = read_json(data / "references.json")
    run = write_json(
        tmp_path / "run.json", [references[0] | {"definition": "Easy."}, references[-1] | {"definition": "Wrong."}]
    )
    run_cli("pool", run, "--data", data, "-o", tmp_path / "pool.xlsx")
    judgements = {"Easy.": {"correct": "yes", "difficulty": 1}, "Wrong.": {"correct": "no", "difficulty": 3}}
    rows = edit_sheet(
        tmp_path / "pool.xlsx",
        lambda row: {"term_difficulty": 3} | judgements.get(row["definition"], {"correct": 1, "difficulty": 2}),
    )
    output = run_cli("pool", "--merge", tmp_path / "pool.xlsx", "--data", data).stdout
    assert len(rows) == len(read_json(data / "judgements.json")) == len(references) + 2
    easy, harder, helps_by_1, helps_by_2 = (
        line.replace("#", "").split() for line in output.splitlines() if line[:1].isdigit()
    )
    assert (easy, helps_by_2) == (["1", "1", "100%", "0", "0%"], ["2", "1", "100%", "0", "0%"])
    assert harder[1:] == helps_by_1[1:] == ["0", "0%", str(len(references)), "100%"]
    assert read_json(data / "references.json") == references


def test_merge_infers_limits_ok_false_from_corrected_term_and_adds_later_difficulty(spotting_data, tmp_path):
    data, references, _ = spotting_data
    row = {"snt_id": references[0]["snt_id"], "term": "ferry"}
    for values in ({"corrected": "ferry crew"}, {"limits_ok": "no", "difficulty": 1}):
        run_cli("pool", "--merge", write_json(tmp_path / "sheet.json", [row | values]), "--data", data)
    assert read_json(data / "references.json") == [
        *references,
        row | {"corrected": "ferry crew", "limits_ok": False, "difficulty": 1},
    ]


def test_merge_rejects_renamed_column_or_correction_with_conflicting_difficulty(spotting_data, tmp_path):
    data, references, _ = spotting_data
    reference_keys = {(row["snt_id"], row["term"]) for row in references}
    corrected = next(
        row
        for row in references
        if "corrected" in row and (row["snt_id"], row["corrected"]) not in reference_keys and row["difficulty"] < 2
    )
    rows_by_error = {
        "Restore the original column names": {
            "snt_id": corrected["snt_id"],
            "term": "x",
            "limits ok?": "no",
            "difficulty": 1,
        },
        "would change the grade": corrected | {"term": "x", "difficulty": 2, "judge": None},
    }
    for expected, row in rows_by_error.items():
        sheet = write_json(tmp_path / "sheet.json", [row])
        assert expected in run_cli("pool", "--merge", sheet, "--data", data, exit_code=2).stderr
    assert read_json(data / "references.json") == references
