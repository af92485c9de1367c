import pytest

from benchmarks.abbreviations import benchmark
from simpletext_bench import InputError, baseline, load_collection, validate
from simpletext_bench.baselines.schwartz_hearst import iter_abbreviation_pairs
from tests.helpers import DEMO_DATA, read_json


def create_collection(*rows, references=None):
    fields = ("source_snt", "term", "doc_id")
    sources = [{"snt_id": index, **dict(zip(fields, row, strict=False))} for index, row in enumerate(rows)]
    return load_collection(task="abbreviations", sources=sources, references=references)


def predict_long_forms(target, train=None):
    run = baseline("schwartz-hearst", target, train)
    validate(run, target)
    return [row["definition"] for row in run]


@pytest.mark.parametrize(
    ("sentence", "pairs"),
    [
        ("We saw a heat shock transcription factor (HSF).", [("HSF", "heat shock transcription factor")]),
        ("We used MRI (magnetic resonance imaging).", [("MRI", "magnetic resonance imaging")]),
        ("It had fetal bovine serum (FBS; 10%).", [("FBS", "fetal bovine serum")]),
        ("We gave methotrexate [MTX] and nitric oxide ( NO ) .", [("MTX", "methotrexate"), ("NO", "nitric oxide")]),
        ("The association rate (k(a)) rose.", []),
        ("Pain fell (P < 0.05) in most (12) cases (see below).", []),
        ("It holds for the unit (IT).", []),
        ("The CNN model (CNN) won.", []),
        ("(AB) opens (", []),
    ],
)
def test_iter_abbreviation_pairs_finds_bracketed_definitions(sentence, pairs):
    assert list(iter_abbreviation_pairs(sentence)) == pairs


def test_schwartz_hearst_prefers_long_form_from_same_document_then_most_similar_context():
    target = create_collection(
        ("A convolutional neural network (CNN) labels images.", "CNN", "a"),
        ("The Cable News Network (CNN) broadcasts interviews.", "CNN", "b"),
        ("CNN broadcasts interviews daily.", "CNN", "a"),
        ("CNN broadcasts interviews nightly.", "CNN", "c"),
        ("Both CNNs sorted images.", "CNNs", "d"),
        ("Nobody defines XYZ.", "XYZ", "e"),
    )
    network, channel = "convolutional neural network", "Cable News Network"
    assert predict_long_forms(target) == [network, channel, network, channel, f"{network}s", "XYZ"]


def test_resolution_falls_back_to_training_data():
    references = [{"snt_id": 0, "term": "RF", "definition": "random forest"}]
    train = create_collection(("The RF has many trees.", "RF"), references=references)
    assert predict_long_forms(create_collection(("An RF was grown.", "RF")), train) == ["random forest"]


def test_abbreviations_are_detected_if_sources_have_no_terms():
    target = create_collection(("Nitric oxide (NO) rose.",), ("There was no change.",), ("NO fell in the USA.",))
    run = baseline("schwartz-hearst", target)
    assert [(row["term"], row["definition"]) for row in run] == [
        ("NO", "Nitric oxide"),
        ("change", "change"),
        ("NO", "Nitric oxide"),
    ]
    with pytest.raises(InputError, match="no word"):
        baseline("schwartz-hearst", create_collection(("...",)))


def test_schwartz_hearst_predicts_reference_long_forms_on_demo_data():
    directory = DEMO_DATA / "abbreviations/dev"
    gold = [row["definition"] for row in read_json(directory / "references.json")]
    assert predict_long_forms(directory)[:8] == gold[:8]


def test_abbreviation_benchmark_meets_target(shared, tmp_path):
    (target,) = benchmark(shared / "data", tmp_path, rounds=1)
    assert target.is_met


def test_long_form_matches_grammatical_number_and_has_no_unmatched_bracket():
    defining_sentence = "We gave an antibody (AB), two biopsies (BPs), a herbal drug (mint tea (MT) and a pelvis (PVs)."
    target = create_collection(
        (defining_sentence, "AB"), ("Two ABs.", "ABs"), ("One BP.", "BP"), ("An MT.", "MT"), ("A PV.", "PV")
    )
    assert predict_long_forms(target) == ["antibody", "antibodies", "biopsy", "mint tea", "pelvis"]
