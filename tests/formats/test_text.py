import gzip
import json
import random
import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simpletext_bench import InputError, InvalidRunError, score_lines
from simpletext_bench.formats.text import count_occurrences, decode_text
from tests.formats.helpers import (
    PASSAGES,
    assert_read_as,
    build_passage_collection,
    build_passage_rows,
    format_unquoted_table,
    score_case,
)


def test_invalid_utf8_byte_is_rejected_with_its_line():
    files = (PASSAGES, "sources.json", "references.json")
    assert score_case("one-stray-byte", "clean.tsv", *files)["scores"]["sari"] == pytest.approx(100)
    assert "run.tsv, line 3: the byte 0xB1" in score_case("one-stray-byte", "run.tsv", *files, exit_code=1)


@pytest.mark.parametrize("word", ["café", "“so”", "β", "боль", "疼痛", "łza", "😀", "e\u0301"])
def test_mixed_encodings_are_rejected(write_file, word):
    content = format_unquoted_table([word]).encode() + "A2\tnaïve\n".encode("cp1252")
    with pytest.raises(InputError, match="line 3: the byte 0xEF"):
        build_passage_collection(["a", "b"], write_file(content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_supported_encodings_are_decoded(write_file, encoding):
    texts = [
        "Der Effekt war „groß“ bei 5 µg.",
        "Le «\xa0café\xa0» était “CAFÉ” à São João.",
        "À IRMÃ, a ação do placebo‡ a 5 mÅ.",
    ]
    assert_read_as(texts, write_file(format_unquoted_table(texts).encode(encoding)))


@pytest.mark.parametrize(
    "content",
    [
        "It was a café".encode()[:-1],
        "It was a café.".encode().replace(b"\xa9", b""),
        "It was “so".encode().replace(b"\x9c", b""),
        "El dolor era más débil.".encode("mac_roman"),
        "We don\u2019t know.".encode("mac_roman"),
        "Боль была слабой.".encode("cp1251"),
    ],
)
def test_truncated_utf8_and_other_code_pages_are_rejected(write_file, content):
    with pytest.raises(InputError, match="line 1: the byte"):
        score_lines(write_file(content), sources=["Pain waned."], references=[["Pain fell."]])


def test_empty_file_has_zero_lines(write_file):
    with pytest.raises(InvalidRunError, match="expected 2 lines, one for each source, got 0"):
        score_lines(write_file(""), sources=["Pain waned.", "We ate."], references=[["Pain fell.", "We ate."]])


def test_decomposed_accents_are_normalized_in_every_format(write_file):
    texts = ["El niño está más débil después del café."]
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert_read_as(texts, build_passage_rows(decomposed))
    assert_read_as(texts, write_file(json.dumps(build_passage_rows(decomposed))))
    assert_read_as(texts, write_file(format_unquoted_table(decomposed)))
    result = score_lines(write_file(decomposed[0]), sources=["El paciente empeora."], references=[texts], language="es")
    assert result.scores["bleu"] == pytest.approx(100)


def test_gzip_line_files_score_as_uncompressed(write_file):
    lines = {"output": "Pain fell.\nWe ate.", "sources": "Pain waned.\nWe dined.", "references": "Pain fell.\nWe ate."}
    paths = {name: write_file(gzip.compress(text.encode()), f"{name}.txt.gz") for name, text in lines.items()}
    result = score_lines(paths["output"], paths["sources"], [paths["references"]])
    output, sources, references = (text.split("\n") for text in lines.values())
    assert result == score_lines(output, sources, [references])


@settings(max_examples=500)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@example("The dose of β-blocker was 5\xa0µg.", "utf-8")
def test_decode_text_round_trips_unicode(content, encoding):
    assert decode_text("file", content.encode(encoding)) == content


@pytest.mark.parametrize("substring", [":", '":', "\n"])
def test_count_occurrences_equals_str_count_across_blocks(substring):
    text = "".join(random.Random(0).choices('":a\n', k=200_000))
    for start in range(8):
        assert count_occurrences(text[start:], substring) == text[start:].count(substring)
