"""Scores by group: their values, their keys, and which of them are public."""

import json
import random

import pytest

from simpletext_bench import InputError, Scorer, load_collection, score
from simpletext_bench.baselines.runner import compute_floor, generate_sample_run
from simpletext_bench.datasets.field_values import extract_item_keys
from simpletext_bench.datasets.storage import create_collection, serialize_collection
from simpletext_bench.errors import PluginError
from simpletext_bench.filesystem import write_files
from simpletext_bench.plugin import item_metric
from simpletext_bench.reports.html import render_run_report
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring.groups import format_group_key
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.scoring.validation import validate_run
from simpletext_bench.tasks.registry import TASKS
from tests.grouped_data import create_grouped_collection, create_truncating_run, repeat_values
from tests.helpers import DEMO_DATA, run_cli, write_json


def select_rows(collection, records, item_ids):
    keys = extract_item_keys(collection.task, records, collection.indexed_sources)
    return [row for row, (item_id, _) in zip(records.to_rows(), keys, strict=True) if item_id in {"", *item_ids}]


def rebuild_collection(collection, band_by_id):
    """Return `collection` with only the items of `band_by_id`, which supplies the source field `band`."""
    tables = {
        kind: records.to_rows() if kind == "corpus" else select_rows(collection, records, band_by_id)
        for kind, records in collection.records.items()
        if kind != "alignment"
    }
    tables["source"] = [
        row | {"band": band}
        for band in sorted(set(band_by_id.values()))
        for row in select_rows(
            collection, collection.records["source"], [i for i in band_by_id if band_by_id[i] == band]
        )
    ]
    settings = {"source_fields": ["band"], "options": dict(collection.setup.options)}
    rebuilt = create_collection(collection.task.name, tables, **settings)
    return rebuilt.with_config(group_by="", primary=None)


def create_mixed_run(collection, generator, omitted_count):
    """Return a run that predicts the reference for some items, and a trivial answer for the others."""
    ids = generator.sample(list(collection.source_texts), len(collection.source_texts) - omitted_count)
    runs = [generate_sample_run(collection), collection.references.to_run_rows() or generate_sample_run(collection)]
    if runs[0][0].keys() - {"run_id"} != runs[1][0].keys() - {"run_id"}:
        runs[1] = runs[0]
    return [
        row | {"run_id": "mixed"}
        for index, run in enumerate(runs)
        for row in select_rows(collection, collection.task.read_table("run", run), ids[index::2])
    ]


@pytest.mark.parametrize("name", [*TASKS, "multilingual"])
def test_group_scores_equal_scores_of_separate_collections(name):
    demo, generator = load_collection(DEMO_DATA / name / "train"), random.Random(name)
    metrics = [metric for metric in demo.task.default_metrics if metric not in ("bertscore", "semantic")]
    metrics = [
        selected.metric.name for selected in Scorer(demo, metrics).selected_metrics if not selected.metric.needs_model
    ]
    omitted_count = 0 if "pearson" in demo.task.primary_key else 1  # Regression rejects an incomplete run.
    run, ids = create_mixed_run(demo, generator, omitted_count), generator.sample(demo.judged_ids, len(demo.judged_ids))
    band_by_id = {item_id: "xy"[index % 2] for index, item_id in enumerate(ids)}
    scorer = Scorer(rebuild_collection(demo, band_by_id), metrics, group_by="band")
    result = scorer.score(run)
    assert list(result.scores) == [spec.key for spec in scorer.columns]
    for group in scorer.groups.grouping.groups:
        separate = rebuild_collection(
            demo, {item_id: band for item_id, band in band_by_id.items() if band == group.key}
        )
        expected = Scorer(separate, metrics).score(run)
        for view, scores in result.views.items():
            overall, scores_by_group = scorer.groups.grouping.split_scores(scores)
            run_keys = {"coverage", *validate_run(run, separate).counts}
            expected_scores = {
                key: value for key, value in expected.views[view].items() if key in overall.keys() - run_keys
            }
            assert scores_by_group[group] == pytest.approx(expected_scores, abs=1e-9)
    ungrouped = Scorer(scorer.collection, metrics, group_by="").score(run)
    assert result.scores.items() > ungrouped.scores.items()


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        (["A2", "a2", " A2 ", "B1"], ["a2", "b1"]),
        (["A2", "A2+", "Climate  change", "climate change"], ["a2", "a2_plus", "climate_change"]),
        ([10, 2, "2", 2.0, "2.0", -2, 0.5], ["minus_2", "0_5", "2", "10"]),
        (["1.1", "1.10"], ["1_1", "1_10"]),
        ([True, "TRUE", False], ["false", "true"]),
        (["健康", "Здоровье", "हिन्दी", "é", "e\u0301"], ["é", "здоровье", "हिन्दी", "健康"]),
        (["?", "<b>R&D</b>"], ["b_r_d_b", "question_mark"]),
    ],
)
def test_values_give_group_keys(values, keys):
    collection = create_grouped_collection(values)
    scores = score(create_truncating_run(collection), collection).scores
    assert [key.removesuffix("_bleu") for key in scores if key.endswith("_bleu")] == keys


def test_long_values_get_short_distinct_keys():
    keys = {format_group_key(f"{'a' * 100} {word} {'z' * 100}") for word in ("one", "two")}
    assert [len(key) for key in keys] == [48, 48]


def test_items_without_value_count_only_overall():
    collection = create_grouped_collection(["a", None, " ", "b"])
    result = score(create_truncating_run(collection), collection)
    assert [result.published[key] for key in ("count", "a_count", "b_count")] == [4, 1, 1]
    assert [item["group"] for item in result.items] == ["a", None, None, "b"]
    assert 'no value for 2 items, which only the overall scores include: "s1", "s2".' in result.warnings[-1]


