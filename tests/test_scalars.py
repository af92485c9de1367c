import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simpletext_bench.scalars import normalize_whitespace, parse_boolean, parse_decimal


@pytest.mark.parametrize(
    ("text", "expected"), [(" Yes ", True), ("1", True), ("OFF", False), ("n", False), ("", None), ("2", None)]
)
def test_parse_boolean_returns_bool_for_known_spelling_and_none_otherwise(text, expected):
    assert parse_boolean(text) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1,5", 1.5), (" \N{MINUS SIGN}.5 ", -0.5), ("2e3", 2000), ("nan", None), ("1_0", None), ("1.2.3", None)],
)
def test_parse_decimal_accepts_comma_and_unicode_minus_and_returns_none_if_invalid(text, expected):
    assert parse_decimal(text) == expected


@given(st.text("a \t\n\x1c\x85\xa0\u2003\u200b\u3000"))
def test_normalize_whitespace_equals_split_and_join(text):
    assert normalize_whitespace(text) == " ".join(text.split())


def test_normalize_whitespace_replaces_every_whitespace_character_in_long_text():
    prefix = "word " * 200
    for character in filter(str.isspace, map(chr, range(sys.maxunicode + 1))):
        assert normalize_whitespace(f" {prefix}a{character}b ") == prefix + "a b"
        assert normalize_whitespace(f"{prefix}{character}b") == prefix + "b"
