import pytest

from simpletext_bench.text.language_detection import find_script_mismatch
from simpletext_bench.text.languages import Language
from tests.metrics.test_languages import TEXTS


@pytest.mark.parametrize("language", TEXTS)
def test_find_script_mismatch_detects_non_latin_text_declared_as_english(language):
    texts = TEXTS[language].split("|")
    assert find_script_mismatch(texts, Language(language)) is None
    mismatch = find_script_mismatch(texts, Language("en"))
    assert (mismatch and mismatch.likely_language) == (
        language if language in ("ru", "fa", "ko", "zh", "ja", "th") else None
    )


@pytest.mark.parametrize(
    ("language", "text", "expected_script"),
    [
        ("zh", "使用acetaminophen或ibuprofen（RR 0.5, 95% CI）", None),
        ("en", "The sign 痛 means pain, and α is 0.05.", None),
        ("zh", "The drug helps.", "Latin"),
        ("zh", "この薬でみんなの痛みが軽くなった。", "Kana"),
        ("hi-Latn", "Dard kam hua.", None),
        ("xx", "Боль", None),
        ("ru", "12.5", None),
    ],
)
def test_find_script_mismatch_reports_only_dominant_unexpected_script(language, text, expected_script):
    mismatch = find_script_mismatch([text], Language(language))
    assert (mismatch and mismatch.script) == expected_script
