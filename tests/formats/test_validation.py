import pandas as pd
import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score, validate
from simpletext_bench.formats.yaml import validate_settings
from tests.formats.helpers import CASES, build_passage_collection, build_passage_rows
from tests.helpers import read_json


def test_error_types_run_ignores_extra_field_such_as_a1_reason():
    run = read_json(CASES / "error-types-extra-field-refused/run.json")
    collection = load_collection(task="error-types")
    expected = score([{key: value for key, value in run[0].items() if key != "A1_reason"}], collection).scores
    for extra_fields in ({}, {"A1 confidence": 0.9, "A1_checked": False}, {"B2_reason": "None."}):
        assert score([run[0] | extra_fields], collection).scores == expected


def test_blank_term_requires_no_difficulty():
    sources = build_passage_rows(["Analgesia was attenuated.", "It rained."], "source_snt")
    collection = load_collection(task="term-spotting", sources=sources)
    first_row = {"snt_id": "A1", "term": "analgesia", "difficulty": 1}
    assert validate([first_row, {"snt_id": "A2", "term": ""}], collection).coverage > 0
    assert validate([{"snt_id": "A1", "term": ""}, {"snt_id": "A2", "term": None}], collection).coverage == 1
    with pytest.raises(InvalidRunError, match="difficulty"):
        validate([{"snt_id": "A1", "term": ""}, {"snt_id": "A2", "term": "rained"}], collection)
    with pytest.raises(InvalidRunError, match="difficulty"):
        validate([first_row, {"snt_id": "A2", "term": "rained"}], collection)


def test_duplicate_column_is_rejected(write_file):
    frame = pd.DataFrame([["A1", "One.", "Two."]], columns=["snt_id", "simplified_snt", "simplified_snt"])
    for run in (frame, write_file(frame.to_json(orient="split"))):
        with pytest.raises(InvalidRunError, match="two columns of this name"):
            score(run, build_passage_collection(["One."]))


@pytest.mark.parametrize(
    ("value", "min_count", "expected"), [([], 1, "non-empty"), ([1, 2], 7, "at least 7 entries long")]
)
def test_message_names_minimum_length(value, min_count, expected):
    schema = {"properties": {"grades": {"type": "array", "minItems": min_count}}}
    with pytest.raises(InputError, match=f"`grades` must be {expected}, got"):
        validate_settings("settings", {"grades": value}, schema)
