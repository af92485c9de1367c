import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from simpletext_bench.text import words
from simpletext_bench.text.words import split_words


def test_split_words_keeps_combining_marks_and_splits_unspaced_scripts_by_character():
    assert split_words("MRI检查，दिल का ยานี้ snake_Öl") == ["mri", "检", "查", "दिल", "का", "ย", "า", "นี้", "snake", "öl"]


@given(st.text() | st.text("ab Z9_-.\n\x1c\xa0é\u0301疼ไ่İ’"))
def test_split_words_fast_path_matches_regex(text):
    assert split_words(text) == words._compile_word_pattern().findall(unicodedata.normalize("NFC", text.lower()))
