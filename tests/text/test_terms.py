import pytest

from simpletext_bench.text.terms import TermFinder, normalize_term


@pytest.mark.parametrize(
    ("text", "expected_terms"),
    [
        ("用ＭＲＩ检查2 型糖尿病。", ["mri", "2型糖尿病", "糖尿病"]),
        ("ผู้ป่วยเบาหวานได้ยา", ["เบาหวาน"]),
        ("고혈압은 MRI로", ["고혈압", "mri"]),
        ("दिल्ली", []),
        ("उसका दिल।", ["दिल"]),
    ],
)
def test_term_finder_finds_terms_in_any_script(text, expected_terms):
    terms = ["MRI", "2 型 糖尿病", "糖尿病", "糖水", "เบาหวาน", "고혈압", "दिल"]
    assert TermFinder(map(normalize_term, terms)).find_terms(text) == expected_terms
