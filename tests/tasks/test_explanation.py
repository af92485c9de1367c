"""Tests of the definitions and abbreviations tasks."""

import random
import subprocess
import sys

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from simpletext_bench import InputError, InvalidRunError, Scorer, load_collection, score, validate
from simpletext_bench.metrics.neural import loading
from simpletext_bench.metrics.neural.network import Network
from simpletext_bench.metrics.rouge_l import compute_rouge_l
from simpletext_bench.metrics.semantic import MODEL
from tests.helpers import build_rows, run_cli

RUN_FIELDS = "snt_id term definition"
SOURCES = build_rows(
    "snt_id source_snt",
    ("s1", "A CNN and an RNN were trained."),
    ("s2", "The CNN-based model beat the SVM."),
    ("s3", "CNNs are popular."),
)
GLOSSARY = build_rows(
    "term definition",
    ("CNN", "convolutional neural network"),
    ("RNN", "recurrent neural network"),
    ("RNN", "recursive neural net"),
    ("SVM", "support vector machine"),
    ("LSTM", "long short-term memory"),
)
RUN = build_rows(
    RUN_FIELDS,
    ("s1", "cnn", "Convolutional  Neural network"),
    ("s1", "RNN", "recursive neural nets"),
    ("s2", "SVM", "a machine"),
)


def build_collection(task="abbreviations", sources=SOURCES, references=GLOSSARY):
    return load_collection(task=task, sources=sources, references=references)


def test_abbreviation_scores_match_manual_calculation():
    """Four items: CNN in s1 and s2 but not s3, RNN and SVM. One is exact, one partial, one wrong and one missing."""
    result = score(RUN, build_collection())
    rouge = 1 + 2 / 3 + 2 / 5
    assert {key: result.scores[key] for key in ("exact", "partial", "rouge_l", "coverage")} == pytest.approx(
        {"exact": 1 / 4, "partial": 1 / 4, "rouge_l": rouge / 4, "coverage": 2 / 3}
    )
    assert {key: result.published[key] for key in ("evaluated", "exact", "partial", "rouge_l")} == pytest.approx(
        {"evaluated": 3, "exact": 1, "partial": 1, "rouge_l": rouge / 3}
    )
    assert result.scores["bleu"] == 0  # there is no four-gram


@pytest.mark.full
def test_semantic_score_is_zero_for_missing_prediction():
    result = score(RUN, build_collection())
    assert result.scores["semantic"] == pytest.approx(result.published["semantic"] * 3 / 4)


def test_definition_scores_match_manual_calculation():
    """Precisions 4/5, 3/4, 2/3 and 1/2. The missing item doubles the references' length."""
    references = build_rows(
        RUN_FIELDS, ("s1", "CNN", "a network that sees images"), ("s2", "SVM", "a line between two groups")
    )
    result = score(
        build_rows(RUN_FIELDS, ("s1", "CNN", "a network that sees pictures")),
        build_collection("definitions", references=references),
    )
    assert result.published["bleu"] == pytest.approx(100 * (1 / 5) ** (1 / 4))
    assert result.scores["bleu"] == pytest.approx(100 * (1 / 5) ** (1 / 4) * np.exp(-1))
    assert (result.published["rouge_l"], result.scores["rouge_l"], result.published["evaluated"]) == (0.8, 0.4, 1)


@pytest.mark.parametrize(("prediction", "partial"), [("support vector mach", 1), ("support vector mac", 0)])
def test_partial_match_allows_three_edits(prediction, partial):
    result = score(build_rows(RUN_FIELDS, ("s2", "SVM", prediction)), build_collection())
    assert result.published["partial"] == partial


def test_missing_prediction_does_not_partially_match_short_reference():
    assert score(RUN, build_collection(references=build_rows(RUN_FIELDS, ("s3", "CNNs", "net")))).scores["partial"] == 0


def test_sixth_term_of_sentence_is_scored_only_if_sources_request_it():
    run = build_rows(
        RUN_FIELDS, *[("s1", term, "x") for term in "abcde"], ("s1", "CNN", "convolutional neural network")
    )
    assert score(run, build_collection()).scores["exact"] == 0
    requested_result = score(run, build_collection(sources=[SOURCES[0] | {"term": "CNN"}]))
    assert (requested_result.scores["exact"], requested_result.scores["coverage"]) == (1, 1)
    assert any("Ignored 5 terms that the sources do not request" in warning for warning in requested_result.warnings)


def test_reference_for_unrequested_term_is_rejected():
    with pytest.raises(InputError, match="a term that the sources request"):
        build_collection(sources=[SOURCES[0] | {"term": "CNN"}], references=build_rows(RUN_FIELDS, ("s1", "RNN", "x")))


def test_run_with_only_blank_definitions_is_rejected():
    with pytest.raises(InvalidRunError, match="no row has a `definition`"):
        validate(build_rows(RUN_FIELDS, ("s1", "CNN", " "), ("s1", "RNN", None)), build_collection())


