"""The floor of the label tasks, and the test of whether a run beats a floor."""

import json
import random
from statistics import mean

import pytest

import simpletext_bench as stb
from simpletext_bench.baselines.runner import compute_floor
from simpletext_bench.metrics.items import ERROR_LABELS, NO_OVERGENERATION_LABEL, OVERGENERATION_TYPES
from simpletext_bench.reports.html import render_run_report
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring.floor import Floor
from simpletext_bench.scoring.result import DetailLevel
from tests.comparison.runs import REFERENCES, SOURCES, build_run
from tests.helpers import run_cli


def create_spurious_rows(labels):
    return [
        {"gen_id": f"g{index}", "sentence": f"Sentence {index}.", "is_spurious": label}
        for index, label in enumerate(labels)
    ]


def create_collection(task, rows):
    return stb.load_collection(task=task, sources=rows, references=rows)


def create_documents(seed, rate, labels=OVERGENERATION_TYPES[:2]):
    generator = random.Random(seed)
    return [
        {
            "id": f"d{index}",
            "sentences": [f"Sentence {index} {position}." for position in range(1 + index % 12)],
            "labels": [
                generator.choice(labels) if generator.random() < rate else NO_OVERGENERATION_LABEL
                for _ in range(1 + index % 12)
            ],
        }
        for index in range(120)
    ]


def render_report(run, collection):
    """Render the server's report for secret references, from the floor as a bundle stores it."""
    scorer = stb.Scorer(collection)
    floor = Floor.from_json(json.loads(json.dumps(compute_floor(scorer).to_json())))
    return render_run_report(
        [build_scored_section(stb.validate(run, collection), scorer, floor, DetailLevel.SCORES)]
    ).decode()


@pytest.mark.parametrize("positive_count", [3, 37, 100, 180])
@pytest.mark.parametrize("key", ["macro_f1", "auroc"])
def test_spurious_sentences_floor_is_0_5_for_any_proportion_of_positive_labels(positive_count, key):
    rows = create_spurious_rows(index < positive_count for index in range(200))
    table = stb.compare({"perfect": rows}, create_collection("spurious-sentences", rows), primary=key)
    assert table.anchors[0][key] == 0.5
    assert table[0]["beats_floor"] or positive_count == 3


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5])
def test_random_labels_rarely_beat_floor(rate):
    generator = random.Random(rate)
    rows = create_spurious_rows(index < 30 for index in range(100))
    runs = {str(index): create_spurious_rows(generator.random() < rate for _ in rows) for index in range(40)}
    table = stb.compare(runs, create_collection("spurious-sentences", rows))
    assert any(row["macro_f1"] > 0.5 for row in table)
    assert sum(row["beats_floor"] for row in table) <= 3


def test_perfect_run_does_not_beat_floor_with_one_positive_label_in_eight_items():
    rows = create_spurious_rows(index == 0 for index in range(8))  # A guess at rate 1/8 is perfect in 5% of draws.
    (row,) = stb.compare({"perfect": rows}, create_collection("spurious-sentences", rows))
    assert (row["macro_f1"], row["beats_floor"]) == (1, False)


@pytest.mark.parametrize("key", ["doc_macro_f1", "sentence_macro_f1", "type_macro_f1"])
def test_overgeneration_floor_equals_best_score_of_simulated_random_guessing(key):
    collection = create_collection("overgeneration", create_documents("references", 0.15)).with_config(primary=key)
    scorer = stb.Scorer(collection)
    simulated = max(
        mean(scorer.score(create_documents(seed, rate)).scores[key] for seed in range(25)) for rate in (0.15, 0.5, 1)
    )
    scores = compute_floor(scorer).trivial_scores
    assert scores["guessing"][key] == pytest.approx(simulated, abs=0.02)
    assert "chance" not in scores


def test_error_types_floor_baseline_is_selected_by_primary_score():
    rows = [
        {"simp_id": index, "source sentence": "A.", "simplified sentence": "B."}
        | {ERROR_LABELS[0]: index < 30, ERROR_LABELS[1]: index >= 30}
        for index in range(40)
    ]
    collection = create_collection("error-types", rows)
    for key, name, expected in [("macro_f1", "constant", 0.4), ("no_error_f1", "guessing", 0.5)]:
        floor = stb.compare({"perfect": rows}, collection, primary=key).anchors[0]
        assert (floor["run_id"], floor[key]) == (f"Floor ({name})", expected)


def test_compare_within_subset_optimizes_positive_rate_of_random_floor_on_that_subset():
    rows = create_spurious_rows(index % 10 == 0 or index >= 50 for index in range(100))
    subset = stb.load_collection(task="spurious-sentences", sources=rows[:50])
    floor = stb.compare({"perfect": rows}, create_collection("spurious-sentences", rows), within=subset).anchors[0]
    assert (floor["macro_f1"], floor["recall"]) == (0.5, pytest.approx(0.1, abs=1e-4))


@pytest.mark.parametrize(
    ("document_count", "improved_count", "expected", "message"),
    [
        (5, 5, None, "too few passages for a test"),
        (6, 6, True, "A paired test shows that this run beats it"),
        (21, 2, False, "a paired test does not show a difference"),
    ],
)
def test_beats_floor_requires_significant_paired_test(document_count, improved_count, expected, message):
    references = dict(list(REFERENCES.items())[:document_count])
    sources = [{"snt_id": name, "source_snt": SOURCES[name]} for name in references]
    collection = stb.load_collection(task="passage-simplification", sources=sources, references=build_run(references))
    scores = compute_floor(stb.Scorer(collection)).trivial_scores
    floor_run = stb.baseline(max(scores, key=lambda name: scores[name]["sari"]), collection)
    run = build_run(
        {row["snt_id"]: row["simplified_snt"] for row in floor_run} | dict(list(references.items())[:improved_count])
    )
    table = stb.compare({"run": run}, collection)
    assert table[0]["sari"] > table.anchors[1]["sari"]
    assert table[0]["beats_floor"] is expected
    assert ("There are too few" in str(table)) == (expected is None)
    assert ("‡" in str(table)) == (expected is False)
    assert message.replace("passage", collection.task.report_spec.resampling_unit) in render_report(run, collection)


def test_lines_report_compares_run_with_floor_if_every_file_has_same_empty_line(tmp_path):
    paths = {name: tmp_path / f"{name}.txt" for name in ("sources", "references")}
    for name, texts in [("sources", SOURCES), ("references", REFERENCES)]:
        lines = [texts[item_id] for item_id in REFERENCES]
        paths[name].write_text("\n".join([*lines[:3], "", *lines[3:]]) + "\n")
    arguments = ["--sources", paths["sources"], "--references", paths["references"], "--report", tmp_path / "r.html"]
    run_cli("lines", paths["references"], *arguments)
    assert "shows that this run beats it" in (tmp_path / "r.html").read_text(encoding="utf-8")
