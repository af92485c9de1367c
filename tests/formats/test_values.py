import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simpletext_bench import InputError, InvalidRunError, score
from simpletext_bench.formats.values import create_value_parser, parse_string_column
from tests.formats.helpers import assert_read_as, build_passage_collection, build_passage_rows, read_rows, score_case
from tests.helpers import read_json, run_cli, write_json


def test_cochrane_auto_csv_error_suggests_importer():
    stderr = score_case("cochrane-auto-csv", "run.json", "simplification", "docs.csv", "docs.csv", exit_code=2)
    assert "simpletext import cochrane-auto" in stderr


@pytest.mark.parametrize("serialize", [repr, json.dumps])
def test_single_entry_list_literal_is_unwrapped(write_file, serialize):
    texts = ['The café\'s "guests" felt less pain.', "[1] Side effects were rare [2]"]
    list_rows = build_passage_rows([serialize([text]) for text in texts])
    assert_read_as(texts, list_rows)
    assert_read_as(texts, write_file(pd.DataFrame(list_rows).to_csv(sep="\t")))


@pytest.mark.parametrize("cell", ["['One.', 'Two.']", "['One.'\n 'Two.']", '["One.","Two."]', ["One.", "Two."]])
def test_prediction_or_reference_that_is_list_of_several_texts_is_rejected_with_hint(cell):
    with pytest.raises(InvalidRunError, match="Join its parts"):
        score(build_passage_rows([cell] * 2), build_passage_collection(["One. Two."] * 2))
    with pytest.raises(InputError, match="Put each reference in its own row"):
        build_passage_collection(["One. Two."] * 2, build_passage_rows([cell] * 2))


def test_sentence_list_literals_are_joined_in_sources_references_and_alignments(tmp_path):
    def build_tables(complex_texts, simple, simple_auto):
        ids = [{"pair_id": "D1", "sent_id": index} for index in range(2)]
        return {
            "sources": [row | {"complex": text} for row, text in zip(ids, complex_texts, strict=True)],
            "references": [{"pair_id": "D1", "simple_auto": simple_auto}],
            "alignments": [row | {"simple": text} for row, text in zip(ids, simple, strict=True)],
        }

    def import_tables(name, files):
        options = [f"--{kind}={write_json(tmp_path / f'{kind}.json', rows)}" for kind, rows in files.items()]
        run_cli("import", "files", "--task", "simplification", *options, "-o", tmp_path / name)
        return {kind: read_json(tmp_path / name / f"{kind}.json") for kind in files}

    sentences = ["Pain eased. It didn't last.", "Pain fell."]
    clean = build_tables(["It waned. Briefly.", "P was low."], ["Pain eased. It didn't last.", ""], sentences)
    with_literals = build_tables(
        ["['It waned.', 'Briefly.']", '["P was low."]'],
        [repr(["Pain eased.", "It didn't last."]), "[]"],
        repr(sentences),
    )
    expected = import_tables("clean", clean)
    assert import_tables("listed", with_literals) == expected

    # A collection that was stored with the lists as text.
    for kind, rows in with_literals.items():
        write_json(tmp_path / "listed" / f"{kind}.json", rows)
    run = [row | {"prediction": row["simple"]} for row in clean["alignments"]]
    reports = [tmp_path / "clean.html", tmp_path / "listed.html"]
    for report in reports:
        run_cli("score", write_json(tmp_path / "run.json", run), "--data", report.with_suffix(""), "--report", report)
    assert "Sentence level" in reports[0].read_text(encoding="utf-8")
    assert reports[0].read_bytes() == reports[1].read_bytes()


def test_lone_surrogate_becomes_replacement_character(write_file):
    assert read_rows(write_file('[{"pair_id": 1, "prediction": "cut \\ud83d"}]'))[0]["prediction"] == "cut \ufffd"


@pytest.mark.parametrize("types", ["string", ["string", "integer"], ["string", "number"], "boolean"])
@given(st.lists(st.lists(st.sampled_from([*"a1 .,0[]|\t", "['b']", "e\u0301"]), max_size=4).map("".join), max_size=3))
def test_parse_string_column_equals_value_parser(types, texts):
    assert parse_string_column({"type": types}, texts) == list(map(create_value_parser({"type": types}), texts))
