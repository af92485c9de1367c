import json

import pandas as pd
import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score, validate
from tests.formats.helpers import CASES, PASSAGES, build_passage_collection, build_passage_rows
from tests.helpers import run_cli


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("#NAME?", "took it for a formula"),
        ("'Pain eased.'", "quotes"),
        ("<s>Pain eased.</s>", "tags"),
        ("Output(text='Pain eased.')", "a Python value"),
        ({"text": "Pain eased.", "score": 1}, "a Python value"),
        (("Pain eased.",), "a Python value"),
        ([["Pain eased."]], "a Python value"),
        ([{"generated_text": "Pain eased."}], "a Python value"),
        (b"Pain eased.", "a Python value"),
    ],
)
def test_csv_is_rejected_if_every_text_is_quoted_tagged_python_repr_or_excel_error(write_file, cell, cause):
    file = write_file(pd.DataFrame(build_passage_rows([str(cell)] * 2)).to_csv())
    with pytest.raises(InvalidRunError, match=f"line 2: `simplified_snt` .*{cause}"):
        score(file, build_passage_collection(["Pain eased."] * 2))
    with pytest.raises(InputError, match=cause):
        build_passage_collection(["Pain eased."] * 2, file)


@pytest.mark.parametrize(
    ("run", "wrapper"), [("python_values.json", "a Python value"), ("single_quoted.csv", "quotes")]
)
def test_uniformly_wrapped_texts_are_rejected(run, wrapper):
    directory = CASES / "wrapped-texts-silent"
    assert f"wrap it in {wrapper}" in run_cli("score", directory / run, "--task", PASSAGES, exit_code=1).stderr
    assert validate((directory / run).with_stem("control"), load_collection(task=PASSAGES)).coverage == 1


@pytest.mark.parametrize(
    ("run", "text"), [("list.json", '["It helps.", "It is safe."]'), ("citation.txt", "[1] Aquatic")]
)
def test_single_prediction_that_starts_with_bracket_is_read_verbatim(run, text):
    verdict = validate(CASES / "one-odd-output-refuses-run" / run, load_collection(task=PASSAGES))
    assert any(prediction.submitted.startswith(text) for prediction in verdict.run.text_predictions.values())


@pytest.mark.parametrize(
    "text",
    ['["One."]', "[]", "[[1]] One.", '{"snt_id": "A1", "simplified_snt": "One."}', "{", "Yes,no", "#NAME?", "a\0b"],
)
def test_single_prediction_that_resembles_json_csv_or_excel_error_is_read_verbatim(write_file, text):
    texts = [text, "Side effects were very rare.", "Pain eased for most people [2]"]
    for content in (json.dumps(build_passage_rows(texts)), "\n".join(texts)):
        verdict = validate(write_file(content), build_passage_collection(texts))
        assert [prediction.submitted for prediction in verdict.run.text_predictions.values()] == texts


@pytest.mark.parametrize("task", [PASSAGES, "term-spotting", "complexity-spotting", "definitions", "abbreviations"])
def test_load_collection_keeps_quotes_around_every_query_text(task):
    sources = [dict(row, query_text='"digital assistant"') for row in load_collection(task=task).sources]
    assert load_collection(task=task, sources=sources).sources[0]["query_text"] == '"digital assistant"'


@pytest.mark.parametrize(
    "template", ["np.str_('{}')", "content='{}' additional_kwargs={{}}", "\u2018{}\u2019", "«{}»", "„{}“"]
)
def test_run_is_rejected_only_if_every_prediction_is_wrapped_in_quotes_or_repr(template):
    texts = ["Pain fell.", "We ate.", "It rained."]
    wrapped_texts, collection = list(map(template.format, texts)), build_passage_collection(texts)
    with pytest.raises(InvalidRunError, match="Remove the wrapper"):
        validate(build_passage_rows(wrapped_texts), collection)
    assert validate(build_passage_rows([wrapped_texts[0], *texts[1:]]), collection).coverage == 1
