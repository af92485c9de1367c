import json

import pytest

from simpletext_bench import InputError
from simpletext_bench.formats.reader import read_records
from simpletext_bench.tasks.registry import TASKS
from tests.formats.helpers import build_passage_collection, get_error_message, read_rows, score_case


def test_duplicate_key_error_names_key_and_row():
    stderr = score_case("excel-ids", "dup.json", "term-spotting", "src.json", "ref.json", exit_code=1)
    assert 'the key "term" twice' in stderr
    assert '"12.1"' in stderr


@pytest.mark.parametrize("layout", ["[ROW]", '{"snt_id": "A2", "simplified_snt": "At 8:30."}\nROW', '{"rows": [ROW]}'])
@pytest.mark.parametrize("key", ['"simplified_snt":', '"simplified_snt"\n :', '"simplified\\u005fsnt":'])
def test_duplicate_key_is_rejected_in_every_layout(write_file, layout, key):
    row = f'{{"snt_id": "A1", "simplified_snt": "One: two.", {key} "Three."}}'
    with pytest.raises(InputError, match='the key "simplified_snt" twice'):
        build_passage_collection(["a", "b"], write_file(layout.replace("ROW", row)))


def test_duplicate_id_key_in_references_is_rejected(write_file):
    references = write_file('{"A": {"simple_auto": "one"}, "A": {"simple_auto": "two"}}')
    assert 'the key "A" twice' in get_error_message(references, "reference")


@pytest.mark.parametrize("text", ['a \\": b', 'a \\" : b', "a : b", "a \\\\", ": a", ": ", ":", 'a\\": '])
@pytest.mark.parametrize("colon", [":", " :", "\n  :"])
def test_duplicate_key_is_detected_despite_colons_in_strings(tmp_path, text, colon):
    path = tmp_path / "run.json"
    path.write_text(f'[{{"{text}"{colon} "{text}", "{text}"{colon} "other"}}]')
    with pytest.raises(InputError, match="twice"):
        read_records(path, TASKS["simplification"].get_row_schema("run"), "run")


@pytest.mark.parametrize("template", ["[ROW]", "ROW\nROW", '{"rows": [ROW]}'])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a": ', "}"), ("[1, ", "]")])
def test_nesting_limit_does_not_depend_on_python_version(write_file, template, opening, closing):
    def write_run(depth):
        row = f'{{"pair_id": "A1", "prediction": "One.", "ignored": {opening * depth}1{closing * depth}}}'
        return write_file(template.replace("ROW", row))

    assert read_rows(write_run(400))[0] == {"pair_id": "A1", "prediction": "One."}
    for depth in (600, 20_000):  # every supported version parses the first, but only some the second
        assert "nested too deeply" in get_error_message(write_run(depth))


def test_brackets_in_strings_do_not_count_as_nesting(write_file):
    rows = [{"pair_id": "A1", "prediction": "See " + "[" * 2000}]
    assert read_rows(write_file(json.dumps(rows))) == rows