@pytest.mark.parametrize(
    "keys_by_value",
    [
        {"A+": "a_plus", "A": "a", "A-": "a_minus"},
        {"<5": "lt_5", "5": "5", "> 5": "gt_5", "<=50K": "le_50k", "≥50K": "ge_50k", "5-10": "5_10"},
    ],
)
def test_values_that_differ_in_sign_have_distinct_keys(keys_by_value):
    groups = Scorer(create_grouped_collection(list(keys_by_value))).groups.grouping.groups
    assert {group.label: group.key for group in groups} == keys_by_value


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["a b", "a-b"], {}, 'the values "a b" and "a-b" both give the score key prefix a_b_'),
        (["es", "x"], {"languages": ["en", "es"]}, 'the value "es" gives the score key es_bleu'),
        (["a", "a es"], {"languages": ["en", "es"]}, "a_es_bleu, which is the key of a score of the value"),
        ([f"v{index}" for index in range(3000)], {}, "at most 100 distinct values, got 3,000"),
        ([["a"], ["b"]], {}, 'the value of item "s0" must be a string, a number or a boolean'),
        (["a"], {"group_by": "bands"}, "did you mean band"),
    ],
)
def test_scorer_rejects_invalid_groups(values, settings, message):
    with pytest.raises(InputError, match=message):
        Scorer(create_grouped_collection(values, **settings))


def test_scorer_rejects_field_that_varies_within_item():
    with pytest.raises(InputError, match=r"`sent_id` must have one value for each item.*DEMO013"):
        Scorer(load_collection(task="simplification"), ["sari"], group_by="sent_id")


@pytest.mark.parametrize(("key", "error_type"), [("es_sari", PluginError), ("a_sari", InputError)])
def test_scorer_rejects_plugin_key_of_language_or_group(key, error_type):
    @item_metric(name=key)
    def compute_length(prediction: str) -> float:
        """Length of the prediction."""
        return len(prediction)

    with pytest.raises(error_type, match=key):
        Scorer(create_grouped_collection(["a", "b"], languages=["en", "es"]), ["sari", compute_length])


def test_grouping_by_language_adds_nothing():
    collection = create_grouped_collection(["a", "b"], languages=["en", "es"])
    assert Scorer(collection, group_by="language").columns == Scorer(collection, group_by="").columns


def test_signature_changes_with_groups_but_not_with_spelling():
    signatures = [Scorer(create_grouped_collection(list(values))).signature for values in ("aab", "AaB", "abb")]
    assert signatures[0] == signatures[1] != signatures[2]
    assert "groups" not in Scorer(create_grouped_collection(["a"]), group_by="").signature


@pytest.mark.parametrize(
    ("values", "languages", "expected"),
    [
        (repeat_values(a=20, b=20), None, "ab"),
        (repeat_values(a=20, b=19), None, ""),
        (repeat_values(a=30, b=20, c=1), None, "a"),  # c would be the total minus a and b
        ([*repeat_values(a=30, b=20), None], None, "a"),
        (repeat_values(a=20, b=20, c=10, d=10), None, "ab"),
        (repeat_values(a=40, b=40), ["en", "es"] * 40, "ab"),
        (repeat_values(a=40, b=40, c=21), ["en", "es"] * 40 + ["en"] * 20 + ["es"], "b"),
    ],
)
def test_public_groups_reveal_no_small_set_of_items(values, languages, expected):
    columns = Scorer(create_grouped_collection(values, languages=languages)).groups.score_specs
    assert {spec.group.key for spec in columns if DetailLevel.SCORES.includes_score(spec)} == set(expected)


def render_report(collection, run, detail):
    scorer = Scorer(collection)
    section = build_scored_section(validate_run(run, collection), scorer, compute_floor(scorer, None), detail)
    return section, render_run_report([section]).decode()


def test_report_has_row_per_group_and_escapes_values():
    collection = create_grouped_collection(["<i>x</i>"] * 7 + ["y"] * 3, primary="i_x_i_sari")
    section, page = render_report(collection, create_truncating_run(collection, 6), DetailLevel.ITEMS)
    assert [(row.group.key, row.item_count) for row in section.group_table.rows] == [("i_x_i", 7), ("y", 3)]
    assert section.group_table.rows[0].interval == section.intervals["i_x_i_sari"]
    assert section.beats_floor
    assert "<i>x" not in page
    assert "BLEU (y)" not in page


def test_secret_report_has_neither_small_groups_nor_sizes():
    collection = create_grouped_collection(repeat_values(large=23, zebra=20, yak=2), "reference")
    section, page = render_report(collection, create_truncating_run(collection), DetailLevel.SCORES)
    assert "large_sari" in section.result.scores
    assert [word for word in ("large", "zebra", "yak", ">23<") if word in page + json.dumps(section.result.scores)] == [
        "large"
    ]


def test_score_command_prints_table_by_group_and_rewrites_items(tmp_path):
    collection = create_grouped_collection(["=A2", "B1"], group_by=None)
    write_files(tmp_path / "data", serialize_collection(collection))
    run = write_json(tmp_path / "run.json", create_truncating_run(collection))
    for _ in range(2):
        arguments = ["--data", tmp_path / "data", "--group-by", "Band", "--items", tmp_path / "items.csv"]
        lines = run_cli("score", run, *arguments).stdout.splitlines()
    assert ["By", "band", "a2", "b1"] in map(str.split, lines)
    assert "\ns0,'=A2," in (tmp_path / "items.csv").read_text(encoding="utf-8")
