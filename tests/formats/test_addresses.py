import pytest

from simpletext_bench.formats.addresses import mask_addresses, remove_addresses


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("ann@uni.example", ""),
        ("UniAlpha <ann.o'neil+clef@cs.uni.example>", "UniAlpha"),
        ("UniAlpha (mailto:ann@uni.example), bob@uni.example", "UniAlpha"),
        ("Ask josé@universität.example for the code.", "Ask for the code."),
        ("Tuned on  P@10 and nDCG@0.5, ", "Tuned on  P@10 and nDCG@0.5, "),
        ({"contact": ["ann@uni.example"], "official": True}, {"contact": [""], "official": True}),
    ],
)
def test_remove_addresses_is_idempotent_and_preserves_other_text(value, expected):
    assert remove_addresses(value) == remove_addresses(expected) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ann@cs.uni-x.example_task11_gpt", "ann@…_task11_gpt"),
        ("Ask josé@universität.example, or bob＠uni.example.", "Ask josé@…, or bob＠…."),
        ("team_task11_P@10_nDCG@0.5", "team_task11_P@10_nDCG@0.5"),
    ],
)
def test_mask_addresses_replaces_only_domains(text, expected):
    assert mask_addresses(text) == expected