@settings(max_examples=15)
@given(st.integers(), st.integers(0, 3))
def test_scores_ignore_order_and_duplicates_and_never_rise_without_correct_prediction(seed, dropped_index):
    perfect_run = build_rows(RUN_FIELDS, *[row.values() for row in build_collection().references.to_run_rows()])
    run = [
        row
        if random.Random(seed + index).random() < 0.5 or index == dropped_index
        else row | {"definition": "a neural network of some kind"}
        for index, row in enumerate(perfect_run)
    ]
    full_result = score(run, build_collection())
    assert score(random.Random(seed).sample(run * 2, 8), build_collection()) == full_result
    partial_scores = score(run[:dropped_index] + run[dropped_index + 1 :], build_collection()).scores
    assert all(
        partial_scores[score_spec.key] <= full_result.scores[score_spec.key]
        for score_spec in Scorer(build_collection()).columns
        if score_spec.rankable
    )


def test_rouge_l_tokenizes_non_ascii_letters():
    assert compute_rouge_l(["α-blocker", "神经"], [["β-blocker"], ["神经"]]).tolist() == [0.5, 1]


@given(st.text("abAB1 _-.\n", max_size=20), st.lists(st.text("abAB1 _-.\n", max_size=20), min_size=1, max_size=3))
def test_rouge_l_matches_rouge_score_package_on_ascii(prediction, references):
    expected = RougeScorer(["rougeL"]).score_multi(references, prediction)["rougeL"].fmeasure
    assert compute_rouge_l([prediction], [references])[0] == pytest.approx(expected)


def test_jebs_scores_match_reference_implementations(shared, tmp_path):
    from sentence_transformers import SentenceTransformer

    run_cli("import", "jebs", "--from", shared / "data/jebs", "--task", "definitions", "-o", tmp_path)
    jebs = load_collection(tmp_path / "definitions/dev")
    references_by_key = {
        (snt_id, item.term): item.references for snt_id, item in jebs.references.item_sets[0].pair_with_ids()
    }
    items = {item: texts for item, texts in references_by_key.items() if "".join(texts).isascii()}
    references = list(items.values())[:80]
    predictions = [f"{term} is {texts[-1]}" for (_, term), texts in zip(items, references[1:], strict=False)]
    predictions[0] = " ".join(predictions)  # exceeds both the model's limit and the one in its tokenizer.json
    references = references[: len(predictions)]
    run = build_rows(RUN_FIELDS, *[(*item, prediction) for item, prediction in zip(items, predictions, strict=False)])

    result = score(run, jebs)
    scores_by_key = {(row["snt_id"], row["term"]): row for row in result.items}
    rouges, cosines = (
        [scores_by_key[item][key] for item in items][: len(predictions)] for key in ("rouge_l", "semantic")
    )
    model, rouge = SentenceTransformer(MODEL.name, revision=MODEL.revision), RougeScorer(["rougeL"])
    texts = sorted({*predictions, *(text for item_references in references for text in item_references)})
    vectors = dict(zip(texts, model.encode(texts), strict=True))
    pairs = list(zip(predictions, references, strict=True))
    assert cosines == pytest.approx(
        [max(vectors[prediction] @ vectors[text] for text in item_references) for prediction, item_references in pairs],
        abs=1e-5,
    )
    assert rouges == pytest.approx(
        [rouge.score_multi(item_references, prediction)["rougeL"].fmeasure for prediction, item_references in pairs]
    )
    reference_streams = [
        [item_references[k] if k < len(item_references) else None for item_references in references]
        for k in range(max(map(len, references)))
    ]
    assert result.published["bleu"] == pytest.approx(sacrebleu.corpus_bleu(predictions, reference_streams).score)
    assert "truncated 1 text to the model's 384 tokens" in result.warnings[-1]


@pytest.mark.full
def test_semantic_metric_embeds_only_distinct_judged_predictions(monkeypatch):
    score(RUN, build_collection())  # embeds the references
    embedded, tokenize = [], Network.tokenize_truncated
    monkeypatch.setattr(
        Network, "tokenize_truncated", lambda self, texts: embedded.extend(texts) or tokenize(self, texts)
    )
    score(
        build_rows(RUN_FIELDS, ("s1", "CNN", "a net"), ("s1", "RNN", "a net"), ("s3", "popular", "well liked")),
        build_collection(),
    )
    assert embedded == ["a net"]


@pytest.mark.full
def test_scoring_on_cpu_with_cached_export_never_imports_torch():
    loading.read_export_files(MODEL)
    script = """
import sys, simpletext_bench as stb
demo = stb.load_collection(task="definitions")
stb.score(stb.baseline("echo", demo), demo)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_semantic_metric_is_skipped_without_extra_unless_requested(monkeypatch, tmp_path):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path))
    monkeypatch.setattr(loading, "find_spec", lambda module: None)
    result = Scorer(build_collection()).score(RUN)
    assert "rouge_l" in result.scores
    assert "semantic" not in result.scores
    assert 'pip install ".[semantic]"' in result.warnings[-1]
    with pytest.raises(InputError, match=r'pip install "\.\[semantic\]"'):
        Scorer(build_collection(), metrics=["default", "semantic"])


@pytest.mark.full
def test_missing_model_raises_and_leaves_no_partial_cache(monkeypatch, tmp_path):
    for name, value in {
        "SIMPLETEXT_CACHE": tmp_path / "cache",
        "HF_HUB_CACHE": tmp_path / "hub",
        "HF_HUB_OFFLINE": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    script = (
        "import simpletext_bench as s; c = s.load_collection(task='definitions'); s.score(s.baseline('echo', c), c)"
    )
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert f"InputError: Could not load the model {MODEL.name}" in stderr
    with pytest.raises(InputError, match="Could not export the model"):
        loading.read_export_files(MODEL)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size]
