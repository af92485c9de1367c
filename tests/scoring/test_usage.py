"""Calls that follow the conventions of sacrebleu, EASSE, evaluate and pandas either work or state the correct usage."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import simpletext_bench as stb

SOURCES = ["The analgesic attenuated the pain.", "Adverse events were infrequent."]
OUTPUTS = ["The drug reduced the pain.", "Side effects were infrequent."]
REFERENCES = ["The drug eased the pain.", "Side effects were rare."]
FRAME = pd.DataFrame({"source": SOURCES, "output": OUTPUTS, "first": REFERENCES, "second": ["Pain fell.", None]})
COLLECTION = stb.load_collection(task="passage-simplification")
RUN = stb.baseline("copy", COLLECTION)
RESULT = stb.score(RUN, COLLECTION)
SCORER = stb.TextScorer(SOURCES, REFERENCES)
MARKUP = "<script>$1 & $2</script>"


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: stb.corpus_sari, "score_lines(outputs, sources, [references]"),
        (lambda: stb.load, "load_collection"),
        (lambda: stb.score(OUTPUTS, [REFERENCES]), "score_lines(outputs, sources, [references])"),
        (lambda: stb.score(SOURCES, OUTPUTS, [REFERENCES]), "score_lines(outputs, sources, [references])"),
        (lambda: stb.score(predictions=OUTPUTS), "(run, collection, metrics=, options="),
        (lambda: stb.score(RUN, "simplification"), 'load_collection(task="simplification")'),
        (lambda: stb.score(RESULT, COLLECTION), "Pass the run itself"),
        (lambda: stb.score(RUN, COLLECTION, options="sari.variant=easse"), '{"sari.variant": "easse"}'),
        (lambda: stb.score(RUN, COLLECTION, options={"sari_add.variant": "easse"}), "Use its metric, sari"),
        (lambda: stb.score(RUN, COLLECTION, metrics="sacrebleu"), "did you mean"),
        (lambda: stb.load_collection(FRAME), "load_collection(task=, sources=, references=)"),
        (lambda: stb.score_lines(OUTPUTS, SOURCES, REFERENCES), "pass [references]"),
        (lambda: stb.score_lines(sys_sents=OUTPUTS), "(output, sources, references="),
        (lambda: stb.TextScorer(SOURCES, metrics="sari_add"), "sari needs references. Pass them with `references=`"),
        (lambda: stb.TextScorer(COLLECTION.sources), "collection.source_texts[item_id]"),
        (lambda: stb.TextScorer(SOURCES, COLLECTION.reference_texts), "collection.reference_texts.values()"),
        (lambda: SCORER.compute, "scorer.corpus(outputs)"),
        (lambda: SCORER.corpus(predictions=OUTPUTS), "(outputs, items=)"),
        (lambda: SCORER.corpus(FRAME[["source", "output"]]), "Pass one column"),
        (lambda: RESULT["sari"], 'result.scores["sari"]'),
        (lambda: RESULT.score, 'result.scores["sari"]'),
        (lambda: dict(RESULT), "`result.scores` is a dict"),
        (lambda: len(COLLECTION), "collection.source_texts"),
        (lambda: list(COLLECTION), "collection.sources"),
        (lambda: COLLECTION.references[0], "collection.reference_texts"),
        (lambda: COLLECTION.without_references().reference_texts, "only sources"),
    ],
)
def test_incorrect_call_states_correct_usage(call, hint):
    with pytest.raises((stb.SimpleTextError, TypeError, AttributeError), match=re.escape(hint)):
        call()


def test_type_error_inside_call_is_unchanged():
    def iter_outputs():
        yield len(1)

    with pytest.raises(TypeError, match=r"has no len\(\)$"):
        SCORER.corpus(iter_outputs())


def test_result_is_truthy_scalar_in_containers():
    assert RESULT
    assert np.array([RESULT, RESULT], dtype=object).shape == (2,)
    assert "Result(" in repr(pd.Series({"copy": RESULT}))
    assert pd.DataFrame([RESULT])["run_id"][0] == RESULT.run_id


@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_dataframe_of_references_has_row_per_source(dtype):
    expected = stb.score_lines(OUTPUTS, SOURCES, [REFERENCES, ["Pain fell.", None]]).scores
    references = FRAME[["first", "second"]].astype(dtype)
    assert stb.score_lines(FRAME["output"], FRAME["source"], references).scores == expected
    assert stb.TextScorer(FRAME["source"], references).corpus(FRAME["output"]) == expected


@pytest.mark.parametrize("metrics", ["default", "compression", "default,fkgl"])
def test_text_scorer_without_references_equals_score_lines(metrics):
    scorer, result = stb.TextScorer(SOURCES, metrics=metrics), stb.score_lines(OUTPUTS, SOURCES, metrics=metrics)
    assert (scorer.corpus(OUTPUTS), scorer.signature) == (result.scores, result.signature)
    assert scorer.each(OUTPUTS)["compression"] == pytest.approx([item["compression"] for item in result.items])
    assert "sari" not in result.scores


def test_text_scorer_warning_points_at_caller():
    with pytest.warns(UserWarning, match="fkgl") as records:
        stb.TextScorer(["El dolor bajó."], metrics="fkgl", language="es")
    assert records[0].filename == __file__


def test_notebook_tables_show_values_and_escape_text():
    run = [row | {"run_id": MARKUP} for row in [*RUN, RUN[0] | {"snt_id": "<script>"}]]
    collection = replace(COLLECTION.without_references(), about=replace(COLLECTION.about, title="<b>", credit="<b>"))
    result_html, verdict_html = stb.score(run, COLLECTION)._repr_html_(), stb.validate(run, COLLECTION)._repr_html_()
    assert f"<td>sari</td><td>{RESULT.scores['sari']:.4f}</td>" in result_html
    assert "<td>Coverage</td><td>1.0000</td>" in verdict_html
    for html in (result_html, verdict_html):
        assert "&lt;script&gt;$1 &amp; $2" in html
        assert "<script" not in html
        assert re.search("Warning: .*&lt;script&gt;", html)
    assert "<td>With references</td><td>0</td>" in collection._repr_html_()
    assert "<b>" not in collection._repr_html_()
