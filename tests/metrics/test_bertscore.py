import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from simpletext_bench import InputError, Scorer, load_collection
from simpletext_bench.metrics.bertscore import ENCODERS, BertScore
from tests.metrics.neural.toy import compute_metric_statistics

KEYS = ["bertscore_p", "bertscore_r", "bertscore_f"]
RECORDED = json.loads(Path(__file__).with_name("bertscore.json").read_bytes())
CUSTOM_MODEL = "some/model@" + "a" * 40


def compute_item_scores(predictions, references, **options):
    """Return precision, recall and F for each of `predictions`, as an array of shape `[prediction, 3]`."""
    sources = ["A source."] * len(predictions)
    scores = compute_metric_statistics(BertScore, sources, references, predictions, **options).compute_item_scores()
    return np.column_stack([scores[key] for key in KEYS])


@pytest.mark.parametrize(
    ("options", "model", "baseline_language"),
    [
        ({}, "FacebookAI/roberta-large", "en"),
        ({"language": "en-GB", "model": "roberta-base"}, "FacebookAI/roberta-base", "en"),
        ({"language": "pt-BR"}, "google-bert/bert-base-multilingual-cased", "pt"),
        ({"language": "hr"}, "google-bert/bert-base-multilingual-cased", None),
        ({"rescale": "false"}, "FacebookAI/roberta-large", None),
        ({"layer": 17}, "FacebookAI/roberta-large", "en"),
        ({"layer": 3}, "FacebookAI/roberta-large", None),
    ],
)
def test_bertscore_rescales_only_with_baseline_for_model_layer_and_language(
    exported_models, options, model, baseline_language
):
    recorded = RECORDED["models"][model]
    baseline = np.array(recorded["baselines"].get(baseline_language, 0))
    raw = np.array([[1, 1 / 2, 2 / 3], [1, 1, 1]])
    scores = compute_item_scores(["drugs", "sleep cats"], [["drugs help"], ["cats sleep"]], **options)
    assert scores == pytest.approx((raw - baseline) / (1 - baseline))
    assert exported_models == [(model, recorded["revision"], "tokens", options.get("layer", recorded["layer"]), 512)]


def test_builtin_encoders_match_recorded_bert_score_settings():
    declared = {
        model.name: (
            model.revision,
            model.layer_count,
            {language: list(baseline) for language, baseline in baselines.items()},
        )
        for model, baselines in ENCODERS.values()
    }
    recorded = RECORDED["models"]
    assert declared == {name: (spec["revision"], spec["layer"], spec["baselines"]) for name, spec in recorded.items()}


@pytest.mark.parametrize(
    ("options", "signature"),
    [
        ({}, "roberta-large@722cf37b1afa-layer17-rescaled-whole"),
        ({"bertscore.rescale": False, "bertscore.cut": True}, "roberta-large@722cf37b1afa-layer17-raw-cut"),
        ({"bertscore.model": CUSTOM_MODEL, "bertscore.layer": 4}, "model@aaaaaaaaaaaa-layer4-raw-whole"),
    ],
)
def test_bertscore_signature_includes_model_layer_rescaling_and_truncation(exported_models, options, signature):
    assert f"|bertscore:{signature}|" in Scorer(load_collection(task="definitions"), ["bertscore"], options).signature
    assert exported_models == []


@pytest.mark.parametrize(
    ("model", "message"),
    [("roberta-bas", "did you mean roberta-base"), ("a/b@main", "40"), (CUSTOM_MODEL, "bertscore.layer")],
)
def test_bertscore_rejects_model_without_revision_or_layer(exported_models, model, message):
    with pytest.raises(InputError, match=message):
        compute_item_scores(["drugs"], [["drugs"]], model=model)


@pytest.mark.full
@pytest.mark.parametrize("model", RECORDED["models"])
def test_bertscore_matches_recorded_bert_score_values(model):
    predictions, references = zip(*[(pair["candidate"], pair["references"]) for pair in RECORDED["pairs"]], strict=True)
    scores = compute_item_scores(predictions, references, model=model, rescale=False, cut=True)
    assert scores == pytest.approx(np.array(RECORDED["models"][model]["prf"]), abs=1e-5)


@pytest.mark.full
def test_bertscore_of_long_texts_with_opposite_endings_is_one_only_if_truncated():
    pair = RECORDED["pairs"][16]
    truncated, untruncated = (
        compute_item_scores([pair["candidate"]], [pair["references"]], model="roberta-base", cut=cut)
        for cut in (True, False)
    )
    assert truncated == pytest.approx(1, abs=1e-5)
    assert (untruncated < 0.999).all()


@pytest.mark.full
def test_bertscore_matches_values_published_with_simplicity_da(shared):
    def read_rows(name):
        with (shared / "data/simplicity-da" / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    predictions = {(row["sent_id"], row["sys_name"]): row["simp_sent"] for row in read_rows("simplicity_DA.csv")}
    published = [row for row in read_rows("metrics_simplicity_DA.csv") if row["test_set"] == "asset"]
    # Prefer the sentences with the most predictions, so that fewer references must be embedded.
    system_counts = Counter(row["sent_id"] for row in published)
    published = sorted(published, key=lambda row: (-system_counts[row["sent_id"]], row["sent_id"]))[:50]
    files = [path.read_text(encoding="utf-8").splitlines() for path in shared.glob("data/asset/asset.test.simp.*")]
    scores = compute_item_scores(
        [predictions[row["sent_id"], row["sys_name"]] for row in published],
        [[lines[int(row["sent_id"]) - 1] for lines in files] for row in published],
    )
    expected = [[float(row[f"bertscore_{name}"]) for name in ("P", "R", "F1")] for row in published]
    assert scores == pytest.approx(np.array(expected), abs=1e-4)


@pytest.mark.parametrize("name", ENCODERS)
def test_bertscore_docstring_lists_layer_and_baseline_languages(name):
    model, baselines = ENCODERS[name]
    (row,) = [line for line in BertScore.__doc__.splitlines() if f"| `{name}` |" in line]
    assert f"| {model.layer_count} |" in row
    assert row.endswith(f"| {', '.join(baselines)} |")
