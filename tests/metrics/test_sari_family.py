"""SARI's variants, `sari.average` and D-SARI, against recorded values and oracles, and through each interface.

recorded/sari.json has invented texts, with the values of EASSE at commit 6a4352e, of SARI.py in cocoxu/simplification
at 3557046, and of D_SARI.py in RLSNLP/Document-level-text-simplification at f72cab9, on lower-cased 13a tokens.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import simpletext_bench as stb
from simpletext_bench.baselines.runner import compute_floor
from simpletext_bench.baselines.trivial import constant
from simpletext_bench.errors import InputError
from simpletext_bench.metrics.d_sari import DocumentSari
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch, SimplificationItem
from simpletext_bench.metrics.sari import Sari, compute_operation_statistics
from simpletext_bench.metrics.sari_variants import SARI_VARIANTS
from simpletext_bench.text.languages import Language
from tests.codabench.bundle.test_languages import bundle_and_rehearse
from tests.grouped_data import create_grouped_collection, create_truncating_run, repeat_values
from tests.helpers import DEMO_DATA, copy_project, edit_yaml, read_json, write_json
from tests.metrics import sari_oracles
from tests.metrics.examples import Example
from tests.metrics.strategies import EXAMPLE_LISTS

CASES = read_json(Path(__file__).parent / "recorded/sari.json")
EASSE_VARIANTS = ["easse", "easse_deletion_precision", "easse_paper"]
RECORDED_VARIANT_KEYS = {"xu": "xu_13a"} | {variant: variant for variant in EASSE_VARIANTS}
RECORDED_D_SARI_KEYS = {"d_sari": "d_sari_13a"} | {
    f"d_sari_{operation}": f"d_{operation}_13a" for operation in ("add", "keep", "delete")
}
OPTION_SETS = [
    *({"sari.variant": variant} for variant in SARI_VARIANTS),
    *({"sari.variant": variant, "sari.average": "items"} for variant in EASSE_VARIANTS),
]
DOCUMENTS = st.lists(st.sampled_from(["a", "b", "B", "c", "1.5", ".", "?"]), max_size=20).map(" ".join)
DOCUMENT_LISTS = st.lists(
    st.builds(Example, DOCUMENTS, DOCUMENTS, st.lists(DOCUMENTS, min_size=1, max_size=3).map(tuple)),
    min_size=1,
    max_size=4,
)
EMPTY_EXAMPLES = [Example("", "", ("",)), Example("a b .", "", ("",)), Example("", "a", ("a", "b"))]


def create_batch(examples):
    items = ItemBatch([SimplificationItem(item.source, item.references) for item in examples], Language())
    return PredictionBatch(items, np.arange(len(examples)), [item.prediction for item in examples])


def compute_statistics(metric_class, examples, **option_values):
    batch = create_batch(examples)
    (statistics,) = metric_class(batch.items, option_values).compute_statistics(batch)
    return pickle.loads(pickle.dumps(statistics))  # as in a worker process


def assert_operations_match(scores, key, expected):
    """`expected` has the axes [..., operation]."""
    actual = np.transpose([scores[f"{key}_{operation}"] for operation in ("add", "keep", "delete")])
    assert actual == pytest.approx(np.array(expected), abs=1e-9)
    assert scores[key] == pytest.approx(np.mean(expected, axis=-1), abs=1e-9)


def score_cases(metric, options=None):
    scorer = stb.TextScorer(
        [case["source"] for case in CASES], [case["references"] for case in CASES], metric, options=options
    )
    return scorer.each([case["output"] for case in CASES])


@pytest.mark.parametrize(("variant", "recorded_key"), RECORDED_VARIANT_KEYS.items())
def test_sari_variant_matches_recorded_cases(variant, recorded_key):
    expected = [case["expected"][recorded_key] for case in CASES]
    assert score_cases("sari", {"sari.variant": variant})["sari"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("key", "recorded_key"), RECORDED_D_SARI_KEYS.items())
def test_d_sari_matches_recorded_cases(key, recorded_key):
    assert score_cases("d_sari")[key] == pytest.approx([case["expected"][recorded_key] for case in CASES], abs=1e-6)


@pytest.mark.parametrize("run_name", ["copy", "cut", "llm"])
def test_sari_variants_and_d_sari_match_recorded_cochrane_runs(shared, run_name):
    directory = shared / "expected/simplification"
    collection = stb.load_collection(
        task="simplification", sources=directory / "sources.json", references=directory / "references.json"
    )
    sari, d_sari = (
        read_json(shared / f"expected/standard-metrics/{name}.json")["runs"][run_name]
        for name in ("sari-variants", "d-sari")
    )
    for variant, recorded_key in RECORDED_VARIANT_KEYS.items():
        scorer = stb.Scorer(collection, ["sari"], {"sari.variant": variant})
        assert scorer.score(directory / f"{run_name}.json").scores["sari"] == pytest.approx(
            sari[recorded_key], abs=1e-6
        )
    scores = stb.Scorer(collection, ["d_sari"]).score(directory / f"{run_name}.json").scores
    for key, recorded_key in RECORDED_D_SARI_KEYS.items():
        assert scores[key] == pytest.approx(d_sari[recorded_key], abs=1e-6)


def test_xu_and_d_sari_match_recorded_cochrane_documents(shared):
    directory, recorded_directory = shared / "expected/simplification", shared / "expected/standard-metrics"
    sources, predictions = {}, {}
    for row in read_json(directory / "llm.json"):
        sources.setdefault(row["pair_id"], []).append(row["complex"])
        predictions.setdefault(row["pair_id"], []).append(row["prediction"])
    pair_ids = read_json(recorded_directory / "cases.json")["pair_ids"]
    references = read_json(directory / "references.json")
    scores = stb.TextScorer(
        [" ".join(sources[pair_id]) for pair_id in pair_ids],
        [references[pair_id]["simple_auto"] for pair_id in pair_ids],
        ["sari", "d_sari"],
        options={"sari.variant": "xu"},
    ).each([" ".join(predictions[pair_id]) for pair_id in pair_ids])
    for name, recorded_keys in [("sari-variants", {"sari": "xu_13a"}), ("d-sari", RECORDED_D_SARI_KEYS)]:
        expected = read_json(recorded_directory / f"{name}.json")["items"]["llm"]
        for key, recorded_key in recorded_keys.items():
            assert scores[key] == pytest.approx(expected[recorded_key], abs=1e-6)


@settings(max_examples=60)
@given(EXAMPLE_LISTS)
@example(EMPTY_EXAMPLES)
def test_xu_matches_oracle(examples):
    statistics = compute_statistics(Sari, examples, variant="xu", average="corpus")
    expected = [sari_oracles.compute_xu_operations(*item) for item in examples]
    assert_operations_match(statistics.compute_item_scores(), "sari", expected)
    assert_operations_match(statistics.compute_corpus_scores(), "sari", np.mean(expected, axis=0))


@settings(max_examples=60)
@given(DOCUMENT_LISTS)
@example(EMPTY_EXAMPLES)
def test_d_sari_matches_oracle(examples):
    statistics = compute_statistics(DocumentSari, examples)
    expected = [sari_oracles.compute_d_sari_operations(*item) for item in examples]
    assert_operations_match(statistics.compute_item_scores(), "d_sari", expected)
    assert_operations_match(statistics.compute_corpus_scores(), "d_sari", np.mean(expected, axis=0))


@pytest.mark.parametrize("variant", EASSE_VARIANTS)
@settings(max_examples=25)
@given(DOCUMENT_LISTS)
@example(EMPTY_EXAMPLES)
def test_easse_variant_matches_oracle_with_both_averages(variant, examples):
    expected_by_average = {
        "corpus": sari_oracles.compute_easse_operations(variant, examples),
        "items": np.mean([sari_oracles.compute_easse_operations(variant, [item]) for item in examples], axis=0),
    }
    for average, expected in expected_by_average.items():
        statistics = compute_statistics(Sari, examples, variant=variant, average=average)
        assert_operations_match(statistics.compute_corpus_scores(), "sari", expected)


@settings(max_examples=40)
@given(DOCUMENT_LISTS)
def test_operation_precision_and_recall_match_oracle(examples):
    actual = compute_operation_statistics(create_batch(examples)).compute_corpus_scores()
    assert actual == pytest.approx(sari_oracles.compute_precision_and_recall(examples), abs=1e-9)


def test_d_sari_scores_several_predictions_of_some_items():
    examples = [Example("a b c . d e .", "a f .", ("a f . d .",)), Example("b c d e", "b c f d . e", ("b f", "c f ."))]
    sources, predictions, references = zip(*examples, strict=True)
    actual = stb.TextScorer(sources, references, "d_sari").each([predictions[1], "b", predictions[1]], items=[1, 1, 1])
    expected = [
        sari_oracles.compute_d_sari_operations(sources[1], prediction, references[1])
        for prediction in (predictions[1], "b", predictions[1])
    ]
    assert_operations_match(actual, "d_sari", expected)


@pytest.mark.parametrize(
    ("variant", "corpus_signature", "items_signature"),
    [
        ("easse", "easse-corpus-f1", "easse-mean-f1"),
        (
            "easse_deletion_precision",
            "easse_deletion_precision-corpus-precision",
            "easse_deletion_precision-mean-precision",
        ),
        ("easse_paper", "easse_paper-corpus-precision", "easse_paper-mean-precision"),
        ("xu", "xu-mean-precision", "xu-mean-precision"),
        ("huggingface", "huggingface-mean-precision", "huggingface-mean-precision"),
    ],
)
def test_signature_names_variant_and_average(variant, corpus_signature, items_signature):
    for average, expected in [("corpus", corpus_signature), ("items", items_signature)]:
        options = {"sari.variant": variant, "sari.average": average}
        result = stb.score_lines(
            ["Pain fell."], ["Pain abated."], [["The pain fell."]], metrics="sari", options=options
        )
        assert f"sari:{expected}-lower" in result.signature.split("|")


def test_score_meanings_describe_selected_variant():
    collection = stb.load_collection(task="simplification")
    default, xu = (
        {spec.key: spec.meaning for spec in stb.Scorer(collection, ["sari"], options).columns}
        for options in ({}, {"sari.variant": "xu"})
    )
    assert default["sari"].endswith("as EASSE computes it")
    assert xu["sari"].endswith("in the variant xu")
    assert (default["sari_delete"].split()[0], xu["sari_delete"].split()[0]) == ("F1", "Precision")


@pytest.mark.parametrize("options", OPTION_SETS, ids=lambda options: "-".join(options.values()))
def test_floor_uses_selected_variant(options):
    collection = stb.load_collection(task="passage-simplification")
    scorer = stb.Scorer(collection, ["sari", "d_sari"], options)
    trivial_scores = compute_floor(scorer).trivial_scores
    for name in ("copy", "constant"):
        expected = scorer.score(stb.baseline(name, scorer.collection)).scores
        for key in ("sari", "d_sari"):
            assert trivial_scores[name][key] == pytest.approx(expected[key])


def test_floor_selects_constant_by_variant_in_scorer_options(monkeypatch):
    search_scorers, create_scorer = [], constant._create_primary_scorer

    def record_scorer(*arguments):
        search_scorers.append(create_scorer(*arguments))
        return search_scorers[-1]

    monkeypatch.setattr(constant, "_create_primary_scorer", record_scorer)
    compute_floor(stb.Scorer(DEMO_DATA / "passage-simplification/dev", options={"sari": {"variant": "xu"}}))
    (search_scorer,) = search_scorers
    assert "|sari:xu-" in search_scorer.signature


def test_d_sari_cannot_be_primary():
    collection = stb.load_collection(task="simplification")
    with pytest.raises(InputError, match="d_sari"):
        stb.compare({"copy": stb.baseline("copy", collection)}, collection, ["sari", "d_sari"], primary="d_sari")


@pytest.mark.parametrize("options", [{"sari.variant": "easse_paper"}, {"sari.average": "items"}])
def test_compare_scores_groups_with_variant_and_d_sari(tmp_path, options):
    collection = create_grouped_collection(repeat_values(easy=12, hard=12))
    runs = {f"cut{count}": create_truncating_run(collection, count, run_id=f"cut{count}") for count in (3, 7)}
    paths = [write_json(tmp_path / f"{name}.json", run) for name, run in runs.items()]
    ranking = stb.compare(paths, collection, ["sari", "d_sari"], options)
    for row in ranking:
        expected = stb.Scorer(collection, ["sari", "d_sari"], options).score(runs[row["run_id"]]).scores
        assert (row["sari"], row["d_sari"]) == pytest.approx((expected["sari"], expected["d_sari"]))
        assert row["d_sari"] == pytest.approx((expected["easy_d_sari"] + expected["hard_d_sari"]) / 2)
    assert len(ranking) == 2


def test_d_sari_is_mean_over_languages():
    collection = stb.load_collection(DEMO_DATA / "multilingual/dev")
    scores = stb.Scorer(collection, ["d_sari"]).score(stb.baseline("first-half", collection)).scores
    language_scores = [scores[f"{code}_d_sari"] for code in ("en", "es", "zh")]
    assert min(language_scores) > 0
    assert scores["d_sari"] == pytest.approx(np.mean(language_scores))


def test_bundle_scores_variant_and_d_sari_as_locally(stock_python, tmp_path):
    project = copy_project(tmp_path)
    data = project / "reference_data/simplification/dev"
    edit_yaml(
        data / "collection.yaml",
        lambda config: config.update(metrics=["sari", "d_sari"], options={"sari.variant": "easse_paper"}),
    )
    _, server_scores = bundle_and_rehearse(stock_python, project, {"task": "simplification"}, data)
    assert server_scores["d_sari"] > 0
