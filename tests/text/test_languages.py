import pytest

from simpletext_bench import InputError
from simpletext_bench.text.languages import Language, normalize_language_code


def test_language_normalizes_code_and_selects_or_rejects_tokenizer():
    assert list(map(normalize_language_code, ["ZH_hans", "pt_br", " spa"])) == ["zh-Hans", "pt-BR", "es"]
    assert [Language(code).tokenizer for code in ("zh-Hant", "jpn", "ko")] == ["zh", "char", "13a"]
    with pytest.raises(InputError, match='tokeniser "spm"'):
        Language("en", "spm")
    with pytest.raises(InputError, match="cannot ship"):
        Language("ja", "ja-mecab").get_bundle_libraries()
