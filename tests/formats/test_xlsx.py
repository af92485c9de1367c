import io

import openpyxl
import pandas as pd
import pytest

from simpletext_bench import InvalidRunError, score
from tests.formats.helpers import CASES, PASSAGES, assert_read_as, build_passage_collection, build_passage_rows
from tests.helpers import DEMO_DATA, run_cli

TEST_SPLIT = DEMO_DATA / PASSAGES / "test"


def test_text_stored_as_formula_is_rejected(tmp_path):
    texts = ["Pain eased.", "= means the same."]
    pd.DataFrame(build_passage_rows(texts)).to_excel(tmp_path / "run.xlsx", index=False, engine="openpyxl")
    with pytest.raises(InvalidRunError, match="is a formula in cell B3"):
        score(tmp_path / "run.xlsx", build_passage_collection(texts))


def test_formula_with_cached_value_is_rejected():
    process = run_cli("validate", CASES / "xlsx-formula-zero/formula.xlsx", "--data", TEST_SPLIT, exit_code=1)
    assert "line 2: `simplified_snt` is a formula in cell C2" in process.stderr


def test_xlsx_accepts_text_starting_with_equals_sign_and_formula_in_unused_column(write_file):
    texts = ["= means the same thing.", 'Pain "eased" a lot,\nA2\tthen.']
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for cells in [["snt_id", "simplified_snt", "length"], ["A1", texts[0], "=LEN(B2)"], ["A2", texts[1]]]:
        workbook.active.append(cells)
    workbook.active["B2"].data_type = "s"
    workbook.save(content)
    assert_read_as(texts, write_file(content.getvalue()))
